"""The manual's examples for subnetworks, and the report."""

import re
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pandas as pd
from matplotlib.figure import Figure

from figure_text import unreadable
from mstknn.subnetworks import planted_study, report, subnetworks

ODD = '<img src=x onerror="alert(1)">&$x^$'


def test_the_manuals_examples(examples):
    ran = examples("docs/pathways.md#Subnetworks")
    assert re.search(
        r"Found 4 subnetworks.*held-out samples, such subnetworks tell", ran.printed, re.DOTALL
    )

    markers = pd.read_csv("markers/markers.tsv", sep="\t", index_col=0)
    assert markers["genes"].tolist() == ran.names["result"].markers["genes"][:4].tolist()
    graph = nx.read_graphml("markers/markers.graphml")
    assert sorted(map(sorted, nx.connected_components(graph))) == sorted(
        map(sorted, markers["genes"].str.split(", "))
    )
    assert all((gene["t"] > 0) == (gene["direction"] == "up") for gene in graph.nodes.values())
    figures = {path.stem for path in Path("markers").glob("*.svg")}
    assert figures == {"markers-from-1", "auc", "errors", "power"}


def test_the_page_of_two_cohorts_keeps_names_as_text(tmp_path, tab):
    first, second = (planted_study(genes=60, samples=24, seed=seed) for seed in (0, 1))
    odd = {gene: f"={ODD}{gene}" for gene in first.expression.index}
    result = subnetworks(
        first.expression.rename(index=odd),
        first.samples,
        second=second.expression.rename(index=odd),
        second_samples=second.samples,
        network=first.network.map(odd.get),
        gene_sets={ODD: list(map(odd.get, first.modules[0]))},
        label="class",
        case="case",
        max_markers=1,
        sweep=True,
        baselines="none",
        folds=0,
    )
    tab.goto(report(result, draw=1).write(tmp_path).as_uri())
    assert "--draw 1 -o DIR" in tab.inner_text("#settings")
    assert ODD in tab.inner_text("#findings")
    assert "Not tested" in tab.inner_text("#findings")
    assert {"theta.svg", "overlap.tsv", "enrichment.tsv"} <= {
        path.name for path in tmp_path.iterdir()
    }
    assert tab.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
    assert set(nx.read_graphml(tmp_path / "markers.graphml")) == set(result.genes["gene_id"])


def test_a_page_without_markers_in_any_fold_has_no_error_curve():
    study = planted_study(genes=60, samples=24)
    options = {"label": "class", "case": "case", "baselines": "none", "folds": 3, "max_markers": 1}
    found = subnetworks(study.expression, study.samples, network=study.network, **options)
    bare = replace(found, auc=found.auc.assign(markers=0), errors=found.errors[:0])
    assert set(report(bare, draw=0).figures) == {"auc", "power"}


def test_the_verdict_says_when_subnetworks_do_not_classify():
    study = planted_study(genes=60, samples=48, effect=0, modules=0)
    options = {"label": "class", "case": "case", "baselines": "none", "folds": 4, "max_markers": 2}
    found = subnetworks(study.expression, study.samples, network=study.network, **options)
    assert "do not clearly tell 18 samples with class=case from 30" in found.findings()[0]
    assert [text for figure in found.report().figures.values() for text in unreadable(figure)] == []
    assert found.plot(Figure().subplots()).get_xlabel() == "Held-out AUC"


def test_breast_cancer_needs_two_translations(data, mstknn_command):
    breast = data / "breast"
    status, printed, _ = mstknn_command(
        *("subnetworks", breast / "vantveer97_expr.tsv.gz", "--missing", "impute"),
        *("--samples", breast / "vantveer97_samples.tsv", "--label", "class", "--case", "DM"),
        *("--annotation", breast / "vantveer97_probes.tsv.gz"),
        *("--gene-table", data / "annotation/human_entrez_symbol.tsv.gz"),
        *("--network", data / "ppi/chuang2007_ppi.sif.gz"),
        *("--folds", 0, "--baselines", "none", "--max-markers", 2),
    )
    assert status == 0
    assert re.search(r"\(51%\) translate.*measures 5,233", printed, re.DOTALL)
