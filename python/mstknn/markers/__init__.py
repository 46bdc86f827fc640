"""From clusters to findings: what tracks each marker, and whether that is more than chance.

analysis   the public calls, and the result of a run, which extends that of a screen
runs       a run's study, and each marker's own cluster
strata     what differs between two runs
page       the sections and figures that only a run has
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
