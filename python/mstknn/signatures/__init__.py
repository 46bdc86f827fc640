"""Signatures: the features that tell cases from controls. See docs/signatures.md.

`search` runs the outer folds. Within them, `by_frequency` selects with l1l2, and `by_consensus`
with SRDA or any other ranking. Both end in the ridge classifier of `linear`, which `model` saves
and `prediction` applies.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
