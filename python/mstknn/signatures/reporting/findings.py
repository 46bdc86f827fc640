"""What both verbs say first. Nothing here draws."""

import math

import numpy as np

from mstknn._support.notes import counted, listing
from mstknn.io.knowledge.annotation import is_control
from mstknn.pages.page import Caution
from mstknn.signatures.accuracy import Accuracy, SurvivalAccuracy
from mstknn.signatures.model import Model
from mstknn.signatures.pairs.rules import retained
from mstknn.signatures.result import Prediction, Signature
from mstknn.study.cohort import spoken

_NAMED, _NAMED_RULES, _NAMED_SAMPLES = 8, 3, 12


def subject(model: Model) -> str:
    """What a model is about, for a title or a sentence."""
    if model.survival:
        return "survival"
    names = list(map(spoken, model.classes))
    return f"{names[1]} against {names[0]}" if len(names) == 2 else f"{len(names)} classes"


def of_signature(result: Signature) -> list[str | Caution]:
    lines: list[str | Caution] = [_verdict(result), *_doubts(result)]
    if result.accuracy:
        lines += _details(result.accuracy)
    if result.is_tested:
        shuffles = len(result.null_errors)
        lines.append(
            f"The whole analysis did as well with {round(result.p * (shuffles + 1)) - 1:,} of "
            f"{shuffles:,} shuffled outcomes: p = {result.p:.2g}."
        )
    return [*lines, *_members(result), _scope(result)]


def of_calls(result: Prediction) -> list[str | Caution]:
    table, model = result.table, result.model
    verdict = f"A signature of {_size(model)} scored {counted(len(table), 'sample')}"
    verdict += ", but their calls are withheld." if result.is_far else "."
    if result.accuracy:
        verdict += f" Against the known outcomes, it has {_headline(result.accuracy)}."
    lines: list[str | Caution] = [verdict, *_warnings(result)]
    if result.accuracy and not result.is_far:
        lines += _details(result.accuracy)
    for name in reversed([] if result.is_far else model.classes):
        called = table["sample"][table["predicted"] == name]
        lines.append(f"Called {spoken(name)} ({len(called):,}): {listing(called, _NAMED_SAMPLES)}.")
    return lines


def _size(model: Model) -> str:
    if model.rules:
        return counted(len(model.rules), "pair")
    return counted(len(model.features), "feature")


def _verdict(result: Signature) -> str:
    if not result.features:
        share = result.settings.frequency
        why = f"was selected in {share:.0%} of the folds" if share else "was ranked"
        return f"The signature is empty: no feature {why}."
    verdict = f"The signature of {subject(result.model)} holds {_size(result.model)}"
    if not result.accuracy:
        return f"{verdict}, and is untested."
    verdict += "." if result.beats_chance else ", but may be noise."
    return f"{verdict} On held-out samples, the method has {_headline(result.accuracy)}."


def _headline(accuracy: Accuracy | SurvivalAccuracy) -> str:
    if isinstance(accuracy, SurvivalAccuracy):
        return f"a C-index of {accuracy.c_index:.2f}, where guessing gives 0.5"
    if math.isnan(accuracy.balanced_error):
        return f"an AUC of {accuracy.auc:.2f}, where guessing gives 0.5"
    return (
        f"a balanced error of {accuracy.balanced_error:.0%}, where guessing gives "
        f"{accuracy.guessing_error:.0%}, and an AUC of {accuracy.auc:.2f}"
    )


def _details(accuracy: Accuracy | SurvivalAccuracy) -> list[str]:
    if isinstance(accuracy, SurvivalAccuracy):
        ratio, low, high = accuracy.hazard_ratio
        if not np.isfinite([ratio, low, high]).all():
            return []
        return [
            f"Between the two calls, the hazard ratio is {ratio:.2f} (95% interval {low:.2f} to "
            f"{high:.2f})."
        ]
    counts = accuracy.confusion.to_numpy()
    totals = counts.sum(axis=1)
    wrong = totals - counts.diagonal()
    parts = [
        f"{wrong[i]:,} of {totals[i]:,} {spoken(accuracy.classes[i])}"
        for i in np.flatnonzero(totals)[::-1]
    ]
    line = f"{wrong.sum():,} of {totals.sum():,} samples were called wrongly: {', '.join(parts)}."
    return [line] if parts else []


def _doubts(result: Signature) -> list[Caution]:
    doubts = []
    if not result.accuracy:
        doubts.append(
            "No error is given: the listed features may have been chosen with these samples, which "
            "would make it far too low. Leave `features` out, or add `independent=True` if they "
            "were chosen elsewhere."
        )
    elif not result.beats_chance:
        doubts.append(
            "That is not clearly better than chance. Noise gives a signature too, so a list alone "
            "proves nothing." + " To test it, add `permutations=99`." * (not result.is_tested)
        )
    if len(result.null_errors) and not result.is_tested:
        doubts.append("So few shuffles cannot give a p of 0.05. Use `permutations=99`.")
    if probes := list(filter(is_control, result.features)):
        doubts.append(
            f"It holds {counted(len(probes), 'control probe')} ({listing(probes, 3)}), so the "
            "outcome may go with how the samples were prepared."
        )
    return list(map(Caution, doubts))


def _members(result: Signature) -> list[str]:
    table = result.table
    if result.model.rules:
        return [
            f"Towards {spoken(str(name))}: "
            + listing(
                (
                    f"{pair} above {cut:.3g}"
                    for pair, cut in zip(own["name"], own["above"], strict=True)
                ),
                _NAMED_RULES,
            )
            + "."
            for name, own in table.groupby("class", sort=False)
        ]
    if table.empty:
        return []
    sides = ("Higher", table["difference"] > 0), ("Lower", table["difference"] <= 0)
    return [
        f"{word} in {spoken(result.model.classes[1])}: {listing(table['name'][rows], _NAMED)}."
        for word, rows in sides
        if rows.any()
    ]


def _scope(result: Signature) -> str:
    count, samples = len(result.measured), result.samples
    among = counted(count, "feature")
    if result.model.rules:
        among = f"the {counted(math.comb(count, 2), 'pair')} of {among}"
    if result.model.survival:
        study = f"{len(samples):,} samples with {counted(int(samples['event'].sum()), 'event')}"
    else:
        sizes, names = samples["class"].value_counts(), result.model.classes[::-1]
        parts = [f"{sizes[name]:,} {spoken(name)}" for name in names]
        study = (" against " if len(names) == 2 else ", ").join(parts)
    return f"It was chosen from {among}, for {study}."


def _warnings(result: Prediction) -> list[Caution]:
    table, model, matches = result.table, result.model, result.matches
    warnings = list(model.cautions)
    if result.is_far:
        warnings.append(
            "These values lie far from those of training, as another platform's or batch's do. The "
            "scores may still order the samples, but the thresholds do not carry over. If the mix "
            "of outcomes is about that of training, `recalibrate=True` sets them from this cohort. "
            "If only the logs differ, state the `transform`."
        )
    elif unlike := result.unlike:
        warnings.append(
            f"No call is made for {counted(len(unlike), 'sample')} whose values lie far from those "
            f"of training ({listing(unlike, 3)}). Check the quality and the normalisation."
        )
    if result.settings.recalibrate:
        warnings.append(
            "The thresholds were set from these samples, without their outcomes. That assumes "
            "about the same mix of outcomes as in training: a cohort of one class would be split."
        )
    if len(absent := matches[matches["row"].isna()]):
        how = "Their training means stand in"
        if model.rules:
            share = retained(model.rules, matches["row"].notna().to_numpy(), model.spreads)
            how = f"Their partners stand in, which keeps {share:.0%} of what the pairs measure"
        names = absent["gene"].where(absent["gene"] != "", absent["feature"])
        warnings.append(
            f"This matrix lacks {len(absent):,} of the {len(matches):,} features: "
            f"{listing(names)}. {how}. To avoid that, train with `shared_with`."
        )
    if len(seen := table["sample"][table["trained_on"]]):
        warnings.append(
            f"The model was trained on {counted(len(seen), 'sample')} with these ids "
            f"({listing(seen, 3)}). Their calls prove nothing, and count towards no error. "
            "If only the ids are the same, add `independent=True`."
        )
    return list(map(Caution, warnings))
