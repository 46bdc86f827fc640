"""The Broad Institute's CLS files, which give the classes of a GCT matrix's samples."""

from pathlib import Path

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn._support.paths import FilePath
from mstknn.io.text.cells import typed
from mstknn.io.text.files import read_text


def read_cls(path: FilePath, ids: list[str]) -> pd.DataFrame:
    """The classes, or numeric profiles, of these samples. CLS has no ids, so order is all."""
    source = Path(path).name
    lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
    if lines and lines[0].lower() == "#numeric":
        profiles = zip(lines[1::2], lines[2::2], strict=False)
        columns = {name.lstrip("# "): values.split() for name, values in profiles}
    elif len(lines) >= 3 and lines[1].startswith("#"):
        labels = " ".join(lines[2:]).split()
        columns = {"class": _class_names(labels, lines[1][1:].split(), source)}
    else:
        raise InputError(f"{source} is not a CLS file, which has counts, # class names and labels.")
    for values in columns.values():
        if len(values) != len(ids):
            raise InputError(
                f"{source} has {len(values)} labels for {len(ids)} samples. "
                "Give one label for each sample, in the order of the matrix."
            )
    return typed(pd.DataFrame(columns, index=pd.Index(ids)))


def _class_names(labels: list[str], names: list[str], source: str) -> list[str]:
    """Labels are names, or numbers from 0, or else stand for the names in order of appearance."""
    distinct = list(dict.fromkeys(labels))
    if {label.casefold() for label in distinct} <= {name.casefold() for name in names}:
        return labels
    numbers = [str(number) for number in range(len(names))]
    keys = numbers if set(distinct) <= set(numbers) else distinct
    if keys is numbers and labels[0] != "0":  # GSEA would give the first name to the first label.
        note(f"In {source}, label 0 is read as {names[0]}, though another label comes first.")
    if len(keys) != len(names):
        raise InputError(f"{source} names {len(names)} classes but uses {len(keys)}. Correct it.")
    return [names[keys.index(label)] for label in labels]
