"""The reports of a run, of a screen and of a validation.

findings    what was found, in words
figures     a marker against its best pair, against chance, and in its tree
overview    figures of the whole: overlap, cluster sizes, two runs
page        the sections, and the commands that repeat the work
validation  the report of chosen pairs in a second cohort
"""
