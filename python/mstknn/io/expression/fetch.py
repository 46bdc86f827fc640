"""Downloading a GEO series and its platforms into a cache."""

import gzip
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pooch
import requests

from mstknn._support.messages import InputError, note
from mstknn._support.paths import FilePath
from mstknn.io.text.files import reading

_FILE_SITE = "https://ftp.ncbi.nlm.nih.gov"
_QUERY_SITE = "https://www.ncbi.nlm.nih.gov"
_TIMEOUT_SECONDS = 60
_RETRIES = 3


@dataclass(frozen=True)
class Fetched:
    """The part of a series that was measured on one platform."""

    platform: str
    expression: Path
    annotation: Path | None  # None if it has no table, as with sequencers, or that cannot be had.


def fetch_series(
    accession: str, cache: FilePath | None = None, *, mirror: str | None = None
) -> list[Fetched]:
    """The series matrix and annotation for each platform of a series, downloaded only once.

    `cache` defaults to $MSTKNN_CACHE, or else ~/.cache/mstknn. `mirror` stands in for both of
    GEO's sites. A file in the cache is always whole.
    """
    accession = accession.strip().upper()
    if not re.fullmatch(r"GSE[1-9][0-9]*", accession):
        raise InputError(f"{accession!r} is not a GEO series. Give an accession such as GSE1297.")
    if mirror and not re.match("https?://", mirror):
        raise InputError(f"The mirror {mirror!r} is no web address. Start it with https://.")
    folder = Path(cache or os.environ.get("MSTKNN_CACHE") or "~/.cache/mstknn").expanduser()
    files, queries = ((mirror or site).rstrip("/") + "/geo" for site in (_FILE_SITE, _QUERY_SITE))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        matrices = _matrices(accession, files, folder)
        platforms = [_platform_of(matrix) for matrix in matrices]
        return [
            Fetched(platform, matrix, _annotation(platform, files, queries, folder))
            for platform, matrix in zip(platforms, matrices, strict=True)
        ]
    except OSError as error:
        raise InputError(f"Cannot write to {folder} ({error}). Choose another `cache`.") from error


def _directory(accession: str) -> str:
    """GEO groups accessions by the thousand: GSE1nnn/GSE1297, and GPLnnn/GPL96."""
    return f"{re.sub(r'[0-9]{1,3}$', 'nnn', accession)}/{accession}"


def _matrices(series: str, files: str, folder: Path) -> list[Path]:
    url, index = f"{files}/series/{_directory(series)}/matrix/", folder / f"{series}.index"
    names = _matrix_names(index, series) if _download(url, index) else []
    if names and all(_download(url + name, folder / name) for name in names):
        return [folder / name for name in names]
    remedy = f"Move {index} away" if index.exists() else "Check the number, and that it is public"
    raise InputError(f"GEO has no series matrix for {series}. {remedy}.")


def _matrix_names(index: Path, series: str) -> list[str]:
    pattern = rf"\b{series}(?:-GPL\d+)?_series_matrix(?:-\d+)?\.txt\.gz"
    return sorted({name.decode() for name in re.findall(pattern.encode(), index.read_bytes())})


def _platform_of(matrix: Path) -> str:
    with reading(matrix), gzip.open(matrix) as lines:
        for line in lines:
            if match := re.match(rb"!Sample_platform_id\W+(GPL\d+)", line):
                return match[1].decode()
    raise InputError(f"{matrix} is no series matrix. Move it away, or choose another `cache`.")


def _annotation(platform: str, files: str, queries: str, folder: Path) -> Path | None:
    """GEO's own annotation, or else the submitter's table.

    That comes from the query page: the platform's file holds every sample ever run on it.
    """
    curated, submitted = folder / f"{platform}.annot.gz", folder / f"{platform}.soft"
    url = f"{files}/platforms/{_directory(platform)}/annot/{curated.name}"
    page = f"{queries}/query/acc.cgi?targ=self&acc={platform}&form=text&view=data"
    try:
        if curated.exists() or (not submitted.exists() and _download(url, curated)):
            return curated
        if _download(page, submitted) and b"!platform_table_begin" in submitted.read_bytes():
            return submitted
        note(f"Platform {platform} has no table of probes.")
    except InputError as error:
        note(
            f"The annotation of {platform} could not be had ({error.__cause__}). To name rows by "
            f"their genes, open {page} in a browser and save it as {submitted}."
        )
    return None


def _download(url: str, target: Path) -> bool:
    """See that the target exists, and is whole; False if the server has no such file."""

    def whole(url: str, partial: str, _: Any) -> None:
        Path(partial).unlink()  # pooch made it private. Made anew, it gets the usual permissions.
        try:
            pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(url, partial, None)
        except requests.HTTPError as error:
            if getattr(error.response, "status_code", None) == requests.codes.not_found:
                raise FileNotFoundError(url) from error
            raise
        _check_whole(Path(partial), target.name)

    name = target.name
    cache = pooch.Pooch(target.parent, "", {name: None}, {name: url}, retry_if_failed=_RETRIES)
    try:
        cache.fetch(name, downloader=whole)
    except FileNotFoundError:
        return False
    except (ValueError, requests.RequestException) as error:
        raise InputError(
            f"Could not download {url} ({error}). Check the connection and try again."
        ) from error
    return True


def _check_whole(path: Path, name: str) -> None:
    """Check a download before it takes its name. After a ValueError, pooch tries again."""
    if name.endswith(".index") and not _matrix_names(path, name.removesuffix(".index")):
        raise FileNotFoundError(name)
    if name.endswith(".gz"):
        with reading(name), gzip.open(path) as stream:
            if not stream.seek(0, os.SEEK_END):  # Reads it all, which checks its checksum.
                raise ValueError("the file is empty")
    elif name.endswith(".soft"):
        text = path.read_bytes()
        if not text.lstrip().startswith(b"^PLATFORM"):
            raise ValueError("GEO sent a web page instead, as when it asks for a CAPTCHA")
        if b"!platform_table_begin" in text and b"!platform_table_end" not in text:
            raise ValueError("the table is cut short")
