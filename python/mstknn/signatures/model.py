"""A signature's predictor, apart from the data that it was fitted to, and its file."""

import json
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.folders import result_files
from mstknn._support.paths import FilePath
from mstknn.genes.matching import Feature
from mstknn.io.text.files import read_text
from mstknn.signatures.pair_rules import PairRule, pair_scores
from mstknn.study.classes import spoken
from mstknn.study.settings import checked_transform

FILE = "model.json"
FORMAT, VERSION = "mstknn signature model", 3
_NAMES = ("symbols", "entrez", "aliases", "former")
_ADDED_IN: dict[int, dict[str, Any]] = {  # By version, with the values that older files stand for.
    2: {"survival": False, "genes": [], "rules": [], "class_means": []},
    3: {"name": "", "outcome": "", "ranges": [], "score_spreads": [], "adjusted_for": []}
    | {"floor": None, "fingerprints": [], "cautions": [], "baselines": []},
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
        All the samples that had a part in it.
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
        return spoken_class(name, self.outcome)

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
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not JSON ({error}). {remedy}") from error
        if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
            raise InputError(f"{file} is no model. {remedy}")
        if (version := fields.pop("version", None)) not in (1, 2, VERSION):
            raise InputError(
                f"{file} has format version {version!r}, and this mstknn reads up to version "
                f"{VERSION}. Upgrade mstknn, or run mstknn signature again."
            )
        for release, additions in _ADDED_IN.items():
            if version < release:
                fields = deepcopy(additions) | fields
        if fault := _fault(fields):
            raise InputError(
                f"{file} is damaged: check its {fault!r}, or run mstknn signature again."
            )
        return cls._of(fields)

    @classmethod
    def _of(cls, fields: dict[str, Any]) -> Self:
        """From entries that have been checked."""
        fields["rules"] = [PairRule(**rule) for rule in fields["rules"]]
        fields["genes"] = [
            Feature(gene["id"], **{kind: tuple(gene[kind]) for kind in _NAMES})
            for gene in fields["genes"]
        ]
        fields["baselines"] = list(map(cls._of, fields["baselines"]))
        return cls(**{name: fields[name] for name in cls.__dataclass_fields__})


def spoken_class(name: str, outcome: str) -> str:
    """A class such as 1 means nothing without its column, so it becomes "er = 1"."""
    return f"{outcome} = {name}" if outcome and spoken(name) != name else spoken(name)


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
            and _is_text(gene["id"])
            and all(texts(gene[kind]) for kind in _NAMES)
        )

    def is_baseline(model: Any) -> bool:
        return type(model) is dict and model.get("baselines") == [] and not _fault(model)

    texts = list_of(_is_text)
    for name, least in ("features", 0), ("classes", 2):
        if not texts(fields.get(name)) or len(fields[name]) < least:
            return name
    count, classes = len(fields["features"]), len(fields["classes"])
    ends = {"left": count, "right": count, "score": classes if classes > 2 else 1}
    checks = {
        "name": _is_text,
        "outcome": _is_text,
        "survival": lambda value: type(value) is bool,
        "transform": _is_transform,
        "pseudocount": lambda value: value is None or _is_number(value),
        "floor": lambda value: value is None or (_is_number(value) and value > 0),
        "genes": list_of(is_gene, 0, count),
        "intercept": _is_number,
        "rules": list_of(is_rule),
        "weights": list_of(_is_number, 0 if fields.get("rules") or classes > 2 else count),
        "means": list_of(_is_number, count),
        "spreads": list_of(lambda value: _is_number(value) and value > 0, count),
        "class_means": list_of(list_of(_is_number, count)),
        "ranges": list_of(list_of(_is_number, 2), 0, count),
        "score_spreads": list_of(_is_number, 0, 3),
        "adjusted_for": texts,
        "samples": texts,
        "fingerprints": texts,
        "cautions": texts,
        "baselines": list_of(is_baseline),
    }
    return next((n for n, fits in checks.items() if n not in fields or not fits(fields[n])), None)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= np.finfo(float).max.item()


def _is_transform(value: Any) -> bool:
    try:
        return checked_transform("", value) == value
    except InputError:
        return False
