"""How often each verb calls noise significant, and how often it finds what was planted."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import mstknn
from measuring import Row, Selection, threads
from mstknn._support.progress import Monitor
from mstknn.engine.graph.backends import choose_screener
from mstknn.genes.lists import GeneList
from mstknn.markers.screening.nodes import Pairs
from mstknn.markers.screening.outcome import Outcome
from mstknn.markers.screening.passes import Passes
from mstknn.markers.screening.testing import Question, answers

ROWS, SHUFFLES = 40, 199
QUIET: dict[str, Any] = {"progress": False, "threads": 1}
CLASSES: dict[str, Any] = {"label": "class", "case": "case"}
Rng = np.random.Generator
Study = Callable[[Rng, bool], bool]  # Given whether to plant something, says if anything is found.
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


def demo(rng: Rng, planted: bool, **options: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    study = mstknn.datasets.demo(
        int(rng.integers(1 << 30)), **{"genes": ROWS, "pairs": 1} | options
    )
    samples = study.samples.assign(
        third=pd.qcut(study.samples["severity"], 3, [*"abc"]).astype(str)
    )
    shuffled = samples.set_axis(rng.permutation(samples.index))
    return study.expression, samples if planted else shuffled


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


def validate(rng: Rng, planted: bool) -> bool:
    names = [f"G{row:03}/G{row + 20:03}" for row in range(1, 21)]
    options = {"marker": "severity", "permutations": 999, "progress": False}
    found = mstknn.markers.validate(names, *demo(rng, planted), **options)  # type: ignore[arg-type]
    return bool(found.table["confirmed"].any())


def signature(options: dict[str, Any], rng: Rng, planted: bool) -> bool:
    inputs = demo(rng, planted)
    return mstknn.signatures.signature(*inputs, transform="log2", **options | QUIET).beats_chance


def select(rng: Rng, planted: bool) -> bool:
    options: dict[str, Any] = {**TWO, "progress": False}
    try:
        return mstknn.markers.select(*demo(rng, planted), **options).p <= 0.05
    except mstknn.InputError as error:
        if "pass the filter" not in str(error):
            raise
        return False


def integrate(rng: Rng, planted: bool) -> bool:
    """Whether two lists share more genes than chance explains."""
    genes = [f"g{number}" for number in range(2000)]
    lists = {
        name: GeneList(name, [*genes[: 5 * planted], *rng.choice(genes, 100, replace=False)], genes)
        for name in ("north", "south")
    }
    found = mstknn.enrichment.integrate(lists, {"set": genes[:50]}, progress=False)
    return bool((found.overlaps["p"] <= 0.05).any())


def enrich(rng: Rng, planted: bool) -> bool:
    genes = [f"g{number}" for number in range(2000)]
    sets = {f"set{n}": list(rng.choice(genes, 20 + n, replace=False)) for n in range(100)}
    chosen = [*rng.choice(genes, 100, replace=False), *sets["set0"][: 6 * planted]]
    return (
        len(mstknn.enrichment.enrich(chosen, sets, background=genes, progress=False).enriched) > 0
    )


def discriminant(rng: Rng, planted: bool) -> bool:
    rewired, seed = (1,) * planted, int(rng.integers(1 << 30))
    study, sets = mstknn.discriminant.example_study(rewired=rewired, seed=seed)
    options: dict[str, Any] = CLASSES | QUIET | {"gene_sets": sets, "method": "srda", "size": 50}
    found = mstknn.discriminant.discriminant(study, permutations=SHUFFLES, **options)
    return bool((found.table["adjusted_p"] <= 0.05).any())


def harsh_discriminant(controls: int, cases: int, rng: Rng, planted: bool) -> bool:
    """Five pathways with heavy tails, whose genes each have another level and spread in cases."""
    is_case = np.arange(controls + cases) >= controls
    shared = 1.5 * rng.standard_t(4, (5, 1, len(is_case)))
    shared[0] *= ~(is_case & planted)
    values = (shared + rng.standard_t(4, (5, 12, len(is_case)))).reshape(60, -1)
    values[:, is_case] *= rng.lognormal(0.4, 0.5, (60, 1))
    values[:, is_case] += rng.normal(size=(60, 1))
    samples = [f"S{number}" for number in range(len(is_case))]
    expression = pd.DataFrame(values, [f"G{number}" for number in range(60)], samples)
    classes = pd.DataFrame({"class": np.where(is_case, "case", "control")}, samples)
    sets = {f"P{number}": list(expression.index[12 * number :][:12]) for number in range(5)}
    options: dict[str, Any] = {"gene_sets": sets, "terms": list(sets), "signature": sets["P0"]}
    options |= CLASSES | QUIET
    found = mstknn.discriminant.discriminant(expression, classes, permutations=SHUFFLES, **options)
    return bool((found.table["adjusted_p"] <= 0.05).any())


def subnetworks(rng: Rng, planted: bool) -> bool:
    seed = int(rng.integers(1 << 30))
    study = mstknn.subnetworks.planted_study(genes=100, effect=0.6 * planted, seed=seed)
    options: dict[str, Any] = (
        CLASSES | QUIET | {"network": study.network, "max_markers": 3, "baselines": "none"}
    )
    found = mstknn.subnetworks.subnetworks(study.expression, study.samples, **options)
    return isinstance(found.findings()[0], str)


@cache
def example() -> Any:
    return mstknn.subpathways.example()


def subpathways(rng: Rng, planted: bool) -> bool:
    changes = example().contrasts["tumour"]
    changes = changes if planted else changes.set_axis(rng.permutation(changes.index))
    options = {"pathways": example().pathways, "seed": int(rng.integers(1 << 30))} | QUIET
    return len(mstknn.subpathways.subpathways(changes, permutations=999, **options).table) > 0


TWO, TIMED = {"label": "group", "case": "case"}, {"survival": "months,died"}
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
    "validate": (1000, validate),
    "signature, l1l2": (200, partial(signature, TWO)),
    "signature, pairs": (200, partial(signature, TWO | {"method": "pairs"})),
    "signature, pairs, three classes": (
        200,
        partial(signature, {"label": "third", "method": "pairs"}),
    ),
    "signature, pairs, survival": (200, partial(signature, TIMED | {"method": "pairs"})),
    "select": (1000, select),
    "enrich": (1000, enrich),
    "integrate, shared genes": (1000, integrate),
    "discriminant": (2000, discriminant),
    **{
        f"discriminant, outliers and unequal spread, {controls} against {cases}": (
            2000,
            partial(harsh_discriminant, controls, cases),
        )
        for controls, cases in ((30, 30), (5, 12))
    },
    "subnetworks": (200, subnetworks),
    "subpathways": (200, subpathways),
}


def finds(name: str, planted: bool, seed: int) -> bool:
    return STUDIES[name][1](np.random.default_rng([seed, planted]), planted)


def quietly() -> None:
    logging.disable()
    threadpool_limits(1)


def measure(selection: Selection) -> Iterator[Row]:
    with ProcessPoolExecutor(threads(), initializer=quietly) as pool:
        for name, (count, _) in STUDIES.items():
            if name in selection:
                false = pool.map(partial(finds, name, False), range(count), chunksize=20)
                true = pool.map(partial(finds, name, True), range(count // 4), chunksize=20)
                rates = (f"{np.mean(list(found)):.1%}" for found in (false, true))
                columns = "Verb", "Null studies", "False alarms", "Power"
                yield dict(zip(columns, (name, count, *rates), strict=True))
