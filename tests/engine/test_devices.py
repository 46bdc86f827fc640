"""The `device` option where there is no GPU, the FAISS back end, and answering in kind."""

import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import reference
from mstknn import knn_graph
from mstknn._support.messages import InputError
from mstknn.engine.graph.backends import choice, choose_backends, faiss

VALUES = np.random.default_rng(0).normal(size=(500, 20))


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cuda:0,", "cuda0", "", None, 0])
def test_an_unknown_device_is_refused(device):
    with pytest.raises(InputError, match=r"`device` cannot be.*cuda:0,1"):
        knn_graph(VALUES, device=device)


def test_a_gpu_cannot_be_named_twice():
    with pytest.raises(InputError, match="twice"):
        choose_backends("cuda:0,00", 1)


def test_a_build_without_cuda_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "mstknn._cuda", None)
    assert choose_backends("auto", 1)[0].description.startswith("cpu")
    assert "built without CUDA" in choice.explain_devices()[0]
    with pytest.raises(InputError, match=r"built without CUDA.*device=.cpu"):
        choose_backends("cuda", 1)


def test_the_cuda_module_loads_with_no_gpu_in_sight():
    pytest.importorskip("mstknn._cuda", reason="built without CUDA")
    program = (
        "from mstknn.engine.graph.backends import choice;"
        "print(choice.choose_backends('auto', 1)[0].description, *choice.explain_devices());"
        "choice.choose_backends('cuda', 1)"
    )
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", program], env=hidden, capture_output=True, text=True
    )
    assert done.stdout.startswith("cpu")
    assert "no NVIDIA driver" in done.stdout or "looking for GPUs" in done.stdout
    assert "InputError: Cannot use device cuda" in done.stderr


def test_a_small_job_does_not_look_for_a_gpu(monkeypatch):
    monkeypatch.setattr(choice, "gpu_count", pytest.fail)
    reference.assert_same_graph(knn_graph(VALUES), reference.graph(VALUES))


@pytest.mark.parametrize("options", [{}, {"metric": "pearson", "signed": True}, {"q": 499}])
@pytest.mark.parametrize("block_limit", [None, 170])
def test_faiss_gives_the_exact_lists_where_ties_are_few(monkeypatch, options, block_limit):
    pytest.importorskip("faiss")
    monkeypatch.setattr(faiss.FaissBackend, "block_limit", lambda *_: block_limit)
    monkeypatch.setattr(faiss, "MAX_CANDIDATES_PER_CALL", 3000)
    graph = knn_graph(VALUES, device="faiss", **options)
    reference.assert_same_graph(graph, reference.graph(VALUES, **options))


def test_faiss_gives_true_distances_even_in_a_clump():
    pytest.importorskip("faiss")
    clump = VALUES[0] + 1e-4 * VALUES[:100]
    neighbors, distances = knn_graph(clump, 4, metric="pearson", device="faiss")
    everyone, truths = reference.graph(clump, 99, "pearson")
    places = (neighbors[:, :, None] == everyone[:, None, :]).argmax(axis=2)
    assert (np.diff(places) > 0).all()
    np.testing.assert_array_equal(distances, np.take_along_axis(truths, places, axis=1))
    np.testing.assert_allclose(distances, truths[:, :4], atol=1e-5)


def test_without_faiss_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(InputError, match=r"pip install .*\[faiss\]"):
        knn_graph(VALUES, device="faiss")


class OnGpu:
    """Stands in for an array on a GPU. tests/cuda has the tests with real ones."""

    def __init__(self, array, ordinal):
        self.array, self.device = array, SimpleNamespace(id=ordinal)


class ByInterface(OnGpu):
    __cuda_array_interface__ = property(lambda self: {})


class ByDlpack(OnGpu):
    def __dlpack__(self):
        raise BufferError

    def __dlpack_device__(self):
        return 2, self.device.id


@pytest.mark.parametrize("kind", [ByInterface, ByDlpack])
def test_an_array_on_a_gpu_is_answered_on_that_gpu(monkeypatch, kind):
    current = [0]

    @contextmanager
    def device(ordinal):
        current.append(ordinal)
        yield
        current.pop()

    cupy = SimpleNamespace(
        ndarray=ByInterface,
        asarray=lambda a: a if isinstance(a, OnGpu) else ByInterface(a, current[-1]),
        from_dlpack=lambda a: a,
        asnumpy=lambda a: a.array,
        cuda=SimpleNamespace(Device=device),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    graph = knn_graph(kind(VALUES, 3))
    assert [array.device.id for array in graph] == [3, 3]
    reference.assert_same_graph([array.array for array in graph], reference.graph(VALUES))


def test_an_array_with_a_namespace_is_answered_by_it():
    class Standard:
        device = "somewhere"
        __dlpack_device__ = VALUES.__dlpack_device__

        def __dlpack__(self, **options):
            return VALUES.__dlpack__(**options)

        def __array_namespace__(self):
            return SimpleNamespace(asarray=lambda array, device: (device, array.dtype))

    assert knn_graph(Standard()) == (("somewhere", np.int32), ("somewhere", np.float32))


@pytest.mark.parametrize("kind", [pd.DataFrame, np.ndarray.tolist, np.ma.array])
def test_anything_else_is_answered_with_numpy(kind):
    assert [type(array) for array in knn_graph(kind(VALUES))] == [np.ndarray] * 2
