"""Networks and their spectral distance, against check values, LAPACK, quadrature and loops."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import spearmanr

from mstknn import InputError, _discriminant
from mstknn.discriminant.comparing import GRID
from mstknn.discriminant.networks import (
    aracne,
    ceiling,
    densities,
    hamming,
    ipsen_mikhailov,
    profile,
    scale,
    wgcn,
)

seeds = st.integers(0, 2**32 - 1)


def graph(edges, nodes=5):
    matrix = np.zeros((nodes, nodes))
    for a, b in edges:
        matrix[a, b] = matrix[b, a] = 1
    return matrix


PATH = graph(itertools.pairwise(range(5)))
CYCLE = graph(itertools.pairwise([*range(5), 0]))
STAR = graph((0, leaf) for leaf in range(1, 5))
EMPTY, COMPLETE = np.zeros((5, 5)), 1 - np.eye(5)


def eigenvalues(adjacency):
    return np.linalg.eigvalsh(np.diag(adjacency.sum(axis=1)) - adjacency)[1:]


def random_graph(rng, nodes):
    upper = np.triu(rng.random((nodes, nodes)) < rng.random(), 1)
    return 1.0 * (upper | upper.T)


def by_quadrature(first, second, width):
    def density(x, w):
        return (width / ((x - w) ** 2 + width**2)).sum() / (np.pi / 2 + np.arctan(w / width)).sum()

    def square(x):
        return (density(x, first) - density(x, second)) ** 2

    near = quad(square, 0, 6, points=[*first, *second], limit=500, epsabs=1e-13)[0]
    return np.sqrt(near + quad(square, 6, np.inf)[0])


@pytest.mark.parametrize(
    ("a", "b", "options", "expected", "digits"),
    [
        (PATH, CYCLE, {"normalised": False}, 0.6466395838, 10),
        (PATH, CYCLE, {}, 0.2643798728, 10),
        (PATH, STAR, {"normalised": False}, 1.1627379275, 10),
        (EMPTY, COMPLETE, {"normalised": False}, 2.4458729662, 10),
        (EMPTY, COMPLETE, {"normalised": False, "width": "auto"}, 1, 10),
        (PATH, COMPLETE, {}, 0.6336, 4),
        (CYCLE, COMPLETE, {}, 0.6700, 4),
        (PATH, COMPLETE, {"width": 0.45}, 0.5247, 4),
        (CYCLE, COMPLETE, {"width": 0.45}, 0.4709, 4),
    ],
)
def test_check_values(a, b, options, expected, digits):
    assert round(ipsen_mikhailov(a, b, **options), digits) == expected


def test_the_automatic_width_and_the_overlap_of_two_peaks_have_their_check_values():
    assert scale(10, "auto")[0] == pytest.approx(0.4517012043, abs=1e-10)
    g, w = 0.08, np.array([1.0, 2.0])
    areas = np.pi / 2 + np.arctan(w / g)
    own = (2 * areas + 2 * g * w / (w**2 + g**2)) / (4 * g) / areas**2
    square = _discriminant.distances(w[:1, None], w[1:, None], g)[0] ** 2
    assert (own.sum() - square) / 2 * areas.prod() == pytest.approx(0.4893835969, abs=1e-10)


@given(seeds, st.integers(2, 45), st.integers(3, 12))
def test_spectra_are_lapacks_at_every_threshold(seed, nodes, samples):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(samples, nodes))[:, rng.integers(nodes, size=nodes)]  # With copies.
    weights = wgcn(values) if seed % 2 else aracne(values)
    expected = [eigenvalues(1.0 * (weights > threshold)) for threshold in GRID]
    found = _discriminant.frequencies(weights, GRID)
    np.testing.assert_allclose(found**2, expected, atol=1e-12)
    assert ((found == 0) == (np.abs(expected) < 1e-9)).all()


def test_spectra_are_lapacks_for_all_small_graphs_and_some_large_regular_ones():
    pairs = list(itertools.combinations(range(5), 2))
    graphs = [graph(itertools.compress(pairs, bits)) for bits in np.ndindex((2,) * 10)]
    i, j = np.indices((201, 201))
    graphs += [1.0 * g for g in (i != j, abs(i - j) == 1, i % 3 != j % 3, (i == 0) != (j == 0))]
    for adjacency in graphs:
        found = _discriminant.frequencies(adjacency, np.array([0.5]))[0]
        assert np.abs(found**2 - eigenvalues(adjacency)).max() < 1e-11


@pytest.mark.parametrize("seed", range(6))
def test_the_closed_form_is_the_integral(seed):
    rng = np.random.default_rng(seed)
    a, b, width = random_graph(rng, 9), random_graph(rng, 9), (0.08, 0.45)[seed % 2]
    expected = by_quadrature(*(np.sqrt(eigenvalues(g).round(13).clip(0)) for g in (a, b)), width)
    assert ipsen_mikhailov(a, b, width, normalised=False) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("gap", [1e-12, 1e-9, 7e-7, 9e-7, 1e-5])
def test_nearly_equal_frequencies_lose_no_precision(gap):
    first, second = np.array([0.05, 1, 1 + gap, 2]), np.array([0.05 + gap, 1 - gap, 1.5, 3])
    found = _discriminant.distances(first[None], second[None], 0.08)[0]
    assert found == pytest.approx(by_quadrature(first, second, 0.08), abs=1e-9)


@given(seeds, st.integers(2, 40))
def test_relabelled_nodes_are_at_distance_zero(seed, nodes):
    rng = np.random.default_rng(seed)
    adjacency, order = random_graph(rng, nodes), rng.permutation(nodes)
    assert ipsen_mikhailov(adjacency, adjacency[order][:, order]) == 0


@given(st.floats(0, 3), st.floats(0, 30), st.sampled_from([0.01, 0.08, 0.45]))
def test_not_even_two_lone_peaks_pass_the_ceiling(a, b, width):
    distance = _discriminant.distances(np.array([[a]]), np.array([[b]]), width)[0]
    assert distance / scale(9, width)[1] <= ceiling(9, width)


@pytest.mark.parametrize(("sizes", "expected"), [((22, 50), 0.68), ((36, 36), 0.12)])
def test_unequal_classes_of_noise_are_far_apart(sizes, expected):
    rng = np.random.default_rng(0)
    pairs = ([wgcn(rng.normal(size=(size, 50))) for size in sizes] for _ in range(100))
    mean = np.mean([profile(*pair, np.array([0.4]), 0.08) for pair in pairs])
    assert mean == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("b", [np.zeros((4, 4)), np.triu(COMPLETE), np.zeros((5, 4))])
def test_graphs_that_cannot_be_compared_are_refused(b):
    with pytest.raises(InputError, match="adjacency matrices"):
        ipsen_mikhailov(PATH, b)


def test_wgcn_is_a_power_of_the_correlation_and_leaves_a_constant_node_alone():
    values = np.c_[np.random.default_rng(0).normal(size=(7, 6)), np.full(7, 0.1)]
    weights = wgcn(values, 6)
    expected = np.corrcoef(values[:, :6].T) ** 6 - np.eye(6)
    np.testing.assert_allclose(weights[:6, :6], expected, atol=1e-14)
    assert not weights[6].any()
    assert (weights == weights.T).all()


@given(seeds, st.integers(5, 9), st.sampled_from([0, 0.05]))
def test_aracne_agrees_with_a_triple_loop(seed, samples, tolerance):
    values = np.random.default_rng(seed).normal(size=(samples, 9))
    rho = np.abs(spearmanr(values).statistic).round(12) * (1 - np.eye(9))
    information, expected = -np.log(1 - np.minimum(rho**2, 0.999999)) / 2, rho.copy()
    for i, j, k in itertools.permutations(range(9), 3):
        if min(information[i, k], information[j, k]) - information[i, j] > tolerance:
            expected[i, j] = 0
    np.testing.assert_array_equal(aracne(values, tolerance), expected)


def test_an_edge_must_exceed_the_threshold():
    assert list(densities(PATH * 0.5, np.array([0.45, 0.5]))) == [0.4, 0]
    assert hamming(PATH, CYCLE) == 0.1
