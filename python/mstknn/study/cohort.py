"""A matrix in memory with the outcome of each sample: two classes, several, or survival."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn._support.resources import available_bytes, format_bytes
from mstknn._support.settings import Settings, takes
from mstknn.genes.matching import genes_of
from mstknn.io import Annotation, read_annotation
from mstknn.io.text.tables import find_name
from mstknn.study.classes import class_codes, refuse_respelled
from mstknn.study.classes import spoken as spoken
from mstknn.study.classes import two_classes as two_classes
from mstknn.study.loading import load_study
from mstknn.study.settings import CohortSettings, LoadSettings, Survival, transform_steps
from mstknn.study.study import Study

_LARGEST_LOGGED = 100
_EXTREME = 1e50  # Beyond it and its inverse, products of values overflow or vanish.
_COPIES = 4  # The matrix, and what folds and centring make of it.


@dataclass(frozen=True, kw_only=True)
class Measurements:
    """What every cohort has, whatever its outcome."""

    X: np.ndarray  # Samples by features, as scikit-learn has it. No feature is constant.
    subjects: np.ndarray | None  # A number for each sample, shared by those of one subject.
    names: list[str]  # Of the features, with their symbols if there is an annotation.
    ids: list[str]  # The same without.
    sample_ids: list[str]
    annotation: Annotation | None
    source: str
    settings: dict[str, Any] = field(default_factory=dict)  # The input options applied.
    chosen_with: list[str] | None = None  # The samples that chose the listed features, if known.
    is_logged: bool = False  # By the transform, or else by the look of the values.

    def genes(self, known: Collection[str], source: str) -> list[tuple[str, ...]]:
        """The genes of each feature, named as `known` names them."""
        return genes_of(self.ids, self.annotation, known, source)

    def by_gene(self, known: Collection[str], source: str) -> Self:
        """One feature a gene, by name: its probe of highest mean. `ids` then holds the genes."""
        genes, means = self.genes(known, source), self.X.mean(axis=0).tolist()
        best: dict[str, int] = {}
        for column in sorted(range(len(means)), key=lambda c: (-means[c], self.ids[c])):
            for gene in genes[column]:
                best.setdefault(gene, column)
        ids = sorted(best)
        columns = [best[gene] for gene in ids]
        names = [self.names[column] for column in columns]
        return replace(self, X=self.X[:, columns], names=names, ids=ids, annotation=None)


@dataclass(frozen=True, kw_only=True)
class Cohort(Measurements):
    """Cases and controls."""

    is_case: np.ndarray
    classes: tuple[str, str]  # The control's name and the case's.

    def describe(self) -> str:
        cases, (control, case) = int(self.is_case.sum()), map(spoken, self.classes)
        return (
            f"{counted(len(self.ids), 'feature')}; {cases:,} {case} against "
            f"{len(self.is_case) - cases:,} {control}"
        )


@dataclass(frozen=True, kw_only=True)
class MulticlassCohort(Measurements):
    """Three or more classes, of any size."""

    labels: np.ndarray  # Each sample's place in `classes`.
    classes: tuple[str, ...]

    def describe(self) -> str:
        sizes = zip(np.bincount(self.labels), map(spoken, self.classes), strict=True)
        classes = listing((f"{size:,} {name}" for size, name in sizes), 10)
        return f"{counted(len(self.ids), 'feature')}; {classes}"


@dataclass(frozen=True, kw_only=True)
class SurvivalCohort(Measurements):
    """Times to an event."""

    survival: pd.DataFrame  # The `time` and the `event`, 1 or 0, of each sample.

    def describe(self) -> str:
        events = counted(int(self.survival["event"].sum()), "event")
        return f"{counted(len(self.ids), 'feature')}; {events} in {len(self.survival):,} samples"


@takes(CohortSettings)
def load_cohort(settings: CohortSettings) -> Cohort:
    """Read a matrix, and keep the samples that have a class.

    Returns
    -------
    Cohort
        With `X`, samples by features as scikit-learn takes them, `is_case` and `names`.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> cohort = mstknn.signatures.load_cohort(
    ...     study.expression, study.samples, label="group", case="case", top=10
    ... )
    >>> cohort.X.shape[1], cohort.classes
    (10, ('control', 'case'))
    """
    return read_cohort(settings)


def read_cohort(given: Settings, expects_logs: bool = True) -> Cohort:
    """`load_cohort`, for any settings that hold its options."""
    settings = given.part(CohortSettings)
    _, label, shared = _read(settings, settings, expects_logs)
    is_case, classes = two_classes(label, settings.case, settings.against_rest)
    return Cohort(**shared, is_case=is_case, classes=classes)


def read_any_cohort(
    given: Settings, expects_logs: bool = True
) -> Cohort | MulticlassCohort | SurvivalCohort:
    """By `survival` if that is given; else all classes of `label`, unless a `case` is named."""
    settings = given.part(CohortSettings)
    if given.part(Survival).survival and (settings.label or settings.case is not None):
        raise InputError("Give one outcome: `survival`, or `label` with its `case`.")
    dataset, label, shared = _read(given, settings, expects_logs)
    if dataset.survival is not None:
        return SurvivalCohort(**shared, survival=dataset.survival)
    codes, names = class_codes(label)
    if settings.case is None and len(names) > 2 and not settings.against_rest:
        if np.isnan(codes).any():
            unclear = listing(label.index[np.isnan(codes)])
            raise InputError(f"The {label.name} of {unclear} is no class. Name one, or write NA.")
        refuse_respelled(names, label.name, "the sample table")
        return MulticlassCohort(**shared, labels=codes.astype(np.intp), classes=tuple(names))
    is_case, classes = two_classes(label, settings.case, settings.against_rest)
    return Cohort(**shared, is_case=is_case, classes=classes)


def _read(
    given: Settings, settings: CohortSettings, expects_logs: bool
) -> tuple[Study, pd.Series, dict[str, Any]]:
    """The dataset, its column of classes, and the fields of `Measurements`."""
    survival = given.part(Survival).survival
    if not settings.label and not survival:
        raise InputError("Name the column of the sample table that holds the classes by `label`.")
    needs = [name for name in (settings.label, settings.subject) if name]
    annotation = None if settings.annotation is None else read_annotation(settings.annotation)
    loading = replace(settings.part(LoadSettings), annotation=annotation, survival=survival)
    dataset = load_study(loading, needs)
    table = dataset.samples
    columns = [table[find_name(name, table.columns, "the sample table")] for name in needs]
    shared = _measurements(dataset, expects_logs) | {
        "annotation": annotation,
        "subjects": pd.factorize(columns[-1])[0] if settings.subject else None,
    }
    return dataset, columns[0] if settings.label else pd.Series(), shared


def _measurements(dataset: Study, expects_logs: bool) -> dict[str, Any]:
    count, width = dataset.rows.shape
    if (needed := 8 * _COPIES * count * width) > available_bytes():
        raise InputError(
            f"{dataset.source} needs {format_bytes(needed)} of memory, more than is available. "
            "Keep fewer rows with `top`."
        )
    rows = dataset.rows.read(0, count)
    ids, names = dataset.labels(annotated=False), dataset.labels()
    finite = np.isfinite(rows).all(axis=1)  # `load` has said that the others are left out.
    lowest, highest = (np.where(finite, ends, 0) for ends in (rows.min(axis=1), rows.max(axis=1)))
    if len(vast := np.flatnonzero(np.maximum(-lowest, highest) > _EXTREME)):
        raise InputError(
            f"{dataset.source} has values beyond {_EXTREME:g} in {listing(ids[i] for i in vast)}. "
            'Correct them, or take logs with `transform="log2"`.'
        )
    varying = np.flatnonzero(highest - lowest > 1 / _EXTREME)
    if not len(varying):
        raise InputError(f"No row of {dataset.source} varies over the samples that are used.")
    if len(constant := np.setdiff1d(np.flatnonzero(finite), varying)):
        dropped = listing(names[row] for row in constant)
        note(f"Dropped {counted(len(constant), 'constant row')}: {dropped}.")
    steps = [step for step in transform_steps(dataset.settings["transform"]) if step != "none"]
    is_linear = "log2" not in steps and lowest.min() >= 0 and highest.max() > _LARGEST_LOGGED
    X = np.ascontiguousarray(rows[varying].T)
    if expects_logs and is_linear:
        advice = f'`transform="{",".join([*steps, "log2"])}"`'
        if not steps and np.array_equal(X, np.rint(X)):
            advice = f'`transform="tmm,log2"` if they are raw counts, or else {advice}'
        advice += ", with `pseudocount=1`" * (not lowest[finite].all())
        note(f"This analysis suits logs, which these values are not. To take them, use {advice}.")
    return {
        "X": X,
        "names": [names[row] for row in varying],
        "ids": [ids[row] for row in varying],
        "sample_ids": dataset.sample_ids,
        "source": dataset.source,
        "settings": dataset.settings,
        "chosen_with": dataset.origin.chosen_with,
        "is_logged": dataset.is_logged(),
    }
