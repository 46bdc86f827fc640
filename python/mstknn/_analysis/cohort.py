"""Cases and controls: what every two-class analysis starts from."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn._support.options import split_names
from mstknn._support.resources import available_bytes, format_bytes
from mstknn._support.settings import Settings, takes
from mstknn.genes.matching import genes_of
from mstknn.io import Annotation, read_annotation
from mstknn.io.expression.dataset import load_dataset
from mstknn.io.settings import CohortSettings
from mstknn.io.text.cells import as_text, folded, to_number
from mstknn.io.text.tables import find_name

_LARGEST_LOGGED = 100
_EXTREME = 1e50  # Beyond it and its inverse, products of values overflow or vanish.
_COPIES = 4  # The matrix, and what folds and centring make of it.


@dataclass(frozen=True)
class Cohort:
    X: np.ndarray  # Samples by features, as scikit-learn has it. No feature is constant.
    is_case: np.ndarray
    subjects: np.ndarray | None  # A number for each sample, shared by those of one subject.
    names: list[str]  # Of the features, with their symbols if there is an annotation.
    ids: list[str]  # The same without.
    sample_ids: list[str]
    classes: tuple[str, str]  # The control's name and the case's.
    annotation: Annotation | None
    source: str
    settings: dict[str, Any] = field(default_factory=dict)  # The input options applied.
    chosen_with: list[str] | None = None  # The samples that chose the listed features, if known.

    def describe(self) -> str:
        cases, (control, case) = int(self.is_case.sum()), map(spoken, self.classes)
        return (
            f"{counted(len(self.ids), 'feature')}; {cases:,} {case} against "
            f"{len(self.is_case) - cases:,} {control}"
        )

    def genes(self, known: Collection[str], source: str) -> list[tuple[str, ...]]:
        """The genes of each feature, named as `known` names them."""
        return genes_of(self.ids, self.annotation, known, source)

    def by_gene(self, known: Collection[str], source: str) -> "Cohort":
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


@takes(CohortSettings)
def load_cohort(settings: CohortSettings) -> Cohort:
    """Read a matrix, and keep the samples that have a class.

    Returns
    -------
    Cohort
    """
    return read_cohort(settings)


def read_cohort(given: Settings, expects_logs: bool = True) -> Cohort:
    """`load_cohort`, for any settings that hold its options."""
    settings = given.part(CohortSettings)
    label, case, subject = settings.label, settings.case, settings.subject
    if not label:
        raise InputError("Name the column of the sample table that holds the classes by --label.")
    annotation = None if settings.annotation is None else read_annotation(settings.annotation)
    needs = [label, *filter(None, [subject])]
    dataset = load_dataset(replace(settings, annotation=annotation), needs)
    table = dataset.samples
    columns = [table[find_name(name, table.columns, "the sample table")] for name in needs]
    is_case, classes = two_classes(columns[0], case)

    count, width = dataset.rows.shape
    if (needed := 8 * _COPIES * count * width) > available_bytes():
        raise InputError(
            f"{dataset.source} needs {format_bytes(needed)} of memory, more than is available. "
            "Keep fewer rows with --top."
        )
    rows = dataset.rows.read(0, count)
    ids, names = dataset.labels(annotated=False), dataset.labels()
    finite = np.isfinite(rows).all(axis=1)  # `load` has said that the others are left out.
    lowest, highest = (np.where(finite, ends, 0) for ends in (rows.min(axis=1), rows.max(axis=1)))
    if len(vast := np.flatnonzero(np.maximum(-lowest, highest) > _EXTREME)):
        raise InputError(
            f"{dataset.source} has values beyond {_EXTREME:g} in {listing(ids[i] for i in vast)}. "
            "Correct them, or take logs with --transform log2."
        )
    varying = np.flatnonzero(highest - lowest > 1 / _EXTREME)
    if not len(varying):
        raise InputError(f"No row of {dataset.source} varies over the samples with a {label}.")
    if constant := int(finite.sum()) - len(varying):
        note(f"Dropped {counted(constant, 'constant row')}.")
    if expects_logs and lowest.min() >= 0 and highest.max() > _LARGEST_LOGGED:
        note(f"This analysis suits logs. If {dataset.source} is not logged, add --transform log2.")

    return Cohort(
        X=np.ascontiguousarray(rows[varying].T),
        is_case=is_case,
        subjects=pd.factorize(columns[1])[0] if subject else None,
        names=[names[row] for row in varying],
        ids=[ids[row] for row in varying],
        sample_ids=dataset.sample_ids,
        classes=classes,
        annotation=annotation,
        source=dataset.source,
        settings=dataset.settings,
        chosen_with=dataset.origin.chosen_with,
    )


def spoken(name: str) -> str:
    """A class as a sentence names it, since "12 1 against 9 0" cannot be read."""
    is_code = len(name) == 1 or to_number(name.split(" or ")[0]) is not None
    return f"class {name}" if is_code else name


def two_classes(column: pd.Series, case: object) -> tuple[np.ndarray, tuple[str, str]]:
    """Which samples are cases, and the names of the control and the case."""
    cells, label = as_text(column), column.name
    classes = {folded(cell): cell for cell in reversed(cells)}
    choices = listing(sorted(classes.values()), 10)
    if len(classes) < 2:
        raise InputError(f"Every sample has {label}={choices}, but two classes are needed.")
    if case is None:
        raise InputError(f"Say which {label} is the case by --case. Choose from: {choices}.")
    texts = as_text(pd.Series(list(case) if isinstance(case, list | tuple) else [case]))
    wanted = split_names(texts, set(cells))
    if unknown := [value for value in wanted or [""] if folded(value) not in classes]:
        raise InputError(f"No sample has {label}={unknown[0]}. Choose --case from: {choices}.")
    cases = dict.fromkeys(map(folded, wanted))
    others = sorted(name for key, name in classes.items() if key not in cases)
    if len(others) != 1:
        raise InputError(
            f"Beside the cases, {label} must have one class, and has {len(others)} "
            f"({listing(others)}). Keep two with --where, or list several after --case."
        )
    is_case = np.array([folded(cell) in cases for cell in cells])
    return is_case, (others[0], " or ".join(classes[key] for key in cases))
