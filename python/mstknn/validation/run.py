"""Chosen pairs in a second cohort."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, each_note_once, listing, note
from mstknn._support.settings import called_with, takes
from mstknn.engine.nodes.names import SYMBOLS
from mstknn.engine.nodes.ratios import check_ratios
from mstknn.engine.nodes.source import OPERATORS
from mstknn.genes.lists import GeneList
from mstknn.io.expression.rows import ChosenRows, as_rows
from mstknn.io.text.tables import find_name
from mstknn.pages.page import Caution, Report
from mstknn.pages.result import Result
from mstknn.screening import circular
from mstknn.screening.hits import effects, note_assumed_logs
from mstknn.screening.nodes import DIFFERENCE, RATIO, SUM, Pairs
from mstknn.screening.outcome import Outcome, Shuffles, least_p
from mstknn.screening.testing import obstacle
from mstknn.selection.select import select
from mstknn.selection.settings import SelectSettings
from mstknn.stats import statistics
from mstknn.stats.samples import shared_samples
from mstknn.stats.statistics import LEVEL
from mstknn.study.cohort import two_classes
from mstknn.study.loading import Opened, load_study, open_input
from mstknn.study.logs import not_logged
from mstknn.study.settings import LoadSettings
from mstknn.study.study import Study
from mstknn.validation.matching import RowFinder, has_gene, read_pairs
from mstknn.validation.settings import ValidateSettings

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
    survival : DataFrame or None
        The `time` and `event` of each sample, if the marker is their log-rank scores.
    absent : list of str
        The pairs that were passed over, because this cohort cannot measure them.
    withheld : str or None
        Why there are no p-values, if so.
    cannot_succeed : str or None
        Why not even a perfect pair would be confirmed, if so.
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
    survival: pd.DataFrame | None
    absent: list[str]
    withheld: str | None
    cannot_succeed: str | None
    independent: bool
    signature: str | None
    settings: ValidateSettings

    @property
    def table(self) -> pd.DataFrame:
        """The pairs."""
        return self.pairs

    def findings(self) -> list[str | Caution]:
        """What was confirmed, verdict first."""
        from mstknn.validation.report import findings

        return list(findings(self))

    def report(self) -> Report:
        """The findings with their table and figure."""
        from mstknn.validation.report import validation_report

        return validation_report(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the best pair against the marker."""
        from mstknn.pages.figures import plotted
        from mstknn.validation.report import draw_pair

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
    >>> found.table["confirmed"][:3].tolist()
    [True, True, True]
    """
    wanted = str(settings.marker or settings.label or "survival")
    offered, origins = read_pairs(settings.pairs, settings.of, wanted)
    with each_note_once():
        opened, dataset, outcome = _cohort(settings)
        finder = RowFinder(dataset, origins)
        chosen, recipes, absent = _find(offered, dataset, finder, outcome, settings.best)
        _check_same_scale(dataset, recipes, origins)
        note_assumed_logs(dataset, outcome)
        table, values = _measure(chosen, recipes, dataset, outcome)

        withheld = circular.why_derived(outcome.name, ())
        choosers = [id_ for origin in origins for id_ in origin.chosen_with]
        shared = shared_samples(choosers, dataset.sample_ids)
        if shared and not settings.independent:
            withheld = (
                f"{shared} of these samples had a part in choosing the pairs; leave them out with "
                "`where`, or use `independent=True` if only their ids are the same"
            )
        p, cannot_succeed = np.full(len(table), np.nan), None
        if settings.permutations and not withheld:
            p, cannot_succeed = _test(values, outcome, settings)
        agreement = table["rho"] * np.sign(table["rho_first"]) * (-1 if settings.reverse else 1)
        same = (agreement > 0).astype("boolean").where(table["rho_first"].notna())
        q = p if np.isnan(p).any() else statistics.benjamini_hochberg(p)
        confirmed = (same.fillna(True) & (q <= LEVEL)).where(~np.isnan(q))
        verdict: dict[str, Any] = {"p": p, "q": q, "same_direction": same, "confirmed": confirmed}
        for place, (name, column) in enumerate(verdict.items(), 4):
            table.insert(place, name, column)

        in_words = None
        if settings.signature and outcome.classes:
            in_words, rows = _signature(opened, dataset, outcome, settings)
            for side, parts in zip(("left", "right"), recipes[:, :2].T.tolist(), strict=True):
                if rows is not None:
                    table[f"{side}_in_signature"] = has_gene(parts, rows, finder)

    order = np.argsort(-agreement.fillna(table["rho"].abs()).to_numpy(), kind="stable")
    table = table.iloc[order].reset_index(drop=True)
    return Validation(
        pairs=table,
        values=pd.DataFrame(values[order], pd.Index(table["name"]), pd.Index(dataset.sample_ids)),
        marker=pd.Series(outcome.values, pd.Index(dataset.sample_ids), name=outcome.name),
        classes=outcome.classes,
        survival=outcome.survival,
        absent=absent,
        withheld=withheld,
        cannot_succeed=cannot_succeed,
        independent=settings.independent or (bool(choosers) and not shared),
        signature=in_words,
        settings=settings.recorded(),
    )


def _cohort(settings: ValidateSettings) -> tuple[Opened, Study, Outcome]:
    label, case = settings.label, settings.case
    needs = [*filter(None, [label]), *settings.needs]
    loading = replace(settings.part(LoadSettings), markers=settings.marker)
    opened = open_input(loading, needs)
    dataset = load_study(replace(loading, expression=opened), needs)
    if label is not None:
        column = dataset.samples[find_name(label, dataset.samples.columns, "the sample table")]
        is_case, names = two_classes(column, case, settings.against_rest)
        markers = pd.DataFrame({column.name: is_case * 1.0}, column.index)
        applied = dataset.settings | {"classes": {column.name: list(names)}}
        dataset = replace(dataset, markers=markers, settings=applied)
    elif case is not None:
        raise InputError("Give the column of classes to `label` with its `case`.")
    if dataset.markers.shape[1] != 1:
        raise InputError(f"Give `marker` just one of {listing(dataset.markers.columns, 10)}.")
    return opened, dataset, Outcome.of(dataset, dataset.markers.columns[0], settings)


def _find(
    offered: pd.DataFrame, dataset: Study, finder: RowFinder, outcome: Outcome, best: int
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The first `best` pairs that vary here, their recipes, and the names of those passed over."""
    found: dict[tuple[int, int, int], int] = {}
    absent, repeats, flat = [], 0, []
    for place, (name, *parts) in enumerate(offered[["name", "left", "op", "right"]].to_numpy()):
        if (recipe := finder.recipe(name, *parts)) is None:
            absent.append(name)
        elif recipe in found:  # One measurement is not counted twice.
            repeats += 1
        else:
            pairs, local = _rows_of(dataset, np.array([recipe]))
            if np.isfinite(outcome.rho(statistics.centred_ranks(pairs.values_of(local)))).all():
                found[recipe] = place
            else:
                absent.append(name)
                flat.append(recipe)
        if len(found) == best:
            break
    if found or flat:
        _check_scale(dataset, np.array([*found, *flat]))
    if not found:
        raise _none_measured(dataset, finder, bool(flat))
    finder.by_gene.note_renamed()
    if repeats:
        note(f"Left out {counted(repeats, 'pair')} with the same rows here as another.")
    return offered.iloc[list(found.values())], np.array(list(found)), absent


def _none_measured(dataset: Study, finder: RowFinder, is_flat: bool) -> InputError:
    if is_flat:
        return InputError(f"None of the pairs varies in {dataset.source}, with finite values.")
    lacking = [name for name, row in finder.sought.items() if row is None]
    text = f"None of the pairs can be measured: {dataset.source} lacks {listing(lacking)}."
    if len(lacking) == len(finder.sought) and dataset.annotation is None:
        text += (
            f" Its rows have names such as {listing(dataset.labels(), 3)}. If those are another "
            "platform's probes, give `annotation` to both steps."
        )
    return InputError(text)


def _rows_of(dataset: Study, recipes: np.ndarray) -> tuple[Pairs, np.ndarray]:
    """Just the rows that some recipes use, and the recipes in their numbering."""
    used = np.unique(recipes[:, :2])
    rows = ChosenRows(dataset.rows, used).read(0, len(used))
    return Pairs(rows, ()), np.c_[used.searchsorted(recipes[:, :2]), recipes[:, 2]]


def _check_scale(dataset: Study, recipes: np.ndarray) -> None:
    ops = {OPERATORS[op] for op in recipes[:, 2] if op >= 0}
    divided = recipes[recipes[:, 2] == RATIO] if "ratio" in ops else recipes
    rows = as_rows(_rows_of(dataset, divided)[0].rows)
    check_ratios(replace(dataset, expression=rows), ops, choosing_ops=False)


def _check_same_scale(dataset: Study, recipes: np.ndarray, origins: list[GeneList]) -> None:
    """A difference of logs is a ratio, and may even have the other sign than that of the values."""
    first = next((origin.scale for origin in origins), None)
    if first is None or not np.isin(recipes[:, 2], (SUM, DIFFERENCE)).any():
        return
    if first == "logs" and not dataset.is_logged():
        raise not_logged(dataset, "The pairs were chosen as sums or differences of logs")
    if first == "linear" and dataset.is_logged():
        raise InputError(
            f"The pairs were chosen as sums or differences of linear values, but {dataset.source} "
            'gives logs. Take no log2, or undo its own by `transform="exp2"`, exp10 or expm1. If '
            'they are not logs, say so by `transform="none"`.'
        )


def _measure(
    chosen: pd.DataFrame, recipes: np.ndarray, dataset: Study, outcome: Outcome
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table so far, and the pairs' values."""
    names, (pairs, local) = dataset.labels(), _rows_of(dataset, recipes)
    values = pairs.values_of(local)
    part_rho = outcome.rho(statistics.centred_ranks(pairs.rows))[local[:, :2]]
    part_rho[recipes[:, 2] < 0] = np.nan
    table = {
        "name": chosen["name"].tolist(),
        "measured_as": [
            names[a] if op < 0 else f"{names[a]}{SYMBOLS[op]}{names[b]}" for a, b, op in recipes
        ],
        "rho_first": chosen["rho"].tolist(),
        "rho": outcome.rho(statistics.centred_ranks(values)),
        **effects(replace(pairs, is_logged=dataset.is_logged()), local, values, outcome),
        "rho_left": part_rho[:, 0],
        "rho_right": part_rho[:, 1],
    }
    return pd.DataFrame(table), values


def _test(
    values: np.ndarray, outcome: Outcome, settings: ValidateSettings
) -> tuple[np.ndarray, str | None]:
    """Each pair's two-sided p, and why none can be significant if that is so."""
    shuffles = Shuffles.of([outcome], settings.permutations, settings.seed)
    scores, ranks = shuffles.scores(outcome), statistics.centred_ranks(values)
    shuffled = statistics.residuals(scores, outcome.basis)
    to_reach = shuffles.scale(outcome).to_reach(np.abs(outcome.rho(ranks)))
    p = [
        statistics.permutation_p(own, np.nan_to_num(np.abs(statistics.cosines(shuffled, left))))
        for own, left in zip(to_reach, statistics.residuals(ranks, outcome.basis), strict=True)
    ]
    floor = least_p(outcome, scores)
    return np.array(p), obstacle(shuffles, floor) if floor > LEVEL else None


def _signature(
    opened: Opened, dataset: Study, outcome: Outcome, settings: ValidateSettings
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
        against_rest=False,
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
