"""`cluster`: the whole pipeline, from a user's matrix to a store."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mstknn import __version__
from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn._support.output import exclusively, explaining_full_disk, partial_of, renaming
from mstknn._support.paths import FilePath
from mstknn._support.progress import Monitor
from mstknn._support.resources import format_bytes
from mstknn.engine.budget import Budget
from mstknn.engine.clusters.forest import cut_forest, span_forest
from mstknn.engine.graph.job import GraphJob
from mstknn.engine.graph.plan import check_disk, check_reading
from mstknn.engine.graph.scratch import Scratch
from mstknn.engine.nodes.ratios import check_ratios
from mstknn.engine.nodes.source import Nodes, parse_ops
from mstknn.engine.run import Run, destination
from mstknn.engine.settings import CutSettings, GraphSettings
from mstknn.engine.store.file import Store, input_parameters, size_bound
from mstknn.io import Dataset, load, reading_bytes

SCRATCH_VERSION = 2  # Raise it whenever scratch files change, so that old ones are not resumed.


def cluster(
    expression: Any,
    samples: Any = None,
    *,
    markers: str | Sequence[str] = (),
    ops: str | Sequence[str] | None = None,
    metric: str = "spearman",
    signed: bool = False,
    q: int | None = None,
    k: int | None = None,
    split_above: float | None = None,
    min_size: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    memory: str | int | Budget | None = None,
    client: Any = None,
    progress: bool = True,
    out: FilePath | None = None,
    force: bool = False,
    scratch: FilePath | None = None,
    dry_run: bool = False,
    **input_options: Any,
) -> Any:
    """Cluster a matrix's rows, the markers, and every pair of rows under each operator.

    Parameters
    ----------
    expression : path, DataFrame, Study, AnnData or array
        Features by samples. An AnnData is samples by features.
    samples : path or DataFrame
        One row a sample, matched by id.
    markers : names of columns of `samples`, which are clustered along with the features.
    ops : "all", or any of "ratio", "sum", "difference" and "product".
    metric, signed, q
        The distance is 1 - |r|, or 1 - r if `signed`, for Spearman's or Pearson's r. Each node
        lists its q nearest others; by default floor(ln N) + 1.
    k, split_above, min_size
        Cut only the forest edges of rank above k; or split components of more than `split_above`
        nodes (default sqrt(N)) further; then join clusters under `min_size` to their nearest.
    device, threads, memory, client
        "auto", "cpu", "cuda", "cuda:0,1" or "faiss"; the most memory that the call may add, such
        as "2GiB"; a dask.distributed.Client to search on.
    out, force, scratch
        The store to write, or None for a temporary one; whether to replace it; the folder for
        working files, by default the store's. Repeating an interrupted call resumes it.
    dry_run
        Only return the plan, as text.
    **input_options
        jsd, keep_profiles, transform, pseudocount, missing, where, transpose, annotation,
        features, top and min_count: see `mstknn.io.load`.

    Returns
    -------
    Run
    """
    budget, monitor = Budget.of_call(memory), Monitor(progress)
    graph, cut = GraphSettings(metric, signed, q), CutSettings(k, split_above, min_size)
    operators = parse_ops(ops)
    scratch_parent = None if scratch is None else _existing_folder(scratch)
    inputs = (expression, samples, input_options.get("annotation"), input_options.get("features"))
    with destination(out, force or dry_run, inputs, scratch_parent) as (path, temporary):
        reading = check_reading(budget, reading_bytes(expression))
        dataset = load(expression, samples, markers=markers, **input_options)
        nodes = Nodes(dataset.rows, dataset.markers.to_numpy(float).T, operators)
        job = GraphJob(
            nodes,
            graph,
            device=device,
            threads=threads,
            budget=budget,
            monitor=monitor,
            client=client,
        )
        check_ratios(dataset, operators)
        work = _work_folder(path, scratch_parent)
        store_bytes = size_bound(dataset, nodes, job.plan.q)
        plan = _checked_plan(job, path, store_bytes, work, reading)
        if dry_run:
            if temporary is not None:
                temporary.cleanup()
            return plan
        monitor.say(plan)

        remedy = "Free some space and repeat the command; it goes on from the last finished block."
        with explaining_full_disk(remedy), exclusively(path, force):
            with renaming(path, force) as partial, Store.create(partial, store_bytes) as store:
                folder = _fill(store, dataset, job, cut, work)
            _remove_scratch(folder)
        if left_out := nodes.size - job.live_nodes:
            note(f"Left out {left_out:,} of the nodes, as constant or not finite.")
        return Run(path, temporary, threads)


def _fill(store: Store, dataset: Dataset, job: GraphJob, cut: CutSettings, work: Path) -> Path:
    """Run every stage. Returns the folder of scratch files, which are needed until the rename."""
    nodes, threads, stage = job.nodes, job.threads, job.monitor.stage
    settings = {
        "ops": nodes.numbering.ops,
        **asdict(job.settings),
        "exact": job.plan.capacity.exact,
    }
    input_hash = store.write_input(dataset, nodes)

    # Each graph has its own subfolder, so a mistyped option neither mixes with the work of an
    # interrupted run nor destroys it.
    identity = json.dumps([SCRATCH_VERSION, __version__, input_hash, settings])
    folder = work / hashlib.sha256(identity.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    scratch = Scratch(folder)
    try:
        job.resume(scratch)
        neighbors, distances = job.build(scratch, store.create_graph)
    finally:
        for empty in (folder, work):
            if not any(empty.iterdir()):
                empty.rmdir()

    with stage("forest") as update:
        store.write_forest(span_forest(neighbors, distances, threads, update))
    with stage("cut") as update:
        forest = store.file["forest"]
        labels = cut_forest(forest, nodes.size, job.live_nodes, cut, threads, update)
        store.write_labels(labels, cut)
    store.add_parameters(**settings | {"q": neighbors.shape[1]}, device=job.searched_on)
    store.add_parameters(**input_parameters(dataset))
    store.file.attrs["seconds"] = json.dumps(job.monitor.seconds)
    return folder


def _remove_scratch(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if any(folder.parent.iterdir()):
        note(f"Kept {folder.parent}: it holds an interrupted run of other data or settings.")
    else:
        folder.parent.rmdir()


def _checked_plan(job: GraphJob, path: Path, store_bytes: int, work: Path, reading: int) -> str:
    """The plan in words, once the disks are known to have room for it."""
    plan, numbering = job.plan, job.nodes.numbering
    leftovers = max((Scratch(folder).size_bytes() for folder in work.glob("*/")), default=0)
    partial = partial_of(path)
    reclaimed = partial.stat().st_size if partial.exists() else 0
    check_disk(
        [(path.parent, store_bytes - reclaimed), (work.parent, plan.scratch_bytes - leftovers)]
    )
    memory = format_bytes(max(plan.memory_bytes + plan.spent_bytes, reading))
    blocks = "one block" if plan.regions == 1 else f"{plan.regions:,} blocks"
    return (
        f"Nodes   {plan.nodes:,} ({numbering.describe()})\n"
        f"Graph   {plan.q} neighbours each, over {plan.samples:,} samples\n"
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


def _existing_folder(folder: FilePath) -> Path:
    path = Path(folder).expanduser().resolve()
    if not path.is_dir():
        raise InputError(f"The scratch folder {folder} does not exist. Create it first.")
    return path
