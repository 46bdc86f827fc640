"""Discriminant pathways: those whose co-expression differs between cases and controls.

See docs/pathways.md.

`run` brings the signature and its terms, `networks` infers a network for each class and measures
their distance, and `comparing` chooses the threshold and tests by permutation.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
