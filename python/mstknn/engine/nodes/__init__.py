"""The nodes of a run: their numbers, names and values."""
