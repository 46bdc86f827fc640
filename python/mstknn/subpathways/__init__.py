"""Disease-specific subpathways: the parts of signed pathways that a contrast perturbs.

`subpathways` does everything. To ask several questions of one study, call `meta_pathway` and
`perturb` once, and `extract` for each `Query`.

`graph` merges pathways and miRNAs, and `changes` reads a contrast. `perturbation` passes the fold
changes, and shuffles of them, along the edges; `impact` does so within each pathway. `extraction`
grows structures through the significant nodes, and `calibration` compares them with those of the
shuffles. `terms` and `disease` say what the structures mean. `run` does it all.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
