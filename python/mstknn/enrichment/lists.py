"""What is tested: some chosen features, and all those that they were chosen from."""

import os
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, mismatch, note
from mstknn._support.paths import split_hdf5
from mstknn.enrichment.settings import GENOME, EnrichSettings, ListLayout
from mstknn.genes.lists import HITS, GeneList, own_list
from mstknn.io import read_annotation
from mstknn.io.knowledge.genelists import read_ids, row_ids
from mstknn.io.text.cells import as_text
from mstknn.io.text.files import extension, read_text
from mstknn.io.text.tables import read_table
from mstknn.study.study import Study

_OUR_HEADINGS = (
    {"name", "marker", "p_family"},  # Hits.
    {"feature", "name", "frequency"},  # A signature.
    {"name", "above", "row_frequency"},  # A signature of pairs.
    {"node", "name", "cluster"},  # An export.
)


def list_to_test(settings: EnrichSettings) -> GeneList:
    """The list with its background. An empty background stands for the genome."""
    found, background = _chosen(settings), settings.background
    if not found.measured and _is_our_table(settings) and _may_be_wider(background):
        raise InputError(
            f"mstknn wrote {found.name}, which does not record the rows that it was chosen from. A "
            "wider background gives false terms. Give a store or a list of those rows as "
            "`background`, or the result's own folder in its place."
        )
    if background is None and not found.measured:
        if not settings.published:
            raise InputError(
                f"Say what {found.name} was chosen from: give as `background` the ids that passed "
                "your filters, or the expression matrix if there were none. If every gene was "
                f'measured, use `background="{GENOME}"`.'
            )
    elif _is_store(background):
        rows = _in_store(background)
        found = _against(found, list(rows.measured))
        found = replace(found, annotation=found.annotation or rows.annotation)
    elif background is not None:
        found = _against(found, None if _is_genome(background) else _background_ids(background))
    if settings.annotation is None:
        return found
    return replace(found, annotation=read_annotation(settings.annotation))


def _chosen(settings: EnrichSettings) -> GeneList:
    genes, layout = settings.genes, settings.part(ListLayout)
    found: GeneList | None
    asked = [name for name in ("cluster", "module") if getattr(settings, name) is not None]
    if asked and not _is_path(genes):
        raise InputError(f"`{asked[0]}` needs a run: give the store that mstknn cluster wrote.")
    if len(asked) == 1:
        found = _in_store(genes, settings.cluster, settings.module)
    elif asked or _is_store(genes):
        raise InputError(
            "Choose one `module` or `cluster` of the run, by number or by a node in it."
        )
    else:
        found = own_list(genes, settings.marker, layout.where or ())
        if found and _is_path(genes) and Path(genes).name == HITS:
            layout = replace(layout, where=())
    if settings.marker is not None and (found is None or found.marker is None):
        raise InputError("`marker` picks among the lists of a screen or report. Leave it out.")
    if found is None and _is_path(genes):
        return GeneList(Path(genes).name, read_ids(genes, **asdict(layout)), [])
    if stated := [name for name, value in asdict(layout).items() if value not in (None, ())]:
        raise InputError(f"`{stated[0]}` is for a table of your own, in a file. Leave it out.")
    return found or GeneList("the list", _ids(genes), [])


def _against(found: GeneList, given: list[str] | None) -> GeneList:
    """With the user's background, or None for the genome. It can only narrow the list's own."""
    if given == []:
        raise InputError("The background is empty. List all the ids that were measured.")
    if not found.measured:
        return replace(found, measured=given or [])
    allowed = set(map(str.casefold, given or found.measured))
    kept = [id_ for id_ in found.measured if id_.casefold() in allowed]
    if len(kept) <= 0.05 * min(len(found.measured), len(allowed)):
        remedy = "Leave out `background`, since this list brings its own."
        other = f"that of {found.name}"
        raise mismatch("the background", given or (), other, found.measured, remedy)
    if given is None or len(kept) < len(allowed):
        note(
            f"The background is the {counted(len(kept), 'row')} that {found.name} was chosen from. "
            "The rest of what you gave could never have been chosen."
        )
    return replace(found, measured=kept)


def _is_our_table(settings: EnrichSettings) -> bool:
    """Whether the list is a table of results that has left its folder, and so its background."""
    if not _is_path(settings.genes) or extension(settings.genes) not in (".tsv", ".csv", ".xlsx"):
        return False
    first_line = read_text(settings.genes, settings.sheet).partition("\n")[0]
    return any(headings <= set(re.findall(r"\w+", first_line)) for headings in _OUR_HEADINGS)


def _may_be_wider(background: Any) -> bool:
    """Whether it is the genome or a whole matrix, which may hold rows that were filtered out."""
    if background is None or _is_genome(background) or _is_matrix(background):
        return True
    if not _is_path(background) or _is_store(background):
        return False
    is_array = split_hdf5(background) is not None or extension(background) in (".h5ad", ".npy")
    return is_array or read_table(background).cells.shape[1] > 2


def _background_ids(given: Any) -> list[str]:
    if _is_matrix(given):
        return row_ids(given)
    return read_ids(given, background=True) if _is_path(given) else _ids(given)


def _ids(given: Any) -> list[str]:
    if isinstance(given, pd.DataFrame) or not np.iterable(given):
        raise InputError(f"Give genes as a list of ids or a file, not as {type(given).__name__}.")
    ids = list(given)
    are_texts = set(map(type, ids)) <= {str}
    return list(filter(None, map(str.strip, ids) if are_texts else as_text(pd.Series(ids))))


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _is_genome(given: Any) -> bool:
    return _is_path(given) and os.fspath(given).lower() == GENOME


def _is_matrix(given: Any) -> bool:
    return isinstance(given, pd.DataFrame | Study) or type(given).__module__.startswith("anndata")


def _is_store(given: Any) -> bool:
    if not _is_path(given) or (isinstance(given, str | Path) and not split_hdf5(given)):
        return False
    from mstknn.clustering.run import is_store  # Most lists need no HDF5, which loads slowly.

    return is_store(given)


def _in_store(
    given: Any, cluster: str | int | None = None, module: str | int | None = None
) -> GeneList:
    """The rows that a cluster or a module is made of, among all the run's rows."""
    from mstknn.clustering.run import opened

    with opened(given) as run:
        ids = run.row_ids
        if module is not None:
            number, rows = run.module_number(module), run.module_rows()
            chosen = [ids[row] for row in rows["row"][rows["module"] == number]]
            return GeneList(f"module {number}", chosen, ids, run.annotation)
        if cluster is None:
            return GeneList("the run", ids, ids, run.annotation)
        number = run.cluster_number(cluster)
        chosen = [ids[row] for row in run.rows_in(run.members(number))]
        return GeneList(f"cluster {number}", chosen, ids, run.annotation)
