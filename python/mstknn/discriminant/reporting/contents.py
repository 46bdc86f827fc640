"""What the page says: the findings, and the tables and figures behind them."""

import numpy as np
import pandas as pd

from mstknn._analysis.cohort import spoken
from mstknn._support.notes import counted, listing
from mstknn.discriminant.comparing import Comparison
from mstknn.discriminant.reporting import figures
from mstknn.discriminant.result import Discriminant
from mstknn.discriminant.run import discriminant
from mstknn.enrichment.reporting import enrichment
from mstknn.enrichment.reporting.wording import term_labels, term_table
from mstknn.enrichment.run import Rule
from mstknn.pages.page import Caution, Figure, Part, Report, Section, Table, file_names
from mstknn.pages.repeating import commands
from mstknn.stats.statistics import LEVEL

DRAWN = 5
FEW_SAMPLES = 15
_NUMBERS = ["distance", "null_mean", "p", "adjusted_p", "hamming", "nodes"]


def report(result: Discriminant) -> Report:
    """The findings, tables and figures of a search for discriminant pathways."""
    sections = [Section("Pathways", _pathways(result)), Section("Genes", _degrees(result))]
    if result.members:
        sections += [Section("Networks", _networks(result)), Section("Threshold", _search(result))]
    sections.append(Section("Signature", _signature(result)))
    control, case = map(spoken, result.classes)
    title = f"Discriminant pathways: {case} against {control}"
    repeat = commands("discriminant", result.settings, discriminant, Rule, Comparison)
    return Report(title, _findings(result), sections, repeat, result.settings)


def _findings(result: Discriminant) -> list[str | Caution]:
    lines = _verdict(result) if result.members else ["There is no pathway to compare."]
    if (signature := result.signature) is not None and signature.accuracy and signature.features:
        lines.append(
            f"The signature has {counted(len(signature.features), 'feature')}, and a balanced "
            f"error of {signature.balanced_error:.0%} in cross-validation. Chance is 50%."
        )
    if result.settings["terms"] is None:
        said = enrichment.findings(result.enrichment)
        lines += [line for i, line in enumerate(said) if i == 0 or isinstance(line, Caution)]
        if result.enrichment.enriched.empty:
            lines.append("Try a longer signature (--method srda --size 500), or name --terms.")
    if len(result.left_out):
        least, most = result.settings["min_nodes"], result.settings["max_nodes"]
        lines.append(
            f"Left out {counted(len(result.left_out), 'term')} with fewer than {least} or more "
            f"than {most:,} measured features: {listing(result.left_out['term'], 3)}."
        )
    return [*lines, *map(Caution, _cautions(result) if result.members else [])]


def _verdict(result: Discriminant) -> list[str | Caution]:
    table, (control, case) = result.pathways, map(spoken, result.classes)
    total, shuffles = counted(len(table), "pathway"), counted(len(result.null), "shuffle")
    rewired = table[table["adjusted_p"] <= LEVEL]
    beyond = f"between {case} and {control} more than chance explains"
    test = f"adjusted p at most {LEVEL}, from {shuffles}"
    if not len(result.null):
        first = f"Ranked {total} by how much co-expression differs between {case} and {control}."
    elif rewired.empty:
        first = f"In none of {total} does co-expression differ {beyond} ({test})."
    else:
        first = f"In {len(rewired):,} of {total}, co-expression differs {beyond} ({test})."
    only_chance = len(result.null) > 0 and rewired.empty
    shown = (rewired if len(rewired) else table).head(1 if only_chance else enrichment.NAMED)
    lines: list[str | Caution] = [first]
    for label, (_, row) in zip(term_labels(shown), shown.iterrows(), strict=True):
        null = f", against {row['null_mean']:.3f} with shuffled labels (p {row['p']:.2g})"
        label = f"The most distant is {label}" if only_chance else label
        lines.append(f"{label}: distance {row['distance']:.3f}{null if len(result.null) else ''}.")
    changes = result.degrees.merge(shown[["term", "source"]]).query("delta_d != 0")
    if len(changes) and not only_chance:
        names = changes["name"].drop_duplicates().head(enrichment.NAMED)
        lines.append(f"The signature's features whose links change most there: {listing(names)}.")
    return lines


def _cautions(result: Discriminant) -> list[str]:
    shuffles, texts = len(result.null), []
    fewest = min(result.is_case.sum(), (~result.is_case).sum())
    if not shuffles:
        texts.append(
            "Nothing was tested. Noise alone gives large distances, above all between classes of "
            "unequal size. Use --permutations before trusting this ranking."
        )
    elif result.relabellings < min(shuffles / 2, 100):
        texts.append(
            f"The labels could be shuffled in only {counted(result.relabellings, 'way')} that keep "
            "subjects together and classes at their size, so p cannot be small."
        )
    elif len(result.members) / (shuffles + 1) > LEVEL:
        needed = round(len(result.members) / LEVEL)
        texts.append(
            f"With {counted(shuffles, 'shuffle')}, one pathway alone cannot reach an adjusted p of "
            f"{LEVEL}. Use --permutations {needed} or more."
        )
    if fewest < FEW_SAMPLES:
        texts.append(
            f"One class has only {fewest} samples. Correlations from so few are noisy, and one odd "
            "sample can make many edges. The test allows for that, but has little power."
        )
    return texts


def _pathways(result: Discriminant) -> list[Part]:
    table, parts = result.pathways, list[Part]()
    if result.members:
        caption = (
            "Each pathway's distance. Only one to the right of its grey bar is unusual: noise "
            "gives large distances too."
            if len(result.null)
            else "Each pathway's distance."
        )
        parts.append(Figure("ranking", figures.ranking(result), caption))
    caption = (
        "Distance compares the shapes of the two networks, whichever gene sits where. Hamming is "
        "the share of node pairs that are joined in one class only."
    )
    return [*parts, *term_table("pathways", table, caption, _NUMBERS)]


def _degrees(result: Discriminant) -> list[Part]:
    control, case = map(spoken, result.classes)
    caption = (
        "The signature's features in each pathway. A degree sums the weights of a node's edges, "
        f"and delta_d is that in {control} less that in {case}: positive where links are lost."
    )
    columns = ["name", "delta_d", "degree_control", "degree_case", "term"]
    return [Table("degrees", result.degrees, caption, columns, 200)]


def _networks(result: Discriminant) -> list[Part]:
    table = result.pathways
    rows = np.argsort(table["adjusted_p"].to_numpy() > LEVEL, kind="stable")[:DRAWN].tolist()
    labels, edges = term_labels(table), []
    parts: list[Part] = [
        "A node is a measured feature, black if it is in the signature, and has one place in both "
        "drawings. Larger nodes have a higher degree, and wider edges a higher weight."
    ]
    for row, name in zip(rows, file_names(table["term"].iloc[rows]), strict=True):
        caption = f"{labels[row]}: distance {table['distance'].iloc[row]:.3f}."
        parts.append(Figure(f"network-{name}", figures.paired_networks(result, row), caption))
        control, case = (own.to_numpy() for own in result.networks(row))
        a, b = np.nonzero(np.triu(control + case))
        pathway, names = result.members[row], np.array(result.members[row].names, object)
        columns = {"term": pathway.term, "a": names[a], "b": names[b]}
        edges.append(pd.DataFrame(columns | {"control": control[a, b], "case": case[a, b]}))
    caption = "The edges of these networks, with their weight in each class."
    return [*parts, Table("edges", pd.concat(edges, ignore_index=True), caption, rows=0)]


def _search(result: Discriminant) -> list[Part]:
    how = "It was given, and not searched for."
    if not isinstance(result.comparison.threshold, float):
        best = "gives the largest mean distance"
        best += " within the bounds on density" if result.comparison.uses_densities else ""
        how = f"It {'was chosen by a function' if result.comparison.threshold else best}."
        how += " Every shuffle makes that choice anew." if len(result.null) else ""
    caption = "Distance, and the share of node pairs that are joined, at each threshold."
    return [
        f"Two nodes are joined if their weight exceeds {result.threshold:g}. {how}",
        Figure("threshold", figures.threshold_search(result), caption),
        Table("thresholds", result.curves, "The same for each pathway.", rows=0),
    ]


def _signature(result: Discriminant) -> list[Part]:
    table = pd.DataFrame({"feature": result.enrichment.features})
    table = table if result.signature is None else result.signature.table
    parts = enrichment.term_parts(result.enrichment, "enriched")
    return [*parts, Table("signature", table, "The signature, best first.", rows=100)]
