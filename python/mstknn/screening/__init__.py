"""Ranking every pair of rows against markers, and asking whether that is more than chance.

outcome      a marker on its samples, and the shuffles that a run's markers share
nodes        a matrix's rows and pairs, with their fold changes
passes       the passes over all nodes: the strongest, and the shuffles' tail
checkpoints  what lets a killed screen go on
testing      those passes for all markers, and one correction over them
circular     when p-values would be circular, and are withheld
hits         what is worth knowing of each hit, and which hits are distinct
sets         the gene sets that hold both genes of a pair
scores       a signed score for every gene
accuracy     cross-validation, for two classes
job          all of those; the report of a run does the same
screen       the public call
"""
