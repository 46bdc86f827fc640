"""`enrich`: which terms hold more of a list's genes than chance would put there."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, each_note_once, listing, mismatch, note
from mstknn._support.paths import split_hdf5
from mstknn._support.progress import Monitor
from mstknn._support.settings import takes
from mstknn.enrichment.result import Enrichment, Genes
from mstknn.enrichment.settings import GENOME, EnrichSettings, ListLayout, Rule
from mstknn.genes.lists import HITS, GeneList, own_list
from mstknn.genes.matching import genes_of, id_kind
from mstknn.genes.terms import Terms as Terms
from mstknn.genes.terms import by_kind_of_id, load_knowledge
from mstknn.genes.terms import load_sources as load_sources
from mstknn.io import GeneSets, Ontology, read_annotation, read_results
from mstknn.io.knowledge.genelists import read_ids, row_ids
from mstknn.io.text.cells import as_text
from mstknn.io.text.files import extension, read_text
from mstknn.io.text.tables import read_table
from mstknn.pages.terms import SMALLEST_P
from mstknn.stats.statistics import LEVEL
from mstknn.study.study import Study

_TABLES = (".tsv", ".csv", ".txt", ".xlsx")
_OUR_HEADINGS = (
    {"name", "marker", "p_family"},  # Hits.
    {"feature", "name", "frequency"},  # A signature.
    {"name", "above", "row_frequency"},  # A signature of pairs.
    {"node", "name", "cluster"},  # An export.
)


@takes(EnrichSettings)
def enrich(settings: EnrichSettings) -> Enrichment:
    """Find the terms that hold more of a list's genes than chance would.

    The list is tested against what it was chosen from. Results of mstknn know that; for a list of
    your own, give it as `background`.

    Returns
    -------
    Enrichment

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> sets = {f"module {m}": list(rows.index) for m, rows in study.modules.groupby(study.modules)}
    >>> found = mstknn.enrichment.enrich(sets["module 3"][:8], sets, background=study.expression)
    >>> list(found.enriched["term"])
    ['module 3']
    """
    with Monitor(settings.progress).stage("Enrich") as update, each_note_once():
        listed = list_to_test(settings)
        update(0.2)
        sources, tree = load_knowledge(settings.gene_sets, settings.ontology, settings.term_names)
        update(0.7)
        return enrich_list(listed, sources, tree, settings)


def enrich_list(
    listed: GeneList, sources: list[GeneSets], ontology: Ontology | None, settings: EnrichSettings
) -> Enrichment:
    """`enrich`, for inputs that are loaded already."""
    tables, genes, kept = [], dict[str, Genes](), set[str]()
    for group, known in by_kind_of_id(sources):
        measured, chosen = _translate(listed, known, listing(sets.source for sets in group))
        tables.append(_test(group, measured, chosen, settings, not listed.measured))
        genes |= dict.fromkeys((sets.source for sets in group), measured | chosen)
        kept |= chosen.keys()
    terms = tables[0]
    if len(tables) > 1:
        terms = pd.concat(tables).sort_values("p", kind="stable", ignore_index=True)
    for source in sorted(genes.keys() - set(terms["source"].tolist())):
        problem = (
            f"No term of {source} has from {settings.min_size} to {settings.max_size} genes in the "
            "background. Check its kind of id, and `min_size` and `max_size`."
        )
        if terms.empty:
            raise InputError(problem)
        note(problem)
    features = [id_ for id_ in dict.fromkeys(listed.features) if id_ in kept]
    if outside := [id_ for id_ in dict.fromkeys(listed.features) if id_ not in kept]:
        note(f"Left out {counted(len(outside), 'id')} not in the background: {listing(outside)}.")
    for column in terms.columns.intersection(["p", "adjusted_p", "specific_adjusted_p"]):
        terms[column] = terms[column].clip(SMALLEST_P)
    terms["enriched"] = _is_enriched(terms, settings)
    return Enrichment(
        name=listed.name,
        terms=terms,
        features=features,
        genes=genes,
        sources=sources,
        ontology=ontology,
        against_genome=not listed.measured,
        cautions=list(listed.cautions),
        settings=settings.recorded(),
    )


def _is_enriched(terms: pd.DataFrame, rule: Rule) -> np.ndarray:
    """One probe that is annotated with three genes is not three findings."""
    if rule.published:
        return np.asarray((terms["overlap"] >= rule.min_overlap) & (terms["p"] <= rule.max_p))
    found = np.minimum(terms["overlap"], terms["features"])
    p = terms.filter(["adjusted_p", "specific_adjusted_p"]).max(axis=1)
    return np.asarray((found >= rule.min_overlap) & (p <= rule.max_p))


def _translate(listed: GeneList, known: list[str], source: str) -> tuple[Genes, Genes]:
    """The genes of the background's features, and of the list's that are within it."""
    annotation, chosen = listed.annotation, list(dict.fromkeys(listed.features))
    if not listed.measured:
        translated = genes_of(chosen, annotation, known, source) if chosen else []
        listed_genes = dict(zip(chosen, translated, strict=True))
        others = [] if annotation is None else chain.from_iterable(annotation.table[id_kind(known)])
        spelling = {gene.casefold(): gene for gene in chain(others, *translated, known)}
        genome: Genes = {gene: (gene,) for gene in chain(known, spelling.values())}
        return genome | listed_genes, listed_genes

    ids = list(listed.measured)
    measured = dict(zip(ids, genes_of(ids, annotation, known, source), strict=True))
    within = {id_: measured[id_] for id_ in chosen if id_ in measured}
    if len(within) < len(chosen):  # In another case, or genes where the background has probes.
        by_name: Genes = {gene.casefold(): (gene,) for gene in chain(*measured.values())}
        by_name |= {id_.casefold(): genes for id_, genes in measured.items()}
        similar = {id_: by_name[id_.casefold()] for id_ in chosen if id_.casefold() in by_name}
        within = similar | within
    if len(within) < 0.05 * len(chosen):
        raise mismatch(listed.name, chosen, "the background", ids, "Use one kind of id in both.")
    return measured, within


def _test(
    sources: list[GeneSets], measured: Genes, chosen: Genes, rule: Rule, is_genome: bool
) -> pd.DataFrame:
    def tested(background: Genes, listed: Genes, **options: Any) -> pd.DataFrame:
        genes = chain.from_iterable(background.values())
        terms = Terms(sources, genes, min_size=rule.min_size, max_size=rule.max_size, **options)
        return terms.test(chain(*listed.values()), min_overlap=0)

    def single(features: Genes) -> Genes:
        return {id_: genes for id_, genes in features.items() if len(genes) == 1}

    table = tested(measured, chosen)
    table.insert(5, "features", _feature_counts(table, chosen))
    chances = {} if is_genome else _chances(single(measured), single(chosen))
    if chances or any(len(genes) > 1 for genes in chosen.values()):
        specific = tested(single(measured | chosen), single(chosen), chances=chances)
        specific = specific[["source", "term"]].assign(specific_adjusted_p=specific["adjusted_p"])
        table = table.merge(specific, how="left").fillna({"specific_adjusted_p": 1.0})
    return table


def _chances(measured: Genes, chosen: Genes) -> dict[str, float]:
    """How likely each gene is to be hit by so many random probes; empty if that is the same."""
    probes = Counter(chain(*measured.values()))
    if not chosen or not chosen.keys() <= measured.keys() or len(set(probes.values())) < 2:
        return {}
    missed = 1 - len(chosen) / len(measured)
    return {gene: 1 - missed**count for gene, count in probes.items()}


def _feature_counts(table: pd.DataFrame, chosen: Genes) -> np.ndarray:
    """How many of the list's features lie behind each term's overlap."""
    features = defaultdict[str, set[str]](set)
    for id_, genes in chosen.items():
        for gene in genes:
            features[gene].add(id_)
    if len(features) == sum(map(len, chosen.values())) == sum(map(bool, chosen.values())):
        return table["overlap"].to_numpy(copy=True)  # Genes and features pair off.
    overlaps = (genes.split(", ") if genes else () for genes in table["genes"].tolist())
    return np.array([len({id_ for g in genes for id_ in features[g]}) for genes in overlaps], int)


def list_to_test(settings: EnrichSettings) -> GeneList:
    """The list with its background. An empty background stands for the genome."""
    found, background = _chosen(settings), settings.background
    if not found.measured and _is_our_table(settings) and _may_be_wider(background):
        raise InputError(
            f"mstknn wrote {found.name}, which does not record the rows that it was chosen from. A "
            "wider background gives false terms. Give a store or a list of those rows as "
            "`background`, or the result's own folder in its place."
        )
    if background is None and not found.measured:
        if not settings.published:
            raise InputError(
                f"Say what {found.name} was chosen from: give as `background` the ids that passed "
                "your filters, or the expression matrix if there were none. If every gene was "
                f'measured, use `background="{GENOME}"`.'
            )
    elif _is_store(background):
        rows = _in_store(background)
        found = _against(found, list(rows.measured))
        found = replace(found, annotation=found.annotation or rows.annotation)
    elif background is not None:
        ids = None if _is_genome(background) else _background_ids(background, found.features)
        found = _against(found, ids)
    if settings.annotation is None:
        return found
    return replace(found, annotation=read_annotation(settings.annotation))


def _chosen(settings: EnrichSettings) -> GeneList:
    genes, layout = settings.genes, settings.part(ListLayout)
    found: GeneList | None
    asked = [name for name in ("cluster", "module") if getattr(settings, name) is not None]
    if asked and not _is_path(genes):
        raise InputError(f"`{asked[0]}` needs a run: give the store that mstknn cluster wrote.")
    if len(asked) == 1:
        found = _in_store(genes, settings.cluster, settings.module)
    elif asked or _is_store(genes):
        raise InputError(
            "Choose one `module` or `cluster` of the run, by number or by a node in it."
        )
    else:
        found = own_list(genes, settings.marker, layout.where or ())
        if found and _is_path(genes) and Path(genes).name == HITS:
            layout = replace(layout, where=())
    if settings.marker is not None and (found is None or found.marker is None):
        raise InputError("`marker` picks among the lists of a screen or report. Leave it out.")
    if found is None and _is_path(genes):
        ids = read_ids(genes, **asdict(layout))
        return GeneList(Path(genes).name, ids, [], cautions=_doubts(genes, layout))
    if stated := [name for name, value in asdict(layout).items() if value not in (None, ())]:
        raise InputError(f"`{stated[0]}` is for a table of your own, in a file. Leave it out.")
    return found or GeneList("the list", _ids(genes), [])


def _doubts(path: Any, layout: ListLayout) -> list[str]:
    """The best genes of noise hold whole pathways, which only the study's own test can show."""
    if extension(path) not in _TABLES:
        return []
    try:
        least = read_results(path, **asdict(layout))["adjusted_p"].min()
    except InputError:  # It is no table of differential expression.
        return []
    text = f"No listed gene is significant: the smallest adjusted p among them is {least:.2g}."
    return [text] if least > LEVEL else []


def _against(found: GeneList, given: list[str] | None) -> GeneList:
    """With the user's background, or None for the genome. It can only narrow the list's own."""
    if given == []:
        raise InputError("The background is empty. List all the ids that were measured.")
    if not found.measured:
        return replace(found, measured=given or [])
    allowed = set(map(str.casefold, given or found.measured))
    kept = [id_ for id_ in found.measured if id_.casefold() in allowed]
    if len(kept) <= 0.05 * min(len(found.measured), len(allowed)):
        remedy = "Leave out `background`, since this list brings its own."
        other = f"that of {found.name}"
        raise mismatch("the background", given or (), other, found.measured, remedy)
    if given is None or len(kept) < len(allowed):
        note(
            f"The background is the {counted(len(kept), 'row')} that {found.name} was chosen from. "
            "The rest of what you gave could never have been chosen."
        )
    return replace(found, measured=kept)


def _is_our_table(settings: EnrichSettings) -> bool:
    """Whether the list is a table of results that has left its folder, and so its background."""
    if not _is_path(settings.genes) or extension(settings.genes) not in _TABLES:
        return False
    first_line = read_text(settings.genes, settings.sheet).partition("\n")[0]
    return any(headings <= set(re.findall(r"\w+", first_line)) for headings in _OUR_HEADINGS)


def _may_be_wider(background: Any) -> bool:
    """Whether it is the genome or a whole matrix, which may hold rows that were filtered out."""
    if background is None or _is_genome(background) or _is_matrix(background):
        return True
    if not _is_path(background) or _is_store(background):
        return False
    is_array = split_hdf5(background) is not None or extension(background) in (".h5ad", ".npy")
    return is_array or read_table(background).cells.shape[1] > 2


def _background_ids(given: Any, listed: Sequence[str]) -> list[str]:
    if _is_matrix(given):
        return row_ids(given)
    return read_ids(given, background=True, listed=listed) if _is_path(given) else _ids(given)


def _ids(given: Any) -> list[str]:
    if isinstance(given, pd.DataFrame) or not np.iterable(given):
        raise InputError(f"Give genes as a list of ids or a file, not as {type(given).__name__}.")
    ids = list(given)
    are_texts = set(map(type, ids)) <= {str}
    return list(filter(None, map(str.strip, ids) if are_texts else as_text(pd.Series(ids))))


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _is_genome(given: Any) -> bool:
    return _is_path(given) and os.fspath(given).lower() == GENOME


def _is_matrix(given: Any) -> bool:
    return isinstance(given, pd.DataFrame | Study) or type(given).__module__.startswith("anndata")


def _is_store(given: Any) -> bool:
    if not _is_path(given) or (isinstance(given, str | Path) and not split_hdf5(given)):
        return False
    from mstknn.clustering.run import is_store  # Most lists need no HDF5, which loads slowly.

    return is_store(given)


def _in_store(
    given: Any, cluster: str | int | None = None, module: str | int | None = None
) -> GeneList:
    """The rows that a cluster or a module is made of, among all the run's rows."""
    from mstknn.clustering.run import opened

    with opened(given) as run:
        ids = run.row_ids
        if module is not None:
            number, rows = run.module_number(module), run.module_rows()
            chosen = [ids[row] for row in rows["row"][rows["module"] == number]]
            return GeneList(f"module {number}", chosen, ids, run.annotation)
        if cluster is None:
            return GeneList("the run", ids, ids, run.annotation)
        number = run.cluster_number(cluster)
        chosen = [ids[row] for row in run.rows_in(run.members(number))]
        return GeneList(f"cluster {number}", chosen, ids, run.annotation)
