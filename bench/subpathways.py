"""Subpathways of GSE781 on all human KEGG maps: speed, findings, and the authors' own graph."""

import gzip
import io
import logging
import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import spsolve

from measuring import Row, Selection, best_seconds, run_command
from mstknn.subpathways import MetaPathway, Query, meta_pathway, perturb, subpathways
from mstknn.subpathways.extraction import calibrate
from workloads import DATA

KGML, MIRNA = DATA / "pathways/kgml.tar.xz", DATA / "pathways/mirtarbase_strong.tsv.gz"
CHANGES = DATA / "pathways/GSE781_renal_log2fc_derived.tsv.gz"
MATRIX = [
    *(DATA / "twoclass/GSE781_renal_expr.tsv.gz", "--label", "Group", "--case", "d"),
    *("--samples", DATA / "twoclass/GSE781_renal_samples.tsv"),
    *("--annotation", DATA / "annotation/GPL96.txt.gz"),
]
PERMUTATIONS, PEER_PERMUTATIONS = 2001, 8


@cache
def kegg() -> MetaPathway:
    return meta_pathway(KGML, MIRNA)


def measure(selection: Selection) -> Iterator[Row]:
    logging.getLogger("mstknn").setLevel(logging.ERROR)
    for name, data in ("fold changes", [CHANGES]), ("matrix", MATRIX):
        if (name := f"GSE781 {name} to report, 2,001 permutations") in selection:
            with tempfile.TemporaryDirectory() as folder:
                knowledge = "--pathways", KGML, "--mirna", MIRNA
                seconds, peak = run_command("subpathways", *data, *knowledge, "-o", folder)
            yield {"Subpathways": name, "Ours, s": seconds, "Peak, MiB": peak}
    if "Stages of GSE781, beside SciPy and NetworkX" in selection:
        yield from _stages()
    if (name := "Page: from the click to the network, 10 nodes") in selection:
        yield {"Subpathways": name, "Ours, s": _page_seconds()}


def _stages() -> Iterator[Row]:
    """The peers do a few permutations, are scaled up, and compute no p-value or score."""
    graph, study = kegg(), perturb(CHANGES, graph=kegg(), progress=False)
    source, target, weight = graph.edges[graph.edges["weight"] != 0].iloc[:, :3].to_numpy().T
    source, target, count = source.astype(int), target.astype(int), len(graph.nodes)
    shares = weight / np.bincount(source, np.abs(weight))[source]
    shares[study.nodes["damped"].to_numpy()[source]] *= 0.9
    system = sparse.identity(count, format="csc") - sparse.csc_matrix(
        (shares, (target, source)), (count, count)
    )
    changes = study.nodes["change"].to_numpy()
    np.testing.assert_allclose(spsolve(system, changes), study.nodes["perturbation"], atol=1e-6)
    yield _beside(
        "Perturbation and p-values; peer: one spsolve a permutation",
        best_seconds(lambda: perturb(CHANGES, graph=graph, progress=False)),
        best_seconds(lambda: spsolve(system, changes)) * PERMUTATIONS,
    )

    whole = nx.DiGraph(graph.edges[["source", "target"]].to_numpy().tolist())

    def trees() -> None:
        for tails in study.tails[1 : PEER_PERMUTATIONS + 1]:
            part = whole.subgraph(np.flatnonzero(tails <= 0.05 * len(study.tails)).tolist()).copy()
            for root in part:
                nx.single_source_shortest_path(part, root)

    def ours() -> None:
        study.calibrations.clear()
        calibrate(study, Query(), None, None)

    peer = best_seconds(trees) * PERMUTATIONS / PEER_PERMUTATIONS
    yield _beside("Calibration; peer: NetworkX's searches alone", best_seconds(ours), peer)


def _beside(name: str, ours: float, peer: float) -> Row:
    times = {"Ours, s": ours, "Peer (scaled up), s": peer, "Times faster": peer / ours}
    return {"Subpathways": name, **times}


def _page_seconds() -> float:
    """The slowest of three different queries in Chromium, none of them remembered."""
    from playwright.sync_api import sync_playwright

    from mstknn.web.server import listen, serving
    from mstknn.web.settings import ServeSettings
    from mstknn.web.subpathways.app import create_app
    from mstknn.web.subpathways.workbench import Workbench

    bench = Workbench(ServeSettings(contrasts=[CHANGES], pathways=kegg(), progress=False))
    app, times = create_app(bench), []
    with serving(app.server, listen(0), app.csp_hashes()) as address, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        for row in range(10):
            page.locator(f'#nodes [row-index="{row}"] input').check()
            if row >= 7:
                page.wait_for_timeout(500)
                start = time.perf_counter()
                page.click("#run")
                page.locator("#status", has_text=f"of {row + 1} starting").wait_for()
                page.locator("#opened", has_text="S1 is").wait_for()
                times.append(time.perf_counter() - start)
    return max(times)


def authors_graph() -> Iterator[pd.Series]:
    """Ordered pairs by who has them, with the likeliest reason for each difference."""
    text = gzip.decompress((DATA / "pathways/metapathway_edges.txt.gz").read_bytes())
    theirs = pd.read_csv(io.BytesIO(text), sep="\t", dtype=str)
    theirs.columns = pd.Index(["a", "b", "type", "subtypes", "weight"])
    theirs = theirs.drop_duplicates(["a", "b"]).set_index(["a", "b"])
    ours, everything = _by_pair(kegg()), _by_pair(meta_pathway(KGML, exclude="none"))
    no_overviews = _by_pair(meta_pathway(KGML, MIRNA, exclude="diseases,hsa01*"))
    shared = ours.index.intersection(theirs.index)
    yield pd.Series({"ours": len(ours), "theirs": len(theirs), "shared": len(shared)})

    only = theirs.drop(shared)
    a, b = (only.index.get_level_values(end) for end in (0, 1))
    reasons = {
        "self-loop": a == b,
        "factor to miRNA": only["subtypes"].str.startswith("TFMIRNA"),
        "miRNA to target": only["type"] == "MGREL",
        "in a disease map": only.index.isin(everything.index),
        "ours runs the other way": pd.MultiIndex.from_arrays([b, a]).isin(ours.index),
        "an end is not in our graph": ~(a.isin(kegg().nodes["id"]) & b.isin(kegg().nodes["id"])),
    }
    yield _tally("only theirs", reasons)

    only = ours.drop(shared)
    a, b = (only.index.get_level_values(end) for end in (0, 1))
    nodes = {end for pair in theirs.index for end in pair}
    reasons = {
        "miRNA to target": only["subtypes"] == "miRNA inhibition",
        "only in an overview map (hsa01...)": ~only.index.isin(no_overviews.index),
        "an end is not in their graph": ~(a.isin(nodes) & b.isin(nodes)),
        "enzymes joined by a compound": only["subtypes"] == "compound",
        "reaction": only["subtypes"] == "reaction",
    }
    yield _tally("only ours", reasons)

    mine, other = ours.loc[shared], theirs.loc[shared]
    signs = np.sign(mine["weight"]), np.sign(other["weight"].astype(float))
    reasons = {
        "same sign": signs[0] == signs[1],
        "theirs has no weight": np.isnan(signs[1]),
        "binding, dissociation or indirect effect": mine["subtypes"].str.contains(
            "bind|diss|indir"
        ),
        "modification": mine["subtypes"].str.contains("phospho|ubiq"),
    }
    yield _tally("shared", reasons)


def _by_pair(graph: MetaPathway) -> pd.DataFrame:
    ids = graph.nodes["id"].to_numpy()
    return graph.edges.set_index([ids[graph.edges["source"]], ids[graph.edges["target"]]])


def _tally(name: str, reasons: dict[str, Any]) -> pd.Series:
    first = np.select([np.asarray(rows) for rows in reasons.values()], list(reasons), "other")
    return pd.Series(first).value_counts().rename(name)


if __name__ == "__main__":  # The figures of docs/method-pathways.md, and no timings.
    logging.getLogger("mstknn").setLevel(logging.ERROR)
    print(*authors_graph(), sep="\n\n", flush=True)
    options: dict[str, Any] = {
        "label": "Group",
        "case": "d",
        "annotation": DATA / "annotation/GPL96.txt.gz",
    }
    files = [DATA / f"twoclass/GSE781_renal_{name}" for name in ("expr.tsv.gz", "samples.tsv")]
    for where in None, "sample!=GSM12283,GSM12300,GSM12444":  # These look like normal kidney.
        print(subpathways(files[0], files[1], pathways=kegg(), where=where, **options).summary())
