"""The studies of signature and discriminant."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import mstknn
from null_studies.shared import CLASSES, QUIET, SHUFFLES, TIMED, TWO, Rng, Study, demo


def signature(options: dict[str, Any], rng: Rng, planted: bool) -> bool:
    inputs = demo(rng, planted)
    return mstknn.signatures.signature(*inputs, transform="log2", **options | QUIET).beats_chance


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
    "signature, pairs": (200, partial(signature, TWO | {"method": "pairs"})),
    "signature, pairs, three classes": (
        200,
        partial(signature, {"label": "third", "method": "pairs"}),
    ),
    "signature, pairs, survival": (200, partial(signature, TIMED | {"method": "pairs"})),
    "discriminant": (2000, discriminant),
    **{
        f"discriminant, outliers and unequal spread, {controls} against {cases}": (
            2000,
            partial(harsh_discriminant, controls, cases),
        )
        for controls, cases in ((30, 30), (5, 12))
    },
}
