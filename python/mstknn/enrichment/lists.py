"""What is tested: some chosen features, and all those that they were chosen from."""

import numbers
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.options import whole_number
from mstknn._support.paths import split_hdf5
from mstknn.engine.chunks import chunks, ids_of
from mstknn.io import Annotation, Study, read_annotation
from mstknn.io.knowledge.genelists import read_ids, row_ids
from mstknn.io.text.cells import as_text

if TYPE_CHECKING:
    from mstknn.engine.run import Run

GENOME = "genome"  # As a background: every gene that any input names.
_SIGNATURE_FILES = ("features.txt", "signature.tsv")


@dataclass(frozen=True)
class GeneList:
    name: str
    features: list[str]
    measured: list[str] | None  # None stands for the genome.
    annotation: Annotation | None = None


def gene_list(
    genes: Any, background: Any = None, annotation: Any = None, cluster: str | int | None = None
) -> GeneList:
    """From ids, their file, a Signature, its folder, or a run and one of its clusters.

    `background` and `annotation` replace those that a signature or a run brings.
    """
    is_cluster = cluster is not None or _is_run(genes)
    found = _of_cluster(genes, cluster) if is_cluster else own_list(genes)
    if annotation is not None:
        found = replace(found, annotation=read_annotation(annotation))
    if isinstance(background, str | os.PathLike) and os.fspath(background).lower() == GENOME:
        return replace(found, measured=None)
    if background is not None:
        is_matrix = isinstance(background, pd.DataFrame | Study) or hasattr(background, "obs_names")
        found = replace(found, measured=row_ids(background) if is_matrix else _ids(background))
        if not found.measured:
            raise InputError("The background is empty. List all the ids that were measured.")
    if not found.measured:
        raise InputError(
            f"Say what {found.name} was chosen from: give the expression matrix, or a list of its "
            f"ids, as --background. If every gene was measured, use --background {GENOME}."
        )
    return found


def own_list(genes: Any) -> GeneList:
    """With the background that a signature brings. That of a plain list is empty."""
    if isinstance(genes, GeneList):
        return genes
    if hasattr(genes, "measured"):
        annotation = getattr(genes, "settings", {}).get("annotation")
        known = None if annotation is None else read_annotation(annotation)
        return GeneList("the signature", list(genes.features), list(genes.measured), known)
    if not isinstance(genes, str | os.PathLike):
        return GeneList("the list", _ids(genes), [])
    path = Path(genes).expanduser().resolve()
    folder = path.parent if path.name in _SIGNATURE_FILES else path
    if (measured := folder / "measured.txt").is_file():
        chosen = read_ids(folder / _SIGNATURE_FILES[0] if path == folder else path)
        return GeneList(folder.name, chosen, read_ids(measured))
    if path.is_dir():
        raise InputError(
            f"{genes} has no measured.txt. Give the folder that mstknn signature wrote, or a file "
            "of genes."
        )
    return GeneList(path.name, read_ids(genes), [])


def is_id_list(given: Any) -> bool:
    """Whether this lists ids, as opposed to a background or an annotation for each study."""

    def is_id(item: Any) -> bool:
        is_word = isinstance(item, str) and item.lower() not in (GENOME, "none")
        return isinstance(item, int) or (is_word and not Path(item).expanduser().exists())

    return isinstance(given, list | tuple) and any(map(is_id, given))


def _ids(given: Any) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return read_ids(given)
    if isinstance(given, pd.DataFrame) or not np.iterable(given):
        raise InputError(f"Give genes as a list of ids or a file, not as {type(given).__name__}.")
    ids = list(given)
    are_texts = set(map(type, ids)) <= {str}
    return list(filter(None, map(str.strip, ids) if are_texts else as_text(pd.Series(ids))))


def _is_run(genes: Any) -> bool:
    is_path = isinstance(genes, str | os.PathLike)
    return split_hdf5(genes) is not None if is_path else hasattr(genes, "cluster_of")


def _of_cluster(given: Any, cluster: str | int | None) -> GeneList:
    from mstknn.engine import run

    if cluster is None:
        raise InputError("Choose a cluster of the run by --cluster: its number, or a marker in it.")
    if isinstance(given, run.Run):
        return _members(given, cluster)
    if not isinstance(given, str | os.PathLike):
        raise InputError("--cluster needs a run: give the store that mstknn cluster wrote.")
    with run.open(given) as opened:
        return _members(opened, cluster)


def _members(run: "Run", cluster: str | int) -> GeneList:
    """The rows that are in a cluster, alone or as half of a pair, among all the run's rows."""
    if isinstance(cluster, numbers.Number) or str(cluster).isdecimal():
        given = int(cluster) if isinstance(cluster, str) else cluster
        label = whole_number("--cluster", given, 0, run.n_clusters - 1)
    else:
        label = int(run.labels[run.live_id(cluster)])
    numbering = run.nodes.numbering
    used = np.zeros(numbering.base_rows + numbering.markers, bool)
    for span in chunks(run.n_nodes, 32):
        left, right, op = numbering.recipes(ids_of(span)[run.labels[span] == label]).T
        used[left] = used[right[op >= 0]] = True

    names = run.names(np.arange(numbering.base_rows))
    ids, genes = run.store.texts("input/feature_ids"), run.store.texts("input/feature_genes")
    is_old = not ids and run.parameters["input"].get("annotation")  # It has only SYMBOL.probe.
    if is_old and 2 * sum("." in name for name in names) > len(names):
        genes, _, ids = map(list, zip(*(name.rpartition(".") for name in names), strict=True))
    annotation = None
    if any(genes):
        annotation = read_annotation(pd.DataFrame({"probe": ids, "symbol": genes}))
    ids = ids or names
    chosen = [ids[row] for row in np.flatnonzero(used[: numbering.base_rows])]
    return GeneList(f"cluster {label}", chosen, ids, annotation)
