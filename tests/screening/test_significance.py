"""The word "significant" holds 5% under the null, and the lists say what they should."""

import numpy as np
import pandas as pd
import pytest

import mstknn
from mstknn._support import progress
from mstknn.io.expression.rows import as_rows
from mstknn.markers import MarkerAnalysis
from mstknn.screening import passes
from mstknn.screening.job import ScreenJob
from mstknn.screening.passes import Checkpoints
from mstknn.screening.screen import Screen
from mstknn.screening.settings import Screening
from mstknn.stats.statistics import Null, in_one_family
from mstknn.study.design import Design

STUDIES = 100
MOST_FALSE = 11  # More than this many of 100 at 5% has a chance of 1%.


def screen(values, columns, **options):
    options = {"markers": "y", "folds": 0, "progress": False} | options
    ids = [f"s{column}" for column in range(values.shape[1])]
    expression = pd.DataFrame(values, [f"g{row}" for row in range(len(values))], ids)
    return mstknn.screen(expression, pd.DataFrame(columns, ids), **options)


def is_significant(values, markers, adjust=None, block=None):
    """Whether any ratio is, from the screen's job alone: loading and describing take longer."""
    samples = pd.DataFrame({"held": block if adjust is None else adjust}, range(values.shape[1]))
    design = {"adjust": [] if adjust is None else ["held"], "block": block is not None and "held"}
    settings = {"scale": "linear", "design": design}
    markers = pd.DataFrame(np.transpose(markers)).rename(columns=str)
    study = mstknn.Study(as_rows(values), samples, markers=markers, settings=settings)
    job = ScreenJob(study, ("ratio",), Screening(permutations=199, max_hits=1, progress=False))
    return any(ended.significance.significant for ended in job.run(job.searches()))


def alarms(run, studies=STUDIES):
    return sum(run(np.random.default_rng(seed)) for seed in range(studies))


@pytest.mark.parametrize("markers", [1, 3])
def test_noise_is_rarely_significant_however_many_markers(markers):
    def run(rng):
        return is_significant(rng.lognormal(size=(30, 16)), rng.normal(size=(markers, 16)))

    assert 1 <= alarms(run) <= MOST_FALSE


@pytest.mark.parametrize("way", ["adjust for sex", "adjust for age", "block by sex"])
def test_a_confounder_that_is_accounted_for(way):
    def run(rng, accounted=True):
        age = rng.normal(size=24)
        cause = age if "age" in way else np.sign(age)
        values = np.exp(rng.normal(size=(30, 1)) * cause + rng.normal(size=(30, 24)))
        held = {"block": (age > 0) * 1} if "block" in way else {"adjust": cause}
        return is_significant(
            values, [1.5 * cause + rng.normal(size=24)], **held if accounted else {}
        )

    assert alarms(run) <= MOST_FALSE
    assert alarms(lambda rng: run(rng, accounted=False), 20) >= 15


def test_shuffled_classes_follow_a_steep_confounder_as_closely_as_the_real_ones():
    def beats_its_shuffles(rng):
        age = rng.normal(size=40)
        classes = (1.5 * age**2 + rng.normal(size=40) > 1) * 1.0
        design = Design(covariates=pd.DataFrame({"age": age}))
        shuffled = classes[design.shuffles([classes], 19, 0)[0].indices]
        return classes @ age**2 > (shuffled @ age**2).max() + 1e-9

    assert alarms(beats_its_shuffles, 400) <= 30


def test_a_copy_of_a_marker_costs_nothing_and_an_unrelated_one_does():
    rng = np.random.default_rng(0)
    values, y = rng.lognormal(size=(30, 20)), rng.normal(size=20)
    columns = {"y": y, "copy": np.exp(y), "other": rng.normal(size=20)}
    alone, copied, joined = (
        screen(values, columns, markers=markers).attrs["markers"][0]["chance_threshold"]
        for markers in ("y", "y,copy", "y,other")
    )
    assert alone == copied < joined


def test_significant_hits_are_counted_beyond_the_list_and_no_q_is_zero():
    rng = np.random.default_rng(0)
    y = rng.normal(size=40)
    values = np.exp(rng.normal(size=(30, 1)) * y + 0.5 * rng.normal(size=(30, 40)))
    whole, capped = screen(values, {"y": y}), screen(values, {"y": y}, max_hits=5)
    assert capped.attrs["markers"][0]["significant"] == whole.significant.sum() > 100
    assert capped.name[:5].tolist() == whole.name[:5].tolist()
    assert capped.attrs["markers"][0]["beat_parts"] == whole.beats_parts.sum() > 5
    assert len(capped) <= 11
    assert whole.q.min() > 0


@pytest.mark.parametrize(
    ("samples", "options", "shuffles", "reason"),
    [
        (6, {}, 19, "too few ways"),
        (8, {"block": "subject"}, 15, "within their blocks"),
        (20, {"permutations": 5}, 5, "raise `permutations`"),
    ],
)
def test_a_test_that_cannot_succeed_says_so_first(samples, options, shuffles, reason):
    y = np.arange(samples) % 2
    values = (
        np.random.default_rng(0).lognormal(3, size=(4, samples)) * 1000 ** np.c_[[1, 0, 0, 0]] ** y
    )
    hits = screen(values, {"y": y, "subject": np.arange(samples) // 2}, **options)
    assert hits.attrs["markers"][0]["permutations"] == shuffles
    verdict = str(MarkerAnalysis.of_screen(hits).findings()[0])
    assert "cannot succeed" in verdict
    assert reason in verdict


def test_ties_never_help_and_equals_go_by_their_gap():
    y = np.repeat(["control", "ill"], 6)
    rng = np.random.default_rng(0)
    steps = np.where(y == "ill", np.c_[[2, 64]], 1) * rng.uniform(50, 60, (2, 12))
    tied = np.r_[np.ones(6), 1, 5, 6, 7, 8, 9]
    hits = screen(np.vstack([tied, steps]), {"y": y}, ops=None)
    assert hits.name.tolist() == ["g2", "g1", "g0"]
    assert hits.auc.tolist() == [1, 1, pytest.approx(11 / 12)]
    assert hits.log2_fold_change[:2].round().tolist() == [6, 1]
    assert set(hits.higher_in) == {"ill"}


def test_a_tie_never_beats_both_ways_of_breaking_it_under_adjustment():
    y, status = np.repeat([0, 1], 6), np.tile(np.repeat([0, 1, 2], 2), 2)
    values = np.tile(np.arange(1.0, 13), (3, 1))
    values[:, -2:] = [11, 12], [12, 11], [11, 11]
    columns = {"y": y, "status": np.array(list("abc"))[status]}
    hits = screen(values, columns, ops=None, adjust="status", transform="none", permutations=0)
    assert hits.name.tolist()[0] != "g2"
    assert hits.rho.abs().idxmax() == hits.name.tolist().index("g2")


def test_a_run_ranks_two_classes_as_a_screen_does():
    y, tied = np.repeat([0, 1], 6), np.r_[np.ones(6), 1, 5, 6, 7, 8, 9]
    values = np.vstack([tied, np.arange(12), np.random.default_rng(0).random((8, 12))])
    with mstknn.cluster(values, pd.DataFrame({"y": y}), markers="y", progress=False) as run:
        best = run.top("y", 2)
    assert best.node.tolist() == [1, 0]
    assert best.rho.tolist() == pytest.approx(
        pd.DataFrame(values[1::-1].T).corrwith(pd.Series(y), method="spearman").tolist()
    )


def test_a_row_as_strong_as_the_last_hit_has_its_q():
    y = np.repeat([0, 1], 8)
    values = np.random.default_rng(0).uniform(50, 60, (12, 16)) * (1 + y * np.c_[1:13])
    distinct = MarkerAnalysis.of_screen(
        screen(values, {"y": y}, max_hits=5, statistic="rank")
    ).distinct
    assert distinct.q.nunique(dropna=False) == 1
    assert distinct.q.notna().all()


def test_one_strong_row_is_one_finding():
    study = mstknn.datasets.demo(genes=40, pairs=2, link=0)
    study.expression.loc["ESR1"] = np.exp(study.samples.severity / 3)
    hits = mstknn.screen(study.expression, study.samples, markers="severity", progress=False)
    assert hits.name[:20].str.contains("ESR1").all()
    distinct = MarkerAnalysis.of_screen(hits).distinct
    assert set(distinct.name) == {"ESR1", *map("/".join, study.pairs)}


def test_several_classes_each_stand_against_the_rest(caplog):
    rng = np.random.default_rng(0)
    y = np.array([*"abc" * 10, "rare"])
    values = rng.lognormal(3, 0.3, (6, 31))
    values[0, y == "b"] *= 50
    hits = screen(values, {"y": y})
    assert list(dict.fromkeys(hits.marker)) == ["y=a", "y=b", "y=c"]
    assert hits.query("marker == 'y=b'").auc.iloc[0] == 1
    assert "rare" in caplog.text


def test_survival_finds_the_planted_pairs_with_their_hazard():
    study = mstknn.datasets.demo(genes=30, samples=90, pairs=2, link=0)
    inputs = study.expression, study.samples
    hits = mstknn.screen(*inputs, survival=("months", "died"), progress=False)
    best = hits.head(2)
    assert set(best.name) == set(map("/".join, study.pairs))
    assert best.significant.all()
    assert (np.sign(np.log(best.hazard_ratio)) == np.sign(best.rho)).all()
    assert ((best.hazard_low < best.hazard_ratio) & (best.hazard_ratio < best.hazard_high)).all()
    assert ((best.c_index - 0.5).abs() > 0.2).all()


def test_an_interrupted_screen_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    inputs = rng.lognormal(3, size=(30, 12)), {"y": rng.normal(size=12)}
    monkeypatch.setattr(passes, "CHUNK_NODES", 40)
    monkeypatch.setattr(progress.CheckpointTimer, "due", lambda _: True)
    reached, starts = Checkpoints.reached, []

    def counted(self, name, start, state):
        reached(self, name, start, state)
        starts.append(start)
        if len(starts) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "reached", counted)
    with pytest.raises(KeyboardInterrupt):
        screen(*inputs, scratch=tmp_path)
    resumed = screen(*inputs, scratch=tmp_path)
    assert starts[4] > starts[3]
    pd.testing.assert_frame_equal(resumed, screen(*inputs))
    assert not list(tmp_path.iterdir())


def test_a_marker_of_noise_borrows_no_q_from_a_strong_one():
    rng = np.random.default_rng(0)
    columns = {"y": rng.normal(size=40), "noise": rng.normal(size=40)}
    values = np.exp(rng.normal(size=(40, 1)) * columns["y"] + rng.normal(size=(40, 40)))
    beside = screen(values, columns, markers="y,noise").query("marker == 'noise'")
    alone = screen(values, columns, markers="noise")
    np.testing.assert_array_equal(beside.q, alone.q)
    assert beside.q.min() > 0.05


def test_a_tie_with_the_best_hit_has_its_p_however_it_is_rounded():
    best = 0.936
    null = Null(best, np.r_[np.full(120, best), np.full(104, 0.8)], 9, is_exact=True)
    p = in_one_family([null])[0].p(best + np.array([-1e-13, 0, 1e-13]))
    np.testing.assert_array_equal(p, 121 / 225)


def test_in_a_paired_design_noise_does_not_add_to_one_true_gene():
    def run(rng):
        after, patients = np.arange(60) % 2, np.arange(60) // 2
        logs = rng.normal(size=(40, 30)).repeat(2, axis=1) + rng.normal(size=(40, 60))
        logs[0] += 1.8 * after
        columns = {"y": after, "patient": patients}
        return screen(np.exp(logs), columns, subject="patient", permutations=99).beats_parts.any()

    assert alarms(run, 12) <= 2


def test_the_interval_of_a_cohorts_auc_covers_the_truth_and_not_chance():
    y, site = np.arange(60) % 2, np.arange(60) // 30
    logs = np.random.default_rng(0).normal(size=(300, 60)) + 1.8125 * y  # An AUC of 0.9.
    logs[0] += 20 * y
    options = {"cohort": "site", "ops": "none", "permutations": 0, "min_hits": 300}
    hits = screen(np.exp(logs), {"y": y, "site": site}, **options)
    cohorts = MarkerAnalysis.of_screen(hits).cohorts
    is_perfect = cohorts.name == "g0"
    assert (cohorts.low[is_perfect] > 0.8).all()
    assert ((cohorts.low < 0.9) & (cohorts.high > 0.9))[~is_perfect].mean() > 0.93


def unequal_spread(seed, cases, spread, shift=0.0, **options):
    rng, y = np.random.default_rng(seed), np.arange(cases + 40) < cases
    logs = rng.normal(size=(60, len(y))) * np.where(y, spread, 1)
    logs[0] += shift * y
    return screen(np.exp(logs), {"y": y}, scale="linear", permutations=199, max_hits=20, **options)


@pytest.mark.parametrize(("cases", "statistic"), [(10, "rank"), (6, "linear")])
def test_a_smaller_class_that_only_varies_more_gives_no_hits(cases, statistic):
    studies = [unequal_spread(seed, cases, 2, statistic=statistic) for seed in range(20)]
    assert sum(hits["significant"].any() for hits in studies) <= 3
    found = unequal_spread(0, cases, 2, shift=8, statistic=statistic)
    assert found["significant"][0]
    assert "g0" in found["name"][0].split("/")
    assert "the smaller class varies more" in Screen.of_screen(found).summary()


def test_a_true_difference_is_not_taken_for_spread():
    screens = [Screen.of_screen(unequal_spread(seed, 10, 1, shift=4)) for seed in range(10)]
    assert sum(found.results[0].test.inflation > 1 for found in screens) <= 2
