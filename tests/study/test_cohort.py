"""Classes and genes, as the two-class analyses get them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from mstknn import InputError
from mstknn.signatures import load_cohort
from mstknn.stats.statistics import benjamini_hochberg

SAMPLES = pd.DataFrame(
    {"class": ["AD", "ad", "mild", "ok", "ok", None], "dose": [1, 1, 0, 0, 0, 0]}, list("abcdef")
)
MATRIX = pd.DataFrame(
    np.arange(6.0) * [[1], [2], [0], [3]], ["tp53", "tp53", "FLAT", "A /// B"], list("abcdef")
)


def test_classes_are_matched_in_any_letter_case_and_as_numbers():
    cohort = load_cohort(MATRIX, SAMPLES[::-1], label="Class", case="ad,MILD")
    assert cohort.is_case.tolist() == [True, True, True, False, False]
    assert cohort.classes == ("ok", "AD or mild")
    assert cohort.ids == ["tp53", "tp53#2", "A /// B"]
    assert load_cohort(MATRIX, SAMPLES, label="dose", case=1).is_case.sum() == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"case": "AD"}, "must have one class, and has 2"),
        ({"case": "PD"}, "No sample has class=PD"),
        ({"case": "ok", "where": "class=ok,mild", "subject": "who"}, "who"),
    ],
)
def test_unclear_classes_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        load_cohort(MATRIX, SAMPLES, label="class", **options)


def test_values_whose_squares_overflow_are_refused_and_those_that_vanish_are_constant():
    with pytest.raises(InputError, match=r"beyond 1e\+50 in A /// B"):
        load_cohort(MATRIX.mul([1, 1, 1, -1e200], axis=0), SAMPLES, label="dose", case=1)
    cohort = load_cohort(MATRIX.mul([1, 1, 1, 1e-200], axis=0), SAMPLES, label="dose", case=1)
    assert cohort.ids == ["tp53", "tp53#2"]


def test_a_gene_gets_its_probe_of_highest_mean():
    cohort = load_cohort(MATRIX, SAMPLES, label="dose", case="1")
    genes = cohort.by_gene({"TP53", "A"}, "the sets")
    assert genes.ids == ["A", "B", "TP53"]
    assert genes.X[1].tolist() == [3, 3, 2]
    with pytest.raises(InputError, match="do not match"):
        cohort.by_gene({"7157"}, "the sets")


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_benjamini_hochberg_agrees_with_scipy(p):
    np.testing.assert_allclose(benjamini_hochberg(np.array(p)), false_discovery_control(p))
