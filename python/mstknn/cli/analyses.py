"""The analyses whose verbs differ from the usual one: `screen`, `select` and `join`."""

from dataclasses import replace

from mstknn._support.groups import Output
from mstknn._support.messages import for_shell
from mstknn._support.settings import called_with
from mstknn.cli.commands import deliver
from mstknn.joining.settings import JoinSettings
from mstknn.screening.settings import ScreenSettings
from mstknn.selection.settings import SelectSettings


def screen(settings: ScreenSettings, output: Output) -> None:
    """Rank every pair of rows against markers, with significance and no clustering."""
    from mstknn.screening.screen import run_screen

    if output.out is not None and settings.scratch is None:
        out = output.out.expanduser().resolve()
        settings = replace(settings, scratch=next(p for p in (out, *out.parents) if p.exists()))
    deliver(lambda: run_screen(settings), settings, output)


def select(settings: SelectSettings) -> None:
    """Choose the rows that tell cases from controls, as a list for `features`."""
    from mstknn import markers

    print(for_shell(called_with(markers.select, settings).summary()))
    if settings.out is not None:
        print(f"\nThe list is {settings.out}")


def join(settings: JoinSettings) -> None:
    """Join cohorts into one study, with the genes that all of them measure, on one scale."""
    from mstknn.joining import join

    print(for_shell(called_with(join.join, settings).summary()))
    if settings.out is not None:
        print(f"\nexpression.tsv, samples.tsv and lost.tsv are in {settings.out}")
