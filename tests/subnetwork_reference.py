"""Reference implementations of the subnetwork searches. Graphs are NetworkX's, on 0, 1, 2..."""

from collections import Counter
from functools import cache

import networkx as nx
import numpy as np
from scipy import stats


def welch(values, is_case):
    return abs(
        stats.ttest_ind(values[..., is_case], values[..., ~is_case], axis=-1, equal_var=False)[0]
    )


def path_scorer(t, r, theta, divisor="square"):
    """S = t' Sigma' 1 / l^2."""

    @cache
    def score(path):
        genes, eye = list(path), np.eye(len(path))
        ones = np.ones_like(eye)

        def blended(sigma):
            return eye if theta == np.inf else (sigma - eye + theta * eye) / (1 + theta)

        total = (t[genes] @ blended(r[genes][:, genes])).sum()
        return total / (len(path) ** 2 if divisor == "square" else blended(ones).sum())

    return lambda path: score(tuple(sorted(path)))


def ranked(paths, score, most):
    scored = sorted((-score(genes), genes) for genes in {tuple(sorted(path)) for path in paths})
    return [(-value, list(genes)) for value, genes in scored[:most]]


def every_path(graph, score, settings):
    """All simple paths whose beginnings, from two genes on, score above zero."""
    paths, found = [(gene,) for gene in graph], []
    for length in range(2, settings.longest + 1):
        paths = [(*path, end) for path in paths for end in graph[path[-1]] if end not in path]
        paths = [path for path in paths if score(path) > 0]
        found += paths * (length >= settings.shortest)
    return ranked(found, score, settings.paths)


def beam_paths(graph, score, settings):
    beams, found = {gene: [[gene]] for gene in graph}, []
    for length in range(2, settings.longest + 1):
        longer = {
            end: [[*path, end] for last in graph[end] for path in beams[last] if end not in path]
            for end in graph
        }
        beams = {
            end: [genes for value, genes in ranked(paths, score, settings.beam) if value > 0]
            for end, paths in longer.items()
        }
        found += [path for beam in beams.values() for path in beam] * (length >= settings.shortest)
    return ranked(found, score, settings.paths)


def markers(graph, ratios, is_case, settings):
    """Each from a new search of what the others left."""
    graph, found = graph.copy(), []
    score = path_scorer(welch(ratios, is_case), np.corrcoef(ratios), settings.theta)

    def power(genes):
        return welch(ratios[list(genes)].sum(axis=0), is_case)

    while len(found) < settings.max_markers and (paths := beam_paths(graph, score, settings)):
        marker = set(paths[0][1])
        for _, path in paths:
            if marker & set(path) and power(marker | set(path)) > 1.01 * power(marker):
                marker |= set(path)
        found.append((paths[0][0], sorted(marker)))
        graph.remove_nodes_from(marker)
    return [genes for _, genes in sorted(found, reverse=True)]


def information(activity, is_case):
    n = len(is_case)
    bins = int(np.log2(n)) + 1
    cells = np.minimum((activity - activity.min()) / np.ptp(activity) * bins, bins - 1).astype(int)
    of_cells, of_classes = Counter(cells), Counter(is_case)
    total = sum(
        count / n * np.log(count * n / (of_cells[cell] * of_classes[group]))
        for (cell, group), count in Counter(zip(cells, is_case, strict=True)).items()
    )
    return round(max(total - (bins - 1) / (2 * n), 0), 11)


def greedy_module(graph, z_scores, is_case, start, growth):
    def score(genes):
        return information(z_scores[genes].sum(axis=0) / np.sqrt(len(genes)), is_case)

    near, module = set(nx.single_source_shortest_path_length(graph, start, 2)), [start]
    while len(module) < growth.largest:
        beside = {b for a in module if graph.degree[a] < growth.hub for b in graph[a]}
        options = [[*module, gene] for gene in sorted(beside & near - set(module))]
        best = max(options, key=score, default=None)
        if best is None or score(best) == 0 or score(best) < growth.gain * score(module):
            break
        module = best
    return score(module), module
