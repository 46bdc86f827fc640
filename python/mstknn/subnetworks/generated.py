"""A generated study with disease modules planted in a network, for examples and tests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mstknn.io.knowledge.networks import as_network
from mstknn.subnetworks.search import Network


@dataclass(frozen=True)
class PlantedStudy:
    expression: pd.DataFrame  # Genes by samples.
    samples: pd.DataFrame  # Its column `class` says case or control.
    network: pd.DataFrame
    modules: list[list[str]]


def planted_study(
    network: object = None,
    *,
    genes: int = 300,
    samples: int = 80,
    modules: int = 3,
    size: int = 8,
    effect: float = 0.8,
    seed: int = 0,
) -> PlantedStudy:
    """Generate cases and controls, with disease modules planted in a network.

    The values are unit noise. A module is a path whose genes shift in cases, and have a correlation
    of 0.2. The network and modules are the same for every seed, so two seeds make two cohorts.

    Parameters
    ----------
    network : optional
        Any network that `subnetworks` takes. By default one is drawn.
    genes : default 300
        The size of the network that is drawn.
    samples : default 80
        Three in eight are cases.
    modules, size : default 3 and 8
        How many modules to plant, and the genes of each.
    effect : default 0.8
        Their shift, in standard deviations.
    seed : default 0
        The same seed gives the same study.

    Returns
    -------
    PlantedStudy
        With `expression` (genes by samples), `samples` (whose `class` is case or control),
        `network` and `modules`.

    Examples
    --------
    >>> mstknn.subnetworks.planted_study().expression.shape
    (300, 80)
    """
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    edges = as_network(_hubbed_edges(genes, fixed) if network is None else network)[0][["a", "b"]]
    names = np.unique(edges)
    graph = Network.induced(edges, names.tolist())
    is_case = np.arange(samples) % 8 < 3
    values = rng.standard_normal((len(names), samples))
    paths = _disjoint_paths(graph, modules, size, fixed)
    for path in paths:
        shared = 0.2**0.5 * rng.standard_normal(samples) + effect * is_case
        values[path] = 0.8**0.5 * values[path] + fixed.choice([-1, 1], (size, 1)) * shared
    ids = pd.Index([f"S{number:03}" for number in range(1, samples + 1)], name="sample")
    return PlantedStudy(
        pd.DataFrame(values, pd.Index(names, name="gene"), ids),
        pd.DataFrame({"class": np.where(is_case, "case", "control")}, ids),
        edges.set_axis(["gene1", "gene2"], axis=1),
        [sorted(names[path]) for path in paths],
    )


def _hubbed_edges(genes: int, rng: np.random.Generator) -> list[tuple[str, str]]:
    """Each gene links to three earlier ones, mostly early, which so become hubs."""
    later = np.repeat(np.arange(1, genes), 3)
    earlier = (later * rng.random(len(later)) ** 1.5).astype(int)
    return [(f"G{a:03}", f"G{b:03}") for a, b in zip(earlier, later, strict=True)]


def _disjoint_paths(
    graph: Network, count: int, size: int, rng: np.random.Generator
) -> list[list[int]]:
    """Random walks, as many of `count` as there is room for."""
    paths: list[list[int]] = []
    taken: list[int] = []
    for start in rng.permutation(len(graph)).tolist():
        if len(paths) == count:
            break
        path: list[int] = []
        ahead = np.array([start])
        while len(path) < size and len(free := ahead[~np.isin(ahead, taken + path)]):
            path.append(int(rng.choice(free)))
            ahead = graph.ends[graph.starts[path[-1]] : graph.starts[path[-1] + 1]]
        if len(path) == size:
            paths.append(path)
            taken += path
    return paths
