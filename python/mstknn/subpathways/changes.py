"""One contrast: the log fold change of each measured gene, named as the pathways name it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, note
from mstknn.genes.matching import genes_of, id_kind
from mstknn.io import Annotation, read_results
from mstknn.io.knowledge.mirna import is_mirna
from mstknn.io.text.cells import as_text
from mstknn.stats.statistics import LEVEL, benjamini_hochberg, varies_within
from mstknn.study.covariates import confounding
from mstknn.study.loading import load_study
from mstknn.study.settings import Classes, Independence, Input, Reading, Subjects
from mstknn.study.study import Study
from mstknn.subpathways.graph import MetaPathway
from mstknn.subpathways.settings import LARGEST_LOG, PerturbSettings

_OF_TABLES = ("id_column", "header_row", "sheet", "where")
_ENOUGH_TO_RISE, _ENOUGH_TO_VARY = 20, 100  # Genes, before their spread says anything.
# With a standard deviation as wide as 1, 8% of all genes' fold changes are still this near to 0.
_NEAR_ZERO, _LEAST_SHARE_NEAR = 0.1, 0.01


@dataclass(frozen=True, kw_only=True)
class _Matrix(Independence, Classes, Input):
    """The options that load a matrix of two classes."""


@dataclass(frozen=True)
class Contrast:
    name: str
    genes: pd.DataFrame  # By sorted id: log2fc, change (0 unless differential) and symbol.
    rule: str  # What makes a gene differential.
    why_untested: str | None = None  # If nothing shows that the classes differ at all.
    # The rest is known only from a matrix.
    profiles: np.ndarray | None = None  # Genes by samples.
    labellings: np.ndarray | None = None  # Which samples are cases: in truth, then in each shuffle.
    left_out: Mapping[str, list[str]] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)  # Other columns that could explain it.

    def least_p(self) -> float:
        """The share of labellings that part the samples just as the classes do."""
        if self.labellings is None:
            return 0.0
        agrees = self.labellings == self.labellings[0]
        return float((agrees.all(axis=1) | ~agrees.any(axis=1)).mean())

    def counts(self) -> str:
        count = int(np.count_nonzero(self.genes["change"]))
        return f"{count:,} of {len(self.genes):,} measured genes are differential ({self.rule})"

    def doubts(self) -> list[str]:
        if (self.genes["change"] != 0).mean() > 0.5:
            crowded = "Most genes are differential, so little can stand out. Raise `min_fold`."
            return [*self.cautions, crowded]
        return self.cautions


def read_contrast(settings: PerturbSettings, graph: MetaPathway) -> Contrast:
    """From a table of fold changes or from a matrix. The annotation has been read."""
    if not settings.label and settings.samples is None and settings.case is None:
        name, rows = _given(settings)
        _check_complete(rows["log2fc"].dropna(), name)
        contrast, genes = _contrast(name, rows, settings, graph)
        if (genes["adjusted_p"][genes["change"] != 0] <= LEVEL).any():
            return contrast
        why = (
            f"no differential gene in {name} has an adjusted p of at most {LEVEL}, and in noise "
            "too, co-expressed genes change together. For a test, give the matrix with its "
            "`label`, or a table with adjusted p-values"
        )
        return replace(contrast, why_untested=why)

    study = _load(settings)
    control, case = (f"{study.outcome.name}={name}" for name in study.classes)
    name = f"{study.source} ({case} against {control})"
    contrast, genes = _contrast(name, _compared(study), settings, graph)
    (shuffles,) = study.design.shuffles(
        [study.outcome.values], settings.permutations, settings.seed
    )
    labellings = np.vstack([study.is_case, study.is_case[shuffles.indices]])
    profiles = _within_pairs(study)[:, genes["row"]].T
    return replace(
        contrast,
        profiles=profiles,
        labellings=labellings,
        left_out=study.left_out,
        cautions=confounding(study, settings),
    )


def _contrast(
    name: str, rows: pd.DataFrame, settings: PerturbSettings, graph: MetaPathway
) -> tuple[Contrast, pd.DataFrame]:
    """The contrast, and all that `rows` says of its genes."""
    min_fold, max_q = settings.min_fold, settings.max_q
    if unusable := int((~np.isfinite(rows["log2fc"])).sum()):
        note(f"Left out {counted(unusable, 'row')} of {name} without a finite fold change.")
    rows = rows[np.isfinite(rows["log2fc"])]
    if rows.empty or rows["log2fc"].abs().max() > LARGEST_LOG:
        raise InputError(f"{name} does not hold log2 fold changes. Check the column.")
    genes = by_node(rows, graph, settings.annotation)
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
    return Contrast(name, genes.reindex(columns=["log2fc", "change", "symbol"]), rule), genes


def by_node(rows: pd.DataFrame, graph: MetaPathway, annotation: Annotation | None) -> pd.DataFrame:
    """One row a gene, by sorted id: that of highest `mean`, or else the first by its own id."""
    is_gene = graph.nodes["kind"] == "gene"
    genes = graph.nodes["id"][is_gene].tolist()
    others = {id_.casefold(): id_ for id_ in graph.nodes["id"][~is_gene]}
    given = ids = as_text(rows.index)
    if (column := rows.get(id_kind(genes))) is not None and any(as_text(column)):
        ids, annotation = as_text(column), None  # The table names its genes as the pathways do.
    elif (column := rows.get("symbol")) is not None and any(as_text(column)):
        ids = as_text(column)
    direct = [id_.casefold() in others or is_mirna(id_) for id_ in given]
    rest = [id_ for id_, is_direct in zip(ids, direct, strict=True) if not is_direct]
    found = iter(genes_of(rest, annotation, genes, "the pathways") if rest else ())
    nodes = [
        (others.get(id_.casefold(), id_),) if is_direct else next(found)
        for id_, is_direct in zip(given, direct, strict=True)
    ]
    table = rows.reset_index(drop=True).assign(given=given, node=pd.Series(nodes, dtype=object))
    if "symbol" in table:
        table["symbol"] = table["symbol"].where(table["node"].map(len) == 1)
    table = table.explode("node").dropna(subset="node")
    order = ["node", "mean", "given", *table.columns.intersection(["log2fc"])]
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


def _given(settings: PerturbSettings) -> tuple[str, pd.DataFrame]:
    for name, default, _ in *Reading.options(), *Subjects.options():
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


def _load(settings: PerturbSettings) -> Study:
    if settings.subject and settings.max_q is not None:
        raise InputError(
            "`max_q` takes samples as independent, which under `subject` they are not. Leave it "
            "out: the shuffles of the classes test the result."
        )
    study = load_study(_Matrix.from_mapping(vars(settings) | {"expression": settings.data}))
    if why := study.why_circular(study.outcome.name):
        raise InputError(f"Nothing can be tested: {why}.")
    study.linear("A fold change")  # Refuses logs to an unknown base.
    return study.adjusted().varying()


def _compared(study: Study) -> pd.DataFrame:
    """The differences of the classes' means, with Welch's test."""
    from scipy.special import stdtr

    groups = study.X[study.is_case], study.X[~study.is_case]
    columns = {"log2fc": groups[0].mean(axis=0) - groups[1].mean(axis=0), "adjusted_p": np.nan}
    if min(map(len, groups)) > 1:
        errors = [group.var(axis=0, ddof=1) / len(group) + 1e-100 for group in groups]
        spread = sum(e**2 / (len(group) - 1) for e, group in zip(errors, groups, strict=True))
        t = np.abs(columns["log2fc"]) / np.sqrt(sum(errors))
        columns["adjusted_p"] = benjamini_hochberg(2 * stdtr(sum(errors) ** 2 / spread, -t))
    columns |= {"mean": study.levels, "row": np.arange(len(study.ids))}
    return pd.DataFrame(columns, pd.Index(study.ids))


def _within_pairs(study: Study) -> np.ndarray:
    """The values, less the mean of each subject that has both classes."""
    subjects = study.design.subjects
    if subjects is None:
        return study.X
    is_paired = varies_within(study.is_case, subjects)
    means = pd.DataFrame(study.X).groupby(subjects).transform("mean").to_numpy()
    return study.X - np.where(is_paired[:, None], means, study.X.mean(axis=0))
