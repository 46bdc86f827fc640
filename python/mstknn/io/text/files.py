"""From a path to text, whether the file is plain, compressed or a workbook."""

import bz2
import csv
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from mstknn._support.errors import InputError, import_extra
from mstknn._support.notes import listing, note
from mstknn._support.paths import FilePath
from mstknn._support.resources import available_bytes, format_bytes

OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LEAST_COPIES = 3  # A parser holds the text, its bytes and the table.
_PIECE = 1 << 20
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
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8') or as .xlsx. "
            "A compressed file's name must end in .gz, .bz2 or .xz; unpack other archives."
        ) from error
    except damage as error:
        raise InputError(
            f"{path} cannot be read ({error}). Check that it is whole and rightly named."
        ) from error


def read_text(path: FilePath, sheet: str | None = None) -> str:
    """The file's text, with plain newlines.

    A workbook gives the `sheet` of that name, or else its largest, with tabs between cells.
    """
    if extension(path) in WORKBOOKS:
        return _sheet_text(path, sheet)
    if sheet is not None:
        raise InputError(f"{Path(path).name} is not a workbook. Leave out `sheet`.")
    with reading(path) as file:
        opener = OPENERS.get(file.suffix.lower()) or open
        most = available_bytes() // _LEAST_COPIES
        pieces: list[str] = []
        with opener(file, "rt", encoding="utf-8-sig") as stream:
            while max(file.stat().st_size, _PIECE * (len(pieces) - 1)) <= most:
                if not (piece := stream.read(_PIECE)):
                    return "".join(pieces)
                pieces.append(piece)
        raise InputError(
            f"{path} holds over {format_bytes(most)} of text, too much to parse in the available "
            "memory. Check that it is the right file. A matrix streams if saved as .npy or HDF5."
        )


def _sheet_text(path: FilePath, wanted: str | None) -> str:
    sheets, source = dict(read_sheets(path)), Path(path).name
    if wanted is None:
        wanted = next(iter(sheets))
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
