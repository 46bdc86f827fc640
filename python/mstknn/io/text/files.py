"""From a path to text, whether the file is plain, compressed or a workbook."""

import bz2
import csv
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from mstknn._support.errors import InputError, import_extra
from mstknn._support.notes import listing, note
from mstknn._support.paths import FilePath
from mstknn._support.resources import available_bytes, format_bytes
from mstknn.io.text.formats import check_file

OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LEAST_COPIES = 3  # A parser holds the text, its bytes and the table.
_BLOCK = 1 << 20
_LONGEST_CELL = 100  # Lines.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}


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
    with reading(path) as file, (OPENERS.get(file.suffix.lower()) or open)(file, "rb") as stream:
        check_file(file.name, extension(file), stream.peek(1024)[:1024])  # type: ignore[union-attr]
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
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Check that it is the right "
            "file, and save it as UTF-8 (in Excel, 'CSV UTF-8') or as .xlsx."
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
        return cell.value if isinstance(cell, calamine.CellError) else cell

    for sheet in sorted(sheets, key=lambda sheet: -sheet.height * sheet.width):
        text = io.StringIO(newline=None)
        text.write("\n" * (sheet.start or (0,))[0])  # So that each row keeps its number.
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
            map(shown, row) for row in sheet.to_python(preserve_errors=True)
        )
        yield sheet.name, text.getvalue()
