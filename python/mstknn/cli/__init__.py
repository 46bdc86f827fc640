"""The command line: one verb a job, each a thin layer on a Python call.

Verbs import the engine only when they run, so that `--help` is instant.
"""

import io
import logging
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Annotated

import typer

from mstknn import __version__
from mstknn._support.messages import InputError, for_shell
from mstknn.cli.commands import Command, analysis_verb, command

# By heading in --help: each verb's function in this package or, for an analysis, its
# function and the class of its settings.
VERBS: dict[str, dict[str, str | tuple[str, str]]] = {
    "Start": {"demo": "start", "fetch": "start", "doctor": "start", "join": "analyses"},
    "Modules, pairs and markers": {
        "modules": ("modules:modules", "ModulesSettings"),
        "cluster": "cluster",
        "report": ("markers:analyse", "AnalyseSettings"),
        "screen": "analyses",
        "select": "analyses",
        "validate": ("validation.run:validate", "ValidateSettings"),
        "compare": ("compare:compare", "CompareSettings"),
    },
    "Stores": {"info": "cluster", "recut": "cluster", "export": "cluster"},
    "Signatures and pathways": {
        "signature": ("signatures:signature", "SignatureSettings"),
        "predict": ("signatures:predict", "PredictSettings"),
        "enrich": ("enrichment:enrich", "EnrichSettings"),
        "integrate": ("enrichment:integrate", "IntegrateSettings"),
        "discriminant": ("discriminant:discriminant", "DiscriminantSettings"),
        "subnetworks": ("subnetworks:subnetworks", "SubnetworksSettings"),
        "subpathways": ("subpathways:subpathways", "SubpathwaysSettings"),
        "serve": "serve",
    },
}


def make_app(arguments: Sequence[str] | None = None) -> typer.Typer:
    """With only what these arguments need, or else whole. Options take time to build."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    verbs = [(name, panel, home) for panel, homes in VERBS.items() for name, home in homes.items()]
    named = [verb for verb in verbs if arguments and verb[0] == arguments[0]]
    for name, panel, home in [] if arguments == ["--version"] else named or verbs:
        if isinstance(home, str):
            verb = resolve_name(f"mstknn.cli.{home}:{name}")
        else:
            verb = analysis_verb(*home)
        if arguments is None or name in arguments:
            app.command(name, cls=Command, rich_help_panel=panel)(command(verb))
        else:  # It is only listed.
            app.command(name, help=for_shell(verb.__doc__), rich_help_panel=panel)(lambda: None)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mstknn {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the genes, and the pairs of genes, that track a disease."""


class _NoteFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"Note: {for_shell(record.getMessage())}"


def main() -> None:
    """Exits with 2 after a user's mistake, 1 if the machine failed, and 130 on Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that it cannot encode is no failure.
        sys.stdout.reconfigure(errors="backslashreplace")
    notes = logging.StreamHandler()
    notes.setFormatter(_NoteFormatter())
    logger = logging.getLogger("mstknn")
    logger.addHandler(notes)
    try:
        make_app(sys.argv[1:])(prog_name="mstknn")
    except (InputError, OSError, RuntimeError, MemoryError) as error:
        message = for_shell(str(error)) or "out of memory; try a lower --memory."
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        logger.removeHandler(notes)
