"""The neighbour stage on other studies, scales and numbers of samples than it was tuned on."""

from collections.abc import Iterator

import numpy as np

from graph import beside_faiss
from measuring import Row, Selection
from workloads import DEFAULT_DISTANCE, SIGNED_PEARSON, Workload, probes

RENAL, PARKINSON = "twoclass/GSE781_renal_expr.tsv.gz", "formats/GSE7621_series_matrix.txt.gz"
CASES = [
    ("Kidney, logged, 8 samples, differences", RENAL, 1400, 8, "difference", SIGNED_PEARSON),
    ("Kidney, logged, 8 samples, all operators", RENAL, 700, 8, "all", DEFAULT_DISTANCE),
    ("Kidney, logged, 17 samples, all operators", RENAL, 700, 17, "all", DEFAULT_DISTANCE),
    ("Parkinson, 12 samples, all operators", PARKINSON, 700, 12, "all", SIGNED_PEARSON),
    ("Parkinson, 25 samples, ratios", PARKINSON, 900, 25, "ratio", DEFAULT_DISTANCE),
    ("Leukaemia, 48 samples, sums", "formats/Leukemia_hgu95av2.gct.gz", 600, 48, "sum", DEFAULT_DISTANCE),
    ("Breast, logged, 150 samples, differences", "breast/vdx150_expr.tsv.gz", 450, 150, "difference", DEFAULT_DISTANCE),
]  # fmt: skip


def measure(selection: Selection) -> Iterator[Row]:
    for name, study, rows, samples, ops, settings in CASES:
        if name in selection:
            yield beside_faiss(name, Workload(probes(study, rows, 1, samples), ops, settings))
    if (name := "Generated modules, 200 samples, ratios") in selection:
        rng = np.random.default_rng(1)
        logs = rng.normal(size=(400, 15)) @ rng.normal(size=(15, 200)) / 4 + rng.normal(
            size=(400, 200)
        )
        yield beside_faiss(name, Workload(np.exp(logs / 2), "ratio", SIGNED_PEARSON))
