"""A marker on its samples, with what is to be held fixed while it is tested."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn.engine.nodes.scoring import Targets
from mstknn.io.text.tables import find_name
from mstknn.screening.settings import Shuffling
from mstknn.stats import statistics
from mstknn.stats.family import Scale
from mstknn.study.covariates import as_numbers, class_numbers
from mstknn.study.shuffles import Design, restricted
from mstknn.study.study import Study
from mstknn.study.survival import log_rank_scores


@dataclass(frozen=True)
class Outcome:
    name: str
    values: np.ndarray
    held: pd.DataFrame  # By sample id: the covariates, and then the blocks if there are any.
    covariates: np.ndarray  # (count, samples): numbers, and an indicator for each class.
    blocks: np.ndarray | None
    classes: list[str] | None = None  # The names of the lower value and the higher, if just two.
    survival: pd.DataFrame | None = None  # Then the values are log-rank scores.

    @staticmethod
    def of(dataset: Study, name: str, settings: Shuffling) -> "Outcome":
        """One of a dataset's markers."""
        marker, samples = dataset.markers[name], dataset.samples
        held = samples[[find_name(n, samples.columns, "the sample table") for n in settings.needs]]
        columns = [column for _, column in held.items()]
        block = columns.pop() if settings.block else None
        is_timed = name == dataset.settings.get("survival", {}).get("marker")
        levels = [f"{level:g}" for level in np.unique(marker)]
        classes = (dataset.settings.get("classes") or {}).get(name, levels)
        outcome = Outcome(
            name,
            marker.to_numpy(),
            held,
            np.vstack([np.empty((0, len(marker))), *map(as_numbers, columns)]),
            None if block is None else class_numbers(block),
            list(classes) if len(levels) == 2 and not is_timed else None,
            dataset.survival if is_timed else None,
        )
        if len(levels) == 1:
            raise InputError(f"{name} is the same in all {len(marker)} samples that are left.")
        if not outcome.residual.any() or len(marker) - len(outcome.basis) < 3:
            raise InputError(
                f"Adjusting for {', '.join(settings.adjust)} leaves nothing of {name} to test on "
                f"{len(marker)} samples. Adjust for less."
            )
        if block is not None and (marker.groupby(class_numbers(block)).nunique() == 1).all():
            raise InputError(
                f"{name} never varies within a {block.name}, so shuffling within each tests "
                f"nothing. Leave out `block`, with one sample for each {block.name} if they are "
                "repeats."
            )
        return outcome

    def on(self, samples: np.ndarray) -> "Outcome":
        """The same, on some of the samples."""
        survival = None if self.survival is None else self.survival.take(samples)
        return replace(
            self,
            values=self.values[samples] if survival is None else log_rank_scores(survival),
            held=self.held.take(samples),
            covariates=self.covariates[:, samples],
            blocks=None if self.blocks is None else self.blocks[samples],
            survival=survival,
        )

    @property
    def is_case(self) -> np.ndarray | None:
        """Which samples are of the second class, if the marker is two classes."""
        return self.values == self.values.max() if self.classes else None

    @property
    def tolerance(self) -> float:
        """Correlations this close are a tie. The core rounds vectors that are not whole ranks."""
        return 3e-7 if len(self.basis) or self.survival is not None else 1e-12

    @cached_property
    def basis(self) -> np.ndarray:
        return statistics.orthonormal_basis(statistics.centred_ranks(self.covariates))

    @cached_property
    def scores(self) -> np.ndarray:
        """What nodes are correlated with: the centred ranks, or the log-rank scores."""
        return statistics.centred_ranks(self.values) if self.survival is None else self.values

    @cached_property
    def residual(self) -> np.ndarray:
        """The scores, less what the covariates explain."""
        return statistics.residuals(self.scores, self.basis)

    @property
    def ceiling(self) -> float:
        """The strength of a node that puts the samples in perfect order."""
        perfect = statistics.centred_ranks(np.arange(len(self.values)))
        return 1.0 if len(self.basis) else float(statistics.cosines(np.sort(self.scores), perfect))

    def rho(self, ranks: np.ndarray) -> np.ndarray:
        """The marker's (partial) correlation with rows of centred ranks."""
        return statistics.cosines(statistics.residuals(ranks, self.basis), self.residual)

    def strength(self, ranks: np.ndarray) -> np.ndarray:
        """What hits are ranked and tested by: |rho|, which for two classes ties never raise."""
        strength, count = np.abs(self.rho(ranks)), len(self.values)
        if not self.classes:
            return strength
        left = (statistics.residuals(ranks, self.basis) ** 2).sum(axis=-1)
        taken = (count**3 - count) / 3 - (ranks**2).sum(axis=-1)
        with np.errstate(invalid="ignore"):
            return np.asarray(strength * np.sqrt(left / (left + taken)))

    def target(self, scores: np.ndarray | None = None) -> Targets:
        """What gives nodes their strength and its sign, for the marker or for its shuffles."""
        return Targets(
            self.residual if scores is None else scores,
            basis=self.basis,
            ranked=self.survival is None,
            discount_ties=self.classes is not None,
        )


@dataclass(frozen=True)
class Shuffles:
    """The orders that all markers of a run are shuffled by, over all the samples of any."""

    ids: pd.Index
    design: Design
    orders: np.ndarray
    is_complete: bool  # Whether these are all that there are.

    @staticmethod
    def of(outcomes: Sequence[Outcome], count: int, seed: int) -> "Shuffles":
        held = pd.concat([outcome.held for outcome in outcomes])
        held = held[~held.index.duplicated()]
        is_blocked = outcomes[0].blocks is not None
        design = Design.of(*((held.iloc[:, :-1], held.iloc[:, -1]) if is_blocked else (held, None)))
        labels = np.arange(len(held))
        if design.is_exact and all(o.held.index.equals(held.index) for o in outcomes):
            values = np.array([outcome.values for outcome in outcomes])
            labels = np.unique(values, axis=1, return_inverse=True)[1].ravel()
        return Shuffles(held.index, design, *design.orders(labels, count, seed))

    def scores(self, outcome: Outcome) -> np.ndarray:
        """(shuffles, samples)."""
        kept = self.ids.get_indexer(outcome.held.index)
        return self.design.on(kept).shuffled(outcome.scores, restricted(self.orders, kept))

    def scale(self, outcome: Outcome) -> Scale:
        freedom = max(len(outcome.values) - len(outcome.basis) - 2, 2)
        return Scale(freedom, outcome.tolerance, self.design.is_exact)


def least_p(outcome: Outcome, shuffled: np.ndarray) -> float:
    """No p can be lower, since shuffles that repeat or mirror the marker do as well as it does."""
    return float((1 + (np.abs(outcome.rho(shuffled)) > 1 - 1e-9).sum()) / (1 + len(shuffled)))
