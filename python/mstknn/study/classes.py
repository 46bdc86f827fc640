"""Columns of classes as numbers. Markers, covariates and associations are all coded here."""

import re
import unicodedata

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn.io.text.cells import MISSING_NUMBER, as_text, folded

# The class that counts as 0, by falling precedence.
_BASELINES = (
    r"(.*[\W_])?(controls?|ctrls?|ctl)|hc|wt|wild\W?type",
    r"normals?|healthy|untreated|vehicle|placebo|sham|mock|baseline|unaffected|benign",
    r"(.*\W)?(neg|negative)|.*[-\u2212]|no|none|false|absent|alive|living"
    r"|low|before|pre(\W.*)?|not?[\W_].*|non.*",
)


def class_codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each sample's class as 0.0, 1.0 and so on, or NaN if it has none; and the classes in order.

    Letter case does not count. Numbers keep their order, and so does an ordered Categorical.
    Otherwise controls come first, then negatives, then the alphabet.
    """
    cells = as_text(column)
    classes = {folded(cell): cell for cell in reversed(cells) if cell}
    if len(classes) > 2:  # Then "?" and "-" stand for gaps, unless "-" is the opposite of "+".
        gaps = MISSING_NUMBER - {"none", "-" if "+" in classes else "none"}
        classes = {key: cell for key, cell in classes.items() if key not in gaps}
    order = sorted(classes, key=lambda key: ([not re.fullmatch(b, key) for b in _BASELINES], key))
    if isinstance(column.dtype, pd.CategoricalDtype):
        order.sort(key=list(map(folded, as_text(column.dtype.categories))).index)
    elif column.dtype.kind in "fiu":
        order.sort(key=float)
    codes = {key: float(code) for code, key in enumerate(order)}
    values = np.array([codes.get(folded(cell), np.nan) for cell in cells])
    return values, [classes[key] for key in order]


def unnamed(classes: list[str]) -> list[str]:
    """Two classes in order, told apart without any of the user's own words."""
    for baseline, name in zip(_BASELINES, ("control", "normal", "negative"), strict=True):
        if (matches := [bool(re.fullmatch(baseline, folded(c))) for c in classes]) == [True, False]:
            return [name, "other"]
        if any(matches):
            break
    ascending = folded(classes[0]) < folded(classes[1])
    return ["first in the alphabet", "second"] if ascending else ["last in the alphabet", "other"]


def refuse_respelled(classes: list[str], column: object, source: str) -> None:
    """Stop at classes such as LumA and "Lum A.", of which one would be counted among the rest."""
    seen: dict[str, str] = {}
    for name in classes:
        plain = unicodedata.normalize("NFKC", folded(name))
        first = seen.setdefault(re.sub(r"[\s_]|\.(?!\d)|(?<=[a-z])-(?=\w)", "", plain), name)
        if first != name:
            raise InputError(
                f"In {source}, column {column} has the classes {first!r} and {name!r}. "
                "Spell them alike if they are one, and more differently if not."
            )
