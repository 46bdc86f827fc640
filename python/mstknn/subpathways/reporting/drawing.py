"""Moved."""

from mstknn.subpathways.drawing import *  # noqa: F403
