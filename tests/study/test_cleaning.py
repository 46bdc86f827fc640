"""Missing values, transforms and the choice of rows."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstknn import InputError
from mstknn.io import load, read_annotation

PLATFORM = """\
^PLATFORM = GPL1
#ID = Probe
!platform_table_begin
ID\tSPOT_ID\tGene Symbol\tENTREZ_GENE_ID
g0\t\tTP53\t7157
g1\t\tA /// B\t1 /// 2
g2\t--Control\tGAPDH\t2597
g3\t\t---\t
g4\t\tTP53\t7157
!platform_table_end
"""


def study(height=20, width=6):
    values = np.random.default_rng(0).lognormal(5, 1, (height, width))
    return pd.DataFrame(values).add_prefix("g", axis=0).add_prefix("s", axis=1)


def values_of(dataset):
    return dataset.rows.read(0, dataset.rows.shape[0])


@given(
    st.integers(0, 999),
    st.sampled_from(["drop", "impute"]),
    st.sampled_from([None, "log2", "exp2", "cpm"]),
    st.sampled_from([None, 0.5]),
    st.integers(1, 60),
)
def test_cleaning_equals_the_obvious_way(monkeypatch, seed, missing, transform, pseudocount, block):
    monkeypatch.setattr("mstknn.io.expression.rows.BLOCK_VALUES", block)
    random = np.random.default_rng(seed)
    given = random.integers(1, 30, (40, 6)).astype(float)
    given[random.random(given.shape) < 0.1] = given[7] = np.nan
    untouched = given.copy()
    dataset = load(
        given, where="sample!=2", missing=missing, transform=transform, pseudocount=pseudocount
    )

    frame = pd.DataFrame(given).drop(columns=2).dropna(how="all")
    frame = frame.dropna() if missing == "drop" else frame.T.fillna(frame.median(axis=1)).T
    linear = {"cpm": frame / frame.sum() * 1e6, "exp2": 2**frame}.get(transform, frame)
    expected = (linear + (pseudocount or 0)).to_numpy()
    expected = np.log2(expected) if transform == "log2" else expected
    np.testing.assert_array_equal(values_of(dataset), expected)
    np.testing.assert_array_equal(dataset.rows.read(3, 11), expected[3:11])
    np.testing.assert_array_equal(given, untouched)
    assert dataset.feature_names is None
    assert dataset.source_rows.dtype == np.int32
    assert dataset.source_rows.tolist() == list(frame.index)
    assert json.loads(json.dumps(dataset.settings))["missing"] == missing


def test_gaps_in_a_tenth_of_the_rows_are_dropped_and_no_more(caplog):
    frame = study(21)
    frame.iloc[0] = frame.iloc[1:3, 4] = np.nan
    assert load(frame).feature_names == list(frame.index[3:])
    assert "1 row with no value at all: g0." in caplog.text
    assert "2 rows with missing values: g1, g2." in caplog.text

    frame.iloc[3, 4] = np.nan
    with pytest.raises(InputError, match=r"3 of the 20.*s4 \(15.0%\).*sample!=s4.*drop.*impute"):
        load(frame)
    assert load(frame, where="sample!=s4").rows.shape == (20, 5)
    assert load(frame, features=["g9", "g8"]).feature_names == ["g8", "g9"]


@pytest.mark.parametrize("top", [None, 5])
def test_log2_may_cost_a_tenth_of_the_rows_and_no_more(caplog, top):
    frame = study()
    frame.iloc[:2, 0] = 0
    assert load(frame, transform="log2", top=top).rows.shape[0] == (top or 20)
    assert "2 rows will be left out for zero or negative values" in caplog.text
    assert "log2: g0, g1." in caplog.text
    frame.iloc[2, 0] = 0
    with pytest.raises(InputError, match="`pseudocount=1`"):
        load(frame, transform="log2", top=top)


def test_low_counts_are_filtered_after_the_library_sizes_are_taken():
    counts = np.array([[9, 9, 9, 9], [10, 1, 1, 1], [81, 90, 90, 90]])
    dataset = load(counts, transform="cpm", min_count=10)
    assert dataset.source_rows.tolist() == [1, 2]
    assert values_of(dataset)[0].tolist() == [1e5, 1e4, 1e4, 1e4]


@pytest.mark.parametrize("scale", [lambda x: x, np.log2])
def test_top_passes_over_controls_and_dim_or_merely_bright_rows(scale):
    random = np.random.default_rng(1)
    kinds = {
        "dim": (1, 2, 40),
        "bright": (15, 0.1, 25),
        "flat": (9, 0.2, 30),
        "AFFX-": (12, 3, 3),
        "real": (10, 1, 5),
    }
    rows = {
        f"{kind}{number}": 2 ** random.normal(level, spread, 30)
        for kind, (level, spread, count) in kinds.items()
        for number in range(count)
    }
    chosen = load(scale(pd.DataFrame(rows).T), top=5).feature_names
    assert chosen == [f"real{number}" for number in range(5)]


def test_top_of_log_ratios_ignores_their_level():
    ratios = np.array([[-3, -1, -2], [0.1, 0.2, 0.1], [0.3, 0.2, 0.3], [-0.1, 0, 0.1]])
    assert load(ratios, top=1).source_rows.tolist() == [0]
    assert load(ratios, top=9).rows.shape == (4, 3)


def test_annotation_names_rows_and_finds_them_by_symbol(write):
    platform = write(PLATFORM)
    assert load(study(5), annotation=platform).feature_names == [
        "TP53.g0",
        "A.g1",
        "g2",
        "g3",
        "TP53.g4",
    ]
    listed = write("# mine\ntp53\nB\nunknown\n", "list.txt")
    chosen = load(study(5), annotation=platform, features=listed).feature_names
    assert chosen == ["TP53.g0", "A.g1", "TP53.g4"]
    assert load(study(5), annotation=platform, features=chosen).feature_names == chosen
    assert "g2" not in load(study(5), annotation=platform, top=4).feature_names


def test_translation(write):
    annotation = read_annotation(write(PLATFORM))
    assert annotation.translate(["g1", "g2", "g3"], "entrez") == {"g1": ("1", "2")}
    assert annotation.translate(["TP53", "A"], "entrez") == {"TP53": ("7157",)}
    assert annotation.translate(["7157"]) == {"7157": ("TP53",)}


@pytest.mark.parametrize(
    "text",
    [
        "g0\tTP53\ng1\tA\n",
        "spot,name\ng0,TP53\ng1,A\n",
        "ID\tgene_assignment\ng0\tNM_1 // TP53 // p53 // 17p // 7157\ng1\tNM_2 // A /// N // B\n",
        "^Annotation\n!platform_table_begin\nID\tGene symbol\n"
        "g0\tTP53\ng1\tA///B\n!platform_table_end\n",
    ],
)
def test_other_annotations(write, text):
    assert load(study(2), annotation=write(text)).feature_names == ["TP53.g0", "A.g1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": "log"}, "log2, exp2, exp10"),
        ({"missing": "zero"}, "drop, impute"),
        ({"top": 0}, "`top` must be a whole number"),
        ({"pseudocount": -1}, "`pseudocount` must be"),
        ({"min_count": 1e9}, "No row"),
        ({"features": ["TP53"]}, r"\(TP53\) do not match.*\(g0, g1"),
        ({"annotation": pd.DataFrame({"probe": ["x"], "symbol": ["A"]})}, "do not match"),
    ],
)
def test_mistaken_options(options, message):
    with pytest.raises(InputError, match=message):
        load(study(), **options)


def test_transforms_that_do_not_suit_the_values():
    with pytest.raises(InputError, match="needs counts"):
        load(-study(), transform="cpm", scale="linear")
    with pytest.raises(InputError, match=r"s1.*no counts"):
        load(study().assign(s1=0), transform="cpm")
    with pytest.raises(InputError, match="not logged"):
        load(study() * 100, transform="exp2")
