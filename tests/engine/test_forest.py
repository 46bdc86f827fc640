"""The forest and the cut, on exact graphs and on arbitrary ones."""

import mmap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import generated
import reference
from mstknn import _core
from mstknn.engine.forest import cluster_sizes, cut_forest, parts_of, span_forest
from mstknn.engine.settings import CutSettings

RULES = st.one_of(
    st.fixed_dictionaries({"split_above": st.sampled_from([None, 0, 5, 30, np.inf])}),
    st.fixed_dictionaries({"k": st.integers(1, 6)}),
)


def ignore(share):
    pass


def check(neighbors, distances, threads, **rule):
    edges = span_forest(len(neighbors), lambda: parts_of(neighbors, distances), threads, ignore)
    expected = reference.forest(neighbors, distances)
    assert edges[["a", "b", "distance", "rank"]].tolist() == expected
    live = len({*edges["a"], *edges["b"]})
    labels = cut_forest(edges, len(neighbors), live, CutSettings(**rule), threads, ignore)
    np.testing.assert_array_equal(labels, reference.labels(len(neighbors), expected, **rule))
    return labels


@given(
    kind=st.sampled_from(generated.KINDS),
    rows=st.integers(2, 900),
    samples=st.integers(3, 12),
    rule=RULES,
    min_size=st.sampled_from([None, 3, 10, 10**12]),
    seed=st.integers(0, 1000),
)
def test_exact_graphs(kind, rows, samples, rule, min_size, seed, shrink):
    shrink(1 << 20, 512)
    values = generated.matrix(kind, rows, samples, seed)
    labels = check(*reference.graph(values), 2, min_size=min_size, **rule)
    np.testing.assert_array_equal(labels >= 0, reference.is_live(values))
    np.testing.assert_array_equal(cluster_sizes(labels), np.bincount(labels[labels >= 0]))
    assert cluster_sizes(labels).min() >= 2


@pytest.mark.parametrize(("nodes", "q", "levels"), [(50, 3, 1), (3000, 2, 4), (40_000, 3, 50)])
def test_lists_that_no_exact_search_would_give(nodes, q, levels):
    rng = np.random.default_rng(nodes)
    ids = np.arange(nodes)[:, None]
    neighbors = (ids + rng.integers(1, nodes // q, (nodes, q)).cumsum(axis=1)) % nodes
    distances = ((ids * neighbors + ids + neighbors) % levels).astype(np.float32)
    check(neighbors.astype(np.int32), distances, 4)


@given(nodes=st.integers(2, 600), ones=st.floats(0.3, 0.9), rule=RULES, seed=st.integers(0, 1000))
def test_the_cut_of_trees_with_any_ranks(nodes, ones, rule, seed):
    rng = np.random.default_rng(seed)
    b = np.arange(1, nodes, dtype=np.int32)
    a = np.maximum(b - rng.integers(1, 6, len(b)), 0).astype(np.int32)
    ranks = rng.geometric(ones, len(b)).astype(np.int32)
    forest = {"a": a, "b": b, "rank": ranks}
    labels = cut_forest(forest, nodes, nodes, CutSettings(**rule), 1, ignore)
    edges = list(zip(a.tolist(), b.tolist(), [0.0] * len(b), ranks.tolist(), strict=True))
    np.testing.assert_array_equal(labels, reference.labels(nodes, edges, **rule))


def test_gathering_rows_more_than_two_to_the_32_entries_in():
    rows, q = (1 << 22) + 2, 1 << 10

    def untouched(dtype):
        """An array of which only the pages that get used take memory."""
        no_reserve = getattr(mmap, "MAP_NORESERVE", 0x4000)
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve
        try:
            buffer = mmap.mmap(-1, rows * q * np.dtype(dtype).itemsize, flags)
        except OSError:
            pytest.skip("this system does not overcommit memory")
        return np.frombuffer(buffer, dtype).reshape(rows, q)

    entries, neighbors, distances = (
        untouched(np.uint64),
        np.empty((1, q), np.int32),
        np.empty((1, q), np.float32),
    )
    gaps = np.linspace(0, 1, q, dtype=np.float32)
    entries[-1] = gaps.view(np.uint32).astype(np.uint64) << 32 | np.arange(q, dtype=np.uint64)
    first = 2**31 - 1 - rows
    ids = np.arange(first, first + rows, dtype=np.int32)
    slots = np.array([rows - 1], np.int32)
    _core.gather(entries, ids, ids[-1:], slots, neighbors, distances, 1)
    np.testing.assert_array_equal(neighbors[-1], np.arange(q))
    np.testing.assert_array_equal(distances[-1], gaps)


def test_a_damaged_graph_or_forest_is_an_exception():
    with pytest.raises(IndexError, match="does not exist"):
        check(np.array([[1], [2]], np.int32), np.zeros((2, 1), np.float32), 1)
    forest = {name: np.array([value], np.int32) for name, value in zip("ab", (0, 5), strict=True)}
    with pytest.raises(ValueError, match="impossible edge"):
        cut_forest(forest | {"rank": np.ones(1, np.int32)}, 2, 2, CutSettings(), 1, ignore)
