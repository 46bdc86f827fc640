"""Gene sets, ontologies, networks and result tables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstknn import InputError
from mstknn._support.messages import check_overlap
from mstknn.io import (
    GeneSets,
    Ontology,
    read_gene_sets,
    read_mirna,
    read_network,
    read_ontology,
    read_pathways,
    read_results,
)

OBO = """\
format-version: 1.2
ontology: toy

[Term]
id: T:1
name: root

[Term]
id: T:2
name: part
alt_id: T:9
relationship: part_of T:1 ! root

[Term]
id: T:3
name: regulator
is_a: T:1 ! root
relationship: regulates T:2 ! part
"""
BIOGRID = (
    "#BioGRID Interaction ID\tEntrez Gene Interactor A\tEntrez Gene Interactor B\t"
    "Official Symbol Interactor A\tOfficial Symbol Interactor B\tExperimental System Type\t"
    "Organism ID Interactor A\tOrganism ID Interactor B\n"
    "1\t2\t1\tB\tA\tphysical\t9606\t9606\n2\t2\t3\tB\tC\tphysical\t9606\t9606\n"
    "3\t1\t3\tA\tC\tgenetic\t9606\t9606\n4\t1\t4\tA\tD\tphysical\t9606\t10090\n"
)
NETWORKS = {
    "bare.txt": "B\tA\nB\tC\nA\tB\nC\tC\n",
    "named.csv": "Source,Target\nB,A\nB,C\n",
    "reordered.csv": "kind,gene2,gene1\nx,B,A\nx,B,C\n",
    "grouped.csv": "Pair,,Evidence\nnode1,node2,score\nB,A,1\nB,C,2\n",
    "two headers.csv": "Link,Link\nsource,target\nB,A\nB,C\n",
    "labels.csv": "Study:,liver\nExported,2024\nsource,target\nB,A\nB,C\n",
    "commented.txt": "# From a screen\nB A\nB C\n",
    "spaces.sif": "B pp A C\nD\n",
    "tabs.sif": "B\tinteracts with\tA\r\nB\tinteracts with\tC\r\n",
    "sif.txt": "B pp A\nB pp C\n",
    "biogrid.txt": BIOGRID,
    "write.csv": '"","V1","V2"\n"1","B","A"\n"4","B","C"\n',
    "write.table": '"one" "other"\n"1" "B" "A"\n"4" "B" "C"\n',
    "pandas.csv": ",0,1\n0,B,A\n3,B,C\n",
    "unindexed.csv": "0,1\nB,A\nB,C\n",
    "numbered.tsv": "1\tB\tA\n2\tB\tC\n",
    "any headings.csv": ",one,other\n0,B,A\n3,B,C\n",
}


def gaf(*rows):
    lines = ("\t".join(["DB", "id", *row, *[""] * 12]) + "\n" for row in rows)
    return "!gaf-version: 2.2\n" + "".join(lines)


def test_gmt(write):
    sets = read_gene_sets(write("one\tabout\tA\tNA\t\t\n\ntwo\t\tB,1.0\nnone\t\n", "a.gmt"))
    assert sets.genes == {"one": {"A", "NA"}, "two": {"B"}}
    assert sets.descriptions == {"one": "about"}


def test_gaf_is_propagated_over_is_a_and_part_of_only(write):
    text = gaf(("A", "", "T:9"), ("B", "involved_in", "T:3"), ("C", "NOT|enables", "T:2"))
    text += gaf(("D", "contributes_to|NOT", "T:2"))
    sets = read_ontology(write(OBO, "a.obo")).propagate(read_gene_sets(write(text, "a.gaf")))
    assert sets.genes == {"T:1": {"A", "B"}, "T:2": {"A"}, "T:3": {"B"}}
    assert sets.descriptions["T:2"] == "part"


def test_terms_and_ontology_as_tables(write):
    table = write("GeneID,Symbol,GO_ID\n1,A,T:2\n2,B,T:3\n")
    links = write("child,parent,relation\nT:2,T:1,part of\nT:3,T:1,regulates\n", "links.csv")
    sets = read_ontology(links).propagate(read_gene_sets(table, ids="entrez"))
    assert sets.genes == {"T:1": {"1"}, "T:2": {"1"}, "T:3": {"2"}}


@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7)).filter(lambda e: e[0] > e[1])))
def test_propagation_reaches_exactly_the_ancestors(links):
    parents = {str(term): {str(b) for a, b in links if a == term} for term in range(8)}

    def ancestors(term):
        return {term}.union(*map(ancestors, parents[term]))

    sets = Ontology(parents).propagate(GeneSets({"7": frozenset("A")}, {}, "sets"))
    assert set(sets.genes) == ancestors("7")


@pytest.mark.parametrize(("name", "text"), NETWORKS.items(), ids=NETWORKS)
def test_networks(write, name, text):
    assert read_network(write(text, name))[["a", "b"]].to_numpy().tolist() == [[*"AB"], [*"BC"]]


@pytest.mark.parametrize(
    "text",
    [
        "protein1 protein2 combined_score\nA B 400\nB A 900\n",
        "#node1\tnode2\tcombined_score\nA\tB\t0.9\n",
        "node1\tnode2\tcombined_score\nA\tB\t0.9\nB\tA\t0.9\nTotal\t\t1.8\n",
        "bait;prey;weight\nA;B;0,9\n",
        "A\tB\t0.9\n",
        "a\tb\tscore\nA\tB\t9E-01\n",
        "one,other,score\nA,B,0.9\nA,B,NA\n",
    ],
)
def test_scores(write, text):
    assert read_network(write(text)).to_numpy().tolist() == [["A", "B", 0.9]]


@pytest.mark.parametrize(
    "text",
    [
        '"","baseMean","log2FoldChange","pvalue","padj"\n"007",5,-1.5,1e-30,NA\n',
        "logFC\tAveExpr\tt\tP.Value\tadj.P.Val\n007\t-1.5\t5\t2\t1e-30\tNA\n",
        '"","logFC","logCPM","PValue","FDR","ID"\n"1",-1.5,5,1e-30,NA,"007"\n"2",0,0,0,0,"Total"\n',
    ],
    ids=["DESeq2", "limma", "edgeR"],
)
def test_results(write, text):
    results = read_results(write(text))
    assert list(results.columns) == ["log2fc", "p", "adjusted_p", "mean"]
    assert list(results.index) == ["007"]
    np.testing.assert_array_equal(results.loc["007"], [-1.5, 1e-30, np.nan, 5])


@pytest.mark.parametrize(
    ("reader", "name", "text", "message"),
    [
        (read_gene_sets, "a.gmt", "one,about,A\n", "with tabs"),
        (read_gene_sets, "a.gaf", "DB\tid\n", "GAF has 15"),
        (read_gene_sets, "a.csv", "x,y\nA,B\n", "no column of terms"),
        (read_ontology, "a.obo", "ontology: toy\n", r"no \[Term\]"),
        (read_network, "a.sif", "A pp B\nA B\n", "line 2"),
        (read_network, "a.sif", "A,pp,B\n", "If this file has commas"),
        (read_network, "a.txt", "A\nB\n", "one column"),
        (read_network, "a.txt", "A\t0.5\n", "scores where"),
        (read_network, "a.csv", ",G,H\nG,0,1\nH,1,0\n", "scores where"),
        (read_network, "a.cyjs", '{"elements": {"nodes": []}}', "is JSON"),
        (read_network, "a.txt", "#ID(s) interactor A\tID(s) interactor B\nx\ty\n", "MITAB"),
        (read_gene_sets, "a.tsv", "tax_id,GeneID,GO_ID\n9606,1,T\n10090,2,T\n", "several species"),
        (read_results, "a.csv", "gene,logFC,pvalue\nA,1,0.5\nB,1,5\n", "row B, .* 5 is no p-value"),
        (read_results, "a.csv", "gene,logFC,FDR\nA,1,-1\n", "-1 is no p-value"),
        (read_results, "a.csv", "gene,logFC,logFC.1\nA,1,-1\n", "side by side"),
        (read_results, "a.csv", "gene,logFC_AvB,logFC_AvC\nA,1,-1\n", "side by side"),
        (read_results, "a.csv", "gene,stat\nA,1\n", "no column of log2 fold"),
        (read_results, "a.csv", "logFC,FDR\n1,0.5\n", "no column of ids"),
    ],
)
def test_faults_are_named(write, reader, name, text, message):
    with pytest.raises(InputError, match=message):
        reader(write(text, name))


@pytest.mark.parametrize(
    "text",
    [
        BIOGRID + "5\t7\t8\tY\tZ\tphysical\t559292\t559292\n",
        "protein1 protein2\n9606.A 9606.B\n9606.B 9606.C\n4932.Y 4932.Z\n",
    ],
)
def test_a_network_is_of_one_species(write, text):
    with pytest.raises(InputError, match=r"several species \(hsa, sce\).*`species='hsa'`"):
        read_network(write(text))
    counts = [len(read_network(write(text), species=s)) for s in ("hsa", "Homo sapiens", "4932")]
    assert counts == [2, 2, 1]
    with pytest.raises(InputError, match="from: hsa, sce"):
        read_network(write(text), species="mouse")


def test_entrez_ids_saved_as_floats_lose_their_fraction(write):
    assert read_network(write("a,b,score\n1.0,20.0,0.5\n")).to_numpy().tolist() == [
        ["1", "20", 0.5]
    ]
    assert read_gene_sets(write("term,entrez\nT,7157.0\n")).genes == {"T": {"7157"}}


@pytest.mark.parametrize("id_", ["7,157", "7.157", "7\xa0157", "7,000", "7.16E+03"])
@pytest.mark.parametrize(
    ("reader", "text"),
    [
        (read_mirna, "miRNA\ttarget\tentrez\nmiR-1\tTP53\t{}\nmiR-1\tAKT1\t207\n"),
        (read_mirna, "miRNA\ttarget\nmiR-1\t{}\nmiR-1\t207\n"),
        (read_network, "source\ttarget\n{}\t207\n207\t672\n"),
        (read_pathways, "source\ttarget\tsign\n207\t{}\t1\n207\t672\t1\n"),
    ],
)
def test_an_entrez_id_that_a_spreadsheet_formatted_is_refused(write, reader, text, id_):
    with pytest.raises(InputError, match=r"table\.txt has numbers with a thousands") as error:
        reader(write(text.format(id_)))
    assert repr(id_) in str(error.value)


def test_a_symbol_that_a_spreadsheet_took_for_a_number_stops_nothing(write):
    assert len(read_network(write("A\tB\nB\tC\n2.31E+19\tC\n"))) == 3


def test_an_action_with_no_direction_gives_no_sign(write, caplog):
    rows = [("MYC", "regulatory network"), ("SOX9", "Repression"), ("JUN", "loop of a new kind")]
    text = "".join(f"{gene}\thsa-mir-17\t\t\t{action}\t1\tliterature\n" for gene, action in rows)
    assert read_mirna(write(text))[["symbol", "subtype"]].to_numpy().tolist() == [
        ["SOX9", "repression"]
    ]
    assert "hsa-mir-17 with MYC" in caplog.text


def test_an_ontology_with_no_name_logs_nothing(write, caplog):
    assert read_ontology(write("[Term]\nid: A\n", "a.obo")).parents == {"A": set()}
    assert not caplog.records


@pytest.mark.parametrize("heading", ["cluster", "contrast", "tissue"])
def test_several_contrasts_are_refused_until_one_is_chosen(write, heading):
    rows = ["A,1,x,A", "B,2,x,B", "A.1,-1,y,A", "B1,-2,y,B"]
    path = write("\n".join([f",avg_log2FC,{heading},gene", *rows]))
    with pytest.raises(InputError, match=f"several contrasts.*`where='{heading}=x'`"):
        read_results(path)
    assert read_results(path, where=f"{heading}=y")["log2fc"].to_dict() == {"A": -1, "B": -2}
    assert list(read_results(path, where=[f"{heading}!=y", "avg_log2FC>1"]).index) == ["B"]


def test_probes_of_one_gene_are_not_contrasts(write):
    text = "gene,logFC,group,probe\nA,1,up,p1\nA,2,up,p2\nB,-1,down,p3\nB,-2,down,p4\n"
    assert len(read_results(write(text))) == 4


def test_contrasts_on_several_sheets_are_refused_until_one_is_chosen(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        for name, change in ("early", 1), ("late", -1):
            pd.DataFrame({"logFC": [change]}, ["A"]).to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match="`sheet="):
        read_results(path)
    assert read_results(path, sheet="late")["log2fc"].to_dict() == {"A": -1}


def test_the_manuals_examples(examples):
    assert "{'TP53': -1.5}" in examples("docs/formats.md").printed


def test_unmatched_ids_are_counted_or_shown(caplog):
    check_overlap(["A", "B"], "the matrix", {"A", "C"}, "the network")
    assert "1 id of the matrix (B)" in caplog.text
    with pytest.raises(InputError, match=r"\(A, B\) do not match.*\(7157\)"):
        check_overlap(["A", "B"], "the matrix", {"7157"}, "the network")


def test_entrez_ids_that_were_saved_as_floats_are_whole_in_sif(tmp_path):
    (tmp_path / "a.sif").write_text("7157.0 pp 4193.0\n")
    assert read_network(tmp_path / "a.sif")[["a", "b"]].to_numpy().tolist() == [["4193", "7157"]]
