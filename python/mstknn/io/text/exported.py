"""Moved to `cells`."""

from mstknn.io.text.cells import unguarded as unguarded
