"""A run in words, for the terminal and for notebooks."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn._support.text import format_table as format_table
from mstknn._support.text import printable
from mstknn.modules.table import module_table

if TYPE_CHECKING:
    from mstknn.clustering.run import Run

SHOWN_ROWS, SHOWN_PARTS = 10, 3


def describe(run: "Run") -> str:
    """The size of the result and the settings that made it."""
    return "\n".join(f"{name:<9} {text}" for name, text in _facts(run).items())


def as_html(run: "Run") -> str:
    """The same as a table."""
    cell = 'style="text-align: left"'
    rows = (
        f"<tr><th {cell}>{name}</th><td {cell}>{escape(text)}</td></tr>"
        for name, text in {"Store": printable(str(run.path)), **_facts(run)}.items()
    )
    table = f"<table>{''.join(rows)}</table>"
    if run.store.has_modules and run.n_modules:
        table += _leading_modules(run).to_html(index=False, border=0)
    return table


def _facts(run: "Run") -> dict[str, str]:
    settings, numbering = run.parameters, run.nodes.numbering
    nodes = f"{run.n_nodes:,} ({numbering.describe()})"
    if run.n_left_out:
        nodes += f", of which {run.n_left_out:,} left out as constant or not finite"
    correlation = "cosine" if settings["metric"] == "cosine" else f"{settings['metric'].title()} r"
    distance = f"1 - {correlation}" if settings["signed"] else f"1 - |{correlation}|"
    exactness = "exact" if settings["exact"] else "not certain to be exact"
    stages = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in run.seconds.items())
    lines = {
        "Input": f"{settings['source']}, {len(run.sample_ids):,} samples",
        "Options": _options(settings["input"] | {"classes": None, "survival": None}),
        "Markers": ", ".join(name + _coding(run, name) for name in run.markers),
        "Nodes": nodes,
        "Graph": f"{settings['q']} nearest neighbours by {distance}, {exactness}",
        "Cut": _options({name: settings[name] for name in ("k", "split_above", "min_size")}),
        "Clusters": f"{run.n_clusters:,}, the largest of {run.largest_cluster:,} nodes",
        "Modules": _modules(run),
        "Time": f"{stages} on {settings['device']}",
    }
    return {name: printable(text) for name, text in lines.items() if text}


def _modules(run: "Run") -> str:
    if not run.store.has_modules:
        return "not stored; recut adds them"
    if not len(sizes := run.module_data.sizes):
        return "none: no nodes agree with each other more than chance would have them"
    share = sizes.sum() / (run.n_nodes - run.n_left_out - len(run.markers))
    return f"{len(sizes):,}, with {share:.0%} of the nodes; the largest has {sizes[0]:,}"


def describe_modules(run: "Run") -> str:
    """The largest modules, with the first rows on each side."""
    shown = f", the {SHOWN_ROWS} largest" * (run.n_modules > SHOWN_ROWS)
    return f"Modules{shown}\n{format_table(_leading_modules(run))}"


def _leading_modules(run: "Run") -> pd.DataFrame:
    table = module_table(run.module_data, run.node_names, SHOWN_PARTS).head(SHOWN_ROWS)
    names = ["module", "size", "homogeneity", "stability", "up", "down"]
    return table[names + ["restates"] * any(table["restates"])].round(2)


def _coding(run: "Run", marker: str) -> str:
    """What a marker's high values stand for, if it is no plain number."""
    settings = run.parameters["input"]
    if (survival := settings.get("survival")) and marker == survival["marker"]:
        return " (from {time} and {event}; high is an early event)".format(**survival)
    classes = (settings.get("classes") or {}).get(marker)
    return " ({} = 0, {} = 1)".format(*classes) if classes else ""


def describe_marker(run: "Run", marker: str) -> str:
    """The nodes most correlated with a marker, and then its own cluster."""
    cluster = run.labels[run.id_of(marker)]
    size = np.count_nonzero(run.labels == cluster)
    shown = f", the {SHOWN_ROWS} most correlated" if size > SHOWN_ROWS else ""
    return (
        f"Most correlated with {printable(marker + _coding(run, marker))}\n"
        f"{format_table(run.top(marker, SHOWN_ROWS))}\n\n"
        f"Cluster {cluster}, which holds {printable(marker)}: {size:,} nodes{shown}\n"
        f"{format_table(run.cluster_of(marker, SHOWN_ROWS).drop(columns='cluster'))}"
    )


def _options(settings: dict[str, object]) -> str:
    given = {name: value for name, value in settings.items() if value not in (None, False, [])}
    return ", ".join(
        f"{name} ({len(value)} listed)"
        if isinstance(value, list) and len(value) > SHOWN_ROWS
        else f"{name}={value}"
        for name, value in given.items()
    )
