"""The greedy subnetworks of Chuang et al. (2007), with their three tests against chance.

The last test does not grow a module again on the shuffled classes, so noise passes it too.
"""

from dataclasses import dataclass

import numpy as np

from mstknn import _subnetworks
from mstknn.stats.statistics import LEVEL, permutation_p, permutations
from mstknn.study.design import Design
from mstknn.subnetworks.search import Marker, Network, padded, power

GENE_SHUFFLES, LABEL_SHUFFLES = 100, 20_000
POOLED_MODULES = 5000  # Of the null that all starts share. They give a p of 0.05 to within 0.003.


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

    They are tested in that order, and only until there are `most`.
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
