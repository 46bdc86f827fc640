"""Times to an event, some of them censored, and the scores that stand for them as a marker."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, listing, mention
from mstknn._support.options import split_names
from mstknn.io.text.cells import as_text, folded, to_numbers
from mstknn.io.text.tables import Table, find_name
from mstknn.study.markers import samples_meeting

# Words that say by themselves whether the event happened. cBioPortal writes "1:DECEASED".
_HAPPENED = re.compile(
    r"1:.*|event|dead|death|died|deceased|(dead|died) (of|from|with) (the )?(disease|tumou?r)|dod"
    r"|relapsed?|recurr(ed|ence)|progress(ed|ion)|recurred/progressed|metastas[ie]s"
)
_CENSORED = re.compile(
    r"0:.*|censor(ed)?|alive|living|survived|ned"
    r"|(no|non|not)[ _-]?(event|relapsed?|recurr(ed|ence)|progress(ed|ion)|metastas[ie]s)"
    r"|(disease|event|relapse|recurrence|progression)[ _-]?free"
)
# Answers, whose sense is that of the column's name.
_ANSWERS = {"1": 1, "true": 1, "yes": 1, "y": 1, "0": 0, "false": 0, "no": 0, "n": 0}
_OPPOSITE_NAME = re.compile(r"cens|cnsr|alive|living|survived|survivor")

# The words of column names, from which the event that belongs to a time is found.
_TIME_WORDS = {"t", "tte", "time", "futime", "days", "weeks", "months", "mo", "years", "yrs"}
_EVENT_WORDS = {"e", "event", "events", "fustat", "cens", "censor", "censored", "censoring", "cnsr"}
_STATE_WORDS = {"status", "vital", "dead", "death", "died", "indicator", "ind"}
_OVERALL_WORDS = {"os", "overall", "survival", "surv", "follow", "followup", "fu"}
_FILLERS = {"up", "last", "to", "of", "in", "free"}
_ENDPOINT = re.compile(r"[a-z]{1,3}f[si]|[a-z]{1,2}ss|ttp|bcr|relapse|recurrence|progression|met.*")


def survival_columns(given: str | Sequence[str] | None, table: Table) -> list[str]:
    """The table's names for the one or two times and then the event; none if none were given."""
    names = split_names(given, table.cells.columns)
    if len(names) not in (0, 2, 3):
        raise InputError('Give two columns, the time and then the event: `survival="months,died"`.')
    if names and table.cells.columns.empty:
        raise InputError("There is no sample table to take survival from. Give one by `samples`.")
    return [find_name(name, table.cells.columns, table.source) for name in names]


def with_one_time(
    table: Table, columns: list[str], where: Sequence[str] = ()
) -> tuple[Table, list[str]]:
    """The table ready for `read_survival`, and its names for the time and the event.

    Of two times, the later that a sample has goes in the first, and the second is dropped. An
    "unknown" event is a gap. Only the gaps of samples that meet `where` can be a fault.
    """
    *times, event = columns
    cells = table.cells.copy()
    unknown = [folded(cell) in ("unknown", "?") for cell in as_text(cells[event])]
    cells[event] = cells[event].mask(np.array(unknown))
    if len(times) == 2:
        first, second = (to_numbers(cells[time], table.source, table.decimal) for time in times)
        cells[times[0]] = np.fmax(first, second)
        cells = cells.drop(columns=list({times[1]} - {times[0]}))
    is_used = np.ones(len(cells), bool)
    for condition in where:
        is_used &= samples_meeting(table, condition)[0]
    _refuse_telling_gaps(cells[is_used], times[0], event, table.source)
    return replace(table, cells=cells), [times[0], event]


def _refuse_telling_gaps(cells: pd.DataFrame, time: str, event: str, source: str) -> None:
    """Stop if the time is missing mostly for those with the event, or for those without."""
    events = np.array([_event(cell) for cell in as_text(cells[event])], float)
    gaps = cells[time].isna().to_numpy()
    censored, happened = gaps[events == 0], gaps[events == 1]
    if not (len(censored) and len(happened)):
        return
    share = np.r_[censored, happened].mean()
    error = np.sqrt(share * (1 - share) * (1 / len(censored) + 1 / len(happened)))
    difference = abs(censored.mean() - happened.mean())
    if difference <= max(0.25, 3 * error) and censored.all() == happened.all():
        return
    # The other time is the column of numbers that fills most of these gaps and has its own.
    numbers = cells.select_dtypes("number").drop(columns=[time, event], errors="ignore")
    filled = numbers.loc[gaps, numbers.isna().any()].count()
    remedy = "Give a column that holds the time of the event, or else of the last follow-up."
    if len(filled) and 2 * filled.max() > gaps.sum():
        both = mention("survival", f"{time},{filled.idxmax()},{event}")
        remedy = f"Give both columns of times: {both}."
    raise InputError(
        f"In {source}, {time} is missing for {censored.sum()} of the {len(censored)} survivors "
        f"and {happened.sum()} of the {len(happened)} with the event, so leaving those out would "
        f"bias every result. {remedy}"
    )


def read_survival(table: Table, ids: pd.Index, time: str, event: str) -> pd.DataFrame:
    """The `time` and the `event`, 1 or 0, of these samples, which must all have both."""
    cells, source = table.cells.loc[ids], table.source
    times = to_numbers(cells[time], source, table.decimal)
    if (wrong := ~(np.isfinite(times) & (times >= 0))).any():
        raise InputError(
            f"{source}, column {time}: a time to an event cannot be negative or infinite, as in "
            f"{listing(ids[wrong])}. Correct it, or use "
            f"{mention('where', f'sample!={ids[wrong][0]}')}."
        )
    events = _events(cells[event], source)
    if not events.any():
        raise InputError(f"No sample of {source} has the event in {event}, so none can be ranked.")
    survival = pd.DataFrame({"time": times, "event": events}, ids)
    if not log_rank_scores(survival).any():
        raise InputError(f"The times in column {time} of {source} put the samples in no order.")
    return survival


def log_rank_scores(survival: pd.DataFrame) -> np.ndarray:
    """The event minus the Nelson-Aalen cumulative hazard at its time: high for an early event.

    They sum to 0. Their sum over a group is the log-rank test's observed minus expected.
    """
    events = survival["event"].to_numpy(float)
    _, places, leaving = np.unique(survival["time"], return_inverse=True, return_counts=True)
    at_risk = leaving[::-1].cumsum()[::-1]
    return np.asarray(events - (np.bincount(places, events) / at_risk).cumsum()[places])


def refuse_censored(marker: str, samples: pd.DataFrame, source: str) -> None:
    """Stop if a marker is a time, and a column named to match says that some are censored."""
    words = _words(marker)
    if not words & (_TIME_WORDS | _OVERALL_WORDS) and not _ENDPOINT.fullmatch(marker.lower()):
        return
    endpoint = _endpoint(words)
    is_known = all(map(_ENDPOINT.fullmatch, endpoint))
    for name, column in samples.items():
        other = _words(str(name))
        if other & _TIME_WORDS or not other or _endpoint(other) != endpoint:
            continue
        states = set(map(folded, as_text(column))) - {""}
        is_event = states == {"1", "2"} or {0, 1} <= set(map(_event, states))
        is_paired = is_known or other & _EVENT_WORDS
        if is_paired and is_event and (len(states) < 5 and samples[marker].nunique() > 2):
            raise InputError(
                f"Marker {marker} of {source} is a time that {name} says is censored for some "
                "samples, so its values cannot be compared as they stand. Give "
                f"{mention('survival', f'{marker},{name}')} instead. If the two are unrelated, "
                "rename one."
            )


def _words(name: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<!fu)(?=time|status|event|months))", " ", name)
    return set(re.findall(r"[a-z0-9]+", spaced.lower()))


def _endpoint(words: set[str]) -> set[str]:
    return words - _TIME_WORDS - _EVENT_WORDS - _STATE_WORDS - _OVERALL_WORDS - _FILLERS


def _event(cell: str) -> int | None:
    cell = folded(cell)
    return (
        1 if _HAPPENED.fullmatch(cell) else 0 if _CENSORED.fullmatch(cell) else _ANSWERS.get(cell)
    )


def _events(column: pd.Series, source: str) -> np.ndarray:
    cells = as_text(column)
    codes = {cell: _event(cell) for cell in sorted(set(cells))}
    remedy = "Write 1 for the event and 0 for a censored time, or words such as dead and alive."
    if unclear := [cell for cell, code in codes.items() if code is None]:
        raise InputError(
            f"{source}, column {column.name}: among {listing(codes)}, it is not clear whether "
            f"{unclear[0]} means that the event happened. {remedy}"
        )
    if _OPPOSITE_NAME.search(folded(str(column.name))) and set(map(folded, codes)) & {*_ANSWERS}:
        raise InputError(
            f"{source}, column {column.name}: under this name, {listing(codes)} could be read "
            f"either way. Call the column 'event'. {remedy}"
        )
    return np.array([codes[cell] for cell in cells], np.int64)
