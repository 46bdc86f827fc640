"""The command line: one verb a job, each a thin layer on a Python call.

Verbs import the engine only when they run, so that `--help` is instant.
"""

import inspect
import io
import logging
import sys
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Annotated

import typer

from mstknn import __version__
from mstknn._support.errors import InputError
from mstknn._support.settings import Settings
from mstknn._support.spelling import for_shell
from mstknn.cli.analyses import analysis_verb
from mstknn.cli.commands import Command, command

# By heading in --help: each verb's function in this package or, for an analysis, its
# function and the class of its settings.
VERBS: dict[str, dict[str, str | tuple[str, str]]] = {
    "Start": {"demo": "start", "fetch": "start", "doctor": "start", "join": "join"},
    "Modules, pairs and markers": {
        "modules": ("modules:modules", "ModulesSettings"),
        "cluster": "cluster",
        "report": ("markers:analyse", "AnalyseSettings"),
        "screen": "screen",
        "select": "select",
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


def make_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """With only the verb that the arguments name, if they name one: the rest take time to build."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    verbs = [(name, panel, home) for panel, homes in VERBS.items() for name, home in homes.items()]
    for name, panel, home in [verb for verb in verbs if verb[0] in arguments[:1]] or verbs:
        verb = (
            resolve_name(f"mstknn.cli.{home}:{name}")
            if isinstance(home, str)
            else analysis_verb(*home)
        )
        kinds = [p.annotation for p in inspect.signature(verb).parameters.values()]
        if all(isinstance(kind, type) and issubclass(kind, Settings) for kind in kinds):
            verb = command(verb)
        app.command(name, cls=Command, rich_help_panel=panel)(verb)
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
    """Find the pairs of transcripts that track a disease, by clustering millions of them."""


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
