"""The options of `serve`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mstknn._support import fields
from mstknn._support.messages import InputError
from mstknn.subpathways.settings import DATA_HELP, ContrastInput, Preparation


@dataclass(frozen=True, kw_only=True)
class _Contrasts(Preparation):
    PANEL = "Input"

    contrasts: Any = fields.option(
        None,
        f"The store that cluster wrote. Or, for subpathways, one or more contrasts. {DATA_HELP}",
        "STORE|DATA...",
        shell_type=Path,
        argument=True,
        repeats=True,
    )
    samples: Any = fields.like(ContrastInput, "samples")


@dataclass(frozen=True, kw_only=True)
class ServeSettings(_Contrasts):
    """`contrasts` lists files, or maps names to data."""

    VERB = "serve"
    PANEL = "Page"

    demo: bool = fields.switch("Show the subpathways of generated data, in place of any files.")
    port: int = fields.whole(8050, "The port to listen on; 0 takes any free one.", 0, 65_535)

    def __post_init__(self) -> None:
        super().__post_init__()
        own = (self.contrasts, self.pathways, self.mirna, self.gene_sets)
        if self.demo and any(given is not None for given in own):
            raise InputError("`demo=True` brings its own data. Leave it out to use your files.")
        if not self.demo and not self.contrasts:
            raise InputError("Give a store or a table of fold changes, or try `demo=True`.")
