"""The command line: one verb a job, each a thin layer on a Python call.

Verbs import the engine only when they run, so that `--help` is instant.
"""

import io
import logging
import sys
from typing import Annotated

import typer

from mstknn import __version__
from mstknn.cli.cluster import cluster
from mstknn.cli.demo import demo
from mstknn.cli.doctor import doctor
from mstknn.cli.fetch import fetch
from mstknn.cli.screen import screen
from mstknn.cli.stores import export, info, recut
from mstknn.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for verb in (demo, cluster, screen, info, recut, export, fetch, doctor):
    app.command()(verb)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mstknn {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the pairs of transcripts that track a disease, by clustering millions of them."""


def main() -> None:
    """Exits with 2 after a user's mistake, 1 if the machine failed, and 130 on Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that it cannot encode is no failure.
        sys.stdout.reconfigure(errors="backslashreplace")
    notes = logging.StreamHandler()
    notes.setFormatter(logging.Formatter("Note: %(message)s"))
    logger = logging.getLogger("mstknn")
    logger.addHandler(notes)
    try:
        app(prog_name="mstknn")
    except (InputError, OSError, RuntimeError, MemoryError) as error:
        print(f"Error: {str(error) or 'out of memory; try a lower --memory.'}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        logger.removeHandler(notes)
