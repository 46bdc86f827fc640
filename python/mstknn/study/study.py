"""The study that every verb takes."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, listing, note
from mstknn._support.resources import require_memory
from mstknn.genes.lists import GeneList
from mstknn.genes.matching import Feature, FeatureFinder, describe, genes_of
from mstknn.io.expression.matrix import given_id
from mstknn.io.expression.rows import ArrayRows, ChosenRows, MappedRows, Rows, per_row
from mstknn.io.knowledge.annotation import Annotation
from mstknn.io.text.lists import CHOSEN_WITH
from mstknn.stats import statistics
from mstknn.study import origin as origins
from mstknn.study.choice import top_rows
from mstknn.study.design import Design
from mstknn.study.origin import FINGERPRINTS, Choosers, Origin
from mstknn.study.outcome import Outcome
from mstknn.study.scale import (
    Scale,
    check_zeros,
    is_centred,
    judge_scale,
    lowest_values,
    sampled,
)
from mstknn.study.settings import transform_steps
from mstknn.study.transforms import UNDOING, Transform

_EXTREME = 1e50  # Beyond it and its inverse, products of values overflow or vanish.
_LOGS = '`scale="log2"`, `scale="log10"` or `scale="ln"`'
_COPIES = 4  # Of a matrix in memory: itself, and what folds and centring make of it.


@dataclass(frozen=True, eq=False)
class Study:
    """An expression matrix with what is known of its samples and features.

    Every analysis takes one in place of a file. `read_study` gives one as its files have it, and
    `mstknn.io.load` one that is cleaned, which alone has the attributes after `genes`.

    Attributes
    ----------
    expression
        Features by samples. As read, it is a DataFrame with NaN where a value is missing. Once
        loaded it is `rows`, which need not fit in memory.
    samples
        A row for each sample, indexed by its id.
    genes
        What the file says of each feature, indexed by its id. Loading leaves it empty.
    sample_ids
        The samples that are used, in the order of the matrix.
    feature_names, feature_ids
        Distinct names of the rows, with and without their symbols. None for an unnamed array.
    source_rows
        Where the rows stood in an unnamed array, if it lost any.
    feature_genes
        The symbols of each row, if there is an annotation.
    annotation
        What named the rows by their genes, if anything did.
    markers
        A column of numbers for each marker, never transformed. Survival is there as log-rank
        scores, which are high for an early event.
    survival
        The `time` and the `event` (1, or 0 if censored) of each sample, if survival was given.
    label
        The classes that `label` named, if it was given.
    source
        The file's name, or "the matrix".
    settings
        The options applied, fit for JSON. Under "classes" are the two that count as 0 and 1, by
        marker; under "survival", if given, are the names of its "marker", "time" and "event".
    origin
        Which other samples had a part in choosing the rows or in making a marker.
    left_out
        The ids of the samples that are not used, by the reason.
    whole
        The study before `features` or `top` chose among its rows, if they did.

    Examples
    --------
    >>> demo = mstknn.datasets.demo()
    >>> study = mstknn.Study(demo.expression, demo.samples)
    >>> loaded = mstknn.io.load(study, markers="severity", top=10)
    >>> loaded.rows.shape, loaded.markers.shape, str(loaded.scale)
    ((10, 40), (40, 1), 'linear')
    """

    expression: Any
    samples: pd.DataFrame = field(default_factory=pd.DataFrame)
    genes: pd.DataFrame = field(default_factory=pd.DataFrame)
    _: KW_ONLY
    feature_names: list[str] | None = None
    feature_ids: list[str] | None = None
    source_rows: np.ndarray | None = None
    feature_genes: list[tuple[str, ...]] | None = None
    annotation: Annotation | None = None
    markers: pd.DataFrame = field(default_factory=pd.DataFrame)
    survival: pd.DataFrame | None = None
    label: Outcome | None = None
    source: str = "the matrix"
    settings: dict[str, Any] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    whole: "Study | None" = None
    sample_ids: list[str] = field(default_factory=list)

    # Rows and samples

    @property
    def rows(self) -> Rows:
        """Features by samples: `rows.shape` is their number, and `rows.read(start, stop)` some."""
        if isinstance(self.expression, pd.DataFrame):
            return ArrayRows(self.expression.to_numpy(float))
        return self.expression

    @cached_property
    def X(self) -> np.ndarray:
        """Samples by features in memory, as scikit-learn takes them."""
        return np.ascontiguousarray(self.rows.read(0, self.rows.shape[0]).T)

    @cached_property
    def ids(self) -> list[str]:
        """The rows' ids. Those of an unnamed array are row0, row1 and so on."""
        return self.feature_ids or [f"row{row}" for row in self.input_rows()]

    @property
    def names(self) -> list[str]:
        """The same, with their symbols if there is an annotation."""
        return self.feature_names or self.ids

    def labels(self, annotated: bool = True) -> list[str]:
        """`names`, or else `ids`."""
        return self.names if annotated else self.ids

    def input_rows(self) -> np.ndarray:
        """For an unnamed array: each row's place in the input, as int32."""
        if self.source_rows is None:
            return np.arange(self.rows.shape[0], dtype=np.int32)
        return self.source_rows

    def on(self, ids: Sequence[str] | pd.Index, reason: str | None = None) -> Self:
        """The same rows on some of the samples. With a reason, the others count as left out."""
        ids = pd.Index(ids)
        if ids.equals(self.samples.index):
            return self
        places = self.samples.index.get_indexer(ids)
        markers, survival = self.markers.reindex(ids), self.survival
        if survival is not None:
            name, survival = self.settings["survival"]["marker"], survival.loc[ids]
            markers[name] = Outcome.of_survival(name, survival).values
        left_out = dict(self.left_out)
        if reason is not None:
            left_out[reason] = list(self.samples.index.difference(ids, sort=False))
        return replace(
            self,
            expression=MappedRows(self.rows, partial(np.take, indices=places, axis=1), len(ids)),
            sample_ids=list(ids),
            samples=self.samples.loc[ids],
            markers=markers,
            survival=survival,
            label=self.label and self.label.on(places),
            left_out=left_out,
        )

    def only_rows(self, numbers: Sequence[int] | np.ndarray) -> Self:
        """Some of the rows, in the order given."""
        numbers = np.asarray(numbers, np.int32)
        rows: Rows = ChosenRows(self.rows, numbers)
        if (numbers[1:] <= numbers[:-1]).any():
            distinct, places = np.unique(numbers, return_inverse=True)
            rows = ArrayRows(ChosenRows(self.rows, distinct).read(0, len(distinct))[places])

        def chosen(items: list[Any] | None) -> list[Any] | None:
            return None if items is None else [items[row] for row in numbers]

        source_rows = numbers if self.source_rows is None else self.source_rows[numbers]
        return replace(
            self,
            expression=rows,
            feature_names=chosen(self.feature_names),
            feature_ids=chosen(self.feature_ids),
            feature_genes=chosen(self.feature_genes),
            source_rows=source_rows if self.feature_ids is None else None,
        )

    def varying(self) -> Self:
        """In memory, without the rows that are constant or not finite."""
        count, width = self.rows.shape
        require_memory(8 * _COPIES * count * width, self.source, "Keep fewer rows with `top`.")
        values = self.rows.read(0, count)
        finite = np.isfinite(values).all(axis=1)  # `load` has said that the others are left out.
        lowest = np.where(finite, values.min(axis=1), 0)
        highest = np.where(finite, values.max(axis=1), 0)
        if len(vast := np.flatnonzero(np.maximum(-lowest, highest) > _EXTREME)):
            raise InputError(
                f"{self.source} has values beyond {_EXTREME:g} in "
                f"{listing(self.ids[row] for row in vast)}. Correct them, or take logs with "
                '`transform="log2"`.'
            )
        varies = highest - lowest > 1 / _EXTREME
        if not varies.any():
            raise InputError(f"No row of {self.source} varies over the samples that are used.")
        if len(constant := np.flatnonzero(finite & ~varies)):
            dropped = listing(self.names[row] for row in constant)
            note(f"Dropped {counted(len(constant), 'constant row')}: {dropped}.")
        return replace(self.only_rows(np.flatnonzero(varies)), expression=ArrayRows(values[varies]))

    # Scale

    @cached_property
    def scale(self) -> Scale:
        """What `rows` hold: counts, linear values, or logs to some base."""
        if self._steps:
            return Scale.LOG2 if "log2" in self._steps else Scale.LINEAR
        recorded = self.settings.get("scale") or self.settings.get("judged_scale")
        return Scale(recorded) if recorded else judge_scale(self.rows)  # As for an older store.

    def is_logged(self) -> bool:
        """Whether the values are logs."""
        return self.scale.is_log

    def logs(self) -> Self:
        """As logs, to base 2 if that is known. A zero counts as half the least other value."""
        scale = self.scale
        if scale in (Scale.LOG2, Scale.LOG):
            return self
        if scale.is_log:
            return self._converted(partial(np.multiply, scale.to_log2), [UNDOING[scale], "log2"])
        self._check_base("This analysis")
        lowest, lowest_positive = lowest_values(self.rows)
        if lowest < 0:
            raise InputError(
                f"This analysis needs logs, and {self.source} has negative values, which have "
                f'none. {self._lifting(lowest)}, or say that they are logs: `scale="log2"`.'
            )
        floor = lowest_positive / 2 if lowest == 0 and np.isfinite(lowest_positive) else None
        if floor:
            note(f"For logs, zeros in {self.source} count as {floor:.3g}, half the least other.")
        log2, steps = Transform("log2", None), [step for step in self._steps if step != "none"]
        return self._converted(lambda x: log2(x.clip(floor or 0)), [*steps, "log2"], floor=floor)

    def linear(self, purpose: str = "This analysis") -> Self:
        """As linear values. Logs to an unknown base are refused, in the name of `purpose`."""
        self._check_base(purpose)
        if not self.scale.is_log:
            return self
        undoing = UNDOING[self.scale]
        steps = (self._steps[:-1] or ["none"]) if self._steps else [undoing]
        return self._converted(Transform(undoing, None), steps)

    def for_operators(self, ops: Collection[str], may_choose_ops: bool = True) -> Self:
        """Ratios and products need linear values. Logs are undone if their base is known.

        `may_choose_ops` is false for a verb that has no option `ops` to advise.
        """
        if not (asked := " and ".join(f"{op}s" for op in ("ratio", "product") if op in ops)):
            return self
        subtract = 'Or compare the logs by `ops="difference"`.'
        if "log2" in self._steps:
            before = ",".join(self._steps[:-1])
            undo = f'Use `transform="{before}"`' if before else "Leave `transform` out"
            raise InputError(f"{asked.capitalize()} of logs mean nothing. {undo}. {subtract}")
        if self.scale == Scale.LOG:
            raise InputError(
                f"The values of {self.source} look logged, and {asked} of logs mean nothing. State "
                f"their base by {_LOGS}, and the log is undone. {subtract} If they are not logs, "
                'say so by `scale="linear"`.'
            )
        linear = self.linear(f"Taking {asked}")
        if "ratio" in ops and not self.scale.is_log:
            other_way = ", or leave ratio out of `ops`" if may_choose_ops else ""
            if (lowest := lowest_values(self.rows)[0]) < 0 and self._steps != ["none"]:
                raise InputError(
                    f"Some values of {self.source} are negative, and a ratio changes its sign with "
                    f"them. {self._lifting(lowest)}{other_way}."
                )
            check_zeros(self.rows, self.source, other_way)
        return linear

    def _check_base(self, purpose: str) -> None:
        if not self.scale.has_base:
            raise InputError(
                f"{purpose} needs the scale of {self.source}, whose values look like "
                f'{self.scale.spoken}. State it by {_LOGS}, or by `scale="linear"`.'
            )

    def _lifting(self, lowest: float) -> str:
        pseudocount = (self.settings.get("pseudocount") or 0) - 1.1 * lowest
        return f"Lift them by `pseudocount={pseudocount:.3g}`"

    @property
    def _steps(self) -> list[str]:
        return transform_steps(self.settings.get("transform"))

    def _converted(self, function: Callable, steps: list[str], **more: Any) -> Self:
        """On another scale, with the settings that lead to that from the file."""
        settings = self.settings | {"transform": ",".join(steps), **more}
        return replace(self, expression=MappedRows(self.rows, function), settings=settings)

    # Outcome and design

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """The markers, survival and label, by name."""
        classes = self.settings.get("classes") or {}
        found = {
            str(name): Outcome.of_numbers(str(name), column.to_numpy(float), classes.get(name))
            for name, column in self.markers.items()
        }
        if self.survival is not None:
            name = self.settings["survival"]["marker"]
            found[name] = Outcome.of_survival(name, self.survival)
        if self.label is not None:
            found[self.label.name] = self.label
        return found

    @property
    def outcome(self) -> Outcome:
        """The one outcome of an analysis that takes `label` or `survival`."""
        if not self.outcomes:
            raise InputError(
                "Name the column of the sample table that holds the classes by `label`."
            )
        if len(self.outcomes) > 1:
            raise InputError("Give one outcome: `survival`, or `label` with its `case`.")
        return next(iter(self.outcomes.values()))

    @property
    def is_case(self) -> np.ndarray:
        """Which samples are cases."""
        return self.outcome.is_case

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the outcome's classes, the control first."""
        return self.outcome.classes

    def having(self, name: str) -> Self:
        """With that outcome alone, on the samples that have it."""
        outcome = self.outcomes[name]
        alone = replace(
            self,
            markers=self.markers.loc[:, self.markers.columns == name],
            survival=outcome.survival,
            label=outcome if outcome is self.label else None,
        )
        return alone.on(self.samples.index[~np.isnan(outcome.values)], f"no {name}")

    def describe(self) -> str:
        """As in "500 features; 12 AD against 9 control"."""
        return f"{counted(self.rows.shape[0], 'feature')}; {self.outcome.describe()}"

    @cached_property
    def design(self) -> Design:
        """The subjects, blocks, covariates and cohorts, which give all shuffles and folds."""
        return Design.of(self.samples, self.settings.get("design", {}))

    def adjusted(self) -> Self:
        """As logs, less each row's least-squares fit on the covariates and cohorts."""
        logs, basis = self.logs(), statistics.orthonormal_basis(self.design.regressors)
        if not len(basis):
            return logs
        if len(self.samples) - len(basis) < 3:
            raise InputError(
                f"{len(self.samples)} samples are too few to take out {len(basis)} effects of "
                "`adjust` and `cohort`. Adjust for less."
            )
        less_fit = partial(statistics.less_fit, basis=basis)
        return replace(logs, expression=MappedRows(logs.rows, less_fit), whole=self.whole or self)

    # Origin

    def why_circular(self, outcome: str | None = None) -> str | None:
        """Why a test of that outcome may be circular, if so. Then it gets no p and no accuracy."""
        if outcome is not None and (reason := self.origin.why_derived(outcome)):
            return reason
        chosen = self.origin.chosen or ("features" if self.settings.get("features") else None)
        return chosen and self.origin.why_chosen(chosen, self.sample_ids)

    def choosers(self) -> dict[str, list[str]]:
        """The record of the samples behind a choice that is made on this study, fit for JSON."""
        origin = self.origin
        others = origin.relatives, origin.chosen_with or (), *origin.profiles.values()
        ids = chain(self.sample_ids, *others)
        return {
            CHOSEN_WITH: list(dict.fromkeys(ids)),
            FINGERPRINTS: list(dict.fromkeys([*self._fingerprints(), *origin.fingerprints])),
        }

    def gene_list(self, name: str, ids: list[str], cautions: list[str]) -> GeneList:
        """Some rows that were chosen on this study, with all that a later analysis must know."""
        choosers = self.choosers()
        chosen_with, fingerprints = choosers[CHOSEN_WITH], choosers[FINGERPRINTS]
        return GeneList(
            name, ids, self.ids, self.annotation, cautions, chosen_with, fingerprints=fingerprints
        )

    def chosen_by(self, choosers: Choosers | None, chosen: str) -> Self:
        """As a test of something, such as "pairs", that those samples or unknown ones chose."""
        if self.origin.chosen and self.why_circular():
            return self  # A later, fair choice does not undo a circular one.
        ids, fingerprints = (list((choosers or {}).get(name) or ()) for name in origins.RECORDS)
        origin = replace(self.origin, chosen=chosen, chosen_with=ids or None)
        origin = replace(origin, fingerprints=fingerprints, renamed=self.recurring(fingerprints))
        return replace(self, origin=origin)

    def recurring(self, fingerprints: Sequence[str]) -> dict[str, str]:
        """The samples that those cohorts hold too, by their values: each id, with its id there."""
        if not fingerprints:
            return {}
        whole = self._whole()
        finder = FeatureFinder(whole.ids, whole.annotation, whole.levels)

        def values_of(genes: list[Feature]) -> np.ndarray:
            rows = np.array([-1 if row is None else row for row in map(finder.find, genes)])
            X = np.full((len(self.sample_ids), len(genes)), np.nan)
            X[:, rows >= 0] = whole.only_rows(rows[rows >= 0]).X
            return X

        found: dict[str, str] = {}
        for text in fingerprints:
            found |= origins.recurring(text, self.sample_ids, values_of)
        return found

    def _fingerprints(self) -> list[str]:
        whole = self._whole()
        if whole.feature_ids is None or len(self.sample_ids) > origins.MOST_FINGERPRINTS:
            return []
        named = np.array([bool(genes) for genes in whole.feature_genes or whole.ids])
        is_ratios = whole.scale.is_log and is_centred(sampled(whole.rows))
        varied = top_rows(whole.rows, named, origins.FINGERPRINT_GENES, whole.scale, is_ratios)
        chosen = whole.only_rows(np.flatnonzero(varied))
        genes = describe(chosen.ids, self.annotation)
        return [origins.fingerprint(genes, chosen.X, self.sample_ids)]

    def _whole(self) -> "Study":
        return self if self.whole is None else self.whole.on(self.sample_ids)

    # Genes

    @cached_property
    def levels(self) -> np.ndarray:
        """Each row's mean. Of several rows for a gene, the highest stands for it."""
        return per_row(self.rows, _mean_of_known, float)

    @cached_property
    def finder(self) -> FeatureFinder:
        """Finds the row that measures the same as a row of another study."""
        return FeatureFinder(self.ids, self.annotation, self.levels)

    def find_rows(self, features: Sequence[Feature]) -> list[int | None]:
        """For each feature of another study, the row with its id or else its gene, or None."""
        return self.finder.find_all(features)

    def note_repeated(self, rows: np.ndarray) -> None:
        """Say which of these rows, found for another study's, share their id with others."""
        counts = Counter(map(given_id, self.ids))
        ids = dict.fromkeys(given_id(self.ids[row]) for row in rows)
        if repeated := [id_ for id_ in ids if counts[id_] > 1]:
            note(
                f"{self.source} has several rows for {listing(repeated)}. They match the first "
                "study's by their order, so if that differs, give both distinct ids such as probes."
            )

    def by_gene(self, known: Collection[str], source: str) -> Self:
        """One row for each gene, named as `known` names them, in the order of those names."""
        genes, levels = genes_of(self.ids, self.annotation, known, source), self.levels.tolist()
        brightest: dict[str, int] = {}
        for row in sorted(range(len(genes)), key=lambda row: (-levels[row], self.ids[row])):
            for gene in genes[row]:
                brightest.setdefault(gene, row)
        ids = sorted(brightest)
        chosen = self.only_rows([brightest[gene] for gene in ids])
        return replace(
            chosen,
            feature_names=chosen.names,
            feature_ids=ids,
            feature_genes=None,
            annotation=None,
            whole=self.whole or self,
        )


def _mean_of_known(block: np.ndarray) -> np.ndarray:
    known = np.isfinite(block)
    return np.where(known.any(axis=1), block.sum(axis=1, where=known) / known.sum(axis=1), -np.inf)
