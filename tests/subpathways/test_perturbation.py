"""The meta-pathway, the propagation along it, and the p-values of nodes and pathways."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import mstknn
from mstknn import InputError, _subpathways
from mstknn.io import read_annotation
from mstknn.io.knowledge.pathways import Pathway
from mstknn.subpathways import propagation
from mstknn.subpathways.graph import meta_pathway
from mstknn.subpathways.perturbation import perturb
from mstknn.subpathways.propagation import Propagator
from subpathway_reference import dense_system, random_changes, random_edges


def edge_list(*rows):
    return pd.DataFrame(rows, columns=["source", "target", "sign"])


def pathway(id_, *edges, names=None):
    nodes = frozenset(end for edge in edges for end in edge[:2])
    return Pathway(id_, id_, nodes, frozenset(edges), names or {})


def read_contrast(data, samples, graph, **options):
    return perturb(data, samples, graph=graph, permutations=19, **options).contrast


def weights_of(graph):
    ids = graph.nodes["id"]
    return {(ids[a], ids[b]): weight for a, b, weight, _ in graph.edges.values}


@pytest.mark.parametrize(
    ("subtypes", "mithril", "spia"),
    [
        (["activation", "phosphorylation"], 1, 1),
        (["activation", "inhibition"], 0, 0),
        (["activation", "binding/association", "inhibition"], 1 / 3, 0),
        (["activation", "repression"], -1, -1),
        (["expression", "missing interaction"], 0, 0),
        (["indirect effect", "unknown"], 1, 0),
        (["compound", "state change"], 0, 0),
        (["dissociation"], -1, 0),
    ],
)
def test_the_subtypes_of_top_priority_set_the_weight(subtypes, mithril, spia):
    pathways = [pathway(subtype, ("A", "B", subtype)) for subtype in subtypes]
    assert weights_of(meta_pathway(pathways)) == {("A", "B"): mithril}
    assert weights_of(meta_pathway(pathways, weights="spia")) == {("A", "B"): spia}


def test_disease_maps_are_excluded_unless_asked_for():
    diseases = ["hsa01521", "hsa04930", "hsa04936", "hsa04950", "hsa05200"]
    others = ["hsa01100", "hsa04929", "hsa04935", "hsa04960"]
    maps = [pathway(id_, ("1", "2", "activation")) for id_ in diseases + others]
    assert meta_pathway(maps).excluded == diseases
    assert meta_pathway(maps, exclude="none").excluded == []
    assert meta_pathway(maps, exclude=["diseases,hsa011*"]).excluded == ["hsa01100", *diseases]
    with pytest.raises(InputError, match="hsa99999"):
        meta_pathway(maps, exclude="hsa99999")


def test_mirnas_join_the_pathways_of_their_targets():
    maps = [
        pathway("x", ("1", "2", "activation"), names={"1": "MYC"}),
        pathway("y", ("3", "4", "activation")),
    ]
    arms = ["hsa-miR-9-5p", "hsa-miR-9-3p", "hsa-miR-7"]
    targets = pd.DataFrame({"mirna": arms, "entrez": [2, 4, 999]})
    factors = pd.DataFrame({"tf": ["myc", "OLD3"], "mirna": "hsa-mir-9-1", "sign": [1, -1]})
    symbols = pd.DataFrame({"entrez": [3], "symbol": ["OLD3"]})
    graph = meta_pathway(maps, [targets, factors], annotation=symbols)
    assert weights_of(graph) == {
        **{("1", "2"): 1, ("3", "4"): 1, (arms[0], "2"): -1, (arms[1], "4"): -1},
        **{(gene, arm): sign for gene, sign in (("1", 1), ("3", -1)) for arm in arms[:2]},
    }
    own = graph.members.groupby("pathway")["node"].agg(lambda n: sorted(graph.nodes["id"][n]))
    assert own.tolist() == [["1", "2", arms[0]], ["3", "4", arms[1]]]
    assert len(graph.member_edges) == 6
    assert graph.signs.tolist() == [1, 1, 1, 1, -1, -1]


def test_check_value():
    graph = meta_pathway(edge_list(("A", "B", 1), ("A", "C", -1), ("B", "C", 1)))
    found = perturb({"A": 2, "B": 0, "C": 1}, graph=graph, permutations=19)
    assert found.nodes["perturbation"].tolist() == [2, 1, 1]
    assert found.pathways["impact"][0] == pytest.approx(4 / 3)  # And p_ora is 1.


@pytest.mark.parametrize("most_factorised", [0, 10_000])
@given(st.integers(0, 10**6), st.integers(2, 14), st.floats(0.5, 3))
def test_a_dense_solve_agrees_on_graphs_with_cycles(
    monkeypatch, most_factorised, seed, nodes, degree
):
    monkeypatch.setattr(propagation, "MOST_FACTORISED", most_factorised)
    rng = np.random.default_rng(seed)
    weights = rng.choice([1, 1, -1, 1 / 3], (nodes, nodes)) * (1 - np.eye(nodes))
    weights *= rng.random((nodes, nodes)) < degree / nodes
    source, target = np.nonzero(weights)
    edges = pd.DataFrame({"source": source, "target": target, "weight": weights[source, target]})
    system, damped = dense_system(nodes, edges)
    changes, signs = rng.normal(size=(nodes, 3)), rng.choice([1.0, -1.0], nodes)
    expected, propagator = np.linalg.solve(system, changes), Propagator(nodes, edges)
    assert propagator.damped.tolist() == damped.tolist()
    np.testing.assert_allclose(propagator.perturbation(changes), expected, atol=1e-9)
    accumulated = signs @ (expected - changes)
    np.testing.assert_allclose(propagator.gains(signs) @ changes, accumulated, atol=1e-9)


@pytest.mark.parametrize(
    ("signs", "expected"), [((1, 1), [1 / 0.19, 0.9 / 0.19]), ((1, -1), [0.5, 0.5])]
)
def test_only_a_cycle_without_a_solution_is_damped(signs, expected):
    edges = pd.DataFrame({"source": [0, 1], "target": [1, 0], "weight": signs})
    assert Propagator(2, edges).perturbation(np.array([1.0, 0])) == pytest.approx(expected)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=30))
def test_tails_count_ties_despite_rounding(whole):
    exact = np.array(whole)
    rounded = exact + np.random.default_rng(0).normal(0, 1e-13, len(exact))
    smaller = [min((exact >= value).sum(), (exact <= value).sum()) for value in exact]
    expected = np.where(exact == 0, len(exact), np.minimum(2 * np.array(smaller), len(exact)))
    assert _subpathways.count_tails(rounded[None], 1e-9, 1)[0].tolist() == expected.tolist()


def test_the_pathway_null_draws_every_pairing_equally_often():
    gains, values = np.array([1.0, 10, 100]), np.array([1.0, 2, 3, 5])
    every = [np.dot(g, v) for g in permutations(gains, 2) for v in permutations(values, 2)]
    drawn = pd.Series(_subpathways.random_sums(gains, values, 2, 18_000, 1)).value_counts()
    assert set(drawn.index) == set(every)
    assert stats.chisquare(drawn).pvalue > 0.01


def test_node_p_values_match_all_arrangements():
    graph = meta_pathway(edge_list(("A", "B", 1), ("A", "C", -1), ("B", "C", 1), ("C", "D", -1)))
    changes = dict(zip("ABCDEF", [3.0, 2, 0, -1, 0, 0], strict=True))
    system, _ = dense_system(4, graph.edges)
    null = np.linalg.solve(system, np.array(list(permutations(changes.values())))[:, :4].T)
    tails = [(side * null >= side * null[:, :1] - 1e-9).mean(axis=1) for side in (1, -1)]
    found = perturb(changes, graph=graph, permutations=6000)
    assert found.nodes["p"].to_numpy() == pytest.approx(
        np.minimum(2 * np.min(tails, 0), 1), abs=0.03
    )


def test_pathway_statistics_use_each_pathways_own_graph():
    rng = np.random.default_rng(3)
    edges, changes = random_edges(rng, 30, 60, pathways=3), random_changes(rng, 80)[2:]
    table = perturb(changes, graph=meta_pathway(edges), permutations=199).pathways
    differential = changes.where(changes.abs() >= 1, 0)
    for row in table.itertuples():
        own = meta_pathway(edges[edges["pathway"] == int(row.pathway)])
        change = differential.reindex(own.nodes["id"])
        factors = np.linalg.solve(dense_system(len(change), own.edges)[0], change.fillna(0))
        hits = np.count_nonzero(change.dropna())
        p_ora = stats.hypergeom.sf(hits - 1, 78, change.count(), np.count_nonzero(differential))
        assert (row.measured, row.differential) == (change.count(), hits)
        assert row.impact == pytest.approx(
            np.abs(factors).sum() / change.abs().sum() - np.log(p_ora)
        )
        both = stats.combine_pvalues([p_ora, min(row.p_accumulation, 1 - 1e-9)], method="stouffer")
        assert row.p == pytest.approx(both.pvalue)


def test_neither_order_nor_threads_change_a_bit():
    rng = np.random.default_rng(4)
    edges, changes = random_edges(rng, 40, 120, pathways=3), random_changes(rng, 60)
    one = perturb(changes, graph=meta_pathway(edges), permutations=99, threads=1)
    graph = meta_pathway(edges.sample(frac=1, random_state=1))
    other = perturb(changes[::-1], graph=graph, permutations=99, threads=3)
    assert one.nodes.equals(other.nodes)
    assert one.pathways.equals(other.pathways)
    assert (one.covariance == other.covariance).all()
    expected = np.cov(-2 * np.log(one.tails.T / 100))
    np.testing.assert_allclose(one.covariance, expected, atol=1e-4)


def test_without_a_signed_edge_nothing_is_passed_on():
    found = perturb({"A": 2, "B": 0}, graph=meta_pathway(edge_list(("A", "B", 0))), permutations=19)
    assert found.nodes["perturbation"].tolist() == [2, 0]
    assert found.pathways["state"].tolist() == ["direction unclear"]


def test_covariances_from_a_matrix_follow_poole():
    graph = meta_pathway(edge_list(("A", "B", 1), ("B", "C", 1), ("C", "D", 1)))
    rows = pd.DataFrame([[1, 2, 2, 4], [4, 3, 1, 2], [5, 5, 5, 5]], list("BAC"))
    found = perturb({"A": 2, "B": 0}, graph=graph, permutations=19, dependence=rows)
    shares = np.array([[4, 3, 1, 2], [1, 3, 3, 4], [4] * 4, [4] * 4]) / 4
    np.testing.assert_allclose(found.covariance, np.cov(-2 * np.log(shares)), atol=1e-5)


def test_a_matrix_gives_mean_differences_of_each_genes_brightest_probe():
    rng = np.random.default_rng(5)
    values = rng.normal(size=(4, 7)) + np.array([[5], [9], [7], [7]])
    values[1, :3] += 8
    values[2, 0] += 9  # A large difference, but from one sample.
    matrix = pd.DataFrame(values, ["dim", "bright", "p2", "miR-1"], list("abcdefg"))
    samples = pd.DataFrame({"group": list("TTTNNNN")}, list("abcdefg"))
    genes = read_annotation(pd.DataFrame({"probe": matrix.index[:3], "entrez": [1, 1, 2]}))
    graph = meta_pathway(edge_list(("1", "2", 1), ("miR-1", "2", -1)))
    options = {"label": "group", "case": "T", "annotation": genes}
    found = read_contrast(matrix, samples, graph, **options).genes
    differences = values[1:, :3].mean(axis=1) - values[1:, 3:].mean(axis=1)
    assert found["log2fc"].tolist() == pytest.approx(differences)
    assert found["change"]["2"] > 1

    p = stats.ttest_ind(values[:, :3], values[:, 3:], axis=1, equal_var=False).pvalue
    limit = stats.false_discovery_control(p)[1]
    strict = read_contrast(matrix, samples, graph, max_q=limit * 1.001, **options).genes
    assert np.flatnonzero(strict["change"]).tolist() == [0]
    with pytest.raises(InputError, match="is differential"):
        read_contrast(matrix, samples, graph, max_q=limit * 0.999, **options)
    for scale, values in ("linear", 1000 * 2**matrix), ("ln", matrix * np.log(2)):
        again = read_contrast(values, samples, graph, scale=scale, **options).genes
        assert again["log2fc"].tolist() == pytest.approx(differences)
    with pytest.raises(InputError, match="`scale"):
        read_contrast(matrix / 2, samples, graph, **options)  # Logs, but to which base?


def test_a_tables_own_entrez_ids_and_symbols_are_used():
    table = pd.DataFrame({"logFC": [2, 1.5, np.inf], "ENTREZID": [2, 1, 3], "Symbol": list("BAC")})
    graph = meta_pathway(edge_list(("1", "2", 1)))
    found = perturb(table.set_axis(["p1", "p2", "p3"]), graph=graph, permutations=19)
    assert found.nodes[["name", "perturbation"]].values.tolist() == [["A", 1.5], ["B", 3.5]]
    with pytest.raises(InputError, match=r"\(B, A\) do not match those in the pathways \(1, 2\)"):
        perturb(table[["Symbol", "logFC"]], graph=graph)


def test_a_pathway_that_falls_less_than_other_genes_is_not_activated():
    genes = [f"G{number}" for number in range(1000)]
    edges = pd.DataFrame({"source": genes[:29], "target": genes[1:30], "sign": 1, "pathway": "P"})
    changes = np.r_[np.full(30, -1.3), np.linspace(-4, -2, 200), np.linspace(-0.2, 0.2, 770)]
    table = pd.DataFrame({"gene": genes, "logFC": changes})
    table["padj"] = np.where(changes < -1, 1e-4, 0.9)
    found = mstknn.subpathways.subpathways(table, pathways=edges, progress=False).pathways.iloc[0]
    assert found["accumulation"] > 0
    assert found["p_accumulation"] < 0.05
    assert found["state"] != "activated"
