"""Each method and score of `mstknn.compare`, against a slow and obvious reference."""

import itertools
import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score

import mstknn
from mstknn import InputError, _comparison
from mstknn.compare import (
    adjusted_rand,
    centres,
    classic_mstknn,
    click,
    click_method,
    kmeans,
    planted_clusters,
    rows,
    scores,
    scoring,
    som,
    trees,
)

seeds = st.integers(0, 10**6)


def with_random_signs(X):
    return X * np.random.default_rng(0).choice([-1, 1], (len(X), 1))


def plain_scores(X, labels, metric):
    X = rankdata(X, axis=1) if metric == "spearman" else X
    X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
    means = {label: X[labels == label].mean(axis=0) for label in set(labels) - {-1}}
    own = [
        np.corrcoef(x, means[label])[0, 1] for x, label in zip(X, labels, strict=True) if label >= 0
    ]
    pairs = list(itertools.combinations(means, 2))
    between = np.array([np.corrcoef(means[a], means[b])[0, 1] for a, b in pairs])
    weights = [(labels == a).sum() * (labels == b).sum() for a, b in pairs]
    return (
        np.mean(own),
        np.average(between, weights=weights),
        np.average(abs(between), weights=weights),
    )


@given(seeds, st.sampled_from(["spearman", "pearson"]), st.sampled_from([1, 200, 10**6]))
def test_signed_scores(monkeypatch, seed, metric, group_bytes):
    monkeypatch.setattr(scoring, "GROUP_BYTES", group_bytes)
    rng = np.random.default_rng(seed)
    X, labels = rng.normal(size=(20, 9)), np.append([0, 7], rng.choice([-1, 0, 3, 7, 90], 18))
    expected = plain_scores(X, labels, metric)[:2]
    assert scores(X, labels, metric=metric, signed=True) == pytest.approx(expected, abs=1e-5)


def test_absolute_scores_turn_members_to_their_cluster(monkeypatch):
    X, truth = planted_clusters([30, 9, 2, 12], noise_rows=5)
    homogeneity, _, separation = plain_scores(X.to_numpy(), truth.to_numpy(), "spearman")
    monkeypatch.setattr(scoring, "GROUP_BYTES", 1000)
    assert scores(with_random_signs(X), truth) == pytest.approx((homogeneity, separation), abs=1e-5)


def test_separation_of_many_clusters_is_sampled_closely(monkeypatch):
    X, truth = planted_clusters([900, *[2, 5] * 400], samples=10)
    exact = scores(X, truth)
    monkeypatch.setattr(scoring, "MOST_PAIRED_CLUSTERS", 400)
    assert scores(X, truth) == pytest.approx(exact, abs=0.015)
    assert scores(X, truth)[1] != exact[1]


def test_scores_stream_over_the_pairs_of_a_store(monkeypatch):
    monkeypatch.setattr(rows, "MOST_HELD_BYTES", 0)
    monkeypatch.setattr(mstknn.engine.chunks, "CHUNK_BYTES", 1000)
    X = np.random.default_rng(0).lognormal(size=(9, 8))
    with mstknn.cluster(X, ops="all", signed=True, progress=False) as run:
        expected = plain_scores(run.values(range(run.n_nodes)), run.labels, "spearman")[:2]
        assert scores(run, run.labels) == pytest.approx(expected, abs=1e-5)


def test_undefined_scores():
    X = np.random.default_rng(0).normal(size=(4, 5))
    assert np.isnan(scores(X, [-1] * 4)).all()
    assert np.isnan(scores(X, [3] * 4)).tolist() == [False, True]
    with pytest.raises(InputError, match="each of the 4 rows"):
        scores(X, [0, 1])


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(-1, 3)), min_size=1, max_size=30))
def test_adjusted_rand(pairs):
    both = np.array(pairs).T
    alone = np.where(both < 0, 10 + np.arange(len(pairs)), both)
    assert adjusted_rand(*both) == pytest.approx(adjusted_rand_score(*alone))


def plain_classic(distances, nodes):
    parts, tree = nx.utils.UnionFind(nodes), []
    for a, b in sorted(itertools.combinations(nodes, 2), key=lambda edge: (distances[edge], edge)):
        if parts[a] != parts[b]:
            parts.union(a, b)
            tree.append((a, b))
    lists = {a: sorted(set(nodes) - {a}, key=lambda b: (distances[a, b], b)) for a in nodes}
    for k in range(1, max(int(math.log(len(nodes))), 1) + 1):
        graph = nx.Graph((a, b) for a in nodes for b in lists[a][:k])
        if nx.is_connected(graph):
            break
    pieces = list(nx.connected_components(nx.Graph(e for e in tree if graph.has_edge(*e))))
    if len(pieces) == 1:
        return [nodes]
    return sorted(found for piece in pieces for found in plain_classic(distances, sorted(piece)))


def members(labels):
    return [np.flatnonzero(labels == label).tolist() for label in range(labels.max() + 1)]


@given(seeds, st.integers(2, 40), st.sampled_from([4, 1000]))
def test_classic_from_distances_with_ties(seed, count, side):
    points = np.random.default_rng(seed).integers(side, size=(count, 3))
    distances = abs(points[:, None] - points).sum(axis=2)
    found = classic_mstknn(distances=distances)
    assert members(found) == plain_classic(distances, list(range(count)))


@pytest.mark.parametrize("search_from", [20, 1000])
@pytest.mark.parametrize("signed", [False, True])
def test_classic_uses_the_engines_distance(signed, search_from, monkeypatch):
    monkeypatch.setattr(trees, "SEARCH_FROM", search_from)
    X = np.random.default_rng(0).normal(size=(70, 6))
    neighbors, gaps = mstknn.knn_graph(X, 69, signed=signed)
    distances = np.zeros((70, 70))
    np.put_along_axis(distances, neighbors, gaps, axis=1)
    found = classic_mstknn(np.vstack([X, np.ones(6)]), signed=signed)
    assert found[-1] == -1
    assert members(found) == plain_classic(distances, list(range(70)))


@given(seeds, st.integers(2, 60), st.sampled_from([4, 17, 300]), st.booleans(), st.booleans())
def test_the_tree_of_vectors_is_that_of_their_distances(seed, count, samples, signed, has_floors):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=samples) + rng.normal(size=(count, samples)) * rng.choice([0.01, 5])
    metric = rng.choice(["pearson", "spearman"])
    encoded = rows.standardised(with_random_signs(X), metric).encoded(slice(None))
    vectors, squares = encoded.vectors, encoded.squares
    r = vectors.astype(float) @ vectors.T / np.sqrt(np.outer(squares, squares))
    floors = rng.choice([0.0, 0.3, 0.7], count) if has_floors else np.zeros(count)
    distances = np.maximum(
        np.float32(1 - (r if signed else abs(r))), np.maximum.outer(floors, floors)
    )
    parts, expected = nx.utils.UnionFind(range(count)), []
    for a, b in sorted(itertools.combinations(range(count), 2), key=lambda e: (distances[e], e)):
        if parts[a] != parts[b]:
            parts.union(a, b)
            expected.append([a, b])
    ends, lengths = _comparison.tree_of_vectors(
        vectors, squares, not signed, floors, lambda _: None
    )
    assert sorted(np.sort(ends.reshape(-1, 2)).tolist()) == sorted(expected)
    np.testing.assert_array_equal(lengths, distances[ends[::2], ends[1::2]])


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_hdbscan_finds_what_it_would_from_all_distances(seed, signed):
    X, _ = planted_clusters([60, 40, 25, 8, 8], noise_rows=80, correlation=0.6, seed=seed)
    X = with_random_signs(X.to_numpy())[[*range(len(X)), *[0] * 6]]
    r = np.corrcoef(X)
    distances = (1 - (r if signed else abs(r))).clip(0).round(7)
    np.fill_diagonal(distances, 0)
    expected = HDBSCAN(5, metric="precomputed", copy=True).fit_predict(distances)
    found = trees.hdbscan(rows.standardised(X, "pearson", signed), update=lambda share: None)
    assert found.max() == expected.max() >= 2
    assert adjusted_rand(found, expected) > 0.97  # Equally long edges may be taken in any order.


def test_classic_equals_the_r_package(data):
    for name, file, count in (
        ("languages", "languages.distances.csv", 17),
        ("yeast", "yeast.csv.gz", 53),
    ):
        path = data / "oracle" / file
        given = (
            {"X": path, "metric": "pearson", "signed": True} if count == 53 else {"distances": path}
        )
        found = classic_mstknn(**given)
        theirs = pd.read_csv(data / f"oracle/{name}.classic-labels.csv", index_col=0)["cluster"]
        assert found.max() + 1 == count
        assert adjusted_rand(found, theirs[pd.read_csv(path, index_col=0).index]) == 1


def test_distance_files(tmp_path):
    path = tmp_path / "distances.csv"
    for text in (
        ",a,b,c,d\na,0,9,1,9\nb,9,0,8,2\nc,1,8,0,9\nd,9,2,9,0\n",
        ";a;b;c;d\na;0;;;\nb;9,5;0;;\nc;1;8;0;\nd;9;2;9;0\n",
        ",B,A,C,D\na,9,0,1,9\nb,0,9,8,2\nc,8,1,0,9\nd,2,9,9,0\n",
    ):
        path.write_text(text)
        assert classic_mstknn(distances=path).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 3)), "square"),
        (np.ones((2, 2)), "from 0 to 0 is not 0"),
        ([[0, 1], [2, 0]], "differs from the way back"),
        ([[0, -1], [-1, 0]], "negative"),
        ([[0, np.nan], [np.nan, 0]], "missing"),
    ],
)
def test_bad_distances(matrix, message):
    with pytest.raises(InputError, match=message):
        classic_mstknn(distances=matrix)


def random_graph(seed, size, groups, spread):
    """Weights that are mostly positive within groups and negative between them."""
    rng = np.random.default_rng(seed)
    group = rng.integers(groups, size=size)
    weights = np.where(group[:, None] == group, 300, -200) + rng.integers(
        -spread, spread, (size, size)
    )
    return (np.triu(weights, 1) + np.triu(weights, 1).T).astype(np.int16)


def plain_cut_weight(weights, vertices):
    graph = nx.from_numpy_array(weights[np.ix_(vertices, vertices)].clip(0).astype(int))
    return nx.stoer_wagner(graph)[0] if nx.is_connected(graph) else 0


@given(seeds, st.integers(3, 30), st.integers(1, 4), st.sampled_from([2, 220, 300, 2000]))
def test_minimum_cut(seed, size, groups, spread):
    weights, vertices = random_graph(seed, size, groups, spread), np.arange(1, size, dtype=np.int32)
    weight, side = _comparison.minimum_cut(weights, vertices)
    other = np.setdiff1d(vertices, side)
    assert 0 < len(side) < len(vertices)
    assert (
        weight == weights[np.ix_(side, other)].clip(0).sum() == plain_cut_weight(weights, vertices)
    )


def plain_kernels(weights, vertices):
    if len(vertices) < 4:
        return []
    side = _comparison.minimum_cut(weights, np.array(vertices, np.int32))[1]
    other = [vertex for vertex in vertices if vertex not in side]
    if weights[np.ix_(side, other)].sum() > 0:
        return [vertices]
    return plain_kernels(weights, side) + plain_kernels(weights, other)


@given(seeds, st.integers(1, 5), st.sampled_from([220, 300, 600]))
def test_kernels(seed, groups, spread):
    weights, vertices = random_graph(seed, 40, groups, spread), np.arange(40, dtype=np.int32)
    expected, mates = plain_kernels(weights, list(range(40))), click_method.positive_bits(weights)
    assert sorted(_comparison.kernels(weights, mates, vertices, 4, 40)) == sorted(expected)
    screened = _comparison.kernels(weights, mates, vertices, 4, 6)
    assert screened
    assert all(plain_kernels(weights, kernel) == [kernel] for kernel in screened)


@given(seeds, st.integers(130, 300))
def test_a_large_set_first_sheds_its_weakest_vertices(seed, count):
    """Around a clique, which is the one kernel, lie vertices with few and equal positive edges."""
    rng = np.random.default_rng(seed)
    weights = np.triu(np.where(rng.random((count, count)) < 0.05, 2, -3), 1)
    clique = rng.choice(count, 30, replace=False)
    weights[np.ix_(clique, clique)] = np.triu(rng.integers(1, 3, (30, 30)), 1)
    weights = (weights + weights.T).astype(np.int16)
    left = np.arange(count)
    while len(left) > 12:
        among = weights[np.ix_(left, left)]
        weakest = among.clip(0).sum(axis=1).argmin()
        if among[weakest].sum() > 0:
            break
        left = np.delete(left, weakest)
    mates, everyone = click_method.positive_bits(weights), np.arange(count, dtype=np.int32)
    assert _comparison.kernels(weights, mates, everyone, 12, 12) == [left.tolist()]


@pytest.mark.parametrize("absolute", [False, True])
def test_mixture_is_recovered(absolute):
    rng = np.random.default_rng(0)
    r = np.append(rng.normal(0, 0.15, 98_000), rng.normal(0.7, 0.05, 2000))
    counts = np.histogram(r, click_method.BINS, (-1, 1))[0]
    fit = click_method.fit_mixture(counts, absolute)
    assert [*fit.means, *fit.spreads] == pytest.approx([0, 0.7, 0.15, 0.05], abs=0.01)
    assert fit.shares[1] == pytest.approx(0.02, rel=0.05)
    odds = fit.weights(0.7)
    assert (odds[-1] > 0, odds[0] > 0, odds[click_method.BINS // 2] > 0) == (True, absolute, False)


@pytest.mark.parametrize("signed", [False, True])
def test_click_recovers_clusters_among_noise(signed):
    X, truth = planted_clusters([250, 100, 60, 30, 20], noise_rows=200)
    found = click(X if signed else with_random_signs(X), signed=signed)
    assert found.max() + 1 == 5
    assert adjusted_rand(found, truth) > 0.95
    assert (found[truth < 0] < 0).mean() > 0.95


def test_clicks_target_and_least_kernel():
    X, truth = planted_clusters([40, 40, 8], noise_rows=30)
    assert (click(X)[truth == 2] < 0).all()
    assert adjusted_rand(click(X, min_kernel=5), truth) > 0.95
    assert (click(X, homogeneity=0.99) < 0).all()


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("solver", ["scikit-learn", "mini-batches", "FAISS"])
def test_kmeans(monkeypatch, solver, signed):
    if solver == "FAISS":
        pytest.importorskip("faiss")
    monkeypatch.setattr(centres, "kmeans_solver", lambda *_: solver)
    X, truth = planted_clusters([40] * 4)
    # Random starting rows miss a cluster unless there are centres to spare.
    found = kmeans(
        X if signed else with_random_signs(X), k := 16 if solver == "FAISS" else 4, signed=signed
    )
    assert found.max() + 1 == k
    assert (pd.crosstab(found, truth).gt(0).sum(axis=1) == 1).all()


def test_som_takes_a_row_and_its_negative_for_one(monkeypatch):
    pytest.importorskip("minisom")
    monkeypatch.setattr(centres, "_SOM_STEPS", (1000, 1000))
    X, truth = planted_clusters([30] * 3)
    assert adjusted_rand(som(with_random_signs(X), (1, 3)), truth) == 1
