"""A study as a store keeps it: datasets under input/, and entries of the attribute `parameters`.

Stores get passed around, so of the sample table they hold only what the run used: the markers,
survival, the columns that it adjusted for, and a number for each subject in place of its id. Of
other columns they keep only correlations.
"""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import h5py
import numpy as np
import pandas as pd

from mstknn.engine.store.checksums import StoredArray
from mstknn.genes.matching import describe
from mstknn.io.expression.matrix import given_id
from mstknn.io.expression.rows import as_rows
from mstknn.io.knowledge.annotation import Annotation, read_annotation
from mstknn.io.text.cells import as_text
from mstknn.study.covariates import associations
from mstknn.study.origin import Origin
from mstknn.study.study import Study

_GENE_SEPARATOR = " /// "
_FIRST_ORIGIN = ("samples", "chosen_with", "profiles")  # Release 0.3.0 stops at any other key.


def study_arrays(study: Study) -> dict[str, np.ndarray]:
    """The datasets by their names, all but the matrix."""
    arrays = {
        "markers": np.ascontiguousarray(study.markers.to_numpy(float).T),
        "marker_names": _strings(study.markers.columns),
        "sample_ids": _strings(study.sample_ids),
    }
    if study.survival is not None:
        arrays["survival"] = study.survival[["time", "event"]].to_numpy(float).T
    if study.feature_names is None:
        arrays["source_rows"] = study.input_rows()
    else:
        arrays["feature_names"] = _strings(study.feature_names)
    if study.feature_ids is not None and study.feature_genes is not None:
        arrays["feature_ids"] = _strings(study.feature_ids)
        arrays["feature_genes"] = _strings(list(map(_GENE_SEPARATOR.join, study.feature_genes)))
        entrez = [row.entrez for row in describe(study.feature_ids, study.annotation)]
        if any(entrez):
            arrays["feature_entrez"] = _strings(map(_GENE_SEPARATOR.join, entrez))
    for place, name in enumerate(_covariate_names(study.settings)):
        column = study.samples[name]
        is_number = column.dtype.kind in "fiu"
        arrays[f"covariates/{place}"] = (
            column.to_numpy(float) if is_number else _strings(as_text(column))
        )
    if study.design.subjects is not None:
        arrays["subjects"] = study.design.subjects.astype(np.int32)
    return {f"input/{name}": array for name, array in arrays.items()}


def study_parameters(study: Study) -> dict[str, Any]:
    origin = asdict(study.origin)
    first = {key: origin.pop(key) for key in _FIRST_ORIGIN}
    return {
        "source": study.source,
        "input": study.settings,
        "origin": first,
        "independence": origin,
        "left_out": study.left_out,
        "associations": {
            name: associations(marker, _beside(study, str(name)), name_classes=False)
            for name, marker in study.markers.items()
        },
    }


def stored_study(arrays: Mapping[str, StoredArray], parameters: dict[str, Any], file: str) -> Study:
    """The study of a store of any release. Its matrix is read as it is needed."""

    def read(name: str) -> Any:
        return arrays[f"input/{name}"][:] if f"input/{name}" in arrays else None

    def texts(name: str) -> list[str] | None:
        return None if (strings := read(name)) is None else strings.tolist()

    settings, index = parameters["input"], pd.Index(read("sample_ids"))
    markers = pd.DataFrame(read("markers").T, index, pd.Index(read("marker_names")))
    samples = markers.copy()
    for place, name in enumerate(_covariate_names(settings)):
        samples[name] = read(f"covariates/{place}")
    subjects, subject = read("subjects"), settings.get("design", {}).get("subject")
    if subjects is not None and subject not in samples:  # As a covariate it must stay classes.
        samples[subject] = subjects.astype(float)
    survival = None
    if (times := read("survival")) is not None:
        survival = pd.DataFrame({"time": times[0], "event": times[1].astype(int)}, index)

    names, ids, genes = texts("feature_names"), texts("feature_ids"), texts("feature_genes")
    if names and not ids and settings.get("annotation"):
        ids, genes = _split_names(names)
    symbols = [tuple(filter(None, text.split(_GENE_SEPARATOR))) for text in genes or ()]
    annotation = None
    if ids and genes and any(genes):
        annotation = _annotation(ids, genes, texts("feature_entrez"), file)
    return Study(
        as_rows(arrays["input/matrix"]),
        samples,
        sample_ids=list(index),
        feature_names=names,
        feature_ids=ids or names,
        feature_genes=symbols or None,
        source_rows=read("source_rows"),
        annotation=annotation,
        markers=markers,
        survival=survival,
        source=parameters["source"],
        settings=settings,
        origin=Origin(**parameters.get("origin", {}), **parameters.get("independence", {})),
        left_out=parameters.get("left_out", {}),
    )


def _strings(texts: Any) -> np.ndarray:
    return np.array(list(texts), h5py.string_dtype())


def _covariate_names(settings: Mapping[str, Any]) -> list[str]:
    """Those of `adjust`, and then that of `cohort`."""
    design = settings.get("design", {})
    return [name for name in (*design.get("adjust", ()), design.get("cohort")) if name]


def _beside(study: Study, marker: str) -> pd.DataFrame:
    """The sample table with a marker as a column, and without those that it was made from."""
    survival = study.settings.get("survival") or {}
    parts = [survival["time"], survival["event"]] if marker == survival.get("marker") else []
    if marker not in study.samples:  # Such as subtype=Basal.
        parts += [column for column in study.samples if marker.startswith(f"{column}=")]
    return study.samples.drop(columns=parts).assign(**{marker: study.markers[marker]})


def _split_names(names: list[str]) -> tuple[list[str] | None, list[str] | None]:
    """The ids and symbols in the names SYMBOL.id, which are all that release 0.1 kept."""
    parts = [name.rpartition(".") for name in names]
    ids = [id_ for _, _, id_ in parts]
    if len(set(ids)) < len(ids):
        return None, None
    return ids, [symbol for symbol, _, _ in parts]


def _annotation(
    ids: list[str], genes: list[str], entrez: list[str] | None, source: str
) -> Annotation:
    table = pd.DataFrame({"probe": list(map(given_id, ids)), "symbol": genes})
    if entrez:
        table["entrez"] = entrez
    return replace(read_annotation(table), source=source)
