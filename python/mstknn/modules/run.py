"""Modules straight from a study, with no graph and no store: the verb, and its call for scanpy."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mstknn import __version__
from mstknn._support.messages import InputError, listing, note
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import takes
from mstknn.engine.budget import Budget
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.store.modules import Modules
from mstknn.io.knowledge.annotation import gene_columns
from mstknn.io.text.cells import as_text
from mstknn.io.text.tables import frame_table
from mstknn.modules import report
from mstknn.modules.analysis import ModuleAnalysis, analyse_modules
from mstknn.modules.finding import check_room, find_modules, outlying_samples
from mstknn.modules.groups import Rules
from mstknn.modules.preservation import saved_file
from mstknn.modules.settings import AddModulesSettings, ModulesSettings
from mstknn.modules.source import Source
from mstknn.modules.table import graphml_text, module_table
from mstknn.pages.figures import Axes
from mstknn.pages.page import Caution, File, Finding, Report, Section
from mstknn.pages.result import Result
from mstknn.screening.job import link_profiles
from mstknn.screening.screen import gene_sets_of, left_out_of
from mstknn.study.covariates import confounding
from mstknn.study.loading import load_study, with_subjects


@dataclass(frozen=True)
class StudyModules(ModuleAnalysis, Result):
    """What `modules` returns.

    Attributes
    ----------
    table, membership, links, terms, profiles, markers, cohorts, spread
        As in `mstknn.markers.ModuleAnalysis`.
    has_gradient, codings, directions, members, nodes
        Likewise.
    settings, left_out
        The options; the ids of the samples that the modules, or one marker, do not use, by reason.
    cautions : list of str
        Which other columns could explain a finding.
    scale : str
        What the values were taken for.
    choosers : dict
        The record of the samples, by which `validate` knows them again.
    graphml : str
        The modules as networks, for Cytoscape.

    Examples
    --------
    >>> found = mstknn.modules.modules(mstknn.datasets.demo().expression, progress=False)
    >>> list(found.membership)[:3], found.profiles.shape
    (['name', 'module', 'kme'], (12, 40))
    """

    settings: ModulesSettings
    left_out: dict[str, list[str]]
    cautions: list[str]
    scale: str
    choosers: dict[str, list[str]] = field(repr=False)
    graphml: str = field(repr=False)

    def findings(self) -> list[Finding]:
        return [*report.module_findings(self), *map(Caution, self.cautions)]

    def summary(self) -> str:
        """The findings, and the leading modules."""
        leading = [report.describe_modules(self)] if len(self.table) else []
        return "\n\n".join([super().summary(), *leading])

    def report(self) -> Report:
        network = File("modules.graphml", self.graphml, "The modules, for Cytoscape.")
        parts = [*report.module_parts(self), network, saved_file(self.choosers)]
        sections = [Section("Modules", parts)]
        applied = {"scale": self.scale}
        return Report.of(
            "Modules", self.findings(), sections, self.settings, self.left_out, applied
        )

    def _draw(self, axes: Axes) -> None:
        report.draw_main(axes, self)


@takes(ModulesSettings)
def modules(settings: ModulesSettings) -> StudyModules:
    """Group the rows of a study into co-expression modules, and test those against its markers.

    A sample that lacks a marker is left out of that marker's test alone.

    Returns
    -------
    StudyModules

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.modules.modules(study.expression, study.samples, markers="severity")
    >>> len(found.table), found.table["direction"][0]
    (12, 'rises with severity')
    """
    gene_sets = gene_sets_of(settings)
    data, source = _find(settings)
    study = source.study
    links = link_profiles(pd.DataFrame(data.profiles, columns=study.sample_ids), study, settings)
    return StudyModules(
        **vars(analyse_modules(data, source, study, links, gene_sets)),
        settings=settings.recorded(),
        left_out=left_out_of(study),
        cautions=confounding(study, settings),
        scale=study.scale.spoken,
        choosers=study.choosers(),
        graphml=graphml_text(data, source, range(len(data.sizes))),
    )


@takes(AddModulesSettings)
def add_modules(settings: AddModulesSettings) -> pd.DataFrame:
    """Group the genes of an AnnData into modules, and write those into it.

    ``var["module"]`` is each gene's module as a category, or -1, and ``var["module_r"]`` its kME.
    ``obsm["module_profiles"]`` is samples by modules, and ``uns["module"]`` has the settings.
    A column of gene symbols in ``var`` serves as the annotation.

    Returns
    -------
    DataFrame
        A line for each module, as from `Run.module_table`.

    Examples
    --------
    >>> import anndata
    >>> adata = anndata.AnnData(mstknn.datasets.demo().expression.T)
    >>> len(mstknn.add_modules(adata)), adata.obsm["module_profiles"].shape
    (12, (40, 12))
    """
    adata, key = settings.adata, settings.key_added
    if not hasattr(adata, "obs_names"):
        raise InputError("Give an AnnData. For any other matrix, use mstknn.modules.modules.")
    if not adata.var_names.is_unique:
        raise InputError("Some genes have one name. Call adata.var_names_make_unique() first.")
    raw = adata.raw if settings.use_raw else None
    if raw is not None and len(unknown := adata.var_names.difference(raw.var_names)):
        raise InputError(
            f"adata.raw has no genes called {listing(unknown, 3)}, so its modules cannot be "
            "written into adata.var. Give both the same names, or leave out `use_raw`."
        )
    names = {name for name, *_ in ModulesSettings.options()}
    shared = {name: value for name, value in vars(settings).items() if name in names}
    if settings.annotation is None:
        shared["annotation"] = _annotation_in(adata.var if raw is None else raw.var)
    data, source = _find(ModulesSettings(adata, **shared))
    study = source.study
    if outliers := outlying_samples(pd.Series(data.spread, study.sample_ids)):
        note(outliers)

    places = pd.Index(study.ids).get_indexer(pd.Index(as_text(adata.var_names)))
    labels = np.where(places < 0, -1, data.labels[places])
    adata.var[key] = pd.Categorical(labels, range(-1, len(data.sizes)), ordered=True)
    adata.var[f"{key}_r"] = np.where(places < 0, np.nan, data.correlations[places])
    profiles = pd.DataFrame(data.profiles.T, study.sample_ids).reindex(as_text(adata.obs_names))
    adata.obsm[f"{key}_profiles"] = profiles.set_axis(adata.obs_names).add_prefix(f"{key}_")
    given = {name: value for name, value in settings.as_dict().items() if value not in (None, [])}
    given.pop("adata", None)
    adata.uns[key] = {"params": given | {"scale": study.scale.value}, "version": __version__}
    return module_table(data, source.names)


def _annotation_in(var: pd.DataFrame) -> pd.DataFrame | None:
    """The symbols in a column of `var`. CELLxGENE calls that column feature_name."""
    symbols, _ = gene_columns(frame_table(var.rename(columns={"feature_name": "symbol"}), "var"))
    return None if symbols is None else pd.DataFrame({"id": var.index, "symbol": as_text(symbols)})


def _find(settings: ModulesSettings) -> tuple[Modules, Source]:
    budget, threads = Budget.of_call(settings.memory), thread_count(settings.threads)
    study = with_subjects(load_study(settings, keep_incomplete=True), settings)
    study = study.for_operators(settings.ops)
    paired = study
    if settings.ops and len(study.design.regressors):
        paired = study.adjusted() if study.scale.is_log else study.adjusted().linear()
    source = Source(study, Nodes.of(paired, settings.ops), settings.signed, threads)
    check_room(source, budget)
    size = settings.min_size or Rules.min_size
    with Monitor(settings.progress).stage("modules") as update:
        rules = Rules(size, settings.min_kme, settings.merge_at, settings.modules)
        data = find_modules(source, rules, update)
    if settings.modules and len(data.sizes) < settings.modules:
        raise InputError(f"These rows make {len(data.sizes):,} modules at most. Lower `modules`.")
    return data, source
