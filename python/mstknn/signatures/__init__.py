"""Signatures: the features that predict an outcome. See docs/signatures.md.

`run` loads the study, fits a method and judges it. The methods are `elastic_net` (l1l2), `ranking`
(SRDA or any estimator) and `pairs`; `training` says what they take and give. `validation` holds
samples out, shuffles outcomes and fits the baselines, alike for every method, and `accuracy`
measures the scores. `model` saves a signature, `prediction` applies it, and `drift` says when not
to call a sample. The results, with their pages, are in `result` and `prediction_result`.

Only `estimators` imports scikit-learn, which would double the time of a small job.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
