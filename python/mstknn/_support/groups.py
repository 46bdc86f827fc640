"""The groups of options that most verbs share. Those about input are in `mstknn.study.settings`."""

from dataclasses import dataclass
from pathlib import Path

from mstknn._support import fields
from mstknn._support.options import MAX_PERMUTATIONS, MAX_SEED
from mstknn._support.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Resources(Settings):
    PANEL = "Resources"

    threads: int | None = fields.whole(
        None, "How many threads to use; by default one for each core.", recorded=False
    )
    progress: bool = fields.switch("Show the plan and the time left.", True, recorded=False)


@dataclass(frozen=True, kw_only=True)
class Seeded(Settings):
    PANEL = "Resources"

    seed: int = fields.whole(0, "The same seed gives the same random draws.", 0, MAX_SEED)


@dataclass(frozen=True, kw_only=True)
class Permutations(Seeded):
    PANEL = "Test"

    permutations: int = fields.whole(
        1000,
        "How often to shuffle, to learn what chance gives; 0 tests nothing.",
        0,
        MAX_PERMUTATIONS,
    )


@dataclass(frozen=True, kw_only=True)
class Output(Settings):
    """Where a verb writes its result. From Python, that is the result's `write`."""

    PANEL = "Output"

    out: Path | None = fields.data(
        "Write the page, tables and figures into this folder.", "DIR", short="-o", recorded=False
    )
    force: bool = fields.switch("Replace an earlier result there.", recorded=False)
