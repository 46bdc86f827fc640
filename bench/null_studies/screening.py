"""The studies of screen and report."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import mstknn
from mstknn._support.progress import Monitor
from mstknn.engine.graph.backends import choose_screener
from mstknn.screening.nodes import Pairs
from mstknn.screening.outcome import Outcome
from mstknn.screening.passes import Passes
from mstknn.screening.testing import Question, answers
from null_studies.shared import QUIET, ROWS, SHUFFLES, TIMED, Rng, Study, demo

LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sex": np.sign,
    "age": lambda age: age,
    "a skewed covariate": np.exp,
    "a U-shaped effect": np.square,
}


def screened(values: np.ndarray, markers: np.ndarray, held: pd.DataFrame) -> bool:
    """Whether any ratio is significant, from the screen's passes: loading would take longer."""
    pairs, passes = Pairs(np.exp(values), ("ratio",)), Passes(choose_screener("cpu", 1, 1))
    classes = ["control", "case"] if len(np.unique(markers)) == 2 else None
    outcomes = [Outcome("y", y, held, held.to_numpy(float).T, None, classes) for y in markers]
    asked = [Question(o, passes.rank(pairs, o, 1, lambda _: None), lambda: pairs) for o in outcomes]
    return any(own.significant for own in answers(asked, SHUFFLES, 0, passes, Monitor(False)))


def several_markers(count: int, rng: Rng, planted: bool) -> bool:
    values, markers = rng.normal(size=(ROWS, 24)), rng.normal(size=(count, 24))
    values[0] += 1.2 * planted * markers[0]
    return screened(values, markers, pd.DataFrame(index=range(24)))


def confounded(link: str, samples: int, rng: Rng, planted: bool, split: bool = False) -> bool:
    """The covariate drives every row and the marker, which `split` cuts into two classes."""
    age, own = rng.normal(size=(2, samples))
    cause = LINKS[link](age)
    values = rng.normal(size=(ROWS, 1)) * cause + rng.normal(size=(ROWS, samples))
    values[0] += planted * own * 7 / samples**0.5
    held = pd.DataFrame({"held": age if link == "a U-shaped effect" else cause})
    marker = 1.5 * cause + own
    return screened(values, (1.0 * (marker > np.median(marker)) if split else marker)[None], held)


def screen(options: dict[str, Any], rng: Rng, planted: bool) -> bool:
    listing: dict[str, Any] = {"min_hits": 1, "max_hits": 1, "folds": 0, "permutations": SHUFFLES}
    return bool(
        mstknn.screen(*demo(rng, planted), **options | listing | QUIET)["significant"].any()
    )


def report(what: str, rng: Rng, planted: bool) -> bool:
    """A weak, broad signal: one of twelve modules has r = 0.5 with the marker."""
    inputs = demo(rng, planted, genes=150, pairs=0, link=0.5)
    with mstknn.cluster(*inputs, markers="severity", **QUIET) as run:
        modules = mstknn.markers.analyse(run, permutations=SHUFFLES, **QUIET).modules
    assert modules is not None
    if what == "modules":
        return bool(modules.links.table["significant"].any())
    options: dict[str, Any] = {
        "markers": "severity",
        "min_hits": 1,
        "max_hits": 1,
        "permutations": SHUFFLES,
    }
    return bool(mstknn.screen(*inputs, **options | QUIET)["significant"].any())


STUDIES: dict[str, tuple[int, Study]] = {
    "screen, one marker": (2000, partial(several_markers, 1)),
    "screen, three markers": (2000, partial(several_markers, 3)),
    **{
        f"screen, adjusted for {link}, {samples} samples": (
            2000,
            partial(confounded, link, samples),
        )
        for link in LINKS
        for samples in (16, 80)
    },
    "screen, two classes": (1000, partial(screen, {"markers": "group"})),
    **{
        f"screen, two classes, adjusted for {link}, {samples} samples": (
            2000,
            partial(confounded, link, samples, split=True),
        )
        for link in list(LINKS)[1:]
        for samples in (16, 80)
    },
    "screen, three classes": (4000, partial(screen, {"markers": "third"})),
    "screen, survival": (1000, partial(screen, TIMED)),
    "report, modules": (400, partial(report, "modules")),
    "report, pairs of the same studies": (400, partial(report, "pairs")),
}
