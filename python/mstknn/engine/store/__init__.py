"""The HDF5 file that holds a run. Nothing outside this package knows its paths."""
