"""A run's modules, with the markers that they follow and the gene sets that they hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.text import shortened
from mstknn.clustering.run import Run
from mstknn.engine.nodes.names import Names
from mstknn.io import GeneSets
from mstknn.modules.table import module_table
from mstknn.modules.terms import module_terms
from mstknn.pages.terms import term_labels
from mstknn.screening.job import Links
from mstknn.stats.statistics import centred_ranks
from mstknn.study.covariates import coding
from mstknn.study.study import Study

DRAWN_MODULES = 4
DRAWN_NODES = 30  # Of each.


@dataclass(frozen=True)
class ModuleAnalysis:
    """The modules of a run.

    Attributes
    ----------
    table : DataFrame
        As `Run.module_table`, with each module's closest `marker` and best `term`. Those that
        follow a marker significantly come first, with the markers taking turns, and those that
        only restate a row last.
    links
        Its `table` has every module against every marker.
    terms : DataFrame or None
        The gene sets that each module is enriched in, if any were given.
    profiles, markers : DataFrame
        Modules by samples, and markers by samples.
    codings : dict
        What a high value of each marker stands for, if it is no plain number.
    members : dict
        For the leading modules: standardised values of some of their nodes, by samples.
    nodes : int
        How many rows and pairs could have been in a module.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> with mstknn.cluster(study.expression, study.samples, markers="severity") as run:
    ...     first = mstknn.markers.analyse(run).modules.table.iloc[0]
    >>> bool(first["significant"]), set(study.modules[first["up"].split(", ")])
    (True, {0})
    """

    table: pd.DataFrame
    links: Links
    terms: pd.DataFrame | None
    profiles: pd.DataFrame
    markers: pd.DataFrame
    codings: dict[str, str]
    members: dict[int, pd.DataFrame]
    nodes: int

    def coded(self, marker: str) -> str:
        """A marker's name, with its coding if it has one."""
        return marker + f" ({self.codings[marker]})" * bool(self.codings[marker])


def analyse_modules(
    run: Run, names: Names, dataset: Study, links: Links, sources: Sequence[GeneSets]
) -> ModuleAnalysis:
    """`dataset` is the run's, perhaps on fewer samples or with other names."""
    profiles = run.module_profiles
    table, terms = module_table(run.module_data, names), None
    if len(links.table):
        ranked = links.table.assign(weakness=-links.table["rho"].abs())
        best = ranked.sort_values(["p_family", "weakness"]).drop_duplicates("module")
        table = table.merge(best[["module", "marker", "rho", "p_family", "significant"]], "left")
        strength = table["rho"].abs().where(table["significant"].fillna(False))
        turn = strength.groupby(table["marker"]).rank(ascending=False)  # Or one would fill the top.
        keys = -strength.fillna(0), turn.fillna(np.inf), table["restates"] != ""
        table = table.iloc[np.lexsort(keys)]
    if sources:
        ids = dataset.labels(annotated=False)
        terms = module_terms(run.module_rows(), ids, dataset.annotation, sources)
        first = terms.drop_duplicates("module")
        labels = dict(zip(first["module"], term_labels(first), strict=True))
        table["term"] = [labels.get(module, "") for module in table["module"]]

    return ModuleAnalysis(
        table=table.reset_index(drop=True),
        links=links,
        terms=terms,
        profiles=profiles,
        markers=dataset.markers.reindex(run.sample_ids).T,
        codings={name: coding(list(o.classes)) for name, o in dataset.outcomes.items()},
        members={m: drawn_members(run, m, names) for m in table["module"].head(DRAWN_MODULES)},
        nodes=run.n_nodes - run.n_left_out - len(run.markers),
    )


def node_names(run: Run, dataset: Study) -> Names:
    """The run's, with its rows named as the dataset names them."""
    features, numbering = np.array(dataset.labels(), object), run.nodes.numbering
    return Names(numbering, features, run.markers, run.node_names.aliases)


def drawn_members(run: Run, module: int, names: Names) -> pd.DataFrame:
    """A module's closest pairs, and then the first of its rows on each side, standardised."""
    data, parts = run.module_data, run.module_rows().query(f"module == {module}")
    is_of_rows = (run.modules[: names.numbering.base_rows] == module).sum() >= DRAWN_NODES / 2
    closest = data.central[module, : 0 if is_of_rows else None]
    pairs = closest[closest >= names.numbering.base_rows]
    places = parts.groupby("side").cumcount().to_numpy()
    shown = parts.iloc[np.sort(np.argsort(places, kind="stable")[: DRAWN_NODES - len(pairs)])]
    ids = np.r_[pairs, shown.sort_values("side", ascending=False, kind="stable")["row"]]
    values = run.values(ids)
    values = centred_ranks(values) if run.parameters["metric"] == "spearman" else values
    values = values - values.mean(axis=1, keepdims=True)
    values /= values.std(axis=1, keepdims=True).clip(1e-300)
    return pd.DataFrame(values, names.of(ids), run.sample_ids)


def caption_of(module: Any, most: int = 90) -> str:
    """A line of the table of modules in a few words: its first rows, and its term."""
    if module["restates"]:
        return shortened(f"restates {module['restates']}", most)
    sides = [module[side].split(", ")[:2] for side in ("up", "down") if module[side]]
    rows = " against ".join(", ".join(dict.fromkeys(map(_symbol, side))) for side in sides)
    term = f"; rich in {module['term']}" if module.get("term") else ""
    return shortened((rows or module["central"]) + term, most)


def _symbol(name: str) -> str:
    """SYMBOL.probe is long for a label. A name such as RP11.3 keeps its end."""
    symbol, _, probe = name.partition(".")
    return symbol if len(probe) > 2 and not symbol.isdigit() else name
