"""Opening an HDF5 file to read."""

from typing import Any

from mstknn._support.paths import FilePath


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
