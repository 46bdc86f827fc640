"""The options that say where in its file a table is."""

from collections.abc import Sequence
from dataclasses import dataclass

from mstknn._support import fields
from mstknn._support.messages import InputError
from mstknn._support.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Layers(Settings):
    """Which matrix of an AnnData is meant."""

    PANEL = "Input"

    layer: str | None = fields.option(None, "Of an AnnData: take this layer in place of X.", "NAME")
    use_raw: bool = fields.switch("Of an AnnData: take its raw matrix in place of X.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layer is not None and self.use_raw:
            raise InputError("Give `layer` or `use_raw`, and not both.")


@dataclass(frozen=True, kw_only=True)
class Layout(Layers):
    """Where in its file a table is to be found."""

    PANEL = "Input"

    transpose: bool = fields.switch("The matrix has a row for each sample, instead of a column.")
    id_column: str | None = fields.option(
        None, "The column that names the rows, if it is not found by itself.", "COLUMN"
    )
    columns: str | Sequence[str] | None = fields.texts(
        "Read values only from the columns with such a name, where * stands for any text, as in "
        "'LFQ intensity *'. Repeatable.",
        "PATTERN",
    )
    header_row: int | None = fields.whole(
        None, "The line, counted from 1, that names the columns, if it is not found by itself."
    )
    sheet: str | None = fields.option(
        None, "The sheet of a workbook to read; by default the largest.", "NAME"
    )
