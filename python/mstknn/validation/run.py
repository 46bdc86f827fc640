"""`validate`: measures and tests chosen pairs in a second cohort, or hands modules on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, each_note_once, listing, note
from mstknn._support.settings import takes
from mstknn.engine.nodes.names import SYMBOLS
from mstknn.genes.lists import GeneList
from mstknn.modules.preservation import Preservation, holds_modules, preservation
from mstknn.screening.effects import effects, is_coded_against
from mstknn.screening.scorer import DIFFERENCE, PRODUCT, RATIO, SUM, Pairs, gains
from mstknn.screening.statistic import PermutationTest, Statistic
from mstknn.selection.select import feature_set
from mstknn.stats import statistics
from mstknn.stats.statistics import LEVEL, TIE, benjamini_hochberg
from mstknn.study.covariates import confounding
from mstknn.study.loading import load_study
from mstknn.study.study import Study
from mstknn.validation.matching import RowFinder, read_pairs
from mstknn.validation.result import Validation
from mstknn.validation.settings import ValidateSettings

SIGNATURE_SECONDS = 10  # For the solver, which would otherwise take most of a validation's time.
_RECIPE = ["left_row", "right_row", "op_code"]  # The code is a place in OPERATORS, or -1 for a row.


@takes(ValidateSettings)
def validate(settings: ValidateSettings) -> Validation | Preservation:
    """Test pairs or modules that were found elsewhere in this cohort.

    Returns
    -------
    Validation or Preservation
        For pairs, or for modules.

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=40, samples=80)
    >>> inputs = study.expression, study.samples.assign(cohort=["old", "new"] * 40)
    >>> hits = mstknn.screen(*inputs, markers="severity", where="cohort=old")
    >>> found = mstknn.markers.validate(hits, *inputs, marker="severity", where="cohort=new")
    >>> found.table["confirmed"][:3].tolist()
    [True, True, True]
    """
    is_modules = holds_modules(settings.pairs)
    if settings.permutations is None:
        settings = replace(settings, permutations=1000 if is_modules else 10_000)
    loading = replace(settings, marker=None, markers=settings.marker or settings.markers)
    with each_note_once():
        if is_modules:
            for name in "of", "best", "reverse":
                if getattr(settings, name) != getattr(ValidateSettings, name):
                    raise InputError(f"`{name}` is for pairs, and not for modules. Leave it out.")
            return preservation(settings.pairs, load_study(loading, keep_incomplete=True), settings)
        if sum(map(bool, (loading.markers, settings.label, settings.survival))) != 1:
            raise InputError("Give one of `marker`, `survival`, or `label` with its `case`.")
        return _validate_pairs(load_study(loading), settings)


def _validate_pairs(study: Study, settings: ValidateSettings) -> Validation:
    if len(study.outcomes) > 1:
        raise InputError(f"Give `marker` just one of {listing(study.outcomes, 10)}.")
    outcome = study.outcome
    wanted = "survival" if settings.survival else settings.marker or outcome.name
    offered, origins = read_pairs(settings.pairs, settings.of, wanted)
    if is_coded_against(outcome, offered["direction"].to_numpy(), offered["rho"].to_numpy()):
        note("The first study coded these classes the other way round, so rho_first is turned.")
        offered = offered.assign(rho=-offered["rho"])
    study = study.chosen_by(_choosers(origins), "pairs")
    statistic, finder = Statistic.of(study, outcome.name), RowFinder(study, origins)

    scaled, offered = _on_their_scale(study, _matched(offered, study, finder), origins)
    chosen, absent = _first_measurable(offered, scaled, statistic, settings.best)
    study.finder.note_renamed()
    recipes = chosen[_RECIPE].to_numpy(int)
    study.note_repeated(recipes[:, :2].ravel())
    pairs, local = _rows_of(scaled, recipes)
    values = pairs.values_of(local)
    table = pd.DataFrame({"name": chosen["name"], "measured_as": _names(study, recipes)})
    table["rho_first"], table["rho"] = chosen["rho"], statistic.rho(values)

    withheld, cannot_succeed = study.why_circular(outcome.name), None
    p, p_gain = np.full((2, len(table)), np.nan)
    if settings.permutations and not withheld:
        [shuffles] = study.design.shuffles([outcome.values], settings.permutations, settings.seed)
        test = PermutationTest(
            statistic, shuffles, statistic.inflation(Pairs(values, ()), shuffles)
        )
        p, p_gain = _p_values(test, pairs, local)
        cannot_succeed = test.why_powerless() if test.least_p > LEVEL else None
    agreement = table["rho"] * np.sign(table["rho_first"]) * (-1 if settings.reverse else 1)
    table = table.join(_judged(p, p_gain, agreement))
    table = table.assign(**effects(pairs, local, values, statistic.ranks(values), statistic))
    part_rho = np.where(recipes[:, 2:] < 0, np.nan, statistic.rho(pairs.rows)[local[:, :2]])
    table["rho_left"], table["rho_right"] = part_rho.T

    signature = None
    if settings.signature and outcome.classes:
        signature, rows = _signature(study, settings.progress)
        if rows is not None:
            table["left_in_signature"] = finder.has_gene(recipes[:, 0].tolist(), rows)
            table["right_in_signature"] = finder.has_gene(recipes[:, 1].tolist(), rows)

    strength = agreement.fillna(table["rho"].abs())
    order = np.lexsort((-strength, ~table["beats_parts"].fillna(False).to_numpy(bool)))
    table = table.iloc[order].reset_index(drop=True)
    return Validation(
        pairs=table,
        values=pd.DataFrame(values[order], pd.Index(table["name"]), pd.Index(study.sample_ids)),
        outcome=outcome,
        absent=absent,
        withheld=withheld,
        cannot_succeed=cannot_succeed,
        cautions=confounding(study, settings),
        independent=study.why_circular() is None,
        signature=signature,
        left_out=study.left_out,
        settings=settings.recorded(),
    )


def _choosers(origins: list[GeneList]) -> dict[str, list[str]]:
    """The samples behind any of the lists. Each marker of a screen may have had its own."""
    record: dict[str, list[str]] = {}
    for origin in origins:
        for name, texts in origin.choosers().items():
            record[name] = list(dict.fromkeys([*record.get(name, ()), *texts]))
    return record


def _matched(offered: pd.DataFrame, study: Study, finder: RowFinder) -> pd.DataFrame:
    """With each pair's recipe in this cohort, or -1 throughout if the cohort lacks a part."""
    parts = offered[["name", "left", "op", "right"]].to_numpy()
    recipes = np.array([finder.recipe(*pair) or (-1, -1, -1) for pair in parts])
    if (recipes < 0).all():
        lacking = [name for name, row in finder.sought.items() if row is None]
        text = f"None of the pairs can be measured: {study.source} lacks {listing(lacking)}."
        if len(lacking) == len(finder.sought) and study.annotation is None:
            text += (
                f" Its rows have names such as {listing(study.names, 3)}. If those are another "
                "platform's probes, give `annotation` to both steps."
            )
        raise InputError(text)
    return offered.assign(**dict(zip(_RECIPE, recipes.T, strict=True)))


def _on_their_scale(
    study: Study, offered: pd.DataFrame, origins: list[GeneList]
) -> tuple[Study, pd.DataFrame]:
    """The study and the recipes that measure what the first study did.

    A difference of logs may even have the other sign than that of the values. A ratio orders the
    samples as the difference of its logs does, whatever their base.
    """
    codes, first_scale = offered["op_code"], next((origin.scale for origin in origins), None)
    if codes.isin([SUM, DIFFERENCE]).any():
        if first_scale == "logs":
            study = study.logs()
        elif first_scale == "linear":
            study = study.linear("A sum or difference of linear values")
    if study.scale.is_log:
        return study, offered.assign(op_code=codes.replace({RATIO: DIFFERENCE, PRODUCT: SUM}))
    if len(ratios := offered[codes == RATIO]):  # This only refuses values that cannot be divided.
        divided = study.only_rows(np.unique(ratios[_RECIPE[:2]]))
        divided.for_operators(["ratio"], may_choose_ops=False)
    return study, offered


def _first_measurable(
    offered: pd.DataFrame, study: Study, statistic: Statistic, count: int
) -> tuple[pd.DataFrame, list[str]]:
    """The first `count` pairs that vary here, and the names of those that were passed over."""
    places: dict[tuple[int, ...], int] = {}
    absent, repeats = [], 0
    for place, (name, left, right, code) in enumerate(offered[["name", *_RECIPE]].to_numpy()):
        recipe = min(left, right), max(left, right), code
        if recipe in places:  # One measurement is not counted twice.
            repeats += 1
        elif left >= 0 and _varies(study, statistic, np.array([[left, right, code]])):
            places[recipe] = place
        else:
            absent.append(name)
        if len(places) == count:
            break
    if not places:
        raise InputError(f"None of the pairs varies in {study.source}, with finite values.")
    if repeats:
        note(f"Left out {counted(repeats, 'pair')} with the same rows here as another.")
    return offered.iloc[list(places.values())].reset_index(drop=True), absent


def _varies(study: Study, statistic: Statistic, recipes: np.ndarray) -> bool:
    pairs, local = _rows_of(study, recipes)
    return bool(np.isfinite(statistic.rho(pairs.values_of(local))).all())


def _rows_of(study: Study, recipes: np.ndarray) -> tuple[Pairs, np.ndarray]:
    """Just the rows that some recipes use, and the recipes in their numbering."""
    used = np.unique(recipes[:, :2])
    local = np.c_[used.searchsorted(recipes[:, :2]), recipes[:, 2]]
    return Pairs.of(study.only_rows(used), ()), local


def _names(study: Study, recipes: np.ndarray) -> list[str]:
    names = study.names
    return [names[a] if op < 0 else f"{names[a]}{SYMBOLS[op]}{names[b]}" for a, b, op in recipes]


def _p_values(test: PermutationTest, pairs: Pairs, recipes: np.ndarray) -> list[np.ndarray]:
    """Each pair's two-sided p against its own shuffles, and that of its gain."""
    values = pairs.values_of(recipes)
    p_gain = np.where(recipes[:, 2] < 0, np.nan, 0)
    # As in a screen, a pair must gain over all samples and also within blocks.
    for statistic in test.statistic, test.statistic.within_blocks():
        parts = np.nan_to_num(np.abs(statistic.rho(pairs.rows)))[recipes[:, :2]]
        strengths = np.abs(statistic.scorer(Pairs(values, ())).signed(np.arange(len(values))))
        share = gains(strengths, parts.max(axis=1)) / strengths.clip(TIE)
        p_gain = np.maximum(p_gain, _each_p(replace(test, statistic=statistic), values, share))
    return [_each_p(test, values, 1), p_gain]


def _each_p(test: PermutationTest, values: np.ndarray, share: np.ndarray | int) -> np.ndarray:
    """For each row of values, the chance that a shuffle reaches that share of its |rho|."""
    statistic = test.statistic
    shuffled = statistics.residuals(test.shuffled(), statistic.basis)
    ranks = statistics.residuals(statistic.ranks(values), statistic.basis)
    nulls = (np.nan_to_num(np.abs(statistics.cosines(shuffled, row))) for row in ranks)
    needed = test.to_reach(share * np.abs(statistic.rho(values)))
    return np.array(list(map(statistics.permutation_p, needed, nulls)))


def _judged(p: np.ndarray, p_gain: np.ndarray, agreement: pd.Series) -> pd.DataFrame:
    """The columns of the tests. `agreement` is positive where the direction is as before."""
    table = pd.DataFrame({"p": p, "q": _corrected(p)})
    table["same_direction"] = (agreement > 0).astype("boolean").mask(agreement.isna())
    is_confirmed = table["same_direction"].fillna(True) & (table["q"] <= LEVEL)
    table["confirmed"] = is_confirmed.mask(np.isnan(p))
    table["p_gain"], table["q_gain"] = p_gain, _corrected(p_gain)
    table["beats_parts"] = (is_confirmed & (table["q_gain"] <= LEVEL)).mask(np.isnan(p_gain))
    return table


def _corrected(p: np.ndarray) -> np.ndarray:
    q = p.copy()
    if (is_tested := ~np.isnan(p)).any():
        q[is_tested] = benjamini_hochberg(p[is_tested])
    return q


def _signature(study: Study, progress: bool) -> tuple[str, list[int] | None]:
    """The signature in words and its rows, chosen on the very samples that test the pairs."""
    try:
        passed, _, steps = feature_set(study.varying(), None, SIGNATURE_SECONDS, progress)
    except InputError as error:
        return f"This cohort has no signature. {error}", None
    chosen = pd.Index(passed["id"][passed["selected"]])
    text = f"This cohort's own signature holds {len(chosen):,} of its {len(study.ids):,} rows"
    if steps["gap"].any():
        text += f", as the best found in {SIGNATURE_SECONDS} s"
    return f"{text}.", pd.Index(study.ids).get_indexer(chosen).tolist()
