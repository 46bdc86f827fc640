"""How large each hit's effect is, which way it goes, and how far it holds in parts of the study."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import note
from mstknn.io.expression.rows import slices
from mstknn.io.text.cells import folded, to_number
from mstknn.screening.scorer import DIFFERENCE, Pairs
from mstknn.screening.statistic import Statistic
from mstknn.stats import statistics
from mstknn.stats.survival import NORMAL_95, concordance, hazard_ratios
from mstknn.study.outcome import Outcome

_SPEARMAN_VARIANCE = 1.06  # Of Fisher's z, times the degrees of freedom (Fieller et al. 1957).
_LEFT_OUT_TOGETHER = 64
_FIXED_AXES = 8  # Each takes four bytes for every hit and sample.
_ANSWERS = ("yes", "no", "true", "false", "pos", "neg", "positive", "negative", "high", "low")


def higher_in(outcome: Outcome, name: str) -> str:
    """Words that can be read alone: "higher in AD", but "higher where smoker = yes"."""
    plain = name.removeprefix("not ")
    if len(plain) > 1 and to_number(plain) is None and folded(plain) not in _ANSWERS:
        return f"higher in {name}" if plain == name else f"higher outside {plain}"
    return f"higher where {outcome.name.partition('=')[0]} {'=' if plain == name else '≠'} {plain}"


def directions(outcome: Outcome, signs: np.ndarray) -> np.ndarray:
    """In words, which way nodes go whose correlation with the outcome has these signs."""
    words = [f"falls with {outcome.name}", f"rises with {outcome.name}"]
    if outcome.survival is not None:
        words = ["high values go with later events", "high values go with earlier events"]
    elif outcome.classes:
        words = [higher_in(outcome, name) for name in outcome.classes]
    return np.select([signs < 0, signs > 0], words, "")


def is_coded_against(outcome: Outcome, words: np.ndarray, rho: np.ndarray) -> bool:
    """Whether another study, whose hits had these `directions` and rho, swapped the two classes.

    One swapped class is only noted, as the middle one of three stages rightly changes sides.
    """
    if not outcome.classes:
        return False
    found = zip(words, directions(outcome, -rho), strict=True)
    swapped = {ours for theirs, ours in found if ours and folded(theirs) == folded(ours)}
    if len(swapped) == 1:
        note(
            f"A positive rho means {swapped.pop()} in just one of the two studies. If their other "
            "classes are the same under two names, a like effect has opposite signs."
        )
    return len(swapped) == 2


def effects(
    pairs: Pairs, recipes: np.ndarray, values: np.ndarray, ranks: np.ndarray, statistic: Statistic
) -> dict[str, Any]:
    """The columns on direction and size, for nodes with these values and ranks.

    All compare samples of one cohort, and all but the C-index are adjusted for the covariates.
    """
    outcome = statistic.outcome
    columns: dict[str, Any] = {"direction": directions(outcome, statistic.rho_of_ranks(ranks))}
    if outcome.classes:
        # The AUC is a half plus the difference in mean rank, as a share of the samples.
        classes, weights = statistic.class_residual, statistic.rank_weights
        comparisons = sum(len(some) * classes[some] @ classes[some] for some in statistic.members)
        auc = (0.5 + (ranks / weights).round() @ classes / (2 * comparisons)).round(12).clip(0, 1)
        change = statistic.class_difference(pairs.logs_of(recipes))
        columns |= {"auc": auc, "log2_fold_change": change if pairs.scale.has_base else np.nan}
        columns["higher_in"] = np.select([auc < 0.5, auc > 0.5], outcome.classes, "")
    elif outcome.survival is not None:
        ratios = _hazard_ratios(_on_log_scale(pairs, recipes, values), statistic)
        columns |= dict(zip(("hazard_ratio", "hazard_low", "hazard_high"), ratios.T, strict=True))
        timed = outcome.survival["time"], outcome.survival["event"]
        columns["c_index"] = concordance(ranks.astype(np.float32), *timed, statistic.cohorts)
    return columns


def _on_log_scale(pairs: Pairs, recipes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A difference may be negative, and stays as it is."""
    return np.where(recipes[:, 2:] == DIFFERENCE, values, pairs.logs(values))


def _hazard_ratios(logs: np.ndarray, statistic: Statistic) -> np.ndarray:
    """Cox's ratio for one standard deviation within cohorts, and the ends of its interval."""
    survival, scaled = statistic.outcome.survival, np.empty(logs.shape)
    assert survival is not None
    for members in statistic.members:
        with np.errstate(invalid="ignore"):
            centred = logs[:, members] - logs[:, members].mean(axis=1, keepdims=True)
            scaled[:, members] = centred / centred.std(axis=1, keepdims=True)
    covariates = statistics.orthonormal_basis(statistic.covariates)
    timed = survival["time"], survival["event"]
    scaled = np.nan_to_num(scaled, copy=False)
    return hazard_ratios(scaled, *timed, covariates, statistic.strata, statistic.subjects)


def cohort_effects(
    pairs: Pairs, recipes: np.ndarray, statistic: Statistic, cohort_names: tuple[str, ...]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each node and cohort, indexed by the node's place; and a row for each node.

    The second has Cochran's test that the effect is the same in all cohorts, and Higgins's I².
    """
    from scipy.special import chdtrc

    assert statistic.cohorts is not None
    all_values, tables, estimates = pairs.values_of(recipes), [], []
    for members in statistic.members:
        within, values = replace(statistic.on(members), cohorts=None), all_values[:, members]
        if np.ptp(within.outcome.values) == 0:
            continue
        logs, rho = _on_log_scale(pairs, recipes, values), within.rho(values)
        measure, points, estimate, error = _estimate(within, values, logs, rho)
        estimates.append((estimate, error))
        table = {"cohort": cohort_names[statistic.cohorts[members[0]]], "samples": len(members)}
        table |= {"rho": rho, "measure": measure}
        table["effect"], table["low"], table["high"] = points
        tables.append(pd.DataFrame(table))

    effect, errors = np.array(estimates).swapaxes(0, 1)
    weights = np.where(np.isfinite(effect + errors), 1 / errors**2, 0)
    effect, freedom = np.nan_to_num(effect), (weights > 0).sum(axis=0) - 1
    with np.errstate(all="ignore"):
        pooled = (weights * effect).sum(axis=0) / weights.sum(axis=0)
        cochran = np.where(freedom > 0, (weights * (effect - pooled) ** 2).sum(axis=0), np.nan)
        i2 = (1 - freedom / cochran).clip(0)
    heterogeneity = pd.DataFrame({"p_heterogeneity": chdtrc(freedom, cochran), "i2": i2})
    return pd.concat(tables).sort_index(kind="stable"), heterogeneity


def _estimate(
    statistic: Statistic, values: np.ndarray, logs: np.ndarray, rho: np.ndarray
) -> tuple[str, np.ndarray, np.ndarray, np.ndarray]:
    """What measures an effect in one cohort, and rows of it and of the ends of its 95% interval.

    Then come the effect on a scale where it is about normal, and its error there. Repeated samples
    count for no more than their subjects.
    """
    count = len(statistic.scores)
    widening, is_case = statistics.widening(statistic.subjects), statistic.is_case
    z = np.array([[0], [-NORMAL_95], [NORMAL_95]])
    if statistic.outcome.survival is not None:
        with np.errstate(all="ignore"):
            ratio, _, high = np.log(_hazard_ratios(logs, statistic)).T
        # The standard deviation that is the ratio's unit has an error too.
        error = np.hypot((high - ratio) / NORMAL_95, widening * ratio / np.sqrt(2 * count))
        return "hazard ratio", np.exp(ratio + z * error), ratio, error
    if is_case is not None and not len(statistic.basis):
        # Unlike rho, the AUC does not depend on the share of cases. By Newcombe's variance it is
        # like a share of some trials, for which Wilson's interval holds up to 0 and 1.
        comparisons = is_case.sum() * (~is_case).sum()
        auc = statistics.auc(statistics.centred_ranks(values), is_case)
        spread = 1 + (count / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        trials = comparisons / spread / widening**2
        margins = z * np.sqrt(trials * auc * (1 - auc) + z**2 / 4)
        points = (trials * auc + z**2 / 2 + margins) / (trials + z**2)
        auc = auc.clip(0.5 / (comparisons + 1), 1 - 0.5 / (comparisons + 1))
        return "AUC", points, np.log(auc / (1 - auc)), 1 / np.sqrt(trials * auc * (1 - auc))
    freedom = count - len(statistic.basis) - 3
    error = widening * np.sqrt(_SPEARMAN_VARIANCE / freedom if freedom > 0 else np.nan)
    fisher = np.arctanh(rho.clip(1e-3 - 1, 1 - 1e-3))
    return "rho", np.tanh(fisher + z * error), fisher, np.full(len(rho), error)


def leave_one_out(ranks: np.ndarray, statistic: Statistic) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest rho over the samples less one.

    A centred rank counts the values below less those above, so without a sample each rank of its
    cohort moves by its sign against that one. Those signs take time that grows with the square of
    the samples, so bounds first rule out the samples that cannot give an extreme.
    """
    weights, lowest, highest = statistic.rank_weights, *np.full((2, len(ranks)), np.nan)
    whole, total = np.rint(ranks / weights), np.einsum("ij,ij->i", ranks, ranks)[:, None]
    for members in statistic.members:
        size = len(members)
        local = whole.astype(np.min_scalar_type(-2 * len(weights))).take(members, axis=1)
        squares = np.einsum("ij,ij->i", local, local, dtype=float)[:, None]
        elsewhere = total - squares * weights[members[0]] ** 2
        weight = 1 if statistic.cohorts is None else 1 / size
        # The axes without a sample lie close to the span of those with it.
        fixed = np.vstack([statistic.residual, statistic.basis])[:_FIXED_AXES, members]
        fixed = np.linalg.qr(fixed.T)[0]
        shifts, ties = _signed_sums(local, fixed)
        for batch in slices(size, _LEFT_OUT_TOGETHER):
            axes = np.array([_axes_without(statistic, sample) for sample in members[batch]])
            dots, tied = np.tensordot(whole, axes, (1, 1)), ties[:, batch].astype(float)
            # The squares of n centred ranks sum to (n^3 - the cubes of their ties' sizes) / 3.
            kept = elsewhere + (squares - size * (size - 1) + tied * (tied - 1)) * weight**2
            axes = axes[:, members]
            multiples = fixed.T @ axes
            near = dots - (shifts[:, batch].swapaxes(0, 1) @ multiples).swapaxes(0, 1)
            errors = np.abs(axes - fixed @ multiples).sum(axis=1) + 1e-5
            least, most = _bounds(near, errors, kept, total)
            is_inside = least > np.fmin(lowest, np.fmin.reduce(most, axis=1))[:, None]
            is_inside &= most < np.fmax(highest, np.fmax.reduce(least, axis=1))[:, None]
            # In float32, the signs change rho by 1e-10 at most.
            axes = axes.astype(np.float32 if size > 256 else float)
            for place, sample in enumerate(range(size)[batch]):
                nodes = np.flatnonzero(~is_inside[:, place])
                for span in slices(len(nodes), (1 << 16) // size + 1):
                    signs = local[nodes[span]]
                    signs = (signs - signs[:, sample, None]).clip(-1, 1).astype(axes.dtype)
                    dots[nodes[span], place] -= signs @ axes[place]
            rho = np.where(is_inside, np.nan, dots[..., 0] / _lengths(dots, kept, total))
            lowest = np.fmin(lowest, np.fmin.reduce(rho, axis=1))
            highest = np.fmax(highest, np.fmax.reduce(rho, axis=1))
    return lowest, highest


def _lengths(dots: np.ndarray, squares: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Of what the covariates leave of ranks, from their dots with the axes; NaN for nothing."""
    left = squares - (dots[..., 1:] ** 2).sum(axis=2)
    return np.sqrt(np.where(left > 1e-9 * total, left, np.nan))


def _bounds(
    dots: np.ndarray, errors: np.ndarray, squares: np.ndarray, total: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that rho can be, if the dots have those errors."""
    shortest = _lengths(np.abs(dots) + errors, squares, total)
    longest = _lengths((np.abs(dots) - errors).clip(0), squares, total)
    low, high = dots[..., 0] - errors[:, 0], dots[..., 0] + errors[:, 0]
    return np.minimum(low / shortest, low / longest), np.maximum(high / shortest, high / longest)


def _signed_sums(ranks: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each whole centred rank: each axis summed above it less below, and its tie's size."""
    size, ties = ranks.shape[1], np.empty_like(ranks)
    sums = np.empty((*ranks.shape, axes.shape[1]), np.float32)
    for span in slices(len(ranks), (1 << 15) // size + 1):
        count = span.stop - span.start
        cells = ranks[span] + size + 2 * size * np.arange(count)[:, None]
        ties[span] = np.bincount(cells.ravel())[cells]
        for place, axis in enumerate(axes.T):
            at = np.bincount(cells.ravel(), np.tile(axis, count), 2 * size * count)
            up_to = at.reshape(count, -1).cumsum(axis=1).ravel()
            sums[span, :, place] = axis.sum() + at[cells] - 2 * up_to[cells]
    return sums, ties


def _axes_without(statistic: Statistic, sample: int) -> np.ndarray:
    """As columns: the marker's unit residual and the basis, weighted to meet whole ranks."""
    count, width = len(statistic.scores), 1 + len(statistic.basis)
    without = statistic.on(others := np.delete(np.arange(count), sample))
    length = np.linalg.norm(without.residual) or np.nan
    rows = np.vstack([without.residual / length, without.basis])[:width]
    axes = np.zeros((count, width))
    axes[others, : len(rows)] = (rows * without.rank_weights).T
    return axes
