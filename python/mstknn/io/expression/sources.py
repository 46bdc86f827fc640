"""Moved to `expression.opening`."""

from mstknn.io.expression.opening import reading_bytes as reading_bytes
