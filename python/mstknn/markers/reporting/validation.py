"""The report of chosen pairs in a second cohort."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib.figure
from matplotlib.axes import Axes

from mstknn._support.notes import counted, listing
from mstknn._support.settings import FILE
from mstknn.markers.reporting.figures import draw_against
from mstknn.markers.reporting.findings import signed
from mstknn.markers.validation import Validation
from mstknn.pages.figures import BLUE, shortened, styled
from mstknn.pages.page import Caution, Figure, Part, Report, Section, Table
from mstknn.stats.statistics import LEVEL

DRAWN_PAIRS = 9


def validation_report(validation: Validation) -> Report:
    table, marker = validation.pairs, validation.marker.name
    caption = (
        "rho_first is a pair's rho where it was chosen, and rho is that here. p is two-sided, and "
        "q allows for the number of pairs. A pair is confirmed if q is at most 0.05 and it goes "
        "the same way as before."
    )
    parts: list[Part] = [
        Table("validation", table, caption),
        Figure("validation", _pairs_figure(validation), f"The strongest here, against {marker}."),
    ]
    source = validation.settings.expression
    return Report(
        f"The chosen pairs in {'a second cohort' if source == FILE else Path(source).name}",
        validation.findings(),
        [Section("The pairs", parts)],
        list(filter(None, [validation.settings.command()])),
        validation.settings.as_dict() | {"samples used": list(validation.marker.index)},
    )


def findings(validation: Validation) -> Iterator[str | Caution]:
    table, marker = validation.pairs, validation.marker
    against = f"{marker.name} on {len(marker):,} samples"
    if validation.classes:
        against += " ({1} against {0})".format(*validation.classes)
    pairs = counted(len(table), "pair")
    confirmed = table[table["confirmed"].fillna(False)]
    best = (confirmed if len(confirmed) else table).head(3)
    leaders = ", ".join(f"{n} (rho = {signed(r)})" for n, r in best[["name", "rho"]].to_numpy())
    if table["q"].isna().all():
        reason = validation.withheld or "no permutations were asked for"
        yield Caution(f"Nothing is tested: {reason}. The best for {against}: {leaders}.")
    elif len(confirmed):
        yield f"Confirmed for {against}: {len(confirmed):,} of {pairs}, led by {leaders}."
    else:
        yield Caution(f"Confirmed for {against}: none of {pairs}. The best: {leaders}.")

    if len(paired := confirmed.dropna(subset=["rho_left", "rho_right"], how="all")):
        better = paired["rho"].abs() > paired[["rho_left", "rho_right"]].abs().max(axis=1)
        yield (
            f"Stronger here than either part alone: {int(better.sum()):,} of "
            f"{counted(len(paired), 'confirmed pair')}. One good row can carry a pair."
        )
    if not validation.independent and table["q"].notna().any():
        yield Caution(
            "The pairs do not say which samples chose them. This test holds only if none of these "
            "did; `independent=True` declares so."
        )
    if (directions := table["same_direction"].dropna()).size:
        yield f"The direction is as before for {int(directions.sum()):,} of {len(directions):,}."
        if (against_it := int(((table["q"] <= LEVEL) & ~directions).sum())) > len(confirmed):
            remedy = "leave out" if validation.settings.reverse else "add"
            yield Caution(
                f"The other direction is significant for {against_it:,}. If this marker is coded "
                f"the other way round, {remedy} `reverse=True`."
            )
    if validation.absent:
        yield Caution(f"This cohort cannot measure {listing(validation.absent)}.")
    if "left_in_signature" in table:
        left, right = table["left_in_signature"], table["right_in_signature"]
        both, one = counted(int((left & right).sum()), "pair"), int((left ^ right).sum())
        yield f"{validation.signature} It has both genes of {both}, and one gene of {one:,}."
    elif validation.signature:
        yield validation.signature


@styled
def _pairs_figure(validation: Validation) -> matplotlib.figure.Figure:
    drawn = validation.pairs.head(DRAWN_PAIRS)
    columns = min(len(drawn), 3)
    rows = -(-len(drawn) // columns)
    figure = matplotlib.figure.Figure(figsize=(3.2 * columns, 2.7 * rows))
    for place in range(len(drawn)):
        draw_pair(figure.add_subplot(rows, columns, place + 1), validation, place)
    return figure


def draw_pair(axes: Axes, validation: Validation, place: int) -> None:
    name, rho, q = validation.pairs[["measured_as", "rho", "q"]].to_numpy()[place]
    values, marker = validation.values.iloc[place].to_numpy(), validation.marker
    draw_against(axes, marker.to_numpy(), values, validation.classes, BLUE)
    tested = f", q = {q:.2g}" if q >= 0 else ""
    axes.set_title(f"{shortened(name, 42)}\nrho = {signed(rho)}{tested}", size=9)
    axes.set_xlabel(shortened(str(marker.name)))
