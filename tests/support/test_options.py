"""The checks of an option's value."""

import math

import numpy as np
import pytest

from mstknn import InputError
from mstknn._support import options


def test_good_values_come_back_plain():
    assert type(options.whole_number("--n", np.int8(3), 3, 3)) is int
    assert options.real_number("--x", math.inf, 0) == math.inf
    assert options.positive_number("--p", np.float32(1), 1) == 1
    assert options.one_of("--how", "Drop", ["drop"]) == "drop"
    assert options.some_of("--ops", ["B, a", "none"], "abc") == ["a", "b"]
    assert options.some_of("--ops", "all", "abc") == ["a", "b", "c"]
    assert options.split_names(["a, b,", "c,d", 5], whole=["c,d"]) == ["a", "b", "c,d", "5"]
    assert options.split_names(None) == []


@pytest.mark.parametrize("check", ["whole_number", "real_number", "positive_number"])
@pytest.mark.parametrize("value", [True, "1", None, math.nan, 0, [1]])
def test_what_is_no_number_within_the_bounds_is_refused(check, value):
    with pytest.raises(InputError, match=r"^--max-p must be a .*number .* 1, not "):
        getattr(options, check)("--max-p", value, 1)
