"""`select`: from a two-class study to its feature-set signature."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from mstknn._analysis.cohort import Cohort, read_cohort
from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn._support.options import checked_seed, positive_int, positive_number
from mstknn._support.output import check_output, explaining_full_disk, publishing
from mstknn._support.paths import FilePath
from mstknn._support.progress import Monitor
from mstknn.io.settings import CohortSettings
from mstknn.io.text.lists import feature_list_text
from mstknn.markers.selection.filtering import best_cuts
from mstknn.markers.selection.pairs import Pairs
from mstknn.stats.statistics import permutation_p, permutations

MAX_SAMPLES = 2_000
_SHUFFLED_CELLS = 10**8  # About a second. It buys from 20 to 100 shuffles.


@dataclass(frozen=True)
class Selection:
    """A feature-set signature, and how well it separates the samples that chose it."""

    passed: pd.DataFrame  # The rows that pass the filter, best first; `selected` marks the set.
    alpha: int
    beta: int
    steps: pd.DataFrame  # For k, beta and coverage: the value, its proven bound, and the gap.
    passed_by_chance: np.ndarray  # How many rows pass under each shuffle of the classes.
    sample_ids: list[str]
    other_choosers: list[str]  # The samples that chose the `features` that it was taken from.
    study: str  # The numbers of features, cases and controls, in words.
    settings: dict[str, Any]

    @property
    def features(self) -> pd.DataFrame:
        """The signature, best first."""
        return self.passed[self.passed["selected"]].drop(columns="selected").reset_index(drop=True)

    @property
    def k(self) -> int:
        return int(self.passed["selected"].sum())

    @property
    def p(self) -> float:
        """The chance that as many rows pass the filter with shuffled classes."""
        return float(permutation_p(np.array(len(self.passed)), self.passed_by_chance))

    @property
    def optimal(self) -> bool:
        """Whether the solver proved, in time, that no set is better."""
        return not self.steps["gap"].any()

    def write(self, out: FilePath, force: bool = False, inputs: Sequence[object] = ()) -> None:
        """As a list for `--features`, which records the samples that chose it."""
        choosers = list(dict.fromkeys([*self.sample_ids, *self.other_choosers]))
        text = feature_list_text(list(self.features["id"]), choosers)
        path = check_output(out, force, inputs)
        with explaining_full_disk("Free some space."), publishing(path, force) as partial:
            partial.write_text(text, encoding="utf-8", newline="")


def select(
    expression: Any,
    samples: Any = None,
    *,
    label: str | None = None,
    case: object = None,
    alpha: int | None = None,
    time_limit: float = 60,
    seed: int = 0,
    out: FilePath | None = None,
    force: bool = False,
    progress: bool = True,
    **input_options: Any,
) -> Selection:
    """The fewest rows of which `alpha` tell each case from each control. See docs/select.md.

    `alpha` is by default the largest that can be had. After `time_limit` seconds in the solver,
    the best set so far is returned. `input_options` are those of `mstknn.io.load`.
    """
    settings = {
        "label": label,
        "case": case,
        "alpha": (alpha := positive_int("--alpha", alpha)),
        "time_limit": (time_limit := positive_number("--time-limit", time_limit)),
        "seed": checked_seed(seed),
    }
    inputs = [expression, samples, input_options.get("annotation"), input_options.get("features")]
    if out is not None:
        check_output(out, force, inputs)
    cohort = read_cohort(
        CohortSettings(expression, samples, label=label, case=case, **input_options),
        expects_logs=False,
    )
    if (count := len(cohort.is_case)) > MAX_SAMPLES:
        raise InputError(
            f"select weighs every pair of samples, and takes at most {MAX_SAMPLES:,} samples; "
            f"{cohort.source} has {count:,}. Keep fewer with --where."
        )
    passed, high, by_chance = _filter(cohort, seed)
    pairs = Pairs(high, cohort.is_case)
    needed = _needs(pairs, alpha, cohort)

    from mstknn.markers.selection.covering import best_set  # SciPy's solvers load slowly.

    with Monitor(progress).stage("select") as update:
        counts, steps = best_set(pairs, needed, time_limit, update)
    passed["selected"] = passed.index.isin(pairs.members(counts))
    selection = Selection(
        passed=passed,
        alpha=int(needed.max()),
        beta=steps[1].value,
        steps=pd.DataFrame([asdict(step) | {"gap": step.gap} for step in steps]),
        passed_by_chance=by_chance,
        sample_ids=cohort.sample_ids,
        other_choosers=cohort.chosen_with or [],
        study=cohort.describe(),
        settings=settings,
    )
    if out is not None:
        selection.write(out, force, inputs)
    return selection


def _filter(cohort: Cohort, seed: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The rows that pass, best first; their binary values; how many pass with shuffled classes."""
    is_case = cohort.is_case
    shuffles = min(max(_SHUFFLED_CELLS // cohort.X.size, 20), 100)
    shuffled = is_case[permutations(len(is_case), shuffles, np.random.default_rng(seed))]
    cuts = best_cuts(cohort.X, is_case, shuffled)
    kept = np.flatnonzero(cuts.accepted)
    if not len(kept):
        raise InputError(
            f"No row of {cohort.source} tells the classes apart well enough to pass the filter "
            f"({cohort.describe()}), so there is no signature. Check --label and --case."
        )
    kept = kept[np.argsort(-cuts.gain[kept], kind="stable")]
    high = cuts.high[:, kept]
    up = high[is_case].mean(axis=0) > high[~is_case].mean(axis=0)
    table = {
        "id": [cohort.ids[row] for row in kept],
        "name": [cohort.names[row] for row in kept],
        "gain": cuts.gain[kept],
        "cut": cuts.midpoint[kept],
        "higher_in": [cohort.classes[side] for side in up.tolist()],
    }
    return pd.DataFrame(table), high, cuts.accepted_by_chance


def _needs(pairs: Pairs, alpha: int | None, cohort: Cohort) -> np.ndarray:
    """How often each pair must be covered: alpha if from two classes, unless nothing covers it."""
    cover = pairs.cover(pairs.available)
    separable = pairs.between & (cover > 0)
    if len(alike := np.flatnonzero(pairs.between & ~separable)):
        ids = cohort.sample_ids
        names = [f"{ids[pairs.first[pair]]} and {ids[pairs.second[pair]]}" for pair in alike[:3]]
        note(
            f"No row that passes the filter tells apart {counted(len(alike), 'pair')} of a case "
            f"and a control, such as {listing(names)}. Alpha holds for the other pairs."
        )
    largest = int(cover[separable].min())
    if alpha is not None and alpha > largest:
        raise InputError(
            f"--alpha can be at most {largest:,}: some case and control differ in no more rows."
        )
    return np.where(separable, alpha or largest, 0)
