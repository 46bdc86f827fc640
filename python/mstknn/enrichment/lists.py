"""What is tested: some chosen features, and all those that they were chosen from."""

import math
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
    if background is None and settings.published and not _is_ours(found):
        background = GENOME
    if _is_store(background):
        rows = _in_store(background)
        found = _against(found, list(rows.measured), is_matrix=False)
        found = replace(found, annotation=found.annotation or rows.annotation)
    elif _is_path(background) and os.fspath(background).lower() == GENOME:
        found = _against(found, None, is_matrix=True)
    elif background is not None:
        found = _against(found, *_background_ids(background, found))
    elif not found.measured:
        raise _background_needed(found)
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
        found = GeneList(Path(genes).name, read_ids(genes, **asdict(layout)), [])
        return replace(found, most_measured=None) if _is_our_table(genes, layout.sheet) else found
    if stated := [name for name, value in asdict(layout).items() if value not in (None, ())]:
        raise InputError(f"`{stated[0]}` is for a table of your own, in a file. Leave it out.")
    return found or GeneList("the list", _ids(genes), [])


def _against(found: GeneList, given: list[str] | None, is_matrix: bool) -> GeneList:
    """With the user's background, or None for the genome, as far as the list's own allows."""
    if given == []:
        raise InputError("The background is empty. List all the ids that were measured.")
    if found.measured:
        return replace(found, measured=_narrowed(found, given))
    if not _is_ours(found):
        return replace(found, measured=given or [])
    most = found.most_measured
    if given is None or (is_matrix if most is None else len(set(given)) > most):
        raise _background_needed(found)
    return replace(found, measured=given)


def _narrowed(found: GeneList, given: list[str] | None) -> list[str]:
    own = list(found.measured)
    allowed = set(map(str.casefold, own if given is None else given))
    kept = [id_ for id_ in own if id_.casefold() in allowed]
    if len(kept) <= 0.05 * min(len(own), len(allowed)):
        remedy = "Leave out `background`, since this list brings its own."
        raise mismatch("the background", given or (), f"that of {found.name}", own, remedy)
    if given is None or len(kept) < len(allowed):
        note(
            f"The background is the {counted(len(kept), 'row')} that {found.name} was chosen from. "
            "The rest of what you gave could never have been chosen."
        )
    return kept


def _is_ours(found: GeneList) -> bool:
    return bool(found.measured or found.chosen_with) or found.most_measured is None


def _is_our_table(path: Any, sheet: str | None) -> bool:
    """Whether it is a table of results that has left its folder, and so its background."""
    if extension(path) not in (".tsv", ".csv", ".xlsx"):
        return False
    headings = set(re.findall(r"\w+", read_text(path, sheet).partition("\n")[0]))
    return any(own <= headings for own in _OUR_HEADINGS)


def _background_needed(found: GeneList) -> InputError:
    if not _is_ours(found):
        return InputError(
            f"Say what {found.name} was chosen from: give as `background` the ids that passed your "
            "filters, or the expression matrix if there were none. If every gene was measured, "
            f'use `background="{GENOME}"`.'
        )
    most = found.most_measured
    rows = "rows" if most is None or most == math.inf else f"{most:,} rows"
    source = "the expression matrix" if most == math.inf else "a store or a list of those rows"
    return InputError(
        f"mstknn wrote {found.name}, which does not record the {rows} that it was chosen from. A "
        f"wider background gives false terms. Give {source} as `background`, or the result's own "
        "folder in its place. One of release 0.2.0 may have to be made again."
    )


def _background_ids(given: Any, found: GeneList) -> tuple[list[str], bool]:
    """Its ids, and whether they are those of a whole matrix, where that matters."""
    if isinstance(given, pd.DataFrame | Study) or type(given).__module__.startswith("anndata"):
        return row_ids(given), True
    if not _is_path(given):
        return _ids(given), False
    ids = read_ids(given, background=True)
    if found.most_measured is not None:
        return ids, False
    is_array = split_hdf5(given) is not None or extension(given) in (".h5ad", ".npy")
    return ids, is_array or read_table(given).cells.shape[1] > 2


def _ids(given: Any) -> list[str]:
    if isinstance(given, pd.DataFrame) or not np.iterable(given):
        raise InputError(f"Give genes as a list of ids or a file, not as {type(given).__name__}.")
    ids = list(given)
    are_texts = set(map(type, ids)) <= {str}
    return list(filter(None, map(str.strip, ids) if are_texts else as_text(pd.Series(ids))))


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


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
