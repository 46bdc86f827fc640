"""Signatures: the features that predict an outcome. See docs/signatures.md.

`run` draws the outer folds and gathers the result. Within them, `by_frequency` selects with l1l2
and `by_consensus` with SRDA or any other ranking, and both end in the ridge classifier of `linear`;
`pairs` makes rules of two rows each. `model` saves either kind, and `prediction` applies it.

Only the estimators import scikit-learn, which would double the time of a small job.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
