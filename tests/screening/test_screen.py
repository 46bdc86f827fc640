"""The screen equals SciPy and a slow permutation reference, and its p-values are calibrated."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, rankdata, spearmanr

import generated
import mstknn
import reference
from mstknn import _core
from mstknn.datasets import MARKER, demo
from mstknn.engine.nodes.scoring import Strongest, Targets
from mstknn.engine.nodes.source import Numbering
from mstknn.markers import MarkerAnalysis
from mstknn.screening import passes
from mstknn.screening.settings import ScreenSettings
from mstknn.stats import statistics
from mstknn.stats.statistics import TIE, to_reach
from mstknn.study.loading import load_study


def screen(values, columns, **options):
    options = {"markers": "y", "folds": 0, "device": "cpu", "progress": False} | options
    options = {"transform": "none", "statistic": "rank"} | options
    ids = [f"s{column}" for column in range(values.shape[1])]
    expression = pd.DataFrame(values, [f"g{row}" for row in range(len(values))], ids)
    return mstknn.screen(expression, pd.DataFrame(columns, ids), **options)


def unexplained(rows, covariates):
    """Rows less their least-squares fit on the covariates' ranks, at unit length."""
    design = np.column_stack([np.ones(rows.shape[1]), *map(rankdata, covariates)])
    left = rows - (design @ np.linalg.lstsq(design, rows.T, rcond=None)[0]).T
    lengths = np.linalg.norm(left, axis=1, keepdims=True)
    return left / np.where(lengths > 1e-6, lengths, np.nan)


def slow_screen(values, columns, ops, permutations, adjust=None, block=None):
    """Strength, q and family-wise p of every live node, best first, given the same shuffles."""
    marker, covariates = columns["y"], [columns[adjust]] if adjust else []
    nodes, samples = reference.node_values(values, ops=ops), len(marker)
    ranks = rankdata(nodes[reference.is_live(nodes)], axis=1)
    nodes = unexplained(ranks, covariates)
    if len(set(marker)) == 2:  # Ties do not count.
        left = np.sum(nodes * ranks, axis=1) ** 2
        taken = samples * (np.arange(samples).var() - ranks.var(axis=1))
        nodes *= np.sqrt(left / (left + taken))[:, None]
    nodes = nodes[np.isfinite(nodes[:, 0])]
    strengths = -np.sort(-np.abs(nodes @ unexplained(rankdata(marker)[None], covariates)[0]))

    options = {"markers": "y", "transform": "none", "adjust": adjust, "block": block}
    study = load_study(ScreenSettings(values, pd.DataFrame(columns), **options))
    (shuffles,) = study.design.shuffles([study.outcome.values], permutations, 0)
    scores = rankdata(marker)[shuffles.indices]
    assert (np.sort(scores) == np.sort(rankdata(marker))).all()
    null = np.nan_to_num(np.abs(nodes @ unexplained(scores, covariates).T))
    freedom = samples - len(covariates) - 2
    reached, tries = to_reach(strengths, freedom, shuffles.is_exact), len(scores) + 1
    called = np.array([(strengths >= s - TIE).sum() for s in strengths])
    fdr = [((null >= t).sum() + n) / tries / n for t, n in zip(reached, called, strict=True)]
    q = np.minimum(np.minimum.accumulate(fdr[::-1])[::-1], 1)
    p = [(1 + (null.max(axis=0) >= t).sum()) / tries for t in reached]
    return strengths, q, np.array(p)


@given(
    kind=st.sampled_from(
        [generated.gaussian, generated.ties, generated.duplicates, generated.spikes]
    ),
    samples=st.sampled_from([7, 16, 17, 18, 40, 70, 140]),
    levels=st.sampled_from([2, 4, 1000]),
    adjust=st.booleans(),
    block=st.booleans(),
    kernel=st.sampled_from(_core.kernels()),
    seed=st.integers(0, 99),
)
def test_equals_the_slow_reference(kind, samples, levels, adjust, block, kernel, seed, monkeypatch):
    monkeypatch.setenv("MSTKNN_KERNEL", kernel)
    monkeypatch.setattr(passes, "CHUNK_NODES", 37)
    rng = np.random.default_rng(seed)
    values = generated.matrix(kind, 9, samples, seed) + 3
    marker, age = rng.permutation(samples) % levels, rng.normal(size=samples)
    options = {"adjust": "age" if adjust else None, "block": "batch" if block else None}
    columns = {"y": marker, "age": age, "batch": [f"b{i // 5:03}" for i in range(samples)]}
    hits = screen(values, columns, ops="all", permutations=45, min_hits=999, **options)

    strengths, q, p = slow_screen(values, columns, reference.OPERATORS, 45, **options)
    if levels > 2:
        np.testing.assert_allclose(hits.rho.abs(), strengths, atol=1e-12)
    np.testing.assert_allclose(hits.q, q, rtol=0.01)  # Shuffles are counted in bins of 1e-6.
    np.testing.assert_allclose(hits.p_family, p)
    threshold = hits.attrs["markers"][0]["chance_threshold"]
    assert hits.significant.tolist() == list(p <= 0.05) == list(strengths > threshold)


def test_a_cap_keeps_p_exact_and_q_conservative_even_within_a_tie():
    rng = np.random.default_rng(0)
    values, marker = rng.lognormal(size=(40, 8)), np.arange(8) % 2
    strengths, q, p = slow_screen(values, {"y": marker}, ["ratio"], 200)
    for cap in 3, 60:
        assert strengths[cap] == pytest.approx(strengths[cap - 1])
        hits = screen(values, {"y": marker}, permutations=200, max_hits=cap)
        np.testing.assert_allclose(hits.p_family, p[:cap])
        assert (hits.q >= q[:cap] - 1e-12).all()
        last = strengths >= strengths[cap - 1] - 1e-9
        uncapped = screen(
            values, {"y": marker}, permutations=200, max_hits=int(last.sum()), min_hits=999
        )
        np.testing.assert_allclose(hits.q, uncapped.q[:cap])


@given(
    st.lists(st.sampled_from([0.1, -0.5, 0.5, 0.9, np.nan]), max_size=60),
    st.integers(1, 20),
    st.integers(1, 9),
)
def test_the_strongest_are_kept_and_ties_beyond_them_counted(rho, n, step):
    strongest, rho = Strongest(n), np.array(rho)
    for start in range(0, len(rho), step):
        strongest.add(range(len(rho))[start : start + step], rho[start : start + step])
    order = sorted(np.flatnonzero(~np.isnan(rho)), key=lambda i: -abs(rho[i]))
    assert strongest.result()[0].tolist() == order[:n]
    assert strongest.tied_beyond == sum(abs(rho[i]) == abs(rho[order[n - 1]]) for i in order[n:])


@pytest.mark.parametrize("samples", [5, 33, 200, 600])
def test_ranks_that_float32_cannot_tell_apart(samples):
    rng = np.random.default_rng(samples)
    noise = rng.normal(size=(20, samples))
    values = np.vstack([1 + 1e-12 * noise, 1e200 * noise, 1e-200 * noise, noise, noise.round()])
    np.testing.assert_array_equal(
        statistics.centred_ranks(values), 2 * rankdata(values, axis=1) - samples - 1
    )


def test_ids_beyond_two_to_the_32():
    rows = np.random.default_rng(0).lognormal(size=(60_000, 5))
    numbering, marker = Numbering(60_000, ops=("ratio", "sum", "product")), np.arange(5.0)
    first = numbering.pair_id("product", 59_000, 59_990)
    assert first > 2**32
    rho = np.empty((12, 1))
    _core.correlate(numbering, rows, range(first, first + 12), Targets(marker), rho, 1)
    products = np.vstack([rows[59_000] * rows[59_990:], rows[59_001] * rows[59_002:59_004]])
    np.testing.assert_allclose(
        rho[:, 0], [spearmanr(row, marker).statistic for row in products], atol=1e-12
    )


def test_the_columns_agree_with_scipy():
    rng = np.random.default_rng(1)
    values, is_case = rng.lognormal(size=(6, 14)).round(1) + 0.1, np.arange(14) % 3 == 0
    values[0] = 1000 * values[0] + rng.random(14)
    hits = screen(
        values, {"y": np.where(is_case, "AD", "control")}, ops=["ratio", "sum"], permutations=0
    )
    assert len(hits) == 36
    assert hits.q.isna().all()
    rows = {f"g{row}": value for row, value in enumerate(values)}
    for hit in hits.itertuples():
        value = eval(hit.name, dict(rows))
        assert hit.rho == pytest.approx(spearmanr(value, is_case).statistic)
        assert hit.auc == pytest.approx(
            mannwhitneyu(value[is_case], value[~is_case]).statistic / 45
        )
        without = [
            spearmanr(np.delete(value, i), np.delete(is_case, i)).statistic for i in range(14)
        ]
        assert (hit.loo_min, hit.loo_max) == pytest.approx((min(without), max(without)))
        if hit.name in rows:
            assert pd.isna([hit.left, hit.gain, hit.copies_part]).all()
            continue
        parts = [spearmanr(rows[part], is_case).statistic for part in (hit.left, hit.right)]
        assert (hit.rho_left, hit.rho_right) == pytest.approx(parts)
        assert hit.gain == pytest.approx(abs(hit.rho) - max(np.abs(parts)))
    assert hits.set_index("name").copies_part[["g0+g1", "g1/g2"]].tolist() == [True, False]


def ranks_within(rows, cohorts):
    ranks = np.empty(rows.shape)
    for inside in np.unique(cohorts)[:, None] == cohorts:
        ranks[:, inside] = rankdata(rows[:, inside], axis=1) / (inside.sum() + 1) - 0.5
    return ranks


@pytest.mark.parametrize(
    ("samples", "adjusted", "count"),
    [
        (7, True, 1),
        (64, True, 1),
        (65, False, 1),
        (130, True, 1),
        (40, False, 3),
        (41, True, 2),
        (300, False, 1),
    ],
)
def test_leaving_one_out_equals_ranking_anew(samples, adjusted, count):
    rng = np.random.default_rng(samples)
    age, marker = rng.normal(size=samples), rng.integers(5, size=samples)
    lone = np.arange(samples) == 2  # Constant without that sample.
    values = np.vstack([rng.normal(size=(2, samples)), rng.integers(3, size=samples), lone])
    options = {"ops": None, "adjust": ["age"] * adjusted, "permutations": 0}
    cohorts = rng.integers(count, size=samples)
    columns = {"y": marker, "age": age, "site": cohorts}
    hits = screen(values, columns, cohort="site" if count > 1 else None, **options)
    hits, rho = hits.sort_values("name"), []
    for others in ~np.eye(samples, dtype=bool):
        ranks = ranks_within(np.vstack([values, marker, age])[:, others], cohorts[others])
        left = ranks[:-1] - adjusted * np.outer(ranks[:-1] @ ranks[-1], ranks[-1]) / sum(
            ranks[-1] ** 2
        )
        lengths = np.linalg.norm(left, axis=1)
        rho.append(
            left[:-1] @ left[-1] / np.where(lengths > 1e-6, lengths, np.nan)[:-1] / lengths[-1]
        )
    np.testing.assert_allclose(hits.loo_min, np.nanmin(rho, axis=0), atol=1e-10)
    np.testing.assert_allclose(hits.loo_max, np.nanmax(rho, axis=0), atol=1e-10)


def test_each_marker_uses_all_the_samples_that_have_it():
    rng = np.random.default_rng(2)
    values = rng.lognormal(size=(8, 15))
    columns = {name: rng.normal(size=15) for name in ("y", "z", "age")}
    columns["y"][:3] = columns["age"][-1] = np.nan
    columns |= {"site": np.resize(["a", "b", "C"], 15), "title": [f"t{i}" for i in range(15)]}
    hits = screen(values, columns, markers="y,z", adjust="Age")
    y, z = hits.attrs["markers"]
    assert (y["samples"], z["samples"]) == (11, 14)
    alone = screen(
        values[:, 3:14], {name: value[3:14] for name, value in columns.items()}, adjust="age"
    )
    untested = alone.columns.difference(["q", "p_family", "significant", "p_gain", "beats_parts"])
    pd.testing.assert_frame_equal(hits.loc[hits.marker == "y", untested], alone[untested])
    found = (
        MarkerAnalysis.of_screen(hits).associations.query("marker == 'z'").set_index("column").rho
    )
    assert set(found.index) == {"y", "age", "site"}
    assert found["y"] == pytest.approx(spearmanr(columns["y"][3:14], columns["z"][3:14]).statistic)
    ranks = pd.Series(rankdata(columns["z"][:14]))
    between = ranks.groupby(columns["site"][:14]).transform("mean").var()
    assert found["site"] == pytest.approx(np.sqrt(between / ranks.var()))


def test_rows_chosen_by_the_outcome():
    def study(rng):
        values, marker = rng.lognormal(size=(120, 16)), rng.normal(size=16)
        rho = statistics.cosines(statistics.centred_ranks(values), statistics.centred_ranks(marker))
        return values, marker, np.argsort(-np.abs(rho))[:10]

    values, marker, best = study(np.random.default_rng(0))
    chosen = partial(screen, values, {"y": marker}, features=[f"g{row}" for row in best])
    withheld = chosen()
    assert withheld[["q", "p_family"]].isna().all(axis=None)
    assert "all-rows" in withheld.attrs["markers"][0]["withheld"]
    assert chosen(independent=True)[["q", "p_family"]].notna().all(axis=None)

    # Against all rows, a pair has the very p that it has where no rows were chosen.
    against_all = chosen(null="all-rows")
    whole = screen(values, {"y": marker}, min_hits=10_000).set_index("name")
    np.testing.assert_array_equal(against_all.p_family, whole.p_family[against_all.name])
    assert against_all.q.isna().all()


def test_markers_are_named_as_in_cluster_and_screened_once():
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=8) for name in ("y", "age, years")}
    names = ["y,Y", "age, years"]
    hits = screen(rng.lognormal(size=(3, 8)), columns, markers=names, top=np.int64(3), min_hits=2)
    assert [summary["marker"] for summary in hits.attrs["markers"]] == ["y", "age, years"]
    assert hits.marker.tolist() == ["y", "y", "age, years", "age, years"]
    assert hits.attrs["settings"]["top"] == 3


@pytest.mark.parametrize("options", [{"markers": "JSD_severe"}, {"derived": "Y"}])
def test_markers_computed_from_the_expression_are_not_tested(options):
    values = np.random.default_rng(0).lognormal(size=(5, 9))
    hits = screen(
        values, {"y": values.sum(axis=0), "jsd_severe": values[0]}, independent=True, **options
    )
    assert hits.p_family.isna().all()
    assert "computed from the expression" in hits.attrs["markers"][0]["withheld"]


@pytest.mark.parametrize("seed", range(3))
def test_planted_pairs_are_significant_and_listed_beyond_the_minimum(seed):
    study = demo(seed, genes=120, link=0)
    hits = mstknn.screen(
        study.expression, study.samples, markers=MARKER, min_hits=2, progress=False
    )
    assert set(hits.name[:5]) == {f"{a}/{b}" for a, b in study.pairs}
    assert (hits.p_family[:5] == 1 / 1001).all()
    assert (hits.gain[:5] > 0.5).all()
    assert len(hits) <= 7


def test_accuracy_is_high_for_planted_pairs_and_at_chance_for_noise():
    study = demo(genes=80, link=0)
    values, is_case = study.expression.to_numpy(), study.samples[MARKER].to_numpy() > 50

    def summary(labels):
        return screen(values, {"y": labels.astype(int)}, folds=5, permutations=0, min_hits=1).attrs[
            "markers"
        ][0]

    assert summary(is_case)["accuracy_top5"] >= 0.9
    shuffled = [summary(np.random.default_rng(seed).permutation(is_case)) for seed in range(15)]
    for name in "accuracy_top1", "accuracy_top5":
        assert 0.4 < np.mean([scores[name] for scores in shuffled]) < 0.58


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"markers": []}, "`markers`"),
        ({"adjust": "weight"}, "no column 'weight'"),
        ({"adjust": "y"}, "leaves nothing"),
        ({"adjust": "pair"}, "leaves nothing"),
        ({"block": "pair"}, "never varies"),
        ({"permutations": -1}, "from 0 to 100,000"),
        ({"null": "some"}, "all-rows"),
        ({"derived": "yy"}, "`derived`: the sample table has no column 'yy'"),
        ({"device": "faiss"}, "does not screen"),
    ],
)
def test_mistakes_are_named(options, message):
    values = np.random.default_rng(0).lognormal(size=(5, 8))
    with pytest.raises(mstknn.InputError, match=message):
        screen(values, {"y": np.arange(8) // 2, "pair": list("aabbccdd")}, **options)
