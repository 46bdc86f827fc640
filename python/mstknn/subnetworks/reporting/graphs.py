"""Markers as graphs, for drawing and for Cytoscape."""

import networkx as nx

from mstknn._support.text import printable
from mstknn.subnetworks.result import Subnetworks


def marker_graph(result: Subnetworks) -> nx.Graph:
    """The subnetworks as one NetworkX graph, with a component for each.

    Parameters
    ----------
    result : Subnetworks
        What `subnetworks` returned.

    Returns
    -------
    networkx.Graph
        Nodes have the network's ids, and the attributes name, row, marker, direction and t.

    Examples
    --------
    >>> study = mstknn.subnetworks.planted_study(genes=60)
    >>> found = mstknn.subnetworks.subnetworks(
    ...     study.expression, study.samples, label="class", case="case", network=study.network,
    ...     max_markers=2, baselines="none", folds=0,
    ... )
    >>> len(mstknn.subnetworks.marker_graph(found)) == len(found.genes)
    True
    """
    graph = nx.Graph()
    genes = result.genes[["gene_id", "gene", "row", "marker", "direction", "t"]]
    for id_, gene, row, marker, direction, t in genes.itertuples(index=False):
        texts = {"name": gene, "row": row, "marker": marker, "direction": direction}
        graph.add_node(printable(id_), **{k: printable(v) for k, v in texts.items()}, t=float(t))
    for marker, a, b in result.edges.itertuples(index=False):
        graph.add_edge(printable(a), printable(b), marker=marker)
    return graph


def graphml_text(graph: nx.Graph) -> str:
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *nx.generate_graphml(graph), ""])
