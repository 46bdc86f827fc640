"""From a path to its content: plain, compressed, a workbook, or the members of an archive."""

import bz2
import csv
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from mstknn._support.messages import InputError, import_extra, listing, note
from mstknn._support.paths import FilePath
from mstknn._support.resources import available_bytes, format_bytes

OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LEAST_COPIES = 3  # A parser holds the text, its bytes and the table.
_BLOCK = 1 << 20
_LONGEST_CELL = 100  # Lines.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}

# Files that people take for tables, by their suffix or their first text, and what to tell them.
_EXPORT = "Export the table as text"
_BY_SUFFIX = {
    r"gctx": ("a GCTX file", "Convert it to GCT with cmapPy or cmapR"),
    r"rds|rda|rdata|h5seurat": ("an R object", "Save the table from R with write.csv"),
    r"loom": ("a loom file", "Save it as .h5ad"),
    r"parquet|feather|arrow|pkl|pickle": ("a binary data frame", "Save it with to_csv in pandas"),
    r"sav|dta|sas7bdat|numbers|pdf|docx?|rtf|cys": ("another program's file", _EXPORT),
    r"cel|idat|chp|fastq|fq|bam|sam": ("one sample's raw data", "Give a matrix of all samples"),
    r"zip|tar|tgz|7z|rar": ("an archive", "Unpack it, and give the table that it holds"),
}
_BY_TEXT = {
    r"(?i:<!doctype html|<html)": ("a web page", "Download the file itself, in a browser"),
    r"<\?xml|<(graphml|graph|pathway)\b": ("XML", _EXPORT),
    r'(\[\s*)?\{\s*"[^"\n]*"\s*:': ("JSON", _EXPORT),
    r"%%MatrixMarket": ("a Matrix Market file", "Save it, with its names, as .h5ad"),
    r"##(fileformat=VCF|gff-version)": ("a VCF or GFF file", "Give a table of genes or values"),
    r"(?i:#?ID\S* interactor A\t)": ("a PSI-MITAB file", "Use the database's table of symbols"),
    r"version https://git-lfs": ("a Git LFS pointer", "Fetch the file itself with git lfs pull"),
}
MAX_FILE_BYTES = 32 << 20  # KEGG's largest map, hsa01100, takes 2.4 MiB.
MAX_TOTAL_BYTES = 256 << 20  # All human maps take 18 MiB.
MAX_FILES = 10_000
ARCHIVES = (".tar", ".tgz", ".zip")


def extension(path: FilePath) -> str:
    """The lower-case suffix under any compression: ".gct" for "a.GCT.gz"."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in OPENERS else name.suffix


@contextmanager
def reading(path: FilePath, *faults: type[Exception]) -> Iterator[Path]:
    """Turn a missing or damaged file into an `InputError` that names it."""
    damage: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, lzma.LZMAError, *faults)
    try:
        yield Path(path).expanduser()
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check the name and the folder.") from error
    except damage as error:
        raise InputError(
            f"{path} cannot be read ({error}). Check that it is whole and rightly named."
        ) from error


def check_text(text: str, source: str) -> None:
    """Refuse text that is known to be neither a table nor a list."""
    for pattern, (kind, remedy) in _BY_TEXT.items():
        if re.match(pattern, text[:1000].lstrip()):
            raise InputError(f"{source} is {kind}, which cannot be read here. {remedy}.")


def read_text(path: FilePath, sheet: str | None = None, *, alone: bool = False) -> str:
    """The file's text, with plain newlines.

    A workbook gives the `sheet` of that name, or else its largest, with tabs between cells. If
    that must be `alone` of its kind, others like it are an error.
    """
    return "".join(read_pieces(path, sheet, size=sys.maxsize, alone=alone))


def read_pieces(
    path: FilePath, sheet: str | None = None, *, size: int = 4 << 20, alone: bool = False
) -> Iterator[str]:
    """The same text in pieces of whole rows. All but the last have more than `size` bytes."""
    if extension(path) in WORKBOOKS:
        yield _sheet_text(path, sheet, alone)
        return
    if sheet is not None:
        raise InputError(f"{Path(path).name} is not a workbook. Leave out `sheet`.")
    with reading(path) as file, _open(file) as stream:
        for pattern, (kind, remedy) in _BY_SUFFIX.items():
            if re.fullmatch(pattern, extension(file)[1:]):
                raise InputError(f"{file.name} is {kind}, which cannot be read here. {remedy}.")
        while text := _decoded(_whole_rows(stream, size, file.name), file.name):
            yield text


def _whole_rows(stream: IO[bytes], size: int, source: str) -> bytearray:
    most, data = available_bytes() // _LEAST_COPIES, bytearray()
    while len(data) <= min(size, most) and (block := stream.read(min(size + 1, _BLOCK))):
        data += block
        if b"\0" in data[:64]:  # UTF-16 comes whole, since a byte of it may look like a newline.
            size = most
    quotes = data.count(b'"') if len(data) > size and b'"' in data else 0
    for _ in range(_LONGEST_CELL):  # A quoted cell may hold newlines.
        data += (line := stream.readline(max(most + 1 - len(data), 0)))
        if (quotes := quotes + line.count(b'"')) % 2 == 0:
            break
    if len(data) > most:
        raise InputError(
            f"{source} holds over {format_bytes(most)} of text, too much to parse in the available "
            "memory. Check that it is the right file. A matrix streams if saved as .npy or HDF5."
        )
    return data


def _decoded(data: bytearray, source: str) -> str:
    from charset_normalizer import from_bytes

    # With no sample of prose to judge, the first encoding that fits is taken. Judging would
    # refuse short files and those that are mostly numbers.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252. If it is compressed, a "
            "workbook or HDF5, end its name in .gz, .xlsx or .h5. Otherwise save it as UTF-8."
        )
    if "\r" not in text:
        return text
    text = text.replace("\r\n", "\n")
    is_geo = text.lstrip('"').startswith(("!", "^", "#ID = ")) and "\n" in text
    return text.replace("\r", " " if is_geo else "\n")  # GEO keeps those typed into its forms.


def _sheet_text(path: FilePath, wanted: str | None, alone: bool) -> str:
    sheets, source = dict(read_sheets(path)), Path(path).name
    if wanted is None:
        wanted = next(iter(sheets))
        headers = {name: text.lstrip().partition("\n")[0] for name, text in sheets.items()}
        if alone and len(alike := [n for n in sheets if headers[n] == headers[wanted]]) > 1:
            raise InputError(
                f"{source} has several sheets with the same header ({listing(alike)}). "
                f"Choose one, as by `sheet={wanted!r}`."
            )
        if len(sheets) > 1:
            note(f"{source} has several sheets; reading the largest, {wanted!r}.")
    for name, text in sheets.items():
        if name.strip().casefold() == str(wanted).strip().casefold():
            return text
    raise InputError(f"{source} has no sheet {wanted!r}. Choose from: {listing(sheets, 30)}.")


def read_sheets(path: FilePath) -> Iterator[tuple[str, str]]:
    """The name and tab-separated text of each sheet of a workbook, largest first."""
    calamine = import_extra("python_calamine", "formats", "Reading a workbook")
    with reading(path, calamine.CalamineError) as file, file.open("rb") as stream:
        book = calamine.CalamineWorkbook.from_filelike(stream)
        sheets = [book.get_sheet_by_name(n, load_merged_cells=False) for n in book.sheet_names]

    def shown(cell: Any) -> object:
        """As in the sheet's CSV: 7 and not 7.0, and #DIV/0! and not a gap."""
        if isinstance(cell, float):
            return int(cell) if cell.is_integer() else cell
        if isinstance(cell, str):
            return cell.replace("\n", " ")  # So that a row is one line.
        return cell.value if isinstance(cell, calamine.CellError) else cell

    for sheet in sorted(sheets, key=lambda sheet: -sheet.height * sheet.width):
        text = io.StringIO(newline=None)
        text.write("\n" * (sheet.start or (0,))[0])  # So that each row keeps its number.
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
            map(shown, row) for row in sheet.to_python(preserve_errors=True)
        )
        yield sheet.name, text.getvalue()


def read_members(path: FilePath, suffixes: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """The name and content of a file, or of each one with such a suffix in a folder or archive.

    Nothing is extracted to disk, and what is unpacked in memory is bounded.
    """
    with reading(path, tarfile.TarError, zipfile.BadZipFile, RuntimeError, OverflowError) as place:
        total = 0
        for count, (name, stream) in enumerate(_members(place, suffixes), 1):
            with stream:
                total += len(content := _within(stream, MAX_FILE_BYTES, name))
            if total > MAX_TOTAL_BYTES or count > MAX_FILES:
                raise InputError(
                    f"{path} holds more than {MAX_FILES:,} files or {MAX_TOTAL_BYTES >> 20} MiB. "
                    "Give the files of one organism."
                )
            yield name, content


def _members(place: Path, suffixes: Collection[str]) -> Iterator[tuple[str, Any]]:
    def is_wanted(name: str) -> bool:
        return Path(name).suffix.lower() in suffixes and not Path(name).name.startswith(".")

    if place.is_dir():
        for file in sorted(place.rglob("*")):
            if extension(file) in suffixes and file.is_file() and not file.name.startswith("."):
                yield file.name, _open(file)
    elif place.suffix.lower() == ".zip":
        with zipfile.ZipFile(place) as zipped:
            for item in filter(lambda item: is_wanted(item.filename), zipped.infolist()):
                # zipfile unpacks the other methods without regard to the size asked for.
                if item.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError(f"{place.name} is not an ordinary zip file. Unpack it first.")
                yield f"{item.filename} in {place.name}", zipped.open(item)
    elif extension(place) in ARCHIVES:
        with _open(place) as stream:  # Unpacked first, so that huge headers are bounded too.
            unpacked = io.BytesIO(_within(stream, MAX_TOTAL_BYTES, place.name))
        with tarfile.open(fileobj=unpacked, mode="r:") as tar:
            for entry in tar:
                if entry.isfile() and is_wanted(entry.name):
                    yield f"{entry.name} in {place.name}", tar.extractfile(entry)
    else:
        yield place.name, _open(place)


def _open(file: Path) -> IO[bytes]:
    return (OPENERS.get(file.suffix.lower().replace(".tgz", ".gz")) or open)(file, "rb")


def _within(stream: IO[bytes], limit: int, name: str) -> bytes:
    content = stream.read(limit + 1)
    if len(content) > limit:
        raise InputError(
            f"{name} unpacks to more than {limit >> 20} MiB. Check that it is the right file."
        )
    return content
