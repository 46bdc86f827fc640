"""`compare`: every method on the same nodes, judged by the same scores."""

from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn._support.progress import Monitor
from mstknn._support.resources import available_bytes, parse_bytes
from mstknn._support.settings import takes
from mstknn.clustering.run import Run, is_store, opened
from mstknn.compare.labelling import UNKNOWN, SetAgreement, Source, read_labels, title_of, titled
from mstknn.compare.limits import Limits, Method, Runner, Trial
from mstknn.compare.methods import MODULES, OURS, clusters, lined_up, modules
from mstknn.compare.result import Comparison
from mstknn.compare.rows import Standardised
from mstknn.compare.scoring import adjusted_rand, scores
from mstknn.compare.settings import Clustering, CompareSettings
from mstknn.engine.budget import DEFAULT_SHARE, Budget
from mstknn.engine.forest import cluster_sizes
from mstknn.engine.graph.backends import choose_backends
from mstknn.engine.graph.plan import check_limits, check_memory
from mstknn.engine.settings import CutSettings, GraphSettings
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

    with opened(settings.expression) if is_store(settings.expression) else nullcontext() as run:
        source, distance = _source(settings, run)
        check_limits(source.nodes)
        check_memory(Budget(None), source.nodes.size)
        rows = Standardised(source.nodes, distance, settings.threads)
        if run is None and settings.device != "auto":
            choose_backends(settings.device, rows.threads, source.nodes)  # Refuses a missing one.
        known = None if settings.truth is None else _known(settings.truth, source, rows)
        sets = SetAgreement(source, settings.gene_sets) if settings.gene_sets else None
        given_labels = {title: read_labels(item, source, title) for title, item in given.items()}

        monitor = Monitor(settings.progress)
        trials = _trials(settings, limits, rows, source.study.scale, run, monitor)
        for title, labels in given_labels.items():
            while title in trials:
                title += " (given)"
            trials[title] = Trial("given", labels.clip(-1))
        rows.hold()
        entries = list[dict[str, Any]]()
        with monitor.stage("score") as update:
            for name, trial in trials.items():
                entries.append({"method": name} | _entry(trial, rows, known, sets, settings.seed))
                update(len(entries) / len(trials))

    table = pd.DataFrame(entries, columns=COLUMNS).astype(dict.fromkeys(COUNTS, "Int64"))
    order = ["ARI", "agreement", "Havg", "clusters"]
    table = table.sort_values(order, ascending=False, ignore_index=True)
    judges = {"ARI": known, "agreement": sets, "agreement_shuffled": sets}
    kind = "signed" if distance.signed else "absolute"
    return Comparison(
        table=table.drop(columns=[name for name, judge in judges.items() if judge is None]),
        labels={name: trial.labels for name, trial in trials.items() if trial.labels is not None},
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


def _trials(
    settings: CompareSettings,
    limits: Limits,
    rows: Standardised,
    scale: str,
    run: Run | None,
    monitor: Monitor,
) -> dict[str, Trial]:
    """Ours, unless a store has them, and then the others: one at a time, so none slows another."""
    trials = {}
    if run is not None:
        seconds = sum(taken for stage, taken in run.seconds.items() if stage != "modules")
        trials[OURS] = Trial("from the store", run.labels, seconds)
    if run is not None and run.store.has_modules:
        trials[MODULES] = Trial("from the store", run.modules, run.seconds.get("modules", np.nan))

    def attempt(method: Method) -> None:
        trial = Trial(limits.why_not_started(method, len(rows)))
        if not trial.note:
            with monitor.stage(f"{method.name} (at worst)") as update:
                trial = runner.run(method, update)
        outcome = trial.note if trial.labels is None else f"{trial.seconds:.2f} s"
        monitor.say(f"{method.name}: {outcome}")
        trials[method.name] = trial

    with rows.saved() as load, closing(Runner(limits, rows.threads, load)) as runner:
        if OURS not in trials:
            options = settings.part(CutSettings), settings.device, limits.memory_bytes
            attempt(Method(OURS, partial(clusters, *options)))
        if MODULES not in trials:
            attempt(Method(MODULES, partial(modules, scale)))
        ours = trials[OURS].labels
        for method in lined_up(settings, len(rows), None if ours is None else int(ours.max()) + 1):
            attempt(method)
    return trials


def _entry(
    trial: Trial, rows: Standardised, known: np.ndarray | None, sets: SetAgreement | None, seed: int
) -> dict[str, Any]:
    """A method's row of the table."""
    entry = {"seconds": trial.seconds, "peak_MiB": trial.peak_bytes / 2**20, "note": trial.note}
    if (labels := trial.labels) is None:
        return entry
    live = labels[rows.ids]
    sizes, members, shuffled = cluster_sizes(live), rows.ids[live >= 0], labels.copy()
    entry["clusters"], entry["largest"] = np.count_nonzero(sizes), sizes.max(initial=0)
    entry["unclustered"] = len(live) - len(members)
    entry["Havg"], entry["Savg"] = scores(rows, labels, seed=seed)
    shuffled[members] = np.random.default_rng(seed).permutation(labels[members])
    entry["Havg_shuffled"], _ = scores(rows, shuffled, seed=seed)
    if known is not None:
        entry["ARI"] = adjusted_rand(live[known != UNKNOWN], known[known != UNKNOWN])
    if sets is not None:
        entry["agreement"] = sets.of(labels)
        entry["agreement_shuffled"] = sets.by_chance(labels, rows.ids, seed)
    return entry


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
