"""Ranking every pair of rows against markers, and asking whether that is more than chance.

outcome     a marker on its samples, with its covariates, blocks and permutations
passes      the two passes over all nodes: the strongest, and the permutations' tail
circular    when p-values would be circular, and are withheld
pairs       what else is worth knowing of each hit
sets        the gene sets that hold both genes of a pair
accuracy    cross-validation, for two classes
job         all of those for one marker; the report of a run does the same
screen      the public call
"""
