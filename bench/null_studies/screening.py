"""The studies of screen and report."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import mstknn
from mstknn.io.expression.rows import as_rows
from mstknn.screening.effects import cohort_effects
from mstknn.screening.hits import Ranked
from mstknn.screening.job import ScreenJob
from mstknn.screening.scorer import Pairs
from mstknn.screening.settings import Screening
from mstknn.screening.statistic import Statistic
from mstknn.study.outcome import Outcome
from null_studies.shared import QUIET, ROWS, SHUFFLES, TIMED, Rng, Study, demo

LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sex": np.sign,
    "age": lambda age: age,
    "a skewed covariate": np.exp,
    "a U-shaped effect": np.square,
}
KINDS = ("a number", "two classes", "survival")


def study_of(logs: np.ndarray, markers: Any, role: str | None = None, held: Any = None) -> Any:
    """Made directly, since loading would take longer than the screen.

    `markers` are rows of values, or a table of times and events. `held` is the design's column.
    """
    ids = [f"s{place}" for place in range(logs.shape[1])]
    settings: dict[str, Any] = {"scale": "linear"}
    survival = None
    if isinstance(markers, pd.DataFrame):
        survival = markers.set_axis(ids)
        markers = [Outcome.of_survival("y0", survival).values]
        settings["survival"] = {"marker": "y0", "time": "time", "event": "event"}
    if role:
        settings["design"] = {role: ["held"] if role == "adjust" else "held"}
    return mstknn.Study(
        as_rows(np.exp(logs)),
        pd.DataFrame({"held": held}, ids),
        sample_ids=ids,
        markers=pd.DataFrame({f"y{place}": y for place, y in enumerate(markers)}, ids, dtype=float),
        survival=survival,
        settings=settings,
    )


def screened(study: Any, rng: Rng, statistic: str = "rank", max_hits: int = 1) -> list[Ranked]:
    options: dict[str, Any] = {"permutations": SHUFFLES, "seed": int(rng.integers(1 << 30))}
    options |= {"max_hits": max_hits, "statistic": statistic}
    job = ScreenJob(study, ("ratio",), Screening(folds=0, device="cpu", **options | QUIET))
    return list(job.run(job.searches()))


def finds(study: Any, rng: Rng, statistic: str = "rank") -> bool:
    ends = screened(study, rng, statistic)
    return any(end.significance and end.significance.significant for end in ends)


def outcome_of(kind: str, latent: np.ndarray, rng: Rng) -> Any:
    if kind == "survival":
        time, censored = rng.exponential([np.exp(-2 * latent), np.full(len(latent), 3)])
        return pd.DataFrame({"time": np.minimum(time, censored), "event": 1 * (time < censored)})
    return [latent > np.median(latent) if kind == "two classes" else latent]


def several_markers(count: int, rng: Rng, planted: bool) -> bool:
    logs, markers = rng.normal(size=(ROWS, 24)), rng.normal(size=(count, 24))
    logs[0] += 1.2 * planted * markers[0]
    return finds(study_of(logs, markers), rng)


def confounded(link: str, samples: int, kind: str, rng: Rng, planted: bool) -> bool:
    """The covariate drives every row and the marker."""
    age, signal = rng.normal(size=(2, samples))
    cause = LINKS[link](age)
    logs = rng.normal(size=(ROWS, 1)) * cause + rng.normal(size=(ROWS, samples))
    logs[0] += planted * signal * 7 / samples**0.5
    held = age if link == "a U-shaped effect" else cause
    return finds(study_of(logs, outcome_of(kind, 1.5 * cause + signal, rng), "adjust", held), rng)


def repeated(is_paired: bool, rng: Rng, planted: bool) -> bool:
    """Twelve subjects who differ more than their samples do. Unpaired, they have one to four."""
    subjects = np.arange(12).repeat(2 if is_paired else [1, 2, 3, 4] * 3)
    marker = np.arange(24) % 2 if is_paired else rng.normal(size=12)[subjects]
    logs = rng.normal(size=(ROWS, 12))[:, subjects] + rng.normal(0, 0.5, (ROWS, len(subjects)))
    logs[0] += planted * marker * (1.2 if is_paired else 2.5)
    return finds(study_of(logs, [marker], "subject", subjects), rng)


def unequal_spread(cases: int, spread: float, rng: Rng, planted: bool) -> bool:
    """Beside 40 controls, in the cases every row varies that many times more."""
    is_case = np.arange(cases + 40) < cases
    logs = rng.normal(size=(ROWS, len(is_case))) * np.where(is_case, spread, 1)
    logs[0] += planted * is_case * 6 * np.sqrt(spread**2 / cases + 1 / 40)
    return finds(study_of(logs, [is_case]), rng)


def small(adjusted: str | None, rng: Rng, planted: bool) -> bool:
    """Twelve samples, with rows of unequal spread and heavy tails."""
    marker = np.arange(12) % 2
    held = marker + rng.normal(size=12) if adjusted == "age" else np.arange(12) // 6
    logs = rng.lognormal(-1, 0.5, (ROWS, 1)) * rng.standard_t(4, (ROWS, 12))
    if adjusted:
        logs += rng.normal(size=(ROWS, 1)) * held
    logs[0] += 2 * planted * marker
    return finds(study_of(logs, [marker], adjusted and "adjust", held), rng, "linear")


def in_cohorts(kind: str, samples: int, effects: list[float], rng: Rng) -> Any:
    """Three cohorts, with their own level and spread of each row, and level of the marker.

    The marker follows the first row, by each cohort's effect.
    """
    cohorts = np.arange(3).repeat(np.array([1, 2, 3]) * samples // 6)
    spread, level = rng.lognormal(0, 0.5, (ROWS, 3)), rng.normal(size=(ROWS, 3))
    noise = rng.normal(size=(ROWS, samples))
    latent = 0.25 * cohorts + np.array(effects)[cohorts] * noise[0]
    if kind != "survival":
        latent += 0.5 * rng.normal(size=samples)
    logs = level[:, cohorts] + spread[:, cohorts] * noise
    return study_of(logs, outcome_of(kind, latent, rng), "cohort", cohorts)


def cohorts(kind: str, rng: Rng, planted: bool) -> bool:
    return finds(in_cohorts(kind, 60, [0.4 * planted] * 3, rng), rng)


def heterogeneity(kind: str, rng: Rng, planted: bool) -> bool:
    """A row has the same effect in all cohorts or, if planted, none in the largest."""
    study = in_cohorts(kind, 180, [0.35, 0.35, 0 if planted else 0.35], rng)
    statistic, names = Statistic.of(study, "y0"), study.design.cohort_names
    _, spreads = cohort_effects(Pairs.of(study, ()), np.array([[0, 0, -1]]), statistic, names)
    return bool(spreads["p_heterogeneity"][0] <= 0.05)


def gain(kind: str, role: str | None, rng: Rng, planted: bool, statistic: str = "rank") -> bool:
    """The marker follows one row or, if planted, a ratio of two that share most of their spread.

    The other rows share three factors, and all differ between the groups of the design.
    """
    samples = 60 if statistic == "rank" else 20
    groups = np.arange(samples) // {"subject": 3, "paired": 2}.get(role or "", samples // 6)
    spread = rng.lognormal(-0.3, 0.5, (ROWS, 1))
    logs = 0.4 * rng.normal(size=(ROWS, 3)) @ rng.normal(size=(3, samples))
    logs[0] = 0  # Or two rows that go with it could truly beat their parts.
    logs += spread * rng.normal(size=(ROWS, samples))
    if role == "subject":
        logs = logs[:, groups * 3] + 0.3 * logs
    if planted:
        common = (2 if statistic == "rank" else 5) * rng.normal(size=samples)
        logs[:2] += common[groups * 3] if role == "subject" else common
    driver = logs[0] - planted * logs[1]
    latent = driver / driver.std() + rng.choice([0.3, 1]) * rng.normal(size=samples)
    if role == "subject":
        latent = latent[groups * 3]
    elif role is not None:
        logs += rng.normal(size=(ROWS, samples))[:, groups]
    marker = outcome_of(kind, latent, rng)
    if role == "paired":
        marker, role = [latent > latent[np.arange(samples) ^ 1]], "subject"
    held = groups.astype(str) if role == "adjust" else groups
    (found,) = screened(study_of(logs, marker, role, held), rng, statistic, max_hits=50)
    return bool(len(found.beating))


def gain_over_zeros(rng: Rng, planted: bool) -> bool:
    """Two classes follow a row that is mostly at its floor, whose ties any other row breaks."""
    logs = rng.normal(size=(ROWS, 300))
    logs[0] = (5 * logs[0] - 4).clip(0)
    latent = logs[0] + rng.normal(size=300) + 0.5 * planted * (logs[1] - logs[2])
    (found,) = screened(study_of(logs, [latent > 1]), rng)
    return bool(len(found.beating))


def leads(rng: Rng, planted: bool) -> bool:
    """Whether a second marker has any q of 0.05 or less, beside one that most rows follow."""
    markers = rng.normal(size=(2, 40))
    logs = rng.normal(size=(ROWS, 1)) * markers[0] + rng.normal(size=(ROWS, 40))
    logs[:4] += 0.8 * planted * markers[1]
    return bool(screened(study_of(logs, markers), rng, max_hits=1000)[1].q.min() <= 0.05)


def screen(options: dict[str, Any], rng: Rng, planted: bool) -> bool:
    listing: dict[str, Any] = {"min_hits": 1, "max_hits": 1, "folds": 0, "permutations": SHUFFLES}
    hits = mstknn.screen(*demo(rng, planted), **options | listing | QUIET)
    return bool(hits["significant"].any())


def report(rng: Rng, planted: bool) -> bool:
    """Anything among modules, rows and pairs. One module has r = 0.5 with the marker."""
    inputs = demo(rng, planted, genes=80, pairs=0, link=0.5)
    with mstknn.cluster(*inputs, markers="severity", ops="ratio", **QUIET) as run:
        found = mstknn.markers.analyse(run, permutations=SHUFFLES, max_hits=1, **QUIET)
    assert found.modules is not None
    return bool(found.modules.links.table["significant"].any() or found.hits["significant"].any())


STUDIES: dict[str, tuple[int, Study]] = {
    "screen, one marker": (2000, partial(several_markers, 1)),
    "screen, three markers": (2000, partial(several_markers, 3)),
    **{
        f"screen, adjusted for {link}, {n} samples": (2000, partial(confounded, link, n, KINDS[0]))
        for link in LINKS
        for n in (16, 80)
    },
    "screen, two classes": (1000, partial(screen, {"markers": "group"})),
    **{
        f"screen, two classes, adjusted for {link}, {n} samples": (
            2000,
            partial(confounded, link, n, KINDS[1]),
        )
        for link in list(LINKS)[1:]
        for n in (16, 80)
    },
    **{
        f"screen, {cases} cases with {spread} times the spread of 40 controls": (
            1000,
            partial(unequal_spread, cases, spread),
        )
        for cases in (8, 20)
        for spread in (1, 1.5, 2)
    },
    "screen, three classes": (4000, partial(screen, {"markers": "third"})),
    "screen, survival": (1000, partial(screen, TIMED)),
    "screen, q of a marker beside a strong one": (1000, leads),
    "screen, repeated samples": (1000, partial(repeated, False)),
    "screen, paired samples": (1000, partial(repeated, True)),
    "screen, linear, 12 samples": (1000, partial(small, None)),
    "screen, linear, 12 samples in two batches": (1000, partial(small, "batch")),
    "screen, linear, 12 samples adjusted for age": (1000, partial(small, "age")),
    **{f"screen, cohorts, {kind}": (1000, partial(cohorts, kind)) for kind in KINDS},
    **{f"screen, heterogeneity, {kind}": (1000, partial(heterogeneity, kind)) for kind in KINDS},
    **{f"screen, gains, {kind}": (500, partial(gain, kind, None)) for kind in KINDS},
    **{
        f"screen, gains, {design}": (500, partial(gain, KINDS[0], role))
        for role, design in {
            "adjust": "adjusted",
            "block": "in blocks",
            "cohort": "in cohorts",
            "subject": "repeated samples",
            "paired": "paired samples",
        }.items()
    },
    "screen, gains, a row of mostly zeros": (500, gain_over_zeros),
    "screen, gains, linear": (500, partial(gain, KINDS[0], None, statistic="linear")),
    "report, modules and pairs together": (400, report),
}
