"""Correlating nodes with a few targets: what the core takes, and keeping the strongest."""

from dataclasses import dataclass

import numpy as np


class Targets:
    """Rows of values to correlate with, over the nodes' samples.

    With a `basis` of orthonormal, centred covariates, the correlation is Spearman's partial one,
    and the values are centred ranks or what the covariates leave of them.
    """

    def __init__(
        self, values: np.ndarray, metric: str = "spearman", basis: np.ndarray | None = None
    ) -> None:
        self.values, self.metric = np.ascontiguousarray(np.atleast_2d(values), float), metric
        self.basis = self.values[:0] if basis is None else np.ascontiguousarray(basis, float)

    def __len__(self) -> int:
        return len(self.values)


@dataclass
class Tail:
    """The upper tail of |correlation| with some targets. cpp/screen/tail.h defines it."""

    thresholds: np.ndarray  # float64, ascending.
    weights: np.ndarray  # int64, for each target.
    counts: np.ndarray  # int64, for each threshold.
    maxima: np.ndarray  # float64, for each target.


class Strongest:
    """The n nodes of largest |correlation| so far, or all of them. Lower ids win ties."""

    def __init__(self, n: int | None) -> None:
        self.n, self.live_nodes = n, 0
        self.tied_beyond = 0  # Nodes as strong as the last one kept, for which there was no room.
        self._floor = 0.0
        self._parts = [(np.empty(0, np.int64), np.empty(0))]

    def add(self, ids: np.ndarray | range, correlations: np.ndarray) -> None:
        """Ids ascend from call to call. A NaN, of a node that was left out, is passed over."""
        places = np.flatnonzero(~((correlations < self._floor) & (correlations > -self._floor)))
        numbers = ~np.isnan(correlations[places])
        self.live_nodes += len(ids) - len(places) + int(np.count_nonzero(numbers))
        places = places[numbers]
        chosen = places + ids.start if isinstance(ids, range) else ids[places]
        self._parts.append((chosen, correlations[places]))
        if self.n is not None and sum(len(part) for part, _ in self._parts) > self.n:
            self._trim(self.n)

    def result(self) -> tuple[np.ndarray, np.ndarray]:
        """Ids and correlations, strongest first."""
        ids, correlations = self._joined()
        order = np.argsort(-np.abs(correlations), kind="stable")
        return ids[order], correlations[order]

    def _joined(self) -> tuple[np.ndarray, np.ndarray]:
        ids, correlations = zip(*self._parts, strict=True)
        return np.concatenate(ids), np.concatenate(correlations)

    def _trim(self, n: int) -> None:
        ids, correlations = self._joined()
        strengths = np.abs(correlations)
        floor = np.partition(strengths, -n)[-n]
        keep, tied = strengths > floor, np.flatnonzero(strengths == floor)
        room = n - int(np.count_nonzero(keep))
        keep[tied[:room]] = True
        self.tied_beyond = len(tied) - room + (self.tied_beyond if floor == self._floor else 0)
        self._floor, self._parts = floor, [(ids[keep], correlations[keep])]
