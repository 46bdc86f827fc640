"""The options of `enrich` and `integrate`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Resources
from mstknn._support.options import whole_number
from mstknn._support.settings import Settings
from mstknn.study.settings import Knowledge

GENOME = "genome"  # As a background: every gene that any input names.
_FOR_EACH = 'Give it once for all, or once for each study, with "none" where one needs none.'


@dataclass(frozen=True, kw_only=True)
class TermSources(Knowledge):
    PANEL = Knowledge.PANEL

    term_names: Any = fields.data("A table of terms' ids and names, if `ontology` has no names.")


@dataclass(frozen=True, kw_only=True)
class Rule(Settings):
    """Which terms are tested, and which of those count as enriched."""

    PANEL = "Enrichment"

    max_p: float = fields.positive(0.05, "The largest adjusted p of an enriched term.", 1)
    min_overlap: int = fields.whole(3, "The fewest of the list's genes in an enriched term.")
    min_size: int = fields.whole(3, "Test only terms with at least N genes in the background.")
    max_size: int = fields.whole(2000, "Test only terms with at most N genes in the background.")
    published: bool = fields.switch(
        "Follow Squillario and Barla (2011): do not adjust p, and test a plain list against the "
        "genome."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("`max_size`", self.max_size, self.min_size)

    def describe(self) -> str:
        p = "unadjusted" if self.published else "adjusted"
        return f"{p} p at most {self.max_p:g}, with {self.min_overlap} or more genes"


@dataclass(frozen=True, kw_only=True)
class ListLayout(Settings):
    """Where the ids are, in a list that is a table."""

    PANEL = "A list in a table"

    id_column: str | None = fields.option(
        None, "The column of genes or probes: its heading, or its number from 1.", "COLUMN"
    )
    header_row: int | None = fields.whole(
        None, "The line that holds the headings, counted from 1; 0 if there are none.", 0
    )
    sheet: str | None = fields.option(None, "The sheet of a workbook to read.", "NAME")
    where: str | Sequence[str] | None = fields.texts(
        "Keep only these rows of the table, as in cluster=3 or padj<0.05. Repeatable.",
        "COLUMN=VALUE",
    )


@dataclass(frozen=True, kw_only=True)
class SharedOptions(ListLayout, Rule, TermSources):
    """What is the same for every study of `integrate`."""

    PANEL = Resources.PANEL

    progress: bool = fields.like(Resources, "progress")


@dataclass(frozen=True)
class _Genes(Settings):
    PANEL = "Input"

    genes: Any = fields.argument(
        "A list or table of genes or probes; the folder of a signature, screen or report; or a "
        "store, with `cluster` or `module`.",
        "GENES",
        python_help="Or the ids themselves, a result that names genes, a screen's table, or a Run.",
    )
    _: KW_ONLY
    background: Any = fields.data(
        'What a list of yours was chosen from: a matrix, a list, a store, or the word "genome". '
        "Results of mstknn bring their own, which this can only narrow.",
        python_help="Or the same in memory.",
    )
    annotation: Any = fields.data(
        "A GEO platform, or a table of ids, to translate the list into the gene sets' kind of id."
    )
    marker: str | None = fields.option(
        None, "Of a screen or report with several markers: the one whose hits to test.", "NAME"
    )
    cluster: str | int | None = fields.option(
        None,
        "Of a store: a cluster's number, or the name of a marker, row or pair in it.",
        "N|NAME",
    )
    module: str | int | None = fields.option(
        None, "Of a store: a module's number, or the name of a row or pair in it.", "N|NAME"
    )


@dataclass(frozen=True)
class EnrichSettings(SharedOptions, _Genes):
    """Find the pathways and GO terms that hold more of a list's genes than chance would."""

    VERB = "enrich"
    WRITES = ("pathways.tsv", "all-terms.tsv", "genes.tsv", "terms.svg", "ontology.svg")

    gene_sets: Any = fields.like(Knowledge, "gene_sets", python_help="Or a dict of genes by term.")


@dataclass(frozen=True)
class _Studies(Settings):
    PANEL = "Input"

    studies: Any = fields.argument(
        "Two or more: the folders of signatures, screens or reports, or lists of genes.",
        "STUDY...",
        repeats=True,
        python_help="Or a list of what `enrich` takes, or a dict of those by name.",
    )
    _: KW_ONLY
    names: str | Sequence[str] | None = fields.texts(
        "What to call the studies; by default the names of their files.", "A,B"
    )
    background: Any = fields.data(
        f"What a list of yours was chosen from. {_FOR_EACH}", repeats=True
    )
    annotation: Any = fields.data(
        f"A GEO platform, or a table of probes and genes. {_FOR_EACH}", repeats=True
    )
    marker: Any = fields.option(
        None, f"The marker whose hits a screen or report gives. {_FOR_EACH}", "NAME", repeats=True
    )


@dataclass(frozen=True)
class IntegrateSettings(SharedOptions, _Studies):
    """Find the genes and pathways that the lists of several studies share."""

    VERB = "integrate"
    WRITES = ("pathways.tsv", "links.tsv", "overlaps.tsv", "genes.tsv", "graph.svg")

    gene_sets: Any = fields.like(EnrichSettings, "gene_sets")
