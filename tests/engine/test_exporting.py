import networkx as nx
import numpy as np
import pandas as pd
import pytest

import generated
import mstknn
from mstknn.engine import chunks

ODD_NAMES = ["=1+1", "<script>&", 'a,"b"', "tab\there", "é\x07", "-2+3", "@SUM(A1)"]


@pytest.fixture(scope="module")
def run():
    expression, samples = generated.study(rows=12)
    expression.index = [*ODD_NAMES, *expression.index[len(ODD_NAMES) :]]
    expression.iloc[-1] = 1.0
    with mstknn.cluster(expression, samples, markers="score", ops="all", progress=False) as run:
        yield run


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 10_000)


@pytest.mark.parametrize(
    ("name", "separator"), [("x.tsv", "\t"), ("x.CSV", ","), ("x.csv.gz", ",")]
)
def test_clusters_with_names_that_stay_text(run, tmp_path, name, separator):
    table = pd.read_csv(mstknn.export(run, tmp_path / name), sep=separator)
    assert table.node.tolist() == list(range(run.n_nodes))
    assert table.cluster.tolist() == run.labels.tolist()
    assert table.name[:7].tolist() == [
        "'=1+1",
        "<script>&",
        'a,"b"',
        "tab here",
        "é ",
        "'-2+3",
        "'@SUM(A1)",
    ]
    assert not table.name.str.match(r"[=+@-]").any()


def test_forest_and_graph_read_back_exactly(run, tmp_path):
    def exported(table):
        path = mstknn.export(run, tmp_path / f"{table}.csv", table=table)
        return pd.read_csv(path, dtype={"distance": np.float32})

    forest, graph, live = exported("forest"), exported("graph"), run.labels >= 0
    pd.testing.assert_frame_equal(
        forest[run.forest.columns], run.forest, check_dtype=False, check_exact=True
    )
    assert (~forest.cut).sum() == live.sum() - run.n_clusters
    np.testing.assert_array_equal(graph.neighbor, run.neighbors[live].ravel())
    np.testing.assert_array_equal(graph.distance, run.distances[live].ravel())
    np.testing.assert_array_equal(run.neighbors[:][graph.node, graph.place - 1], graph.neighbor)


def test_graphml(run, tmp_path):
    graph = nx.read_graphml(mstknn.export(run, tmp_path / "x.graphml"), node_type=int)
    assert graph.nodes[1] == {
        "name": "<script>&",
        "cluster": run.labels[1],
        "module": run.modules[1],
    }
    assert set(graph.edges) == set(zip(run.forest.a, run.forest.b, strict=True))
    tree = nx.read_graphml(
        mstknn.export(run, tmp_path / "y.graphml", cluster_of="score"), node_type=int
    )
    assert nx.is_tree(tree)
    assert set(tree) == set(run.cluster_of("score").node)


def test_a_module_is_one_connected_network(tmp_path):
    with mstknn.cluster(mstknn.datasets.demo(genes=120).expression, progress=False) as run:
        for number in 0, 1:
            path = mstknn.export(run, tmp_path / "module.graphml", module=number, force=True)
            graph, members = nx.read_graphml(path), run.module(number)
            assert nx.is_connected(graph)
            found = {node["symbol"]: node["kme"] for node in graph.nodes.values()}
            assert found == pytest.approx(dict(zip(members["name"], members["r"], strict=True)))


def test_gmt(run, tmp_path):
    lines = [
        line.split("\t") for line in mstknn.export(run, tmp_path / "x.gmt").read_text().splitlines()
    ]
    assert [line[0] for line in lines] == [f"cluster_{label}" for label in range(run.n_clusters)]
    assert [len(line) - 2 for line in lines] == np.bincount(run.labels[run.labels >= 0]).tolist()
    assert "score" in lines[run.labels[run.id_of("score")]]


def test_a_number_is_a_cluster_or_a_node_as_the_option_says(run, tmp_path, mstknn_command):
    def nodes(*options):
        assert (
            mstknn_command("export", run.path, *options, "-o", tmp_path / "x.csv", "--force")[0]
            == 0
        )
        return pd.read_csv(tmp_path / "x.csv").node.tolist()

    def in_clusters(*numbers):
        return np.flatnonzero(np.isin(run.labels, numbers)).tolist()

    assert run.labels[20] != 20
    assert nodes("--cluster", 20) == in_clusters(20)
    assert nodes("--cluster-of", 20) == in_clusters(run.labels[20])
    assert nodes("--cluster", 20, "--cluster", "score") == in_clusters(
        20, run.labels[run.id_of("score")]
    )


def test_mistakes_leave_nothing(run, tmp_path):
    (tmp_path / "old.tsv").write_text("old")
    for name, options, message in [
        ("old.tsv", {"force": True}, "not a .tsv file that export wrote"),
        ("x.xlsx", {}, "End it with"),
        ("x.tsv", {"table": "edges"}, "clusters, modules, profiles, forest"),
        ("x.gmt", {"table": "forest"}, "goes to a .tsv"),
        ("x.tsv", {"cluster_of": "age"}, "The markers are score"),
        ("x.gmt", {"cluster_of": "g11"}, "left out"),
    ]:
        with pytest.raises(mstknn.InputError, match=message):
            mstknn.export(run, tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["x.tsv", "x.csv.gz", "x.graphml", "x.gmt"])
def test_force_replaces_an_export_and_no_other_file(run, tmp_path, name):
    out = tmp_path / name
    out.touch()
    tables = [None] if "sv" not in name else ["clusters", "modules", "profiles", "forest", "graph"]
    for table in [*tables, None]:
        mstknn.export(run, out, table=table, force=True)
    with pytest.raises(mstknn.InputError, match="force=True"):
        mstknn.export(run, out)
    for text in "module\tnote\n1\tmine\n", '<?xml version="1.0"?>\n<graphml/>', "\n\0\xff":
        out.write_text(text)
        with pytest.raises(mstknn.InputError, match="never replaced"):
            mstknn.export(run, out, force=True)
        assert out.read_text() == text
