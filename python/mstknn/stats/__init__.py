"""Ranks, permutations, folds, covariates and multiple testing."""
