"""Files that people take for tables, and what to tell them."""

import re
from pathlib import Path

from mstknn._support.errors import InputError

_EXPORT = "Export the table as text"
_BY_NAME = {
    r"gctx": ("a GCTX file", "Convert it to GCT with cmapPy or cmapR"),
    r"rds|rda|rdata|h5seurat": ("an R object", "Save the table from R with write.csv"),
    r"loom": ("a loom file", "Save it as .h5ad"),
    r"parquet|feather|arrow|pkl|pickle": ("a binary data frame", "Save it with to_csv in pandas"),
    r"mat|sav|dta|sas7bdat|numbers": ("another program's own file", _EXPORT),
    r"cel|idat|chp": ("one array's raw scan", "Normalise the arrays into one matrix first"),
    r"fastq|fq|bam|sam": ("a file of reads", "Count the reads for each gene first"),
    r"pdf|docx?|rtf": ("a document", _EXPORT),
    r"cys|cx2?": ("a Cytoscape file", "Export the network as SIF or as a table of edges"),
    r"zip|tar|tgz|7z|rar": ("an archive", "Unpack it, and give the table that it holds"),
}
_BY_BYTES = {
    b"\x89HDF": ("HDF5", "If it is a matrix, end its name in .h5 or .h5ad"),
    b"PK\x03\x04": ("a workbook or a zip archive", "End its name in .xlsx, or unpack it"),
    b"\xd0\xcf\x11\xe0": ("an old Office file", "If it is a workbook, end its name in .xls"),
    b"\x1f\x8b": ("compressed", "Unpack it, or end its name in .gz"),
}
_BY_TEXT = {
    r"(?i:<!doctype html|<html)": ("a web page", "Download the file itself, in a browser"),
    r"<\?xml|<(graphml|graph|pathway)\b": ("XML", _EXPORT),
    r'(\[\s*)?\{\s*"[^"\n]*"\s*:': ("JSON", _EXPORT),
    r"%%MatrixMarket": ("a Matrix Market file", "Save it, with its names, as .h5ad"),
    r"##fileformat=VCF": ("a VCF file of variants", "Give a table of genes or measurements"),
    r"(?i:#?ID\S* interactor A\t)": ("a PSI-MITAB file", "Use the database's table of symbols"),
    r"##gff-version": ("a GFF file", "Give a table with a column for each field"),
    r"version https://git-lfs": ("a Git LFS pointer", "Fetch the file itself with git lfs pull"),
}


def check_file(name: str, suffix: str, start: bytes) -> None:
    """Refuse what is known, by its suffix or its first bytes, to be no text."""
    known = [about for kind, about in _BY_BYTES.items() if start.startswith(kind)]
    if known or b"\0" in start or not start.isascii():  # A matrix in text may be called .mat.
        known[:0] = [about for kind, about in _BY_NAME.items() if re.fullmatch(kind, suffix[1:])]
    if known and not start.startswith((b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")):
        raise _refusal(Path(name).name, *known[0])


def check_text(text: str, source: str) -> None:
    """Refuse text that is known to be neither a table nor a list."""
    for pattern, about in _BY_TEXT.items():
        if re.match(pattern, text[:1000].lstrip()):
            raise _refusal(source, *about)


def _refusal(source: str, kind: str, remedy: str) -> InputError:
    return InputError(f"{source} is {kind}, which cannot be read here. {remedy}.")
