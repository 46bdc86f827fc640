"""Finding a table's ids, lists of ids, annotation, and the matching of genes."""

import csv

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mstknn import InputError
from mstknn.genes.matching import Feature, FeatureFinder, describe, genes_of
from mstknn.io import read_annotation, read_results
from mstknn.io.knowledge.genelists import read_ids
from mstknn.io.knowledge.networks import as_network
from mstknn.io.text.ids import find_ids
from mstknn.io.text.lists import CHOSEN_WITH, list_text, read_list, recorded_texts
from mstknn.io.text.tables import parse_table

TP53, MYC = "ENSG00000141510", "ENSG00000136997"
TABLES = {
    "gappy row numbers": (",entrez,logFC\n1,201,3\n4,203,1\n", ["201", "203"]),
    "sorted rows": ("X,logFC,my_gene_symbol\n9,3,B\n2,1,A\n", ["B", "A"]),
    "saved twice": (",Unnamed: 0,Gene stable ID,logFC\n0,3,E1,1\n1,7,E2,2\n", ["E1", "E2"]),
    "readr": ("...1,Approved symbol,logFC\n3,A,1\n7,B,2\n", ["A", "B"]),
    "made unique": (",logFC,gene\nRPS21,1,RPS2\nHLA.A.1,2,HLA-A\n", ["RPS2", "HLA-A"]),
    "real row names": (",logFC,gene\n1_at,1,A\n2_at,2,B\n", ["1_at", "2_at"]),
    "large numbers": (",logFC,symbol\n7892501,1,A\n7892504,2,B\n", ["7892501", "7892504"]),
    "Entrez row names": (",logFC,title\n7157,1,a b\n207,2,c d\n", ["7157", "207"]),
    "values first": ("logFC,gene\n1,A\n2,B\n", ["A", "B"]),
    "scanpy": (",group,names,logfoldchanges\n0,T,A,1\n5,T,B,2\n", ["A", "B"]),
}


@pytest.mark.parametrize(("text", "ids"), TABLES.values(), ids=TABLES)
def test_lists_and_results_find_the_same_ids(write, text, ids):
    assert read_ids(write(text)) == list(read_results(write(text)).index) == ids


@given(st.lists(st.integers(0, 500), min_size=2, max_size=8, unique=True), st.integers(0, 2))
def test_the_row_numbers_of_any_filter_or_sort_are_not_ids(rows, place):
    frame = pd.DataFrame({"logFC": 0.5, "padj": 0.1}, rows)
    frame.insert(place, "entrez", [row + 7 for row in rows])
    assert find_ids(parse_table(frame.to_csv(), "t")) == place + 1


def test_doubtful_ids_are_refused_until_they_are_stated(write):
    path = write(",Assay,logFC\n3,IL6,1\n8,TNF,2\n")
    with pytest.raises(InputError, match="`id_column=1` or `id_column='Assay'`"):
        read_ids(path)
    assert [read_ids(path, id_column=c) for c in ("1", "assay")] == [["3", "8"], ["IL6", "TNF"]]
    with pytest.raises(InputError) as error:
        read_ids(path, background=True)
    assert not error.value.parameters


@pytest.mark.parametrize(
    "text",
    [
        '"x"\n"A"\n"B"\n',
        '"x"\n"1" "A"\n"2" "B"\n',
        ",0\n3,A\n9,B\n",
        "1\tA\n2\tB\n",
        "A B",
        "A\t1\nB\t2\n",
        "gene logFC\nA 1\nB 2\n",
        "Details,Details\ngene,logFC\nA,1\nB,2\n",
        "Details,Values\ngene,score\nA,1\nB,2\n",
        "Study:,liver\nExported,2024\ngene,side\nA,up\nB,down\n",
        "Genes,Genes\nsymbol,side\nA,up\nB,down\n",
        "Liver\nup in tumours\ngene\nA\nB\n",
        ",kind\nA,miRNA\nB,kinase\n",
        "A,protein\nB,protein\n",
        "```\nA\nB\n```\n",
        "ID,Symbol\n1,A\n2,B\n",
        "ensembl_gene_id,hgnc_symbol\nE1,A\nE2,B\n",
        "Gene name,Symbol\na kinase,A\na receptor,B\n",
    ],
)
def test_more_forms_of_list(write, text):
    assert read_ids(write(text)) == ["A", "B"]


def test_the_rows_of_a_list_can_be_chosen(write):
    path = write("gene,pct.1,avg_log2FC,p_val,cluster\nA,1,1,0.01,0\nB,1,2,NA,1\nC,1,2,0.02,1\n")
    with pytest.raises(InputError, match="several contrasts"):
        read_ids(path)
    assert read_ids(path, where=["cluster=1", "p_val<0.05"]) == ["C"]
    assert read_ids(path, background=True) == ["A", "B", "C"]
    assert read_ids(write("gene,side\nA,up\nB,Up\nC,down\n"), where="side=up") == ["A", "B"]
    assert read_ids(write("gene,logFC,FDR\n")) == []


AWKWARD = [
    "gene",
    "x",
    "ID",
    "Total",
    "#1",
    "a,b",
    "a;=b",
    "!Series_x",
    "sep=;",
    "NA",
    '{"a":',
    "1",
]
NAMES = st.sampled_from(AWKWARD) | st.text(min_size=1) | st.text('a"\\,\t\n\r =-#', min_size=1)


@given(st.lists(NAMES, max_size=7), st.none() | st.lists(NAMES, min_size=1, max_size=2))
@example(["one id"], None)
@example(["a,b"], None)
@example(["\udce9"], None)
def test_our_lists_read_back_any_name_and_hold_no_formula(write, names, samples):
    text = list_text(names, samples and {CHOSEN_WITH: samples})
    path = write(text)
    assert read_list(path) == read_ids(path) == names
    assert recorded_texts(path, CHOSEN_WITH) == samples
    for separator in ",;\t":
        cells = (cell for row in csv.reader(text.split("\n"), delimiter=separator) for cell in row)
        assert not any(cell.lstrip(' "').startswith(tuple("=+-@")) for cell in cells)


def test_a_list_of_the_first_release_keeps_every_name(write):
    assert read_ids(write('# chosen with samples: ["s"]\n"ID"\n"#2"\n"a""b"\n')) == [
        "ID",
        "#2",
        'a"b',
    ]


@pytest.mark.parametrize(
    "text",
    [
        "HGNC ID\tApproved Symbol\tApproved Name\tEntrez Gene ID\nHGNC:1\tTP53\tp 53\t7157\n",
        "Gene stable ID,Gene name,NCBI gene (formerly Entrezgene) ID\nE1,TP53,7157.0\n",
        "ID\tGENE\tGENE_SYMBOL\tGENE_NAME\n1\t7157\tTP53\tp 53\n",
        f",gene_id,gene_name,entrezgene_id\n4,{TP53},TP53,7157\n",
        "#tax_id\tGeneID\tSymbol\n9606\t7157\tTP53\n",
    ],
    ids=["HGNC", "BioMart", "Agilent", "GTF", "NCBI"],
)
def test_the_usual_tables_pair_symbols_with_entrez_ids(write, text):
    annotation = read_annotation(write(text))
    assert annotation.translate(["7157.0"]) == {"7157.0": ("TP53",)}
    assert annotation.translate(["tp53"], "entrez") == {"tp53": ("7157",)}


def family(**platforms):
    return "^SERIES = GSE1\n" + "".join(
        f"^PLATFORM = {name}\n!platform_table_begin\nID\tSymbol\n"
        + "".join(f"{probe}\t{gene}\n" for probe, gene in genes.items())
        + "!platform_table_end\n"
        for name, genes in platforms.items()
    )


def test_the_platform_that_matches_is_used(write):
    text = family(GPL1={1: "A", 2: "B", 3: "C"}, GPL2={2: "X", 3: "Y", 4: "Z"})
    annotation = read_annotation(write(text))
    assert annotation.translate(["2", "4"]) == {"2": ("X",), "4": ("Z",)}
    assert annotation.translate(["1", "2"]) == {"1": ("A",), "2": ("B",)}
    with pytest.raises(InputError, match=r"several platforms .*GPL1, GPL2"):
        annotation.translate(["2", "3"])


def test_a_stray_quote_in_a_platform_loses_no_probe(write):
    annotation = read_annotation(write(family(GPL1={1: '"A', 2: "B", 3: 'C"'})))
    assert annotation.table["symbol"].tolist() == [("A",), ("B",), ("C",)]


def test_symbols_of_several_species_are_refused(write):
    annotation = read_annotation(write("tax_id,GeneID,Symbol\n9606,4609,MYC\n10090,17869,Myc\n"))
    assert annotation.translate(["17869"]) == {"17869": ("Myc",)}
    with pytest.raises(InputError, match="several species"):
        annotation.translate(["MYC"], "entrez")


def test_floats_and_versions_match_either_way():
    assert genes_of(["7157.0", "207"], None, ["7157", "207"], "sets") == [("7157",), ("207",)]
    assert genes_of([f"{TP53}.18", MYC], None, [TP53, f"{MYC}.2"], "s") == [(TP53,), (f"{MYC}.2",)]
    assert genes_of(["AC0001.1", "A"], None, ["AC0001", "A"], "sets")[0] == ("AC0001.1",)


def test_an_annotation_translates_any_of_its_ids():
    table = {"probe": ["1_at", "2_at"], "symbol": ["TP53", "MYC"], "ensembl_gene_id": [TP53, MYC]}
    annotation = read_annotation(pd.DataFrame(table))
    assert genes_of([f"{MYC}.3"], annotation, ["MYC"], "sets") == [("MYC",)]
    assert genes_of(["1_at"], annotation, [TP53], "sets") == [(TP53,)]
    with pytest.raises(InputError, match="add a column of Entrez ids") as error:
        genes_of(["1_at"], annotation, ["7157"], "sets")
    assert not error.value.parameters


def test_strings_own_table_names_its_proteins(write):
    info = write("#string_protein_id\tpreferred_name\tprotein_size\n9.P1\tB\t5\n9.P2\tA\t7\n", "i")
    links = write("protein1 protein2 combined_score\n9.P1 9.P2 900\n")
    edges, _ = as_network(links, annotation=read_annotation(info))
    assert edges.to_numpy().tolist() == [["A", "B", 0.9]]


def test_features_are_found_on_another_platform(caplog):
    rows = [
        ("1", "AURKA", "6790", "STK15|BTAK", "STK6"),
        ("2", "AURKA", "6790", "STK15|BTAK", "STK6"),
        ("3", "AREG", "374", "AR|SHARED|LAMB2", ""),
        ("4", "ESR1", "2099", "SHARED|OTHER", ""),
        ("5", "OTHER", "1", "", ""),
    ]
    headings = ["probe", "symbol", "entrez", "synonyms", "Previous symbols"]
    new = read_annotation(pd.DataFrame(rows, columns=headings))
    expected = [
        (Feature("a", ["STK15"]), 1),  # A synonym, and the brighter probe.
        (Feature("STK6"), 1),
        (Feature("a", ["OLD"], ["6790"]), 1),
        (Feature("a", ["NEWER"], former=["ESR1"]), 3),
        (Feature("1", ["AURKA"]), 0),
        (Feature("1", ["ESR1"]), 3),  # The same number is another probe here.
        (Feature("a", ["SHARED"]), None),
        (Feature("a", ["AR"]), None),
        (Feature("a", ["LAMB2"], ["3913"]), None),  # The synonym of a different gene.
        (Feature("a", ["OTHER"]), None),  # A gene in its own right, though not measured.
    ]
    wanted, found = zip(*expected, strict=True)
    assert FeatureFinder([*"1234"], new, [1, 5, 2, 2]).find_all(wanted) == list(found)
    assert "STK15 as AURKA" in caplog.text
    assert FeatureFinder(["2099.0", "stk15"], None).find_all(describe(["2", "4"], new)) == [1, 0]
