"""Moved to `terms`."""

from mstknn.genes.terms import LEAST_IN_SET, MOST_IN_SET, KnownSets

__all__ = ["LEAST_IN_SET", "MOST_IN_SET", "KnownSets"]
