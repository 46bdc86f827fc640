"""The CUDA back end within the pipeline: choosing it, streaming through it, and its failures."""

import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

import mstknn
import reference
from mstknn._support.messages import InputError
from mstknn.engine.graph import job, plan
from mstknn.engine.graph.backends import choice, choose_backends, cpu, cuda
from mstknn.engine.graph.blocks import Block, Encoded, Position
from mstknn.engine.nodes.source import OPERATORS, Nodes
from mstknn.io.expression.rows import as_rows

BASE = np.random.default_rng(0).lognormal(size=(20, 17))
VALUES = reference.node_values(BASE, ops=OPERATORS)


def blank_block(size, samples):
    arrays = {name: np.ones_like(a) for name, a in vars(Encoded.empty(size, samples)).items()}
    return Block(**arrays, ids=np.arange(size, dtype=np.int32))


@pytest.fixture
def cards_used(monkeypatch):
    """Makes the cards small, and records on which one each block pair is searched."""
    held, search_pair = [], cuda.CudaBackend.search_pair
    monkeypatch.setattr(cuda.CudaBackend, "block_limit", lambda *_: 300)
    monkeypatch.setattr(
        cuda.CudaBackend,
        "search_pair",
        lambda self, *arguments: held.append(self.gpu.ordinal) or search_pair(self, *arguments),
    )
    return held


def test_cosines_are_the_cpus(gpu):
    on_gpu, on_cpu = (
        mstknn.knn_graph(VALUES[:300], metric="cosine", device=d) for d in ("cuda", "cpu")
    )
    reference.assert_same_graph(on_gpu, on_cpu)


def test_data_larger_than_the_card_streams_through_it(gpu, cards_used):
    with mstknn.cluster(BASE, ops="all", device="cuda", progress=False) as run:
        reference.assert_same_graph((run.neighbors[:], run.distances[:]), reference.graph(VALUES))
    assert len(cards_used) >= 6


def test_lists_that_fit_cross_the_bus_once(gpu, monkeypatch):
    monkeypatch.setattr(plan, "MAX_BLOCK_NODES", 100)  # The card's memory decides, not this.
    values, device, copied = np.random.default_rng(2).normal(size=(600, 5)), gpu.device, []
    for q in 2, 22:
        before = np.array([device.bytes_uploaded, device.bytes_downloaded])
        mstknn.knn_graph(values, q, metric="pearson", device="cuda")
        copied.append([device.bytes_uploaded, device.bytes_downloaded] - before)
    assert (copied[1] - copied[0]).tolist() == [0, 600 * 20 * 8]


def test_a_checkpoint_uploads_nothing(gpu):
    backend = cuda.CudaBackend(gpu, 1)
    loaded, position = backend.load(blank_block(600, 4)), Position()
    lists, before = backend.empty_lists(loaded, (600, 1)), gpu.device.bytes_uploaded
    for _ in range(2):
        position = backend.search_pair(loaded, lists, loaded, lists, True, float, position, 0)
    assert 0 < position.share < 1
    assert gpu.device.bytes_uploaded == before


def test_two_cards_share_the_block_pairs(second_gpu, cards_used):
    graph = mstknn.knn_graph(VALUES, metric="pearson", device="cuda:0,1")
    reference.assert_same_graph(graph, reference.graph(VALUES, metric="pearson"))
    assert set(cards_used) == {0, 1}


def test_auto_takes_the_gpu_unless_the_job_is_small(gpu):
    for ops, expected in [((), "cpu"), (OPERATORS, str(gpu))]:
        nodes = Nodes(as_rows(np.ones((1000, 17))), ops=ops)
        (backend,) = choose_backends("auto", 2, nodes)
        assert backend.description.startswith(expected)


@pytest.fixture
def auto(gpu, monkeypatch):
    """Clusters a small job with a GPU on offer, checks the lists, and names the device."""
    monkeypatch.setattr(choice, "LEAST_GPU_WORK", 0)

    def device_used():
        with mstknn.cluster(BASE, ops="all", progress=False) as run:
            graph = run.neighbors[:], run.distances[:]
            reference.assert_same_graph(graph, reference.graph(VALUES))
            return run.parameters["device"]

    return device_used


def intercept(monkeypatch, kind, before):
    """Calls `before` with the number of each search on a kind of back end, and returns those."""
    numbers, search_pair = [], kind.search_pair

    def search(*arguments):
        numbers.append(len(numbers))
        return before(numbers[-1], arguments) or search_pair(*arguments)

    monkeypatch.setattr(kind, "search_pair", search)
    return numbers


@pytest.mark.parametrize("slowed", [cpu.CpuBackend, cuda.CudaBackend])
def test_auto_takes_the_winner_of_a_trial(auto, monkeypatch, slowed):
    intercept(monkeypatch, slowed, lambda *_: time.sleep(1))
    assert auto().startswith("cuda" if slowed is cpu.CpuBackend else "cpu")


def test_auto_passes_over_a_gpu_that_fails_its_trial(auto, monkeypatch, caplog):
    intercept(monkeypatch, cuda.CudaBackend, lambda _, given: given[2].fill(0) or Position(1))
    assert auto().startswith("cpu")
    assert "so the CPU takes over" in caplog.text


@pytest.mark.parametrize("block_limit", [None, 300])
@pytest.mark.parametrize("fault", ["error", "wrong", "wrong, then error"])
def test_the_cpu_takes_over_from_a_gpu_that_fails(auto, monkeypatch, caplog, fault, block_limit):
    monkeypatch.setattr(job, "_wins_trial", lambda *_: True)
    monkeypatch.setattr(cuda.CudaBackend, "block_limit", lambda *_: block_limit or 10**6)

    def spoil(number, given):
        if "error" in fault and number == (3 if block_limit else 0):
            raise cuda._compiled().CudaError("CUDA failed while running a kernel")
        return "wrong" in fault and (given[2].fill(0) or Position(1))

    intercept(monkeypatch, cuda.CudaBackend, spoil)
    on_cpu = intercept(monkeypatch, cpu.CpuBackend, lambda *_: None)
    assert auto().startswith("cpu")
    assert "so the CPU takes over" in caplog.text
    if block_limit and fault == "error":
        assert len(on_cpu) == 3  # Of the six pairs of three blocks.


def test_what_pytorch_keeps_unused_counts_as_free(emulator, gpu, monkeypatch):
    free, cached = gpu.free_bytes(), [cuda.CudaBackend(gpu, 1).load(blank_block(1024, 70))]
    assert gpu.free_bytes() < free
    allocator = SimpleNamespace(is_initialized=lambda: True, empty_cache=cached.clear)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=allocator))
    assert gpu.free_bytes() == free


def test_the_plan_names_the_gpu(gpu):
    assert str(gpu) in mstknn.cluster(BASE, device="cuda", dry_run=True)


def test_very_long_rows_are_ranked_on_the_host(gpu):
    values = np.random.default_rng(1).normal(size=(3, cuda.MAX_RANKED_SAMPLES + 1))
    reference.assert_same_graph(mstknn.knn_graph(values, device="cuda"), reference.graph(values))


def test_a_gpu_run_is_audited(gpu, monkeypatch):
    monkeypatch.setattr(
        cuda.CudaBackend, "search_pair", lambda *given: given[2].fill(0) or Position(1)
    )
    with pytest.raises(RuntimeError, match="other neighbours than the CPU"):
        mstknn.knn_graph(BASE, device="cuda")


def test_a_gpu_that_is_not_there(gpu):
    with pytest.raises(InputError, match="for cuda:99, the last GPU is cuda:"):
        choose_backends("cuda:0,99", 1)


def test_a_gpu_without_a_kernel_image_is_refused_with_the_reason(emulator):
    with pytest.raises(InputError, match=r"cuda:2.*NoKernelImage.*compute capability 7\.5"):
        choose_backends("cuda:2", 1)
    first, second, third = choice.explain_devices()
    assert "used by default" in first
    assert "if `device` names it" in second
    assert "cuda:2 will not be used" in third


def test_a_full_card_is_passed_over_and_running_out_is_an_exception(emulator, monkeypatch):
    monkeypatch.setattr(cuda, "STAGE_BYTES", 3 << 20)  # Several threads then fill each stage.
    cuda._probed.cache_clear()
    (backend,) = choose_backends("cuda", 2)
    hog = backend.load(blank_block(16, 1_000_000 // 8))
    hogs = [hog, backend.load(blank_block(16, 1_000_000 // 8))]
    assert choose_backends("auto", 1)[0].gpu.ordinal == 1
    with pytest.raises(RuntimeError, match="allocating memory on the GPU"):
        backend.load(blank_block(16, 1_000_000))
    with pytest.raises(InputError, match="too little for lists"):
        backend.block_limit(17, 1_000_000, 2)
    del hog, hogs
    assert choose_backends("auto", 1)[0].gpu.ordinal == 0


def test_the_limit_covers_what_a_block_takes(emulator, gpu):
    backend, free = cuda.CudaBackend(gpu, 1), gpu.device.free_bytes()
    loaded = backend.load(blank_block(1024, 70))
    per_node = (free - gpu.device.free_bytes()) / 1024 + 8 * 5
    assert 0.8 * free < 2 * per_node * backend.block_limit(70, 5, 2) < 0.9 * free
    del loaded


def test_cupy_in_gives_cupy_out(hardware):
    cupy = pytest.importorskip("cupy")
    graph = mstknn.knn_graph(cupy.asarray(VALUES), device="cuda")
    assert all(isinstance(array, cupy.ndarray) for array in graph)
    reference.assert_same_graph([array.get() for array in graph], reference.graph(VALUES))


def test_pytorch_in_gives_pytorch_out(hardware):
    torch = pytest.importorskip("torch")
    graph = mstknn.knn_graph(torch.from_numpy(VALUES).cuda(), device="cuda")
    assert all(array.is_cuda for array in graph)
    reference.assert_same_graph([array.cpu().numpy() for array in graph], reference.graph(VALUES))
