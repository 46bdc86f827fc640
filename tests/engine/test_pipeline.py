"""`cluster` from end to end."""

import os

import h5py
import numpy as np
import pandas as pd
import pytest

import generated
import mstknn
import reference
from mstknn._support.output import Target
from mstknn.engine.store.file import STORE


def cluster(*arguments, **options):
    return mstknn.cluster(*arguments, progress=False, **options)


@pytest.mark.parametrize(
    ("file", "options", "clusters", "largest"),
    [
        ("alzheimer/ad17.tsv", {}, 233, 44),
        ("alzheimer/ad17.tsv", {"split_above": np.inf}, 219, 48),
        ("alzheimer/ad17.tsv", {"metric": "pearson", "signed": True}, 234, 35),
        ("oracle/yeast.csv.gz", {"metric": "pearson", "signed": True}, 278, 91),
        (
            "oracle/yeast.csv.gz",
            {"metric": "pearson", "signed": True, "split_above": np.inf},
            1,
            2467,
        ),
    ],
)
def test_check_values(data, file, options, clusters, largest):
    with cluster(data / file, **options) as run:
        assert (run.n_clusters, run.largest_cluster) == (clusters, largest)
        assert np.bincount(run.labels).max() == largest


def test_check_values_of_ranks_and_pairs(data):
    table = pd.read_csv(data / "alzheimer/ad17.tsv", sep="\t", index_col=0)
    with cluster(table) as run:
        assert np.bincount(run.forest["rank"]).tolist() == [0, 1114, 207, 44, 6]
    with cluster(table[:100], ops="all") as run:
        assert (run.n_nodes, run.n_clusters, run.largest_cluster) == (19_900, 3888, 96)


@pytest.mark.parametrize("block_nodes", [1 << 20, 150])
@pytest.mark.parametrize(("metric", "signed"), [("spearman", False), ("pearson", True)])
def test_everything_equals_the_reference(metric, signed, block_nodes, shrink, caplog):
    shrink(block_nodes)
    expression, samples = generated.study()
    expression.iloc[1, 2] = 0  # A zero in some denominators.
    expression.iloc[2] = 7.0
    expression.iloc[9] = expression.iloc[8]  # Their ratio and difference are constant.
    expression.iloc[13] = expression.iloc[12] * 0.37  # Their ratio is, but for rounding.
    expression.iloc[10] *= 1e200
    expression.iloc[11] *= 1e200  # Their product overflows.
    markers = [samples.score, samples.group == "b"]
    values = reference.node_values(expression.to_numpy(), np.array(markers), reference.OPERATORS)
    graph = reference.graph(values, None, metric, signed)
    forest = reference.forest(*graph)

    options = {"markers": ["score", "group"], "ops": "all", "metric": metric, "signed": signed}
    with cluster(expression, samples[::-1], **options) as run:
        np.testing.assert_array_equal(run.values(range(run.n_nodes)), values)
        reference.assert_same_graph((run.neighbors, run.distances), graph)
        assert list(run.forest.itertuples(index=False)) == forest
        np.testing.assert_array_equal(run.labels, reference.labels(len(values), forest))
        assert run.n_left_out == (~reference.is_live(values)).sum() > 4
        assert run.labels[run.id_of("g12/g13")] == -1
        assert f"Left out {run.n_left_out} " in caplog.text


def test_a_matrix_file_streams_to_the_same_result(tmp_path, shrink):
    values = generated.matrix(generated.modules, 500, 12)
    values[7] = np.nan
    np.save(tmp_path / "matrix.npy", values)
    with cluster(values) as expected:
        shrink(90)
        with cluster(tmp_path / "matrix.npy") as run:
            generated.assert_same_run(run, expected)
            assert run.names([6, 7]) == ["row6", "row8"]
            assert run.id_of("row8") == 7


def test_only_the_store_is_left(tmp_path, shrink):
    shrink(200)
    (scratch := tmp_path / "scratch").mkdir()
    for options in {}, {"scratch": scratch, "force": True}:
        cluster(generated.study()[0], ops="sum", out=tmp_path / "run.h5", **options).close()
        assert sorted(path.name for path in tmp_path.rglob("*")) == ["run.h5", "scratch"]


def test_a_dry_run_gives_the_plan_and_writes_nothing(tmp_path):
    plan = cluster(generated.study()[0], ops="all", out=tmp_path / "run.h5", dry_run=True)
    assert "1,128 (24 rows, 1,104 pairs" in plan
    assert all(word in plan for word in ("Memory", "Disk", "Device"))
    assert not list(tmp_path.iterdir())


def test_an_output_is_replaced_only_by_force_and_only_by_a_whole_store(tmp_path):
    out, expression = tmp_path / "run.h5", generated.study()[0]
    cluster(expression[:10], out=out).close()
    old = out.read_bytes()
    with pytest.raises(mstknn.InputError, match="force=True"):
        cluster(expression, out=out)
    with pytest.raises(mstknn.InputError, match="at least 2 nodes"):
        cluster(expression * 0, out=out, force=True)
    assert out.read_bytes() == old
    assert os.listdir(tmp_path) == ["run.h5"]
    with cluster(expression, out=out, force=True) as run:
        assert run.n_nodes == 24


def test_force_replaces_nothing_but_a_store(tmp_path):
    (tmp_path / "notes.tsv").write_text("precious")
    with h5py.File(tmp_path / "matrix.h5", "w") as file:
        file["x"] = np.eye(5)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with cluster(generated.study()[0]) as run:
        for out in before:
            with pytest.raises(mstknn.InputError, match="is not an mstknn store"):
                cluster(generated.study()[0], out=out, force=True)
            with pytest.raises(mstknn.InputError, match="is not an mstknn store"):
                run.recut(out=out, force=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_input_is_never_replaced(tmp_path):
    expression, samples = generated.study_files(tmp_path)
    (tmp_path / "link").symlink_to(samples)
    for out in expression, tmp_path / "link":
        with pytest.raises(mstknn.InputError, match="is an input"):
            cluster(expression, samples, out=out, force=True)


def test_the_file_around_an_input_dataset_is_never_replaced(tmp_path):
    path = tmp_path / "study.h5"
    with h5py.File(path, "w") as file:
        file["x"] = np.eye(5)
    with h5py.File(path) as file:
        for expression in f"{path}:/x", file["x"]:
            with pytest.raises(mstknn.InputError, match="is an input"):
                cluster(expression, out=path, force=True)


def test_a_second_run_on_one_output_leaves_the_first_alone(tmp_path):
    out = tmp_path / "run.h5"
    with Target(out, STORE, force=False).writing() as partial:
        partial.write_text("first")
        for _ in range(2):
            with pytest.raises(mstknn.InputError, match="Another run"):
                cluster(generated.study()[0], out=out, force=True)
    assert out.read_text() == "first"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "`k` must be"),
        ({"k": 2, "split_above": 9}, "only one"),
        ({"split_above": float("nan")}, "`split_above`"),
        ({"min_size": -1}, "`min_size`"),
        ({"markers": "age"}, "age"),
        ({"ops": True}, "`ops` cannot be"),
        ({"client": "somewhere"}, "`client` must be"),
        ({"out": "no/such/folder/run.h5"}, "does not exist"),
        ({"out": "."}, "is a folder"),
        ({"scratch": "no/such/folder"}, "scratch folder"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(mstknn.InputError, match=message):
        cluster(*generated.study(), **options)


def test_zeros_that_would_cost_many_ratios_stop_the_run():
    counts = generated.study()[0].round()
    counts.iloc[::4, 0] = 0
    with pytest.raises(mstknn.InputError, match=r"6 rows .* 22% .*pseudocount"):
        cluster(counts, ops="ratio")
    for options in {"ops": "sum"}, {"ops": "ratio", "pseudocount": 1}:
        with cluster(counts, **options) as run:
            assert run.n_left_out == 0


def test_ratios_of_logs_stop_the_run():
    with pytest.raises(mstknn.InputError, match="of logs mean nothing"):
        cluster(generated.study()[0], ops="product", transform="log2")
