"""Hazard ratios, concordance and Kaplan-Meier curves. `event` is 1, or 0 for a censored time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mstknn.stats.statistics import widening

_CELLS = 1 << 18  # Rows are fitted in batches of this many values, which stay in the cache.
_MOST_STEPS, _LONGEST_STEP = 30, 1.0  # Steps are in standard deviations.
NORMAL_95 = 1.959963984540054


def hazard_ratios(
    values: np.ndarray,
    time: ArrayLike,
    event: ArrayLike,
    covariates: np.ndarray | None = None,
    strata: np.ndarray | None = None,
    subjects: np.ndarray | None = None,
) -> np.ndarray:
    """(rows, 3): each row's hazard ratio for one unit, and the ends of its 95% interval.

    Each row has a Cox model of its own, with Efron's rule for ties, as in R's coxph. `covariates`
    are independent rows. All three are NaN if the row orders the events perfectly, or is constant.
    The samples of one of the `subjects` narrow the interval no more than one sample would.

    The models are fitted together: statsmodels takes 96 ms for each on 614 samples, and a screen
    lists up to 10,000.
    """
    values = np.atleast_2d(values)
    risks = _RiskSets(np.asarray(time), np.asarray(event, bool), strata)
    others = _standardised(values[:0] if covariates is None else covariates)[:, risks.order]
    step = _CELLS // (values.shape[1] * (1 + len(others))) + 1
    fits = np.empty((len(values), 2))
    for start in range(0, len(values), step):
        rows = _standardised(values[start : start + step])[:, None, risks.order]
        shared = np.broadcast_to(others, (len(rows), *others.shape))
        fits[start : start + step] = risks.fit(np.concatenate([rows, shared], axis=1))
    with np.errstate(all="ignore"):
        slope, error = (fits / values.std(axis=1, keepdims=True)).T
        error = error * widening(subjects)
        return np.exp(slope[:, None] + error[:, None] * np.array([0, -NORMAL_95, NORMAL_95]))


def concordance(
    values: np.ndarray, time: ArrayLike, event: ArrayLike, strata: np.ndarray | None = None
) -> np.ndarray:
    """Harrell's C for each row: of two samples, the chance that the higher has the event first.

    Equal values count half. Samples are compared only within their stratum. It is NaN if no two
    are known to differ in their time.
    """
    risks = _RiskSets(np.asarray(time), np.asarray(event, bool), strata)
    columns = np.ascontiguousarray(np.moveaxis(np.asarray(values)[..., risks.order], -1, 0))
    balance = np.zeros(columns.shape[1:])
    for place, start, stop in zip(risks.events, risks.start, risks.first_tied, strict=True):
        outliving = columns[start:stop]
        balance += (outliving < columns[place]).sum(axis=0, dtype=np.int32)
        balance -= (outliving > columns[place]).sum(axis=0, dtype=np.int32)
    return 0.5 + balance / (2 * (risks.first_tied - risks.start).sum() or np.nan)


@dataclass(frozen=True)
class Concordance:
    """Harrell's C of one score, with what its standard error is made of."""

    value: float
    # How much each sample moves the value. The sum of their squares is its variance.
    influence: np.ndarray
    chance_variance: float  # The variance that a random score would have.


def concordance_of(
    score: np.ndarray, time: ArrayLike, event: ArrayLike, strata: np.ndarray | None = None
) -> Concordance:
    """Samples are compared only within their stratum. The error is that of R's `concordance`.

    With the cases as events and one time for all, this is the AUC with DeLong's error.
    """
    risks = _RiskSets(np.asarray(time), np.asarray(event, bool), strata)
    score = score[risks.order]
    agreeing, as_earlier, as_later = np.zeros((3, len(score)))
    for start, first, stop in set(zip(risks.start, risks.first_tied, risks.stop, strict=True)):
        earlier, later = slice(first, stop), slice(start, first)
        agreeing[earlier] += _count_below(score[earlier], score[later])
        agreeing[later] += _count_below(-score[later], -score[earlier])
        as_earlier[earlier] += first - start
        as_later[later] += stop - first
    pairs = as_earlier.sum() or np.nan
    value = agreeing.sum() / (2 * pairs)
    influence = (agreeing - value * (as_earlier + as_later)) / pairs
    chance_variance = np.square(as_earlier - as_later).sum() / (12 * pairs**2)
    return Concordance(float(value), influence[np.argsort(risks.order)], float(chance_variance))


def _count_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many of the others lie below each value, equal ones counting half."""
    others = np.sort(others)
    return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / 2


@dataclass(frozen=True)
class Curve:
    """The share that is free of the event from each time on, with its 95% interval."""

    times: np.ndarray  # From 0, ascending.
    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


def kaplan_meier(time: ArrayLike, event: ArrayLike) -> Curve:
    """The interval is Greenwood's on the log-log scale, and NaN where the share is 0 or 1."""
    times, places, leaving = np.unique(time, return_inverse=True, return_counts=True)
    events, at_risk = np.bincount(places, np.asarray(event, bool)), leaving[::-1].cumsum()[::-1]
    share = np.r_[1, np.cumprod(1 - events / at_risk)]
    with np.errstate(divide="ignore", invalid="ignore"):
        variance_of_log = np.r_[0, np.cumsum(events / (at_risk * (at_risk - events)))]
        factor = np.exp(NORMAL_95 * np.sqrt(variance_of_log) / -np.log(share))
        inner = np.where((share > 0) & (share < 1), share, np.nan)
    return Curve(np.r_[0, times], share, inner**factor, inner ** (1 / factor))


def _inverted(matrices: np.ndarray) -> np.ndarray:
    """The pseudo-inverses of symmetric matrices. Those of one number need no decomposition."""
    if matrices.shape[-1] == 1:
        return np.where(matrices != 0, 1 / matrices, 0)
    return np.linalg.pinv(matrices, 1e-12, hermitian=True)


def _standardised(rows: np.ndarray) -> np.ndarray:
    spread = rows.std(axis=1, keepdims=True)
    return (rows - rows.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1)


class _RiskSets:
    """Samples by stratum and then latest first, so that those at risk of an event are a range."""

    def __init__(self, time: np.ndarray, event: np.ndarray, strata: np.ndarray | None) -> None:
        strata = np.zeros(len(time)) if strata is None else strata
        self.order = np.lexsort((event, -time, strata))
        keys = np.c_[strata, time, event][self.order]
        runs = np.r_[0, (keys[1:] != keys[:-1]).any(axis=1).cumsum()]
        self.events = np.flatnonzero(event[self.order])
        self.start = keys[:, 0].searchsorted(keys[self.events, 0])
        self.first_tied = runs.searchsorted(runs[self.events])
        self.stop = runs.searchsorted(runs[self.events], "right")

    def fit(self, x: np.ndarray) -> np.ndarray:
        """Newton's method on (models, terms, samples). Gives the first term's slope and error."""
        from scipy.sparse import csr_array

        # What is at risk of each event, from running sums. Of d tied events, the k-th lacks k / d.
        count, gone = len(self.events), self.events - self.first_tied
        gone = gone / (self.stop - self.first_tied)
        ends = np.tile(np.arange(count), 3), np.r_[self.stop, self.first_tied, self.start]
        at_risk = csr_array((np.r_[1 - gone, gone, -np.ones(count)], ends), (count, x.shape[2] + 1))
        at_risk = at_risk[:, 1:]

        def sums(terms: np.ndarray) -> np.ndarray:
            running = terms.cumsum(axis=-1).reshape(-1, terms.shape[-1])
            return np.asarray(running @ at_risk.T).reshape(*terms.shape[:-1], count)

        slopes, fits = np.zeros(x.shape[:2]), np.full((len(x), 2), np.nan)
        active = np.arange(len(x))
        for _ in range(_MOST_STEPS):
            with np.errstate(all="ignore"):
                weights = np.exp(slopes[:, None] @ x)
                totals = sums(weights)
                means = sums(weights * x) / totals
                hazards = ((1 / totals[:, 0]) @ at_risk)[:, ::-1].cumsum(axis=1)[:, None, ::-1]
                information = (x * weights * hazards) @ x.swapaxes(1, 2)
                information = np.nan_to_num(information - means @ means.swapaxes(1, 2))
                gradient = (x[..., self.events] - means).sum(axis=2, keepdims=True)
                inverse = _inverted(information)
                steps = (inverse @ gradient)[..., 0]
                errors = np.sqrt(inverse[:, 0, 0])
            slopes += steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True), _LONGEST_STEP)
            done = ~(np.abs(steps[:, 0]) > 1e-7) & (gradient[:, :, 0] * steps < 1e-8).all(axis=1)
            found = done & (errors > 0) & (errors < 1e3)
            fits[active[found]] = np.c_[slopes[:, 0], errors][found]
            x, slopes, active = x[~done], slopes[~done], active[~done]
            if not len(active):
                break
        return fits
