"""Chosen pairs are found in a second cohort, and tested there without circularity."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, spearmanr

import generated
import mstknn
from figure_text import unreadable
from mstknn import markers
from mstknn.datasets import MARKER, demo
from mstknn.stats import statistics

STUDY = demo(genes=30, samples=80, pairs=3, link=0)
PLANTED = {f"{a}/{b}" for a, b in STUDY.pairs}
SAMPLES = STUDY.samples.assign(
    cohort=["first", "second"] * 40, state=np.where(STUDY.samples[MARKER] > 50, "ill", "well")
)
SECOND = SAMPLES.index[1::2]


@pytest.fixture(scope="module")
def hits():
    options = {"where": "cohort=first", "permutations": 0, "progress": False}
    return mstknn.screen(STUDY.expression, SAMPLES, markers=MARKER, **options)


def validate(pairs, expression=STUDY.expression, **options):
    defaults = {"where": "cohort=second", "permutations": 499, "progress": False}
    defaults |= {} if "label" in options else {"marker": MARKER}
    return markers.validate(pairs, expression, SAMPLES, **defaults | options)


def test_equals_scipy_and_confirms_just_the_planted_pairs(hits):
    table = validate(hits).pairs
    rows = dict(zip(STUDY.expression.index, STUDY.expression[SECOND].to_numpy(), strict=True))
    marker = SAMPLES[MARKER][SECOND].to_numpy()
    shuffles = marker[statistics.permutations(40, 499, np.random.default_rng(0))]
    for pair in table[::4].itertuples():
        values = eval(pair.name, rows)
        assert pair.rho == pytest.approx(spearmanr(values, marker).statistic)
        null = np.abs(spearmanr(np.vstack([values, shuffles]), axis=1).statistic[0, 1:])
        assert pair.p == (1 + (null >= abs(pair.rho) - 1e-9).sum()) / 500
    np.testing.assert_allclose(table.q, false_discovery_control(table.p))
    assert set(table.name[table.confirmed]) == set(table.name[:3]) == PLANTED


def test_a_pair_beats_its_parts_only_if_its_gain_is_significant():
    expression, rng = STUDY.expression.copy(), np.random.default_rng(1)
    expression.loc["strong"] = np.exp(SAMPLES[MARKER] / 20 + rng.normal(0, 1, 80))
    for number in range(12):
        expression.loc[f"faint{number}"] = np.exp(rng.normal(0, 0.1, 80))
    carried = [f"strong/faint{number}" for number in range(12)]
    found = validate([*carried, "strong", min(PLANTED)], expression, independent=True)
    table = found.pairs.set_index("name")
    assert table.confirmed.all()
    assert (table.rho[carried] > table.rho_left[carried]).any()
    assert table.index[table.beats_parts.fillna(False)].tolist() == [min(PLANTED)]
    assert (table.index[0], table.beats_parts["strong"]) == (min(PLANTED), pd.NA)
    assert "Of those, 1 significantly beats both of its genes" in found.summary()
    assert "one gene may carry each" in validate(carried, expression, independent=True).summary()


def test_the_p_of_a_gain_equals_its_definition(hits):
    marker = SAMPLES[MARKER][SECOND].to_numpy()
    shuffles = marker[statistics.permutations(40, 499, np.random.default_rng(0))]
    found = validate(hits, best=8)
    for pair in found.pairs.dropna(subset="p_gain").itertuples():
        part = max(abs(pair.rho_left), abs(pair.rho_right))
        gain = np.sqrt(max(pair.rho**2 - part**2, 0) / (1 - part**2))
        null = spearmanr(np.vstack([found.values.loc[pair.name], shuffles]), axis=1).statistic[
            0, 1:
        ]
        assert pair.p_gain == (1 + (np.abs(null) >= gain - 1e-9).sum()) / 500
    assert set(found.pairs.name[found.pairs.beats_parts.fillna(False)]) == PLANTED


def test_pairs_that_beat_their_parts_are_taken_first(tmp_path):
    names = ["G001/G002", "G003/G004", "G005/G006", "G007/G008"]
    offered = pd.DataFrame({"name": names, "beats_parts": [False, None, True, True]})
    offered.to_csv(tmp_path / "pairs.csv", index=False)
    for source in offered, tmp_path / "pairs.csv":
        assert set(validate(source, best=3).pairs.name) == {names[0], *names[2:]}


def test_a_marker_that_runs_the_other_way(hits):
    options = {"label": "state", "case": "well", "signature": False}
    wrong = validate(hits, **options)
    assert not wrong.pairs.confirmed[wrong.pairs.name.isin(PLANTED)].any()
    assert "add `reverse=True`" in markers.report(wrong).summary()
    right = validate(hits, reverse=True, **options).pairs
    assert set(right.name[right.confirmed]) == PLANTED
    assert ((right.auc[:3] - 0.5).abs() > 0.4).all()


def test_the_samples_that_chose_the_pairs_cannot_confirm_them(hits):
    again = validate(hits, where=None)
    assert "40 of these samples" in again.withheld
    assert again.pairs[["p", "q", "confirmed"]].isna().all(axis=None)
    assert validate(hits, where=None, independent=True).pairs.confirmed.sum() >= 3


def test_pairs_whose_choosers_are_unknown_are_untested_until_declared_independent(hits):
    merged = hits.merge(pd.DataFrame({"name": hits.name, "note": "mine"}))
    for pairs in merged, list(hits.name):
        found = validate(pairs)
        assert found.pairs[["p", "confirmed", "p_gain", "beats_parts"]].isna().all(axis=None)
        assert "Not tested" in found.summary()
        assert "`independent=True`" in found.summary()
        assert validate(pairs, independent=True).pairs.confirmed.sum() >= 3


def test_samples_that_recur_under_other_ids_confirm_nothing():
    study = demo(genes=300, samples=60)
    first = mstknn.screen(
        study.expression, study.samples[:40], markers=MARKER, top=40, permutations=0
    )
    renamed = study.expression.add_prefix("x") * 3, study.samples.add_prefix("x", axis=0)
    again = markers.validate(first, renamed[0], renamed[1][30:], marker=MARKER)
    assert again.withheld.startswith("10 of these samples")
    assert markers.validate(first, renamed[0], renamed[1][40:], marker=MARKER).withheld is None


def test_repeated_samples_are_refused_or_shuffled_together():
    patients = np.repeat(np.arange(10), 6)
    rng = np.random.default_rng(3)
    values = np.exp(rng.normal(size=(40, 10))[:, patients] + rng.normal(0, 0.1, (40, 60)))
    inputs = [f"row{n}/row{n + 20}" for n in range(20)], values
    table = pd.DataFrame({"patient": patients, "score": rng.normal(size=10)[patients]})
    options = {"marker": "score", "independent": True, "permutations": 499}
    with pytest.raises(mstknn.InputError, match='`subject="patient"`'):
        markers.validate(*inputs, table, **options)
    assert markers.validate(*inputs, table, subject="sample", **options).pairs.confirmed.any()
    assert not markers.validate(*inputs, table, subject="patient", **options).pairs.confirmed.any()


@pytest.mark.parametrize(
    "outcome", [{}, {"label": "state", "case": "ill"}, {"survival": "months,died"}]
)
def test_the_page_is_readable_and_names_the_samples_left_out(hits, outcome, tmp_path, tab):
    report = validate(hits, **{"marker": None if outcome else MARKER} | outcome).report()
    assert unreadable(report.figures["validation"]) == []
    tab.goto(report.write(tmp_path).as_uri())
    assert "Confirmed" in tab.inner_text(".verdict")
    assert tab.inner_text(".left-out").startswith("40 samples were left out")


def test_another_platform_is_matched_by_probe_and_then_by_its_brightest_of_a_gene():
    expression = STUDY.expression[:5].set_axis(["7", "dim", "bright", "x_at", "p5"])
    expression.loc["bright"] = expression.loc["dim"][::-1].to_numpy() * 2
    symbols = ["OTHER", "HLA-A", "HLA-A", "RENAMED", "RP1.2"]
    annotation = pd.DataFrame({"probe": expression.index, "symbol": symbols})
    names = ["HLA-A.1_at/OLD.x_at", "rp1.2.9_at-HLA-A.dim", "HLA-A", "GONE.7/OLD.x_at"]
    result = validate(
        [*names, "GONE-HLA-A.dim", "HLA-A.2_at/OLD.x_at"], expression, annotation=annotation
    )
    assert result.pairs.set_index("name").measured_as[names[:3]].tolist() == [
        *("HLA-A.bright/RENAMED.x_at", "RP1.2.p5-HLA-A.dim", "HLA-A.bright")
    ]
    assert result.absent == [names[3], "GONE-HLA-A.dim"]
    assert len(result.pairs) == 3  # The last name is the first again, on this platform.
    expected = (expression.loc["p5"] - expression.loc["dim"])[SECOND]
    np.testing.assert_array_equal(result.values.loc[names[1]], expected)


def test_genes_are_looked_up_in_the_cohorts_own_signature():
    expression = generated.study(rows=12, samples=80)[0].set_axis(SAMPLES.index, axis=1)
    expression.iloc[:2] *= np.where(SAMPLES.state == "ill", 1000, 1)
    classes = {"label": "state", "case": "ill"}
    table = validate(["g0/g1", "g1/g7", "g8/g9"], expression, **classes).pairs.set_index("name")
    chosen = markers.select(expression, SAMPLES, where="cohort=second", **classes).features.id
    assert {"g0", "g1"} <= set(chosen) < set(expression.index)
    for name, row in table.iterrows():
        expected = [gene in set(chosen) for gene in name.split("/")]
        assert [row.left_in_signature, row.right_in_signature] == expected


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        (["A/B"], {}, "lacks A, B.*`annotation`"),
        ([], {}, "no pairs"),
        (["G001"], {"marker": None}, "`marker`"),
        (["G001"], {"case": "ill"}, "`label` with its `case`"),
        (["G001"], {"best": 0}, "at least 1"),
        (pd.DataFrame({"name": ["G001", "G002"], "marker": ["a", "b"]}), {}, "`of`"),
        (pd.DataFrame({"id": ["G001"]}), {}, "no column of pairs"),
    ],
)
def test_mistakes_are_named(pairs, options, message):
    with pytest.raises(mstknn.InputError, match=message):
        validate(pairs, **options)


@pytest.mark.parametrize(
    ("op", "transform"), [("difference", "log2"), ("difference", None), ("ratio", None)]
)
def test_pairs_measure_the_same_on_any_scale(op, transform, tmp_path):
    options = {"markers": MARKER, "ops": op, "where": "cohort=first", "permutations": 0}
    found = mstknn.screen(STUDY.expression, SAMPLES, transform=transform, **options)
    markers.report(found).write(tmp_path)
    expected = validate(found, transform=transform).pairs[["name", "rho", "p", "p_gain"]]
    for source, values, scale in (
        (found, STUDY.expression * 1000, None),
        (tmp_path, np.log10(STUDY.expression), "log10"),
    ):
        table = validate(source, values, scale=scale).pairs
        pd.testing.assert_frame_equal(table[list(expected)], expected)


def test_a_ratio_needs_no_base_but_its_fold_change_does():
    pair, options = [min(PLANTED)], {"label": "state", "case": "ill", "signature": False}
    linear = validate(pair, **options).pairs
    logs = np.log10(STUDY.expression)
    stated, judged = (validate(pair, logs, scale=s, **options).pairs for s in ("log10", None))
    assert stated.log2_fold_change[0] == pytest.approx(linear.log2_fold_change[0])
    assert judged.rho[0] == pytest.approx(linear.rho[0])
    assert np.isnan(judged.log2_fold_change[0])
    with pytest.raises(mstknn.InputError, match="negative") as refusal:
        validate(pair, STUDY.expression - STUDY.expression.max(axis=None), scale="linear")
    assert "`ops" not in str(refusal.value)


def test_modules_are_taken_from_a_folder_or_a_store(tmp_path, monkeypatch, mstknn_command):
    monkeypatch.chdir(tmp_path)
    study = demo(genes=100, samples=80, pairs=0)
    study.expression.iloc[:, :40].to_csv("old.csv")
    study.expression.iloc[:, 40:].to_csv("new.csv")
    study.samples.to_csv("samples.csv")
    for verb, saved in ("modules", "found"), ("cluster", "run.h5"):
        assert mstknn_command(verb, "old.csv", "-o", saved)[0] == 0
        command = "validate", saved, "new.csv", "--samples", "samples.csv", "-o", "out", "--force"
        assert mstknn_command(*command, "--markers", "severity,group")[0] == 0
        assert pd.read_table("out/preservation.tsv").preserved.all()
        assert set(pd.read_table("out/module-markers.tsv").marker) == {"severity", "group"}
        assert "--reverse is for pairs" in mstknn_command(*command, "--reverse")[2]
        assert markers.validate(saved, "old.csv").table.preserved.isna().all()


def test_a_report_s_gene_is_not_measured_by_another_that_has_its_name_as_a_synonym(tmp_path):
    ids = STUDY.expression.index
    first = pd.DataFrame({"probe": ids, "symbol": "GENE" + ids, "entrez": range(1, 31)})
    second = first.assign(probe="other" + ids, synonyms="")
    lacking = ids.get_loc(STUDY.pairs[0][0])
    second.loc[lacking, ["symbol", "entrez", "synonyms"]] = "ELSE", 99, first.symbol[lacking]
    options = {"markers": MARKER, "where": "cohort=first", "ops": "ratio", "annotation": first}
    with mstknn.cluster(STUDY.expression, SAMPLES, progress=False, **options) as run:
        markers.analyse(run, permutations=0, progress=False).write(tmp_path)
    found = validate(tmp_path, STUDY.expression.set_axis(second.probe), annotation=second)
    assert not found.pairs["measured_as"].str.contains("ELSE").any()
    assert first.symbol[lacking] in found.absent[0]
