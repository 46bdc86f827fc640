"""Subnetwork markers in a protein interaction network. See docs/pathways.md.

`inputs` gives cohorts, network and gene sets one kind of gene id. `search` finds the markers, and
`evaluation` repeats that in each fold and tests them on held-out samples. `run` does it all.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
