"""Over-representation on GO, beside GSEApy's offline `enrich`; and two studies integrated."""

import logging
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from measuring import Row, Selection, best_seconds
from mstknn.enrichment import enrich, integrate
from mstknn.genes.terms import Terms, load_sources
from mstknn.io import Annotation, GeneSets, read_annotation
from mstknn.signatures import signature
from workloads import DATA

KEGG = DATA / "genesets/c2.cp.kegg.v7.5.1.symbols.gmt"
GPL96 = DATA / "annotation/GPL96.txt.gz"
RENAL = (DATA / "twoclass/GSE781_renal_expr.tsv.gz", DATA / "twoclass/GSE781_renal_samples.tsv")
BRAIN = (DATA / "alzheimer/GSE1297.tsv.gz", DATA / "alzheimer/GSE1297.samples.tsv")
COLLECTIONS = {
    "GO processes, 6,036 sets": (DATA / "genesets/enrichr.GO_Biological_Process_2021.gmt.gz", None),
    "GO processes, propagated": (
        DATA / "ontology/human_gene2go_bp.tsv.gz",
        DATA / "ontology/go_bp_parents.tsv.gz",
    ),
}


@cache
def _platform() -> Annotation:
    return read_annotation(GPL96)


def measure(selection: Selection) -> Iterator[Row]:
    logging.getLogger("mstknn").setLevel(logging.ERROR)
    for collection, files in COLLECTIONS.items():
        for size in 50, 500, 2000:
            if (name := f"{collection}; {size:,} genes") in selection:
                yield {"Input": name} | _beside_gseapy(load_sources(*files)[0], size)
    for method, length in ("l1l2", None), ("srda", 500):
        if (name := f"GSE1297 and GSE781 integrated on KEGG, by {method}") in selection:
            yield {"Input": name} | _integrated(method, length)


def _beside_gseapy(sets: GeneSets, size: int) -> Row:
    """Both read one plain GMT file, and test a random list against HG-U133A's genes."""
    import gseapy

    background = sorted({gene.upper() for genes in _platform().table["symbol"] for gene in genes})
    genes = np.random.default_rng(0).choice(background, size, replace=False).tolist()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sets.gmt"
        lines = ("\t".join([term, "na", *sorted(own)]) for term, own in sets.genes.items())
        path.write_text("\n".join(lines).upper())  # GSEApy tells C1ORF43 from C1orf43.
        ours = partial(enrich, genes, path, background=background, min_size=1, max_size=10**6)
        peer = partial(gseapy.enrich, genes, str(path), background=background, outdir=None)
        theirs = peer().results.set_index("Term")["P-value"]
        gap = (ours().terms.set_index("term")["p"][theirs.index] / theirs - 1).abs().max()
        seconds, peer_seconds = best_seconds(ours, 2), best_seconds(peer, 2)
    return {
        "enrich, s": seconds,
        "GSEApy, s": peer_seconds,
        "Times faster": peer_seconds / seconds,
        "Each further list, s": best_seconds(partial(Terms([sets], background).test, genes), 0.2),
        "Largest relative gap in p": float(gap),
    }


def _integrated(method: str, size: int | None) -> Row:
    find = partial(signature, method=method, size=size, progress=False)
    studies = {
        "GSE1297": find(*BRAIN, label="diagnosis", case="AD", transform="log2"),
        "GSE781": find(*RENAL, label="Group", case="d"),
    }
    found = integrate(studies, KEGG, annotation=_platform(), progress=False)
    pair, each = found.overlaps.iloc[0], found.studies.values()
    return {
        "Features": " and ".join(str(len(own.features)) for own in each),
        "Terms enriched": " and ".join(str(len(own.enriched)) for own in each),
        "In both": int(pair["terms_enriched"]),
        "Hit by both (chance)": f"{pair['terms_hit']} ({found.hit_by_chance:.1f})",
        "Shared genes (chance)": f"{pair['shared_genes']} ({pair['expected']:.2g})",
    }
