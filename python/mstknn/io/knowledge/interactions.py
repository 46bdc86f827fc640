"""Moved to `pathways`."""

from mstknn.io.knowledge.pathways import COMPOUND_PREFIXES, SUBTYPES, Edge, Pathway

__all__ = ["COMPOUND_PREFIXES", "SUBTYPES", "Edge", "Pathway"]
