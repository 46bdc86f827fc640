"""Modules by name: the rows that they are made of, and their table."""

import numpy as np
import pandas as pd

from mstknn.engine.nodes.names import Names
from mstknn.engine.store.modules import Modules

SHOWN_ROWS = 10  # On each side of a module, in its table.


def module_rows(modules: Modules, base_rows: int) -> pd.DataFrame:
    """The rows that each module is made of: its members, and those that stand out in its pairs.

    Within a module, the commonest come first, and then the members that are closest to the profile.
    """
    labels, correlations = modules.labels[:base_rows], modules.correlations[:base_rows]
    rows = np.flatnonzero(labels >= 0)
    rows = rows[np.argsort(-np.abs(correlations[rows]), kind="stable")]
    sides = np.where(correlations[rows] < 0, -1, 1)
    members = pd.DataFrame({"module": labels[rows], "row": rows, "side": sides, "pairs": 0})
    both = pd.concat([pd.DataFrame(modules.parts[:])[list(members)], members]).astype(np.int64)
    both = both.drop_duplicates(["module", "row", "side"])
    return both.sort_values("module", kind="stable", ignore_index=True)


def module_table(modules: Modules, names: Names, shown_rows: int = SHOWN_ROWS) -> pd.DataFrame:
    """One line for each module, from the largest. Those that only restate a row come last."""
    count, base_rows = len(modules.sizes), names.numbering.base_rows
    labels = modules.labels[:base_rows]
    shown = module_rows(modules, base_rows).groupby(["module", "side"]).head(shown_rows)
    listed = shown.groupby(["module", "side"])["row"].agg(list).to_dict()

    def named(ids: np.ndarray | list[int]) -> str:
        ids = np.asarray(ids, np.int64)
        return ", ".join(names.of(ids[ids >= 0]))

    rows = np.bincount(labels[labels >= 0], minlength=count)
    table = pd.DataFrame(
        {
            "module": np.arange(count),
            "size": modules.sizes,
            "rows": rows,
            "pairs": modules.sizes - rows,
            "homogeneity": modules.homogeneity,
            "stability": modules.stability,
            "central": [named(ids) for ids in modules.central],
            "up": [named(listed.get((module, 1), [])) for module in range(count)],
            "down": [named(listed.get((module, -1), [])) for module in range(count)],
            "restates": [named([row]) for row in modules.restated],
        }
    )
    return table.iloc[np.argsort(modules.restated >= 0, kind="stable")].reset_index(drop=True)
