"""Enrichment: the terms that a list of genes favours, in one study or several.

See docs/pathways.md.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
