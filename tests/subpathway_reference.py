"""Reference implementations of the subpathway analysis, and random inputs for them."""

from collections import deque

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import chi2


def random_edges(rng, nodes, count, pathways=1):
    ends = rng.integers(nodes, size=(count, 2))
    return pd.DataFrame(
        {
            "source": [f"g{end:03}" for end in [0, *ends[:, 0]]],
            "target": [f"g{end:03}" for end in [1, *ends[:, 1]]],
            "sign": rng.choice([1, 1, 1, -1, 0], count + 1),
            "pathway": rng.integers(pathways, size=count + 1),
        }
    )


def random_changes(rng, genes):
    return pd.Series(rng.normal(size=genes).round(2), [f"g{gene:03}" for gene in range(genes)])


def dense_system(nodes, edges):
    """I - B, damped on the strong components whose own block has no full rank."""
    weights = np.zeros((nodes, nodes))
    weights[edges["target"], edges["source"]] = edges["weight"]
    shares = weights / np.maximum(np.abs(weights).sum(axis=0), 1e-300)
    damped = np.zeros(nodes, bool)
    for component in map(list, nx.strongly_connected_components(nx.DiGraph(weights != 0))):
        block = np.ix_(component, component)
        if np.linalg.matrix_rank(np.eye(len(component)) - shares[block], 1e-10) < len(component):
            shares[block] *= 0.9
            damped[component] = True
    return np.eye(nodes) - shares, damped


def brown_p(p, covariance):
    k = len(p)
    variance = max(4 * k, 4 * k + 2 * np.triu(covariance, 1).sum())
    return chi2.sf(-2 * np.log(p).sum() / (variance / (4 * k)), 2 * 4 * k**2 / variance)


def structures(edges, p, roots, node_p):
    """{(type, nodes): edges} for all distinct structures, the first root's where several agree."""
    graph = nx.DiGraph(sorted((a, b) for a, b in edges if max(p[a], p[b]) <= node_p))
    found, union = {}, nx.DiGraph()
    for root in (root for root in roots if p[root] <= node_p):
        graph.add_node(root)
        tree, waiting = nx.DiGraph({root: []}), deque([root])
        while waiting:
            node = waiting.popleft()
            for child in sorted(set(graph[node]) - set(tree)):
                tree.add_edge(node, child)
                waiting.append(child)
        parts = [("tree", tree), ("subgraph", graph.subgraph(tree))]
        parts.append(("neighbourhood", tree.subgraph([root, *tree[root]])))
        for leaf in (node for node in tree if not tree[node]):
            parts.append(("path", tree.subgraph(nx.shortest_path(tree, root, leaf))))
        for kind, part in parts:
            found.setdefault((kind, frozenset(part)), set(part.edges))
        union.update(graph.subgraph(tree))
    for nodes in nx.weakly_connected_components(union):
        found["community", frozenset(nodes)] = set(union.subgraph(nodes).edges)
    return found
