"""How strongly each pathway is perturbed, on its own graph (MITHrIL's statistics, SPIA's null)."""

import zlib
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from mstknn import _subpathways
from mstknn.genes.terms import hypergeometric_tail
from mstknn.stats.statistics import benjamini_hochberg
from mstknn.subpathways.changes import Contrast
from mstknn.subpathways.graph import MetaPathway
from mstknn.subpathways.propagation import Propagator

ROUNDING = 1e-9  # Relative to the largest fold change. Perturbations closer than this are equal.
UNCLEAR = "direction unclear"  # A pathway can be significant by its differential genes alone.
SMALLEST_P = 1e-300  # Any smaller p is given as this, so that none underflows to 0.
_CLIP = SMALLEST_P, 1 - 1e-9


def pathway_impact(
    graph: MetaPathway, contrast: Contrast, permutations: int, seed: int
) -> pd.DataFrame:
    """A row for each pathway, best first. The index is its row in `graph.pathways`."""
    owner, node = graph.members["pathway"].to_numpy(), graph.members["node"].to_numpy()
    changes = contrast.genes["change"].reindex(graph.nodes["id"]).to_numpy()[node]
    measured, changes = ~np.isnan(changes), np.nan_to_num(changes)
    values = contrast.genes["change"].to_numpy()
    values = values[values != 0]
    tolerance = ROUNDING * np.abs(values).max()

    # Side by side, the pathways are one sparse system. An accumulation is linear in dE, so its
    # null needs no further solve.
    propagator = Propagator(len(node), graph.member_edges)
    gains = propagator.gains(graph.signs[node])
    count = len(graph.pathways)
    sums = np.zeros((count, permutations + 1))
    sums[:, 0] = np.bincount(owner, gains * changes, count)
    differential = np.bincount(owner[changes != 0], minlength=count)
    for place, (start, stop) in enumerate(pairwise(owner.searchsorted(np.arange(count + 1)))):
        key = [seed, zlib.crc32(graph.pathways["pathway"].iloc[place].encode())]
        own_seed = int(np.random.SeedSequence(key).generate_state(1)[0])
        own = gains[start:stop][measured[start:stop]]
        sums[place, 1:] = _subpathways.random_sums(
            own, values, differential[place], permutations, own_seed
        )
    accumulation = sums[:, 0] - np.median(sums[:, 1:], axis=1)
    accumulation[np.abs(accumulation) <= tolerance] = 0
    p_accumulation = _subpathways.count_tails(sums, tolerance, 1)[:, 0] / (permutations + 1)

    sizes = np.bincount(owner[measured], minlength=count)
    p_ora = hypergeometric_tail(differential, len(contrast.genes), sizes, len(values))
    p_ora = p_ora.clip(SMALLEST_P)
    total = np.bincount(owner, np.abs(changes), count)
    spread = np.bincount(owner, np.abs(propagator.perturbation(changes)), count)
    p = stouffer(p_ora, p_accumulation).clip(SMALLEST_P)
    is_clear = (p_accumulation <= 0.05) & (accumulation != 0)
    table = graph.pathways.assign(
        state=np.where(is_clear, states(accumulation), UNCLEAR),
        nodes=np.bincount(owner, minlength=count),
        measured=sizes,
        differential=differential,
        accumulation=accumulation,
        impact=spread / np.where(total > 0, total, np.inf) - np.log(p_ora),
        p_ora=p_ora,
        p_accumulation=p_accumulation,
        p=p,
        adjusted_p=benjamini_hochberg(p),
        damped=np.bincount(owner[propagator.damped], minlength=count),
    )
    return table.sort_values(["p", "pathway"])


def stouffer(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return ndtr((ndtri(np.clip(one, *_CLIP)) + ndtri(np.clip(other, *_CLIP))) / np.sqrt(2))


def states(accumulations: np.ndarray) -> np.ndarray:
    return np.select([accumulations > 0, accumulations < 0], ["activated", "inhibited"], "")
