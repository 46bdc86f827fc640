"""Networks that are given in memory, and the cut on scores."""

import networkx as nx
import pandas as pd
import pytest

from mstknn import InputError
from mstknn.io.knowledge.networks import as_network

PAIRS = [(2, 1), (1, 2), (3, 3), (2, 10)]
SCORED = pd.DataFrame({"combined_score": [900, 400], "node1": ["A", "B"], "node2": ["B", "C"]})


@pytest.mark.parametrize(
    "network",
    [
        PAIRS,
        nx.MultiDiGraph(PAIRS),
        pd.DataFrame([*PAIRS, (4, None)], columns=["x", "y"], index=[7] * 5),
        pd.DataFrame(PAIRS, columns=["source", "target"]).assign(kind="pp").iloc[:, ::-1],
    ],
)
def test_every_form_gives_the_same_edges(network):
    assert as_network(network)[0][["a", "b"]].to_numpy().tolist() == [["1", "2"], ["10", "2"]]


def test_edges_are_cut_by_score(tmp_path):
    SCORED.to_csv(tmp_path / "string.tsv", sep="\t", index=False)
    for network in SCORED, tmp_path / "string.tsv":
        assert as_network(network, min_score=0.9)[0].to_numpy().tolist() == [["A", "B", 0.9]]


@pytest.mark.parametrize(
    ("network", "min_score", "message"),
    [
        (SCORED, 700, "the highest has 0.9"),
        (PAIRS, 0.5, "no scores"),
        (["A", "B"], None, "two genes for each edge"),
        ([("A", "A")], None, "no edges"),
    ],
)
def test_mistakes_are_named(network, min_score, message):
    with pytest.raises(InputError, match=message):
        as_network(network, min_score=min_score)
