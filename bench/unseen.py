"""The neighbour stage on other studies, scales and numbers of samples than it was tuned on."""

from collections.abc import Iterator

import numpy as np

from graph import beside_faiss
from measuring import Row, Selection
from workloads import DEFAULT_DISTANCE, SIGNED_PEARSON, Workload, probes

STUDIES = {
    "Kidney (logged)": "twoclass/GSE781_renal_expr.tsv.gz",
    "Parkinson": "formats/GSE7621_series_matrix.txt.gz",
    "Leukaemia": "formats/Leukemia_hgu95av2.gct.gz",
    "Breast (logged)": "breast/vdx150_expr.tsv.gz",
}
CASES = [
    ("Kidney (logged)", 1400, 8, "difference", SIGNED_PEARSON),
    ("Kidney (logged)", 700, 8, "all", DEFAULT_DISTANCE),
    ("Parkinson", 700, 12, "all", SIGNED_PEARSON),
    ("Kidney (logged)", 700, 17, "all", DEFAULT_DISTANCE),
    ("Parkinson", 900, 25, "ratio", DEFAULT_DISTANCE),
    ("Leukaemia", 600, 48, "sum", DEFAULT_DISTANCE),
    ("Breast (logged)", 450, 150, "difference", DEFAULT_DISTANCE),
]


def measure(selection: Selection) -> Iterator[Row]:
    for study, rows, samples, ops, settings in CASES:
        if (name := f"{study}, {samples} samples, {ops}, {settings.metric}") in selection:
            base = probes(STUDIES[study], rows, 1, samples)
            yield beside_faiss(name, Workload(base, ops, settings))
    if (name := "Generated modules, 200 samples, ratio, pearson") in selection:
        rng = np.random.default_rng(1)
        logs = rng.normal(size=(400, 15)) @ rng.normal(size=(15, 200)) / 4 + rng.normal(
            size=(400, 200)
        )
        yield beside_faiss(name, Workload(np.exp(logs / 2), "ratio", SIGNED_PEARSON))
