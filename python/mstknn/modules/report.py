"""What a page says of modules: the findings, and the figures and tables of their section.

A `link` such as "/module/{}/" makes each module of a figure a link.
"""

import textwrap
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import counted, listing
from mstknn._support.text import format_table, shortened
from mstknn.modules.analysis import Line, ModuleAnalysis, caption_of, genes_on
from mstknn.modules.finding import outlying_samples
from mstknn.modules.source import OUTLYING
from mstknn.pages import figures
from mstknn.pages.figures import Axes, Drawing, label_points, panels
from mstknn.pages.page import Caution, Column, Figure, Finding, Part, Section, Table, cell_text
from mstknn.pages.terms import ENRICHMENT_COLUMNS, term_columns
from mstknn.pages.verdict import Status, Verdict, untested, verdict
from mstknn.screening import page
from mstknn.screening.findings import turned
from mstknn.screening.job import Links

_SHOWN_MODULES, _LISTED_MODULES, _MAPPED_MODULES = 15, 16, 40
_LINES, _LINKED = 2, 0.5  # The map joins a module to so many others, if |r| is at least that.
_NAMED_SAMPLES = 40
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
    if found.has_gradient:
        yield (
            "Most rows rise and fall together across the samples, as uneven depth or loading makes "
            "them. That trend was taken out first, so no module shows it."
        )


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
        names = listing(name for name, why in links.untested.items() if why == reason)
        verdicts.append(untested(reason, about=f"Modules against {names}"))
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


def draw_main(axes: Axes, found: ModuleAnalysis) -> None:
    """The modules against the markers or, without any, their map."""
    if found.table.empty:
        _draw_spread(axes, found.spread)
    elif len(found.links.table):
        _draw_links(axes, found)
    else:
        _draw_map(axes, found)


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
        figure = panels(partial(_draw_spread, spread=found.spread), size=(5, 2.2))
        caption = "How far each sample lies from the others across all rows. The median is 1."
        yield Figure("modules-samples", figure, caption)
    if found.cohorts is not None:
        caption = "Each module's strength in each cohort: its members' mean |kME| there."
        strengths = found.cohorts.add_prefix("in ").reset_index()
        yield Table("module-cohorts", strengths, caption, rows=_SHOWN_MODULES)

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
    return Table("modules", table, caption, columns, _SHOWN_MODULES, searched=searched)


def profiles_table(profiles: pd.DataFrame) -> Table:
    return Table("module-profiles", profiles.reset_index(), "Each module in each sample.", rows=0)


def links_part(found: ModuleAnalysis, link: str | None = None) -> Figure:
    markers = found.links.table["marker"].unique()
    size = 3.2 + 0.7 * len(markers), 0.7 + 0.33 * min(len(found.table), _LISTED_MODULES)
    caption = "Spearman's rho of each marker with the leading modules, whose sizes are in brackets."
    if found.links.table["significant"].notna().any():
        caption += " A star marks what is significant."
    red = "; ".join(f"under {name}, {found.directions[name][1]}" for name in markers)
    caption += f" Red, for a module's up genes, means: {red}. Its down genes go the other way."
    figure = panels(partial(_draw_links, found=found, link=link), size=size)
    return Figure("modules-markers", figure, caption, main=True)


def map_part(found: ModuleAnalysis, link: str | None = None) -> Figure:
    count = min(len(found.table), _MAPPED_MODULES)
    caption = (
        f"How {counted(count, 'module')} relate, each labelled by its first up genes. A larger "
        f"circle is a larger module. Lines join each to the {_LINES} most like it, if they "
        f"correlate at {_LINKED} or more: orange if they rise together, blue if not."
    )
    side = 1.8 + 0.6 * float(np.sqrt(count))
    figure = panels(partial(_draw_map, found=found, link=link), size=(1.2 * side, side))
    return Figure("modules-map", figure, caption, main=found.links.table.empty)


def members_part(found: ModuleAnalysis, module: Line, members: pd.DataFrame) -> Figure:
    number = module["module"]
    figure = _members_figure(members, found.profiles.iloc[int(number)], found.markers)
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
    return Table("module-markers", links, "Modules against markers.", columns, _SHOWN_MODULES)


def terms_table(terms: pd.DataFrame) -> Table:
    columns = _headed(terms, ["module", "side"]) | term_columns(terms, ENRICHMENT_COLUMNS)
    caption = (
        "The gene sets that each module holds more of than the study's other rows. They describe "
        "a module, and are no evidence about any marker."
    )
    return Table("module-terms", terms, caption, columns, _SHOWN_MODULES)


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


def _draw_links(axes: Axes, found: ModuleAnalysis, link: str | None = None) -> None:
    """The leading modules by the markers. A star marks what is significant."""
    shown, links = found.table.head(_LISTED_MODULES), found.links.table
    rho, starred = (
        links.pivot(index="module", columns="marker", values=name).reindex(
            index=shown["module"], columns=links["marker"].unique()
        )
        for name in ("rho", "significant")
    )
    values, stars = rho.to_numpy(float), starred.astype("boolean").to_numpy(bool, na_value=False)
    axes.pcolormesh(values, cmap=figures.DIVERGING, vmin=-1, vmax=1, edgecolors="white")
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            cell = axes.text(column + 0.5, row + 0.5, f"{value:+.2f}", ha="center", va="center")
            cell.set(color="white" if abs(value) > 0.6 else "black", size=8)
            if stars[row, column]:
                cell.set(text=f"{value:+.2f} *", weight="bold")
    lines = shown.to_dict("records")
    labels = [f"Module {m['module']} ({m['size']:,})\n{caption_of(m, 48)}" for m in lines]
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels, size=7.5)
    titles = [textwrap.fill(shortened(str(name), 30), 10) for name in rho.columns]
    axes.set_xticks(np.arange(len(titles)) + 0.5, titles, size=8)
    axes.xaxis.tick_top()
    for label, module in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_url(link and link.format(module["module"]))
    axes.tick_params(length=0)
    axes.set(ylim=(len(labels), 0), frame_on=False)


def _draw_map(axes: Axes, found: ModuleAnalysis, link: str | None = None) -> None:
    """The leading modules, with those that are alike drawn close together."""
    shown = found.table.head(_MAPPED_MODULES)
    profiles = found.profiles.loc[shown["module"]].to_numpy()
    alike = profiles @ profiles.T / profiles.shape[1]
    places = _spaced(alike)
    closest = np.argsort(-np.abs(alike))[:, : 1 + _LINES].tolist()
    offered = {(min(a, b), max(a, b)) for a, others in enumerate(closest) for b in others if a != b}
    edges = sorted(edge for edge in offered if abs(alike[edge]) >= _LINKED)
    lines = {
        "colors": [figures.ORANGE if alike[edge] > 0 else figures.SKY for edge in edges],
        "linewidths": [0.4 + 5 * (abs(alike[edge]) - _LINKED) for edge in edges],
        "alpha": 0.6,
    }
    areas = 130 + 350 * np.sqrt(shown["size"] / shown["size"].max())
    style: dict[str, Any] = {"c": "#dddddd", "s": areas}
    if len(links := found.links.table):
        marker = shown["marker"].dropna().iloc[0]
        rho = links[links["marker"] == marker].set_index("module")["rho"].reindex(shown["module"])
        style |= {"c": rho.fillna(0), "cmap": figures.DIVERGING, "vmin": -1.3, "vmax": 1.3}
        blue, red = (shortened(words, 50) for words in found.directions[marker])
        axes.set_title(f"Red: {red}\nBlue: {blue}", size=8)
    modules = shown.to_dict("records")
    urls = [link and link.format(module["module"]) for module in modules]
    figures.draw_network(axes, dict(enumerate(places)), edges, {}, lines, **style).set_urls(urls)
    for (x, y), module, url in zip(places, modules, urls, strict=True):
        axes.text(x, y, str(module["module"]), ha="center", va="center", size=8, url=url)
    labels = [", ".join(module["top_up"].split(", ")[:2]) for module in modules]
    label_points(axes, places, [shortened(text, 20) for text in labels], np.sqrt(areas) / 2, urls)


def _draw_spread(axes: Axes, spread: pd.Series) -> None:
    """Each sample's scatter, in the order of the matrix, with the outlying ones named."""
    points, is_outlying = np.column_stack([np.arange(len(spread)) + 1, spread]), spread >= OUTLYING
    axes.axhline(OUTLYING, color="#999999", linewidth=0.8, linestyle="--")
    colours = np.where(is_outlying, figures.ORANGE, "#777777")
    axes.scatter(points[:, 0], points[:, 1], s=14, c=colours)
    worst = np.argsort(-spread.to_numpy())[: min(is_outlying.sum(), _NAMED_SAMPLES)]
    label_points(axes, points[worst], [shortened(name, 20) for name in spread.index[worst]], 2)
    axes.set(xlabel="Sample, in the matrix's order", ylabel="Scatter", ylim=(0, 1.2 * spread.max()))


@figures.styled
def _members_figure(members: pd.DataFrame, profile: pd.Series, markers: pd.DataFrame) -> Drawing:
    """Some nodes of a module under its profile and the markers, with the samples in its order."""
    import matplotlib.figure

    order, ranks = profile.sort_values().index, markers.rank(axis=1)
    strips = [(profile.to_frame("Profile").T, figures.DIVERGING), (members, figures.DIVERGING)]
    if len(markers):
        scores = ranks.sub(ranks.mean(axis=1), axis=0).div(ranks.std(axis=1), axis=0)
        strips.insert(0, (scores, "PuOr_r"))
    heights, is_named = [len(rows) for rows, _ in strips], len(order) <= _NAMED_SAMPLES
    figure = matplotlib.figure.Figure(
        figsize=(7, (1.15 if is_named else 0.55) + 0.15 * sum(heights))
    )
    grid = figure.subplots(len(strips), sharex=True, height_ratios=heights)
    for axes, (rows, colours) in zip(grid, strips, strict=True):
        values = rows[order].to_numpy(float)
        image = axes.imshow(values, colours, aspect="auto", clim=(-2.5, 2.5), interpolation="none")
        axes.set_yticks(range(len(rows)), [shortened(str(n), 32) for n in rows.index], size=7.5)
        axes.set(frame_on=False, xticks=[])
        axes.tick_params(length=0)
    if is_named:
        axes.set_xticks(range(len(order)), [shortened(s, 12) for s in order], size=6, rotation=90)
    else:
        axes.set_xlabel(f"{len(order):,} samples")
    bar = figure.colorbar(image, ax=axes, aspect=12, shrink=min(12 / len(members), 1))
    bar.set_ticks([-2, 2], labels=["low", "high"])
    return figure


def _spaced(alike: np.ndarray) -> np.ndarray:
    """Places that keep like modules close, each on its own cell of a staggered grid."""
    import networkx as nx

    gaps = {a: dict(enumerate(row)) for a, row in enumerate(0.3 + np.sqrt(1.001 - alike**2) ** 3)}
    wanted = np.array(list(nx.kamada_kawai_layout(nx.complete_graph(len(alike)), gaps).values()))
    side = int(np.ceil(np.sqrt(1.7 * len(alike))))
    return figures.on_bricks(wanted, side, side)
