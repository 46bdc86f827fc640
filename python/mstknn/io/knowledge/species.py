"""Choosing one species, whether it is given by its code, its taxon id or its name."""

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn.io.text.tables import plain_name

# The code of miRBase and KEGG, then NCBI's taxon ids, then names.
_SPECIES = (
    "hsa 9606 human homosapiens",
    "mmu 10090 mouse musmusculus",
    "rno 10116 rat rattusnorvegicus",
    "dre 7955 zebrafish daniorerio",
    "dme 7227 fly drosophilamelanogaster",
    "cel 6239 worm caenorhabditiselegans",
    "sce 559292 4932 yeast saccharomycescerevisiae",
    "ath 3702 arabidopsis arabidopsisthaliana",
    "gga 9031 chicken gallusgallus",
    "bta 9913 cow bostaurus",
    "ssc 9823 pig susscrofa",
)
_CODES = {name: names.split()[0] for names in _SPECIES for name in names.split()}


def species_code(name: object) -> str:
    """The code of a common species. Any other stays as it is."""
    return _CODES.get(plain_name(name), plain_name(name))


def of_other_species(marks: pd.Series, species: str | None, source: str) -> pd.Series:
    """Which rows are marked as another species'. If none is chosen, there must be only one."""
    codes = {mark: species_code(mark) for mark in marks.value_counts().index}
    present = list(dict.fromkeys(codes.values()))
    if not species and len(present) > 1:
        raise InputError(
            f"{source} holds several species ({listing(present)}). "
            f"Choose one, as by `species={present[0]!r}`."
        )
    wanted = species_code(species) if species else next(iter(present), "")
    if present and wanted not in present:
        raise InputError(
            f"{source} has no usable row: none is of the species {species}. "
            f"Choose `species` from: {listing(present, 12)}."
        )
    return marks.isin([mark for mark, code in codes.items() if code != wanted])
