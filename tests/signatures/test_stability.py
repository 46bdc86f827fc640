"""Canberra stability, consensus lists and modules, against their definitions."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstknn import InputError
from mstknn.signatures import canberra_stability
from mstknn.signatures.ranking import choose, consensus, instabilities, top_list
from mstknn.signatures.training import find_modules


def test_the_check_value():
    positions = [(3, 5, 2, 4, 1), (4, 5, 2, 3, 1), (3, 5, 4, 1, 2)]
    assert canberra_stability(positions, 3) == pytest.approx(0.7486297957, abs=1e-10)
    assert canberra_stability([positions[0]] * 3, 3) == 0
    with pytest.raises(InputError, match="every place"):
        canberra_stability([(0, 1), (1, 0)], 1)


def test_random_lists_score_about_one():
    positions = np.random.default_rng(0).permuted(np.tile(np.arange(1, 501), (40, 1)), axis=1)
    assert canberra_stability(positions, 50) == pytest.approx(1, abs=0.01)


@given(st.integers(0, 10**6), st.integers(2, 25), st.integers(2, 8))
def test_instability_is_its_formula(seed, features, count):
    rng, every = np.random.default_rng(seed), np.arange(1, features + 1)
    lists = [
        rng.permutation(features)[: rng.integers(2 * features)].astype(np.int32)
        for _ in range(count)
    ]
    places = np.full((count, features), np.inf)
    for row, ranked in zip(places, lists, strict=True):
        row[ranked] = every[: len(ranked)]

    def plain(size):
        def distance(a, b):
            a, b = np.minimum(a, size + 1), np.minimum(b, size + 1)
            return (abs(a - b) / (a + b)).sum()

        mean = np.mean([distance(a, b) for a, b in combinations(places, 2)])
        return mean / (distance(every, every[:, None]) / features)

    sizes = sorted({1, features // 2, features})
    np.testing.assert_allclose(instabilities(lists, features, sizes), list(map(plain, sizes)))


def test_lists_break_ties_by_column_and_leave_out_the_unimportant():
    importances = np.array([0, 2, 5, 2, 2, 0.0])
    assert top_list(importances, 3).tolist() == [2, 1, 3]
    assert top_list(importances, 5).tolist() == top_list(importances, 9).tolist() == [2, 1, 3, 4]


def test_the_consensus_goes_by_appearances_and_then_by_place():
    lists = [np.array(ranked) for ranked in ([4, 0, 1], [3, 0, 1], [2, 0, 1], [3, 1, 2])]
    columns, shares, places = consensus(lists, 6, 2)
    assert columns.tolist() == [0, 3, 2, 4, 1]
    assert shares.tolist() == [0.75, 0.5, 0.25, 0.25, 0.25]
    assert places.tolist() == [2, 1, 1, 1, 2]


def test_the_size_is_the_most_stable_within_a_standard_error():
    rows = [
        (1, 1, 0.3, 0.1),
        (1, 2, 0.1, 0.6),
        (1, 5, 0.14, 0.4),
        (1, 9, 0.12, 0.5),
        (7, 1, 0.11, 0),
    ]
    tuning = pd.DataFrame(rows, columns=["penalty", "size", "balanced_error", "instability"])
    assert choose(tuning.assign(standard_error=0.05)) == (1, 5)


def test_modules_follow_signed_correlation_whatever_the_scale():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 30))
    rows = np.array([a, b, -a] * 4) + 0.2 * rng.normal(size=(12, 30))
    rows = rows * rng.uniform(0.1, 10, (12, 1)) + rng.uniform(0, 50, (12, 1))
    assert find_modules(rows, 3, 0).tolist() == [1, 2, 3] * 4
    assert find_modules(rows, 0, 0).tolist() == [1] * 12
    assert find_modules(np.array([a, 2 * a, b]), 9, 0).tolist() == [1, 1, 2]
