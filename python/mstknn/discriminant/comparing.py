"""Both classes' networks for each pathway: one threshold for all, the distances, and their null."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.options import one_of, positive_number, real_number
from mstknn.discriminant import spectra
from mstknn.discriminant.networks import Inference, aracne, densities, standardised, wgcn
from mstknn.stats.folds import shuffled_labels

GRID = np.arange(1, 20) / 20
TIE = 1e-9  # Distances closer than this are equal but for rounding.

Pair = tuple[np.ndarray, np.ndarray]  # The controls' weights, and the cases'.


@dataclass
class Comparison:
    """How two classes' networks are made and compared. docs/discriminant.md has the options."""

    inference: str | Inference = "wgcn"
    beta: float = 1.0
    tolerance: float = 0.0
    threshold: float | Callable[[np.ndarray, np.ndarray, np.ndarray], float] | None = None
    min_density: float = 0.0
    max_density: float = 1.0
    distance: Callable[[np.ndarray, np.ndarray], float] | None = None
    width: spectra.Width = spectra.WIDTH

    def __post_init__(self) -> None:
        if not callable(self.inference):
            self.inference = one_of("--inference", self.inference, ("wgcn", "aracne"))
        positive_number("--beta", self.beta, 100)
        real_number("--tolerance", self.tolerance, 0, 100)
        for option, default, owner in ("beta", 1, "wgcn"), ("tolerance", 0, "aracne"):
            if getattr(self, option) != default and self.inference != owner:
                raise InputError(f"--{option} applies only to --inference {owner}.")
        least = real_number("--min-density", self.min_density, 0, 1)
        real_number("--max-density", self.max_density, least, 1)
        if self.threshold is not None and self._is_bounded:
            raise InputError("Density bounds guide the search that --threshold replaces. Give one.")
        if self.threshold is not None and not callable(self.threshold):
            self.threshold = real_number("--threshold", self.threshold, 0, 1)
        if self.distance is not None and not callable(self.distance):
            raise InputError("distance must be a function of two adjacency matrices.")
        self.width = spectra.checked_width(self.width)

    @property
    def thresholds(self) -> np.ndarray:
        """Those among which one is chosen."""
        return np.array([self.threshold]) if isinstance(self.threshold, float) else GRID

    @property
    def uses_densities(self) -> bool:
        return self._is_bounded or callable(self.threshold)

    @property
    def _is_bounded(self) -> bool:
        return self.min_density > 0 or self.max_density < 1

    def networks(self, values: np.ndarray, is_case: np.ndarray) -> Pair:
        infer: Inference = partial(wgcn, beta=self.beta)
        if self.inference == "aracne":
            infer = partial(aracne, tolerance=self.tolerance)
        elif callable(self.inference):
            infer = partial(_checked_network, self.inference)
        return infer(values[~is_case]), infer(values[is_case])

    def curves(self, pair: Pair, thresholds: np.ndarray, with_densities: bool) -> np.ndarray:
        """(thresholds, 3): the distance, and the controls' and the cases' density."""
        curves = np.zeros((len(thresholds), 3))
        if self.distance is None:
            curves[:, 0] = spectra.profile(*pair, thresholds, self.width)
        else:
            curves[:, 0] = [self.distance(pair[0] > t, pair[1] > t) for t in thresholds]
            if not np.isfinite(curves).all():
                raise InputError("The distance function must always return a finite number.")
        if with_densities:
            curves[:, 1], curves[:, 2] = (densities(weights, thresholds) for weights in pair)
        return curves

    def choose(self, curves: np.ndarray) -> int:
        """A place in `thresholds`, from all pathways' curves there.

        Where no threshold keeps the density within its bounds, those that come nearest compete.
        """
        distances, density = curves[..., 0], curves[..., 1:]
        if callable(self.threshold):
            return int(np.abs(GRID - self.threshold(GRID, distances, density)).argmin())
        excess = self.excess(density.mean(axis=(0, 2)))
        means = np.where(excess == excess.min(), distances.mean(axis=0), -np.inf)
        return int(np.argmax(means >= means.max() - TIE))

    def excess(self, density: np.ndarray) -> np.ndarray:
        """How far a mean density lies outside the bounds."""
        return np.asarray(np.abs(density - density.clip(self.min_density, self.max_density)))

    def distances(self, pathways: Sequence[np.ndarray], is_case: np.ndarray) -> np.ndarray:
        """Each pathway's distance under these labels, at the threshold that they lead to."""
        thresholds, sizes = self.thresholds, [own.shape[1] for own in pathways]
        curves = np.zeros((len(pathways), len(thresholds), 3))
        # Small pathways go first. A threshold drops out once the rest, which cost most, could not
        # make up its lag even if they were as distant as any two graphs can be.
        is_plain = self.distance is None and not self.uses_densities
        most = [spectra.ceiling(size, self.width) if is_plain else np.inf for size in sizes]
        order, alive = np.argsort(sizes, kind="stable").tolist(), np.ones(len(thresholds), bool)
        totals, to_come = np.zeros(len(thresholds)), np.cumsum(np.take(most, order[::-1]))[::-1]
        for row, reach in zip(order, to_come, strict=True):
            alive &= totals + reach >= totals.max() - TIE * len(pathways)
            pair = self.networks(pathways[row], is_case)
            curves[row, alive] = self.curves(pair, thresholds[alive], self.uses_densities)
            totals += curves[row, :, 0]
        return curves[:, self.choose(curves), 0]


def within_classes(values: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """Standardised in each class, so that a shuffle cannot turn a shift into a correlation."""
    result = np.empty(values.shape)
    for members in is_case, ~is_case:
        result[members] = standardised(values[members])
    return result


def shuffles(
    is_case: np.ndarray, subjects: np.ndarray | None, count: int, seed: int
) -> list[np.ndarray]:
    """Labels under the null. Only subjects with as many samples swap, which keeps class sizes."""
    rng = np.random.default_rng(seed)
    sizes = np.ones(len(is_case)) if subjects is None else np.bincount(subjects)[subjects]
    labels = np.tile(is_case, (count, 1))
    for size in np.unique(sizes):
        alike = sizes == size
        own = None if subjects is None else subjects[alike]
        for row in labels:
            row[alike] = shuffled_labels(is_case[alike], own, rng)
    return list(labels)


def _checked_network(infer: Inference, values: np.ndarray) -> np.ndarray:
    weights, nodes = np.array(infer(values), float, order="C"), values.shape[1]
    if weights.shape == (nodes, nodes):
        np.fill_diagonal(weights, 0)
        if (weights >= 0).all() and weights.max() <= 1 + TIE and np.allclose(weights, weights.T):
            return np.ascontiguousarray((weights + weights.T) / 2)
    raise InputError(
        f"For (samples, {nodes}) values, the inference function must return a symmetric "
        f"({nodes}, {nodes}) array of weights from 0 to 1."
    )
