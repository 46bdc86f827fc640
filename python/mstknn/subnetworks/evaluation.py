"""Cross-validation: finding each type of marker in training sets, and testing it on the rest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mstknn._support.messages import InputError
from mstknn._support.options import MAX_SEED
from mstknn._support.progress import Monitor, Stop, Update, each
from mstknn._support.resources import available_bytes, thread_count
from mstknn.stats.statistics import auc, centred_ranks
from mstknn.study.study import Study
from mstknn.subnetworks import search
from mstknn.subnetworks.inputs import Panel
from mstknn.subnetworks.search import Evidence, LikelihoodRatios, Marker, Scaling, gathered, power
from mstknn.subnetworks.settings import GENE_SETS, GENES, SUBNETWORKS, SubnetworksSettings

RIDGE = 1.0  # On standardised activities. It keeps the weights finite if the classes separate.
# Of 100 studies of noise, 12 seemed to beat chance with 4 samples a class, and 3 with 5 or 6.
_FEWEST_USUAL_FOLDS = 5
TRUE_POSITIVE_RATES = np.arange(21) / 20
Markers = dict[str, Marker]  # By name, and best first.


@dataclass(frozen=True)
class Fold:
    """The samples that rank markers and fit the classifier, that select markers, and that test."""

    repeat: int
    number: int
    ranking: np.ndarray
    selection: np.ndarray
    test: np.ndarray

    @property
    def training(self) -> np.ndarray:
        return np.union1d(self.ranking, self.selection)


@dataclass(frozen=True)
class Performance:
    """Of a classifier, in one fold."""

    markers: int
    selected: int
    auc: float
    standings: np.ndarray  # The test samples' ranks, from -1 to 1 so that folds can be pooled.
    is_case: np.ndarray  # Their classes.


def usual_folds(studies: Iterable[Study]) -> int:
    """Ten, unless a class is too small to have a member in each."""
    fewest = min((int(s.design.class_sizes(s.outcome).min()) for s in studies), default=10)
    if fewest < _FEWEST_USUAL_FOLDS:
        raise InputError(
            f"A class of {fewest} is too small to test on held-out samples, which needs "
            f"{_FEWEST_USUAL_FOLDS}. To search without a test, use `folds=0`."
        )
    return min(fewest, 10)


def make_folds(study: Study, count: int, repeats: int, seed: int) -> list[Fold]:
    """Each part tests in turn. The next third of the others select, and the rest rank."""
    folds, selecting = [], round((count - 1) / 3)
    for repeat in range(repeats if count else 0):
        study.design.check_folds(study.outcome, count)
        splits = study.design.folds(study.outcome, count, (seed + repeat) % MAX_SEED)
        for number in range(len(splits)):
            test, *others = (held_out for _, held_out in splits[number:] + splits[:number])
            ranking, selection = map(np.concatenate, (others[selecting:], others[:selecting]))
            for samples, least in (ranking, 2), (selection, 1), (test, 1):
                if np.bincount(study.is_case[samples], minlength=2).min() < least:
                    raise InputError(
                        f"The classes of {study.source} are too small for {count} folds. "
                        "Try another number of `folds`, or skip the evaluation with `folds=0`."
                    )
            folds.append(Fold(repeat + 1, number + 1, ranking, selection, test))
    return folds


def evaluate(activity: np.ndarray, is_case: np.ndarray, fold: Fold) -> Performance:
    """Take the markers in order of power, keep each that raises the AUC, and test the result."""
    features = Scaling.fit(activity[:, fold.ranking])(activity)
    fitting, classes = features[:, fold.ranking], is_case[fold.ranking]
    kept: list[int] = []
    scores, best = np.zeros(len(is_case)), -1.0
    for marker in np.argsort(-power(fitting, classes), kind="stable").tolist():
        tried = [*kept, marker]
        trial = logistic_weights(fitting[tried], classes)[1:] @ features[tried]
        area = float(auc(centred_ranks(trial[fold.selection]), is_case[fold.selection]))
        if area > best:
            kept, scores, best = tried, trial, area
        if best == 1:
            break
    ranks = centred_ranks(scores[fold.test])
    area = float(auc(ranks, is_case[fold.test]))
    return Performance(len(activity), len(kept), area, ranks / len(ranks), is_case[fold.test])


def logistic_weights(features: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """The intercept and then a weight for each row, by Newton's method with step halving.

    A fold needs hundreds of these tiny fits, on which a library's checks cost more than the fit.
    """
    design = np.vstack([np.ones(len(is_case)), features])
    ridge = np.r_[0, np.full(len(features), RIDGE)]

    def loss(weights: np.ndarray) -> float:
        odds = weights @ design
        return np.logaddexp(0, np.where(is_case, -odds, odds)).sum() + ridge @ weights**2 / 2

    weights = np.zeros(len(design))
    current = loss(weights)
    while True:
        chances = (1 + np.tanh(weights @ design / 2)) / 2
        gradient = design @ (chances - is_case) + ridge * weights
        curvature = (design * chances * (1 - chances)) @ design.T + np.diag(ridge)
        step = np.linalg.solve(curvature, gradient)
        if not gradient @ step > 1e-10 * current:
            return weights - step
        while (lower := loss(weights - step)) > current:
            step /= 2
        weights, current = weights - step, lower


def pooled_errors(tests: Sequence[Performance]) -> np.ndarray:
    """Each true-positive rate with its error. One fold alone has too few cases for a curve."""
    standings = np.concatenate([test.standings for test in tests])
    is_case = np.concatenate([test.is_case for test in tests])
    return np.c_[TRUE_POSITIVE_RATES, error_curve(standings, is_case)]


def error_curve(scores: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """The share of samples misclassified at each true-positive rate. Ties are broken at random."""
    # scikit-learn's roc_curve gives the same, and takes a second to import.
    levels, level = np.unique(-scores, return_inverse=True)
    false, true = (
        np.r_[0, np.bincount(level[group], minlength=len(levels)).cumsum()] / group.sum()
        for group in (~is_case, is_case)
    )
    rates, prevalence = TRUE_POSITIVE_RATES, is_case.mean()
    alarms = np.interp(rates - 1e-12, true, false)  # Where the curve first reaches each rate.
    return prevalence * (1 - rates) + (1 - prevalence) * alarms


def means(tests: Sequence[Performance], folds: int) -> tuple[float, ...]:
    """The mean AUC, its rough 95% interval, and the mean numbers of markers found and selected.

    The interval is Nadeau and Bengio's, which is widened because training sets overlap.
    """
    from scipy.special import stdtrit

    areas, markers, selected = np.array([(t.auc, t.markers, t.selected) for t in tests]).T
    error = np.sqrt(areas.var(ddof=1) * (1 / len(areas) + 1 / (folds - 1)))
    mean, margin = areas.mean(), stdtrit(len(areas) - 1, 0.975) * error
    return mean, max(mean - margin, 0), min(mean + margin, 1), markers.mean(), selected.mean()


class Method(NamedTuple):
    type: str
    theta: float = np.nan  # Only subnetworks have one.


@dataclass(frozen=True)
class Discoveries:
    """What was found in one cohort."""

    panel: Panel
    whole: dict[Method, Markers]
    by_fold: list[tuple[Fold, dict[Method, Markers]]]  # Each from that fold's training samples.
    shuffled_powers: np.ndarray  # Of the main search's markers, on one shuffle of the classes.


def discover_all(
    panel: Panel, folds: Sequence[Fold], methods: Sequence[Method], settings: SubnetworksSettings
) -> Discoveries:
    """The first method is the main search."""
    is_case, threads = panel.study.is_case, thread_count(settings.threads)
    everyone = np.arange(len(is_case))
    jobs = [(rows, is_case[rows], methods) for rows in [everyone, *(f.training for f in folds)]]
    (shuffles,) = panel.study.design.shuffles([is_case], 1, settings.seed)
    shuffled = is_case[shuffles.indices[0]] if len(shuffles.indices) else is_case
    jobs.append((everyone, shuffled, methods[:1]))
    # Generously: copies of the profiles, and each gene's beams and cached correlations.
    search_bytes = 8 * panel.values.nbytes + (16 << 10) * len(panel.network)
    at_once = max(min(threads, len(jobs), available_bytes() // search_bytes), 1)
    search.check_beams(panel.network, settings, at_once)
    each_job, stop = replace(settings, threads=max(threads // at_once, 1)), Stop()
    with Monitor(settings.progress).stage("search") as update:
        whole, *by_fold, chance = each(
            lambda job: discover(panel, *job, each_job, stop.check), jobs, at_once, update, stop
        )
    activity = activity_of(panel, chance[methods[0]], methods[0], settings, everyone, shuffled)
    return Discoveries(
        panel, whole, list(zip(folds, by_fold, strict=True)), power(activity, shuffled)
    )


def discover(
    panel: Panel,
    samples: np.ndarray,
    is_case: np.ndarray,
    methods: Sequence[Method],
    settings: SubnetworksSettings,
    poll: Update,
) -> dict[Method, Markers]:
    """What each method finds, seeing nothing of the cohort but these samples, labelled so.

    Single genes are chosen among those of the first method. `poll` may raise to stop the work.
    """
    profiles = panel.profiles(slice(None), samples).take(samples, axis=1)
    ratios = _fit_ratios(panel, profiles, is_case, settings)(profiles)
    evidence, most = Evidence.of(panel.network, ratios, is_case), settings.max_markers
    found: dict[Method, Markers] = {}
    for method in methods:
        if method.type == SUBNETWORKS:
            tuned = replace(settings, theta=method.theta)
            markers = search.find_markers(
                panel.network, evidence, tuned, settings.threads or 1, poll
            )
            found[method] = _numbered("subnetwork", markers)
        elif method.type == GENES:
            covered = gathered(found[methods[0]].values())[0]
            singles = dict(zip(panel.genes[covered], covered[:, None], strict=True))
            found[method] = _best(singles, power(profiles, is_case), most)
        elif method.type == GENE_SETS:
            found[method] = _best(panel.gene_sets, power(ratios, is_case), most)
        else:
            z_scores, design = Scaling.fit(profiles)(profiles), panel.study.design.on(samples)
            markers = search.greedy_markers(
                panel.network, z_scores, is_case, design, most, settings.seed
            )
            found[method] = _numbered("greedy", markers)
    return found


def activity_of(
    panel: Panel,
    markers: Markers,
    method: Method,
    settings: SubnetworksSettings,
    training: np.ndarray | None = None,
    is_case: np.ndarray | None = None,
) -> np.ndarray:
    """(markers, all samples), by the method's own measure, fitted to the training samples."""
    used, places = gathered(markers.values())
    training = np.arange(len(panel.study.is_case)) if training is None else training
    profiles = panel.profiles(used, training)
    seen, classes = profiles[:, training], panel.study.is_case if is_case is None else is_case
    if method.type in (SUBNETWORKS, GENE_SETS):
        ratios = _fit_ratios(panel, seen, classes[training], settings)
        return search.activities(ratios(profiles), places)
    roots = np.sqrt([len(rows) for rows, _ in places])
    return search.activities(Scaling.fit(seen)(profiles), places) / roots[:, None]


def _fit_ratios(
    panel: Panel, profiles: np.ndarray, is_case: np.ndarray, settings: SubnetworksSettings
) -> LikelihoodRatios:
    """Taking out a batch's mean leaves its spread, which would betray it unless it is pooled."""
    is_adjusted = len(panel.study.design.regressors) > 0
    return LikelihoodRatios.fit(profiles, is_case, settings.standardise, pooled=is_adjusted)


def _best(sets: Mapping[str, np.ndarray], powers: np.ndarray, most: int) -> Markers:
    """By the mean power of their genes."""
    scored = [(name, Marker(rows, powers[rows].mean())) for name, rows in sets.items()]
    return dict(sorted(scored, key=lambda pair: -pair[1].score)[:most])


def _numbered(stem: str, markers: Sequence[Marker]) -> Markers:
    return {f"{stem}_{number}": marker for number, marker in enumerate(markers, 1)}
