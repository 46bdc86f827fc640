"""Chosen pairs in a second cohort: the result, and its page."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from mstknn._support.messages import counted, listing
from mstknn._support.options import split_names
from mstknn._support.settings import FILE
from mstknn.pages.figures import Axes, panels
from mstknn.pages.page import Caution, Column, Figure, Finding, Part, Report, Section, Table
from mstknn.pages.result import Result
from mstknn.pages.verdict import Verdict, verdict
from mstknn.screening.figures import draw_node
from mstknn.screening.findings import described, turned
from mstknn.screening.page import EFFECTS, headed
from mstknn.screening.result import Drawn
from mstknn.stats.statistics import LEVEL
from mstknn.study.outcome import Outcome
from mstknn.validation.settings import ValidateSettings

DRAWN_PAIRS = 4
_COLUMNS = {
    "confirmed": Column("Confirmed", "q is at most 0.05, and the direction is as before."),
    "beats_parts": Column("Beats its genes", "It is confirmed, and so is its gain over both."),
    "rho_first": Column("Where chosen", "The correlation in the samples that chose it."),
    "p": Column("p", "The chance that it does as well, either way, with a shuffled marker."),
    "q": Column("q", "p, corrected for the number of pairs (Benjamini and Hochberg's FDR)."),
    "p_gain": Column("p of gain", "The chance that it gains as much over its better gene by luck."),
    "q_gain": Column("q of gain"),
    "measured_as": Column("Measured as", "The rows that stand for it in this cohort."),
    "left_in_signature": Column("First in signature", "Whether select chooses that gene here."),
    "right_in_signature": Column("Second in signature"),
}
_MAIN = ("name", "confirmed", "beats_parts", "direction", "rho", "rho_first", "q")
_DETAILS = (
    *("name", *EFFECTS, "c_index", "p", "rho_left", "rho_right", "p_gain", "q_gain"),
    *("measured_as", "left_in_signature", "right_in_signature"),
)


@dataclass(frozen=True)
class Validation(Result):
    """Pairs that were chosen elsewhere, measured and tested in another cohort.

    Attributes
    ----------
    pairs : DataFrame
        Those that could be measured, best first. It is also `table`.
    values : DataFrame
        The same pairs by samples.
    outcome
        What they were tested against. `marker`, `classes` and `survival` are its parts.
    absent : list of str
        The pairs that were passed over, because this cohort cannot measure them.
    withheld : str or None
        Why there are no p-values although they were asked for, if so.
    cannot_succeed : str or None
        Why not even a perfect pair would be confirmed, if so.
    cautions : list of str
        Which other columns could explain a finding.
    independent : bool
        Whether other samples are known, or declared, to have chosen the pairs.
    signature : str or None
        The cohort's own feature-set signature in words, or why it has none.
    left_out : dict
        The ids of the samples that were not used, by the reason.
    settings
        The options of the call.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> inputs = study.expression, study.samples
    >>> mstknn.markers.validate(["G001/G002", "G001/TTN"], *inputs, marker="severity").absent
    ['G001/TTN']
    """

    pairs: pd.DataFrame
    values: pd.DataFrame
    outcome: Outcome
    absent: list[str]
    withheld: str | None
    cannot_succeed: str | None
    cautions: list[str]
    independent: bool
    signature: str | None
    left_out: dict[str, list[str]]
    settings: ValidateSettings

    @property
    def table(self) -> pd.DataFrame:
        """The pairs."""
        return self.pairs

    @property
    def marker(self) -> pd.Series:
        """The outcome as a number for each sample."""
        return pd.Series(self.outcome.values, self.values.columns, name=self.outcome.name)

    @property
    def classes(self) -> list[str] | None:
        """What the marker's 0 and 1 stand for."""
        return list(self.outcome.classes) or None

    @property
    def survival(self) -> pd.DataFrame | None:
        """The `time` and `event` of each sample, if the marker is their log-rank scores."""
        return self.outcome.survival

    def findings(self) -> list[Finding]:
        """What was confirmed, verdict first."""
        found: list[Finding] = [self._verdict(), *map(Caution, self.cautions), *self._directions()]
        if self.absent:
            found.append(f"Passed over, as they cannot be measured here: {listing(self.absent)}.")
        if "left_in_signature" in self.pairs:
            left, right = self.pairs["left_in_signature"], self.pairs["right_in_signature"]
            both, one = counted(int((left & right).sum()), "pair"), int((left ^ right).sum())
            found.append(f"{self.signature} It has both genes of {both}, and one gene of {one:,}.")
        elif self.signature:
            found.append(self.signature)
        return found

    def report(self) -> Report:
        """The findings with their tables and figure."""
        shown, is_timed = turned(self.pairs), self.survival is not None
        caption = f"The leading pairs here, against {self.outcome.name}."
        if is_timed:
            caption = "Kaplan-Meier curves below and above the median of the leading pairs here."
        draws = [partial(self._draw, place=n) for n in range(min(len(shown), DRAWN_PAIRS))]
        figure = panels(*draws, size=(3.6, 3.3 if is_timed else 2.7), columns=2)
        details = Table(None, shown, "The same pairs.", headed(shown, _DETAILS, _COLUMNS))
        parts: list[Part] = [
            Figure("validation", figure, caption, main=True),
            Table("validation", self.pairs, "Best first.", headed(shown, _MAIN, _COLUMNS)),
            Section("Effects and matching", [details], folded=True),
        ]
        source = self.settings.expression
        title = f"The chosen pairs in {'a second cohort' if source == FILE else Path(source).name}"
        sections, used = [Section("The pairs", parts)], {"samples used": list(self.values.columns)}
        return Report.of(title, self.findings(), sections, self.settings, self.left_out, used)

    def _draw(self, axes: Axes, place: int = 0) -> None:
        name, rho, q = self.pairs[["measured_as", "rho", "q"]].to_numpy()[place]
        time_name = split_names(self.settings.survival or "Time")[0]
        draw_node(axes, self.outcome, Drawn(name, rho, self.values.to_numpy()[place]), time_name)
        if pd.notna(q):
            axes.title.set_text(f"{axes.get_title()}, q = {q:.2g}")

    def _verdict(self) -> Verdict:
        table, why_untested = self.pairs, self.withheld
        if not self.settings.permutations:
            why_untested = why_untested or "no permutations were asked for"
        confirmed = table[table["confirmed"].fillna(False)]
        among = f"of {counted(len(table), 'pair')}, on {counted(self.values.shape[1], 'sample')}"
        leader = described((confirmed if len(confirmed) else table).to_dict("records")[0])
        return verdict(
            len(confirmed) > 0,
            found=f"Confirmed: {len(confirmed):,} {among}.{_about_gains(confirmed)}",
            nothing=f"Confirmed: none {among}.",
            why_untested=why_untested,
            why_powerless=self.cannot_succeed,
            about=self.outcome.name,
            best=f"The best is {leader}.",
        )

    def _directions(self) -> Iterator[Finding]:
        """Pairs that are measured on the samples that chose them keep their direction anyway."""
        is_same = self.pairs["same_direction"].dropna()
        if is_same.empty or self.withheld:
            return
        yield f"The direction is as before for {int(is_same.sum()):,} of {len(is_same):,}."
        opposed = int(((self.pairs["q"] <= LEVEL) & ~is_same).sum())
        if opposed > self.pairs["confirmed"].sum():
            remedy = "leave out" if self.settings.reverse else "add"
            yield Caution(
                f"The other direction is significant for {opposed:,}. If this marker is coded "
                f"the other way round, {remedy} `reverse=True`."
            )


def _about_gains(confirmed: pd.DataFrame) -> str:
    """A sentence to follow another, or nothing if no pair was confirmed, but only single rows."""
    if confirmed["p_gain"].isna().all():
        return ""
    if count := int(confirmed["beats_parts"].sum()):
        claim = "beats both of its genes" if count == 1 else "beat both of their genes"
        return f" Of those, {count:,} significantly {claim}."
    return " None of those significantly beats both of its genes, so one gene may carry each."
