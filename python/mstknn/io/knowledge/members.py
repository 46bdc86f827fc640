"""Moved to `knowledge.genesets`."""

from mstknn.io.knowledge.genesets import Members as Members
from mstknn.io.knowledge.genesets import distinct as distinct
