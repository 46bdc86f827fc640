"""A generated study in which a few ratios track a marker, although neither of their parts does."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MARKER = "severity"


@dataclass(frozen=True)
class PlantedStudy:
    expression: pd.DataFrame  # Genes by samples, on a linear scale.
    samples: pd.DataFrame  # One column, MARKER.
    pairs: list[tuple[str, str]]  # The planted ratios, numerator first.


def planted_study(
    seed: int = 0, genes: int = 300, samples: int = 40, pairs: int = 5
) -> PlantedStudy:
    """Genes vary in co-expressed modules that have nothing to do with the marker.

    The two genes of a planted pair share a strong factor of their own, and the marker pushes them
    slightly apart. The factor hides that in each gene, and cancels in their ratio.
    """
    rng = np.random.default_rng(seed)
    marker = rng.normal(size=samples)
    marker = (marker - marker.mean()) / marker.std()
    modules = rng.normal(size=(12, samples))
    logs = 0.4 * (
        modules[rng.integers(len(modules), size=genes)] + rng.normal(size=(genes, samples))
    )

    planted = np.sort(rng.choice(genes, (pairs, 2), replace=False), axis=1)
    for rows in planted:
        factor = rng.normal(size=samples)
        factor -= marker * (factor @ marker) / samples
        push = 0.08 * rng.choice([-1, 1]) * np.outer([1, -1], marker)
        logs[rows] = 0.8 * factor / factor.std() + push + 0.025 * rng.normal(size=(2, samples))

    names = [f"G{row + 1:03}" for row in range(genes)]
    ids = pd.Index([f"S{column + 1:02}" for column in range(samples)], name="sample")
    levels = np.exp(logs + rng.uniform(5, 8, size=(genes, 1))).round(2)
    return PlantedStudy(
        pd.DataFrame(levels, pd.Index(names, name="gene"), list(ids)),
        pd.DataFrame({MARKER: (50 + 15 * marker).round(1)}, ids),
        [(names[left], names[right]) for left, right in planted],
    )
