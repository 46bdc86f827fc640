"""Seeded matrices that are awkward in the ways that real ones are, and worse."""

import numpy as np
import pandas as pd


def gaussian(rng, rows, samples):
    return rng.normal(size=(rows, samples))


def modules(rng, rows, samples):
    """Groups of every tightness, so that most cells are pruned and search radii differ widely."""
    centres = rng.normal(size=(12, samples))
    which = rng.integers(12, size=rows)
    return centres[which] + 10 ** -rng.uniform(0, 3, (12, 1))[which] * gaussian(rng, rows, samples)


def ties(rng, rows, samples):
    return rng.integers(3, size=(rows, samples)).astype(float)


def duplicates(rng, rows, samples):
    """Clumps of every size, mirrored and rescaled."""
    which = np.minimum(rng.geometric(0.15, rows), rows) - 1
    return gaussian(rng, rows, samples)[which] * rng.choice([-2, -1, 1, 1, 4], (rows, 1))


def spikes(rng, rows, samples):
    """Nearly all of a row in one or two samples, which strains the limits on codes."""
    return rng.standard_cauchy((rows, samples)) ** 3


def extremes(rng, rows, samples):
    scales = rng.choice([1e-300, 1e300, 1e-320, 1, 1e307], (rows, 1))
    offsets = rng.choice([0, 0, 1e15], (rows, 1)) * (scales == 1)
    return modules(rng, rows, samples).clip(-9, 9) * scales + offsets


def dead_rows(rng, rows, samples):
    values = modules(rng, rows, samples)
    values[2::5] = 0.1
    values[3::7, -1] = np.nan
    values[4::11, 0] = -np.inf
    return values


KINDS = [gaussian, modules, ties, duplicates, spikes, extremes, dead_rows]


def matrix(kind, rows, samples, seed=0):
    """At least two of its rows are live."""
    values = kind(np.random.default_rng(seed), rows, samples)
    values[0], values[1] = np.arange(samples), np.arange(samples) % 2
    return values


def study(rows=24, samples=9, seed=0):
    """An expression table and its sample table, with the markers `score` and `group`."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"s{column}" for column in range(samples)], name="sample")
    genes = pd.Index([f"g{row}" for row in range(rows)], name="gene")
    expression = pd.DataFrame(rng.lognormal(5, 1, (rows, samples)).round(1), genes, list(ids))
    clinical = {"score": rng.normal(size=samples), "group": np.resize(["a", "b"], samples)}
    return expression, pd.DataFrame(clinical, ids)


def study_files(folder, **sizes):
    paths = folder / "expression.tsv", folder / "samples.tsv"
    for table, path in zip(study(**sizes), paths, strict=True):
        table.to_csv(path, sep="\t")
    return paths


def assert_same_run(actual, expected):
    for name in ("neighbors", "distances", "labels"):
        np.testing.assert_array_equal(getattr(actual, name)[:], getattr(expected, name)[:])
    pd.testing.assert_frame_equal(actual.forest, expected.forest, check_exact=True)
