"""Reading a finished run."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr, rankdata, spearmanr

import generated
import mstknn

OPTIONS = {"markers": ["score", "group"], "ops": "all", "progress": False}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    expression, samples = generated.study()
    expression.iloc[3] = 1.0
    with mstknn.cluster(
        expression, samples, out=tmp_path_factory.mktemp("run") / "run.h5", **OPTIONS
    ) as run:
        yield run


def test_names_and_values(run):
    expression = generated.study()[0]
    assert run.names([26, 0, 24, run.n_nodes - 1]) == ["g0/g1", "g0", "score", "g22*g23"]
    assert run.names(run.id_of("g4-g9")) == "g4-g9"
    np.testing.assert_array_equal(
        run.values(run.id_of("g4-g9")), expression.loc["g4"] - expression.loc["g9"]
    )
    np.testing.assert_array_equal(run.values([5, 2, 5]), expression.iloc[[5, 2, 5]])
    assert run.names([]) == []
    assert run.values([]).shape == (0, 9)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[5],
        np.s_[2:9],
        np.s_[9:2:-3],
        np.s_[[7, 1, 7]],
        np.s_[[]],
        np.s_[3:8, 1],
        np.s_[4, -1],
        np.s_[..., 0],
        np.s_[-4:],
        np.s_[[4, 2], :3],
    ],
)
def test_lists_index_like_arrays(run, key):
    for stored in run.neighbors, run.distances:
        np.testing.assert_array_equal(stored[key], np.asarray(stored)[key], strict=True)


def test_minus_one_is_never_read_as_the_last_node(run):
    assert run.labels[3] == -1
    assert np.isnan(run.distances[3]).all()
    for read in run.names, run.values, run.neighbors.__getitem__:
        with pytest.raises(mstknn.InputError, match="left out"):
            read(run.neighbors[3])
    with pytest.raises(mstknn.InputError, match="g3 was left out"):
        run.top("g3")


@pytest.mark.filterwarnings("ignore:An input array is constant")
def test_top_and_cluster_of_agree_with_scipy(run, shrink):
    shrink(1 << 20, 3000)
    values, marker = run.values(range(run.n_nodes)), run.id_of("score")
    rho = np.array([spearmanr(row, values[marker]).statistic for row in values])
    order = [
        node
        for node in np.argsort(-np.abs(rho).round(12), kind="stable")
        if node not in (marker, 3)
    ]
    for n in 1, 25, 10**6:
        top = run.top("score", n)
        assert top.node.tolist() == order[:n]
        np.testing.assert_allclose(top.rho, rho[top.node], atol=1e-12)
        np.testing.assert_array_equal(top.cluster, run.labels[top.node])
        assert top.name.tolist() == run.names(top.node)

    members = run.cluster_of("score")
    assert members.node.tolist() == [
        marker,
        *(n for n in order if run.labels[n] == run.labels[marker]),
    ]
    assert run.cluster_of(marker, 2).equals(members[:2])


def test_a_pearson_run_gives_r_beside_rho():
    with mstknn.cluster(*generated.study(), metric="pearson", **OPTIONS) as run:
        top, marker = run.top("score", 5), run.values(run.id_of("score"))
        expected = [pearsonr(row, marker).statistic for row in run.values(top.node)]
    np.testing.assert_allclose(top.r, expected, atol=1e-7)


@pytest.mark.parametrize("rule", [{"k": 2}, {"min_size": 20}, {"split_above": np.inf}])
def test_recut_equals_a_new_run_and_leaves_the_store_alone(run, rule):
    before = run.path.read_bytes()
    expression, samples = generated.study()
    expression.iloc[3] = 1.0
    with (
        run.recut(**rule) as cut,
        mstknn.cluster(expression, samples, **OPTIONS, **rule) as expected,
    ):
        generated.assert_same_run(cut, expected)
        assert cut.parameters == expected.parameters
        assert cut.n_clusters == expected.n_clusters != run.n_clusters
    assert not cut.path.parent.exists()
    assert run.path.read_bytes() == before


def test_a_recut_outlives_its_source_and_never_replaces_it(tmp_path):
    with mstknn.cluster(*generated.study(), **OPTIONS) as temporary:
        kept = temporary.recut(k=1, out=tmp_path / "kept.h5")
    assert not temporary.path.exists()
    with pytest.raises(mstknn.InputError, match="closed"):
        temporary.neighbors[0]
    with kept:
        with pytest.raises(mstknn.InputError, match="is an input"):
            kept.recut(out=kept.path, force=True)
        assert kept.recut(k=99).n_clusters == 1 < kept.labels.max()


def test_a_cluster_is_given_by_its_number_or_by_a_member(run):
    number = run.labels[run.id_of("score")]
    ids = np.flatnonzero(run.labels == number)
    for cluster in number, int(number), str(number), "score":
        assert run.cluster(cluster).node.tolist() == ids.tolist()
    assert run.cluster(number).name.tolist() == run.names(ids)
    inner = run.forest.query("a in @ids and b in @ids")
    assert run.tree_edges(number).tolist() == inner[["a", "b"]].to_numpy().tolist()
    assert run.rows_in(["g2/g7", "score", "g5", "g2+g3"]).tolist() == [2, 3, 5, 7]
    for wrong in run.n_clusters, -1, "-1", 1.5:
        with pytest.raises(mstknn.InputError, match="`cluster` must be a whole number from 0"):
            run.cluster(wrong)


@pytest.mark.parametrize("annotated", [True, False])
def test_symbols_name_nodes_where_they_leave_no_doubt(annotated):
    genes = {"1_at": "H1FX", "2_at": "TRIM36", "3_at": "HLA-A", "4_at": "TTN", "5_at": "TTN"}
    expression, table = generated.study(rows=5)[0], None
    if annotated:
        expression.index = list(genes)
        table = pd.DataFrame({"probe": list(genes), "symbol": list(genes.values())})
        table.loc[1, "symbol"] += " /// RNF98"
    else:
        expression.index = [f"{symbol}.{probe}" for probe, symbol in genes.items()]
    with mstknn.cluster(expression, annotation=table, ops="all", progress=False) as run:
        for name, shown in {
            "H1FX/TRIM36": "H1FX.1_at/TRIM36.2_at",
            "trim36+h1fx": "H1FX.1_at+TRIM36.2_at",
            "HLA-A-TTN.5_at": "HLA-A.3_at-TTN.5_at",
            "HLA-A": "HLA-A.3_at",
            **({"1_at/RNF98": "H1FX.1_at/TRIM36.2_at"} if annotated else {}),
        }.items():
            assert run.names(run.id_of(name)) == shown
        with pytest.raises(mstknn.InputError, match=r"H1FX.1_at/TTN.4_at .*H1FX.1_at/TTN.5_at"):
            run.id_of("H1FX/TTN")
        with pytest.raises(mstknn.InputError, match=r"ask for 'H1FX.1_at/TRIM36.2_at'"):
            run.id_of("TRIM36/H1FX")
        assert run.row_ids == list(expression.index)
        if annotated:
            assert run.row_genes[:2] == [("H1FX",), ("TRIM36", "RNF98")]
            assert run.annotation.translate(["2_at"]) == {"2_at": ("TRIM36", "RNF98")}
        else:
            assert (run.row_genes, run.annotation) == (None, None)


def test_survival_is_kept_and_tracked():
    study = mstknn.datasets.demo(genes=40)
    options = {"survival": ("months", "died"), "ops": "ratio", "progress": False}
    with mstknn.cluster(study.expression, study.samples, **options) as first, first.recut() as run:
        assert run.markers == ["survival"]
        assert run.survival.index.tolist() == run.sample_ids
        assert (
            run.survival.to_numpy().tolist()
            == study.samples[["months", "died"]].to_numpy().tolist()
        )
        best = run.top("months,died", 3)
        assert best.equals(run.top("survival", 3))
        expected = pearsonr(rankdata(run.values(best.node[0])), run.values("survival")).statistic
        assert best.rho[0] == pytest.approx(expected, abs=1e-6)
        early = run.survival.query("event == 1").time
        values = pd.Series(run.values(best.node[0]), run.sample_ids)[early.index]
        assert best.rho[0] * spearmanr(values, early).statistic < -0.2
        assert "high is an early event" in run._repr_html_()


def test_the_recorded_command_repeats_a_run(tmp_path, monkeypatch, mstknn_command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my data").mkdir()
    files = [path.relative_to(tmp_path) for path in generated.study_files(tmp_path / "my data")]
    with (
        mstknn.cluster(*files, top=9, k=1, **OPTIONS) as first,
        first.recut(split_above=np.inf) as run,
    ):
        assert f"'{files[0]}'" in run.command()
        assert mstknn_command(*shlex.split(run.command("again.h5"))[1:])[0] == 0
        with mstknn.open("again.h5") as again:
            generated.assert_same_run(again, run)


def test_a_notebook_shows_the_facts_with_names_as_text():
    expression, samples = generated.study()
    with mstknn.cluster(expression, samples.rename(columns={"score": "<b>"}), markers="<b>") as run:
        shown = run._repr_html_()
    assert all(text in shown for text in ("&lt;b&gt;", "Clusters", f"{run.n_clusters}, the"))
    assert "<b>" not in shown


def test_names_serve_wherever_ids_do(run):
    marker = run.id_of("score")
    np.testing.assert_array_equal(run.values("score"), run.values(marker))
    np.testing.assert_array_equal(run.neighbors[["score", "g2"]], run.neighbors[[marker, 2]])
    assert run.id_of("g5+g1") == run.id_of("g1+g5")
    assert run.id_of("7") == 7
    with pytest.raises(mstknn.InputError, match="ask for 'g1/g5'"):
        run.id_of("g5/g1")


def test_lists_compare_like_arrays_and_nothing_can_be_overwritten(run):
    np.testing.assert_array_equal(run.neighbors == -1, np.isnan(run.distances))
    assert (run.neighbors == -1).sum() == 8 * run.n_left_out > 0
    with pytest.raises(ValueError, match="read-only"):
        run.labels[0] = 5
