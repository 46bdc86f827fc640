"""What a gene's value says of a sample's class, and the activity of a set of genes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mstknn import _subnetworks

_LEAST_DEVIATION = 1e-3  # Of a class, as a share of the gene's overall deviation.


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
        cls, profiles: np.ndarray, is_case: np.ndarray, standardise: bool = False
    ) -> "LikelihoodRatios":
        least = _LEAST_DEVIATION * Scaling.fit(profiles).deviation
        control, case = (
            Scaling(
                group.mean(axis=1, keepdims=True),
                np.maximum(group.std(axis=1, ddof=1, keepdims=True), least),
            )
            for group in (profiles[:, ~is_case], profiles[:, is_case])
        )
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
