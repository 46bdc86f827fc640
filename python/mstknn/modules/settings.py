"""The options of `modules` and `add_modules`."""

from dataclasses import KW_ONLY, MISSING, dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Resources
from mstknn.engine.settings import Distance, Hardware, Level, Memory, Pairs
from mstknn.screening.settings import Testing
from mstknn.study.settings import Covariates, Knowledge, LoadSettings, Reading, Subjects


@dataclass(frozen=True, kw_only=True)
class Controls(Memory):
    PANEL = "Modules"

    min_size: int | None = fields.like(Level, "min_module_size")
    min_kme: float | None = fields.like(Level, "min_kme")
    merge_at: float | None = fields.like(Level, "merge_at")
    modules: int | None = fields.whole(
        None, "Make this many: merge related modules and drop the smallest, or split the loosest."
    )
    signed: bool = fields.switch("Keep rows that mirror each other in different modules.")


@dataclass(frozen=True, kw_only=True)
class ModulesSettings(Resources, Controls, Knowledge, Testing, LoadSettings):
    """Group genes into co-expression modules, and test those against markers."""

    VERB, PANEL = "modules", "Modules"
    WRITES = ("modules.*", "modules-*.svg", "module-*.tsv", "module-*.svg")

    ops: Any = fields.like(
        Pairs, "ops", help="Also seek modules of pairs: ratio, sum, difference, product, or all."
    )


@dataclass(frozen=True)
class AddModulesSettings(Hardware, Controls, Covariates, Subjects, Reading):
    adata: Any = fields.python_only(MISSING, "An AnnData, which is samples or cells by genes.")
    _: KW_ONLY
    metric: str = fields.like(Distance, "metric", help="Modules are the same under every metric.")
    key_added: str = fields.option("module", "The name to write the results under.")
    progress: bool = fields.like(Resources, "progress", False)
