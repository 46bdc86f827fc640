"""`integrate`: several studies' lists, enriched one by one and compared by gene and by term."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import each_note_once, listing
from mstknn._support.options import split_names
from mstknn._support.progress import Monitor
from mstknn._support.settings import takes
from mstknn.enrichment.lists import list_to_test
from mstknn.enrichment.result import Enrichment, Integration
from mstknn.enrichment.run import enrich_list
from mstknn.enrichment.settings import (
    GENOME,
    EnrichSettings,
    IntegrateSettings,
    ListLayout,
    Rule,
    TermSources,
)
from mstknn.genes.sources import load_knowledge
from mstknn.genes.terms import hypergeometric_tail
from mstknn.io import read_annotation
from mstknn.io.expression.matrix import kept_apart
from mstknn.pages.terms import SMALLEST_P


@takes(IntegrateSettings)
def integrate(settings: IntegrateSettings) -> Integration:
    """Compare the lists of several studies, each tested against its own background.

    Returns
    -------
    Integration

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> sets = {f"module {m}": list(own.index) for m, own in study.modules.groupby(study.modules)}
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
        for title, listed, own in zip(titles, lists, each, strict=True):
            try:
                found[title] = enrich_list(replace(listed, name=title), sources, tree, own)
            except InputError as error:
                raise InputError(f"In {title}: {error}") from error
            update(len(found) / len(lists))
    genes = {title: _Genes(own) for title, own in found.items()}
    long = pd.concat([own.terms.assign(study=title) for title, own in found.items()])
    hits = long[long["overlap"] > 0]
    links = hits[["term", "source"]].assign(gene=hits["genes"].str.split(", "), study=hits["study"])
    return Integration(
        studies=found,
        terms=_term_table(long, titles),
        genes=_gene_table(genes),
        overlaps=pd.DataFrame([_overlap(a, b, genes, long) for a, b in combinations(titles, 2)]),
        links=links.explode("gene", ignore_index=True),
        hit_by_chance=_hit_by_chance(long, len(titles)),
        settings=settings.recorded(),
    )


def _each_study(settings: IntegrateSettings) -> list[EnrichSettings]:
    """What `enrich` would be told for each."""
    count = len(settings.studies)
    shared = vars(settings.part(Rule)) | vars(settings.part(ListLayout))
    shared |= vars(settings.part(TermSources))
    read = cache(read_annotation)  # Several studies often share a platform.
    annotations = [
        read(os.fspath(given)) if isinstance(given, str | os.PathLike) else given
        for given in _for_each("`annotation`", settings.annotation, count)
    ]
    backgrounds = _for_each("`background`", settings.background, count)
    markers = _for_each("`marker`", settings.marker, count)
    return [
        EnrichSettings(genes, background=background, annotation=annotation, marker=marker, **shared)
        for genes, background, annotation, marker in zip(
            settings.studies, backgrounds, annotations, markers, strict=True
        )
    ]


def _is_id_list(given: Any, count: int) -> bool:
    """Whether this lists ids, as opposed to a background for each study."""

    def is_id(item: Any) -> bool:
        is_word = isinstance(item, str) and item.lower() not in (GENOME, "none")
        return isinstance(item, int) or (is_word and not Path(item).expanduser().exists())

    return isinstance(given, list | tuple) and len(given) > count and any(map(is_id, given))


def _for_each(option: str, given: Any, count: int) -> list[Any]:
    if not isinstance(given, list | tuple):
        return [given] * count
    if len(given) not in (1, count):
        raise InputError(f"Give {option} once, or once for each of the {count} studies.")
    nothing = [isinstance(item, str | os.PathLike) and str(item) == "none" for item in given]
    items = [None if absent else item for item, absent in zip(given, nothing, strict=True)]
    return items * (count // len(items))


def _titles(names: Sequence[str] | None, own: list[str]) -> list[str]:
    if not names:
        plain = [f"study {n}" if name.startswith("the ") else name for n, name in enumerate(own, 1)]
        return kept_apart(plain, "the studies' names")
    titles = split_names(names) if len(names) == 1 else [title.strip() for title in names]
    if not len(titles) == len(set(titles) - {""}) == len(own):
        raise InputError(f"`names` needs {len(own)} different names, and has {listing(titles)}.")
    return titles


class _Genes:
    """A study's genes as the first source names them, by their folded names."""

    def __init__(self, found: Enrichment) -> None:
        genes = found.genes[found.sources[0].source]
        self.measured = {gene.casefold() for gene in chain.from_iterable(genes.values())}
        self.chosen = {
            gene.casefold(): gene for id_ in found.features for gene in genes.get(id_, ())
        }


def _gene_table(studies: Mapping[str, _Genes]) -> pd.DataFrame:
    spelling = {key: gene for own in studies.values() for key, gene in own.chosen.items()}
    rows = []
    for key in sorted(spelling):
        chosen = [title for title, own in studies.items() if key in own.chosen]
        unmeasured = [title for title, own in studies.items() if key not in own.measured]
        rows.append((spelling[key], len(chosen), ", ".join(chosen), ", ".join(unmeasured)))
    table = pd.DataFrame(rows, columns=["gene", "chosen_in", "studies", "not_measured_in"])
    return table.sort_values("chosen_in", ascending=False, kind="stable", ignore_index=True)


def _overlap(a: str, b: str, genes: Mapping[str, _Genes], long: pd.DataFrame) -> dict[str, Any]:
    """Only genes that both studies measured could have been shared."""
    common = genes[a].measured & genes[b].measured
    first, second = (common & genes[title].chosen.keys() for title in (a, b))
    shared, pair = len(first & second), long[long["study"].isin([a, b])]
    p = float(hypergeometric_tail(shared, len(common), len(first), len(second)))
    return {
        "study": a,
        "other_study": b,
        "measured_in_both": len(common),
        "shared_genes": shared,
        "expected": len(first) * len(second) / max(len(common), 1),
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
