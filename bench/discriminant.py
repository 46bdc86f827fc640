"""Discriminant pathways: speed beside plain NumPy and netrd, and the test's level and power."""

import itertools
import logging
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest.mock import Mock

import networkx as nx
import numpy as np
from threadpoolctl import threadpool_limits

from enrichment import GPL96, KEGG, RENAL
from measuring import Row, Selection, best_seconds, run_command
from mstknn.discriminant import Discriminant, discriminant, example_study, ipsen_mikhailov
from mstknn.discriminant.comparing import GRID
from mstknn.discriminant.settings import WIDTH

PERMUTATIONS = 999
NULL_STUDIES, REWIRED_STUDIES = 100, 50


def measure(selection: Selection) -> Iterator[Row]:
    logging.getLogger("mstknn").setLevel(logging.ERROR)
    renal = {"label": "Group", "case": "d", "annotation": GPL96, "method": "srda", "size": 500}
    for network in "wgcn", "aracne":
        if (name := f"GSE781, SRDA's 500 probes, KEGG, {network}, 999 permutations") in selection:
            yield {"Input": name} | _command(RENAL, renal | {"inference": network})
    if find_spec("netrd") and (name := "One distance, 100 nodes, beside netrd") in selection:
        yield {"Input": name} | _beside_netrd(100)
    for sizes, network in (
        ((22, 50), "wgcn"),
        ((22, 50), "aracne"),
        ((36, 36), "wgcn"),
        ((5, 12), "wgcn"),
    ):
        if (name := f"No rewiring, {sizes[0]} against {sizes[1]}, {network}") in selection:
            yield {"Input": name} | _level(sizes, network)
    designs = ((30, 30), "wgcn"), ((22, 50), "wgcn"), ((30, 30), "aracne")
    for r, (sizes, network) in itertools.product((0.8, 0.6), designs):
        if (name := f"Rewired from r = {r}, {sizes[0]} against {sizes[1]}, {network}") in selection:
            yield {"Input": name} | _power(sizes, network, r)


def _command(files: tuple[Any, Any], options: dict[str, Any]) -> Row:
    """The whole command, beside NumPy's time for the permutations alone, scaled up from one."""
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    seconds, peak = run_command(
        "discriminant", files[0], "--samples", files[1], "--gene-sets", KEGG, *flags
    )
    found = discriminant(*files, gene_sets=KEGG, permutations=0, progress=False, **options)
    with threadpool_limits(1):
        peer = PERMUTATIONS * best_seconds(partial(_numpy_distances, found), 2)
    gap = np.abs(_numpy_distances(found) - found.pathways["distance"]).max()
    row: Row = {"Pathways": len(found.pathways), "mstknn, s": seconds, "Peak, MiB": peak}
    return row | {"Peer on one thread, s": peer, "Largest gap": float(gap)}


def _numpy_distances(found: Discriminant) -> np.ndarray:
    """With stacked LAPACK calls and the closed form, from the same weights."""
    curves = []
    for pathway in found.members:
        spectra, nodes = [], len(pathway.features)
        for weights in found.method.networks(pathway.values, found.is_case):
            edges = 1.0 * (weights > GRID[:, None, None])
            values = np.linalg.eigvalsh(edges.sum(axis=2)[..., None] * np.eye(nodes) - edges)[:, 1:]
            spectra.append(np.sqrt(values * (values > 1e-9)))
        extreme = _distance(np.zeros(1), np.sqrt([nodes]))
        curves.append([_distance(a, b) / extreme for a, b in zip(*spectra, strict=True)])
    return np.array(curves)[:, np.mean(curves, axis=0).argmax()]


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    def product(a: np.ndarray, b: np.ndarray) -> float:
        a, g = a[:, None], WIDTH
        areas, gap = [np.pi / 2 + np.arctan(w / g) for w in (a, b)], a - b
        gap[gap == 0] = 1e-100
        slope = np.log1p(gap * (a + b) / (b**2 + g**2)) / gap
        overlaps = g * (areas[0] + areas[1] + g * slope) / (gap**2 + 4 * g**2)
        return float(overlaps.sum() / areas[0].sum() / areas[1].sum())

    square = product(first, first) + product(second, second) - 2 * product(first, second)
    return float(np.sqrt(max(square, 0)))


def _beside_netrd(nodes: int) -> Row:
    """It pins old libraries, so it is no extra. Install it by `pip install --no-deps netrd`."""
    sys.modules.setdefault("ortools.linear_solver", Mock())  # For another of its distances.
    from netrd.distance import IpsenMikhailov

    graphs = [nx.gnp_random_graph(nodes, share, seed=0) for share in (0.2, 0.3)]
    first, second = map(nx.to_numpy_array, graphs)
    ours = partial(ipsen_mikhailov, first, second, normalised=False)
    peer = partial(IpsenMikhailov().dist, *graphs)
    row: Row = {"mstknn, s": best_seconds(ours), "Peer on one thread, s": best_seconds(peer, 1)}
    return row | {"Largest gap": float(abs(ours() - peer()))}


def _generated(
    sizes: tuple[int, int], network: str, seed: int, permutations: int, **design: Any
) -> Discriminant:
    """The whole pipeline, so that any bias from choosing the terms on the same labels shows."""
    study, sets = example_study(*sizes, seed=seed, **design)
    options: dict[str, Any] = {"inference": network, "permutations": permutations, "seed": seed}
    options |= {"label": "class", "case": "case", "signature": _largest_t, "progress": False}
    return discriminant(study, gene_sets=sets, **options)


def _largest_t(cohort: Any) -> list[str]:
    cases, controls = cohort.X[cohort.is_case], cohort.X[~cohort.is_case]
    shifts = np.abs(cases.mean(axis=0) - controls.mean(axis=0)) / cohort.X.std(axis=0)
    return [cohort.ids[column] for column in np.argsort(-shifts)[:50]]


def _level(sizes: tuple[int, int], network: str) -> Row:
    found = (_generated(sizes, network, seed, 19, rewired=()) for seed in range(NULL_STUDIES))
    p = np.concatenate([own.pathways["p"] for own in found])
    return {"Pathways": len(p), "p at most 0.05": f"{np.mean(p <= 0.05):.1%}"}


def _power(sizes: tuple[int, int], network: str, r: float) -> Row:
    found = (_generated(sizes, network, seed, 99, correlation=r) for seed in range(REWIRED_STUDIES))
    tables = [own.pathways.set_index("term")["p"] for own in found]
    first = sum(p.get("P01", 2) == p.min() for p in tables)
    alone = sum(list(p.index[p == p.min()]) == ["P01"] for p in tables)
    return {"Has the smallest p": f"{first} of {REWIRED_STUDIES}, {alone} without a tie"}
