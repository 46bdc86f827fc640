"""The options about input, declared once for every verb that reads a matrix or gene sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.options import positive_number
from mstknn._support.settings import Settings

_VAST = 1e300


def _pseudocount(name: str, value: Any) -> float | None:
    return positive_number(name, value, _VAST) if value else None


@dataclass(frozen=True, kw_only=True)
class Layout(Settings):
    """Where in its file a table is to be found."""

    PANEL = "Input"

    transpose: bool = fields.switch("The matrix has a row for each sample, instead of a column.")


@dataclass(frozen=True, kw_only=True)
class Cleaning(Settings):
    """What is done to the values."""

    PANEL = "Input"

    min_count: float | None = fields.positive(
        None, "Keep the rows that reach this count in a quarter of the samples.", _VAST
    )
    transform: str | None = fields.choice(
        None, "Convert the values, never the markers.", ("log2", "exp2", "cpm")
    )
    pseudocount: float | None = fields.option(
        None,
        "Add this to every value: before log2, or after cpm or exp2.",
        "X",
        check=_pseudocount,
        shell_type=float,
    )
    missing: str | None = fields.choice(
        None, "Drop rows with gaps, or fill them with the row's median.", ("drop", "impute")
    )


@dataclass(frozen=True, kw_only=True)
class Annotated(Settings):
    PANEL = "Input"

    annotation: Any = fields.data(
        "A GEO platform, or a table of probes and genes, to name rows by their genes."
    )


@dataclass(frozen=True, kw_only=True)
class Reading(Cleaning, Annotated, Layout):
    """How a matrix is read, and which of its samples and rows are kept."""

    where: str | Sequence[str] | None = fields.texts(
        "Keep only these samples, as in sex=M or sample!=X. Repeatable.", "COLUMN=VALUE"
    )
    features: Any = fields.data("Keep only the rows in this list, by id or by symbol.")
    top: int | None = fields.whole(None, "Keep the N most variable of the well expressed rows.")


@dataclass(frozen=True)
class Input(Reading):
    """A matrix and its sample table."""

    expression: Any = fields.argument(
        "Features by samples: text, xlsx, GCT, GEO series matrix, SOFT, h5ad, HDF5 or npy.",
        "EXPR",
        python_help="Or a DataFrame, Study, array, or AnnData, which is samples by features.",
    )
    samples: Any = fields.data("A table with a row for each sample, matched by id, or a CLS file.")


@dataclass(frozen=True, kw_only=True)
class Markers(Settings):
    """What is known of each sample, for features to track."""

    PANEL = "Markers"

    markers: str | Sequence[str] | None = fields.texts(
        "The columns of the sample table to track: numbers, or two classes.", "A,B"
    )
    jsd: str | Sequence[str] | None = fields.texts(
        "Add a marker: each sample's Jensen-Shannon divergence from the mean profile of these "
        "samples, as in group=Control. Repeatable.",
        "COLUMN=VALUE",
    )
    keep_profiles: bool = fields.switch(
        "Keep the samples that `jsd` names, instead of leaving them out."
    )


@dataclass(frozen=True, kw_only=True)
class LoadSettings(Markers, Input):
    """A matrix with its markers."""


@dataclass(frozen=True, kw_only=True)
class Classes(Settings):
    """Cases and controls."""

    PANEL = "Classes"

    label: str | None = fields.option(
        None, "The column of the sample table that holds the classes.", "COLUMN"
    )
    case: Any = fields.option(
        None,
        "The class of the cases, or several with commas.",
        "VALUE",
        check=lambda _, value: str(value) if type(value).__name__.startswith("bool") else value,
    )
    subject: str | None = fields.option(
        None, "A column whose equal values mark samples of one individual.", "COLUMN"
    )


@dataclass(frozen=True, kw_only=True)
class CohortSettings(Classes, Input):
    """A matrix of cases and controls."""


@dataclass(frozen=True, kw_only=True)
class Knowledge(Settings):
    """Sets of genes."""

    PANEL = "Gene sets"

    gene_sets: Any = fields.data(
        "Gene sets: GMT, GAF, or a table of genes and terms. Repeatable.", repeats=True
    )
    ontology: Any = fields.data(
        "OBO, or a table of parents, so that a term's genes also count for its ancestors."
    )
