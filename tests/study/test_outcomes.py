"""Survival, several classes, and clinical tables as the portals write them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstknn import InputError
from mstknn.io import load
from mstknn.signatures import load_cohort
from mstknn.study.classes import class_codes
from mstknn.study.loading import load_study
from mstknn.study.settings import CohortSettings, LoadSettings
from mstknn.study.survival import log_rank_scores

IDS = [f"s{number}" for number in range(10)]
MATRIX = pd.DataFrame(np.random.default_rng(0).lognormal(6, 1, (4, 10)), [*"abcd"], IDS)
TIMES = [5, 8, 8, 1, 12, 3, 20, 8, 2, 30]
EVENTS = [1, 0, 1, 1, 0, 1, 0, 1, 0, 0]
SUBTYPES = ["Basal", "LumA", "her2"] * 3 + ["Normal"]


def table(**columns):
    return pd.DataFrame(columns, IDS)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 1)), min_size=1, max_size=12))
def test_log_rank_scores_equal_their_definition(pairs):
    expected = [
        event - sum(e / sum(u >= t for u, _ in pairs) for t, e in pairs if t <= time)
        for time, event in pairs
    ]
    scores = log_rank_scores(pd.DataFrame(pairs, columns=["time", "event"]))
    np.testing.assert_allclose(scores, expected, atol=1e-12)


@pytest.mark.parametrize(
    "words", [(0, 1), (False, True), ("Alive", "dead"), ("0:LIVING", "1:DECEASED"), ("no", "YES")]
)
def test_events_in_any_usual_spelling(write, words):
    samples = table(months=TIMES, died=[words[event] for event in EVENTS])
    for source, names in (samples, ("months", "died")), (write(samples.to_csv()), "months,died"):
        dataset = load(MATRIX, source, survival=names)
        assert dataset.survival.to_dict("list") == {"time": TIMES, "event": EVENTS}
    assert dataset.settings["survival"] == {"marker": "survival", "time": "months", "event": "died"}
    assert dataset.markers["survival"].idxmax() == "s3"


def test_scores_are_those_of_the_samples_used():
    events = ["Unknown", *(["alive", "dead"][event] for event in EVENTS[1:])]
    dataset = load(MATRIX, table(t=TIMES, e=events), survival="t,e")
    assert dataset.sample_ids == IDS[1:]
    fewer = dataset.on(pd.Index(IDS[3:]))
    alone = load(MATRIX, table(t=TIMES, e=EVENTS)[3:], survival="t,e")
    pd.testing.assert_frame_equal(fewer.markers, alone.markers)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"t": TIMES, "e": np.add(EVENTS, 1)}, "not clear whether 2"),
        ({"t": TIMES, "censored": EVENTS}, "either way"),
        ({"t": np.subtract(TIMES, 2), "e": EVENTS}, "negative .* s3"),
        ({"t": TIMES, "e": 0}, "No sample .* has the event"),
        ({"t": np.where(EVENTS, TIMES, np.nan), "e": EVENTS}, "missing for 5 of the 5 survivors"),
        ({"t": TIMES}, "two columns"),
    ],
)
def test_unclear_survival_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        load(MATRIX, table(**columns), survival=list(columns))


@pytest.mark.parametrize(
    "names",
    [
        "t.os,e.os",
        "OS.time,OS",
        "OS_MONTHS,OS_STATUS",
        "time,status",
        "futime,fustat",
        "PFS,PFSevent",
    ],
)
def test_a_censored_time_is_no_plain_marker(names):
    time, event = names.split(",")
    with pytest.raises(InputError, match=f'`survival="{names}"`'):
        load(MATRIX, table(**{"e.other": EVENTS, time: TIMES, event: EVENTS}), markers=time)
    assert load(MATRIX, table(**{time: TIMES, event: 1}), markers=time).survival is None


@pytest.mark.parametrize("names", ["smoking_years,smoking_status", "t.os,e.rfs", "age,status"])
def test_other_numbers_are_plain_markers(names):
    marker, other = names.split(",")
    assert list(load(MATRIX, table(**{marker: TIMES, other: EVENTS}), markers=marker).markers) == [
        marker
    ]


def test_each_of_several_classes_is_set_against_the_rest(caplog):
    dataset = load(MATRIX, table(subtype=SUBTYPES), markers="subtype")
    assert list(dataset.markers) == ["subtype=Basal", "subtype=her2", "subtype=LumA"]
    assert dataset.markers["subtype=LumA"].tolist() == [name == "LumA" for name in SUBTYPES]
    assert dataset.settings["classes"]["subtype=her2"] == ["not her2", "her2"]
    assert "subtype Normal (1)" in caplog.text


def test_one_class_may_be_named():
    samples = table(subtype=SUBTYPES, grade=[1, 2, 3] * 3 + [3], site=["a, b"] * 4 + [*"ccdddd"])
    markers = load(MATRIX, samples, markers=["Subtype=basal,grade=3", "site=a, b"]).markers
    assert markers.sum().to_dict() == {"subtype=Basal": 3, "grade=3": 4, "site=a, b": 4}
    with pytest.raises(InputError, match="No sample used has subtype=LumB"):
        load(MATRIX, samples, markers="subtype=LumB")


def test_numbers_beside_a_frequent_word_are_no_classes():
    with pytest.raises(InputError, match="'later' is not a plain number"):
        load(MATRIX, table(dose=["later"] * 6 + [1, 2, 3, 4]), markers="dose")


@pytest.mark.parametrize("stray", ["Basal.", "Lum A", "HER-2"])
def test_a_respelled_class_is_not_counted_among_the_rest(stray):
    with pytest.raises(InputError, match="Spell them alike"):
        load(MATRIX, table(subtype=[*SUBTYPES[:-1], stray]), markers="subtype")


def test_classes_have_one_coding():
    codes, classes = class_codes(pd.Series(["AD", "control", None, "ad", "?", "mild"]))
    np.testing.assert_array_equal(codes, [1, 0, np.nan, 1, np.nan, 2])
    assert classes == ["control", "AD", "mild"]
    assert class_codes(pd.Series([10.0, 9.0]))[1] == ["9", "10"]
    assert class_codes(pd.Series(["+", "-", "?"]))[1] == ["-", "+"]


def test_cohorts_of_each_outcome():
    samples = table(subtype=SUBTYPES, t=TIMES, e=EVENTS)
    two = load_cohort(MATRIX, samples, label="subtype", case="basal", against_rest=True)
    assert (two.classes, two.is_case.sum()) == (("others", "Basal"), 3)
    several = load_study(CohortSettings(MATRIX, samples, label="subtype"))
    assert [several.classes[label] for label in several.outcome.labels] == SUBTYPES
    timed = load_study(LoadSettings(MATRIX, samples, survival="t,e"))
    assert timed.describe() == "4 features; 5 events in 10 samples"


@pytest.mark.parametrize("gap", ["[Not Available]", "'--", "not reported"])
def test_a_portal_table_with_its_comments_and_placeholders(write, gap):
    rows = [f"{id_}\t{50 + row}\t{['NO', 'YES'][row % 2]}" for row, id_ in enumerate(IDS)]
    rows[:2] = [f"s0\t{gap}\tNO", f"s1\t51\t{gap}"]
    above = "#Sample\tAge\tInvasion\n#Id\tIn years\tAny\n#STRING\tNUMBER\tSTRING\n#1\t1\t1\n"
    path = write(above + "SAMPLE_ID\tAGE\tINVASION\n" + "\n".join(rows))
    markers = load(MATRIX, path, markers="AGE,INVASION").markers
    assert markers.to_dict("list") == {"AGE": list(range(52, 60)), "INVASION": [0, 1] * 4}
