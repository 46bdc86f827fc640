"""The reports of a run, of a screen and of a validation.

findings    what was found, in words
columns     how tables are headed and explained
screening   what the terminal shows, and the files of every screen
figures     a marker against its best pair, against chance, and in its tree
overview    figures of the whole: overlap, cluster sizes, two runs
modules     the section on modules, with its figures in module_figures
page        the sections, and the commands that repeat the work
selection   the report of a feature-set signature
validation  the report of chosen pairs in a second cohort
"""
