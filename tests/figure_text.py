"""Finds text in a figure that cannot be read."""

from itertools import combinations
from unittest.mock import patch

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox

SLACK = 1.5  # Pixels. A text's box is a little larger than its letters.


def unreadable(figure):
    """The pairs of texts that overprint each other, and single texts that leave the figure."""
    drawn, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[text] = outline(text, renderer)

    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # The first drawing settles the layout.
    with patch.object(Text, "draw", record):
        canvas.draw()
    found = [
        (a.get_text(), b.get_text())
        for a, b in combinations(drawn, 2)
        if drawn[a].intersects_path(drawn[b])
    ]
    frame = figure.bbox.padded(SLACK)
    return found + [
        (text.get_text(),)
        for text, shape in drawn.items()
        if not all(frame.contains(*corner) for corner in shape.vertices)
    ]


def outline(text, renderer):
    """The rectangle of a text, turned as the text is."""
    box, angle = Text.get_window_extent(text, renderer), text.get_rotation()
    text.set_rotation(0)
    half = Text.get_window_extent(text, renderer).size / 2 - SLACK
    text.set_rotation(angle)
    corners = Bbox([-half, half]).corners()[[0, 1, 3, 2, 0]]
    return Path(Affine2D().rotate_deg(angle).transform(corners) + np.mean(box.get_points(), axis=0))
