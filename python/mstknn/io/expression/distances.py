"""Moved to `opening`."""

from mstknn.io.expression.opening import read_distances

__all__ = ["read_distances"]
