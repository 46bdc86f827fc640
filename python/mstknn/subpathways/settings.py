"""The options of `subpathways`, and of its steps `meta_pathway`, `perturb` and `extract`."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Resources, Seeded
from mstknn._support.messages import InputError
from mstknn._support.settings import Settings
from mstknn.study.settings import Annotated, Classes, Input, Knowledge, Reading, Subjects

KINDS = ("community", "subgraph", "tree", "neighbourhood", "path")
DIRECTIONS = ("forward", "backward")
FILTERS = {"calibrated": 0.05, "holm": 1e-5, "none": 1.0}  # With the default largest p of each.
MAX_NODE_P = 0.25  # Beyond it, most of a graph is open and every root reaches the same tree.
MAX_PERMUTATIONS = 50_000  # Tail counts take 16 bits.
LARGEST_LOG = 100
DATA_HELP = "A table of log2 fold changes or, with `label` and `case`, an expression matrix."


@dataclass(frozen=True, kw_only=True)
class Pathways(Settings):
    PANEL = "Pathways"

    pathways: Any = fields.data(
        "KEGG's KGML (a file, folder or archive), or a table of signed edges. Repeatable.",
        "PATH",
        repeats=True,
        python_help="Or a DataFrame of edges.",
    )
    mirna: Any = fields.data(
        "miRNAs with their targets, or with the factors that regulate them. Repeatable.",
        repeats=True,
    )
    species: str | None = fields.option(
        None,
        "Keep the miRNAs of this species, such as hsa or human; by default the KGML's.",
        "CODE",
    )
    exclude: str | Sequence[str] | None = fields.option(
        None,
        "Pathways to leave out: ids, patterns such as hsa011*, diseases (KEGG's disease maps, "
        "the default) or none.",
        "A,B",
        repeats=True,
    )
    weights: str = fields.choice(
        "mithril",
        "Whether binding and indirect links pass a change on (mithril) or not (spia).",
        ("mithril", "spia"),
    )


@dataclass(frozen=True)
class MetaPathwaySettings(Pathways, Annotated):
    pathways: Any = fields.like(Pathways, "pathways")
    mirna: Any = fields.like(Pathways, "mirna")


@dataclass(frozen=True, kw_only=True)
class Changes(Reading):
    """Which fold changes are read, and which of them count."""

    PANEL = "Fold changes"

    where: str | Sequence[str] | None = fields.like(
        Reading,
        "where",
        help="Keep only these rows of a table of fold changes, as in cluster=0, or these samples "
        "of a matrix. Repeatable.",
    )
    label: str | None = fields.like(
        Classes, "label", help="For a matrix: the sample table's column that holds the classes."
    )
    case: Any = fields.like(
        Classes, "case", help="For a matrix: the class of the cases, or several with commas."
    )
    against_rest: bool = fields.like(Classes, "against_rest")
    subject: str | None = fields.like(Subjects, "subject")
    independent: bool = fields.switch(
        "Declare that `nodes` and `features` were chosen without seeing these data. For `nodes`, "
        "that gives more power."
    )
    min_fold: float = fields.real(
        1.0, "A gene is differential if its |log2 fold change| is at least this.", most=LARGEST_LOG
    )
    max_q: float | None = fields.positive(
        None, "A differential gene must also have an adjusted p-value of at most this.", 1
    )


@dataclass(frozen=True, kw_only=True)
class Shuffles(Resources, Seeded):
    PANEL = "Test"

    permutations: int = fields.whole(
        2001,
        "How often to shuffle the fold changes over the genes, and a matrix's classes over its "
        "samples, to learn what chance gives.",
        19,
        MAX_PERMUTATIONS,
    )
    dependence: Any = fields.data(
        "An expression matrix from which to learn how genes vary together, when their p-values "
        "are combined. By default the shuffles tell."
    )


@dataclass(frozen=True)
class ContrastInput(Settings):
    PANEL = "Input"

    data: Any = fields.argument(DATA_HELP, "DATA", python_help="Or a DataFrame, Series or dict.")
    samples: Any = fields.like(Input, "samples", help="For a matrix: its table of samples.")


@dataclass(frozen=True, kw_only=True)
class PerturbSettings(Shuffles, Changes, ContrastInput):
    graph: Any = fields.python_only(MISSING, "What `meta_pathway` returned.")


@dataclass(frozen=True, kw_only=True)
class SearchOptions(Settings):
    PANEL = "Search"

    nodes: str | Sequence[object] | None = fields.texts(
        "Search from these genes, compounds or miRNAs, by id or name. By default, from the "
        "significant nodes of the pathways that pass `pathway_p`.",
        "A,B",
    )
    independent: bool = fields.like(Changes, "independent")
    node_p: float = fields.positive(
        0.05, "The search enters a node only if its p-value is at most this.", MAX_NODE_P
    )
    pathway_p: float = fields.positive(
        0.01, "A pathway is significant if its adjusted p-value is at most this.", 1
    )
    direction: str = fields.choice(
        "forward", "Search downstream (forward) or upstream (backward).", DIRECTIONS
    )
    min_size: int = fields.whole(
        5, "The fewest nodes of a structure, which is a connected piece of pathways.", 2, 100_000
    )
    paths_per_root: int = fields.whole(
        10, "How many of the best paths to list from each starting node.", 0, 1000
    )
    filter: str = fields.choice(
        "calibrated",
        "The p-value by which structures are kept. Only calibrated keeps noise out; holm is the "
        "published rule, and none lists all.",
        FILTERS,
    )
    max_p: float | None = fields.positive(
        None, "The largest p-value that `filter` keeps: by default 0.05, or 1e-5 for holm.", 1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.independent and not self.nodes and vars(self).get("features") is None:
            raise InputError(
                "`independent=True` is about the starting nodes. Name them by `nodes`."
            )


@dataclass(frozen=True)
class Query(SearchOptions):
    """Where `extract` searches from, how far, and what it keeps.

    Parameters
    ----------
    nodes : optional
        The ids or names of the nodes to start from. By default, the significant nodes of the
        significant pathways.
    independent, node_p, pathway_p, direction, min_size, paths_per_root, filter, max_p
        As in `mstknn.subpathways.subpathways`.

    Examples
    --------
    >>> mstknn.subpathways.Query(["TP53"], direction="backward").largest_p
    0.05
    """

    nodes: str | Sequence[object] | None = fields.like(SearchOptions, "nodes")

    @property
    def column(self) -> str:
        """The column of the p-value that must pass."""
        return "p" if self.filter == "none" else f"{self.filter}_p"

    @property
    def largest_p(self) -> float:
        """The largest value that passes."""
        return FILTERS[self.filter] if self.max_p is None else self.max_p


@dataclass(frozen=True, kw_only=True)
class Preparation(Knowledge, Shuffles, Pathways, Changes):
    """All that is done to a contrast before any search. The served page shares it."""


@dataclass(frozen=True, kw_only=True)
class SubpathwaysSettings(SearchOptions, Preparation, ContrastInput):
    """Find the parts of signed pathways that a disease perturbs."""

    VERB = "subpathways"
    WRITES = (
        *("structures.tsv", "pathways.tsv", "nodes.tsv", "edges.tsv", "terms.tsv"),
        *("disease_genes.tsv", "features.txt", "measured.txt", "pathways.svg"),
        *("structure-S*.svg", "structure-S*.xgmml"),
    )
    PANEL = "Gene sets"

    enriched: int = fields.whole(
        100, "How many of the best structures to test for enriched pathways and gene sets.", 0
    )
    disease_genes: Any = fields.data(
        "A list of genes known for the disease, to measure how near the structures they lie."
    )
