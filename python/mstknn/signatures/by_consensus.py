"""The signature of any ranking: the consensus of its lists, at an accurate and stable size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn.signatures import linear
from mstknn.signatures.linear import Rule
from mstknn.signatures.outcome import Outcome, seeds
from mstknn.signatures.rankers import Ranker
from mstknn.signatures.selection import Each, Selection
from mstknn.signatures.stability import consensus, instabilities, top_list
from mstknn.stats.folds import Split

SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
OUTER_SAVING = 10  # Within an outer fold, the repeats are this many times fewer.


@dataclass(frozen=True)
class ByConsensus:
    X: np.ndarray
    rankers: dict[float, Ranker]  # By the penalty of the ridge that classifies with its lists.
    size: int | None
    scale: bool
    folds: int
    repeats: int
    seed: int

    def train(self, outcome: Outcome, train: np.ndarray) -> Rule:
        sizes = [self.size] if self.size else self._sizes()
        repeats = math.ceil(self.repeats / OUTER_SAVING)
        return self._select(outcome, train, sizes, repeats, _in_turn).rule

    def select(self, outcome: Outcome, splits: list[Split], each: Each) -> Selection:
        whole = self._select(outcome, np.arange(len(self.X)), self._sizes(), self.repeats, each)
        whole.outer_rules.extend(each("Validate", lambda s: self.train(outcome, s[0]), splits))
        return whole

    def _sizes(self) -> list[int]:
        return sorted({min(size, self.X.shape[1]) for size in (*SIZES, self.size or 1)})

    def _select(
        self, outcome: Outcome, train: np.ndarray, sizes: list[int], repeats: int, each: Each
    ) -> Selection:
        features, subjects = self.X.shape[1], outcome.on(train).sizes
        lists, curves = {}, []
        for penalty in self.rankers:
            repeat = partial(self._repeat, outcome, train, penalty, sizes)
            results = each("Rank", repeat, seeds(self.seed, repeats))
            lists[penalty] = [ranked for own, _ in results for ranked in own]
            errors = np.mean([own for _, own in results], axis=0)
            curve = {
                "penalty": penalty,
                "size": sizes,
                "balanced_error": errors.mean(axis=0),
                "standard_error": [linear.standard_error(pair, subjects) for pair in errors.T],
                "instability": instabilities(lists[penalty], features, sizes),
            }
            curves.append(pd.DataFrame(curve))
        tuning = pd.concat(curves, ignore_index=True)
        penalty, size = choose(tuning[tuning["size"] == self.size] if self.size else tuning)
        columns, shares, places = consensus(lists[penalty], features, size)
        return Selection(
            rule=linear.fit_rule(
                self.X, outcome.is_case, columns[:size], penalty, self.scale, train
            ),
            outer_rules=[],
            frequencies=pd.DataFrame({"frequency": shares, "mean_position": places}, columns),
            tuning=tuning,
            modules=min(round(math.sqrt(size / 2)), 8),
            chosen={"penalty": penalty, "size": size},
        )

    def _repeat(
        self, outcome: Outcome, samples: np.ndarray, penalty: float, sizes: list[int], seed: int
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """One cross-validation: each fold's list, and each class's error at each size."""
        lists, scores = [], np.zeros((len(sizes), len(self.X)))
        for train, held_out in outcome.splits(self.folds, seed, samples):
            ranked = top_list(self.rankers[penalty](train, outcome), sizes[-1])
            lists.append(ranked)
            values = self.X.take(ranked, axis=1)
            values -= values[train].mean(axis=0)
            if self.scale:
                values /= linear.spreads(values[train])
            known, is_case = values[train], outcome.is_case[train]
            y = linear.targets(is_case)
            fitted = np.array(
                [values[:, :size] @ linear.ridge(known[:, :size], y, penalty) for size in sizes]
            )
            scores[:, held_out] = (
                fitted[:, held_out] - linear.midpoint(fitted[:, train], is_case)[:, None]
            )
        return lists, linear.class_errors(scores[:, samples], outcome.is_case[samples])


def choose(tuning: pd.DataFrame) -> tuple[float, int]:
    """The penalty of the best error, and its most stable size within one standard error of that."""
    best = tuning.iloc[tuning["balanced_error"].argmin()]
    bound = best["balanced_error"] + best["standard_error"]
    near = tuning[(tuning["penalty"] == best["penalty"]) & (tuning["balanced_error"] <= bound)]
    return float(best["penalty"]), int(near["size"].iloc[near["instability"].argmin()])


def _in_turn(_: str, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(map(work, items))
