"""What a result keeps of the call that made it: paths and plain values, and never data."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from mstknn.engine.run import Run

FILE = "FILE"  # Stands for data that was passed in memory.

# Any other list, such as one of genes, is data.
_WITH_COMMAS = ("case", "second_case", "names", "methods", "centres", "grids", "ops")
_REPEATED = (
    *("markers", "jsd", "where", "second_where", "adjust", "derived", "labels", "penalty"),
    *("studies", "background", "annotation", "gene_sets", "terms"),
    *("baselines", "pathways", "mirna", "exclude", "nodes"),
)


class Code(str):
    """The name of a function or an estimator, which no command can stand for."""


def recorded(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A call's `locals()`, fit for JSON. Its `**options` or `**input_options` are spelled out."""
    given = dict(arguments)
    given |= given.pop("options", {}) | given.pop("input_options", {})
    return {k: _value(k, v) for k, v in given.items() if k not in ("threads", "progress")}


def _value(name: str, value: Any) -> Any:
    if name.endswith("case") and isinstance(value, bool | np.bool_):
        return str(value)  # A class, and no switch.
    if isinstance(value, list | tuple | set | range):
        if name in _WITH_COMMAS:
            return ",".join(map(str, value))
        if name in _REPEATED:
            return ["none" if item is None else _value("", item) for item in value]
    if isinstance(value, Run | os.PathLike):
        return os.fspath(value.path if isinstance(value, Run) else value)
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(type(value), "fit"):
        return Code(repr(value))
    if callable(value):
        return Code(getattr(value, "__name__", type(value).__name__))
    return value if isinstance(value, str | int | float | None) else FILE
