"""Held-out samples, shuffled outcomes and baselines, alike for every method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn._support.progress import Stop, each
from mstknn.signatures.accuracy import FOLD_WIDENING, AnyAccuracy, calls, judged
from mstknn.signatures.pairs import PairMethod, best_correlations
from mstknn.signatures.ranking import top_list
from mstknn.signatures.training import (
    Method,
    Predictor,
    Training,
    WeightedSum,
    Workers,
    fit_ridge,
    ridge,
    unit,
)
from mstknn.stats.statistics import LEVEL, orthonormal_basis, p_of_terms, residuals
from mstknn.study.classes import as_numbers
from mstknn.study.covariates import has_many_classes
from mstknn.study.design import NAMES_A_BATCH, Design, Split, as_covariate

BEST_GENE, GENE_MODEL = "the best single gene", "a model of genes"
LEAST_IN_CLASS = 3  # One to hold out, and two for the inner folds.

_FOLDS = 10
_SHUFFLES, _JOINT_SHUFFLES = 199, 119  # The second test costs more for each.
_BEST_ROWS = (1, 4, 16, 64, 256)
_GENES = 50  # In the model of genes.
_KEPT_GENES = 5  # The best single ones that a model keeps, as another platform may lack the first.
_CONFOUNDED = 0.6  # A column is named if the scores keep less than this of their correlation.

Learner = Callable[[Training, np.ndarray], WeightedSum]  # Fits one score to some samples.


@dataclass(frozen=True)
class CrossValidation:
    """The outer folds of a study: its cohorts if it has any, or else folds that are drawn."""

    training: Training
    method: Method
    folds: int
    seed: int

    @property
    def is_of_pairs(self) -> bool:
        return isinstance(self.method, PairMethod)

    @cached_property
    def splits(self) -> list[Split]:
        return self.training.design.cohort_folds() or self.training.splits(self.folds, self.seed)

    def held_out_scores(self, models: Sequence[Predictor], X: np.ndarray) -> np.ndarray:
        """Each sample's scores by the model of the fold that was trained without it."""
        held_out = [samples for _, samples in self.splits]
        scores = [model.scores(X[samples]) for samples, model in zip(held_out, models, strict=True)]
        return np.concatenate(scores)[np.argsort(np.concatenate(held_out))]

    def accuracy(self, scores: np.ndarray) -> AnyAccuracy:
        outcome, design = self.training.outcome, self.training.design
        return judged(scores, calls(scores), outcome, design, FOLD_WIDENING)

    def by_cohort(self, accuracy: AnyAccuracy) -> pd.DataFrame:
        """A cohort was no part of the model that scored it, so its interval needs no widening."""
        design, rows = self.training.design, []
        for name, (_, members) in zip(design.cohort_names, design.cohort_folds(), strict=False):
            scores, outcome = accuracy.scores[members], self.training.outcome.on(members)
            alone = judged(scores, calls(scores), outcome, design.on(members))
            rows.append((name, alone.concordance.value, *alone.interval, len(members)))
        return pd.DataFrame(rows, columns=["cohort", accuracy.COLUMN, "low", "high", "samples"])

    def shuffles(self, count: int) -> np.ndarray:
        """(shuffles, samples): where each sample takes its outcome from."""
        (drawn,) = self.training.design.shuffles([self.training.outcome.values], count, self.seed)
        return drawn.indices

    def null_errors(self, count: int, workers: Workers) -> np.ndarray:
        """The balanced error of the whole cross-validation, for each of some shuffled outcomes."""
        stop = Stop()  # Set after Ctrl-C or an error, so that the running shuffles give up.

        def error(shuffle: np.ndarray) -> float:
            training = replace(self.training, outcome=self.training.outcome.on(shuffle))
            shuffled = replace(self, training=training)
            models = self.method.fold_models(training, shuffled.splits, Workers(1, stop.check))
            return shuffled.accuracy(shuffled.held_out_scores(models, training.X)).balanced_error

        shuffles = list(self.shuffles(count))
        return np.array(each(error, shuffles, workers.threads, workers.update, stop))

    def signal_p(self, workers: Workers) -> float:
        """A permutation test of whether the rows follow the outcome, which refits no model.

        Half of the level goes to the best single rows. If they fail, the other half goes to rows
        that tell only together: a ridge regression on all and, for a model of pairs, the best pair.
        """
        training, samples = self.training, self.training.samples
        orders = np.vstack([samples, self.shuffles(_SHUFFLES)])
        targets = unit(training.adjusted(training.unadjusted_targets(samples)[:, orders], samples))
        p = _combined_p(_of_best_rows(training.X, targets))
        if 2 * p > LEVEL:
            flat = targets[:, : 1 + _JOINT_SHUFFLES].reshape(-1, len(samples))
            fits = [_of_ridge(training.X, flat)]
            if self.is_of_pairs:
                fits.append(best_correlations(training.X, flat, workers))
            p = min(p, _combined_p(np.reshape(fits, (len(fits), len(targets), -1)).sum(axis=1).T))
        return min(2 * p, 1.0)

    def why_powerless(self) -> str | None:
        """Why not even perfect scores would pass the default test, if that is so."""
        training = self.training
        targets = training.unadjusted_targets(training.samples)
        perfect = self.accuracy(targets[0] if len(targets) == 1 else targets.T)
        if training.is_survival or perfect.beats_chance:
            return None
        return "with so few samples, even perfect scores could be chance"

    def baselines(self) -> dict[str, AnyAccuracy]:
        """The accuracy of simpler models in the same folds."""
        training, design = self.training, self.training.design
        found = {BEST_GENE: self._baseline(partial(best_genes, count=1), training)}
        if self.is_of_pairs:
            found[GENE_MODEL] = self._baseline(best_genes, training)
        if len(covariates := Design(covariates=design.covariates).regressors):
            unadjusted = replace(design, covariates=pd.DataFrame())
            alone = Training(covariates.T, training.outcome, unadjusted)
            found["the covariates alone"] = self._baseline(_all_columns, alone)
        return found

    def final_baselines(self) -> list[tuple[str, WeightedSum]]:
        """The simpler models of all samples, by name, for `predict`. Several classes have none."""
        training, samples = self.training, self.training.samples
        if training.score_count > 1:
            return []
        genes = best_genes(training, samples)
        singles = genes.columns[:_KEPT_GENES, None]
        fitted = [(BEST_GENE, fit_ridge(training, samples, one, 1, True)) for one in singles]
        return [*fitted, (GENE_MODEL, genes)] if self.is_of_pairs else fitted

    def _baseline(self, learn: Learner, training: Training) -> AnyAccuracy:
        scores = [
            self.held_out_scores([learn(one, train) for train, _ in self.splits], training.X)
            for one in training.for_each_score()
        ]
        return self.accuracy(scores[0] if len(scores) == 1 else np.transpose(scores))

    def confounders(self, scores: np.ndarray, columns: pd.DataFrame) -> dict[str, float]:
        """The columns that explain the scores' success, each with the AUC or C-index without it."""
        found, without_rows = {}, replace(self.training, X=self.training.X[:, :0])
        for name, column in columns.items():
            is_number = column.dtype.kind in "fiu"
            known = np.flatnonzero(np.isfinite(column) if is_number else column.notna())
            if len(known) < 10 or column.nunique() < 2 or has_many_classes(column):
                continue
            part = replace(self, training=without_rows.on(known))
            if (left := part._without(column.iloc[known], scores[known])) is not None:
                found[str(name)] = left
        return dict(sorted(found.items(), key=lambda item: np.nan_to_num(item[1]))[:2])

    def _without(self, column: pd.Series, scores: np.ndarray) -> float | None:
        """The AUC or C-index of the scores less their fit on a column, if that is a confounder.

        It is one if the scores lose most of their link to the outcome with it, and follow it beyond
        what the outcome explains. A consequence or a copy of the outcome fails the second, which is
        waived for a column that is named like a batch. One that fixes the outcome wholly gives NaN.
        """
        training, samples = self.training, self.training.samples
        rows, targets = (
            training.adjusted(np.atleast_2d(scores.T), samples),
            training.targets(samples),
        )
        terms = training.adjusted(as_numbers(as_covariate(column)), samples)
        basis = orthonormal_basis(terms)
        rows_left, targets_left = residuals(rows, basis), residuals(targets, basis)
        before = (unit(rows) * unit(targets)).sum(axis=1).mean()
        after = (unit(rows_left) * unit(targets_left)).sum(axis=1).mean()
        if before * np.sqrt(len(samples)) < 2 or after > _CONFOUNDED * before:
            return None
        if not NAMES_A_BATCH.search(str(column.name)):
            held = [training.design.regressors.reshape(-1, len(samples)), targets]
            if training.outcome.survival is not None:
                held.append(unit(training.outcome.survival.T.to_numpy(float)))
            if not len(rows) * p_of_terms(rows, terms, np.vstack(held)).min() < 0.005:
                return None
        if not targets_left.any(axis=1).all():
            return np.nan
        return self.accuracy(rows_left.T.reshape(scores.shape)).concordance.value


def fold_count(training: Training, folds: int | None) -> int:
    """The number of outer folds, if the study can be cross-validated at all."""
    design, fewest = training.design, int(training.class_sizes(training.samples).min())
    unit = "samples" if design.subjects is None else "subjects"
    have = f"{unit} in each class, but one class has {fewest}"
    if training.is_survival:
        have = f"{unit} with the event, but there are {fewest}"
    if fewest < LEAST_IN_CLASS:
        raise InputError(f"Nested folds need {LEAST_IN_CLASS} {have}. More are needed.")
    if not training.targets(training.samples).any(axis=1).all():
        raise InputError(
            f"The columns of `adjust` and `cohort` fix {training.outcome.name} wholly, so its "
            "effect cannot be told from theirs. Samples that differ in it alone are needed."
        )
    if design.cohorts is not None:
        return _cohort_count(training, folds)
    if folds and folds > fewest:
        raise InputError(f"{folds} folds need as many {have}. Lower `folds`.")
    if (fewest, folds) == (3, 2):
        raise InputError(f"With 3 {unit} in a class, 2 folds leave too few to train on. Use 3.")
    return folds or min(_FOLDS, fewest)


def _cohort_count(training: Training, folds: int | None) -> int:
    design = training.design
    if folds is not None:
        raise InputError("With `cohort`, the cohorts are the folds. Leave `folds` out.")
    if len(splits := design.cohort_folds()) < 2:
        raise InputError("All samples are of one cohort, so none can be left out. Omit `cohort`.")
    for name, (train, held_out) in zip(design.cohort_names, splits, strict=False):
        if training.class_sizes(train).min() < LEAST_IN_CLASS:
            raise InputError(
                f"Without the cohort {name}, a class has fewer than {LEAST_IN_CLASS} samples or "
                "events to train on. Give the column as `adjust` in place of `cohort`."
            )
        subjects = design.subjects
        if subjects is not None and np.isin(subjects[held_out], subjects[train]).any():
            raise InputError(
                f"A subject of the cohort {name} is also in another, so it cannot be left out. "
                "Give the column as `adjust` in place of `cohort`."
            )
    return len(splits)


def best_genes(training: Training, samples: np.ndarray, count: int = _GENES) -> WeightedSum:
    """A strongly penalised ridge on the standardised columns that follow the outcome best.

    It needs no tuning, and beat l1l2 with its defaults in six of seven real studies.
    """
    X, y, is_used = training.X, np.zeros(len(training.X)), np.zeros(len(training.X))
    is_used[samples], y[samples] = 1, training.targets(samples)[0]
    unused = X[is_used == 0]
    squares = training.squares - np.einsum("ij,ij->j", unused, unused)
    spread = np.maximum(squares - (is_used @ X) ** 2 / len(samples), 1e-12 * training.squares)
    columns = top_list((y @ X) ** 2 / (spread + 1e-300), count)
    return fit_ridge(training, samples, columns, 3 * len(samples), True)


def _all_columns(training: Training, samples: np.ndarray) -> WeightedSum:
    return fit_ridge(training, samples, np.arange(training.X.shape[1]), 1, True)


def _of_best_rows(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(outcomes, sizes): the summed squared correlations of the best row, the best 4, and so on."""
    columns = unit(X.T).T.astype(np.float32)
    sizes = np.unique(np.minimum(_BEST_ROWS, X.shape[1]))
    totals = np.zeros((targets.shape[1], len(sizes)))
    for of_score in targets.astype(np.float32):
        descending = np.sort(np.square(of_score @ columns))[:, ::-1]
        totals += descending[:, : sizes[-1]].cumsum(axis=1)[:, sizes - 1]
    return totals


def _of_ridge(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """How much of each target a lightly penalised regression on all columns explains."""
    centred = X - X.mean(axis=0)
    weights = ridge(centred, targets.T, 0.1 * np.square(centred).sum() / min(X.shape))
    return np.asarray((targets.T * (centred @ weights)).sum(axis=0))


def _combined_p(statistics: np.ndarray) -> float:
    """Of the true outcome, in the first row, by the most extreme of its statistics."""
    spreads = np.maximum(statistics.std(axis=0), 1e-4 * np.abs(statistics).max(axis=0) + 1e-300)
    extremes = ((statistics - statistics.mean(axis=0)) / spreads).max(axis=1)
    return float(np.mean(extremes >= extremes[0] - 0.01))  # Ties may differ by rounding.
