"""EM-MSTkNN beside other methods of clustering. See docs/clusters.md.

Every method sees the same `rows.Standardised` nodes and returns a label for each, -1 for none.
`compare` runs each in a child process (`limits`) and judges the labels (`scoring`).
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
