"""Disjoint markers, each merged from the best paths that the earlier ones left."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from mstknn import _subnetworks
from mstknn._support.errors import InputError
from mstknn._support.progress import Update
from mstknn._support.resources import available_bytes, format_bytes
from mstknn.io.expression.rows import slices
from mstknn.subnetworks.activity import Marker, Scaling, padded, power
from mstknn.subnetworks.network import Network
from mstknn.subnetworks.settings import SearchSettings

_PATH_BYTES = 48
_TILE = 512  # Genes a side: a tile of their correlations stays in cache.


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
    may_be_negative = settings.theta < settings.shortest - 1
    return InputError(
        f"There is no path of {settings.shortest} measured genes"
        f"{' with a positive score' * may_be_negative} in {source}: {len(network):,} genes are "
        f"joined by {len(network.ends) // 2:,} edges. Give a denser network, keep more rows, or "
        "lower `shortest`."
    )


def check_beams(network: Network, settings: SearchSettings, searches: int) -> None:
    """Refuse beams that could outgrow the memory, with that many searches at once."""
    kept, total = np.ones(len(network)), 0.0
    for _ in range(settings.longest - 1 if len(network) else 0):
        kept = np.minimum(np.add.reduceat(kept[network.ends], network.starts[:-1]), settings.beam)
        total += kept.sum()
    if (needed := int(total * _PATH_BYTES * searches)) > available_bytes():
        raise InputError(
            f"A beam of {settings.beam:,} paths may need {format_bytes(needed)} of memory, more "
            "than is available. Lower `beam` or `threads`."
        )
