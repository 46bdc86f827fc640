"""A marker on its samples, with what is to be held fixed while it is tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn.engine.nodes.scoring import Targets
from mstknn.io.text.tables import find_name
from mstknn.stats import statistics
from mstknn.stats.covariates import as_numbers, class_numbers


@dataclass(frozen=True)
class Outcome:
    name: str
    values: np.ndarray
    covariates: np.ndarray  # (count, samples): numbers, and an indicator for each class.
    blocks: np.ndarray | None

    @staticmethod
    def of(
        marker: pd.Series, samples: pd.DataFrame, adjust: Sequence[str], block: str | None
    ) -> "Outcome":
        """`adjust` and `block` name columns of `samples`, in any letter case."""
        adjust = [find_name(name, samples.columns, "the sample table") for name in adjust]
        block = block and find_name(block, samples.columns, "the sample table")
        columns = [as_numbers(samples[name]) for name in adjust]
        outcome = Outcome(
            str(marker.name),
            marker.to_numpy(),
            np.vstack([np.empty((0, len(marker))), *columns]),
            class_numbers(samples[block]) if block else None,
        )
        if not outcome.residual.any() or len(marker) - len(outcome.basis) < 3:
            raise InputError(
                f"Adjusting for {', '.join(adjust)} leaves nothing of {marker.name} to test on "
                f"{len(marker)} samples. Adjust for less."
            )
        if outcome.blocks is not None and (marker.groupby(outcome.blocks).nunique() == 1).all():
            raise InputError(
                f"{marker.name} never varies within a {block}, so permuting within each tests "
                f"nothing. Leave out `block`, with one sample for each {block} if they are repeats."
            )
        return outcome

    def on(self, samples: np.ndarray) -> "Outcome":
        """The same, on some of the samples."""
        blocks = None if self.blocks is None else self.blocks[samples]
        return Outcome(self.name, self.values[samples], self.covariates[:, samples], blocks)

    @property
    def is_case(self) -> np.ndarray | None:
        """Which samples have the higher value, if there are just two."""
        return self.values == self.values.max() if len(set(self.values)) == 2 else None

    @property
    def tolerance(self) -> float:
        """Correlations this close are a tie. Adjusted vectors are rounded, as Pearson's are."""
        return 3e-7 if len(self.basis) else 1e-12

    @cached_property
    def basis(self) -> np.ndarray:
        return statistics.orthonormal_basis(statistics.centred_ranks(self.covariates))

    @cached_property
    def residual(self) -> np.ndarray:
        """The marker's centred ranks, less what the covariates explain."""
        return statistics.residuals(statistics.centred_ranks(self.values), self.basis)

    def rho(self, ranks: np.ndarray) -> np.ndarray:
        """The marker's (partial) correlation with rows of centred ranks."""
        return statistics.cosines(statistics.residuals(ranks, self.basis), self.residual)

    def target(self) -> Targets:
        return Targets(self.residual, basis=self.basis)

    def permuted(self, count: int, seed: int) -> tuple[Targets, np.ndarray]:
        """The distinct ones among `count` permutations, and how often each was drawn."""
        rng = np.random.default_rng(seed)
        orders = statistics.permutations(len(self.values), count, rng, self.blocks)
        ranks = statistics.centred_ranks(self.values)
        shuffled = self._keeping_covariates(ranks, orders) if len(self.basis) else ranks[orders]
        distinct, weights = np.unique(shuffled, axis=0, return_counts=True)
        return Targets(distinct, basis=self.basis), weights.astype(np.int64)

    def _keeping_covariates(self, ranks: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """Shuffles of the marker that follow the covariates as closely as it does.

        After Freedman and Lane (1983), residuals are permuted and added back to the fit. That is
        done on normal scores, and the marker's own ranks are dealt out in the resulting order.
        Permuting the residuals of ranks instead, which shrink towards either end, gave up to 12%
        of false alarms under a strong confounder.
        """
        # A marker may follow a covariate's own values, or only their order.
        values = self.covariates / np.abs(self.covariates).max(axis=1, keepdims=True).clip(1e-300)
        basis = statistics.orthonormal_basis(np.vstack([values, statistics.normal_scores(values)]))
        scores = statistics.normal_scores(self.values)
        noise = statistics.residuals(scores, basis)
        permuted = statistics.residuals(noise[orders], basis)
        lengths = np.maximum(np.linalg.norm(permuted, axis=1, keepdims=True), 1e-300)
        latent = (scores - noise + permuted / lengths * np.linalg.norm(noise)).round(9)
        blocks = np.zeros(len(ranks)) if self.blocks is None else self.blocks
        places = np.lexsort((orders, latent, np.broadcast_to(blocks, orders.shape)))
        shuffled = np.empty(orders.shape)
        np.put_along_axis(shuffled, places, ranks[np.lexsort((ranks, blocks))][None], axis=1)
        return shuffled
