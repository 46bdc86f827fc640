"""A generated study, with modules and with ratios that track a marker while their parts do not."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mstknn._support.options import real_number, whole_number

__all__ = ["Demo", "demo"]

MARKER = "severity"
_MODULES = 12


@dataclass(frozen=True)
class Demo:
    """A generated study, with what was planted in it.

    Attributes
    ----------
    expression : DataFrame
        Genes by samples, on a linear scale.
    samples : DataFrame
        `severity`; `group`, which is "case" for its upper half and "control" for the lower; the
        survival time `months` with its event `died`; and `age`, which is related to nothing.
    pairs : list of (str, str)
        The ratios that track severity, numerator first.
    modules : Series
        Each gene's module, or -1 for the genes of those ratios. Module 0 rises with severity.

    Examples
    --------
    >>> len(mstknn.datasets.demo().pairs)
    5
    """

    expression: pd.DataFrame
    samples: pd.DataFrame
    pairs: list[tuple[str, str]]
    modules: pd.Series


def demo(
    seed: int = 0, genes: int = 300, samples: int = 40, pairs: int = 5, link: float = 0.8
) -> Demo:
    """Generate the study of ``mstknn demo``.

    The genes vary in twelve modules, of which one follows severity. The two genes of a planted
    ratio share a strong factor of their own, and severity pushes them slightly apart. That factor
    hides the push in each gene, and cancels in their ratio.

    Parameters
    ----------
    seed : default 0
        The same seed gives the same study.
    genes, samples : default 300 and 40
        The size of the matrix.
    pairs : default 5
        How many ratios to plant.
    link : default 0.8
        The correlation of module 0 with severity.

    Returns
    -------
    Demo

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> study.expression.shape
    (300, 40)
    >>> list(study.samples)
    ['severity', 'group', 'months', 'died', 'age']
    """
    samples, pairs = whole_number("`samples`", samples, 3), whole_number("`pairs`", pairs, 0)
    genes = whole_number("`genes`", genes, max(2 * pairs, 1))
    link = real_number("`link`", link, -1, 1)
    rng = np.random.default_rng(whole_number("`seed`", seed, 0))
    marker = rng.normal(size=samples)
    marker = (marker - marker.mean()) / marker.std()

    def unrelated(factor: np.ndarray) -> np.ndarray:
        factor = factor - marker * (factor @ marker) / samples
        return factor / factor.std()

    factors = rng.normal(size=(_MODULES, samples))
    factors[0] = link * marker + np.sqrt(1 - link**2) * unrelated(factors[0])
    modules = rng.integers(_MODULES, size=genes)
    logs = 0.45 * factors[modules] + 0.35 * rng.normal(size=(genes, samples))

    planted = np.sort(rng.choice(genes, (pairs, 2), replace=False), axis=1)
    modules[planted] = -1
    for rows in planted:
        factor = unrelated(rng.normal(size=samples))
        push = 0.08 * rng.choice([-1, 1]) * np.outer([1, -1], marker)
        logs[rows] = 0.8 * factor + push + 0.025 * rng.normal(size=(2, samples))
    levels = np.exp(logs + rng.uniform(5, 8, size=(genes, 1))).round(2)

    lifetime = 40 * np.exp(-1.5 * marker) * rng.exponential(size=samples)
    followed = rng.uniform(36, 120, samples)
    table = {
        MARKER: (50 + 15 * marker).round(1),
        "group": np.where(marker > np.median(marker), "case", "control"),
        "months": np.ceil(10 * np.minimum(lifetime, followed)) / 10,
        "died": (lifetime <= followed).astype(int),
        "age": rng.integers(55, 90, samples),
    }
    names = pd.Index([f"G{row + 1:03}" for row in range(genes)], name="gene")
    ids = pd.Index([f"S{column + 1:02}" for column in range(samples)], name="sample")
    return Demo(
        pd.DataFrame(levels, names, list(ids)),
        pd.DataFrame(table, ids),
        [(names[left], names[right]) for left, right in planted],
        pd.Series(modules, names, name="module"),
    )
