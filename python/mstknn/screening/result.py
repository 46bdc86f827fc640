"""What a screen found: for each marker, and in tables across the markers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mstknn.genes.lists import GeneList
from mstknn.screening.settings import Screening
from mstknn.study.outcome import Outcome

Hit = Mapping[Hashable, Any]  # A row of a table of hits.

STRONG_LINK = 0.4  # A column with this |rho| to a marker may be what its hits follow.
_NAMED_OTHERS = 5


class Drawn(NamedTuple):
    """A row or pair, as a figure needs it."""

    name: str
    rho: float
    values: np.ndarray


@dataclass(frozen=True)
class Significance:
    """How one marker's test ended."""

    shuffles: int
    chance_threshold: float
    inflation: float  # By which that was raised, because the smaller of two classes varies more.
    significant: int  # Among all nodes, whether or not the ranking had room for them.
    beat_parts: int  # Likewise.
    leads: int  # The ranking's nodes that are not significant, but have a q of at most LEVEL.
    least_p: float  # That a perfect node would get.
    why_powerless: str | None  # Why that is not significant, if so.
    null_counts: np.ndarray  # Rows of a strength, the nodes that reach it, and a shuffle's mean.


@dataclass(frozen=True)
class Accuracy:
    """The balanced accuracy on held-out samples of the best hit, and of a vote of five."""

    folds: int
    accuracy_top1: float
    accuracy_top5: float


@dataclass(frozen=True)
class MarkerResult:
    """All that was found for one marker, besides its ranked list."""

    outcome: Outcome
    coding: str  # What the sign of rho means, unless the marker is a number.
    source_columns: set[str]  # Those of the sample table that the marker was made from.
    time_name: str  # For survival, the column of its times.
    sample_ids: list[str]
    nodes: int  # The rows and pairs that vary over those samples.
    has_pairs: bool
    is_linear: bool
    test: Significance | None
    why_untested: str | None
    best_gene: Hit
    leading: Hit  # The best pair that beats its genes, or else the best distinct finding.
    distinct: pd.DataFrame
    drawn: list[Drawn]  # The leading finding, and then its parts.
    by_cohort: pd.DataFrame | None
    accuracy: Accuracy | None
    associations: pd.DataFrame
    confounders: pd.DataFrame  # Those of them whose column the hits may follow instead.
    gene_scores: pd.Series
    genes: GeneList
    sharing_by_chance: float | None  # The share of random pairs that have a gene set in common.

    @property
    def name(self) -> str:
        return self.outcome.name

    @property
    def significant(self) -> int:
        """How many of all the nodes are."""
        return self.test.significant if self.test else 0

    def rows_in(self, table: pd.DataFrame) -> pd.DataFrame:
        """The marker's rows of a table of all markers."""
        return table[table["marker"] == self.name]

    def summary(self) -> dict[str, Any]:
        """Its row of summary.tsv."""
        test = self.test
        return {
            "marker": self.name,
            "coding": self.coding,
            "samples": len(self.sample_ids),
            "nodes": self.nodes,
            "statistic": "linear" if self.is_linear else "rank",
            "permutations": test.shuffles if test else 0,
            "chance_threshold": test.chance_threshold if test else np.nan,
            "significant": test.significant if test else None,
            "beat_parts": test.beat_parts if test else None,
            "best_gene": self.best_gene["name"],
            "withheld": self.why_untested,
            **(vars(self.accuracy) if self.accuracy else {}),
            "least_p": test.least_p if test else np.nan,
            "cannot_succeed": test.why_powerless if test else None,
        }


@dataclass(frozen=True, eq=False)
class ScreenData:
    """The ranked lists of some markers, with the tables that follow from them."""

    hits: pd.DataFrame
    results: Sequence[MarkerResult]
    settings: Screening
    left_out: Mapping[str, Sequence[str]]  # Sample ids, by reason.
    scale: str

    @property
    def markers(self) -> list[dict[str, Any]]:
        """A summary of each marker."""
        return [result.summary() for result in self.results]

    @property
    def genes(self) -> list[GeneList]:
        """For each marker, the rows of its hits with what they were chosen from."""
        return [result.genes for result in self.results]

    @property
    def leading_result(self) -> MarkerResult:
        """That of the first marker with significant hits, or else of the first."""
        return max(self.results, key=lambda result: result.significant > 0)

    @cached_property
    def distinct(self) -> pd.DataFrame:
        """Each marker's best findings that share no row, with the columns of the hits."""
        return _joined([result.distinct for result in self.results] or [self.hits])

    @cached_property
    def gains(self) -> pd.DataFrame:
        """The pairs that beat both of their genes, by marker and then by their gain."""
        return _joined([beating(r.rows_in(self.hits)) for r in self.results] or [self.hits])

    @cached_property
    def cohorts(self) -> pd.DataFrame | None:
        """Under `cohort`: each hit's effect in each cohort, with its 95% interval."""
        tables = [result.by_cohort for result in self.results if result.by_cohort is not None]
        return _joined(tables) if tables else None

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The hits by cluster or, for a screen, by shared row."""
        return group_hits(self.hits, "cluster" if "cluster" in self.hits else None)

    @cached_property
    def features(self) -> dict[str, Counter[str]]:
        """For each marker, the rows that passed a test, with how many of its hits say so.

        A row must be significant alone, or part of a pair that beats its genes: any row is in a
        significant pair with a strong gene.
        """
        features = {}
        for result in self.results:
            hits = result.rows_in(self.hits)
            rows = hits[hits["left"].isna() & hits["significant"].fillna(False)]
            features[result.name] = features_in(rows) + features_in(beating(hits))
        return features

    @cached_property
    def robust(self) -> pd.DataFrame:
        """The rows that are among the `features` of two or more markers."""
        hits = sum(self.features.values(), Counter[str]())
        owners = {row: [m for m, rows in self.features.items() if row in rows] for row in hits}
        table = pd.DataFrame(
            [(row, len(names), hits[row], names) for row, names in owners.items() if names[1:]],
            columns=["feature", "markers", "hits", "in_lists_of"],
        )
        order = ["markers", "hits", "feature"]
        return table.sort_values(order, ascending=[False, False, True], ignore_index=True)

    @cached_property
    def associations(self) -> pd.DataFrame:
        """How each marker goes with the others, and with the other columns of the sample table."""
        return _joined([result.associations for result in self.results] or [pd.DataFrame()])


def beating(hits: pd.DataFrame) -> pd.DataFrame:
    """Those of one marker's hits that beat both of their genes, the largest gain first."""
    passed = hits[hits["beats_parts"].fillna(False)]
    return passed.sort_values("partial_gain", ascending=False, kind="stable")


def features_in(hits: pd.DataFrame) -> Counter[str]:
    """How many of the hits each row occurs in, alone or in a pair."""
    return Counter(part for parts in _parts_of(hits) for part in parts)


def group_hits(hits: pd.DataFrame, by: str | None = None) -> pd.DataFrame:
    """A row for each group of a marker's hits, led by its best. One probe can fill a list.

    Without a column to group `by`, a pair goes with whichever part is in more hits. `shared` names
    the rows that every hit of a larger group has.
    """
    groups = []
    for marker, table in hits.groupby("marker", sort=False):
        parts, names, counts = _parts_of(table), table["name"].tolist(), features_in(table)
        scores = table[["rho", "q", "p_family"]].to_numpy().tolist()
        keys = table[by].tolist() if by else [max(hit, key=counts.__getitem__) for hit in parts]
        members: dict[object, list[int]] = {}
        for place, key in enumerate(keys):
            members.setdefault(key, []).append(place)
        for key, (best, *rest) in members.items():
            shared = [row for row in parts[best] if rest and all(row in parts[p] for p in rest)]
            others = [names[place] for place in rest[:_NAMED_OTHERS]]
            if len(rest) > _NAMED_OTHERS:
                others.append("…")
            texts = ", ".join(shared), ", ".join(others)
            groups.append((names[best], marker, *scores[best], 1 + len(rest), *texts, key))
    columns = ["best", "marker", "rho", "q", "p_family", "hits", "shared", "others"]
    table = pd.DataFrame(groups, columns=[*columns, by or "key"])
    return table if by else table[columns]


def _parts_of(hits: pd.DataFrame) -> list[tuple[str, ...]]:
    """The one or two rows that each hit is made of."""
    columns = (hits[name].tolist() for name in ("name", "left", "right"))
    return [(a, b) if isinstance(a, str) else (name,) for name, a, b in zip(*columns, strict=True)]


def _joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)
