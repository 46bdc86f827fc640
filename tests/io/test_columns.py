"""What the user states decides which columns are samples, and what is ambiguous is refused."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

from mstknn import InputError
from mstknn.io import load
from mstknn.signatures import load_cohort
from mstknn.study.loading import load_study, read_study
from mstknn.study.settings import LoadSettings

IDS = [f"S0{number}" for number in range(1, 7)]
GENES = [f"g{row}" for row in range(20)]
VALUES = np.random.default_rng(0).lognormal(6, 1, (20, 6)).round(1)
MATRIX = pd.DataFrame(VALUES, pd.Index(GENES, name="gene"), IDS)
SAMPLES = pd.DataFrame(
    {"score": [1.5, 7, 2, 9, 4, 11], "status": [0, 1] * 3}, pd.Index(IDS, name="id")
)
LONG = MATRIX.rename_axis(columns="sample").stack().rename("value").reset_index()


def values_of(dataset):
    return dataset.rows.read(0, dataset.rows.shape[0]).tolist()


def paired(signal, other):
    """Each sample's values, and beside them another measure."""
    columns = [
        column
        for id_ in IDS
        for column in (
            MATRIX[id_].rename(signal.format(id_)),
            (1 / MATRIX[id_]).rename(other.format(id_)),
        )
    ]
    return pd.concat(columns, axis=1)


def following_advice(path, samples=None):
    """Loads with the first option that the refusal names."""
    with pytest.raises(InputError) as refusal:
        load(path, samples)
    name, value = re.search(r"`(\w+)=(.+?)`", str(refusal.value)).groups()
    return load(path, samples, **{name: ast.literal_eval(value)})


@pytest.mark.parametrize(
    "table",
    [
        paired("{}.AVG_Signal", "{}.Detection Pval"),
        paired("{}", "Detection Pval"),
        paired("{}_count", "{}_FPKM"),
        MATRIX.assign(log2FoldChange=0.5, padj=0.1),
        MATRIX.assign(mean_control=3.5),
    ],
)
def test_statistics_among_the_samples_are_refused_with_a_pattern_that_works(write, table):
    for given in table, write(table.to_csv()):
        assert values_of(following_advice(given)) == VALUES.tolist()


def test_a_matrix_of_one_statistic_is_a_matrix():
    assert load(MATRIX.add_prefix("logFC_")).rows.shape == (20, 6)


def test_the_star_of_a_pattern_may_stand_for_the_listed_ids(write):
    dataset = following_advice(
        write(paired("{}.AVG_Signal", "{}.Detection Pval").to_csv()), SAMPLES
    )
    assert (dataset.sample_ids, values_of(dataset)) == (IDS, VALUES.tolist())


def test_only_listed_columns_are_read_and_the_others_are_named(write, caplog):
    table = paired("{}", "Detection Pval").assign(S07=1.5, peptides=["28;1;1"] + ["3"] * 19)
    for given in table, write(table.to_csv(sep="\t")):
        dataset = load(given, SAMPLES[::-1])
        assert (dataset.sample_ids, values_of(dataset)) == (IDS, VALUES.tolist())
    assert "8 columns of table.txt that the sample table does not list: Detection" in caplog.text


def test_only_listed_samples_are_read_in_any_form(write, caplog):
    for given in read_study(MATRIX), write(MATRIX.T.to_csv()):
        assert values_of(load(given, SAMPLES[1:])) == VALUES[:, 1:].tolist()
    assert caplog.text.count("does not list: S01.") == 2
    assert load(read_study(MATRIX), columns=["s01", "*2", "S03"]).sample_ids == IDS[:3]


def test_maxquant_without_decoys_and_contaminants(write, caplog):
    table = paired("LFQ intensity {}", "Peptides {}").rename_axis("Protein IDs")
    table["Q-value"], table["Reverse"] = 0, [""] * 19 + ["+"]
    table["Potential contaminant"] = ["+"] + [""] * 19
    path = write(table.to_csv(sep="\t"))
    for dataset in following_advice(path), load(path, SAMPLES.add_prefix("LFQ intensity ", axis=0)):
        assert values_of(dataset) == VALUES[1:-1].tolist()
    assert "decoy or contaminant: g19, g0" in caplog.text


@pytest.mark.parametrize("name", ["entrez", "Gene Symbol"])
def test_gappy_row_numbers_are_not_ids(write, name):
    ids = [str(7 * row + 3) for row in range(20)] if name == "entrez" else GENES
    table = MATRIX.set_axis(pd.Index(ids, name=name)).reset_index().iloc[[0, 1, 3, 4, 9, 15]]
    for given in table, write(table.to_csv()):
        dataset = load(given)
        assert (dataset.feature_names, dataset.sample_ids) == (list(table[name]), IDS)


STAR = (
    "# gene-model: GENCODE v36\ngene_id\tgene_name\tunstranded\tstranded_first\ttpm_unstranded\n"
    "N_unmapped\t\t9\t9\t\nENSG1.1\tA\t466\t233\t15.03\nENSG2.1\tB\t4\t2\t1.5\n"
)
NO_MATRIX = [
    ("long table", LONG.to_csv(index=False)),
    ("long table", LONG[["sample", "gene", "value"]].assign(LOD=0.3, n=2).to_csv()),
    ("long table", LONG.rename(columns={"sample": "well"}).to_csv(index=False)),
    ("measures of one sample", STAR),
    ("measures of one sample", "Name,Length,TPM,NumReads\nA,900,1.5,7\nB,800,2.5,9\n"),
    ("table of results", "gene,baseMean,log2FoldChange,stat,pvalue\nA,9,1.5,2,0.1\nB,8,2,3,0.2\n"),
    ("Olink", "NPX data;;\nAssay;A;B\nOlinkID;OID1;OID2\n;;\nS01;1.5;2\nS02;3;4\nLOD;1;1\n"),
]


@pytest.mark.parametrize(("message", "text"), NO_MATRIX, ids=lambda text: text[:20])
def test_what_is_no_matrix_is_named(write, message, text):
    with pytest.raises(InputError, match=f"table.txt .*{message}"):
        load(write(text))


def test_a_header_or_ids_that_could_be_counts_must_be_stated(write):
    assert following_advice(write("TP53,5,7,20\nA,1,2,3\nB,4,5,9\n")).sample_ids == ["5", "7", "20"]
    dataset = following_advice(write("wt,ko,a,b\n50,1,2,3\n7,4,5,9\n19,3,1,2\n"))
    assert dataset.feature_names == ["50", "7", "19"]


def test_stated_layout_reaches_every_reader(tmp_path):
    table = MATRIX.assign(symbol=[f"G{row}" for row in range(20)], other=1.5)
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.concat([MATRIX] * 3).to_excel(book, sheet_name="larger")
        table.iloc[:1].add_prefix("old ").to_excel(book, sheet_name="Wanted")
        table.to_excel(book, sheet_name="Wanted", startrow=2)
    layout = {"sheet": "wanted", "header_row": 3, "id_column": "symbol", "columns": "S0*"}
    assert load(path, **layout).feature_names == list(table["symbol"])
    assert read_study(path, **layout).expression.to_numpy().tolist() == VALUES.tolist()
    assert load_cohort(path, SAMPLES, label="status", case=1, **layout).ids == list(table["symbol"])
    with pytest.raises(InputError, match="`sheet` is for a table in a file"):
        load(VALUES, sheet="a")
    with pytest.raises(InputError, match=r"No column .* fits `columns='X.'`"):
        load(MATRIX, columns="X*")


@pytest.mark.parametrize("transform", [None, "cpm"])
def test_a_marker_label_or_covariate_is_never_a_feature(write, transform):
    path = write(pd.concat([SAMPLES, MATRIX.T], axis=1).to_csv())
    expected = values_of(load(MATRIX, transform=transform))
    for options in {"samples": path}, {"transpose": True}, {"samples": SAMPLES}:
        options |= {"transform": transform}
        dataset = load_study(LoadSettings(path, markers="score", **options), ["status"])
        assert (dataset.feature_names, values_of(dataset)) == (GENES, expected)
        assert load_cohort(path, label="status", case=1, subject="score", **options).ids == GENES


def test_a_gene_stays_beside_a_marker_of_its_name_that_was_measured_apart():
    samples = SAMPLES.assign(g0=["neg", "pos"] * 3, g1=SAMPLES["score"], g2=np.log(VALUES[2]))
    assert load(MATRIX, samples, markers="g0,g1,g2").feature_names[:3] == ["g0", "g1", "g3"]
