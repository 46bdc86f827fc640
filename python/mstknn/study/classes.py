"""Columns of classes as numbers. Markers, covariates and associations are all coded here."""

import re
import unicodedata

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, listing, mention
from mstknn._support.options import split_names
from mstknn.io.text.cells import MISSING_NUMBER, as_text, folded, to_number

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
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        order.sort(key=list(map(folded, as_text(column.dtype.categories))).index)
    elif None not in map(to_number, order):
        order.sort(key=lambda key: to_number(key) or 0)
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


def class_numbers(column: pd.Series) -> np.ndarray:
    """The classes' codes as integers. Cells such as "?" make one more class."""
    codes = column.to_numpy(float) if column.dtype.kind in "fiu" else class_codes(column)[0]
    return np.unique(codes, return_inverse=True)[1]


def as_numbers(column: pd.Series) -> np.ndarray:
    """One row for numbers or two classes, and otherwise a row for each class."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(float)[None]
    classes = class_numbers(column)
    count = classes.max(initial=0) + 1
    return (classes == np.arange(count)[:, None])[-1 if count <= 2 else 0 :].astype(float)


def spoken(name: str, outcome: str = "") -> str:
    """A class as a sentence names it, since "12 1 against 9 0" cannot be read."""
    is_code = len(name) == 1 or to_number(name.split(" or ")[0]) is not None
    if not is_code:
        return name
    return f"{outcome} = {name}" if outcome else f"class {name}"


def two_classes(
    column: pd.Series, case: object, against_rest: bool = False
) -> tuple[np.ndarray, tuple[str, str]]:
    """Which samples are cases, and the names of the control and the case."""
    cells, label = as_text(column), column.name
    classes = {folded(cell): cell for cell in reversed(cells)}
    choices = listing(sorted(classes.values()), 10)
    if len(classes) < 2:
        raise InputError(f"Every sample has {label}={choices}, but two classes are needed.")
    if case is None:
        raise InputError(f"Say which {label} is the case by `case`. Choose from: {choices}.")
    texts = as_text(pd.Series(list(case) if isinstance(case, list | tuple) else [case]))
    wanted = split_names(texts, set(cells))
    if unknown := [value for value in wanted or [""] if folded(value) not in classes]:
        raise InputError(f"No sample has {label}={unknown[0]}. Choose `case` from: {choices}.")
    cases = dict.fromkeys(map(folded, wanted))
    others = sorted(name for key, name in classes.items() if key not in cases)
    if not others:
        raise InputError(f"Every {label} is named in `case`. Leave one out, for the controls.")
    if len(others) > 1 and not against_rest:
        kept = ",".join([*wanted, others[0]])
        raise InputError(
            f"Beside the cases, {label} must have one class, and has {len(others)} "
            f"({listing(others)}). Take all as controls by `against_rest=True`, or keep one by "
            f"{mention('where', f'{label}={kept}')}."
        )
    if against_rest:
        refuse_respelled(list(classes.values()), label, "the sample table")
    is_case = np.array([folded(cell) in cases for cell in cells])
    name = " or ".join(classes[key] for key in cases)
    return is_case, (others[0] if len(others) == 1 else "others", name)
