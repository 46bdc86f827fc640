"""A run's marker analyses equal the screen, the run's own answers, and slow references."""

import gzip
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

import generated
import mstknn
from mstknn import markers
from mstknn.io.text.lists import CHOSEN_WITH, list_text
from mstknn.markers.runs import extremes
from mstknn.screening import settings
from mstknn.screening.job import link_profiles
from mstknn.screening.result import group_hits
from mstknn.stats import statistics

QUICK = {"permutations": 49, "folds": 0, "progress": False}
EXPRESSION, SAMPLES = generated.study(rows=20, samples=16)
SAMPLES = SAMPLES.assign(
    twin=SAMPLES.score + np.linspace(0, 0.3, 16),
    age=[np.nan, *range(60, 75)],
    patient=[f"Name {i}" for i in range(16)],
    sex=list("MMMMMMMMFFFFFFFF"),
)
ANNOTATION = pd.DataFrame({"probe": EXPRESSION.index, "symbol": [f"S{i // 2}" for i in range(20)]})


def cluster(expression=EXPRESSION, **options):
    options = {"markers": ["score", "twin"], "ops": "all", "progress": False} | options
    return mstknn.cluster(expression, SAMPLES, **options)


@pytest.fixture(scope="module")
def run():
    with cluster(min_size=60) as made:
        yield made


@pytest.fixture(scope="module")
def analysis(run):
    return markers.analyse(run, min_hits=10, **QUICK)


@pytest.mark.parametrize("options", [{}, {"adjust": "age", "block": "sex"}])
def test_the_ranked_list_is_the_screens(run, options):
    hits = markers.analyse(run, samples=SAMPLES, **QUICK, **options).hits
    expected = mstknn.screen(
        EXPRESSION, SAMPLES, markers=run.markers, ops="all", **QUICK, **options
    )
    untested = expected.columns.difference(["p_family", "significant", "p_gain", "beats_parts"])
    pd.testing.assert_frame_equal(hits[untested], expected[untested])
    assert (hits.p_family >= expected.p_family - 1e-12).all()  # The modules join the family.
    assert run.names(hits.node) == hits.name.tolist()
    assert hits.cluster.tolist() == run.labels[hits.node].tolist()


def test_null_counts_equal_a_slow_count(run, analysis):
    ids = [i for i in range(run.n_nodes) if run.names(i) not in run.markers]
    ranks = statistics.centred_ranks(run.values(ids))
    marker = statistics.centred_ranks(SAMPLES.score.to_numpy())
    orders = statistics.permutations(16, 49, np.random.default_rng(0))
    null = np.abs([statistics.cosines(ranks, marker[order]) for order in orders])
    counts = analysis.results[0].test.null_counts
    assert len(counts) > 20
    for threshold, observed, expected in counts:
        assert observed == (np.abs(statistics.cosines(ranks, marker)) >= threshold - 1e-12).sum()
        assert expected == pytest.approx((null >= threshold - 1e-12).sum() / 49)


def test_the_own_cluster_and_its_tree(run, analysis):
    forest = nx.Graph(zip(run.names(run.forest.a), run.names(run.forest.b), strict=True))
    for summary in analysis.markers:
        name = summary["marker"]
        whole = run.cluster_of(name)
        expected = whole[~whole.name.isin(run.markers)]
        members = analysis.clustering.members.query("marker == @name")
        assert members.node.tolist() == expected.node.tolist()
        np.testing.assert_allclose(members.rho, expected.rho)
        best = analysis.hits.query("marker == @name").head(10)
        assert summary["cluster_among_best"] == best.name.isin(expected.name).sum()
        assert summary["cluster_among_best"] == (members.place <= 10).sum()
        assert summary["cluster_markers"] == [other for other in run.markers if other != name]

        tree = analysis.clustering.trees[name]
        assert (tree.name[0], tree.name.nunique()) == (name, 40)
        assert all(forest.has_edge(tree.name[i], tree.name[tree.parent[i]]) for i in range(1, 40))
        steps = nx.shortest_path_length(forest.subgraph(whole.name), name)
        assert [steps[node] for node in tree.name] == sorted(steps.values())[:40]
        drawn = tree[~tree.is_marker]
        np.testing.assert_allclose(drawn.rho, whole.set_index("name").rho[drawn.name])


@given(st.lists(st.floats(-1, 1), unique=True, max_size=30), st.integers(1, 12))
def test_a_big_cluster_is_cut_to_both_ends(rho, most):
    kept = np.array(rho)[extremes(np.array(rho), most)]
    ordered = sorted(rho)
    ends = ordered[: most // 2] + ordered[-((most + 1) // 2) :]
    assert sorted(kept) == (ends if len(rho) > most else ordered)
    assert (np.diff(np.abs(kept)) <= 0).all()


def test_hits_are_grouped_by_cluster(analysis):
    grouped = analysis.hits.groupby(["marker", "cluster"], sort=False).name
    assert analysis.groups[["best", "hits"]].to_numpy().tolist() == [
        [names.iloc[0], len(names)] for _, names in grouped
    ]


def test_hits_go_with_their_commoner_part():
    parts = [("a", "x"), ("b", "c"), ("x", "d"), (None, None)]
    hits = pd.DataFrame(parts, columns=["left", "right"]).assign(
        name=["a/x", "b/c", "x/d", "x"], marker="m", rho=0.9, q=0.1, p_family=0.2
    )
    groups = group_hits(hits)[["best", "hits", "shared", "others"]]
    assert groups.to_numpy().tolist() == [["a/x", 3, "x", "x/d, x"], ["b/c", 1, "", ""]]


@pytest.mark.parametrize("annotated_run", [False, True])
def test_pairs_get_the_sets_that_hold_both_genes(annotated_run):
    sets = {"big": ["S0", "S1", "S2"], "small": ["S0", "S1"]}
    with cluster(ops="ratio", annotation=ANNOTATION if annotated_run else None) as run:
        annotation = None if annotated_run else ANNOTATION
        found = markers.analyse(run, annotation=annotation, gene_sets=sets, min_hits=999, **QUICK)
    shared = found.hits.query("marker == 'score'").set_index("name").gene_sets
    names = ["S0.g0/S1.g2", "S1.g3/S2.g4", "S0.g0/S0.g1", "S0.g0/S3.g6", "S0.g0"]
    assert shared[names].tolist() == ["small; big", "big", "", "", ""]
    assert found.results[0].sharing_by_chance == pytest.approx(12 / 190, abs=0.015)


def test_the_store_holds_no_clinical_data_but_the_markers():
    private = SAMPLES.assign(doctor=["Dr Secret", "Dr Other"] * (len(SAMPLES) // 2), record=7654321)
    with mstknn.cluster(EXPRESSION, private, markers="score", progress=False) as run:
        assert not re.search(b"Secret|7654321", run.path.read_bytes())
        stored = markers.analyse(run, **QUICK).associations
        given = markers.analyse(run, samples=private, **QUICK).associations
        with pytest.raises(mstknn.InputError, match="age by `samples`"):
            markers.analyse(run, adjust="age")
    assert {"age", "sex", "doctor"} <= set(stored["column"])
    pd.testing.assert_frame_equal(stored.drop(columns="coding"), given.drop(columns="coding"))
    codings = [table.set_index("column").coding["doctor"] for table in (stored, given)]
    assert codings == ["first in the alphabet = 0, second = 1", "Dr Other = 0, Dr Secret = 1"]


def test_a_score_that_falls_with_the_disease_has_a_negative_sign_everywhere():
    samples = SAMPLES.assign(
        state=np.where(SAMPLES.score < SAMPLES.score.median(), "AD", "Control")
    )
    with mstknn.cluster(EXPRESSION, samples, markers="score", progress=False) as run:
        stored = markers.analyse(run, **QUICK).associations.set_index("column").loc["state"]
    hits = mstknn.screen(EXPRESSION, samples, markers="score", **QUICK)
    fresh = markers.MarkerAnalysis.of_screen(hits).associations.set_index("column").loc["state"]
    assert stored.rho == fresh.rho < -0.8
    assert (stored.coding, fresh.coding) == ("control = 0, other = 1", "Control = 0, AD = 1")


@pytest.mark.parametrize(("ops", "among"), [("none", "rows on"), ("ratio", "rows and pairs on")])
def test_a_verdict_speaks_of_pairs_only_if_they_were_tried(ops, among):
    with mstknn.cluster(EXPRESSION, SAMPLES, markers="score", ops=ops, progress=False) as run:
        assert among in markers.analyse(run, **QUICK).summary()


def test_circular_p_values_are_withheld(tmp_path):
    listed, features = tmp_path / "list.txt", list(EXPRESSION.index[:6])

    def summary(chosen_with, **options):
        listed.write_text(list_text(features, {CHOSEN_WITH: chosen_with}))
        with cluster(features=listed, markers="score", where="sample!=s3") as run:
            listed.unlink()  # The store must know by itself.
            found = markers.analyse(run, **QUICK, **options)
        return found.markers[0] | {"hits": found.hits, "choosers": found.genes[0].chosen_with}

    circular, fresh = summary(["s0", "s3"]), summary(["s3"])
    assert "1 of these samples also chose" in circular["withheld"]
    assert circular["hits"].p_family.isna().all()
    assert summary(["s0"], independent=True)["withheld"] is None
    assert (fresh["withheld"], fresh["choosers"][-1]) == (None, "s3")

    whole = summary(["s0"], null="all-rows", expression=EXPRESSION.iloc[:, ::-1])["hits"]
    options = {"features": features, "where": "sample!=s3", "null": "all-rows", "ops": "all"}
    expected = mstknn.screen(EXPRESSION, SAMPLES, markers="score", **options, **QUICK)
    pd.testing.assert_series_equal(whole.p_family, expected.p_family)
    with pytest.raises(mstknn.InputError, match="`expression`"):
        summary(["s0"], null="all-rows")
    with pytest.raises(mstknn.InputError, match="lacks g0"):
        summary(["s0"], null="all-rows", expression=EXPRESSION[1:])


def test_two_runs_whose_rows_differ_in_order_and_number():
    with cluster(where="sex=M") as men, cluster(EXPRESSION[:0:-1], where="sex=F") as women:
        comparison = markers.compare_runs(men, women, min_hits=200, progress=False)
        itself = markers.compare_runs(men, men, progress=False).summary
    nodes = comparison.nodes.query("marker == 'score'")
    for column, half in ("rho", slice(8)), ("rho_other", slice(8, 16)):
        rows = dict(zip(EXPRESSION.index, EXPRESSION.to_numpy()[:, half], strict=True))
        for name, rho in nodes[["name", column]][::9].to_numpy():
            lacking = column == "rho_other" and "g0" in name
            expected = spearmanr(eval(name, rows), SAMPLES.score[half]).statistic
            assert rho == pytest.approx(np.nan if lacking else expected, nan_ok=True)
    summary = comparison.summary.iloc[0]
    assert summary.shared_best == (nodes.among_best == "both").sum() > 0
    assert (nodes.among_best != "").sum() == 400 - summary.shared_best
    assert (summary.shared_samples, *itself.shared_best) == (0, 100, 100)


def test_a_store_of_the_first_release(tmp_path):
    """It holds planted_study(genes=12, samples=20, pairs=1), annotated, with its ratios."""
    store = tmp_path / "old.h5"
    packed = Path(__file__).parents[1] / "data/store-0.1.0.h5.gz"
    store.write_bytes(gzip.decompress(packed.read_bytes()))
    sets = {"both": ["GENE6", "GENE11", "RP11.3"]}
    report = markers.report(store, gene_sets=sets, progress=False)
    hits = report.tables["hits"].set_index("name")
    assert (hits.index[0], hits.p_family.iloc[0]) == ("GENE6.G007/GENE11.G012", 1 / 1001)
    assert hits.gene_sets[["GENE6.G007/GENE11.G012", "RP11.3.G004/GENE6.G007"]].eq("both").all()
    assert "gene_sets" in report.tables["members"]

    ids = [f"G{row:03}" for row in range(1, 13)]
    renamed = pd.DataFrame({"probe": ids, "symbol": [f"N{id_}" for id_ in ids]})
    ages = pd.DataFrame({"age": range(20)}, [f"S{i:02}" for i in range(1, 21)])
    with pytest.raises(mstknn.InputError, match="`samples`"):
        markers.analyse(store, adjust="age")
    found = markers.analyse(store, annotation=renamed, samples=ages, adjust="age", **QUICK)
    assert found.hits.name[0] == "NG007.G007/NG012.G012"


def test_an_unnamed_array_with_dead_rows_and_no_pairs():
    values = EXPRESSION.to_numpy().copy()
    values[0], values[3] = np.nan, 7
    samples = SAMPLES.reset_index(drop=True)
    with mstknn.cluster(values, samples, markers="score", progress=False) as run:
        report = markers.report(run, **QUICK)
        assert report.tables["hits"].name.tolist() == run.top("score", 99).name.tolist()
    assert report.commands[0].startswith("mstknn cluster FILE --samples FILE --markers score ")


def test_mistakes_are_named(run):
    with cluster(markers=(), ops=None) as bare, pytest.raises(mstknn.InputError, match="none of"):
        markers.analyse(run, against=bare)
    with pytest.raises(mstknn.InputError, match="no record of a screen"):
        markers.report(SAMPLES)


def test_a_store_names_the_classes_of_its_own_markers():
    with mstknn.cluster(EXPRESSION, SAMPLES, markers="score,sex", progress=False) as run:
        links = markers.analyse(run, **QUICK).associations.set_index(["marker", "column"])
    assert links.coding["score", "sex"] == "F = 0, M = 1"


@pytest.fixture(scope="module")
def demo_run():
    study = mstknn.datasets.demo(genes=60, samples=48)
    samples = study.samples.assign(patient=[f"p{place // 3}" for place in range(48)])
    with mstknn.cluster(study.expression, ops="ratio", progress=False) as made:
        yield made, study.expression, samples


def test_any_column_is_tested_afterwards_on_the_samples_that_have_it(demo_run):
    run, expression, samples = demo_run
    samples = samples.assign(severity=samples.severity.where(np.arange(48) >= 4))
    asked = {"markers": "severity,group", "survival": "months,died", **QUICK}
    found = markers.analyse(run, samples=samples, **asked)
    assert [summary["samples"] for summary in found.markers] == [44, 48, 48]
    expected = mstknn.screen(expression, samples, **asked)
    hits, expected = (table.groupby("marker").head(20) for table in (found.hits, expected))
    assert hits.name.tolist() == expected.name.tolist()
    np.testing.assert_allclose(hits.rho, expected.rho)
    assert set(found.modules.links.table.marker) == {"severity", "group", "survival"}
    assert list(found.report().left_out.values()) == [list(samples.index[:4])]
    with pytest.raises(mstknn.InputError, match="severity by `samples`"):
        markers.analyse(run, markers="severity")


def test_survival_that_is_named_again_is_the_runs_own(demo_run):
    _, expression, samples = demo_run
    with mstknn.cluster(expression[:10], samples, survival="months,died", progress=False) as run:
        again = markers.analyse(run, samples=samples, survival="months,died", **QUICK)
        other = markers.analyse(
            run, samples=samples, survival="age,died", subject="sample", **QUICK
        )
    assert list(again.clustering.trees) == [again.markers[0]["marker"]] == ["survival"]
    assert other.clustering.trees == {}


def test_modules_and_pairs_share_one_family(demo_run):
    run, expression, samples = demo_run
    asked = {"markers": "severity", "permutations": 199, "progress": False}
    found = markers.analyse(run, samples=samples, **asked)
    alone = mstknn.screen(expression, samples, **asked).attrs["markers"][0]
    assert found.markers[0]["chance_threshold"] > alone["chance_threshold"]
    study = mstknn.io.load(expression, samples, markers="severity")
    links = link_profiles(run.module_profiles, study, settings.Testing(permutations=199)).table
    assert (found.modules.links.table.p_family >= links.p_family).all()
    assert (found.modules.links.table.p_family > links.p_family).any()


def test_repeated_samples_are_refused_until_subject_names_them(demo_run):
    run, _, samples = demo_run
    samples = samples.assign(noise=np.random.default_rng(0).normal(size=16).repeat(3))
    with pytest.raises(mstknn.InputError, match="subject"):
        markers.analyse(run, samples=samples, markers="noise", **QUICK)
    found = markers.analyse(run, samples=samples, markers="noise", subject="patient", **QUICK)
    assert not found.hits.significant.any()


def test_a_store_remembers_repeated_samples_but_not_their_ids(tmp_path):
    rng, patients = np.random.default_rng(0), np.arange(10).repeat(3)
    values = rng.normal(size=(300, 10))[:, patients] + rng.normal(0, 0.3, (300, 30))
    samples = pd.DataFrame({"patient": [f"Name {number}" for number in patients]})
    samples["noise"] = rng.normal(size=10)[patients]
    options = {"samples": samples, "markers": "noise", "scale": "log2", "progress": False}
    with pytest.raises(mstknn.InputError, match='`subject="patient"`'):
        mstknn.cluster(values, **options)
    with mstknn.cluster(values, **options, subject="sample") as run:
        assert markers.analyse(run, **QUICK).hits.significant.any()  # So the repeats do mislead.

    with mstknn.cluster(values, **options, subject="patient", out=tmp_path / "run.h5") as run:
        hits = markers.analyse(run, **QUICK).hits
    expected = mstknn.screen(values, **options | QUICK, subject="patient", ops="none")
    assert not hits.significant.any()
    np.testing.assert_allclose(hits.rho[:20], expected.rho[:20])
    assert b"Name " not in (tmp_path / "run.h5").read_bytes()
