"""Moved to `terms`."""

from mstknn.genes.terms import by_kind_of_id as by_kind_of_id
from mstknn.genes.terms import load_knowledge as load_knowledge
