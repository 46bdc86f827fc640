"""Labels of points that keep clear of each other. Importing this loads Matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

# Where a label may go from its point, best first: above, below, to the sides, and the corners.
_DIRECTIONS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_GAP_POINTS = 1.5


def label_points(
    axes: Axes,
    points: ArrayLike,
    labels: Sequence[str],
    radii: ArrayLike = 4.5,
    urls: Sequence[str | None] | None = None,
    size: float = 7,
) -> None:
    """Write each label beside its point, where it covers no other text.

    Put the most important first: a label with no room is not drawn. An empty label only keeps
    others off its point. `radii` are those of the points' symbols, in typographic points.
    """
    axes.add_artist(_Labels(axes, points, labels, radii, urls or [None] * len(labels), size))


class _Labels(Artist):
    """Places its labels each time the figure is drawn, since only then is the layout known."""

    zorder = 0  # Before the labels themselves.

    def __init__(
        self,
        axes: Axes,
        points: ArrayLike,
        labels: Sequence[str],
        radii: ArrayLike,
        urls: Sequence[str | None],
        size: float,
    ) -> None:
        super().__init__()
        self.set_in_layout(False)
        self._axes, self._points = axes, np.asarray(points, float).reshape(-1, 2)
        self._radii = np.broadcast_to(radii, len(labels)).astype(float)
        style: dict[str, Any] = {"ha": "center", "va": "center", "size": size, "in_layout": False}
        self._texts = [
            axes.annotate(label, (x, y), (0, 0), textcoords="offset points", url=url, **style)
            for label, (x, y), url in zip(labels, self._points, urls, strict=True)
        ]

    def draw(self, renderer: Any) -> None:
        axes, pixels = self._axes, renderer.points_to_pixels(1.0)
        centres, radii = axes.transData.transform(self._points), self._radii[:, None] * pixels
        symbols = np.hstack([centres - radii, centres + radii])
        fixed = [text for text in (*axes.texts, axes.title) if text not in self._texts]
        taken = np.array([text.get_window_extent(renderer).extents for text in fixed])
        for text, centre, radius in zip(self._texts, centres, radii, strict=True):
            text.set(visible=True, position=(0, 0))
            half = np.array(text.get_window_extent(renderer).size) / 2
            offsets = _DIRECTIONS * (half + radius + _GAP_POINTS * pixels)
            boxes = np.hstack([centre + offsets - half, centre + offsets + half])
            is_free = _is_within(boxes, axes.bbox) & (_overlaps(boxes, taken) == 0)
            if not (text.get_text() and is_free.any()):
                text.set_visible(False)
                continue
            best = np.where(is_free, _overlaps(boxes, symbols), np.inf).argmin()
            text.set_position(offsets[best] / pixels)
            taken = np.vstack([taken, boxes[best]])


def _is_within(boxes: np.ndarray, frame: Bbox) -> np.ndarray:
    return np.all((boxes[:, :2] >= frame.min) & (boxes[:, 2:] <= frame.max), axis=1)


def _overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many of the others each box meets. A box is left, bottom, right and top."""
    meets = (boxes[:, None, :2] < others[:, 2:]) & (boxes[:, None, 2:] > others[:, :2])
    return meets.all(axis=2).sum(axis=1)
