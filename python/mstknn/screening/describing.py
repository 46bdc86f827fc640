"""From a search that has ended to a marker's result and its ranked list."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mstknn.genes.lists import GeneList
from mstknn.io import GeneSets
from mstknn.screening.effects import cohort_effects
from mstknn.screening.hits import Ranked, SharedSets
from mstknn.screening.result import STRONG_LINK, Accuracy, Drawn, MarkerResult
from mstknn.screening.settings import Screening
from mstknn.stats.statistics import LEVEL, auc, centred_ranks
from mstknn.study.covariates import associations, coding, confounders
from mstknn.study.markers import condition_column
from mstknn.study.study import Study

_VOTERS = 5
_SAME_TIMES = 0.8  # A column with this |rho| to survival is another endpoint, and no cause.
_LINK_COLUMNS = ["marker", "column", "samples", "rho", "coding", "marker_coding"]


def describe(
    ranked: Ranked,
    settings: Screening,
    gene_sets: Sequence[GeneSets],
    links: Sequence[dict] | None = None,
) -> tuple[pd.DataFrame, MarkerResult]:
    """The hits, indexed by their ids, and the rest.

    `links` stands in for the marker's `associations`, if the sample table is not at hand.
    """
    study, statistic, test = ranked.study, ranked.statistic, ranked.significance
    listed = max(settings.min_hits, test.significant + test.leads if test else 0)
    strongest, distinct = ranked.scan.best.ids[:listed], ranked.distinct()
    best_row = ranked.best_row
    # These are listed however many stronger hits there are.
    findings = ranked.beating
    if ranked.p(np.array([best_row]))[0] <= LEVEL:
        findings = np.append(findings, best_row)
    ids = np.r_[strongest, ranked.in_order(np.setdiff1d(findings, strongest))]
    leading = findings[0] if len(findings) else distinct[0]

    described = np.asarray(pd.unique(np.r_[ids, distinct, best_row]))
    recipes = ranked.pairs.numbering.recipes(described)
    table, by_cohort = ranked.table(described), None
    if statistic.cohorts is not None:
        names = study.design.cohort_names
        by_cohort, heterogeneity = cohort_effects(ranked.pairs, recipes, statistic, names)
        by_cohort = table[["name", "marker"]].join(by_cohort)
        table = table.join(heterogeneity)
    sets = SharedSets(gene_sets, study) if gene_sets else None
    if sets is not None:
        table["gene_sets"] = sets.column(recipes)
    table.index = pd.Index(described)

    marker_coding = coding(study.settings.get("classes", {}).get(ranked.name))
    if study.survival is not None:
        marker_coding = "high = an early event"
    associated = _associations(study, ranked.name, marker_coding, links)
    result = MarkerResult(
        outcome=statistic.outcome,
        coding=marker_coding,
        source_columns=_source_columns(study, ranked.name),
        time_name=study.settings["survival"]["time"] if study.survival is not None else "",
        sample_ids=study.sample_ids,
        nodes=ranked.scan.best.live_nodes,
        has_pairs=bool(ranked.ops),
        is_linear=statistic.is_linear,
        test=test,
        why_untested=ranked.why_untested,
        best_gene=table.loc[best_row].to_dict(),
        leading=table.loc[leading].to_dict(),
        distinct=table.loc[distinct],
        drawn=_drawn(ranked, leading),
        by_cohort=by_cohort,
        accuracy=_accuracy(ranked) if ranked.splits else None,
        associations=associated,
        confounders=_confounders(study, associated),
        gene_scores=ranked.gene_scores(),
        genes=_gene_list(ranked, ids),
        sharing_by_chance=sets.share_by_chance(settings.seed) if sets else None,
    )
    return table.loc[ids], result


def _drawn(ranked: Ranked, node: int) -> list[Drawn]:
    """With cohorts, the values are percentiles within each."""
    left, right, op = ranked.pairs.numbering.recipes(np.array([node]))[0]
    ids, statistic = np.array([node, left, right] if op >= 0 else [node]), ranked.statistic
    values = ranked.pairs.values(ids)
    rho = statistic.rho(values).tolist()
    if statistic.cohorts is not None:
        values = np.ceil(50 + 50 * statistic.ranks(values))
    return list(map(Drawn, ranked.names.of(ids), rho, values))


def _accuracy(ranked: Ranked) -> Accuracy:
    """The screen was repeated on each training set, and its best nodes that share no row vote.

    A node votes by which side a sample lies on of the midpoint between the classes' medians.
    """
    statistic, is_case = ranked.statistic, ranked.statistic.outcome.is_case
    votes = np.zeros((2, len(is_case)))
    for (train, held_out), ranking in zip(ranked.splits, ranked.scan.folds, strict=True):
        values = ranked.pairs.values_of(_disjoint(ranked.pairs.numbering.recipes(ranking.ids)))
        if statistic.cohorts is not None:
            values = statistic.ranks(values)
        known, cases = values[:, train], is_case[train]
        midpoints = (np.median(known[:, cases], axis=1) + np.median(known[:, ~cases], axis=1)) / 2
        signs = np.sign(auc(centred_ranks(known), cases) - 0.5)
        sides = signs[:, None] * np.nan_to_num(np.sign(values[:, held_out] - midpoints[:, None]))
        votes[:, held_out] = sides[:1].sum(axis=0), sides.sum(axis=0)
    right = (1 + np.sign(votes) * np.where(is_case, 1, -1)) / 2  # An undecided vote counts half.
    balanced = (right[:, is_case].mean(axis=1) + right[:, ~is_case].mean(axis=1)) / 2
    return Accuracy(len(ranked.splits), *balanced.tolist())


def _disjoint(recipes: np.ndarray) -> np.ndarray:
    chosen, used = list[int](), set[int]()
    for place, rows in enumerate(recipes[:, :2].tolist()):
        if len(chosen) < _VOTERS and used.isdisjoint(rows):
            chosen.append(place)
            used.update(rows)
    return recipes[chosen]


def _source_columns(study: Study, marker: str) -> set[str]:
    """The columns of the sample table that a marker was made from."""
    timed = study.settings.get("survival") or {}
    if marker == timed.get("marker"):
        return {marker, timed["time"], timed["event"]}
    if marker in study.origin.profiles:
        return {marker, *map(condition_column, study.settings.get("jsd", ()))}
    return {marker, marker.partition("=")[0]}


def _associations(
    study: Study, marker: str, marker_coding: str, links: Sequence[dict] | None
) -> pd.DataFrame:
    """How a marker goes with the columns that it was not made from."""
    classes, sources = study.settings.get("classes", {}), _source_columns(study, marker)
    if links is None:
        links = associations(study.markers[marker], study.samples)
    rows = [
        link | {"coding": coding(classes.get(link["column"])) or link["coding"]}
        for link in links
        if sources.isdisjoint([link["column"], link["column"].partition("=")[0]])
    ]
    table = pd.DataFrame(rows, columns=_LINK_COLUMNS)
    return table.assign(marker=marker, marker_coding=marker_coding)


def _confounders(study: Study, links: pd.DataFrame) -> pd.DataFrame:
    """The links to columns that go strongly with the marker, or with both it and many rows."""
    sizes = links["rho"].abs()
    is_suspect = sizes >= STRONG_LINK
    if len(study.sample_ids) > 40 or len(study.design.regressors):  # Or no weaker link can count.
        is_suspect |= links["column"].isin(confounders(study))
    if study.survival is not None:
        is_suspect &= sizes < _SAME_TIMES
    return links.assign(rho=sizes)[is_suspect]


def _gene_list(ranked: Ranked, ids: np.ndarray) -> GeneList:
    study, name, test = ranked.study, ranked.name, ranked.significance
    measured = study.feature_ids or list(map(str, study.input_rows()))
    rows = pd.unique(ranked.pairs.numbering.recipes(ids)[:, :2].ravel())
    if test is None:
        cautions = [f"The hits of {name} were not tested against chance."]
    elif test.why_powerless:
        cautions = [f"The hits of {name} are only a ranking, since their test could not succeed."]
    elif not test.significant:
        cautions = [f"No hit of {name} is significant."]
    elif test.significant < len(ids):
        passed = f"{test.significant:,} of the {len(ids):,}"
        cautions = [f"Only {passed} hits of {name} passed their test."]
    else:
        cautions = []
    genes = study.gene_list(f"the hits of {name}", [measured[row] for row in rows], cautions)
    scale = "logs" if study.scale.is_log else "linear"
    return replace(genes, measured=measured, marker=name, scale=scale)
