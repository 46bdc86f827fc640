"""What a run keeps on disk, while it works and afterwards."""

import numpy as np
import pytest

import generated
import mstknn
from mstknn.engine.graph import plan
from mstknn.engine.graph.checkpoint import Checkpoint
from mstknn.engine.graph.scratch import Scratch

ROWS = generated.study(rows=150, samples=17)[0]
OPTIONS = {"ops": "all", "q": 16, "progress": False, "device": "cpu"}


@pytest.mark.parametrize(("graph", "most"), [(True, 350), (False, 215)])
@pytest.mark.parametrize("holds_lists", [True, False])
def test_bytes_a_node_at_the_peak(graph, most, holds_lists, shrink, tmp_path, monkeypatch):
    shrink(6000, 1 << 16)
    monkeypatch.setattr(plan.Plan, "holds_lists", holds_lists)
    sizes = []

    def save(*arguments, original=Scratch.save):
        original(*arguments)
        sizes.append(sum(path.stat().st_size for path in tmp_path.rglob("*")))

    monkeypatch.setattr(Scratch, "save", save)
    with mstknn.cluster(ROWS, out=tmp_path / "run.h5", graph=graph, **OPTIONS) as run:
        assert 16 * 8 < max(sizes) / run.n_nodes < most


@pytest.mark.parametrize("block_nodes", [1 << 20, 9000])
@pytest.mark.parametrize("holds_lists", [True, False])
def test_without_the_graph_all_else_is_the_same(block_nodes, holds_lists, shrink, monkeypatch):
    whole = mstknn.cluster(ROWS, **OPTIONS)
    shrink(block_nodes, 1 << 16)
    monkeypatch.setattr(plan.Plan, "holds_lists", holds_lists)
    generated.assert_same_run(mstknn.cluster(ROWS, **OPTIONS), whole)
    small = mstknn.cluster(ROWS, graph=False, **OPTIONS)
    np.testing.assert_array_equal(small.labels, whole.labels)
    np.testing.assert_array_equal(small.modules, whole.modules)
    np.testing.assert_array_equal(small.recut(k=2).labels, whole.recut(k=2).labels)
    assert small.path.stat().st_size < whole.path.stat().st_size / 4
    with pytest.raises(mstknn.InputError, match="has no neighbours"):
        small.neighbors[0]


def test_a_quick_search_of_one_block_saves_no_lists(tmp_path, monkeypatch):
    names = []

    def save(scratch, name, arrays, original=Scratch.save):
        names.append(name)
        original(scratch, name, arrays)

    monkeypatch.setattr(Scratch, "save", save)
    monkeypatch.setattr("mstknn._support.progress.CHECKPOINT_SECONDS", (600, 600))
    mstknn.cluster(ROWS[:40], out=tmp_path / "run.h5", **OPTIONS).close()
    assert names == ["partition"]


@pytest.mark.parametrize("metric", ["spearman", "cosine"])
def test_a_block_that_is_made_again_is_the_one_that_was_ordered(metric, shrink, monkeypatch):
    shrink(1000, 1 << 12)
    ordered, opened = {}, {}

    def add(checkpoint, index, block, *more, original=Checkpoint.add):
        ordered[index] = block
        original(checkpoint, index, block, *more)

    def open_block(checkpoint, index, *more, original=Checkpoint.open):
        opened[index] = original(checkpoint, index, *more)
        return opened[index]

    monkeypatch.setattr(Checkpoint, "add", add)
    monkeypatch.setattr(Checkpoint, "open", open_block)
    mstknn.cluster(ROWS[:40], metric=metric, modules=0, **OPTIONS).close()
    assert len(ordered) > 2
    for index, block in ordered.items():
        for name, array in vars(block).items():
            np.testing.assert_array_equal(opened[index].arrays[name], array, err_msg=name)


def test_a_lost_page_is_noticed_wherever_it_begins(tmp_path):
    saved = Scratch(tmp_path)
    saved.save("file", {"members": np.arange(1, 9), "slots": np.arange(1, 5000)})
    content = (tmp_path / "file").read_bytes()
    for start in range(600):
        (tmp_path / "file").write_bytes(content[:start] + bytes(4096) + content[start + 4096 :])
        assert not saved.is_intact("file")
