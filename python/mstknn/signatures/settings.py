"""The options of `signature`, `find_signature` and `predict`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, MISSING, dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Permutations, Resources, Seeded
from mstknn._support.messages import InputError
from mstknn._support.options import one_or_several, positive_number
from mstknn._support.settings import Settings
from mstknn.io.settings import Layout
from mstknn.study.settings import (
    Classes,
    CohortSettings,
    Covariates,
    Independence,
    Input,
    Subjects,
    Survival,
)

MOST_PAIRS = 100
METHOD_OPTIONS: dict[str, dict[str, Any]] = {  # The options that apply to each, with defaults.
    "l1l2": {"frequency": 0.4, "grid": "sparse", "standardise": False, "inner_folds": 3},
    "srda": {"size": None, "penalty": 1, "repeats": 100, "standardise": False, "inner_folds": 5},
    "pairs": {"size": None},
}
_MOST_REPEATS = 1000  # Stability compares every two lists, and each repeat adds five.


def positive_numbers(name: str, given: Any) -> tuple[float, ...]:
    """One or several, distinct and ascending."""
    values = {positive_number(name, value, 1e300) for value in one_or_several(given)}
    if not values:
        raise InputError(f"{name} must be one or more positive numbers.")
    return tuple(sorted(values))


@dataclass(frozen=True, kw_only=True)
class Method(Settings):
    """How features are selected. An option that is None takes its method's default."""

    PANEL = "Method"

    method: Any = fields.choice(
        "l1l2",
        "l1l2 finds a short list of features, and srda ranks them all; both take two classes or "
        "survival. pairs makes a few rules that each compare two rows, and also takes several "
        "classes.",
        tuple(METHOD_OPTIONS),
        python_help="Or an L1L2, an SRDA, or any scikit-learn estimator that ranks features.",
    )
    size: int | None = fields.whole(
        None,
        "For srda, how many features; for pairs, how many rules (of several classes, for each). "
        "By default cross-validation chooses.",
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
        check=positive_numbers,
        shell_type=float,
        repeats=True,
    )
    repeats: int | None = fields.whole(
        None,
        "For srda: how often the inner folds are drawn afresh; by default 100.",
        most=_MOST_REPEATS,
        python_help="Other estimators take 10.",
    )
    standardise: bool = fields.switch(
        "For l1l2 and srda: give every feature the same spread first."
    )
    shared_with: Any = fields.data(
        "The annotation of the platform that the model is meant for. Only rows whose genes it also "
        "measures are used."
    )

    @property
    def family(self) -> str:
        """The method whose options apply. Any ranking takes those of srda."""
        if isinstance(self.method, str):
            return self.method
        return "l1l2" if hasattr(self.method, "method_fields") else "srda"  # Only L1L2 has that.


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

    def __post_init__(self) -> None:
        super().__post_init__()
        for owner, options in METHOD_OPTIONS.items():
            for option in options:
                if getattr(self, option) and option not in METHOD_OPTIONS[self.family]:
                    raise InputError(
                        f"`{option}` does not apply to this method. Leave it out, or use "
                        f'`method="{owner}"`.'
                    )


@dataclass(frozen=True)
class FindSettings(Search):
    """The search, on a cohort that has been loaded."""

    cohort: Any = fields.python_only(MISSING, "What `load_cohort` returned.")
    _: KW_ONLY
    independent: bool = fields.like(Independence, "independent")


@dataclass(frozen=True, kw_only=True)
class _Outcome(Settings):
    PANEL = Classes.PANEL

    survival: str | Sequence[str] | None = fields.like(Survival, "survival")


@dataclass(frozen=True, kw_only=True)
class LoadCohortSettings(Covariates, _Outcome, CohortSettings):
    """A matrix with its outcome and design."""


@dataclass(frozen=True, kw_only=True)
class SignatureSettings(Search, Independence, LoadCohortSettings):
    """Find the few features, or pairs, that predict an outcome, and how well they do it."""

    VERB = "signature"
    WRITES = (
        *("model.json", "features.txt", "measured.txt"),
        *("signature.tsv", "predictions.tsv", "confusion.tsv", "frequencies.tsv", "tuning.tsv"),
        *("scores.svg", "heatmap.svg", "shuffles.svg", "sizes.svg", "error-surface.svg"),
        *("survival.svg", "pairs.svg", "baselines.tsv", "cohorts.tsv", "cohorts.svg"),
    )


@dataclass(frozen=True, kw_only=True)
class _Known(Subjects):
    PANEL = "Known outcomes"

    label: str | None = fields.like(
        Classes, "label", help="The column of true classes, to count the errors against."
    )
    case: Any = fields.like(
        Classes, "case", help="The class of the cases, if it is not named as in the model."
    )
    survival: str | Sequence[str] | None = fields.like(Survival, "survival")
    independent: bool = fields.switch(
        "The model was trained on none of these samples, even where their ids or values agree."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.case is not None and self.label is None:
            raise InputError("`case` is a class of the column that `label` names. Give that too.")
        if self.survival and self.label is not None:
            raise InputError("Give one outcome to test against: `survival`, or `label`.")


@dataclass(frozen=True)
class PredictSettings(_Known, Layout):
    """Score new samples with a saved signature, and call their classes."""

    VERB = "predict"
    WRITES = (
        *("predictions.tsv", "confusion.tsv", "baselines.tsv", "matches.tsv"),
        *("scores.svg", "survival.svg"),
    )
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
    annotation: Any = fields.like(
        Input,
        "annotation",
        help="The genes of these rows, to find the model's genes on another platform: a GEO "
        "platform, or a table of probes and genes.",
    )
    scale: str | None = fields.like(
        Input, "scale", help="What these values are, if not what those of training were."
    )
    transform: str | None = fields.like(
        Input,
        "transform",
        help="Convert the values this way, and not as in training; none leaves them as they are.",
    )
    pseudocount: float | None = fields.like(Input, "pseudocount")
    missing: str | None = fields.choice(
        None, "Fill gaps with the training means. A model of pairs does without.", ["impute"]
    )
    recalibrate: bool = fields.switch(
        "Take each row's level and spread from these samples, as another platform or batch needs. "
        "It assumes the mix of classes of training, and makes no calls where that is in doubt."
    )
    case_share: float | None = fields.real(
        None, "Recalibrate, expecting this share of the samples to be cases, from 0 to 1.", most=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale and self.transform:
            raise InputError("`scale` chooses the transform. Give either it or `transform`.")
        if self.case_share is not None:
            object.__setattr__(self, "recalibrate", True)
