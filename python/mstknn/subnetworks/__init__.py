"""Subnetwork markers in a protein interaction network. See docs/subnetworks.md.

`inputs` gives cohorts, network and gene sets one kind of gene id. `activity` scores genes, `search`
finds the markers, and `discovery` adds their rivals, among them those of `greedy`. `evaluation`
tests markers on held-out samples, and `run` runs it all and has `tables` set out the result.

Profiles have a row for each gene and a column for each sample.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
