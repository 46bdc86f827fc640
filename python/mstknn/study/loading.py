"""`load`: from what the user has to the matrix that every analysis starts from."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, listing, mention, note
from mstknn._support.settings import S, Settings, takes
from mstknn.io.expression.opening import open_study
from mstknn.io.settings import Layout
from mstknn.io.text.cells import as_text, folded
from mstknn.io.text.lists import recorded_texts
from mstknn.io.text.tables import Table, find_name
from mstknn.study.classes import class_codes
from mstknn.study.cleaning import Opened, cleaned_study
from mstknn.study.cleaning import open_input as open_input
from mstknn.study.design import (
    JOINED,
    JOINED_DEPTH,
    follows,
    joined_depths,
    likely_subjects,
    refuse_repeats,
    subject_column,
)
from mstknn.study.markers import (
    coded_markers,
    column_name,
    divergences,
    kept_samples,
    profile_groups,
)
from mstknn.study.origin import PREFIX, RECORDS, Origin
from mstknn.study.outcome import Outcome
from mstknn.study.scale import Scale
from mstknn.study.settings import (
    Blocks,
    Classes,
    Covariates,
    Independence,
    LoadSettings,
    StudySettings,
    Subjects,
    transform_steps,
)
from mstknn.study.study import Study
from mstknn.study.survival import read_survival, refuse_censored, survival_columns, with_one_time

_SHALLOW = (
    "Shallow samples have more zeros and more noise however they are scaled, and that would pass "
    "for a finding."
)
_UNEVEN = 0.2  # Between cohorts' shares of cases. Beyond it, platforms pass for the classes.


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
    given = with_earlier_design(given)
    options = given.part(LoadSettings)
    classes, covariates = given.part(Classes), given.part(Covariates)
    named = [classes.label, classes.subject, covariates.cohort, given.part(Blocks).block]
    opened = open_input(options, [*needs, *covariates.adjust, *filter(None, named)])
    groups = profile_groups(opened.table, list(options.jsd or ()), list(options.where or ()))
    profiled = list(groups.index[groups.any(axis=1)])
    described = described_samples(opened.table, given, needs, profiled, keep_incomplete)

    # Profiles and the samples measured against them must have the same rows, cleaned alike.
    is_read = groups.index.isin([*described.sample_ids, *profiled])
    cleaned = cleaned_study(opened, options, groups.index[is_read])
    study = replace(
        cleaned.on(described.sample_ids),
        samples=described.samples,
        markers=described.markers,
        survival=described.survival,
        label=described.label,
        left_out=(opened.earlier.left_out if opened.earlier else {}) | described.left_out,
        settings=cleaned.settings | described.settings,
        origin=_origin(cleaned.origin, opened.table, given, groups, described),
    )
    if isinstance(options.features, str | os.PathLike):
        record = {name: recorded_texts(options.features, name) or () for name in RECORDS}
        study = study.chosen_by(record, "features")
    elif options.features is not None:
        study = study.chosen_by(None, "features")
    if options.jsd:
        distances = divergences(cleaned.linear("`jsd`").rows, groups[is_read], study.source)
        study = _with_distances(study, distances.loc[study.sample_ids], options.keep_profiles)
    refuse_unfair_tests(study, given, opened.table.source)
    return study


def with_earlier_design(given: S) -> S:
    """A study that was loaded before keeps its design, as far as the settings state none."""
    options = given.part(LoadSettings)
    study = options.expression
    if isinstance(study, Opened):
        study = study.earlier
    if not isinstance(study, Study) or options.samples is not None:
        return given
    design = study.settings.get("design", {})
    kept = {role: design[role] for role in design if getattr(given, role, "") in (None, ())}
    return replace(given, **kept)


def _with_distances(study: Study, distances: pd.DataFrame, keep_profiles: bool) -> Study:
    """With each sample's distances from profiles as markers."""
    fate = "stay in" if keep_profiles else "are left out"
    for name, column in distances.items():
        ids = listing(study.origin.profiles[str(name)], 3)
        note(f"{name} is the distance from the profile of {ids}, which {fate}.")
        if np.ptp(column) < 1e-7:
            raise InputError(
                f"Every sample of {study.source} is equally far from the profile of {name}. "
                "Choose more rows, or leave `jsd` out."
            )
    samples, markers = study.samples.join(distances), study.markers.join(distances)
    return replace(study, samples=samples, markers=markers)


def described_samples(
    table: Table,
    given: Settings,
    needs: Sequence[str] = (),
    profiled: Sequence[str] = (),
    keep_incomplete: bool = False,
) -> Study:
    """The samples that are used, with their outcomes and design, and as yet no rows."""
    options, classes = given.part(LoadSettings), given.part(Classes)
    covariates, subject = given.part(Covariates), subject_column(classes.subject, table.cells)
    cohort = None if covariates.cohort == "none" else covariates.cohort
    roles = {"cohort": cohort, "block": given.part(Blocks).block, "subject": subject}
    groups = {role: column_name(name, table) for role, name in roles.items() if name}
    adjust = [column_name(name, table) for name in covariates.adjust]
    for name in groups.values():  # A cell such as "?" names no group, and is a gap.
        column = table.cells[name].mask(np.isnan(class_codes(table.cells[name])[0]))
        table = replace(table, cells=table.cells.assign(**{name: column}))
    needs = [*needs, *filter(None, [classes.label]), *adjust, *groups.values()]

    markers, where = list(options.markers or ()), list(options.where or ())
    if timed := survival_columns(options.survival, table):
        table, timed = with_one_time(table, timed, where)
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
    if covariates.cohort is None and isinstance(given, Covariates | Subjects):
        groups |= joined_cohorts(samples, [*groups.values(), *adjust])
    if groups or adjust:
        settings["design"] = groups | ({"adjust": adjust} if adjust else {})
    return Study(
        None,
        samples,
        sample_ids=list(samples.index),
        markers=values,
        survival=survival,
        label=label,
        settings=settings,
        left_out=left_out,
    )


def joined_cohorts(samples: pd.DataFrame, held: Sequence[str]) -> dict[str, str]:
    """The role of the column `cohort` in a study from `join`, unless the design holds it."""
    if (
        not {JOINED, "cohort"} <= set(samples)
        or "cohort" in held
        or samples["cohort"].nunique() < 2
    ):
        return {}
    note("These cohorts were joined, so samples are compared only within their own.")
    return {"cohort": "cohort"}


def _origin(
    origin: Origin, table: Table, given: Settings, groups: pd.DataFrame, used: Study
) -> Origin:
    options, declared = given.part(LoadSettings), given.part(Independence)
    profiled = {str(name): list(groups.index[members]) for name, members in groups.items()}
    return replace(
        origin,
        relatives=[*origin.relatives, *_relatives(table.cells, used, given.part(Subjects))],
        samples=origin.samples if options.samples is None else table.source,
        profiles=origin.profiles | profiled,
        independent=origin.independent or declared.independent,
        derived=[*origin.derived, *declared.derived],
    )


def _relatives(samples: pd.DataFrame, used: Study, given: Subjects) -> list[str]:
    """The other samples of the individuals that are used."""
    name = used.settings.get("design", {}).get("subject")
    if given.subject is None:
        name = likely_subjects(samples)
    if name is None:
        return []
    subjects = pd.Series(class_codes(samples[name])[0], samples.index).dropna().astype(str)
    if given.subject is None and {JOINED, "cohort"} <= set(samples):
        subjects += " of " + samples["cohort"].astype(str)  # Each may number its patients from 1.
    is_related = subjects.isin(subjects.reindex(used.sample_ids).dropna())
    return list(subjects.index[is_related].difference(used.sample_ids))


def with_subjects(study: Study, given: Subjects, effect: str = "are taken as repeats") -> Study:
    """A column that names individuals is `subject`, unless that was given.

    Whatever the outcome, repeats make rows correlate by chance, and a held-out sample whose
    partner trains with the other outcome is called wrongly for that alone. `effect` tells the user
    what the caller does about them.
    """
    if given.subject is not None or study.design.subjects is not None:
        return study
    name = likely_subjects(study.samples.drop(columns=list(study.outcomes), errors="ignore"))
    if name is None:
        return study
    note(
        f"Samples with the same {name} {effect}. Give {mention('subject', name)} if they are "
        'from one individual, and `subject="sample"` if they are unrelated.'
    )
    samples = study.samples.copy()
    if samples[name].hasnans:  # Such a sample is an individual of its own.
        cells = zip(as_text(samples[name]), study.sample_ids, strict=True)
        samples[name] = [cell or f"only {id_}" for cell, id_ in cells]
    design = study.settings.get("design", {}) | {"subject": name}
    return replace(study, samples=samples, settings=study.settings | {"design": design})


def refuse_unfair_tests(study: Study, given: Settings, source: str) -> None:
    """Stop at what would make noise significant, if the settings are those of a verb that tests.

    That is a mistyped name in `derived`, repeated samples, and depth or a joined cohort that
    follows an outcome. `source` names the sample table.
    """
    for name in given.part(Independence).derived:
        if not name.casefold().startswith(PREFIX):
            find_name(name, {*study.samples, *study.outcomes}, "`derived`: the sample table")
    if not isinstance(given, Subjects):
        return
    depths = np.array([study.origin.depths.get(id_, np.nan) for id_ in study.sample_ids])
    joined = joined_depths(study.samples)
    for outcome in study.outcomes.values():
        if given.subject is None:
            refuse_repeats(study.samples, outcome, source)
        if study.design.cohorts is not None and not hasattr(given, "adjust"):
            shares = pd.Series(outcome.is_case).groupby(study.design.cohorts).mean()
            if np.ptp(shares) > _UNEVEN:
                first = mention("where", f"cohort={study.design.cohort_names[0]}")
                raise InputError(
                    f"The joined cohorts hold from {shares.min():.0%} to {shares.max():.0%} of "
                    "cases, so their platforms would pass for a finding, and this analysis cannot "
                    f"take those out. Analyse each cohort apart, as by {first}."
                )
        if joined is not None and follows(joined, outcome, study.design):
            raise InputError(
                f"The depth of the joined cohorts goes with {outcome.name}. {_SHALLOW} Join them "
                'again with `transform="rarefy"` for each matrix of counts, and `transform="none"` '
                f"for any other. To take the values as they are, delete {JOINED_DEPTH} from "
                f"{source}."
            )
        if study.origin.depths and follows(depths, outcome, study.design):
            is_logged = "log2" in transform_steps(study.settings["transform"])
            thinning = mention("transform", "rarefy,log2" if is_logged else "rarefy")
            judged = Scale(study.settings.get("judged_scale", "linear"))
            stated = Scale.LINEAR
            if judged.is_log:
                stated = judged if judged.has_base else Scale.LOG2
            raise InputError(
                f"The depth of {study.source} goes with {outcome.name}. {_SHALLOW} Read the raw "
                f"counts with {thinning}, which thins all samples to equal depth. To take the "
                f"values as they are, state their scale, as by {mention('scale', stated.value)}. "
                "For a store, give either option to cluster."
            )
