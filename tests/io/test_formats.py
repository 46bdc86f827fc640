"""GEO, GCT and AnnData."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from mstknn import InputError
from mstknn.io import load
from mstknn.study.loading import read_study

SERIES = """\
!Series_title\t"A study, in brief"
!Series_supplementary_file\t"https://example.org/counts.tar"

!Sample_title\t"one"\t"two"\t"three"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"female"\t"male"\t"male"
!Sample_characteristics_ch1\t"age: 71"\t"stage: II"\t"age: 80.5"
!Sample_characteristics_ch1\t"stage: I"\t""\t"stage: NA"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"007"\t1.5\tnull\t3
!series_matrix_table_end
"""
GDS = """\
^DATASET = GDS1
^SUBSET = GDS1_1
!subset_description = control
!subset_sample_id = GSM3,GSM1
!subset_type = disease state
^SUBSET = GDS1_2
!subset_description = case
!subset_sample_id = GSM2
!subset_type = disease state
^DATASET = GDS1
#ID_REF = Platform reference identifier
!dataset_table_begin
ID_REF\tIDENTIFIER\tGSM1\tGSM2\tGSM3
p1\tTP53\t1\t2\t3
!dataset_table_end
"""
GCT = "#1.2\n2\t3\nName\tDescription\tA\tB\tC\ng1\t11\t1\t2\t3\ng2\t12\t4\t5\t6\n"


def test_series_characteristics_are_typed_and_filed_by_name(write):
    study = read_study(write(SERIES))
    np.testing.assert_array_equal(study.expression.loc["007"], [1.5, np.nan, 3])
    np.testing.assert_array_equal(study.samples["age"], [71, np.nan, 80.5])
    assert study.samples["stage"].fillna("?").tolist() == ["I", "II", "?"]
    assert study.samples["characteristic_1"].tolist() == ["female", "male", "male"]


@pytest.mark.parametrize("odd", ["5'10\"", '"a" b', "a\rb", "a\nb", "a\tb", "5 µg", 'a,"b'])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_odd_cell_shifts_no_other_samples_values(write, odd, encoding):
    text = SERIES.replace("stage: II", f"stage: {odd}").replace('"one"', f'"{odd}"')
    samples = read_study(write(text.encode(encoding))).samples
    np.testing.assert_array_equal(samples["age"], [71, np.nan, 80.5])
    assert samples["stage"]["GSM2"].split() == odd.split()
    assert samples["title"].tolist()[1:] == ["two", "three"]


def test_a_family_file_gives_the_platform_of_the_matrix(write):
    family = "^DATABASE = GeoMiame\n" + "".join(
        f"^PLATFORM = GPL{n}\n!platform_table_begin\nID\tGene Symbol\n{row}\n!platform_table_end\n"
        for n, row in enumerate(["p1\tA", "007\tB"], 1)
    )
    series = write(SERIES.replace("null", "2"))
    assert load(series, annotation=write(family, "family.soft")).feature_names == ["B.007"]


def test_gct_13_writes_a_number_for_what_is_missing(write):
    text = "#1.3\n1\t3\t1\t2\nid\tlocus\tA\tB\tC\nage\tna\t7\t-666\t9\n"
    study = read_study(write(text + "drug\tna\t-666\tx\ty\ng1\t-666\t1\t2\t-666\n"))
    gaps = [
        table.isna().to_numpy().tolist()
        for table in (study.expression, study.genes, study.samples.T)
    ]
    assert gaps == [[[0, 0, 1]], [[1]], [[0, 1, 0], [1, 0, 0]]]


def test_series_that_is_empty_or_cut_short(write):
    with pytest.raises(InputError, match=r"supplementary files.*counts\.tar"):
        read_study(write(SERIES.replace('"007"\t1.5\tnull\t3\n', "")))
    with pytest.raises(InputError, match="stops in the middle"):
        read_study(write(SERIES[:-30]))


def test_gds_subsets_become_columns(write):
    study = read_study(write(GDS))
    assert study.samples["disease state"].tolist() == ["control", "case", "control"]
    assert study.genes.to_dict() == {"IDENTIFIER": {"p1": "TP53"}}
    assert load(study, markers="Disease State").markers["disease state"].tolist() == [0, 1, 0]


@pytest.mark.parametrize("labels", ["0 1 0", "ALL AML ALL", "x y x"])
def test_gct_with_cls(write, labels):
    study = read_study(write(GCT), write(f"3 2 1\n# ALL AML\n{labels}\n", "a.cls"))
    assert study.expression.to_numpy().tolist() == [[1, 2, 3], [4, 5, 6]]
    assert study.samples.to_dict() == {"class": {"A": "ALL", "B": "AML", "C": "ALL"}}


def test_labels_that_programs_read_in_opposite_ways_are_refused(write):
    with pytest.raises(InputError, match=r"first appear as 1, 0.*Write the names"):
        read_study(write(GCT), write("3 2 1\n# ALL AML\n1 0 1\n", "a.cls"))


def test_gct_13_keeps_numbers_that_only_look_like_its_gap(write):
    text = "#1.3\n1\t3\t0\t0\nid\tA\tB\tC\ng-666\t-666.5\t-6660\t-666.0\n"
    values = read_study(write(text)).expression.loc["g-666"]
    np.testing.assert_array_equal(values, [-666.5, -6660, np.nan])


def test_gct_13_and_numeric_cls(write):
    text = "#1.3\n1\t3\t1\t1\nid\tlocus\tA\tB\tC\nage\tna\t7\t8\t9\ng1\t11\t1\t2\t3\n"
    study = read_study(write(text), write("#numeric\n#dose\n0.5 1 2\n", "a.cls"))
    assert study.expression.to_numpy().tolist() == [[1, 2, 3]]
    assert study.samples.to_dict("list") == {"age": [7, 8, 9], "dose": [0.5, 1, 2]}


def test_gct_and_cls_of_the_wrong_size(write):
    with pytest.raises(InputError, match="announces 5 rows"):
        read_study(write(GCT.replace("2\t3\nName", "5\t3\nName")))
    with pytest.raises(InputError, match="2 labels for 3 samples"):
        read_study(write(GCT), write("2 2 1\n# a b\n0 1\n", "a.cls"))


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_matrix])
def test_anndata_is_samples_by_features(tmp_path, layout):
    values = np.arange(6.0).reshape(3, 2)
    obs = pd.DataFrame(
        {"sex": pd.Categorical(pd.Index([*"MFM"], dtype=object))}, pd.Index([*"abc"], dtype=object)
    )
    study = anndata.AnnData(
        layout(values), obs, pd.DataFrame(index=pd.Index([*"xy"], dtype=object))
    )
    study.write_h5ad(tmp_path / "a.h5ad")
    for given in (study, tmp_path / "a.h5ad"):
        dataset = load(given, markers="sex")
        assert (dataset.feature_names, dataset.sample_ids) == ([*"xy"], [*"abc"])
        assert dataset.rows.read(0, 2).tolist() == values.T.tolist()
        assert dataset.markers["sex"].tolist() == [1, 0, 1]
