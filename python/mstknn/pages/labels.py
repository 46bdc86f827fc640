"""Moved to `figures`."""

from mstknn.pages.figures import label_points as label_points
