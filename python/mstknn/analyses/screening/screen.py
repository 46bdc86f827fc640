"""`screen`: every row and pair of a matrix against each marker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mstknn import _core
from mstknn.analyses.screening import circular, passes
from mstknn.analyses.screening.accuracy import cross_validate
from mstknn.analyses.screening.outcome import Outcome, associations
from mstknn.analyses.screening.pairs import describe_pairs
from mstknn.engine.backends import choose_screener
from mstknn.engine.names import Names
from mstknn.engine.nodes import parse_ops
from mstknn.engine.progress import Monitor
from mstknn.engine.ratios import check_ratios
from mstknn.engine.resources import available_bytes, format_bytes, thread_count
from mstknn.engine.settings import whole_number
from mstknn.errors import InputError
from mstknn.io import Dataset, load
from mstknn.io.messages import each_note_once, note
from mstknn.io.tables import find_name

LEVEL = 0.05
MAX_PERMUTATIONS = 100_000
NULLS = ("chosen-rows", "all-rows")


def screen(
    expression: Any,
    samples: Any = None,
    *,
    markers: str | Sequence[str],
    ops: str | Sequence[str] | None = "ratio",
    adjust: str | Sequence[str] | None = (),
    block: str | None = None,
    permutations: int = 1000,
    null: str = "chosen-rows",
    independent: bool = False,
    derived: str | Sequence[str] | None = (),
    min_hits: int = 100,
    max_hits: int = 10_000,
    folds: int = 5,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    progress: bool = True,
    **input_options: Any,
) -> pd.DataFrame:
    """Rank every row, and every pair of rows, by Spearman's |rho| with each marker.

    Each marker uses all the samples that have it. `expression`, `samples`, `ops`, `device` and the
    input options are as in `mstknn.cluster`.

    Parameters
    ----------
    adjust, block : columns of `samples`
        Covariates to take out of the correlation; a column within whose values to permute.
    permutations
        How many; 0 ranks without testing.
    null, independent, derived
        p-values are withheld for a list of `features`, unless it records that other samples chose
        it, `independent` declares so, or `null="all-rows"` tests against the whole matrix. They
        are also withheld for markers computed from the expression: `derived`, and any jsd_*.
    min_hits, max_hits
        Each marker gets its best `min_hits` and all that are significant, up to `max_hits`.
    folds
        Of the cross-validation of a two-class marker; 0 skips it.

    Returns
    -------
    One row a hit, by marker and then best first. `attrs["markers"]` has a summary of each marker.
    """
    if null not in NULLS:
        raise InputError(f"null cannot be {null!r}. Choose from: {', '.join(NULLS)}.")
    most = whole_number("max_hits", max_hits, 1)
    job = _Screen(
        source=(expression, samples, input_options),
        ops=parse_ops(ops),
        adjust=_names(adjust),
        block=block,
        permutations=whole_number("permutations", permutations, 0, MAX_PERMUTATIONS),
        all_rows=null == "all-rows" and input_options.get("features") is not None,
        independent=independent,
        derived=_names(derived),
        min_hits=min(whole_number("min_hits", min_hits, 1), most),
        max_hits=most,
        folds=whole_number("folds", folds, 0),
        seed=whole_number("seed", seed, 0, 2**32 - 1),
        device=device,
        threads=thread_count(threads),
        monitor=Monitor(progress),
    )
    if not (names := _names(markers)):
        raise InputError("Name at least one column of the sample table with --markers.")
    with each_note_once():
        # Every marker is checked before the first is screened.
        prepared = [job.prepare(name) for name in names]
        tables, summaries = zip(*(job.run(*one) for one in prepared), strict=True)
    hits: pd.DataFrame = pd.concat(tables, ignore_index=True)
    hits.attrs["markers"] = list(summaries)
    return hits


@dataclass(frozen=True)
class _Screen:
    source: tuple[Any, Any, dict[str, Any]]
    ops: tuple[str, ...]
    adjust: list[str]
    block: str | None
    permutations: int
    all_rows: bool
    independent: bool
    derived: list[str]
    min_hits: int
    max_hits: int
    folds: int
    seed: int
    device: str
    threads: int
    monitor: Monitor

    def prepare(self, marker: str) -> tuple[Dataset, Outcome]:
        dataset = self._load(marker)
        table = dataset.samples
        adjust = [find_name(name, table.columns, "the sample table") for name in self.adjust]
        block = self.block and find_name(self.block, table.columns, "the sample table")
        return dataset, Outcome.of(dataset.markers.iloc[:, 0], table, adjust, block)

    def run(self, dataset: Dataset, outcome: Outcome) -> tuple[pd.DataFrame, dict[str, Any]]:
        pairs, name, stage = self._pairs(dataset), outcome.name, self.monitor.stage
        screener = choose_screener(self.device, self.threads, pairs.numbering.size)
        self.monitor.say(
            f"{name}: {pairs.numbering.size:,} nodes ({pairs.numbering.describe()}) on "
            f"{len(outcome.values):,} samples, with {screener.description}"
        )
        with stage(f"{name}: rank") as update:
            ranking = passes.rank(pairs, outcome, self.max_hits, screener, update)
        if not len(ranking.ids):
            raise InputError(f"No row of {dataset.source} varies over the samples with {name}.")

        derived = circular.why_derived(name, self.derived)
        features = self.source[2].get("features")
        selected = circular.why_selected(features, dataset.sample_ids, self.independent)
        withheld = derived or (None if self.all_rows else selected)
        unknown = np.full(len(ranking.ids), np.nan)
        tested = passes.Significance(unknown, unknown, np.nan)
        if self.permutations and withheld:
            note(f"No p or q for {name}: {withheld}.")
        elif self.permutations:
            family = (
                self._pairs(self._load(name, features=None, top=None)) if self.all_rows else pairs
            )
            with stage(f"{name}: permute") as update:
                tested = passes.permute(
                    family,
                    outcome,
                    ranking,
                    permutations=self.permutations,
                    seed=self.seed,
                    with_q=not self.all_rows,
                    screener=screener,
                    update=update,
                )

        significant = int(np.count_nonzero(np.fmin(tested.q, tested.p_family) <= LEVEL))
        if significant == self.max_hits < ranking.live_nodes:
            note(f"The best {significant:,} for {name} are all significant; --max-hits shows more.")
        best = slice(max(significant, self.min_hits))
        ids, rho = ranking.ids[best], ranking.rho[best]
        names = Names(pairs.numbering, _row_labels(dataset, dataset.feature_names), [])
        scores = {"rho": rho, "q": tested.q[best], "p_family": tested.p_family[best]}
        table = pd.DataFrame({"name": names.of(ids), "marker": name, **scores})
        table = table.join(describe_pairs(pairs, names, outcome, ids, rho))

        rows = pd.unique(pairs.numbering.recipes(ids)[:, :2].ravel())
        summary = {
            "marker": name,
            "samples": len(outcome.values),
            "nodes": ranking.live_nodes,
            "permutations": 0 if withheld else self.permutations,
            "chance_threshold": tested.chance_threshold,
            "significant": None if np.isnan(tested.chance_threshold) else significant,
            "withheld": withheld if self.permutations else None,
            "associations": associations(dataset.markers[name], dataset.samples),
            "sample_ids": dataset.sample_ids,
            "features": _row_labels(dataset, dataset.feature_ids)[rows].astype(str).tolist(),
        }
        if self.folds and outcome.is_case is not None and not (derived or selected):
            with stage(f"{name}: cross-validate") as update:
                summary |= cross_validate(pairs, outcome, self.folds, self.seed, screener, update)
        return table, summary

    def _load(self, marker: str, **changes: Any) -> Dataset:
        expression, samples, options = self.source
        needs = [*self.adjust, *filter(None, [self.block])]
        return load(expression, samples, markers=[marker], needs=needs, **options | changes)

    def _pairs(self, dataset: Dataset) -> passes.Pairs:
        rows, samples = dataset.rows.shape
        if (self.ops and rows > _core.MAX_PAIRED_ROWS) or samples > _core.MAX_SAMPLES:
            raise InputError(
                f"A screen pairs at most {_core.MAX_PAIRED_ROWS:,} rows of {_core.MAX_SAMPLES:,} "
                f"samples, and {dataset.source} is {rows:,} by {samples:,}. Keep fewer with --top."
            )
        # The matrix and a fold of it; the hits with their parts; the permutations and their codes.
        hits = min(self.max_hits, rows**2 * len(self.ops) + rows)
        needed = 8 * samples * (2 * rows + 6 * hits + 5 * self.permutations)
        if needed > available_bytes():
            raise InputError(
                f"This screen needs {format_bytes(needed)} of memory, more than is available. "
                "Lower --top, --max-hits or --permutations."
            )
        if "ratio" in self.ops:
            check_ratios(dataset)
        return passes.Pairs(dataset.rows.read(0, rows), self.ops)


def _names(given: str | Sequence[str] | None) -> list[str]:
    texts = [given] if isinstance(given, str) else given or ()
    parts = (part.strip() for text in texts for part in str(text).split(","))
    return list(dict.fromkeys(filter(None, parts)))


def _row_labels(dataset: Dataset, labels: list[str] | None) -> np.ndarray:
    """The labels, or for an unnamed array each row's place in the input."""
    return dataset.input_rows() if labels is None else np.array(labels, object)
