"""Exports of other instruments give the clean matrix, or a refusal whose remedy gives it."""

import ast
import re
import shlex

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from mstknn import InputError, read_study
from mstknn._support.messages import for_shell
from mstknn.io import load, read_network
from mstknn.io.text.tables import read_table

NAMES = {
    "numbered": [f"S{number}" for number in range(1, 9)],
    "groups": [f"{group}_{number}" for group in ("wt", "mutant") for number in range(1, 5)],
    "files": [f"run{number:02}.mzML Peak area" for number in range(8)],
    "words": ["liver", "lung", "heart", "brain", "skin", "gut", "bone", "start"],
}


def intensities(names, height=60, seed=0, row_spread=1.5):
    random = np.random.default_rng(seed)
    logs = random.normal(9, row_spread, (height, 1)) + random.normal(0, 0.5, (height, len(names)))
    ids = pd.Index([f"f{row}" for row in range(height)], name="id")
    return pd.DataFrame(np.exp(logs).round(2), ids, names)


def counts(names, **options):
    return intensities(names, **options).floordiv(50).astype(int)


def described(matrix, kind):
    """A column that says something of each row, and is no sample."""
    random, height = np.random.default_rng(1), len(matrix)
    return {
        "row retention time": random.uniform(0.5, 20, height).round(2),
        "m/z": np.sort(random.uniform(80, 1200, height)).round(4),
        "Unique peptides": np.log2(matrix.median(axis=1) + 2).astype(int),
        "num_taxa": random.integers(1, 12, height),
        "MS2": random.integers(0, 5, height),
        "size (bp)": random.integers(300, 9000, height),
    }[kind]


def following_advice(path):
    with pytest.raises(InputError) as refusal:
        read_study(path)
    name, value = re.search(r"`(\w+)=(.+?)`", str(refusal.value)).groups()
    return str(refusal.value), read_study(path, **{name: ast.literal_eval(value)}).expression


@pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)
@pytest.mark.parametrize("make", [intensities, counts])
@pytest.mark.parametrize(
    "kind", ["row retention time", "m/z", "Unique peptides", "num_taxa", "MS2", "size (bp)"]
)
def test_a_column_that_describes_the_rows_is_never_a_sample(write, names, make, kind):
    table = (clean := make(names)).copy()
    table.insert(len(kind) % 8, kind, described(clean, kind))
    message, matrix = following_advice(write(table.to_csv()))
    assert kind in message
    assert matrix.equals(clean.astype(float))


@pytest.mark.parametrize(("height", "row_spread"), [(4, 1), (12, 0), (200, 0)])
def test_several_such_columns_may_outnumber_the_samples(write, height, row_spread):
    clean = intensities(["ko15", "ko16", "wt15"], height, row_spread=row_spread)
    times, masses = described(clean, "row retention time"), described(clean, "m/z")
    table = clean.assign(mzmin=masses, mzmax=masses + 0.1, rtmin=times, rtmax=times + 1, npeaks=3)
    assert following_advice(write(table.to_csv()))[1].equals(clean)


def test_a_second_measure_of_each_sample_is_refused(write):
    clean = intensities([f"Abundance {name}" for name in NAMES["numbered"]])
    peptides = np.log(clean).astype(int).rename(columns=lambda name: f"Peptides {name[-2:]}")
    assert following_advice(write(peptides.join(clean).to_csv()))[1].equals(clean)


@settings(max_examples=20)
@given(st.sampled_from(list(NAMES.values())), st.integers(3, 300), st.integers(0, 999))
def test_samples_of_uneven_depth_under_any_names_are_all_kept(names, height, seed):
    depths = np.random.default_rng(seed).uniform(0.3, 3, 9)
    matrix = (intensities([*names, "pool"], height, seed) * depths / 50).astype(int)
    assert list(read_study(matrix).expression) == [*names, "pool"]


def test_a_poor_sample_among_its_like_is_kept():
    matrix = intensities(NAMES["numbered"]).assign(S9=np.random.default_rng(0).random(60))
    assert list(read_study(matrix).expression) == list(matrix)


@pytest.mark.parametrize("make", [intensities, counts])
@pytest.mark.parametrize("names", [["start", "end"], ["Start", "d1", "d2", "End"]])
def test_start_and_end_are_samples_unless_they_are_positions(write, make, names):
    assert list(read_study(write(make(names).to_csv())).expression) == names
    starts = np.random.default_rng(0).integers(1e5, 1e8, 60)
    table = make(NAMES["numbered"]).assign(Start=starts, End=starts + 900)
    for positions in table, table.assign(Chr="chr1", Start=range(60), End=range(9, 69)):
        assert list(read_study(write(positions.to_csv())).expression) == NAMES["numbered"]


def test_the_count_of_taxa_is_no_taxon(write):
    taxa = counts(NAMES["numbered"]).T.rename_axis("Group").reset_index()
    taxa.insert(0, "label", 0.03)
    taxa.insert(2, "numOtus", 60)
    study = read_study(write(taxa.to_csv(index=False)), transpose=True)
    assert study.expression.equals(counts(NAMES["numbered"]).rename_axis(None).astype(float))


@pytest.mark.parametrize("cell", ["< LOD", "<0.5", "<0,5 ng/mL", "BLQ", "bdl", "≤LLOQ"])
@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("scale", [np.asarray, np.log2, lambda values: np.log2(values) - 13])
def test_cells_beyond_a_limit_rank_beyond_all_measured_ones(write, cell, turned, scale):
    clean = intensities(NAMES["numbered"], 12).apply(scale)
    ranks = clean.rank(axis=1)
    is_low = ranks.le(np.arange(12) % 7, axis=0)  # Up to six cells of eight.
    table = clean.astype(object).mask(is_low, cell).mask(ranks == 8, ">ULOQ")
    read = read_study(write((table.T if turned else table).to_csv()), transpose=turned).expression
    is_measured = (~is_low & (ranks < 8)).to_numpy()
    np.testing.assert_array_equal(read.to_numpy()[is_measured], clean.to_numpy()[is_measured])
    np.testing.assert_array_equal(read.rank(axis=1, method="max").mask(is_low), ranks.mask(is_low))
    assert (read > 0).all(axis=None) or (clean <= 0).any(axis=None)


def test_an_unknown_word_among_values_names_both_remedies(write):
    with pytest.raises(InputError, match=r"'ND'.*write NA.*or <LOD"):
        read_study(write("id,a,b,c\nx,1,ND,3\ny,4,5,6\nz,7,8,9\n"))


@pytest.mark.parametrize(
    ("name", "cells", "place"),
    [
        ("Class", ["Healthy", "Cancer"], 0),
        ("Factor 1", ["24h", "48h"], 0),
        ("Label", [0, 1], 0),
        ("Responder", [1, 2], 0),
        ("group", [0, 1], 60),
    ],
)
def test_a_row_of_classes_becomes_a_column_of_the_samples(write, name, cells, place):
    clean = intensities(NAMES["numbered"])
    row = pd.DataFrame([cells * 4], [name], clean.columns, dtype=object)
    study = read_study(write(pd.concat([clean[:place], row, clean[place:]]).to_csv()))
    assert study.expression.equals(clean)
    assert study.samples[name].tolist() == cells * 4


def test_a_rare_gene_in_the_first_row_is_no_row_of_classes(write):
    matrix = counts(NAMES["numbered"]).rename({"f0": "XIST"})
    matrix.iloc[0], matrix.iloc[30] = [0, 1] * 4, 0
    assert len(read_study(write(matrix.to_csv())).expression) == 60


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("place", range(4))
def test_a_line_break_in_a_heading_moves_no_column(write, separator, place):
    names = [f"S{number}\nday 1" if number == place else f"S{number}" for number in range(4)]
    samples = pd.DataFrame({"age": [5, 6, 7, 8]}, names)
    path = write(intensities(names).to_csv(sep=separator))
    study = read_study(path, write(samples.to_csv(sep=separator), "samples.txt"))
    assert list(study.expression) == [name.replace("\n", " ") for name in names]
    np.testing.assert_array_equal(study.expression, intensities(names))
    assert study.samples["age"].tolist() == [5, 6, 7, 8]


def test_a_header_that_lost_a_name_is_refused(write):
    with pytest.raises(InputError, match="one name short"):
        read_study(write(intensities([*"ABCD"]).to_csv().replace(",D", "")))


@pytest.mark.parametrize("corner", ["#SampleID", "#Sample ID", '"#OTU ID"'])
@pytest.mark.parametrize("days", [("105", "70"), ("late", "early")])
def test_lines_that_describe_the_columns_may_follow_a_commented_header(write, corner, days):
    text = f"Study\n# by me\n{corner}\tsite\tdays\n#q2:types\tcategorical\tnumeric\n#a remark\n"
    cells = read_table(write(text + f"L01\tgut\t{days[0]}\nL02\tskin\t{days[1]}\n")).cells
    assert cells.set_index(cells.columns[0]).loc["L01"].to_dict() == {
        "site": "gut",
        "days": days[0],
    }


def test_a_remedy_with_a_windows_path_works_as_printed(write):
    matrix = intensities([rf"D:\raw\test\2024_run{number}.d" for number in range(6)])
    matrix.iloc[:40, 3] = np.nan
    with pytest.raises(InputError) as refusal:
        load(path := write(matrix.to_csv()))
    _, where = shlex.split(re.search("--where '.*?'", for_shell(str(refusal.value)))[0])
    assert load(path, where=where).sample_ids == list(matrix.dropna(axis=1))


@pytest.mark.parametrize(
    "line",
    [
        "{0}\t10{2}\t{1}\t10{3}\tassay",
        "{0}\tP{2}\t{1}\tP{3}",
        "{0}\tBinds\t{1}\t0.5",
        "{0}\tP{2}\t{1}",
    ],
)
def test_unnamed_columns_of_edges_are_not_guessed(write, line):
    edges = [("A", "B", 1, 2), ("A", "D", 1, 4), ("B", "C", 2, 3)]
    text = "".join(line.format(*edge) + "\n" for edge in edges)
    with pytest.raises(InputError, match="call those two source and target"):
        read_network(write(text))
    header = "\t".join(["source", "x", "target", "y", "z"][: line.count("\t") + 1])
    network = read_network(write(f"{header}\n{text}"))
    assert network[["a", "b"]].to_numpy().tolist() == [list(edge[:2]) for edge in edges]


@pytest.mark.parametrize("header", ["", "source,target,x,y\n"])
def test_the_first_edge_is_not_lost_to_nodes_that_look_like_headings(write, header):
    assert len(read_network(write(header + "gene1,gene2,x,1\ngene2,gene3,y,1\n"))) == 2


@pytest.mark.parametrize("layout", [np.float16, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
def test_half_precision_and_backed_matrices(tmp_path, layout):
    values = np.random.default_rng(0).poisson(2, (9, 5)).astype(np.float32)
    anndata.AnnData(layout(values)).write_h5ad(path := tmp_path / "a.h5ad")
    backed = anndata.read_h5ad(path, backed="r")
    for matrix, expected in (path, values.T), (backed, values.T), (backed.X, values):
        np.testing.assert_array_equal(read_study(matrix).expression, expected)
    np.testing.assert_array_equal(read_study(backed[2:]).expression, values[2:].T)
