"""What the report and the web page say of a search."""

import numpy as np

from mstknn._support.notes import counted, listing
from mstknn.pages.page import Caution
from mstknn.subpathways.structures import Extraction, Structure

_P_VALUES = {"calibrated_p": "a calibrated p", "holm_p": "a Holm p", "p": "a combined p"}
CHANCE = (
    "Chance here means fold changes scattered over the genes at random. Genes that are merely "
    "co-expressed can beat it, and neighbours in a structure may be perturbed for unrelated "
    "reasons."
)


def describe_search(extraction: Extraction) -> list[str | Caution]:
    query, names = extraction.query, extraction.perturbation.nodes["name"].to_numpy()
    roots, passing = counted(len(extraction.roots), "root"), extraction.structures
    name = _P_VALUES[query.column]
    rule = f" with {name} of at most {query.largest_p:g}" if query.largest_p < 1 else ""
    if len(passing):
        kinds = ", ".join(
            counted(count, str(kind)).replace("communitys", "communities")
            for kind, count in passing["type"].value_counts().items()
        )
        text = f"Found {counted(len(passing), 'structure')}{rule}, from {roots}: {kinds}."
    elif len(extraction.candidates):
        text = (
            f"Found no structure{rule}. The best of {len(extraction.candidates):,}, from {roots}, "
            f"has {name} of {extraction.candidates[query.column].min():.2g}."
        )
    elif len(extraction.roots):
        text = f"No structure of {query.min_size} nodes or more grows from the {roots}."
    elif query.nodes:
        text = "None of the nodes of interest can start a search."
    else:
        text = (
            "No pathway offers a node to start from. Name some nodes of interest, or set the "
            "pathways' threshold to 1 to start from every significant node."
        )
    said: list[str | Caution] = [text]
    if query.nodes and len(extraction.skipped):
        skipped = listing(names[extraction.skipped])
        said.append(f"Skipped, for a p above {query.node_p:g} or for having no edge: {skipped}.")
    if query.filter != "calibrated":
        said.append(Caution("Noise passes this filter too. Judge by the calibrated p-value."))
    return said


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
        return f" The signs do not follow along {broken:,} of its {counted(len(edges), 'edge')}."
    return ""
