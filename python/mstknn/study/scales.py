"""The scale of the values: telling logs from linear values, and converting between them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn.io.expression.rows import BLOCK_VALUES, Rows, blocks, count_true, slices
from mstknn.study.settings import transform_steps

_LARGEST_LOG = 40  # Log2 intensities from mass spectrometry come close, as do PCR cycles.
_CENTRED_SHARE = 0.25  # Log-ratios and z-scores have at least this share of negative values.
_UNEVEN_DEPTH, _LIBRARY_ROWS = 1.5, 100  # The totals of fewer rows say little of depth.
_TMM_VALUES = 16 * BLOCK_VALUES  # TMM ranks whole samples, and holds this many values of them.
_UNLOGGING: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "exp2": np.exp2,
    "exp10": lambda block: np.power(10.0, block),
    "expm1": np.expm1,
}


def looks_logged(rows: Rows) -> bool:
    """Whether the values are small or centred on zero, and neither whole nor shares of 1.

    Small values that only a log makes symmetric are linear too.
    """
    lowest, highest, negative, count, whole = np.inf, 0.0, 0, 0, True
    for _, block in blocks(rows):
        values = block[np.isfinite(block)]
        lowest, highest = values.min(initial=lowest), values.max(initial=highest)
        negative, count = negative + count_true(values < 0), count + len(values)
        whole = whole and np.array_equal(values, np.rint(values))
        if highest > _LARGEST_LOG and not negative:
            return False
    if whole or (lowest >= 0 and highest <= 1) or (lowest > 0 and _is_lognormal(rows)):
        return False
    return highest <= _LARGEST_LOG or negative > _CENTRED_SHARE * count


def _is_lognormal(rows: Rows) -> bool:
    """Logged intensities lean to the right too, but their logs spread less or lean as much."""
    sums = np.zeros((4, 2))
    for _, block in blocks(rows):
        values = block[np.isfinite(block)]
        both = np.array([values, np.log(values)])
        sums += [(both**power).sum(axis=1) for power in range(4)]
    _, mean, squares, cubes = sums / sums[0]
    spread = np.sqrt(np.maximum(squares - mean**2, 1e-12))
    skew = (cubes - 3 * mean * spread**2 - mean**3) / spread**3
    return bool(spread[1] > 0.45 and skew[0] > max(1, 2 * abs(skew[1])))


def note_second_log(rows: Rows, transform: str | None, source: str) -> None:
    """A chain that undoes no log declares that the values are linear, perhaps by mistake."""
    first = next(iter(transform_steps(transform)), None)
    if first in ("cpm", "tmm", "log2") and looks_logged(rows):
        note(
            f"The values of {source} look logged already, and {first} of logs means nothing. If "
            f'they are, leave `transform` out or undo that first: `transform="exp2,{transform}"`.'
        )


def note_uneven_depth(rows: Rows, transform: str | None, source: str) -> None:
    """Raw counts follow their sample's total, and so does every test of a single row."""
    if transform not in (None, "log2") or rows.shape[0] < _LIBRARY_ROWS:
        return
    totals = np.zeros(rows.shape[1])
    for _, block in blocks(rows):
        counts = np.nan_to_num(block, posinf=0)
        if (counts < 0).any() or not np.array_equal(counts, np.rint(counts)):
            return
        totals += counts.sum(axis=0)
    if totals.max() > _UNEVEN_DEPTH * totals.min():
        chain = ",".join(["tmm", *transform_steps(transform)])
        note(
            f"{source} looks like raw counts, whose totals run from {totals.min():,.0f} to "
            f"{totals.max():,.0f} a sample. What is found may follow that depth; "
            f'`transform="{chain}"` takes it out.'
        )


@dataclass(frozen=True)
class Transform:
    """A chain such as "cpm,log2", as a function of blocks. The pseudocount comes before a log."""

    name: str | None
    pseudocount: float | None
    totals: np.ndarray | None = None  # Each sample's library size, for cpm and tmm.

    @classmethod
    def fitted(
        cls, name: str | None, pseudocount: float | None, rows: Rows, ids: list[str], source: str
    ) -> "Transform":
        """With the library sizes of this matrix, if it needs any. Gaps count as 0 in those."""
        steps = transform_steps(name)
        if not {"cpm", "tmm"} & set(steps):
            return cls(name, pseudocount)
        counts = _Counts(rows, steps[0])
        totals = _library_sizes(counts, ids, source)
        factors = tmm_factors(counts, totals) if "tmm" in steps else 1
        return cls(name, pseudocount, totals * factors)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        steps = transform_steps(self.name)
        with np.errstate(all="ignore"):
            if steps and steps[0] in _UNLOGGING:
                block = _UNLOGGING[steps[0]](block)
            if self.totals is not None:
                block = block / self.totals * 1e6
            if self.pseudocount:
                block = block + self.pseudocount
            return np.log2(block) if "log2" in steps else block


@dataclass(frozen=True)
class _Counts:
    """Rows as library sizes count them: unlogged if the chain starts so, and with 0 for gaps."""

    source: Rows
    first_step: str

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    def read(self, start: int, stop: int) -> np.ndarray:
        block = self.source.read(start, stop)
        with np.errstate(all="ignore"):
            block = _UNLOGGING.get(self.first_step, np.asarray)(block)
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
            f'Sample {id_} of {source} has no counts. Leave it out with `where="sample!={id_}"`.'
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
    from scipy.stats import rankdata

    both = (a > 0) & (b > 0)
    a, b = a[both], b[both]
    ratios = np.log2((a / a_total) / (b / b_total))
    levels = (np.log2(a / a_total) + np.log2(b / b_total)) / 2
    if np.abs(ratios).max(initial=0) < 1e-6:
        return 0.0
    kept = np.ones(len(a), bool)
    for values, share in (ratios, 0.3), (levels, 0.05):
        ranks, cut = rankdata(values), int(len(a) * share)
        kept &= (ranks >= cut + 1) & (ranks <= len(a) - cut)
    variances = (a_total - a) / a_total / a + (b_total - b) / b_total / b
    return float(np.average(ratios[kept], weights=1 / variances[kept])) if kept.any() else 0.0
