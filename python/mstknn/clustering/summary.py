"""A store in words, for the terminal and for notebooks."""

from html import escape

import numpy as np
import pandas as pd

from mstknn._support.messages import counted, listing
from mstknn._support.text import printable
from mstknn.engine.nodes.names import Names
from mstknn.engine.store.file import Store
from mstknn.modules.table import module_table
from mstknn.study.study import Study

SHOWN_ROWS, SHOWN_MODULES, SHOWN_PARTS = 10, 15, 3
_SAID_APART = ("classes", "survival", "design", "scale", "judged_scale", "floor")


def describe(store: Store, names: Names) -> str:
    """The size of the result and the settings that made it."""
    return "\n".join(f"{name:<9} {text}" for name, text in _facts(store, names).items())


def as_html(store: Store, names: Names) -> str:
    """The same as a table."""
    cell = 'style="text-align: left"'
    rows = (
        f"<tr><th {cell}>{name}</th><td {cell}>{escape(text)}</td></tr>"
        for name, text in {"Store": printable(store.file.filename), **_facts(store, names)}.items()
    )
    table = f"<table>{''.join(rows)}</table>"
    for title, modules in leading_modules(store, names).items():
        table += f"<p>{title}</p>{modules.to_html(index=False, border=0)}"
    return table


def leading_modules(store: Store, names: Names) -> dict[str, pd.DataFrame]:
    """The largest modules of rows and those of pairs, with their first rows, by a title."""
    if not store.has_modules:
        return {}
    table = module_table(store.modules(), names, SHOWN_PARTS)
    shown = table[["module", "size", "homogeneity", "stability", "up", "down"]].round(2)
    tables = {}
    for kind, modules in ("rows", shown[table["rows"] > 0]), ("pairs", shown[table["rows"] == 0]):
        cut = f", the {SHOWN_MODULES} largest" if len(modules) > SHOWN_MODULES else ""
        if len(modules):
            tables[f"Modules of {kind}{cut}"] = modules.head(SHOWN_MODULES)
    return tables


def with_coding(marker: str, settings: dict) -> str:
    """A marker's name, and what its high values stand for if it is no plain number."""
    if (survival := settings.get("survival")) and marker == survival["marker"]:
        return "{marker} (from {time} and {event}; high is an early event)".format(**survival)
    classes = (settings.get("classes") or {}).get(marker)
    return f"{marker} ({classes[0]} = 0, {classes[1]} = 1)" if classes else marker


def _facts(store: Store, names: Names) -> dict[str, str]:
    settings, numbering, study = store.parameters, names.numbering, store.study
    live_nodes, clusters, largest = store.counts
    nodes = f"{numbering.size:,} ({numbering.describe()})"
    if live_nodes < numbering.size:
        nodes += f", of which {numbering.size - live_nodes:,} left out as constant or not finite"
    correlation = "cosine" if settings["metric"] == "cosine" else f"{settings['metric'].title()} r"
    distance = f"1 - {correlation}" if settings["signed"] else f"1 - |{correlation}|"
    exactness = "exact" if settings["exact"] else "not certain to be exact"
    stages = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in store.seconds.items())
    options = {name: value for name, value in study.settings.items() if name not in _SAID_APART}
    lines = {
        "Input": f"{study.source}, {len(study.sample_ids):,} samples",
        "Left out": _left_out(study),
        "Scale": study.scale.spoken,
        "Options": _options(options | study.settings.get("design", {})),
        "Markers": ", ".join(with_coding(name, study.settings) for name in names.markers),
        "Nodes": nodes,
        "Graph": f"{settings['q']} nearest neighbours by {distance}, {exactness}",
        "Cut": _options({name: settings[name] for name in ("k", "split_above", "min_size")}),
        "Clusters": f"{clusters:,}, the largest of {largest:,} nodes",
        "Modules": _modules(store, numbering.base_rows),
        "Time": f"{stages} on {settings['device']}",
    }
    return {name: printable(text) for name, text in lines.items() if text}


def _left_out(study: Study) -> str:
    """Each reason with its samples. One sample may have several reasons."""
    reasons = [
        f"{reason}, {len(ids):,} ({listing(ids, 3)})" for reason, ids in study.left_out.items()
    ]
    count = len({id_ for ids in study.left_out.values() for id_ in ids})
    return f"{counted(count, 'sample')}: {'; '.join(reasons)}" if count else ""


def _modules(store: Store, rows: int) -> str:
    if not store.has_modules:
        return "not stored; recut adds them"
    modules = store.modules()
    if not len(modules.sizes):
        return "none: no nodes agree with each other more than chance would have them"
    labels = modules.labels[:rows]
    of_rows = len(np.unique(labels[labels >= 0]))
    text = f"{of_rows:,} of rows, which hold {np.mean(labels >= 0):.0%} of the rows"
    of_pairs = len(modules.sizes) - of_rows
    return f"{text}, and {of_pairs:,} of pairs" if of_pairs else text


def _options(settings: dict[str, object]) -> str:
    given = {name: value for name, value in settings.items() if value not in (None, False, [])}
    return ", ".join(
        f"{name} ({len(value)} listed)"
        if isinstance(value, list) and len(value) > SHOWN_ROWS
        else f"{name}={value}"
        for name, value in given.items()
    )
