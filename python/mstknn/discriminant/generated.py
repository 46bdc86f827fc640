"""A generated study whose answer is known, to try the pathway analyses on."""

import numpy as np
import pandas as pd

from mstknn.study.study import Study

_GENES, _PATHWAYS, _MEMBERS = 600, 20, 20
_RAISED, _SHIFT = 8, 1.5  # Genes of a shifted pathway, and by how many standard deviations.


def example_study(
    controls: int = 30,
    cases: int = 30,
    *,
    shifted: tuple[int, ...] = (1, 2, 3, 4, 5),
    rewired: tuple[int, ...] = (1,),
    correlation: float = 0.8,
    seed: int = 0,
) -> tuple[Study, dict[str, list[str]]]:
    """Generate a study of 600 genes and 20 pathways, in which some differ between the classes.

    Parameters
    ----------
    controls, cases : default 30
        How many samples each class has.
    shifted : default (1, 2, 3, 4, 5)
        The pathways, counted from 1, in which 8 random genes are higher in the cases.
    rewired : default (1,)
        The pathways whose genes are uncorrelated in the cases.
    correlation : default 0.8
        About that of two genes of one pathway, elsewhere.
    seed : default 0
        The same seed gives the same study.

    Returns
    -------
    study : Study
        Its column `class` holds "control" and "case".
    gene_sets : dict
        The 20 genes of each of P01 to P20.

    Examples
    --------
    >>> study, gene_sets = mstknn.discriminant.example_study()
    >>> study.expression.shape, len(gene_sets)
    ((600, 60), 20)
    """
    rng = np.random.default_rng(seed)
    is_case = np.arange(controls + cases) >= controls
    values = rng.normal(size=(_GENES, len(is_case)))
    genes, sets = [f"G{number:03}" for number in range(_GENES)], {}
    for number in range(1, _PATHWAYS + 1):
        rows = np.arange(_MEMBERS) + (number - 1) * _MEMBERS
        loadings = rng.uniform(0.75, 1.25, _MEMBERS) * np.sqrt(correlation / (1 - correlation))
        weights = np.outer(loadings, ~(is_case & (number in rewired)))
        values[rows] += weights * rng.normal(size=len(is_case))
        values[rows] /= np.sqrt(1 + weights**2)
        if number in shifted:
            values[rng.choice(rows, _RAISED, replace=False)] += _SHIFT * is_case
        sets[f"P{number:02}"] = [genes[row] for row in rows]
    samples = pd.Index([f"S{number:02}" for number in range(len(is_case))], name="sample")
    expression = pd.DataFrame(8 + values, pd.Index(genes, name="gene"), samples)
    classes = pd.DataFrame({"class": np.where(is_case, "case", "control")}, samples)
    return Study(expression, classes), sets
