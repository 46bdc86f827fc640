"""The space in which modules are found: the samples' own, with their dominant axes evened out.

Replicates, batches and broad gradients make samples depend on each other. Unrelated rows then
correlate more than chance would have it, and every sample counts for less than one.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mstknn import _modules
from mstknn.modules.vectors import as_floats, as_units, batches, squares_of, sums_of

MAX_WIDTH = 1024  # More samples are folded into this many, which moves a correlation by about 0.03.
NEIGHBOURS = 15
_NEGLIGIBLE = 1e-6  # A share of variance that the rounding of vectors could account for.


@dataclass(frozen=True)
class Space:
    """How vectors are transformed, and what their correlations are then worth."""

    samples: int
    signed: bool
    independence: float = 1.0  # The share of the samples that count.
    whitening: np.ndarray | None = None
    trust: float = 1.0  # The share of a group's likelihood that counts: see `calibrated`.

    @property
    def counted(self) -> float:
        """The effective number of samples."""
        return max(1 + self.independence * (self.samples - 1), 3)

    @property
    def ceiling(self) -> float:
        """Correlations count as no higher, so that agreeing perfectly is no rarer than drawing
        the same order of the samples, as ranks over few samples often do."""
        orders = math.lgamma(self.counted + 1) - 1
        return min(1 - math.exp(-2 * orders / (self.counted - 1)), 0.999)

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """Nodes' vectors in this space."""
        if vectors.shape[1] > MAX_WIDTH:
            vectors = _folded(vectors)
        return vectors if self.whitening is None else as_units(as_floats(vectors) @ self.whitening)


def plain_space(samples: int, signed: bool) -> Space:
    """The space that takes the samples for independent."""
    return Space(min(samples, MAX_WIDTH), signed)


def fitted_space(plain: Space, vectors: np.ndarray, threads: int) -> Space:
    """The space for data like these vectors of the plain space.

    With independence d, an axis that has x times the median variance keeps x^d times.
    """
    independence = _independence(vectors, plain.samples, threads)
    if independence == 1:
        return plain
    variances, axes = np.linalg.eigh(_scatter(vectors))
    usual = np.median(variances[variances > _NEGLIGIBLE * variances[-1]])
    scales = np.maximum(variances / usual, 1) ** ((independence - 1) / 2)
    whitening = ((axes * scales) @ axes.T).astype(np.float32)
    return replace(plain, independence=independence, whitening=whitening)


def nearest_others(vectors: np.ndarray, signed: bool, threads: int) -> np.ndarray:
    """The neighbours of a few thousand vectors, by brute force. A duplicate may list itself."""
    length = min(NEIGHBOURS + 1, len(vectors))
    return _modules.nearest(vectors, vectors, not signed, length, threads)[:, 1:].copy()


def _independence(vectors: np.ndarray, samples: int, threads: int) -> float:
    """The mean squared correlation that independent samples would give, over the one there is.

    It is taken between what rows have beyond the mean of their neighbours, so modules as such,
    however large, do not lower it. Neighbours are not compared with each other.
    """
    count = len(vectors)
    if count <= 2 * NEIGHBOURS:
        return 1.0
    neighbours = nearest_others(vectors, False, threads)
    weights = _modules.correlate(vectors, vectors, neighbours, threads)
    residuals = np.empty_like(vectors)
    for span in batches(count, vectors.shape[1]):
        places = np.arange(span.stop - span.start, dtype=np.int32)
        listed = vectors[neighbours[span].ravel()]
        around = sums_of(listed, places.repeat(NEIGHBOURS), weights[span].ravel(), len(places))
        rows, around = as_floats(vectors[span]), as_floats(as_units(around))
        rows -= around * np.einsum("ij,ij->i", rows, around)[:, None]
        residuals[span] = as_units(rows * (squares_of(rows) > _NEGLIGIBLE)[:, None])

    kept = np.asarray(residuals.any(axis=1))
    rows = np.arange(count)[:, None]
    keys = np.minimum(rows, neighbours) * count + np.maximum(rows, neighbours)
    close = kept[rows] & kept[neighbours] & (neighbours != rows)
    once = np.unique(keys[close], return_index=True)[1]
    pairs = math.comb(int(kept.sum()), 2) - len(once)
    if pairs < 1:
        return 1.0
    between = _modules.correlate(residuals, residuals, neighbours, threads)[close][once]
    total = (np.square(_scatter(residuals)).sum() - kept.sum()) / 2 - np.square(between).sum()
    # Within a few standard errors, or a fiftieth, of chance, the samples count as independent.
    excess = float(total) / pairs * (samples - 1)
    return 1.0 if excess < 1.02 + 4 * math.sqrt(2 / pairs) else 1 / excess


def _scatter(vectors: np.ndarray) -> np.ndarray:
    scatter = np.zeros((vectors.shape[1],) * 2)
    for span in batches(*vectors.shape):
        rows = as_floats(vectors[span])
        scatter += rows.T @ rows
    return scatter


def _folded(vectors: np.ndarray) -> np.ndarray:
    """Add every MAX_WIDTH-th sample together, with fixed signs that look random."""
    width = vectors.shape[1]
    signs = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), width)
    rows = np.pad(vectors * signs, ((0, 0), (0, -width % MAX_WIDTH)))
    return as_units(rows.reshape(len(rows), rows.shape[1] // MAX_WIDTH, MAX_WIDTH).sum(axis=1))
