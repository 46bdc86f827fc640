"""Delimited text and workbooks, as people really save them."""

import bz2
import gzip
import lzma
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstknn import InputError
from mstknn.io.text.cells import typed
from mstknn.io.text.files import read_pieces, read_text
from mstknn.io.text.tables import read_table
from mstknn.study.loading import read_study

CLEAN = "gene\tZoë\tS2\tS3\nNA\t1.5\t2\t-3.25\n007\t4\t0.125\t6\nTP53\t7.5\t8\t900.5\n"
CSV = CLEAN.replace("\t", ",")
VALUES = [[1.5, 2, -3.25], [4, 0.125, 6], [7.5, 8, 900.5]]


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


def with_column(*cells, first=False):
    pairs = zip(cells, CLEAN.splitlines(), strict=True)
    if first:
        return "".join(f"{cell}\t{line}\n" for cell, line in pairs)
    return "".join(line.replace("\t", f"\t{cell}\t", 1) + "\n" for cell, line in pairs)


def assert_clean(study):
    assert list(study.expression.index) == ["NA", "007", "TP53"]
    assert list(study.expression.columns) == ["Zoë", "S2", "S3"]
    assert study.expression.to_numpy().tolist() == VALUES


FORMS = {
    "tabs": CLEAN,
    "commas": CSV,
    "semicolons": CLEAN.replace("\t", ";"),
    "decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(".", ","),
    "aligned by spaces": each_line(lambda line: " " + line.replace("\t", "   ")),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + CSV,
    "Windows-1252": CSV.encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "a row of groups": "Feature,Controls,,Case\n" + CSV,
    "a row of repeated groups": "Feature,Control,Control,Case\n" + CSV,
    "a comment from a spreadsheet": "#batch 2,,,\n" + CSV,
    "quotes": each_line(lambda line: '"' + line.replace("\t", '","') + '"'),
    "spaces around cells": each_line(lambda line: " " + line.replace("\t", " , ") + " "),
    "blank rows": "\n" + each_line(lambda line: line + "\n,,,\n", CSV),
    "trailing separators": each_line(lambda line: line + ",", CSV),
    "trailing separators but for the header": each_line(lambda x: x + "," * ("gene" not in x), CSV),
    "blank first column": each_line(lambda line: "," + line, CSV),
    "R's short header": CLEAN.removeprefix("gene\t"),
    "unnamed id column": CSV.removeprefix("gene"),
    "title": "Zoë's study, second batch\n\n" + CSV,
    "title from a spreadsheet": "Hippocampus,,,\nExported:,today,,\n,,,\n" + CSV,
    "comments": "# a, b, c, d\n" + CSV,
    "commented header": "#" + CLEAN,
    "NumPy's header": "# " + CLEAN,
    "Excel's separator hint": "sep=;\n" + CLEAN.replace("\t", ";"),
    "annotation column": with_column("title", "a kinase; putative", "", "p53"),
    "numeric annotation column": with_column("Entrez ID", "1", "2", "7157"),
    "gene lengths": with_column("Length", "1200", "800", "2500"),
    "row numbers": with_column("", "1", "2", "3", first=True),
    "total row": CLEAN + "Total\t13\t10.125\t903.25\n",
    "HTSeq's summary": CLEAN + "__no_feature\t1\t2\t3\n",
    "typographic minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_usual_forms_give_the_clean_result(write, text):
    assert_clean(read_study(write(text)))


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed(write, suffix, codec):
    packed = codec.compress(CLEAN.encode())
    assert_clean(read_study(write(packed, f"a.tsv.{suffix}")))
    with pytest.raises(InputError, match="cannot be read"):
        read_study(write(packed[:-12], f"cut.tsv.{suffix}"))


def test_workbook_with_a_cover_a_title_and_a_margin(tmp_path):
    frame = pd.DataFrame(VALUES, ["NA", "007", "TP53"], ["Zoë", "S2", "S3"])
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["A study"]}).to_excel(book, sheet_name="Cover")
        frame.to_excel(book, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "Hippocampus"
    assert_clean(read_study(tmp_path / "a.xlsx"))


def test_ids_in_the_last_column(write):
    study = read_study(write("a,b,c,gene\n2.5,2,3,NA\n1.5,5,6,TP53\n"))
    assert study.expression.to_dict("index") == {
        "NA": {"a": 2.5, "b": 2, "c": 3},
        "TP53": {"a": 1.5, "b": 5, "c": 6},
    }


def test_a_first_sample_by_which_the_rows_are_sorted_is_no_column_of_ids(write):
    study = read_study(write("a,b,c,gene\n1.5,2,3,X\n2.5,5,6,Y\n4,1,2,Z\n"))
    assert study.expression["a"].to_dict() == {"X": 1.5, "Y": 2.5, "Z": 4}


@pytest.mark.parametrize("spelling", ["NA", "NaN", "nan", "null", "NULL", "", " n/a ", "#N/A", "-"])
def test_missing_values(write, spelling):
    values = read_study(write(CSV.replace("0.125", spelling))).expression.to_numpy()
    assert np.argwhere(np.isnan(values)).tolist() == [[1, 1]]


def test_protein_groups_do_not_pass_for_columns(write):
    assert list(read_study(write("a,b\nP1;P2,1,2\nP3;P4,3,4\n")).expression.index) == [
        "P1;P2",
        "P3;P4",
    ]


def test_repeated_and_absent_feature_ids(write, caplog):
    study = read_study(write("id,a,b\nX,1,2\nX,3,4\nX#2,5,6\n,7,8\n"))
    assert list(study.expression.index) == ["X", "X#3", "X#2", "row4"]
    assert "Repeated ids" in caplog.text


LONG = "id,a,b\n" + "".join(f"g{row},1,2\n" for row in range(100))
FAULTS = {
    "row 007, column S2: 'low' is not": CSV.replace("0.125", "low"),
    "column b: '5%'": "id,a,b\nx,1,5%\ny,2,6%\n",
    "'1,234'.*thousands": "id\ta\tb\nx\t1,234\t5\ny\t2\t6\n",
    "'1.234'.*thousands": "id;a;b\nx;1.234;5\ny;2;6\n",
    "'1.200' is ambiguous": "id\ta\tb\nx\t950\t5\ny\t1.200\t6\n",
    "'1,234' is ambiguous": "id;a;b\nx;1,234;5\ny;87;6\n",
    "row z, column a: '15.300' is ambiguous": LONG + "z,15.300,3\n",
    "is JSON": '{\n  "format_version" : "1.0",\n  "elements" : {}\n}',
    "is a web page": "<!DOCTYPE html>\n<html>,\n",
    "is a Matrix Market": "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n",
    "is compressed": gzip.compress(CLEAN.encode()),
    "Sample ids repeat.*S2": CSV.replace("S3", "S2"),
    "Sample 2 .* no id": CSV.replace("S2", ""),
    "Add a header row": CSV.partition("\n")[2],
    "first column holds values": "a,b\n2.5,1\n1.5,2\n",
    "first column holds values \\(0": "a,b\n0,1\n12,2\n0,3\n",
    "first column holds values \\(15": "S1,S2\n15,1\n12,2\n",
    "row TP53: '5.0' lies beyond": CSV.replace("900.5", "900,5"),
    "line 102: 4 cells": LONG + "x,1,2,3\n",
    "quote before 'g7": LONG.replace("g7,", '"g7,').replace("g9,", '"g9,'),
    "no rows": "id,a,b\n",
    "no table": "\n\n",
    "no column of numbers": "id,a\nx,one\ny,two\n",
    "not text in UTF-8": CLEAN.encode("utf-32"),
}


@pytest.mark.parametrize(("message", "text"), FAULTS.items(), ids=FAULTS)
def test_faults_are_named(write, message, text):
    with pytest.raises(InputError, match=message) as error:
        read_study(write(text))
    assert "table.txt" in str(error.value)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.gctx", b"\x89HDF\r\n\x1a\n\0", "GCTX"),
        ("a.rds", gzip.compress(b"X\n", mtime=0), "an R object"),
    ],
)
def test_binary_formats_are_named(write, name, content, kind):
    with pytest.raises(InputError, match=kind):
        read_text(write(content, name))


@pytest.mark.parametrize("rows", ["7157,2.500,3.125\n207,1.200,4.000", "1,0,2\n2,1.125,2.375"])
def test_three_decimals_are_not_taken_for_thousands(write, rows):
    values = read_study(write(f"entrez,a,b\n{rows}\n")).expression
    assert values.to_numpy().tolist() == [list(map(float, r.split(",")[1:])) for r in rows.split()]


@given(
    st.text("a1,\t\nµéß°€\u2013±", min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.integers(1, 40),
)
def test_text_of_any_length_is_decoded_whole_or_in_pieces(write, text, encoding, size):
    text = text.replace("ß", "ße")  # In Windows-1252, ß before a sign is also valid UTF-8.
    text = text.replace("é", "ée")
    path = write(text.encode(encoding))
    pieces = list(read_pieces(path, size=size))
    assert read_text(path) == "".join(pieces) == text
    assert all(piece.endswith("\n") for piece in pieces[:-1])


def test_a_piece_does_not_end_inside_a_quoted_cell(write):
    assert list(read_pieces(write('a,"b\nc"\nd,e\n'), size=1)) == ['a,"b\nc"\n', "d,e\n"]


def test_a_return_typed_into_a_geo_field_stays_in_its_cell(write):
    assert read_text(write('!Sample_title\t"a\rb"\t"c"\r\n')) == '!Sample_title\t"a b"\t"c"\n'


@pytest.mark.parametrize("gap", ["[Not Available]", "[Discrepancy]", "'--", "--", "Not Reported"])
def test_clinical_placeholders_are_missing(write, gap):
    above = "#Sample\tAge\tSex\n#Id\tYears\tSex\n#STRING\tNUMBER\tSTRING\n#1\t1\t1\n"
    path = write(f"{above}SAMPLE_ID\tAGE\tSEX\na\t50\t{gap}\nb\t{gap}\tF\n")
    cells = typed(read_table(path).cells)
    assert cells["AGE"].dtype == float
    assert cells[["AGE", "SEX"]].isna().to_numpy().tolist() == [[False, True], [True, False]]


def test_a_stated_header_and_sheet_decide(write, tmp_path):
    text = "\nkind,x,y\n#id,a,b\ng,1,2\n"
    assert list(read_table(write(text), header_row=3).cells.columns) == ["id", "a", "b"]
    assert read_table(write("g,1\nh,2\n"), header_row=0).cells.shape == (2, 2)
    book = tmp_path / "a.xlsx"
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame(np.eye(9)).to_excel(writer, sheet_name="Large")
        rows = pd.DataFrame([["id", "a"], ["g", "1"]], columns=["kind", "x"])
        rows.to_excel(writer, sheet_name="Small", startrow=2, index=False)
    assert read_table(book, sheet="small", header_row=4).cells.to_dict("list") == {
        "id": ["g"],
        "a": ["1"],
    }
    for path, options, message in [
        (book, {"sheet": "other"}, "Choose from: Large, Small"),
        (write(text), {"sheet": "one"}, "not a workbook"),
        (write(text), {"header_row": 9}, "Line 9"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path, **options)


def test_columns_that_are_not_asked_for_cause_no_refusal(write):
    path = write("id,p,a,p,b,\nx,950,1,28;1,2,note\ny,1.200,3,5,4,\n")
    assert read_study(path, columns="a,b").expression.to_dict("list") == {"a": [1, 3], "b": [2, 4]}


def test_absent_file(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        read_study(tmp_path / "absent.tsv")


def test_a_gap_far_down_a_long_table(write):
    text = "id;a;b\n" + "".join(f"g{row};0,5;2\n" for row in range(270_000)) + "z;NA ;3\n"
    values = read_study(write(text)).expression
    assert (values["a"].sum(), values["a"].isna().sum()) == (135_000, 1)


@given(
    st.integers(0, 2**32 - 1),
    st.integers(1, 19),
    st.integers(-30, 30),
    st.sampled_from(["g", "e"]),
    st.sampled_from(["\t.", ",.", ";,"]),
)
def test_numbers_are_correctly_rounded(write, seed, digits, power, style, marks):
    values = np.random.default_rng(seed).normal(size=(50, 4)) * 10.0**power
    cells = [[f"{value:.{digits}{style}}" for value in row] for row in values]
    rows = [["id", *"abcd"], *([f"g{i}", *row] for i, row in enumerate(cells))]
    text = "\n".join(marks[0].join(row).replace(".", marks[1]) for row in rows)
    expected = [[float(cell) for cell in row] for row in cells]
    assert read_study(write(text)).expression.to_numpy().tolist() == expected


def test_import_loads_no_optional_or_heavy_library():
    code = (
        "import sys, mstknn.io;"
        "print(*{'h5py', 'anndata', 'scipy', 'obonet', 'python_calamine'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
