"""What every analysis returns.

A result's class holds its own `findings`, `report` and `_draw`. What those call takes tables and
values, or a plain data class that the result extends, and so never imports the result.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from mstknn._support.paths import FilePath
from mstknn._support.settings import Settings
from mstknn._support.text import printable
from mstknn.pages.figures import Axes, our_style
from mstknn.pages.page import Finding, Report, prose

_DISPLAYED_ROWS = 10


class Result(ABC):
    """The base of every result, which is a frozen dataclass with `table` and `settings`."""

    if TYPE_CHECKING:

        @property
        def table(self) -> pd.DataFrame:
            """The main table, best first."""

        @property
        def settings(self) -> Settings:
            """The options of the call, with paths in place of data."""

    @abstractmethod
    def findings(self) -> Sequence[Finding]:
        """What was found, verdict first. This draws nothing, so it is quick."""

    @abstractmethod
    def report(self) -> Report:
        """The findings with their tables and figures, ready to be written."""

    @abstractmethod
    def _draw(self, axes: Axes) -> None:
        """Draw the main figure."""

    def plot(self, ax: "Axes | None" = None) -> Axes:
        """Draw the main figure of the page on `ax`, or on new axes, and return those."""
        with our_style():
            if ax is None:
                from matplotlib import pyplot  # Its figures show in a notebook.

                _, ax = pyplot.subplots()
            self._draw(ax)
            ax.findobj()  # Tick labels are made on first use, and must get the style too.
        return ax

    def summary(self) -> str:
        """The findings, a line each, as the command prints them."""
        return "\n".join(printable(str(line)) for line in self.findings())

    def write(self, folder: FilePath, force: bool = False) -> Path:
        """Write the page, tables and figures into a folder, and return the page's path.

        `force` replaces an earlier result there.
        """
        return self.report().write(folder, force, self.settings.files())

    def _repr_html_(self) -> str:
        lines = "".join(f"<p>{prose(str(line))}</p>" for line in self.findings())
        return lines + self.table.head(_DISPLAYED_ROWS).to_html(index=False, border=0)


def report(result: Result) -> Report:
    """The findings, tables and figures of a result.

    Parameters
    ----------
    result : Result
        What an analysis returned.

    Returns
    -------
    Report
        With `tables`, `figures`, `summary()` and `write(folder)`.

    Examples
    --------
    >>> X, _ = mstknn.compare.planted_clusters([30, 20])
    >>> list(mstknn.compare.report(mstknn.compare.compare(X, methods="click")).tables)
    ['comparison', 'labels']
    """
    return result.report()
