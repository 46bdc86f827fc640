"""How fold changes pass along signed edges, and how strongly they perturb each pathway.

A node's perturbation factor PF is its own change dE plus its share of those upstream, and
PF = dE + B PF is solved exactly. Pathways get MITHrIL's statistics, with SPIA's null.
"""

import zlib
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import SuperLU, spilu, splu
from scipy.special import ndtr, ndtri

from mstknn import _subpathways
from mstknn.genes.terms import hypergeometric_tail
from mstknn.pages.terms import SMALLEST_P
from mstknn.stats.statistics import benjamini_hochberg
from mstknn.subpathways.changes import Contrast
from mstknn.subpathways.graph import MetaPathway

DAMPING = 0.9
# The factors of a tangled graph fill in: with random links, 15,000 nodes took 3 s, and the time
# grew almost with their cube.
MOST_FACTORISED = 10_000
_MOST_STEPS, _NEGLIGIBLE, _DROPPED = 30, 1e-13, 0.003
# No column's other entries outweigh its diagonal one, so that is always a stable pivot.
_PIVOTING = {
    "permc_spec": "MMD_AT_PLUS_A",
    "diag_pivot_thresh": 0,
    "options": {"SymmetricMode": True},
}
ROUNDING = 1e-9  # Relative to the largest fold change. Perturbations closer than this are equal.
UNCLEAR = "direction unclear"  # A pathway can be significant by its differential genes alone.
_CLIP = SMALLEST_P, 1 - 1e-9


class Propagator:
    """Solves I - B for any dE. `damped` marks the nodes of the cycles that had no solution."""

    def __init__(self, nodes: int, edges: pd.DataFrame) -> None:
        edges = edges[edges["weight"] != 0]
        source, target, weight = (edges[name].to_numpy() for name in ("source", "target", "weight"))
        shares = weight / np.bincount(source, np.abs(weight), nodes)[source]
        self.damped = _singular(nodes, source, target, weight < 0)
        shares[self.damped[source]] *= DAMPING
        passed = sparse.csc_matrix((shares, (target, source)), (nodes, nodes))
        # Nodes that pass nothing on are no unknowns. In a regulatory network they are nearly all,
        # and ordering a hub's thousands of them would take quadratic time.
        self._passing = np.unique(source)
        self._passed = passed[:, self._passing].tocsr()
        system = (sparse.identity(len(self._passing)) - self._passed[self._passing]).tocsc()
        refined = _Refined.of(system) if len(self._passing) > MOST_FACTORISED else None
        self._solver = refined or splu(system, **_PIVOTING)

    def perturbation(self, changes: np.ndarray) -> np.ndarray:
        """PF for dE, or for each of its columns."""
        return changes + self._passed @ self._solver.solve(changes[self._passing])

    def gains(self, signs: np.ndarray) -> np.ndarray:
        """What a unit of dE at each node adds to the accumulation, sum of sign * (PF - dE)."""
        gains = np.zeros(len(signs))
        gains[self._passing] = self._solver.solve(self._passed.T @ signs, "T")
        return gains


@dataclass(frozen=True)
class _Refined:
    """Factors without their small entries, applied to what is left until rounding hides that."""

    system: sparse.csr_matrix
    rough: SuperLU
    steps: int

    @staticmethod
    def of(system: sparse.csc_matrix) -> "_Refined | None":
        """None if that takes many steps. Random values stir every cycle, so none take more."""
        rough = spilu(system, drop_tol=_DROPPED, **_PIVOTING)
        error = np.random.default_rng(0).normal(size=system.shape[0])
        for steps in range(1, _MOST_STEPS):
            error -= rough.solve(system @ error)
            if np.abs(error).max() < _NEGLIGIBLE:
                return _Refined(system.tocsr(), rough, steps)
        return None

    def solve(self, values: np.ndarray, transpose: str = "N") -> np.ndarray:
        system = self.system.T if transpose == "T" else self.system
        solution = self.rough.solve(values, transpose)
        for _ in range(self.steps - 1):
            solution += self.rough.solve(values - system @ solution, transpose)
        return solution


def _singular(nodes: int, source: np.ndarray, target: np.ndarray, flips: np.ndarray) -> np.ndarray:
    """The nodes of the strong components where a perturbation would circle undiminished.

    By Wielandt's theorem, those are the ones that no weight leaves and that are balanced: no walk
    over their edges, in either direction, comes back to a node with the opposite sign.
    """
    component = _components(nodes, source, target, "strong")
    leaks = np.isin(component, component[source[component[source] != component[target]]])
    source, target, flips = (array[~leaks[source]] for array in (source, target, flips))
    signed = _components(  # Node v stands for +v, and nodes + v for -v.
        2 * nodes,
        np.r_[source, source + nodes],
        np.r_[target + nodes * flips, target + nodes * ~flips],
        "weak",
    )
    return (np.bincount(source, minlength=nodes) > 0) & (signed[:nodes] != signed[nodes:])


def _components(nodes: int, source: np.ndarray, target: np.ndarray, kind: str) -> np.ndarray:
    graph = sparse.csr_matrix((np.ones(len(source)), (source, target)), (nodes, nodes))
    return connected_components(graph, connection=kind)[1]


def pathway_impact(
    graph: MetaPathway,
    contrast: Contrast,
    p_classes: np.ndarray | None,
    permutations: int,
    seed: int,
) -> pd.DataFrame:
    """A row for each pathway, best first. The index is its row in `graph.pathways`.

    `p_classes` has each node's test against shuffled classes, if there are samples to shuffle.
    """
    owner, node = graph.members["pathway"].to_numpy(), graph.members["node"].to_numpy()
    changes = contrast.genes["change"].reindex(graph.nodes["id"]).to_numpy()[node]
    measured, changes = ~np.isnan(changes), np.nan_to_num(changes)
    values = contrast.genes["change"].to_numpy()
    values = values[values != 0]
    tolerance = ROUNDING * np.abs(values).max()

    # Side by side, the pathways are one sparse system. An accumulation is linear in dE, so its
    # null needs no further solve.
    propagator = Propagator(len(node), graph.member_edges)
    gains = propagator.gains(graph.signs[node])
    count = len(graph.pathways)
    sums = np.zeros((count, permutations + 1))
    sums[:, 0] = np.bincount(owner, gains * changes, count)
    differential = np.bincount(owner[changes != 0], minlength=count)
    for place, (start, stop) in enumerate(pairwise(owner.searchsorted(np.arange(count + 1)))):
        key = [seed, zlib.crc32(graph.pathways["pathway"].iloc[place].encode())]
        pathway_seed = int(np.random.SeedSequence(key).generate_state(1)[0])
        sums[place, 1:] = _subpathways.random_sums(
            gains[start:stop][measured[start:stop]],
            values,
            differential[place],
            permutations,
            pathway_seed,
        )
    accumulation = sums[:, 0] - np.median(sums[:, 1:], axis=1)
    accumulation[np.abs(accumulation) <= tolerance] = 0
    p_accumulation = _subpathways.count_tails(sums, tolerance, 1)[:, 0] / (permutations + 1)

    sizes = np.bincount(owner[measured], minlength=count)
    p_ora = hypergeometric_tail(differential, len(contrast.genes), sizes, len(values))
    p_ora = p_ora.clip(SMALLEST_P)
    total = np.bincount(owner, np.abs(changes), count)
    spread = np.bincount(owner, np.abs(propagator.perturbation(changes)), count)
    p = stouffer(p_ora, p_accumulation).clip(SMALLEST_P)
    # A pathway that falls less than the other differential genes do is not activated.
    is_clear = (p_accumulation <= 0.05) & (accumulation * sums[:, 0] > 0)
    table = graph.pathways.assign(
        state=np.where(is_clear, states(accumulation), UNCLEAR),
        nodes=np.bincount(owner, minlength=count),
        measured=sizes,
        differential=differential,
        accumulation=accumulation,
        impact=spread / np.where(total > 0, total, np.inf) - np.log(p_ora),
        p_ora=p_ora,
        p_accumulation=p_accumulation,
        p=p,
        adjusted_p=benjamini_hochberg(p),
        damped=np.bincount(owner[propagator.damped], minlength=count),
    )
    if p_classes is not None:
        table["p_classes"] = pd.Series(p_classes[node]).groupby(owner).min()
        table["adjusted_p"] = np.maximum(table["adjusted_p"], table["p_classes"].fillna(1))
    return table.sort_values(["adjusted_p", "p", "pathway"])


def stouffer(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return ndtr((ndtri(np.clip(one, *_CLIP)) + ndtri(np.clip(other, *_CLIP))) / np.sqrt(2))


def states(accumulations: np.ndarray) -> np.ndarray:
    return np.select([accumulations > 0, accumulations < 0], ["activated", "inhibited"], "")
