"""Sphinx's settings for `make docs`. The two references are written here, from the source."""

import inspect
import re
import shutil
from collections.abc import Iterator
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

import typer

import mstknn
from mstknn.cli import make_app

project, release = "mstknn", mstknn.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_show_copyright, html_copy_source = "furo", False, False
default_role = "code"
myst_heading_anchors = 4
autodoc_typehints, autodoc_member_order = "none", "bysource"
napoleon_google_docstring, napoleon_use_ivar = False, True
suppress_warnings = ["ref.python"]  # Sphinx looks for a link behind the name of each attribute.

_REFERENCE = Path(__file__).with_name("reference")


def _python_pages() -> Iterator[tuple[str, str]]:
    indexed = set()
    packages = [name for name in dir(mstknn) if inspect.ismodule(getattr(mstknn, name))]
    for package in [mstknn, *(import_module(f"mstknn.{name}") for name in packages)]:
        lines = [package.__name__, "=" * len(package.__name__), ""]
        lines += [(package.__doc__ or "").partition("\n")[0], ""]
        for name in sorted(package.__all__, key=str.swapcase):
            value, path = getattr(package, name), f"{package.__name__}.{name}"
            if inspect.isclass(value):
                lines += [f".. autoclass:: {path}", "   :members:"]
                lines += ["   :no-index:"] * (value in indexed)
                indexed.add(value)
                is_result = hasattr(value, "findings")
                lines += ["   :inherited-members:", ""] if is_result else [""]
            elif callable(value):
                lines += [f".. autofunction:: {path}", ""]
        yield f"python/{package.__name__}.rst", "\n".join(lines)


def _command_pages() -> Iterator[tuple[str, str]]:
    app: Any = typer.main.get_command(make_app())
    for name, verb in app.commands.items():
        arguments = [p.metavar for p in verb.params if p.param_type_name == "argument"]
        usage = " ".join(["mstknn", name, *arguments, "[options]"])
        lines = [f"# mstknn {name}", "", f"    {usage}", "", _plain(verb.help)]
        for panel, options in groupby(verb.params, lambda p: p.rich_help_panel or "Arguments"):
            lines += ["", f"## {panel}", "", "| Name | Default | Meaning |", "|---|---|---|"]
            lines += map(_row, options)
        yield f"commands/{name}.md", "\n".join(lines)


def _row(option: Any) -> str:
    names = [*option.opts, *option.secondary_opts] if option.param_type_name == "option" else []
    spelled = f"{', '.join(names)} {option.metavar or ''}".strip().replace("|", "\\|")
    default = option.show_default if isinstance(option.show_default, str) else option.default
    shown = "" if default is None or isinstance(default, bool) else _plain(str(default))
    return f"| `{spelled}` | {shown} | {_plain(option.help)} |"


def _plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    return "".join(f"\\{letter}" if letter in "\\*_|<[-" else letter for letter in text)


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", _keep_bars_and_stars, priority=100)
    app.connect("autodoc-skip-member", _is_routing, priority=100)


def _keep_bars_and_stars(*event: Any) -> None:
    """Docstrings are plain text for help(), in which |r| and A* are no markup."""
    lines = event[-1]
    end = lines.index("Examples") if "Examples" in lines else len(lines)
    for place, line in enumerate(lines[:end]):
        lines[place] = re.sub(r"(`+[^`]*`+)|([|*])", lambda m: m[1] or "\\" + m[2], line)


def _is_routing(*event: Any) -> bool | None:
    """scikit-learn adds methods such as set_fit_request, whose links lead into its own manual."""
    return event[2].endswith("_request") or None


shutil.rmtree(_REFERENCE, ignore_errors=True)
for _name, _text in [*_python_pages(), *_command_pages()]:
    (_REFERENCE / _name).parent.mkdir(parents=True, exist_ok=True)
    (_REFERENCE / _name).write_text(_text + "\n", encoding="utf-8")
