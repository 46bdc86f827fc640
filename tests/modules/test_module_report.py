"""Modules against markers and gene sets, and the report that opens with them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, hypergeom

import mstknn
from mstknn import markers

STUDY = mstknn.datasets.demo(genes=150, pairs=0)
SETS = {f"set{number}": list(own.index) for number, own in STUDY.modules.groupby(STUDY.modules)}
QUICK = {"permutations": 199, "folds": 0, "progress": False}


def cluster(expression=STUDY.expression, **options):
    return mstknn.cluster(expression, STUDY.samples, progress=False, **options)


@pytest.mark.parametrize("options", [{}, {"adjust": "age"}])
def test_modules_are_tested_as_a_screen_tests_rows(options):
    asked = {"markers": "severity,group", "survival": ("months", "died")}
    with cluster(**asked) as run:
        links = markers.analyse(run, samples=STUDY.samples, **QUICK, **options).modules.links.table
        profiles, planted = (
            run.module_profiles.rename(index=str),
            run.module_number(SETS["set0"][0]),
        )
    hits = mstknn.screen(profiles, STUDY.samples, ops=None, **asked, **QUICK, **options)
    assert links.module.astype(str).tolist() == hits.name.tolist()
    columns = ["marker", "rho", "p_family", "q", "auc", "hazard_ratio", "c_index"]
    pd.testing.assert_frame_equal(links[columns], hits[columns])
    assert set(links.module[links.significant]) == {planted}


def test_modules_of_rows_that_the_marker_chose_are_not_tested():
    with cluster(markers="severity", features=list(STUDY.expression.index[:90])) as run:
        for options in {}, {"null": "all-rows", "expression": STUDY.expression}:
            found = markers.analyse(run, **QUICK, **options)
            assert found.modules.links.table.p_family.isna().all()
            assert "modules are not tested against severity" in found.summary()
        assert markers.analyse(run, independent=True, **QUICK).modules.table.significant[0]


def test_enrichment_is_corrected_over_all_modules():
    with cluster() as run:
        terms, rows = markers.analyse(run, gene_sets=SETS, **QUICK).modules.terms, run.module_rows()
    assert set(rows.side) == {1}
    p = {
        (module, name): hypergeom.sf(len(set(own) & set(genes)) - 1, 150, len(genes), len(own))
        for module, own in rows.groupby("module").name
        for name, genes in SETS.items()
    }
    adjusted = pd.Series(false_discovery_control(list(p.values())), list(p))
    expected = adjusted[adjusted <= 0.05]
    assert list(zip(terms.module, terms.term, strict=True)) == list(expected.index)
    np.testing.assert_allclose(terms.adjusted_p, expected)
    assert set(terms.term) == set(SETS)


@pytest.mark.parametrize(
    ("is_noise", "marker", "verdict", "main"),
    [
        (False, None, "12 modules hold", "modules-map"),
        (False, "severity", "1 of them significantly follows severity", "modules-markers"),
        (True, None, "There are no modules", "sizes"),
        (True, "severity", "severity: no hit is significant", "severity-pair"),
    ],
)
def test_the_report_opens_with_what_there_is(is_noise, marker, verdict, main, tmp_path, tab):
    noise = np.random.default_rng(1).lognormal(5, size=STUDY.expression.shape)
    with cluster(
        STUDY.expression * 0 + noise if is_noise else STUDY.expression, markers=marker
    ) as run:
        found = markers.analyse(run, gene_sets=SETS, **QUICK)
    tab.goto(found.write(tmp_path / "out").as_uri())
    assert verdict in tab.inner_text(".verdict li")
    assert tab.inner_text("#findings figcaption a") == f"{main}.svg"
    assert len(pd.read_table(tmp_path / "out/modules.tsv")) == 12 * (not is_noise)
    assert verdict in found.summary()
