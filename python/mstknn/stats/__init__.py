"""Ranks, permutations, covariates, multiple testing and survival."""
