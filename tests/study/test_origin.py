"""The one rule on circular tests, and samples that recur under other ids."""

import json

import numpy as np
import pandas as pd
import pytest

import mstknn
from mstknn.io import load
from mstknn.io.text.lists import CHOSEN_WITH, list_text

FIRST, SECOND = (mstknn.datasets.demo(seed).expression for seed in (0, 1))
RENAMED = SECOND.add_prefix("other ")


def test_rows_of_unknown_origin_may_be_circular():
    assert load(FIRST, top=10).why_circular() is None
    assert "independent=True" in load(FIRST, features=["G001", "G002"]).why_circular()
    assert "independent=True" in load(FIRST).chosen_by(None, "pairs").why_circular()


def test_a_list_knows_its_choosers_by_id_and_by_value(tmp_path):
    path = tmp_path / "chosen.txt"
    path.write_text(list_text(["G001", "G002"], load(FIRST, top=5).choosers()))
    assert load(RENAMED, features=path).why_circular() is None
    assert "40 of these samples also chose" in load(FIRST, features=path).why_circular()
    assert "under other ids" in load(FIRST.add_prefix("x"), features=path).why_circular()
    assert len(load(RENAMED, features=path).choosers()["chosen with samples"]) == 80


@pytest.mark.parametrize("seed", range(3))
def test_samples_are_known_again_on_a_noisy_platform_in_other_units(seed):
    rng = np.random.default_rng(seed)
    again = FIRST.iloc[:, :6].add_prefix("again ") * rng.lognormal(0, 0.15, (300, 6))
    mixed = pd.concat(
        [again, RENAMED * (FIRST.mean(axis=1) / SECOND.mean(axis=1)).values[:, None]], axis=1
    )
    mixed = np.log10(mixed * rng.lognormal(0, 1, (300, 1))).sample(220, random_state=seed)
    record = json.loads(json.dumps(load(FIRST).choosers()))
    assert load(mixed).recurring(record["fingerprints"]) == {
        f"again {s}": s for s in FIRST.columns[:6]
    }
    reason = load(mixed).chosen_by(record, "pairs").why_circular()
    where = reason.split('where="')[1].split('"')[0]
    assert load(mixed, where=where).chosen_by(record, "pairs").why_circular() is None


def test_halves_of_a_real_cohort_share_no_sample(data):
    study = load(data / "breast/nki150_expr.tsv.gz", missing="impute")
    for seed in range(6):
        first, second = np.split(np.random.default_rng(seed).permutation(study.sample_ids), 2)
        assert study.on(second).recurring(study.on(first).choosers()["fingerprints"]) == {}


def test_a_damaged_fingerprint_finds_nothing():
    assert load(FIRST).recurring(["{", "[]", '{"genes": [1], "samples": [], "bits": "!"}']) == {}


def test_the_tumours_that_two_real_cohorts_share(data):
    def cohort(name, ending=""):
        probes = data / f"breast/{name}_probes.tsv{ending}"
        return load(data / f"breast/{name}_expr.tsv.gz", annotation=probes, missing="impute")

    nki, veer, vdx = cohort("nki150"), cohort("vantveer97", ".gz"), cohort("vdx150")
    assert len(veer.recurring(nki.choosers()["fingerprints"])) >= 38
    for other in nki, veer:
        assert vdx.recurring(other.choosers()["fingerprints"]) == {}
        assert other.recurring(vdx.choosers()["fingerprints"]) == {}


def test_a_later_fair_choice_does_not_undo_a_circular_one():
    study = load(FIRST)
    twice = study.chosen_by(study.choosers(), "features").chosen_by({CHOSEN_WITH: ["x"]}, "pairs")
    assert "also chose the features" in twice.why_circular()


@pytest.mark.parametrize("count", [3, 4, 6])
def test_repeats_are_known_in_a_tiny_cohort(count):
    few = FIRST.iloc[:, :count].add_prefix("again ")
    expected = {f"again {id_}": id_ for id_ in FIRST.columns[:count]}
    assert load(few).recurring(load(FIRST).choosers()["fingerprints"]) == expected
    assert len(load(FIRST).recurring(load(few).choosers()["fingerprints"])) == count
    assert load(RENAMED.iloc[:, :count]).recurring(load(FIRST).choosers()["fingerprints"]) == {}


def test_a_small_panel_is_known_again_if_most_of_its_samples_are():
    record = load(FIRST[100:116]).choosers()["fingerprints"]
    assert len(load(FIRST[100:116].add_prefix("x")).recurring(record)) > 20
    assert load(RENAMED[100:116]).recurring(record) == {}
