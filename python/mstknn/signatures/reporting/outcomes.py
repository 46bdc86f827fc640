"""How both pages show scores against outcomes."""

from collections.abc import Sequence

import matplotlib.figure
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mstknn._support.options import split_names
from mstknn.io.text.cells import as_text
from mstknn.pages.figures import GREY, PALETTE, shortened, styled
from mstknn.pages.page import Column, Figure, Part, Table
from mstknn.pages.survival import draw_curves
from mstknn.signatures.accuracy import WITHHELD, Accuracy, SurvivalAccuracy
from mstknn.signatures.model import Model
from mstknn.signatures.reporting.figures import MARK
from mstknn.signatures.reporting.heatmap import draw_heatmap
from mstknn.signatures.result import Prediction, Signature

_ERRORS = (
    "The balanced error is the share of samples called wrongly, averaged over the classes so that "
    "each counts alike. The AUC is the chance that a sample of a class scores higher for it than "
    "another sample does: 1 is perfect."
)
_RISKS = (
    "The C-index is the chance that, of two samples, the one that had the event first has the "
    "higher score: 1 is perfect. A hazard ratio of 2 means that events come twice as fast."
)


def accuracy_parts(result: Signature | Prediction, which: str) -> list[Part]:
    """`which` says in a caption what samples the figures are of."""
    accuracy, has_curves = result.accuracy, _has_curves(result)
    caption = "The dashed line parts the two calls."
    if len(result.model.classes) > 2:
        caption = "A sample is called by its highest score, whose class gives the colour."
    elif isinstance(result, Prediction) and result.is_far:
        caption = "Only their order has a meaning."
    parts: list[Part] = [
        Figure("scores", _scores(result), f"The scores of {which}. {caption}", main=not has_curves)
    ]
    if isinstance(accuracy, Accuracy):
        parts.insert(0, _ERRORS)
        if (confusion := accuracy.confusion).to_numpy().any():
            columns = {"class": Column("True class")}
            columns |= {name: Column(name[0].upper() + name[1:]) for name in confusion.columns}
            parts.append(Table("confusion", confusion.reset_index(), "The calls.", columns))
    elif accuracy:
        parts.insert(0, _RISKS)
    if has_curves:
        caption = f"The share still without the event among {which}, by their call (Kaplan-Meier)."
        parts.append(Figure("survival", _curves(result), caption, main=True))
    return parts


def sample_columns(table: pd.DataFrame, model: Model) -> dict[str, Column]:
    """For the table of samples of either verb."""
    meaning = (
        f"Above 0 is called {model.classes[1]}" if len(model.classes) == 2 else "That of the call"
    )
    known = {
        "sample": Column("Sample"),
        "predicted": Column("Call", "Empty where it is withheld."),
        "class": Column("True class"),
        "score": Column("Score", f"{meaning}. It is no probability."),
        "time": Column("Time", "Until the event, or the end of follow-up."),
        "event": Column("Event", "1 if it happened."),
        "fold": Column("Fold", "The part of the samples that it was held out with."),
        "distance": Column(
            "Distance",
            "Its typical gap from the nearest training class, in standard deviations. Above 3 no "
            "call is made.",
        ),
        "trained_on": Column("Trained on", "Whether a training sample had this id."),
    }
    return {name: column for name, column in known.items() if name in table}


def draw_main(axes: Axes, result: Signature | Prediction) -> None:
    if _has_curves(result):
        _draw_curves(axes, result)
    elif isinstance(result, Prediction) or result.accuracy:
        _draw_scores(axes, result)
    elif result.features:
        draw_heatmap(axes, result)


def _has_curves(result: Signature | Prediction) -> bool:
    accuracy = result.accuracy
    return isinstance(accuracy, SurvivalAccuracy) and bool((accuracy.called != WITHHELD).any())


@styled
def _curves(result: Signature | Prediction) -> matplotlib.figure.Figure:
    figure = matplotlib.figure.Figure(figsize=(7, 3.6))
    _draw_curves(figure.subplots(), result)
    return figure


def _draw_curves(axes: Axes, result: Signature | Prediction) -> None:
    accuracy = result.accuracy
    assert isinstance(accuracy, SurvivalAccuracy)
    groups = {name: accuracy.called == number for number, name in enumerate(result.model.classes)}
    columns = split_names(vars(result.settings).get("survival")) or ["Time"]
    draw_curves(axes, accuracy.survival["time"], accuracy.survival["event"], groups, columns[0])


@styled
def _scores(result: Signature | Prediction) -> matplotlib.figure.Figure:
    figure = matplotlib.figure.Figure(figsize=(7, 1 + 0.6 * _groups(result)[1].nunique()))
    _draw_scores(figure.subplots(), result)
    return figure


def _groups(result: Signature | Prediction) -> tuple[pd.DataFrame, pd.Series]:
    """The samples, and their outcomes as far as known, or else their calls."""
    samples = result.table if isinstance(result, Prediction) else result.samples
    if "event" in samples:
        return samples, samples["event"].map({0: "no event", 1: "event"}).fillna("unknown")
    column, other = ("class", "unknown") if "class" in samples else ("predicted", "no call")
    return samples, pd.Series(as_text(samples[column]), samples.index).replace("", other)


def _draw_scores(axes: Axes, result: Signature | Prediction) -> None:
    """A strip of scores for each group."""
    (samples, groups), classes = _groups(result), result.model.classes
    order: Sequence[str] = ["no event", "event"] if "event" in samples else classes
    names = sorted(set(groups), key=lambda name: ([*order, name].index(name), name))
    colours = {name: PALETTE[place % len(PALETTE)] for place, name in enumerate(order)}
    coloured = samples["predicted"] if len(classes) > 2 else groups
    heights = groups.map(names.index) + np.random.default_rng(0).uniform(-0.25, 0.25, len(groups))
    fills = [colours.get(name, GREY) for name in coloured]
    axes.scatter(samples["score"], heights, 22, fills, alpha=0.75, linewidths=0)
    axes.set_yticks(range(len(names)), map(shortened, names))
    axes.set(ylim=(-0.6, len(names) - 0.4), xlabel=f"score for {shortened(classes[1])}")
    if len(classes) > 2:
        axes.set_xlabel("highest score")
        for label, name in zip(axes.get_yticklabels(), names, strict=True):
            label.set(color=colours.get(name, GREY), weight="bold")
    elif samples["predicted"].notna().any():
        axes.axvline(0, **MARK)
