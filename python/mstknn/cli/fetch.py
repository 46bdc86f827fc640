"""`mstknn fetch`."""

from dataclasses import KW_ONLY, MISSING, dataclass
from pathlib import Path

from mstknn._support import fields
from mstknn._support.settings import Settings


@dataclass(frozen=True)
class FetchSettings(Settings):
    accession: str = fields.option(
        MISSING, "The accession of a series in GEO, such as GSE1297.", "ACCESSION", argument=True
    )
    _: KW_ONLY
    cache: Path | None = fields.data(
        "The folder for the files; by default $MSTKNN_CACHE or ~/.cache/mstknn.", "DIR"
    )
    mirror: str | None = fields.option(
        None, "Download from this server, which has GEO's layout, instead of NCBI's.", "URL"
    )


def fetch(settings: FetchSettings) -> None:
    """Download the matrix and gene annotation of a GEO series, and print where the files are."""
    from mstknn.io.expression.fetch import fetch_series

    parts = fetch_series(settings.accession, settings.cache, mirror=settings.mirror)
    print("platform\texpression\tannotation")
    for part in parts:
        print(f"{part.platform}\t{part.expression}\t{part.annotation or ''}")
