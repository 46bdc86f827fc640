"""Modules written into an AnnData, as scanpy's tools write their results."""

from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.settings import called_with, takes
from mstknn.clustering.pipeline import cluster
from mstknn.engine.settings import AddModulesSettings, ClusterSettings
from mstknn.io.text.cells import as_text


@takes(AddModulesSettings)
def add_modules(settings: AddModulesSettings) -> pd.DataFrame:
    """Group the genes of an AnnData into modules, and write those into it.

    ``var["module"]`` is each gene's module, or -1, and ``var["module_r"]`` its correlation with
    that. ``obsm["module_profiles"]`` is samples by modules.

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
        raise InputError("Give an AnnData. For any other matrix, use mstknn.cluster.")
    if not adata.var_names.is_unique:
        raise InputError("Some genes have one name. Call adata.var_names_make_unique() first.")
    options = {name: vars(settings)[name] for name, *_ in settings.options()}
    shared = {name: options[name] for name, *_ in ClusterSettings.options() if name in options}
    clustered: Any = called_with(cluster, ClusterSettings(adata, **shared))
    with clustered as run:
        places = pd.Index(run.row_ids).get_indexer(pd.Index(as_text(adata.var_names)))
        adata.var[key] = np.where(places < 0, np.int32(-1), run.modules[places])
        adata.var[f"{key}_r"] = np.where(places < 0, np.nan, run.module_correlations[places])
        profiles = run.module_profiles.T.reindex(as_text(adata.obs_names))
        profiles = profiles.set_axis(adata.obs_names).rename_axis(columns=None)
        adata.obsm[f"{key}_profiles"] = profiles.add_prefix(f"{key}_")
        return run.module_table()
