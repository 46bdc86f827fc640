"""Generated matrices whose modules are known, and the score against them."""

from collections.abc import Callable, Sequence

import numpy as np

Planted = tuple[np.ndarray, np.ndarray]  # A matrix, and each node's group or -1.


def planted(
    sizes: Sequence[int], r: tuple[float, float], noise: int, samples: int, seed: int = 0
) -> Planted:
    """Each row is sqrt(r) times its group's factor plus sqrt(1 - r) times noise, with r drawn
    from a range for each group. A quarter of the rows are negated."""
    rng = np.random.default_rng(seed)
    truth = np.append(np.arange(len(sizes)).repeat(sizes), np.full(noise, -1))
    shared = np.append(rng.uniform(*r, len(sizes)), 0)[truth, None]
    factors = rng.normal(size=(len(sizes) + 1, samples))[truth]
    rows = np.sqrt(shared) * factors + np.sqrt(1 - shared) * rng.normal(size=factors.shape)
    return rows * rng.choice([1, 1, 1, -1], (len(rows), 1)), truth


def mixed(seed: int, groups: int = 25) -> list[int]:
    """Sizes that are log-uniform from 6 to 400."""
    logs = np.random.default_rng(seed).uniform(np.log(6), np.log(400), groups)
    return [int(size) for size in np.exp(logs)]


PANEL: dict[str, Callable[[int], Planted]] = {
    "300 x 6, r 0.8, 40 samples": lambda seed: planted([6] * 300, (0.8, 0.8), 0, 40, seed),
    "300 x 6, r 0.6, 40 samples": lambda seed: planted([6] * 300, (0.6, 0.6), 0, 40, seed),
    "5 x 360, r 0.6, 40 samples": lambda seed: planted([360] * 5, (0.6, 0.6), 0, 40, seed),
    "5 x 240 and 600 noise": lambda seed: planted([240] * 5, (0.6, 0.6), 600, 40, seed),
    "Mixed, 60 samples": lambda seed: planted(mixed(seed), (0.3, 0.8), 1500, 60, seed),
    "Mixed, 17 samples": lambda seed: planted(mixed(seed), (0.6, 0.9), 500, 17, seed),
    "Mixed, 200 samples": lambda seed: planted(mixed(seed), (0.15, 0.5), 1500, 200, seed),
}


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted Rand index, with every node of label -1 a group of its own."""

    def pairs(labels: np.ndarray) -> float:
        sizes = np.unique(labels, return_counts=True)[1]
        return float(sizes @ (sizes - 1)) / 2

    both = (first >= 0) & (second >= 0)
    shared = pairs(first[both].astype(np.int64) << 32 | second[both])
    in_first, in_second = pairs(first[first >= 0]), pairs(second[second >= 0])
    if in_first + in_second == 0:
        return 1.0
    chance = in_first * in_second / (len(first) * (len(first) - 1) / 2)
    return (shared - chance) / ((in_first + in_second) / 2 - chance)


FLAWS = ("outlier", "gradient", "stray counts", "twice")


def flawed(flaws: Sequence[str], seed: int = 0, modules: int = 10) -> Planted:
    """Modules of 40 rows and 1,200 rows of noise on 40 samples, with some of the FLAWS."""
    rows, truth = planted([40] * modules, (0.6, 0.6), 1200, 40, seed)
    rng = np.random.default_rng([seed, 1])
    if "twice" in flaws:
        rows, truth = np.tile(rows, (2, 1)), np.tile(truth, 2)
        rows = 0.95**0.5 * rows + 0.05**0.5 * rng.normal(size=rows.shape)
    if "outlier" in flaws:
        rows[:, 0] += 4 * rng.normal(size=len(rows))
    if "gradient" in flaws:
        rows = rows + 0.7 * rng.normal(size=40)
    if "stray counts" in flaws:
        rows = np.vstack([rows, np.log2(1 + rng.poisson(0.04, (800, 40)))])
        truth = np.append(truth, np.full(800, -1))
    return rows, truth


PROGRAMMES = {  # Of breast tumours, as van 't Veer's array names their genes.
    "proliferation": "MKI67 CCNB2 BUB1 CENPA STK15 STK6 TOP2A CDC20 BIRC5 PRC1 CCNA2 MAD2L1 PTTG1 "
    "TTK CENPF KNSL6",
    "ER": "ESR1 GATA3 HNF3A XBP1 TFF1 TFF3 NAT1 CA12 AGR2",
    "basal": "KRT5 KRT14 KRT17 KRT6B SFRP1 GABRP",
    "T cells": "CD3Z CD3D CD2 LCK GZMA GZMK CD8A",
    "interferon": "MX1 MX2 IFIT1 ISG15 OAS1 OAS2 G1P3 IFI27",
    "stroma": "COL1A2 COL3A1 COL5A2 COL6A3 FAP SPARC THBS2 LUM",
    "HER2": "ERBB2 GRB7 MLN64 PNMT PPARBP PSMD3",
}


def programme_modules(labels: np.ndarray, symbols: np.ndarray) -> list[int]:
    """The module of each programme that has three quarters of its measured genes in one."""
    found = []
    for genes in PROGRAMMES.values():
        homes = [set(labels[symbols == gene]) for gene in genes.split() if gene in symbols]
        counts = [sum(module in home for home in homes) for module in range(labels.max() + 1)]
        if counts and max(counts) >= 0.75 * len(homes):
            found.append(int(np.argmax(counts)))
    return found
