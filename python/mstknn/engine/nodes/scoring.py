"""Correlating nodes with a few targets: what the core takes, and keeping the strongest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Targets:
    """Rows of values to correlate with, over the nodes' samples.

    Values that are not to be `ranked` are centred scores, such as the log-rank test's. With
    `discount_ties`, a node's ties never raise its correlation, which for two classes then follows
    the AUC.
    """

    def __init__(
        self,
        values: np.ndarray,
        metric: str = "spearman",
        *,
        ranked: bool = True,
        discount_ties: bool = False,
    ) -> None:
        self.values, self.metric = np.ascontiguousarray(np.atleast_2d(values), float), metric
        self.ranked, self.discount_ties = ranked, discount_ties

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Statistic:
    """How nodes are scored against a marker. cpp/screen/statistic.h defines the fields."""

    rows: np.ndarray
    op_codes: list[int]
    magnitudes: np.ndarray  # float32.
    columns: np.ndarray  # int32.
    cohorts: list[tuple[int, int, float]]
    target: np.ndarray
    basis: np.ndarray
    discount_ties: bool
    moderation: float | None


@dataclass(frozen=True)
class Sweep:
    """What stays the same during a pass. cpp/screen/{sweep,shuffles}.h define the fields."""

    statistic: Statistic
    parts: np.ndarray
    fold_roles: np.ndarray  # int32.
    fold_weights: np.ndarray
    shuffles: np.ndarray
    weights: np.ndarray  # int64.
    reach: float = 1.0
    # By operator: float32 rows, and their int16 products with the shuffles.
    proxies: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """What is asked of one run of nodes. `counts` and `maxima` are added to in place."""

    ids: range
    floors: np.ndarray
    is_counting: bool
    tail_floor: float
    counts: np.ndarray  # int64.
    maxima: np.ndarray


class Findings(NamedTuple):
    listed: list[np.ndarray]  # For each list: int64 ids, in no order, that may reach its floor.
    counted: list[int]  # For each list: nodes that are surely above it, if they are to be counted.
    live: int


TieBreak = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Of ids and their correlations.


class Strongest:
    """The n nodes of largest |correlation| so far, or all of them.

    Ties go to the largest `tiebreak`, and then to the lowest id.
    """

    def __init__(self, n: int | None, tiebreak: TieBreak | None = None) -> None:
        self.n, self.live_nodes, self._tiebreak = n, 0, tiebreak
        self.tied_beyond = 0  # Nodes as strong as the last one kept, for which there was no room.
        self.floor = 0.0  # Weaker nodes cannot be kept.
        self._parts = [(np.empty(0, np.int64), np.empty(0))]

    def add(self, ids: np.ndarray | range, correlations: np.ndarray) -> None:
        """Ids ascend from call to call. A NaN, of a node that was left out, is passed over."""
        places = np.flatnonzero(np.abs(correlations) >= self.floor)
        self.live_nodes += len(ids) - int(np.count_nonzero(np.isnan(correlations)))
        chosen = places + ids.start if isinstance(ids, range) else ids[places]
        self._parts.append((chosen, correlations[places]))
        if self.n is not None and sum(len(part) for part, _ in self._parts) > self.n:
            self._trim(self.n)

    def result(self) -> tuple[np.ndarray, np.ndarray]:
        """Ids and correlations, strongest first."""
        ids, correlations = self._joined()
        order = self._preferred(ids, correlations)
        order = order[np.argsort(-np.abs(correlations[order]), kind="stable")]
        return ids[order], correlations[order]

    def state(self) -> list[np.ndarray]:
        """All that `restore` needs to go on from here."""
        counts = np.array([self.live_nodes, self.tied_beyond])
        return [*self._joined(), counts, np.array(self.floor)]

    def restore(self, state: list[np.ndarray]) -> None:
        ids, correlations, counts, floor = state
        self._parts, self.floor = [(ids, correlations)], float(floor)
        self.live_nodes, self.tied_beyond = counts.tolist()

    def _preferred(self, ids: np.ndarray, correlations: np.ndarray) -> np.ndarray:
        if self._tiebreak is None:
            return np.arange(len(ids))
        return np.argsort(-self._tiebreak(ids, correlations), kind="stable")

    def _joined(self) -> tuple[np.ndarray, np.ndarray]:
        ids, correlations = zip(*self._parts, strict=True)
        return np.concatenate(ids), np.concatenate(correlations)

    def _trim(self, n: int) -> None:
        ids, correlations = self._joined()
        strengths = np.abs(correlations)
        floor = np.partition(strengths, -n)[-n]
        keep, tied = strengths > floor, np.flatnonzero(strengths == floor)
        room = n - int(np.count_nonzero(keep))
        keep[tied[self._preferred(ids[tied], correlations[tied])[:room]]] = True
        self.tied_beyond = len(tied) - room + (self.tied_beyond if floor == self.floor else 0)
        self.floor, self._parts = floor, [(ids[keep], correlations[keep])]
