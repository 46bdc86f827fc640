"""Feature-set signatures, against trying every cut and every set."""

import itertools
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from figure_text import unreadable
from mstknn import InputError
from mstknn.io import load
from mstknn.io.text.lists import CHOSEN_WITH, recorded_texts
from mstknn.markers import select
from mstknn.selection import covering
from mstknn.selection.covering import Pairs, best_cuts, count_accepted


def entropy(classes):
    return -sum(n / len(classes) * math.log2(n / len(classes)) for n in Counter(classes).values())


def plain_cut(values, classes):
    n, levels, cuts = len(values), np.unique(values), []
    for cut in (levels[1:] + levels[:-1]) / 2:
        sides = classes[values < cut], classes[values > cut]
        gain = entropy(classes) - sum(len(side) * entropy(side) for side in sides) / n
        delta = math.log2(7) - 2 * entropy(classes) + sum(len(set(s)) * entropy(s) for s in sides)
        cuts.append((round(gain, 10), -cut, gain > (math.log2(n - 1) + delta) / n))
    gain, cut, accepted = max(cuts)
    return gain, -cut, accepted


def covers(high, is_case):
    """Pairs by features, and which pairs are of two classes."""
    pairs = list(itertools.combinations(range(len(high)), 2))
    between = np.array([is_case[a] != is_case[b] for a, b in pairs])
    return np.array([high[a] != high[b] for a, b in pairs]) == between[:, None], between


def study(rows, samples, shift, seed=0):
    rng, ill = np.random.default_rng(seed), np.arange(samples) % 2
    names = [f"S{number}" for number in range(samples)]
    values = rng.normal(size=(rows, samples)) + shift * ill
    return pd.DataFrame(values, columns=names).rename(index="G{}".format), pd.DataFrame(
        {"ill": ill}, names
    )


@given(st.integers(0, 10**6), st.integers(3, 20))
def test_filter_takes_the_best_cut(seed, samples):
    rng = np.random.default_rng(seed)
    is_case = np.arange(samples) < rng.integers(1, samples)
    X = rng.integers(0, 5, (samples, 6)) + 3.0 * np.outer(is_case, np.arange(6) % 3)
    X = X[:, np.ptp(X, axis=0) > 0]
    shuffled = np.array([rng.permutation(is_case), rng.random(samples) < 0.5, is_case])
    cuts = best_cuts(X, is_case)
    gain, midpoint, accepted = zip(*(plain_cut(x, is_case) for x in X.T), strict=True)
    assert cuts.gain == pytest.approx(gain, abs=1e-9)
    assert (tuple(cuts.midpoint), tuple(cuts.accepted)) == (midpoint, accepted)
    assert (cuts.high == (midpoint < X)).all()
    expected = [sum(plain_cut(x, classes)[2] for x in X.T) for classes in shuffled]
    assert count_accepted(X, shuffled).tolist() == expected


@given(st.integers(0, 10**6), st.integers(4, 8), st.sampled_from([1, 3, 100]), st.integers(0, 2))
def test_the_set_is_the_best_of_all_sets(monkeypatch, seed, samples, per_round, lower):
    monkeypatch.setattr(covering, "PAIRS_PER_ROUND", per_round)
    rng = np.random.default_rng(seed)
    is_case = np.arange(samples) % 2 == 0
    high = (rng.random((samples, 11)) < 0.25) ^ is_case[:, None]
    table, between = covers(high, is_case)
    separable = between & table.any(axis=1)
    needed = separable * max(table.sum(axis=1)[separable].min() - lower, 1)
    sets = np.array(list(itertools.product([0, 1], repeat=11)))
    cover = sets @ table.T
    scores = np.c_[sets.sum(axis=1), -cover[:, ~between].min(axis=1), -cover.sum(axis=1)]
    best = min(map(tuple, scores[(cover >= needed).all(axis=1)]))

    pairs = Pairs(high, is_case)
    counts, steps = covering.best_set(pairs, needed, math.inf, lambda _: None)
    ours = table[:, pairs.members(counts)].sum(axis=1)
    assert (ours >= needed).all()
    assert (counts.sum(), -ours[~between].min(), -ours.sum()) == best
    assert [(step.value, step.bound) for step in steps] == [(abs(b), abs(b)) for b in best]


@pytest.mark.parametrize(("seconds", "cells"), [(1e-9, 10**6), (5, 200)])
def test_a_search_cut_short_gives_a_valid_set_and_its_gap(monkeypatch, seconds, cells):
    monkeypatch.setattr(covering, "MAX_CELLS", cells)
    expression, samples = study(80, 60, 1.5)
    found = select(expression, samples, label="ill", case=1, alpha=10, time_limit=seconds)
    high = expression.loc[found.features["id"]].T.to_numpy() > found.features["cut"].to_numpy()
    table, between = covers(high, samples["ill"].to_numpy())
    assert table[between].sum(axis=1).min() == found.alpha == 10
    assert table[~between].sum(axis=1).min() == found.beta
    assert 10 <= found.steps["bound"][0] < found.k < 80
    assert not found.optimal


def test_the_command_writes_a_list_that_names_its_samples(tmp_path, mstknn_command):
    expression, samples = study(30, 12, 3)
    expression.index = ["#1", "a,b", *expression.index[2:]]
    expression.to_csv(matrix := tmp_path / "e.tsv", sep="\t")
    samples.to_csv(tmp_path / "s.tsv", sep="\t")
    command = ["select", matrix, "--samples", tmp_path / "s.tsv", "--label", "ill", "--case", 1]
    status, printed, _ = mstknn_command(*command, "-o", out := tmp_path / "list.txt")
    found = select(expression, samples, label="ill", case=1)
    assert (status, found.p) == (0, pytest.approx(1 / 101, abs=0.02))
    assert f"k = {found.k} features" in printed
    assert "gap 0" in printed
    assert set(load(matrix, features=out).feature_ids) == set(found.features["id"])
    assert recorded_texts(out, CHOSEN_WITH) == list(samples.index)
    assert "--force" in mstknn_command(*command, "-o", out)[2]
    assert "is an input" in mstknn_command(*command, "-o", matrix, "--force")[2]
    assert mstknn_command(*command, "-o", out, "--force")[0] == 0
    for content in b"G1\nG2\n", b"\x89HDF\x00\xff\xfe", b"PK\x03\x04 broken":
        (notes := tmp_path / "notes.txt").write_bytes(content)
        assert mstknn_command(*command, "-o", notes, "--force")[0] == 2
        assert notes.read_bytes() == content


def test_a_list_from_a_list_names_the_samples_that_chose_either(tmp_path):
    expression, samples = study(30, 12, 3)
    select(expression, samples, label="ill", case=1, out=tmp_path / "first.txt")
    others = [f"other {id_}" for id_ in samples.index]
    second = expression.set_axis(others, axis=1), samples.set_axis(others)
    select(*second, label="ill", case=1, features=tmp_path / "first.txt", out=tmp_path / "both.txt")
    assert recorded_texts(tmp_path / "both.txt", CHOSEN_WITH) == [*others, *samples.index]


@pytest.mark.parametrize("renamed", [False, True])
def test_the_samples_that_chose_a_list_give_it_no_p(tmp_path, renamed):
    expression, samples = study(2000, 16, 0)
    options = {"label": "ill", "case": 1, "alpha": 2}
    assert select(expression, samples, out=tmp_path / "list.txt", **options).p > 0
    if renamed:
        expression, samples = expression.add_prefix("x"), samples.add_prefix("x", axis=0)
    again = select(expression, samples, features=tmp_path / "list.txt", **options)
    assert math.isnan(again.p)
    assert again.summary().startswith("Not tested: 16 of these samples")
    assert "p =" not in again.summary()
    assert unreadable(again.report().figures["selection"]) == []
    options |= {"features": tmp_path / "list.txt", "independent": True}
    assert select(expression, samples, **options).p < 0.05


def test_whole_subjects_are_shuffled():
    expression, samples = study(500, 10, 0)
    repeats = np.repeat(np.arange(10), [2, 3, 4, 3, 2, 3, 4, 3, 3, 2])
    values = expression.to_numpy()[:, repeats] + np.random.default_rng(1).normal(0, 0.1, (500, 29))
    table = pd.DataFrame({"ill": samples["ill"].to_numpy()[repeats], "patient": repeats})
    options = {"label": "ill", "case": 1, "alpha": 1}
    with pytest.raises(InputError, match='`subject="patient"`'):
        select(values, table, **options)
    assert select(values, table, subject="sample", **options).p < 0.05
    assert select(values, table, subject="patient", **options).p > 0.05


def test_three_against_three_cannot_succeed():
    found = select(*study(50, 6, 9), label="ill", case=1)
    assert (found.p, found.findings()[0][:24]) == (0.1, "This test cannot succeed")


def test_the_rows_of_an_unnamed_array_are_found_again(tmp_path):
    expression, samples = study(30, 12, 3)
    values, out = expression.to_numpy(), tmp_path / "list.txt"
    found = select(values, samples.reset_index(drop=True), label="ill", case=1, alpha=3, out=out)
    rows = load(values, features=out).input_rows()
    assert {f"row{row}" for row in rows} == set(found.features["id"])


def test_samples_that_nothing_tells_apart_are_named(caplog):
    expression, samples = study(20, 30, 3)
    expression["S0"] = expression["S1"]
    assert select(expression, samples, label="ill", case=1).alpha > 0
    assert "S0 and S1" in caplog.text


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((3, 40, 0), {}, "no signature"),
        ((3, 2001, 1), {}, "at most 2,000 samples"),
        ((5, 10, 9), {"alpha": 6}, "at most 5"),
        ((5, 10, 9), {"alpha": 0}, "at least 1"),
        ((5, 10, 9), {"time_limit": math.nan}, "`time_limit` must be"),
    ],
)
def test_refusals(shape, options, message):
    with pytest.raises(InputError, match=message):
        select(*study(*shape), label="ill", case=1, **options)


def test_alzheimers_signature(data):
    files = data / "alzheimer/GSE1297.tsv.gz", data / "alzheimer/GSE1297.samples.tsv"
    found = select(*files, label="group", case="Severe", where="group!=Intermediate")
    assert (len(found.passed), found.alpha, found.k, found.beta) == (2023, 871, 1373, 839)
    assert found.optimal
    assert found.steps["value"].iloc[-1] == 126_803  # As from one program over all pairs and rows.
