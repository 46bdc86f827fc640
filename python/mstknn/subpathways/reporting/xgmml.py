"""Moved."""

from mstknn.subpathways.drawing import xgmml as xgmml
