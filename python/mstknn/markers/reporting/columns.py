"""How the pages head and explain their columns."""

from collections.abc import Iterable

import pandas as pd

from mstknn.pages.page import Column

_MEANINGS = {
    "name": Column("Row or pair", "A/B is a ratio, A+B a sum, A-B a difference, A*B a product."),
    "marker": Column("Marker"),
    "significant": Column("Significant", "The family-wise p is at most 0.05."),
    "rho": Column(
        "Correlation",
        "Spearman's rho with the marker, from -1 to 1. For survival it is with the log-rank "
        "scores, and positive if high values go with early events.",
    ),
    "p_family": Column(
        "Family-wise p",
        "The chance that any of those tested does as well with any shuffled marker.",
    ),
    "auc": Column(
        "AUC", "The chance that a sample of the class coded 1 lies above one coded 0; 0.5 is none."
    ),
    "log2_fold_change": Column(
        "Log2 fold change",
        "The class coded 1 against that coded 0. Logs that came untransformed count as log2.",
    ),
    "higher_in": Column("Higher in"),
    "hazard_ratio": Column(
        "Hazard ratio",
        "How the rate of events multiplies for one standard deviation of the log value. Among "
        "hits chosen on these samples, it and its interval overstate the effect.",
    ),
    "hazard_low": Column("95% from"),
    "hazard_high": Column("95% to"),
    "c_index": Column(
        "C-index", "Of two samples, the chance that the higher has the event first; 0.5 is none."
    ),
    "q": Column("q", "The share of false hits expected among those at least as strong."),
    "place": Column("Place", "In the marker's ranked list."),
    "rho_left": Column("First part", "Its own correlation with the marker."),
    "rho_right": Column("Second part"),
    "gain": Column("Gain", "How much stronger the pair's correlation is than its better part's."),
    "copies_part": Column("Copies a part", "The pair orders the samples much as one part does."),
    "loo_min": Column("Least without one", "The correlation's range as each sample is left out."),
    "loo_max": Column("Most without one"),
    "cluster": Column("Cluster"),
    "module": Column("Module"),
    "size": Column("Size", "How many rows and pairs it has."),
    "term": Column("Gene set", "The one that it is most enriched in."),
    "up": Column("Up", "The first rows that raise its profile; in pairs, the commonest."),
    "down": Column("Down", "The same for those that lower it."),
    "homogeneity": Column("Homogeneity", "Its members' mean correlation with its profile."),
    "stability": Column(
        "Stability", "The share of its members that stay when the samples are drawn again."
    ),
    "restates": Column("Restates", "The one row that its pairs merely repeat."),
    "side": Column("Side", "The genes that raise the profile (up), lower it (down), or both."),
    "pairs": Column("Pairs", "How many of the module's pairs have the row."),
    "distance": Column("Distance", "0 is a perfect correlation."),
    "members": Column("Members", "How many of its nodes are in this module."),
    "role": Column("As"),
    "central": Column("Closest members"),
    "r": Column("Correlation", "With the module's profile."),
    "in_own_cluster": Column("In marker's cluster"),
    "gene_sets": Column("Gene sets", "Those that hold both genes, smallest first."),
    "best": Column("Best"),
    "hits": Column("Hits"),
    "shared": Column("Shared row", "A row that all hits of the group have."),
    "others": Column("Others"),
    "column": Column("Column"),
    "samples": Column("Samples"),
    "coding": Column("Column's classes"),
    "marker_coding": Column("Marker's classes"),
    "feature": Column("Row"),
    "markers": Column("Markers"),
    "in_lists_of": Column("Among the best of"),
    "in_clusters_of": Column("In the cluster of"),
    "rho_other": Column("In the other run"),
    "difference": Column("Difference"),
    "among_best": Column("Among the best of"),
    "in_cluster": Column("In the cluster of"),
    "samples_other": Column("Samples there"),
    "shared_best": Column("Best in both", "How many of the best here are among the best there."),
    "measured_in_other": Column("Measured there"),
    "same_sign": Column("Same sign there"),
    "median_rho": Column("Median strength here"),
    "median_rho_other": Column("Median strength there"),
    "confirmed": Column("Confirmed", "q is at most 0.05, and the direction is as before."),
    "rho_first": Column("Where chosen", "The correlation in the samples that chose it."),
    "p": Column("p", "The chance that it does as well, either way, with a shuffled marker."),
    "measured_as": Column("Measured as", "The rows that stand for it in this cohort."),
    "left_in_signature": Column("First in signature", "Whether select chooses that gene here."),
    "right_in_signature": Column("Second in signature"),
}
EFFECTS = (
    *("auc", "log2_fold_change", "higher_in"),
    *("hazard_ratio", "hazard_low", "hazard_high", "c_index"),
)
DECIDING = ("name", "significant", "rho", "p_family", *EFFECTS, "q", "rho_left", "rho_right")
HITS = (
    *DECIDING,
    *("place", "gain", "copies_part", "loo_min", "loo_max", "module", "cluster"),
    *("in_own_cluster", "gene_sets"),
)
MODULE_COLUMNS = (
    *("module", "size", "marker", "significant", "rho", "p_family", "stability", "term"),
    *("up", "down", "homogeneity", "restates"),
)


def headed(table: pd.DataFrame, names: Iterable[str] | None = None) -> dict[str, Column]:
    """Those of the columns that the table has, unless they are blank."""
    present = [name for name in (table.columns if names is None else names) if name in table]
    filled = [name for name in present if any(cell != "" for cell in table[name].dropna())]
    return {name: _MEANINGS[name] for name in filled or present}
