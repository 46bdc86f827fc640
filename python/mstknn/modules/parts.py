"""The rows that a module's pairs are made of."""

from collections.abc import Iterator

import numpy as np

from mstknn import _modules
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.nodes.source import OPERATORS, Numbering
from mstknn.modules.vectors import Vectors, batches

# On side 1 a higher row makes for a higher profile, and on side -1 for a lower. `pairs` counts
# the members that have the row there, and `r` is the row's own correlation with the profile.
PART = np.dtype([("module", "i4"), ("row", "i4"), ("side", "i4"), ("pairs", "i4"), ("r", "f4")])
RESTATES = 0.8  # The least correlation with a row that is in most of the members.
_INVERTING = [OPERATORS.index("ratio"), OPERATORS.index("difference")]


def parts_of(
    source: Vectors, labels: np.ndarray, correlations: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """The rows that stand out in each module's pairs, commonest first.

    Such a row is clearly commoner than the average one on its side, and in at least a quarter as
    many pairs as the commonest there. If the other side has a far commoner one, it may be a mere
    companion of that, so it must also follow the profile itself.
    """
    found = [np.empty(0, PART)]
    for first, counts in _counts(source.nodes.numbering, labels, correlations, len(centres)):
        mean, most = counts.mean(axis=2), counts.max(axis=2)
        least = np.maximum(mean + np.maximum(mean / 2, 2 * np.sqrt(mean)), np.maximum(most / 4, 1))
        module, lowers, row = places = np.nonzero(counts >= least[:, :, None])
        parts = np.zeros(len(row), PART)
        parts["module"], parts["row"] = first + module, row
        parts["side"], parts["pairs"] = 1 - 2 * lowers, counts[places]
        for span in batches(len(parts), source.width):
            vectors, lists = source.of(parts["row"][span]), parts["module"][span, None].copy()
            parts["r"][span] = _modules.correlate(vectors, centres, lists, 1)[:, 0]
        follows = parts["r"] * parts["side"] > 2 / np.sqrt(source.nodes.samples)
        parts = parts[follows | (4 * parts["pairs"] >= most.max(axis=1)[module])]
        found.append(parts[np.lexsort((-np.abs(parts["r"]), -parts["pairs"], parts["module"]))])
    return np.concatenate(found)


def restated_rows(parts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each module, the row that it only restates, or -1."""
    common = parts[2 * parts["pairs"] > sizes[parts["module"]]]
    common = common[np.abs(common["r"]) >= RESTATES]
    modules, firsts = np.unique(common["module"], return_index=True)
    restated = np.full(len(sizes), -1, np.int32)
    restated[modules] = common["row"][firsts]
    return restated


def _counts(
    numbering: Numbering, labels: np.ndarray, correlations: np.ndarray, count: int
) -> Iterator[tuple[int, np.ndarray]]:
    """For some modules at a time: the first, and (modules, 2 sides, rows) counts of pairs."""
    rows, start = numbering.base_rows, numbering.base_rows + numbering.markers
    for modules in chunks(count if numbering.ops else 0, 8 * rows):
        counts = np.zeros((modules.stop - modules.start, 2, rows), np.int32)
        for span in chunks(len(labels) - start, 64):
            some = labels[start:][span]
            ids = start + ids_of(span)[(some >= modules.start) & (some < modules.stop)]
            left, right, ops = numbering.recipes(ids).T
            falls, places = correlations[ids] < 0, 2 * (labels[ids] - modules.start)
            for row, lowers in (left, falls), (right, falls ^ np.isin(ops, _INVERTING)):
                np.add.at(counts.ravel(), (places + lowers) * rows + row, np.int32(1))
        yield modules.start, counts
