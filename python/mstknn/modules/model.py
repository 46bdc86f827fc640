"""What a module is: members that share one factor. A free node is a random direction."""

from dataclasses import dataclass

import numpy as np

from mstknn import _modules
from mstknn.modules.space import Space
from mstknn.modules.vectors import signs_of

MIN_SIZE = 3
SHORTLIST = 6  # A node is weighed only for this many modules, those that it correlates with most.
MIN_FREE_SHARE = 0.05  # Being free stays possible even where no node is.
_MIN_COST = 10  # Nats. A group of all nodes is named for nothing, and must still beat chance.
_PRIOR_MEMBERS = 4  # A module's spread counts that of pure sampling error as this many members.


def mean_correlation(sizes: np.ndarray, squares: np.ndarray, space: Space) -> np.ndarray:
    """Between the members of groups, from the squared lengths of their sums."""
    return np.clip((squares - sizes) / np.maximum(sizes * (sizes - 1.0), 1), 1e-6, space.ceiling)


def attenuation(sizes: np.ndarray, within: np.ndarray) -> np.ndarray:
    """The correlation of groups' sums with their factors. The members' noise keeps it below 1."""
    return np.sqrt(sizes * within / (1 + (sizes - 1) * within))


def likelihood(sizes: np.ndarray, squares: np.ndarray, space: Space) -> np.ndarray:
    """The log-likelihood that groups gain by sharing one factor (Giada and Marsili 2001)."""
    r, others = mean_correlation(sizes, squares, space), np.maximum(sizes - 1.0, 0)
    return -(space.counted - 1) / 2 * (np.log1p(others * r) + others * np.log1p(-r))


def naming_cost(sizes: np.ndarray, among: float | np.ndarray, space: Space) -> np.ndarray:
    """The nats that it takes to say which of so many are a group's members, and their signs."""
    sizes = np.maximum(sizes, 1.0)
    cost = sizes * np.log(among / sizes) + (not space.signed) * (sizes - 1) * np.log(2)
    return np.maximum(cost, _MIN_COST)


def gain(
    sizes: np.ndarray, squares: np.ndarray, among: float | np.ndarray, space: Space
) -> np.ndarray:
    """The nats by which groups shorten a description of the data."""
    return space.trust * likelihood(sizes, squares, space) - naming_cost(sizes, among, space)


def evidence(correlations: np.ndarray, space: Space) -> np.ndarray:
    """How much rarer than 0 a correlation is by chance, in nats."""
    return -(space.counted - 2) / 2 * np.log1p(-np.square(correlations))


def strengths(correlations: np.ndarray, space: Space) -> np.ndarray:
    """Correlations as they count towards membership."""
    return np.clip(correlations if space.signed else np.abs(correlations), 0, space.ceiling**0.5)


def without_self(correlations: np.ndarray, weights: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """From correlations with sums, to those with the sums less the vectors' own weighted parts."""
    products = correlations * np.sqrt(squares)
    rest = squares - 2 * products * weights + np.square(weights)
    return (products - weights) / np.sqrt(np.maximum(rest, 1e-3 * squares + 1e-30))


@dataclass(frozen=True)
class Model:
    """Modules as a mixture. Fisher's z of a member's correlation with its centre is normal."""

    centres: np.ndarray
    sizes: np.ndarray
    examples: np.ndarray  # How many members the rest is taken from.
    means: np.ndarray  # Of z.
    variances: np.ndarray

    @staticmethod
    def of(centres: np.ndarray, labels: np.ndarray, own: np.ndarray, space: Space) -> "Model":
        """From members' modules, and their correlations with the rest of those."""
        z = np.arctanh(strengths(own, space))
        sizes = np.bincount(labels, minlength=len(centres))
        means = np.bincount(labels, z, len(centres)) / np.maximum(sizes, 1)
        spread = np.bincount(labels, np.square(z - means[labels]), len(centres))
        sampling = 1 / (space.counted - 2)
        variances = (spread + _PRIOR_MEMBERS * sampling) / (sizes + _PRIOR_MEMBERS - 1)
        return Model(centres, sizes, sizes, means, np.maximum(variances, 0.7 * sampling))

    @staticmethod
    def joined(models: "list[Model]") -> "Model":
        return Model(*map(np.concatenate, zip(*(vars(m).values() for m in models), strict=True)))

    @property
    def purity(self) -> np.ndarray:
        """The centres' correlations with their factors, or a little less."""
        return attenuation(self.examples, np.square(np.tanh(self.means)))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Model":
        return Model(*(column[chosen] for column in vars(self).values()))

    def odds(self, lists: np.ndarray, strength: np.ndarray, among: int, space: Space) -> np.ndarray:
        """The log odds of belonging to each listed module against being free, among so many nodes.

        A node that is closer than a module's usual member is not held to be unlike them.
        """
        free = max(among - float(self.sizes.sum()), MIN_FREE_SHARE * among)
        with np.errstate(divide="ignore"):
            prior = np.log(self.sizes * (self.sizes >= MIN_SIZE) / free / (2 - space.signed))
        prior -= np.log(self.variances * (space.counted - 2)) / 2
        prior, means, scales = np.array([prior, self.means, 0.5 / self.variances], np.float32)[
            :, lists
        ]
        shortfall = np.minimum(np.arctanh(strength) - means, 0)
        return evidence(strength, space) + prior - np.square(shortfall) * scales

    def assign(
        self, vectors: np.ndarray, among: int, space: Space
    ) -> tuple[np.ndarray, np.ndarray]:
        """The module, or -1, and the sign of vectors that took no part in fitting."""
        lists = shortlists(vectors, self.centres, space)
        correlations = _modules.correlate(vectors, self.centres, lists, 1)
        odds = self.odds(lists, strengths(correlations, space), among, space)
        return likeliest(lists, correlations, odds, space)


def shortlists(
    vectors: np.ndarray, centres: np.ndarray, space: Space, threads: int = 1
) -> np.ndarray:
    """The modules that each vector could belong to."""
    length = min(SHORTLIST, len(centres))
    return _modules.nearest(vectors, centres, not space.signed, length, threads)


def likeliest(
    lists: np.ndarray, correlations: np.ndarray, odds: np.ndarray, space: Space
) -> tuple[np.ndarray, np.ndarray]:
    """Each vector's module, or -1, and its sign there."""
    best = np.arange(len(lists)), odds.argmax(axis=1)
    belongs = (odds[best] > 0) & (correlations[best] != 0)
    return np.where(belongs, lists[best], -1), signs_of(correlations[best], space.signed)
