"""Signatures: beside the same loops in scikit-learn, the published results, and shuffled labels."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import ElasticNet, Ridge, RidgeClassifier
from sklearn.model_selection import StratifiedKFold

from measuring import Row, Selection, threads
from mstknn._support.progress import each
from mstknn.signatures import find_signature, load_cohort
from mstknn.signatures.elastic_net import LAMBDAS, MUS, TAUS
from mstknn.signatures.ranking import OUTER_SAVING, SIZES, seeds
from mstknn.study.design import Split
from mstknn.study.study import Study
from workloads import DATA

STUDIES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "GSE1297": (
        "alzheimer/GSE1297.tsv.gz",
        "alzheimer/GSE1297.samples.tsv",
        {"label": "diagnosis", "case": "AD", "transform": "log2"},
    ),
    "Plasma proteins": (
        "twoclass/ray2007_train_expr.tsv",
        "twoclass/ray2007_train_samples.tsv",
        {"label": "class", "case": "AD"},
    ),
    "Breast tumours": (
        "breast/vantveer97_expr.tsv.gz",
        "breast/vantveer97_samples.tsv",
        {"label": "class", "case": "DM", "missing": "impute"},
    ),
}
PUBLISHED = {"Plasma proteins": (21, 0.19), "GSE1297": (12, 0.17)}
SHUFFLES, SEEDS, REPEATS = 50, 20, 100
find = partial(find_signature, progress=False)


@cache
def cohort(name: str) -> Study:
    if name in STUDIES:
        expression, samples, options = STUDIES[name]
        return load_cohort(DATA / expression, DATA / samples, **options)
    rng, is_case = np.random.default_rng(0), np.arange(400) % 2
    rows = rng.normal(size=(5000, 400)) + rng.normal(size=(5000, 5)) @ rng.normal(size=(5, 400)) / 2
    rows[:30] += 0.4 * is_case
    return load_cohort(rows, pd.DataFrame({"class": is_case}), label="class", case=1)


def stratified_folds(y: np.ndarray, folds: int, seed: int) -> list[Split]:
    return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(y, y))


def peer_l1l2(study: Study, folds: int) -> set[str]:
    """With warm starts, and one Ridge for all lambdas."""

    def selections(X: np.ndarray, y: np.ndarray, penalties: Any) -> Iterator[np.ndarray]:
        net = ElasticNet(warm_start=True, fit_intercept=False, copy_X=False)
        X, y = np.asfortranarray(X - X.mean(axis=0)), y - y.mean()
        for tau, mu in penalties:
            net.set_params(alpha=tau / 2 + mu, l1_ratio=tau / (tau + 2 * mu))
            yield np.flatnonzero(net.fit(X, y, check_input=False).coef_)

    def outer(split: Split) -> np.ndarray:
        X, is_case = study.X[split[0]], study.is_case[split[0]]
        y = 2.0 * is_case - 1
        tau_max = 2 * np.abs((y - y.mean()) @ X).max() / len(y)
        taus, mus = TAUS["sparse"][::-1] * tau_max, np.array(MUS) * tau_max
        errors = np.zeros((len(taus), len(LAMBDAS)))
        for a, b in stratified_folds(is_case, 3, 0):
            path = selections(X[a], y[a], [(tau, mus[0]) for tau in taus])
            for row, kept in zip(errors, path, strict=True):
                if not len(kept):
                    row += np.inf
                    continue
                fit = Ridge(len(a) * np.array(LAMBDAS)).fit(
                    X[:, kept][a], np.tile(y[a, None], len(LAMBDAS))
                )
                row += ((fit.predict(X[:, kept][b]) - y[b, None]) ** 2).mean(axis=0)
        tau, lambda_ = np.unravel_index(errors.argmin(), errors.shape)
        for kept in selections(X, y, [(taus[tau], mu) for mu in mus]):
            Ridge(len(y) * LAMBDAS[lambda_]).fit(X[:, kept], y).predict(study.X[:, kept][split[1]])
        return kept

    lists = each(outer, stratified_folds(study.is_case, folds, 0), threads(), _quietly)
    counts = np.bincount(np.concatenate(lists))
    return {study.ids[column] for column in np.flatnonzero(counts / folds >= 0.4)}


def peer_srda(study: Study, folds: int, size: int) -> set[str]:
    """The rankings and the models of each size. It is spared the Canberra distances."""

    def repeat(job: tuple[np.ndarray, int]) -> list[np.ndarray]:
        X, y, lists = study.X[job[0]], study.is_case[job[0]], []
        for a, b in stratified_folds(y, 5, job[1]):
            order = np.argsort(-np.abs(RidgeClassifier().fit(X[a], y[a]).coef_.ravel()))
            for kept in (order[:k] for k in SIZES if k <= len(order)):
                RidgeClassifier().fit(X[:, kept][a], y[a]).decision_function(X[:, kept][b])
            lists.append(order[:size])
        return lists

    jobs = [(np.arange(len(study.X)), seed) for seed in seeds(0, REPEATS)]
    for train, _ in stratified_folds(study.is_case, folds, 0):
        jobs += [(train, seed) for seed in seeds(0, REPEATS // OUTER_SAVING)]
    lists = np.concatenate(each(repeat, jobs, threads(), _quietly)[:REPEATS])
    seen = pd.DataFrame({"column": lists.ravel(), "place": np.indices(lists.shape)[1].ravel()})
    tally = seen.groupby("column")["place"].agg(["count", "mean"])
    best = tally.sort_values(["count", "mean"], ascending=[False, True]).index[:size]
    return {study.ids[column] for column in best}


def _quietly(_: float) -> None:
    pass


def _timed(action: Callable[[], Any]) -> tuple[Any, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    return action(), time.perf_counter() - wall, time.process_time() - cpu


def speed(study: Study, method: str) -> Row:
    runs = [_timed(lambda: find(study, method=method)) for _ in range(3)]
    found, wall, cpu = min(runs, key=lambda run: run[1])
    folds, ours = found.settings.folds, set(found.features)
    peer = peer_l1l2 if method == "l1l2" else partial(peer_srda, size=len(ours))
    theirs, peer_wall, peer_cpu = _timed(lambda: peer(study, folds))
    return {
        "Shape": "{1:,} x {0:,}".format(*study.X.shape),
        "Ours, s": wall,
        "scikit-learn, s": peer_wall,
        "Times faster": peer_wall / wall,
        "By CPU time": peer_cpu / cpu,
        "Same features": f"{len(ours & theirs)} of {len(ours | theirs)}",
    }


def beside_published(name: str) -> Row:
    """The default seed, and the range over other draws of the folds."""
    runs = [find(cohort(name), seed=seed) for seed in range(SEEDS)]
    sizes, errors = [len(run.table) for run in runs], [run.error for run in runs]
    return {
        "Features": f"{sizes[0]} ({min(sizes)} to {max(sizes)})",
        "Error": f"{errors[0]:.0%} ({min(errors):.0%} to {max(errors):.0%})",
        "Balanced error": f"{runs[0].balanced_error:.0%}",
        "Published": "{} features, {:.0%}".format(*PUBLISHED[name]),
    }


def shuffled(study: Study, method: str) -> Row:
    rng = np.random.default_rng(0)
    orders = (rng.permutation(len(study.X)) for _ in range(SHUFFLES))
    studies = (replace(study, label=study.outcome.on(order)) for order in orders)
    runs = [find(one, method=method, repeats=10 if method == "srda" else None) for one in studies]
    assert runs[0].accuracy is not None
    chance_spread = np.sqrt(runs[0].accuracy.concordance.chance_variance)
    return {
        "Balanced error": f"{np.mean([run.balanced_error for run in runs]):.1%}",
        "AUC's spread over chance's": float(np.std([run.auc for run in runs]) / chance_spread),
        "Better than chance": sum(run.beats_chance for run in runs),
    }


def measure(selection: Selection) -> Iterator[Row]:
    for method in "l1l2", "srda":
        for study in (*STUDIES, "Generated"):
            if (name := f"{study}, {method}, speed") in selection:
                yield {"Signature": name, **speed(cohort(study), method)}
    for study in PUBLISHED:
        if (name := f"{study}, l1l2, {SEEDS} seeds") in selection:
            yield {"Signature": name, **beside_published(study)}
        for method in "l1l2", "srda":
            if (name := f"{study}, {method}, {SHUFFLES} shuffles") in selection:
                yield {"Signature": name, **shuffled(cohort(study), method)}
