"""One contrast: the log fold change of each measured gene, named as the pathways name it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, note
from mstknn.genes.matching import genes_of, id_kind
from mstknn.io import Annotation, read_results
from mstknn.io.knowledge.mirna import is_mirna
from mstknn.io.text.cells import as_text
from mstknn.stats.statistics import benjamini_hochberg
from mstknn.study.cohort import Cohort, read_cohort
from mstknn.study.logs import not_logged
from mstknn.study.settings import CohortSettings, Reading
from mstknn.subpathways.graph import MetaPathway
from mstknn.subpathways.settings import LARGEST_LOG, ContrastSettings

_OF_TABLES = ("id_column", "header_row", "sheet", "where")
_ENOUGH_TO_RISE, _ENOUGH_TO_VARY = 20, 100  # Genes, before their spread says anything.
# With a standard deviation as wide as 1, 8% of all genes' fold changes are still this near to 0.
_NEAR_ZERO, _LEAST_SHARE_NEAR = 0.1, 0.01


@dataclass(frozen=True)
class Contrast:
    name: str
    genes: pd.DataFrame  # By sorted id: log2fc, change (0 unless differential) and symbol.
    rule: str  # What makes a gene differential.

    def counts(self) -> str:
        count = int(np.count_nonzero(self.genes["change"]))
        return f"{count:,} of {len(self.genes):,} measured genes are differential ({self.rule})"

    def doubts(self) -> list[str]:
        if (self.genes["change"] != 0).mean() > 0.5:
            return ["Most genes are differential, so little can stand out. Raise `min_fold`."]
        return []


def read_contrast(settings: ContrastSettings, graph: MetaPathway) -> Contrast:
    """From a table of fold changes or from a matrix. The annotation has been read."""
    annotation, min_fold, max_q = settings.annotation, settings.min_fold, settings.max_q
    if settings.label or settings.samples is not None or settings.case is not None:
        given = vars(settings) | {"expression": settings.data}
        matrix = CohortSettings(**{n: given[n] for n, *_ in CohortSettings.options() if n in given})
        name, rows = _compared(read_cohort(matrix, expects_logs=False))
    else:
        name, rows = _given(settings)
        _check_complete(rows["log2fc"].dropna(), name)

    if unusable := int((~np.isfinite(rows["log2fc"])).sum()):
        note(f"Left out {counted(unusable, 'row')} of {name} without a finite fold change.")
    rows = rows[np.isfinite(rows["log2fc"])]
    if rows.empty or rows["log2fc"].abs().max() > LARGEST_LOG:
        raise InputError(f"{name} does not hold log2 fold changes. Check the column.")
    genes = by_node(rows, graph, annotation)
    differential = genes["log2fc"].abs() >= min_fold
    if max_q is not None:
        if genes["adjusted_p"].isna().all():
            raise InputError(f"`max_q` needs adjusted p-values, and {name} has none.")
        differential &= genes["adjusted_p"] <= max_q
    genes["change"] = genes["log2fc"].where(differential, 0.0)
    if not genes["change"].any():
        raise InputError(
            f"No gene of {name} is differential; the largest |log2 fold change| is "
            f"{genes['log2fc'].abs().max():.2g}. Lower `min_fold`, or raise `max_q`."
        )
    rule = f"|log2 fold change| at least {min_fold:g}"
    rule += "" if max_q is None else f", adjusted p at most {max_q:g}"
    return Contrast(name, genes.reindex(columns=["log2fc", "change", "symbol"]), rule)


def by_node(rows: pd.DataFrame, graph: MetaPathway, annotation: Annotation | None) -> pd.DataFrame:
    """One row a gene, by sorted id: that of highest `mean`, or else the first by its own id."""
    is_gene = graph.nodes["kind"] == "gene"
    genes = graph.nodes["id"][is_gene].tolist()
    others = {id_.casefold(): id_ for id_ in graph.nodes["id"][~is_gene]}
    own = ids = as_text(rows.index)
    if (column := rows.get(id_kind(genes))) is not None and any(as_text(column)):
        ids, annotation = as_text(column), None  # The table names its genes as the pathways do.
    elif (column := rows.get("symbol")) is not None and any(as_text(column)):
        ids = as_text(column)
    direct = [id_.casefold() in others or is_mirna(id_) for id_ in own]
    rest = [id_ for id_, is_direct in zip(ids, direct, strict=True) if not is_direct]
    found = iter(genes_of(rest, annotation, genes, "the pathways") if rest else ())
    nodes = [
        (others.get(id_.casefold(), id_),) if is_direct else next(found)
        for id_, is_direct in zip(own, direct, strict=True)
    ]
    table = rows.reset_index(drop=True).assign(own=own, node=pd.Series(nodes, dtype=object))
    if "symbol" in table:
        table["symbol"] = table["symbol"].where(table["node"].map(len) == 1)
    table = table.explode("node").dropna(subset="node")
    order = ["node", "mean", "own", *table.columns.intersection(["log2fc"])]
    table = table.sort_values(order, ascending=[key != "mean" for key in order])
    return table.drop_duplicates("node").set_index("node")


def _check_complete(changes: pd.Series, name: str) -> None:
    """Shuffles stand for chance only if they draw on the log fold changes of all genes."""
    if len(changes) >= _ENOUGH_TO_RISE and (changes > 0).all():
        raise InputError(
            f"Every fold change in {name} is positive. If they are ratios, take their log2. If "
            "only the raised genes are listed, list every measured gene."
        )
    if len(changes) >= _ENOUGH_TO_VARY and (changes.abs() < _NEAR_ZERO).mean() < _LEAST_SHARE_NEAR:
        raise InputError(
            f"Almost no gene in {name} is unchanged, as if only the significant ones were listed. "
            "Give every measured gene, since chance is judged against them all. `min_fold` and "
            "`max_q` then choose the differential ones."
        )


def _given(settings: ContrastSettings) -> tuple[str, pd.DataFrame]:
    for name, default, _ in Reading.options():
        value = getattr(settings, name)
        is_given = type(value) is not type(default) or value != default
        if is_given and name not in (*_OF_TABLES, "annotation"):
            raise InputError(f"`{name}` is for a matrix. Give `samples`, `label` and `case`.")
    data, options = settings.data, {name: getattr(settings, name) for name in _OF_TABLES}
    if isinstance(data, Mapping | pd.Series):
        data = pd.Series(data).rename("log2fc").rename_axis("id").reset_index()
    is_file = isinstance(data, str | os.PathLike)
    if not is_file and not isinstance(data, pd.DataFrame):
        raise InputError(
            "Fold changes are a path, DataFrame, Series or dict. A matrix needs `label`."
        )
    try:
        results = read_results(data, **options)
    except InputError as error:
        if "no column of log2" not in str(error):
            raise
        raise InputError(f"{error} For a matrix, give `samples`, `label` and `case`.") from error
    name = Path(data).name if is_file else "the fold changes"
    return f"{name} ({', '.join(settings.where)})" if settings.where else name, results


def _compared(cohort: Cohort) -> tuple[str, pd.DataFrame]:
    """The differences of the classes' means, with Welch's test."""
    from scipy.special import stdtr

    if not cohort.is_logged:
        raise not_logged(cohort, "Fold changes need logs")
    groups: Sequence[np.ndarray] = cohort.X[cohort.is_case], cohort.X[~cohort.is_case]
    columns = {"log2fc": groups[0].mean(axis=0) - groups[1].mean(axis=0), "adjusted_p": np.nan}
    if min(map(len, groups)) > 1:
        errors = [group.var(axis=0, ddof=1) / len(group) + 1e-100 for group in groups]
        spread = sum(e**2 / (len(group) - 1) for e, group in zip(errors, groups, strict=True))
        t = np.abs(columns["log2fc"]) / np.sqrt(sum(errors))
        columns["adjusted_p"] = benjamini_hochberg(2 * stdtr(sum(errors) ** 2 / spread, -t))
    table = pd.DataFrame({**columns, "mean": cohort.X.mean(axis=0)}, pd.Index(cohort.ids))
    return f"{cohort.source} ({cohort.classes[1]} against {cohort.classes[0]})", table
