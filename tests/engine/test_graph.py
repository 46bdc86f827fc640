"""The lists equal the reference's, bit for bit, however they are computed."""

import multiprocessing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csc_matrix
from scipy.spatial.distance import cdist

import generated
import mstknn
import reference
from mstknn import _core

DISTANCES = [(metric, signed) for metric in ("spearman", "pearson") for signed in (False, True)]


def check(values, q=None, metric="spearman", signed=False, **options):
    actual = mstknn.knn_graph(values, q, metric=metric, signed=signed, device="cpu", **options)
    reference.assert_same_graph(actual, reference.graph(values, q, metric, signed))


@pytest.mark.parametrize("kind", generated.KINDS)
@pytest.mark.parametrize("samples", [3, 8, 17, 18, 66, 300])
def test_every_kernel_gives_the_reference_lists(kind, samples, monkeypatch):
    values = generated.matrix(kind, 1100 if samples < 20 else 530, samples)
    for metric, signed in DISTANCES:
        expected = reference.graph(values, None, metric, signed)
        for kernel in _core.kernels():
            monkeypatch.setenv("MSTKNN_KERNEL", kernel)
            actual = mstknn.knn_graph(values, metric=metric, signed=signed, device="cpu")
            reference.assert_same_graph(actual, expected)


@given(
    kind=st.sampled_from(generated.KINDS),
    rows=st.integers(2, 700),
    samples=st.integers(3, 130),
    q=st.integers(1, 128),
    distance=st.sampled_from(DISTANCES),
    threads=st.integers(1, 9),
    blocks=st.integers(1, 7),
    seed=st.integers(0, 1000),
)
def test_any_shape_threads_and_blocks(
    kind, rows, samples, q, distance, threads, blocks, seed, shrink
):
    values = generated.matrix(kind, rows, samples, seed)
    shrink(-(-rows // blocks))
    check(values, min(q, reference.is_live(values).sum() - 1), *distance, threads=threads)


@pytest.mark.parametrize("rows", [2, 3, 31, 32, 33, 255, 256, 257, 513, 4097])
def test_sizes_around_groups_cells_and_tiles(rows):
    check(generated.matrix(generated.modules, rows, 9), threads=1)


@pytest.mark.parametrize(("metric", "signed"), [("spearman", False), ("pearson", True)])
def test_twenty_thousand_metafeatures(metric, signed, shrink):
    base = np.exp(generated.matrix(generated.modules, 100, 17) / 3)
    values = reference.node_values(base, ops=reference.OPERATORS)
    expected = reference.graph(values, None, metric, signed)
    for block_nodes in (len(values), 6000):
        shrink(block_nodes, 1 << 20)
        reference.assert_same_graph(
            mstknn.knn_graph(values, metric=metric, signed=signed), expected
        )


def test_every_other_node_can_be_listed(shrink):
    shrink(40)
    check(generated.matrix(generated.duplicates, 150, 6), q=149, signed=True)


def test_a_clump_larger_than_a_block(shrink):
    shrink(100)
    values = generated.matrix(generated.gaussian, 900, 7)
    values[5::6] *= -1
    values[100:] = values[100] * np.resize([1, -1, 3], (800, 1))
    for metric, signed in DISTANCES:
        check(values, 5, metric, signed)


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize("samples", [4, 17, 80])
def test_nodes_that_are_nearly_equal(samples, blocks, shrink):
    """Clumps of three tightnesses, the first with another inside it, among ordinary nodes."""
    rng = np.random.default_rng(samples)
    which = rng.choice(5, 6000, p=[0.3, 0.3, 0.2, 0.1, 0.1])
    centres = rng.normal(size=(5, samples))
    centres[1] = centres[0]
    values = centres[which] + np.c_[[3e-3, 1e-6, 1e-2, 0, 9]][which] * rng.normal(
        size=(6000, samples)
    )
    values *= rng.choice([1, 1, 1, -1], (6000, 1))
    shrink(6000 // blocks, 1 << 20)
    for signed in False, True:
        check(values, None, "pearson", signed, memory="80MiB" if blocks == 1 and signed else None)


@pytest.mark.parametrize("samples", [2, 16, 50])
def test_cosine_equals_scipy(samples, shrink):
    values = generated.matrix(generated.gaussian, 700, samples) + 0.5
    values[3], values[4] = 0, 2
    shrink(300)
    neighbors, distances = mstknn.knn_graph(values, 6, metric="cosine", signed=True)
    assert (neighbors[3] == -1).all()
    live = np.delete(np.arange(700), 3)
    every = cdist(values, values, "cosine") + np.diag(np.full(700, 9))
    np.testing.assert_allclose(distances[live], np.sort(every[live])[:, :6], atol=1e-7)
    np.testing.assert_allclose(distances[live], every[live[:, None], neighbors[live]], atol=1e-7)


def test_thousands_of_samples():
    check(generated.matrix(generated.spikes, 70, 5000), metric="pearson")
    check(generated.matrix(generated.ties, 70, 5000))


def test_the_comparison_itself_notices_a_swapped_tie_and_one_bit():
    expected = reference.graph(generated.matrix(generated.gaussian, 30, 5), 3)
    swapped = expected[0].copy()
    swapped[7] = swapped[7, ::-1]
    nudged = expected[1].copy()
    nudged[7, 2] = np.nextafter(nudged[7, 2], np.float32(2))
    for wrong in (swapped, expected[1]), (expected[0], nudged):
        with pytest.raises(AssertionError):
            reference.assert_same_graph(wrong, expected)


def test_layouts_and_types_are_accepted_and_left_alone():
    values = generated.matrix(generated.ties, 60, 8)
    before, expected = values.copy(), reference.graph(values)
    strided = np.repeat(values, 2, axis=1)[:, ::2]
    forms = [values, np.asfortranarray(values), strided, values.astype("u1"), values.astype(">f4")]
    for form in [
        *forms,
        values.tolist(),
        pd.DataFrame(values),
        coo_array(values),
        csc_matrix(values),
    ]:
        reference.assert_same_graph(mstknn.knn_graph(form), expected)
    np.testing.assert_array_equal(values, before)


def test_anndata_is_samples_by_features():
    anndata = pytest.importorskip("anndata")
    values = generated.matrix(generated.gaussian, 40, 6)
    reference.assert_same_graph(
        mstknn.knn_graph(anndata.AnnData(values.T)), reference.graph(values)
    )


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_search():
    values = generated.matrix(generated.gaussian, 600, 6)
    expected = mstknn.knn_graph(values, device="cpu")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        actual = pool.apply_async(mstknn.knn_graph, [values], {"device": "cpu"}).get(30)
    reference.assert_same_graph(actual, expected)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.eye(2), {}, "from 3 to"),
        (np.ones((5, 4)), {}, "there are 0"),
        (np.empty((0, 4)), {}, "there are 0"),
        (np.arange(5.0), {}, "2-D"),
        ([["a", "b", "c"]] * 3, {}, "real numbers"),
        (np.eye(5), {"q": 5}, "only 4 others"),
        (np.vstack([np.eye(4), np.ones(4)]), {"q": 4}, "only 3 others"),
        (np.eye(5), {"q": 0}, "at least 1"),
        (np.eye(5), {"q": 2.5}, "whole number"),
        (np.eye(5), {"metric": "kendall"}, "spearman, pearson, cosine"),
        (np.eye(5), {"metric": "euclidean"}, "rows' lengths"),
        (np.eye(5), {"layer": "counts"}, "is for an AnnData"),
        (np.eye(5), {"signed": "no"}, "True or False"),
        (np.eye(5), {"threads": 0}, "threads"),
        (np.eye(5), {"device": "tpu"}, "tpu"),
        (np.eye(5), {"memory": "lots"}, "like 2GiB"),
        (np.eye(5), {"memory": "1MiB"}, "at least"),
    ],
)
def test_mistakes_are_named(values, options, message):
    with pytest.raises(mstknn.InputError, match=message):
        mstknn.knn_graph(values, **options)
