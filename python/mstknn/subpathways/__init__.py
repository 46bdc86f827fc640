"""Disease-specific subpathways: the parts of signed pathways that a contrast perturbs.

`subpathways` does everything. To ask several questions of one study, call `meta_pathway` and
`perturb` once, and `extract` for each `Query`.

`graph` merges pathways and miRNAs, and `changes` reads a contrast. `propagation` passes changes
along edges, and `perturbation` compares the outcome with that of shuffles. `extraction` grows and
tests structures of significant nodes, and `terms` says what they mean. `run` does it all.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
