"""The modules of a run, as a section of its report."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import pandas as pd

from mstknn._support.notes import listing
from mstknn.markers.reporting.columns import EFFECTS, MODULE_COLUMNS, headed
from mstknn.modules import figures as figures
from mstknn.modules.analysis import ModuleAnalysis
from mstknn.pages.page import Figure, Part, Table
from mstknn.pages.terms import ENRICHMENT_COLUMNS, term_columns

SHOWN_MODULES = 15
_STABLE = 0.6


def module_parts(found: ModuleAnalysis) -> Iterator[Part]:
    """One of the figures is the page's main one, if there are any modules."""
    table, links = found.table, found.links.table
    yield (
        "A module is a group of rows or pairs that follow one profile across the samples. Nodes "
        "that fit none are left free. The markers had no part in forming them."
    )
    yield modules_table(table)
    if table.empty:
        return
    if len(links):
        yield links_part(found)
    yield map_part(found)
    for module in table.head(len(found.members)).to_dict("records"):
        yield members_part(found, module, found.members[module["module"]])
    if len(links):
        yield links_table(found, links)
    if found.terms is not None:
        yield terms_table(found.terms)
    profiles = found.profiles.reset_index()
    yield Table("module-profiles", profiles, "Each module's profile in each sample.", rows=0)


def modules_table(table: pd.DataFrame) -> Table:
    order = "Those that follow a marker come first, and then" if "marker" in table else "First come"
    caption = f"The modules. {order} the largest."
    return Table("modules", table, caption, headed(table, MODULE_COLUMNS), SHOWN_MODULES)


def links_part(found: ModuleAnalysis, link: str | None = None) -> Figure:
    caption = (
        "Spearman's rho of each marker with the profiles of the leading modules, whose sizes are "
        f"in brackets. A star marks what is significant.{_codings(found)}"
    )
    return Figure("modules-markers", figures.links_figure(found, link), caption, main=True)


def map_part(found: ModuleAnalysis, link: str | None = None) -> Figure:
    some = f"first {figures.MAPPED_MODULES} " * (len(found.table) > figures.MAPPED_MODULES)
    caption = (
        f"How the {some}modules relate. A larger circle is a larger module. Lines join each to "
        f"the {figures.LINES} most like it, if they correlate at {figures.LINKED} or more: orange "
        "if they rise together, and blue if one falls."
    )
    return Figure("modules-map", figures.map_figure(found, link), caption, found.links.table.empty)


def members_part(
    found: ModuleAnalysis, module: Mapping[Hashable, Any], members: pd.DataFrame
) -> Figure:
    number = module["module"]
    figure = figures.members_figure(members, found.profiles.T[number], found.markers)
    caption = (
        f"Module {number}, of {module['rows']:,} rows and {module['pairs']:,} pairs, with the "
        "samples in the order of its profile. Shown are its closest members, and the first rows "
        "that it is made of."
    )
    if not module["pairs"]:
        caption = (
            f"Module {number}: the closest of its {module['rows']:,} rows, with the samples in the "
            "order of its profile."
        )
    if len(found.markers):
        caption += f" Markers go from purple for low to orange for high.{_codings(found)}"
    if module["stability"] < _STABLE:
        caption += " Many of its members change when the samples are drawn again."
    return Figure(f"module-{number}", figure, caption)


def links_table(found: ModuleAnalysis, links: pd.DataFrame) -> Table:
    columns = headed(links, ("module", "marker", "significant", "rho", "p_family", *EFFECTS, "q"))
    caption = f"The modules against the markers, corrected over all of both.{_codings(found)}"
    return Table("module-markers", links, caption, columns, SHOWN_MODULES)


def terms_table(terms: pd.DataFrame) -> Table:
    columns = headed(terms, ["module", "side"]) | term_columns(terms, ENRICHMENT_COLUMNS)
    caption = "The gene sets that are enriched in a module, among the rows of the run."
    return Table("module-terms", terms, caption, columns, SHOWN_MODULES)


def _codings(found: ModuleAnalysis) -> str:
    coded = [found.coded(name) for name, own in found.codings.items() if own and "=" not in name]
    classes = " A class counts as 1, and the rest as 0." * any(
        "=" in name for name in found.codings
    )
    return f" Signs follow the coding of {listing(coded)}." * bool(coded) + classes
