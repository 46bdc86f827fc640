"""Whether new values resemble those of training, and how to make them.

Values are samples by the model's features, with NaN for gaps. Units are standard deviations of
the training samples.
"""

import warnings

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn.signatures.accuracy import calls
from mstknn.signatures.model import Model
from mstknn.signatures.pairs import differences
from mstknn.study.outcome import Outcome

FAR_SAMPLE = 3  # The median value of a like sample lies within 0.7.
_FAR_COHORT = 0.4  # Between very large cohorts. Smaller ones also differ by chance:
_CHANCE = 2  # so many standard errors are allowed besides.
_WILD = 1.5  # A value so far beyond all of training may be a failed measurement.
_USUAL_REACH = 2.5  # From a class's mean to its extremes, for a model that kept no ranges.
_LEAST_TO_RECALIBRATE = 10  # The mean of ten is still off by a third of a standard deviation.
_OTHER_ODDS = 3  # A class whose odds differ by less from training's moves the threshold little.
_OTHER_UNIT = np.log2(10)  # Values ten times off are in another unit, and no mere other cohort.
_SHRUNKEN = 0.92  # Scores of the same mix on another platform keep about this much spread.


def levels(values: np.ndarray, floor: float) -> np.ndarray:
    """Each feature's mean over the training values that were not zeros."""
    is_measured = values > np.log2(1.5 * floor)
    return np.asarray((values * is_measured).sum(axis=0) / is_measured.sum(axis=0).clip(1))


def log_of_zero(logs: np.ndarray, model: Model, recalibrate: bool) -> float:
    """What stands for a zero: the floor of training, in the unit of these values."""
    if model.floor is None:
        return -np.inf
    gaps = logs - model.levels if model.levels else np.zeros(1)
    shift = np.median(gaps[np.isfinite(gaps)]) if np.isfinite(gaps).any() else 0
    if recalibrate or abs(shift) > _OTHER_UNIT:
        return float(np.log2(model.floor) + shift)
    return float(np.log2(model.floor))


def distances(values: np.ndarray, model: Model) -> np.ndarray:
    """Each sample's median gap from the means of the nearest training class.

    Whole pairs do not feel a shift of all of a sample's values, so they go by their differences.
    """
    views = _views(values, _centres(model), model)
    gaps = [abs(new[:, None] - centres) for new, centres in views]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # All may be absent.
        medians = [np.nanmedian(gap, axis=2).min(axis=1) for gap in gaps]
    return np.where(np.isnan(views[-1][0]).any(axis=1), medians[0], medians[-1])


def decisive_wild_values(values: np.ndarray, model: Model) -> np.ndarray:
    """Which values lie far outside all of training, in samples whose call hangs on them."""
    is_wild = _is_wild(values, model)
    without = model.scores(np.where(is_wild, np.nan, values))
    is_lost = np.isnan(without).reshape(len(values), -1).any(axis=1)
    hangs = is_lost | (calls(without) != calls(model.scores(values)))
    return is_wild & hangs[:, None]


def _is_wild(values: np.ndarray, model: Model) -> np.ndarray:
    centres, spreads = _centres(model), np.array(model.spreads)
    lowest = centres.min(axis=0) - _USUAL_REACH * spreads
    highest = centres.max(axis=0) + _USUAL_REACH * spreads
    if model.ranges:
        lowest, highest = np.transpose(model.ranges)

    def is_outside(shifted: np.ndarray) -> np.ndarray:
        return np.maximum(lowest - shifted, shifted - highest) > _WILD * spreads

    is_wild = is_outside(values)
    if model.rules:  # Pairs do not feel a shift of the whole sample.
        shifts = pd.DataFrame(values - model.means).median(axis=1).to_numpy()
        is_wild &= is_outside(values - shifts[:, None])
    return is_wild


def is_far(values: np.ndarray, model: Model) -> bool:
    """Whether the cohort's means lie where no mix of the training classes would put them.

    A shift of every row counts even for pairs. It is the mark of another platform, whose offsets
    can make a few pairs look just as if every sample were of one class.
    """
    like, is_wild = distances(values, model) <= FAR_SAMPLE, _is_wild(values, model)
    is_stray = is_wild & (is_wild.mean(axis=0) < 0.5)  # Failures in a few samples are no shift.
    values = np.where(is_stray, np.nan, values)
    if 2 * like.sum() < len(like):
        return True
    # A model that kept no means of its classes is taken to have them far apart, along its weights.
    reach = 1.5 * np.sign(model.weights or 0) * np.array(model.spreads)
    centres = np.array(model.class_means or [model.means - reach, model.means + reach])
    bound = _FAR_COHORT + _CHANCE * np.sqrt(1 / like.sum() + 1 / max(len(model.samples), 1))
    for new, known in _views(values[like], centres, model):
        means = pd.DataFrame(new).mean().to_numpy()
        if (found := ~np.isnan(means)).any():
            gaps = means[found] - _mix(means[found], known[:, found]) @ known[:, found]
            if np.sqrt(np.mean(gaps**2)) > bound:
                return True
    return False


def training_shares(model: Model) -> np.ndarray:
    """The share of each class in training."""
    return _mix(np.divide(model.means, model.spreads), _centres(model) / model.spreads)


def recalibrated(values: np.ndarray, model: Model, case_share: float | None = None) -> np.ndarray:
    """Each feature with the mean and spread that it had in training, or would at that share."""
    if len(values) < _LEAST_TO_RECALIBRATE:
        raise InputError(
            f"`recalibrate` learns the scale from the new samples, so it needs at least "
            f"{_LEAST_TO_RECALIBRATE}, and there are {len(values)}. Give the whole cohort."
        )
    means, variances = np.array(model.means), np.square(model.spreads)
    if case_share is not None and len(model.class_means) == 2:
        controls, cases = _centres(model)
        trained = training_shares(model)[1]
        means = controls + case_share * (cases - controls)
        change = case_share * (1 - case_share) - trained * (1 - trained)
        variances = np.maximum(variances + change * (cases - controls) ** 2, 0)
    return _standard_scores(values) * np.sqrt(variances) + means


def _standard_scores(values: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and standard deviation 1. A constant one becomes gaps."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # All may be absent.
        varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
        spreads = np.where(varies, np.nanstd(values, axis=0), np.nan)
        return np.asarray((values - np.nanmean(values, axis=0)) / spreads)


def why_other_mix(
    given: np.ndarray, scores: np.ndarray, found: np.ndarray, known: Outcome | None, model: Model
) -> str | None:
    """What speaks against the mix of training, by the best evidence that there is.

    `given` are the values before recalibration, `scores` those after it, and `found` marks the
    features that are measured. A risk is high or low within its cohort, so survival has no mix.
    """
    if model.survival or not model.class_means:
        return None
    if known is not None and known.classes and np.isnan(known.values).mean() <= 0.5:
        labels, evidence = known.values[~np.isnan(known.values)].astype(int), f"by {known.name}"
    elif not is_far(given, model):
        labels, evidence = calls(model.scores(given)), "by their values as given"
    elif _looks_like_one_class(scores, found, model):
        return "these scores spread no more than one class's do, which a poor transfer also causes"
    else:
        return None
    counts = np.bincount(labels, minlength=len(model.classes))
    if not _is_other_mix(counts, model):
        return None
    mix = (f"{counts[label]:,} with {model.spoken(n)}" for label, n in enumerate(model.classes))
    return f"{evidence} there are {', '.join(mix)}"


def _is_other_mix(counts: np.ndarray, model: Model) -> bool:
    """Whether some class is much rarer or commoner among these than in training, beyond chance."""
    expected = training_shares(model).clip(0.01, 0.99)
    shares = counts / counts.sum()
    errors = np.sqrt(expected * (1 - expected) / counts.sum())
    rises, falls = shares * (1 - expected), expected * (1 - shares)
    is_large = np.maximum(rises, falls) > _OTHER_ODDS * np.minimum(rises, falls)
    return bool((is_large & (abs(shares - expected) > _CHANCE * errors)).any())


def score_spreads(groups: list[np.ndarray], model: Model) -> list[float]:
    """The standard deviation of each group's scores, were it recalibrated by itself."""
    moved = (_standard_scores(values) * model.spreads + model.means for values in groups)
    return [float(np.nan_to_num(model.scores(values)).std()) for values in moved]


def _looks_like_one_class(scores: np.ndarray, found: np.ndarray, model: Model) -> bool:
    """Whether recalibrated scores spread as those of one training class did, and not of both.

    Classes make their features rise and fall together, which recalibration does not undo.
    """
    if not model.score_spreads:
        return False
    of_mix, *of_classes = model.score_spreads
    bound = min((of_mix + max(of_classes)) / 2, _SHRUNKEN * of_mix)
    return bool(scores.std() < bound * np.sqrt(model.retained(found)))


def _centres(model: Model) -> np.ndarray:
    return np.array(model.class_means or [model.means])


def _mix(means: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The shares of the centres whose mix comes closest to the means, or nearly so."""
    shares = np.linalg.lstsq((centres[1:] - centres[0]).T, means - centres[0], rcond=None)[0]
    shares = np.r_[1 - shares.sum(), shares].clip(0)
    return np.asarray(shares / shares.sum())


def _views(values: np.ndarray, centres: np.ndarray, model: Model) -> list[list[np.ndarray]]:
    """The values and the centres in standard units: of the features, and then of any pairs."""
    views = [[values / model.spreads, centres / model.spreads]]
    if weights := [rule.weight for rule in model.rules]:
        views.append([differences(rows, model.rules) * weights for rows in (values, centres)])
    return views
