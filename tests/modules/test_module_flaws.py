"""Modules withstand the flaws of ordinary data, and the controls hold as they are reported."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mstknn
from mstknn.compare.scoring import adjusted_rand
from mstknn.engine.nodes.source import Nodes
from mstknn.genes.terms import KnownSets
from mstknn.io import read_gene_sets
from mstknn.modules import finding
from mstknn.modules.groups import Rules
from mstknn.modules.source import Source
from mstknn.study.study import Study

FLAWS = ("twice", "outlier", "gradient", "stray", "spikes")


def planted(sizes, noise, r=0.6, samples=40, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.append(np.arange(len(sizes)).repeat(sizes), np.full(noise, -1))
    shared = np.append(np.broadcast_to(r, len(sizes)), 0)[truth, None]
    factors = rng.normal(size=(len(sizes) + 1, samples))[truth]
    return shared**0.5 * factors + (1 - shared) ** 0.5 * rng.normal(size=factors.shape), truth


def flawed(X, truth, flaws):
    rng, samples = np.random.default_rng(1), X.shape[1]
    if "twice" in flaws:
        X, truth = np.tile(X, (2, 1)), np.tile(truth, 2)
        X = 0.95**0.5 * X + 0.05**0.5 * rng.normal(size=X.shape)
    if "outlier" in flaws:
        X[:, 7] += 4 * rng.normal(size=len(X))
    if "gradient" in flaws:
        X = X + 0.7 * rng.normal(size=samples)
    if "spikes" in flaws:
        X = X + 5 * rng.normal(size=X.shape) * (rng.random(X.shape) < 0.005)
    if "stray" in flaws:
        X = np.vstack([X, np.log2(1 + rng.poisson(0.05, (400, samples)))])
        truth = np.append(truth, np.full(400, -1))
    return X, truth


def source(X, signed=False, samples=None, genes=None, **design):
    table = pd.DataFrame() if samples is None else samples
    settings = {"scale": "log2", "design": design}
    study = Study(pd.DataFrame(X), table, feature_genes=genes, settings=settings)
    return Source(study, Nodes(study.rows), signed)


def labels(X, **options):
    return finding.module_labels(source(X, **options))


def described(X, **rules):
    return finding.find_modules(source(X), Rules(**rules))


@pytest.mark.parametrize("flaws", [(), *combinations(FLAWS, 1), *combinations(FLAWS, 2)], ids=str)
def test_flaws_neither_erase_modules_nor_make_any(flaws):
    X, truth = flawed(*planted([40] * 10, 600), flaws)
    assert adjusted_rand(labels(X), truth) > 0.9
    assert np.mean(labels(flawed(*planted([], 1000), flaws)[0]) >= 0) < 0.02


@pytest.mark.parametrize("sizes", [[200], [150, 150], [100] * 3])
def test_a_few_large_modules_are_no_gradient(sizes):
    X, truth = planted(sizes, 100 if len(sizes) == 1 else 0)
    assert adjusted_rand(labels(X), truth) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_module_that_dominates_a_short_list_is_no_gradient(seed):
    X, truth = planted([130, 20], 50, 0.5, 100, seed)
    X[:40] *= -1
    found = described(X)
    assert adjusted_rand(found.labels, truth) > 0.95
    assert found.stability.min() > 0.9


@pytest.mark.parametrize(("between", "count"), [(1.0, 2), (0.9, 3)])
def test_opposed_programmes_are_parted_and_mirror_images_are_not(between, count):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(3, 100))
    factors[1] = -between * factors[0] + (1 - between**2) ** 0.5 * factors[1]
    X = rng.normal(size=(1000, 100))
    X[:240] += factors.repeat(80, axis=0)
    found = labels(X)
    assert found.max() + 1 == count
    assert np.mean(found[:240] >= 0) > 0.98


def test_the_probes_of_one_gene_are_no_module():
    X, truth = planted([30, 5, 6], 300, 0.7, 60)
    genes = [(f"G{row}",) for row in range(len(X))]
    genes[30:41] = [("A",)] * 5 + [("B",)] * 3 + [("C",)] * 3
    assert adjusted_rand(labels(X), truth) > 0.99
    assert adjusted_rand(labels(X, genes=genes), np.where(truth > 0, -1, truth)) > 0.99


@pytest.mark.parametrize(("subjects", "each", "noise"), [(10, 4, 0.4), (30, 3, 0.8), (25, 2, 0.3)])
def test_the_samples_of_one_subject_are_no_further_evidence(subjects, each, noise):
    X, truth = planted([40] * 3, 900, 0.9, subjects)
    X = X.repeat(each, axis=1) + noise * np.random.default_rng(1).normal(
        size=(1020, each * subjects)
    )
    samples = pd.DataFrame({"patient": np.arange(subjects).repeat(each).astype(str)})
    found = labels(X, samples=samples, subject="patient")
    assert np.mean(found[truth < 0] >= 0) < 0.08
    if subjects > 10:
        assert adjusted_rand(found, truth) > 0.7


def test_a_sample_that_is_there_twice_counts_once():
    X, truth = planted([30] * 4, 800, 0.7, 30)
    assert adjusted_rand(labels(X.repeat(4, axis=1)), truth) > 0.95


def test_doubling_rows_and_any_order_change_nothing():
    X, _ = flawed(*planted([30, 20, 8, 5], 200, 0.5), ["gradient"])
    rng, plain = np.random.default_rng(0), described(X)
    rows, samples = rng.permutation(np.tile(np.arange(len(X)), 2)), rng.permutation(40)
    doubled = described(X[rows][:, samples])
    np.testing.assert_array_equal(doubled.labels, plain.labels[rows])
    np.testing.assert_allclose(doubled.profiles, plain.profiles[:, samples], atol=1e-9)
    np.testing.assert_array_equal(doubled.stability, plain.stability)


def test_beyond_1024_samples_their_order_does_not_matter():
    X, truth = planted([30, 12, 6], 150, 0.1, 2500)
    found = labels(X)
    assert adjusted_rand(found, truth) > 0.95
    np.testing.assert_array_equal(labels(X[:, np.random.default_rng(0).permutation(2500)]), found)


@pytest.mark.parametrize(("samples", "r"), [(3000, 0.045), (6000, 0.04)])
def test_many_samples_show_weak_modules(samples, r):
    X, truth = planted([30] * 4, 200, r, samples)
    assert adjusted_rand(labels(X), truth) > 0.9


def test_rows_beyond_the_most_join_the_modules_of_the_rest(monkeypatch):
    monkeypatch.setattr(finding, "MAX_ROWS", 512)
    X, truth = flawed(*planted([150] * 4, 1400), ["gradient", "stray"])
    assert adjusted_rand(labels(X), truth) > 0.95


@pytest.mark.parametrize("flaws", [[], ["gradient"]])
def test_a_gradient_that_was_taken_out_is_reported(flaws):
    X, _ = flawed(*planted([25] * 3, 175), flaws)
    summary = mstknn.modules.modules(X, scale="log2", progress=False).summary()
    assert ("trend was taken out" in summary) == bool(flaws)


def test_an_outlying_sample_is_named():
    ids = [f"S{number}" for number in range(40)]
    X, truth = planted([25] * 3, 175)
    assert finding.outlying_samples(pd.Series(described(X).spread, ids)) is None
    sentence = finding.outlying_samples(
        pd.Series(described(flawed(X, truth, ["outlier"])[0]).spread, ids)
    )
    assert sentence.count("times") == 1
    assert "S7 (" in sentence


def test_stability_is_how_well_real_reruns_find_a_module():
    X, _ = planted([40, 40, 12], 300, [0.8, 0.35, 0.5], 30)
    found, rng, scores = described(X), np.random.default_rng(0), []
    for _ in range(30):
        again = labels(X[:, rng.integers(30, size=30)])
        others = [again == number for number in range(again.max() + 1)]
        ours = [found.labels == number for number in range(len(found.sizes))]
        scores.append([max((a & b).sum() / (a | b).sum() for b in others) for a in ours])
    np.testing.assert_allclose(found.stability, np.mean(scores, axis=0), atol=0.15)
    assert found.stability.max() > 0.8 > 0.5 > found.stability.min()


def test_the_controls_hold_for_the_reported_numbers():
    X, truth = planted([40, 40, 40, 8], 200, 0.7, 80)
    X[truth == 1] += 0.9 * X[truth == 0].mean(axis=0)
    assert len(described(X).sizes) == 4
    assert len(described(X, min_size=10).sizes) == 3
    strict = described(X, min_kme=0.83)
    assert 20 < strict.sizes.sum() < 120
    assert np.nanmin(np.abs(strict.correlations)) >= 0.83
    merged = described(X, merge_at=0.5)
    assert np.abs(np.triu(np.corrcoef(merged.profiles), 1)).max() < 0.5
    assert adjusted_rand(merged.labels, np.where(truth == 1, 0, truth)) > 0.95


def test_signed_modules_keep_mirrored_rows_apart():
    X, truth = planted([40, 40], 200)
    X[:20] *= -1
    assert adjusted_rand(labels(X), truth) > 0.95
    assert adjusted_rand(labels(X, signed=True), np.r_[np.full(20, 2), truth[20:]]) > 0.9


def test_a_batch_is_adjusted_for():
    X, truth = planted([40] * 10, 600)
    samples = pd.DataFrame({"batch": ["a", "b"] * 20})
    X += np.random.default_rng(2).normal(size=(len(X), 2))[:, np.arange(40) % 2]
    assert adjusted_rand(labels(X, samples=samples, adjust=["batch"]), truth) > 0.9


def test_only_modules_that_the_cohorts_share_are_kept():
    X, truth = planted([30] * 3, 200, 0.8, 80)
    rng, samples = np.random.default_rng(2), pd.DataFrame({"cohort": ["a"] * 50 + ["b"] * 30})
    X[truth == 2, 50:] = rng.normal(size=(30, 30))
    X[:, 50:] = 3 * X[:, 50:] + 5 * rng.normal(size=(len(X), 1))
    found = labels(X, samples=samples, cohort="cohort")
    assert adjusted_rand(found, np.where(truth == 2, -1, truth)) > 0.95


@given(
    st.integers(1, 60),
    st.integers(3, 12),
    st.sampled_from([0, 1, 2, 1e300]),
    st.sampled_from([(), ("ratio",), ("sum", "difference")]),
    st.sampled_from([None, 1, 50]),
    st.integers(0, 99),
)
@settings(max_examples=25, deadline=None)
def test_small_tied_and_broken_matrices_give_a_sound_record(rows, samples, odd, ops, count, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 4, (3, samples))[rng.integers(3, size=rows)] * 10.0
    X += rng.integers(0, 2, X.shape)
    X[rng.random(X.shape) < 0.02], X[rng.random(rows) < 0.1] = np.nan, odd
    study = Study(pd.DataFrame(X), settings={"scale": "linear"})
    given_nodes = Source(study, Nodes(study.rows, None, ops))
    found = finding.find_modules(given_nodes, Rules(count=count))
    np.testing.assert_array_equal(np.bincount(found.labels + 1)[1:], found.sizes)
    assert (np.isnan(found.correlations) == (found.labels < 0)).all()
    assert np.isfinite(found.profiles).all()
    assert ((found.stability >= 0) & (found.stability <= 1)).all()
    assert (found.labels[:rows][np.isnan(X).any(axis=1)] == -1).all()


def test_modules_agree_with_the_regulons_of_e_coli(data):
    table = pd.read_table(data / "modules/ecoli278_expr.tsv.gz", index_col=0)
    regulons = read_gene_sets(data / "modules/ecoli_regulons.gmt").genes.values()
    found = labels(table.to_numpy())
    groups = (table.index[found == number] for number in range(found.max() + 1))
    assert KnownSets(regulons, list(table.index)).agreement(groups).score >= 0.35


@pytest.mark.parametrize(("subjects", "each"), [(10, 4), (6, 8)])
def test_a_column_of_patients_shows_repeats_unasked(subjects, each):
    rng, patients = np.random.default_rng(0), np.arange(subjects).repeat(each)
    X = rng.normal(size=(1000, subjects))[:, patients] + rng.normal(0, 0.4, (1000, len(patients)))
    for column, is_subject in ("patient", True), ("patient_age", False):
        found = mstknn.modules.modules(X, pd.DataFrame({column: patients}), progress=False)
        assert found.table.empty == is_subject
        with mstknn.cluster(X, pd.DataFrame({column: patients}), progress=False) as run:
            assert (run.modules < 0).all() == is_subject
