"""What the page says: the findings, and the tables and figures behind them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.genes.lists import list_files
from mstknn.pages.page import (
    Caution,
    Column,
    Figure,
    File,
    Part,
    Report,
    Section,
    Table,
    file_names,
)
from mstknn.pages.terms import ENRICHMENT_COLUMNS, term_columns, term_labels
from mstknn.stats.statistics import LEVEL
from mstknn.study.cohort import spoken

if TYPE_CHECKING:
    from mstknn.discriminant.result import Discriminant

DRAWN, NAMED = 5, 3
FEW_SAMPLES = 15
_PATHWAY_COLUMNS = {
    "adjusted_p": Column("Adjusted p", "p, corrected for the number of pathways compared."),
    "distance": Column(
        "Distance",
        "How much the shapes of the two networks differ, whichever gene sits where: 0 for the same "
        "shape, and 1 for no links against all (Ipsen and Mikhailov's distance).",
    ),
    "null_mean": Column("By chance", "The mean distance when the classes are shuffled."),
    "p": Column("p", "The share of shuffles that give as large a distance."),
    "hamming": Column("Links changed", "The share of pairs of nodes linked in one class only."),
    "nodes": Column("Nodes", "The pathway's measured features. Each probe of a gene is one."),
}


def page(result: "Discriminant") -> Report:
    sections = [Section("Pathways", _pathways(result)), Section("Genes", _degrees(result))]
    if result.members:
        sections += [Section("Networks", _networks(result)), Section("Threshold", _search(result))]
    sections.append(Section("Signature", _signature(result)))
    control, case = map(spoken, result.classes)
    title, settings = f"Discriminant pathways: {case} against {control}", result.settings
    commands = list(filter(None, [settings.command()]))
    return Report(title, findings(result), sections, commands, settings.as_dict())


def findings(result: "Discriminant") -> list[str | Caution]:
    verdict, *details = _verdict(result) if result.members else ["There is no pathway to compare."]
    settings, lines = result.settings, list[str | Caution]()
    if settings.terms is None:  # Otherwise the signature had no part in choosing the pathways.
        if result.signature is not None:
            lines.append(result.signature.findings()[0])
        first, *rest = result.enrichment.findings()
        lines += [first, *(line for line in rest if isinstance(line, Caution))]
        if result.enrichment.enriched.empty:
            lines.append('Try a longer signature (`method="srda"`, `size=500`), or name `terms`.')
    else:
        lines += map(Caution, result.listed.cautions)
    if len(result.left_out):
        lines.append(
            f"Left out {counted(len(result.left_out), 'term')} with fewer than "
            f"{settings.min_nodes} or more than {settings.max_nodes:,} measured features: "
            f"{listing(result.left_out['term'], NAMED)}."
        )
    return [verdict, *map(Caution, _cautions(result) if result.members else []), *details, *lines]


def _verdict(result: "Discriminant") -> list[str | Caution]:
    table, (control, case) = result.pathways, map(spoken, result.classes)
    total, shuffles = counted(len(table), "pathway"), counted(len(result.null), "shuffle")
    rewired = table[table["adjusted_p"] <= LEVEL]
    beyond = f"between {case} and {control} more than chance explains"
    test = f"adjusted p at most {LEVEL}, from {shuffles}"
    first: str | Caution
    if not len(result.null):
        first = f"Ranked {total} by how much co-expression differs between {case} and {control}."
    elif rewired.empty and (obstacle := _obstacle(result)):
        first = Caution(f"This test of {total} can hardly succeed. {obstacle}")
    elif rewired.empty:
        first = f"In none of {total} does co-expression differ {beyond} ({test})."
    else:
        first = f"In {len(rewired):,} of {total}, co-expression differs {beyond} ({test})."
    only_chance = len(result.null) > 0 and rewired.empty
    shown = (rewired if len(rewired) else table).head(1 if only_chance else NAMED)
    lines: list[str | Caution] = [first]
    for label, (_, row) in zip(term_labels(shown), shown.iterrows(), strict=True):
        null = f", against {row['null_mean']:.3f} with shuffled classes (p {row['p']:.2g})"
        label = f"The most distant is {label}" if only_chance else label
        lines.append(f"{label}: distance {row['distance']:.3f}{null if len(result.null) else ''}.")
    changes = result.degrees.merge(shown[["term", "source"]]).query("delta_d != 0")
    if len(changes) and not only_chance:
        names = changes["name"].drop_duplicates().head(NAMED)
        lines.append(f"The signature's features whose links change most there: {listing(names)}.")
    return lines


def _obstacle(result: "Discriminant") -> str | None:
    """Why a rewired pathway would not be found, if the shuffles are the reason."""
    shuffles = len(result.null)
    if result.relabellings < min(shuffles / 2, 100):
        return (
            f"The labels could be shuffled in only {counted(result.relabellings, 'way')} that keep "
            "subjects together and classes at their size, so p cannot be small."
        )
    if len(result.members) / (shuffles + 1) > LEVEL:
        return (
            f"With {counted(shuffles, 'shuffle')}, one pathway alone cannot reach an adjusted p of "
            f"{LEVEL}. Use `permutations={round(len(result.members) / LEVEL)}` or more."
        )
    return None


def _cautions(result: "Discriminant") -> list[str]:
    shuffles, texts = len(result.null), []
    fewest = min(result.is_case.sum(), (~result.is_case).sum())
    if not shuffles:
        texts.append(
            "Nothing was tested. Noise alone gives large distances, above all between classes of "
            "unequal size. Use `permutations` before trusting this ranking."
        )
    if fewest < FEW_SAMPLES:
        texts.append(
            f"One class has only {fewest} samples. Correlations from so few are noisy, and one odd "
            "sample can make many edges. The test allows for that, but has little power."
        )
    return texts


def _pathways(result: "Discriminant") -> list[Part]:
    from mstknn.discriminant.reporting import figures

    parts: list[Part] = [
        "A pathway has a network in each class, which links the genes whose levels rise and fall "
        "together there. The distance says how much the two networks differ."
    ]
    if result.members:
        caption = "How much each pathway's networks differ between the classes."
        if len(result.null):
            caption += " Only a dot to the right of its grey bar is more than chance gives."
        parts.append(Figure("ranking", figures.ranking(result), caption, main=True))
    columns = term_columns(result.pathways, _PATHWAY_COLUMNS)
    return [*parts, Table("pathways", result.pathways, "Largest distance first.", columns)]


def _degrees(result: "Discriminant") -> list[Part]:
    control, case = map(spoken, result.classes)
    columns = {
        "name": Column("Feature"),
        "delta_d": Column("Links lost", f"From {control} to {case}; negative if gained."),
        "degree_control": Column(f"Links in {control}", "The summed weights of its links."),
        "degree_case": Column(f"Links in {case}"),
        "term": Column("Pathway"),
    }
    caption = "The signature's features in each pathway, those that change most first."
    return [Table("degrees", result.degrees, caption, columns, 200)]


def _networks(result: "Discriminant") -> list[Part]:
    from mstknn.discriminant.reporting import figures

    table = result.pathways
    rows = np.argsort(table["adjusted_p"].to_numpy() > LEVEL, kind="stable")[:DRAWN].tolist()
    labels, edges = term_labels(table), []
    parts: list[Part] = [
        "A node is a measured feature, black if it is in the signature, and has one place in both "
        "drawings. Larger nodes have more links, and wider links a stronger correlation."
    ]
    for row, name in zip(rows, file_names(table["term"].iloc[rows]), strict=True):
        caption = f"{labels[row]}: distance {table['distance'].iloc[row]:.3f}."
        parts.append(Figure(f"network-{name}", figures.paired_networks(result, row), caption))
        control, case = (own.to_numpy() for own in result.networks(row))
        a, b = np.nonzero(np.triu(control + case))
        pathway, names = result.members[row], np.array(result.members[row].names, object)
        columns = {"term": pathway.term, "a": names[a], "b": names[b]}
        edges.append(pd.DataFrame(columns | {"control": control[a, b], "case": case[a, b]}))
    caption = "The links of these networks, with their weight in each class."
    return [*parts, Table("edges", pd.concat(edges, ignore_index=True), caption, rows=0)]


def _search(result: "Discriminant") -> list[Part]:
    from mstknn.discriminant.reporting import figures

    how = "It was given, and not searched for."
    if not isinstance(result.method.threshold, float):
        best = "gives the largest mean distance"
        best += " within the bounds on density" if result.method.uses_densities else ""
        how = f"It {'was chosen by a function' if result.method.threshold else best}."
        how += " Every shuffle makes that choice anew." if len(result.null) else ""
    caption = "Distance, and density (the share of pairs that are linked), at each threshold."
    return [
        "Two nodes are linked if the weight of their correlation exceeds the threshold, "
        f"{result.threshold:g}. {how}",
        Figure("threshold", figures.threshold_search(result), caption),
        Table("thresholds", result.curves, "The same for each pathway.", rows=0),
    ]


def _signature(result: "Discriminant") -> list[Part]:
    from mstknn.discriminant.reporting import figures

    terms, parts = result.enrichment.terms, list[Part]()
    if terms["overlap"].any():
        caption = (
            "The terms that hold most of the signature, beyond chance. Blue ones are enriched."
        )
        parts.append(Figure("terms", figures.enriched_terms(result), caption))
    columns = term_columns(terms, ENRICHMENT_COLUMNS)
    parts.append(Table("enriched", result.enrichment.enriched, "The enriched terms.", columns))
    table = pd.DataFrame({"feature": result.enrichment.features})
    table = table if result.signature is None else result.signature.table
    shown = {"name" if "name" in table else "feature": Column("Feature")}
    parts.append(Table("signature", table, "The signature, best first.", shown, 20))
    return [*parts, *(File(*file) for file in list_files([result.listed]))]
