"""The report of chosen pairs in a second cohort."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib.figure
from matplotlib.axes import Axes

from mstknn._support.notes import counted, listing
from mstknn._support.options import split_names
from mstknn._support.settings import FILE
from mstknn.markers.reporting.columns import EFFECTS, headed
from mstknn.markers.reporting.figures import draw_against
from mstknn.markers.reporting.findings import described, signed
from mstknn.pages.figures import BLUE, shortened, styled
from mstknn.pages.page import Caution, Figure, Part, Report, Section, Table
from mstknn.pages.survival import draw_curves, halves
from mstknn.stats.statistics import LEVEL
from mstknn.study.covariates import coding
from mstknn.validation.run import Validation

DRAWN_PAIRS = 6
_COLUMNS = (
    *("name", "confirmed", "rho", "rho_first", "p", "q", *EFFECTS, "rho_left", "rho_right"),
    *("measured_as", "left_in_signature", "right_in_signature"),
)


def validation_report(validation: Validation) -> Report:
    table, marker = validation.pairs, validation.marker.name
    caption = "The pairs, with the best here first."
    if validation.classes:
        caption += f" Signs follow the coding {coding(validation.classes)}."
    drawn = f"The strongest here, against {marker}."
    if validation.survival is not None:
        drawn = "Kaplan-Meier curves below and above the median of the strongest pairs here."
    parts: list[Part] = [
        Figure("validation", _pairs_figure(validation), drawn, main=True),
        Table("validation", table, caption, headed(table, _COLUMNS)),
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
    leaders = described((confirmed if len(confirmed) else table).to_dict("records")[0])
    if table["q"].isna().all():
        reason = validation.withheld or "no permutations were asked for"
        yield Caution(f"Nothing is tested: {reason}. The best for {against}: {leaders}.")
    elif validation.cannot_succeed:
        yield Caution(
            f"This test cannot succeed: {validation.cannot_succeed}. The best for {against}: "
            f"{leaders}."
        )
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
        yield f"Passed over, since this cohort cannot measure them: {listing(validation.absent)}."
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
    figure = matplotlib.figure.Figure(
        figsize=(3.2 * columns, (2.7 if validation.survival is None else 3.3) * rows)
    )
    for place in range(len(drawn)):
        draw_pair(figure.add_subplot(rows, columns, place + 1), validation, place)
    return figure


def draw_pair(axes: Axes, validation: Validation, place: int) -> None:
    name, rho, q = validation.pairs[["measured_as", "rho", "q"]].to_numpy()[place]
    values, marker = validation.values.iloc[place].to_numpy(), validation.marker
    if (timed := validation.survival) is None:
        draw_against(axes, marker.to_numpy(), values, validation.classes, BLUE)
        axes.set_xlabel(shortened(str(marker.name)))
    else:
        time_name = split_names(validation.settings.survival)[0]
        draw_curves(axes, timed["time"], timed["event"], halves(values), time_name)
    tested = f", q = {q:.2g}" if q >= 0 else ""
    axes.set_title(f"{shortened(name, 42)}\nrho = {signed(rho)}{tested}", size=9)
