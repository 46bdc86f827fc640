"""`load`: from what the user has to the matrix that every analysis starts from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, note
from mstknn._support.options import as_list
from mstknn._support.settings import Settings, takes
from mstknn.io.expression.matrix import Matrix
from mstknn.io.expression.naming import RowNames
from mstknn.io.expression.opening import open_study
from mstknn.io.expression.rows import ChosenRows, MappedRows, Rows, count_true, row_numbers
from mstknn.io.knowledge.annotation import Annotation, read_annotation
from mstknn.io.settings import Layout
from mstknn.io.text.cells import folded
from mstknn.io.text.lists import CHOSEN_WITH, recorded_texts
from mstknn.io.text.tables import Table, find_name
from mstknn.study import profiles
from mstknn.study.choice import counted_rows, listed_rows, top_rows
from mstknn.study.cleaning import check_finite, handle_missing
from mstknn.study.design import follows, refuse_repeats
from mstknn.study.markers import coded_markers, column_name, kept_samples
from mstknn.study.origin import FINGERPRINTS, Origin
from mstknn.study.outcome import Outcome
from mstknn.study.outcome_rows import outcome_rows
from mstknn.study.scale import Scale, is_centred, judge_scale
from mstknn.study.settings import (
    Blocks,
    Classes,
    Cleaning,
    Covariates,
    Independence,
    LoadSettings,
    StudySettings,
    Subjects,
    transform_steps,
)
from mstknn.study.study import Study
from mstknn.study.survival import read_survival, refuse_censored, survival_columns, with_one_time
from mstknn.study.transforms import (
    DEPTH_STEPS,
    Transform,
    checked_chain,
    declared_scale,
    rarefied,
    uneven_depths,
)

_MAX_ROWS = 2**31 - 1


@takes(StudySettings)
def read_study(settings: StudySettings) -> Study:
    """Read a whole study into memory, without cleaning or transforming it.

    Returns
    -------
    Study

    Examples
    --------
    >>> mstknn.datasets.demo().expression.to_csv("expression.csv")
    >>> study = mstknn.read_study("expression.csv", columns=["S01", "S02"])
    >>> list(study.expression.columns)
    ['S01', 'S02']
    """
    matrix, table = open_study(settings.path, settings.samples, settings.part(Layout), details=True)
    ids, values = matrix.feature_ids(), matrix.rows.read(0, matrix.rows.shape[0])
    genes = pd.DataFrame(index=range(len(values))) if ids is None else matrix.features.table(ids)
    expression = pd.DataFrame(values, index=genes.index, columns=table.cells.index, copy=False)
    return Study(expression, table.cells, genes)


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
    table, rows = outcome_rows(opened.matrix, opened.table, used, opened.outcomes)
    return replace(opened, table=table, outcomes=rows)


@takes(LoadSettings)
def load(settings: LoadSettings) -> Study:
    """Read, match, clean, transform and choose, in that order. This is what every verb does.

    An array is neither changed nor copied: `Study.rows` cleans each block as it is read.

    Returns
    -------
    Study

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> dataset = mstknn.io.load(
    ...     study.expression, study.samples, markers="group", survival="months,died", top=10
    ... )
    >>> dataset.rows.shape, list(dataset.markers)
    ((10, 40), ['group', 'survival'])
    """
    return load_study(settings)


def load_study(
    given: Settings, needs: Sequence[str] = (), *, keep_incomplete: bool = False
) -> Study:
    """`load`, for any settings that hold its options, and those of a label or a design.

    `needs` names further columns that a sample must have a value in. With `keep_incomplete`, a
    sample that lacks a marker or survival stays, and has NaN for it.
    """
    options, classes = given.part(LoadSettings), given.part(Classes)
    needs = [*needs, *filter(None, [classes.label]), *_design_columns(given)]
    opened = open_input(options, needs)
    groups = profiles.profile_groups(
        opened.table, list(options.jsd or ()), list(options.where or ())
    )
    profiled = list(groups.index[groups.any(axis=1)])
    study = _described(opened, given, needs, profiled, keep_incomplete)

    # Profiles and the samples measured against them must have the same rows, cleaned alike.
    is_read = groups.index.isin([*study.sample_ids, *profiled])
    cleaned, depths = _cleaned(opened, options, groups.index[is_read])
    used = cleaned.on(study.sample_ids)
    study = replace(
        used,
        samples=study.samples,
        markers=study.markers,
        survival=study.survival,
        label=study.label,
        left_out=study.left_out,
        settings=cleaned.settings | study.settings,
        origin=_origin(opened, given, groups),
    )
    if options.jsd:
        profiles.note_profiles(study.origin.profiles, options.keep_profiles)
        linear = cleaned.linear("`jsd`").rows
        distances = profiles.divergences(linear, groups[is_read], study.source)
        profiles.check_varying(distances := distances.loc[study.sample_ids], study.source)
        study = replace(
            study,
            samples=pd.concat([study.samples, distances], axis=1),
            markers=pd.concat([study.markers, distances], axis=1),
        )
    for name in study.origin.derived:  # A mistyped name would leave its outcome tested.
        if not name.casefold().startswith(profiles.PREFIX):
            find_name(name, [*study.samples, *study.outcomes], "`derived`: the sample table")
    if isinstance(given, Subjects):
        _refuse_unfair_tests(study, given, depths, opened.table.source)
    return study


def _design_columns(given: Settings) -> list[str]:
    covariates, subject = given.part(Covariates), given.part(Subjects).subject
    names = [*covariates.adjust, covariates.cohort, given.part(Blocks).block]
    return [name for name in (*names, None if subject == "sample" else subject) if name]


def _described(
    opened: Opened, given: Settings, needs: list[str], profiled: list[str], keep_incomplete: bool
) -> Study:
    """The samples that are used, with their outcomes and design, and as yet no rows."""
    options, classes, table = given.part(LoadSettings), given.part(Classes), opened.table
    markers, where = list(options.markers or ()), list(options.where or ())
    if timed := survival_columns(options.survival, table):
        table, timed = with_one_time(table, timed)
    samples, left_out = kept_samples(
        table,
        [] if keep_incomplete else markers,
        where,
        needs if keep_incomplete else [*needs, *timed],
        [] if options.keep_profiles else profiled,
    )
    values, codings = coded_markers(samples, markers, table)
    for name in values.columns.intersection(samples.columns):
        refuse_censored(name, samples, table.source)
    settings: dict[str, Any] = {"classes": codings}
    survival = None
    if timed:
        complete = samples.index[samples[timed].notna().all(axis=1)]
        survival = read_survival(table, complete, *timed).reindex(samples.index)
        is_taken = "survival" in map(folded, samples.columns)
        name = f"survival_{timed[1]}" if is_taken else "survival"
        values[name] = Outcome.of_survival(name, survival).values
        settings["survival"] = {"marker": name, "time": timed[0], "event": timed[1]}
    label = None
    if classes.label:
        label = Outcome.of_label(samples[column_name(classes.label, table)], classes)

    covariates = given.part(Covariates)
    roles = {"subject": classes.subject, "block": given.part(Blocks).block}
    roles["cohort"] = covariates.cohort
    design: dict[str, Any] = {
        role: column_name(name, table) for role, name in roles.items() if name in needs and name
    }
    if covariates.adjust:
        design["adjust"] = [column_name(name, table) for name in covariates.adjust]
    if design:
        settings["design"] = design
    return Study(
        None,
        samples,
        sample_ids=list(samples.index),
        markers=values,
        survival=survival,
        label=label,
        settings=settings,
        left_out=(opened.earlier.left_out if opened.earlier else {}) | left_out,
    )


def _origin(opened: Opened, given: Settings, groups: pd.DataFrame) -> Origin:
    options, declared = given.part(LoadSettings), given.part(Independence)
    origin = opened.earlier.origin if opened.earlier else Origin()
    if options.features is not None:
        origin = replace(origin, chosen_with=None, fingerprints=[])
    if isinstance(options.features, str | os.PathLike):
        origin = replace(
            origin,
            chosen_with=recorded_texts(options.features, CHOSEN_WITH),
            fingerprints=recorded_texts(options.features, FINGERPRINTS) or [],
        )
    profiled = {str(name): list(groups.index[members]) for name, members in groups.items()}
    return replace(
        origin,
        samples=origin.samples if options.samples is None else opened.table.source,
        profiles=origin.profiles | profiled,
        independent=origin.independent or declared.independent,
        derived=[*origin.derived, *declared.derived],
    )


def _cleaned(
    opened: Opened, options: LoadSettings, ids: pd.Index
) -> tuple[Study, pd.Series | None]:
    """The matrix on those samples: imputed, transformed, and with the rows that were asked for.

    Second come the samples' totals, if the values are counts whose depth is uneven.
    """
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
    ).on(ids)
    rows, sample_ids = study.rows, study.sample_ids
    measured = np.ones(rows.shape[0], bool)
    measured[list(opened.outcomes)] = False
    wanted = measured.copy()
    if options.features is not None:
        wanted &= listed_rows(options.features, names.aliases(), len(wanted), source)

    settings = _recorded(options, names.annotation)
    scale, depths = _settle_scale(_some(rows, measured), settings, earlier, source)
    is_ratios = bool(options.top) and scale.is_log and is_centred(_some(rows, measured))
    transform = settings["transform"]
    if "rarefy" in transform_steps(transform):
        rows, depths = rarefied(rows, _some(rows, measured), sample_ids, source), None
    rows, usable = handle_missing(
        rows, wanted, options.missing, sample_ids, source, names.first_few
    )
    wanted &= usable
    if options.min_count and count_true(low := wanted & ~counted_rows(rows, options.min_count)):
        dropped = counted(count_true(low), "row")
        note(f"Dropped {dropped} with counts below {options.min_count:g}: {names.first_few(low)}.")
        wanted &= ~low
    if transform not in (None, "none") or options.pseudocount:
        counts = _some(rows, usable & measured)
        fitted = Transform.fitted(transform, options.pseudocount, counts, sample_ids, source)
        rows = MappedRows(rows, fitted)
    study = replace(study, expression=rows, settings=settings)

    if options.top:
        wanted[names.controls()] = False
    if wanted.any() and (not options.top or transform not in (None, "none")):
        kept = row_numbers(wanted) if not wanted.all() else None
        check_finite(_some(rows, wanted), settings, source, partial(names.first_few, among=kept))
    if options.top:
        wanted &= top_rows(rows, wanted, options.top, study.scale, is_ratios and study.scale.is_log)
        if (count := count_true(wanted)) < options.top:
            note(f"`top={options.top}` keeps all of the {counted(count, 'row')} that vary.")
    if not wanted.any():
        raise InputError(
            f"No row of {source} is left. Check its values, and `missing`, `min_count` and `top`."
        )
    if not wanted.all():
        study = replace(study.only_rows(row_numbers(wanted)), whole=study)
    if earlier is not None:
        study = replace(study, settings=_after(earlier.settings, settings))
    return study, None if depths is None else pd.Series(depths, ids)


def _settle_scale(
    rows: Rows, settings: dict[str, Any], earlier: Study | None, source: str
) -> tuple[Scale, np.ndarray | None]:
    """The scale of the given values, and uneven depths. `settings` gets the transform they need."""
    stated = Scale(settings["scale"]) if settings["scale"] else None
    scale = stated or declared_scale(settings["transform"])
    if scale is None and earlier is not None:
        scale = earlier.scale
    elif scale is None:
        scale = judge_scale(rows)
        settings["judged_scale"] = scale.value
    is_known = stated is not None or (earlier is not None and scale.has_base)
    settings["transform"] = checked_chain(settings["transform"], scale, is_known, source)
    if "judged_scale" in settings and scale != Scale.UNCLEAR:
        note(f"Took the values of {source} as {scale.spoken}. If they are not, give `scale`.")

    depths = uneven_depths(rows) if scale == Scale.COUNTS else None
    steps = transform_steps(settings["transform"])
    if depths is not None and steps in ([], ["log2"]):
        settings["transform"] = ",".join(["tmm", *steps])
        note(
            f"The counts of {source} add up to between {depths.min():,.0f} and {depths.max():,.0f} "
            f'a sample, so they were evened out as by `transform="{settings["transform"]}"`.'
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
    return later | kept | {key: value for key, value in later.items() if value}


def _some(rows: Rows, chosen: np.ndarray) -> Rows:
    return rows if chosen.all() else ChosenRows(rows, row_numbers(chosen))


def _refuse_unfair_tests(
    study: Study, given: Subjects, depths: pd.Series | None, source: str
) -> None:
    """Stop at what would make noise significant: repeats, and depth that follows an outcome."""
    for outcome in study.outcomes.values():
        if given.subject is None:
            refuse_repeats(study.samples, outcome, source)
        if depths is not None and follows(
            depths[study.sample_ids].to_numpy(), outcome, study.design
        ):
            steps = [
                "rarefy" if s in DEPTH_STEPS else s
                for s in transform_steps(study.settings["transform"])
            ]
            raise InputError(
                f"The depth of {study.source} goes with {outcome.name}. Shallow samples have more "
                "zeros and more noise however they are scaled, and that would pass for a finding. "
                f'Thin all samples to equal depth by `transform="{",".join(steps)}"`.'
            )
