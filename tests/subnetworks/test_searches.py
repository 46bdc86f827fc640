"""The path search and the greedy search, against their reference implementations."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import subnetwork_reference as slow
from mstknn import InputError, _subnetworks
from mstknn.study.design import Design
from mstknn.subnetworks import search
from mstknn.subnetworks.search import (
    Evidence,
    LikelihoodRatios,
    Network,
    Scaling,
    ceilings,
    find_markers,
    padded,
    power,
)
from mstknn.subnetworks.settings import LONGEST_PATH, SearchSettings

seeds = st.integers(0, 10_000)
thetas = st.sampled_from([0, 1, 8, np.inf])


def test_the_settings_know_the_longest_path():
    assert LONGEST_PATH == _subnetworks.LONGEST_PATH


def as_network(graph):
    return Network.induced(pd.DataFrame(graph.edges, columns=["a", "b"]), range(len(graph)))


def random_case(seed, genes, samples=23, links=2):
    """A graph with hubs, and genes that share two factors, one of which follows the class."""
    rng = np.random.default_rng(seed)
    is_case = np.arange(samples) % 3 == 0
    factors = rng.standard_normal((2, samples)) + [[1], [0]] * is_case[None]
    values = rng.standard_normal((genes, samples)) + rng.standard_normal((genes, 2)) @ factors
    return nx.barabasi_albert_graph(genes, links, seed), values, is_case


def evidence_of(t, r):
    directions = padded(np.linalg.cholesky(r), "constant")
    return Evidence(None, None, directions, t, ceilings(directions, t))


def assert_same_paths(found, expected):
    assert [path.genes for path in found] == [genes for _, genes in expected]
    assert [path.score for path in found] == pytest.approx([s for s, _ in expected], abs=2e-6)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"theta": 0}, 0.5),
        ({"theta": 8}, 0.648148),
        ({"theta": np.inf}, 2 / 3),
        ({"theta": np.inf, "divisor": "mean"}, 2),
    ],
)
def test_check_values(options, expected):
    r = np.array([[1, 0.5, 0.2], [0.5, 1, 0.4], [0.2, 0.4, 1]])
    paths = _subnetworks.PathSearch(
        as_network(nx.path_graph(3)),
        evidence_of(np.array([3.0, 2, 1]), r),
        SearchSettings(shortest=3, **options),
    ).best(1, None)
    assert_same_paths(paths, [(expected, [0, 1, 2])])


@settings(max_examples=20)
@given(seeds, thetas, st.sampled_from(["square", "mean"]), st.sampled_from([3, 100, 10_000]))
def test_an_unlimited_beam_equals_exhaustive_enumeration(seed, theta, divisor, wanted):
    graph, values, is_case = random_case(seed, genes=9)
    options = SearchSettings(theta=theta, divisor=divisor, beam=10**9, paths=wanted)
    network = as_network(graph)
    found = _subnetworks.PathSearch(network, Evidence.of(network, values, is_case), options).best(
        1, None
    )
    score = slow.path_scorer(slow.welch(values, is_case), np.corrcoef(values), theta, divisor)
    assert_same_paths(found, slow.every_path(graph, score, options))


@settings(max_examples=12)
@given(seeds, thetas, st.sampled_from(["square", "mean"]), st.integers(1, 4), st.integers(2, 6))
def test_redoing_what_a_removal_touched_equals_a_new_search(seed, theta, divisor, beam, shortest):
    graph, values, is_case = random_case(seed, genes=24)
    options = SearchSettings(theta=theta, divisor=divisor, beam=beam, paths=6, shortest=shortest)
    network = as_network(graph)
    fast = _subnetworks.PathSearch(network, Evidence.of(network, values, is_case), options)
    score = slow.path_scorer(slow.welch(values, is_case), np.corrcoef(values), theta, divisor)
    while True:
        found = fast.best(1, None)
        assert_same_paths(found, slow.beam_paths(graph, score, options))
        if not found:
            break
        fast.remove(np.array(found[0].genes[-2:], np.int32))
        graph.remove_nodes_from(found[0].genes[-2:])


def test_ties_go_to_the_first_genes():
    graph, t = nx.barabasi_albert_graph(20, 2, 0), np.arange(20.0) % 2 + 1
    options = SearchSettings(theta=np.inf, beam=2, paths=15)
    found = _subnetworks.PathSearch(as_network(graph), evidence_of(t, np.eye(20)), options).best(
        1, None
    )
    assert_same_paths(
        found, slow.beam_paths(graph, slow.path_scorer(t, np.eye(20), np.inf), options)
    )


def test_shortcuts_and_threads_change_nothing_in_a_large_network():
    graph, values, is_case = random_case(1, genes=600)
    network, options = as_network(graph), SearchSettings(beam=4, paths=20)
    evidence = Evidence.of(network, values, is_case)
    loose = Evidence(**vars(evidence) | {"ceilings": np.full(600, 50 * evidence.powers.max())})
    fast, removed = _subnetworks.PathSearch(network, evidence, options), []
    for _ in range(4):
        afresh = _subnetworks.PathSearch(network, loose, options)
        afresh.remove(np.array(removed, np.int32))
        found = fast.best(3, None)
        assert_same_paths(found, [(path.score, path.genes) for path in afresh.best(1, None)])
        removed += found[0].genes
        fast.remove(np.array(found[0].genes, np.int32))


def test_ceilings_lie_just_above_the_best_pair(monkeypatch):
    monkeypatch.setattr(search, "_TILE", 7)
    graph, values, is_case = random_case(0, genes=30)
    evidence = Evidence.of(as_network(graph), values, is_case)
    pairs = (np.corrcoef(values) - np.eye(30)) * np.add.outer(evidence.powers, evidence.powers)
    excess = evidence.ceilings - pairs.max(axis=1)
    assert 0 < excess.min() < excess.max() < 1e-3


@pytest.mark.parametrize(("seed", "samples"), [(0, 24), (1, 120)])  # Many samples use a cache.
def test_markers_equal_the_plain_method(seed, samples):
    graph, values, is_case = random_case(seed, genes=40, samples=samples)
    network, options = as_network(graph), SearchSettings(beam=3, paths=10, longest=6)
    ratios = LikelihoodRatios.fit(values, is_case)(values)
    found = find_markers(network, Evidence.of(network, ratios, is_case), options)
    assert [rows.tolist() for rows, _ in found] == slow.markers(graph, ratios, is_case, options)
    assert len(found) > 1


@settings(max_examples=10)
@given(seeds, st.booleans())
def test_likelihood_ratios_and_power_match_scipy(seed, standardise):
    _, values, is_case = random_case(seed, genes=5)
    case, control = (
        stats.norm.logpdf(values.T, group.mean(axis=1), group.std(axis=1, ddof=1)).T
        for group in (values[:, is_case], values[:, ~is_case])
    )
    expected = stats.zscore(case - control, axis=1, ddof=1) if standardise else case - control
    ratios = LikelihoodRatios.fit(values, is_case, standardise)(values)
    np.testing.assert_allclose(ratios, expected, atol=1e-9)
    np.testing.assert_allclose(power(ratios, is_case), slow.welch(expected, is_case))


def test_genes_that_are_constant_overall_or_in_a_class_stay_finite():
    is_case = np.arange(9) < 3
    values = np.array([np.full(9, 0.1), is_case, np.r_[1, 2, 4, np.zeros(6)]])
    model = LikelihoodRatios.fit(values, is_case)
    assert model.control.deviation[2] == pytest.approx(1e-3 * values[2].std(ddof=1))
    assert not model(values + 5)[0].any()
    assert np.isfinite(model(values + 5)).all()
    assert power(model(values), is_case)[:2].tolist() == [0, 1e6]


def test_a_beam_that_could_not_fit_is_refused():
    with pytest.raises(InputError, match="Lower `beam`"):
        search.check_beams(as_network(nx.complete_graph(200)), SearchSettings(beam=10**9), 1)
    search.check_beams(as_network(nx.path_graph(200)), SearchSettings(beam=10**9), 1)


@settings(max_examples=10)
@given(seeds, st.integers(12, 70), st.integers(2, 6), st.sampled_from([5, 300]))
def test_greedy_modules_equal_the_plain_method(seed, samples, largest, hub):
    graph, values, is_case = random_case(seed, genes=20, samples=samples)
    growth, starts = search.Growth(largest, hub), np.arange(20, dtype=np.int32)
    orders = np.array([starts, np.random.default_rng(seed).permutation(starts)])
    z_scores = stats.zscore(values, axis=1)
    scores, modules = _subnetworks.grow(
        as_network(graph), padded(z_scores, "edge"), is_case, starts, orders, growth
    )
    for start in range(20):
        score, module = slow.greedy_module(
            graph, z_scores[orders[start % 2]], is_case, start, growth
        )
        assert (scores[start], modules[start]) == (pytest.approx(score, abs=1e-8), module)


def test_a_module_must_beat_every_shuffle_of_the_classes():
    _, values, is_case = random_case(3, genes=12, samples=30)
    rng, verdicts = np.random.default_rng(0), set()
    shuffles = rng.random((12, 30)) < 0.4  # Subjects of unequal size vary the number of cases.
    for genes in np.arange(12, dtype=np.int32).reshape(-1, 2):
        true, *null = (slow.information(values[genes].sum(0), c) for c in [is_case, *shuffles])
        verdicts.add(
            verdict := _subnetworks.beats_shuffles(genes, padded(values, "edge"), is_case, shuffles)
        )
        assert verdict == (true > max(null))
    assert verdicts == {True, False}


def test_greedy_filters_pass_a_planted_module_and_little_noise():
    graph, is_case = nx.barabasi_albert_graph(200, 2, 0), np.arange(100) % 2 == 0
    values = np.random.default_rng(0).standard_normal((200, 100))

    def passed(subjects=None):
        z_scores = Scaling.fit(values)(values)
        return search.greedy_markers(as_network(graph), z_scores, is_case, Design(subjects), 5, 0)

    assert len(passed()) <= 2  # Of 200 starts.
    planted = [20, *list(graph[20])[:3]]
    values[planted] += 1.2 * is_case
    assert len(set(passed()[0].rows) & set(planted)) >= 3
    assert not passed(np.arange(100) % 10)  # Ten subjects' classes can fall in only 252 ways.


def test_gamma_tail():
    null = np.random.default_rng(0).gamma(4, 0.02, 100)
    fitted = stats.gamma(null.mean() ** 2 / null.var(ddof=1), scale=null.var(ddof=1) / null.mean())
    assert search.gamma_tail(0.15, null) == pytest.approx(fitted.sf(0.15))
    assert [search.gamma_tail(score, np.zeros(9)) for score in (0, 0.1)] == [1, 0]
