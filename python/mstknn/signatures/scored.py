"""What the results of `signature` and `predict` share: samples' scores, and their accuracy."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mstknn._support.options import split_names
from mstknn.io.text.cells import as_text
from mstknn.pages.figures import GREY, MARK, PALETTE, Axes, panels, shortened
from mstknn.pages.page import Column, Figure, Part, Table
from mstknn.pages.result import Result
from mstknn.pages.survival import draw_curves
from mstknn.signatures.accuracy import WITHHELD, Accuracy, AnyAccuracy, SurvivalAccuracy
from mstknn.signatures.model import Model
from mstknn.study.classes import spoken

SHOWN_ROWS = 15
_BASELINE_COLUMNS = {
    "model": Column("Model"),
    "auc": Column(
        "AUC",
        "The chance that a sample of a class scores higher for it than another sample does: 1 is "
        "perfect, and 0.5 a guess.",
    ),
    "c_index": Column(
        "C-index",
        "The chance that, of two samples, the one that had the event first has the higher score: "
        "1 is perfect, and 0.5 a guess.",
    ),
    "low": Column("95% from"),
    "high": Column("to"),
    "difference": Column("Signature's lead", "The signature's value less this model's."),
    "difference_low": Column("95% from"),
    "difference_high": Column("to"),
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Scored(Result):
    """`Signature` and `Prediction` describe the fields."""

    model: Model
    source: str
    left_out: Mapping[str, Sequence[str]]
    why_untested: str | None = None
    accuracy: AnyAccuracy | None = None
    baselines: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    @abstractmethod
    def _scores(self) -> pd.DataFrame:
        """A row for each sample, with its `score`, its call as `predicted`, and its outcome."""

    def _beside_baselines(self, accuracy: AnyAccuracy, beats_chance: bool) -> Iterator[str]:
        """A sentence for the simpler models that it clearly beats, loses to, or neither.

        Scores that may be noise beat nothing, though a baseline may fall below chance by bad luck.
        """
        others = self.baselines.iloc[1:].dropna().set_index("model")
        beaten, ahead = (others["difference_low"] > 0) & beats_chance, others["difference_high"] < 0
        for rows, relation in (
            (ahead, "clearly worse than"),
            (~beaten & ~ahead, "not clearly different from"),
            (beaten, "clearly better than"),
        ):
            values = others[accuracy.COLUMN][rows]
            if named := " or ".join(f"{name} ({value:.2f})" for name, value in values.items()):
                yield f"The signature's {accuracy.MEASURE} is {relation} that of {named}."

    def _accuracy_parts(self, which: str) -> Iterator[Part]:
        """`which` says in a caption what samples the figures are of."""
        if self.accuracy:
            caption = f"Beside simpler models, on {which}."
            yield Table("baselines", self.baselines, caption, _BASELINE_COLUMNS)
        caption = "The dashed line parts the two calls."
        if self._scores["predicted"].isna().all():
            caption = "Only their order has a meaning."
        elif len(self.model.classes) > 2:
            caption = "A sample is called by its highest score, whose class gives the colour."
        scores = panels(self._draw_scores, size=(6.2, 1 + 0.6 * self._groups().nunique()))
        yield Figure("scores", scores, f"The scores of {which}. {caption}", not self._has_curves())
        if self._has_curves():
            curves = panels(self._draw_curves, size=(6.2, 3.6))
            caption = f"The share still without the event among {which}, by their call"
            yield Figure("survival", curves, f"{caption} (Kaplan-Meier).", main=True)
        if isinstance(self.accuracy, Accuracy) and self.accuracy.confusion.to_numpy().any():
            counts = self.accuracy.confusion.reset_index()
            columns = {name: Column(name[0].upper() + name[1:]) for name in counts.columns}
            columns["class"] = Column("True class")
            meaning = "The balanced error is the mean of the classes' shares of wrong ones."
            yield Table("confusion", counts, f"The calls. {meaning}", columns)

    def _sample_table(self, caption: str) -> Table:
        meaning = f"Above 0 is called {self.model.spoken(self.model.classes[1])}"
        if len(self.model.classes) > 2:
            meaning = "That of the call"
        columns = {
            "sample": Column("Sample"),
            "predicted": Column("Call", "Empty where it is withheld."),
            "class": Column("True class"),
            "score": Column("Score", f"{meaning}. It is no probability."),
            "time": Column("Time", "Until the event, or the end of follow-up."),
            "event": Column("Event", "1 if it happened."),
            "fold": Column("Fold", "The part of the samples that it was held out with."),
            "distance": Column(
                "Distance",
                "Its typical gap from the nearest training class, in standard deviations. Above 3 "
                "no call is made.",
            ),
            "trained_on": Column(
                "Trained on", "Whether this sample, or its individual, trained it."
            ),
        }
        return Table("predictions", self._scores, caption, columns, SHOWN_ROWS)

    def _has_curves(self) -> bool:
        accuracy = self.accuracy
        return isinstance(accuracy, SurvivalAccuracy) and bool((accuracy.called != WITHHELD).any())

    def _draw(self, axes: Axes) -> None:
        if self._has_curves():
            self._draw_curves(axes)
        else:
            self._draw_scores(axes)

    def _draw_curves(self, axes: Axes) -> None:
        assert isinstance(self.accuracy, SurvivalAccuracy)
        called, survival = self.accuracy.called, self.accuracy.survival
        groups = {name: called == number for number, name in enumerate(self.model.classes)}
        columns = split_names(vars(self.settings).get("survival")) or ["Time"]
        draw_curves(axes, survival["time"], survival["event"], groups, columns[0])

    def _groups(self) -> pd.Series:
        """The samples' outcomes as far as known, or else their calls."""
        samples = self._scores
        if "event" in samples:
            return samples["event"].map({0: "no event", 1: "event"}).fillna("unknown")
        column, other = ("class", "unknown") if "class" in samples else ("predicted", "no call")
        return pd.Series(as_text(samples[column]), samples.index).replace("", other)

    def _draw_scores(self, axes: Axes) -> None:
        """A strip of scores for each group."""
        samples, groups, model = self._scores, self._groups(), self.model
        order = ["no event", "event"] if "event" in samples else model.classes
        names = sorted(set(groups), key=lambda name: ([*order, name].index(name), name))
        colours = {name: PALETTE[place % len(PALETTE)] for place, name in enumerate(order)}
        coloured = samples["predicted"] if len(model.classes) > 2 else groups
        heights = groups.map(names.index) + np.random.default_rng(0).uniform(
            -0.25, 0.25, len(groups)
        )
        fills = [colours.get(name, GREY) for name in coloured]
        axes.scatter(samples["score"], heights, 22, fills, alpha=0.75, linewidths=0)
        axes.set_yticks(range(len(names)), map(shortened, names))
        axes.set(ylim=(-0.6, len(names) - 0.4))
        axes.set_xlabel(f"score for {shortened(model.spoken(model.classes[1]))}")
        if "class" in samples:
            axes.set_ylabel(shortened(vars(self.settings).get("label") or model.outcome, 16))
        if len(model.classes) > 2:
            axes.set_xlabel("highest score")
            for label, name in zip(axes.get_yticklabels(), names, strict=True):
                label.set(color=colours.get(name, GREY), weight="bold")
        elif samples["predicted"].notna().any():
            axes.axvline(0, **MARK)


def errors_of_calls(accuracy: AnyAccuracy, column: str) -> Iterator[str]:
    """A sentence on how well the calls did, if any were made. `column` is that of the classes."""
    if isinstance(accuracy, SurvivalAccuracy):
        ratio, low, high = accuracy.hazard_ratio
        if np.isfinite([ratio, low, high]).all():
            interval = f" (95% interval {low:.2f} to {high:.2f})"
            if accuracy.subjects is not None:  # The Cox model takes the samples as independent.
                interval = ""
            yield f"Samples called high risk have {ratio:.2f} times the others' hazard{interval}."
    elif not math.isnan(accuracy.balanced_error):
        counts = accuracy.confusion.to_numpy()
        totals = counts.sum(axis=1)
        wrong = totals - counts.diagonal()
        names = [spoken(name, column) for name in accuracy.classes]
        parts = [
            f"{wrong[label]:,} of {totals[label]:,} with {names[label]}"
            for label in np.flatnonzero(totals)[::-1]
        ]
        yield (
            f"{wrong.sum():,} of {totals.sum():,} samples were called wrongly: {', '.join(parts)}. "
            f"That is a balanced error of {accuracy.balanced_error:.0%}, where guessing gives "
            f"{accuracy.guessing_error:.0%}."
        )
