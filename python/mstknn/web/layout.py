"""What is on the page, before any callback fills it."""

from collections.abc import Sequence
from typing import Any

import dash_ag_grid
import dash_cytoscape
from dash import dcc, html

from mstknn.subpathways.reporting.wording import CHANCE
from mstknn.subpathways.settings import DIRECTIONS, FILTERS, Query
from mstknn.web.workbench import NODE_THRESHOLDS

TITLE = "Perturbed subpathways"
_POLL_MILLISECONDS = 300
_NUMBER = {"function": "params.value == null ? '' : d3.format('.3~g')(params.value)"}
_NODE_STYLE = {
    **{"label": "data(name)", "font-size": 15, "text-margin-y": 3, "width": 28, "height": 28},
    **{"background-color": "data(colour)", "border-color": "#444", "border-width": 1},
    **{"text-valign": "bottom", "text-outline-color": "#fff", "text-outline-width": 2},
}
_EDGE_STYLE = {
    **{"curve-style": "bezier", "width": 2.5, "line-color": "data(colour)", "arrow-scale": 1.3},
    **{"target-arrow-shape": "data(head)", "target-arrow-color": "data(colour)"},
}


def layout(contrasts: Sequence[str]) -> html.Div:
    return html.Div(
        [
            html.Aside(_controls(contrasts)),
            html.Main([_structures(), _structure()]),
            dcc.Store("asked"),
            dcc.Store("answered"),
            dcc.Interval("poll", _POLL_MILLISECONDS, n_intervals=0, max_intervals=0),
            dcc.Download("download"),
        ],
        className="page",
    )


def _controls(contrasts: Sequence[str]) -> list[Any]:
    nodes = _grid(
        "nodes",
        [
            _text("name", "Node", flex=1, tooltipField="id"),
            _number("log2fc", "log2 FC", 88, filter=False),
            _number("perturbation", "Perturb.", 90, filter=False),
            _number("p", "p", 92, filter=False),
        ],
        "id",
        rowSelection={"mode": "multiRow", "headerCheckbox": False, "enableClickSelection": False},
        selectionColumnDef={"width": 40},
    )
    filters = {"calibrated": "calibrated", "holm": "Holm", "none": "none"}
    settings = [
        _choice("node_p", "Enter nodes with p up to", NODE_THRESHOLDS, Query.node_p),
        _choice("direction", "Follow the edges", DIRECTIONS, Query.direction),
        _choice("filter", "Filter structures by p", filters, Query.filter),
        _field("max_p", "Keep that p up to", FILTERS[Query.filter]),
        _field("min_size", "Fewest nodes", Query.min_size),
        _field("pathway_p", "Pathway adjusted p up to", Query.pathway_p),
    ]
    return [
        html.H1(TITLE),
        html.H2(html.Label("1. Contrast", htmlFor="contrast")),
        dcc.Dropdown(list(contrasts), contrasts[0], id="contrast", clearable=False),
        html.P(id="about", className="hint"),
        html.H2("2. Nodes of interest"),
        nodes,
        html.P(
            [html.Span(id="chosen"), " ", html.Button("Clear", id="clear", className="link")],
            className="hint",
        ),
        html.H2("3. Search"),
        html.Div(settings, className="settings"),
        html.Button("Find subpathways", id="run", className="primary"),
    ]


def _structures() -> html.Section:
    columns = [
        _text("structure", "Id", width=80, filter=False, sortable=False),
        _text("type", "Type", width=128),
        _text("root", "Root", width=110),
        _number("size", "Size", 86, valueFormatter=None),
        _text("state", "State", width=100),
        _number("calibrated_p", "Calibrated p", 120),
        _number("holm_p", "Holm p", 100),
        _text("nodes", "Nodes", flex=1, minWidth=100),
    ]
    selection = {"mode": "singleRow", "checkboxes": False, "enableClickSelection": True}
    return html.Section(
        [
            html.Header([html.H2("Structures"), _download("tsv", "Download TSV")]),
            html.Progress(id="progress", max="1", hidden=True),
            html.P(id="error", className="error", role="alert"),
            html.Div(id="status", role="status"),
            _grid("structures", columns, "structure", rowSelection=selection),
            html.P(CHANCE, className="hint"),
        ]
    )


def _structure() -> html.Section:
    network = dash_cytoscape.Cytoscape(
        id="network",
        layout={"name": "preset", "padding": 30},
        stylesheet=[
            {"selector": "node", "style": _NODE_STYLE},
            {"selector": "edge", "style": _EDGE_STYLE},
            {"selector": '[kind = "miRNA"]', "style": {"shape": "diamond"}},
            {"selector": '[kind = "compound"]', "style": {"shape": "round-rectangle"}},
            {"selector": "[?root]", "style": {"border-width": 4}},
        ],
        style={"width": "100%", "height": "400px"},
        className="network",
        minZoom=0.1,
        maxZoom=2,
        responsive=True,
    )
    terms = [
        _text("term", "Term", flex=2, tooltipField="term"),
        _text("source", "Source", width=150),
        _number("adjusted_p", "Adjusted p", 120),
        _number("overlap", "Genes", 95, valueFormatter=None),
        _text("genes", "Which", flex=2, tooltipField="genes"),
    ]
    key = (
        "Red is pushed up and blue down. Circles are genes, squares compounds and diamonds miRNAs; "
        "the root has a thick ring. Arrows activate and bars inhibit. Click a node for its values."
    )
    return html.Section(
        [
            html.Header([html.H2("Network"), _download("xgmml", "Download XGMML")]),
            html.P(id="opened"),
            network,
            html.P(id="node", role="status"),
            html.P(key, className="hint"),
            html.Header([html.H2("Enrichment"), _download("terms-tsv", "Download terms")]),
            _grid("terms", terms, "row"),
        ]
    )


def _grid(id_: str, columns: list[dict[str, Any]], key: str, **options: Any) -> Any:
    return dash_ag_grid.AgGrid(
        id=id_,
        columnDefs=columns,
        rowData=[],
        getRowId=f"params.data.{key}",
        defaultColDef={
            "floatingFilter": True,
            "floatingFilterComponentParams": {"filterPlaceholder": True},
            "suppressHeaderFilterButton": True,
        },
        dashGridOptions={
            "rowHeight": 26,
            "headerHeight": 32,
            "floatingFiltersHeight": 40,
            "animateRows": False,
            **options,
        },
        style={"height": "290px"},
    )


def _text(field: str, title: str, **options: Any) -> dict[str, Any]:
    plain: dict[str, Any] = {"cellDataType": "text", "suppressFloatingFilterButton": True}
    plain["filterParams"] = {"filterPlaceholder": "Filter"}
    return {"field": field, "headerName": title, "filter": True, **plain, **options}


def _number(field: str, title: str, width: int, **options: Any) -> dict[str, Any]:
    """Its filter keeps p-values up to the number typed, and counts from it."""
    compare, bound = (
        ("lessThanOrEqual", "≤") if field.endswith("_p") else ("greaterThanOrEqual", "≥")
    )
    numeric = {"cellDataType": "number", "type": "rightAligned", "valueFormatter": _NUMBER}
    numeric["filterParams"] = {"defaultOption": compare, "filterPlaceholder": bound}
    return _text(field, title, width=width, **(numeric | options))


def _choice(id_: str, title: str, options: Any, value: Any) -> html.Div:
    choices = options if isinstance(options, dict) else list(options)
    return html.Div([html.Span(title), dcc.RadioItems(choices, value, inline=True, id=id_)])


def _field(id_: str, title: str, value: float) -> html.Div:
    return html.Div([html.Label(title, htmlFor=id_), dcc.Input(id=id_, value=f"{value:g}")])


def _download(id_: str, title: str) -> html.Button:
    return html.Button(title, id=id_, disabled=True)
