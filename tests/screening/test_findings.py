"""Pairs that beat their genes, small studies, subjects and cohorts, and how they are told."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, mannwhitneyu, spearmanr

import mstknn
from figure_text import unreadable
from mstknn.markers import MarkerAnalysis
from mstknn.pages.verdict import Status


def screen(logs, columns, **options):
    ids = [f"s{column}" for column in range(logs.shape[1])]
    expression = pd.DataFrame(2 ** (8 + logs), [f"g{row}" for row in range(len(logs))], ids)
    defaults = {"markers": "y", "folds": 0, "permutations": 199, "progress": False}
    return mstknn.screen(expression, pd.DataFrame(columns, ids), **defaults | options)


def strong_gene_and_weak_pair(rng, samples=240):
    """g0 follows the signal closely. g1/g2 follows it less, and neither of those does alone."""
    signal, logs = rng.normal(size=samples), 0.3 * rng.normal(size=(30, samples))
    logs[0] += signal
    logs[1:3] += 2 * rng.normal(size=samples)
    logs[1] += 0.35 * signal
    return signal, logs


@pytest.mark.parametrize("kind", ["number", "classes", "survival"])
@pytest.mark.parametrize("role", [None, "adjust", "block", "subject", "cohort"])
def test_a_pair_that_beats_its_genes_is_found_below_a_full_list(kind, role):
    rng = np.random.default_rng(0)
    signal, logs = strong_gene_and_weak_pair(rng)
    columns = {
        "y": signal > 0 if kind == "classes" else signal,
        "died": 1 * (rng.random(240) < 0.8),
    }
    columns["held"] = np.arange(240) // (2 if role == "subject" else 80)
    options = {role: "held"} if role else {}
    if kind == "survival":
        columns["months"] = rng.exponential(np.exp(-3 * signal))
        options |= {"markers": None, "survival": "months,died"}
    hits = screen(logs, columns, max_hits=10, **options)
    assert hits.name[:10].str.contains("g0").all()
    assert hits.name[hits.beats_parts].tolist() == ["g1/g2"]
    verdict = MarkerAnalysis.of_screen(hits).findings()[0]
    assert "The best single gene is g0 (" in verdict
    assert "One pair beats both of its genes: g1/g2 (" in verdict


def test_gains_and_their_p_equal_the_definition():
    rng = np.random.default_rng(1)
    signal, logs = strong_gene_and_weak_pair(rng, 40)
    hits = screen(logs[:8], {"y": signal}, min_hits=99)
    pairs = hits.dropna(subset="left")
    better = pairs[["rho_left", "rho_right"]].abs().max(axis=1)
    gain = np.sqrt((pairs.rho**2 - better**2).clip(0) / (1 - better**2))
    np.testing.assert_allclose(pairs.partial_gain, gain, atol=1e-7)

    nodes = [logs[a] - logs[b] for a in range(8) for b in range(a)] + list(logs[:8])
    orders = mstknn.stats.statistics.permutations(40, 199, np.random.default_rng(0))
    maxima = np.abs(spearmanr(nodes, signal[orders], axis=1).statistic[:36, 36:]).max(axis=0)
    np.testing.assert_allclose(pairs.p_gain, [(1 + sum(maxima >= g)) / 200 for g in gain])
    assert hits.p_gain[hits.left.isna()].isna().all()


@pytest.mark.parametrize("role", ["block", "subject", "adjust"])
def test_cancelling_the_effects_of_groups_by_luck_is_no_gain(role):
    groups, y, found = np.arange(48) // 8, np.arange(48) % 2, 0
    for rng in map(np.random.default_rng, range(10)):
        logs = rng.normal(size=(40, 6))[:, groups] + 0.1 * rng.normal(size=(40, 48))
        logs[0] += 0.6 * y
        hits = screen(logs, {"y": y, "group": groups}, **{role: "group"})
        assert hits.significant.any()
        found += hits.beats_parts.any()
    assert found <= 1


def test_breaking_the_ties_of_a_sparse_gene_is_no_gain():
    for rng in map(np.random.default_rng, range(3)):
        logs = rng.normal(size=(60, 400))
        logs[0] = (5 * logs[0] - 4).clip(0)
        assert not screen(logs, {"y": logs[0] + rng.normal(size=400) > 1}).beats_parts.any()


def test_with_one_strong_gene_the_verdict_says_that_no_pair_beats_it():
    rng = np.random.default_rng(0)
    signal, logs = strong_gene_and_weak_pair(rng)
    found = MarkerAnalysis.of_screen(screen(logs[[0, *range(3, 30)]], {"y": -signal}))
    assert "gene is g0 (falls with y, rho = -0.9" in found.findings()[0]
    assert "No pair beats both of its genes" in found.findings()[0]
    assert found.distinct.name.tolist() == ["g0"]


def small_study(rng):
    y, batch = np.tile([0, 0, 0, 0, 1, 1], 2), np.repeat(["a", "b"], 6)
    logs = rng.lognormal(-1.5, 0.5, (300, 1)) * rng.normal(size=(300, 12))
    logs[7] += 4 * y
    return logs + rng.normal(size=(300, 1)) * (batch == "a"), {"y": y, "batch": batch}


def test_a_small_study_gets_the_linear_statistic_where_ranks_find_nothing():
    logs, columns = small_study(np.random.default_rng(0))
    ranked = screen(logs, columns, adjust="batch", statistic="rank", permutations=1000)
    assert not ranked.significant.any()
    hits = screen(logs, columns, adjust="batch", permutations=1000)
    summary = hits.attrs["markers"][0]
    assert (summary["statistic"], summary["best_gene"]) == ("linear", "g7")
    assert hits.set_index("name").significant["g7"]
    assert "too few for ranks" in MarkerAnalysis.of_screen(hits).summary()
    assert (np.diff(hits.moderated_r.abs()) <= 1e-12).all()


def test_the_choice_of_statistic_rests_on_the_design_and_the_scale():
    logs, columns = small_study(np.random.default_rng(0))

    def chosen(logs=logs, **options):
        return screen(logs, columns, permutations=0, **options).attrs["markers"][0]["statistic"]

    assert (chosen(), chosen(logs[:4]), chosen(ops="sum")) == ("linear", "rank", "rank")
    with pytest.raises(mstknn.InputError, match="needs ratios or products"):
        chosen(ops="sum", statistic="linear")


def test_repeated_samples_are_refused_or_shuffled_by_subject():
    patient, found = np.arange(30) // 3, 0
    for rng in map(np.random.default_rng, range(10)):
        logs = rng.normal(size=(40, 10))[:, patient] + 0.2 * rng.normal(size=(40, 30))
        columns = {"y": rng.normal(size=10)[patient], "patient": [f"p{p}" for p in patient]}
        found += screen(logs, columns, subject="patient").significant.any()
    assert found <= 2
    with pytest.raises(mstknn.InputError, match="subject"):
        screen(logs, columns)


def cohort_study(rng):
    """g0 is higher in cases everywhere, g1 in one cohort alone, and g2 follows the cohorts."""
    cohort = np.repeat(["north", "south", "west"], [60, 80, 100])
    is_case = rng.random(240) < np.repeat([0.2, 0.5, 0.8], [60, 80, 100])
    logs = rng.normal(size=(6, 240))
    logs[0] += 1.5 * is_case + np.repeat([6, 3, 0], [60, 80, 100])
    logs[1] += 3 * is_case * (cohort == "west")
    logs[2] += np.repeat([0, 3, 6], [60, 80, 100])
    return logs, {"y": np.where(is_case, "ill", "control"), "site": cohort}


def test_cohorts_are_compared_within_and_reported_apart():
    logs, columns = cohort_study(np.random.default_rng(0))
    found = MarkerAnalysis.of_screen(screen(logs, columns, cohort="site", ops="none", folds=3))
    hits = found.hits.set_index("name")
    assert set(hits.index[hits.significant]) == {"g0", "g1"}
    assert hits.p_heterogeneity["g1"] < 1e-3 < 0.05 < hits.p_heterogeneity["g0"]
    assert hits.log2_fold_change["g0"] == pytest.approx(1.5, abs=0.3)

    effects = found.cohorts.query("name == 'g0'").set_index("cohort")
    is_case, wins, comparisons = columns["y"] == "ill", 0, 0
    for name, row in effects.iterrows():
        cases, controls = (logs[0, (columns["site"] == name) & c] for c in (is_case, ~is_case))
        won, compared = mannwhitneyu(cases, controls).statistic, len(cases) * len(controls)
        assert row.low < row.effect == pytest.approx(won / compared)
        wins, comparisons = wins + won, comparisons + compared
    assert hits.auc["g0"] == pytest.approx(wins / comparisons)
    report = found.report()
    assert "y-cohorts" in report.figures
    assert [text for figure in report.figures.values() for text in unreadable(figure)] == []


def test_heterogeneity_is_cochrans_test_on_fishers_z():
    logs, columns = cohort_study(np.random.default_rng(1))
    columns["y"] = logs[1] + logs[3]
    hits = screen(logs, columns, cohort="site", ops="none").set_index("name")
    members = [columns["site"] == name for name in np.unique(columns["site"])]
    z = np.arctanh([spearmanr(logs[1, m], columns["y"][m]).statistic for m in members])
    weights = np.array([m.sum() - 3 for m in members]) / 1.06
    cochran = weights @ (z - np.average(z, weights=weights)) ** 2
    assert hits.p_heterogeneity["g1"] == pytest.approx(chi2.sf(cochran, 2))


def test_a_finding_is_told_towards_its_higher_class_by_the_outcomes_name():
    rng = np.random.default_rng(0)
    y, logs = np.arange(40) % 2, rng.normal(size=(5, 40))
    logs[0] -= 9 * y
    hits = screen(logs, {"er": y}, markers="er")
    assert hits.set_index("name").auc["g0"] == 0
    found = MarkerAnalysis.of_screen(hits)
    assert "g0 (higher where er = 0, AUC 1.00, log2 fold change +8" in found.findings()[0]
    page = found.report().files()["report.html"]
    assert "class 1" not in page
    assert "0 = 0" not in page


@pytest.mark.parametrize(("scale", "base"), [("log2", 2), ("log10", 10), ("ln", np.e)])
def test_fold_changes_are_log2_whatever_the_base(scale, base):
    y = np.arange(20) % 2
    logs = np.random.default_rng(0).normal(8, 0.01, (3, 20)) + np.outer([2, 0, 0], y)
    options = {"markers": "y", "ops": "difference", "permutations": 0, "folds": 0}
    hits = mstknn.screen(logs / np.log2(base), pd.DataFrame({"y": y}), scale=scale, **options)
    assert hits.log2_fold_change[0] == pytest.approx(2, abs=0.02)


def test_noise_has_no_robust_rows_and_a_strong_gene_carries_no_passengers():
    rng = np.random.default_rng(0)
    signal, logs = strong_gene_and_weak_pair(rng)
    columns = dict(zip("abc", rng.normal(size=(3, 240)), strict=True))
    found = MarkerAnalysis.of_screen(screen(logs, columns, markers="a,b,c"))
    assert found.robust.empty
    assert [verdict.status for verdict in found.findings()[:3]] == [Status.NOTHING] * 3
    columns = {name: signal + 0.3 * noise for name, noise in columns.items()}
    found = MarkerAnalysis.of_screen(screen(logs, columns, markers="a,b"))
    assert set(found.robust.feature) == {"g0", "g1", "g2"}


def test_advice_on_confounders_never_names_an_outcomes_own_columns():
    rng = np.random.default_rng(0)
    months = rng.exponential(size=60)
    columns = {"months": months, "died": 1 * (rng.random(60) < 0.7), "y": -months}
    columns["plate"] = np.where(months + 0.5 * rng.normal(size=60) > 1, "a", "b")
    hits = screen(rng.normal(size=(5, 60)), columns, survival="months,died", markers="plate")
    advice = " ".join(map(str, MarkerAnalysis.of_screen(hits).findings()[2:]))
    assert "instead: y (" in advice
    assert not {"months", "died"} & set(advice.split())


def test_the_table_leads_back_to_its_result_and_its_attrs_are_plain():
    signal, logs = strong_gene_and_weak_pair(np.random.default_rng(0))
    signal[:3] = np.nan
    hits = screen(logs, {"y": signal}, max_hits=10)
    assert json.loads(json.dumps(hits.attrs))["markers"][0]["samples"] == 237
    report = mstknn.markers.report(pickle.loads(pickle.dumps(hits.head(5))))
    assert len(report.tables["hits"]) == 5
    assert report.left_out == {"no y": ["s0", "s1", "s2"]}
    assert "significant hits more" in report.files()["report.html"]


def test_no_gene_runs_as_a_formula_in_the_ranked_list():
    expression = pd.DataFrame(np.random.default_rng(0).lognormal(5, size=(2, 9)), ["=1+1", "A"])
    hits = mstknn.screen(expression, pd.DataFrame({"y": range(9)}), markers="y", permutations=0)
    assert "'=1+1\t" in mstknn.markers.report(hits).files()["scores-y.rnk"]
    assert set(mstknn.markers.gene_scores(hits).index) == {"=1+1", "A"}


@pytest.mark.filterwarnings("error")
def test_a_training_set_with_no_mixed_cohort_is_not_cross_validated():
    logs = np.random.default_rng(0).normal(8, 1, (30, 40))
    samples = pd.DataFrame({"ill": 1.0 * (np.arange(40) < 21), "site": np.repeat(["a", "b"], 20)})
    options = {"ops": "difference", "scale": "log2", "permutations": 99, "progress": False}
    hits = mstknn.screen(logs, samples, markers="ill", cohort="site", **options)
    assert not hits["significant"].any()
