"""`integrate`: several studies' lists, enriched one by one and compared by gene and by term."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, combinations
from typing import Any

import numpy as np
import pandas as pd

from mstknn._analysis.recording import FILE, recorded
from mstknn._support.errors import InputError
from mstknn._support.notes import counted, each_note_once, listing
from mstknn._support.options import as_list, split_names
from mstknn._support.progress import Monitor
from mstknn.enrichment.lists import GENOME, gene_list, is_id_list
from mstknn.enrichment.run import Enrichment, Rule, enrich_list, load_knowledge
from mstknn.genes.terms import hypergeometric_tail
from mstknn.io import read_annotation
from mstknn.io.expression.matrix import kept_apart


@dataclass(frozen=True, repr=False)
class Integration:
    """docs/enrichment.md describes the columns."""

    studies: dict[str, Enrichment]
    terms: pd.DataFrame  # Those that hold a gene of any list, most widely shared first.
    genes: pd.DataFrame  # Those of any list, most widely shared first.
    overlaps: pd.DataFrame  # Of each two studies.
    links: pd.DataFrame  # term, source, gene, study: the edges of the term-gene graph.
    hit_by_chance: float  # How many terms random lists of these sizes would all hit.
    settings: dict[str, Any]

    def __repr__(self) -> str:
        shared = int((self.terms["enriched_in"] > 1).sum())
        return f"<Integration of {listing(self.studies)}: {counted(shared, 'term')} shared>"


def integrate(
    studies: Any,
    gene_sets: Any = None,
    *,
    names: str | Sequence[str] | None = None,
    background: Any = None,
    annotation: Any = None,
    ontology: Any = None,
    term_names: Any = None,
    progress: bool = True,
    **options: Any,
) -> Integration:
    """Compare the signatures of several studies, each tested against its own background.

    `studies` is a list of what `enrich` takes as its genes, or a dict of them by name.
    `background` and `annotation` are one for all, or a list with one for each study, in which
    None or "none" gives a study none. The other options are those of `enrich`.
    """
    if isinstance(studies, Mapping):
        names, studies = names or list(map(str, studies)), list(studies.values())
    if not isinstance(studies, list | tuple) or len(studies) < 2:
        raise InputError("Give at least two studies to compare. For one, use enrich.")
    given = recorded(dict(locals(), background=FILE if is_id_list(background) else background))
    checked = Rule(**options)
    if checked.published and background is None:
        background = GENOME
    if isinstance(annotation, str | os.PathLike):
        annotation = read_annotation(annotation)
    backgrounds = _for_each("--background", background, len(studies))
    annotations = _for_each("--annotation", annotation, len(studies))
    lists = list(map(gene_list, studies, backgrounds, annotations))
    titles = _titles(names, [listed.name for listed in lists])

    found: dict[str, Enrichment] = {}
    with Monitor(progress).stage("Enrich") as update, each_note_once():
        sources, tree = load_knowledge(gene_sets, ontology, term_names)
        for title, listed in zip(titles, lists, strict=True):
            try:
                found[title] = enrich_list(replace(listed, name=title), sources, tree, checked)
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
        settings=given | asdict(checked),
    )


def _for_each(option: str, given: Any, count: int) -> list[Any]:
    if not isinstance(given, list | tuple) or (len(given) > count and is_id_list(given)):
        return [given] * count
    if len(given) not in (1, count):
        raise InputError(f"Give {option} once, or once for each of the {count} studies.")
    nothing = [isinstance(item, str | os.PathLike) and str(item) == "none" for item in given]
    items = [None if absent else item for item, absent in zip(given, nothing, strict=True)]
    return items * (count // len(items))


def _titles(names: str | Sequence[str] | None, own: list[str]) -> list[str]:
    if not names:
        plain = [f"study {n}" if name.startswith("the ") else name for n, name in enumerate(own, 1)]
        return kept_apart(plain, "the studies' names")
    titles = as_list("--names", names)
    titles = split_names(titles) if len(titles) == 1 else [title.strip() for title in titles]
    if not len(titles) == len(set(titles) - {""}) == len(own):
        raise InputError(f"--names needs {len(own)} different names, and has {listing(titles)}.")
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
    return {
        "study": a,
        "other_study": b,
        "measured_in_both": len(common),
        "shared_genes": shared,
        "expected": len(first) * len(second) / max(len(common), 1),
        "p": float(hypergeometric_tail(shared, len(common), len(first), len(second))),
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
