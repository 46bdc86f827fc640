"""A short test of a back end on the machine at hand."""

import numpy as np

from mstknn._support.progress import Monitor
from mstknn.engine.budget import Budget
from mstknn.engine.graph.audit import audit
from mstknn.engine.graph.backends import Backend
from mstknn.engine.graph.job import GraphJob
from mstknn.engine.graph.scratch import Scratch
from mstknn.engine.nodes.source import OPERATORS, Nodes
from mstknn.engine.settings import GraphSettings
from mstknn.io.expression.rows import as_rows


def check_backend(backend: Backend, threads: int) -> None:
    """Raise RuntimeError unless it agrees with brute force on two small generated studies."""
    rng = np.random.default_rng(0)
    for samples, settings in (
        (17, GraphSettings()),
        (90, GraphSettings(metric="pearson", signed=True)),
    ):
        nodes = Nodes(as_rows(rng.lognormal(size=(60, samples))), ops=OPERATORS)
        job = GraphJob(
            nodes,
            settings,
            device=backend,
            threads=threads,
            budget=Budget(None),
            monitor=Monitor(visible=False),
            in_memory=True,
        )
        audit(nodes, settings, job.build(Scratch()).lists_of, threads)
