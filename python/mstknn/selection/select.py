"""`select`: from a two-class study to its feature-set signature."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn._support.output import check_output, explaining_full_disk, publishing
from mstknn._support.progress import Monitor
from mstknn._support.settings import takes
from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.pages.page import Caution, Report
from mstknn.pages.result import Result
from mstknn.selection.filtering import best_cuts
from mstknn.selection.pairs import Pairs
from mstknn.selection.settings import SelectSettings
from mstknn.stats.statistics import LEVEL, permutation_p, permutations
from mstknn.study.cohort import Cohort, read_cohort

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SAMPLES = 2_000
_SHUFFLED_CELLS = 10**8  # About a second. It buys from 20 to 100 shuffles.


@dataclass(frozen=True)
class Selection(Result, NamesGenes):
    """A feature-set signature, and how well it separates the samples that chose it.

    Attributes
    ----------
    passed : DataFrame
        The rows that pass the filter, best first. `selected` marks the signature's.
    alpha, beta : int
        How many of its rows cover each pair of samples from two classes, and from one.
    steps : DataFrame
        For k, beta and coverage: the value, its proven bound, and the gap.
    passed_by_chance : ndarray
        How many rows pass under each shuffle of the classes.
    study : str
        The numbers of rows, cases and controls, in words.
    genes
        The signature with the rows and samples that it was chosen from, for `enrich`.
    settings
        The options of the call.

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=40)
    >>> mstknn.markers.select(study.expression, study.samples, label="group", case="case").optimal
    True
    """

    passed: pd.DataFrame
    alpha: int
    beta: int
    steps: pd.DataFrame
    passed_by_chance: np.ndarray
    study: str
    genes: GeneList
    settings: SelectSettings

    @property
    def table(self) -> pd.DataFrame:
        """The same as `features`."""
        return self.features

    @property
    def features(self) -> pd.DataFrame:
        """The signature, best first."""
        return self.passed[self.passed["selected"]].drop(columns="selected").reset_index(drop=True)

    @property
    def k(self) -> int:
        """The size of the signature."""
        return int(self.passed["selected"].sum())

    @property
    def p(self) -> float:
        """The chance that as many rows pass the filter with shuffled classes."""
        return float(permutation_p(np.array(len(self.passed)), self.passed_by_chance))

    @property
    def optimal(self) -> bool:
        """Whether the solver proved, in time, that no set is better."""
        return not self.steps["gap"].any()

    def gene_lists(self) -> list[GeneList]:
        """The signature, with what it was chosen from."""
        return [self.genes]

    def findings(self) -> list[str | Caution]:
        """The signature's size and margins, and how it compares with chance."""
        from mstknn.selection.report import findings

        return list(findings(self))

    def summary(self) -> str:
        """The findings and the best few rows, as the command prints them."""
        from mstknn.selection.report import leading_rows

        return f"{super().summary()}\n\n{leading_rows(self)}"

    def report(self) -> Report:
        """The findings with their table and figure."""
        from mstknn.selection.report import selection_report

        return selection_report(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how many rows pass the filter, beside how many do with shuffled classes."""
        from mstknn.pages.figures import plotted
        from mstknn.selection.report import draw_chance

        return plotted(lambda axes: draw_chance(axes, self), ax)


@takes(SelectSettings)
def select(settings: SelectSettings) -> Selection:
    """The fewest rows of which `alpha` tell each case from each control.

    Returns
    -------
    Selection

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=40)
    >>> chosen = mstknn.markers.select(study.expression, study.samples, label="group", case="case")
    >>> list(chosen.features)
    ['id', 'name', 'gain', 'cut', 'higher_in']
    """
    out, force = settings.out, settings.force
    path = None if out is None else check_output(out, force, settings.files())
    cohort = read_cohort(settings, expects_logs=False)
    if (count := len(cohort.is_case)) > MAX_SAMPLES:
        raise InputError(
            f"select weighs every pair of samples, and takes at most {MAX_SAMPLES:,} samples; "
            f"{cohort.source} has {count:,}. Keep fewer with `where`."
        )
    passed, high, by_chance = _filter(cohort, settings.seed)
    pairs = Pairs(high, cohort.is_case)
    needed = _needs(pairs, settings.alpha, cohort)

    from mstknn.selection.covering import best_set  # SciPy's solvers load slowly.

    with Monitor(settings.progress).stage("select") as update:
        counts, steps = best_set(pairs, needed, settings.time_limit, update)
    passed["selected"] = passed.index.isin(pairs.members(counts))
    is_chance = permutation_p(np.array(len(passed)), by_chance) > LEVEL
    genes = GeneList(
        "the selection",
        passed["id"][passed["selected"]].tolist(),
        cohort.ids,
        cohort.annotation,
        ["Shuffled classes often do as well, so the selection may be chance."] * int(is_chance),
        list(dict.fromkeys([*cohort.sample_ids, *(cohort.chosen_with or ())])),
    )
    selection = Selection(
        passed=passed,
        alpha=int(needed.max()),
        beta=steps[1].value,
        steps=pd.DataFrame([asdict(step) | {"gap": step.gap} for step in steps]),
        passed_by_chance=by_chance,
        study=cohort.describe(),
        genes=genes,
        settings=settings.recorded(),
    )
    if path is not None:
        with explaining_full_disk("Free some space."), publishing(path, force) as partial:
            partial.write_text(genes.text(), encoding="utf-8", newline="")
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
            f"({cohort.describe()}), so there is no signature. Check `label` and `case`."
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
            f"`alpha` can be at most {largest:,}: some case and control differ in no more rows."
        )
    return np.where(separable, alpha or largest, 0)
