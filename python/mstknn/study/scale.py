"""The scale of a study's values, and how it is judged when nobody states it."""

from enum import StrEnum

import numpy as np

from mstknn.io.expression.rows import BLOCK_VALUES, Rows

_LARGEST_LOG = 64  # Log2 intensities from mass spectrometry reach 45.
_LARGEST_OTHER_LOG = 11.5  # Natural and decimal logs of array intensities and of CPM stay below.
_CENTRED_SHARE = 0.25  # Log-ratios and z-scores have at least this share of negative values.
_SAMPLED_PARTS = 16


class Scale(StrEnum):
    """What the values of a matrix are."""

    COUNTS = "counts"
    LINEAR = "linear"
    LOG2 = "log2"
    LOG10 = "log10"
    LN = "ln"
    LOG = "log"  # To a base that the values do not show.
    UNCLEAR = "unclear"

    @property
    def is_log(self) -> bool:
        return self in (Scale.LOG2, Scale.LOG10, Scale.LN, Scale.LOG)

    @property
    def has_base(self) -> bool:
        """Whether the values can be turned into linear ones, and so into fold changes."""
        return self not in (Scale.LOG, Scale.UNCLEAR)

    @property
    def to_log2(self) -> float:
        """The factor that turns decimal or natural logs into log2, and 1 for any other scale."""
        return {Scale.LOG10: np.log2(10), Scale.LN: 1 / np.log(2)}.get(self, 1.0)

    @property
    def spoken(self) -> str:
        words = {
            Scale.LN: "natural logs",
            Scale.LOG: "logs to an unknown base",
            Scale.UNCLEAR: "neither linear values nor logs",
        }
        return words.get(self, self.value)


def judge_scale(rows: Rows) -> Scale:
    """The scale, from a sample of the rows.

    Small values are judged by their shape, so linear values are linear in any unit.
    """
    sample = _sampled(rows)
    values = sample[np.isfinite(sample)]
    if not len(values):
        return Scale.LINEAR
    logs = Scale.LOG2 if _LARGEST_OTHER_LOG < values.max() <= _LARGEST_LOG else Scale.LOG
    if np.array_equal(values, np.rint(values)):
        is_counts = values.min() >= 0 and np.gcd.reduce(values.clip(0, 2**62).astype(np.int64)) == 1
        return Scale.COUNTS if is_counts else Scale.LINEAR
    if _is_centred(values):
        return logs
    if _are_estimated_counts(values):
        return Scale.COUNTS
    if values.max() > _LARGEST_LOG or (values.min() >= 0 and values.max() <= 1):
        return Scale.LINEAR

    positive = values[values > 0]
    skew, growth = _skew(positive), _growth_of_spread(sample)
    skew_of_logs = _skew(np.log(positive))  # Logs above a floor lean right even when logged again.
    is_lognormal = skew > max(1, 2 * abs(skew_of_logs))
    if is_lognormal and skew > 3:
        return Scale.LINEAR
    if growth > 0.75 and skew_of_logs < 0.5:
        # The spread of logs grows too where cohorts of different platforms stand side by side.
        return Scale.LINEAR if skew > 1 or skew_of_logs > -0.5 else Scale.UNCLEAR
    if is_lognormal and values.min() > 0:
        return Scale.LINEAR if np.log(positive).std() > 0.45 else logs
    if skew > 3:
        return Scale.UNCLEAR
    return logs


def is_centred(rows: Rows) -> bool:
    """Whether the values lie about zero, as log-ratios and z-scores do."""
    return _is_centred(_sampled(rows))


def _is_centred(values: np.ndarray) -> bool:
    return bool(np.count_nonzero(values < 0) > _CENTRED_SHARE * values.size)


def _are_estimated_counts(values: np.ndarray) -> bool:
    """RSEM and Salmon split only the reads that fit several genes, so many counts stay whole."""
    small = values[(values > 1) & (values < 10)]
    whole = small[small % 1 == 0]
    is_wide = values.min() == 0 and values.max() > _LARGEST_LOG
    return bool(is_wide and len(np.unique(whole)) >= 4 and len(whole) > 0.3 * len(small))


def log_of_two(rows: Rows) -> float | None:
    """If the values are log(1 + count), to any base and never scaled: that for a count of 1."""
    least = np.unique(_sampled(rows))[:4]
    if len(least) == 4 and np.allclose(least, least[1] * np.log2([1, 2, 3, 4]), 0.02, 0):
        return float(least[1])
    return None


def small_value(rows: Rows) -> float:
    """A pseudocount to advise: 1, or a lower power of ten for values in small units."""
    values = _sampled(rows)
    positive = values[np.isfinite(values) & (values > 0)]
    low = np.quantile(positive, 0.1) if len(positive) else 1
    return float(min(1, 10 ** np.floor(np.log10(low))))


def _sampled(rows: Rows) -> np.ndarray:
    """All rows of a small matrix, or evenly spaced runs of them."""
    height, width = rows.shape
    wanted = max(2 * BLOCK_VALUES // width, 2)
    if height <= wanted:
        return rows.read(0, height)
    run = max(wanted // _SAMPLED_PARTS, 1)
    starts = np.linspace(0, height - run, wanted // run).astype(int)
    return np.concatenate([rows.read(start, start + run) for start in starts])


def _skew(values: np.ndarray) -> float:
    centred = values - values.mean()
    return float((centred * centred * centred).mean() / max(centred.std() ** 3, 1e-300))


def _growth_of_spread(rows: np.ndarray) -> float:
    """The power of its mean with which a bright row's spread grows; 0 if there is no clear link.

    That is about 1 for linear values, whose noise is a share of their size, and 0 for logs.
    """
    rows = rows[np.isfinite(rows).all(axis=1)]
    rows = rows[(rows > 0).all(axis=1) & (rows.min(axis=1) < rows.max(axis=1))]
    means, spreads = np.log(rows.mean(axis=1)), np.log(rows.std(axis=1))
    if len(rows) < 5 or means.std() < 0.25:  # Among rows of one level, any effect sets the slope.
        return 0.0
    if len(rows) > 100:  # In dim rows log(1 + x) is nearly x, so they cannot tell.
        bright = means >= np.median(means)
        means, spreads = means[bright], spreads[bright]
    if not means.std() or not spreads.std():
        return 0.0
    correlation = np.corrcoef(means, spreads)[0, 1]
    if correlation < 0.5 or correlation**2 * (len(means) - 2) < 16 * (1 - correlation**2):
        return 0.0
    return float(correlation * spreads.std() / means.std())
