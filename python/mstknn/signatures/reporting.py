"""The sections of the pages of `signature` and `predict`."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from mstknn.genes.lists import list_files
from mstknn.pages.figures import panels
from mstknn.pages.page import Column, Figure, File, Part, Section, Table
from mstknn.signatures import figures
from mstknn.signatures.accuracy import Accuracy
from mstknn.signatures.model import FILE, Model
from mstknn.signatures.pairs import NEARLY
from mstknn.signatures.results import PredictionData, SignatureData

_SHOWN_ROWS, _DRAWN_RULES = 15, 6
_MEANINGS = {
    "auc": "The chance that a sample of a class scores higher for it than another sample does: "
    "1 is perfect, and 0.5 a guess.",
    "c_index": "The chance that, of two samples, the one that had the event first has the higher "
    "score: 1 is perfect, and 0.5 a guess.",
}
_INTERVAL = {"low": Column("95% from"), "high": Column("to")}
_RULES = {
    "name": Column("Pair", "The ratio of two rows, or the difference of their logs."),
    "above": Column("Is above", "The threshold."),
    "class": Column("Speaks for"),
    "weight": Column("Weight", "The points for each unit that the logs lie beyond the threshold."),
    "frequency": Column("Pair in folds", "The share of the folds whose own model has this pair."),
    "row_frequency": Column("Row in folds", "The same for the more often used of its two rows."),
}
_MATCHES = {
    "feature": Column("In the model"),
    "gene": Column("Gene"),
    "row": Column("Row here", "By id, or else Entrez id, symbol or former symbol. Empty if none."),
}


def signature_sections(result: SignatureData) -> Iterator[Section]:
    yield Section("Signature", _rules(result) if result.model.rules else _features(result))
    yield Section("Accuracy", _held_out(result))
    yield Section("Values", _values(result), folded=result.accuracy is not None)
    yield Section("How it was selected", _selection(result), folded=True)
    files: list[Part] = [
        File(FILE, result.model.text(), "The model, for mstknn predict."),
        *(File(*file) for file in list_files(result.gene_lists())),
        Table("frequencies", result.frequencies, "Every feature that was ever selected.", rows=0),
        Table("tuning", result.tuning, "How well each setting did in the inner folds.", rows=0),
    ]
    yield Section("Files", files)


def prediction_sections(result: PredictionData) -> Iterator[Section]:
    table, matches = result.table, result.matches
    columns = _sample_columns(table, result.model)
    yield Section("Scores", _accuracy(result, "the new samples"))
    yield Section("Calls", [Table("predictions", table, "Each sample.", columns, _SHOWN_ROWS)])
    if (matches["feature"] != matches["row"]).any():
        caption = "The row that stood for each feature of the model."
        yield Section("Genes", [Table("matches", matches, caption, _MATCHES)], folded=True)


def _rules(result: SignatureData) -> Iterator[Part]:
    model = result.model
    how = f"A sample's score is its mean points. Above 0, it is {model.spoken(model.classes[1])}"
    if len(model.classes) > 2:
        how = "A class's score is the mean points of its rules, and the highest is the call"
    yield (
        "Each rule gives a sample a point for every standard deviation that its pair lies above "
        f"the threshold, and takes points below it. {how}."
    )
    columns = _RULES | {"class": Column(f"Speaks for {'' if model.survival else model.outcome}")}
    yield Table("signature", result.table, "The rules, best first.", columns, _SHOWN_ROWS)


def _features(result: SignatureData) -> Iterator[Part]:
    case = result.model.spoken(result.model.classes[1])
    known = {
        "name": Column("Feature"),
        "frequency": Column("Selected in", "The share of the training sets that selected it."),
        "difference": Column("Difference", f"Its mean in {case}, less that in the others."),
        "weight": Column("Weight", "The score adds up each value times its weight."),
        "mean_position": Column("Mean place", "In the lists that selected it."),
        "module": Column("Module", "The features of a module rise and fall together."),
    }
    columns = _present(known, result.table)
    yield Table("signature", result.table, "The features, best first.", columns, _SHOWN_ROWS)


def _values(result: SignatureData) -> Iterator[Part]:
    table, rules = result.table, result.model.rules
    flattery = "These samples chose the signature, so the picture flatters it."
    if rules:
        best = np.argsort(table.groupby("class").cumcount(), kind="stable")[:_DRAWN_RULES]
        draws = [partial(figures.draw_rule, result, rules[place]) for place in best]
        caption = f"The best rules. The dashed line is the threshold. {flattery}"
        yield Figure("pairs", panels(*draws, size=(2.6, 2.5)), caption)
    if len(table):
        rows = "Each pair" if rules else "Each feature"
        if len(table) > figures.MOST_ROWS:
            rows = f"The first {figures.MOST_ROWS} features, each"
        size = 8.5, 1.8 + 0.15 * min(len(table), figures.MOST_NAMED_ROWS)
        heatmap = panels(partial(figures.draw_heatmap, result), size=size)
        caption = f"{rows} from its lowest value to its highest. {flattery}"
        yield Figure("heatmap", heatmap, caption, main=not result.accuracy)


def _held_out(result: SignatureData) -> Iterator[Part]:
    if not (accuracy := result.accuracy):
        return
    cohorts = result.cohorts
    parts = "Each cohort" if len(cohorts) else f"Each of {result.settings.folds} folds of samples"
    yield (
        f"{parts} was held out in turn: scored by a model whose features, settings and weights "
        "were all found without it. So this is the accuracy of the method on such a study; only "
        "new samples can test the final signature itself."
    )
    if len(cohorts):
        draw = partial(figures.draw_cohorts, cohorts, accuracy.COLUMN, accuracy.MEASURE)
        figure = panels(draw, size=(6.2, 0.8 + 0.3 * len(cohorts)))
        yield Figure("cohorts", figure, "Each cohort, by the model of the others, with intervals.")
        columns = {"cohort": Column("Left out"), accuracy.COLUMN: Column(accuracy.MEASURE)}
        columns |= _INTERVAL | {"samples": Column("Samples")}
        yield Table("cohorts", cohorts, "The same in numbers.", columns, rows=0)
    yield from _accuracy(result, "the held-out samples")
    if len(result.null_errors):
        figure = panels(partial(figures.draw_null_errors, result), size=(6.2, 2.4))
        yield Figure("shuffles", figure, "The whole analysis, with shuffled outcomes.")
    columns = _sample_columns(result.samples, result.model)
    samples = Table("predictions", result.samples, "Each sample, held out.", columns, _SHOWN_ROWS)
    yield Section("Samples", [samples], folded=True)


def _accuracy(result: figures.Scored, which: str) -> Iterator[Part]:
    """`which` says in a caption what samples the figures are of."""
    accuracy, (samples, strips) = result.accuracy, figures.strips(result)
    if accuracy:
        columns = {
            "model": Column("Model"),
            accuracy.COLUMN: Column(accuracy.MEASURE, _MEANINGS[accuracy.COLUMN]),
            **_INTERVAL,
            "difference": Column("Signature's lead", "The signature's value less this model's."),
            "difference_low": Column("95% from"),
            "difference_high": Column("to"),
        }
        yield Table("baselines", result.baselines, f"Beside simpler models, on {which}.", columns)
    caption = "The dashed line parts the two calls."
    if samples["predicted"].isna().all():
        caption = "Only their order has a meaning."
    elif len(result.model.classes) > 2:
        caption = "A sample is called by its highest score, whose class gives the colour."
    scores = panels(partial(figures.draw_scores, result), size=(6.2, 1 + 0.6 * strips.nunique()))
    has_curves = figures.has_curves(result)
    yield Figure("scores", scores, f"The scores of {which}. {caption}", main=not has_curves)
    if has_curves:
        curves = panels(partial(figures.draw_survival, result), size=(6.2, 3.6))
        caption = f"The share still without the event among {which}, by their call (Kaplan-Meier)."
        yield Figure("survival", curves, caption, main=True)
    if isinstance(accuracy, Accuracy) and (confusion := accuracy.confusion).to_numpy().any():
        columns = {"class": Column("True class")}
        columns |= {name: Column(name[0].upper() + name[1:]) for name in confusion.columns}
        caption = "The calls. The balanced error is the mean of the classes' shares of wrong ones."
        yield Table("confusion", confusion.reset_index(), caption, columns)


def _sample_columns(table: pd.DataFrame, model: Model) -> dict[str, Column]:
    meaning = f"Above 0 is called {model.spoken(model.classes[1])}"
    if len(model.classes) > 2:
        meaning = "That of the call"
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
        "trained_on": Column("Trained on", "Whether a training sample had this id or profile."),
    }
    return _present(known, table)


def _present(columns: Mapping[str, Column], table: pd.DataFrame) -> dict[str, Column]:
    return {name: column for name, column in columns.items() if name in table}


def _selection(result: SignatureData) -> Iterator[Part]:
    chosen, is_size_given = result.chosen, result.settings.size is not None
    if "damping" in chosen:
        yield (
            "Pairs are ranked by how closely their difference follows the outcome, and taken in "
            "turn unless one of their rows is in use. Two rankings are tried: the plain one, and a "
            "damped one that prefers wide gaps to narrow but steady ones."
        )
        why = "" if is_size_given else f", the fewest allowed that reach {NEARLY:.0%} of the best"
        caption = (
            "How closely held-out scores follow the outcome. The dashed line is the size used"
            f"{why}. The highest of these values is optimistic."
        )
        yield Figure("sizes", panels(partial(figures.draw_pair_counts, result)), caption)
    elif "penalty" in chosen:
        how = "the most stable size whose error is within one standard error of the best"
        yield (
            f"Features were ranked in {result.settings.repeats:,} draws of the inner folds. The "
            f"signature is the consensus of their top {chosen['size']:,}, "
            f"{'as asked' if is_size_given else how}."
        )
        columns = "balanced_error", "instability"
        draws = [partial(figures.draw_size_curve, result, column) for column in columns]
        caption = (
            "Error, with its standard error, and instability for each size. Instability is 0 for "
            "identical lists and 1 for random ones. The lowest of these errors is optimistic."
        )
        yield Figure("sizes", panels(*draws, size=(4, 2.8)), caption)
    elif result.frequencies.empty:
        yield "No fold selected any feature."
    else:
        yield (
            "l1l2 selects with a penalty tau, which shortens the list, and a penalty mu, which "
            "admits features that are correlated with those chosen. It then refits with the "
            "penalty lambda. The signature is that of the largest mu."
        )
        caption = "How long the list is for each least frequency. The dashed line is the one used."
        yield Figure("sizes", panels(partial(figures.draw_sizes_by_frequency, result)), caption)
        surface = panels(partial(figures.draw_error_surface, result.tuning, chosen))
        caption = (
            "The inner folds' squared error. The ring is the outer folds' median choice, and "
            "blanks are where nothing was selected."
        )
        yield Figure("error-surface", surface, caption)
