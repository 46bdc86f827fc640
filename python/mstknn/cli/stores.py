"""Until the table of verbs names their new home."""

from mstknn.cli.cluster import export, info, recut

__all__ = ["export", "info", "recut"]
