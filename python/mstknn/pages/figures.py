"""What all figures share: one style, colours that the colour-blind can tell apart, and SVG.

Figures are made without pyplot, so no window opens and no global setting changes. Matplotlib
loads slowly, so it is imported only when something is drawn.
"""

import io
import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from mstknn._support.text import printable
from mstknn._support.text import shortened as shortened

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

# For annotations, which then need not load Matplotlib.
Axes: TypeAlias = "matplotlib.axes.Axes"
Drawing: TypeAlias = "matplotlib.figure.Figure"

# Okabe and Ito's palette.
BLUE, VERMILION, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
PURPLE, SKY, YELLOW, GREY = "#cc79a7", "#56b4e9", "#f0e442", "#8c8c8c"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, YELLOW, GREY)
CONTROL, CASE = BLUE, VERMILION
DIVERGING, SEQUENTIAL = "RdBu_r", "viridis"
# The style of a line that marks a threshold or a chosen value.
MARK: dict[str, Any] = {"color": "#444444", "linestyle": "--", "linewidth": 1}

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "image.cmap": SEQUENTIAL,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mstknn",
    "text.parse_math": False,  # A name with dollar signs is no formula.
    "text.usetex": False,
}

# Where a label may go from its point, best first: above, below, to the sides, and the corners.
_DIRECTIONS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_GAP_POINTS = 1.5

P = ParamSpec("P")
Node = TypeVar("Node", bound=Hashable)


@contextmanager
def our_style() -> Iterator[None]:
    """Within it, Matplotlib draws in our style, and names in a figure stay text."""
    import matplotlib

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text.
        yield


def styled(draw: Callable[P, Drawing]) -> Callable[P, Drawing]:
    """For a function that makes a figure, so that it does so in `our_style`."""

    @wraps(draw)
    def drawn(*arguments: P.args, **options: P.kwargs) -> Drawing:
        with our_style():
            figure = draw(*arguments, **options)
            figure.findobj()  # Tick labels are made on first use, and must get the style too.
        return figure

    return drawn


@styled
def panels(
    *draws: Callable[[Axes], object], size: tuple[float, float] = (6.2, 3.2), columns: int = 3
) -> Drawing:
    """A figure with a panel for each function that draws. `size` is a panel's, in inches."""
    from matplotlib.figure import Figure

    columns = min(len(draws), columns)
    rows = math.ceil(len(draws) / columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows))
    for place, draw in enumerate(draws, 1):
        draw(figure.add_subplot(rows, columns, place))
    return figure


def svg_text(figure: Drawing) -> str:
    """The same text for the same figure, whenever it is made."""
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    text, canvas, dpi = io.StringIO(), figure.canvas, figure.dpi
    figure.set_dpi(150)  # Of what is rasterised.
    with our_style():  # `savefig` would draw everything twice.
        writer: Any = FigureCanvasSVG(figure)
        writer.print_svg(text, metadata={"Date": None, "Creator": None})
    figure.set(canvas=canvas, dpi=dpi)
    return "\n".join(map(printable, text.getvalue().split("\n")))  # XML forbids control characters.


def log_scale(axes: Axes, which: str) -> None:
    """Make "x", "y" or "xy" logarithmic. Matplotlib's own labels there would be formulas."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        axis.set_major_formatter(lambda value, _: f"{value:,.7g}")
        axis.set_minor_formatter("")


def name_rows(axes: Axes, names: Iterable[str]) -> np.ndarray:
    """Give each name a row of the axes, the first at the top, and return the rows' heights."""
    labels = list(names)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    return np.arange(len(labels))


def draw_bars(
    axes: Axes, names: Iterable[str], lengths: ArrayLike, colours: Any, texts: Iterable[str] = ()
) -> None:
    """A horizontal bar for each name, with its text at its end."""
    bars = axes.barh(name_rows(axes, names), lengths, 0.7, color=colours)
    if labels := list(texts):
        axes.bar_label(bars, labels, padding=3, size=8, bbox={"fc": "white", "lw": 0, "pad": 0.5})
        axes.margins(x=0.2)


def draw_intervals(
    axes: Axes, names: Iterable[str], points: ArrayLike, no_effect: float, colours: Any = BLUE
) -> None:
    """A forest plot. `points` has a row for each name: its estimate, low end and high end."""
    rows, (estimates, lows, highs) = name_rows(axes, names), np.asarray(points, float).T
    axes.axvline(no_effect, **MARK)
    axes.hlines(rows, lows, highs, colours)
    axes.scatter(estimates, rows, 30, colours, zorder=3)


def on_bricks(places: ArrayLike, columns: int, rows: int) -> np.ndarray:
    """Move each (x, y) to a near place of its own in a brick pattern, where names do not collide.

    The pattern fills the unit square.
    """
    from scipy.optimize import linear_sum_assignment

    wanted = np.asarray(places, float)
    wanted = (wanted - wanted.min(axis=0)) / np.maximum(np.ptp(wanted, axis=0), 0.5)
    y, x = np.divmod(np.arange(rows * columns), columns)
    bricks = np.column_stack([(x + y % 2 / 2) / (columns - 0.5), y / (rows - 1)])
    chosen = bricks[linear_sum_assignment(np.square(wanted[:, None] - bricks).sum(axis=2))[1]]
    slack = np.array([0.1 / columns, 0.12 / rows])  # Without it, edges would run through nodes.
    return np.asarray(chosen + np.clip(wanted - chosen, -slack, slack))


def draw_network(
    axes: Axes,
    places: Mapping[Node, Any],
    edges: Sequence[tuple[Node, Node]],
    labels: Mapping[Node, str],
    edge_style: Mapping[str, Any] | None = None,
    **node_style: Any,
) -> Any:
    """Nodes at their (x, y) places, styled as by `scatter`, whose result serves a colour bar."""
    from matplotlib.collections import LineCollection

    lines = [(places[a], places[b]) for a, b in edges]
    style = {"colors": "#b5b5b5", "linewidths": 0.8, "zorder": 1, **(edge_style or {})}
    axes.add_collection(LineCollection(lines, **style))
    points = np.array(list(places.values()), float).reshape(-1, 2)
    style = {"s": 70, "edgecolors": "#444444", "linewidths": 0.5, "zorder": 2, **node_style}
    nodes = axes.scatter(points[:, 0], points[:, 1], **style)
    if labels:
        names = [shortened(labels.get(node, "")) for node in places]
        label_points(axes, points, names, np.sqrt(style["s"]) / 2)
    axes.margins(0.12)
    axes.set_axis_off()
    return nodes


def label_points(
    axes: Axes,
    points: ArrayLike,
    labels: Sequence[str],
    radii: ArrayLike = 4.5,
    urls: Sequence[str | None] | None = None,
) -> None:
    """Write each label beside its point, where it covers no other text.

    Put the most important first: a label with no room is not drawn. An empty label only keeps
    others off its point. `radii` are those of the points' symbols, in typographic points.
    """
    from matplotlib.artist import Artist

    style: dict[str, Any] = {"ha": "center", "va": "center", "size": 7, "in_layout": False}
    places = np.asarray(points, float).reshape(-1, 2)
    texts = [
        axes.annotate(label, (x, y), (0, 0), textcoords="offset points", url=url, **style)
        for label, (x, y), url in zip(labels, places, urls or [None] * len(labels), strict=True)
    ]

    class Placing(Artist):
        """Acts each time that the figure is drawn, since only then is the layout known."""

        def draw(self, renderer: Any) -> None:
            _place_labels(axes, texts, places, np.broadcast_to(radii, len(labels)), renderer)

    axes.add_artist(Placing()).set(zorder=0, in_layout=False)  # Before the labels themselves.


def _place_labels(
    axes: Axes, texts: list[Any], places: np.ndarray, radii: np.ndarray, renderer: Any
) -> None:
    """Boxes are left, bottom, right and top, in pixels."""
    pixels, frame = renderer.points_to_pixels(1.0), axes.bbox
    centres, radii = axes.transData.transform(places), radii[:, None] * pixels
    symbols = np.hstack([centres - radii, centres + radii])
    fixed = {*axes.texts, axes.title}.difference(texts)
    taken = np.array([text.get_window_extent(renderer).extents for text in fixed])
    for text, centre, radius in zip(texts, centres, radii, strict=True):
        text.set_visible(True)
        half = np.array(text.get_window_extent(renderer).size) / 2
        offsets = _DIRECTIONS * (half + radius + _GAP_POINTS * pixels)
        boxes = np.hstack([centre + offsets - half, centre + offsets + half])
        is_within = np.all((boxes[:, :2] >= frame.min) & (boxes[:, 2:] <= frame.max), axis=1)
        is_free = is_within & (_overlaps(boxes, taken) == 0)
        text.set_visible(text.get_text() != "" and is_free.any())
        if text.get_visible():
            best = np.where(is_free, _overlaps(boxes, symbols), np.inf).argmin()
            text.set_position(offsets[best] / pixels)
            taken = np.vstack([taken, boxes[best]])


def _overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many of the others each box meets."""
    meets = (boxes[:, None, :2] < others[:, 2:]) & (boxes[:, None, 2:] > others[:, :2])
    return meets.all(axis=2).sum(axis=1)
