"""From what the user has to clean rows, by passes that keep a few bytes for each row."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, listing, mention, note
from mstknn._support.options import as_list, split_names
from mstknn._support.settings import Settings
from mstknn.io.expression.matrix import Matrix
from mstknn.io.expression.naming import RowNames
from mstknn.io.expression.opening import open_study
from mstknn.io.expression.rows import (
    ChosenRows,
    MappedRows,
    Rows,
    blocks,
    count_true,
    per_row,
    row_numbers,
)
from mstknn.io.knowledge.annotation import Annotation, read_annotation
from mstknn.io.settings import Layout
from mstknn.io.text.cells import folded
from mstknn.io.text.tables import Table
from mstknn.study import transforms
from mstknn.study.choice import counted_rows, listed_rows, top_rows
from mstknn.study.origin import Origin
from mstknn.study.scale import Scale, is_centred, judge_scale, sampled, small_value
from mstknn.study.settings import (
    Cleaning,
    LoadSettings,
    checked_transform,
    transform_steps,
)
from mstknn.study.study import Study
from mstknn.study.transforms import Transform

TOLERATED_SHARE = 0.1  # Of the rows: losing more needs the user's say.
_MAX_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Opened:
    """An input that has been parsed and matched. `load` takes it, and parses nothing again."""

    matrix: Matrix
    table: Table
    names: RowNames
    outcomes: frozenset[int] = frozenset()  # Rows that repeat a marker, label or covariate.
    earlier: Study | None = None  # The input, if it had been loaded before.


def open_input(given: Settings, needs: Sequence[str] = ()) -> Opened:
    """The first step of `load_study`, for a job that loads one input in several ways.

    No row that repeats one of the markers or `needs` given here is a feature in any of those.
    """
    options = given.part(LoadSettings)
    if not isinstance(opened := options.expression, Opened):
        matrix, table = open_study(options.expression, options.samples, options.part(Layout))
        if (height := matrix.rows.shape[0]) > _MAX_ROWS:
            raise InputError(
                f"There are {height:,} rows in {matrix.source}; the limit is {_MAX_ROWS:,}."
            )
        is_loaded = isinstance(opened, Study) and not isinstance(opened.expression, pd.DataFrame)
        earlier = opened if is_loaded else None
        genes = earlier.annotation if earlier else None
        if options.annotation is not None:
            genes = read_annotation(options.annotation)
        opened = Opened(matrix, table, RowNames(matrix, genes), earlier=earlier)
    used = [*(options.markers or ()), *(options.survival or ()), *needs]
    table, rows = _outcome_rows(opened.matrix, opened.table, used, opened.outcomes)
    return replace(opened, table=table, outcomes=rows)


def _outcome_rows(
    matrix: Matrix, table: Table, used: Sequence[str], known: frozenset[int]
) -> tuple[Table, frozenset[int]]:
    """The sample table, and the `known` rows with those that repeat one of its `used` columns.

    The gene PGR stays a feature beside a marker PGR that was measured apart. A matrix with a row
    for each sample and no sample table is its own, so the table gains the columns that are used.
    """
    names = [*used, *split_names(used)]
    keys = {folded(name.strip()) for text in names for name in (text, text.partition("=")[0])}
    if not keys:
        return table, known
    found = {}
    for row, id_ in enumerate(matrix.features.ids or ()):
        if folded(id_) not in keys or row in known:
            continue
        values = pd.Series(matrix.rows.read(row, row + 1)[0], table.cells.index)
        columns = [
            column for name, column in table.cells.items() if folded(str(name)) == folded(id_)
        ]
        if not columns and matrix.turned and table.source == matrix.source:
            table = replace(table, cells=table.cells.assign(**{id_: values}))
            columns = [values]
        if any(_says_the_same(values, column) for column in columns):
            found[row] = id_
    if found:
        note(f"Left out of the features, as they describe the samples: {listing(found.values())}.")
    return table, known | set(found)


def _says_the_same(row: pd.Series, column: pd.Series) -> bool:
    """Whether they make the same classes or, if both have many values, the same order."""
    both = row.notna() & column.notna()
    row, column = row[both], column[both]
    if column.dtype.kind == "f" and column.nunique() > 2:
        return np.array_equal(row.rank(), column.rank())
    return np.array_equal(pd.factorize(row)[0], pd.factorize(column)[0])


def cleaned_study(opened: Opened, options: LoadSettings, ids: pd.Index) -> Study:
    """The matrix on those samples: imputed, transformed, and with the rows that were asked for."""
    names, source, earlier = opened.names, opened.matrix.source, opened.earlier
    study = Study(
        opened.matrix.rows,
        opened.table.cells[[]],
        feature_names=earlier.feature_names if earlier and not options.annotation else names.shown,
        feature_ids=names.ids,
        source_rows=earlier.source_rows if earlier else None,
        feature_genes=names.genes(),
        annotation=names.annotation,
        sample_ids=list(opened.table.cells.index),
        source=source,
        origin=earlier.origin if earlier else Origin(),
    ).on(ids)
    rows, sample_ids = study.rows, study.sample_ids

    # Each mask of rows lies within the one before it: measured, clean, wanted.
    measured = np.ones(rows.shape[0], bool)
    measured[list(opened.outcomes)] = False
    wanted = measured.copy()
    if options.features is not None:
        wanted &= listed_rows(options.features, names.aliases(), len(wanted), source)

    settings = _recorded(options, names.annotation)
    as_given = _some(rows, measured)
    scale, depths = _settle_scale(as_given, settings, earlier, source)
    transform = settings["transform"]
    if "rarefy" in transform_steps(transform):
        rows, depths = transforms.rarefied(rows, as_given, sample_ids, source), None
    usable = _usable_rows(study, wanted, options.missing, names)
    if options.missing == "impute":
        rows = MappedRows(rows, _impute)
    clean = measured & usable
    if least := options.min_count:
        is_counted = counted_rows(rows, least)
        if count := count_true(low := wanted & clean & ~is_counted):
            dropped = counted(count, "row")
            note(f"Dropped {dropped} with counts below {least:g}: {names.first_few(low)}.")
        clean &= is_counted
    wanted &= clean
    if transform not in (None, "none") or options.pseudocount:
        counts = _some(rows, usable & measured)
        fitted = Transform.fitted(transform, options.pseudocount, counts, sample_ids, source)
        rows = MappedRows(rows, fitted)
        if depths is not None and scale == Scale.COUNTS and fitted.totals is not None:
            depths = transforms.agreed_depths(depths, fitted.totals)
    study = replace(study, expression=rows, settings=settings)
    if depths is not None:
        by_id = dict(zip(sample_ids, depths.tolist(), strict=True))
        study = replace(study, origin=replace(study.origin, depths=by_id))
    elif options.scale is not None:  # Whoever states the scale takes the values as they are.
        study = replace(study, origin=replace(study.origin, depths={}))

    if options.top:
        wanted[names.controls()] = False
    if wanted.any() and (not options.top or transform not in (None, "none")):
        _check_finite(study, wanted, names)
    if options.top:
        is_ratios = scale.is_log and study.scale.is_log and is_centred(sampled(as_given))
        wanted &= top_rows(rows, wanted, options.top, study.scale, is_ratios)
        if (count := count_true(wanted)) < options.top:
            note(f"`top={options.top}` keeps all of the {counted(count, 'row')} that vary.")
    if not wanted.any():
        raise InputError(
            f"No row of {source} is left. Check its values, and `missing`, `min_count` and `top`."
        )
    whole = study if clean.all() else study.only_rows(row_numbers(clean))
    if np.array_equal(wanted, clean):
        study = whole
    else:
        study = replace(study.only_rows(row_numbers(wanted)), whole=whole)
    if earlier is not None:
        study = replace(study, settings=_after(earlier.settings, settings))
    return study


def _settle_scale(
    rows: Rows, settings: dict[str, Any], earlier: Study | None, source: str
) -> tuple[Scale, np.ndarray | None]:
    """The scale of the given values, and uneven depths. `settings` gets the transform they need."""
    stated = Scale(settings["scale"]) if settings["scale"] else None
    known = stated or transforms.declared_scale(settings["transform"])
    if known is None and earlier is not None:
        known = earlier.scale
    scale = known or judge_scale(rows)
    has_base = known is not None and known.has_base
    settings["transform"] = transforms.checked_chain(settings["transform"], scale, has_base, source)
    if known is None:
        settings["judged_scale"] = scale.value
        if scale.is_log:
            transforms.refuse_logged_counts(rows, source)
        if scale != Scale.UNCLEAR:
            note(f"Took the values of {source} as {scale.spoken}. If they are not, give `scale`.")
    if scale != Scale.COUNTS:
        return scale, None if known else transforms.depths_before_scaling(rows, scale.is_log)

    depths, steps = transforms.depths_of_counts(rows), transform_steps(settings["transform"])
    if depths is None:
        return scale, None
    reason = f"add up to between {depths.min():,.0f} and {depths.max():,.0f} a sample"
    if transforms.are_equal(depths):
        reason, depths = "have equal totals, but most rows get less of them in some samples", None
    if steps in ([], ["log2"]):
        settings["transform"] = chain = ",".join(["tmm", *steps])
        note(
            f'The counts of {source} {reason}, so they were evened out as by `transform="{chain}"`.'
        )
    return scale, depths


def _recorded(options: LoadSettings, annotation: Annotation | None) -> dict[str, Any]:
    features = options.features
    if isinstance(features, str | os.PathLike):
        features = os.fspath(features)
    elif features is not None:
        features = as_list("`features`", features)
    settings: dict[str, Any] = {
        "where": list(options.where or ()),
        "transpose": options.transpose,
        "annotation": annotation and annotation.source,
        "features": features,
        "top": options.top,
        **options.part(Cleaning).as_dict(),
    }
    settings |= {name: value for name, value in options.part(Layout).as_dict().items() if value}
    if options.jsd:
        settings |= {"jsd": list(options.jsd), "keep_profiles": options.keep_profiles}
    return settings


def _after(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """The settings of a study that was loaded from a loaded one, which has its own outcomes."""
    kept = {key: value for key, value in earlier.items() if key not in ("survival", "design")}
    settings = later | kept | {key: value for key, value in later.items() if value}
    if earlier.get("transform") and later["transform"]:  # A model repeats it from the file on.
        chain = f"{earlier['transform']},{later['transform']}".replace("log2,exp2", "none")
        steps = [step for step in transform_steps(chain) if step != "none"]
        name = "`transform`, together with that of the loaded study,"
        settings["transform"] = checked_transform(name, ",".join(steps) or "none")
    return settings


def _some(rows: Rows, chosen: np.ndarray) -> Rows:
    return rows if chosen.all() else ChosenRows(rows, row_numbers(chosen))


def _usable_rows(
    study: Study, wanted: np.ndarray, missing: str | None, names: RowNames
) -> np.ndarray:
    """Those without gaps, or with gaps to fill. Gaps outside the `wanted` rows stop nobody."""
    rows, sample_ids, source, named = study.rows, study.sample_ids, study.source, names.first_few
    empty, has_gap = np.zeros((2, rows.shape[0]), bool)
    gaps_by_sample = np.zeros(rows.shape[1], np.int64)
    for span, block in blocks(rows):
        if (gaps := np.isnan(block)).any():
            empty[span], has_gap[span] = gaps.all(axis=1), gaps.any(axis=1)
            gaps_by_sample += gaps[~empty[span] & wanted[span]].sum(axis=0)
    usable = ~(empty if missing == "impute" else has_gap)
    empty &= wanted
    has_gap &= wanted & ~empty

    incomplete, rest = count_true(has_gap), count_true(wanted) - count_true(empty)
    if empty.any():
        note(f"Dropped {counted(count_true(empty), 'row')} with no value at all: {named(empty)}.")
    if missing is None and incomplete > TOLERATED_SHARE * rest:
        worst = [i for i in np.argsort(-gaps_by_sample, kind="stable")[:3] if gaps_by_sample[i]]
        shares = listing(f"{sample_ids[i]} ({gaps_by_sample[i] / rest:.1%})" for i in worst)
        raise InputError(
            f"{incomplete:,} of the {rest:,} rows of {source} have missing values. "
            f"The samples that lack most are {shares}. Leave a sample out with "
            f"{mention('where', f'sample!={sample_ids[worst[0]]}')}, drop those rows with "
            '`missing="drop"`, or fill each gap with its row\'s median by `missing="impute"`.'
        )
    count = counted(incomplete, "row")
    if incomplete and missing == "impute":
        note(f"Filled gaps with the row's median in {count}: {named(has_gap)}.")
    elif incomplete:
        note(f"Dropped {count} with missing values: {named(has_gap)}.")
    return usable


def _impute(block: np.ndarray) -> np.ndarray:
    gaps = np.isnan(block)
    if not gaps.any():
        return block
    ordered = np.sort(block, axis=1)  # NaN sorts last.
    present = np.count_nonzero(~gaps, axis=1, keepdims=True)
    low, high = (np.take_along_axis(ordered, i, 1) for i in ((present - 1) // 2, present // 2))
    with np.errstate(all="ignore"):
        return np.where(gaps, (low + high) / 2, block)


def _check_finite(study: Study, wanted: np.ndarray, names: RowNames) -> None:
    """Rows that are not finite are left out of the graph: allow a few, and no more."""
    rows, settings, source = _some(study.rows, wanted), study.settings, study.source
    lost = per_row(rows, lambda block: ~np.isfinite(block).all(axis=1), bool)
    if not (count := count_true(lost)):
        return
    steps = transform_steps(settings["transform"])
    fault, remedy = "infinite values", "Replace those by numbers or by NA."
    if "log2" in steps:
        fault = "zero or negative values, which have no log2"
        remedy = f"Add `pseudocount={small_value(MappedRows(rows, np.exp2)):g}`."
        if settings["pseudocount"] or any(np.isnan(block).any() for _, block in blocks(rows)):
            remedy = "If the values are logs already, leave `transform` out."
    elif steps and steps[0].startswith("exp"):
        fault, remedy = f"values too large for {steps[0]}", "Leave it out: they are not logged."
    if count > TOLERATED_SHARE * len(lost):
        raise InputError(f"{count:,} of the {len(lost):,} rows of {source} have {fault}. {remedy}")
    named = names.first_few(lost, None if wanted.all() else row_numbers(wanted))
    note(f"{counted(count, 'row')} will be left out for {fault}: {named}.")
