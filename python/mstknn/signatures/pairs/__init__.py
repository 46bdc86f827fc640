"""Models made of pairs: `search` finds them, `rules` scores by them, `nested` picks the size."""
