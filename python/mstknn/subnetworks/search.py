"""What a gene's value says of a sample's class, and two searches for sets of telling genes.

Ours follows paths (Su et al. 2010), and its rival is greedy (Chuang et al. 2007). Profiles have a
row for each gene and a column for each sample.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mstknn import _subnetworks
from mstknn._support.messages import InputError
from mstknn._support.progress import Update
from mstknn._support.resources import require_memory
from mstknn.io.expression.rows import slices
from mstknn.stats.statistics import LEVEL, permutation_p, permutations
from mstknn.study.design import Design
from mstknn.subnetworks.settings import SearchSettings

_LEAST_DEVIATION = 1e-3  # Of a class, as a share of the gene's overall deviation.
_PATH_BYTES = 48
_TILE = 512  # Genes a side: a tile of their correlations stays in cache.
GENE_SHUFFLES, LABEL_SHUFFLES = 100, 20_000
POOLED_MODULES = 5000  # Of the null that all starts share. They give a p of 0.05 to within 0.003.


@dataclass(frozen=True)
class Network:
    """The measured genes that have a measured neighbour, numbered in the order of their names."""

    rows: np.ndarray  # Each gene's place among all measured genes.
    starts: np.ndarray  # Where each gene's neighbours begin in `ends`, and then their count.
    ends: np.ndarray

    @classmethod
    def induced(cls, edges: pd.DataFrame, measured: Sequence[str]) -> "Network":
        """From edges as `mstknn.io.read_network` gives them."""
        index = pd.Index(measured)
        by_name = index.argsort()
        pairs = np.array([index[by_name].get_indexer(pd.Index(edges[end])) for end in "ab"])
        pairs = pairs[:, (pairs >= 0).all(axis=0)]
        genes = np.unique(pairs)
        a, b = genes.searchsorted(np.hstack([pairs, pairs[::-1]]))
        order = np.lexsort((b, a))
        starts = a[order].searchsorted(np.arange(len(genes) + 1))
        return cls(by_name[genes], starts.astype(np.int64), b[order].astype(np.int32))

    def __len__(self) -> int:
        return len(self.rows)


class Marker(NamedTuple):
    rows: np.ndarray  # Those of its genes.
    score: float  # By which markers of its type are ranked.


def power(profiles: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """Each row's discriminative power: Welch's absolute t between cases and controls."""
    return _subnetworks.power(np.ascontiguousarray(profiles, float), is_case)


def padded(profiles: np.ndarray, fill: Literal["edge", "constant"]) -> np.ndarray:
    """As the core takes them: finite float32, widened with their last value or with zeros."""
    widths = (0, 0), (0, -profiles.shape[1] % _subnetworks.PADDING)
    finite = np.nan_to_num(profiles.astype(np.float32), copy=False, posinf=0, neginf=0)
    return np.ascontiguousarray(np.pad(finite, widths, fill))


@dataclass(frozen=True)
class Scaling:
    """Each gene's mean and standard deviation over the training samples."""

    mean: np.ndarray
    deviation: np.ndarray  # Infinite for a constant gene, which so scores zero in every sample.

    @classmethod
    def fit(cls, profiles: np.ndarray) -> "Scaling":
        deviation = profiles.std(axis=1, ddof=1, keepdims=True)
        varies = (np.ptp(profiles, axis=1, keepdims=True) > 0) & (deviation > 0)  # Both can round.
        return cls(profiles.mean(axis=1, keepdims=True), np.where(varies, deviation, np.inf))

    def __call__(self, profiles: np.ndarray) -> np.ndarray:
        return (profiles - self.mean) / self.deviation


@dataclass(frozen=True)
class LikelihoodRatios:
    """A Gaussian for each gene and class. Called on values, it gives ln(p(case) / p(control))."""

    control: Scaling
    case: Scaling
    standard: Scaling | None  # Of the ratios themselves.

    @classmethod
    def fit(
        cls,
        profiles: np.ndarray,
        is_case: np.ndarray,
        standardise: bool = False,
        pooled: bool = False,
    ) -> "LikelihoodRatios":
        """If `pooled`, both classes get one deviation, so that only their means can tell."""
        least = _LEAST_DEVIATION * Scaling.fit(profiles).deviation
        control, case = (
            Scaling(
                group.mean(axis=1, keepdims=True),
                np.maximum(group.std(axis=1, ddof=1, keepdims=True), least),
            )
            for group in (profiles[:, ~is_case], profiles[:, is_case])
        )
        if pooled:
            deviation = np.hypot(control.deviation, case.deviation) / np.sqrt(2)
            control, case = Scaling(control.mean, deviation), Scaling(case.mean, deviation)
        plain = cls(control, case, None)
        return cls(control, case, Scaling.fit(plain(profiles))) if standardise else plain

    def __call__(self, profiles: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            offset = np.nan_to_num(np.log(self.control.deviation / self.case.deviation))
        ratios = offset + (self.control(profiles) ** 2 - self.case(profiles) ** 2) / 2
        return ratios if self.standard is None else self.standard(ratios)


def activities(scores: np.ndarray, markers: Iterable[Marker]) -> np.ndarray:
    """(markers, samples): the sum of each marker's rows."""
    return np.array([scores[rows].sum(axis=0) for rows, _ in markers]).reshape(-1, scores.shape[1])


def gathered(markers: Collection[Marker]) -> tuple[np.ndarray, list[Marker]]:
    """The rows that any marker uses, and the markers as places among those."""
    used = np.unique(np.concatenate([np.zeros(0, int), *(rows for rows, _ in markers)]))
    return used, [Marker(used.searchsorted(rows), score) for rows, score in markers]


@dataclass(frozen=True)
class Evidence:
    """What a path's score needs of each gene in the network."""

    ratios: np.ndarray
    is_case: np.ndarray
    directions: np.ndarray  # The ratios, centred and at unit length.
    powers: np.ndarray
    ceilings: np.ndarray  # Above r * (t + t') for the gene's pair with any other.

    @classmethod
    def of(cls, network: Network, ratios: np.ndarray, is_case: np.ndarray) -> "Evidence":
        """From the log-likelihood ratios of all measured genes."""
        ratios = np.ascontiguousarray(ratios[network.rows])
        directions = padded(Scaling.fit(ratios)(ratios) / np.sqrt(len(is_case) - 1), "constant")
        powers = power(ratios, is_case)
        return cls(ratios, is_case, directions, powers, ceilings(directions, powers))


def ceilings(directions: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """They only let the search skip paths that cannot matter, so BLAS's rounding does no harm."""
    highest, t = np.zeros(len(powers), np.float32), powers.astype(np.float32)
    tiles = list(slices(len(powers), _TILE))
    for a, b in combinations_with_replacement(tiles, 2):
        pairs = directions[a] @ directions[b].T
        pairs *= t[a, None] + t[b]
        if a is b:
            np.fill_diagonal(pairs, 0)
        np.maximum(highest[a], pairs.max(axis=1), out=highest[a])
        np.maximum(highest[b], pairs.max(axis=0), out=highest[b])
    # Two single-precision sums of the same products differ by less than this.
    rounding = 2 * directions.shape[1] * float(np.finfo(np.float32).eps)
    return highest + rounding * (powers + powers.max(initial=0))


def find_markers(
    network: Network,
    evidence: Evidence,
    settings: SearchSettings,
    threads: int = 1,
    poll: Update | None = None,
) -> list[Marker]:
    """The markers, by the score of the path that began each.

    Power would be a poor order: fifty genes of noise can have more than a true module of eight.
    """
    if not len(network):
        return []
    search = _subnetworks.PathSearch(network, evidence, settings)
    markers: list[Marker] = []
    while len(markers) < settings.max_markers and (paths := search.best(threads, poll)):
        genes = _subnetworks.merge(paths, evidence.ratios, evidence.is_case)
        search.remove(genes)
        markers.append(Marker(network.rows[genes], paths[0].score))
    return sorted(markers, key=lambda marker: -marker.score)


def no_path(network: Network, settings: SearchSettings, source: str) -> InputError:
    """The error for a network in which nothing was found."""
    scoring = " with a positive score" if settings.theta < settings.shortest - 1 else ""
    return InputError(
        f"There is no path of {settings.shortest} measured genes{scoring} in {source}: "
        f"{len(network):,} genes are joined by {len(network.ends) // 2:,} edges. Give a denser "
        "network, keep more rows, or lower `shortest`."
    )


def check_beams(network: Network, settings: SearchSettings, searches: int) -> None:
    """Refuse beams that could outgrow the memory, with that many searches at once."""
    kept, total = np.ones(len(network)), 0.0
    for _ in range(settings.longest - 1 if len(network) else 0):
        kept = np.minimum(np.add.reduceat(kept[network.ends], network.starts[:-1]), settings.beam)
        total += kept.sum()
    needed = int(total * _PATH_BYTES * searches)
    require_memory(needed, f"A full beam of {settings.beam:,} paths", "Lower `beam` or `threads`.")


@dataclass(frozen=True)
class Growth:
    largest: int = 20  # The most genes in a module.
    hub: int = 300  # The neighbours of a gene with this many are not tried.
    gain: float = 1.05  # The least factor by which a gene must raise the score.


def greedy_markers(
    network: Network,
    z_scores: np.ndarray,
    is_case: np.ndarray,
    design: Design,
    most: int,
    seed: int,
) -> list[Marker]:
    """The modules that pass all three tests, by the mean power of their genes.

    They are tested in that order, and only until there are `most`. The test against shuffled
    classes does not grow a module again, so noise passes it too.
    """
    if not len(network):
        return []
    profiles, rng = padded(z_scores[network.rows], "edge"), np.random.default_rng(seed)
    genes = np.arange(len(network), dtype=np.int32)
    orders = permutations(len(network), GENE_SHUFFLES, rng).astype(np.int32)
    shuffles = is_case.take(design.shuffles([is_case], LABEL_SHUFFLES, seed)[0].indices)

    def grow(starts: np.ndarray, orders: np.ndarray) -> tuple[np.ndarray, list[list[int]]]:
        return _subnetworks.grow(network, profiles, is_case, starts, orders, Growth())

    scores, modules = grow(genes, genes[None])
    draws = np.clip(round(POOLED_MODULES / len(genes)), 1, GENE_SHUFFLES)  # From each start.
    pooled = grow(np.repeat(genes, draws), orders)[0]
    hopeful = np.flatnonzero(permutation_p(scores, pooled) <= LEVEL).tolist()
    powers = power(z_scores[network.rows], is_case)
    hopeful.sort(key=lambda start: -powers[sorted(modules[start])].mean())

    passed: list[list[int]] = []
    for start in hopeful:
        if len(passed) == most:
            break
        if sorted(modules[start]) in passed:
            continue
        if _subnetworks.beats_shuffles(genes[modules[start]], profiles, is_case, shuffles):
            null = grow(genes[[start] * GENE_SHUFFLES], orders)[0]
            if gamma_tail(scores[start], null) <= LEVEL:
                passed.append(sorted(modules[start]))
    return [Marker(network.rows[module], powers[module].mean()) for module in passed]


def gamma_tail(score: float, null: np.ndarray) -> float:
    """The chance of so high a score, under the gamma distribution with the null's moments."""
    from scipy.special import gammaincc

    mean, variance = null.mean(), null.var(ddof=1)
    if np.ptp(null) == 0:
        return float(score <= null[0])
    return float(gammaincc(mean**2 / variance, score * mean / variance))
