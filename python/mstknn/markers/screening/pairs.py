"""What is worth knowing of a hit besides its correlation."""

import numpy as np
import pandas as pd

from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.source import OPERATORS
from mstknn.io.expression.rows import slices
from mstknn.markers.screening.outcome import Outcome
from mstknn.markers.screening.passes import Pairs
from mstknn.stats import statistics

COPY_RHO = 0.95  # A pair that follows one of its parts this closely adds nothing to it.


def describe_pairs(
    pairs: Pairs, names: Names, outcome: Outcome, ids: np.ndarray, rho: np.ndarray
) -> pd.DataFrame:
    """A row for each hit. The columns about parts are empty for a plain row of the matrix."""
    left, right, ops = pairs.numbering.recipes(ids).T
    ranks = statistics.centred_ranks(pairs.values(ids))
    parts = [statistics.centred_ranks(pairs.rows[rows]) for rows in (left, right)]
    part_rho = [outcome.rho(part) for part in parts]
    likeness = np.fmax(*(np.abs(statistics.cosines(part, ranks)) for part in parts))
    table = pd.DataFrame(
        {
            "left": names.of(left),
            "op": np.array(OPERATORS)[ops],
            "right": names.of(right),
            "rho_left": part_rho[0],
            "rho_right": part_rho[1],
            "gain": np.abs(rho) - np.nan_to_num(np.fmax(*np.abs(part_rho))),
            "copies_part": pd.array(likeness >= COPY_RHO, "boolean"),
        }
    ).where(np.broadcast_to((ops >= 0)[:, None], (len(ids), 7)))
    table["loo_min"], table["loo_max"] = _leave_one_out(ranks, outcome)
    is_case = outcome.is_case
    table["auc"] = np.nan if is_case is None else statistics.auc(ranks, is_case)
    return table


def _leave_one_out(ranks: np.ndarray, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest rho over the samples less one.

    Time grows with the square of the samples, so the ranks are changed as small integers, a block
    at a time, and the covariates are taken out of their sums alone.
    """
    count, samples = ranks.shape
    whole = ranks.astype(np.min_scalar_type(-2 * samples))
    lowest, highest, squares = np.full((3, count), np.nan)
    for sample in range(samples):
        without = outcome.on(np.delete(np.arange(samples), sample))
        axes = np.insert(np.vstack([without.residual, without.basis]), sample, 0, axis=1)
        dots = np.empty((count, len(axes)))
        for span in slices(count, (1 << 16) // samples + 1):
            # A centred rank counts the values below less those above, so one fewer is a small step.
            block, gone = whole[span], whole[span, sample, None]
            kept = (block - (block > gone) + (block < gone)).astype(float)
            kept[:, sample] = 0
            dots[span], squares[span] = kept @ axes.T, np.einsum("ij,ij->i", kept, kept)
        left = squares - (dots[:, 1:] ** 2).sum(axis=1)
        scale = np.where(left > 1e-12 * squares, left, 0) * (axes[0] @ axes[0])
        rho = dots[:, 0] / np.sqrt(np.where(scale > 0, scale, np.nan))
        lowest, highest = np.fmin(lowest, rho), np.fmax(highest, rho)
    return lowest, highest
