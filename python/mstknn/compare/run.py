"""`compare`: every method on the same nodes, judged by the same scores."""

import tempfile
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.progress import Monitor
from mstknn._support.resources import available_bytes, parse_bytes
from mstknn._support.settings import takes
from mstknn.clustering.run import Run, is_store, opened
from mstknn.compare.labelling import UNKNOWN, SetAgreement, Source, read_labels, title_of, titled
from mstknn.compare.limits import Limits, Runner, Trial
from mstknn.compare.methods import MODULES, OURS, Method, lined_up, ours
from mstknn.compare.result import Comparison
from mstknn.compare.rows import Standardised
from mstknn.compare.scoring import adjusted_rand, scores
from mstknn.compare.settings import Clustering, CompareSettings
from mstknn.engine.budget import DEFAULT_SHARE, Budget
from mstknn.engine.chunks import chunks
from mstknn.engine.forest import cluster_sizes
from mstknn.engine.graph.backends import choose_backends
from mstknn.engine.graph.plan import check_disk, check_limits, check_memory
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import GraphSettings
from mstknn.genes.terms import load_sources
from mstknn.io import read_annotation
from mstknn.study.loading import load_study
from mstknn.study.settings import LoadSettings

COUNTS = ["clusters", "largest", "unclustered"]
COLUMNS = [
    *("method", *COUNTS, "Havg", "Savg", "Havg_shuffled", "ARI"),
    *("agreement", "agreement_shuffled", "seconds", "peak_MiB", "note"),
]


@takes(CompareSettings)
def compare(settings: CompareSettings) -> Comparison:
    """Cluster with EM-MSTkNN and with other methods, and score them all alike.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> X, truth = mstknn.compare.planted_clusters([30, 20], noise_rows=10)
    >>> found = mstknn.compare.compare(X, truth=truth, methods="click")
    >>> float(found.table.set_index("method")["ARI"]["CLICK"])
    1.0
    """
    room = DEFAULT_SHARE * available_bytes()
    memory = int(room) if settings.memory is None else parse_bytes(settings.memory)
    limits, given = Limits(settings.time_limit, memory), titled(settings.labels)

    with ExitStack() as cleanup:
        given_run = is_store(settings.expression)
        run = cleanup.enter_context(opened(settings.expression)) if given_run else None
        source, distance = _source(settings, run)
        check_limits(source.nodes)
        check_memory(Budget(None), source.nodes.size)
        rows = Standardised(source.nodes, distance, settings.threads)
        if run is None and settings.device != "auto":
            choose_backends(settings.device, rows.threads, source.nodes)  # Refuses a missing one.
        known = None if settings.truth is None else _known(settings.truth, source, rows)
        sets = settings.gene_sets and SetAgreement(source, load_sources(settings.gene_sets))
        given_labels = {title: read_labels(item, source, title) for title, item in given.items()}

        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mstknn-")))
        runner = cleanup.enter_context(closing(Runner(limits, rows.threads, folder)))
        trials = _Trials(_shared(source.nodes, folder), rows, runner, Monitor(settings.progress))
        clusters, modules = ours(settings, source.study.scale, limits.memory_bytes)
        if run is None:
            trials.run(clusters)
        else:
            seconds = sum(taken for stage, taken in run.seconds.items() if stage != "modules")
            trials.add(OURS, Trial(run.labels, seconds), "from the store")
        if run is not None and run.store.has_modules:
            seconds = run.seconds.get("modules", np.nan)
            trials.add(MODULES, Trial(run.modules, seconds), "from the store")
        else:
            trials.run(modules)
        our_count = int(trials.labels[OURS].max()) + 1 if OURS in trials.labels else None
        for method in lined_up(settings, len(rows), our_count):
            trials.run(method)
        runner.close()
        for title, labels in given_labels.items():
            trials.add(title, Trial(labels.clip(-1)), "given")
        table = trials.table(known, sets or None, settings.seed)

    kind = "signed" if distance.signed else "absolute"
    return Comparison(
        table=table,
        labels=trials.labels,
        names=source.names,
        source=source.name,
        samples=rows.samples,
        live_nodes=len(rows),
        known_nodes=0 if known is None else int(np.count_nonzero(known != UNKNOWN)),
        known_sets=len(sets.sets) if sets else 0,
        distance=f"{kind} {distance.metric.capitalize()} correlation",
        limits=limits,
        left_out=source.study.left_out,
        settings=replace(settings, labels=list(given.values()) or None).recorded(),
    )


def _source(settings: CompareSettings, run: Run | None) -> tuple[Source, GraphSettings]:
    if run is None:
        ops = settings.ops or ()
        distance = GraphSettings(metric=settings.metric or "spearman", signed=bool(settings.signed))
        return Source(load_study(settings).for_operators(ops), ops), distance
    _check_settled(run, settings)
    study, stored = run.study(), run.parameters
    if settings.annotation is not None:
        study = replace(study, annotation=read_annotation(settings.annotation))
    distance = GraphSettings(metric=stored["metric"], signed=stored["signed"])
    return Source(study, stored["ops"]), distance


def _shared(nodes: Nodes, folder: Path) -> dict[str, Any]:
    """Put the nodes where a child process can read them, and say where."""
    (height, width), path = nodes.base.shape, folder / "rows.h5"
    check_disk([(folder, 8 * height * width)])
    with h5py.File(path, "w", locking=False) as file:
        matrix = file.create_dataset("rows", (height, width), float)
        for span in chunks(height, 8 * width):
            matrix[span] = nodes.base.read(span.start, span.stop)
    return {"rows": str(path), "markers": nodes.markers.tolist(), "ops": nodes.numbering.ops}


class _Trials:
    """Runs methods one at a time, so that none slows another, and then scores them."""

    def __init__(
        self, source: dict[str, Any], rows: Standardised, runner: Runner, monitor: Monitor
    ) -> None:
        self.rows, self.runner, self.monitor = rows, runner, monitor
        self.job = {
            "source": source,
            "distance": {"metric": rows.metric, "signed": rows.signed},
            "threads": rows.threads,
        }
        self.labels: dict[str, np.ndarray] = {}
        self.entries: dict[str, dict[str, Any]] = {}

    def run(self, method: Method) -> None:
        if method.problem:
            trial = Trial(problem=method.problem)
        elif method.needed_bytes > self.runner.limits.memory_bytes:
            trial = Trial(problem=self.runner.limits.too_large(method.needed_bytes))
        else:
            with self.monitor.stage(f"{method.name} (at worst)") as update:
                trial = self.runner.run(self.job | asdict(method), update)
        self.monitor.say(f"{method.name}: {trial.problem or f'{trial.seconds:.2f} s'}")
        self.add(method.name, trial, method.remark)

    def add(self, name: str, trial: Trial, remark: str) -> None:
        while name in self.entries:
            name += " (given)"
        if trial.labels is not None:
            self.labels[name] = trial.labels
        self.entries[name] = {
            "method": name,
            "seconds": trial.seconds,
            "peak_MiB": trial.peak_bytes / 2**20,
            "note": trial.problem or remark,
        }

    def table(self, known: np.ndarray | None, sets: SetAgreement | None, seed: int) -> pd.DataFrame:
        self.rows.hold()
        with self.monitor.stage("score") as update:
            for done, (name, labels) in enumerate(self.labels.items(), 1):
                self.entries[name] |= self._scores(labels, known, seed)
                if sets is not None:
                    self.entries[name]["agreement"] = sets.of(labels)
                    by_chance = sets.by_chance(labels, self.rows.ids, seed)
                    self.entries[name]["agreement_shuffled"] = by_chance
                update(done / len(self.labels))
        table = pd.DataFrame(list(self.entries.values()), columns=COLUMNS)
        table = table.astype(dict.fromkeys(COUNTS, "Int64"))
        order = ["ARI", "agreement", "Havg", "clusters"]
        table = table.sort_values(order, ascending=False, ignore_index=True)
        judges = {"ARI": known, "agreement": sets, "agreement_shuffled": sets}
        return table.drop(columns=[name for name, judge in judges.items() if judge is None])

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


def _check_settled(run: Run, settings: CompareSettings) -> None:
    """Refuse the options that a store has settled, unless they agree with it."""
    free = ("expression",) if settings.gene_sets is None else ("expression", "annotation")
    for name, default, _ in (*LoadSettings.options(), *Clustering.options()):
        value, stored = getattr(settings, name), run.parameters.get(name)
        if name in free or value is default or (default == () and not value):
            continue
        value = list(value) if name == "ops" else value
        if stored is None or str(value).lower() != str(stored).lower():
            raise InputError(
                f"{run.path.name} is a finished store, which settles `{name}`. "
                "Leave that out, compare the matrix instead, or make a new store with recut."
            )


def _known(truth: Any, source: Source, rows: Standardised) -> np.ndarray:
    """The known label of each live node."""
    origin = title_of(truth, "truth")
    known = read_labels(truth, source, origin)[rows.ids]
    if np.count_nonzero(known != UNKNOWN) < 2:
        raise InputError(f"{origin} labels fewer than 2 of the rows. Check its column of clusters.")
    return known
