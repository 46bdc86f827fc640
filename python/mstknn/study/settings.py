"""The options about a study, declared once for every verb that reads a matrix or gene sets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.messages import InputError
from mstknn._support.options import one_of, positive_number, split_names
from mstknn._support.settings import Settings
from mstknn.io.settings import Layout

_VAST = 1e300
SCALES = ("counts", "linear", "log2", "log10", "ln")
TRANSFORMS = ("log2", "exp2", "exp10", "exp", "expm1", "cpm", "tmm", "rarefy", "none")


def checked_transform(name: str, value: Any) -> str | None:
    """A transform or a chain of them as one text, such as "cpm,log2", which is how it is kept."""
    chain = ",".join(one_of(name, step, TRANSFORMS) for step in split_names(value))
    if chain and not re.fullmatch(r"none,|((exp\w*,)?(cpm,|tmm,)?|rarefy,)(log2,)?", chain + ","):
        raise InputError(
            f"{name} cannot be {chain}. A chain undoes a log (exp2, exp10, exp or expm1), then "
            "evens out depth (cpm or tmm), then takes log2. Each step may be left out, and "
            "rarefy may stand for the first two."
        )
    return chain or None


def transform_steps(transform: str | None) -> list[str]:
    """The steps of a recorded transform."""
    return transform.split(",") if transform else []


def _pseudocount(name: str, value: Any) -> float | None:
    return positive_number(name, value, _VAST) if value else None


@dataclass(frozen=True, kw_only=True)
class Cleaning(Settings):
    """What is done to the values."""

    PANEL = "Input"

    scale: str | None = fields.choice(
        None, "What the values are. If this is left out, it is judged from them.", SCALES
    )
    min_count: float | None = fields.positive(
        None, "Keep the rows that reach this count in at least a quarter of the samples.", _VAST
    )
    transform: str | None = fields.option(
        None,
        "Convert the values, never the markers: exp2, exp10, exp or expm1 undo a log; cpm or tmm "
        "scale counts to a million; rarefy thins them to equal depth before tmm; log2 takes logs. "
        "Chain them as in cpm,log2. none takes the values as linear, just as they are.",
        "A,B",
        check=checked_transform,
    )
    pseudocount: float | None = fields.option(
        None,
        "Add this to every value: before log2, and after any other transform.",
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
        "Keep only these samples, as in sex=M, age>60 or sample!=X. Repeatable.", "COLUMN=VALUE"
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
    samples: Any = fields.data(
        "A table with a row for each sample, matched by id, or a CLS file. Samples that it does "
        "not list are left out."
    )


@dataclass(frozen=True)
class StudySettings(Layout):
    """A matrix and its sample table, to be read as they are."""

    path: Any = fields.like(Input, "expression")
    samples: Any = fields.like(Input, "samples")


@dataclass(frozen=True, kw_only=True)
class Survival(Settings):
    """A time to an event, which is censored for the samples that did not have it."""

    PANEL = "Markers"

    survival: str | Sequence[str] | None = fields.texts(
        "Survival, from two columns of the sample table: the time, and whether the event happened "
        "then (1 or dead) or follow-up ended (0 or alive). If the times of deaths and of last "
        "follow-up are in two columns, name both before the event.",
        "TIME,EVENT",
    )


@dataclass(frozen=True, kw_only=True)
class Markers(Survival):
    """What is known of each sample, for features to track."""

    PANEL = "Markers"

    markers: str | Sequence[str] | None = fields.texts(
        "The columns of the sample table to track: numbers or classes. Of three or more classes, "
        "each is set against the rest; subtype=Basal takes only that one.",
        "A,B",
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
class Subjects(Settings):
    """Which samples are repeats. Every verb that tests, has folds or finds modules takes this."""

    PANEL = "Design"

    subject: str | None = fields.option(
        None,
        "A column whose equal values mark samples of one individual. The word sample declares "
        "that every sample is from another.",
        "COLUMN",
    )


@dataclass(frozen=True, kw_only=True)
class Blocks(Settings):
    """Which samples may trade their outcomes in a shuffle."""

    PANEL = "Design"

    block: str | None = fields.option(
        None, "Shuffle only among samples with the same value in this column.", "COLUMN"
    )


@dataclass(frozen=True, kw_only=True)
class Covariates(Settings):
    """What must not pass for a finding."""

    PANEL = "Design"

    adjust: Any = fields.texts(
        "Columns of the sample table, such as batch or age, whose effect is taken out.", "A,B"
    )
    cohort: str | None = fields.option(
        None,
        "The column that names each sample's cohort, to adjust for and report by. A study from "
        "join has its own by default, and the word none ignores that.",
        "COLUMN",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "adjust", tuple(dict.fromkeys(split_names(self.adjust))))


@dataclass(frozen=True, kw_only=True)
class Independence(Settings):
    """Whether the data have already been used to pose the question."""

    PANEL = "Design"

    independent: bool = fields.switch(
        "Declare that these samples had no part in choosing what is tested on them."
    )
    derived: Any = fields.texts(
        "Outcomes that were computed from the expression values, and so cannot be tested.", "A,B"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "derived", tuple(split_names(self.derived)))


@dataclass(frozen=True, kw_only=True)
class Classes(Subjects):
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
    against_rest: bool = fields.switch(
        "Take all other classes together as the controls, if there are several."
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
