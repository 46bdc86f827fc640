"""The check of a device's lists, against back ends that are wrong on purpose."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest

import mstknn
import reference
from mstknn import _core
from mstknn.engine.graph import job as graph
from mstknn.engine.graph.backends.cpu import CpuBackend, chosen_kernel
from mstknn.engine.graph.scratch import Scratch

VALUES = np.random.default_rng(0).normal(size=(300, 7))  # So few samples give many ties.
VALUES[::10] = 1
ID_BITS = np.uint64(0xFFFFFFFF)


@dataclass(frozen=True)
class Faulty(CpuBackend):
    """Finds one neighbour too many, and lets `fault` make the lists from those."""

    fault: object
    needs_audit = True

    def search_pair(self, first, entries, second, _, absolute, *more):
        longer = np.full((len(entries), entries.shape[1] + 1), _core.EMPTY_ENTRY, np.uint64)
        position = super().search_pair(first, longer, second, longer, absolute, *more)
        entries[:] = self.fault(longer)
        return position


FAULTS = {
    "misses the nearest": lambda lists: lists[:, 1:],
    "misses the last": lambda lists: np.delete(lists, -2, axis=1),
    "is off by one bit": lambda lists: lists[:, :-1] + np.uint64(1 << 32),
    "names other nodes": lambda lists: lists[:, :-1] & ~ID_BITS | lists[:, 1:] & ID_BITS,
    "repeats a node": lambda lists: lists[:, [0, *range(lists.shape[1] - 2)]],
    "breaks ties the other way": lambda lists: np.sort(lists ^ ID_BITS)[:, :-1] ^ ID_BITS,
}


def use(monkeypatch, fault):
    monkeypatch.setattr(graph, "choose_backends", lambda *_: [Faulty(1, chosen_kernel(), fault)])


@pytest.mark.parametrize("options", [{}, {"metric": "pearson", "signed": True}])
def test_right_lists_pass(monkeypatch, options):
    use(monkeypatch, lambda lists: lists[:, :-1])
    expected = reference.graph(VALUES, **options)
    reference.assert_same_graph(mstknn.knn_graph(VALUES, **options), expected)


@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_lists_are_caught(monkeypatch, fault):
    use(monkeypatch, FAULTS[fault])
    with pytest.raises(RuntimeError, match="other neighbours than the CPU"):
        mstknn.knn_graph(VALUES)


def test_wrong_lists_are_neither_stored_nor_resumed(monkeypatch, tmp_path):
    out = tmp_path / "run.h5"
    use(monkeypatch, FAULTS["misses the nearest"])
    with pytest.raises(RuntimeError, match="discarded"):
        mstknn.cluster(VALUES, out=out, progress=False)
    assert not out.exists()

    monkeypatch.undo()
    with mstknn.cluster(VALUES, out=out, device="cpu", progress=False) as run:
        reference.assert_same_graph((run.neighbors[:], run.distances[:]), reference.graph(VALUES))


def test_wrong_lists_are_caught_when_another_device_resumes(monkeypatch, tmp_path, shrink):
    options = {"out": tmp_path / "run.h5", "device": "cpu", "progress": False}
    shrink(100)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(graph, "Graph", lambda *_: sys.exit())
        mstknn.cluster(VALUES, **options)
    for path in tmp_path.rglob("lists-*"):
        saved = Scratch(path.parent)
        lists = saved.load(path.name)
        saved.save(path.name, lists | {"entries": lists["entries"] + np.uint64(1 << 32)})
    with pytest.raises(RuntimeError, match="other neighbours than the CPU"):
        mstknn.cluster(VALUES, **options)
