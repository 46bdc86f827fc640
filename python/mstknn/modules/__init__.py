"""Modules: groups of rows, or of pairs, that follow one profile. See docs/method-modules.md.

vectors       measures how far the samples depend on each other, and evens out dominant axes
source        cleans a study's rows and pairs, and gives them as unit vectors
groups        finds the modules of vectors in memory: a tree, its best cut, and refinement
members       applies the user's controls to modules
finding       runs these for rows and pairs, reruns them for stability, and makes the record
table         shows a record by name, and `analysis` adds its markers and gene sets
report        words and draws an analysis
run           the verb, and `add_modules`
preservation  saves modules, and tests them in another study

The loops over vectors are in cpp/modules.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
