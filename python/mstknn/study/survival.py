"""Times to an event, some of them censored, and the scores that stand for them as a marker."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn._support.options import split_names
from mstknn.io.text.cells import as_text, folded, to_numbers
from mstknn.io.text.tables import Table, find_name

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
    """The table's names for the time and the event, or nothing if none were given."""
    names = split_names(given, table.cells.columns)
    if len(names) not in (0, 2):
        raise InputError('Give two columns, the time and then the event: `survival="months,died"`.')
    if names and table.cells.columns.empty:
        raise InputError("There is no sample table to take survival from. Give one by `samples`.")
    return [find_name(name, table.cells.columns, table.source) for name in names]


def without_unknown(table: Table, event: str) -> Table:
    """With gaps where the event is said to be unknown, which among words passes for a class."""
    unknown = [folded(cell) in ("unknown", "?") for cell in as_text(table.cells[event])]
    return replace(
        table, cells=table.cells.assign(**{event: table.cells[event].mask(np.array(unknown))})
    )


def read_survival(table: Table, ids: pd.Index, time: str, event: str) -> pd.DataFrame:
    """The `time` and the `event`, 1 or 0, of these samples, which must all have both."""
    cells, source = table.cells.loc[ids], table.source
    times = to_numbers(cells[time], source, table.decimal)
    if (wrong := ~(np.isfinite(times) & (times >= 0))).any():
        raise InputError(
            f"{source}, column {time}: a time to an event cannot be negative or infinite, as in "
            f'{listing(ids[wrong])}. Correct it, or use `where="sample!={ids[wrong][0]}"`.'
        )
    events = _events(cells[event], source)
    if not events.any():
        raise InputError(f"No sample of {source} has the event in {event}, so none can be ranked.")
    timeless = table.cells[event][table.cells[time].isna()]
    if events.all() and 0 in map(_event, as_text(timeless)):
        raise InputError(
            f"In {source}, only the samples with an event have a {time}, so the survivors would be "
            "left out. Give a column that also holds their time of last follow-up."
        )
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
        own = _words(str(name))
        if own & _TIME_WORDS or not own or _endpoint(own) != endpoint:
            continue
        states = set(map(folded, as_text(column))) - {""}
        is_event = states == {"1", "2"} or {0, 1} <= set(map(_event, states))
        is_paired = is_known or own & _EVENT_WORDS
        if is_paired and is_event and (len(states) < 5 and samples[marker].nunique() > 2):
            raise InputError(
                f"Marker {marker} of {source} is a time that {name} says is censored for some "
                "samples, so its values cannot be compared as they stand. Give "
                f'`survival="{marker},{name}"` instead. If the two are unrelated, rename one.'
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
