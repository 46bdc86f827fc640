"""What both verbs say first. Nothing here draws."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn._support.spelling import mention
from mstknn.io.knowledge.annotation import is_control
from mstknn.pages.page import Caution, Finding
from mstknn.pages.verdict import verdict
from mstknn.signatures.accuracy import AnyAccuracy, SurvivalAccuracy
from mstknn.signatures.drift import training_shares
from mstknn.signatures.model import Model
from mstknn.signatures.results import PredictionData, SignatureData
from mstknn.study.classes import spoken

_NAMED, _NAMED_RULES, _NAMED_SAMPLES = 8, 3, 12


def predicted(model: Model) -> str:
    """What a model predicts, for a title or a sentence."""
    if model.survival:
        return f"the time to {model.outcome}" if model.outcome else "survival"
    if len(model.classes) > 2:
        return f"the {len(model.classes)} classes of {model.outcome or 'its outcome'}"
    return f"{model.spoken(model.classes[1])} against {model.spoken(model.classes[0])}"


def of_signature(result: SignatureData) -> Iterator[Finding]:
    yield _signature_verdict(result)
    yield from map(Caution, _doubts(result))
    if accuracy := result.accuracy:
        if len(cohorts := result.cohorts):
            values = cohorts.set_index("cohort")[accuracy.COLUMN].dropna()
            each = listing((f"{name} {value:.2f}" for name, value in values.items()), 10)
            yield (
                f"With each cohort left out in turn, the mean {accuracy.MEASURE} is "
                f"{values.mean():.2f}: {each}."
            )
        yield from _beside_baselines(result.baselines, accuracy, result.beats_chance)
        yield from _errors(accuracy, result.model.outcome)
    yield from _members(result)
    yield _scope(result)


def of_prediction(result: PredictionData) -> Iterator[Finding]:
    table, model, accuracy = result.table, result.model, result.accuracy
    scored = f"A signature of {predicted(model)}, with {_size(model)}, scored "
    scored += counted(len(table), "sample")
    has_calls = table["predicted"].notna().any()
    scored += "." if has_calls else ", but their calls are withheld."
    if accuracy or result.why_untested:
        known = result.settings.label or "survival"
        measured = _measured(accuracy) if accuracy else ""
        yield verdict(
            accuracy is not None and accuracy.beats_chance,
            found=f"The scores predict {known} better than chance, with {measured}.",
            nothing=f"The scores predict {known} no better than chance could, with {measured}.",
            why_untested=result.why_untested,
        )
    yield scored
    yield from map(Caution, _warnings(result))
    yield from (Caution(f"From its training: {caution}") for caution in model.cautions)
    if accuracy:
        yield from _beside_baselines(result.baselines, accuracy, accuracy.beats_chance)
        yield from _errors(accuracy, result.settings.label or "")
    if has_calls:
        for name in reversed(model.classes):
            called = table["sample"][table["predicted"] == name]
            named = f": {listing(called, _NAMED_SAMPLES)}" if len(called) else ""
            yield f"Called {model.spoken(name)} ({len(called):,}){named}."


def _size(model: Model) -> str:
    if model.rules:
        return counted(len(model.rules), "pair")
    return counted(len(model.features), "feature")


def _measured(accuracy: AnyAccuracy) -> str:
    article = "an" if accuracy.MEASURE == "AUC" else "a"
    low, high = accuracy.interval
    return (
        f"{article} {accuracy.MEASURE} of {accuracy.concordance.value:.2f} (95% interval "
        f"{low:.2f} to {high:.2f}; guessing gives 0.5)"
    )


def _signature_verdict(result: SignatureData) -> str:
    holds = f"The signature of {predicted(result.model)} holds {_size(result.model)}"
    if not result.features:
        share = result.settings.frequency
        why = f"was selected in {share:.0%} of the folds" if share else "was ranked"
        holds = f"The signature is empty: no feature {why}"
    evidence = ""
    if result.accuracy:
        evidence = f"On held-out samples, the method has {_measured(result.accuracy)}."
    if result.is_tested:
        shuffles = len(result.null_errors)
        evidence += (
            f" It did as well with {round(result.p * (shuffles + 1)) - 1:,} of {shuffles:,} "
            f"shuffled outcomes: p = {result.p:.2g}."
        )
    elif not math.isnan(result.signal_p):
        evidence += f" The rows' link to the outcome has a permutation p of {result.signal_p:.2g}."
    return verdict(
        result.beats_chance,
        found=f"{holds}, and the method predicts better than chance.",
        nothing=f"{holds}, and the method is not clearly better than chance.",
        why_untested=result.why_untested,
        why_powerless=result.why_powerless,
        best=evidence or f"{holds}.",
    )


def _doubts(result: SignatureData) -> Iterator[str]:
    if result.accuracy and not result.beats_chance:
        advice = ""
        if result.accuracy.beats_chance and not result.is_tested:
            advice = " To test the whole analysis, add `permutations=99`."
        yield f"Noise gives a signature too, so a list alone proves nothing.{advice}"
    if result.accuracy:
        for name, left in result.confounders.items():
            columns = [*(vars(result.settings).get("adjust") or ()), name]
            yield (
                f"The scores follow {name}, which also goes with the outcome. With {name} taken "
                f"out of them, the {result.accuracy.MEASURE} falls to {left:.2f}. If it is a batch "
                f"or another nuisance, add {mention('adjust', ','.join(columns))}."
            )
    if len(result.null_errors) and not result.is_tested:
        yield "So few shuffles cannot give a p of 0.05. Use `permutations=99`."
    if probes := list(filter(is_control, result.features)):
        yield (
            f"It holds {counted(len(probes), 'control probe')} ({listing(probes, 3)}), so the "
            "outcome may go with how the samples were prepared."
        )


def _beside_baselines(
    baselines: pd.DataFrame, accuracy: AnyAccuracy, beats_chance: bool
) -> Iterator[str]:
    """A sentence for the simpler models that it clearly beats, loses to, or neither.

    Scores that may be noise beat nothing, though a baseline may do worse than chance by bad luck.
    """
    others = baselines.iloc[1:].dropna()
    beaten, ahead = (others["difference_low"] > 0) & beats_chance, others["difference_high"] < 0
    for rows, relation in (
        (ahead, "clearly worse than"),
        (~beaten & ~ahead, "not clearly different from"),
        (beaten, "clearly better than"),
    ):
        values = others[rows].set_index("model")[accuracy.COLUMN]
        if named := [f"{name} ({value:.2f})" for name, value in values.items()]:
            yield f"The signature's {accuracy.MEASURE} is {relation} that of {' or '.join(named)}."


def _errors(accuracy: AnyAccuracy, column: str) -> Iterator[str]:
    if isinstance(accuracy, SurvivalAccuracy):
        ratio, low, high = accuracy.hazard_ratio
        if np.isfinite([ratio, low, high]).all():
            interval = (
                "" if accuracy.subjects is not None else f" (95% interval {low:.2f} to {high:.2f})"
            )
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


def _members(result: SignatureData) -> Iterator[str]:
    table, model = result.table, result.model
    if model.rules:
        for name, rules in table.groupby("class", sort=False):
            above = [f"{rule.name} above {rule.above:.3g}" for rule in rules.itertuples()]
            yield f"Towards {model.spoken(str(name))}: {listing(above, _NAMED_RULES)}."
    elif len(table):
        for word, rows in ("Higher", table["difference"] > 0), ("Lower", table["difference"] <= 0):
            if rows.any():
                names = listing(table["name"][rows], _NAMED)
                yield f"{word} with {model.spoken(model.classes[1])}: {names}."


def _scope(result: SignatureData) -> str:
    count, samples, model = len(result.measured), result.samples, result.model
    among = counted(count, "feature")
    if model.rules:
        among = f"the {counted(math.comb(count, 2), 'pair')} of {among}"
    if model.survival:
        sizes = counted(int(samples["event"].sum()), "event")
    else:
        counts = samples["class"].value_counts()
        sizes = ", ".join(f"{counts[c]:,} with {model.spoken(c)}" for c in model.classes[::-1])
    adjusted = f", adjusted for {listing(model.adjusted_for)}" if model.adjusted_for else ""
    return f"It was chosen from {among}{adjusted}, in {len(samples):,} samples: {sizes}."


def _warnings(result: PredictionData) -> Iterator[str]:
    yield from _withheld(result)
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
            f"({listing(seen, 3)}), by their ids or their values. Their calls prove nothing, and "
            "count towards no error. If they are other samples, add `independent=True`."
        )


def _withheld(result: PredictionData) -> Iterator[str]:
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
