"""The report of a feature-set signature."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mstknn._support.notes import counted
from mstknn.clustering.summary import SHOWN_ROWS, format_table
from mstknn.genes.lists import list_files
from mstknn.pages.page import Caution, Column, Figure, File, Part, Report, Section, Table
from mstknn.selection.select import Selection
from mstknn.stats.statistics import LEVEL

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

_COLUMNS = {
    "name": Column("Row"),
    "gain": Column("Information", "What the row's best cut tells about the class, in bits."),
    "cut": Column("Cut", "The value that parts high from low."),
    "higher_in": Column("Higher in"),
}


def findings(selection: Selection) -> Iterator[str | Caution]:
    chance = selection.passed_by_chance
    yield (
        f"The signature has k = {counted(selection.k, 'feature')}. At least alpha = "
        f"{selection.alpha:,} of them differ between a case and a control, and beta = "
        f"{selection.beta:,} agree between two samples of one class."
    )
    if selection.p > LEVEL:
        yield Caution("Shuffled classes often do as well, so this signature may be chance.")
    yield f"Input: {selection.study}."
    yield (
        f"Filter: {counted(len(selection.passed), 'feature')} passed; in {len(chance)} shuffles of "
        f"the classes a median of {np.median(chance):,.0f} did, and at most {chance.max():,} "
        f"(p = {selection.p:.2g})."
    )
    gaps = "; ".join(
        f"{step['goal']} {step['value']:,}, bound {step['bound']:,}, gap {100 * step['gap']:.2g}%"
        for step in selection.steps.to_dict("records")
        if step["gap"]
    )
    solver = f"stopped short of proof, with a valid set: {gaps}" if gaps else "optimal, gap 0"
    yield f"Solver: {solver}."


def leading_rows(selection: Selection) -> str:
    best = selection.features.head(SHOWN_ROWS)
    best = best.assign(gain=best["gain"].map("{:.3f}".format), cut=best["cut"].map("{:.5g}".format))
    return f"The most informative, in bits\n{format_table(best.drop(columns='id'))}"


def selection_report(selection: Selection) -> Report:
    import matplotlib.figure

    from mstknn.pages.figures import styled

    @styled
    def drawn() -> "matplotlib.figure.Figure":
        figure = matplotlib.figure.Figure(figsize=(6.2, 2.8))
        draw_chance(figure.subplots(), selection)
        return figure

    caption = "How many rows pass the filter with the real classes, and with shuffled ones."
    parts: list[Part] = [
        Figure("selection", drawn(), caption, main=True),
        Table("selection", selection.features, "The signature, best first.", _COLUMNS),
        *(File(*file) for file in list_files([selection.genes])),
    ]
    settings = selection.settings
    return Report(
        "The rows that tell the classes apart",
        selection.findings(),
        [Section("The signature", parts)],
        list(filter(None, [settings.command("signature.txt")])),
        settings.as_dict(),
    )


def draw_chance(axes: "Axes", selection: Selection) -> None:
    from mstknn.pages.figures import BLUE, GREY

    axes.hist(selection.passed_by_chance, color=GREY, label="Shuffled classes")
    axes.axvline(len(selection.passed), color=BLUE, label="Real classes")
    axes.set(xlabel="Rows that pass the filter", ylabel="Shuffles")
    axes.legend()
