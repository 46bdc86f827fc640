"""Chains of transforms such as "tmm,log2", and the depth of sequencing that some take out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mstknn._support.messages import InputError, mention, note
from mstknn.io.expression.rows import BLOCK_VALUES, ArrayRows, MappedRows, Rows, blocks, slices
from mstknn.stats.statistics import centred_ranks
from mstknn.study.scale import Scale, sampled
from mstknn.study.settings import transform_steps

DEPTH_STEPS = frozenset({"cpm", "tmm", "rarefy"})
UNDOING = {Scale.LOG2: "exp2", Scale.LOG10: "exp10", Scale.LN: "exp"}
_LIBRARY_ROWS = 20  # The totals of fewer rows say little of depth.
_TMM_VALUES = 16 * BLOCK_VALUES  # TMM ranks whole samples, and holds this many values of them.
_UNLOGGING: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "exp2": np.exp2,
    "exp10": lambda block: np.power(10.0, block),
    "exp": np.exp,
    "expm1": np.expm1,
}


def declared_scale(transform: str | None) -> Scale | None:
    """What a chain says of the values that it starts from, by undoing a log or by being none."""
    first = next(iter(transform_steps(transform)), None)
    declared = {step: scale for scale, step in UNDOING.items()}
    return (declared | {"expm1": Scale.LN, "none": Scale.LINEAR}).get(first or "")


def checked_chain(transform: str | None, scale: Scale, is_stated: bool, source: str) -> str | None:
    """The chain for values on that scale: logs are undone before they are scaled or logged."""
    if "rarefy" in transform_steps(transform) and scale != Scale.COUNTS:
        raise InputError(
            f"Only counts can be thinned by rarefy, and the values of {source} are taken as "
            f'{scale.spoken}. Give the counts, and `scale="counts"` if some are not whole.'
        )
    declared = declared_scale(transform)
    if declared and declared != scale and (declared.is_log or scale.is_log):
        raise InputError(
            f'`transform="{transform}"` is for {declared.spoken} values, and `scale` says that '
            f"those of {source} are {scale.spoken}. Leave one of the two out."
        )
    if declared or not transform or not scale.is_log:
        return transform
    if not is_stated:
        raise InputError(
            f"The values of {source} look logged already, and {transform_steps(transform)[0]} of "
            'logs means nothing. Say what they are, as by `scale="log2"`, or by `scale="linear"` '
            "if they are not logs."
        )
    return f"{UNDOING[scale]},{transform}"


def depths_of_counts(counts: Rows) -> np.ndarray | None:
    """Each sample's total, unless the even and the odd rows agree on those no more than by chance.

    A difference that half of all rows cannot show together is too slight to show in any one. Equal
    totals are given too if the rows agree, as they do where a few rows take more of the reads.
    """
    height, width = counts.shape
    if height < _LIBRARY_ROWS:
        return None
    sums, logs = np.zeros((2, 2, width))
    for _, block in blocks(counts):
        known = np.nan_to_num(block, posinf=0, neginf=0).clip(0)
        halves = known[::2], known[1::2]
        sums += [half.sum(axis=0) for half in halves]
        logs += [np.log1p(half).sum(axis=0) for half in halves]
    totals = sums.sum(axis=0).clip(1)
    # Sums show a slight difference best, and logs one that a few abundant rows would hide.
    agreement = np.fmax(_correlation(np.log1p(sums)), _correlation(logs))
    return totals if agreement > min(2.5 / np.sqrt(width), 0.7) else None


def are_equal(depths: np.ndarray) -> bool:
    """Whether the samples were thinned or scaled to one total, to within rounding."""
    return bool(depths.max() < 1.01 * depths.min())


def agreed_depths(totals: np.ndarray, library_sizes: np.ndarray) -> np.ndarray:
    """Relative depths as far as both measures agree. Rows that truly differ sway only one."""
    both = np.log([totals, library_sizes])
    both -= both.mean(axis=1, keepdims=True)
    return np.asarray(np.exp(np.median([*both, np.zeros(len(totals))], axis=0)))


def depths_before_scaling(rows: Rows, is_log: bool) -> np.ndarray | None:
    """The relative depths of counts that were scaled, as to CPM, and perhaps logged with 1 added.

    Where some values are zero, a sample's least other value is what one read became. Of any other
    measurements, the even and the odd rows hardly agree on that value.
    """
    values = sampled(rows)
    if len(values) < _LIBRARY_ROWS or (values < 0).any() or np.mean(values == 0) < 0.01:
        return None
    positive = np.where(values > 0, values, np.inf)
    least = np.array([positive[::2].min(axis=0), positive[1::2].min(axis=0)])
    if _correlation(np.log(least)) > 0.7:
        return 1 / (np.expm1(least) if is_log else least).min(axis=0)
    return None


def _correlation(two_rows: np.ndarray) -> float:
    """NaN if a row is constant. Its mean may be rounded, so its first value is taken off before."""
    if two_rows.shape[1] < 3:
        return np.nan
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.asarray(np.corrcoef(two_rows - two_rows[:, :1]))[0, 1])


def refuse_logged_counts(logs: Rows, source: str) -> None:
    """Stop at log(1 + count) of uneven depth, in which every row follows the depth."""
    least = np.unique(sampled(logs))[:4]
    if len(least) < 4 or not np.allclose(least, least[1] * np.log2([1, 2, 3, 4]), 0.02, 0):
        return
    log_of_two = least[1]
    depths = depths_of_counts(MappedRows(logs, lambda block: np.exp2(block / log_of_two) - 1))
    if depths is not None and not are_equal(depths):
        stated = min(UNDOING, key=lambda scale: abs(scale.to_log2 * log_of_two - 1))
        raise InputError(
            f"The values of {source} are logs of counts that add up to between {depths.min():,.0f} "
            f"and {depths.max():,.0f} a sample, so every row follows the depth. Give the counts "
            f'themselves, or take the logs as they are by `scale="{stated}"`.'
        )


def rarefied(rows: Rows, counts: Rows, sample_ids: list[str], source: str) -> Rows:
    """Each sample's reads, thinned at random to the least total of `counts`, the same every time.

    Scaling leaves more zeros and more noise in a shallow sample, and thinning does not.
    """
    totals = _library_sizes(MappedRows(counts, _gaps_as_zero), sample_ids, source)
    if 4 * totals.min() < np.median(totals):
        id_ = sample_ids[totals.argmin()]
        note(
            f"Thinned every sample to the {totals.min():,.0f} counts of {id_}, far below most. To "
            f"keep more, leave it out with {mention('where', f'sample!={id_}')}."
        )
    values = rows.read(0, rows.shape[0])
    reads = np.nan_to_num(values).clip(0).round().astype(np.int64)
    thinned = np.random.default_rng(0).binomial(reads, totals.min() / totals)
    return ArrayRows(np.where(np.isnan(values), np.nan, thinned))


@dataclass(frozen=True)
class Transform:
    """A chain such as "cpm,log2", as a function of blocks. The pseudocount comes before a log."""

    name: str | None
    pseudocount: float | None
    totals: np.ndarray | None = None  # Each sample's library size, if the chain needs it.

    @classmethod
    def fitted(
        cls, name: str | None, pseudocount: float | None, rows: Rows, ids: list[str], source: str
    ) -> "Transform":
        """With the library sizes of this matrix, if it needs any. Gaps count as 0 in those."""
        steps = transform_steps(name)
        if not DEPTH_STEPS & set(steps):
            return cls(name, pseudocount)
        counts = MappedRows(rows, lambda block: _gaps_as_zero(_unlogged(block, steps)))
        totals = _library_sizes(counts, ids, source)
        factors = 1 if "cpm" in steps else tmm_factors(counts, totals)
        return cls(name, pseudocount, totals * factors)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        steps = transform_steps(self.name)
        block = _unlogged(block, steps)
        with np.errstate(all="ignore"):
            if self.totals is not None:
                block = block / self.totals * 1e6
            if self.pseudocount:
                block = block + self.pseudocount
            return np.log2(block) if "log2" in steps else block


def _unlogged(block: np.ndarray, steps: list[str]) -> np.ndarray:
    with np.errstate(all="ignore"):
        return _UNLOGGING[steps[0]](block) if steps and steps[0] in _UNLOGGING else block


def _gaps_as_zero(block: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(block), 0, block)


def _library_sizes(rows: Rows, sample_ids: list[str], source: str) -> np.ndarray:
    """Each sample's total."""
    totals = np.zeros(rows.shape[1])
    for _, counts in blocks(rows):
        if (wrong := ((counts < 0) | np.isinf(counts)).any(axis=0)).any():
            raise InputError(
                f"Scaling to a million needs counts, but sample {sample_ids[wrong.argmax()]} of "
                f"{source} has negative or infinite values. Give counts, or another `transform`."
            )
        totals += counts.sum(axis=0)
    if not totals.all():
        id_ = sample_ids[totals.argmin()]
        raise InputError(
            f"Sample {id_} of {source} has no counts. Leave it out with "
            f"{mention('where', f'sample!={id_}')}."
        )
    return totals


def tmm_factors(counts: Rows, totals: np.ndarray) -> np.ndarray:
    """Robinson and Oshlack's trimmed mean of M values, with the defaults of edgeR."""
    height, width = counts.shape
    expressed, roots = np.empty(height, bool), np.zeros(width)
    for span, block in blocks(counts):
        expressed[span] = block.any(axis=1)
        roots += np.sqrt(block).sum(axis=0)

    def samples(chosen: slice) -> np.ndarray:
        return np.concatenate([block[expressed[span], chosen] for span, block in blocks(counts)]).T

    groups = list(slices(width, max(_TMM_VALUES // height, 1)))
    upper = np.concatenate([np.quantile(samples(g), 0.75, axis=1) for g in groups]) / totals
    best = int(np.argmin(abs(upper - upper.mean())) if np.median(upper) > 0 else roots.argmax())
    reference = samples(slice(best, best + 1))[0]
    logs = np.array(
        [
            _trimmed_mean(sample, total, reference, totals[best])
            for group in groups
            for sample, total in zip(samples(group), totals[group], strict=True)
        ]
    )
    return np.asarray(np.exp2(logs - logs.mean()))


def _trimmed_mean(a: np.ndarray, a_total: float, b: np.ndarray, b_total: float) -> float:
    """The weighted mean log2 ratio of two samples, without the extreme ratios and levels."""
    both = (a > 0) & (b > 0)
    a, b = a[both], b[both]
    ratios = np.log2((a / a_total) / (b / b_total))
    levels = (np.log2(a / a_total) + np.log2(b / b_total)) / 2
    if np.abs(ratios).max(initial=0) < 1e-6:
        return 0.0
    kept = np.ones(len(a), bool)
    for values, share in (ratios, 0.3), (levels, 0.05):
        ranks, cut = (centred_ranks(values) + len(a) + 1) / 2, int(len(a) * share)
        kept &= (ranks >= cut + 1) & (ranks <= len(a) - cut)
    variances = (a_total - a) / a_total / a + (b_total - b) / b_total / b
    return float(np.average(ratios[kept], weights=1 / variances[kept])) if kept.any() else 0.0
