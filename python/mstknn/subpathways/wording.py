"""What the report and the web page say of a search, and how both explain their words."""

import numpy as np

from mstknn._support.messages import counted, listing
from mstknn.pages.page import Caution, Column, Finding
from mstknn.pages.verdict import Status, Verdict, untested, verdict
from mstknn.stats.statistics import LEVEL
from mstknn.subpathways.extraction import Extraction, Structure

_P_VALUES = {"calibrated_p": "a calibrated p", "holm_p": "a Holm p", "p": "a combined p"}

PERTURBATION = (
    "A node is a gene, compound or miRNA. Its perturbation is its own log2 fold change, if it is "
    "differential, plus what the nodes upstream pass on to it."
)
STRUCTURE = (
    "A structure is a connected set of perturbed nodes, found by following edges from a starting "
    "node, its root."
)
CHANCE = (
    "A structure's nodes are chosen for their small p, so it must beat the best that the same "
    "search finds in fold changes scattered at random. Co-expressed genes can do that, so with a "
    "matrix it must also hold a node that differs between the classes more than any node does "
    "when they are shuffled."
)
KEY = (
    "Red nodes are pushed up (activated) in the cases, and blue ones down (inhibited). The root, "
    "where the search started, has a thick ring. An arrow passes a change on, a bar reverses it, "
    "and a dashed line that ends in a ring has no known sign."
)
STATE = Column("State", "Activated if its nodes are pushed up on the whole, and inhibited if down.")
_STRUCTURE_COLUMNS = {
    "structure": Column("Id"),
    "calibrated_p": Column("Calibrated p", "The share of shuffles in which anything does as well."),
    "state": STATE,
    "type": Column(
        "Type",
        "A path is one chain from the root. A neighbourhood is the root and the nodes one step "
        "away. A tree is all that the root reaches, and a subgraph adds the other edges between "
        "those nodes. A community merges subgraphs that touch.",
    ),
    "size": Column("Size", "Its number of nodes."),
    "nodes": Column("Nodes", "The root first. An id such as cpd:C00031 is KEGG's for a compound."),
}
_FILTER_COLUMNS = {
    "holm_p": Column(
        "Holm p", "Its nodes' combined p, adjusted for the number of structures. Noise passes it."
    ),
    "p": Column("Combined p", "Of its nodes, which were chosen for their small p-values."),
}
NODE_COLUMNS = {
    "name": Column("Node", "A compound that its map does not name goes by KEGG's id: cpd:C00031."),
    "p": Column("p", "The share of shuffles that perturb it as much. It is not adjusted."),
    "perturbation": Column("Perturbation", "Its own change plus what reaches it."),
    "log2fc": Column("log2 fold change", "Blank if it was not measured."),
}


def structure_columns(extraction: Extraction) -> dict[str, Column]:
    """With the p-value that the structures were filtered by."""
    columns = list(_STRUCTURE_COLUMNS.items())
    if (name := extraction.query.column) in _FILTER_COLUMNS:
        columns.insert(2, (name, _FILTER_COLUMNS[name]))
    return dict(columns)


def describe_search(extraction: Extraction) -> list[Finding]:
    """The verdict first."""
    query, nodes = extraction.query, extraction.perturbation.nodes
    said: list[Finding] = [_verdict(extraction)]
    if "p_classes" in nodes and nodes["p_classes"].min() > LEVEL:
        said.append(
            "No node differs between the classes by more than the best one does when they are "
            f"shuffled (p = {nodes['p_classes'].min():.2g})."
        )
    if query.filter != "calibrated":
        real = int((extraction.structures["calibrated_p"] <= 0.05).sum())
        said.append(Caution(f"Noise passes this filter too. By the calibrated p, {real:,} pass."))
    if query.nodes and len(extraction.skipped):
        skipped = listing(nodes["name"][extraction.skipped])
        said.append(f"Skipped, for a p above {query.node_p:g} or for having no edge: {skipped}.")
    return said


def _verdict(extraction: Extraction) -> Verdict:
    query, passing = extraction.query, extraction.structures
    contrast, name = extraction.perturbation.contrast, _P_VALUES[query.column]
    roots = counted(len(extraction.roots), "starting node")
    searched = f"{'downstream' if query.direction == 'forward' else 'upstream'} of {roots}"
    if passing.empty:
        why = None
        if contrast.least_p() > LEVEL:
            why = (
                f"with so few samples, {contrast.least_p():.0%} of all shuffles part them just as "
                "the classes do. To rank structures without a test, give a table of fold changes"
            )
        nothing = _nothing(extraction, searched, name)
        return verdict(False, found="", nothing=nothing, why_powerless=why)
    found = (
        f"Found {counted(len(passing), 'structure')} {searched}: connected pieces of perturbed "
        f"pathways with {name} of at most {query.largest_p:g}. They hold "
        f"{len(extraction.union()[0]):,} nodes (genes, compounds or miRNAs) in all."
    )
    why = contrast.why_untested
    if query.filter != "calibrated" and passing["calibrated_p"].min() > LEVEL:
        why = "this `filter` is no test, and no structure passes the calibrated one"
    return untested(why, found) if why else Verdict(found, Status.FOUND)


def _nothing(extraction: Extraction, searched: str, name: str) -> str:
    query = extraction.query
    if len(extraction.candidates):
        return (
            f"No structure (a connected piece of the pathways) is significant. The best of "
            f"{len(extraction.candidates):,}, {searched}, has {name} of "
            f"{extraction.candidates[query.column].min():.2g}."
        )
    if len(extraction.roots):
        return f"No {query.min_size} connected nodes are perturbed {searched}."
    if query.nodes:
        return "None of the chosen nodes is significantly perturbed and has an edge."
    best = extraction.perturbation.pathways["adjusted_p"]
    if len(best) > 1 and best.min() > query.pathway_p:
        return (
            f"Nothing is significant: none of the {len(best):,} pathways has an adjusted p of at "
            f"most {query.pathway_p:g}. The smallest is {best.min():.2g}."
        )
    text = f"No structure is significant: no node to start from has a p up to {query.node_p:g}."
    if passing := int((best <= query.pathway_p).sum()):
        text += (
            f" Yet {passing:,} of the pathways may be perturbed as a whole; the figure has them."
        )
    return text


def describe_structure(structure: Structure, drawn: int | None = None) -> str:
    about = structure.about
    state = f"an {about['state']}" if about["state"] else "a"
    part = f" The {drawn} nearest the root are drawn." if drawn and about["size"] > drawn else ""
    return (
        f"{about['structure']} is {state} {about['type']} of {about['size']:,} nodes "
        f"({listing(structure.nodes['name'], 6)}), with a calibrated p of "
        f"{about['calibrated_p']:.2g}.{_breaks(structure)}{part}"
    )


def _breaks(structure: Structure) -> str:
    """A search enters any significant node, so a structure need not be one chain of causes."""
    values, edges = structure.nodes.set_index("id")["perturbation"], structure.edges
    source, target = (values[edges[end]].to_numpy() for end in ("source", "target"))
    if broken := np.count_nonzero(source * edges["weight"] * target <= 0):
        return (
            f" Along {broken:,} of its {counted(len(edges), 'edge')}, one node's change does not "
            "explain the next one's."
        )
    return ""
