"""The parts of the page: the controls, the table of an answer, and one structure."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from uuid import uuid4

import dash_ag_grid
import dash_cytoscape
import numpy as np
import pandas as pd
from dash import dcc, html

from mstknn._support.messages import listing
from mstknn.pages.page import Caution
from mstknn.pages.tables import Column, cell_text
from mstknn.pages.terms import ENRICHMENT_COLUMNS, term_columns
from mstknn.subpathways import wording
from mstknn.subpathways.drawing import EDGE_COLOURS, excerpt, on_screen
from mstknn.subpathways.extraction import Extraction, Structure
from mstknn.subpathways.perturbation import Perturbation
from mstknn.web.subpathways import workbench
from mstknn.web.subpathways.workbench import LABELS, NODE_THRESHOLDS, Workbench, for_page

TITLE = "Perturbed subpathways"
_STEPS = "Choose a contrast, tick some starting nodes if you wish, and press Find subpathways."
_STALE = "The settings have changed since this answer. Press Find subpathways to update it."
_POLL_MILLISECONDS = 300
_CHOICES = {
    "node_p": {str(p): str(p) for p in NODE_THRESHOLDS},
    "direction": {"forward": "forward", "backward": "backward"},
    "filter": {"calibrated": "calibrated p", "holm": "Holm p", "none": "raw p"},
}
_HELP = {
    "pathway_p": "With no node ticked, the search starts in pathways with such an adjusted p.",
    "node_p": "The search enters only nodes with such a p.",
    "direction": "Forward finds what the starting nodes act on, and backward what acts on them.",
    "min_size": "Smaller structures are not listed.",
    "filter": "Only the calibrated p keeps noise out.",
    "max_p": "The largest value of the p chosen above.",
}
_WIDTHS = {"structure": 76, "state": 100, "type": 125, "size": 76, "p": 105}
_NUMBER = {"function": "params.value == null ? '' : d3.format('.3~g')(params.value)"}
_NO_TEXT = {"function": "''"}  # So that a search for a name matches no number.
_LEAVE_GRID = {"function": "false"}  # Tab leaves a grid, and the arrow keys move within it.
_NODE_STYLE = {
    **{"label": "data(name)", "font-size": 15, "text-margin-y": 3, "width": 28, "height": 28},
    **{"background-color": "data(colour)", "border-color": "#444", "border-width": 1},
    **{"text-valign": "bottom", "text-outline-color": "#fff", "text-outline-width": 2},
}
_EDGE_STYLE = {
    **{"curve-style": "bezier", "width": 2.5, "line-color": "data(colour)", "arrow-scale": 1.3},
    **{"target-arrow-shape": "triangle", "target-arrow-color": "data(colour)"},
}
_UNSIGNED = {"line-style": "dashed", "target-arrow-shape": "circle", "target-arrow-fill": "hollow"}
_STYLESHEET = [
    {"selector": "node", "style": _NODE_STYLE},
    {"selector": '[kind = "miRNA"]', "style": {"shape": "diamond"}},
    {"selector": '[kind = "compound"]', "style": {"shape": "round-rectangle"}},
    {"selector": "[?root]", "style": {"border-width": 4}},
    {"selector": "edge", "style": _EDGE_STYLE},
    {"selector": "[weight < 0]", "style": {"target-arrow-shape": "tee"}},
    {"selector": "[weight = 0]", "style": _UNSIGNED},
]
Rows = list[dict[Any, Any]]

DRAWN_NODES = 100
AT_MOST = "lessThanOrEqual"


def page(bench: Workbench, address: str) -> html.Div:
    """With the controls set as the address says. If it names a contrast, the search starts."""
    settings = workbench.settings_in(address)
    named = settings["contrast"]
    settings["contrast"] = named if named in bench.contrasts else next(iter(bench.contrasts))
    nodes = node_rows(bench.contrasts[settings["contrast"]])
    ticked = [row for row in nodes if row["id"] in settings["nodes"]]
    absent = sorted(set(settings["nodes"]) - {row["id"] for row in ticked})
    if named not in (None, *bench.contrasts):
        absent.append(named)
    problem = f"The address names what this server has not loaded: {listing(absent)}."
    starts = named is not None and not absent
    contrasts = dcc.Dropdown(
        [*bench.contrasts], settings["contrast"], id="contrast", clearable=False
    )
    controls = [
        html.H1(TITLE),
        _labelled("contrast", contrasts),
        html.Div(about(bench, settings["contrast"]), id="about", className="hint"),
        *_node_list(nodes, ticked),
        *(_labelled(name, _control(name, settings[name])) for name in _HELP),
        html.Footer(html.Button("Find subpathways", id="run", n_clicks=int(starts))),
    ]
    introduction = _paragraphs([_STEPS, wording.PERTURBATION, wording.STRUCTURE])
    results = [
        html.P(problem if absent else "", id="error", className="error", role="alert"),
        html.Label(["Searching… ", html.Progress(id="progress", max="1")], id="busy", hidden=True),
        html.P(_STALE, id="stale", className="caution", role="status", hidden=True),
        html.Div([html.Div(introduction, id="answer"), html.Div(id="structure")], id="results"),
    ]
    stores = [dcc.Store(name) for name in ("wanted", "asked", "answered", "open")]
    poll = dcc.Interval("poll", _POLL_MILLISECONDS, n_intervals=0, max_intervals=0)
    return html.Div([html.Aside(controls), html.Main(results), *stores, poll], className="page")


def about(bench: Workbench, name: str) -> list[html.P]:
    contrast = bench.contrast(name).contrast
    return _paragraphs([f"{contrast.counts()}.", *map(Caution, contrast.doubts())])


def answer(contrast: str, found: Extraction) -> html.Div:
    """Its key makes the grid anew, so that no filter or order outlives a search."""
    parts: list[Any] = [
        html.Div(_paragraphs(wording.describe_search(found)), id="status", role="status"),
        html.P(_settings_text(contrast, found), id="settings", className="hint"),
    ]
    if len(found.structures):
        columns = wording.structure_columns(found)
        defined = [_structure_column(name, column, found) for name, column in columns.items()]
        selection = {"mode": "singleRow", "checkboxes": False, "enableClickSelection": True}
        options = {"rowSelection": selection, "maxConcurrentDatasourceRequests": 1}
        size = {"height": f"{min(len(found.structures), 7) * 26 + 90}px"}
        grid = _grid(
            "structures", defined, "structure", options, rowModelType="infinite", style=size
        )
        title = html.H2(["Structures ", html.Small(id="count", role="status")])
        parts += [html.Header([title, *_download("tsv", "Download all")]), grid]
        parts += [_meanings(columns.values(), wording.STRUCTURE)]
    return html.Div(parts, key=uuid4().hex)


def opened(structure: Structure, terms: pd.DataFrame) -> html.Div:
    network = dash_cytoscape.Cytoscape(
        id="network",
        elements=elements(excerpt(structure, DRAWN_NODES)),
        layout={"name": "preset", "padding": 30},
        stylesheet=_STYLESHEET,
        style={"width": "100%", "height": "min(400px, 70vh)"},
        className="network",
        minZoom=0.1,
        maxZoom=2,
        userZoomingEnabled=False,  # The wheel scrolls the page.
    )
    zooms = {"zoom-in": "Zoom in", "zoom-out": "Zoom out", "fit": "Fit"}
    buttons = [html.Button(title, id=id_) for id_, title in zooms.items()]
    shapes = "Circles are genes, squares compounds and diamonds miRNAs."
    parts = [
        html.Header([html.H2("Network"), *buttons, *_download("xgmml", "Download for Cytoscape")]),
        html.P(wording.describe_structure(structure, DRAWN_NODES), id="opened"),
        network,
        html.P("Click a node for its values.", id="node", role="status"),
        html.P(f"{wording.KEY} {shapes}", className="hint"),
        *_terms(terms),
        html.P(wording.CHANCE, className="hint"),
    ]
    return html.Div(parts, key=uuid4().hex)


def _terms(terms: pd.DataFrame) -> list[Any]:
    title = html.H2("Enrichment")
    if terms.empty:
        return [title, html.P("No pathway or gene set is enriched in this structure.", id="terms")]
    columns = term_columns(terms, ENRICHMENT_COLUMNS)
    rows = terms[list(columns)].itertuples(index=False)
    head = html.Thead(html.Tr([html.Th(column.title) for column in columns.values()]))
    body = html.Tbody([html.Tr([html.Td(cell_text(cell)) for cell in row]) for row in rows])
    return [
        html.Header([title, *_download("terms-tsv", "Download terms")]),
        html.Div(html.Table([head, body]), id="terms", tabIndex="0"),
        _meanings(columns.values(), "Linked genes share pathways, so read these as labels."),
    ]


def _node_list(nodes: Rows, ticked: Rows) -> list[Any]:
    widths = {"p": 84, "perturbation": 104, "log2fc": 94}
    number = {"type": "rightAligned", "valueFormatter": _NUMBER, "getQuickFilterText": _NO_TEXT}
    columns = [
        _column(name, column, wrapHeaderText=True)
        | ({"width": widths[name], **number} if name in widths else _flexible("id", 80))
        for name, column in wording.NODE_COLUMNS.items()
    ]
    options = {
        "rowSelection": {"mode": "multiRow", "headerCheckbox": False},
        "selectionColumnDef": {"width": 34},
        "tabToNextHeader": _LEAVE_GRID,
        "headerHeight": 38,
    }
    style = {"height": "100%", "position": "absolute"}
    grid = _grid("nodes", columns, "id", options, rowData=nodes, selectedRows=ticked, style=style)
    search = dcc.Input(id="find", type="search", placeholder="Find by name")
    return [
        _labelled("nodes", search, html.Small(id="found", role="status")),
        html.Div(grid, className="nodes"),
        html.P([html.Span(id="chosen"), " ", html.Button("Clear", id="clear", className="link")]),
        html.P(wording.PERTURBATION, className="hint"),
    ]


def _settings_text(contrast: str, found: Extraction) -> str:
    query = found.query
    names = found.perturbation.nodes["name"][found.perturbation.require(query.nodes)]
    values = {"contrast": contrast}
    values |= {"nodes": listing(names)} if query.nodes else {"pathway_p": f"{query.pathway_p:g}"}
    values |= {name: str(getattr(query, name)) for name in ("node_p", "direction", "min_size")}
    values |= {"filter": _CHOICES["filter"][query.filter], "max_p": f"{query.largest_p:g}"}
    return " · ".join(f"{LABELS[name]}: {value}" for name, value in values.items())


def _structure_column(name: str, column: Column, found: Extraction) -> dict[str, Any]:
    """A filter keeps the texts that hold its word, the p up to its number, or the sizes from it."""
    is_number = found.candidates[name].dtype.kind in "if"
    test = "contains" if not is_number else "greaterThanOrEqual" if name == "size" else AT_MOST
    hint = {"contains": "Filter", AT_MOST: "≤"}.get(test, "≥")
    return _column(
        name,
        column,
        filter="agNumberColumnFilter" if is_number else "agTextColumnFilter",
        filterParams={"filterOptions": [test], "maxNumConditions": 1, "filterPlaceholder": hint},
        floatingFilter=True,
        floatingFilterComponentParams={"filterPlaceholder": True},
        suppressFloatingFilterButton=True,
        suppressHeaderFilterButton=True,
        sortable=name != "structure",
        pinned=name == "structure",
        type="rightAligned" if is_number else None,
        **_flexible("nodes", 280) if name == "nodes" else {"width": _WIDTHS.get(name, 115)},
    )


def _column(name: str, column: Column, **options: Any) -> dict[str, Any]:
    return {"field": name, "headerName": column.title, "headerTooltip": column.meaning, **options}


def _flexible(tooltip: str, least: int) -> dict[str, Any]:
    return {"flex": 1, "minWidth": least, "tooltipField": tooltip}


def _grid(
    id_: str, columns: list[dict[str, Any]], key: str, options: Mapping[str, Any], **more: Any
) -> Any:
    shared = {"rowHeight": 26, "headerHeight": 32, "floatingFiltersHeight": 40}
    shared |= {"animateRows": False, "tooltipShowDelay": 400}
    return dash_ag_grid.AgGrid(
        id=id_,
        columnDefs=columns,
        getRowId=f"params.data.{key}",
        defaultColDef={"cellDataType": False},
        dashGridOptions={**shared, "tabToNextCell": _LEAVE_GRID, **options},
        **more,
    )


def _control(name: str, value: str) -> Any:
    if name in _CHOICES:
        return dcc.RadioItems(_CHOICES[name], value, inline=True, id=name)
    return dcc.Input(id=name, value=value)


def _labelled(name: str, control: Any, *more: Any) -> html.Div:
    label = html.Label(LABELS[name], htmlFor=control.id)
    return html.Div([label, control, *more], className="field", title=_HELP.get(name))


def _meanings(columns: Iterable[Column], first: str) -> html.P:
    meanings = [html.Span([html.B(f" {c.title}: "), c.meaning]) for c in columns if c.meaning]
    return html.P([first, *meanings], className="hint")


def _paragraphs(lines: Iterable[str | Caution]) -> list[html.P]:
    return [
        html.P(for_page(str(line)), className="caution" if isinstance(line, Caution) else "")
        for line in lines
    ]


def _download(id_: str, title: str) -> list[Any]:
    return [html.Button(title, id=id_), dcc.Download(f"{id_}-file")]


def node_rows(perturbation: Perturbation) -> Rows:
    """The nodes that have an edge, smallest p first."""
    nodes = perturbation.ranked_nodes()
    nodes = nodes[nodes.index < perturbation.graph.linked]
    return nodes[["id", "name", "log2fc", "perturbation", "p"]].to_dict("records")


def narrowed(table: pd.DataFrame, filters: Mapping[str, Any], order: Rows) -> pd.DataFrame:
    """The whole table, filtered and sorted as AG Grid's models say."""
    for name, test in filters.items():
        column, typed = table[name], test["filter"]
        if name == "nodes":  # AR is a gene, and is not found in PARP1.
            whole_name = rf"(?<!\w){re.escape(typed.strip())}(?!\w)"
            table = table.loc[[bool(re.search(whole_name, text, re.I)) for text in column]]
        elif test["filterType"] == "text":
            table = table[column.str.contains(typed.strip(), case=False, regex=False)]
        elif test["type"] == AT_MOST:  # A p that was rounded down passes as it is shown.
            table = table[(column <= typed) | (column.map(cell_text) == cell_text(float(typed)))]
        else:
            table = table[column >= typed]
    for key in reversed(order):
        table = table.sort_values(key["colId"], ascending=key["sort"] == "asc", kind="stable")
    return table


def elements(structure: Structure) -> Rows:
    """Nodes go by number, so that no name is ever read as one of Cytoscape's selectors."""
    name, found = structure.about["structure"], []
    numbers = {id_: f"{name}n{number}" for number, id_ in structure.nodes["id"].items()}
    for place, node in enumerate(on_screen(structure)):
        data = {key: node[key] for key in ("name", "kind", "colour")}
        data |= {"id": numbers[node["id"]], "root": not place, "about": _describe_node(node)}
        found.append({"data": data, "position": {"x": node["x"], "y": node["y"]}})
    for source, target, weight, _ in structure.edges.itertuples(index=False):
        data = {"source": numbers[source], "target": numbers[target], "weight": weight}
        data["id"] = f"{data['source']}-{data['target']}"
        found.append({"data": data | {"colour": EDGE_COLOURS[int(np.sign(weight))]}})
    return found


def _describe_node(node: dict[Any, Any]) -> str:
    name = node["name"] if node["name"] == node["id"] else f"{node['name']} ({node['id']})"
    change = cell_text(node["log2fc"])
    return (
        f"{name}: {f'log2 fold change {change}' if change else 'not measured'}, "
        f"perturbation {cell_text(node['perturbation'])}, p {cell_text(node['p'])}"
    )
