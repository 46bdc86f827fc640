"""Numbering, values, names and codes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import generated
import reference
from mstknn import InputError, _core
from mstknn.engine.graph.blocks import Encoded
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.source import MAX_NODES, OPERATORS, Nodes, Numbering
from mstknn.engine.settings import Pairs
from mstknn.io.expression.rows import as_rows


def parse_ops(ops):
    return Pairs(ops=ops).ops


@given(st.integers(1, 12), st.integers(0, 3), st.sets(st.sampled_from(OPERATORS)))
def test_values_follow_from_ids(rows, markers, ops):
    values = np.random.default_rng(rows).integers(-2, 3, (rows + markers, 4)).astype(float)
    nodes = Nodes(as_rows(values[:rows]), values[rows:], parse_ops(list(ops)))
    expected = reference.node_values(values[:rows], values[rows:], ops)
    ids = np.arange(nodes.size, dtype=np.int32)
    np.testing.assert_array_equal(nodes.values(ids, 2), expected)
    np.testing.assert_array_equal(nodes.live(ids, 2), reference.is_live(expected))


@pytest.mark.parametrize(
    ("rows", "ops"), [(65_535, ("sum",)), (32_768, OPERATORS), (46_340, OPERATORS[:2])]
)
def test_pair_arithmetic_at_every_row_boundary_of_the_largest_runs(rows, ops):
    numbering = Numbering(rows, 2, ops)
    assert 0.999 * MAX_NODES < numbering.size <= MAX_NODES
    expected = [
        (i, j, OPERATORS.index(ops[-1])) for i in range(rows - 1) for j in (i + 1, rows - 1)
    ]
    ids = np.array([numbering.pair_id(ops[-1], i, j) for i, j, _ in expected], np.int32)
    assert ids[-1] == numbering.size - 1
    np.testing.assert_array_equal(numbering.recipes(ids), expected)


def test_operators_keep_their_order_however_they_are_given():
    assert parse_ops("Product, ratio") == parse_ops(["ratio", "product"]) == ("ratio", "product")
    assert parse_ops("all") == OPERATORS
    assert parse_ops(None) == parse_ops("none") == ()
    with pytest.raises(InputError, match="quotient"):
        parse_ops("quotient")


def test_names_lead_back_to_ids_even_with_operators_inside():
    numbering = Numbering(3, 1, OPERATORS)
    names = Names(numbering, np.array(["HLA-A", "B/2", "C*"], object), ["MMSE"])
    listed = names.of(np.arange(numbering.size, dtype=np.int32))
    assert listed[:8] == [
        "HLA-A",
        "B/2",
        "C*",
        "MMSE",
        "HLA-A/B/2",
        "HLA-A/C*",
        "B/2/C*",
        "HLA-A+B/2",
    ]
    assert [names.find(name) for name in listed] == list(range(numbering.size))
    assert names.find("mmse") == 3


def test_an_ambiguous_pair_name_is_refused():
    names = Names(Numbering(4, 0, ("difference",)), np.array(["A", "A-B", "B-C", "C"], object), [])
    with pytest.raises(InputError, match=r"\(id 5\).*\(id 8\)"):
        names.find("A-B-C")
    names = Names(Numbering(3, 0, ("difference",)), np.array(["A", "A-B", "B"], object), [])
    with pytest.raises(InputError, match=r"\(id 1\), .*\(id 4\)"):
        names.find("A-B")


@pytest.mark.parametrize("samples", [3, 17, 18, 21, 64, 97, 98, 600, 1025])
@pytest.mark.parametrize("metric", ["spearman", "pearson"])
def test_codes_bound_distances_and_cannot_overflow(samples, metric):
    values = np.vstack([generated.matrix(kind, 40, samples) for kind in generated.KINDS])
    values = np.vstack([values[reference.is_live(values)], np.eye(samples)[:40]])
    out = Encoded.empty(len(values), samples)
    ids = np.arange(len(values), dtype=np.int32)
    _core.encode(Numbering(len(values)), values, ids, metric, out, 2)
    np.testing.assert_array_equal(out.vectors, reference.vectors(values, metric))

    codes = out.codes.astype(float)
    dims = codes.shape[1]
    scale = 110 if dims == 16 else np.floor(110 * np.sqrt((dims + 22) / 37))
    points = float(scale) * out.vectors / np.sqrt(out.squares)[:, None]
    for row in range(0, len(values), 7):
        gaps = np.linalg.norm(codes - codes[row], axis=1) - np.linalg.norm(
            points - points[row], axis=1
        )
        assert (np.abs(gaps) <= out.residuals + out.residuals[row] + 1e-4 * scale).all()

    pairs = (codes**2).reshape(len(codes), -1, 2, 2).sum(axis=3)
    assert pairs.max() <= 111**2
    assert np.add.reduceat(pairs, range(0, dims // 4, 16), axis=1).max() < 2**15
    # The rotation spreads even a single spike, so no code is much coarser than rounding makes it.
    assert out.residuals.max() < 2 * np.sqrt(dims / 12)
