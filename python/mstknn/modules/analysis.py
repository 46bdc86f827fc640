"""A study's modules, with the markers that they follow and the gene sets that they hold."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import listing
from mstknn._support.text import shortened
from mstknn.engine.nodes.names import Names
from mstknn.engine.store.modules import Modules
from mstknn.genes.matching import genes_of
from mstknn.genes.terms import Terms, by_kind_of_id
from mstknn.io import GeneSets
from mstknn.modules.source import Source, symbols_of
from mstknn.modules.table import members_table, module_rows, module_table
from mstknn.pages.terms import SMALLEST_P, term_labels
from mstknn.screening.effects import directions
from mstknn.screening.job import Links
from mstknn.stats.statistics import LEVEL, benjamini_hochberg
from mstknn.study.covariates import coding
from mstknn.study.study import Study

Line = Mapping[Hashable, Any]  # Of the table of modules.
_DRAWN_MODULES = 4
_DRAWN_NODES = 30  # Of each.
_MIN_OVERLAP = 3
_TERM_COLUMNS = (
    *("module", "side", "term", "source", "description", "size", "overlap", "expected", "fold"),
    *("p", "adjusted_p", "genes"),
)


@dataclass(frozen=True)
class ModuleAnalysis:
    """The modules of a study.

    Attributes
    ----------
    table : DataFrame
        As `Run.module_table`, with each module's closest `marker` and best `term`. Those that
        follow a marker significantly come first, with the markers taking turns.
    membership : DataFrame
        Every row's `name`, `module` (-1 for none), `kme` and `side`, and then the member pairs.
    links
        Its `table` has every module against every marker.
    terms : DataFrame or None
        The gene sets that each module is enriched in, if any were given.
    profiles, markers : DataFrame
        Modules by samples, and markers by samples.
    cohorts : DataFrame or None
        Modules by cohorts: the members' mean |kME| there.
    spread : Series
        Each sample's scatter across the rows, over that of the median sample.
    has_gradient : bool
        Whether a trend that holds a tenth of the usual row's variance was taken out first.
    codings, directions : dict
        By marker: what its numbers stand for; the words for a negative and for a positive rho.
    members : dict
        For the leading modules: standardised values of some of their nodes, by samples.
    nodes : int
        How many rows could have been in a module.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> with mstknn.cluster(study.expression, study.samples, markers="severity") as run:
    ...     first = mstknn.markers.analyse(run).modules.table.iloc[0]
    >>> bool(first["significant"]), set(study.modules[first["up"].split(", ")])
    (True, {0})
    """

    table: pd.DataFrame
    membership: pd.DataFrame
    links: Links
    terms: pd.DataFrame | None
    profiles: pd.DataFrame
    markers: pd.DataFrame
    cohorts: pd.DataFrame | None
    spread: pd.Series
    has_gradient: bool
    codings: dict[str, str]
    directions: dict[str, tuple[str, ...]]
    members: dict[int, pd.DataFrame]
    nodes: int


def analyse_modules(
    data: Modules, source: Source, study: Study, links: Links, gene_sets: Sequence[GeneSets]
) -> ModuleAnalysis:
    """`study` is the source's, perhaps on fewer samples or with other names and markers."""
    grouped = source.study
    names = Names.of_study(replace(study, markers=grouped.markers), source.nodes.numbering)
    table, terms = module_table(data, names), None
    rows = module_rows(data, names.numbering.base_rows)
    has_gene = np.array(list(map(bool, study.feature_genes or study.ids)))
    rows["symbol"] = np.array(symbols_of(study, study.names), object)[rows["row"]]
    named = rows.sort_values("row", key=lambda numbers: ~has_gene[numbers], kind="stable")
    for side, column in (1, "top_up"), (-1, "top_down"):
        symbols = named[named["side"] == side].drop_duplicates(["module", "symbol"])
        listed = symbols.groupby("module").head(5).groupby("module")["symbol"].agg(", ".join)
        table[column] = [listed.get(module, "") for module in table["module"]]
    if len(links.table):
        table = _by_markers(table, links.table)
    if gene_sets:
        terms = enriched_terms(rows, study, gene_sets)
        best = terms.drop_duplicates("module")
        for column, cells in ("term", term_labels(best)), ("term_side", best["side"]):
            by_module = dict(zip(best["module"], cells, strict=True))
            table[column] = [by_module.get(module, "") for module in table["module"]]

    profiles = pd.DataFrame(data.profiles, columns=grouped.sample_ids).rename_axis("module")
    cohorts = None
    if (numbers := grouped.design.cohorts) is not None:
        spreads = profiles.T.groupby(np.array(grouped.design.cohort_names)[numbers]).std(ddof=0).T
        cohorts = spreads.mul(data.homogeneity, axis=0).clip(upper=1)
    drawn = table["module"].head(_DRAWN_MODULES)
    return ModuleAnalysis(
        table=table,
        membership=members_table(data, names, study).reset_index(drop=True),
        links=links,
        terms=terms,
        profiles=profiles,
        markers=study.markers.reindex(grouped.sample_ids).T,
        cohorts=cohorts,
        spread=pd.Series(1.0 if data.spread is None else data.spread, grouped.sample_ids),
        # Release 0.3.0 stored no spread, and took out no gradient.
        has_gradient=data.spread is not None and source.cleaning.gradient_share > 0.1,
        codings={name: coding(list(o.classes)) for name, o in study.outcomes.items()},
        directions={
            name: tuple(map(str, directions(outcome, np.array([-1, 1]))))
            for name, outcome in study.outcomes.items()
        },
        members={module: drawn_members(data, source, module, names) for module in drawn},
        nodes=names.numbering.base_rows,
    )


def drawn_members(data: Modules, source: Source, module: int, names: Names) -> pd.DataFrame:
    """A module's closest pairs, and then the first of its rows on each side, as it sees them."""
    base_rows = names.numbering.base_rows
    pairs = data.central[module][data.central[module] >= base_rows]
    rows = module_rows(data, base_rows).query(f"module == {module}")
    places = rows.groupby("side").cumcount().to_numpy()
    shown = rows.iloc[np.sort(np.argsort(places, kind="stable")[: _DRAWN_NODES - len(pairs)])]
    ids = np.r_[pairs, shown.sort_values("side", ascending=False, kind="stable")["row"]]
    values = source.in_input_order(source.cleaned(ids)) * source.nodes.samples**0.5
    return pd.DataFrame(values, names.of(ids), source.study.sample_ids)


def caption_of(module: Line, most: int = 90) -> str:
    """A module in a few words: the first genes of each side, and its gene set with its side."""
    if module["restates"]:
        return shortened(f"restates {module['restates']}", most)
    if not module["rows"]:
        return shortened(f"pairs such as {module['central'].split(', ')[0]}", most)
    sides = [f"{side}: {genes}" for side in ("up", "down") if (genes := genes_on(module, side, 2))]
    return shortened("; ".join(sides), most)


def genes_on(module: Line, side: str, count: int) -> str:
    """The first genes of one side, with the module's gene set if that is on this side."""
    genes = ", ".join(module[f"top_{side}"].split(", ")[:count])
    if module.get("term_side") in (side, "both"):
        return f"{genes} (rich in {module['term']})"
    return genes


def _by_markers(table: pd.DataFrame, links: pd.DataFrame) -> pd.DataFrame:
    """With each module's closest marker. The markers take turns, or one would fill the top."""
    ranked = links.assign(weakness=-links["rho"].abs()).sort_values(["p_family", "weakness"])
    columns = ["module", "marker", "rho", "p_family", "significant", "direction"]
    table = table.merge(ranked.drop_duplicates("module")[columns], "left")
    strength = table["rho"].abs().where(table["significant"].astype("boolean").fillna(False))
    turn = strength.groupby(table["marker"]).rank(ascending=False)
    order = np.lexsort((-strength.fillna(0), turn.fillna(np.inf), table["restates"] != ""))
    return table.iloc[order].reset_index(drop=True)


def enriched_terms(rows: pd.DataFrame, study: Study, gene_sets: Sequence[GeneSets]) -> pd.DataFrame:
    """The enriched terms, by module and then best first. A term counts for both sides together
    only if neither has it alone.

    Benjamini and Hochberg's rule covers every side of every module with every term. A probe of
    several genes counts for none, since they would seem to agree with each other.
    """
    tables, tests = [], 0
    for group, known in by_kind_of_id(gene_sets):
        translated = genes_of(study.ids, study.annotation, known, listing(s.source for s in group))
        genes = [symbols if len(symbols) == 1 else () for symbols in translated]
        terms = Terms(group, chain.from_iterable(genes))
        for module, members in rows.groupby("module"):
            for side, listed in _sides(members, genes).items():
                table, tests = terms.test(listed, _MIN_OVERLAP), tests + len(terms)
                if (is_small := table["p"].to_numpy() <= LEVEL).any():
                    tables.append(table[is_small].assign(module=module, side=side))
    if not tables:
        return pd.DataFrame(columns=list(_TERM_COLUMNS))
    table = pd.concat(tables, ignore_index=True).sort_values("p", kind="stable")
    table["p"] = table["p"].clip(SMALLEST_P)
    table["adjusted_p"] = benjamini_hochberg(table["p"].to_numpy()) * tests / len(table)
    table = table.loc[table["adjusted_p"] <= LEVEL, list(_TERM_COLUMNS)]
    table = table.sort_values("side", key=lambda sides: sides == "both", kind="stable")
    table = table.drop_duplicates(["module", "source", "term"])
    return table.sort_values(["module", "p"], ignore_index=True)


def _sides(rows: pd.DataFrame, genes: Sequence[tuple[str, ...]]) -> dict[str, set[str]]:
    """The genes that raise a module's profile, those that lower it, and both together."""
    up, down = (
        {gene for row in rows["row"][rows["side"] == side] for gene in genes[row]}
        for side in (1, -1)
    )
    sides = {"up": up, "down": down, "both": up | down if up and down else set()}
    return {side: listed for side, listed in sides.items() if len(listed) >= _MIN_OVERLAP}
