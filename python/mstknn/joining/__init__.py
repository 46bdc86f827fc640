"""Several cohorts as one study: the genes that all measure, on one scale, each sample once."""
