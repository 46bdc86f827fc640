"""The files that a user's arguments stand for, and opening one in HDF5."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from mstknn._support.messages import InputError

FilePath = str | os.PathLike[str]


def split_hdf5(path: FilePath) -> tuple[str, str] | None:
    """The file and the dataset's name, which may be empty, in `file.h5:/name`; else None."""
    match = re.fullmatch(r"(.*\.(?:h5|hdf5|hdf))(?::(.*))?", os.fspath(path), re.IGNORECASE)
    return (match[1], match[2] or "") if match else None


def source_file(expression: Any) -> Path | None:
    """The file that an expression matrix is read from.

    Parameters
    ----------
    expression
        A path, "file.h5:/name", an h5py dataset, a memory map or a backed AnnData.

    Returns
    -------
    Path or None
        None for data that is only in memory.

    Examples
    --------
    >>> mstknn.io.source_file("study.h5:/counts").name
    'study.h5'
    """
    if isinstance(expression, str | os.PathLike):
        hdf5 = split_hdf5(expression)
        return Path(hdf5[0] if hdf5 else expression).expanduser()
    if type(expression).__module__.startswith("h5py"):
        return Path(expression.file.filename)
    if (np := sys.modules.get("numpy")) is None:  # Then this is no array, and --help stays quick.
        return None
    while isinstance(expression, np.ndarray) and not isinstance(expression, np.memmap):
        expression = expression.base
    if isinstance(expression, np.memmap) or hasattr(type(expression), "isbacked"):
        return Path(expression.filename) if expression.filename else None
    return None


def scratch_folder(given: FilePath | None) -> Path | None:
    """The folder that the option `scratch` names, which must exist."""
    folder = None if given is None else Path(given).expanduser().resolve()
    if folder and not folder.is_dir():
        raise InputError(f"The scratch folder {given} does not exist. Create it first.")
    return folder


def open_hdf5(path: FilePath, **options: Any) -> Any:
    """An h5py.File, beside any other handle on that file, and on file systems without locks.

    HDF5 refuses a second handle whose locking differs from the first's, so h5py's default comes
    first: it is what a user's own code has.
    """
    import h5py

    try:
        return h5py.File(path, "r", **options)
    except OSError:
        return h5py.File(path, "r", locking=False, **options)
