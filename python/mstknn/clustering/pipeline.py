"""`cluster`: the whole pipeline, from a user's matrix to a store."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, ParamSpec, Protocol, cast, overload

import numpy as np

from mstknn import __version__
from mstknn._support.messages import note
from mstknn._support.output import Target, explaining_full_disk
from mstknn._support.paths import scratch_folder
from mstknn._support.progress import Monitor, meanwhile
from mstknn._support.resources import format_bytes
from mstknn._support.settings import takes
from mstknn.clustering.run import Run
from mstknn.clustering.settings import ClusterSettings
from mstknn.engine.budget import Budget
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.forest import cut_forest, span_forest
from mstknn.engine.graph.job import GraphJob
from mstknn.engine.graph.plan import check_disk, check_reading
from mstknn.engine.graph.scratch import Scratch
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import CutSettings, GraphSettings, Level
from mstknn.engine.store.file import Store, destination, size_bound
from mstknn.io.expression.opening import reading_bytes
from mstknn.modules.finding import check_room, modules_within
from mstknn.modules.source import Source
from mstknn.study.loading import load_study, with_subjects
from mstknn.study.origin import FINGERPRINTS
from mstknn.study.study import Study

# Raise it whenever scratch files or the order of a search's steps change: old ones are not resumed.
SCRATCH_VERSION = 4

P = ParamSpec("P")


class _Cluster(Protocol[P]):
    """Tells type checkers that `cluster` gives a Run, and text only for a dry run."""

    @overload
    def __call__(self, *args: Any, dry_run: Literal[True], **keywords: Any) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *args: P.args, **keywords: P.kwargs) -> Run: ...


def _by_dry_run(function: Callable[P, Run | str]) -> _Cluster[P]:
    return cast(_Cluster[P], function)


@_by_dry_run
@takes(ClusterSettings)
def cluster(settings: ClusterSettings) -> Run | str:
    """Cluster a matrix's rows, the markers, and every pair of rows under each operator.

    Repeating a call that was interrupted resumes it, if it has an `out`.

    Returns
    -------
    Run

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=60)
    >>> run = mstknn.cluster(study.expression, study.samples, markers="severity", ops="ratio")
    >>> best = run.top("severity", 1).name[0]
    >>> tuple(best.split("/")) in study.pairs
    True
    """
    result = _plan_and_run(settings)
    if isinstance(result, Run) and (count := result.n_left_out):
        first = ", ".join(result.names(_first_left_out(result.labels, 5)))
        more = "..." if count > 5 else ""
        note(f"Left out {count:,} of the nodes, as constant or not finite: {first}{more}")
    return result


def _plan_and_run(settings: ClusterSettings) -> Run | str:
    budget, monitor = Budget.of_call(settings.memory), Monitor(settings.progress)
    scratch = scratch_folder(settings.scratch)
    replaces = settings.force or settings.dry_run
    with destination(settings.out, replaces, settings.files(), scratch) as (target, temporary):
        reading = check_reading(budget, reading_bytes(settings.expression, settings.transpose))
        with monitor.stage("read"):
            study = _to_cluster(settings)
        nodes = Nodes.of(study, settings.ops or ())
        job = GraphJob(
            nodes,
            settings.part(GraphSettings),
            device=settings.device,
            threads=settings.threads,
            budget=budget,
            monitor=monitor,
            client=settings.client,
        )
        source = Source(study, nodes, settings.signed, job.threads)
        if settings.asks_for_modules:
            check_room(source, budget)
        work = _work_folder(target.path, scratch)
        store_bytes = size_bound(study, nodes, job.plan.q if settings.graph else 0)
        plan = _checked_plan(job, target, store_bytes, work, reading)
        if settings.dry_run:
            return plan
        monitor.say(plan)

        remedy = "Free some space and repeat the command; it goes on from its last checkpoint."
        with explaining_full_disk(remedy), target.locked(), ExitStack() as last_stage:
            with target.renaming() as new, Store.create(new, store_bytes, job.threads) as store:
                folder = _fill(store, study, job, settings, work)
                modules = modules_within(budget, source, settings, monitor)
                store.write_modules(modules, settings.part(Level))
                del modules, source
                store.record("seconds", monitor.seconds)
                last_stage.enter_context(monitor.stage("save"))
            _remove_scratch(folder)
        return Run(target.path, settings.threads, temporary)


def _to_cluster(settings: ClusterSettings) -> Study:
    """The study on the scale that the pairs need, with the covariates taken out of its logs."""
    study = with_subjects(load_study(settings), settings).for_operators(settings.ops or ())
    if any(f"no {name.partition('=')[0]}" in study.left_out for name in study.outcomes):
        note(
            "To cluster every sample, leave out the markers that have gaps. report can test them "
            "afterwards, each on the samples that have it, by `samples` and `markers`."
        )
    if len(study.design.regressors):
        study = study.adjusted() if study.scale.is_log else study.adjusted().linear()
    if study.whole is None:
        return study
    # The store will lack the rows and values by which its samples could be known again.
    origin = replace(study.origin, fingerprints=study.choosers()[FINGERPRINTS])
    return replace(study, origin=origin)


def _first_left_out(labels: np.ndarray, most: int) -> np.ndarray:
    parts = (ids_of(span)[labels[span] < 0][:most] for span in chunks(len(labels), 8))
    return np.concatenate(list(parts))[:most]


def _fill(store: Store, study: Study, job: GraphJob, settings: ClusterSettings, work: Path) -> Path:
    """As far as the clusters. Returns the scratch folder, which is needed until the rename."""
    threads, stage, distance = job.threads, job.monitor.stage, settings.part(GraphSettings)
    nodes = job.nodes
    graph = {"ops": nodes.numbering.ops, **distance.as_dict(), "exact": job.plan.capacity.exact}
    with stage("copy") as update:
        input_hash = store.write_input(study, update)
    store.record("given", settings.as_dict() | {"folder": str(Path.cwd())})

    # Each graph has its own subfolder, so a mistyped option neither mixes with the work of an
    # interrupted run nor destroys it.
    identity = json.dumps([SCRATCH_VERSION, __version__, input_hash, graph])
    folder = work / hashlib.sha256(identity.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Scratch(folder)
    try:
        if settings.out is not None:
            job.resume(scratch)
        # The plan's check could not tell this graph's leftovers from another's.
        check_disk([(folder, job.plan.scratch_bytes - scratch.size_bytes())])
        lists = job.build(scratch)
    finally:
        for empty in (folder, work):
            if not any(empty.iterdir()):
                empty.rmdir()

    with ExitStack() as writing:
        if settings.graph:
            copy = partial(lists.copy_to, *store.create_graph(lists.shape))
            if job.plan.holds_lists:
                writing.enter_context(meanwhile(copy))
            else:
                with stage("write") as update:
                    copy(update)
            del copy
        with stage("forest") as update:
            edges = span_forest(nodes.size, lists.parts, threads, update)
    forest, searched = store.write_forest(edges), {"q": lists.shape[1], "device": job.searched_on}
    del edges, lists, scratch
    with stage("cut") as update:
        labels = cut_forest(forest, nodes.size, job.live_nodes, settings, threads, update)
        store.write_labels(labels, settings.part(CutSettings))
    store.record("parameters", graph | searched)
    return folder


def _remove_scratch(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if any(folder.parent.iterdir()):
        note(f"Kept {folder.parent}: it holds an interrupted run of other data or settings.")
    else:
        folder.parent.rmdir()


def _checked_plan(job: GraphJob, target: Target, store_bytes: int, work: Path, reading: int) -> str:
    """The plan in words, once the disks are known to have room for it."""
    plan, numbering = job.plan, job.nodes.numbering
    leftovers = max((Scratch(folder).size_bytes() for folder in work.glob("*/")), default=0)
    reclaimed = target.partial.stat().st_size if target.partial.exists() else 0
    for_store, for_scratch = store_bytes - reclaimed, plan.scratch_bytes - leftovers
    check_disk([(target.path.parent, for_store), (work.parent, for_scratch)])
    memory = format_bytes(max(plan.peak_bytes + plan.spent_bytes, reading))
    blocks = "one block" if plan.regions == 1 else f"{plan.regions:,} blocks"
    return (
        f"Nodes   {plan.nodes:,} ({numbering.describe()})\n"
        f"Graph   {plan.q} neighbours each, over {job.nodes.base.shape[1]:,} samples\n"
        f"Memory  {memory} at most, in {blocks}\n"
        f"Disk    {format_bytes(store_bytes)} for the store, and "
        f"{format_bytes(plan.scratch_bytes)} of scratch until it is done\n"
        f"Device  {job.workers.description}"
    )


def _work_folder(path: Path, scratch_parent: Path | None) -> Path:
    if scratch_parent is None:
        return path.with_name(f"{path.name}.mstknn-scratch")
    owner = hashlib.sha256(bytes(path)).hexdigest()[:8]  # Outputs elsewhere may share the name.
    return scratch_parent / f"{path.name}.{owner}.mstknn-scratch"
