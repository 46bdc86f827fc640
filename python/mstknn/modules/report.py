"""The modules of a run, as a section of its report."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn._support.text import format_table
from mstknn.modules import figures as figures
from mstknn.modules.analysis import ModuleAnalysis, caption_of
from mstknn.pages.page import Caution, Column, Figure, Part, Table, cell_text
from mstknn.pages.terms import ENRICHMENT_COLUMNS, term_columns
from mstknn.screening import page
from mstknn.screening.page import EFFECTS

SHOWN_MODULES = 15
_STABLE = 0.6
COLUMNS = {
    "size": Column("Size", "How many rows and pairs it has."),
    "term": Column("Gene set", "The one that it is most enriched in."),
    "up": Column("Up", "The first rows that raise its profile; in pairs, the commonest."),
    "down": Column("Down", "The same for those that lower it."),
    "homogeneity": Column("Homogeneity", "Its members' mean correlation with its profile."),
    "stability": Column(
        "Stability", "The share of its members that stay when the samples are drawn again."
    ),
    "restates": Column("Restates", "The one row that its pairs merely repeat."),
    "side": Column("Side", "The genes that raise the profile (up), lower it (down), or both."),
    "pairs": Column("Pairs", "How many of the module's pairs have the row."),
    "distance": Column("Distance", "0 is a perfect correlation."),
    "members": Column("Members", "How many of its nodes are in this module."),
    "role": Column("As"),
    "central": Column("Closest members"),
    "r": Column("Correlation", "With the module's profile."),
}
MODULE_COLUMNS = (
    *("module", "size", "marker", "significant", "rho", "p_family", "stability", "term"),
    *("up", "down", "homogeneity", "restates"),
)


def headed(table: pd.DataFrame, names: Iterable[str]) -> dict[str, Column]:
    return page.headed(table, names, COLUMNS)


def draw_main(axes: Any, found: ModuleAnalysis) -> None:
    draw = figures.draw_links if len(found.links.table) else figures.draw_map
    draw(axes, found)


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


def describe_modules(modules: ModuleAnalysis) -> str:
    """The leading modules."""
    shown = modules.table.head(10)
    table = shown.filter(["module", "size", "stability", "marker", "rho", "significant"])
    if "significant" in table:
        table = table.assign(significant=list(map(cell_text, table["significant"])))
    made_of = list(map(caption_of, shown.to_dict("records")))
    return f"The leading modules\n{format_table(table.assign(about=made_of))}"


def module_findings(found: ModuleAnalysis) -> Iterator[str | Caution]:
    """The verdict comes first."""
    table, links = found.table, found.links
    if table.empty:
        yield "There are no modules: no nodes agree with each other more than chance would have it."
        return
    share = table["size"].sum() / found.nodes
    verb = "holds" if len(table) == 1 else "hold"
    what = "rows and pairs" if table["pairs"].any() else "rows"
    held = f"{counted(len(table), 'module')} {verb} {share:.0%} of the {found.nodes:,} {what}."
    tested = [name for name in links.table["marker"].unique() if name not in links.untested]
    significant = links.table[links.table["significant"].astype("boolean").fillna(False)]
    if tested and len(links.why_powerless) == len(tested):
        yield Caution(
            f"The test of modules cannot succeed: {links.why_powerless[tested[0]]}. {held}"
        )
    elif len(significant):
        count, lead = significant["module"].nunique(), table[table["significant"].fillna(False)]
        first = lead.to_dict("records")[0]
        yield (
            f"{held} {count:,} of them significantly follow{'s' * (count == 1)} "
            f"{listing(significant['marker'].unique())}, led by {_named(first)}, with rho = "
            f"{first['rho']:+.2f} for {found.coded(first['marker'])}."
        )
    elif tested:
        yield f"{held} None of them significantly follows {listing(tested)}."
    else:
        yield f"{held} The first is {_named(table.to_dict('records')[0])}."
    for reason in dict.fromkeys(links.untested.values()):
        names = [name for name, own in links.untested.items() if own == reason]
        yield f"The modules are not tested against {listing(names)}: {reason}."
    if found.terms is not None:
        count = found.terms["module"].nunique()
        where = counted(count, "module") if count else "no module"
        yield f"Gene sets are enriched in {where}, allowing for all that were tried."


def _named(module: Mapping[Hashable, Any]) -> str:
    return f"module {module['module']} ({caption_of(module)})"
