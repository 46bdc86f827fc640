"""The over-representation test against SciPy and a plain loop over sets."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control, hypergeom

from mstknn._support.messages import InputError
from mstknn.genes.terms import Terms, hypergeometric_tail, load_sources
from mstknn.io import GeneSets, Ontology, read_gene_sets

GENES = [f"G{number}" for number in range(30)]
subsets = st.sets(st.sampled_from(GENES))
collections = st.dictionaries(st.sampled_from("abcdefg"), subsets, min_size=1)


def test_the_tail_has_its_check_value():
    assert hypergeometric_tail(3, 100, 10, 10) == pytest.approx(0.0600185818, abs=1e-10)


def test_the_tail_is_scipys_for_every_small_case():
    k, M, n = np.mgrid[-1:15, :13, :13]
    assert hypergeometric_tail(k, 12, M, n) == pytest.approx(hypergeom.sf(k - 1, 12, M, n), 1e-12)


def test_the_tail_is_scipys_far_out_in_a_genome():
    rng = np.random.default_rng(0)
    M, n = rng.integers(1, 5000, (2, 300))
    k = (M * n / 20_000 * rng.uniform(0.5, 2.5, 300)).astype(int)
    expected = hypergeom.sf(k - 1, 20_000, M, n)
    assert expected.min() < 1e-200
    np.testing.assert_allclose(hypergeometric_tail(k, 20_000, M, n), expected, 1e-9, 1e-300)


def test_a_term_larger_than_the_background_is_refused():
    with pytest.raises(InputError, match="from 0 to N"):
        hypergeometric_tail(1, 10, 11, 3)


@given(st.lists(collections, min_size=1, max_size=2), subsets, subsets, st.booleans())
def test_terms_agree_with_a_loop_over_sets(given_sets, background, genes, annotated_only):
    sources = load_sources(given_sets)
    terms = Terms(sources, background, min_size=2, max_size=12, annotated_only=annotated_only)
    table = terms.test([*genes, *map(str.lower, genes)], min_overlap=2)
    expected = {}
    for sets in sources:
        known = background & set().union(*sets.genes.values()) if annotated_only else background
        inside = {t: g & known for t, g in sets.genes.items() if 2 <= len(g & known) <= 12}
        drawn = len(genes & known)
        p = [hypergeom.sf(len(g & genes) - 1, len(known), len(g), drawn) for g in inside.values()]
        adjusted = false_discovery_control(p) if p else []
        for (term, members), *values in zip(inside.items(), p, adjusted, strict=True):
            if len(members & genes) >= 2:
                shared = ", ".join(sorted(members & genes))
                expected[sets.source, term] = len(members), shared, pytest.approx(values)
    found = {(r.source, r.term): (r.size, r.genes, [r.p, r.adjusted_p]) for r in table.itertuples()}
    assert found == expected
    assert table["p"].is_monotonic_increasing


def test_the_ontology_propagates_only_the_sources_that_it_knows():
    tree = Ontology({"root": set(), "leaf": {"root"}})
    go, other = load_sources([{"leaf": ["A"]}, {"path": ["B"]}], tree)
    assert go.genes == {"leaf": {"A"}, "root": {"A"}}
    assert (other.genes, other.source) == ({"path": {"B"}}, "gene sets (2)")
    with pytest.raises(InputError, match="is in the ontology"):
        load_sources({"path": ["B"]}, tree)


@pytest.mark.parametrize("sets", [None, [], {}, {"term": "TP53"}, [3]])
def test_what_is_no_gene_sets_is_refused(sets):
    with pytest.raises(InputError, match=r"ene.sets"):
        load_sources(sets)


def test_gene_sets_read_like_a_dict(tmp_path):
    plain = {"b": frozenset("XY"), "a": frozenset("YZ")}
    (tmp_path / "sets.gmt").write_text("b\t\tX\tY\tX\na\t\tY\tZ")
    sets = read_gene_sets(tmp_path / "sets.gmt")
    genes = sets.genes
    assert (genes, plain, list(genes.items())) == (plain, genes, list(plain.items()))
    assert (genes["a"] is genes["a"], "c" in genes, genes.get("c")) == (True, False, None)
    built = GeneSets(genes=plain, descriptions={}, source="sets.gmt")
    assert pickle.loads(pickle.dumps(sets)) == sets == built
    assert Ontology({"a": {"b"}, "b": set()}).propagate(built).genes["b"] == set("XYZ")
