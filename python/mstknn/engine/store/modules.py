"""The record of modules that a store keeps, with a dataset for each field.

A field that earlier releases did not write has the default None, and is not written while None.
"""

from dataclasses import dataclass

import numpy as np

BY_NODE = ("labels", "correlations")  # These may be larger than memory, and are read when indexed.
# A row of a module's pairs. On side 1 a higher row makes for a higher profile, and on side -1 for
# a lower. `pairs` counts the members that have the row there, and `r` is the row's own kME.
PART = np.dtype([("module", "i4"), ("row", "i4"), ("side", "i4"), ("pairs", "i4"), ("r", "f4")])


@dataclass(frozen=True)
class Modules:
    """The modules of n nodes over m samples. There are k, numbered from the largest."""

    labels: np.ndarray  # (n,) int32; -1 for a marker, and a node that is free or left out.
    correlations: np.ndarray  # (n,) float32: with the module's profile; NaN without a module.
    sizes: np.ndarray  # (k,)
    profiles: np.ndarray  # (k, m): mean 0 and variance 1. Most members rise with theirs.
    homogeneity: np.ndarray  # (k,): the members' mean absolute correlation with the profile.
    stability: np.ndarray  # (k,): the mean Jaccard index with its match in resampled reruns.
    central: np.ndarray  # (k, 5): the closest members' ids, then -1.
    parts: np.ndarray  # Records of PART.
    restated: np.ndarray  # (k,): the row that a module only restates, or -1. Only 0.3.0 made such.
    tree: np.ndarray  # (k - 1,): average linkage of the profiles, as in cpp/modules/linkage.h.
    spread: np.ndarray | None = None  # (m,): each sample's scatter, over the usual one.
