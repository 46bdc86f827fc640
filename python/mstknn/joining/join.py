"""`join`: each cohort is loaded as a study of its own, and then genes and scales are matched."""

import math
import re
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.folders import check_folder, replacing
from mstknn._support.messages import InputError, counted, listing, mention
from mstknn._support.options import split_names
from mstknn._support.paths import FilePath, source_file
from mstknn._support.resources import require_memory
from mstknn._support.settings import takes
from mstknn._support.text import printable, spreadsheet_text
from mstknn.genes.matching import Feature
from mstknn.io.expression.matrix import check_distinct, given_id
from mstknn.io.expression.naming import RowNames
from mstknn.io.expression.rows import as_rows
from mstknn.io.knowledge.annotation import Annotation, read_annotation
from mstknn.io.text.cells import folded, to_number
from mstknn.io.text.rows import meets
from mstknn.io.text.tables import Table
from mstknn.joining.settings import JoinSettings
from mstknn.study.cleaning import Opened, open_input
from mstknn.study.design import JOINED, JOINED_DEPTH
from mstknn.study.loading import load_study
from mstknn.study.markers import MIN_SAMPLES
from mstknn.study.origin import FINGERPRINTS
from mstknn.study.scale import Scale, is_centred, judge_scale
from mstknn.study.settings import LoadSettings
from mstknn.study.study import Study

_TO_LOG2 = np.array([scale.to_log2 for scale in (Scale.LOG2, Scale.LN, Scale.LOG10)])
_GAPS = "with missing values"
_COPIES = 4  # Of the values, in memory at once.


@dataclass(frozen=True, eq=False, kw_only=True)
class JoinedStudy(Study):
    """Cohorts as one study in log2, which any analysis takes.

    `samples` has a column `cohort`, which analyses allow for unasked if `joined_by` is there too.
    Counts of uneven depth add `joined_depth`. A test is refused if that follows its outcome.

    Attributes
    ----------
    cohorts
        For each cohort: its `samples` and `rows`, the `scale` that it was taken to have, the
        `factor` for logs whose base is unknown, and the `shift` that was added to its logs.
    lost
        The `cohort`, `id` and `reason` of each row that is not in the joined matrix.

    Examples
    --------
    >>> cohorts = [mstknn.datasets.demo(seed=seed) for seed in (1, 2)]
    >>> joined = mstknn.join(cohorts, names="early,late", prefix=True)
    >>> joined.cohorts["samples"].tolist()
    [40, 40]
    """

    cohorts: pd.DataFrame
    lost: pd.DataFrame

    def summary(self) -> str:
        """What was joined, and what was lost."""
        genes, samples = self.expression.shape
        lines = [f"Joined {samples:,} samples on the {counted(genes, 'gene')} that all measure."]
        for name, cohort in self.cohorts.iterrows():
            reasons = self.lost["reason"][self.lost["cohort"] == name].value_counts()
            lost = listing((f"{count:,} {reason}" for reason, count in reasons.items()), 9)
            scale = Scale(cohort["scale"]).spoken
            if cohort["factor"] != 1:
                scale += f", multiplied by {cohort['factor']:.2f} to vary as the others do"
            lines.append(
                f"{name}: {counted(cohort['samples'], 'sample')}, taken as {scale}, shifted by "
                f"{cohort['shift']:+.2f}. Lost of its {counted(cohort['rows'], 'row')}: {lost}."
            )
        if _GAPS in set(self.lost["reason"]):
            lines.append('`missing="impute"` keeps the rows that have only some gaps.')
        is_known = self.samples.notna().groupby(self.samples["cohort"]).any()
        if len(partial := is_known.columns[is_known.any() & ~is_known.all()]):
            lines.append(f"Only some cohorts have these columns: {listing(partial, 10)}.")
        if not all(Scale(scale).has_base for scale in self.cohorts["scale"]):
            lines.append("Fold changes need every base of logs. To have them, join with `scale`.")
            options = '`ops="difference"`'
        else:
            options = '`scale="log2"`'
        lines.append(f"Analyse with {options}. Samples will be compared only within their cohort.")
        return "\n".join(map(printable, lines))

    def write(self, folder: FilePath, force: bool = False) -> None:
        """Write expression.tsv, samples.tsv and lost.tsv. `force` replaces an earlier result."""
        with replacing(folder, force) as partial:
            values = self.expression.rename(index=_cell, columns=_cell).round(6)
            values.to_csv(partial / "expression.tsv", sep="\t")
            for name, table in ("samples", self.samples.reset_index()), ("lost", self.lost):
                cells = table.astype(object).map(_cell, na_action="ignore").rename(columns=_cell)
                cells.to_csv(partial / f"{name}.tsv", sep="\t", index=False)


@takes(JoinSettings)
def join(settings: JoinSettings) -> JoinedStudy:
    """Join cohorts into one study, with the genes that all of them measure, on one scale.

    A sample that occurs twice, under one id or by its values, is refused.

    Returns
    -------
    JoinedStudy
        With `expression`, `samples`, `cohorts`, `lost`, `summary()` and `write(folder)`.

    Examples
    --------
    >>> early, late = (mstknn.datasets.demo(seed=seed) for seed in (1, 2))
    >>> joined = mstknn.join([early, late], names="early,late", prefix=True)
    >>> joined.samples["cohort"].value_counts().to_dict()
    {'early': 40, 'late': 40}
    """
    if settings.out is not None:
        check_folder(settings.out, settings.WRITES, settings.force, settings.files())
    opened, samples = _on_chosen_samples(_opened(settings), settings)
    needed = 8 * _COPIES * sum(math.prod(cohort.matrix.rows.shape) for cohort in opened.values())
    require_memory(needed, "Joining", "Keep fewer samples with `where`.")
    scales = _for_each(split_names(settings.scale), len(opened), "scale", may_share=True)
    chains = _for_each(settings.transform, len(opened), "transform", may_share=True)
    cleaning: dict[str, Any] = {"missing": settings.missing, "pseudocount": settings.pseudocount}
    studies = {
        name: load_study(LoadSettings(cohort, scale=scale, transform=chain, **cleaning))
        for (name, cohort), scale, chain in zip(opened.items(), scales, chains, strict=True)
    }
    rows, lost = _shared_genes(studies, opened)
    logs = {}
    for name, study in studies.items():
        shared = study.logs().only_rows(list(rows[name]))
        logs[name] = pd.DataFrame(shared.X.T, rows.index, study.sample_ids)
    if not settings.independent:
        _refuse_recurring(logs)
    values, cohorts = _to_one_scale(logs, {name: _scale(s) for name, s in studies.items()})
    cohorts.insert(0, "samples", [len(study.sample_ids) for study in studies.values()])
    cohorts.insert(1, "rows", [cohort.matrix.rows.shape[0] for cohort in opened.values()])
    if depths := [pd.Series(s.origin.depths) for s in studies.values() if s.origin.depths]:
        samples = samples.assign(**{JOINED_DEPTH: pd.concat([d / d.mean() for d in depths])})
    joined = JoinedStudy(values, samples.assign(**{JOINED: "mstknn"}), cohorts=cohorts, lost=lost)
    if settings.out is not None:
        joined.write(settings.out, settings.force)
    return joined


def _scale(study: Study) -> Scale:
    """Counts stay counts, though they are linear values once their depth is evened out."""
    given = study.settings["scale"] or study.settings.get("judged_scale")
    return Scale.COUNTS if given == Scale.COUNTS else study.scale


def _as_list(given: Any) -> list[Any]:
    """The values of an option that may be repeated, with None for the word none."""
    items = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [None if isinstance(x, str | Path) and str(x) == "none" else x for x in items]


def _for_each(given: Any, count: int, option: str, may_share: bool = False) -> list[Any]:
    items = _as_list(given)
    if not items or (may_share and len(items) == 1):
        return (items or [None]) * count
    if len(items) != count:
        raise InputError(
            f"There are {count} matrices, and {len(items)} of `{option}`. Give one for each "
            "matrix, in the same order, or none in its place."
        )
    return items


def _opened(settings: JoinSettings) -> dict[str, Opened]:
    """Each cohort by its name, with the annotation that is its own."""
    matrices = _as_list(settings.expressions)
    if (count := len(matrices)) < 2:
        raise InputError("Give two or more matrices to join; in Python, as a list.")
    stems = [(source_file(matrix) or Path("cohort")).name.partition(".")[0] for matrix in matrices]
    stems = [re.sub(r"(?i)(?<=.)[_-](expr\w*|counts|matrix|series_matrix)$", "", s) for s in stems]
    if len(set(stems)) < count:
        stems = [f"cohort{number}" for number in range(1, count + 1)]
    stated = _for_each(split_names(settings.names), count, "names")
    names = [name or stem for name, stem in zip(stated, stems, strict=True)]
    if len(set(map(folded, names))) < count:
        raise InputError(f"Two cohorts have one name ({listing(names)}). Give other `names`.")

    annotations = [None if a is None else read_annotation(a) for a in _as_list(settings.annotation)]
    cohorts = {}
    for place, table in enumerate(_for_each(settings.samples, count, "samples")):
        cohort = open_input(LoadSettings(matrices[place], table))
        if cohort.names.ids is None:
            raise InputError(f"The rows of {names[place]} have no ids. Name them by their genes.")
        if JOINED in cohort.table.cells:
            raise InputError(
                f"{names[place]} was joined before, and its own cohorts would be mixed up. Join "
                "all the original matrices at once."
            )
        fitting = annotations[place : place + 1]
        if len(annotations) != count:
            fitting = [a for a in annotations if a and _translates(a, cohort.names.given)]
        if len(fitting) > 1:
            raise InputError(
                f"Several annotations fit the ids of {names[place]}. Give one `annotation` for "
                "each matrix, in the same order, or none in its place."
            )
        if any(fitting):
            cohort = replace(cohort, names=RowNames(cohort.matrix, fitting[0]))
        cohorts[names[place]] = cohort
    return cohorts


def _translates(annotation: Annotation, ids: list[str]) -> bool:
    """Whether it gives many of these ids a symbol other than themselves."""
    symbols = annotation.genes_in(annotation.rows_of(ids), "symbol")
    count = sum(bool(genes) and folded(genes[0]) != folded(id_) for id_, genes in symbols.items())
    return 4 * count > min(len(ids), len(annotation.table))


def _on_chosen_samples(
    cohorts: dict[str, Opened], settings: JoinSettings
) -> tuple[dict[str, Opened], pd.DataFrame]:
    """The cohorts on the samples that meet `where`, and one table of those samples."""
    tables, spellings = [], {"cohort": "former_cohort", "sample": "former_sample"}
    for name, cohort in cohorts.items():
        cells = cohort.table.cells.rename(columns=lambda c: spellings.setdefault(folded(c), c))
        cells = cells.loc[:, ~cells.columns.duplicated()]
        cells.insert(0, "cohort", name)
        tables.append(cells.add_prefix(f"{name}_", axis=0) if settings.prefix else cells)
    samples = pd.concat(tables).rename_axis("sample")
    is_kept = np.ones(len(samples), bool)
    for condition in settings.where:
        is_kept &= meets(Table(samples.reset_index(), "the cohorts"), condition, noun="sample")
    kept = samples[is_kept]
    if not settings.prefix and len(again := kept[kept.index.map(folded).duplicated()]):
        later = ",".join(again["cohort"] + "_" + again.index)
        raise InputError(
            f"Sample ids occur twice ({listing(again.index)}). "
            "If the samples are different, give `prefix=True`. If they are the same, also leave "
            f"the later ones out by {mention('where', f'sample!={later}')}."
        )
    check_distinct(list(kept.index), "the cohorts")

    chosen = {}
    for name, cohort in cohorts.items():
        places = np.flatnonzero(is_kept[samples["cohort"] == name]).tolist()
        ids = kept.index[kept["cohort"] == name]
        if len(ids) < MIN_SAMPLES:
            raise InputError(f"Only {len(ids)} samples of {name} are left. Join without it.")
        table = Table(pd.DataFrame(index=ids.rename(None)), name)
        chosen[name] = replace(cohort, matrix=cohort.matrix.only(places, list(ids)), table=table)
    return chosen, kept


def _shared_genes(
    studies: dict[str, Study], opened: dict[str, Opened]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For each gene that all cohorts measure, its row in each; and why the other rows are lost.

    The first cohort with an annotation, or else the first, names the genes.
    """
    first = next(iter([s for s in studies.values() if s.annotation] or studies.values()))
    genes: dict[str, Feature] = {}
    for row in np.argsort(-first.levels, kind="stable"):  # A gene's brightest row stands for it.
        feature = first.finder.features[row]
        for gene in [*feature.symbols, *feature.entrez][:1] if first.annotation else [feature.id]:
            genes.setdefault(given_id(gene), feature)
    wanted = dict(sorted(genes.items()))
    found = {name: study.find_rows(list(wanted.values())) for name, study in studies.items()}
    rows = pd.DataFrame(found, pd.Index(list(wanted), name="gene"), dtype=float)
    for name, study in studies.items():  # A probe for two genes stands only for the first.
        is_finite = np.isfinite(study.X).all(axis=0)
        rows[name] = rows[name].where(rows[name].isin(np.flatnonzero(is_finite)))
        rows[name] = rows[name].mask(rows[name].duplicated())
    shared = rows.dropna().astype(int)
    if len(shared) < max(2, 0.05 * min(len(study.ids) for study in studies.values())):
        ids = "; ".join(f"{name} has {listing(study.names, 2)}" for name, study in studies.items())
        raise InputError(
            f"The cohorts share too few genes ({len(shared)}): {ids}. Give an `annotation` "
            "for each that does not name its rows by their genes."
        )

    lost = []
    for name, study in studies.items():
        features, kept = study.finder.features, set(shared[name])
        kept_genes = {_gene(features[row]) for row in kept}
        reasons = dict.fromkeys(opened[name].names.ids or (), _GAPS)
        for row, feature in enumerate(features):
            if row in kept:
                del reasons[feature.id]
            elif study.annotation and not (feature.symbols or feature.entrez):
                reasons[feature.id] = "with no gene"
            elif _gene(feature) in kept_genes:
                reasons[feature.id] = "for a gene that has another row"
            else:
                reasons[feature.id] = "for a gene that another cohort lacks"
        lost += [(name, *entry) for entry in reasons.items()]
    return shared, pd.DataFrame(lost, columns=["cohort", "id", "reason"])


def _gene(feature: Feature) -> str:
    return (*feature.symbols, *feature.entrez, given_id(feature.id))[0]


def _refuse_recurring(logs: dict[str, pd.DataFrame]) -> None:
    """Refuse exact copies, and samples that an earlier cohort holds by their fingerprints."""
    twins, firsts = dict[str, str](), dict[bytes, str]()
    for values in logs.values():
        for id_, column in values.items():
            if (first := firsts.setdefault(column.to_numpy().tobytes(), str(id_))) != id_:
                twins[str(id_)] = first
    while True:  # Without the first twins, others may show. The remedy must name them all.
        rest = (values.loc[:, ~values.columns.isin(twins)] for values in logs.values())
        studies = [
            load_study(LoadSettings(Study(values), scale="log2"))
            for values in rest
            if values.shape[1] >= MIN_SAMPLES
        ]
        count = len(twins)
        for earlier, later in combinations(studies, 2):
            twins |= later.recurring(earlier.choosers()[FINGERPRINTS])
        if len(twins) == count:
            break
    if twins:
        pairs = listing((f"{later} as {earlier}" for later, earlier in twins.items()), 3)
        raise InputError(
            f"By their values, samples occur twice ({pairs}), so a finding would seem to replicate "
            f"in them. Leave out the {len(twins):,} later ones by "
            f"{mention('where', 'sample!=' + ','.join(twins))}, or give `independent=True` if they "
            "are only alike."
        )


def _to_one_scale(
    logs: dict[str, pd.DataFrame], scales: dict[str, Scale]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The joined logs, with one base and one median, and what was done to each cohort for that.

    Logs to an unknown base get the base under which their genes vary most nearly as much as
    those of the other cohorts do. If no base is known, the widest logs are the measure.
    """
    spreads = {name: values.std(axis=1).mean() for name, values in logs.items()}
    known = [spreads[name] for name in logs if scales[name].has_base]
    usual = np.median(known) if known else max(spreads.values())
    factors = pd.Series(1.0, list(logs))
    for name in logs:
        if not scales[name].has_base and spreads[name] and usual:
            factors[name] = _TO_LOG2[np.abs(np.log(_TO_LOG2 * spreads[name] / usual)).argmin()]
    medians = factors * [np.median(values) for values in logs.values()]
    centred = pd.concat([logs[name] * factors[name] - medians[name] for name in logs], axis=1)

    # Later verbs judge the scale anew. They take centred values for logs to an unknown base,
    # whereas platforms whose genes have different levels can look linear together.
    level = medians.max()
    has_ratios = any(is_centred(values.to_numpy()) for values in logs.values())
    is_guessed = len(known) < len(logs)
    if has_ratios or is_guessed or not judge_scale(as_rows(centred.to_numpy() + level)).is_log:
        level = 0.0
    changes = {"scale": scales, "factor": factors, "shift": level - medians}
    return centred + level, pd.DataFrame(changes, list(logs))


def _cell(value: object) -> str:
    """Text that no spreadsheet runs. Numbers, and classes such as + and -, stay as they are."""
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    is_harmless = not re.search(r"\w", text) or to_number(text) is not None
    return text if is_harmless else spreadsheet_text(text)
