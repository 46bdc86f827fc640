"""The loops over vectors equal NumPy, and the tree equals SciPy's average linkage."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage

from mstknn import _modules
from mstknn.modules.vectors import as_floats, as_units, standardised, sums_of


def units(count, samples, seed):
    values = np.random.default_rng(seed).normal(size=(count, samples))
    return values, as_units(standardised(values))


@given(st.integers(3, 70), st.booleans(), st.integers(0, 9))
def test_products_equal_numpy(samples, absolute, seed):
    values, vectors = units(23, samples, seed)
    r = np.corrcoef(values)
    whole = vectors.astype(np.int64) @ vectors[:9].astype(np.int64).T
    lists = _modules.nearest(vectors, vectors[:9], absolute, 4, 2)
    expected = np.argsort(-(np.abs(whole) if absolute else whole), kind="stable")[:, :4]
    np.testing.assert_array_equal(lists, expected)
    found = _modules.correlate(vectors, vectors[:9], lists, 2)
    np.testing.assert_allclose(found, np.take_along_axis(r, lists, 1), atol=2e-4)
    weights = np.zeros((23, 9))
    np.put_along_axis(weights, lists, found, 1)
    sums = sums_of(vectors, lists, found, 9)
    np.testing.assert_allclose(sums, weights.T @ as_floats(vectors), atol=1e-5)


@pytest.mark.parametrize("kernel", range(_modules.KERNELS))
@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize(("count", "samples"), [(1, 3), (64, 5), (65, 33), (203, 100)])
def test_every_kernel_gives_the_same_lists_across_tiles(kernel, absolute, count, samples):
    vectors = units(count, samples, 0)[1][np.random.default_rng(0).integers(count, size=count)]
    for centres in vectors, vectors[: (count + 1) // 2], vectors[::-1].copy():
        whole = vectors.astype(np.int64) @ centres.astype(np.int64).T
        expected = np.argsort(-(np.abs(whole) if absolute else whole), kind="stable")[:, :15]
        lists = _modules.nearest(vectors, centres, absolute, expected.shape[1], 3, kernel)
        np.testing.assert_array_equal(lists, expected)
        found = _modules.correlate(vectors, centres, lists, 1, kernel)
        expected_r = np.take_along_axis(whole, lists, 1) / _modules.LENGTH**2
        np.testing.assert_allclose(found, expected_r.clip(-1, 1), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_is_average_linkage(seed):
    values, vectors = units(25, 12, seed)
    merges = _modules.link(vectors, np.empty((25, 0), np.int32), False, 25)
    expected = linkage(values, "average", "correlation")
    np.testing.assert_allclose(1 - merges["similarity"], expected[:, 2], atol=3e-4)
    np.testing.assert_array_equal(merges["size"], expected[:, 3])


@pytest.mark.parametrize("seed", range(6))
def test_the_cut_has_the_largest_gain_of_all(seed):
    merges = _modules.link(units(8, 6, seed)[1], np.empty((8, 0), np.int32), True, 8)
    gains, groups = np.random.default_rng(seed).normal(size=7), [frozenset([i]) for i in range(8)]
    for merge in merges:
        groups.append(groups[merge["a"]] | groups[merge["b"]])
    gain_of = dict(zip(groups[8:], gains, strict=True))
    cuts = (cut for size in range(5) for cut in combinations(gain_of, size))
    disjoint = (cut for cut in cuts if sum(map(len, cut)) == len(frozenset().union(*cut)))
    best = max(disjoint, key=lambda cut: sum(map(gain_of.get, cut)))
    labels, _ = _modules.best_groups(merges, gains)
    assert {frozenset(np.flatnonzero(labels == n)) for n in range(labels.max() + 1)} == set(best)
