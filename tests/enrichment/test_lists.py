"""Our own lists keep their background, annotation and cautions, however they are handed on."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mstknn
from mstknn import InputError
from mstknn.enrichment import enrich, integrate
from mstknn.genes.lists import GeneList, list_files, own_list
from mstknn.io import read_annotation
from mstknn.pages.verdict import Status

PROBES = [f"{number}_at" for number in range(200)]
PLATFORM = pd.DataFrame({"probe": PROBES, "symbol": [f"G{number}" for number in range(200)]})
# The first 40 rows vary most. So any list of them fills "variable", if all 200 are its background.
SETS = {"variable": PLATFORM["symbol"][:40], "a": PLATFORM["symbol"][:8]}
SETS["b"] = PLATFORM["symbol"][8:16]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("study")
    markers, values = rng.normal(size=(2, 24)), rng.normal(size=(200, 24))
    values[:16] = markers.repeat(8, axis=0) + 0.3 * values[:16]
    values[:40] = 100 + 10 * values[:40]
    names = [f"S{number}" for number in range(24)]
    pd.DataFrame(100 + values, PROBES, names).to_csv(folder / "x.csv")
    pd.DataFrame(markers.T, names, ["first", "second"]).to_csv(folder / "s.csv")
    return folder


@pytest.fixture(scope="module")
def hits(study):
    options = {"markers": ["first", "second"], "ops": "none", "min_hits": 8, "max_hits": 8}
    found = mstknn.screen(study / "x.csv", study / "s.csv", top=40, annotation=PLATFORM, **options)
    mstknn.markers.report(found).write(study / "found")
    return found


def outcome(*arguments, **options):
    found = enrich(arguments[0], SETS, progress=False, **options)
    return list(found.enriched["term"]), found.terms["background_size"][0]


def test_a_screen_is_tested_one_marker_at_a_time_against_its_own_rows(study, hits, tmp_path):
    folder = study / "found"
    for source in hits, folder, folder / "hits.tsv", folder / "features.txt":
        assert outcome(source, marker="FIRST") == (["a"], 40)
        assert outcome(source, marker="second") == (["b"], 40)
    assert outcome(hits[hits["marker"] == "second"]) == (["b"], 40)
    assert len(enrich(hits.head(5), SETS).features) == 5
    for marker in None, "third":
        with pytest.raises(InputError, match="`marker`: first, second"):
            outcome(folder, marker=marker)
    both = integrate([folder, folder], SETS, marker=["first", "second"], progress=False)
    assert list(both.studies) == ["found (first)", "found (second)"]


def test_no_background_widens_a_list_of_ours_even_away_from_its_folder(study, hits, tmp_path):
    copy = shutil.copy(study / "found/features-1-first.txt", tmp_path / "copy.txt")
    for options in {}, {"background": study / "x.csv"}, {"background": "genome"}:
        assert outcome(copy, **options) == (["a"], 40)
    assert outcome(copy, published=True) == (["a"], 40)
    assert outcome(copy, background=[*PROBES[:30], *PROBES[100:]]) == (["a"], 30)
    plain = {"background": study / "x.csv", "annotation": PLATFORM}
    assert outcome(own_list(copy).features, **plain) == (["a", "variable"], 200)
    with pytest.raises(InputError, match="brings its own"):
        outcome(copy, background=["TP53", "MYC"])


def test_a_table_of_ours_away_from_its_folder_takes_no_whole_matrix(study, hits, tmp_path):
    copy = shutil.copy(study / "found/hits.tsv", tmp_path / "mine.tsv")
    for background in None, study / "x.csv", "genome":
        with pytest.raises(InputError, match="does not record the rows"):
            outcome(copy, background=background)


def test_hits_that_only_fill_the_list_are_doubted_until_they_are_cut(study, tmp_path):
    options = {"markers": "first", "ops": "none", "min_hits": 39, "annotation": PLATFORM}
    found = mstknn.screen(study / "x.csv", study / "s.csv", top=40, **options)
    mstknn.markers.report(found).write(tmp_path)
    whole = enrich(tmp_path, SETS).summary()
    assert whole.startswith("This test cannot succeed")
    assert "holds 39 of the 40 genes" in whole
    passed = found["name"][found["significant"]].str.partition(".")[2].tolist()
    assert f"Only {len(passed)} of the 39 hits" in whole
    cut = enrich(tmp_path / "hits.tsv", SETS, where="significant=True")
    assert (list(cut.features), list(cut.cautions)) == (passed, [])


def test_a_signature_keeps_its_annotation_and_its_doubt(study, tmp_path):
    classes = pd.DataFrame({"class": list("ab") * 12}, [f"S{number}" for number in range(24)])
    options = {"method": "srda", "size": 8, "repeats": 2, "folds": 3, "progress": False}
    found = mstknn.signatures.signature(
        study / "x.csv", classes, label="class", case="a", top=40, annotation=PLATFORM, **options
    )
    (doubt,) = found.gene_list().cautions
    folder = found.write(tmp_path / "signature").parent
    for source in found, folder, folder / "signature.tsv":
        assert outcome(source)[1] == 40
        assert enrich(source, SETS).findings()[1].text == doubt
    assert f"signature: {doubt}" in integrate([folder, found], SETS).summary()


def test_a_doubted_list_gets_terms_and_no_verdict():
    sound = GeneList("it", PROBES[:8], PROBES, read_annotation(PLATFORM))
    doubted = replace(sound, cautions=["It is no better than chance."])
    for listed, status in (sound, Status.FOUND), (doubted, Status.UNTESTED):
        assert outcome(listed)[0] == ["a", "variable"]
        assert enrich(listed, SETS).findings()[0].status is status
        assert integrate([sound, listed], SETS).findings()[0].status is status


def test_a_replaced_folder_gives_the_new_results_list(study, hits, tmp_path):
    mstknn.markers.report(hits).write(tmp_path)
    enrich(hits, SETS, marker="first").write(tmp_path, force=True)
    Path(tmp_path, "features.txt").write_text("a file of the user's")
    with pytest.raises(InputError, match="no result that names genes"):
        outcome(tmp_path)


names = st.text("aB1 #,\"'=é/", min_size=1, max_size=5).map(str.strip).filter(bool)


@given(st.lists(names, min_size=1, max_size=6, unique=True), st.text(), st.integers(0, 6))
def test_any_list_reads_back(tmp_path, ids, caution, length):
    annotation = read_annotation(pd.DataFrame({"probe": ["other", *ids], "symbol": "X /// Y"}))
    listed = GeneList("it", ids[:length], ids, annotation, [caution], ["S1"], "m", None, [caution])
    (tmp_path / "list.txt").write_text(list_files([listed])[0][1], encoding="utf-8")
    back = own_list(tmp_path / "list.txt")
    assert (back.features, back.measured, back.cautions) == (ids[:length], ids, [caution])
    assert back.choosers() == {"chosen with samples": ["S1"], "fingerprints": [caution]}
    assert back.annotation.table["symbol"].tolist() == [("X", "Y")] * len(ids)
