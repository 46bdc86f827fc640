"""Reading a finished run."""

import hashlib
import json

import h5py
import numpy as np
import pytest
from scipy.stats import pearsonr, spearmanr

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


def test_plain_h5py_reads_the_documented_layout(run):
    nodes, q, edges = run.n_nodes, 8, len(run.forest)
    layout = {
        "input/matrix": ((24, 9), "float64"),
        "input/markers": ((2, 9), "float64"),
        "input/feature_names": ((24,), "object"),
        "input/marker_names": ((2,), "object"),
        "input/sample_ids": ((9,), "object"),
        "graph/neighbors": ((nodes, q), "int32"),
        "graph/distances": ((nodes, q), "float32"),
        **{f"forest/{name}": ((edges,), "int32") for name in ("a", "b", "rank")},
        "forest/distance": ((edges,), "float32"),
        "labels": ((nodes,), "int32"),
    }
    with h5py.File(run.path, locking=False) as file:
        assert {name: (file[name].shape, str(file[name].dtype)) for name in layout} == layout
        assert (file.attrs["format"], file.attrs["format_version"]) == ("mstknn", 1)
        assert json.loads(file.attrs["parameters"])["q"] == q
        assert file["graph/neighbors"].compression is None
        numbers = file["input/matrix"][:].tobytes() + file["input/markers"][:].tobytes()
        assert file.attrs["input_sha256"] == hashlib.sha256(b"24 2 9\n" + numbers).hexdigest()


def test_files_that_are_not_whole_stores_are_named(run, tmp_path):
    (tmp_path / "text.h5").write_text("gene\ts1\n")
    (tmp_path / "short.h5").write_bytes(run.path.read_bytes()[:20_000])
    h5py.File(tmp_path / "other.h5", "w").close()
    for name in "newer.h5", "damaged.h5":
        (tmp_path / name).write_bytes(run.path.read_bytes())
    with (
        h5py.File(tmp_path / "newer.h5", "r+") as newer,
        h5py.File(tmp_path / "damaged.h5", "r+") as damaged,
    ):
        newer.attrs["format_version"] = 2
        del damaged["labels"]
    messages = {
        "absent.h5": "no file",
        "text.h5": "not an mstknn store",
        "other.h5": "not an mstknn store",
        "short.h5": "copied in full",
        "newer.h5": "newer mstknn",
        "damaged.h5": "has no labels",
    }
    for name, message in messages.items():
        with pytest.raises(mstknn.InputError, match=f"{name}.*{message}|{message}.*{name}"):
            mstknn.open(tmp_path / name)


@pytest.mark.parametrize("name_length", [1, 30, 3000])
def test_a_store_never_outgrows_the_space_claimed_for_it(name_length, monkeypatch):
    claims = []
    monkeypatch.setattr("mstknn.engine.store.file._reserve", lambda _, size: claims.append(size))
    expression = generated.study(rows=3000)[0].rename(index=lambda name: name + "é" * name_length)
    with (
        mstknn.cluster(expression, features=list(expression.index), progress=False) as run,
        run.recut(k=1) as cut,
    ):
        assert run.path.stat().st_size <= claims[0]
        assert cut.path.stat().st_size <= claims[1]


def test_the_surplus_of_the_claim_is_given_back(run):
    assert run.path.stat().st_size < run.n_nodes * (8 * 8 + 20) + 50_000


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
