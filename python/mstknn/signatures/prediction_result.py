"""What `predict` finds, and what its page says."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from mstknn._support.messages import counted, listing
from mstknn.pages.page import Caution, Column, Finding, Report, Section, Table
from mstknn.pages.verdict import untested, verdict
from mstknn.signatures.drift import training_shares
from mstknn.signatures.scored import Scored, errors_of_calls
from mstknn.signatures.settings import PredictSettings

_NAMED_SAMPLES = 12
_MATCHES = {
    "feature": Column("In the model"),
    "gene": Column("Gene"),
    "row": Column("Row here", "By id, or else Entrez id, symbol or former symbol. Empty if none."),
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Prediction(Scored):
    """A saved signature's scores and calls for new samples.

    Attributes
    ----------
    table : DataFrame
        Each sample's call as `predicted`, which is missing if withheld, its `score`, its `distance`
        from training, whether it was `trained_on`, and its outcome if that was given.
    accuracy : Accuracy, SurvivalAccuracy or None
        Over the samples that have an outcome and were not trained on.
    baselines : DataFrame
        Its `auc` or `c_index` beside that of the simpler models of its training, with intervals.
    why_untested : str or None
        Why an outcome that was given yields no accuracy.
    matches : DataFrame
        For each `feature` of the model, the `row` that stood for it; that is missing if none did.
    is_far : bool
        Whether the cohort as a whole lies so far from training that every call was withheld.
    why_other_mix : str or None
        What speaks against the mix of classes that `recalibrate` assumes. No calls are then made.
    wild_values : DataFrame
        The `sample` and `feature` of each value far outside training on which a call would hang.
    left_out : dict
        The ids of the samples that `where` left out, by reason.
    model : Model
        The model that was applied.
    source, settings
        The name of the matrix, and the options of the call.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> mstknn.signatures.predict(found, study.expression).is_far
    False
    """

    table: pd.DataFrame
    matches: pd.DataFrame
    is_far: bool
    why_other_mix: str | None
    wild_values: pd.DataFrame
    settings: PredictSettings

    @property
    def unlike(self) -> list[str]:
        """The samples whose calls were withheld."""
        return list(self.table["sample"][self.table["predicted"].isna()])

    def findings(self) -> list[Finding]:
        table, model, accuracy = self.table, self.model, self.accuracy
        lines: list[Finding] = [untested(self.why_untested)] if self.why_untested else []
        if accuracy:
            claim = f"The scores predict {self.settings.label or 'survival'}"
            found = f"{claim} better than chance, with {accuracy.describe()}."
            nothing = f"{claim} no better than chance could, with {accuracy.describe()}."
            lines.append(verdict(accuracy.beats_chance, found=found, nothing=nothing))
        has_calls = table["predicted"].notna().any()
        ending = "." if has_calls else ", but their calls are withheld."
        scored = counted(len(table), "sample") + ending
        lines.append(f"A signature of {model.predicts()}, with {model.size()}, scored {scored}")
        lines += map(Caution, [*_withheld(self), *_warnings(self)])
        if accuracy:
            lines += self._beside_baselines(accuracy, accuracy.beats_chance)
            lines += errors_of_calls(accuracy, self.settings.label or "")
        if has_calls:
            for name in reversed(model.classes):
                called = table["sample"][table["predicted"] == name]
                named = f": {listing(called, _NAMED_SAMPLES)}" if len(called) else ""
                lines.append(f"Called {model.spoken(name)} ({len(called):,}){named}.")
        return lines

    def report(self) -> Report:
        title, model, matches = f"Predictions for {self.source}", self.model, self.matches
        sections = [
            Section("Scores", self._accuracy_parts("the new samples")),
            Section("Calls", [self._sample_table("Each sample.")]),
        ]
        if (matches["feature"] != matches["row"]).any():
            caption = "The row that stood for each feature of the model."
            sections.append(Section("Genes", [Table("matches", matches, caption, _MATCHES)], True))
        applied = {"transform in training": model.transform, "its pseudocount": model.pseudocount}
        return Report.of(title, self.findings(), sections, self.settings, self.left_out, applied)

    def __repr__(self) -> str:
        return f"<Prediction: {len(self.table):,} samples, {len(self.unlike):,} without a call>"

    @property
    def _scores(self) -> pd.DataFrame:
        return self.table


def _warnings(result: Prediction) -> Iterator[str]:
    table, model, matches = result.table, result.model, result.matches
    if model.adjusted_for and not result.settings.recalibrate:
        yield (
            f"Training took {listing(model.adjusted_for)} out of the values, and these are as "
            "given. If they have batches, score each alone, with `where` and `recalibrate=True`."
        )
    if len(absent := matches[matches["row"].isna()]):
        how = "Their training means stand in"
        if model.rules:
            share = model.retained(matches["row"].notna().to_numpy())
            how = f"Their partners stand in, which keeps {share:.0%} of what the pairs measure"
        names = absent["gene"].where(absent["gene"] != "", absent["feature"])
        yield (
            f"This matrix lacks {len(absent):,} of the {len(matches):,} features: "
            f"{listing(names)}. {how}. To avoid that, train with `shared_with`."
        )
    if len(seen := table["sample"][table["trained_on"]]):
        yield (
            f"The model was trained on {counted(len(seen), 'sample')} of these "
            f"({listing(seen, 3)}), or on their individuals. Their calls prove nothing, and "
            "count towards no error. If only ids or values are alike, add `independent=True`."
        )
    yield from (f"From its training: {caution}" for caution in model.cautions)


def _withheld(result: Prediction) -> Iterator[str]:
    """Why calls are lacking, or what those after recalibration assume."""
    model, settings, wild = result.model, result.settings, result.wild_values
    if result.is_far:
        yield (
            "These values lie far from those of training, as another platform's or batch's do. The "
            "scores may still order the samples, but the thresholds do not carry over. "
            "`recalibrate=True` sets them from this cohort. If only the units differ, convert "
            "them; if only the logs do, state the `scale`."
        )
        return
    if settings.recalibrate:
        mix = "the mix of outcomes that training had"
        if settings.case_share is not None:
            mix = f"that {settings.case_share:.0%} are {model.spoken(model.classes[1])}"
        elif len(model.classes) == 2 and model.class_means and not model.survival:
            mix += f" ({training_shares(model)[1]:.0%} {model.spoken(model.classes[1])})"
        if result.why_other_mix:
            remedy = "State the share of cases that you expect, as in `case_share=0.1`."
            if len(model.classes) > 2:
                remedy = "Train on a study with about this mix, or use only the scores."
            yield f"Recalibration assumes {mix}, but {result.why_other_mix}. {remedy}"
            return
        yield f"The thresholds were set from these samples' values. That assumes {mix}."
    if len(wild):
        samples = wild["sample"].unique()
        yield (
            f"No call is made for {counted(len(samples), 'sample')} ({listing(samples, 3)}), as it "
            f"would hang on a value of {listing(wild['feature'].unique(), 3)} far outside all of "
            "training. If that is a failed measurement, write NA in its place."
        )
    if unlike := [sample for sample in result.unlike if sample not in set(wild["sample"])]:
        yield (
            f"No call is made for {counted(len(unlike), 'sample')} whose values lie far from those "
            f"of training ({listing(unlike, 3)}). Check the quality and the normalisation."
        )
