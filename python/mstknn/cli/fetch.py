"""`mstknn fetch`."""

from pathlib import Path
from typing import Annotated

import typer


def fetch(
    accession: Annotated[str, typer.Argument(help="A GEO series, such as GSE1297.")],
    cache: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where files go: by default $MSTKNN_CACHE or ~/.cache/mstknn."
        ),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="A server with GEO's layout, to use instead.")
    ] = None,
) -> None:
    """Download a GEO series and its platform, and print where the files are."""
    from mstknn.io.expression.fetch import fetch_series

    parts = fetch_series(accession, cache, mirror=mirror)
    typer.echo("platform\texpression\tannotation")
    for part in parts:
        typer.echo(f"{part.platform}\t{part.expression}\t{part.annotation or ''}")
