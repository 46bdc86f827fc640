"""The studies of signature and discriminant."""

from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

import mstknn
from null_studies.shared import CLASSES, QUIET, ROWS, SHUFFLES, TIMED, TWO, Rng, Study, demo
from workloads import DATA

PAIRS: dict[str, Any] = {"method": "pairs"}
SRDA: dict[str, Any] = {"method": "srda", "repeats": 10, "folds": 5}
BREAST = DATA / "breast/vdx150_expr.tsv.gz", DATA / "breast/vdx150_samples.tsv"


def signature(options: dict[str, Any], rng: Rng, planted: bool) -> bool:
    inputs = demo(rng, planted)
    return mstknn.signatures.signature(*inputs, transform="log2", **options | QUIET).beats_chance


@cache
def tumours() -> mstknn.Study:
    return mstknn.read_study(*BREAST)


def real_signature(options: dict[str, Any], rng: Rng, planted: bool) -> bool:
    """300 probes of 40 breast tumours, with their own outcomes or with shuffled ones."""
    expression = tumours().expression.sample(300, random_state=rng)
    expression = expression.sample(40, axis=1, random_state=rng)
    samples = tumours().samples.loc[expression.columns, ["er"]]
    if not planted:
        samples = samples.set_axis(rng.permutation(samples.index))
    found = mstknn.signatures.signature(expression, samples, scale="log2", **options | QUIET)
    return found.beats_chance


def in_batches(rng: Rng, shares: list[float], effect: float, rows: int = 4) -> tuple[Any, Any]:
    """90 samples, in batches that shift every row and have those shares of cases."""
    batch = np.arange(90) % len(shares)
    is_case = rng.random(90) < np.take(shares, batch)
    values = rng.normal(8, 1, (ROWS, 90)) + rng.normal(size=(ROWS, len(shares)))[:, batch]
    values[:rows] += effect * is_case * rng.choice([-1, 1], (rows, 1))
    ids = [f"S{number}" for number in range(90)]
    samples = {"class": np.where(is_case, "case", "control"), "batch": np.array([*"abc"])[batch]}
    return pd.DataFrame(values, columns=ids).add_prefix("G", axis=0), pd.DataFrame(samples, ids)


def fitted(*inputs: Any, **options: Any) -> Any:
    return mstknn.signatures.signature(*inputs, scale="log2", **CLASSES | QUIET | options)


def adjusted(options: dict[str, Any], rng: Rng, planted: bool) -> bool:
    return bool(fitted(*in_batches(rng, [0.2, 0.5, 0.8], 1.2 * planted), **options).beats_chance)


def batch_is_named(rng: Rng, planted: bool) -> bool:
    """Either the batch alone goes with the outcome, or it has nothing to do with a true effect."""
    inputs = in_batches(rng, [0.15, 0.85], 0) if planted else in_batches(rng, [0.5, 0.5], 1)
    return bool(fitted(*inputs).confounders)


def repeated(rng: Rng, planted: bool) -> bool:
    """30 subjects with three samples each."""
    expression, samples = in_batches(rng, [0.5], 2 * planted)
    subjects = np.arange(90) % 30
    expression[:] = expression.to_numpy()[:, subjects] + rng.normal(0, 0.3, expression.shape)
    samples = samples.iloc[subjects].set_axis(samples.index).assign(person=subjects)
    return bool(fitted(expression, samples, subject="person", folds=5, **PAIRS).beats_chance)


def beats_a_gene(rng: Rng, planted: bool) -> bool:
    """Under the null one gene holds all that there is, so no model is better than that gene."""
    inputs = in_batches(rng, [0.5], 1.2, 8 if planted else 1)
    return bool(fitted(*inputs, folds=5, **PAIRS).baselines["difference_low"][1] > 0)


@cache
def trained() -> tuple[Any, Any, Any]:
    inputs = in_batches(np.random.default_rng(0), [0.5], 0.7)
    return fitted(*inputs).model, *inputs


def prediction(rng: Rng, planted: bool) -> bool:
    """Of 30 samples, half of whose variance is new."""
    model, expression, samples = trained()
    expression = expression.sample(30, axis=1, random_state=rng) + rng.normal(size=(ROWS, 30))
    if not planted:
        samples = samples.set_axis(rng.permutation(samples.index))
    found = mstknn.signatures.predict(model, expression, samples, label="class", independent=True)
    return found.accuracy is not None and found.accuracy.beats_chance


def discriminant(rng: Rng, planted: bool) -> bool:
    rewired, seed = (1,) * planted, int(rng.integers(1 << 30))
    study, sets = mstknn.discriminant.example_study(rewired=rewired, seed=seed)
    options: dict[str, Any] = CLASSES | QUIET | {"gene_sets": sets, "method": "srda", "size": 50}
    found = mstknn.discriminant.discriminant(study, permutations=SHUFFLES, **options)
    return bool((found.table["adjusted_p"] <= 0.05).any())


def harsh_discriminant(controls: int, cases: int, rng: Rng, planted: bool) -> bool:
    """Five pathways with heavy tails, whose genes each have another level and spread in cases."""
    is_case = np.arange(controls + cases) >= controls
    shared = 1.5 * rng.standard_t(4, (5, 1, len(is_case)))
    shared[0] *= ~(is_case & planted)
    values = (shared + rng.standard_t(4, (5, 12, len(is_case)))).reshape(60, -1)
    values[:, is_case] *= rng.lognormal(0.4, 0.5, (60, 1))
    values[:, is_case] += rng.normal(size=(60, 1))
    samples = [f"S{number}" for number in range(len(is_case))]
    expression = pd.DataFrame(values, [f"G{number}" for number in range(60)], samples)
    classes = pd.DataFrame({"class": np.where(is_case, "case", "control")}, samples)
    sets = {f"P{number}": list(expression.index[12 * number :][:12]) for number in range(5)}
    options: dict[str, Any] = {"gene_sets": sets, "terms": list(sets), "signature": sets["P0"]}
    options |= CLASSES | QUIET
    found = mstknn.discriminant.discriminant(expression, classes, permutations=SHUFFLES, **options)
    return bool((found.table["adjusted_p"] <= 0.05).any())


STUDIES: dict[str, tuple[int, Study]] = {
    "signature, l1l2": (200, partial(signature, TWO)),
    "signature, l1l2, survival": (200, partial(signature, TIMED)),
    "signature, pairs": (200, partial(signature, TWO | PAIRS)),
    "signature, pairs, three classes": (200, partial(signature, {"label": "third"} | PAIRS)),
    "signature, pairs, survival": (200, partial(signature, TIMED | PAIRS)),
    "signature, pairs, repeated samples": (200, repeated),
    "signature, l1l2, adjusted for a batch": (200, partial(adjusted, {"adjust": "batch"})),
    "signature, pairs, three cohorts": (200, partial(adjusted, {"cohort": "batch"} | PAIRS)),
    "signature, pairs beat the best gene": (200, beats_a_gene),
    "signature, a batch is named": (200, batch_is_named),
    "predict, better than chance": (1000, prediction),
    "discriminant": (2000, discriminant),
    **{
        f"discriminant, outliers and unequal spread, {controls} against {cases}": (
            2000,
            partial(harsh_discriminant, controls, cases),
        )
        for controls, cases in ((30, 30), (5, 12))
    },
}
if BREAST[0].exists():
    ER: dict[str, Any] = {"label": "er", "case": 1}
    STUDIES |= {
        "signature, l1l2, real tumours": (200, partial(real_signature, ER)),
        "signature, SRDA, real tumours": (200, partial(real_signature, ER | SRDA)),
        "signature, pairs, real tumours": (200, partial(real_signature, ER | PAIRS)),
    }
