"""The scale of a study's values, and how it is judged when nobody states it."""

from enum import StrEnum

import numpy as np

from mstknn._support.messages import InputError
from mstknn.io.expression.rows import BLOCK_VALUES, Rows, blocks, per_row

_LARGEST_LOG = 64  # Log2 intensities from mass spectrometry reach 45.
_CENTRED_SHARE = 0.25  # Log-ratios and z-scores have at least this share of negative values.
_SAMPLED_PARTS, _SUMMED_SAMPLES = 16, 30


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
    sample = sampled(rows)
    values = sample[np.isfinite(sample)]
    if not len(values):
        return Scale.LINEAR
    if np.array_equal(values, np.rint(values)):
        is_counts = values.min() >= 0 and np.gcd.reduce(values.clip(0, 2**62).astype(np.int64)) == 1
        return Scale.COUNTS if is_counts else Scale.LINEAR
    if is_centred(values):  # Intensities less their background may be negative as often.
        return Scale.LOG if np.quantile(values, 0.75) <= _LARGEST_LOG else Scale.LINEAR
    if _are_estimated_counts(values):
        return Scale.COUNTS
    if values.max() > _LARGEST_LOG or (values.min() >= 0 and values.max() <= 1):
        return Scale.LINEAR

    if values.min() == 0 and (scale := _base_of_scaled_counts(rows)):
        return scale
    positive = values[values > 0]
    logs = Scale.LOG2 if _span_log2_of_arrays(positive) else Scale.LOG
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


def is_centred(values: np.ndarray) -> bool:
    """Whether the values lie about zero, as log-ratios and z-scores do."""
    return bool(np.count_nonzero(values < 0) > _CENTRED_SHARE * values.size)


def _base_of_scaled_counts(rows: Rows) -> Scale | None:
    """For log(1 + CPM) and the like: the one base that gives the samples equal totals again."""
    bases = [Scale.LOG2, Scale.LN, Scale.LOG10]
    factors = np.array([base.to_log2 for base in bases])[:, None, None]
    totals = sum(
        np.nansum(np.exp2(factors * block[:, :_SUMMED_SAMPLES]) - 1, axis=1)
        for _, block in blocks(rows)
    )
    spreads = np.ptp(totals, axis=1) / np.mean(totals, axis=1).clip(1e-300)
    best, second, _ = np.argsort(spreads)
    return bases[best] if spreads[best] < min(0.01, spreads[second] / 5) else None


def _span_log2_of_arrays(logs: np.ndarray) -> bool:
    """Whether logs lie where those of arrays and of counts do to base 2, and to no other.

    Their natural logs stay lower. Logs of mass spectra lie higher, to either base.
    """
    middle, high, highest = np.quantile(logs, [0.5, 0.99, 1])
    return bool(middle < 11.5 and high > 10.5 and 13 < highest < 22)


def _are_estimated_counts(values: np.ndarray) -> bool:
    """RSEM and Salmon split only the reads that fit several genes, so many counts stay whole."""
    small = values[(values > 1) & (values < 10)]
    whole = small[small % 1 == 0]
    is_wide = values.min() == 0 and values.max() > _LARGEST_LOG
    return bool(is_wide and len(np.unique(whole)) >= 4 and len(whole) > 0.3 * len(small))


def small_value(rows: Rows) -> float:
    """A pseudocount to advise: 1, or a lower power of ten for values in small units."""
    values = sampled(rows)
    positive = values[np.isfinite(values) & (values > 0)]
    low = np.quantile(positive, 0.1) if len(positive) else 1
    return float(min(1, 10 ** np.floor(np.log10(low))))


def lowest_values(rows: Rows) -> tuple[float, float]:
    """The least finite value, and the least positive one."""
    lowest, lowest_positive = np.inf, np.inf
    for _, block in blocks(rows):
        lowest = block.min(where=np.isfinite(block), initial=lowest)
        lowest_positive = block.min(where=block > 0, initial=lowest_positive)
    return float(lowest), float(lowest_positive)


def check_zeros(rows: Rows, source: str, other_way: str) -> None:
    """Stop if zeros would cost over a tenth of the ratios."""
    # Row j divides the j rows before it, and a row of zeros makes its own ratios constant.
    divides = per_row(rows, lambda block: block.all(axis=1), bool)
    divisible = per_row(rows, lambda block: block.any(axis=1), bool)
    kept = int((np.cumsum(divisible) - divisible)[divides].sum())
    pairs = len(divides) * (len(divides) - 1) // 2
    if 10 * (pairs - kept) > pairs:
        raise InputError(
            f"{np.count_nonzero(~divides):,} rows of {source} hold a zero, which would cost "
            f"{1 - kept / pairs:.0%} of the ratios. Add a small value to all, by "
            f"`pseudocount={small_value(rows):g}`{other_way}."
        )


def sampled(rows: Rows) -> np.ndarray:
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
