"""The gene sets that modules are enriched in, against the rows of their run."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from mstknn._support.notes import listing
from mstknn.genes.matching import genes_of
from mstknn.genes.sources import by_kind_of_id
from mstknn.genes.terms import Terms
from mstknn.io import Annotation, GeneSets
from mstknn.pages.terms import SMALLEST_P
from mstknn.stats.statistics import LEVEL

MIN_OVERLAP = 3
_COLUMNS = (
    *("module", "side", "term", "source", "description", "size", "overlap", "expected", "fold"),
    *("p", "adjusted_p", "genes"),
)


def module_terms(
    parts: pd.DataFrame, ids: list[str], annotation: Annotation | None, sources: Sequence[GeneSets]
) -> pd.DataFrame:
    """The enriched terms, by module and then best first. `parts` is as `Run.module_rows` gives.

    Benjamini and Hochberg's rule covers every side of every module with every term. A probe of
    several genes counts for none, since they would seem to agree with each other.
    """
    tables, tests = [], 0
    for group, known in by_kind_of_id(sources):
        translated = genes_of(ids, annotation, known, listing(sets.source for sets in group))
        genes = [own if len(own) == 1 else () for own in translated]
        terms = Terms(group, chain.from_iterable(genes))
        for module, rows in parts.groupby("module"):
            for side, own in _sides(rows, genes).items():
                table, tests = terms.test(own, MIN_OVERLAP), tests + len(terms)
                if (is_small := table["p"].to_numpy() <= LEVEL).any():
                    tables.append(table[is_small].assign(module=module, side=side))
    if not tables:
        return pd.DataFrame(columns=list(_COLUMNS))
    table = pd.concat(tables).sort_values("p", kind="stable")
    table["p"] = table["p"].clip(SMALLEST_P)
    rates = table["p"].to_numpy() * tests / np.arange(1, len(table) + 1)
    table["adjusted_p"] = np.minimum.accumulate(rates[::-1])[::-1]
    table = table.loc[table["adjusted_p"] <= LEVEL, list(_COLUMNS)]
    table = table.drop_duplicates(["module", "source", "term"])
    return table.sort_values("module", kind="stable", ignore_index=True)


def _sides(rows: pd.DataFrame, genes: Sequence[tuple[str, ...]]) -> dict[str, set[str]]:
    """The genes that raise a module's profile, those that lower it, and both together."""
    numbers, is_up = rows["row"].to_numpy(), rows["side"].to_numpy() > 0
    up, down = ({gene for row in numbers[own] for gene in genes[row]} for own in (is_up, ~is_up))
    sides = {"up": up, "down": down, "both": up | down if up and down else set()}
    return {side: own for side, own in sides.items() if len(own) >= MIN_OVERLAP}
