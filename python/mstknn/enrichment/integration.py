"""`integrate`: several studies' lists, enriched one by one and compared by gene and by term."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, each_note_once, listing
from mstknn._support.options import split_names
from mstknn._support.progress import Monitor
from mstknn._support.settings import takes
from mstknn.enrichment.figures import draw_links
from mstknn.enrichment.result import DOUBTED, NAMED, Enrichment
from mstknn.enrichment.run import enrich_list, list_to_test
from mstknn.enrichment.settings import GENOME, EnrichSettings, IntegrateSettings, SharedOptions
from mstknn.genes.lists import GeneList
from mstknn.genes.terms import hypergeometric_tail, load_knowledge
from mstknn.io import read_annotation
from mstknn.io.expression.matrix import kept_apart
from mstknn.pages.figures import Axes, panels
from mstknn.pages.page import Caution, Column, Figure, Finding, Part, Report, Section, Table
from mstknn.pages.result import Result
from mstknn.pages.terms import SMALLEST_P, term_columns, term_labels
from mstknn.pages.verdict import untested, verdict

_DRAWN_TERMS, _DRAWN_GENES = 10, 50
_TERM_COLUMNS = {
    "enriched_in": Column(
        "Enriched in", "How many studies' lists hold more of the term's genes than chance explains."
    ),
    "hit_in": Column("Hit in", "How many lists hold any of its genes. That is common by chance."),
    "worst_p": Column("Largest p", "Of the study that supports the term least, unadjusted."),
}
_OVERLAP_COLUMNS = {
    "study": Column("Study"),
    "other_study": Column("Other study"),
    "shared_genes": Column("Shared genes"),
    "expected": Column("Expected", "For random lists. Unrelated studies often share more."),
    "terms_enriched": Column("Terms enriched in both"),
    "terms_hit": Column("Terms hit by both"),
    "measured_in_both": Column("Measured in both", "Only these genes could have been shared."),
}
_GENE_COLUMNS = {
    "gene": Column("Gene"),
    "chosen_in": Column("Lists", "How many studies chose it."),
    "studies": Column("Chosen in"),
    "not_measured_in": Column("Not measured in"),
}


@dataclass(frozen=True, repr=False)
class Integration(Result):
    """What the lists of several studies share.

    Attributes
    ----------
    studies : dict of Enrichment
        Each study by itself, by name.
    terms : DataFrame
        The terms that hold a gene of any list, most widely shared first.
    genes : DataFrame
        The genes of any list, most widely shared first.
    overlaps : DataFrame
        The shared genes and terms of each two studies.
    links : DataFrame
        A row for each `term`, `gene` of it, and `study` that chose the gene.
    hit_by_chance : float
        How many terms would hold a gene of every list, were the lists random.
    cautions : list of str
        Which lists may have been chosen with the same individuals.
    settings : IntegrateSettings
        The options of the call.

    Examples
    --------
    >>> genes = [f"G{number}" for number in range(100)]
    >>> sets = {"first": genes[:10], "second": genes[10:20]}
    >>> lists = {"north": genes[:6], "south": genes[4:11]}
    >>> mstknn.enrichment.integrate(lists, sets, background=genes)
    <Integration of north, south: 1 term shared>
    """

    studies: dict[str, Enrichment]
    terms: pd.DataFrame
    genes: pd.DataFrame
    overlaps: pd.DataFrame
    links: pd.DataFrame
    hit_by_chance: float
    cautions: list[str]
    settings: IntegrateSettings

    @property
    def table(self) -> pd.DataFrame:
        """The terms, most widely shared first."""
        return self.terms

    def findings(self) -> list[Finding]:
        """The shared terms first, and then what lists share even by chance."""
        terms, count = self.terms, len(self.studies)
        every = "both studies" if count == 2 else f"all {count} studies"
        two_or_more = every if count == 2 else "two studies or more"
        enriched = f"enriched in {two_or_more} ({self.settings.describe()})"
        shared = term_labels(terms[terms["enriched_in"] > 1])
        sentence = _naming("term", shared, enriched)
        reasons = {name: study.why_powerless() for name, study in self.studies.items()}
        powerless = [f"in {name}, {reason}" for name, reason in reasons.items() if reason]
        why = powerless[0] if count - len(powerless) < 2 else None
        first = verdict(bool(shared), found=sentence, nothing=sentence, why_powerless=why)
        if shared and any(study.cautions for study in self.studies.values()):
            first = untested(DOUBTED, sentence)
        lines: list[Finding] = [first, *map(Caution, self.cautions)]
        for name, study in self.studies.items():
            lines += [Caution(f"{name}: {text}") for text in study.cautions]
        if shared and count > 2:
            everywhere = term_labels(terms[terms["enriched_in"] == count])
            lines.append(_naming("term", everywhere, f"enriched in {every}"))
        hit = int((terms["hit_in"] == count).sum())
        genes = self.genes.loc[self.genes["chosen_in"] > 1, "gene"].tolist()
        alone = (
            f"{name} enriches {counted(len(study.enriched), 'term')}, comparing {study.sizes()}"
            if study.features
            else f"{name} is empty"
            for name, study in self.studies.items()
        )
        lines += [
            f"{counted(hit, 'term')} {'holds' if hit == 1 else 'hold'} at least one gene from each "
            f"list. Random lists of these sizes would give about {self.hit_by_chance:,.1f}.",
            _naming("gene", genes, f"chosen by {two_or_more}"),
            f"Each by itself: {'; '.join(alone)}.",
        ]
        limits = (line for study in self.studies.values() for line in study.limits())
        return [*lines, *dict.fromkeys(limits)]

    def report(self) -> Report:
        """The findings with their tables and figure."""
        details = [
            Table("overlaps", self.overlaps, "Each two studies.", _OVERLAP_COLUMNS),
            Table("genes", self.genes, "The genes of all lists.", _GENE_COLUMNS),
        ]
        sections = [
            Section("Terms", self._term_parts()),
            Section("Genes", details, folded=True),
        ]
        title = f"Studies compared: {listing(self.studies)}"
        return Report.of(title, self.findings(), sections, self.settings)

    def __repr__(self) -> str:
        shared = int((self.terms["enriched_in"] > 1).sum())
        return f"<Integration of {listing(self.studies)}: {counted(shared, 'term')} shared>"

    def _drawn(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The shared terms, or else the nearest, and the links that there is room for."""
        shared = self.terms.query("enriched_in > 1")
        terms = (shared if len(shared) else self.terms.query("hit_in > 1")).head(_DRAWN_TERMS)
        links = terms[["term", "source"]].merge(self.links)
        # Genes come in turn from each term and study, so that a long list crowds out no other.
        links["turn"] = links.groupby(["source", "term", "study"]).cumcount()
        links["shared"] = links.groupby("gene")["study"].transform("nunique")
        links = links.sort_values(["shared", "turn"], ascending=[False, True], kind="stable")
        return terms, links[links["gene"].isin(links["gene"].unique()[:_DRAWN_GENES])]

    def _draw(self, axes: Axes) -> None:
        draw_links(axes, *self._drawn(), list(self.studies))

    def _term_parts(self) -> Iterator[Part]:
        terms, links = self._drawn()
        if len(terms):
            which = "The best terms that are enriched in several studies"
            if terms["enriched_in"].max() < 2:
                which = "No term is enriched in several studies. These come nearest"
            height = 0.8 + 0.16 * max(links["gene"].nunique(), 2 * len(terms))
            caption = (
                f"{which}, joined to at most {_DRAWN_GENES} genes. Colours say who chose each."
            )
            yield Figure("graph", panels(self._draw, size=(9, height)), caption, main=True)
        columns = dict(_TERM_COLUMNS)
        columns |= {
            f"adjusted_p ({name})": Column(f"Adjusted p in {name}") for name in self.studies
        }
        columns |= {f"genes ({name})": Column(f"Genes of {name}") for name in self.studies}
        caption = "The terms that hold a gene of any list, most widely shared first."
        yield Table("pathways", self.terms, caption, term_columns(self.terms, columns), 10)
        yield Table("links", self.links, "All links of terms to genes, for Cytoscape.", rows=0)


def _naming(noun: str, names: list[str], what: str) -> str:
    if not names:
        return f"No {noun} is {what}."
    verb = "is" if len(names) == 1 else "are"
    return f"{counted(len(names), noun)} {verb} {what}: {listing(names, NAMED)}."


@takes(IntegrateSettings)
def integrate(settings: IntegrateSettings) -> Integration:
    """Compare the lists of several studies, each tested against its own background.

    Returns
    -------
    Integration

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> sets = {f"module {m}": list(rows.index) for m, rows in study.modules.groupby(study.modules)}
    >>> lists = {"north": sets["module 3"][:8], "south": sets["module 3"][8:16]}
    >>> found = mstknn.enrichment.integrate(lists, sets, background=study.expression)
    >>> found.table[["term", "enriched_in"]]
           term  enriched_in
    0  module 3            2
    """
    if isinstance(named := settings.studies, Mapping):
        names = settings.names or list(map(str, named))
        settings = replace(settings, studies=list(named.values()), names=names)
    if not isinstance(settings.studies, list | tuple) or len(settings.studies) < 2:
        raise InputError("Give at least two studies to compare. For one, use enrich.")
    if _is_id_list(settings.background, len(settings.studies)):
        settings = replace(settings, background=pd.Index(settings.background))

    found: dict[str, Enrichment] = {}
    with Monitor(settings.progress).stage("Enrich") as update, each_note_once():
        each = _each_study(settings)
        lists = list(map(list_to_test, each))
        titles = _titles(settings.names, [listed.name for listed in lists])
        sources, tree = load_knowledge(settings.gene_sets, settings.ontology, settings.term_names)
        for title, listed, options in zip(titles, lists, each, strict=True):
            try:
                found[title] = enrich_list(replace(listed, name=title), sources, tree, options)
            except InputError as error:
                raise InputError(f"In {title}: {error}") from error
            update(len(found) / len(lists))
    choices = _choices(found)
    long = pd.concat([study.terms.assign(study=title) for title, study in found.items()])
    hits = long[long["overlap"] > 0]
    links = hits[["term", "source"]].assign(gene=hits["genes"].str.split(", "), study=hits["study"])
    return Integration(
        studies=found,
        terms=_term_table(long, titles),
        genes=_gene_table(choices),
        overlaps=pd.DataFrame([_overlap(a, b, choices, long) for a, b in combinations(titles, 2)]),
        links=links.explode("gene", ignore_index=True),
        hit_by_chance=_hit_by_chance(long, len(titles)),
        cautions=list(_shared_samples(dict(zip(titles, lists, strict=True)))),
        settings=settings.recorded(),
    )


def _shared_samples(lists: Mapping[str, GeneList]) -> Iterator[str]:
    for first, second in combinations(lists, 2):
        if shared := set(lists[first].chosen_with) & set(lists[second].chosen_with):
            yield (
                f"{first} and {second} share {counted(len(shared), 'sample id')}. If they come "
                "from the same individuals, their agreement is no replication."
            )


def _each_study(settings: IntegrateSettings) -> list[EnrichSettings]:
    """What `enrich` would be told for each."""
    read = cache(read_annotation)  # Several studies often share a platform.
    each = []
    for place, genes in enumerate(settings.studies):
        given = {n: _for_study(settings, n, place) for n in ("background", "annotation", "marker")}
        if isinstance(given["annotation"], str | os.PathLike):
            given["annotation"] = read(os.fspath(given["annotation"]))
        each.append(EnrichSettings(genes, **given, **vars(settings.part(SharedOptions))))
    return each


def _is_id_list(given: Any, count: int) -> bool:
    """Whether this lists ids, as opposed to a background for each study."""

    def is_id(item: Any) -> bool:
        is_word = isinstance(item, str) and item.lower() not in (GENOME, "none")
        return isinstance(item, int) or (is_word and not Path(item).expanduser().exists())

    return isinstance(given, list | tuple) and len(given) > count and any(map(is_id, given))


def _for_study(settings: IntegrateSettings, option: str, place: int) -> Any:
    """An option that is given once for all, or once for each study."""
    given, count = getattr(settings, option), len(settings.studies)
    if not isinstance(given, list | tuple):
        return given
    if len(given) not in (1, count):
        raise InputError(f"Give `{option}` once, or once for each of the {count} studies.")
    item = given[place % len(given)]
    return None if isinstance(item, str | os.PathLike) and str(item) == "none" else item


def _titles(names: Sequence[str] | None, defaults: list[str]) -> list[str]:
    if not names:
        numbered = enumerate(defaults, 1)
        plain = [f"study {n}" if name.startswith("the ") else name for n, name in numbered]
        return kept_apart(plain, "the studies' names")
    titles = split_names(names) if len(names) == 1 else [title.strip() for title in names]
    if not len(titles) == len(set(titles) - {""}) == len(defaults):
        raise InputError(
            f"`names` needs {len(defaults)} different names, and has {listing(titles)}."
        )
    return titles


def _choices(found: Mapping[str, Enrichment]) -> pd.DataFrame:
    """Genes by studies: 1 if it chose the gene, 0 if it only measured it, and otherwise NaN.

    Genes are named as the first source names them, and match in any letter case.
    """
    columns, spelling = {}, dict[str, str]()
    for title, study in found.items():
        by_id = study.genes[study.sources[0].source]
        chosen = {gene.casefold(): gene for id_ in study.features for gene in by_id.get(id_, ())}
        measured = map(str.casefold, chain.from_iterable(by_id.values()))
        columns[title] = {gene: int(gene in chosen) for gene in measured}
        spelling |= chosen
    return pd.DataFrame(columns).sort_index().rename(spelling)


def _gene_table(choices: pd.DataFrame) -> pd.DataFrame:
    chosen, titles = choices[choices.any(axis=1)], choices.columns.to_numpy()
    rows = [
        (gene, sum(row == 1), ", ".join(titles[row == 1]), ", ".join(titles[np.isnan(row)]))
        for gene, row in zip(chosen.index, chosen.to_numpy(float), strict=True)
    ]
    table = pd.DataFrame(rows, columns=list(_GENE_COLUMNS))
    return table.sort_values("chosen_in", ascending=False, kind="stable", ignore_index=True)


def _overlap(a: str, b: str, choices: pd.DataFrame, long: pd.DataFrame) -> dict[str, Any]:
    """Only genes that both studies measured could have been shared."""
    common, pair = choices[[a, b]].dropna(), long[long["study"].isin([a, b])]
    shared, (first, second) = common.all(axis=1).sum(), common.sum()
    p = float(hypergeometric_tail(shared, len(common), first, second))
    return {
        "study": a,
        "other_study": b,
        "measured_in_both": len(common),
        "shared_genes": shared,
        "expected": first * second / max(len(common), 1),
        "p": max(p, SMALLEST_P),
        "terms_hit": int(pair[pair["overlap"] > 0].duplicated(["source", "term"]).sum()),
        "terms_enriched": int(pair[pair["enriched"]].duplicated(["source", "term"]).sum()),
    }


def _term_table(long: pd.DataFrame, titles: list[str]) -> pd.DataFrame:
    keys = ["term", "source", "description"]

    def wide(column: str, missing: Any) -> pd.DataFrame:
        cells = long.set_index([*keys, "study"])[column].unstack(fill_value=missing)
        return pd.DataFrame(cells)[titles]

    p, adjusted, genes = wide("p", np.nan), wide("adjusted_p", np.nan), wide("genes", "")
    columns = {
        "enriched_in": wide("enriched", False).sum(axis=1),
        "hit_in": (genes != "").sum(axis=1),
        "worst_p": p.fillna(1).max(axis=1),
    }
    for title in titles:
        columns |= {f"genes ({title})": genes[title], f"p ({title})": p[title]}
        columns[f"adjusted_p ({title})"] = adjusted[title]
    table = pd.DataFrame(columns).assign(best=p.min(axis=1))
    table = table[table["hit_in"] > 0].reset_index()
    table["shared"] = table["enriched_in"].clip(1)  # To be enriched in one study is not sharing.
    order = ["shared", "hit_in", "enriched_in", "worst_p", "best", "term"]
    table = table.sort_values(order, ascending=[False] * 3 + [True] * 3, ignore_index=True)
    return table.drop(columns=["shared", "best"])


def _hit_by_chance(long: pd.DataFrame, studies: int) -> float:
    chance = hypergeometric_tail(1, long["background_size"], long["size"], long["list_size"])
    by_term = long.assign(chance=chance).groupby(["source", "term"])["chance"]
    return float(by_term.prod()[by_term.size() == studies].sum())
