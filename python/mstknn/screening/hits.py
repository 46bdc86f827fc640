"""A marker's search of all nodes, and from that its hits, best gene and distinct findings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.source import OPERATORS
from mstknn.genes.matching import genes_of
from mstknn.io import GeneSets
from mstknn.io.expression.matrix import given_id
from mstknn.io.expression.rows import as_rows, per_row
from mstknn.screening import effects
from mstknn.screening.passes import Scan
from mstknn.screening.result import Significance
from mstknn.screening.scorer import Pairs, Scorer, gains
from mstknn.screening.statistic import PermutationTest, Statistic
from mstknn.stats import statistics
from mstknn.stats.statistics import LEVEL, TIE, Null
from mstknn.study.design import Shuffles, Split
from mstknn.study.study import Study

COPY_RHO = 0.95  # A pair that follows one of its parts this closely adds nothing to it.
DISTINCT = 10
_RANDOM_PAIRS = 5000


@dataclass
class Search:
    """One marker against the nodes of one matrix, on the samples that have the marker."""

    study: Study
    ops: tuple[str, ...]
    statistic: Statistic
    why_untested: str | None
    splits: Sequence[Split] = ()  # Each training set is screened too.
    all_rows: Study | None = None  # Where shuffles look for their best instead. It gives no q.
    shuffles: Shuffles | None = None  # Drawn for all markers together, unless it is not tested.
    inflation: float = 1.0  # As `Statistic.inflation` gives it.

    @property
    def name(self) -> str:
        return self.statistic.outcome.name

    @property
    def test(self) -> PermutationTest | None:
        if self.shuffles is None:
            return None
        return PermutationTest(self.statistic, self.shuffles, self.inflation)


@dataclass(kw_only=True)
class Ranked(Search):
    """A search that has ended. Ids number the rows and pairs alone, with no markers.

    Gains are measured within blocks and the like, and may have a scan and a null of their own.
    """

    scan: Scan
    gain_scan: Scan
    null: Null | None  # None if the marker is not tested.
    gain_null: Null | None
    q: np.ndarray  # Of the nodes of `scan.best`.
    significance: Significance | None = None

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs.of(self.study, self.ops)

    @cached_property
    def scorer(self) -> Scorer:
        return self.statistic.scorer(self.pairs)

    @cached_property
    def gain_scorer(self) -> Scorer:
        within = self.statistic.within_blocks()
        return self.scorer if within is self.statistic else within.scorer(self.pairs)

    @cached_property
    def names(self) -> Names:
        return Names(self.pairs.numbering, np.array(self.study.names, object), [])

    def places(self, ids: np.ndarray) -> np.ndarray:
        """Where nodes stand in the ranking, or -1 beyond it."""
        return pd.Index(self.scan.best.ids).get_indexer(pd.Index(ids))

    def signed(self, ids: np.ndarray) -> np.ndarray:
        """Strengths with the sign of the correlation."""
        places = self.places(ids)
        signed = self.scan.best.signed[places]
        signed[places < 0] = self.scorer.signed(ids[places < 0])
        return signed

    def strengths(self, ids: np.ndarray) -> np.ndarray:
        return np.abs(self.signed(ids))

    def gains(self, ids: np.ndarray) -> np.ndarray:
        """Over all samples, whatever their blocks."""
        return gains(self.strengths(ids), self.scorer.better_parts(ids))

    def gains_within_blocks(self, ids: np.ndarray) -> np.ndarray:
        return self.gains(ids) if self.gain_scorer is self.scorer else self.gain_scorer.gains(ids)

    def p(self, ids: np.ndarray) -> np.ndarray:
        return self.null.p(self.strengths(ids)) if self.null else np.full(len(ids), np.nan)

    def p_gain(self, ids: np.ndarray) -> np.ndarray:
        """A pair must gain within blocks, and also over all samples.

        Ranks within small blocks are little more than signs, which luck improves. A gain is below
        the pair's own strength, so gains spend none of the 5%.
        """
        if self.null is None or self.gain_null is None:
            return np.full(len(ids), np.nan)
        p_within = self.gain_null.p(self.gains_within_blocks(ids))
        return np.maximum(p_within, self.null.p(self.gains(ids)))

    @cached_property
    def beating(self) -> np.ndarray:
        """The pairs that beat both of their rows, the largest gain first."""
        by_gain = self.gain_scan.by_gain
        if self.gain_null is None:
            return by_gain.ids[:0]
        ids = by_gain.ids[self.gain_null.p(by_gain.strengths) <= LEVEL]
        return ids[self.p_gain(ids) <= LEVEL]

    @cached_property
    def best_row(self) -> int:
        strengths = self.strengths(np.arange(len(self.pairs.rows)))
        if np.isnan(strengths).all():
            raise InputError(f"No row of {self.study.source} varies over the samples used.")
        tied = np.flatnonzero(strengths >= np.nanmax(strengths) - TIE)
        return int(self.in_order(tied)[0])

    def in_order(self, ids: np.ndarray) -> np.ndarray:
        """Strongest first. For two classes, equals go by the gap between them."""
        has_classes = self.statistic.is_case is not None
        gaps = self.statistic.gaps(self.pairs, ids) if has_classes else np.zeros(len(ids))
        return ids[np.lexsort((-gaps, -self.strengths(ids).round(9)))]

    def distinct(self) -> np.ndarray:
        """The best nodes that share no row; only significant ones, if there are any."""
        ids = self.scan.best.ids
        if (is_significant := self.p(ids) <= LEVEL).any():
            ids = ids[is_significant]
        found, used = list[int](), set[int]()
        recipes = self.pairs.numbering.recipes(ids).tolist()
        for node, (*rows, op) in zip(ids.tolist(), recipes, strict=True):
            if used.isdisjoint(rows):
                part = self._part_for(node, rows) if op >= 0 else None
                found.append(node if part is None else part)
                used.update(rows if part is None else [part])
            if len(found) == DISTINCT:
                break
        return self.in_order(np.array(found, np.int64))

    def _part_for(self, pair: int, rows: list[int]) -> int | None:
        """The better part of a pair, if it can stand for the pair."""
        row = rows[int(np.nan_to_num(self.strengths(np.array(rows))).argmax())]
        both = np.array([row, pair])
        p_row, p_pair = self.p(both)
        if p_pair <= LEVEL:
            return row if p_row <= LEVEL < self.p_gain(both)[1] else None
        of_row, of_pair = self.strengths(both)
        likeness = abs(statistics.cosines(*self.statistic.ranks(self.pairs.values(both))))
        return row if likeness >= COPY_RHO or of_row >= of_pair - TIE else None

    def table(self, ids: np.ndarray) -> pd.DataFrame:
        """A row for each node. Those weaker than all of the ranking have no q."""
        statistic, recipes = self.statistic, self.pairs.numbering.recipes(ids)
        values, signed = self.pairs.values_of(recipes), self.signed(ids)
        ranks, places, p = statistic.ranks(values), self.places(ids), self.p(ids)
        is_ranking_rho = statistic.is_case is None and not statistic.is_linear
        rho = signed if is_ranking_rho else statistic.rho_of_ranks(ranks)  # Equals stay equal.
        has_q = (places >= 0) | (np.abs(np.abs(signed) - self.scan.best.strengths[-1]) <= TIE)
        table = pd.DataFrame({"name": self.names.of(ids), "marker": statistic.outcome.name})
        table = table.assign(rho=rho, q=np.where(has_q, self.q[places], np.nan), p_family=p)
        table["significant"] = _passes(p)
        table = table.join(self._parts(recipes, ranks, rho))
        table["loo_min"], table["loo_max"] = effects.leave_one_out(ranks, statistic)
        sizes = effects.effects(self.pairs, recipes, values, ranks, statistic)
        table = table.assign(**{"auc": np.nan} | sizes)
        if statistic.is_linear:
            direction = effects.directions(statistic.outcome, signed)
            table = table.assign(moderated_r=signed, direction=direction)
        is_pair, p_gain = recipes[:, 2] >= 0, self.p_gain(ids)
        table["partial_gain"] = np.where(is_pair, self.gains_within_blocks(ids), np.nan)
        table["p_gain"] = np.where(is_pair, p_gain, np.nan)
        table["beats_parts"] = _passes(p_gain)
        return table

    def _parts(self, recipes: np.ndarray, ranks: np.ndarray, rho: np.ndarray) -> pd.DataFrame:
        """These columns are empty for a plain row of the matrix."""
        left, right, ops = recipes.T
        rows, sides = np.unique(recipes[:, :2].T, return_inverse=True)
        parts, sides = self.statistic.ranks(self.pairs.rows[rows]), sides.reshape(2, -1)
        part_rho = self.statistic.rho_of_ranks(parts)[sides]
        likeness = np.fmax(*(np.abs(statistics.cosines(parts[side], ranks)) for side in sides))
        table = pd.DataFrame(
            {
                "left": self.names.of(left),
                "op": np.array(OPERATORS)[ops],
                "right": self.names.of(right),
                "rho_left": part_rho[0],
                "rho_right": part_rho[1],
                "gain": np.abs(rho) - np.nan_to_num(np.fmax(*np.abs(part_rho))),
                "copies_part": pd.array(likeness >= COPY_RHO, "boolean"),
            }
        )
        return table.where(np.broadcast_to((ops >= 0)[:, None], table.shape))

    def gene_scores(self) -> pd.Series:
        """Each gene with its own rho, highest first.

        A gene's best pair would not do, since any gene pairs well with one that tracks the marker.
        Of several rows the brightest counts, which the marker has no part in choosing.
        """
        rows, annotation = self.pairs.rows, self.study.annotation
        rho = per_row(as_rows(rows), self.statistic.rho, float)
        ids = list(map(given_id, self.study.ids))
        symbols = annotation.translate(ids) if annotation else {id_: (id_,) for id_ in ids}
        varying = np.flatnonzero(np.isfinite(rho))
        scores = {
            gene: rho[row]
            for row in varying[np.argsort(rows[varying].mean(axis=1), kind="stable")]
            for gene in symbols.get(ids[row], ())
        }
        return pd.Series(scores, dtype=float).sort_values(ascending=False, kind="stable")


def _passes(p: np.ndarray) -> pd.Series:
    return pd.Series(p <= LEVEL, dtype="boolean").mask(np.isnan(p))


class SharedSets:
    """The gene sets that hold both genes of a pair.

    Two probes of one gene are in the same sets for that reason alone, so they share none.
    """

    def __init__(self, sources: Sequence[GeneSets], study: Study) -> None:
        self._rows = len(study.ids)
        self._sources = []
        for sets in sources:
            terms = defaultdict[str, set[str]](set)
            for term, members in sets.genes.items():
                for gene in members:
                    terms[gene].add(term)
            genes = genes_of(study.ids, study.annotation, terms, sets.source)
            self._sources.append((sets, terms, genes))

    def of(self, left: int, right: int) -> list[str]:
        """The sets that two rows share, the smallest first."""
        found = {
            (len(sets.genes[term]), _label(term, sets))
            for sets, terms, genes in self._sources
            if not set(genes[left]) & set(genes[right])
            for a in genes[left]
            for b in genes[right]
            for term in terms[a] & terms[b]
        }
        return list(dict.fromkeys(label for _, label in sorted(found)))

    def column(self, recipes: np.ndarray) -> list[str]:
        return ["; ".join(self.of(a, b)) if op >= 0 else "" for a, b, op in recipes.tolist()]

    def share_by_chance(self, seed: int) -> float:
        """The share of random pairs of these rows that have a set in common."""
        pairs = np.random.default_rng(seed).integers(self._rows, size=(_RANDOM_PAIRS, 2)).tolist()
        return float(np.mean([bool(self.of(a, b)) for a, b in pairs if a != b] or [False]))


def _label(term: str, sets: GeneSets) -> str:
    """An accession, such as GO:0006412, says little without its name."""
    description = sets.descriptions.get(term, "")
    named = term[-1:].isdigit() and description and "://" not in description
    return f"{term} {description}" if named and description != term else term
