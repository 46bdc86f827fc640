"""The search by rows gives the reference's lists, bit for bit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import generated
import mstknn
import reference
from mstknn import _core
from mstknn._support.progress import CheckpointTimer
from mstknn.engine.graph import plan

BASE = np.exp(generated.matrix(generated.modules, 90, 60) / 3)


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """Any block of pairs is searched by rows. This lists the shares that the calls reached."""
    monkeypatch.setattr(plan, "ROW_SEARCH_FROM", (0, 0, 0))
    monkeypatch.setenv("MSTKNN_SEARCH", "rows")
    monkeypatch.setattr(plan, "WIDE_FROM", {"spearman": 30, "pearson": 30})
    search, shares = _core.search_by_rows, []
    monkeypatch.setattr(_core, "search_by_rows", lambda *a: shares.append(search(*a)) or shares[-1])
    return shares


def check(base, ops, metric="spearman", signed=False, markers=0, **options):
    samples = pd.DataFrame(np.random.default_rng(1).normal(size=(base.shape[1], markers)))
    samples = samples.add_prefix("m")
    options |= {"transform": "none", "modules": 0, "progress": False, "markers": list(samples)}
    values = reference.node_values(base, samples.to_numpy().T, ops)
    with mstknn.cluster(
        base, samples if markers else None, ops=ops, metric=metric, signed=signed, **options
    ) as run:
        expected = reference.graph(values, options.get("q"), metric, signed)
        reference.assert_same_graph((run.neighbors, run.distances), expected)


def awkward(kind, rows, samples, seed):
    """With a constant row, a repeated one, and one with a zero."""
    base = np.abs(generated.matrix(kind, rows, samples, seed)) + 0.01
    base[1], base[2], base[-1, 0] = 2, base[0], 0
    return base


@given(
    kind=st.sampled_from(
        [
            generated.gaussian,
            generated.modules,
            generated.ties,
            generated.duplicates,
            generated.spikes,
        ]
    ),
    samples=st.sampled_from([5, 17, 40, 130]),
    ops=st.sets(st.sampled_from(list(reference.OPERATORS)), min_size=1),
    metric=st.sampled_from(["spearman", "pearson"]),
    signed=st.booleans(),
    markers=st.integers(0, 2),
    blocks=st.integers(1, 3),
    kernel=st.sampled_from(_core.kernels()),
    seed=st.integers(0, 99),
)
def test_any_operators_metric_and_kernel(
    kind, samples, ops, metric, signed, markers, blocks, kernel, seed, shrink, monkeypatch, calls
):
    monkeypatch.setenv("MSTKNN_KERNEL", kernel)
    shrink(2000 // blocks, 1 << 20)
    calls.clear()
    check(
        awkward(kind, int(60 / len(ops) ** 0.5), samples, seed),
        sorted(ops),
        metric,
        signed,
        markers,
    )
    assert calls


@pytest.mark.parametrize("kernel", _core.kernels())
@pytest.mark.parametrize("metric", ["spearman", "pearson"])
def test_where_the_bound_is_tight_and_many_neighbours_share_no_row(kernel, metric, monkeypatch):
    monkeypatch.setenv("MSTKNN_KERNEL", kernel)
    rng = np.random.default_rng(0)
    base = rng.normal(size=(30, 200)).repeat(4, axis=0) + 0.4 * rng.normal(size=(120, 200))
    check(base, ["difference"], metric, q=14)


def test_it_pauses_after_any_step_and_goes_on(tmp_path, monkeypatch, calls):
    monkeypatch.setattr(CheckpointTimer, "seconds_left", lambda _: 0)
    check(BASE, ["ratio"], out=tmp_path / "run.h5")
    assert len(calls) > 20
    assert calls == sorted(set(calls))


@pytest.mark.parametrize("search", ["rows", "slabs"])
@pytest.mark.parametrize("samples", [49, 200, 2049])
def test_a_block_without_vectors(search, samples, monkeypatch):
    monkeypatch.setenv("MSTKNN_SEARCH", search)
    index, sizes = _core.RowIndex, []
    monkeypatch.setattr(
        _core, "RowIndex", lambda b, *a: sizes.append(len(b.vectors)) or index(b, *a)
    )
    base = np.random.default_rng(0).lognormal(0, 0.3, (40, samples)).round(2)
    check(base, ["ratio", "sum"], markers=1)
    assert sizes[0] == 0


@pytest.mark.parametrize("metric", ["spearman", "pearson"])
def test_rows_of_very_different_sizes(metric):
    rng = np.random.default_rng(0)
    base = rng.normal(size=(20, 70)).repeat(4, axis=0) + 0.4 * rng.normal(size=(80, 70))
    sizes = 10.0 ** rng.choice([-200, -12, -3, -1, 0, 0, 0, 0.5, 4, 200], size=(80, 1))
    check(base * sizes, ["sum", "difference"], metric)


def test_a_trial_changes_no_list(monkeypatch, shrink):
    monkeypatch.delenv("MSTKNN_SEARCH")
    for block_nodes in 10_000, 1500, 100:
        shrink(block_nodes, 1 << 20)
        check(BASE[: 90 if block_nodes > 100 else 20], ["ratio"], markers=1)
