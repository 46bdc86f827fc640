"""Agreement with known sets, against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstknn.genes.terms import KnownSets

groups = st.lists(st.frozensets(st.sampled_from("ABCDEFGHIJKL"), min_size=2), max_size=6)


@given(groups, groups)
def test_agreement_is_that_of_plain_loops(sets, found):
    measured = set("ABCDEFGHIJ")
    known = {genes & measured for genes in sets if len(genes & measured) >= 5}
    kept = [own for group in found if len(own := group & set().union(*known)) >= 3]
    expected = (0, 0, 0)
    if kept:
        jaccard = np.array([[len(a & b) / len(a | b) for b in kept] for a in known])
        recovery, relevance = jaccard.max(axis=1).mean(), jaccard.max(axis=0).mean()
        expected = (2 / (1 / recovery + 1 / relevance), recovery, relevance)
    assert KnownSets(sets + sets, measured).agreement(found) == pytest.approx(expected)
