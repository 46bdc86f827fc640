"""Moved."""

from mstknn.subpathways.wording import *  # noqa: F403
