"""Whether new values resemble those of training, and how to make them.

Values are samples by the model's features, with NaN for gaps. Units are standard deviations of
the training samples.
"""

import warnings

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn.signatures.model import Model
from mstknn.signatures.pairs.rules import differences

FAR_SAMPLE = 3  # The median value of a like sample lies within 0.7.
_FAR_COHORT = 0.4  # Between very large cohorts. Smaller ones also differ by chance:
_CHANCE = 2  # so many standard errors are allowed besides.
_LEAST_TO_RECALIBRATE = 10  # The mean of ten is still off by a third of a standard deviation.


def distances(values: np.ndarray, model: Model) -> np.ndarray:
    """Each sample's median gap from the means of the nearest training class.

    Whole pairs do not feel a shift of all of a sample's values, so they go by their differences.
    """
    views = _views(values, np.array(model.class_means or [model.means]), model)
    gaps = [abs(own[:, None] - centres) for own, centres in views]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # All may be absent.
        medians = [np.nanmedian(own, axis=2).min(axis=1) for own in gaps]
    return np.where(np.isnan(views[-1][0]).any(axis=1), medians[0], medians[-1])


def is_far(values: np.ndarray, model: Model) -> bool:
    """Whether the cohort's means lie where no mix of the training classes would put them.

    A shift of every row counts even for pairs. It is the mark of another platform, whose offsets
    can make a few pairs look just as if every sample were of one class.
    """
    like = distances(values, model) <= FAR_SAMPLE
    if 2 * like.sum() < len(like):
        return True
    # A model that kept no means of its classes is taken to have them far apart, along its weights.
    reach = 1.5 * np.sign(model.weights or 0) * np.array(model.spreads)
    centres = np.array(model.class_means or [model.means - reach, model.means + reach])
    bound = _FAR_COHORT + _CHANCE * np.sqrt(1 / like.sum() + 1 / max(len(model.samples), 1))
    views = _views(values[like], centres, model)
    return any(_gap(pd.DataFrame(own).mean().to_numpy(), known) > bound for own, known in views)


def _gap(means: np.ndarray, centres: np.ndarray) -> float:
    """The root mean square gap from the mix of the centres that comes closest, or nearly so."""
    if not (found := ~np.isnan(means)).any():
        return 0
    means, centres = means[found], centres[:, found]
    shares = np.linalg.lstsq((centres[1:] - centres[0]).T, means - centres[0], rcond=None)[0]
    shares = np.r_[1 - shares.sum(), shares].clip(0)
    return float(np.sqrt(np.mean((means - shares @ centres / shares.sum()) ** 2)))


def recalibrated(values: np.ndarray, model: Model) -> np.ndarray:
    """Each feature with the mean and spread that it had in training. A constant one is lost."""
    if len(values) < _LEAST_TO_RECALIBRATE:
        raise InputError(
            f"`recalibrate` learns the scale from the new samples, so it needs at least "
            f"{_LEAST_TO_RECALIBRATE}, and there are {len(values)}. Give the whole cohort."
        )
    frame = pd.DataFrame(values)
    standard = (frame - frame.mean()) / frame.std(ddof=0).where(frame.max() > frame.min())
    return np.asarray(standard.to_numpy() * model.spreads + model.means)


def _views(values: np.ndarray, centres: np.ndarray, model: Model) -> list[list[np.ndarray]]:
    """The values and the centres in standard units: of the features, and then of any pairs."""
    views = [[own / model.spreads for own in (values, centres)]]
    if weights := [rule.weight for rule in model.rules]:
        views.append([differences(own, model.rules) * weights for own in (values, centres)])
    return views
