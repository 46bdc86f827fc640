"""What a page says of modules: the findings, and the figures and tables of their section."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn._support.text import format_table
from mstknn.modules import figures
from mstknn.modules.analysis import Line, ModuleAnalysis, caption_of, genes_on
from mstknn.modules.finding import outlying_samples
from mstknn.pages.figures import panels
from mstknn.pages.page import Caution, Column, Figure, Finding, Part, Section, Table, cell_text
from mstknn.pages.terms import ENRICHMENT_COLUMNS, term_columns
from mstknn.pages.verdict import Status, Verdict, verdict
from mstknn.screening import page
from mstknn.screening.findings import turned
from mstknn.screening.job import Links

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_MODULES = 15
_STABLE = 0.6
COLUMNS = {
    "size": Column("Size", "How many members it has."),
    "top_up": Column("Up genes", "The first that rise with its profile."),
    "top_down": Column("Down genes", "The first that fall as its profile rises."),
    "direction": Column("Up genes go", "The down genes go the other way."),
    "stability": Column(
        "Stability",
        "How well it is found again when the samples are drawn with replacement: the mean share "
        "of members in common (Jaccard's index).",
    ),
    "term": Column("Gene set", "The one that it is most enriched in."),
    "term_side": Column("Set's side", "Whether that is among its up genes, down genes or both."),
    "side": Column("Side", "The genes that rise with the profile (up), fall (down), or both."),
    "central": Column("Closest pairs"),
    "auc_higher": page.COLUMNS["auc"],
}
_MODULE_COLUMNS = (
    *("module", "size", "stability", "top_up", "top_down", "marker", "significant", "direction"),
    *("term", "term_side"),
)


def module_findings(found: ModuleAnalysis) -> Iterator[Finding]:
    """The verdict comes first."""
    table, of_rows = found.table, found.table[found.table["rows"] > 0]
    if table.empty:
        text = "There are no modules: no rows agree with each other more than chance would have it."
        yield Verdict(text, Status.NOTHING)
    else:
        hold = "holds" if len(of_rows) == 1 else "hold"
        share = of_rows["rows"].sum() / found.nodes
        held = f"{counted(len(of_rows), 'module')} {hold} {share:.0%} of the {found.nodes:,} rows."
        if len(of_pairs := table[table["rows"] == 0]):
            held += f" Pairs form {len(of_pairs):,} more."
        first = table.to_dict("records")[0]
        if found.links.table.empty:
            largest = f"The largest is module {first['module']} ({caption_of(first)})."
            yield Verdict(f"{held} {largest}", Status.FOUND)
        else:
            yield from link_verdicts(found.links, f", led by {_with_direction(first, found)}", held)
        if (unstable := int((table["stability"] < _STABLE).sum())) > len(table) / 2:
            yield Caution(
                f"{unstable:,} of the {counted(len(table), 'module')} would have other members in "
                f"another draw of the samples: their stability is below {_STABLE}."
            )
    if outliers := outlying_samples(found.spread):
        yield Caution(outliers)


def link_verdicts(links: Links, leader: str = "", before: str = "") -> Iterator[Verdict]:
    """One for the markers that were tested, and one for each reason that others were not."""
    tested = [name for name in links.table["marker"].unique() if name not in links.untested]
    significant = links.table[links.table["significant"].astype("boolean").fillna(False)]
    count, verdicts = significant["module"].nunique(), []
    if tested:
        follows = f"significantly {'follows' if count == 1 else 'follow'}"
        markers, counts = tested[0], significant["marker"].value_counts()
        if len(tested) > 1:
            each = (f"{name}: {counts.get(name, 'none')}" for name in tested)
            markers = f"a marker ({', '.join(each)})"
        is_powerless = len(links.why_powerless) == len(tested)
        ending = verdict(
            count > 0,
            found=f"{counted(count, 'module')} {follows} {markers}{leader}.",
            nothing=f"No module significantly follows {listing(tested)}.",
            why_powerless=links.why_powerless[tested[0]] if is_powerless else None,
        )
        verdicts.append(ending)
    for reason in dict.fromkeys(links.untested.values()):
        about = (
            f"Modules against {listing(n for n, why in links.untested.items() if why == reason)}"
        )
        verdicts.append(verdict(False, found="", nothing="", why_untested=reason, about=about))
    for place, ending in enumerate(verdicts):
        yield Verdict(f"{before} {ending}".strip(), ending.status) if place == 0 else ending


def describe_modules(found: ModuleAnalysis) -> str:
    """The leading modules, for the terminal."""
    shown = found.table.head(10)
    table = shown.filter(["module", "size", "stability", "marker", "rho", "significant"])
    if "significant" in table:
        table = table.assign(significant=list(map(cell_text, table["significant"])))
    made_of = list(map(caption_of, shown.to_dict("records")))
    return f"The leading modules\n{format_table(table.assign(about=made_of))}"


def draw_main(axes: "Axes", found: ModuleAnalysis) -> None:
    """The modules against the markers or, without any, their map."""
    if found.table.empty:
        figures.draw_spread(axes, found.spread)
    elif len(found.links.table):
        figures.draw_links(axes, found)
    else:
        figures.draw_map(axes, found)


def module_parts(found: ModuleAnalysis) -> Iterator[Part]:
    """One of the figures is the page's main one, if there are any modules."""
    table, links = found.table, found.links.table
    yield (
        "A module is a group of rows that follow one profile across the samples: its up genes rise "
        "with it, and its down genes fall. The markers had no part in forming modules."
    )
    yield modules_table(table, found.membership)
    if len(of_pairs := table[(table["rows"] == 0) & (table["restates"] == "")]):
        caption = (
            "In these pairs, what the two genes share cancels. They agree on something that no "
            "single gene and no module of genes shows as well."
        )
        columns = _headed(of_pairs, ["module", "size", "stability", "central", "direction"])
        yield Section("Modules of pairs", [Table(None, of_pairs, caption, columns, 5, "modules")])
    if outlying_samples(found.spread):
        figure = panels(partial(figures.draw_spread, spread=found.spread), size=(5, 2.2))
        caption = "How far each sample lies from the others across all rows. The median is 1."
        yield Figure("modules-samples", figure, caption)
    if found.cohorts is not None:
        caption = "Each module's strength in each cohort: its members' mean |kME| there."
        strengths = found.cohorts.add_prefix("in ").reset_index()
        yield Table("module-cohorts", strengths, caption, rows=SHOWN_MODULES)

    details: list[Part] = []
    if len(links):
        yield links_part(found)
        details += [map_part(found), markers_table(links)]
    elif len(table):
        yield map_part(found)
    for module in table.head(len(found.members)).to_dict("records"):
        details.append(members_part(found, module, found.members[module["module"]]))
    if found.terms is not None:
        details.append(terms_table(found.terms))
    caption = "Every row's module and kME. Module -1 means that it is in none."
    details.append(Table("module-members", found.membership, caption, rows=0))
    yield Section("More on the modules", [*details, profiles_table(found.profiles)], folded=True)


def modules_table(table: pd.DataFrame, membership: pd.DataFrame | None = None) -> Table:
    """With `membership`, a search finds any member."""
    order = "Those that follow a marker come first, and then" if "marker" in table else "First come"
    searched = None
    if membership is not None:
        names = membership.filter(["name", "symbol"]).fillna("").groupby(membership["module"])
        words = {module: " ".join(cells.to_numpy().ravel()) for module, cells in names}
        searched = [words.get(module, "") for module in table["module"]]
    columns = _headed(table, _MODULE_COLUMNS)
    caption = f"The modules. {order} the largest."
    return Table("modules", table, caption, columns, SHOWN_MODULES, searched=searched)


def profiles_table(profiles: pd.DataFrame) -> Table:
    return Table("module-profiles", profiles.reset_index(), "Each module in each sample.", rows=0)


def links_part(found: ModuleAnalysis, link: str | None = None) -> Figure:
    markers = found.links.table["marker"].unique()
    size = 3.2 + 0.7 * len(markers), 0.7 + 0.33 * min(len(found.table), figures.LISTED_MODULES)
    caption = "Spearman's rho of each marker with the leading modules, whose sizes are in brackets."
    if found.links.table["significant"].notna().any():
        caption += " A star marks what is significant."
    red = "; ".join(f"under {name}, {found.directions[name][1]}" for name in markers)
    caption += f" Red, for a module's up genes, means: {red}. Its down genes go the other way."
    figure = panels(partial(figures.draw_links, found=found, link=link), size=size)
    return Figure("modules-markers", figure, caption, main=True)


def map_part(found: ModuleAnalysis, link: str | None = None) -> Figure:
    count = min(len(found.table), figures.MAPPED_MODULES)
    caption = (
        f"How {counted(count, 'module')} relate, each labelled by its first up genes. A larger "
        f"circle is a larger module. Lines join each to the {figures.LINES} most like it, if they "
        f"correlate at {figures.LINKED} or more: orange if they rise together, blue if not."
    )
    side = 1.8 + 0.6 * float(np.sqrt(count))
    figure = panels(partial(figures.draw_map, found=found, link=link), size=(1.2 * side, side))
    return Figure("modules-map", figure, caption, main=found.links.table.empty)


def members_part(found: ModuleAnalysis, module: Line, members: pd.DataFrame) -> Figure:
    number = module["module"]
    figure = figures.members_figure(members, found.profiles.iloc[int(number)], found.markers)
    shown = "its closest pairs, and their rows" if module["pairs"] else "its closest rows"
    caption = (
        f"Module {number}, of {module['size']:,} members: {shown}, in the order of its profile."
    )
    if len(found.markers):
        orange = "; ".join(found.directions[name][1] for name in found.markers.index)
        caption += f" For a row that is red where a marker is orange, read: {orange}."
    return Figure(f"module-{number}", figure, caption)


def markers_table(links: pd.DataFrame) -> Table:
    """The page gives each AUC towards the class in which the module is higher."""
    if "auc" in links:
        links = links.assign(auc_higher=turned(links)["auc"])
    effects = ["auc_higher" if name == "auc" else name for name in page.EFFECTS]
    columns = _headed(links, ["module", "marker", "significant", "rho", "p_family", *effects])
    return Table("module-markers", links, "Modules against markers.", columns, SHOWN_MODULES)


def terms_table(terms: pd.DataFrame) -> Table:
    columns = _headed(terms, ["module", "side"]) | term_columns(terms, ENRICHMENT_COLUMNS)
    caption = (
        "The gene sets that each module holds more of than the study's other rows. They describe "
        "a module, and are no evidence about any marker."
    )
    return Table("module-terms", terms, caption, columns, SHOWN_MODULES)


def _headed(table: pd.DataFrame, names: Iterable[str]) -> dict[str, Column]:
    return page.headed(table, names, COLUMNS)


def _with_direction(module: Line, found: ModuleAnalysis) -> str:
    """Which way each side of a module goes with its closest marker, in words."""
    against, along = found.directions.get(module["marker"], ("", ""))
    up, down = (along, against) if module["rho"] > 0 else (against, along)
    sides = [f"{genes_on(module, 'up', 3)}: {up}"]
    if not module["rows"]:
        sides = [f"{caption_of(module)}: {up}"]
    elif module["top_down"]:
        sides.append(f"{genes_on(module, 'down', 3)}: {down}")
    return f"module {module['module']} (rho = {module['rho']:+.2f}). {'. '.join(sides)}"
