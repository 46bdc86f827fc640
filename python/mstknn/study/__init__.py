"""The one study that every verb takes. `loading` makes it, and `study` holds it.

cleaning     a matrix beside its sample table; its gaps, its `transforms` and the `choice` of rows
markers      which samples are used, and their markers as numbers; with `classes` and `survival`
scale        what the values are
outcome      a number, classes or a survival time
design       subjects, blocks, covariates and cohorts, and their shuffles and folds; with `strata`
origin       whether the samples had a part in choosing what is tested on them
covariates   the other columns of the sample table that go with an outcome
"""
