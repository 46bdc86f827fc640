"""From clusters to findings: what tracks each marker, and whether that is more than chance.

docs/report.md describes the analyses, and docs/select.md the feature-set signature.

stored      a run's input, as the screen's passes take it
clusters    a marker's own cluster and its tree
modules     the modules against the markers, and against gene sets
lists       hits grouped by cluster or shared row, and the rows that several markers share
strata      what differs between two runs
analysis    the public calls that put those together
matching    finding another study's rows in a cohort
validation  chosen pairs in a second cohort
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
