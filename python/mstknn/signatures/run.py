"""`signature`: from samples with an outcome to the features that predict it."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from mstknn._support.errors import InputError
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import takes
from mstknn.genes.matching import describe
from mstknn.io.text.lists import CHOSEN_WITH
from mstknn.pages.figures import plotted
from mstknn.pages.page import Finding, Report
from mstknn.pages.result import Result
from mstknn.pages.result import report as report
from mstknn.signatures import figures, findings
from mstknn.signatures.accuracy import AnyAccuracy, calls, score_columns
from mstknn.signatures.drift import levels, standard_scores
from mstknn.signatures.linear import WeightedSum, find_modules, fit_ridge, spreads
from mstknn.signatures.model import Model
from mstknn.signatures.pairs import PairModel
from mstknn.signatures.preparing import chosen_method, fold_count, prepared
from mstknn.signatures.reporting import signature_sections
from mstknn.signatures.results import Judgement, SignatureData
from mstknn.signatures.settings import FindSettings, LoadCohortSettings, Search, SignatureSettings
from mstknn.signatures.training import Fit, Predictor, Split, Training, Workers, fold_numbers
from mstknn.signatures.validation import BEST_GENE, GENE_MODEL, CrossValidation, best_genes
from mstknn.study.loading import load_study, with_subjects
from mstknn.study.origin import FINGERPRINTS
from mstknn.study.settings import transform_steps
from mstknn.study.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BEST_GENES = 5  # That a model keeps, since another platform may lack the very best.


@dataclass(frozen=True, repr=False)
class Signature(SignatureData, Result):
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
        C-index that is left without it.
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

    def findings(self) -> list[Finding]:
        return list(findings.of_signature(self))

    def report(self) -> Report:
        title, sections = f"Signature of {findings.predicted(self.model)}", signature_sections(self)
        applied = {"transform applied": self.model.transform}
        return Report.of(title, self.findings(), sections, self.settings, self.left_out, applied)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plotted(partial(figures.draw_main, self), ax)

    def __repr__(self) -> str:
        return (
            f"<Signature: {len(self.features):,} of {len(self.measured):,} features by "
            f"{self.settings.method}, balanced error {self.balanced_error:.3f}>"
        )


@takes(SignatureSettings)
def signature(settings: SignatureSettings) -> Signature:
    """Find the few features, or pairs, that predict an outcome, and how well they do it.

    Returns
    -------
    Signature

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> found.balanced_error < 0.2
    True
    """
    return _search(with_subjects(load_study(settings), settings), settings)


@takes(LoadCohortSettings)
def load_cohort(settings: LoadCohortSettings) -> Study:
    """Read a matrix into memory, and keep the samples that have the outcome.

    Returns
    -------
    Study
        With `X`, samples by features as scikit-learn takes them, `is_case` and `names`.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> cohort = mstknn.signatures.load_cohort(
    ...     study.expression, study.samples, label="group", case="case", top=10
    ... )
    >>> cohort.X.shape[1], cohort.classes
    (10, ('control', 'case'))
    """
    study = with_subjects(load_study(settings), settings)
    study.outcome  # noqa: B018 (It refuses a call that names no outcome.)
    return study.varying()


@takes(FindSettings)
def find_signature(settings: FindSettings) -> Signature:
    """The signature of a loaded cohort, to try several methods without reading it again.

    Returns
    -------
    Signature

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> cohort = mstknn.signatures.load_cohort(
    ...     study.expression, study.samples, label="group", case="case", transform="log2"
    ... )
    >>> found = mstknn.signatures.find_signature(cohort, method="srda", size=5, repeats=2, folds=3)
    >>> len(found.features)
    5
    """
    study = settings.cohort
    if not isinstance(study, Study) or not study.sample_ids:
        raise InputError("`cohort` must come from load_cohort. For a matrix, call signature.")
    if settings.independent:
        study = replace(study, origin=replace(study.origin, independent=True))
    return _search(study, settings)


def _search(given: Study, settings: Search) -> Signature:
    """Fit the method within the outer folds and on all samples, and then judge it."""
    study, measured = prepared(given, settings)
    training = Training(study.X, study.outcome, study.design)
    folds = fold_count(training, settings.folds)
    method, settings = chosen_method(training, settings)
    if training.design.cohorts is None:
        settings = replace(settings, folds=folds)
    workers = Workers(thread_count(settings.threads), Monitor(settings.progress))
    validation = CrossValidation(training, method, folds, settings.seed, workers)
    with threadpool_limits(1):  # So that no result depends on `threads`.
        splits = validation.splits()
        fit = method.fit(training, splits, workers)
        if why_untested := given.why_circular(study.outcome.name):
            judgement = Judgement(why_untested=why_untested)
        else:
            judgement = validation.judge(splits, fit, settings.permutations, _other_columns(study))
        choosers = given.on(study.sample_ids).choosers()
        model = replace(
            _model(study, training, fit.final),
            samples=choosers[CHOSEN_WITH],
            fingerprints=choosers[FINGERPRINTS],
            cautions=judgement.cautions,
            baselines=_baseline_models(study, training, validation.is_of_pairs),
        )

    names = pd.DataFrame({"feature": study.ids, "name": study.names})
    frequencies = names.iloc[fit.frequencies.index].join(fit.frequencies).reset_index(drop=True)
    values = training.X[:, fit.final.columns]
    if isinstance(fit.final, PairModel):
        table = _pair_table(study, training, fit.final, fit)
    else:
        table = _feature_table(frequencies, values, training, model, fit.modules, settings.seed)
    return Signature(
        **vars(judgement),
        table=table,
        measured=measured,
        frequencies=frequencies,
        tuning=fit.tuning,
        chosen=fit.chosen,
        guessing_spread=_guessing_spread(training),
        samples=_sample_table(study, judgement.accuracy, splits, model.classes),
        left_out=study.left_out,
        expression=pd.DataFrame(
            values.T, pd.Index(model.features, name="feature"), study.sample_ids
        ),
        model=model,
        source=study.source,
        settings=settings.recorded(),
        annotation=study.annotation,
    )


def _sample_table(
    study: Study, accuracy: AnyAccuracy | None, splits: list[Split], classes: list[str]
) -> pd.DataFrame:
    """Each sample's outcome and, if there was a fair test, what it got when held out."""
    table, names = pd.DataFrame({"sample": study.sample_ids}), np.array(classes, object)
    if study.survival is None:
        table["class"] = names[study.outcome.labels]
    else:
        table = table.join(study.survival.reset_index(drop=True))
    if accuracy is None:
        return table
    scores = score_columns(accuracy.scores, classes)
    return table.assign(fold=fold_numbers(splits) + 1, **scores, predicted=names[accuracy.called])


def _other_columns(study: Study) -> pd.DataFrame:
    """The sample table without the columns of the outcome and of the design."""
    design = dict(study.settings.get("design", {}))
    used = [study.outcome.name, *design.pop("adjust", ()), *design.values()]
    used += study.settings.get("survival", {}).values()
    return study.samples.drop(columns=used, errors="ignore")


def _model(study: Study, training: Training, fitted: Predictor) -> Model:
    """All but its samples, cautions and baselines."""
    X, ids = training.X[:, fitted.columns], [study.ids[column] for column in fitted.columns]
    design, survival = study.settings.get("design", {}), study.settings.get("survival")
    model = Model(
        classes=list(training.classes),
        outcome=survival["event"] if survival else study.outcome.name,
        survival=training.is_survival,
        transform=study.settings.get("transform"),
        pseudocount=study.settings.get("pseudocount"),
        floor=study.settings.get("floor"),
        features=ids,
        genes=describe(ids, study.annotation) if study.annotation else [],
        intercept=0.0,
        weights=[],
        means=X.mean(axis=0).tolist(),
        spreads=spreads(X).tolist(),
        ranges=np.c_[X.min(axis=0), X.max(axis=0)].tolist(),
        adjusted_for=[*design.get("adjust", ()), *filter(None, [design.get("cohort")])],
        samples=[],
    )
    if model.floor:
        model = replace(model, levels=levels(X, model.floor).tolist())
    if isinstance(fitted, WeightedSum):
        model = replace(model, intercept=fitted.intercept, weights=fitted.weights.tolist())
    elif isinstance(fitted, PairModel):
        rules = [replace(rule, left=2 * i, right=2 * i + 1) for i, rule in enumerate(fitted.rules)]
        model = replace(model, rules=rules)

    groups = calls(model.scores(X)) if model.survival else training.labels
    classes = [X[groups == group] for group in np.unique(groups)]
    model = replace(model, class_means=[values.mean(axis=0).tolist() for values in classes])
    if model.survival or len(classes) > 2:
        return model
    recalibrated = (standard_scores(rows) * model.spreads + model.means for rows in (X, *classes))
    return replace(model, score_spreads=[_spread(model.scores(rows)) for rows in recalibrated])


def _spread(scores: np.ndarray) -> float:
    return float(np.nan_to_num(scores).std())


def _baseline_models(study: Study, training: Training, is_of_pairs: bool) -> list[Model]:
    """The simpler models that `predict` sets beside a signature of one score."""
    if training.score_count > 1:
        return []
    samples, genes = training.samples, best_genes(training, training.samples)
    fitted = [
        (BEST_GENE, fit_ridge(training, samples, column[None], 1, True))
        for column in genes.columns[:_BEST_GENES]
    ]
    if is_of_pairs:
        fitted.append((GENE_MODEL, genes))
    return [replace(_model(study, training, one), name=name) for name, one in fitted]


def _feature_table(
    frequencies: pd.DataFrame,
    X: np.ndarray,
    training: Training,
    model: Model,
    modules: int,
    seed: int,
) -> pd.DataFrame:
    is_high = model.scores(X) > 0 if training.is_survival else training.labels == 1
    return frequencies.head(X.shape[1]).assign(
        difference=X[is_high].mean(axis=0) - X[~is_high].mean(axis=0) if X.size else 0.0,
        weight=np.array(model.weights),
        module=find_modules(X.T, modules, seed),
    )


def _pair_table(study: Study, training: Training, final: PairModel, fit: Fit) -> pd.DataFrame:
    """Where the logs were taken here, a rule is told as a ratio."""
    is_ratio = "log2" in transform_steps(study.settings.get("transform"))
    in_folds = Counter(
        (left, right) for fold in fit.fold_models for left, right in fold.columns.reshape(-1, 2)
    )
    row_frequencies, rows = fit.frequencies["frequency"], []
    for rule in final.rules:
        pair = rule.left, rule.right
        rows.append(
            (
                (" / " if is_ratio else " - ").join(study.names[column] for column in pair),
                float(np.exp2(rule.threshold)) if is_ratio else rule.threshold,
                training.classes[training.scored_classes[rule.score]],
                rule.weight,
                in_folds[pair] / len(fit.fold_models),
                max(row_frequencies.get(column, 0.0) for column in pair),
                *(study.ids[column] for column in pair),
            )
        )
    names = "name", "above", "class", "weight", "frequency", "row_frequency", "left", "right"
    return pd.DataFrame(rows, columns=names)


def _guessing_spread(training: Training) -> float:
    sizes = training.class_sizes(training.samples)
    if training.is_survival:
        return 1 / (3 * math.sqrt(sizes[0]))  # Half that of Kendall's tau.
    return math.sqrt((len(sizes) - 1) * (1 / sizes).sum()) / len(sizes) ** 2
