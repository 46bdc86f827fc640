"""Models of pairs: across platforms, beside k top-scoring pairs and l1l2, and over cohorts."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier

from measuring import Row, Selection, threads
from mstknn.signatures import L1L2, find_signature, load_cohort, predict, signature
from workloads import DATA

LEUKAEMIA = DATA / "cohorts/all128_expr.tsv.gz", DATA / "cohorts/all128_samples.tsv"
CLASSES: dict[str, dict[str, Any]] = {
    "BCR/ABL against NEG": {"case": "BCR/ABL", "where": "mol.biol=BCR/ABL,NEG"},
    "Four classes": {"where": "mol.biol=BCR/ABL,NEG,ALL1/AF4,E2A/PBX1"},
}
BREAST: dict[str, dict[str, Any]] = {
    "ER": {"label": "er", "case": 1},
    "Metastasis": {"survival": ("t.dmfs", "e.dmfs")},
}
SEEDS = 3
FILTERED, VOTERS = 200, (1, 3, 5, 7, 9)
pairs: Callable[..., Any] = partial(find_signature, method="pairs", progress=False)


def breast(name: str) -> dict[str, Any]:
    parts = {"expression": "expr.tsv.gz", "samples": "samples.tsv", "annotation": "probes.tsv"}
    return {option: DATA / f"breast/{name}_{part}" for option, part in parts.items()}


def across_platforms(outcome: dict[str, Any], shared: bool) -> Row:
    new = breast("nki150") | {name: value for name, value in outcome.items() if name != "case"}
    other = new["annotation"] if shared else None
    found = signature(
        **breast("vdx150") | outcome, method="pairs", shared_with=other, progress=False
    )
    results: list[Any] = [predict(found, **new, recalibrate=flag) for flag in (False, True)]
    raw, recalibrated = results
    measure = "c_index" if found.model.survival else "auc"
    row: Row = {
        "Rules": len(found.table),
        "Rows absent": int(raw.matches["row"].isna().sum()),
        "AUC or C, nested": found.auc,
        "In nki150": getattr(raw.accuracy, measure),
        "Calls withheld": len(raw.unlike),
        "Recalibrated": getattr(recalibrated.accuracy, measure),
    }
    row |= recalibrated.baselines.set_index("model")[measure].iloc[1:].to_dict()
    if not found.model.survival:
        row["Balanced accuracy"] = 1 - recalibrated.accuracy.balanced_error
    return row


def votes(X: np.ndarray, is_case: np.ndarray, new: np.ndarray) -> np.ndarray:
    """k-TSP (Tan et al. 2005) on the rows of best rank sum: the share of votes, for each k."""
    ranks = rankdata(X, axis=0)
    kept = np.argsort(-abs(ranks[is_case].mean(axis=0) - ranks.mean(axis=0)))[:FILTERED]
    places = rankdata(X[:, kept], axis=1)
    gaps = places[:, :, None] - places[:, None, :]
    first, second = (v[is_case].mean(axis=0) - v[~is_case].mean(axis=0) for v in (gaps > 0, gaps))
    scores, cast = first + 1e-9 * second, []
    for _ in range(max(VOTERS)):
        pair = list(np.unravel_index(scores.argmax(), scores.shape))
        cast.append(new[:, kept[pair[0]]] > new[:, kept[pair[1]]])
        scores[pair] = scores[:, pair] = -np.inf
    return np.array([np.mean(cast[:k], axis=0) for k in VOTERS])


def top_scoring_pairs(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Several classes each stand against the rest. Inner folds choose k."""

    def calls(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
        if y.max() == 1:
            return 1 * (votes(X, y == 1, new) > 0.5)
        return np.argmax([votes(X, y == own, new) for own in range(y.max() + 1)], axis=0)

    inner = np.zeros((len(VOTERS), len(y)), int)
    for train, held_out in StratifiedKFold(3, shuffle=True, random_state=0).split(y, y):
        inner[:, held_out] = calls(X[train], y[train], X[held_out])
    return calls(X, y, new)[np.argmax([balanced_accuracy_score(y, own) for own in inner])]


def l1l2(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return OneVsRestClassifier(L1L2()).fit(X, y).predict(new)


def beside_peers(options: dict[str, Any]) -> Row:
    """All three in the same outer folds. Means over the draws of those."""
    study = load_cohort(*LEUKAEMIA, label="mol.biol", **options)
    peers: dict[str, Callable[..., np.ndarray]] = {"k-TSP": top_scoring_pairs, "l1l2": l1l2}
    runs = []
    for seed in range(SEEDS):
        wall, cpu = time.perf_counter(), time.process_time()
        found = pairs(study, seed=seed, threads=threads())
        run = {"Seconds": time.perf_counter() - wall, "CPU seconds": time.process_time() - cpu}
        y, folds = found.accuracy.labels, found.samples["fold"].to_numpy()
        called = {"Pairs": found.accuracy.called} | {name: np.zeros_like(y) for name in peers}
        for fold in np.unique(folds):
            out = folds == fold
            for name, peer in peers.items():
                called[name][out] = peer(study.X[~out], y[~out], study.X[out])
        for name, own in called.items():
            run |= {f"{name}, balanced": balanced_accuracy_score(y, own), name: np.mean(y == own)}
        runs.append(run | {"Rules": len(found.table)})
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}


def prostate() -> dict[str, Any]:
    names = "lapointe", "tomlins", "yu"
    matrices, tables = (
        [pd.read_table(DATA / f"prostate/{name}_{part}", index_col=0) for name in names]
        for part in ("expr.tsv.gz", "samples.tsv")
    )
    tables = [table.assign(cohort=name) for name, table in zip(names, tables, strict=True)]
    study = {"expression": pd.concat(matrices, axis=1), "samples": pd.concat(tables)}
    classes = {"label": "class", "case": "Primary", "where": "class!=Metastasis"}
    return study | classes | {"cohort": "cohort", "scale": "log2"}


def colorectal() -> dict[str, Any]:
    parts = {"expression": "abundance.tsv.gz", "samples": "samples.tsv"}
    study = {option: DATA / f"microbiome/crc551_{part}" for option, part in parts.items()}
    return study | {"label": "study_condition", "case": "CRC", "cohort": "study"}


def cohorts_left_out(options: dict[str, Any]) -> Row:
    """The mean AUC over the cohorts, at the size that is chosen and at two fixed ones."""
    row: Row = {}
    for name, method, size in (
        ("3 pairs", "pairs", 3),
        ("10 pairs", "pairs", 10),
        ("l1l2", "l1l2", None),
        ("Pairs", "pairs", None),
    ):
        wall = time.perf_counter()
        found = signature(**options, method=method, size=size, progress=False)
        row[name] = float(found.cohorts["auc"].mean())
    return row | {"Rules": len(found.table), "Seconds": time.perf_counter() - wall}


def measure(selection: Selection) -> Iterator[Row]:
    for outcome, options in BREAST.items():
        for shared in False, True:
            if (name := f"{outcome}, vdx150 to nki150{', shared genes' * shared}") in selection:
                yield {"Model": name, **across_platforms(options, shared)}
    for outcome, options in CLASSES.items():
        if (name := f"{outcome}, 80 million pairs") in selection:
            yield {"Model": name, **beside_peers(options)}
    for study in prostate, colorectal:
        if (name := f"{study.__name__}, each cohort left out") in selection:
            yield {"Model": name, **cohorts_left_out(study())}
