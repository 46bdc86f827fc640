"""A report: one HTML page that opens offline, with its tables and figures as files beside it.

Each analysis only says what its report holds. Users' text is escaped here, once.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn import __version__
from mstknn._support.folders import PAGE, replacing
from mstknn._support.paths import FilePath
from mstknn._support.text import printable
from mstknn.pages.tables import joined, tsv_text

if TYPE_CHECKING:
    import matplotlib.figure

_TEMPLATES = Path(__file__).with_name("templates")
_LONGEST_CELL = 300


@dataclass(frozen=True)
class Column:
    """How the page heads a column, and what it says of it below the table."""

    title: str
    meaning: str = ""


@dataclass(frozen=True)
class Table:
    """Written whole as `name`.tsv, unless it has no name. The page shows its first rows."""

    name: str | None
    frame: pd.DataFrame
    caption: str
    # Those that the page shows, by default all. Put the name first, then what decides.
    columns: Mapping[str, Column] | Sequence[str] | None = None
    rows: int = 500  # 0 only links to the file.


@dataclass(frozen=True)
class Figure:
    """Written as `name`.svg, and copied into the page."""

    name: str
    figure: "matplotlib.figure.Figure"
    caption: str
    main: bool = False  # It stands at the top of the page, under the verdict.


@dataclass(frozen=True)
class File:
    """Any other text, written as `name` and linked from the page."""

    name: str
    text: str
    caption: str


@dataclass(frozen=True)
class Caution:
    """A paragraph that the reader must not miss."""

    text: str

    def __str__(self) -> str:
        return self.text


Part = str | Caution | Table | Figure | File


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Report:
    """What was found, the evidence for it, and how to repeat it."""

    title: str
    findings: Sequence[str | Caution]  # The first is the verdict, in a sentence or two.
    sections: Sequence[Section]
    commands: Sequence[str]
    settings: Mapping[str, object]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {p.name: p.frame for p in self._parts() if isinstance(p, Table) and p.name}

    @property
    def figures(self) -> dict[str, "matplotlib.figure.Figure"]:
        return {p.name: p.figure for p in self._parts() if isinstance(p, Figure)}

    def summary(self) -> str:
        """The findings, a line each."""
        return "\n".join(printable(str(line)) for line in self.findings)

    def respelled(self, spell: Callable[[str], str]) -> "Report":
        """With the parameters in its prose spelled another way, as for the shell."""

        def changed(part: Any) -> Any:
            if isinstance(part, Caution):
                return Caution(spell(part.text))
            return (
                spell(part) if isinstance(part, str) else replace(part, caption=spell(part.caption))
            )

        sections = [Section(own.title, list(map(changed, own.parts))) for own in self.sections]
        return replace(self, findings=list(map(changed, self.findings)), sections=sections)

    def write(self, out: FilePath, force: bool = False, inputs: Sequence[object] = ()) -> Path:
        """Write everything into a folder, and return the page. `inputs` are never replaced."""
        from mstknn.pages.figures import svg_text

        texts = {f"{name}.tsv": tsv_text(table) for name, table in self.tables.items()}
        texts |= {f"{name}.svg": svg_text(figure) for name, figure in self.figures.items()}
        texts |= {p.name: p.text for p in self._parts() if isinstance(p, File)}
        texts[PAGE] = self._html(texts)
        with replacing(out, force, inputs) as folder:
            for name, text in texts.items():
                # A file's name need not be UTF-8, and then has characters that cannot be encoded.
                (folder / name).write_text(text, "utf-8", errors="replace", newline="")
        return Path(out).expanduser().resolve() / PAGE

    def _parts(self) -> Iterator[Part]:
        return (part for section in self.sections for part in section.parts)

    def _html(self, texts: Mapping[str, str]) -> str:
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_TEMPLATES),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"kind": lambda part: type(part).__name__, "cell": cell_text}
        script = (_TEMPLATES / "tables.js").read_text(encoding="utf-8")
        return environment.get_template("page.html").render(
            report=self,
            version=__version__,
            script=script,
            script_hash=_base64(hashlib.sha256(script.encode()).digest()),
            image=lambda name: _base64(texts[f"{name}.svg"].encode()),
            shown=_shown,
        )


def file_names(names: Iterable[str]) -> list[str]:
    """Users' names as parts of file names: plain, short, and distinct in any letter case."""
    plain = [re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") for name in names]
    clash = "" in plain or len(set(plain)) < len(plain)
    return [f"{place}-{name}".strip("-") if clash else name for place, name in enumerate(plain, 1)]


def cell_text(value: Any) -> str:
    """A value as the page shows it."""
    value = joined(value)
    if pd.isna(value) is True:
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if abs(float(value)) >= 999.5 else f"{value:.3g}"
    text = printable(str(value))
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


def _shown(table: Table) -> tuple[list[tuple[str, bool]], list[tuple[object, ...]]]:
    """The headings, each with whether its column is numeric, and the rows."""
    frame = pd.DataFrame(table.frame).head(table.rows)
    frame = frame if table.columns is None else frame[list(table.columns)]
    headings = [(str(name), column.dtype.kind in "iuf") for name, column in frame.items()]
    return headings, list(frame.itertuples(index=False, name=None))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
