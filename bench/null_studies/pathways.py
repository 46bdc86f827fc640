"""The studies of enrich, integrate, subnetworks and subpathways.

Those on real expression shuffle the classes of GSE781's 17 kidneys, or of 60 breast tumours.
"""

from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

import mstknn
from mstknn.genes.lists import GeneList
from mstknn.io import read_annotation, read_network
from mstknn.pages.result import Result
from mstknn.pages.verdict import Status, Verdict
from null_studies.shared import CLASSES, QUIET, Rng, Study
from workloads import DATA

KIDNEY = "twoclass/GSE781_renal_expr.tsv.gz", "annotation/GPL96.txt.gz"
BREAST = "breast/vdx150_expr.tsv.gz", "breast/vdx150_probes.tsv"


def is_found(result: Result) -> bool:
    verdict = result.findings()[0]
    return isinstance(verdict, Verdict) and verdict.status is Status.FOUND


@cache
def real(files: tuple[str, str], kind: Any) -> pd.DataFrame:
    """A row for each gene, by that kind of id."""
    annotation = read_annotation(DATA / files[1])
    study = mstknn.io.load(DATA / files[0], annotation=annotation)
    known = {gene for genes in annotation.table[kind] for gene in genes}
    study = study.varying().by_gene(known, "the platform")
    return pd.DataFrame(study.X.T, study.ids, study.sample_ids)


def shuffled(
    matrix: pd.DataFrame, rng: Rng, raised: Any = (), shift: float = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """At most 60 samples with random classes, in whose cases some genes are raised."""
    matrix = matrix.iloc[:, rng.permutation(matrix.shape[1])[:60]].copy()
    is_case = np.arange(matrix.shape[1]) % 2 == 0
    matrix.loc[matrix.index.isin(raised), is_case] += shift
    return matrix, pd.DataFrame({"class": np.where(is_case, "case", "control")}, matrix.columns)


@cache
def kegg_sets() -> Any:
    return mstknn.enrichment.load_sources(DATA / "genesets/c2.cp.kegg.v7.5.1.symbols.gmt")


def best_genes(matrix: pd.DataFrame, rng: Rng, planted: bool) -> GeneList:
    """The 200 that differ most between random classes."""
    raised = sorted(kegg_sets()[0].genes["KEGG_CELL_CYCLE"])[:25]
    matrix, table = shuffled(matrix, rng, raised, 2 * planted)
    is_case = table["class"] == "case"
    gaps = matrix.loc[:, is_case].mean(axis=1) - matrix.loc[:, ~is_case].mean(axis=1)
    best = (gaps.abs() / matrix.std(axis=1)).nlargest(200)
    return GeneList("the best", list(best.index), list(matrix.index))


def integrate(rng: Rng, planted: bool) -> bool:
    matrix = real(KIDNEY, "symbol")
    halves = np.array_split(rng.permutation(matrix.columns), 2)
    lists = [best_genes(matrix[half], rng, planted) for half in halves]
    return is_found(mstknn.enrichment.integrate(lists, kegg_sets(), progress=False))


def enrich(rng: Rng, planted: bool) -> bool:
    genes = [f"g{number}" for number in range(2000)]
    sets = {f"set{n}": list(rng.choice(genes, 20 + n, replace=False)) for n in range(100)}
    chosen = [*rng.choice(genes, 100, replace=False), *sets["set0"][: 6 * planted]]
    return is_found(mstknn.enrichment.enrich(chosen, sets, background=genes, progress=False))


def enrich_real(rng: Rng, planted: bool, shuffle_sets: bool) -> bool:
    """Unless the sets are shuffled too, co-expressed genes of one term enter a list together."""
    matrix = real(KIDNEY, "symbol")
    if shuffle_sets:
        matrix = matrix.set_axis(rng.permutation(matrix.index))
    listed = best_genes(matrix, rng, planted)
    return is_found(mstknn.enrichment.enrich(listed, kegg_sets(), progress=False))


def subnetworks(rng: Rng, planted: bool, design: str | None = None) -> bool:
    """Under "adjust" a batch holds most cases; under "subject" each sample is measured thrice."""
    seed, options = int(rng.integers(1 << 30)), CLASSES | QUIET
    study = mstknn.subnetworks.planted_study(genes=100, effect=0.6 * planted, seed=seed)
    matrix, table = study.expression, study.samples
    if design == "adjust":
        in_batch = (table["class"] == "case") == (rng.random(len(table)) < 0.8)
        matrix = matrix + np.outer(rng.normal(size=len(matrix)), in_batch)
        table, options["adjust"] = (
            table.assign(batch=in_batch.map({True: "A", False: "B"})),
            "batch",
        )
    if design == "subject":
        table = table.assign(patient=table.index).loc[table.index[:40].repeat(3)]
        matrix = matrix[table.index] + rng.normal(0, 0.3, (len(matrix), len(table)))
        table.index = matrix.columns = pd.Index([f"R{number}" for number in range(len(table))])
        options["subject"] = "patient"
    options |= {"network": study.network, "max_markers": 3, "baselines": "none"}
    return is_found(mstknn.subnetworks.subnetworks(matrix, table, **options))


@cache
def breast_network() -> pd.DataFrame:
    edges, genes = read_network(DATA / "ppi/hprd_symbols.tsv.gz"), real(BREAST, "symbol").index
    return edges[edges["a"].isin(genes) & edges["b"].isin(genes)]


def subnetworks_real(rng: Rng, planted: bool) -> bool:
    network = breast_network()
    raised = network["a"].value_counts().index[:10]
    matrix, table = shuffled(real(BREAST, "symbol"), rng, raised, 0.8 * planted)
    options: dict[str, Any] = (
        CLASSES | QUIET | {"network": network, "max_markers": 5, "baselines": "none"}
    )
    return is_found(mstknn.subnetworks.subnetworks(matrix, table, **options))


def has_a_finding(result: Any) -> bool:
    return len(result.table) > 0 or bool((result.pathways["adjusted_p"] <= 0.05).any())


@cache
def example() -> Any:
    return mstknn.subpathways.example()


def subpathways(rng: Rng, planted: bool) -> bool:
    changes = example().contrasts["tumour"]
    changes = changes if planted else changes.set_axis(rng.permutation(changes.index))
    options = {"pathways": example().pathways, "seed": int(rng.integers(1 << 30))} | QUIET
    return len(mstknn.subpathways.subpathways(changes, permutations=999, **options).table) > 0


def subpathways_co_expressed(rng: Rng, planted: bool) -> bool:
    """Each pathway's 30 genes have a correlation of 0.7."""
    values = 0.84 * rng.normal(size=(40, 20)).repeat(30, axis=0) + 0.55 * rng.normal(
        size=(1200, 20)
    )
    matrix = pd.DataFrame(values, example().contrasts["noise"].index[:1200]).add_prefix("S")
    matrix, table = shuffled(matrix, rng, example().planted["tumour"], 2 * planted)
    options: dict[str, Any] = (
        CLASSES | QUIET | {"pathways": example().pathways, "permutations": 499}
    )
    return has_a_finding(
        mstknn.subpathways.subpathways(matrix, table, scale="log2", min_fold=0.7, **options)
    )


@cache
def signalling_maps() -> Any:
    return mstknn.subpathways.meta_pathway(
        DATA / "pathways/kgml.tar.xz", exclude="diseases,hsa00*,hsa01*"
    )


def subpathways_real(rng: Rng, planted: bool) -> bool:
    graph = signalling_maps()
    cell_cycle = graph.pathways.index[graph.pathways["pathway"] == "hsa04110"][0]
    raised = graph.nodes["id"][graph.members["node"][graph.members["pathway"] == cell_cycle][:20]]
    matrix, table = shuffled(real(KIDNEY, "entrez"), rng, raised, 1.5 * planted)
    options: dict[str, Any] = (
        CLASSES | QUIET | {"pathways": graph, "permutations": 199, "scale": "log2"}
    )
    return has_a_finding(mstknn.subpathways.subpathways(matrix, table, **options))


STUDIES: dict[str, tuple[int, Study]] = {
    "enrich": (1000, enrich),
    "subnetworks": (200, subnetworks),
    "subnetworks, adjusted for a batch": (200, partial(subnetworks, design="adjust")),
    "subnetworks, three samples a subject": (200, partial(subnetworks, design="subject")),
    "subpathways, scattered fold changes": (200, subpathways),
    "subpathways, co-expressed pathways": (400, subpathways_co_expressed),
}
if (DATA / KIDNEY[0]).exists():
    STUDIES |= {
        "enrich, real lists, shuffled sets": (400, partial(enrich_real, shuffle_sets=True)),
        "enrich, a user's list of noise": (400, partial(enrich_real, shuffle_sets=False)),
        "integrate, real expression": (200, integrate),
        "subnetworks, real expression": (200, subnetworks_real),
        "subpathways, real expression": (100, subpathways_real),
    }
