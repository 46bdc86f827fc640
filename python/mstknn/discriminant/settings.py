"""The options of `discriminant`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Permutations, Resources
from mstknn._support.messages import InputError
from mstknn._support.options import as_list, real_number, whole_number
from mstknn._support.settings import Settings
from mstknn.enrichment.settings import Rule, TermSources
from mstknn.signatures.settings import Method
from mstknn.study.settings import CohortSettings, Independence

WIDTH = 0.08
Width = float | str  # The half width of each peak, or "auto".


def checked_width(name: str, width: Any) -> Width:
    if isinstance(width, str) and width.lower() == "auto":
        return "auto"
    with suppress(ValueError):
        width = float(width) if isinstance(width, str) else width
    return real_number(name, width, 0.001, 100)


@dataclass(frozen=True, kw_only=True)
class Networks(Settings):
    """How two classes' networks are made and compared."""

    PANEL = "Networks"

    inference: Any = fields.choice(
        "wgcn",
        "wgcn weighs a link of two genes by their correlation; aracne also drops indirect links.",
        ("wgcn", "aracne"),
        python_help="Or a function from one class's (samples, nodes) values to weights.",
    )
    beta: float = fields.positive(1.0, "For wgcn: raise the correlations to this power.", 100)
    tolerance: float = fields.real(
        0.0,
        "For aracne: keep a link unless a detour beats it by this much mutual information.",
        most=100,
    )
    threshold: Any = fields.option(
        None,
        "Link two genes if their weight exceeds this; by default where the classes differ most.",
        "X",
        check=lambda name, value: value if callable(value) else real_number(name, value, 0, 1),
        shell_type=float,
        python_help="Or a function of the thresholds, distances and densities that picks one.",
    )
    min_density: float = fields.real(
        0.0, "Try only thresholds that link at least this share of all pairs of genes.", most=1
    )
    max_density: float = fields.real(
        1.0, "Try only thresholds that link at most this share of all pairs of genes.", most=1
    )
    distance: Callable[[Any, Any], float] | None = fields.python_only(
        None, "A function of two Boolean adjacency matrices, in place of `ipsen_mikhailov`."
    )
    width: Width = fields.option(
        WIDTH,
        "How much the networks' spectra are smoothed before they are compared.",
        "X|auto",
        check=checked_width,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.inference, str) or callable(self.inference)):
            raise InputError("`inference` must be wgcn, aracne or a function.")
        for option, default, owner in ("beta", 1, "wgcn"), ("tolerance", 0, "aracne"):
            if getattr(self, option) != default and self.inference != owner:
                raise InputError(f'`{option}` applies only to `inference="{owner}"`.')
        real_number("`max_density`", self.max_density, self.min_density, 1)
        if self.threshold is not None and self.bounds_density:
            raise InputError("Density bounds guide the search that `threshold` replaces. Give one.")
        if self.distance is not None and not callable(self.distance):
            raise InputError("`distance` must be a function of two adjacency matrices.")

    @property
    def bounds_density(self) -> bool:
        return self.min_density > 0 or self.max_density < 1


@dataclass(frozen=True, kw_only=True)
class _Pathways(Settings):
    PANEL = "Which pathways to compare"

    signature: Any = fields.data(
        "Take the pathways enriched in this list or result folder, and search for no signature.",
        "PATH",
        python_help="Or ids, a result, or a function from the Study to one of those.",
    )
    marker: str | None = fields.option(
        None, "If `signature` is a screen or report: the marker whose hits to take.", "NAME"
    )
    method: Any = fields.choice(
        "l1l2",
        "How to find the signature: l1l2 gives a short one, and srda one of any `size`.",
        ("l1l2", "srda"),
        python_help="Or any scikit-learn estimator that ranks features.",
    )
    size: int | None = fields.like(Method, "size")
    terms: Sequence[str] | Callable[[Any], Sequence[str]] | None = fields.option(
        None,
        "Compare this pathway, whether it is enriched or not. Repeatable.",
        "NAME",
        check=lambda name, value: value if callable(value) else tuple(as_list(name, value)),
        repeats=True,
        python_help="Or a function from the Enrichment to names.",
    )
    min_nodes: int = fields.whole(4, "Leave out pathways with fewer measured features.", 2)
    max_nodes: int = fields.whole(999, "Leave out pathways with more measured features.")

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("`max_nodes`", self.max_nodes, self.min_nodes)
        if self.signature is not None and (self.method != "l1l2" or self.size is not None):
            raise InputError(
                "`signature` replaces the search that `method` and `size` tune. Give one."
            )


@dataclass(frozen=True, kw_only=True)
class DiscriminantSettings(
    Resources, Permutations, Networks, Rule, _Pathways, TermSources, Independence, CohortSettings
):
    """Find the pathways whose genes move together differently in cases and controls."""

    VERB = "discriminant"
    WRITES = (
        *("pathways.tsv", "degrees.tsv", "edges.tsv", "thresholds.tsv", "enriched.tsv"),
        *("signature.tsv", "features.txt", "measured.txt"),
        *("ranking.svg", "threshold.svg", "terms.svg", "network-*.svg"),
    )

    permutations: int = fields.like(Permutations, "permutations", 999)
