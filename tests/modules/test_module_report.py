"""Modules against markers and gene sets, and the report that opens with them."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, hypergeom

import mstknn
from figure_text import unreadable
from mstknn import markers

STUDY = mstknn.datasets.demo(genes=150, pairs=0)
SETS = {
    f"set{number}": list(rows_in.index) for number, rows_in in STUDY.modules.groupby(STUDY.modules)
}
QUICK = {"permutations": 199, "folds": 0, "progress": False}


def cluster(expression=STUDY.expression, **options):
    return mstknn.cluster(expression, STUDY.samples, progress=False, **options)


def modules(expression=STUDY.expression, samples=STUDY.samples, **options):
    return mstknn.modules.modules(expression, samples, permutations=199, progress=False, **options)


@pytest.mark.parametrize("options", [{}, {"adjust": "age"}])
def test_modules_are_tested_as_a_screen_tests_rows(options):
    asked = {"markers": "severity,group", "survival": ("months", "died"), **options}
    found = modules(**asked)
    links, profiles = found.links.table, found.profiles.rename(index=str)
    hits = mstknn.screen(profiles, STUDY.samples, ops=None, **asked, **QUICK)
    assert links.module.astype(str).tolist() == hits.name.tolist()
    columns = ["marker", "rho", "p_family", "q", "auc", "hazard_ratio", "c_index"]
    pd.testing.assert_frame_equal(links[columns], hits[columns])
    planted = found.membership.set_index("name").module[SETS["set0"][0]]
    assert set(links.module[links.significant]) == {planted}


def test_the_verb_and_a_report_write_the_same_tables(tmp_path):
    study = mstknn.datasets.demo(genes=150)
    modules(study.expression, ops="ratio").write(tmp_path / "verb")
    with cluster(study.expression, ops="ratio") as run:
        markers.analyse(run, **QUICK).write(tmp_path / "report")
    for name in "modules.tsv", "module-members.tsv", "module-profiles.tsv":
        assert (tmp_path / "verb" / name).read_text() == (tmp_path / "report" / name).read_text()
    members = pd.read_table(tmp_path / "verb/module-members.tsv")
    assert members.name[:150].tolist() == list(study.expression.index)
    assert set(members.name[150:]) == set(map("/".join, study.pairs))
    assert (members.kme.isna() == (members.module < 0)).all()


def test_gaps_in_a_marker_drop_no_sample_from_the_modules():
    samples = STUDY.samples.assign(age=STUDY.samples.age.mask(np.arange(40) < 15))
    found = modules(samples=samples, markers="severity,age")
    pd.testing.assert_frame_equal(found.profiles, modules().profiles)
    assert [len(ids) for ids in found.left_out.values()] == [15]


def test_each_side_is_named_with_its_direction_and_its_gene_set():
    down, expression = SETS["set0"][:5], STUDY.expression.copy()
    expression.loc[down] = 1e6 / expression.loc[down]
    found = modules(expression, survival="months,died", gene_sets=SETS | {"set0": down})
    up_words, down_words = found.findings()[0].split(". ")[-2:]
    assert up_words.endswith("earlier events")
    assert down_words.endswith("(rich in set0): high values go with later events.")
    assert found.table.term_side[0] == "down"


def test_a_network_is_connected():
    found = modules(annotation=pd.DataFrame({"id": ["G001"], "symbol": ["A<B"]}))
    graph = nx.parse_graphml(found.graphml)
    assert sorted(map(len, nx.connected_components(graph))) == sorted(found.table["size"])
    assert {"symbol": "A<B", "side": "up"}.items() <= graph.nodes["0"].items()
    assert graph.nodes["0"]["kme"] == pytest.approx(found.membership.kme[0])


def test_cohorts_have_a_strength_each():
    rng, samples = np.random.default_rng(0), STUDY.samples.assign(site=[*"ab"] * 20)
    logs = np.log2(STUDY.expression)
    logs.iloc[:, 1::2] += 0.5 * rng.normal(size=(150, 20)) + 3 * rng.normal(size=(150, 1))
    found = modules(logs, samples, cohort="site")
    assert len(found.table) >= 10
    assert found.cohorts.a.mean() > found.cohorts.b.mean() + 0.05
    assert list(found.report().tables["module-cohorts"]) == ["module", "in a", "in b"]


@pytest.mark.parametrize("marked", [{}, {"markers": "severity,group,age"}])
def test_no_text_of_a_figure_is_overprinted(marked):
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(40, 40)).repeat(6, axis=0) + 0.4 * rng.normal(size=(240, 40))
    logs[:, 3] += 4 * rng.normal(size=240)
    names = [f"LONGNAME{row}" for row in range(240)]
    found = modules(pd.DataFrame(logs, names, STUDY.samples.index), **marked)
    assert "S04 (" in found.summary()
    figures = found.report().figures
    assert {"modules-map", "modules-samples"} <= set(figures)
    assert [text for figure in figures.values() for text in unreadable(figure)] == []


def test_add_modules_takes_the_input_options(tmp_path):
    anndata = pytest.importorskip("anndata")
    adata = anndata.AnnData(np.log2(STUDY.expression.T), STUDY.samples)
    adata.var["gene_symbols"] = "SYM" + adata.var_names
    table = mstknn.add_modules(adata, where="group=case", min_size=5, scale="log2")
    assert table.up[0].startswith("SYM")
    assert adata.var["module"].dtype == "category"
    assert adata.obsm["module_profiles"].notna().all(axis=1).sum() == 20
    adata.write_h5ad(tmp_path / "study.h5ad")
    assert anndata.read_h5ad(tmp_path / "study.h5ad").uns["module"]["params"]["min_size"] == 5
    adata.raw = anndata.AnnData(adata.X)
    with pytest.raises(mstknn.InputError, match="has no genes called G001"):
        mstknn.add_modules(adata, use_raw=True)


def test_modules_of_rows_that_the_marker_chose_are_not_tested():
    with cluster(markers="severity", features=list(STUDY.expression.index[:90])) as run:
        for options in {}, {"null": "all-rows", "expression": STUDY.expression}:
            found = markers.analyse(run, **QUICK, **options)
            assert found.modules.links.table.p_family.isna().all()
            assert "Modules against severity: Not tested" in found.summary()
        assert markers.analyse(run, independent=True, **QUICK).modules.table.significant[0]


def test_enrichment_is_corrected_over_all_modules():
    with cluster() as run:
        terms, rows = markers.analyse(run, gene_sets=SETS, **QUICK).modules.terms, run.module_rows()
    assert set(rows.side) == {1}
    p = {
        (module, name): hypergeom.sf(
            len(set(rows_in) & set(genes)) - 1, 150, len(genes), len(rows_in)
        )
        for module, rows_in in rows.groupby("module").name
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
        (False, "severity", "1 module significantly follows severity", "modules-markers"),
        (True, None, "There are no modules", "sizes"),
        (True, "severity", "severity: No hit is significant", "severity-pair"),
    ],
)
def test_the_report_opens_with_what_there_is(is_noise, marker, verdict, main, tmp_path, tab):
    noise = np.random.default_rng(1).lognormal(5, size=STUDY.expression.shape)
    with cluster(
        STUDY.expression * 0 + noise if is_noise else STUDY.expression, markers=marker
    ) as run:
        found = markers.analyse(run, gene_sets=SETS, **QUICK)
    tab.goto(found.write(tmp_path / "out").as_uri())
    assert verdict in tab.inner_text("#findings")
    assert tab.inner_text("#findings figcaption a") == f"{main}.svg"
    assert len(pd.read_table(tmp_path / "out/modules.tsv")) == 12 * (not is_noise)
    assert verdict in found.summary()
