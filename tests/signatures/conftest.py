import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def study():
    """Makes the expression and samples of a study whose first five genes are higher in AD."""

    def make(seed=0, genes=60, controls=14, cases=18, shift=2.0):
        rng, is_case = np.random.default_rng(seed), np.arange(controls + cases) >= controls
        values = 8 + rng.normal(size=(genes, len(is_case)))
        values[:5] += shift * is_case
        ids = pd.Index([f"S{seed}-{i}" for i in range(len(is_case))], name="sample")
        rows = pd.Index([f"G{i:03}" for i in range(genes)], name="gene")
        groups = pd.DataFrame({"group": np.where(is_case, "AD", "control")}, ids)
        return pd.DataFrame(values, rows, list(ids)), groups

    return make


@pytest.fixture(scope="session")
def find():
    from mstknn.signatures import signature

    def call(expression, samples, **options):
        defaults = {"label": "group", "case": "AD", "progress": False, "threads": 1}
        return signature(expression, samples, **defaults | options)

    return call
