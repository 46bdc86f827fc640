"""The benchmarks' inputs. Real data comes from $MSTKNN_DATA, or else ../shared/data."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from measuring import threads
from mstknn._support.progress import Monitor
from mstknn.engine.budget import Budget
from mstknn.engine.graph.job import GraphJob
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import GraphSettings, Pairs
from mstknn.io.expression.rows import as_rows
from mstknn.study.loading import read_study

DATA = Path(
    os.environ.get("MSTKNN_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data"
)
AD17 = DATA / "alzheimer/ad17.tsv"
SIGNED_PEARSON, DEFAULT_DISTANCE = GraphSettings(metric="pearson", signed=True), GraphSettings()


@dataclass(frozen=True)
class Workload:
    """A base matrix, the operators that expand it, and a distance."""

    base: np.ndarray
    ops: str | None
    settings: GraphSettings

    def nodes(self) -> Nodes:
        return Nodes(as_rows(self.base), ops=tuple(Pairs(ops=self.ops).ops or ()))

    def live_values(self) -> np.ndarray:
        """What a peer must be given: every live node, as floats."""
        nodes = self.nodes()
        ids = np.arange(nodes.size, dtype=np.int32)
        return nodes.values(ids[nodes.live(ids, threads())], threads())

    def graph(self, thread_count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """From the base matrix to lists in node order, as knn_graph would with the pairs added."""
        job = GraphJob(
            self.nodes(),
            self.settings,
            device="cpu",
            threads=thread_count,
            budget=Budget(None),
            monitor=Monitor(visible=False),
            in_memory=True,
        )
        return job.build_in_memory()

    def flags(self) -> list[str]:
        signed = ["--signed"] if self.settings.signed else []
        return [
            "--ops",
            self.ops or "none",
            "--metric",
            self.settings.metric,
            *signed,
            "--device",
            "cpu",
        ]


@cache
def table(name: str | Path) -> pd.DataFrame:
    return read_study(DATA / name).expression


def headline(name: str) -> Workload:
    """R, A or D: 1,372 Alzheimer's probes on 17 samples."""
    ops, settings = {
        "R": ("ratio", SIGNED_PEARSON),
        "A": ("all", SIGNED_PEARSON),
        "D": ("all", DEFAULT_DISTANCE),
    }[name]
    return Workload(table(AD17).to_numpy(), ops, settings)


def probes(name: str, count: int, seed: int = 0, samples: int | None = None) -> np.ndarray:
    """Complete rows of a study, drawn at random, on all its samples or the first few."""
    return table(name).dropna().sample(count, random_state=seed).to_numpy()[:, :samples]


def alzheimer_probes(count: int) -> pd.DataFrame:
    """Random probes of the whole array, on the 17 samples of the headline workloads."""
    return table("alzheimer/GSE1297.tsv.gz")[table(AD17).columns].sample(count, random_state=0)
