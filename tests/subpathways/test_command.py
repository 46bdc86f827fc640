"""`mstknn subpathways`, its report and its manual."""

import re
from dataclasses import replace
from itertools import chain
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from figure_text import unreadable
from mstknn import InputError
from mstknn import subpathways as analysis
from mstknn.genes.lists import own_list
from mstknn.io.knowledge.pathways import Pathway
from mstknn.subpathways.drawing import excerpt, places, structure_figure
from mstknn.subpathways.wording import describe_structure

EXAMPLE = analysis.example()
XGMML = "{http://www.cs.rpi.edu/XGMML}"
ODD = '=<b>"&,$x$'


def test_the_manuals_examples(examples, mstknn_command):
    Path("known.txt").write_text("g0001\nG0009\nG0200\nNOPE\n")
    ran = examples("docs/pathways.md#Subpathways", "--disease-genes", "known.txt")
    assert "Pathway 01 (activated)" in ran.printed
    assert "structures hold 2 of 3 disease genes" in ran.printed
    assert "1 disease gene (NOPE)" in ran.notes

    structures = pd.read_csv("found/structures.tsv", sep="\t")
    assert structures["nodes"].tolist() == ran.names["found"].structures["nodes"].tolist()
    assert structures["calibrated_p"].is_monotonic_increasing
    assert pd.read_csv("found/pathways.tsv", sep="\t").iloc[0, 0] == "Pathway 01"
    page = Path("found/report.html").read_text()
    assert "tumour.csv --pathways edges.csv --disease-genes known.txt -o DIR<" in page
    assert all(Path("found", link).is_file() for link in re.findall(r'href="([\w.-]+)"', page))
    assert "--force" in mstknn_command("subpathways", "tumour.csv", "-o", "found")[2]


@pytest.fixture(scope="module")
def odd():
    """The planted root has a name that is markup, a formula and mathematics at once."""
    return analysis.subpathways(
        EXAMPLE.contrasts["tumour"].rename({"G0001": ODD}),
        pathways=EXAMPLE.pathways.replace("G0001", ODD),
        nodes=[ODD, "G0300"],
        permutations=199,
        filter="none",
    )


def test_xgmml_holds_the_structure(odd):
    structure = odd.structure(odd.structures.query("type == 'subgraph'")["structure"].item())
    graph = ElementTree.fromstring(analysis.xgmml(structure))
    labels = {node.get("id"): node.get("label") for node in graph.iter(f"{XGMML}node")}
    assert list(labels.values()) == structure.nodes["name"].tolist()
    assert labels["1"] == ODD
    edges = [
        [labels[edge.get("source")], labels[edge.get("target")], float(edge[1].get("value"))]
        for edge in graph.iter(f"{XGMML}edge")
    ]
    assert edges == structure.edges[["source", "target", "weight"]].values.tolist()
    heads = graph.findall("{*}edge/{*}graphics/{*}att[@name='EDGE_TARGET_ARROW_SHAPE']")
    assert [head.get("value") for head in heads] == ["T" if w < 0 else "DELTA" for *_, w in edges]

    near = excerpt(structure, 3)
    assert list(places(near)) == [ODD, "G0002", "G0003"]
    assert len(near.edges) == 2
    assert ODD in [text.get_text() for text in structure_figure(near).axes[0].texts]


def test_an_edge_without_a_sign_is_not_drawn_as_an_arrow(odd):
    structure = excerpt(
        odd.structure(odd.structures.query("type == 'tree'")["structure"].item()), 4
    )
    structure = replace(structure, edges=structure.edges.assign(weight=[1, -1, 0]))
    graph = ElementTree.fromstring(analysis.xgmml(structure))
    heads = graph.findall("{*}edge/{*}graphics/{*}att[@name='EDGE_TARGET_ARROW_SHAPE']")
    assert [head.get("value") for head in heads] == ["DELTA", "T", "OPEN_CIRCLE"]
    lines, ends = structure_figure(structure).axes[0].collections[-2:]
    assert [dashes is not None for _, dashes in lines.get_linestyles()] == [False, False, True]
    is_ring = [head[0] == pytest.approx(head[-1]) for head in ends.get_segments()]
    assert is_ring == [False, False, True]


def test_the_summary_names_skipped_nodes_and_an_uncalibrated_filter(odd):
    summary = analysis.report(odd).summary()
    assert "having no edge: G0300" in summary
    assert "Noise passes this filter too" in summary


def test_a_structure_says_where_its_signs_do_not_follow(odd):
    path = odd.structure(odd.structures.query("type == 'path'")["structure"].iloc[0])
    assert "explain" not in describe_structure(path)
    flipped = path.edges.assign(weight=[0, -1, *[1] * (len(path.edges) - 2)] * path.edges["weight"])
    assert "Along 2 of its" in describe_structure(replace(path, edges=flipped))


def test_finding_nothing_is_a_result():
    found = analysis.subpathways(
        EXAMPLE.contrasts["noise"],
        pathways=EXAMPLE.pathways,
        permutations=99,
        disease_genes=["G0001"],
    )
    report = analysis.report(found)
    assert report.findings[0].startswith("Nothing is significant: none of the 12 pathways")
    assert report.tables["structures"].empty
    assert report.tables["edges"].empty


def test_tables_of_ratios_or_of_significant_genes_alone_are_refused(odd):
    graph, changes = odd.perturbation.graph, EXAMPLE.contrasts["tumour"]
    assert not odd.perturbation.contrast.doubts()
    with pytest.raises(InputError, match="If they are ratios"):
        analysis.perturb(2**changes, graph=graph)
    with pytest.raises(InputError, match="only the significant ones"):
        analysis.perturb(changes[changes.abs() > 0.25], graph=graph)
    lax = analysis.perturb(changes, graph=graph, min_fold=0.1, permutations=19)
    assert "Most genes are differential" in lax.contrast.doubts()[0]


def test_one_contrast_is_chosen_from_a_table_of_several(tmp_path, mstknn_command):
    parts = [own.reset_index().assign(cluster=name) for name, own in EXAMPLE.contrasts.items()]
    table = pd.concat(parts).rename(columns={"gene": "which"})[["cluster", "log2fc", "which"]]
    with pd.ExcelWriter(file := tmp_path / "markers.xlsx") as book:
        table[table["which"] <= "G0400"].to_excel(book, sheet_name="DE", index=False, startrow=1)
        book.sheets["DE"]["A1"] = "Table S1"
    EXAMPLE.pathways.to_csv(edges := tmp_path / "edges.csv", index=False)
    command = "subpathways", file, "--pathways", edges, "--permutations", 99, "--sheet", "DE"
    command += "--id-column", "which", "--header-row", 2
    status, _, error = mstknn_command(*command)
    assert (status, "--where" in error) == (2, True)
    status, printed, _ = mstknn_command(*command, "--where", "cluster=treated")
    assert "Pathway 06 (inhibited)" in printed
    assert "In markers.xlsx (cluster=treated)" in printed


def test_the_genes_carry_what_they_were_chosen_from(odd, tmp_path):
    odd.write(tmp_path)
    listed = own_list(tmp_path)
    in_structures = set(odd.perturbation.nodes["id"][odd.extraction.union()[0]])
    assert set(listed.features) == in_structures == set(odd.gene_list().features)
    assert len(listed.measured) == 360
    assert "noise passes" in listed.cautions[-1]


def test_a_compound_goes_by_its_name_and_is_not_taken_for_a_gene():
    names = {"cpd:C00575": "cAMP", "1": "ADCY1", "2": "PRKACA", "3": "RAP1A", "820": "CAMP"}
    edges = [
        ("1", "cpd:C00575"),
        ("cpd:C00575", "2"),
        ("2", "3"),
        *((str(n), "820") for n in range(10, 200)),
    ]
    maps = [
        Pathway(id_, id_, frozenset(chain(*own)), frozenset((*e, "activation") for e in own), names)
        for id_, own in (("signal", edges[:3]), ("defence", edges[3:]))
    ]
    found = analysis.subpathways(
        {"1": 3.0} | {str(n): 0.0 for n in range(2, 200)},
        pathways=maps,
        mirna=pd.DataFrame({"mirna": ["miR-1"], "target": ["CAMP"]}),
        nodes="adcy1",
        min_size=4,
        permutations=499,
        filter="none",
    )
    assert "ADCY1, cAMP, PRKACA, RAP1A" in set(found.structures["nodes"])
    assert found.terms_of("S1")[["term", "size"]].values.tolist() == [["signal", 3]]
    graph = found.perturbation.graph
    mirna = graph.edges[graph.edges["weight"] < 0]
    assert graph.nodes["id"][mirna["target"]].tolist() == ["820"]
    assert found.gene_list().annotation.translate(["1"], "symbol") == {"1": ("ADCY1",)}


def test_no_p_value_underflows_to_zero():
    genes = [f"G{n}" for n in range(3000)]
    edges = pd.DataFrame({"source": "G0", "target": genes[1:], "sign": 1})
    edges["pathway"] = np.where(edges.index < 599, "hit", "rest")
    changes = pd.Series(np.where(np.arange(3000) < 600, 2.0, 0), genes)
    study = analysis.perturb(changes, graph=analysis.meta_pathway(edges), permutations=19)
    assert study.pathways["p_ora"].min() == 1e-300
    assert (study.pathways[["p", "adjusted_p"]] > 0).all(axis=None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("subpathways fc.csv", "--pathways"),
        ("subpathways fc.csv --pathways none.xml", "no file none.xml"),
        ("subpathways edges.csv --pathways edges.csv", "For a matrix, give --samples"),
        ("subpathways fc.csv --pathways edges.csv --transform log2", "is for a matrix"),
        ("subpathways fc.csv --pathways edges.csv --min-fold 9", "Lower --min-fold"),
        ("subpathways fc.csv --pathways edges.csv --max-q 0.1", "has none"),
        ("subpathways fc.csv --pathways edges.csv --nodes A,Z", "no node called Z"),
        ("subpathways other.csv --pathways edges.csv", "do not match"),
        ("subpathways fc.csv --pathways edges.csv --gene-sets sets.gmt", "do not match"),
        ("subpathways fc.csv --pathways edges.csv --disease-genes sets.gmt", "do not match"),
        ("subpathways fc.csv --pathways edges.csv --mirna mirna.csv", "do not match"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, mstknn_command, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text("source,target,sign\nA,B,1\n")
    Path("fc.csv").write_text("gene,logFC\nA,2\nB,0\n")
    Path("other.csv").write_text("gene,logFC\nX,2\nY,0\n")
    Path("sets.gmt").write_text("set\t\tX\tY\tZ\n")
    Path("mirna.csv").write_text("hsa-miR-1,X\nhsa-miR-2,Y\n")
    status, _, error = mstknn_command(*arguments.split(), "--permutations", 49)
    assert status == 2
    assert message in error


@pytest.mark.parametrize("name", ["tumour", "noise"])
def test_figures_can_be_read_and_agree_with_the_verdict(name):
    found = analysis.subpathways(
        EXAMPLE.contrasts[name], pathways=EXAMPLE.pathways, permutations=499
    )
    report = found.report()
    assert [text for figure in report.figures.values() for text in unreadable(figure)] == []
    assert ("None reaches the dashed line" in report.files()["report.html"]) == (name == "noise")
