"""The perturbation of every node, in the study and in shuffles of its fold changes.

The study is one column among the shuffles. Each column gets its p-values by rank among them all,
so whatever is then done to one can be done to the others, and under the null none stands out.
Those shuffles scatter co-expressed genes, so the classes of a matrix are shuffled too.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mstknn import _subpathways
from mstknn._support.messages import InputError, listing
from mstknn._support.options import as_list, split_names
from mstknn._support.progress import Monitor, Update, each
from mstknn._support.resources import require_memory, thread_count
from mstknn._support.settings import takes
from mstknn.io import Annotation, read_annotation
from mstknn.io.expression.rows import slices
from mstknn.stats.statistics import permutation_p
from mstknn.study.loading import read_study
from mstknn.subpathways.changes import Contrast, by_node, read_contrast
from mstknn.subpathways.graph import MetaPathway
from mstknn.subpathways.propagation import ROUNDING, Propagator, pathway_impact
from mstknn.subpathways.settings import PerturbSettings

MAX_STORED_NODES = 16_384  # Their covariances take 1 GiB. Beyond, a search works out its own.
_COLUMNS_A_SOLVE, _ROWS_A_PRODUCT = 32, 512
_NOISE_COLUMNS = 64  # They show, to within a tenth, how much the pathways amplify noise at a node.


@dataclass(frozen=True, eq=False)
class Perturbation:
    """A contrast's fold changes and their shuffles, passed along the pathways.

    Attributes
    ----------
    graph : MetaPathway
        The pathways.
    contrast
        The fold change of each measured gene.
    nodes : DataFrame
        In the graph's order: id, name, kind, log2fc, change (0 unless differential),
        perturbation, p, damped and, from a matrix, p_classes.
    pathways : DataFrame
        The test of each whole pathway, best first.
    tails : ndarray
        (1 + permutations, linked nodes): p-values times the number of rows. Row 0 is the study's.
    covariance : ndarray
        That of -2 ln p, between the linked nodes.
    is_factored : bool
        Whether `covariance` holds, instead, rows whose dot products are the covariances.
    calibrations : dict
        The shuffles' best scores, kept for later queries.

    Examples
    --------
    >>> from mstknn.subpathways import example, meta_pathway, perturb
    >>> made = example()
    >>> study = perturb(made.contrasts["tumour"], graph=meta_pathway(made.pathways))
    >>> study.permutations
    2001
    """

    graph: MetaPathway
    contrast: Contrast
    nodes: pd.DataFrame
    pathways: pd.DataFrame
    tails: np.ndarray
    covariance: np.ndarray
    is_factored: bool
    calibrations: dict[object, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def permutations(self) -> int:
        """How many shuffles were made."""
        return len(self.tails) - 1

    def ranked_nodes(self) -> pd.DataFrame:
        """Smallest p first, and then the most perturbed."""
        return self.nodes.iloc[np.lexsort((-self.nodes["perturbation"].abs(), self.nodes["p"]))]

    def find(self, wanted: Iterable[str]) -> dict[str, int]:
        """The node of each word that is an id, a name or a synonym, in any letter case."""
        found = {w: self._places.get(w, self._places.get(w.casefold())) for w in wanted}
        return {word: node for word, node in found.items() if node is not None}

    @cached_property
    def _places(self) -> dict[str, int]:
        genes_last = np.argsort(self.nodes["kind"] == "gene", kind="stable")  # They win a name.
        nodes = self.nodes.iloc[genes_last]
        ids, names = (dict(zip(nodes[key], nodes.index, strict=True)) for key in ("id", "name"))
        exact = {word: ids[id_] for word, id_ in self.graph.synonyms.items()} | names | ids
        return {word.casefold(): node for word, node in exact.items()} | exact

    def require(self, given: object) -> list[int]:
        """The nodes in the graph's order, if every word names one. Commas may separate words."""
        wanted = split_names(given, self.find(as_list("`nodes`", given)))
        found = self.find(wanted)
        if unknown := [word for word in wanted if word not in found]:
            examples = listing(self.nodes.nsmallest(3, "p")["name"])
            raise InputError(
                f"The pathways have no node called {listing(unknown)}. Give `nodes` by id or name, "
                f"such as {examples}; `annotation` supplies more symbols."
            )
        return sorted(set(found.values()))


@takes(PerturbSettings)
def perturb(settings: PerturbSettings) -> Perturbation:
    """Pass a contrast's fold changes along the pathways, and test every node and pathway.

    Returns
    -------
    Perturbation
        For `extract` to search, as often as you like.

    Examples
    --------
    >>> from mstknn.subpathways import example, meta_pathway, perturb
    >>> made = example()
    >>> study = perturb(made.contrasts["tumour"], graph=meta_pathway(made.pathways))
    >>> study.pathways["title"].iloc[0]
    'Pathway 01'
    """
    graph, permutations, seed = settings.graph, settings.permutations, settings.seed
    if not isinstance(graph, MetaPathway):
        raise InputError("`graph` must be what meta_pathway returns.")
    columns, threads = permutations + 1, thread_count(settings.threads)
    monitor = Monitor(settings.progress)
    is_factored = graph.linked > MAX_STORED_NODES
    needed = 12 * len(graph.nodes) * columns + (0 if is_factored else 4 * graph.linked**2)
    test = f"A test of {graph.linked:,} linked nodes with {permutations:,} permutations"
    require_memory(needed, test, "Use fewer of either.")
    annotation = None if settings.annotation is None else read_annotation(settings.annotation)
    contrast = read_contrast(replace(settings, annotation=annotation), graph)
    dependence = settings.dependence
    rows = None if dependence is None else _given_evidence(dependence, graph, annotation)

    propagator = Propagator(len(graph.nodes), graph.edges)
    with monitor.stage("Perturb") as update:
        values = _propagated(propagator, graph, contrast, columns, seed, threads, update)
    tolerance = ROUNDING * contrast.genes["change"].abs().max()
    tails = _subpathways.count_tails(values, tolerance, threads)
    observed = np.where(np.abs(values[:, 0]) > tolerance, values[:, 0], 0.0)
    del values

    genes = contrast.genes.reindex(graph.nodes["id"]).reset_index(drop=True)
    nodes = graph.nodes.assign(
        name=_names(graph.nodes, genes["symbol"]),
        log2fc=genes["log2fc"],
        change=genes["change"].fillna(0.0),
        perturbation=observed,
        p=tails[:, 0] / columns,
        damped=propagator.damped,
    )
    if (p_classes := _against_shuffled_classes(contrast, graph, propagator)) is not None:
        nodes["p_classes"] = p_classes
    tails = tails[: graph.linked]
    rows = evidence(columns).astype(np.float32)[tails] if rows is None else rows
    rows -= rows.mean(axis=1, keepdims=True, dtype=float)
    rows /= np.sqrt(rows.shape[1] - 1)
    if not is_factored:
        with monitor.stage("Covariances") as update:
            rows = _products(rows, threads, update)
    pathways = pathway_impact(graph, contrast, p_classes, permutations, seed)
    tails = np.ascontiguousarray(tails.T)
    return Perturbation(graph, contrast, nodes, pathways, tails, rows, is_factored)


def evidence(columns: int) -> np.ndarray:
    """-2 ln p for each tail count."""
    return -2 * np.log(np.maximum(np.arange(columns + 1), 1) / columns)


def _names(nodes: pd.DataFrame, symbols: pd.Series) -> pd.Series:
    """The table's own symbols for genes that would otherwise go by a number."""
    usable = nodes["name"].str.isdigit() & symbols.notna() & ~symbols.isin(["", "NA", "---"])
    return nodes["name"].mask(usable, symbols)


def _propagated(
    propagator: Propagator,
    graph: MetaPathway,
    contrast: Contrast,
    columns: int,
    seed: int,
    threads: int,
    update: Update,
) -> np.ndarray:
    """(nodes, columns) perturbations. Only the differential genes need a new place."""
    changes = contrast.genes["change"].to_numpy()
    differential = np.flatnonzero(changes)
    node_of = pd.Index(graph.nodes["id"]).get_indexer(contrast.genes.index)
    values = np.empty((len(graph.nodes), columns))

    def solve(first: int) -> None:
        rng = np.random.default_rng([seed, first])
        block = np.zeros((min(_COLUMNS_A_SOLVE, columns - first), len(graph.nodes) + 1))
        for column, row in enumerate(block, first):
            places = rng.choice(len(changes), len(differential), False) if column else differential
            row[node_of[places]] = changes[differential]  # Genes in no pathway land on the spare.
        values[:, first : first + len(block)] = propagator.perturbation(block[:, :-1].T)

    each(solve, range(0, columns, _COLUMNS_A_SOLVE), threads, update)
    return values


def _against_shuffled_classes(
    contrast: Contrast, graph: MetaPathway, propagator: Propagator
) -> np.ndarray | None:
    """For each node, the share of shuffles in which any node tracks the classes as well.

    A node has two profiles over the samples: its gene's values, and those with all that it
    receives. The better counts. As in SAM (Tusher et al. 2001), the spread of a typical gene is
    added to a profile's own, so that tiny changes cannot set the bar for large ones.
    """
    if contrast.profiles is None or contrast.labellings is None:
        return None
    rows = contrast.genes.index.get_indexer(pd.Index(graph.nodes["id"]))
    is_measured = rows[:, None] >= 0
    values = is_measured * contrast.profiles[rows]
    profiles = np.vstack([values, propagator.perturbation(values)])
    noise = is_measured * np.random.default_rng(0).normal(size=(len(rows), _NOISE_COLUMNS))
    amplified = np.r_[np.ones(len(rows)), propagator.perturbation(noise).std(axis=1)]
    profiles = _scaled(profiles, amplified * np.median(contrast.profiles.std(axis=1)))
    labellings = _scaled(contrast.labellings, 0)
    maxima = np.zeros(len(labellings) - 1)
    for part in slices(len(profiles), _ROWS_A_PRODUCT):
        maxima = np.maximum(maxima, np.abs(profiles[part] @ labellings[1:].T).max(axis=0))
    observed = np.abs(profiles @ labellings[0]).reshape(2, -1).max(axis=0)
    return permutation_p(observed - ROUNDING, maxima)


def _scaled(values: np.ndarray, added: np.ndarray | float) -> np.ndarray:
    """Each row centred, and divided by its deviation plus `added`. A flat row becomes 0."""
    spread = values.std(axis=1) + added
    return ((values.T - values.mean(axis=1)) / np.where(spread > ROUNDING, spread, np.inf)).T


def _given_evidence(matrix: Any, graph: MetaPathway, annotation: Annotation | None) -> np.ndarray:
    """Poole's transform, -2 ln of the share of the row that is no larger. Absent rows are flat."""
    table = matrix if isinstance(matrix, pd.DataFrame) else read_study(matrix).expression
    table = table.select_dtypes("number").dropna()
    if table.shape[1] < 3 or table.empty:
        raise InputError("`dependence` needs rows without gaps, in at least 3 columns of numbers.")
    means = pd.DataFrame({"mean": table.mean(axis=1), "row": np.arange(len(table))})
    row = by_node(means, graph, annotation)["row"].reindex(graph.nodes["id"][: graph.linked])
    rows = np.zeros((graph.linked, table.shape[1]), np.float32)
    shares = table.iloc[row.dropna().astype(int)].rank(axis=1, method="max") / table.shape[1]
    rows[row.notna().to_numpy()] = -2 * np.log(shares)
    return rows


def _products(rows: np.ndarray, threads: int, update: Update) -> np.ndarray:
    """Of every two rows. Single precision halves the largest array of all."""
    covariance = np.empty((len(rows), len(rows)), np.float32)

    def fill(start: int) -> None:
        stop = start + _ROWS_A_PRODUCT
        block = rows[start:stop] @ rows[:stop].T
        covariance[start:stop, :stop], covariance[:stop, start:stop] = block, block.T

    each(fill, range(0, len(rows), _ROWS_A_PRODUCT)[::-1], threads, update)
    return covariance
