"""`select`: from a two-class study to its feature-set signature."""

from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, listing, note
from mstknn._support.output import FileKind, Target
from mstknn._support.progress import Monitor
from mstknn._support.settings import takes
from mstknn._support.text import format_table
from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.io.text.lists import CHOSEN_WITH, recorded_texts
from mstknn.pages.figures import BLUE, GREY, Axes, panels
from mstknn.pages.page import (
    Caution,
    Column,
    Figure,
    Finding,
    Part,
    Report,
    Section,
    Table,
    gene_files,
)
from mstknn.pages.result import Result
from mstknn.pages.verdict import verdict
from mstknn.selection.covering import Pairs, best_cuts, best_set, count_accepted
from mstknn.selection.settings import SelectSettings
from mstknn.stats.statistics import LEVEL, permutation_p
from mstknn.study.covariates import confounding
from mstknn.study.loading import load_study
from mstknn.study.study import Study

MAX_SAMPLES = 2_000
_SHUFFLED_CELLS = 10**8  # About a second. It buys from 20 to 100 shuffles.
_PRINTED_ROWS = 10
_LIST = FileKind("a list that mstknn wrote", lambda path: bool(recorded_texts(path, CHOSEN_WITH)))
_COLUMNS = {
    "name": Column("Row"),
    "gain": Column("Information", "What the row's best cut tells about the class, in bits."),
    "cut": Column("Cut", "The value that parts high from low."),
    "higher_in": Column("Higher in", "The class that is more often above the cut."),
}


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
        How many rows pass under each shuffle of the classes. It is empty if nothing was tested.
    withheld, cannot_succeed : str or None
        Why there is no `p`, or why it cannot be significant, if so.
    cautions : list of str
        Which other columns could explain a finding.
    study : str
        The numbers of rows, cases and controls, in words.
    left_out : dict
        The ids of the samples that were not used, by the reason.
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
    withheld: str | None
    cannot_succeed: str | None
    cautions: list[str]
    study: str
    left_out: dict[str, list[str]]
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
        """The chance that as many rows pass the filter with shuffled classes, or NaN."""
        if self.withheld:
            return np.nan
        return float(permutation_p(np.array(len(self.passed)), self.passed_by_chance))

    @property
    def optimal(self) -> bool:
        """Whether the solver proved, in time, that no set is better."""
        return not self.steps["gap"].any()

    def gene_lists(self) -> list[GeneList]:
        """The signature, with what it was chosen from."""
        return [self.genes]

    def findings(self) -> list[Finding]:
        """The signature's size and margins, and how it compares with chance."""
        filtered = f"{counted(len(self.passed), 'feature')} passed"
        if len(chance := self.passed_by_chance):
            filtered += (
                f"; in {len(chance)} shuffles of the classes a median of {np.median(chance):,.0f} "
                f"did, and at most {chance.max():,} (p = {self.p:.2g})"
            )
        gaps = "; ".join(
            f"{step['goal']} {step['value']:,}, bound {step['bound']:,}, "
            f"gap {100 * step['gap']:.2g}%"
            for step in self.steps.to_dict("records")
            if step["gap"]
        )
        solver = f"stopped short of proof, with a valid set: {gaps}" if gaps else "optimal, gap 0"
        return [
            verdict(
                self.p <= LEVEL,
                found="More rows tell the classes apart than chance explains.",
                nothing="Shuffled classes often do as well, so this signature may be chance.",
                why_untested=self.withheld,
                why_powerless=self.cannot_succeed,
                best=f"The signature has k = {counted(self.k, 'feature')}.",
            ),
            *map(Caution, self.cautions),
            f"At least alpha = {self.alpha:,} of its features differ between a case and a control, "
            f"and beta = {self.beta:,} agree between two samples of one class.",
            f"Input: {self.study}.",
            f"Filter: {filtered}.",
            f"Solver: {solver}.",
        ]

    def summary(self) -> str:
        """The findings and the best few rows, as the command prints them."""
        best = self.features.head(_PRINTED_ROWS).drop(columns="id")
        best["gain"] = best["gain"].map("{:.3f}".format)
        best["cut"] = best["cut"].map("{:.5g}".format)
        return f"{super().summary()}\n\nThe most informative, in bits\n{format_table(best)}"

    def report(self) -> Report:
        """The findings with their table and figure."""
        caption = "How many rows pass the filter with the real classes, and with shuffled ones."
        if self.withheld:
            caption = "What each row that passes the filter tells about the classes."
        parts: list[Part] = [
            Figure("selection", panels(self._draw), caption, main=True),
            Table("selection", self.features, "The signature, best first.", _COLUMNS),
            *gene_files([self.genes]),
        ]
        title, sections = "The rows that tell the classes apart", [Section("The signature", parts)]
        report = Report.of(title, self.findings(), sections, self.settings, self.left_out)
        command = self.settings.command("signature.txt")  # It writes a list, and no folder.
        return replace(report, commands=[command] if command else [])

    def _draw(self, axes: Axes) -> None:
        if self.withheld:
            axes.hist(self.passed["gain"], color=BLUE)
            axes.set(xlabel="Information, in bits", ylabel="Rows")
            return
        most = max(len(self.passed), self.passed_by_chance.max())
        bins = np.linspace(0, most, min(most, 30) + 1).tolist()
        axes.hist(self.passed_by_chance, bins, color=GREY, label="Shuffled classes")
        axes.axvline(len(self.passed), color=BLUE, label="Real classes")
        axes.set(xlabel="Rows that pass the filter", ylabel="Shuffles")
        axes.legend()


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
    target = None
    if settings.out is not None:
        target = Target(settings.out, _LIST, settings.force, settings.files())
    study = load_study(settings).varying()
    passed, alpha, steps = feature_set(
        study, settings.alpha, settings.time_limit, settings.progress
    )

    withheld, cannot_succeed = study.why_circular(study.outcome.name), None
    passed_by_chance, doubts = np.empty(0, int), []
    if withheld:
        doubts.append(f"The selection was not tested: {withheld}.")
    else:
        passed_by_chance, cannot_succeed = _test_filter(study, settings.seed)
        if permutation_p(np.array(len(passed)), passed_by_chance) > LEVEL:
            doubts.append("Shuffled classes often do as well, so the selection may be chance.")
    selection = Selection(
        passed=passed,
        alpha=alpha,
        beta=int(steps["value"][1]),
        steps=steps,
        passed_by_chance=passed_by_chance,
        withheld=withheld,
        cannot_succeed=cannot_succeed,
        cautions=confounding(study, settings),
        study=study.describe(),
        left_out=study.left_out,
        genes=study.gene_list("the selection", passed["id"][passed["selected"]].tolist(), doubts),
        settings=settings.recorded(),
    )
    if target is not None:
        with target.writing() as partial:
            partial.write_text(selection.genes.text(), encoding="utf-8", newline="")
    return selection


def feature_set(
    study: Study, alpha: int | None, time_limit: float, progress: bool
) -> tuple[pd.DataFrame, int, pd.DataFrame]:
    """A Selection's `passed`, `alpha` and `steps`, for a study with no constant rows."""
    if (count := len(study.is_case)) > MAX_SAMPLES:
        raise InputError(
            f"select weighs every pair of samples, and takes at most {MAX_SAMPLES:,} samples; "
            f"{study.source} has {count:,}. Keep fewer with `where`."
        )
    passed, high = _filter(study)
    pairs = Pairs(high, study.is_case)
    needed = _needs(pairs, alpha, study.sample_ids)
    with Monitor(progress).stage("select") as update:
        counts, steps = best_set(pairs, needed, time_limit, update)
    passed["selected"] = passed.index.isin(pairs.members(counts))
    return passed, int(needed.max()), pd.DataFrame([asdict(s) | {"gap": s.gap} for s in steps])


def _filter(study: Study) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows that pass, best first, and their binary values."""
    is_case = study.is_case
    cuts = best_cuts(study.X, is_case)
    kept = np.flatnonzero(cuts.accepted)
    if not len(kept):
        raise InputError(
            f"No row of {study.source} tells the classes apart well enough to pass the filter "
            f"({study.describe()}), so there is no signature. Check `label` and `case`."
        )
    kept = kept[np.argsort(-cuts.gain[kept], kind="stable")]
    high = cuts.high[:, kept]
    up = high[is_case].mean(axis=0) > high[~is_case].mean(axis=0)
    table = {
        "id": [study.ids[row] for row in kept],
        "name": [study.names[row] for row in kept],
        "gain": cuts.gain[kept],
        "cut": cuts.midpoint[kept],
        "higher_in": [study.classes[side] for side in up.tolist()],
    }
    return pd.DataFrame(table), high


def _test_filter(study: Study, seed: int) -> tuple[np.ndarray, str | None]:
    """How many rows pass in each shuffle, and why no count could be significant if that is so."""
    count = min(max(_SHUFFLED_CELLS // study.X.size, 20), 100)
    [shuffles] = study.design.shuffles([study.outcome.values], count, seed)
    shuffled = study.is_case[shuffles.indices]
    agreeing = (shuffled == study.is_case).sum(axis=1)
    repeats = np.isin(agreeing, (0, len(study.is_case))).sum()  # Of the real split, either way.
    why_powerless = None
    if (least_p := (1 + repeats) / (1 + len(shuffled))) > LEVEL:
        why_powerless = f"the classes have so few shuffles that p is at least {least_p:.2g}"
    return count_accepted(study.X, shuffled), why_powerless


def _needs(pairs: Pairs, alpha: int | None, ids: list[str]) -> np.ndarray:
    """How often each pair must be covered: alpha if from two classes, unless nothing covers it."""
    cover = pairs.cover(pairs.available)
    separable = pairs.between & (cover > 0)
    if len(alike := np.flatnonzero(pairs.between & ~separable)):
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
