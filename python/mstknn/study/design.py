"""A study's subjects, blocks, covariates and cohorts, and the shuffles and folds they allow."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, mention
from mstknn.io.text.cells import as_text
from mstknn.stats import statistics
from mstknn.study.classes import as_numbers, class_codes, class_numbers
from mstknn.study.outcome import Outcome
from mstknn.study.strata import Strata, restricted

Split = tuple[np.ndarray, np.ndarray]  # The samples to train on, and those held out.

JOINED = "joined_by"  # A column that marks the sample table of `join`, even once it is edited.
JOINED_DEPTH = "joined_depth"  # There, each sample's depth of sequencing over its cohort's mean.
_FEWEST_SUBJECTS, _MOST_PER_SUBJECT = 5, 10  # Of a column that is taken for subjects unasked.
NAMES_A_BATCH = re.compile(
    r"batch|plate(?!let)|chip|lane|flowcell|slide|pool|date|(?<!para)(?<!compo)site|cent(er|re)"
    r"|cluster|leiden|(\b|_)run",
    re.I,
)
_SUBJECTS = "patient|subject|donor|participant|individual|person|animal|mouse|infant|child"
_NAMES_A_SUBJECT = re.compile(rf"{_SUBJECTS}|(^|[\W_])(rat|id|pid|pt)($|[\W_])", re.I)
_NUMBERS_SUBJECTS = re.compile(rf"({_SUBJECTS}|rat|pid)[\W_]*(id|no|nr|number|code)?", re.I)
_NAMES_A_TRAIT = re.compile(
    r"(?<![a-z])(age|group|condition|treatment|dose|time(point)?|hour|day|week|month|year|stage"
    r"|grade|score|status|(sub|cell|geno)?type|bmi|weight|height|kg|cm)s?$",
    re.I,
)


@dataclass(frozen=True)
class Shuffles:
    """Shuffles of one outcome, on the samples that have it: `values[indices]` are its values."""

    indices: np.ndarray  # (shuffles, samples). Under subjects of unequal size, no permutations.
    is_complete: bool  # Whether these are all the other arrangements that there are.
    is_exact: bool  # False under covariates that are fitted rather than held equal.
    strata: np.ndarray | None = None  # Given if each is a uniformly random order within these.


@dataclass(frozen=True)
class Design:
    """Subjects, blocks and cohorts are a number from 0 for each sample, or None."""

    subjects: np.ndarray | None = None
    blocks: np.ndarray | None = None
    cohorts: np.ndarray | None = None
    cohort_names: tuple[str, ...] = ()
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)  # Those of `adjust`.

    @classmethod
    def of(cls, samples: pd.DataFrame, columns: Mapping[str, Any]) -> Self:
        """`columns` names those of the table under "subject", "block", "cohort" and "adjust"."""
        subjects, blocks, cohorts = (
            class_numbers(samples[columns[role]]) if columns.get(role) else None
            for role in ("subject", "block", "cohort")
        )
        names = class_codes(samples[columns["cohort"]])[1] if columns.get("cohort") else []
        covariates = samples[list(columns.get("adjust", ()))].apply(as_covariate)
        return cls(subjects, blocks, cohorts, tuple(names), covariates)

    def on(self, indices: np.ndarray) -> Self:
        """On some of the samples."""
        subjects, blocks, cohorts = (
            None if numbers is None else numbers[indices]
            for numbers in (self.subjects, self.blocks, self.cohorts)
        )
        covariates = self.covariates.iloc[indices] if len(self.covariates) else self.covariates
        return replace(
            self, subjects=subjects, blocks=blocks, cohorts=cohorts, covariates=covariates
        )

    @cached_property
    def regressors(self) -> np.ndarray:
        """(count, samples): the covariates and cohorts as numbers, with indicators for classes."""
        rows = [as_numbers(column) for _, column in self.covariates.items()]
        if self.cohorts is not None:
            rows.append(indicators(self.cohorts))
        return np.vstack(rows, dtype=float) if rows else np.empty((0, len(self.covariates)))

    def residuals(self, X: np.ndarray, training: np.ndarray) -> np.ndarray:
        """X, samples by features, less the effects of the regressors in the training samples.

        Were they fitted on all samples, the held-out ones of a batch would mirror its others.
        """
        if not len(self.regressors):
            return X
        centred = self.regressors.T - self.regressors[:, training].mean(axis=1)
        return X - centred @ (np.linalg.pinv(centred[training], 1e-10) @ X[training])

    def shuffles(
        self, outcomes: Sequence[np.ndarray], count: int, seed: int, keep_sizes: bool = False
    ) -> list[Shuffles]:
        """That many shuffles of each outcome's values, in which NaN is a sample that lacks it.

        A subject whose outcome never varies trades it whole with another such subject. Within any
        other subject, its samples trade theirs. Outcomes with the same such subjects are shuffled
        together, so those that go together still do. With `keep_sizes` only subjects with as many
        samples trade, which suits a statistic that depends on the sizes of the classes.
        """
        if keep_sizes and self.subjects is not None:
            sizes = np.bincount(self.subjects)[self.subjects]
            blocks = sizes if self.blocks is None else self.blocks * (sizes.max() + 1) + sizes
            return replace(self, blocks=blocks).shuffles(outcomes, count, seed)
        units = [self.units(values) for values in outcomes]
        alike: dict[bytes, list[int]] = {}
        for place, unit_numbers in enumerate(units):
            alike.setdefault(unit_numbers.tobytes(), []).append(place)
        found: dict[int, Shuffles] = {}
        for number, places in enumerate(alike.values()):
            values = np.array([outcomes[place] for place in places], float)
            shuffles = self._shuffle(
                values, units[places[0]], count, seed + number, len(alike) == 1
            )
            found.update(zip(places, shuffles, strict=True))
        return [found[place] for place in range(len(outcomes))]

    def units(self, values: np.ndarray) -> np.ndarray:
        """For each sample, the first of those that move with it when these values are shuffled."""
        places = pd.Series(np.arange(len(values)))
        if self.subjects is None:
            return places.to_numpy()
        varies = statistics.varies_within(values, self.subjects)
        return np.where(varies, places, places.groupby(self.subjects).transform("min"))

    def _shuffle(
        self, values: np.ndarray, units: np.ndarray, count: int, seed: int, may_enumerate: bool
    ) -> list[Shuffles]:
        """`values` is (outcomes, samples)."""
        used = np.flatnonzero(~np.isnan(values).all(axis=0))
        values, units = values[:, used], pd.factorize(units[used])[0]
        strata = self.on(used)._strata(units)
        of_units = pd.DataFrame(values.T).groupby(units).first().to_numpy().T
        labels = np.arange(of_units.shape[1])
        if strata.is_exact and not np.isnan(of_units).any():
            labels = np.unique(of_units, axis=1, return_inverse=True)[1].ravel()
        orders = strata.all_orders(labels, count) if may_enumerate else None
        is_complete = orders is not None
        if orders is None:
            rng = np.random.default_rng(seed)
            orders = statistics.permutations(len(labels), count, rng, strata.cells)

        found = []
        for outcome, unit_values in zip(values, of_units, strict=True):
            kept = np.flatnonzero(~np.isnan(unit_values))
            traded = strata.on(kept).following(unit_values[kept], restricted(orders, kept))
            _, first, members = np.unique(units[~np.isnan(outcome)], True, True)
            is_uniform = strata.is_exact and not is_complete and len(first) == len(members)
            cells = strata.cells[kept][members] if is_uniform else None
            found.append(Shuffles(first[traded][:, members], is_complete, strata.is_exact, cells))
        return found

    def _strata(self, units: np.ndarray) -> Strata:
        """A unit of several samples has their mean of a number, and the set of their classes."""
        held = pd.DataFrame({"all": np.zeros(len(units), int)})
        for name, numbers in ("block", self.blocks), ("cohort", self.cohorts):
            if numbers is not None:
                held[name] = numbers
        if self.subjects is not None:
            is_divided = statistics.varies_within(units, self.subjects)
            held["subject"] = np.where(is_divided, self.subjects, -1)
        blocks = held.groupby(list(held)).ngroup()
        covariates = self.covariates.reset_index(drop=True).reindex(held.index)
        if units.max() + 1 == len(units):
            return Strata.of(covariates, blocks)

        def of_units(column: pd.Series) -> pd.Series:
            if column.dtype.kind == "f" and column.nunique() > 2:
                return column.groupby(units).mean()
            return column.astype(str).groupby(units).agg(lambda cells: str(sorted(set(cells))))

        blocks = of_units(blocks)
        columns = {name: of_units(column) for name, column in covariates.items()}
        return Strata.of(pd.DataFrame(columns, blocks.index), blocks)

    def class_sizes(self, outcome: Outcome) -> np.ndarray:
        """The subjects, or else samples, in each class; for survival, those with the event."""
        labels = outcome.labels
        units = np.arange(len(labels)) if self.subjects is None else self.subjects
        classes = [1] if outcome.survival is not None else range(max(len(outcome.classes), 2))
        return np.array([len(np.unique(units[labels == label])) for label in classes])

    def check_folds(self, outcome: Outcome, count: int) -> None:
        if (fewest := self.class_sizes(outcome).min()) < count:
            unit = "samples" if self.subjects is None else "subjects"
            remedy = "Lower `folds`." if fewest >= 2 else "More are needed."
            raise InputError(
                f"{count} folds need as many {unit} in each class, but one class has {fewest}. "
                f"{remedy}"
            )

    def folds(self, outcome: Outcome, count: int, seed: int) -> list[Split]:
        """Folds that share out the outcome evenly. A small class may be absent from some.

        A subject's samples stay together. So do a block's, if there is a block for each fold.
        """
        labels, groups = outcome.labels, self.subjects
        if groups is None and self.blocks is not None and len(set(self.blocks)) >= count:
            groups = self.blocks
        if groups is not None:
            from sklearn.model_selection import StratifiedGroupKFold

            # Its own `shuffle` loses the stratification before scikit-learn 1.8.
            distinct, places = np.unique(groups, return_inverse=True)
            shuffled = np.random.RandomState(seed).permutation(len(distinct)).argsort()[places]
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The least populated class")
                splits = StratifiedGroupKFold(count).split(labels, labels, shuffled)
                return [split for split in splits if len(split[1])]
        # The folds of scikit-learn's StratifiedKFold, whose import takes as long as a small job.
        classes, rng = pd.factorize(labels)[0], np.random.RandomState(seed)
        dealt, owners = np.arange(len(labels)) % count, np.sort(classes)
        folds = np.empty(len(labels), int)
        for class_ in np.unique(classes):
            folds[classes == class_] = rng.permutation(np.sort(dealt[owners == class_]))
        return _holding_out(folds)

    def cohort_folds(self) -> list[Split]:
        """Each cohort held out in turn."""
        return [] if self.cohorts is None else _holding_out(self.cohorts)


def _holding_out(folds: np.ndarray) -> list[Split]:
    return [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in np.unique(folds)]


def as_covariate(column: pd.Series) -> pd.Series:
    """Whole numbers are classes if they are few, or look like those of batches or subjects.

    Indicators take out all that a slope would, so a grade loses little, and a batch needs them.
    """
    if column.dtype.kind != "f" or (column % 1).any() or (levels := column.nunique()) <= 2:
        return column
    is_few = levels <= 12 and 4 * levels <= len(column)
    is_numbered = column.min() in (0, 1) and column.max() - column.min() + 1 == levels
    is_batch = (is_numbered or NAMES_A_BATCH.search(str(column.name))) and 2 * levels <= len(column)
    if (
        is_few
        or is_batch
        or (_NUMBERS_SUBJECTS.fullmatch(str(column.name)) and levels < len(column))
    ):
        return pd.Series(as_text(column), column.index, object)
    return column


def joined_depths(samples: pd.DataFrame) -> np.ndarray | None:
    """Those that `join` recorded, with 1 for a cohort that had none."""
    if JOINED_DEPTH not in samples:
        return None
    return pd.to_numeric(samples[JOINED_DEPTH], errors="coerce").fillna(1).to_numpy()


def follows(depths: np.ndarray, outcome: Outcome, design: Design) -> bool:
    """Whether depth differs with the outcome by over a tenth, and beyond chance.

    What a test holds equal is taken out first: covariates, blocks, and subjects that are paired.
    """
    known = np.flatnonzero(~np.isnan(outcome.values))
    values, design = outcome.values[known], design.on(known)
    held = [design.regressors.reshape(-1, len(known))]
    if design.blocks is not None:
        held.append(indicators(design.blocks))
    if design.subjects is not None:
        held.append(paired_subjects(values, design.subjects))
    basis, logs = statistics.orthonormal_basis(np.vstack(held)), np.log(depths[known])
    logs = statistics.residuals(logs - logs.mean(), basis)
    for contrast in indicators(values) if outcome.classes else [values]:
        ranks = statistics.centred_ranks(contrast)
        is_high = statistics.residuals(ranks, basis) > 0
        p = statistics.p_of_terms(logs[None], ranks[None], basis)[0]
        if p < 0.01 and abs(logs[is_high].mean() - logs[~is_high].mean()) > np.log(1.1):
            return True
    return False


def indicators(groups: np.ndarray) -> np.ndarray:
    """A row for each group, with 1 for its samples and 0 for the others."""
    return (groups == np.unique(groups)[:, None]).astype(float)


def paired_subjects(values: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """The `indicators` of the subjects within which the values vary."""
    rows = indicators(subjects)
    return rows[rows @ statistics.varies_within(values, subjects) > 0]


def _names_a_trait(name: str) -> bool:
    """Whether a column such as patient_age describes individuals, and so does not name them."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(_NAMES_A_TRAIT.search(words))


def names_subjects(column: pd.Series) -> bool:
    """Whether a column has the name of individuals' ids, and holds no fractions."""
    name, has_fractions = str(column.name), column.dtype.kind == "f" and (column % 1).any()
    return bool(_NAMES_A_SUBJECT.search(name)) and not (_names_a_trait(name) or has_fractions)


def likely_subjects(samples: pd.DataFrame) -> str | None:
    """The column that names individuals who gave several samples. Of several, the finest."""
    counts = {}
    for name, column in samples.items():
        if names_subjects(column) and not NAMES_A_BATCH.search(str(name)):
            subjects = column.nunique()
            if _FEWEST_SUBJECTS <= subjects < column.count() <= _MOST_PER_SUBJECT * subjects:
                counts[str(name)] = subjects
    return max(counts, key=counts.__getitem__, default=None)


def subject_column(subject: str | None, samples: pd.DataFrame) -> str | None:
    """The column that `subject` names. The word sample names none, unless such a column repeats."""
    if subject == "sample" and not (subject in samples and samples[subject].duplicated().any()):
        return None
    return subject


def refuse_repeats(samples: pd.DataFrame, outcome: Outcome, source: str) -> None:
    """Stop if a column of ids forms groups within which the outcome is alike."""
    known = ~np.isnan(outcome.values)
    for name, column in samples[known].items():
        ids = column.reset_index(drop=True).dropna()
        groups = ids.nunique()
        if groups < 4 or len(ids) - groups < 2 or name == outcome.name.partition("=")[0]:
            continue
        values = pd.Series(outcome.values[known])[ids.index]
        if not _are_subjects(ids, values):
            continue
        denial = 'say so by `subject="sample"`'
        if subject_column("sample", samples):
            denial = 'rename the column sample, and give `subject="sample"`'
        raise InputError(
            f"In {source}, the {len(ids):,} samples have only {groups:,} values of {name}, and "
            f"{outcome.name} tends to be alike within one. Samples of one individual are no "
            f"independent evidence: give {mention('subject', str(name))}. If every sample is "
            f"from another individual, {denial}."
        )


def _are_subjects(ids: pd.Series, outcome: pd.Series) -> bool:
    """Whether a column marks repeats that share their outcome, by its name or by its groups."""
    name, is_number = str(ids.name), ids.dtype.kind == "f"
    if _names_a_trait(name):
        return False
    ranks = outcome.rank()
    by_id = ranks.groupby(ids.to_numpy())
    sizes = by_id.size()
    within = ((ranks - by_id.transform("mean")) ** 2).sum() / (len(ids) - len(sizes))
    if names_subjects(ids):
        from scipy.special import fdtrc

        if within <= ranks.var() / 4:
            return True
        between = (sizes * (by_id.mean() - ranks.mean()) ** 2).sum() / (len(sizes) - 1)
        p = fdtrc(len(sizes) - 1, len(ids) - len(sizes), between / within)
        return bool(p < 0.05) and sizes.mean() <= 10 and not NAMES_A_BATCH.search(name)

    agreeing = (outcome.value_counts(normalize=True) ** 2).sum()
    if within > 0 or agreeing ** (len(ids) - len(sizes)) >= 1e-3:  # Chance could explain it.
        return False
    stems = {re.sub(r"\d+$", "#", str(id_)) for id_ in sizes.index}  # As M# for M1 and M2.
    are_serial = not is_number and len(sizes) >= 6 and len(stems) == 1
    are_small = len(sizes) >= 8 and sizes.mean() <= 6
    return (are_serial or are_small) and not _restates(by_id.first(), sizes, is_number)


def _restates(outcome: pd.Series, sizes: pd.Series, is_number: bool) -> bool:
    """Whether a column is the outcome in other words, or a measurement that gives it away.

    `outcome` and `sizes` have an entry for each of the column's values, in rising order.
    """
    if not is_number:  # So that T2 comes before T10.
        outcome = outcome.rename(lambda id_: re.sub(r"\d+", lambda m: m[0].zfill(20), str(id_)))
        outcome = outcome.sort_index()
    is_ordered = outcome.is_monotonic_increasing or outcome.is_monotonic_decreasing
    if is_ordered and outcome.is_unique:
        return True
    if not is_number or sizes.nunique() == 1:
        return False
    is_measured = sizes.mean() < 1.5 or (sizes.index.to_numpy() % 1).any()
    is_numbered = np.array_equal(sizes.index, np.arange(len(sizes)) + (sizes.index[0] == 1))
    return bool(is_measured or (is_ordered and not is_numbered))
