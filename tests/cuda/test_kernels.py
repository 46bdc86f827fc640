"""The kernels against the reference, at sizes on either side of every tile and buffer."""

import contextlib

import numpy as np
import pytest

import reference
from mstknn import _core, knn_graph
from mstknn.engine.graph.backends import choose_backends, cuda
from mstknn.engine.graph.backends.cuda import CudaBackend
from mstknn.engine.graph.blocks import START, Block, Encoded
from mstknn.engine.nodes.source import OPERATORS, Numbering


def noise(rows, samples):
    return np.random.default_rng([rows, samples]).normal(size=(rows, samples))


def surface(rows, samples, freedom=3):
    """Rows with few degrees of freedom, among which balls and slabs rule out most pairs."""
    return noise(rows, freedom) @ noise(freedom, samples) + 0.02 * noise(rows, samples)


def check(values, device="cuda", **options):
    graph = knn_graph(values, device=device, threads=1, **options)
    reference.assert_same_graph(graph, reference.graph(values, **options))


def encode(backend, numbering, rows, ids, metric):
    encoded = Encoded.empty(len(ids), rows.shape[1])
    backend.encode(numbering, rows, ids.astype(np.int32), metric, encoded)
    return encoded


def unordered_block(values, first_id):
    ids = np.arange(len(values), dtype=np.int32)
    cpu = choose_backends("cpu", 1)[0]
    encoded = encode(cpu, Numbering(len(values)), values, ids, "pearson")
    return Block(**vars(encoded), ids=ids + np.int32(first_id))


def empty_lists(block, q):
    return np.full((len(block.ids), q), _core.EMPTY_ENTRY, np.uint64)


@pytest.mark.parametrize("metric", ["spearman", "pearson"])
@pytest.mark.parametrize("samples", [3, 17, 18, 66, 130])
def test_encoding_gives_the_bits_of_the_cpu(gpu, metric, samples):
    rows = np.round(noise(12, samples), 1)
    rows[0] *= 1e-310
    rows[1] *= 1e150
    rows[2] = np.eye(samples)[0]
    values = reference.node_values(rows[:11], rows[11:], OPERATORS)
    ids = np.flatnonzero(reference.is_live(values))
    ours, theirs = (
        encode(backend, Numbering(11, 1, OPERATORS), rows, ids, metric)
        for backend in (CudaBackend(gpu, 1), choose_backends("cpu", 1)[0])
    )
    np.testing.assert_array_equal(ours.vectors, reference.vectors(values[ids], metric))
    for name, array in vars(ours).items():
        np.testing.assert_array_equal(array, getattr(theirs, name), err_msg=name)


@pytest.mark.parametrize("value", [1, np.nan])
def test_a_node_that_is_left_out_cannot_be_encoded(gpu, value):
    rows = np.vstack([noise(2, 5), np.full(5, value)])
    with pytest.raises(ValueError, match="node 2 has no vector"):
        encode(CudaBackend(gpu, 1), Numbering(3), rows, np.arange(3), "pearson")


@pytest.mark.parametrize("rows", [2, 9, 33, 129, 255, 256, 257])
@pytest.mark.parametrize("samples", [17, 70])
def test_every_way_to_fill_a_cell(gpu, rows, samples):
    check(noise(rows, samples), metric="pearson")


@pytest.mark.parametrize("samples", [3, 5, 18, 33, 34, 65, 66, 129, 130, 600])
def test_every_width_of_code(gpu, samples):
    check(noise(270, samples), metric=("spearman", "pearson")[samples % 2], signed=samples % 3 == 0)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(("samples", "freedom"), [(17, 3), (12, 8), (31, 4), (50, 2)])
def test_pruning_loses_no_neighbour(gpu, samples, freedom, signed):
    check(surface(1400, samples, freedom), metric="pearson", signed=signed)


def test_more_cells_than_a_warp_has_lanes(gpu):
    """The last of the launches of 1, 2, 4 ... steps has over 32. Few queries keep this quick."""
    values = surface(100 * 256, 6)
    order = np.argsort(reference.vectors(values, "pearson")[:, 0])
    check_pair(gpu, values[order[::400]] + 0.01, values[order], both=False)


def test_several_tiles_of_queries(gpu):
    values = surface(11 * 256 + 5, 6)
    order = np.argsort(reference.vectors(values, "pearson")[:, 0])
    check_pair(gpu, values[order], values[order[::9]] + 0.01, both=False)


def test_wide_cells_beyond_the_near_ones(gpu):
    check_pair(gpu, noise(20, 66), noise(17 * 256 + 1, 66))


def check_pair(gpu, first, second, both=True):
    """Lists are as on the CPU, and searching again changes nothing."""
    blocks = [unordered_block(first, 0), unordered_block(second, len(first))]
    results = []
    for backend in (choose_backends("cpu", 1)[0], CudaBackend(gpu, 2)):
        lists = [empty_lists(block, 3) for block in blocks]
        if not both:
            lists[1][:] = 0  # Nothing can improve on these.
        a, b = (backend.load(block) for block in blocks)
        for _ in range(2):
            backend.search_pair(a, lists[0], b, lists[1], True, lambda share: None)
            results.append(np.vstack(lists))
    assert (results[0] != _core.EMPTY_ENTRY).all()
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])


@pytest.mark.parametrize("samples", [9, 80])
@pytest.mark.parametrize("q", [1, 33, 139])
def test_short_and_long_lists(gpu, samples, q):
    check(noise(140, samples), q=q)


@pytest.mark.parametrize("samples", [17, 80])
def test_a_clump_in_which_every_pair_passes_the_filter(gpu, samples):
    values = noise(1, samples) + 1e-6 * noise(300, samples)
    values[::3] *= -1
    values[200:240] = values[0]
    check(values, metric="pearson")


@pytest.mark.parametrize("samples", [17, 60, 200])
def test_spikes_whose_codes_are_far_from_their_vectors(gpu, samples):
    check(noise(280, samples) ** 9, metric="pearson")


@pytest.mark.parametrize("samples", [17, 80])
def test_poor_codes_cost_time_but_no_neighbour(gpu, samples):
    values = surface(400, samples)
    block = unordered_block(values, 0)
    poor = slice(300, None, 7)  # In the second cell only.
    block.residuals[poor] += np.linalg.norm(block.codes[poor] - block.codes[poor] // 2, axis=1)
    block.codes[poor] //= 2
    backend, lists = CudaBackend(gpu, 1), empty_lists(block, 4)
    loaded = backend.load(block)
    backend.search_pair(loaded, lists, loaded, lists, True, lambda share: None)
    np.testing.assert_array_equal(lists.astype(np.int32), reference.graph(values, 4, "pearson")[0])


@pytest.mark.parametrize("samples", [17, 31, 60, 130])
def test_the_second_gpu(second_gpu, samples):
    check(noise(270, samples), "cuda:1")


def test_a_search_reports_progress_and_can_be_stopped(gpu):
    backend, block = CudaBackend(gpu, 1), unordered_block(surface(600, 8), 0)
    loaded, lists, shares = backend.load(block), empty_lists(block, 2), []

    def stop(share):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        backend.search_pair(loaded, lists, backend.load(block), lists.copy(), False, stop)
    backend.search_pair(loaded, lists, loaded, lists, False, shares.append)
    assert len(shares) > 1
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_search_frees_what_it_takes_even_if_it_is_stopped(emulator, gpu):
    backend, block = CudaBackend(gpu, 1), unordered_block(surface(300, 8), 0)
    lists, free, during = empty_lists(block, 2), gpu.device.free_bytes(), []

    def stop(share):
        during.append(gpu.device.free_bytes())
        raise InterruptedError

    first, second = backend.load(block), backend.load(block)
    with_blocks = gpu.device.free_bytes()
    with contextlib.suppress(InterruptedError):
        backend.search_pair(first, lists, second, lists.copy(), False, stop)
    assert during[0] < gpu.device.free_bytes() == with_blocks - 2 * lists.nbytes < free
    del first, second
    assert gpu.device.free_bytes() == free


@pytest.mark.parametrize("samples", [9, 80])
def test_a_search_can_pause_after_any_step(gpu, samples):
    values = noise(560, samples)
    blocks = [unordered_block(values[:290], 0), unordered_block(values[290:], 290)]
    backend, lists = CudaBackend(gpu, 1), [empty_lists(block, 3) for block in blocks]
    loaded, parts = [backend.load(block) for block in blocks], 0
    for i, j in (0, 0), (1, 1), (0, 1):
        pair, position = (loaded[i], lists[i], loaded[j], lists[j], True), START
        while position.share < 1:
            position = backend.search_pair(*pair, lambda share: None, position, 0)
            parts += 1
    assert parts > 6
    expected = reference.graph(values, 3, "pearson")[0]
    np.testing.assert_array_equal(np.vstack(lists).astype(np.int32), expected)


@pytest.mark.parametrize(("rows", "samples"), [(300_000, 17), (100_000, 31), (30_000, 600)])
@pytest.mark.parametrize("metric", ["spearman", "pearson"])
def test_enough_nodes_to_fill_the_card(hardware, monkeypatch, rows, samples, metric):
    monkeypatch.undo()  # Buffers of the usual size.
    cuda._probed.cache_clear()
    values = surface(rows, samples, 10)
    graphs = [knn_graph(values, metric=metric, device=device) for device in ("cuda", "cpu")]
    reference.assert_same_graph(*graphs)
