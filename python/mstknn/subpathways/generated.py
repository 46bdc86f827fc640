"""Generated pathways and contrasts, in two of which a known branch is perturbed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mstknn.stats.statistics import benjamini_hochberg

_PATHWAYS, _GENES_EACH, _MEASURED, _MIRNAS = 12, 30, 3000, 10
# Each gene of a branch activates the genes listed after it.
_BRANCH = {0: (1, 2), 1: (3, 4), 2: (5,), 3: (6,), 5: (7,), 6: (8,), 8: (9,)}
_BRANCH_SIZE = 10
_NOISE = 0.45  # The standard deviation of a fold change.


@dataclass(frozen=True)
class Example:
    pathways: pd.DataFrame  # source, target, sign, pathway
    mirna: pd.DataFrame  # mirna, target
    contrasts: dict[str, pd.Series]  # Log2 fold changes by gene.
    planted: dict[str, list[str]]  # The perturbed branch of each contrast, its root first.
    gene_sets: dict[str, list[str]]

    def table(self, contrast: str) -> pd.DataFrame:
        """A contrast as a test of differential expression gives it, with adjusted p-values."""
        table = self.contrasts[contrast].reset_index()
        p = 2 * ndtr(-table["log2fc"].abs().to_numpy() / _NOISE)
        return table.assign(padj=benjamini_hochberg(p))


def example(seed: int = 0) -> Example:
    """Generate pathways, and contrasts in which a known branch of ten genes is perturbed.

    Parameters
    ----------
    seed : default 0
        The same seed gives the same data.

    Returns
    -------
    Example
        With `pathways`, `mirna`, `gene_sets`, `contrasts` and the `planted` branch of each. One is
        up in "tumour", another is down in "treated", and "noise" has none.

    Examples
    --------
    >>> list(mstknn.subpathways.example().contrasts)
    ['tumour', 'treated', 'noise']
    """
    rng = np.random.default_rng(seed)
    genes = np.array([f"G{number:04}" for number in range(1, _MEASURED + 1)])
    blocks = genes[: _PATHWAYS * _GENES_EACH].reshape(_PATHWAYS, _GENES_EACH)
    edges = []
    for number, block in enumerate(blocks, 1):
        links = [(block[a], block[b], 1) for a, targets in _BRANCH.items() for b in targets]
        rest = block[_BRANCH_SIZE:]
        for place, gene in enumerate(rest[1:], 1):
            links.append((rest[rng.integers(place)], gene, rng.choice([1, 1, -1])))
        links += [(block[4], block[7], 1), (rest[-1], block[0], -1), (block[7], rest[-2], -1)]
        links += [(rng.choice(rest), other, 1) for other in rng.choice(blocks.ravel(), 3)]
        edges += [(*link, f"Pathway {number:02}") for link in links]
    mirnas = np.repeat([f"demo-miR-{number}" for number in range(1, _MIRNAS + 1)], 6)

    planted = {"tumour": blocks[0], "treated": blocks[5], "noise": genes[:0]}
    planted = {name: block[:_BRANCH_SIZE] for name, block in planted.items()}
    contrasts = {}
    for name, shift in ("tumour", 2.5), ("treated", -2.5), ("noise", 0):
        changes = pd.Series(rng.normal(0, _NOISE, _MEASURED), pd.Index(genes, name="gene"))
        changes[planted[name]] += shift
        contrasts[name] = changes.round(3).rename("log2fc")
    sets = {f"Process {n:02}": rng.choice(blocks.ravel(), 15, False) for n in range(1, 31)}
    sets |= {"Growth": blocks[0][:12], "Repair": blocks[5][:12]}
    return Example(
        pd.DataFrame(edges, columns=["source", "target", "sign", "pathway"]),
        pd.DataFrame({"mirna": mirnas, "target": rng.choice(blocks.ravel(), len(mirnas))}),
        contrasts,
        {name: members.tolist() for name, members in planted.items()},
        {name: members.tolist() for name, members in sets.items()},
    )
