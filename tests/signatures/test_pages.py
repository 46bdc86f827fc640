"""The two verbs and their pages."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

from mstknn import InputError, signatures
from mstknn.io.text.lists import CHOSEN_WITH, read_list, recorded_texts


def test_no_verb_replaces_the_signature_that_it_reads(tmp_path, monkeypatch, mstknn_command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mstknn.pages.figures.svg_text", lambda figure: "")  # Saves time.
    samples = pd.DataFrame({"group": ["control", "AD"] * 30}).add_prefix("S", axis=0)
    logs = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (500, 60)), columns=samples.index)
    logs.iloc[:5, 1::2] += 1.5
    logs = logs.add_prefix("G", axis=0)
    logs.iloc[:, :40].to_csv("train.tsv", sep="\t")
    logs.iloc[:, 40:].to_csv("new.tsv", sep="\t")
    samples.to_csv("groups.tsv", sep="\t", index_label="sample")
    labels = "--samples", "groups.tsv", "--label", "group"
    printed = mstknn_command("signature", "train.tsv", *labels, "--case", "AD", "-o", "found")[1]
    mstknn_command("predict", "found", "new.tsv", *labels, "-o", "calls")
    found = signatures.signature("train.tsv", "groups.tsv", label="group", case="AD")
    assert re.search(r"Higher with AD: G[0-4],", printed)
    assert "may be noise" not in printed
    table = pd.read_csv("found/signature.tsv", sep="\t")
    assert list(table["feature"]) == read_list("found/features.txt") == found.features
    assert read_list("found/measured.txt") == found.measured
    assert recorded_texts("found/features.txt", CHOSEN_WITH) == list(found.samples["sample"])
    assert len(pd.read_csv("calls/predictions.tsv", sep="\t")) == 20

    Path("sets.gmt").write_text("first\t\tG0\tG1\tG2\tG3")
    before = {file: file.read_bytes() for file in Path("found").iterdir()}
    for command in (
        "predict found new.tsv",
        "predict found/model.json new.tsv",
        "enrich found --gene-sets sets.gmt",
        "enrich found/signature.tsv --gene-sets sets.gmt",
        "integrate found/../found found/features.txt --gene-sets sets.gmt",
        "discriminant train.tsv --signature found --gene-sets sets.gmt",
    ):
        status, _, errors = mstknn_command(*command.split(), "-o", "found", "--force")
        assert (status, "holds the result that this job reads" in errors) == (2, True)
    assert {file: file.read_bytes() for file in Path("found").iterdir()} == before
    assert mstknn_command("enrich", "found", "--gene-sets", "sets.gmt", "-o", "found/next")[0] == 0


def test_a_page_keeps_names_as_text(study, find, tmp_path, tab):
    expression, samples = study()
    name = '=<img src=x onerror=alert(1)> "$a$"'
    found = find(
        expression.rename({"G000": name}),
        samples,
        method="srda",
        size=8,
        folds=3,
        repeats=2,
        permutations=2,
    )
    tab.goto(signatures.report(found).write(tmp_path).as_uri())
    assert name in tab.inner_text("#findings")
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert f"'{name}" in list(pd.read_csv(tmp_path / "signature.tsv", sep="\t")["feature"])
    assert name in read_list(tmp_path / "measured.txt")
    assert name in signatures.Model.read(tmp_path).features


def test_the_heatmap_groups_modules_and_classes_and_codes_and_controls_are_named(study, find):
    expression, samples = study()
    expression = expression.rename({"G000": "AFFX-BioB"})
    codes = 1 * (samples == "AD")
    found = find(expression.iloc[:, ::-1], codes, case=1, folds=3)
    page = signatures.report(found)
    assert "32 samples: 18 with group = 1, 14 with group = 0" in page.summary()
    assert "1 control probe (AFFX-BioB)" in page.summary()
    axes = page.figures["heatmap"].axes[0]
    rows = [label.get_text() for label in axes.get_yticklabels()]
    columns = [label.get_text() for label in axes.get_xticklabels()]
    assert found.table.set_index("feature")["module"][rows].is_monotonic_increasing
    assert list(samples["group"][columns]) == ["control"] * 14 + ["AD"] * 18
    values = expression.loc[rows, columns].T
    scaled = (values - values.min()) / (values.max() - values.min())
    assert axes.images[0].get_array().data == pytest.approx(scaled.T.to_numpy())


@pytest.mark.parametrize(
    "options",
    [{"method": signatures.L1L2(taus=[1])}, {"method": Lasso(99), "repeats": 1, "inner_folds": 2}],
    ids=["l1l2", "ranking"],
)
def test_an_empty_signature_is_a_result(study, find, options):
    expression, samples = study(shift=0)
    found = find(expression, samples, folds=3, **options)
    assert (found.features, found.balanced_error) == ([], 0.5)
    page = signatures.report(found)
    assert re.search("signature is empty.*not clearly better than chance", page.summary(), re.S)
    assert list(page.tables["signature"])[:2] == ["feature", "name"]
    with pytest.raises(InputError, match="empty"):
        signatures.predict(found, expression)
