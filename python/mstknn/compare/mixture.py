"""CLICK's model of correlations: a Gaussian for mates, which share a cluster, and another."""

from dataclasses import dataclass

import numpy as np

BINS = 1024
CENTRES = (np.arange(BINS) + 0.5) * 2 / BINS - 1  # The correlation that each bin stands for.
_STARTING_SHARES = (0.001, 0.01, 0.1, 0.4)
_LEAST_SPREAD = 0.02
_MOST_ROUNDS, _SETTLED = 1000, 1e-8


@dataclass(frozen=True)
class Mixture:
    """Each field holds the value for non-mates and then for mates.

    If `absolute`, a correlation counts with either sign, so each Gaussian has a mirror image.
    """

    shares: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    absolute: bool

    def log_densities(self) -> np.ndarray:
        """(2, BINS), times the shares, without mirror images, and up to a constant."""
        scaled = (CENTRES - self.means[:, None]) / self.spreads[:, None]
        return np.log(self.shares / self.spreads)[:, None] - scaled**2 / 2

    def folded(self, densities: np.ndarray) -> np.ndarray:
        return np.logaddexp(densities, densities[..., ::-1]) if self.absolute else densities

    def weights(self, homogeneity: float) -> np.ndarray:
        """The log odds that a pair in each bin are mates, moved so that mates have that mean.

        Gaussians of unequal spread cross twice, which would make duplicates look unrelated, or
        opposites related. So the odds are never let fall as the correlation rises.
        """
        others, mates = self.folded(self.log_densities())
        odds, turn = mates - others, min(int(CENTRES.searchsorted(self.means[0])), BINS - 1)
        odds[turn:] = np.maximum.accumulate(odds[turn:])
        odds[turn::-1] = np.minimum.accumulate(odds[turn::-1])
        r = np.abs(CENTRES) if self.absolute else CENTRES
        return np.interp(r + self.means[1] - homogeneity, CENTRES, odds)


def fit_mixture(counts: np.ndarray, absolute: bool) -> Mixture:
    """Expectation-maximisation on a histogram, from several starts. The likeliest fit wins."""
    mass = counts / counts.sum()
    if absolute:
        mass = (mass + mass[::-1]) / 2
    above = (1 - mass.cumsum()) * (1 + absolute)
    fits = []
    for share in _STARTING_SHARES:
        mates = (above < share) & ((CENTRES > 0) | (not absolute))
        others = ~(mates | mates[::-1]) if absolute else ~mates
        fits.append(_climb(mass, np.array([others, mates * (1 + absolute)]), absolute))
    return max(fits, key=lambda fit: fit[0])[1]


def _climb(mass: np.ndarray, belonging: np.ndarray, absolute: bool) -> tuple[float, Mixture]:
    likelihood = -np.inf
    for _ in range(_MOST_ROUNDS):
        weighted = belonging * mass + 1e-300
        shares = weighted.sum(axis=1)
        means = weighted @ CENTRES / shares
        variances = (weighted * (CENTRES - means[:, None]) ** 2).sum(axis=1) / shares
        mixture = Mixture(shares, means, np.sqrt(variances).clip(_LEAST_SPREAD), absolute)
        densities = mixture.log_densities()
        total = mixture.folded(np.logaddexp(*densities))
        belonging = np.exp(densities - total) * (1 + absolute)
        last, likelihood = likelihood, mass @ total
        if likelihood - last < _SETTLED:
            break
    if means[0] > means[1]:
        mixture = Mixture(shares[::-1], means[::-1], mixture.spreads[::-1], absolute)
    return likelihood, mixture
