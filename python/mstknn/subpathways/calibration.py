"""From scores to p-values. Members are chosen for their small p, so Brown's p is only a score."""

import numpy as np

# The compiled kinds (path, neighbourhood, tree, community) by the group they compete in. Large
# structures outscore small ones by chance too, so one maximum over all would never pass a path.
GROUP_OF_KIND = np.array([0, 1, 2, 2])
GROUPS = ("paths", "neighbourhoods", "trees, subgraphs and communities")
_ROUNDING = 1e-9  # One structure's score varies this little with the order of its sums.


def best_by_group(best: np.ndarray) -> np.ndarray:
    """From the best score of each kind, a row for each column of the perturbation."""
    return np.stack([best[:, g == GROUP_OF_KIND].max(axis=1) for g in range(len(GROUPS))], axis=1)


def calibrated_p(scores: np.ndarray, groups: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The chance that shuffled data yield any structure that ranks as high within its own group.

    Row 0 of `best` is the study's. This is Westfall and Young's minimum p over the groups.
    A community of chosen roots is a part of one that the shuffles' search would find, and may
    outscore it. So no score counts for more than the study's best by that same search.
    """
    scores = np.minimum(scores, best[0, groups])
    ranks, null_ranks = np.zeros(len(scores), int), []
    for group, column in enumerate(best.T):
        ranks[groups == group] = 1 + _at_least(scores[groups == group], column[1:])
        null_ranks.append(_at_least(column[1:], column))
    return (1 + _at_least(-ranks, -np.min(null_ranks, axis=0))) / len(best)


def holm(p: np.ndarray) -> np.ndarray:
    """The adjusted p-values, in the order given."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.minimum(p[order] * np.arange(len(p), 0, -1), 1))
    return adjusted


def _at_least(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    return len(among) - np.sort(among).searchsorted(values - _ROUNDING)
