"""Damaged and absurd inputs, of the kinds that checks/fuzz.py makes. None may crash or hang."""

import gzip
import io
from functools import partial

import numpy as np
import pandas as pd
import pytest

from mstknn import InputError
from mstknn._support.resources import parse_bytes
from mstknn.compare.labelling import Source, read_labels
from mstknn.io import GeneSets, Ontology, load, read_annotation, read_ontology
from mstknn.io.text import files
from mstknn.study.loading import read_study
from mstknn.validation.matching import RowFinder

MATRIX = "id\t1\t2\t3\nA\t1.5\t2\t3\nB\t4\t1\t2\n"
FRAME = pd.read_table(io.StringIO(MATRIX), index_col=0)
HUGE = "9" * 5000  # More digits than int() takes.
RUN = 500_000  # A pattern that backtracks over this many characters takes an hour.


def npy(header=None, descr="'f8'", shape="(3, 3)"):
    header = header or f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + bytes(72)


def workbook(cell):
    FRAME.assign(**{"1": [cell, 4]}).to_excel(stream := io.BytesIO())
    return stream.getvalue()


def labels(path):
    return read_labels(path, Source(load(FRAME), ()), path.name)


def numbered_rows(path):
    return load(np.eye(3), features=path)


REFUSED = {
    "unicode blank.tsv": (load, "\u2028", "holds no table"),
    "no-break space.tsv": (read_annotation, "\t\xa0\n", "holds no table"),
    "one wide line.csv": (load, "id,a" + "," * 3000 + "\nA,1" * 20_000, "most have far fewer"),
    "wide blank row.csv": (load, "id,a\n" + "," * 30_000 + "\nA,1" * 20_000, "30,001 cells"),
    "separators.csv": (load, ";" * 30_000 + "x", "30,000 columns with no name"),
    "one cell.tsv": (load, "title\n\t3\n", "no column of numbers"),
    "labels.csv": (labels, "x,x\nA,1\nB,2\n", "share a name"),
    "digits.tsv": (load, f"{MATRIX}C\t{'1' * RUN}x\t1\t2\n", "row C, column 1"),
    "spaces.tsv": (load, f"{MATRIX}C\t1{' ' * RUN}x\t1\t2\n", "row C, column 1"),
    "blank lines.gct": (load, "#1.2" + "\n" * RUN + "x", "no column of numbers"),
    "fields.gct": (load, f"#1.3\n2\t3\t0\t{'9' * 20}\n{MATRIX}", "Correct its second line"),
    "size.gct": (load, f"#1.2\n2\t{HUGE}\n{MATRIX}", "Correct its second line"),
    "row number.txt": (numbered_rows, HUGE, "do not match"),
    "no age.csv": (partial(load, FRAME, markers="age"), "id,age\n1,\n2,\n3,\n", "a value for age"),
    "formula.xlsx": (load, workbook("#DIV/0!"), "row A, column 1: '#DIV/0!'"),
    "unclosed.npy": (load, npy("{'descr': ("), "header is damaged"),
    "deep.npy": (load, npy("-" * 9000 + "1"), "cannot be read"),
    "long sum.npy": (load, npy("1+" * 4000 + "1"), "cannot be read"),
    "key.npy": (load, npy("{[]: 1}"), "header is damaged"),
    "type.npy": (load, npy(descr="',f8'"), "cannot be read"),
    "no type.npy": (load, npy(descr="()"), "cannot be read"),
    "huge.npy": (load, npy(shape=(3, 10**20)), "does not hold the 3 by 1000"),
    "negative.npy": (load, npy(shape=(-3, -3)), "does not hold the -3 by -3"),
    "empty type.npy": (load, npy(descr="'V0'", shape=(-1,)), "Give a 2-D array"),  # Was a SIGFPE.
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_malformed_file_is_refused_by_name(write, name):
    read, content, message = REFUSED[name]
    with pytest.raises(InputError, match=message) as error:
        read(write(content, name))
    assert name in str(error.value)


READ = {
    "unicode blank above.tsv": (load, f"\xa0\n{MATRIX}"),
    "long quoted cell.tsv": (load, MATRIX.replace("id", f'"{"x" * RUN}"')),
    "blank columns.tsv": (load, MATRIX.replace("\n", "\t" * 500 + "\n")),
    "blank field.gct": (load, "#1.3\n2 3 0 1\nid a b c\n\nA 1.5 2 3\nB 4 1 2\n"),
    "samples.csv": (partial(load, FRAME), f"No,age\n1,5\n2,7\n3,6\n{HUGE},8\n"),
    "features.txt": (
        lambda path: load(FRAME, features=path),
        f"# chosen with samples: {'[' * 5000}\nA\nB\n",
    ),
}


@pytest.mark.parametrize("name", READ)
def test_an_odd_file_gives_the_clean_values(write, name):
    read, content = READ[name]
    assert read(write(content, name)).rows.read(0, 9).tolist() == [[1.5, 2, 3], [4, 1, 2]]


def test_a_wide_quoted_header_may_hold_another_separator(write):
    names = [f"GENE {number:0100}" for number in range(1500)]
    text = pd.DataFrame(np.eye(3, 1500), [*"abc"], names).to_csv(quoting=2)
    assert list(read_study(write(text.replace("GENE ", "G|"))).expression)[-1] == f"G|{1499:0100}"


def test_a_blank_parent_is_no_term(write):
    assert read_ontology(write("child,parent\nB,A\nA,\n")).parents == {"A": set(), "B": {"A"}}


@pytest.mark.parametrize("size", ["9" * 400, "9" * RUN + "x"], ids=["infinite", "long"])
def test_an_absurd_amount_of_memory_is_refused(size):
    with pytest.raises(InputError, match="amount of memory"):
        parse_bytes(size)


def test_long_names_and_conditions_are_not_searched_for_ever():
    with pytest.raises(InputError, match="No sample"):
        load(FRAME, where=f"sample=1{' ' * RUN}x")
    assert RowFinder(load(FRAME)).recipe("A.-" * 10_000, "", "?", "") is None
    sets = GeneSets({f"a{' ' * RUN}b": frozenset("A"), "c  (GO:1)": frozenset("B")}, {}, "sets")
    assert Ontology({"GO:1": set()}).propagate(sets).descriptions == {"GO:1": "c"}


@pytest.mark.parametrize("name", ["large.csv", "large.csv.gz"])
def test_text_beyond_the_memory_is_refused(name, tmp_path, monkeypatch):
    text = b"1,1\n" * (1 << 20)
    (tmp_path / name).write_bytes(gzip.compress(text, 1) if name.endswith("gz") else text)
    assert files.read_text(tmp_path / name) == text.decode()
    monkeypatch.setattr(files, "available_bytes", lambda: 6 << 20)
    with pytest.raises(InputError, match="over 2MiB of text"):
        files.read_text(tmp_path / name)
