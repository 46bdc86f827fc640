"""The method as its definition reads: slow, obvious, and sharing no code with the product."""

import itertools
import math

import numpy as np
from scipy.stats import rankdata

OPERATORS = {"ratio": np.divide, "sum": np.add, "difference": np.subtract, "product": np.multiply}


def node_values(base, markers=(), ops=()):
    left, right = np.triu_indices(len(base), 1)
    with np.errstate(all="ignore"):
        pairs = [pair_values(op, base[left], base[right]) for op in OPERATORS if op in ops]
    return np.vstack([base, np.reshape(markers, (-1, base.shape[1])), *pairs])


def pair_values(op, left, right):
    """A ratio or a difference that varies only by rounding is its first value throughout."""
    values = OPERATORS[op](left, right)
    if op not in ("ratio", "difference"):
        return values
    size = np.abs(values) if op == "ratio" else np.abs(left) + np.abs(right)
    close = np.abs(values - values[:, :1]) <= 2.0**-44 * (size + size[:, :1])
    return np.where(close[:, 1:].all(axis=1, keepdims=True), values[:, :1], values)


def is_live(values):
    return np.isfinite(values).all(axis=1) & (values.min(axis=1) != values.max(axis=1))


def vectors(values, metric):
    """The integer vectors of live rows, as float64, in which their dot products are exact."""
    samples = values.shape[1]
    if metric == "spearman":
        # Old SciPy takes a sum that overflows for a NaN, and would spread it.
        return 2 * rankdata(values, axis=1, nan_policy="omit") - (samples + 1)
    _, exponents = np.frexp(np.abs(values).max(axis=1, keepdims=True))
    x = np.ldexp(values, -exponents)
    x = x - x[:, :1]
    x = x - np.cumsum(x, axis=1)[:, -1:] / samples
    x = x / np.sqrt(np.cumsum(x * x, axis=1)[:, -1:])
    return np.rint(x * 2**26)


def graph(values, q=None, metric="spearman", signed=False, only=None):
    """The lists of all nodes, or of those in `only`."""
    values = np.asarray(values, float)
    live = np.flatnonzero(is_live(values))
    q = q or min(math.floor(math.log(len(live))) + 1, len(live) - 1)
    parts = np.array_split(live, len(live) // 100_000 + 1)
    u = np.vstack([vectors(values[part], metric) for part in parts])
    squares = (u * u).sum(axis=1)
    wanted = range(len(values)) if only is None else only
    neighbors = np.full((len(wanted), q), -1, np.int32)
    distances = np.full((len(wanted), q), np.nan, np.float32)
    for row, node in enumerate(wanted):
        place = live.searchsorted(node)
        if place == len(live) or live[place] != node:
            continue
        r = u @ u[place] / np.sqrt(squares * squares[place])
        d = np.maximum(1 - (r if signed else np.abs(r)), 0).astype(np.float32)
        d[place] = np.inf
        near = np.flatnonzero(d <= np.partition(d, q - 1)[q - 1])
        near = near[np.argsort(d[near], kind="stable")[:q]]
        neighbors[row], distances[row] = live[near], d[near]
    return neighbors, distances


class Components:
    def __init__(self, nodes, edges=()):
        self.members = [[node] for node in range(nodes)]
        for a, b, *_ in edges:
            self.join(a, b)

    def join(self, a, b):
        small, large = sorted((self.members[a], self.members[b]), key=len)
        if small is large:
            return False
        large += small
        for node in small:
            self.members[node] = large
        return True


def forest(neighbors, distances):
    """Kruskal's algorithm. Edges are (a, b, distance, rank)."""
    ranks = {}
    for a, row in enumerate(zip(neighbors.tolist(), distances.tolist(), strict=True)):
        for place, (b, distance) in enumerate(zip(*row, strict=True), 1):
            if b >= 0:
                key = distance, min(a, b), max(a, b)
                ranks[key] = min(place, ranks.get(key, place))
    trees = Components(len(neighbors))
    return [(a, b, d, ranks[d, a, b]) for d, a, b in sorted(ranks) if trees.join(a, b)]


def labels(nodes, edges, k=None, split_above=None, min_size=None):
    live = sorted({end for edge in edges for end in edge[:2]})
    split_above = math.sqrt(len(live)) if split_above is None else split_above
    kept = [edge for edge in edges if k is None or edge[3] <= k]
    while k is None:
        members = Components(nodes, kept).members
        top = {}
        for a, _, _, p in kept:
            top[id(members[a])] = max(p, top.get(id(members[a]), 0))
        remaining = [
            (a, b, d, p)
            for a, b, d, p in kept
            if not _is_removed(p, top[id(members[a])], len(members[a]), split_above)
        ]
        if remaining == kept:
            break
        kept = remaining

    clusters = Components(nodes, kept)
    for a, b, *_ in edges:
        if min(len(clusters.members[a]), len(clusters.members[b])) < (min_size or 0):
            clusters.join(a, b)
    result, numbers = np.full(nodes, -1, np.int32), itertools.count()
    for node in live:
        if result[node] < 0:
            result[clusters.members[node]] = next(numbers)
    return result


def _is_removed(p, pmax, size, split_above):
    limit = max(math.floor(math.log(size)), 1)
    if pmax > limit:
        return p > limit
    if 1 < pmax < limit or (1 < pmax == limit and size > split_above):
        return p == pmax
    return False


def assert_same_graph(actual, expected):
    """Equal ids, and distances equal to the bit."""
    np.testing.assert_array_equal(np.asarray(actual[0]), expected[0], strict=True)
    bits = [np.asarray(graph[1]).view(np.uint32) for graph in (actual, expected)]
    np.testing.assert_array_equal(*bits, strict=True)
