"""PF = dE + B PF, solved exactly. Each node shares its perturbation among its targets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import SuperLU, spilu, splu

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
