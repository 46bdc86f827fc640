"""A signature's predictor, apart from the data that it was fitted to, and its file."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.folders import result_files
from mstknn._support.paths import FilePath
from mstknn.genes.matching import Feature
from mstknn.io.text.files import read_text
from mstknn.signatures.pairs.rules import PairRule, pair_scores
from mstknn.study.settings import checked_transform

FILE = "model.json"
FORMAT, VERSION = "mstknn signature model", 2
_NAMES = ("symbols", "entrez", "aliases", "former")


@dataclass(frozen=True, kw_only=True)
class Model:
    """All that `predict` needs of a signature: a weighted sum of features, or rules of pairs.

    Attributes
    ----------
    classes : list of str
        Of two, the control comes first, and a positive score means the other.
    survival : bool
        Whether the score is a risk, and the classes are low risk and high.
    transform, pseudocount
        What is done to values before they are scored.
    features : list of str
        The ids of the rows that it uses.
    genes : list
        The `symbols`, `entrez` ids and other names of each feature, if training had an annotation.
    intercept, weights
        Of the weighted sum. A model of pairs has no weights.
    rules : list
        For pairs: `left` and `right`, which are places in `features`, the `threshold` of their
        difference, its `weight`, the number of the `score` that it counts towards, and how
        either row stands in for the pair.
    means, spreads, class_means
        Each feature's mean and standard deviation in training, and its mean in each class.
    samples : list of str
        All the samples that had a part in it.
    cautions : list of str
        Why to doubt it, such as that it did no better than chance.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> found.model.classes
    ['control', 'case']
    """

    classes: list[str]
    survival: bool = False
    transform: str | None
    pseudocount: float | None
    features: list[str]
    genes: list[Feature] = field(default_factory=list)
    intercept: float
    weights: list[float]
    rules: list[PairRule] = field(default_factory=list)
    means: list[float]
    spreads: list[float]
    class_means: list[list[float]] = field(default_factory=list)
    samples: list[str]
    cautions: list[str] = field(default_factory=list)

    def scores(self, X: np.ndarray) -> np.ndarray:
        """From transformed values, samples by `features`. Several classes have a column each."""
        if self.rules or len(self.classes) > 2:
            return pair_scores(X, self.rules, len(self.classes))
        return np.asarray(X @ self.weights + self.intercept)

    def text(self) -> str:
        """As JSON, with every digit."""
        return json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1) + "\n"

    @classmethod
    def read(cls, path: FilePath) -> Self:
        """From a model.json, or the folder that holds one."""
        file, remedy = Path(path).expanduser(), f"Give the {FILE} that mstknn signature wrote."
        if file.is_dir():
            if FILE not in (files := result_files(file) or {f.name: f for f in file.glob(FILE)}):
                raise InputError(f"{file} holds no signature. {remedy}")
            file = files[FILE]
        text = read_text(file)
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not JSON ({error}). {remedy}") from error
        if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
            raise InputError(f"{file} is no model. {remedy}")
        if (version := fields.pop("version", None)) not in (1, VERSION):
            raise InputError(
                f"{file} has format version {version!r}, and this mstknn reads up to version "
                f"{VERSION}. Upgrade mstknn, or run mstknn signature again."
            )
        if version == 1:
            fields |= {"survival": False, "genes": [], "rules": [], "class_means": []}
        fields.setdefault("cautions", [])
        if fault := _fault(fields):
            raise InputError(
                f"{file} is damaged: check its {fault!r}, or run mstknn signature again."
            )
        fields["rules"] = [PairRule(**rule) for rule in fields["rules"]]
        fields["genes"] = [
            Feature(gene["id"], **{kind: tuple(gene[kind]) for kind in _NAMES})
            for gene in fields["genes"]
        ]
        return cls(**{name: fields[name] for name in cls.__dataclass_fields__})


def _fault(fields: dict[str, Any]) -> str | None:
    """The first entry that is absent, or not what a model holds."""

    def list_of(fits: Callable[[Any], bool], *lengths: int) -> Callable[[Any], bool]:
        return lambda v: type(v) is list and len(v) in (lengths or [len(v)]) and all(map(fits, v))

    def is_rule(rule: Any) -> bool:
        return (
            type(rule) is dict
            and rule.keys() == PairRule.__dataclass_fields__.keys()
            and all(type(rule[key]) is int and 0 <= rule[key] < end for key, end in ends.items())
            and all(map(_is_number, rule.values()))
        )

    def is_gene(gene: Any) -> bool:
        return (
            type(gene) is dict
            and gene.keys() == {"id", *_NAMES}
            and isinstance(gene["id"], str)
            and all(texts(gene[kind]) for kind in _NAMES)
        )

    texts = list_of(lambda value: isinstance(value, str))
    for name, least in ("features", 0), ("classes", 2):
        if not texts(fields.get(name)) or len(fields[name]) < least:
            return name
    count, classes = len(fields["features"]), len(fields["classes"])
    ends = {"left": count, "right": count, "score": classes if classes > 2 else 1}
    checks = {
        "survival": lambda value: type(value) is bool,
        "transform": _is_transform,
        "pseudocount": lambda value: value is None or _is_number(value),
        "genes": list_of(is_gene, 0, count),
        "intercept": _is_number,
        "rules": list_of(is_rule),
        "weights": list_of(_is_number, 0 if fields.get("rules") or classes > 2 else count),
        "means": list_of(_is_number, count),
        "spreads": list_of(lambda value: _is_number(value) and value > 0, count),
        "class_means": list_of(list_of(_is_number, count)),
        "samples": texts,
        "cautions": texts,
    }
    return next((n for n, fits in checks.items() if n not in fields or not fits(fields[n])), None)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= np.finfo(float).max.item()


def _is_transform(value: Any) -> bool:
    try:
        return checked_transform("", value) == value
    except InputError:
        return False
