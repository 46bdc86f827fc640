"""`mstknn screen`, whose Python call returns a table and not a result."""

from dataclasses import replace

from mstknn._support.groups import Output
from mstknn._support.settings import called_with
from mstknn.cli.analyses import deliver
from mstknn.screening.settings import ScreenSettings


def screen(settings: ScreenSettings, output: Output) -> None:
    """Rank every pair of rows against markers, with significance and no clustering."""
    from mstknn.screening.screen import Screen
    from mstknn.screening.screen import screen as screened

    if output.out is not None and settings.scratch is None:
        out = output.out.expanduser().resolve()
        settings = replace(settings, scratch=next(p for p in (out, *out.parents) if p.exists()))
    deliver(lambda: Screen.of_screen(called_with(screened, settings)), settings, output)
