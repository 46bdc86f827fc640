"""What `signature` finds, and what its page says."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from mstknn._support.messages import counted, listing, mention
from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.io.knowledge.annotation import Annotation, is_control
from mstknn.pages.figures import Axes, panels
from mstknn.pages.page import (
    Caution,
    Column,
    Figure,
    File,
    Finding,
    Part,
    Report,
    Section,
    Table,
    gene_files,
)
from mstknn.pages.verdict import verdict
from mstknn.signatures import figures
from mstknn.signatures.accuracy import Accuracy, calls
from mstknn.signatures.model import FILE
from mstknn.signatures.pairs import NEARLY
from mstknn.signatures.scored import SHOWN_ROWS, Scored, errors_of_calls
from mstknn.signatures.settings import Search
from mstknn.stats.statistics import LEVEL, permutation_p

_NAMED_FEATURES, _NAMED_RULES, _DRAWN_RULES = 8, 3, 6


@dataclass(frozen=True, repr=False, kw_only=True)
class Signature(Scored, NamesGenes):
    """The features, or pairs, that predict an outcome.

    Attributes
    ----------
    table : DataFrame
        A row for each feature, or for each pair, best first.
    measured : list of str
        The ids of all the features that it was chosen from.
    frequencies : DataFrame
        Every feature that some fold selected, and how often.
    tuning, chosen
        How well each setting did in the inner folds, and the values that were taken.
    accuracy : Accuracy, SurvivalAccuracy or None
        In the outer folds. None if the same samples may have preselected the features.
    baselines : DataFrame
        The signature's `auc` or `c_index` beside that of simpler models in the same folds, with
        intervals, and its lead over each as `difference`.
    cohorts : DataFrame
        With `cohort`: the `auc` or `c_index` of each, by the model of the others.
    confounders : dict
        The columns of the sample table that explain the scores' success, each with the AUC or
        C-index that is left without it. That is NaN if the column fixes the outcome wholly.
    signal_p : float
        The default test, of whether the rows follow the outcome more closely than shuffled ones.
        It is NaN unless the interval of `accuracy` lies above 0.5, or if `permutations` decide.
    why_untested, why_powerless : str or None
        Why there is no accuracy, or why no accuracy could be told from chance.
    guessing_spread : float
        The standard deviation that the balanced error has under guessing.
    null_errors : array
        The balanced errors with shuffled outcomes.
    samples : DataFrame
        Each sample's outcome and, with `accuracy`, its fold, and its score and call when held out.
    left_out : dict
        The ids of the samples that were not used, by reason.
    expression : DataFrame
        The signature's features by samples, as analysed.
    model : Model
        What `predict` applies.
    source, annotation
        The name of the matrix, and the annotation of its rows if one was given.
    settings
        The options of the call, with the method's defaults filled in.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> list(found.table)[:3]
    ['name', 'above', 'class']
    """

    table: pd.DataFrame
    measured: list[str]
    frequencies: pd.DataFrame
    tuning: pd.DataFrame
    chosen: dict[str, float]
    guessing_spread: float
    samples: pd.DataFrame
    expression: pd.DataFrame
    settings: Search
    annotation: Annotation | None
    cohorts: pd.DataFrame = field(default_factory=pd.DataFrame)
    confounders: dict[str, float] = field(default_factory=dict)
    signal_p: float = math.nan
    null_errors: np.ndarray = field(default_factory=lambda: np.empty(0))
    why_powerless: str | None = None

    @property
    def features(self) -> list[str]:
        """The ids of the rows that it uses."""
        return list(self.model.features)

    @property
    def error(self) -> float:
        """The share of held-out samples called wrongly; for survival, 1 minus the C-index."""
        return self.accuracy.error if self.accuracy else math.nan

    @property
    def balanced_error(self) -> float:
        """The same, with every class counting alike."""
        return self.accuracy.balanced_error if self.accuracy else math.nan

    @property
    def auc(self) -> float:
        """The chance that a held-out case outscores a control; for survival, the C-index."""
        return self.accuracy.auc if isinstance(self.accuracy, Accuracy) else 1 - self.error

    @property
    def p(self) -> float:
        """The share of shuffles with as low a balanced error; NaN without `permutations`."""
        if not len(self.null_errors):
            return math.nan
        return float(permutation_p(np.array(-self.balanced_error - 1e-12), -self.null_errors))

    @property
    def is_tested(self) -> bool:
        """Whether there were `permutations` enough for `p` to reach 0.05."""
        return 1 / (1 + len(self.null_errors)) <= LEVEL

    @property
    def beats_chance(self) -> bool:
        """By `p` if there were `permutations` enough, and otherwise by `signal_p`."""
        return (self.p if self.is_tested else self.signal_p) <= LEVEL

    @property
    def cautions(self) -> list[str]:
        """The doubts that its model and its list of genes carry."""
        if not self.beats_chance:
            doubt = "is not clearly better than chance" if self.accuracy else "has had no fair test"
            return [f"The signature {doubt}, so it may be noise."]
        return [f"The signature may follow {name}, not the outcome." for name in self.confounders]

    def gene_lists(self) -> list[GeneList]:
        """The signature's features, with what they were chosen from and any doubt about them."""
        known = self.measured, self.annotation, self.cautions, self.model.samples
        fingerprints = self.model.fingerprints
        return [GeneList("the signature", self.features, *known, fingerprints=fingerprints)]

    def findings(self) -> list[Finding]:
        lines: list[Finding] = [_verdict(self), *map(Caution, _doubts(self))]
        if accuracy := self.accuracy:
            if len(self.cohorts):
                values = self.cohorts.set_index("cohort")[accuracy.COLUMN].dropna()
                each = listing((f"{name} {value:.2f}" for name, value in values.items()), 10)
                mean = f"the mean {accuracy.MEASURE} is {values.mean():.2f}"
                lines.append(f"With each cohort left out in turn, {mean}: {each}.")
            lines += self._beside_baselines(accuracy, self.beats_chance)
            lines += errors_of_calls(accuracy, self.model.outcome)
        return [*lines, *_members(self), _scope(self)]

    def report(self) -> Report:
        files: list[Part] = [
            File(FILE, self.model.text(), "The model, for mstknn predict."),
            *gene_files(self.gene_lists()),
            Table("frequencies", self.frequencies, "Every feature that was ever selected.", rows=0),
            Table("tuning", self.tuning, "How well each setting did in the inner folds.", rows=0),
        ]
        sections = [
            Section("Signature", _rules(self) if self.model.rules else _features(self)),
            Section("Accuracy", self._held_out()),
            Section("Values", self._values(), folded=self.accuracy is not None),
            Section("How it was selected", _selection(self), folded=True),
            Section("Files", files),
        ]
        title = f"Signature of {self.model.predicts()}"
        applied = {"transform applied": self.model.transform}
        return Report.of(title, self.findings(), sections, self.settings, self.left_out, applied)

    def __repr__(self) -> str:
        return (
            f"<Signature: {len(self.features):,} of {len(self.measured):,} features by "
            f"{self.settings.method}, balanced error {self.balanced_error:.3f}>"
        )

    @property
    def _scores(self) -> pd.DataFrame:
        return self.samples

    def _draw(self, axes: Axes) -> None:
        if self.accuracy:
            super()._draw(axes)
        elif self.features:
            self._draw_heatmap(axes)

    def _draw_heatmap(self, axes: Axes) -> None:
        figures.draw_heatmap(self.model, self.expression, self._labels(), self.table, axes)

    def _labels(self) -> np.ndarray:
        """Each training sample's class number, or for survival its call by the final model."""
        if self.model.survival:
            return calls(self.model.scores(self.expression.to_numpy().T))
        return np.array([self.model.classes.index(name) for name in self.samples["class"]])

    def _held_out(self) -> Iterator[Part]:
        if not self.accuracy:
            return
        cohorts, measure = self.cohorts, self.accuracy.MEASURE
        parts = "Each cohort" if len(cohorts) else f"Each of {self.settings.folds} folds of samples"
        yield (
            f"{parts} was held out in turn: scored by a model whose features, settings and weights "
            "were all found without it. So this is the accuracy of the method on such a study; "
            "only new samples can test the final signature itself."
        )
        if len(cohorts):
            draw = partial(figures.draw_cohorts, cohorts, self.accuracy.COLUMN, measure)
            figure = panels(draw, size=(6.2, 0.8 + 0.3 * len(cohorts)))
            caption = "Each cohort, by the model of the others, with intervals."
            yield Figure("cohorts", figure, caption)
            yield Table("cohorts", cohorts, "The same in numbers.", rows=0)
        yield from self._accuracy_parts("the held-out samples")
        if len(self.null_errors):
            errors = self.null_errors, self.balanced_error, _error_name(self)
            figure = panels(partial(figures.draw_null_errors, *errors), size=(6.2, 2.4))
            yield Figure("shuffles", figure, "The whole analysis, with shuffled outcomes.")
        yield Section("Samples", [self._sample_table("Each sample, held out.")], folded=True)

    def _values(self) -> Iterator[Part]:
        table, rules = self.table, self.model.rules
        flattery = "These samples chose the signature, so the picture flatters it."
        if rules:
            best = np.argsort(table.groupby("class").cumcount(), kind="stable")[:_DRAWN_RULES]
            draw = partial(figures.draw_rule, self.model, self.expression, self._labels())
            draws = [partial(draw, rules[place]) for place in best]
            caption = f"The best rules. The dashed line is the threshold. {flattery}"
            yield Figure("pairs", panels(*draws, size=(2.6, 2.5)), caption)
        if len(table):
            rows = "Each pair" if rules else "Each feature"
            if len(table) > figures.MOST_ROWS:
                rows = f"The first {figures.MOST_ROWS} features, each"
            size = 8.5, 1.8 + 0.15 * min(len(table), figures.MOST_NAMED_ROWS)
            caption = f"{rows} from its lowest value to its highest. {flattery}"
            yield Figure(
                "heatmap", panels(self._draw_heatmap, size=size), caption, not self.accuracy
            )


def _verdict(result: Signature) -> str:
    holds = f"The signature of {result.model.predicts()} holds {result.model.size()}"
    if not result.features:
        share = result.settings.frequency
        why = f"was selected in {share:.0%} of the folds" if share else "was ranked"
        holds = f"The signature is empty: no feature {why}"
    evidence = ""
    if result.accuracy:
        evidence = f"On held-out samples, the method has {result.accuracy.describe()}."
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


def _doubts(result: Signature) -> Iterator[str]:
    if result.accuracy and not result.beats_chance:
        advice = ""
        if result.accuracy.beats_chance and not result.is_tested:
            advice = " To test the whole analysis, add `permutations=99`."
        yield f"Noise gives a signature too, so a list alone proves nothing.{advice}"
    for name, left in result.confounders.items():
        if math.isnan(left) or not result.accuracy:
            yield (
                f"The scores follow {name}, which fixes the outcome wholly. If it is a batch or "
                "another nuisance, these samples cannot tell the two apart."
            )
            continue
        columns = [*(vars(result.settings).get("adjust") or ()), name]
        yield (
            f"The scores follow {name}, which also goes with the outcome. With {name} taken out "
            f"of them, the {result.accuracy.MEASURE} falls to {left:.2f}. If it is a batch or "
            f"another nuisance, add {mention('adjust', ','.join(columns))}."
        )
    if len(result.null_errors) and not result.is_tested:
        yield "So few shuffles cannot give a p of 0.05. Use `permutations=99`."
    if probes := list(filter(is_control, result.features)):
        yield (
            f"It holds {counted(len(probes), 'control probe')} ({listing(probes, 3)}), so the "
            "outcome may go with how the samples were prepared."
        )


def _members(result: Signature) -> Iterator[str]:
    table, model = result.table, result.model
    if model.rules:
        for name, rules in table.groupby("class", sort=False):
            above = [f"{rule.name} above {rule.above:.3g}" for rule in rules.itertuples()]
            yield f"Towards {model.spoken(str(name))}: {listing(above, _NAMED_RULES)}."
    elif len(table):
        for word, rows in ("Higher", table["difference"] > 0), ("Lower", table["difference"] <= 0):
            if rows.any():
                names = listing(table["name"][rows], _NAMED_FEATURES)
                yield f"{word} with {model.spoken(model.classes[1])}: {names}."


def _scope(result: Signature) -> str:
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


def _rules(result: Signature) -> Iterator[Part]:
    model = result.model
    how = f"A sample's score is its mean points. Above 0, it is {model.spoken(model.classes[1])}"
    if len(model.classes) > 2:
        how = "A class's score is the mean points of its rules, and the highest is the call"
    yield (
        "Each rule gives a sample a point for every standard deviation that its pair lies above "
        f"the threshold, and takes points below it. {how}."
    )
    columns = {
        "name": Column("Pair", "The ratio of two rows, or the difference of their logs."),
        "above": Column("Is above", "The threshold."),
        "class": Column(f"Speaks for {'' if model.survival else model.outcome}"),
        "weight": Column("Weight", "The points for each unit of the logs beyond the threshold."),
        "frequency": Column("Pair in folds", "The share of the folds whose model has this pair."),
        "row_frequency": Column("Row in folds", "The same for the more often used of its rows."),
    }
    yield Table("signature", result.table, "The rules, best first.", columns, SHOWN_ROWS)


def _features(result: Signature) -> Iterator[Part]:
    case = result.model.spoken(result.model.classes[1])
    columns = {
        "name": Column("Feature"),
        "frequency": Column("Selected in", "The share of the training sets that selected it."),
        "difference": Column("Difference", f"Its mean in {case}, less that in the others."),
        "weight": Column("Weight", "The score adds up each value times its weight."),
        "mean_position": Column("Mean place", "In the lists that selected it."),
        "module": Column("Module", "The features of a module rise and fall together."),
    }
    yield Table("signature", result.table, "The features, best first.", columns, SHOWN_ROWS)


def _selection(result: Signature) -> Iterator[Part]:
    tuning, chosen, is_size_given = result.tuning, result.chosen, result.settings.size is not None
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
        draw = partial(figures.draw_pair_counts, tuning, chosen, len(result.model.classes))
        yield Figure("sizes", panels(draw), caption)
    elif "penalty" in chosen:
        how = "the most stable size whose error is within one standard error of the best"
        yield (
            f"Features were ranked in {result.settings.repeats:,} draws of the inner folds. The "
            f"signature is the consensus of their top {chosen['size']:,}, "
            f"{'as asked' if is_size_given else how}."
        )
        curve = tuning[tuning["penalty"] == chosen["penalty"]]
        error = partial(figures.draw_ranking_error, curve, chosen["size"], _error_name(result))
        instability = partial(figures.draw_instability, curve, chosen["size"])
        caption = (
            "Error, with its standard error, and instability for each size. Instability is 0 for "
            "identical lists and 1 for random ones. The lowest of these errors is optimistic."
        )
        yield Figure("sizes", panels(error, instability, size=(4, 2.8)), caption)
    elif result.frequencies.empty:
        yield "No fold selected any feature."
    else:
        yield (
            "l1l2 selects with a penalty tau, which shortens the list, and a penalty mu, which "
            "admits features that are correlated with those chosen. It then refits with the "
            "penalty lambda. The signature is that of the largest mu."
        )
        caption = "How long the list is for each least frequency. The dashed line is the one used."
        shares = result.frequencies, chosen["mu"], result.settings.frequency or 0
        yield Figure("sizes", panels(partial(figures.draw_sizes_by_frequency, *shares)), caption)
        surface = panels(partial(figures.draw_error_surface, tuning, chosen))
        caption = (
            "The inner folds' squared error. The ring is the outer folds' median choice, and "
            "blanks are where nothing was selected."
        )
        yield Figure("error-surface", surface, caption)


def _error_name(result: Signature) -> str:
    return "1 - C-index" if result.model.survival else "balanced error"
