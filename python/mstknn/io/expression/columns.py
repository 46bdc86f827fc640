"""Which columns of a table are samples. What the user states decides; what is unclear is refused.

Without a sample table or `columns`, every column of numbers is a sample. Before that is accepted,
the table is checked for what would make it wrong: statistics, several measures of each sample,
columns whose values are unlike the samples', a long layout, and a missing header or id column.
"""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import permutations
from string import digits

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, listing, mention
from mstknn._support.options import split_names
from mstknn.io.expression.samples import SampleTables, names_samples
from mstknn.io.settings import Layout
from mstknn.io.text.cells import (
    are_row_numbers,
    as_text,
    folded,
    is_empty,
    is_wordy,
    shape,
    to_number,
)
from mstknn.io.text.ids import ROWS_SEEN, are_measurements, names_ids, names_rows
from mstknn.io.text.rows import note_left_out
from mstknn.io.text.tables import Table, plain_name

# These three are compared with the `plain_name` of a heading.
DECOY_FLAGS = ("reverse", "contaminant", "potentialcontaminant")  # MaxQuant marks rows there by +.
_DETAIL = re.compile(
    r"description|(gene|transcript|effective)?length|width|chr(om|omosome)?|strand|gi"
)
_NEVER_MEASURED = re.compile(r"gweight|gorder|(grand|row)?(total|sum|mean|average)|unnamed0\d?")
# These two are searched in the words of a heading, joined by spaces.
_STATISTICS = {
    "p-values": r"(adj)?[pq] ?val(ue)?s?|p ?adj(ust(ed)?)?|adj p|fdr|detection|^[pq]$",
    "fold changes": r"log ?(2|10)? ?fc|(log2?)?fold ?change|lfc|^fc$",
    "means": r"(base ?)?mean|median|average|avg(?! signal)|ave ?expr|^log ?cpm$",
    "spreads": r"std|st ?dev|st ?d ?err|variance|n ?beads|narrays|^(sd|se|sem|cv)$",
}
_UNITS = {
    "TPM": "tpm",
    "FPKM": "[fr]pkm",
    "CPM": "cpm",
    "counts": r"(read)?counts?|num ?reads|(un)?stranded",
    "areas": "area",
    "heights": "height",
}
_KINDS = {kind: re.compile(rf"\b({words})\b") for kind, words in (_STATISTICS | _UNITS).items()}
_COLUMNS_SEEN = 100  # At each side of a wide table.
_OTHER_MAGNITUDE = 30  # Samples of one study seldom differ by this factor in their typical value.


@dataclass(frozen=True)
class Request:
    """What the user, or the file's format, has stated about a matrix."""

    layout: Layout = field(default_factory=Layout)
    samples: SampleTables = field(default_factory=SampleTables)
    details: bool = False  # Whether the columns that describe the rows are of any use.
    described: int = 0  # How many such columns follow the ids.
    whole: bool = False  # Whether all the other columns hold values.

    @property
    def is_fixed(self) -> bool:
        """Whether the format puts the ids first, and a feature in every row."""
        return self.whole or self.described > 0


@dataclass(frozen=True)
class Columns:
    """Places in a table, from 0."""

    ids: int
    values: list[int]
    names: list[str]  # Of the values.
    details: list[int]
    unsure: set[int]  # Places in `values` of columns that start empty, and may prove to be no data.


def choose_columns(head: Table, ids: int, request: Request) -> Columns:
    """From a table's first rows, and the place of its ids."""
    layout, tables, source = request.layout, request.samples, head.source
    head = Table(head.cells.iloc[:ROWS_SEEN], source, head.decimal)
    cells, headings = head.cells, as_text(head.cells.columns)
    may_be_empty = cells.iloc[:1].isna().all().to_numpy() | ~_are_numeric(cells)
    empty = {at for at in np.flatnonzero(may_be_empty).tolist() if is_empty(cells.iloc[:, at])}
    others = [
        place
        for place, heading in enumerate(headings)
        if place != ids
        and (heading or place not in empty)
        and not (place < ids and names_rows(heading))
    ]
    names = {place: headings[place] for place in others[request.described :]}
    if layout.columns:
        names = matching(names, layout.columns, tables, source)
    is_stated = request.whole or bool(layout.columns)

    turned, listed = layout.transpose, set[str]()
    if tables and not turned:
        listed = tables.listed(list(names.values()))
        if not listed and not is_stated:  # The details may outnumber the samples.
            listed = tables.listed(list(_measured(head, names, turned=False).values()))
        turned = not listed  # Its rows are compared with the sample table when all have been read.
    chosen = {place: name for place, name in names.items() if folded(name) in listed}
    if not chosen:
        chosen = names if is_stated else _measured(head, names, turned)
    if not listed and not is_stated:
        _refuse_long_table(head, ids)
        if tables and not tables.listed(as_text(cells.iloc[:, ids])):
            _refuse_ids_within_headings(list(names.values()), tables, source)
        if not turned:
            _refuse_other_than_samples(head, chosen)
    if not chosen:
        raise InputError(
            f"There is no column of numbers in {source} (columns: {listing(names.values())}). "
            "Give a table with a row for each feature and a column for each sample."
        )

    rest = [place for place in others if place not in chosen]
    why = f"that {tables.source} does not list" if listed else "that cannot be measurements"
    if layout.columns and len(chosen) == len(names):
        why = "that `columns` does not name"
    left_out = [headings[place] for place in rest if place not in others[: request.described]]
    note_left_out(left_out, "column", source, why)
    if not (request.details or turned):
        rest = [place for place in rest if plain_name(headings[place]) in DECOY_FLAGS]
    unsure = set() if request.whole else {at for at, place in enumerate(chosen) if place in empty}
    return Columns(ids, list(chosen), list(chosen.values()), rest, unsure)


def matching(
    names: dict[int, str], patterns: Sequence[str], tables: SampleTables, source: str
) -> dict[int, str]:
    """The columns that fit a pattern. Where the sample table lists what * stood for, so named."""
    found, stems = dict[int, str](), dict[int, str]()
    whole = [pattern for pattern in patterns if _fitting(names, pattern)]
    for pattern in split_names(patterns, whole):
        if not (fitting := _fitting(names, pattern)):
            raise InputError(
                f"No column of {source} fits `columns={pattern!r}`, in which * stands for any "
                f"text. It has: {listing(names.values(), 20)}."
            )
        found |= fitting
        parts = folded(pattern.strip()).split("*")
        for place, name in fitting.items():
            stems[place] = name[len(parts[0]) : len(name) - len(parts[-1])] or name
    by_stem = not tables.listed(list(found.values())) and tables.listed(list(stems.values()))
    return dict(sorted((stems if by_stem else found).items()))


def _fitting(names: dict[int, str], pattern: str) -> dict[int, str]:
    only_stars = re.sub(r"[\[?]", r"[\g<0>]", folded(pattern.strip()))
    return {place: name for place, name in names.items() if fnmatchcase(folded(name), only_stars)}


def _are_numeric(cells: pd.DataFrame, kinds: str = "fiub") -> np.ndarray:
    return np.array([dtype.kind in kinds for dtype in cells.dtypes], dtype=bool)


def _measured(head: Table, names: dict[int, str], turned: bool) -> dict[int, str]:
    """Without the columns that describe the rows. If rows are samples, a gene may have any name."""
    kinds = [dtype.kind for dtype in head.cells.dtypes]
    has_numbers = any(kinds[place] in "fiu" for place in names)
    is_numbered = turned and 2 * len(_numbered(names)) > len(names)

    def is_detail(place: int, name: str) -> bool:
        plain, kind = plain_name(name), kinds[place]
        if _NEVER_MEASURED.fullmatch(plain) or (kind == "b" and has_numbers):
            return True
        if (names_ids(name) or _DETAIL.fullmatch(plain)) and not (turned and kind in "fiu"):
            return True
        if name and (names_rows(name) or (turned and plain.endswith("id"))):
            texts = as_text(head.cells.iloc[:, place])
            serial = len(set(texts)) == len(texts) and all(map(str.isdecimal, texts))
            if serial and (plain.endswith("id") or (len(texts) > 3 and are_row_numbers(texts))):
                return True
        if is_numbered and plain.isalpha() and kind in "fiu":  # Such as the number of taxa.
            first, *rest = head.cells.iloc[:, place]
            return bool(first) and len(rest) > 2 and set(rest) == {first}
        return kind not in "fiub" and is_wordy(as_text(head.cells.iloc[:, place]))

    names = {place: name for place, name in names.items() if not is_detail(place, name)}
    # Start and end may be times of sampling, or positions on a chromosome.
    ends = [place for place, name in names.items() if plain_name(name) in ("start", "end")]
    if ends and not turned and not (_numbers(head, ends) % 1).any(axis=None):
        has_chromosome = head.find("chr", "chrom", "chromosome", "strand") is not None
        if has_chromosome or set(ends) <= set(_unlike_samples(head, names)):
            return {place: name for place, name in names.items() if place not in ends}
    return names


def _numbers(head: Table, places: list[int]) -> pd.DataFrame:
    """These columns, with NaN for any cell that is no number, or is vast."""
    values = head.cells.iloc[:, places].set_axis(places, axis=1)
    for place in values.select_dtypes(exclude=["number", "bool"]):
        values[place] = [to_number(cell, head.decimal) for cell in as_text(values[place])]
    values = values.astype(np.float64)
    return values.where(values.abs() < 1e300)


def _numbered(names: dict[int, str]) -> list[int]:
    """The columns of a series, as wt_1 and wt_2, or of several barcodes that are built alike."""
    shapes = {place: shape(name) for place, name in names.items() if re.search(r"\d", name)}
    series = Counter(shapes.values())
    builds = {single: re.sub(r"[^\W\d_]+", "a", single) for single in series if series[single] == 1}
    alike = Counter(builds.values())
    return [
        place for place, form in shapes.items() if form not in builds or alike[builds[form]] > 2
    ]


def _unlike_samples(head: Table, names: dict[int, str]) -> list[int]:
    """The columns whose values are of another kind than the samples', such as retention times.

    The numbered columns, or else all, show what a sample is like. A numbered column is never
    doubted alone, since it may be a poor sample: only a whole series of far lower values is.
    """
    numbered = set(_numbered(names))
    places = sorted(names, key=numbered.__contains__)
    values = _numbers(head, list(dict.fromkeys(places[:_COLUMNS_SEEN] + places[-_COLUMNS_SEEN:])))
    values = values.dropna(axis=1, how="all")
    if min(values.shape) < 3:
        return []
    is_numbered = values.columns.isin(numbered)
    levels = values.abs().where(values != 0).median()
    series = levels[is_numbered].groupby(lambda place: shape(names[place]))
    series_levels = series.transform("median")[series.transform("size") > 1]
    faint = series_levels.index[_OTHER_MAGNITUDE * series_levels < series_levels.max()]
    if is_numbered.all():
        return faint.tolist()
    usual = values.columns[is_numbered].difference(faint)
    usual = usual if len(usual) > 1 else values.columns
    factors = np.exp(np.abs(np.log(levels / levels[usual].quantile(0.5, "higher"))))
    if len(values) < (5 if is_numbered.any() else 8):  # Few rows show only a vast difference.
        differs = factors > _OTHER_MAGNITUDE**2
    else:
        differs = (factors > _OTHER_MAGNITUDE) | _differ_in_shape(values, usual)
    return sorted([*faint, *values.columns[differs & ~is_numbered]])


def _differ_in_shape(values: pd.DataFrame, usual: pd.Index) -> pd.Series:
    """Which columns differ from the usual ones in their fractions, row order or distribution."""
    chance = 1 / np.sqrt(len(values))  # About the standard error of each statistic here.
    fractions = (values % 1 > 0).sum() / (values.abs() > 0).sum()
    is_other_type = (fractions - fractions[usual].quantile(0.5, "higher")).abs() > 0.5

    # Samples agree on which rows are high, whatever their depth. Other columns seldom do.
    correlations = values.rank().corr().fillna(0).mask(np.eye(values.shape[1], dtype=bool))
    agreement = correlations[usual].median(axis=1)
    expected = agreement[usual].median()
    spreads = values.where(values > 0).apply(np.log).std()
    is_as_wide = 3 * spreads > spreads[usual].quantile(0.5)
    follows = (expected > 0.5) & (agreement > expected - 0.1) & is_as_wide
    strays = (expected > 0.5) & (agreement < min(expected / 2, expected - 3 * chance))

    # The Kolmogorov-Smirnov distance from the median of the usual distributions.
    grid = np.nanquantile(values, np.linspace(0, 1, 40))
    shares = pd.DataFrame([(values <= point).sum() / values.count() for point in grid])
    distances = shares.sub(shares[usual].median(axis=1), axis=0).abs().max()
    is_far = distances > np.clip(1.5 * (distances[usual].median() + chance), 0.3, 0.9)
    is_signed = (values < 0).any()  # Log-ratios of one study differ widely in their spread.
    is_log_ratio = is_signed & bool(is_signed[usual].any())
    return is_other_type | strays | (is_far & ~follows & ~is_log_ratio)


def _refuse_other_than_samples(head: Table, names: dict[int, str]) -> None:
    """Refuse statistics, several measures or unlike values among the would-be samples."""
    kinds: dict[str, list[int]] = {}
    for place, name in names.items():
        words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name)))
        kind = next((kind for kind, known in _KINDS.items() if known.search(words.lower())), "")
        kinds.setdefault(kind, []).append(place)
    statistics = {kind: places for kind, places in kinds.items() if kind in _STATISTICS}
    units = {kind: places for kind, places in kinds.items() if kind in _UNITS}
    unlike, samples = _unlike_samples(head, names), list(names)
    if (statistics and len(kinds) > 1) or len(units) > 1:
        found = statistics or units
        measures = [places for kind, places in kinds.items() if kind not in statistics]
        samples = max(measures, key=len, default=[])
        if len(samples) < 3:
            what = "is a table of results" if statistics else "holds several measures of one sample"
            raise InputError(
                f"{head.source} {what} ({listing(names.values())}). Give a matrix of one measure, "
                "with a column for each sample."
            )
    elif unlike:
        found = {"values unlike those of the samples": unlike}
    else:
        return
    described = (f"{kind} ({listing(map(names.get, places), 4)})" for kind, places in found.items())
    alike = [names[place] for place in samples if place not in unlike] or list(names.values())
    numbered = [name for name in alike if re.search(r"\d", name)]
    is_series = len(set(map(shape, numbered))) < len(numbered)
    choice = _choice(numbered if is_series or 2 * len(numbered) > len(alike) else alike, head)
    raise InputError(
        f"Not every column of numbers in {head.source} can be a sample: it has "
        f"{' and '.join(described)}. Choose the samples by {mention('columns', choice)}, in "
        "which * is any text, or list them in `samples`."
    )


def _choice(samples: list[str], head: Table) -> str:
    """A short value of `columns` that fits these columns and no others."""
    samples = [name for name in samples if name.startswith("LFQ intensity ")] or samples
    start = os.path.commonprefix(samples)  # noqa: RUF071
    ends = [name[len(start) :][::-1] for name in samples]
    end = os.path.commonprefix(ends)[::-1]  # noqa: RUF071
    stems = dict.fromkeys(re.sub(r"\d.*\d|\d", "*", name) for name in samples)
    headings = dict(enumerate(as_text(head.cells.columns)))
    for patterns in [f"{start.rstrip(digits)}*{end.lstrip(digits)}"], [f"{start}*{end}"], stems:
        fitting = (name for pattern in patterns for name in _fitting(headings, pattern).values())
        if len(patterns) <= _COLUMNS_SEEN and set(fitting) == set(samples):
            return ",".join(patterns)
    return ",".join(samples) if len(samples) <= _COLUMNS_SEEN else "PATTERN"


def _refuse_ids_within_headings(names: list[str], tables: SampleTables, source: str) -> None:
    """Refuse headings that hold the sample table's ids and more, as S01.AVG_Signal holds S01."""
    for table in tables.tables:
        for _, column in table.cells.iloc[:3, :3].items():
            ids = as_text(column)
            if not ids or not all(ids) or to_number(ids[0]) is not None:
                continue
            patterns = [name.replace(ids[0], "*", 1) for name in names if ids[0] in name]
            if fit := [p for p in patterns if all(p.replace("*", id_) in names for id_ in ids)]:
                choices = listing(mention("columns", pattern) for pattern in dict.fromkeys(fit))
                raise InputError(
                    f"The ids in {tables.source} ({listing(ids)}) are only a part of the headings "
                    f"of {source}. Say which columns hold the values: {choices}."
                )


def _refuse_long_table(head: Table, ids: int) -> None:
    """Refuse a table with a row for each pair of a sample and a feature."""
    cells, names, height = head.cells, as_text(head.cells.columns), len(head.cells)
    labels = [
        place
        for place, is_text in enumerate(_are_numeric(cells, "O"))
        if place == ids or is_text or names_samples(names[place])
    ]
    codes = {place: pd.factorize(cells.iloc[:, place])[0] for place in labels[:12]}
    counts = {place: len(set(column)) for place, column in codes.items()}
    for a, b in permutations(codes, 2):
        # A long file may start with only one sample, or with only one feature.
        is_named = names_samples(names[a]) and (counts[a] > 1 or names_ids(names[b]) or b == ids)
        is_named |= names_samples(names[b]) and names_ids(names[a])
        is_grid = a == ids and 2 * counts[b] <= height and counts[a] * counts[b] <= 1.25 * height
        if 2 * counts[a] > height or not (is_named or is_grid):
            continue
        if len(np.unique(codes[a] * (height + 1) + codes[b])) == height:
            raise InputError(
                f"{head.source} is a long table, with a row for each {names[a]} and {names[b]}. "
                "Reshape it to a row for each feature and a column for each sample, as pivot does "
                "in pandas and pivot_wider in R."
            )


def check_edges(head: Table, columns: Columns, layout: Layout, line: int) -> None:
    """Refuse a header, on that line, or a column of ids that could as well be measurements."""
    corner = str(head.cells.columns[columns.ids])
    if names_ids(corner):
        return
    names = columns.names
    numbers = np.array([to_number(name, head.decimal) for name in names])
    if layout.header_row is None and any(names) and None not in numbers:
        is_counter = numbers.tolist() == list(range(1, len(numbers) + 1))
        rises = len(numbers) >= 6 and (np.diff(numbers) > 0).all()  # Fewer could rise by chance.
        is_cornered = names_rows(corner) and not are_measurements(names, head.decimal)
        if not (is_counter or rises or is_cornered):
            raise InputError(
                f"The first row of {head.source} holds values ({listing(names, 3)}) where sample "
                f"ids belong. Add a header row or, if these are ids, give `header_row={line}`."
            )
    ids = as_text(head.cells.iloc[:ROWS_SEEN, columns.ids])
    if layout.id_column is None and not names_rows(corner) and all(map(str.isdecimal, ids)):
        are_counts = _are_numeric(head.cells, "iu")[columns.values].all()
        if are_counts and (np.diff(np.array(ids, float)) < 0).any():
            raise InputError(
                f"Column {corner} of {head.source} ({listing(ids, 3)}) could be ids or a sample. "
                f"Add a column of ids or, if these are ids, give `id_column={columns.ids + 1}`."
            )
