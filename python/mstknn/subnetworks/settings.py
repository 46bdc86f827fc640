"""The options of `subnetworks`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Resources, Seeded
from mstknn._support.messages import InputError
from mstknn._support.options import whole_number
from mstknn._support.settings import Settings
from mstknn.study.settings import (
    Classes,
    Covariates,
    Independence,
    Input,
    Knowledge,
    Reading,
    Subjects,
)

SUBNETWORKS, GENES, GENE_SETS, GREEDY = "subnetworks", "genes", "gene-sets", "greedy"
BASELINES = (GENES, GENE_SETS, GREEDY)
SHUFFLED = "shuffled"
LABELS = {
    SUBNETWORKS: "subnetworks",
    GENES: "single genes",
    GENE_SETS: "gene sets",
    GREEDY: "greedy subnetworks",
    SHUFFLED: "subnetworks, classes shuffled",
}
LONGEST_PATH = 8  # The compiled search holds a path in that many places.
# By both cohorts.
_SHARED = ("missing", "subject", "against_rest", "label", "case", "adjust", "independent")
_CONVERSIONS = ("transform", "pseudocount", "min_count")


@dataclass(frozen=True, kw_only=True)
class CohortSettings(Independence, Classes, Input):
    """A matrix of cases and controls."""

    PANEL = Covariates.PANEL

    adjust: Any = fields.like(Covariates, "adjust")


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    PANEL = "Network"

    network: Any = fields.data(
        "Protein interactions: an edge list, SIF, STRING or BioGRID.",
        python_help="Or a DataFrame of edges, a list of pairs or a NetworkX graph.",
    )
    min_score: float | None = fields.real(
        None, "Keep the interactions with at least this score, such as 0.7 for STRING.", -1e300
    )
    species: str | None = fields.option(
        None, "The species to keep of a network that has several: human, hsa or 9606, say.", "NAME"
    )
    gene_table: Any = fields.data(
        "A table of symbols and Entrez ids, if the matrix has one kind and the network the other."
    )


@dataclass(frozen=True, kw_only=True)
class SearchSettings(Settings):
    """What decides the subnetworks."""

    PANEL = "Search"

    max_markers: int = fields.whole(50, "The most subnetworks to find.")
    theta: float = fields.real(
        8.0,
        "How much it counts that genes separate the classes, against their being correlated: "
        "from 0 (only correlation) to inf (only separation).",
    )
    shortest: int = fields.whole(
        5, "The fewest genes in the paths that subnetworks are built from.", 2, LONGEST_PATH
    )
    longest: int = fields.whole(LONGEST_PATH, "The most genes in those paths.", 2, LONGEST_PATH)
    beam: int = fields.whole(
        20, "How many paths the search keeps for each last gene and length.", most=2**31 - 1
    )
    paths: int = fields.whole(
        100, "How many of the best paths may be merged into one subnetwork.", most=100_000
    )
    divisor: str = fields.choice(
        "square",
        "How a path's score allows for its length: square favours short paths, and mean does not.",
        ("square", "mean"),
    )
    standardise: bool = fields.switch("Give the evidence of every gene the same variance.")

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("`longest`", self.longest, self.shortest, LONGEST_PATH)

    @property
    def divisors(self) -> list[float]:
        """By length, from 0. "mean" is the sum of the weights that identical genes would have."""
        return [
            n * (float(n) if self.divisor == "square" else 1 + (n - 2) / (1 + self.theta))
            for n in range(self.longest + 1)
        ]


@dataclass(frozen=True, kw_only=True)
class Evaluation(Settings):
    PANEL = "Evaluation"

    baselines: str | Sequence[str] | None = fields.choices(
        None,
        "Other types of marker to compare with: genes, gene-sets, greedy or none. By default "
        "genes, and gene-sets if any are given.",
        BASELINES,
    )
    sweep: bool = fields.switch("Repeat everything with `theta` at 1, 2, 4, 8, 16 and inf.")
    folds: int | None = fields.whole(
        None,
        "The folds of cross-validation, each of which repeats the search; 0 skips it. By default "
        "10, or as many as the smaller class has samples.",
        0,
    )
    repeats: int = fields.whole(1, "How often to repeat the cross-validation.", most=1000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds:
            whole_number("`folds`", self.folds, 3)


@dataclass(frozen=True, kw_only=True)
class SecondCohort(Settings):
    PANEL = "Second cohort"

    second: Any = fields.data("The matrix of another study, to test the subnetworks in.", "EXPR")
    second_samples: Any = fields.data("The sample table of the second cohort.")
    second_annotation: Any = fields.data("The platform that names the second cohort's rows.")
    second_where: str | Sequence[str] | None = fields.like(
        Reading, "where", help="Keep only these samples of the second cohort. Repeatable."
    )
    second_label: str | None = fields.like(
        Classes, "label", help="The second cohort's column of classes, if it is not `label`."
    )
    second_case: Any = fields.like(
        Classes, "case", help="The second cohort's class of cases, if it is not `case`."
    )
    second_subject: str | None = fields.like(
        Subjects, "subject", help="The second cohort's individuals, if not `subject`; or sample."
    )
    second_adjust: Any = fields.like(
        Covariates,
        "adjust",
        help="The second cohort's covariates, if not those of `adjust`; or none.",
    )
    second_scale: str | None = fields.like(
        Reading, "scale", help="What the second cohort's values are. By default it is judged."
    )
    second_transform: str | None = fields.like(
        Reading,
        "transform",
        help="How to convert the second cohort's values, if not by `transform`; none leaves them.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, *_ in SecondCohort.options() if self.second is None else ():
            value = getattr(self, name)
            if len(value) if isinstance(value, tuple) else value is not None:
                raise InputError(f"`{name}` needs a second cohort. Give its matrix by `second`.")


@dataclass(frozen=True, kw_only=True)
class SubnetworksSettings(
    Resources,
    Seeded,
    SecondCohort,
    Evaluation,
    SearchSettings,
    Knowledge,
    NetworkSettings,
    CohortSettings,
):
    """Find connected sets of proteins that tell two classes apart, and test them."""

    VERB = "subnetworks"
    WRITES = (
        *("markers.tsv", "genes.tsv", "activity.tsv", "all_markers.tsv", "enrichment.tsv"),
        *("auc.tsv", "folds.tsv", "errors.tsv", "power.tsv", "overlap.tsv", "markers.graphml"),
        *("markers-from-*.svg", "auc.svg", "errors.svg", "power.svg", "theta.svg"),
        *("features.txt", "measured.txt"),
    )
    PANEL = "Output"

    draw: int = fields.whole(12, "How many of the best subnetworks the report draws.", 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network is None:
            raise InputError("Name the interaction network by `network`.")
        if self.ontology and not self.gene_sets:
            raise InputError("`ontology` needs the genes of its terms. Give them by `gene_sets`.")
        if GENE_SETS in (self.baselines or ()) and not self.gene_sets:
            raise InputError("The baseline gene-sets needs a file of them. Give `gene_sets`.")

    def second_cohort(self) -> CohortSettings:
        """It is cleaned and converted like the first, unless it is told otherwise."""
        as_it_is = self.second_transform == "none"
        names = _SHARED if as_it_is else (*_SHARED, *_CONVERSIONS)
        options = {name: getattr(self, name) for name in names}
        for name in ("annotation", "where", "label", "case", "subject", "scale", "transform"):
            if (value := getattr(self, f"second_{name}")) is not None:
                options[name] = value
        if self.second_adjust:
            options["adjust"] = [name for name in self.second_adjust if name != "none"]
        label = (options["label"] or "").casefold()
        options["derived"] = [name for name in self.derived if name.casefold() == label]
        return CohortSettings(self.second, self.second_samples, **options)
