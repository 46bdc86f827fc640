"""The methods that give each row to its nearest centre: k-means and the self-organising map.

Under an absolute distance a row counts as whichever of itself and its negative is nearer a centre.
Otherwise these methods would spend two clusters on what the others take for one.
"""

import importlib.util
import math
import warnings
from typing import Any

import numpy as np

from mstknn import _comparison
from mstknn._support.messages import import_extra
from mstknn._support.options import checked_seed, whole_number
from mstknn._support.progress import Update, unobserved
from mstknn.compare.rows import Standardised, standardised, with_common_parameters
from mstknn.compare.settings import MOST_SOM_SIDE
from mstknn.engine.chunks import chunks

MOST_PLAIN_ROWS = 50_000
MANY_CENTRES = 1000
_MOST_FITS = 10
_TRAINING_ROWS, _BATCH_ROWS, _BATCH_PASSES = 200_000, 4096, 10
# On the ratios of ad17, twice the probes take half as long again and find centres 0.002 nearer.
_FAISS_ROUNDS, _FAISS_PROBES = 6, 4
_SOM_STEPS = (5_000, 50_000)


def kmeans_solver(rows: int, k: int) -> str:
    """Which implementation suits that size."""
    if rows <= MOST_PLAIN_ROWS:
        return "scikit-learn"
    return "FAISS" if k > MANY_CENTRES and importlib.util.find_spec("faiss") else "mini-batches"


@with_common_parameters
def kmeans(
    X: Any,
    k: int,
    *,
    seed: int = 0,
    update: Update = unobserved,
    metric: str = "spearman",
    signed: bool = False,
    threads: int | None = None,
) -> np.ndarray:
    """Cluster by scikit-learn's k-means.

    Parameters
    ----------
    X : matrix, file or Run
        Rows by samples.
    k : int
        How many clusters to find.

    Returns
    -------
    array of int
        The cluster of each row, or -1 for none.

    Examples
    --------
    >>> X, truth = mstknn.compare.planted_clusters([30, 20])
    >>> mstknn.compare.adjusted_rand(mstknn.compare.kmeans(X, 2), truth)
    1.0
    """
    rows, rng = standardised(X, metric, signed, threads), np.random.default_rng(checked_seed(seed))
    k = whole_number("`k`", k, 1, len(rows))
    solver = kmeans_solver(len(rows), k)
    if solver == "FAISS":
        return rows.by_node(_faiss_kmeans(rows, k, rng, update))
    training = rows.sample(max(_TRAINING_ROWS, 3 * k), rng)
    start: Any = "k-means++"
    if solver == "mini-batches" and k > MANY_CENTRES:
        start = rng.choice(training, k, replace=False)
    elif rows.absolute:
        start = _spread_out(training[:: math.ceil(len(training) / MOST_PLAIN_ROWS)], k, rng)
    options = {"n_clusters": k, "n_init": 1, "random_state": int(rng.integers(2**32))}
    if solver == "mini-batches":
        return _labels(rows, _batched_centres(training, start, rows.absolute, options), update)
    return _labels(rows, _plain_centres(training, start, rows.absolute, options), update)


@with_common_parameters
def som(
    X: Any,
    grid: tuple[int, int],
    *,
    seed: int = 0,
    update: Update = unobserved,
    metric: str = "spearman",
    signed: bool = False,
    threads: int | None = None,
) -> np.ndarray:
    """Cluster by MiniSom's self-organising map.

    Parameters
    ----------
    X : matrix, file or Run
        Rows by samples.
    grid : (int, int)
        The height and width of the map. Each unit that wins a row is a cluster.

    Returns
    -------
    array of int
        The cluster of each row, or -1 for none.

    Examples
    --------
    >>> X, truth = mstknn.compare.planted_clusters([30, 20])
    >>> len(set(mstknn.compare.som(X, (1, 2))))
    2
    """
    minisom = import_extra("minisom", "compare", "SOM")
    height, width = (whole_number("A grid's side", side, 1, MOST_SOM_SIDE) for side in grid)
    rows, rng = standardised(X, metric, signed, threads), np.random.default_rng(checked_seed(seed))
    steps = min(max(10 * len(rows), _SOM_STEPS[0]), _SOM_STEPS[1])
    training = rows.sample(steps, rng)
    options = {"decay_function": "linear_decay_to_zero", "random_seed": int(rng.integers(2**32))}
    model = minisom.MiniSom(height, width, rows.samples, **options)
    model.random_weights_init(training)
    for step, place in enumerate(rng.integers(len(training), size=steps)):
        row, units = training[place], model.get_weights().reshape(-1, rows.samples)
        products = units @ row  # MiniSom would search once for each sign, and then again.
        closeness = np.abs(products) if rows.absolute else products
        unit = int((closeness - np.einsum("ij,ij->i", units, units) / 2).argmax())
        turned = -row if rows.absolute and products[unit] < 0 else row
        model.update(turned, divmod(unit, width), step, steps)
    return _labels(rows, model.get_weights().reshape(-1, rows.samples).astype(np.float32), update)


def nearest(rows: np.ndarray, centres: np.ndarray, absolute: bool) -> np.ndarray:
    """The nearest centre to each row, in Euclidean distance."""
    found, halves = np.empty(len(rows), np.int32), np.einsum("ij,ij->i", centres, centres) / 2
    for span in chunks(len(rows), 16 * len(centres)):
        closeness = rows[span] @ centres.T
        if absolute:
            np.abs(closeness, out=closeness)
        closeness -= halves
        found[span] = closeness.argmax(axis=1)
    return found


def _labels(rows: Standardised, centres: np.ndarray, update: Update) -> np.ndarray:
    clusters = np.empty(len(rows), np.int32)
    for span in chunks(len(rows), max(8 * rows.samples, len(centres) // 32)):
        clusters[span] = nearest(rows.read(span), centres, rows.absolute)
        update(span.stop / len(rows))
    return rows.by_node(clusters)


def _plain_centres(rows: np.ndarray, centres: Any, absolute: bool, options: dict) -> np.ndarray:
    """Fit until no row needs turning."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    for fits in range(_MOST_FITS if absolute else 1):
        if absolute and not _turn(rows, centres) and fits:
            break
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Duplicates.
            centres = KMeans(init=centres, **options).fit(rows).cluster_centers_
    return centres


def _batched_centres(rows: np.ndarray, centres: Any, absolute: bool, options: dict) -> np.ndarray:
    from sklearn.cluster import MiniBatchKMeans

    size = max(_BATCH_ROWS, options["n_clusters"])
    rng = np.random.default_rng(options["random_state"])
    model = MiniBatchKMeans(init=centres, batch_size=size, compute_labels=False, **options)
    for _ in range(math.ceil(_BATCH_PASSES * len(rows) / size)):
        batch = rng.choice(rows, size)
        if absolute:
            _turn(batch, centres)
        centres = model.partial_fit(batch).cluster_centers_
    return centres


def _turn(rows: np.ndarray, centres: np.ndarray) -> bool:
    """Negate the rows whose negatives lie nearer a centre, and say whether there were any."""
    away = np.einsum("ij,ij->i", rows, centres[nearest(rows, centres, True)]) < 0
    rows[away] *= -1
    return bool(away.any())


def _spread_out(rows: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++ as scikit-learn has it, but under 1 - |r|."""
    gaps, chosen = np.ones(len(rows), np.float32), []
    columns = np.ascontiguousarray(rows.T)  # BLAS multiplies by a few rows faster this way.
    for _ in range(k):
        edges = gaps.cumsum(dtype=float)
        tried = edges.searchsorted(edges[-1] * rng.random(2 + int(math.log(k))))
        after = np.minimum((1 - np.abs(rows[tried] @ columns)).clip(0), gaps)
        best = after.sum(axis=1).argmin()
        gaps = after[best]
        chosen.append(tried[best])
    return rows[chosen]


def _faiss_kmeans(
    rows: Standardised, k: int, rng: np.random.Generator, update: Update
) -> np.ndarray:
    """Lloyd's rounds from random rows, finding centres approximately through an inverted index."""
    faiss = import_extra("faiss", "faiss", "k-means with many centres")
    rows.hold()
    centres, clusters = rows.sample(k, rng), np.zeros(len(rows), np.int32)
    index = faiss.index_factory(rows.samples, f"IVF{min(math.isqrt(64 * k), k)},Flat")
    index.nprobe, index.cp.niter = _FAISS_PROBES, 4
    index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 20
    for done in range(_FAISS_ROUNDS):
        listed = np.vstack([centres, -centres]) if rows.absolute else centres
        if not done:
            index.train(listed)
        index.reset()
        index.add(listed)
        sums, guides = np.zeros(centres.shape), centres.astype(float) if rows.absolute else None
        for span in rows.spans():
            block = rows.read(span)
            found = index.search(block, 1)[1][:, 0]
            clusters[span] = np.where(found < 0, clusters[span], found % k)
            _comparison.add_rows(block, clusters[span], guides, sums)
            update((done + span.stop / len(rows)) / _FAISS_ROUNDS)
        sizes = np.bincount(clusters, minlength=k)
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return clusters
