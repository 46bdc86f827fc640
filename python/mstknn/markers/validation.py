"""Chosen pairs in a second cohort."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn._analysis.cohort import two_classes
from mstknn._analysis.result import Result
from mstknn._support.errors import InputError
from mstknn._support.notes import counted, each_note_once, mismatch, note
from mstknn._support.settings import called_with, takes
from mstknn.engine.nodes.names import SYMBOLS
from mstknn.engine.nodes.ratios import check_ratios
from mstknn.engine.nodes.source import OPERATORS
from mstknn.io import Dataset, as_rows
from mstknn.io.expression.dataset import Opened, load_dataset, open_input
from mstknn.io.expression.rows import ChosenRows
from mstknn.io.settings import LoadSettings
from mstknn.io.text.tables import find_name
from mstknn.markers.matching import RowFinder, has_gene, read_pairs
from mstknn.markers.screening import circular
from mstknn.markers.screening.outcome import Outcome
from mstknn.markers.selection.select import select
from mstknn.markers.settings import SelectSettings, ValidateSettings
from mstknn.markers.strata import values_of
from mstknn.pages.page import Caution, Report
from mstknn.stats import statistics
from mstknn.stats.samples import shared_samples
from mstknn.stats.statistics import LEVEL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIGNATURE_SECONDS = 10  # For the solver, which would otherwise take most of a validation's time.


@dataclass(frozen=True)
class Validation(Result):
    """Pairs that were chosen elsewhere, measured and tested in another cohort.

    Attributes
    ----------
    pairs : DataFrame
        Those that could be measured, best first. It is also `table`.
    values : DataFrame
        The same pairs by samples.
    marker : Series
        What they were tested against.
    classes : list of str or None
        What the marker's 0 and 1 stand for.
    absent : list of str
        The pairs that this cohort cannot measure.
    withheld : str or None
        Why there are no p-values, if so.
    independent : bool
        Whether other samples are known, or declared, to have chosen the pairs.
    signature : str or None
        The cohort's own feature-set signature in words, or why it has none.
    settings
        The options of the call.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> inputs = study.expression, study.samples
    >>> mstknn.markers.validate(["G001/G002", "G001/TTN"], *inputs, marker="severity").absent
    ['G001/TTN']
    """

    pairs: pd.DataFrame
    values: pd.DataFrame
    marker: pd.Series
    classes: list[str] | None
    absent: list[str]
    withheld: str | None
    independent: bool
    signature: str | None
    settings: ValidateSettings

    @property
    def table(self) -> pd.DataFrame:
        """The pairs."""
        return self.pairs

    def findings(self) -> list[str | Caution]:
        """What was confirmed, verdict first."""
        from mstknn.markers.reporting.validation import findings

        return list(findings(self))

    def report(self) -> Report:
        """The findings with their table and figure."""
        from mstknn.markers.reporting.validation import validation_report

        return validation_report(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the best pair against the marker."""
        from mstknn.markers.reporting.validation import draw_pair
        from mstknn.pages.figures import plotted

        return plotted(lambda axes: draw_pair(axes, self, 0), ax)


@takes(ValidateSettings)
def validate(settings: ValidateSettings) -> Validation:
    """Test pairs that were chosen elsewhere against a marker of this cohort.

    Returns
    -------
    Validation

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=40, samples=80)
    >>> inputs = study.expression, study.samples.assign(cohort=["old", "new"] * 40)
    >>> hits = mstknn.screen(*inputs, markers="severity", where="cohort=old")
    >>> found = mstknn.markers.validate(hits, *inputs, marker="severity", where="cohort=new")
    >>> list(found.table["confirmed"][:3])
    [np.True_, np.True_, np.True_]
    """
    independent, reverse = settings.independent, settings.reverse
    wanted = str(settings.marker or settings.label)
    chosen, chosen_with = read_pairs(settings.pairs, settings.of, wanted)
    chosen = chosen.head(settings.best)
    with each_note_once():
        opened = open_input(
            settings.expression,
            settings.samples,
            transpose=settings.transpose,
            annotation=settings.annotation,
        )
        dataset, outcome, classes = _cohort(opened, settings)
        finder = RowFinder(dataset)
        chosen, found = _find(chosen, dataset, finder)
        table, values, recipes = _measure(chosen, found, dataset, outcome)

        withheld = circular.why_derived(outcome.name, ())
        shared = shared_samples(chosen_with or (), dataset.sample_ids)
        if shared and not independent:
            withheld = (
                f"{shared} of these samples had a part in choosing the pairs; leave them out with "
                "`where`, or use `independent=True` if only their ids are the same"
            )
        _test(
            table, values, outcome, 0 if withheld else settings.permutations, settings.seed, reverse
        )

        in_words = None
        if settings.signature and classes:
            in_words, rows = _signature(opened, dataset, outcome, settings)
            for side, parts in zip(("left", "right"), recipes[:, :2].T.tolist(), strict=True):
                if rows is not None:
                    table[f"{side}_in_signature"] = has_gene(parts, rows, finder)

    agreement = table["rho"] * np.sign(table["rho_first"]) * (-1 if reverse else 1)
    order = np.argsort(-agreement.fillna(table["rho"].abs()).to_numpy(), kind="stable")
    table = table.iloc[order].reset_index(drop=True)
    return Validation(
        pairs=table,
        values=pd.DataFrame(values[order], pd.Index(table["name"]), pd.Index(dataset.sample_ids)),
        marker=pd.Series(outcome.values, pd.Index(dataset.sample_ids), name=outcome.name),
        classes=classes,
        absent=chosen["name"][~chosen["name"].isin(table["name"])].tolist(),
        withheld=withheld,
        independent=independent or (chosen_with is not None and not shared),
        signature=in_words,
        settings=settings.recorded(),
    )


def _cohort(
    opened: Opened, settings: ValidateSettings
) -> tuple[Dataset, Outcome, list[str] | None]:
    label, case = settings.label, settings.case
    needs = [*filter(None, [label]), *settings.needs]
    loading = replace(settings.part(LoadSettings), expression=opened, markers=settings.marker)
    dataset = load_dataset(loading, needs)
    if label is not None:
        column = dataset.samples[find_name(label, dataset.samples.columns, "the sample table")]
        is_case, names = two_classes(column, case)
        values, classes = pd.Series(is_case * 1.0, column.index, name=column.name), list(names)
    elif dataset.markers.shape[1] == 1 and case is None:
        values = dataset.markers.iloc[:, 0]
        levels = [f"{level:g}" for level in np.unique(values)]
        classes = dataset.settings["classes"].get(values.name, levels)
    else:
        raise InputError("Give one column to `marker`, or one to `label` with its `case`.")
    outcome = Outcome.of(values, dataset.samples, settings.adjust, settings.block)
    return dataset, outcome, classes if len(classes) == 2 else None


def _find(chosen: pd.DataFrame, dataset: Dataset, finder: RowFinder) -> tuple[pd.DataFrame, list]:
    """The pairs, each with its recipe here or None. One measurement is not counted twice."""
    found = [finder.recipe(*row) for row in chosen[["name", "left", "op", "right"]].to_numpy()]
    if not any(found):
        remedy = "Give `annotation` to both steps, so that rows are matched by gene."
        raise mismatch("the pairs", chosen["name"], dataset.source, dataset.labels(), remedy)
    repeats = pd.Series(found).duplicated().to_numpy() & [recipe is not None for recipe in found]
    if repeats.any():
        note(f"Left out {counted(int(repeats.sum()), 'pair')} with the same rows here as another.")
    return chosen[~repeats], list(compress(found, ~repeats))


def _measure(
    chosen: pd.DataFrame, found: list, dataset: Dataset, outcome: Outcome
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The table so far, the values and the recipes of the pairs that vary in this cohort."""
    names = dataset.labels()
    chosen = chosen[[recipe is not None for recipe in found]]
    recipes = np.array(list(filter(None, found)))
    used = np.unique(recipes[:, :2])
    rows = ChosenRows(dataset.rows, used).read(0, len(used))
    local = np.c_[used.searchsorted(recipes[:, :2]), recipes[:, 2]]
    if (in_ratios := local[local[:, 2] == OPERATORS.index("ratio"), :2]).size:
        check_ratios(replace(dataset, rows=as_rows(rows[np.unique(in_ratios)])))
    values = values_of(rows, local.tolist())
    part_rho = outcome.rho(statistics.centred_ranks(rows))[local[:, :2]]
    part_rho[recipes[:, 2] < 0] = np.nan
    table = pd.DataFrame(
        {
            "name": chosen["name"].tolist(),
            "measured_as": [
                names[a] if op < 0 else f"{names[a]}{SYMBOLS[op]}{names[b]}" for a, b, op in recipes
            ],
            "rho_first": chosen["rho"].tolist(),
            "rho": outcome.rho(statistics.centred_ranks(values)),
            "rho_left": part_rho[:, 0],
            "rho_right": part_rho[:, 1],
        }
    )
    varies = table["rho"].notna().to_numpy()
    if not varies.any():
        raise InputError(f"None of the pairs varies in {dataset.source}, with finite values.")
    return table[varies].reset_index(drop=True), values[varies], recipes[varies]


def _test(
    table: pd.DataFrame,
    values: np.ndarray,
    outcome: Outcome,
    permutations: int,
    seed: int,
    reverse: bool,
) -> None:
    """Add each pair's two-sided permutation p, its q among these pairs, and the verdict."""
    ranks, p = statistics.centred_ranks(values), np.full(len(table), np.nan)
    if permutations:
        targets, weights = outcome.permuted(permutations, seed)
        shuffles = statistics.residuals(targets.values, outcome.basis)
        left = statistics.residuals(ranks, outcome.basis)
        for place, rho in enumerate(table["rho"]):
            null = np.nan_to_num(np.abs(statistics.cosines(shuffles, left[place]))).repeat(weights)
            p[place] = statistics.permutation_p(abs(rho) - outcome.tolerance, null)
    agrees = table["rho"] * table["rho_first"] * (-1 if reverse else 1) > 0
    same = agrees.astype("boolean").where(table["rho_first"].notna())
    q = statistics.benjamini_hochberg(p) if permutations else p
    confirmed = (same.fillna(True) & (q <= LEVEL)).where(~np.isnan(q))
    columns: dict[str, Any] = {"p": p, "q": q, "same_direction": same, "confirmed": confirmed}
    if outcome.is_case is not None:
        columns["auc"] = statistics.auc(ranks, outcome.is_case)
    for place, (name, column) in enumerate(columns.items(), 4):
        table.insert(place, name, column)


def _signature(
    opened: Opened, dataset: Dataset, outcome: Outcome, settings: ValidateSettings
) -> tuple[str, list[int] | None]:
    """The signature in words and its rows, chosen on the very samples that test the pairs."""
    classes = pd.Series(
        np.where(outcome.values == outcome.values.max(), "case", "control"),
        pd.Index(dataset.sample_ids),
    )
    cells = classes.reindex(opened.table.cells.index).to_frame("class")
    labelled = replace(opened, table=replace(opened.table, cells=cells))
    selecting = replace(
        settings.part(SelectSettings),
        expression=labelled,
        where=None,
        label="class",
        case="case",
        time_limit=SIGNATURE_SECONDS,
    )
    try:
        selection = called_with(select, selecting)
    except InputError as error:
        return f"This cohort has no signature. {error}", None
    ids = pd.Index(dataset.labels(annotated=False))
    size = f"{selection.k:,} of its {counted(len(ids), 'row')}"
    unproven = f", as the best found in {SIGNATURE_SECONDS} s" * (not selection.optimal)
    return (
        f"This cohort's own signature holds {size}{unproven}.",
        ids.get_indexer(pd.Index(selection.features["id"])).tolist(),
    )
