"""A signature's predictor, apart from the data that it was fitted to, and its file."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Self, get_args, get_origin, get_type_hints

import numpy as np

from mstknn._support.folders import result_files
from mstknn._support.messages import InputError, counted
from mstknn._support.paths import FilePath
from mstknn.genes.matching import Feature
from mstknn.io.text.files import read_text
from mstknn.signatures.pairs import PairRule, pair_scores
from mstknn.study.classes import spoken
from mstknn.study.settings import checked_transform

FILE = "model.json"
FORMAT, VERSION = "mstknn signature model", 3
_ADDED_IN: dict[int, dict[str, Any]] = {  # By version, with the values that older files stand for.
    2: {"survival": False, "genes": [], "rules": [], "class_means": []},
    3: {"name": "", "outcome": "", "ranges": [], "score_spreads": [], "adjusted_for": []}
    | {"floor": None, "levels": [], "fingerprints": [], "cautions": [], "baselines": []},
}


@dataclass(frozen=True, kw_only=True)
class Model:
    """All that `predict` needs of a signature: a weighted sum of features, or rules of pairs.

    Attributes
    ----------
    name : str
        What it is called, if it is one of another model's `baselines`.
    classes : list of str
        Of two, the control comes first, and a positive score means the other.
    outcome : str
        The column that it predicts. It is empty in the models of earlier releases.
    survival : bool
        Whether the score is a risk, and the classes are low risk and high.
    transform, pseudocount, floor
        What is done to values before they are scored. `floor` stands for zeros before the log.
    levels : list
        With a `floor`, each feature's mean where it was not zero. It shows a change of units.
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
    ranges : list
        Each feature's lowest and highest value in training.
    score_spreads : list
        The standard deviation of the recalibrated score: in all training samples, and then in
        each of two classes alone.
    adjusted_for : list of str
        The covariates and cohorts that were taken out of the values in training.
    samples : list of str
        All the samples that had a part in it, and the others of the same individuals.
    fingerprints : list of str
        One bit for each of some genes in those samples, by which they are known under other ids.
    baselines : list of Model
        Simpler models of the same samples, each with its `name`, to set beside it. Of several
        with one name, the first whose genes a cohort has is used.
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

    name: str = ""
    classes: list[str]
    outcome: str = ""
    survival: bool = False
    transform: str | None
    pseudocount: float | None
    floor: float | None = None
    levels: list[float] = field(default_factory=list)
    features: list[str]
    genes: list[Feature] = field(default_factory=list)
    intercept: float
    weights: list[float]
    rules: list[PairRule] = field(default_factory=list)
    means: list[float]
    spreads: list[float]
    class_means: list[list[float]] = field(default_factory=list)
    ranges: list[list[float]] = field(default_factory=list)
    score_spreads: list[float] = field(default_factory=list)
    adjusted_for: list[str] = field(default_factory=list)
    samples: list[str]
    fingerprints: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    baselines: list["Model"] = field(default_factory=list)

    def scores(self, X: np.ndarray) -> np.ndarray:
        """From transformed values, samples by `features`. Several classes have a column each.

        For a gap, a pair takes its other row, and a weighted sum takes the training mean.
        """
        if self.rules or len(self.classes) > 2:
            return pair_scores(X, self.rules, len(self.classes))
        return np.asarray(np.where(np.isnan(X), self.means, X) @ self.weights + self.intercept)

    def spoken(self, name: str) -> str:
        """One of its classes as a sentence names it."""
        return spoken(name, self.outcome)

    def predicts(self) -> str:
        """Its outcome as a title or a sentence names it."""
        if self.survival:
            return f"the time to {self.outcome}" if self.outcome else "survival"
        if len(self.classes) > 2:
            return f"the {len(self.classes)} classes of {self.outcome or 'its outcome'}"
        return f"{self.spoken(self.classes[1])} against {self.spoken(self.classes[0])}"

    def size(self) -> str:
        """As in "5 pairs" or "20 features"."""
        if self.rules:
            return counted(len(self.rules), "pair")
        return counted(len(self.features), "feature")

    def gene_name(self, feature: int) -> str:
        """The symbol of one of its features, or else the id."""
        symbols = self.genes[feature].symbols if self.genes else ()
        return symbols[0] if symbols else self.features[feature]

    def retained(self, found: np.ndarray) -> float:
        """About what share of the score's variance the found features give; the poorest score's."""
        if not self.rules:
            sizes = np.abs(self.weights) * self.spreads
            return float((sizes[found].sum() / (sizes.sum() or 1)) ** 2)
        shares = defaultdict(list)
        for rule in self.rules:
            sides = (rule.left, rule.left_slope), (rule.right, rule.right_slope)
            alone = [slope * self.spreads[row] * rule.weight for row, slope in sides if found[row]]
            shares[rule.score].append(1 if len(alone) == 2 else np.square(alone).sum())
        return float(min(map(np.mean, shares.values())))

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
            entries = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not JSON ({error}). {remedy}") from error
        if not isinstance(entries, dict) or entries.get("format") != FORMAT:
            raise InputError(f"{file} is no model. {remedy}")
        if (version := entries.get("version")) not in (1, 2, VERSION):
            raise InputError(
                f"{file} has format version {version!r}, and this mstknn reads up to version "
                f"{VERSION}. Upgrade mstknn, or run mstknn signature again."
            )
        for release, additions in _ADDED_IN.items():
            if version < release:
                entries = additions | entries
        try:
            model: Self = _typed(entries, cls)
            _check_sense(model)
        except _WrongEntryError as entry:
            raise InputError(
                f"{file} is damaged: check its '{entry}', or run mstknn signature again."
            ) from None
        return model


class _WrongEntryError(Exception):
    """Holds the name of an entry that is absent, or not what a model has there."""


def _typed(value: Any, kind: Any, entry: str | None = None) -> Any:
    """A value of JSON as the type that is declared for it. `entry` is where the file has it."""
    if get_origin(kind) is UnionType:
        return None if value is None else _typed(value, get_args(kind)[0], entry)
    if get_origin(kind) and type(value) is list:
        items = [_typed(item, get_args(kind)[0], entry) for item in value]
        return items if get_origin(kind) is list else tuple(items)
    if is_dataclass(kind) and type(value) is dict:
        if kind is Model and entry and value.get("baselines"):
            raise _WrongEntryError(entry)  # A baseline has none of its own.
        hints = get_type_hints(kind)
        parts = {name: _typed(value.get(name, ...), hints[name], entry or name) for name in hints}
        return kind(**parts)  # type: ignore[operator]
    if kind is float:
        if type(value) in (int, float) and abs(value) <= np.finfo(float).max.item():
            return value
    elif type(value) is kind:
        return value
    raise _WrongEntryError(entry)


def _check_sense(model: Model, entry: str | None = None) -> None:
    """Its lists must be as long as each other, and its rules must point into them."""
    count, classes = len(model.features), len(model.classes)
    columns, scores = range(count), range(classes if classes > 2 else 1)
    is_right = {
        "classes": classes >= 2,
        "transform": _is_transform(model.transform),
        "floor": model.floor is None or model.floor > 0,
        "levels": len(model.levels) in (0, count),
        "genes": len(model.genes) in (0, count),
        "rules": all(
            rule.left in columns and rule.right in columns and rule.score in scores
            for rule in model.rules
        ),
        "weights": len(model.weights) == (0 if model.rules or classes > 2 else count),
        "means": len(model.means) == count,
        "spreads": len(model.spreads) == count and all(spread > 0 for spread in model.spreads),
        "class_means": all(len(means) == count for means in model.class_means),
        "ranges": [len(ends) for ends in model.ranges] in ([], [2] * count),
        "score_spreads": len(model.score_spreads) in (0, 3),
    }
    if wrong := [name for name in is_right if not is_right[name]]:
        raise _WrongEntryError(entry or wrong[0])
    for baseline in model.baselines:
        _check_sense(baseline, "baselines")


def _is_transform(value: Any) -> bool:
    try:
        return checked_transform("", value) == value
    except InputError:
        return False
