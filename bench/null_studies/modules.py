"""The studies of modules: whether there are any, their markers, gene sets and preservation."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import mstknn
from mstknn.modules.analysis import enriched_terms
from null_studies.shared import QUIET, SHUFFLES, Rng, Study, demo
from workloads import DATA


def any_module(rng: Rng, planted: bool) -> bool:
    """Noise with a gradient and one poor sample."""
    logs = rng.normal(size=(300, 30)) * np.r_[4, np.ones(29)] + 0.7 * rng.normal(size=30)
    if planted:
        logs[:20] += 1.2 * rng.normal(size=30)
    return not mstknn.modules.modules(logs, scale="log2", **QUIET).table.empty


def markers(rng: Rng, planted: bool) -> bool:
    options: dict[str, Any] = {"markers": "severity,age", "permutations": SHUFFLES, **QUIET}
    found = mstknn.modules.modules(*demo(rng, planted, genes=100), **options)
    return bool(found.links.table["significant"].any())


def gene_sets(rng: Rng, planted: bool) -> bool:
    """Real modules of tumours, against KEGG's pathways with the genes' names shuffled."""
    rows, study, pathways = _tumours()
    genes = sorted({gene for listed in pathways.values() for gene in listed})
    names = dict(zip(genes, genes if planted else rng.permutation(genes).tolist(), strict=True))
    sets = {term: [names[gene] for gene in listed] for term, listed in pathways.items()}
    return not enriched_terms(rows, study, mstknn.enrichment.load_sources(sets)).empty


def preservation(rng: Rng, planted: bool) -> bool:
    """Modules of half of a real cohort, in the other half with its rows' names shuffled."""
    found, second = _halves()
    if not planted:
        second = second.set_axis(rng.permutation(second.index))
    result = mstknn.markers.validate(found, second, permutations=SHUFFLES, progress=False)
    return bool(result.table["preserved"].any())


@cache
def _tumours() -> tuple[pd.DataFrame, mstknn.Study, dict[str, Any]]:
    files: dict[str, Any] = {"annotation": DATA / "breast/vdx150_probes.tsv"}
    with mstknn.cluster(DATA / "breast/vdx150_expr.tsv.gz", **files, **QUIET) as run:
        rows = run.module_rows()
    study = mstknn.io.load(DATA / "breast/vdx150_expr.tsv.gz", **files)
    return (
        rows,
        study,
        dict(mstknn.io.read_gene_sets(DATA / "genesets/c2.cp.kegg.v7.5.1.symbols.gmt").genes),
    )


@cache
def _halves() -> tuple[Any, pd.DataFrame]:
    table = pd.read_table(DATA / "breast/vdx150_expr.tsv.gz", index_col=0)
    return mstknn.modules.modules(table.iloc[:, ::2], **QUIET), table.iloc[:, 1::2]


STUDIES: dict[str, tuple[int, Study]] = {
    "modules: any in flawed noise": (300, any_module),
    "modules: markers": (300, markers),
    "modules: gene sets": (500, gene_sets),
    "validate: modules": (500, preservation),
}
