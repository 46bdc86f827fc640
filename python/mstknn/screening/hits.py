"""What is worth knowing of each hit, and which hits are distinct findings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.notes import note
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.source import OPERATORS
from mstknn.io.expression.rows import slices
from mstknn.screening.nodes import DIFFERENCE, Pairs, Separation
from mstknn.screening.outcome import Outcome
from mstknn.screening.passes import Ranking
from mstknn.screening.sets import SharedSets
from mstknn.screening.testing import Significance
from mstknn.stats import statistics
from mstknn.stats.statistics import LEVEL, centred_ranks
from mstknn.stats.survival import concordance, hazard_ratios
from mstknn.study.study import Study

COPY_RHO = 0.95  # A pair that follows one of its parts this closely adds nothing to it.
DISTINCT = 10
_LEFT_OUT_TOGETHER = 64


@dataclass(frozen=True)
class Ranked:
    """A marker's ranking and its test. Ids number the rows and pairs alone, with no markers."""

    dataset: Study
    outcome: Outcome
    pairs: Pairs
    ranking: Ranking
    tested: Significance | None
    sets: SharedSets | None

    @cached_property
    def names(self) -> Names:
        return Names(self.pairs.numbering, np.array(self.dataset.labels(), object), [])

    def places(self, ids: np.ndarray) -> np.ndarray:
        """Where nodes stand in the ranking, or -1 beyond it."""
        return pd.Index(self.ranking.ids).get_indexer(pd.Index(ids))

    def table(self, ids: np.ndarray) -> pd.DataFrame:
        """A row for each node. Those weaker than all of the ranking have no q."""
        outcome, recipes = self.outcome, self.pairs.numbering.recipes(ids)
        values, places = self.pairs.values_of(recipes), self.places(ids)
        ranks, q, p = centred_ranks(values), *np.full((2, len(ids)), np.nan)
        rho = outcome.rho(ranks)
        strengths = np.where(places < 0, outcome.strength(ranks), self.ranking.strengths[places])
        if not outcome.classes:  # The core's bits, so that equals stay equal.
            rho = np.copysign(strengths, rho)
        if self.tested:
            is_last = np.abs(strengths - self.ranking.strengths[-1]) <= outcome.tolerance
            q = np.where((places >= 0) | is_last, self.tested.q[places], np.nan)
            p = self.tested.p(strengths)
        table = pd.DataFrame(
            {"name": self.names.of(ids), "marker": outcome.name, "rho": rho, "q": q, "p_family": p}
        )
        table["significant"] = pd.Series(p <= LEVEL, dtype="boolean").mask(np.isnan(p))
        table = table.join(self._parts(recipes, ranks, rho))
        table["loo_min"], table["loo_max"] = _leave_one_out(ranks, outcome)
        table = table.assign(**{"auc": np.nan} | effects(self.pairs, recipes, values, outcome))
        if self.sets is not None:
            table["gene_sets"] = [
                "; ".join(self.sets.of(left, right)) if op >= 0 else ""
                for left, right, op in recipes.tolist()
            ]
        return table

    def distinct(self) -> np.ndarray:
        """The best nodes that share no row; only significant ones, if there are any.

        A row takes the place of a pair that does no better, or that merely copies it.
        """
        ranking, found = self.ranking, dict[int, float]()
        count = (self.tested and self.tested.significant) or len(ranking.ids)
        ids, strengths, used = ranking.ids[:count], ranking.strengths[:count], set[int]()
        recipes = self.pairs.numbering.recipes(ids).tolist()
        for node, strength, (*rows, op) in zip(ids.tolist(), strengths, recipes, strict=True):
            if used.isdisjoint(rows):
                part = self._as_good(node, rows, strength) if op >= 0 else None
                found |= dict([part or (node, strength)])
                used.update(part[:1] if part else rows)
            if len(found) == DISTINCT:
                break
        ids, gaps = np.array(list(found), np.int64), np.zeros(len(found))
        if (is_case := self.outcome.is_case) is not None:
            gaps = Separation(self.pairs, is_case).gaps(self.pairs.numbering.recipes(ids))
        return ids[np.lexsort((-gaps, -np.round(list(found.values()), 9)))]

    def _as_good(self, node: int, rows: list[int], strength: float) -> tuple[int, float] | None:
        """The better part of a pair with its strength, if that part can stand for the pair."""
        ranks = centred_ranks(self.pairs.values(np.array([*rows, node])))
        own = np.nan_to_num(self.outcome.strength(ranks[:2]))
        best = int(own.argmax())
        is_copy = bool(abs(statistics.cosines(ranks[best], ranks[2])) >= COPY_RHO)
        if self.tested and own[best] <= self.tested.chance_threshold < strength:
            is_copy = False  # Only the pair is significant.
        stands = is_copy or own[best] >= strength - self.outcome.tolerance
        return (rows[best], own[best]) if stands else None

    def _parts(self, recipes: np.ndarray, ranks: np.ndarray, rho: np.ndarray) -> pd.DataFrame:
        """These columns are empty for a plain row of the matrix."""
        left, right, ops = recipes.T
        rows, sides = np.unique(recipes[:, :2].T, return_inverse=True)
        parts = centred_ranks(self.pairs.rows[rows])
        part_rho = self.outcome.rho(parts)[sides := sides.reshape(2, -1)]
        likeness = np.fmax(*(np.abs(statistics.cosines(parts[side], ranks)) for side in sides))
        return pd.DataFrame(
            {
                "left": self.names.of(left),
                "op": np.array(OPERATORS)[ops],
                "right": self.names.of(right),
                "rho_left": part_rho[0],
                "rho_right": part_rho[1],
                "gain": np.abs(rho) - np.nan_to_num(np.fmax(*np.abs(part_rho))),
                "copies_part": pd.array(likeness >= COPY_RHO, "boolean"),
            }
        ).where(np.broadcast_to((ops >= 0)[:, None], (len(ops), 7)))


def effects(
    pairs: Pairs, recipes: np.ndarray, values: np.ndarray, outcome: Outcome
) -> dict[str, Any]:
    """The columns that say how large an effect is, for two classes or for survival."""
    if (is_case := outcome.is_case) is not None:
        auc = statistics.auc(centred_ranks(values), is_case)
        return {
            "auc": auc,
            "log2_fold_change": Separation(pairs, is_case).fold_changes(recipes),
            "higher_in": np.where(auc == 0.5, "", np.array(outcome.classes)[(auc > 0.5) * 1]),
        }
    if outcome.survival is None:
        return {}
    timed = outcome.survival["time"], outcome.survival["event"]
    logs = np.where(recipes[:, 2:] == DIFFERENCE, values, pairs.logs(values))
    with np.errstate(invalid="ignore"):
        scaled = np.nan_to_num(logs / logs.std(axis=1, keepdims=True), posinf=0, neginf=0)
    covariates = statistics.orthonormal_basis(outcome.covariates)
    ratio, low, high = hazard_ratios(scaled, *timed, covariates, outcome.blocks).T
    c_index = concordance(centred_ranks(values).astype(np.int32), *timed)
    return {"hazard_ratio": ratio, "hazard_low": low, "hazard_high": high, "c_index": c_index}


def note_assumed_logs(dataset: Study, outcome: Outcome) -> None:
    """Values show that they are logs, but not their base, on which fold changes rest."""
    if outcome.classes and not dataset.settings.get("transform") and dataset.is_logged():
        note(
            f"Fold changes take the values of {dataset.source} to be log2. If they are other logs, "
            'give `transform="exp10,log2"`, or `transform="expm1,log2"` with `pseudocount=1`.'
        )


def _leave_one_out(ranks: np.ndarray, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest rho over the samples less one.

    A centred rank counts the values below less those above, so without a sample each moves by its
    sign against that one. Only those signs take time that grows with the square of the samples.
    """
    count, samples = ranks.shape
    whole, squares = ranks.astype(np.min_scalar_type(-2 * samples)), (ranks**2).sum(axis=1)
    rough = np.float32 if samples > 256 else float  # The signs then change rho by 1e-10 at most.
    lowest, highest = np.full((2, count), np.nan)
    for batch in slices(samples, _LEFT_OUT_TOGETHER):
        axes = np.zeros((batch.stop - batch.start, samples, 1 + len(outcome.basis)))
        for own, sample in zip(axes, range(samples)[batch], strict=True):
            without = outcome.on(others := np.delete(np.arange(samples), sample))
            rows = np.vstack([without.residual, without.basis])[: axes.shape[2]]
            own[others, : len(rows)] = rows.T
        dots, rounded = np.tensordot(ranks, axes, (1, 1)), axes.astype(rough)
        tied = np.ones((count, len(axes)))
        has_ties = squares < (samples**3 - samples) / 3
        for span in slices(count, (1 << 16) // samples + 1):
            for place, sample in enumerate(range(samples)[batch]):
                steps = whole[span] - whole[span, sample, None]
                dots[span, place] -= steps.clip(-1, 1, out=steps).astype(rough) @ rounded[place]
                if has_ties[span].any():
                    tied[span, place] = (steps == 0).sum(axis=1, dtype=whole.dtype)
        # The squares of n centred ranks sum to (n^3 - the cubes of the sizes of their ties) / 3.
        kept = squares[:, None] - samples * (samples - 1) + tied * (tied - 1)
        left = kept - (dots[..., 1:] ** 2).sum(axis=2)
        scale = np.where(left > 1e-9 * kept, left, 0) * (axes[..., 0] ** 2).sum(axis=1)
        rho = dots[..., 0] / np.sqrt(np.where(scale > 0, scale, np.nan))
        lowest = np.fmin(lowest, np.fmin.reduce(rho, axis=1))
        highest = np.fmax(highest, np.fmax.reduce(rho, axis=1))
    return lowest, highest
