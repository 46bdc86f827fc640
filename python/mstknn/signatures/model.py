"""A signature's classifier, apart from the data that it was fitted to, and its file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.folders import result_files
from mstknn._support.paths import FilePath
from mstknn.io.text.files import read_text

FILE = "model.json"
FORMAT, VERSION = "mstknn signature model", 1
TRANSFORMS = (None, "log2", "exp2", "cpm")


@dataclass(frozen=True)
class Model:
    """A sample's score is `intercept` plus its weighted, transformed values. Positive is a case."""

    classes: list[str]  # The control's name and the case's.
    transform: str | None
    pseudocount: float | None
    intercept: float
    features: list[str]
    weights: list[float]
    means: list[float]  # These two describe the training samples.
    spreads: list[float]
    samples: list[str]  # All that had a part in it.

    def text(self) -> str:
        """As JSON, with every digit."""
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1) + "\n"

    @classmethod
    def read(cls, path: FilePath) -> Self:
        """From a model.json, or the folder that holds one."""
        file, remedy = Path(path).expanduser(), f"Give the {FILE} that mstknn signature wrote."
        if file.is_dir():
            if FILE not in (files := result_files(file)):
                raise InputError(f"{file} holds no signature. {remedy}")
            file = files[FILE]
        text = read_text(file)
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not JSON ({error}). {remedy}") from error
        if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
            raise InputError(f"{file} is no model. {remedy}")
        if (version := fields.pop("version", None)) != VERSION:
            raise InputError(
                f"{file} has format version {version!r}, and this mstknn reads version {VERSION}. "
                "Upgrade mstknn, or run mstknn signature again."
            )
        if faults := _faults(fields):
            raise InputError(
                f"{file} is damaged: check its {faults[0]!r}, or run mstknn signature again."
            )
        return cls(**{name: fields[name] for name in cls.__dataclass_fields__})


def _faults(fields: dict[str, Any]) -> list[str]:
    """The entries that are absent, or not what a model holds."""

    def is_text(value: Any) -> bool:
        return isinstance(value, str)

    def is_number(value: Any) -> bool:
        return type(value) in (int, float) and abs(value) <= np.finfo(float).max.item()

    def holds(name: str, fits: Any, length: int | None = None) -> bool:
        values = fields.get(name)
        return type(values) is list and all(map(fits, values)) and length in (None, len(values))

    if not holds("features", is_text):
        return ["features"]
    count, pseudocount = len(fields["features"]), fields.get("pseudocount", "")
    sound = {
        "classes": holds("classes", is_text, 2),
        "transform": fields.get("transform", "") in TRANSFORMS,
        "pseudocount": pseudocount is None or is_number(pseudocount),
        "intercept": is_number(fields.get("intercept")),
        "weights": holds("weights", is_number, count),
        "means": holds("means", is_number, count),
        "spreads": holds("spreads", lambda value: is_number(value) and value > 0, count),
        "samples": holds("samples", is_text),
    }
    return [name for name, is_sound in sound.items() if not is_sound]
