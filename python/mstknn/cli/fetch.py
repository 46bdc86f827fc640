"""`mstknn fetch`."""

from pathlib import Path
from typing import Annotated

import typer


def fetch(
    accession: Annotated[
        str, typer.Argument(help="The accession of a series in GEO, such as GSE1297.")
    ],
    cache: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder for the files; by default $MSTKNN_CACHE or ~/.cache/mstknn.",
        ),
    ] = None,
    mirror: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Download from this server, which has GEO's layout, instead of NCBI's.",
        ),
    ] = None,
) -> None:
    """Download the matrix and gene annotation of a GEO series, and print where the files are."""
    from mstknn.io.expression.fetch import fetch_series

    parts = fetch_series(accession, cache, mirror=mirror)
    typer.echo("platform\texpression\tannotation")
    for part in parts:
        typer.echo(f"{part.platform}\t{part.expression}\t{part.annotation or ''}")
