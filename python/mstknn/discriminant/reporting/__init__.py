"""The page of `discriminant`."""

from mstknn.discriminant.reporting.contents import report

__all__ = ["report"]
