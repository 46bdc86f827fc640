"""Which pathways and other terms a structure's genes are enriched in."""

from typing import Any

import pandas as pd

from mstknn._support.notes import check_overlap, counted, note
from mstknn.genes.matching import id_kind
from mstknn.genes.terms import Terms, load_sources
from mstknn.io import GeneSets
from mstknn.subpathways.impact import SMALLEST_P
from mstknn.subpathways.perturbation import Perturbation

OWN_SOURCE = "pathways"
MAX_ADJUSTED_P = 0.05


class Enricher:
    """Tests against the graph's own pathways and any other sources.

    The background of each source is the meta-pathway's genes that it annotates.
    """

    def __init__(
        self, perturbation: Perturbation, gene_sets: Any = None, ontology: Any = None
    ) -> None:
        graph, nodes = perturbation.graph, perturbation.nodes
        names, genes = nodes["name"].to_numpy(), nodes[nodes["kind"] == "gene"]
        # Genes match in any letter case, so the compound cAMP must not stand for the gene CAMP.
        own = graph.members[graph.members["node"].isin(genes.index)].groupby("pathway")["node"]
        ids = graph.pathways["pathway"].tolist()
        members = {ids[int(str(place))]: frozenset(names[group]) for place, group in own}
        titles = {id_: t for id_, t in zip(ids, graph.pathways["title"], strict=True) if t != id_}
        sources = [GeneSets(members, titles, OWN_SOURCE)]
        if gene_sets or ontology:
            sources += [_by_name(sets, perturbation) for sets in load_sources(gene_sets, ontology)]
        self._terms = Terms(sources, genes["name"], annotated_only=True)

    def terms(self, nodes: pd.DataFrame) -> pd.DataFrame:
        """The significant terms that cover a third of these nodes' annotated genes, best first."""
        found = self._terms.test(nodes["name"][nodes["kind"] == "gene"], 1, MAX_ADJUSTED_P)
        found[["p", "adjusted_p"]] = found[["p", "adjusted_p"]].clip(lower=SMALLEST_P)
        return found[3 * found["overlap"] >= found["list_size"]].reset_index(drop=True)


def term_titles(terms: pd.DataFrame) -> pd.Series:
    """What to call each term: its description, where the term is a mere accession."""
    is_code = terms["term"].astype(str).str.fullmatch(r"[A-Za-z:_-]{0,8}\d{3,}")
    has_words = terms["description"].astype(str).str.match(r"(?!https?:|NA$).")
    return terms["term"].mask(is_code & has_words, terms["description"])


def _by_name(sets: GeneSets, perturbation: Perturbation) -> GeneSets:
    """The sets with the nodes' names, whether they hold ids or symbols."""
    names, listed = perturbation.nodes["name"], sorted(set().union(*sets.genes.values()))
    nodes = perturbation.find(listed)
    found = dict(zip(nodes, names.iloc[list(nodes.values())], strict=True))
    check_overlap(listed, sets.source, dict.fromkeys([*names, *found]), "the pathways")
    if id_kind(listed) == "symbol" and (unnamed := int(names.str.isdigit().sum())):
        note(
            f"{sets.source} uses symbols, and is not tested on {counted(unnamed, 'gene')} of the "
            "pathways without one. `annotation` supplies them."
        )
    renamed = {
        term: frozenset(found[gene] for gene in members if gene in found)
        for term, members in sets.genes.items()
    }
    return GeneSets(renamed, sets.descriptions, sets.source)
