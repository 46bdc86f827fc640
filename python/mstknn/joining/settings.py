"""The options of join."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Output
from mstknn._support.settings import Settings
from mstknn.study.settings import SCALES, Input


@dataclass(frozen=True)
class JoinSettings(Settings):
    """Join cohorts into one study, with the genes that all of them measure, on one scale."""

    VERB, WRITES, PANEL = "join", ("expression.tsv", "samples.tsv", "lost.tsv"), "Cohorts"

    expressions: Any = fields.argument(
        "Two or more matrices, in any format that the other verbs read.", "EXPR", repeats=True
    )
    samples: Any = fields.data(
        "A sample table for each matrix, in the same order. Write none for one that has none.",
        repeats=True,
    )
    _: KW_ONLY
    annotation: Any = fields.data(
        "The genes of a platform's probes. Give one for each matrix that needs it.", repeats=True
    )
    scale: Any = fields.texts(
        "What the values are: once for all matrices, or for each. none has them judged.",
        "|".join(SCALES),
    )
    transform: Any = fields.texts(
        "How to convert the values, such as by rarefy: once for all matrices, or once for each. "
        "none leaves a matrix to be judged.",
        "A,B",
    )
    names: Any = fields.texts("What to call the cohorts; by default, after their files.", "A,B")
    where: Any = fields.like(Input, "where")
    missing: str = fields.like(
        Input, "missing", "drop", help="Drop rows with gaps, or fill in their cohort's median."
    )
    pseudocount: float | None = fields.like(Input, "pseudocount")
    prefix: bool = fields.switch("Put its cohort's name before each sample's id.")
    independent: bool = fields.switch("Declare that samples whose values are alike are different.")
    out: Path | None = fields.like(Output, "out", help="Write the joined study into this folder.")
    force: bool = fields.like(Output, "force")
