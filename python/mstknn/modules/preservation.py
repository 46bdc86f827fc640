"""Saved modules, and whether they hold in another study.

Modules are saved in a store, or in a folder of `modules` as module-members.tsv and modules.json.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn import _modules
from mstknn._support.messages import InputError, counted
from mstknn._support.settings import Settings
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.source import Nodes, Numbering
from mstknn.engine.store.file import Store, holds_store
from mstknn.genes.matching import Feature
from mstknn.io.text.cells import as_text, to_numbers, unguarded
from mstknn.io.text.tables import read_table
from mstknn.modules import report
from mstknn.modules.members import Members
from mstknn.modules.source import Source
from mstknn.modules.table import members_table
from mstknn.modules.vectors import (
    as_units,
    first_copies,
    neighbours_of,
    padded,
    signs_of,
    squares_of,
    standardised,
    sums_of,
)
from mstknn.pages.figures import ORANGE, Axes, label_points, panels
from mstknn.pages.page import Caution, Column, Figure, File, Finding, Part, Report, Section, Table
from mstknn.pages.result import Result
from mstknn.pages.verdict import verdict
from mstknn.screening.job import Links, link_profiles
from mstknn.screening.screen import left_out_of
from mstknn.screening.settings import Testing
from mstknn.stats.statistics import LEVEL
from mstknn.study.covariates import confounding
from mstknn.study.origin import Choosers
from mstknn.study.study import Study

FORMAT = 1
_RECORD, _MEMBERS = "modules.json", "module-members.tsv"
_FEWEST = 3  # Measured members, for a module to be tested.
_COLUMNS = {
    "module": Column("Module"),
    "genes": Column("First genes"),
    "measured": Column("Measured", "How many of its members this study has."),
    "preserved": Column("Preserved", "The family-wise p is at most 0.05."),
    "z_summary": Column("Z", "Standard deviations above random lists: the mean of the next two's."),
    "density": Column("Density", "Its members' mean correlation here, with their saved signs."),
    "connectivity": Column(
        "Connectivity", "Whether the same members follow its profile most closely, from -1 to 1."
    ),
    "p_family": Column("Family-wise p", "The chance that any of as many random lists has that Z."),
}


@dataclass(frozen=True)
class Preservation(Result):
    """Saved modules in another study, as `validate` gives them.

    Attributes
    ----------
    table : DataFrame
        Each `module` with its `density`, `connectivity`, `z_summary`, `p` and `preserved`.
    profiles : DataFrame
        Modules by the new samples.
    links
        Its `table` has every module against every new marker.
    why_untested, why_powerless : str or None
        Why there is no p, or why none could be small enough.
    cautions : list of str
        Which other columns could explain a finding.
    settings, left_out
        The options of the call, and the ids of the samples that are not used, by the reason.

    Examples
    --------
    >>> expression = mstknn.datasets.demo(samples=80).expression
    >>> found = mstknn.modules.modules(expression.iloc[:, :40])
    >>> int(mstknn.markers.validate(found, expression.iloc[:, 40:]).table["preserved"].sum())
    12
    """

    table: pd.DataFrame
    profiles: pd.DataFrame
    links: Links
    why_untested: str | None
    why_powerless: str | None
    cautions: list[str]
    settings: Settings
    left_out: dict[str, list[str]]

    def findings(self) -> list[Finding]:
        count, tested = self.table["preserved"].sum(), counted(len(self.profiles), "module")
        first = verdict(
            bool(count),
            found=f"{count:,} of the {tested} {'is' if count == 1 else 'are'} preserved here.",
            nothing=f"None of the {tested} is preserved here.",
            why_untested=self.why_untested,
            why_powerless=self.why_powerless,
        )
        leader = ""
        if len(links := self.links.table):
            best = links.sort_values("rho", key=abs, ascending=False).iloc[0]
            leader = f". Closest is module {best['module']}, by its up genes: {best['direction']}"
        found: list[Finding] = [first, *report.link_verdicts(self.links, leader)]
        found += map(Caution, self.cautions)
        if unmeasured := len(self.table) - len(self.profiles):
            found.append(
                f"This study measures too few members of {counted(unmeasured, 'other module')}."
            )
        return found

    def report(self) -> Report:
        caption = "How far each module stands above random lists of as many of the saved rows."
        genes = list(self.table["members"])
        parts: list[Part] = [
            Figure("preservation", panels(self._draw, size=(4.6, 3.2)), caption, main=True),
            Table("preservation", self.table, "The modules.", _COLUMNS, 15, searched=genes),
            report.profiles_table(self.profiles),
        ]
        if len(self.links.table):
            parts.append(report.markers_table(self.links.table))
        title, sections = "Modules in another study", [Section("Preservation", parts)]
        return Report.of(title, self.findings(), sections, self.settings, self.left_out)

    def _draw(self, axes: Axes) -> None:
        """Each module's Z against its size."""
        shown = self.table.dropna(subset="z_summary").sort_values("z_summary", ascending=False)
        points = shown[["measured", "z_summary"]].to_numpy(float)
        for is_preserved, colour, label in (True, ORANGE, "Preserved"), (False, "#777777", "Not"):
            x, y = points[shown["preserved"].to_numpy(bool, na_value=False) == is_preserved].T
            axes.scatter(x, y, s=20, c=colour, label=label)
        label_points(axes, points, list(map(str, shown["module"])), 2.5)
        axes.axhline(0, color="#999999", linewidth=0.8)
        axes.set(xlabel="Members measured", ylabel="Z")
        if self.why_untested is None:
            axes.legend()


def saved_file(choosers: Choosers) -> File:
    """What a folder needs besides its table of members."""
    text = json.dumps({"format": FORMAT, "choosers": choosers}, indent=1)
    return File(_RECORD, text, "With the table of members, what validate takes to another study.")


def holds_modules(given: Any) -> bool:
    """Whether it is a folder or a result of `modules`, a store, or a run."""
    if isinstance(given, str | os.PathLike):
        return Path(given, _RECORD).is_file() or holds_store(Path(given))
    return hasattr(given, "graphml") or hasattr(given, "module_data")


def preservation(saved: Any, study: Study, settings: Testing) -> Preservation:
    """Test the modules of rows in something that `holds_modules`, on a loaded study."""
    members, choosers = _read(saved)
    features = [
        Feature(id_, *(cell.split(", ") if cell else () for cell in cells))
        for id_, *cells in members[["id", "symbol", "entrez"]].itertuples(index=False)
    ]
    members["row"] = [-1 if row is None else row for row in study.find_rows(features)]
    members = members.sort_values("kme", key=abs, ascending=False, kind="stable")
    names = members["symbol"].where(members["symbol"] != "", members["id"])
    labels = names.groupby(members["module"])
    genes = labels.unique()
    table = pd.DataFrame({"size": labels.size(), "genes": genes.str[:4].map(", ".join)})

    source = Source(study, Nodes(study.rows))
    measured, vectors = _one_for_each_gene(members[members["row"] >= 0], source)
    table["measured"] = measured["module"].value_counts().reindex(table.index, fill_value=0)
    table = table.drop(index=-1, errors="ignore")
    if not len(tested := table.index[table["measured"] >= _FEWEST]):
        raise InputError(
            f"{study.source} measures {_FEWEST} members of no saved module. If the studies name "
            "their rows differently, give each its `annotation`."
        )
    numbers = tested.get_indexer(pd.Index(measured["module"])).astype(np.int32)
    kme, ids = (measured[name].to_numpy()[numbers >= 0] for name in ("kme", "row"))
    scores = _scores(vectors, numbers, kme, settings).set_axis(tested)

    study = study.chosen_by(choosers, "modules")
    why_untested = study.why_circular()
    if not settings.permutations:
        why_untested = "no permutations were asked for"
    scores["preserved"] = (scores["p_family"] <= LEVEL).astype("boolean")
    if why_untested:
        scores.loc[:, ["p", "p_family", "preserved"]] = np.nan
    is_powerless = 1 / (settings.permutations + 1) > LEVEL

    samples = len(study.sample_ids)
    here = Members(ids, numbers[numbers >= 0], signs_of(kme), source.vectors, padded(samples))
    values = source.in_input_order(standardised(here.sums[:, :samples])) * samples**0.5
    profiles = pd.DataFrame(values, tested, study.sample_ids)
    return Preservation(
        table.join(scores).assign(members=genes.map(", ".join)).reset_index(),
        profiles,
        link_profiles(profiles, study, settings),
        why_untested,
        "there are too few `permutations`" if is_powerless else None,
        confounding(study, settings),
        settings.recorded(),
        left_out_of(study),
    )


def _one_for_each_gene(members: pd.DataFrame, source: Source) -> tuple[pd.DataFrame, np.ndarray]:
    """The first of each gene's usable rows, and their vectors.

    Probes of one gene agree in any study. They are known by their gene, or as near copies, where
    a loose rule costs only a little power.
    """
    is_repeat = pd.Index(source.genes[members["row"]]).duplicated()
    is_repeat |= (members["symbol"].duplicated() & (members["symbol"] != "")).to_numpy()
    members = members[~is_repeat]
    vectors = source.folded(members["row"].to_numpy())
    kept = np.flatnonzero(vectors.any(axis=1))
    if len(kept):
        usable = vectors[kept]
        kept = kept[np.unique(first_copies(usable, neighbours_of(usable, False, 1), False, 2))]
    return members.iloc[kept], vectors[kept]


def _scores(
    vectors: np.ndarray, numbers: np.ndarray, kme: np.ndarray, settings: Testing
) -> pd.DataFrame:
    """Density and connectivity (Langfelder et al. 2011) against lists drawn from all the vectors.

    `numbers` is each vector's module or -1, and `kme` is the saved one of those that have a module.
    """
    labels, signs = numbers[numbers >= 0], signs_of(kme)
    sizes = np.bincount(labels)

    def centred(values: np.ndarray) -> np.ndarray:
        values = values - (np.bincount(labels, values) / sizes)[labels]
        return values / np.sqrt(np.bincount(labels, np.square(values)) + 1e-12)[labels]

    def statistics(places: np.ndarray) -> np.ndarray:
        listed, sides = np.full(len(vectors), -1, np.int32), np.ones(len(vectors))
        listed[places], sides[places] = labels, signs
        sums = sums_of(vectors, listed, sides, len(sizes))
        here = _modules.correlate(vectors, as_units(sums), listed[:, None], 1)[places, 0]
        density = (squares_of(sums) - sizes) / (sizes * (sizes - 1))
        return np.array([density, np.bincount(labels, saved * centred(here))])

    saved, rng = centred(kme), np.random.RandomState(settings.seed)
    draws = (rng.permutation(len(vectors))[: len(labels)] for _ in range(settings.permutations))
    found = np.array([statistics(np.flatnonzero(numbers >= 0)), *map(statistics, draws)])
    null = found[1:] if len(found) > 2 else np.full_like(found, np.nan)
    z = (found - null.mean(axis=0)) / (null.std(axis=0) + 1e-9)
    # For an exact p, the real lists are scaled just as the random ones are: among them all.
    summary = np.mean((found - found.mean(axis=0)) / (found.std(axis=0) + 1e-9), axis=1)
    columns = {"density": found[0, 0], "connectivity": found[0, 1], "z_density": z[0, 0]}
    columns |= {"z_connectivity": z[0, 1], "z_summary": z[0].mean(axis=0)}
    columns["p"] = np.mean(summary >= summary[0], axis=0)
    columns["p_family"] = np.mean(summary.max(axis=1, keepdims=True) >= summary[0], axis=0)
    return pd.DataFrame(columns)


def _read(saved: Any) -> tuple[pd.DataFrame, Choosers | None]:
    """The saved rows, with `id`, `symbol`, `entrez`, `module` and `kme`, and who chose them."""
    if hasattr(saved, "graphml"):
        members, choosers = saved.membership, saved.choosers
    elif hasattr(saved, "module_data"):
        members, choosers = _of_store(saved.module_data, saved.study())
    elif Path(saved).is_dir():
        members, choosers = _of_folder(Path(saved))
    else:
        store = Store.open(Path(saved))
        with store.file:
            if not store.has_modules:
                raise InputError(f"{Path(saved).name} has no modules. Add them with recut.")
            members, choosers = _of_store(store.modules(), store.study)
    members = members.reindex(columns=["id", "symbol", "entrez", "module", "kme"])
    names = ["id", "symbol", "entrez"]
    members[names] = members[names].astype(object).where(members[names].notna(), "")
    members = members[members["id"] != ""]
    if not (members["module"] >= 0).any():
        raise InputError("No module of rows was saved, so there is nothing to test.")
    return members, choosers


def _of_store(data: Any, study: Study) -> tuple[pd.DataFrame, Choosers]:
    names = Names.of_study(study, Numbering(study.rows.shape[0]))
    return members_table(data, names, study, pairs=False), study.choosers()


def _of_folder(folder: Path) -> tuple[pd.DataFrame, Choosers]:
    try:
        record = json.loads((folder / _RECORD).read_text("utf-8"))
        if record["format"] > FORMAT:
            raise InputError(f"{folder / _RECORD} is of a later format. Upgrade mstknn.")
        choosers = {name: list(map(str, ids)) for name, ids in record["choosers"].items()}
    except (OSError, UnicodeError, json.JSONDecodeError, KeyError, TypeError, AttributeError):
        raise InputError(f"{folder / _RECORD} is damaged. Run modules again.") from None
    table = read_table(folder / _MEMBERS)
    modules, kme = (
        to_numbers(table.require(what, name), table.source, table.decimal)
        for what, name in (("modules", "module"), ("memberships", "kme"))
    )
    texts = {"id": table.require("ids", "id"), "symbol": table.find("symbol")}
    texts["entrez"] = table.find("entrez")
    members = pd.DataFrame({n: as_text(cells) for n, cells in texts.items() if cells is not None})
    is_sound = np.isin(modules, range(-1, len(members))) & ((modules < 0) | (np.abs(kme) <= 1))
    if not is_sound.all():
        raise InputError(
            f"{table.source} is damaged: {members['id'][is_sound.argmin()]} has no module or no "
            "kme. Run modules again."
        )
    return members.map(unguarded).assign(module=modules.astype(int), kme=kme), choosers
