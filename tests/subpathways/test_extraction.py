"""Structures, their scores and their calibration."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import subpathway_reference as reference
from mstknn import InputError, _subpathways
from mstknn.subpathways import extraction, perturbation
from mstknn.subpathways.extraction import calibrated_p, extract, holm
from mstknn.subpathways.generated import example
from mstknn.subpathways.graph import meta_pathway
from mstknn.subpathways.perturbation import perturb
from mstknn.subpathways.settings import KINDS, Query
from mstknn.subpathways.terms import Enricher, disease_distances

EXAMPLE = example()


@pytest.fixture(scope="module")
def studies():
    graph = meta_pathway(EXAMPLE.pathways, EXAMPLE.mirna)
    return {n: perturb(c, graph=graph, permutations=499) for n, c in EXAMPLE.contrasts.items()}


def random_study(seed, nodes, edges, permutations=19):
    rng = np.random.default_rng(seed)
    graph = meta_pathway(reference.random_edges(rng, nodes, edges))
    changes = reference.random_changes(rng, 2 * nodes)
    return perturb(changes, graph=graph, permutations=permutations, threads=1)


def test_check_values_of_browns_method():
    p = [0.01, 0.02, 0.03]
    plain, dependent, opposed = (
        np.exp(-_subpathways.brown_score(3, -2 * np.log(p).sum(), pairs)) for pairs in (0, 6, -3)
    )
    assert (plain, dependent) == pytest.approx((5.118543e-4, 7.302241e-3), rel=1e-6)
    assert plain == opposed == pytest.approx(stats.combine_pvalues(p).pvalue, rel=1e-12)


@given(st.integers(1, 3000), st.floats(0, 20), st.floats(0, 5))
def test_scores_match_scipy_and_outlast_its_underflow(size, evidence, covariance):
    pairs = covariance * size * (size - 1) / 2
    score, scale = _subpathways.brown_score(size, size * evidence, pairs), 1 + pairs / (2 * size)
    expected = special.gammaincc(size / scale, size * evidence / (2 * scale))
    assert np.exp(-score) == pytest.approx(expected, rel=1e-8, abs=1e-300)
    assert np.isfinite(score)


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.integers(15, 70), st.booleans(), st.booleans())
def test_every_structure_matches_the_slow_search(seed, edge_count, backward, given_roots):
    study, rng = random_study(seed, 24, edge_count), np.random.default_rng(seed)
    tails = rng.integers(2, 7, study.tails.shape).astype(np.uint16)  # Most nodes are open.
    p, ids = tails[0] / 20, study.nodes["id"].tolist()
    study = replace(study, tails=tails, nodes=study.nodes.assign(p=p))
    roots = sorted(rng.choice(len(ids), 4, False)) if given_roots else range(len(ids))
    query = Query(node_p=0.25, min_size=2, paths_per_root=1000, filter="none")
    query = replace(query, direction="backward" if backward else "forward")
    found = extract(study, replace(query, nodes=tuple(ids[n] for n in roots if given_roots)), 1)

    edges = study.graph.edges[["source", "target"]].values[:, :: -1 if backward else 1].tolist()
    expected = reference.structures(edges, p, roots, 0.25)

    def brown(nodes, p):
        return reference.brown_p(p[list(nodes)], study.covariance[np.ix_(*[list(nodes)] * 2)])

    raw = np.array([brown(nodes, p) for _, nodes in expected])
    values = dict(zip(expected, zip(raw, holm(raw), strict=True), strict=True))
    assert found.tested == len(expected)
    assert len(found.structures) == sum(len(nodes) > 1 for _, nodes in expected)
    for place, row in enumerate(found.structures.itertuples()):
        key = row.type, frozenset(found.members.nodes(place))
        own = found.members.edges(place)[["source", "target"]].values[:, :: -1 if backward else 1]
        assert set(map(tuple, own)) == expected[key]
        assert (row.size, row.edges) == (len(key[1]), len(own))
        assert (row.p, row.holm_p) == pytest.approx(values[key], rel=1e-4)

    best = np.zeros(3)  # One shuffle, searched from all nodes whatever the roots.
    for kind, nodes in reference.structures(edges, tails[1] / 20, range(len(ids)), 0.25):
        if len(nodes) > 1:
            group = {"path": 0, "neighbourhood": 1}.get(kind, 2)
            best[group] = max(best[group], -np.log(brown(nodes, tails[1] / 20)))
    assert found.best_scores[1] == pytest.approx(best, rel=1e-5)


def test_a_graph_too_large_for_a_matrix_of_covariances_gives_the_same_scores(monkeypatch):
    query = Query(node_p=0.25, min_size=2, paths_per_root=1000, filter="none")
    stored = extract(random_study(0, 40, 200, 39), query, 1)
    monkeypatch.setattr(perturbation, "MAX_STORED_NODES", 10)
    factored = extract(random_study(0, 40, 200, 39), query, 1)
    assert (stored.perturbation.is_factored, factored.perturbation.is_factored) == (False, True)
    assert stored.best_scores.any(axis=0).all()
    assert factored.best_scores == pytest.approx(stored.best_scores, rel=1e-5)
    ours, theirs = (x.candidates.set_index(["type", "nodes"])["score"] for x in (factored, stored))
    assert ours.to_dict() == pytest.approx(theirs.to_dict(), rel=1e-5)


def test_no_choice_of_roots_beats_the_search_from_all():
    best = np.tile(np.arange(20.0), (3, 1)).T
    best[0] = 9.5
    assert calibrated_p(np.array([9.5, 99]), np.array([2, 2]), best).tolist() == [0.55, 0.55]


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_calibration_is_exact_when_rows_are_exchangeable(seed):
    """Let each row be the study in turn: at most a share a of them has a best p of at most a."""
    best = np.random.default_rng(seed).poisson([1, 8, 40], (40, 3)).astype(float)
    groups = np.arange(3)
    p = [calibrated_p(best[n], groups, np.roll(best, -n, axis=0)).min() for n in range(40)]
    assert (np.sort(p) >= np.arange(1, 41) / 40).all()
    assert min(p) <= 0.25


def test_under_the_null_few_nodes_and_few_studies_are_called():
    study, rng = random_study(0, 60, 110), np.random.default_rng(1)
    changes, called, shares = study.contrast.genes["log2fc"], 0, []
    for seed in range(12):
        shuffled = changes.set_axis(rng.permutation(changes.index))
        null = perturb(shuffled, graph=study.graph, permutations=99, seed=seed, threads=1)
        shares.append((null.nodes["p"] <= 0.2).mean())
        called += len(extract(null, Query(node_p=0.2, min_size=3), 1).structures) > 0
    assert 0.1 < np.mean(shares) < 0.22
    assert called <= 2


@pytest.mark.parametrize(("name", "state"), [("tumour", "activated"), ("treated", "inhibited")])
def test_a_planted_branch_is_extracted(studies, name, state):
    found, planted = extract(studies[name]), EXAMPLE.planted[name]
    assert (found.structures["state"][:10] == state).all()
    covered = set(studies[name].nodes["id"][found.union()[0]])
    assert set(planted) <= covered
    assert len(covered) <= len(planted) + 3
    assert set(found.candidates["type"]) == set(KINDS) - {"neighbourhood"}  # It has no hub.

    upstream = extract(studies[name], Query((planted[-1].lower(),), direction="backward"))
    assert upstream.structure("S1").nodes["id"].tolist()[:6] == [
        planted[n] for n in (9, 8, 6, 3, 1, 0)
    ]
    terms = Enricher(studies[name], EXAMPLE.gene_sets).terms(found.structure("S1").nodes)
    assert (
        set(terms["term"][:2])
        == {"tumour": {"Growth", "Pathway 01"}, "treated": {"Repair", "Pathway 06"}}[name]
    )


def test_noise_yields_nothing(studies):
    assert extract(studies["noise"], Query(pathway_p=1)).structures.empty


def test_picking_nodes_by_their_p_does_not_flatter_them(studies):
    study, root = studies["tumour"], EXAMPLE.planted["tumour"][0]
    everything, picked, independent = (
        extract(study, query)
        .candidates.query(f"type == 'tree' and root == '{root}'")["calibrated_p"]
        .item()
        for query in (Query(), Query((root,)), Query((root,), independent=True))
    )
    assert independent < picked == everything


def test_each_root_lists_only_its_best_paths(studies):
    queries = (Query(paths_per_root=n, min_size=2) for n in (1000, 1))
    every, few = (extract(studies["tumour"], query) for query in queries)
    every, few = (x.candidates.query("type == 'path'").groupby("root") for x in (every, few))
    assert every.size().max() > few.size().max() == 1
    assert few["score"].max().equals(every["score"].max())


def test_disease_distances_match_networkx(studies):
    study = studies["tumour"]
    found, disease = extract(study), [0, 3, 9, 20, 100, 200]
    covered, edges = found.union()
    whole = nx.Graph(study.graph.edges[["source", "target"]].values.tolist())
    steps = nx.multi_source_dijkstra_path_length(whole, set(covered))
    inside = dict(nx.shortest_path_length(nx.DiGraph(edges[["source", "target"]].values.tolist())))
    pairs = [inside[a][b] for a in disease for b in disease if a != b and b in inside.get(a, ())]
    distances = disease_distances(found, disease)
    assert distances.genes["distance"].to_dict() == {node: steps[node] for node in disease}
    assert distances.reachable_pairs == len(pairs) >= 3
    assert distances.mean_pair_distance == pytest.approx(np.mean(pairs))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": ("G0001", "NOPE")}, "no node called NOPE"),
        ({"node_p": 0.001}, "Raise `permutations`"),
        ({"max_p": 0.001}, "no calibrated p-value reaches"),
        ({"node_p": 0.5}, "at most 0.25"),
        ({"max_p": float("nan")}, "`max_p`"),
        ({"min_size": 1}, "`min_size`"),
        ({"direction": "up"}, "forward, backward"),
        ({"filter": "bh"}, "calibrated, holm, none"),
        ({"independent": True}, "`nodes`"),
    ],
)
def test_bad_queries(studies, options, message):
    with pytest.raises(InputError, match=message):
        extract(studies["tumour"], Query(**options))


def test_too_large_a_search_is_refused(studies, monkeypatch):
    monkeypatch.setattr(extraction, "MAX_VISITS", 10)
    with pytest.raises(InputError, match="Lower `node_p`"):
        extract(studies["tumour"])
