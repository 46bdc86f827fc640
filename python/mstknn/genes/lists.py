"""Lists of genes that one analysis hands to another, with what they were chosen from.

Each file of ours carries all of that in comments below its ids, so it may leave its folder.
"""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from mstknn._support.folders import result_files
from mstknn._support.messages import InputError, counted, listing
from mstknn._support.paths import split_hdf5
from mstknn.io import Annotation, read_annotation
from mstknn.io.expression.matrix import given_id
from mstknn.io.expression.naming import readings
from mstknn.io.knowledge.genelists import read_ids
from mstknn.io.text.cells import unguarded
from mstknn.io.text.files import extension
from mstknn.io.text.lists import CHOSEN_WITH, list_text, read_list, recorded_texts
from mstknn.io.text.rows import chosen_rows
from mstknn.io.text.tables import read_table

FEATURES, MEASURED, HITS = "features.txt", "measured.txt", "hits.tsv"
FINGERPRINTS = "fingerprints"
_ATTRIBUTE, _CHOSEN_FROM = "gene_lists", "chosen from"
_COLUMNS = ("probe", "symbol", "entrez")

Records = Callable[[str], list[str] | None]


@dataclass(frozen=True, repr=False)
class GeneList:
    """Some rows of a matrix, by id, and all the rows that they were chosen from."""

    name: str  # As a sentence would have it: "the signature".
    features: Sequence[str]
    measured: Sequence[str]  # Empty if that is not known.
    annotation: Annotation | None = None
    cautions: Sequence[str] = ()  # Sentences that every later result repeats.
    chosen_with: Sequence[str] = ()  # The samples that had a part in choosing it.
    marker: str | None = None
    scale: str | None = None  # "logs" or "linear": the values that a screen's pairs were made of.
    fingerprints: Sequence[str] = ()  # By which the samples of `chosen_with` are known again.

    def choosers(self) -> dict[str, list[str]]:
        """The record of the samples that chose it, as a study gives and takes that."""
        return {CHOSEN_WITH: list(self.chosen_with), FINGERPRINTS: list(self.fingerprints)}

    def text(self) -> str:
        """As a file that `features`, `enrich` and `own_list` read."""
        records = self._records()
        first = {CHOSEN_WITH: records.pop(CHOSEN_WITH)}
        return list_text(self.features, first) + list_text((), records)

    def _records(self) -> dict[str, list[str]]:
        records = {"marker": [self.marker] if self.marker else [], "cautions": list(self.cautions)}
        records |= {"scale": [self.scale] if self.scale else [], _CHOSEN_FROM: list(self.measured)}
        records[FINGERPRINTS] = list(self.fingerprints)
        if self.annotation is not None:
            records |= _annotation_records(self.annotation, self.measured)
        return {CHOSEN_WITH: list(self.chosen_with)} | {k: v for k, v in records.items() if v}

    def __repr__(self) -> str:
        return f"<GeneList of {self.name}: {len(self.features):,} of {len(self.measured):,}>"


class NamesGenes(ABC):
    """The base of results that `enrich` and `integrate` take."""

    @abstractmethod
    def gene_lists(self) -> Sequence[GeneList]:
        """The result's one list of genes, or a list for each marker."""

    def gene_list(self, marker: str | None = None) -> GeneList:
        """The chosen features with what they were chosen from. `marker` picks one of several."""
        return _of_marker(self.gene_lists(), marker, "The result")


def list_files(lists: Sequence[GeneList]) -> list[tuple[str, str, str]]:
    """The name, text and caption of each file in which a result folder carries its lists.

    The names match "features.txt", "features-*.txt" and "measured.txt".
    """
    whole = lists[0] if len(lists) == 1 else _union(lists)
    files = [(FEATURES, whole.text(), "The chosen rows, as a list for `features` or for enrich.")]
    for place, one in enumerate(lists if len(lists) > 1 else (), 1):
        word = re.sub(r"[^a-z0-9]+", "-", str(one.marker).lower())[:40]
        name = f"features-{place}-{word}".strip("-")
        files.append((f"{name}.txt", one.text(), f"The same for {one.marker} alone."))
    measured = list_text(whole.measured, {CHOSEN_WITH: []})
    return [*files, (MEASURED, measured, "All the rows that they were chosen from.")]


def attach_lists(hits: pd.DataFrame, lists: Sequence[GeneList]) -> None:
    """Let a table of hits carry its lists. They are one text, which pandas copies for nothing."""
    records = [one._records() | {"features": list(one.features)} for one in lists]
    hits.attrs[_ATTRIBUTE] = json.dumps(records)


def attached_lists(hits: pd.DataFrame) -> list[GeneList]:
    """What `attach_lists` gave a table, if anything."""
    records = json.loads(hits.attrs.get(_ATTRIBUTE, "[]"))
    return [_from_records("the screen", one["features"], one.get) for one in records]


def own_list(source: Any, marker: str | None = None, where: Sequence[str] = ()) -> GeneList | None:
    """The list of a result, a screen's table, a result folder, a file in one, or a list of ours.

    None for anything else. A table of hits that was cut down gives the rows that it still has, and
    `where` cuts down a folder's.
    """
    if isinstance(source, GeneList):
        return _of_marker([source], marker, source.name)
    if isinstance(source, NamesGenes):
        return source.gene_list(marker)
    if isinstance(source, pd.DataFrame) and (lists := attached_lists(source)):
        return _of_hits(source, lists, marker, "The screen")
    if not isinstance(source, str | os.PathLike) or split_hdf5(source):
        return None
    path = Path(source).expanduser().resolve()
    if path.is_dir():
        return _of_folder(path, marker)
    if path.name in (files := result_files(path.parent)) and FEATURES in files:
        return _of_result_file(path, files, marker, where)
    if extension(path) in (".h5ad", ".npy") or not recorded_texts(path, _CHOSEN_FROM):
        return None
    return _of_marker([_of_file(path, path.name)], marker, path.name)


def _of_folder(folder: Path, marker: str | None) -> GeneList:
    files = result_files(folder)
    if FEATURES not in files:
        raise InputError(
            f"{folder} holds no result that names genes. Give the folder of a signature, screen or "
            "report, or a file of genes."
        )
    return _of_marker(_lists_in(files), marker, folder.name)


def _of_result_file(
    path: Path, files: Mapping[str, Path], marker: str | None, where: Sequence[str] = ()
) -> GeneList:
    folder = path.parent
    if path.name == HITS:
        table = chosen_rows(read_table(path), 0, where) if where else read_table(path)
        return _of_hits(table.cells, _lists_in(files), marker, folder.name)
    if not path.name.endswith((".txt", ".tsv")) or (path.name == FEATURES and marker is not None):
        return _of_folder(folder, marker)
    if path.suffix == ".txt":
        return _of_marker([_of_file(path, folder.name)], marker, path.name)
    found = _of_marker([_of_file(files[FEATURES], folder.name)], marker, path.name)
    cells = read_table(path).cells
    if "feature" in cells:
        names = cells["feature"].tolist()
    elif "left" in cells and "right" in cells:
        names = cells[["left", "right"]].to_numpy().ravel().tolist()
    else:
        names = read_ids(path, background=True)
    return replace(found, features=_ids_of(map(unguarded, filter(None, names)), found.measured))


def _lists_in(files: Mapping[str, Path]) -> list[GeneList]:
    paths = [path for name, path in files.items() if name.startswith("features-")]
    paths = [path for path in paths if path.suffix == ".txt"] or [files[FEATURES]]
    return [_of_file(path, path.parent.name) for path in paths]


def _of_file(path: Path, name: str) -> GeneList:
    return _from_records(name, read_list(path), partial(recorded_texts, path))


def _from_records(name: str, features: Sequence[str], get: Records) -> GeneList:
    annotation, columns = None, {column: get(f"annotation {column}") for column in _COLUMNS}
    if len({len(cells or ()) for cells in columns.values()}) > 1:
        raise InputError(f"The comments that end the list of {name} are damaged. Write it again.")
    if columns["probe"]:
        annotation = replace(read_annotation(pd.DataFrame(columns)), source="its annotation")
    marker = next(iter(get("marker") or ()), None)
    return GeneList(
        f"{name} ({marker})" if marker else name,
        features,
        get(_CHOSEN_FROM) or [],
        annotation,
        get("cautions") or [],
        get(CHOSEN_WITH) or [],
        marker,
        next(iter(get("scale") or ()), None),
        get(FINGERPRINTS) or [],
    )


def _of_hits(
    hits: pd.DataFrame, lists: Sequence[GeneList], marker: str | None, source: str
) -> GeneList:
    """The rows that one marker's hits are made of."""
    if absent := [name for name in ("name", "marker", "left", "right") if name not in hits]:
        raise InputError(f"The table of hits lacks {listing(absent)}. Keep all its columns.")
    cells = hits[["marker", "name", "left", "right"]].astype(object).fillna("").astype(str)
    cells, known = cells.map(unguarded), {one.marker: one for one in lists}
    present = [replace(known.get(name, lists[0]), marker=name) for name in cells["marker"].unique()]
    found = _of_marker(present, marker, source)
    is_chosen = (cells["marker"] == found.marker).to_numpy()
    flags = hits["significant"][is_chosen] if "significant" in hits else [False]
    if all(str(flag).lower() == "true" for flag in flags):
        found = replace(found, cautions=[])
    parts = ((left, right) if left else (name,) for _, name, left, right in cells[is_chosen].values)
    return replace(found, features=_ids_of(chain.from_iterable(parts), found.measured))


def _ids_of(names: Iterable[str], measured: Iterable[str]) -> list[str]:
    """The distinct ids of rows that a table shows as SYMBOL.id."""
    known = set(measured)

    def id_of(name: str) -> str:
        candidates = (name, *(id_ for _, id_ in readings(name)))
        return next((id_ for id_ in candidates if id_ in known), name)

    return list(dict.fromkeys(map(id_of, names)))


def _of_marker(lists: Sequence[GeneList], marker: str | None, source: str) -> GeneList:
    """The list of that marker, in any letter case. An only list needs no marker."""
    if not lists:
        raise InputError(f"{source} has no hits, so there are no genes to take from it.")
    if marker is None and len(lists) == 1:
        return lists[0]
    markers = [one.marker or "" for one in lists]
    for spelled in (str, str.casefold):
        if marker is not None and spelled(marker) in (known := list(map(spelled, markers))):
            return lists[known.index(spelled(marker))]
    if not any(markers):
        raise InputError(f"{source} has no list for a marker of its own. Leave out `marker`.")
    problem = "a list for each marker" if marker is None else f"no list for {marker!r}"
    raise InputError(
        f"{source} has {problem}. Choose one of its {counted(len(markers), 'marker')} with "
        f"`marker`: {listing(markers, 30)}."
    )


def _union(lists: Sequence[GeneList]) -> GeneList:
    return GeneList(
        "the hits",
        _distinct(one.features for one in lists),
        _distinct(one.measured for one in lists),
        lists[0].annotation,
        _distinct(one.cautions for one in lists),
        _distinct(one.chosen_with for one in lists),
        scale=lists[0].scale,
        fingerprints=_distinct(one.fingerprints for one in lists),
    )


def _distinct(groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(groups)))


def _annotation_records(annotation: Annotation, ids: Sequence[str]) -> dict[str, list[str]]:
    """The rows of an annotation that translate these ids, by probe or else by gene."""
    wanted = {name.casefold() for id_ in ids for name in (id_, given_id(id_))}
    columns = (annotation.table[name].tolist() for name in (*_COLUMNS, "control"))
    rows = [
        (probe, "", "") if control else (probe, " /// ".join(symbols), " /// ".join(entrez))
        for probe, symbols, entrez, control in zip(*columns, strict=True)
        if not wanted.isdisjoint(map(str.casefold, (probe, *symbols, *entrez)))
    ]
    return {f"annotation {name}": [row[i] for row in rows] for i, name in enumerate(_COLUMNS)}
