"""The pages of `enrich` and `integrate`."""
