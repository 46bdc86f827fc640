"""What a search for discriminant pathways finds, and what its page says."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, listing
from mstknn.discriminant import figures
from mstknn.discriminant.comparing import NetworkMethod, Ranking
from mstknn.discriminant.settings import DiscriminantSettings
from mstknn.enrichment import Enrichment
from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.pages.figures import Axes, panels
from mstknn.pages.page import (
    Caution,
    Column,
    Figure,
    Finding,
    Part,
    Report,
    Section,
    Table,
    file_names,
    gene_files,
)
from mstknn.pages.result import Result
from mstknn.pages.terms import ENRICHMENT_COLUMNS, term_columns, term_labels
from mstknn.pages.verdict import verdict
from mstknn.signatures import Signature
from mstknn.stats.statistics import LEVEL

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


@dataclass(frozen=True, repr=False)
class Discriminant(Ranking, Result, NamesGenes):
    """Pathways, ranked by how much their co-expression differs between two classes.

    Attributes
    ----------
    pathways : DataFrame
        Largest `distance` first, with `null_mean`, `p` and `adjusted_p`.
    degrees : DataFrame
        How strongly each feature of the signature is linked in each pathway and class.
    curves : DataFrame
        Each pathway's distance and densities at each threshold.
    threshold : float
        The weight above which two nodes are linked; NaN if there is no pathway.
    null : (permutations, pathways) array
        The distances with shuffled classes.
    relabellings : int
        How many of those shuffles differ.
    mixing : float
        How many samples change class in a shuffle, as a share of those that a free one moves.
    members : list of Pathway
        The nodes and values of each row of `pathways`.
    left_out : DataFrame
        The terms with too few or too many nodes.
    signature : Signature or None
        None if the features were given as a list or a folder.
    listed : GeneList
        The signature's features, with what they were chosen from.
    enrichment : Enrichment
        The signature's terms.
    method : NetworkMethod
        How networks were made and compared.
    is_case : array of bool
        The class of each sample.
    classes : (str, str)
        The names of the control and the case.
    spoken_classes : (str, str)
        The same as a sentence has them, such as "er = 1".
    why_untested : str or None
        Why there are no p-values, if there are none.
    cautions : list of str
        Which other columns could explain a finding.
    samples_left_out : dict
        The ids of the samples that were not used, by reason.
    settings : DiscriminantSettings
        The options of the call.

    Examples
    --------
    >>> study, sets = mstknn.discriminant.example_study()
    >>> found = mstknn.discriminant.discriminant(
    ...     study, label="class", case="case", gene_sets=sets,
    ...     signature=sets["P01"][:5] + sets["P02"][:5], permutations=39,
    ... )
    >>> controls, cases = found.networks("P01")
    >>> bool(controls.sum().sum() > cases.sum().sum())
    True
    """

    relabellings: int
    mixing: float
    left_out: pd.DataFrame
    signature: Signature | None
    listed: GeneList
    enrichment: Enrichment
    method: NetworkMethod
    is_case: np.ndarray
    classes: tuple[str, str]
    spoken_classes: tuple[str, str]
    why_untested: str | None
    cautions: list[str]
    samples_left_out: Mapping[str, Sequence[str]]
    settings: DiscriminantSettings

    @property
    def table(self) -> pd.DataFrame:
        """The pathways, largest distance first."""
        return self.pathways

    def gene_lists(self) -> Sequence[GeneList]:
        return [self.listed]

    def findings(self) -> Sequence[Finding]:
        return [*_differences(self), *map(Caution, self.cautions), *_origin_of_terms(self)]

    def report(self) -> Report:
        sections = [Section("Pathways", _pathways(self))]
        if self.members:
            sections += [
                Section("Networks", _networks(self), folded=True),
                Section("Threshold", _search(self), folded=True),
            ]
        sections += [
            Section("Genes", _degrees(self), folded=True),
            Section("Signature", _signature(self), folded=bool(self.members)),
        ]
        control, case = self.spoken_classes
        title = f"Discriminant pathways: {case} against {control}"
        return Report.of(title, self.findings(), sections, self.settings, self.samples_left_out)

    def _draw(self, axes: Axes) -> None:
        figures.draw_ranking(self.pathways, self.null, axes)

    def networks(self, term: str | int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The controls' and the cases' weights, 0 where there is no edge, by term or by row."""
        found = [member for row, member in enumerate(self.members) if term in (row, member.term)]
        if not found:
            raise InputError(f"{term!r} is no pathway. Choose from: {listing(self.pathways.term)}.")
        names = pd.Index(found[0].names)
        control, case = (
            pd.DataFrame(weights * (weights > self.threshold), names, names)
            for weights in self.method.networks(found[0].values, self.is_case)
        )
        return control, case

    def __repr__(self) -> str:
        return f"<Discriminant: {len(self.pathways):,} pathways, threshold {self.threshold:g}>"


def _differences(result: Discriminant) -> Iterator[Finding]:
    """The verdict, and the pathways behind it."""
    table, (control, case) = result.pathways, result.spoken_classes
    total, rewired = counted(len(table), "pathway"), table[table["adjusted_p"] <= LEVEL]
    beyond = (
        f"between {case} and {control} more than chance explains (adjusted p at most {LEVEL}, "
        f"from {counted(len(result.null), 'shuffle')})."
    )
    shown = rewired.head(NAMED) if len(rewired) else table.head(1)
    described = []
    for label, (_, row) in zip(term_labels(shown), shown.iterrows(), strict=True):
        text = f"{label}, at a distance of {row['distance']:.3f}"
        if len(result.null):
            text += f" where shuffles give {row['null_mean']:.3f}"
            text += f" (adjusted p {row['adjusted_p']:.2g})"
        described.append(text)
    yield verdict(
        len(rewired) > 0,
        found=f"In {len(rewired):,} of {total}, co-expression differs {beyond}",
        nothing=f"In none of {total} does co-expression differ {beyond}",
        why_untested=result.why_untested,
        why_powerless=_why_powerless(result),
        best=f"The most distant is {described[0]}." if described and rewired.empty else "",
    )
    if len(rewired):
        yield from (f"{text}." for text in described)
        changes = result.degrees.merge(shown[["term", "source"]]).query("delta_d != 0")
        if names := list(changes["name"].drop_duplicates().head(NAMED)):
            yield f"The signature's features whose links change most there: {listing(names)}."
    fewest = min(result.is_case.sum(), (~result.is_case).sum())
    if result.members and fewest < FEW_SAMPLES:
        yield Caution(
            f"One class has only {fewest} samples. Correlations from so few are noisy, and one odd "
            "sample can make many edges, so only a very large difference can be shown."
        )


def _why_powerless(result: Discriminant) -> str | None:
    """Why a rewired pathway would not be found, if the shuffles are the reason."""
    shuffles, pathways = len(result.null), len(result.members)
    if result.mixing < 0.5:
        return (
            "shuffles that keep subjects together and classes at their size move few samples, as "
            "when only one class has repeats. Keep one sample of each subject by `where`"
        )
    if result.relabellings < min(shuffles / 2, 100):
        return (
            f"the labels could be shuffled in only {counted(result.relabellings, 'way')} that keep "
            "subjects together and classes at their size, so p cannot be small"
        )
    if pathways / (shuffles + 1) > LEVEL:
        return (
            f"with {counted(shuffles, 'shuffle')}, one pathway alone cannot reach an adjusted p of "
            f"{LEVEL}. Use `permutations={round(pathways / LEVEL)}` or more"
        )
    return None


def _origin_of_terms(result: Discriminant) -> Iterator[Finding]:
    """The earlier steps' verdicts are told as plain findings, since they are not this page's."""
    settings = result.settings
    if settings.terms is None:  # Otherwise the signature had no part in choosing the pathways.
        if result.signature is not None:
            yield str(result.signature.findings()[0])
        first, *rest = result.enrichment.findings()
        yield str(first)
        yield from (line for line in rest if isinstance(line, Caution))
        if result.enrichment.enriched.empty:
            yield 'Try a longer signature (`method="srda"`, `size=500`), or name `terms`.'
    else:
        yield from map(Caution, result.listed.cautions)
    if len(result.left_out):
        yield (
            f"Left out {counted(len(result.left_out), 'term')} with fewer than "
            f"{settings.min_nodes} or more than {settings.max_nodes:,} measured features: "
            f"{listing(result.left_out['term'], NAMED)}."
        )


def _pathways(result: Discriminant) -> list[Part]:
    parts: list[Part] = [
        "A pathway has a network in each class, which links the genes whose levels rise and fall "
        "together there. The distance says how much the two networks differ."
    ]
    if result.members:
        caption = "How much each pathway's networks differ between the classes."
        if len(result.null):
            caption += (
                " A dot beyond its grey bar is not enough, as one in twenty lies there by chance: "
                "only a filled dot is significant."
            )
        height = 1.4 + 0.24 * min(len(result.pathways), figures.RANKED)
        parts.append(Figure("ranking", panels(result._draw, size=(7, height)), caption, main=True))
    columns = term_columns(result.pathways, _PATHWAY_COLUMNS)
    return [*parts, Table("pathways", result.pathways, "Largest distance first.", columns, 20)]


def _degrees(result: Discriminant) -> list[Part]:
    control, case = result.spoken_classes
    columns = {
        "name": Column("Feature"),
        "delta_d": Column("Links lost", f"From {control} to {case}; negative if gained."),
        "degree_control": Column(f"Links in {control}", "The summed weights of its links."),
        "degree_case": Column(f"Links in {case}"),
        "term": Column("Pathway"),
    }
    caption = "The signature's features in each pathway, those that change most first."
    return [Table("degrees", result.degrees, caption, columns)]


def _networks(result: Discriminant) -> list[Part]:
    table = result.pathways
    rows = np.argsort(table["adjusted_p"].to_numpy() > LEVEL, kind="stable")[:DRAWN].tolist()
    labels, edges = term_labels(table), []
    parts: list[Part] = [
        "A node is a measured feature, black if it is in the signature, and has one place in both "
        "drawings. Larger nodes have more links, and wider links a stronger correlation."
    ]
    for row, name in zip(rows, file_names(table["term"].iloc[rows]), strict=True):
        caption = f"{labels[row]}: distance {table['distance'].iloc[row]:.3f}."
        pathway, names = result.members[row], np.array(result.members[row].names, object)
        weights = result.method.networks(pathway.values, result.is_case)
        figure = figures.paired_networks(pathway, weights, result.threshold, result.spoken_classes)
        parts.append(Figure(f"network-{name}", figure, caption))
        control, case = (network.to_numpy() for network in result.networks(row))
        a, b = np.nonzero(np.triu(control + case))
        columns = {"term": pathway.term, "a": names[a], "b": names[b]}
        edges.append(pd.DataFrame(columns | {"control": control[a, b], "case": case[a, b]}))
    caption = "The links of these networks, with their weight in each class."
    return [*parts, Table("edges", pd.concat(edges, ignore_index=True), caption, rows=0)]


def _search(result: Discriminant) -> list[Part]:
    how = "It was given, and not searched for."
    if not isinstance(result.method.threshold, float):
        best = "gives the largest mean distance"
        if result.method.uses_densities:
            best += " within the bounds on density"
        how = "It was chosen by a function." if result.method.threshold else f"It {best}."
        if len(result.null):
            how += " Every shuffle makes that choice anew."
    figure = figures.threshold_search(result.curves, result.threshold, result.spoken_classes)
    caption = "Distance, and density (the share of pairs that are linked), at each threshold."
    return [
        "Two nodes are linked if the weight of their correlation exceeds the threshold, "
        f"{result.threshold:g}. {how}",
        Figure("threshold", figure, caption),
        Table("thresholds", result.curves, "The same for each pathway.", rows=0),
    ]


def _signature(result: Discriminant) -> Iterator[Part]:
    enrichment = result.enrichment
    if enrichment.terms["overlap"].any():
        blue = "Blue ones are enriched." if len(enrichment.enriched) else "None is enriched."
        caption = f"The terms that hold most of the signature for their size. {blue}"
        figure = panels(enrichment.plot, size=(8, 5))
        figure.set_figheight(0.9 + 0.24 * len(figure.axes[0].get_yticks()))
        yield Figure("terms", figure, caption)
    columns = term_columns(enrichment.terms, ENRICHMENT_COLUMNS)
    yield Table("enriched", enrichment.enriched, "The enriched terms.", columns)
    table, shown = pd.DataFrame({"feature": enrichment.features}), "feature"
    if result.signature is not None:
        table, shown = result.signature.table, "name"
    yield Table("signature", table, "The signature, best first.", {shown: Column("Feature")}, 20)
    yield from gene_files([result.listed])
