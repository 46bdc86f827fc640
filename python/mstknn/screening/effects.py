"""How large each hit's effect is, which way it goes, and how far it holds in parts of the study."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn.io.expression.rows import slices
from mstknn.io.text.cells import folded, to_number
from mstknn.screening.nodes import DIFFERENCE, Pairs, Separation
from mstknn.screening.statistic import Statistic
from mstknn.stats import statistics
from mstknn.stats.survival import concordance, hazard_ratios
from mstknn.study.outcome import Outcome

_NORMAL_95 = 1.959963984540054
_SPEARMAN_VARIANCE = 1.06  # Of Fisher's z, times the degrees of freedom (Fieller et al. 1957).
_LEFT_OUT_TOGETHER = 64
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


def effects(
    pairs: Pairs,
    recipes: np.ndarray,
    values: np.ndarray,
    statistic: Statistic,
    ranks: np.ndarray | None = None,
) -> dict[str, Any]:
    """The columns on direction and size, for nodes with these values and, if at hand, ranks.

    All compare samples of one cohort.
    """
    outcome, is_case = statistic.outcome, statistic.is_case
    ranks = statistic.ranks(values) if ranks is None else ranks
    columns: dict[str, Any] = {"direction": directions(outcome, statistic.rho_of_ranks(ranks))}
    if is_case is not None:
        comparisons = sum(is_case[m].sum() * (~is_case[m]).sum() for m in statistic.members)
        auc = 0.5 + (ranks / statistic.rank_weights).round() @ is_case / (2 * comparisons)
        columns["auc"] = auc
        classes = Separation(pairs, is_case, statistic.cohorts)
        columns["log2_fold_change"] = classes.fold_changes(recipes)
        columns["higher_in"] = np.select([auc < 0.5, auc > 0.5], outcome.classes, "")
    elif outcome.survival is not None:
        ratios = _hazard_ratios(_on_log_scale(pairs, recipes, values), statistic)
        columns |= dict(zip(("hazard_ratio", "hazard_low", "hazard_high"), ratios.T, strict=True))
        timed = outcome.survival["time"], outcome.survival["event"]
        columns["c_index"] = concordance(ranks.astype(np.float32), *timed)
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
    return hazard_ratios(np.nan_to_num(scaled, copy=False), *timed, covariates, statistic.strata)


def cohort_effects(
    pairs: Pairs, recipes: np.ndarray, statistic: Statistic, cohort_names: tuple[str, ...]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each node and cohort, indexed by the node's place; and a row for each node.

    The second has Cochran's test that the effect is the same in all cohorts, and Higgins's I².
    """
    from scipy.special import chdtrc

    assert statistic.cohorts is not None
    values, tables, estimates = pairs.values_of(recipes), [], []
    for members in statistic.members:
        within = replace(statistic.on(members), cohorts=None)
        if np.ptp(within.outcome.values) == 0:
            continue
        logs = _on_log_scale(pairs, recipes, values[:, members])
        rho = within.rho(values[:, members])
        measure, undo, estimate, error = _estimate(within, values[:, members], logs, rho)
        estimates.append((estimate, error))
        table = {"cohort": cohort_names[statistic.cohorts[members[0]]], "samples": len(members)}
        table |= {"rho": rho, "measure": measure, "effect": undo(estimate)}
        table["low"], table["high"] = (
            undo(estimate + z * error) for z in (-_NORMAL_95, _NORMAL_95)
        )
        tables.append(pd.DataFrame(table))

    effect, errors = np.array(estimates).swapaxes(0, 1)
    weights = np.where(np.isfinite(effect + errors), 1 / errors**2, 0)
    effect, freedom = np.nan_to_num(effect), (weights > 0).sum(axis=0) - 1
    with np.errstate(all="ignore"):
        pooled = (weights * effect).sum(axis=0) / weights.sum(axis=0)
        cochran = np.where(freedom > 0, (weights * (effect - pooled) ** 2).sum(axis=0), np.nan)
        spread = {
            "p_heterogeneity": chdtrc(freedom, cochran),
            "i2": (1 - freedom / cochran).clip(0),
        }
    return pd.concat(tables).sort_index(kind="stable"), pd.DataFrame(spread)


def _estimate(
    statistic: Statistic, values: np.ndarray, logs: np.ndarray, rho: np.ndarray
) -> tuple[str, Any, np.ndarray, np.ndarray]:
    """What measures an effect in one cohort, what undoes its transform, and it with its error.

    The transform makes it about normal. Repeated samples count for no more than their subjects.
    """
    count = len(statistic.scores)
    subjects = count if statistic.subjects is None else len(np.unique(statistic.subjects))
    widening, is_case = np.sqrt(count / subjects), statistic.is_case
    if statistic.outcome.survival is not None:
        with np.errstate(all="ignore"):
            ratio, _, high = np.log(_hazard_ratios(logs, statistic)).T
        # The standard deviation that is the ratio's unit has an error too.
        error = np.hypot((high - ratio) / _NORMAL_95, ratio / np.sqrt(2 * count))
        return "hazard ratio", np.exp, ratio, widening * error
    if is_case is not None and not len(statistic.basis):
        # Unlike rho, the AUC does not depend on the share of cases. Its variance is Newcombe's.
        comparisons = is_case.sum() * (~is_case).sum()
        auc = statistics.auc(statistics.centred_ranks(values), is_case)
        auc = auc.clip(0.5 / (comparisons + 1), 1 - 0.5 / (comparisons + 1))
        spread = 1 + (count / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        error = widening * np.sqrt(spread / (comparisons * auc * (1 - auc)))
        return "AUC", lambda logit: 1 / (1 + np.exp(-logit)), np.log(auc / (1 - auc)), error
    freedom = count - len(statistic.basis) - 3
    variance = _SPEARMAN_VARIANCE / freedom if freedom > 0 else np.nan
    fisher = np.arctanh(rho.clip(1e-3 - 1, 1 - 1e-3))
    return "rho", np.tanh, fisher, np.full(len(rho), widening * np.sqrt(variance))


def leave_one_out(ranks: np.ndarray, statistic: Statistic) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest rho over the samples less one.

    A centred rank counts the values below less those above, so without a sample each rank of its
    cohort moves by its sign against that one. Only those signs take time that grows with the square
    of the samples.
    """
    weights, lowest, highest = statistic.rank_weights, *np.full((2, len(ranks)), np.nan)
    whole, total = (ranks / weights).round(), (ranks**2).sum(axis=1)
    for members in statistic.members:
        size, local = len(members), whole[:, members]
        squares = (local**2).sum(axis=1)
        elsewhere = total - squares * weights[members[0]] ** 2
        weight = 1 if statistic.cohorts is None else 1 / size
        has_ties = squares < (size**3 - size) / 3
        local = local.astype(np.min_scalar_type(-2 * size))
        for batch in slices(size, _LEFT_OUT_TOGETHER):
            axes = np.array([_axes_without(statistic, sample) for sample in members[batch]])
            dots = np.tensordot(whole, axes, (1, 1))
            # In float32, the signs change rho by 1e-10 at most.
            rounded = axes[:, members].astype(np.float32 if size > 256 else float)
            tied = np.ones((len(ranks), len(axes)))
            for span in slices(len(ranks), (1 << 16) // size + 1):
                for place, sample in enumerate(range(size)[batch]):
                    signs = local[span] - local[span, sample, None]
                    signs.clip(-1, 1, out=signs)
                    dots[span, place] -= signs.astype(rounded.dtype) @ rounded[place]
                    if has_ties[span].any():
                        tied[span, place] = (signs == 0).sum(axis=1, dtype=local.dtype)
            # The squares of n centred ranks sum to (n^3 - the cubes of their ties' sizes) / 3.
            kept = squares[:, None] - size * (size - 1) + tied * (tied - 1)
            kept = elsewhere[:, None] + kept * weight**2
            left = kept - (dots[..., 1:] ** 2).sum(axis=2)
            rho = dots[..., 0] / np.sqrt(np.where(left > 1e-9 * total[:, None], left, np.nan))
            lowest = np.fmin(lowest, np.fmin.reduce(rho, axis=1))
            highest = np.fmax(highest, np.fmax.reduce(rho, axis=1))
    return lowest, highest


def _axes_without(statistic: Statistic, sample: int) -> np.ndarray:
    """As columns: the marker's unit residual and the basis, weighted to meet whole ranks."""
    count, width = len(statistic.scores), 1 + len(statistic.basis)
    without = statistic.on(others := np.delete(np.arange(count), sample))
    length = np.linalg.norm(without.residual) or np.nan
    rows = np.vstack([without.residual / length, without.basis])[:width]
    axes = np.zeros((count, width))
    axes[others, : len(rows)] = (rows * without.rank_weights).T
    return axes
