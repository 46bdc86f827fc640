"""The options of `signature`, `find_signature` and `predict`."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.errors import InputError
from mstknn._support.groups import Permutations, Resources, Seeded
from mstknn._support.options import positive_number
from mstknn._support.settings import Settings
from mstknn.io.settings import Classes, CohortSettings, Input, Layout

_MOST_REPEATS = 1000  # Stability compares every two lists, and each repeat adds five.


def _penalties(name: str, given: Any) -> tuple[float, ...]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    if not (
        values := {positive_number(name, v, 1e300) for v in (given if is_several else [given])}
    ):
        raise InputError(f"{name} must be one or more positive numbers.")
    return tuple(sorted(values))


@dataclass(frozen=True, kw_only=True)
class Method(Settings):
    """How features are selected. An option that is None takes its method's default."""

    PANEL = "Method"

    method: Any = fields.choice(
        "l1l2",
        "l1l2 finds a short list of features; srda ranks them all and keeps the best.",
        ("l1l2", "srda"),
        python_help="Or an L1L2, an SRDA, or any scikit-learn estimator that ranks features.",
    )
    size: int | None = fields.whole(
        None, "For srda: how many features to keep. By default cross-validation chooses."
    )
    frequency: float | None = fields.positive(
        None, "For l1l2: the share of the folds that must select a feature; by default 0.4.", 1
    )
    grid: str | None = fields.choice(
        None,
        "For l1l2: the penalties to try. The default is sparse; reference gives far longer lists.",
        ("sparse", "reference"),
    )
    penalty: float | Sequence[float] | None = fields.option(
        None,
        "For srda: how strongly weights are shrunk; by default 1. Give several to choose among.",
        "X",
        check=_penalties,
        shell_type=float,
        repeats=True,
    )
    repeats: int | None = fields.whole(
        None,
        "For srda: how often the inner folds are drawn afresh; by default 100.",
        most=_MOST_REPEATS,
        python_help="Other estimators take 10.",
    )
    scale: bool = fields.switch("Give every feature the same spread before selecting.")


@dataclass(frozen=True, kw_only=True)
class Search(Method, Resources, Seeded):
    """A method, and the nested cross-validation that tunes and judges it."""

    PANEL = "Validation"

    folds: int | None = fields.whole(
        None, "How many parts are held out in turn to measure accuracy; by default up to 10.", 2
    )
    inner_folds: int | None = fields.whole(
        None, "How many parts tune the method in each fold; by default 3 for l1l2, 5 for srda.", 2
    )
    permutations: int = fields.like(
        Permutations,
        "permutations",
        0,
        help="Repeat it all this often with shuffled outcomes, for a p-value; 99 is usual.",
    )
    independent: bool = fields.switch(
        "The list given as `features` was chosen without these samples, so accuracy is fair."
    )


@dataclass(frozen=True)
class FindSettings(Search):
    """The search, on a cohort that has been loaded."""

    cohort: Any = fields.python_only(MISSING, "What `load_cohort` returned.")


@dataclass(frozen=True, kw_only=True)
class SignatureSettings(Search, CohortSettings):
    """Find the few features that tell cases from controls, and how well they do it."""

    VERB = "signature"
    WRITES = (
        *("model.json", "features.txt", "measured.txt"),
        *("signature.tsv", "predictions.tsv", "confusion.tsv", "frequencies.tsv", "tuning.tsv"),
        *("scores.svg", "heatmap.svg", "shuffles.svg", "sizes.svg", "error-surface.svg"),
    )


@dataclass(frozen=True, kw_only=True)
class _Known(Settings):
    PANEL = "Known outcomes"

    label: str | None = fields.like(
        Classes, "label", help="The column of true classes, to count the errors against."
    )
    case: Any = fields.like(
        Classes, "case", help="The class of the cases, if it is not named as in the model."
    )
    independent: bool = fields.switch(
        "The model was trained on none of these samples, even where their ids are the same."
    )


@dataclass(frozen=True)
class PredictSettings(_Known, Layout):
    """Score new samples with a saved signature, and call their classes."""

    VERB = "predict"
    WRITES = ("predictions.tsv", "confusion.tsv", "scores.svg")
    PANEL = "Input"

    model: Any = fields.argument(
        "The folder that mstknn signature wrote, or its model.json.",
        "MODEL",
        python_help="Or a Signature, or its Model.",
    )
    expression: Any = fields.like(Input, "expression")
    samples: Any = fields.like(Input, "samples")
    _: KW_ONLY
    where: str | Sequence[str] | None = fields.like(Input, "where")
    transform: str | None = fields.choice(
        None, "Skip the transform used in training, since these values have had it.", ["none"]
    )
    missing: str | None = fields.choice(
        None, "Fill gaps with the means of the training samples.", ["impute"]
    )
