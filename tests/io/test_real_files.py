"""Published files, with shapes and values read off them by other tools."""

import pytest

from mstknn import InputError
from mstknn.io import (
    load,
    read_annotation,
    read_gene_sets,
    read_network,
    read_ontology,
    read_results,
)
from mstknn.study.loading import read_study


@pytest.mark.parametrize(
    ("name", "shape", "row", "column", "value"),
    [
        ("formats/GSE7621_series_matrix.txt.gz", (54339, 25), "1053_at", "GSM184355", 69.37),
        ("formats/GDS956.soft.gz", (8799, 15), "Z96106_at", "GSM19329", 71.0946),
        ("formats/Leukemia_hgu95av2.gct.gz", (12564, 48), "AFFX-MurIL2_at", "ALL_1", -161.8),
        ("oracle/yeast.csv.gz", (2467, 79), "YOR357C", "alpha_7", -0.38),
    ],
)
def test_studies(data, name, shape, row, column, value):
    expression = read_study(data / name).expression
    assert (expression.shape, expression.loc[row, column]) == (shape, value)


def test_classes(data):
    folder = data / "formats"
    leukemia = load(folder / "Leukemia_hgu95av2.gct.gz", folder / "Leukemia.cls", markers="class")
    assert leukemia.markers["class"].tolist() == [0] * 24 + [1] * 24
    assert load(folder / "GDS956.soft.gz", markers="tissue").markers["tissue"].sum() == 7


def test_rna_seq_series_points_to_its_counts(data):
    with pytest.raises(InputError, match=r"counts are in the series' supplementary files.*RAW"):
        read_study(data / "formats/GSE201926_series_matrix.txt.gz")


def test_a_bad_sample_is_named_with_the_ways_on(data, caplog):
    with pytest.raises(InputError, match=r"X54 \(43.8%\).*sample!=X54.*drop.*impute"):
        load(data / "breast/vantveer97_expr.tsv.gz")
    assert "293 rows with no value at all" in caplog.text


def test_platform(data):
    platform = read_annotation(data / "annotation/GPL96.txt.gz")
    assert (len(platform.table), len(platform.controls())) == (22283, 68)
    assert platform.translate(["1598_g_at"]) == {"1598_g_at": ("GAS6", "LOC100133684")}
    folder = data / "alzheimer"
    dataset = load(
        folder / "GSE1297.tsv.gz",
        folder / "GSE1297.samples.tsv",
        markers="mmse",
        annotation=platform,
        features=["TTN"],
    )
    assert len(dataset.sample_ids) == 16
    assert "TTN.208195_at" in dataset.feature_names


def test_mapping_table(data):
    mapping = read_annotation(data / "annotation/human_entrez_symbol.tsv.gz")
    assert len(mapping.table) == 77614
    assert mapping.translate(["TP53"], "entrez") == {"TP53": ("7157",)}
    assert mapping.translate(["1", "2"]) == {"1": ("A1BG",), "2": ("A2M",)}


@pytest.mark.parametrize(
    ("name", "count", "gene"),
    [
        ("genesets/ReactomePathways.gmt.gz", 2504, "BANF1"),
        ("genesets/c2.cp.kegg.v7.5.1.symbols.gmt", 186, "ALG13"),
        ("genesets/enrichr.GO_Biological_Process_2021.gmt.gz", 6036, "SDF2L1"),
        ("genesets/wikipathways-20180810-gmt-Homo_sapiens.gmt", 462, "4690"),
        ("ontology/goa_yeast.gaf.gz", 93, "YAL019W-A"),
    ],
)
def test_gene_sets(data, name, count, gene):
    sets = list(read_gene_sets(data / name).genes.values())
    assert len(sets) == count
    assert gene in sets[0]


def test_ontologies(data):
    folder = data / "ontology"
    slim = read_ontology(folder / "goslim_generic.obo.gz")
    assert len(slim.names) == 149
    assert slim.parents["GO:0000228"] == {"GO:0005694", "GO:0005634"}

    direct = read_gene_sets(folder / "human_gene2go_bp.tsv.gz")
    full = read_ontology(folder / "go_bp_parents.tsv.gz", folder / "go_bp_terms.tsv.gz")
    assert (len(direct.genes), len(full.names)) == (12579, 28140)
    assert full.parents["GO:0000001"] == {"GO:0048308", "GO:0048311"}
    sets = full.propagate(direct)
    assert sets.genes["GO:0008150"] == set().union(*direct.genes.values())
    assert sets.descriptions["GO:0008150"] == "biological_process"


@pytest.mark.parametrize(
    ("name", "count", "edge"),
    [
        ("formats/BIOGRID-ORGANISM-Cavia_porcellus-3.4.128.tab2.txt.gz", 2, ["Cbl", "Syk", -1]),
        ("formats/galFiltered.sif", 358, ["YGL122C", "YKR026C", -1]),
        ("formats/string_interactions_2026.tsv", 120, ["ACHE", "APP", 0.937]),
        (
            "formats/string_links_detailed_mouse.txt",
            18,
            ["10090.ENSMUSP00000000001", "10090.ENSMUSP00000020316", 0.183],
        ),
        ("ppi/chuang2007_ppi.sif.gz", 57228, ["164", "8906", -1]),
        ("ppi/hprd_symbols.tsv.gz", 36867, ["CHRNA1", "ITGA7", -1]),
    ],
)
def test_networks(data, name, count, edge):
    edges = read_network(data / name).fillna(-1).to_numpy().tolist()
    assert len(edges) == count
    assert edge in edges


def test_deseq2(data):
    results = read_results(data / "formats/deseq2_pasilla_results.csv.gz")
    assert len(results) == 11577
    assert results.loc["FBgn0039155", ["log2fc", "p"]].tolist() == [
        4.58947409897387,
        1.1991081242125e-182,
    ]
