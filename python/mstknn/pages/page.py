"""A report: one HTML page that opens offline, with its tables and figures as files beside it.

Each analysis only says what its report holds. Users' text is escaped here, once.
"""

import base64
import hashlib
import html
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from mstknn import __version__
from mstknn._support.folders import PAGE, replacing
from mstknn._support.messages import listing
from mstknn._support.paths import FilePath
from mstknn._support.settings import Settings
from mstknn._support.text import printable
from mstknn.genes.lists import GeneList, list_files
from mstknn.pages.figures import Drawing, svg_text
from mstknn.pages.tables import Column as Column
from mstknn.pages.tables import Table as Table
from mstknn.pages.tables import cell_text as cell_text
from mstknn.pages.tables import displayed, tsv_text

_TEMPLATES = Path(__file__).with_name("templates")
_PARAMETER = re.compile(r"`([a-z][a-z0-9_]*(?:=.+?)?)`(?!\w)")


@dataclass(frozen=True)
class Figure:
    """Written as `name`.svg, and copied into the page."""

    name: str
    figure: Drawing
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


class Section:
    """Parts under a title. A section may be a part of another, and one with no parts is dropped.

    A folded section shows, and prints, only its title until the reader opens it.
    """

    def __init__(self, title: str, parts: Iterable["Part"], folded: bool = False) -> None:
        self.title = title
        self.parts: list[Part] = [p for p in parts if not isinstance(p, Section) or p.parts]
        self.folded = folded

    def all_parts(self) -> Iterator["Part"]:
        """Its parts, with those of inner sections in their place."""
        for part in self.parts:
            yield from part.all_parts() if isinstance(part, Section) else [part]


Finding = str | Caution
Part = str | Caution | Table | Figure | File | Section


@dataclass(frozen=True)
class Served:
    """What a page that a server gives has besides: a way home, a search box and a script."""

    home: str
    script: str


@dataclass(frozen=True)
class Report:
    """What was found, the evidence for it, and how to repeat it."""

    title: str
    findings: Sequence[Finding]  # The first is the verdict, in a sentence or two.
    sections: Sequence[Section]
    commands: Sequence[str] = ()  # Each runs only if the one before it succeeded.
    settings: Mapping[str, object] = field(default_factory=dict)
    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Sample ids, by reason.
    working_folder: Path = field(default_factory=Path.cwd)  # Where the commands' paths start.
    spell: Callable[[str], str] = str  # Rewrites the parameters that its prose names.

    @classmethod
    def of(
        cls,
        title: str,
        findings: Iterable[Finding],
        sections: Iterable[Section],
        settings: Settings,
        left_out: Mapping[str, Sequence[str]] | None = None,
        applied: Mapping[str, object] | None = None,
    ) -> "Report":
        """The report of one call. `applied` has what the call settled itself, such as the scale."""
        command = settings.command()
        return cls(
            title,
            list(findings),
            [section for section in sections if section.parts],
            [command] if command else [],
            {**settings.as_dict(), **(applied or {})},
            left_out or {},
        )

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {p.name: p.frame for p in self._parts() if isinstance(p, Table) and p.name}

    @property
    def figures(self) -> dict[str, Drawing]:
        return {p.name: p.figure for p in self._parts() if isinstance(p, Figure)}

    def summary(self) -> str:
        """The findings, a line each."""
        return "\n".join(printable(self.spell(str(line))) for line in self.findings)

    def respelled(self, spell: Callable[[str], str]) -> "Report":
        """With the parameters in its prose spelled another way, as for the shell."""
        return replace(self, spell=spell)

    def write(self, out: FilePath, force: bool = False, inputs: Sequence[Path] = ()) -> Path:
        """Write everything into a folder, and return the page. `inputs` are never replaced."""
        from mstknn.engine.store.file import with_their_inputs  # HDF5 loads slowly.

        texts = self.files()
        with replacing(out, force, with_their_inputs(inputs)) as folder:
            for name, text in texts.items():
                # A file's name need not be UTF-8, and then has characters that cannot be encoded.
                (folder / name).write_text(text, "utf-8", errors="replace", newline="")
        return Path(out).expanduser().resolve() / PAGE

    def files(self, served: Served | None = None) -> dict[str, str]:
        """The text of the page, and of every file that it links to, by name."""
        texts = {f"{name}.tsv": tsv_text(table) for name, table in self.tables.items()}
        texts |= {f"{name}.svg": svg_text(figure) for name, figure in self.figures.items()}
        texts |= {p.name: p.text for p in self._parts() if isinstance(p, File)}
        return texts | {PAGE: self._html(texts, served)}

    def _parts(self) -> Iterator[Part]:
        return (part for section in self.sections for part in section.all_parts())

    def _html(self, texts: Mapping[str, str], served: Served | None) -> str:
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_TEMPLATES),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"cell": cell_text, "listing": listing}
        as_markup = environment.filters["safe"]  # `prose` has escaped the text.
        environment.filters["prose"] = lambda text: as_markup(prose(self.spell(str(text))))
        environment.tests["a"] = lambda part, kind: type(part).__name__ == kind
        return environment.get_template("page.html").render(
            report=self,
            version=__version__,
            served=served,
            script=_script(),
            script_hash=script_hash(),
            inline=lambda name: _inline(texts[f"{name}.svg"]),
            image=lambda name: _base64(texts[f"{name}.svg"].encode()),
            displayed=displayed,
            left_out=_merged(self.left_out),
            main=next((p for p in self._parts() if isinstance(p, Figure) and p.main), None),
        )


def prose(text: str) -> str:
    """A sentence as HTML, in which the parameters that it names in backticks are code."""
    return _PARAMETER.sub(r"<code>\1</code>", html.escape(text))


def gene_files(lists: Sequence[GeneList]) -> list[File]:
    """The files by which `enrich` and `features` take a result's genes from its folder."""
    return [File(*file) for file in list_files(lists)]


def file_names(names: Iterable[str]) -> list[str]:
    """Users' names as parts of file names: plain, short, and distinct in any letter case."""
    plain = [re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") for name in names]
    clash = "" in plain or len(set(plain)) < len(plain)
    return [f"{place}-{name}".strip("-") if clash else name for place, name in enumerate(plain, 1)]


def script_hash() -> str:
    """The page's one script, as a Content-Security-Policy names it."""
    return f"'sha256-{_base64(hashlib.sha256(_script().encode()).digest())}'"


def _merged(left_out: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Reasons that hold for the same samples as one, so that those do not seem to count twice."""
    reasons: dict[tuple[str, ...], list[str]] = {}
    for reason, ids in left_out.items():
        reasons.setdefault(tuple(ids), []).append(reason)
    return {"; ".join(some): list(ids) for ids, some in reasons.items() if ids}


def _script() -> str:
    return (_TEMPLATES / "page.js").read_text(encoding="utf-8")


def _inline(svg: str) -> str:
    """Within the page, a figure's links work. Matplotlib has escaped its text."""
    return svg[svg.index("<svg") :].replace('" target="_blank">', '">')


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
