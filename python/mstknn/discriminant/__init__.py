"""Discriminant pathways: those whose co-expression differs between cases and controls.

See docs/discriminant.md.

`networks` infers a network for each class, `spectra` measures their distance, `comparing` chooses
the threshold, `ranking` tests by permutation, and `run` brings the signature and its terms.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
