"""The rows of a run, and those of one of its clusters."""

import numbers
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from mstknn._support.options import whole_number
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.run import Run
from mstknn.engine.store.file import FORMAT
from mstknn.genes.lists import GeneList
from mstknn.io import read_annotation


def is_store(given: Any) -> bool:
    if isinstance(given, Run):
        return True
    try:
        with h5py.File(Path(given).expanduser(), "r", locking=False) as file:
            return str(file.attrs.get("format")) == FORMAT
    except OSError:
        return False


def list_in(given: Any, cluster: str | int | None = None) -> GeneList:
    """The rows that are in a cluster, alone or as half of a pair, among all the run's rows."""
    if not isinstance(given, Run):
        with Run(Path(given).expanduser()) as run:
            return list_in(run, cluster)
    run, numbering = given, given.nodes.numbering
    names = run.names(np.arange(numbering.base_rows))
    ids, genes = run.store.texts("input/feature_ids"), run.store.texts("input/feature_genes")
    is_old = not ids and run.parameters["input"].get("annotation")  # It has only SYMBOL.probe.
    if is_old and 2 * sum("." in name for name in names) > len(names):
        genes, _, ids = map(list, zip(*(name.rpartition(".") for name in names), strict=True))
    annotation = None
    if any(genes):
        annotation = read_annotation(pd.DataFrame({"probe": ids, "symbol": genes}))
    ids = ids or names
    if cluster is None:
        return GeneList("the run", ids, ids, annotation)
    if isinstance(cluster, numbers.Number) or str(cluster).isdecimal():
        number = int(cluster) if isinstance(cluster, str) else cluster
        label = whole_number("`cluster`", number, 0, run.n_clusters - 1)
    else:
        label = int(run.labels[run.live_id(cluster)])
    used = np.zeros(numbering.base_rows + numbering.markers, bool)
    for span in chunks(run.n_nodes, 32):
        left, right, op = numbering.recipes(ids_of(span)[run.labels[span] == label]).T
        used[left] = used[right[op >= 0]] = True
    chosen = [ids[row] for row in np.flatnonzero(used[: numbering.base_rows])]
    return GeneList(f"cluster {label}", chosen, ids, annotation)
