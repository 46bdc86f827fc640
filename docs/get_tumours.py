"""Download the tutorial's two cohorts of breast tumours, and save each as three tables of text.

They are the data sets vdxs and nkis of the R package genefu, which is under the Artistic licence
2.0. Reading R's files needs `pip install rdata`.
"""

import argparse
from io import BytesIO

import rdata
import requests

GENEFU = "https://raw.githubusercontent.com/bhklab/genefu/9c9b66d1ef22cbfda1df75b626d2dbc68fb9b25c"


def save_cohort(cohort: str, mirror: str) -> None:
    """Write COHORT.tsv, COHORT_probes.tsv and COHORT_samples.tsv into the working folder."""
    response = requests.get(f"{mirror}/data/{cohort}s.rda", timeout=60)
    response.raise_for_status()
    objects = rdata.read_rda(BytesIO(response.content), default_encoding="latin1")

    expression = objects[f"data.{cohort}s"].to_pandas().T  # R's matrix has a row for each sample.
    probes = objects[f"annot.{cohort}s"][["EntrezGene.ID", "NCBI.gene.symbol"]]
    samples = objects[f"demo.{cohort}s"][["er", "grade", "age", "t.dmfs", "e.dmfs"]]

    for table, name, rows in (
        (expression, f"{cohort}.tsv", "probe"),
        (probes, f"{cohort}_probes.tsv", "probe"),
        (samples, f"{cohort}_samples.tsv", "sample"),
    ):
        table.to_csv(name, sep="\t", index_label=rows, float_format="%.7g")
    print(f"{cohort}.tsv has {len(probes)} probes of {len(samples)} tumours.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mirror", default=GENEFU, help="another address of genefu's source")
    mirror = parser.parse_args().mirror
    save_cohort("vdx", mirror)
    save_cohort("nki", mirror)
