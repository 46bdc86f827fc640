"""How well the top pairs tell two classes apart, on samples that had no say in choosing them."""

import numpy as np

from mstknn._support.progress import Update, part_of
from mstknn.screening.nodes import Pairs
from mstknn.screening.outcome import Outcome
from mstknn.screening.passes import Passes
from mstknn.stats.folds import Split, draw_folds
from mstknn.stats.statistics import auc, centred_ranks

VOTERS = (1, 5)
CANDIDATES = 2000  # Enough to find five hits that share no row, unless one row fills the list.


def cross_validate(
    pairs: Pairs, outcome: Outcome, folds: int, seed: int, passes: Passes, update: Update
) -> dict[str, float]:
    """The balanced accuracy of the best node, and of a vote of the best five that share no row.

    The screen is repeated on each training set. A node votes by which side a sample lies on of
    the midpoint between the two classes' training medians. Empty if a class is too small.
    """
    is_case = outcome.is_case
    assert is_case is not None
    splits = _splits(is_case, outcome.blocks, folds, seed)
    votes = np.zeros((len(VOTERS), len(is_case)))
    for fold, (train, held_out) in enumerate(splits):
        progress = part_of(update, fold / len(splits), 1 / len(splits))
        ranking = passes.rank(pairs.on(train), outcome.on(train), CANDIDATES, progress)
        values = pairs.values(_disjoint(pairs, ranking.ids))
        known, cases = values[:, train], is_case[train]
        midpoints = (np.median(known[:, cases], axis=1) + np.median(known[:, ~cases], axis=1)) / 2
        directions = np.sign(auc(centred_ranks(known), cases) - 0.5)
        sides = np.nan_to_num(np.sign(values[:, held_out] - midpoints[:, None]))
        votes[:, held_out] = [(directions[:, None] * sides)[:n].sum(axis=0) for n in VOTERS]

    right = (1 + np.sign(votes) * np.where(is_case, 1, -1)) / 2  # An undecided vote counts half.
    balanced = (right[:, is_case].mean(axis=1) + right[:, ~is_case].mean(axis=1)) / 2
    scores = {f"accuracy_top{n}": float(score) for n, score in zip(VOTERS, balanced, strict=True)}
    return {"folds": len(splits), **scores} if splits else {}


def _splits(is_case: np.ndarray, blocks: np.ndarray | None, folds: int, seed: int) -> list[Split]:
    """Stratified folds. Blocks stay whole if there are enough, as when each is a subject."""
    folds = min(folds, int(is_case.sum()), int((~is_case).sum()))
    if folds < 2:
        return []
    grouped = blocks is not None and len(set(blocks)) >= folds
    splits = draw_folds(is_case, blocks if grouped else None, folds, seed)
    usable = all(len(train) >= 3 and len(set(is_case[train])) == 2 for train, _ in splits)
    return splits if usable else []


def _disjoint(pairs: Pairs, ids: np.ndarray) -> np.ndarray:
    chosen: list[int] = []
    used: set[int] = set()
    for node, (left, right, _) in zip(
        ids.tolist(), pairs.numbering.recipes(ids).tolist(), strict=True
    ):
        if len(chosen) < max(VOTERS) and not used & {left, right}:
            chosen.append(node)
            used |= {left, right}
    return np.array(chosen, np.int64)
