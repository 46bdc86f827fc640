"""`compare`: every method on the same nodes, judged by the same scores."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._analysis.recording import recorded
from mstknn._support.errors import InputError
from mstknn._support.options import checked_seed, positive_number
from mstknn._support.progress import Monitor
from mstknn._support.resources import available_bytes, parse_bytes
from mstknn._support.spelling import flag
from mstknn.compare.labelling import UNKNOWN, read_labels, title_of, titled
from mstknn.compare.limits import Limits, Outcome, run_within
from mstknn.compare.methods import OURS, Method, Peers
from mstknn.compare.rows import Standardised
from mstknn.compare.scoring import adjusted_rand, scores
from mstknn.compare.source import Source, is_store
from mstknn.engine.budget import DEFAULT_SHARE, Budget
from mstknn.engine.clusters.forest import cluster_sizes
from mstknn.engine.graph.backends import choose_backends
from mstknn.engine.graph.plan import check_limits, check_memory
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.source import parse_ops
from mstknn.engine.run import Run
from mstknn.engine.settings import CutSettings, GraphSettings
from mstknn.io import load

COUNTS = ["clusters", "largest", "unclustered"]
COLUMNS = ["method", *COUNTS, "Havg", "Savg", "Havg_shuffled", "ARI", "seconds", "peak_MiB", "note"]
_SETTLED = ("samples", "ops", "metric", "signed", "k", "split_above", "min_size")


@dataclass(frozen=True)
class Comparison:
    """How each method did. docs/compare.md defines the table's columns."""

    table: pd.DataFrame  # A row a method: by ARI if labels are known, else by Havg.
    labels: dict[str, np.ndarray]  # By method, for those that finished: a label a node, or -1.
    names: Names  # `names.of(ids)` names the nodes.
    source: str
    samples: int
    live_nodes: int
    known_nodes: int  # Those on which ARI rests.
    distance: GraphSettings
    limits: Limits
    settings: dict[str, Any]


def compare(
    expression: Any,
    samples: Any = None,
    *,
    ops: str | Sequence[str] | None = None,
    metric: str | None = None,
    signed: bool | None = None,
    k: int | None = None,
    split_above: float | None = None,
    min_size: int | None = None,
    methods: str | Sequence[str] = "all",
    centres: int | str | Sequence[int | str] = (5, 120),
    grids: str | Sequence[str] = ("2x5", "5x5"),
    homogeneity: float | None = None,
    labels: Any = None,
    truth: Any = None,
    time_limit: float = 600,
    memory: str | int | None = None,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    **input_options: Any,
) -> Comparison:
    """Cluster with EM-MSTkNN and with other methods, and score them all. See docs/compare.md.

    Parameters
    ----------
    expression, samples, ops, metric, signed, k, split_above, min_size, device, **input_options
        As in `mstknn.cluster`. A Run or a store's path as `expression` settles them all.
    methods, centres, grids, homogeneity
        Any of "kmeans", "som", "click" and "classic", or "all" or "none"; the k of k-means, beside
        our own cluster count; the grids of SOM; CLICK's target.
    labels, truth
        Clusterings to score as well, as a dict by title or a list; and the known clusters. Each is
        a file, a Run, a Series by row name, or an array in row order.
    time_limit, memory
        The seconds and bytes that each method may take; by default 60% of the free memory.
    """
    given = dict(locals())
    peers = Peers.parse(methods, centres, grids, homogeneity)
    cut, seed = CutSettings(k, split_above, min_size), checked_seed(seed)
    room = int(DEFAULT_SHARE * available_bytes()) if memory is None else parse_bytes(memory)
    limits = Limits(positive_number("--time-limit", time_limit), room)

    with ExitStack() as cleanup:
        run = None
        if is_store(expression):
            run = expression
            if not isinstance(run, Run):
                run = cleanup.enter_context(Run(Path(expression).expanduser()))
            _check_settled(run, given | input_options, input_options)
            source = Source.of_run(run)
            distance = GraphSettings(run.parameters["metric"], run.parameters["signed"])
        else:
            distance = GraphSettings(metric or "spearman", False if signed is None else signed)
            source = Source.of_dataset(load(expression, samples, **input_options), parse_ops(ops))
        check_limits(source.nodes)
        check_memory(Budget(None), source.nodes.size)
        rows = Standardised(source.nodes, distance, threads)
        if run is None and device != "auto":
            choose_backends(device, rows.threads, source.nodes)  # Refuses what is not there.
        known = None if truth is None else _known(truth, source, rows)
        own = {title: read_labels(item, source, title) for title, item in titled(labels).items()}

        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mstknn-")))
        contest = _Contest(source, rows, distance, limits, folder, Monitor(progress))
        if run is None:
            contest.run(Method(OURS, None, asdict(cut) | {"device": device}))
        else:
            stored = Outcome(run.labels, sum(run.seconds.values()))
            contest.add(OURS, stored, "from the store")
        ours = contest.labels.get(OURS)
        our_count = None if ours is None else int(ours.max()) + 1
        for method in peers.lined_up(len(rows), our_count, seed):
            contest.run(method)
        for title, own_labels in own.items():
            contest.add(title, Outcome(own_labels.clip(-1)), "given")
        table = contest.table(known, seed)

    return Comparison(
        table=table,
        labels=contest.labels,
        names=source.names,
        source=source.name,
        samples=rows.samples,
        live_nodes=len(rows),
        known_nodes=0 if known is None else int(np.count_nonzero(known != UNKNOWN)),
        distance=distance,
        limits=limits,
        settings=recorded(given | {"labels": list(titled(labels).values())}),
    )


class _Contest:
    """Runs methods one at a time, so that none slows another, and then scores them."""

    def __init__(
        self,
        source: Source,
        rows: Standardised,
        distance: GraphSettings,
        limits: Limits,
        folder: Path,
        monitor: Monitor,
    ) -> None:
        self.rows, self.limits, self.folder, self.monitor = rows, limits, folder, monitor
        self.job = {
            "source": source.share(folder),
            "distance": {"metric": distance.metric, "signed": distance.signed},
            "threads": rows.threads,
            "memory_bytes": limits.memory_bytes,
        }
        self.labels: dict[str, np.ndarray] = {}
        self.entries: dict[str, dict[str, Any]] = {}

    def run(self, method: Method) -> None:
        if method.problem:
            outcome = Outcome(problem=method.problem)
        elif method.needed_bytes > self.limits.memory_bytes:
            outcome = Outcome(problem=self.limits.too_large(method.needed_bytes))
        else:
            (work := self.folder / "work").mkdir()
            with self.monitor.stage(f"{method.name} (at worst)") as update:
                outcome = run_within(self.limits, self.job | asdict(method), work, update)
            shutil.rmtree(work)
        self.monitor.say(f"{method.name}: {outcome.problem or f'{outcome.seconds:.2f} s'}")
        self.add(method.name, outcome, method.remark)

    def add(self, name: str, outcome: Outcome, remark: str) -> None:
        while name in self.entries:
            name += " (given)"
        if outcome.labels is not None:
            self.labels[name] = outcome.labels
        self.entries[name] = {
            "method": name,
            "seconds": outcome.seconds,
            "peak_MiB": outcome.peak_bytes / 2**20,
            "note": outcome.problem or remark,
        }

    def table(self, known: np.ndarray | None, seed: int) -> pd.DataFrame:
        self.rows.hold()
        with self.monitor.stage("score") as update:
            for done, (name, labels) in enumerate(self.labels.items(), 1):
                self.entries[name] |= self._scores(labels, known, seed)
                update(done / len(self.labels))
        table = pd.DataFrame(list(self.entries.values()), columns=COLUMNS)
        table = table.astype(dict.fromkeys(COUNTS, "Int64"))
        table = table.sort_values(["ARI", "Havg", "clusters"], ascending=False, ignore_index=True)
        return table.drop(columns="ARI") if known is None else table

    def _scores(self, labels: np.ndarray, known: np.ndarray | None, seed: int) -> dict[str, Any]:
        live = labels[self.rows.ids]
        sizes = cluster_sizes(live)
        shuffled, members = labels.copy(), self.rows.ids[live >= 0]
        shuffled[members] = np.random.default_rng(seed).permutation(labels[members])
        homogeneity, separation = scores(self.rows, labels, seed=seed)
        asked = None if known is None else known != UNKNOWN
        return {
            "clusters": np.count_nonzero(sizes),
            "largest": sizes.max(initial=0),
            "unclustered": len(live) - len(members),
            "Havg": homogeneity,
            "Savg": separation,
            "Havg_shuffled": scores(self.rows, shuffled, seed=seed)[0],
            "ARI": np.nan if known is None else adjusted_rand(live[asked], known[asked]),
        }


def _check_settled(run: Run, given: Mapping[str, Any], input_options: Mapping[str, Any]) -> None:
    """Refuse the options that a store has settled, unless they agree with it."""
    for name in (*_SETTLED, *input_options):
        value, stored = given[name], run.parameters.get(name)
        if value is None or (value is False and name != "signed"):
            continue
        value = list(parse_ops(value)) if name == "ops" else value
        if stored is None or str(value).lower() != str(stored).lower():
            raise InputError(
                f"{run.path.name} is a finished store, which settles {flag(name)}. "
                "Leave that out, compare the matrix instead, or make a new store with recut."
            )


def _known(truth: Any, source: Source, rows: Standardised) -> np.ndarray:
    """The known label of each live node."""
    origin = title_of(truth, "truth")
    known = read_labels(truth, source, origin)[rows.ids]
    if np.count_nonzero(known != UNKNOWN) < 2:
        raise InputError(f"{origin} labels fewer than 2 of the rows. Check its column of clusters.")
    return known
