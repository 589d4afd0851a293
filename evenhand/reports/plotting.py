"""A `Plot` as SVG, by Matplotlib."""

import io
import math
import threading
from collections.abc import Sequence
from typing import Any, Literal
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from evenhand.reports.charts import INK, Axis, Plot, Series, Shape

# In points, which the page shows as pixels. Margins are fixed, as measuring text is slow.
NARROW, WIDE = (370, 235), (780, 330)
LEFT, RIGHT, BOTTOM, TOP = 46, 18, 40, 24
DIGIT_WIDTH = 6.5

MARKERS: dict[Shape, str] = {"square": "s", "diamond": "D", "triangle": "^", "wedge": "v"}
LINES: dict[str, dict[str, Any]] = {
    "curve": {"linewidth": 1.6},
    "line": {"linewidth": 2.2, "marker": ""},
    "dashed": {"linewidth": 2.2, "marker": "", "linestyle": (0, (2, 1.5))},
    "faint": {"linewidth": 0.9, "alpha": 0.6, "markersize": 3},
    "points": {"linestyle": "", "markersize": 7, "alpha": 0.9},
}
MAX_MARKED_POINTS = 14
SETTINGS = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 11.5,
    "axes.edgecolor": "#aab2bb",
    "axes.labelcolor": "#56616d",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": "#e4e8ec",
    "xtick.color": "#aab2bb",
    "xtick.labelcolor": "#56616d",
    "ytick.labelcolor": "#56616d",
    "ytick.left": False,
    "lines.markersize": 5,
}
# Matplotlib's settings belong to the whole process, so threads take turns.
_drawing = threading.Lock()


def draw(plot: Plot, *, wide: bool, name: str) -> str:
    """`name` keeps the ids inside this drawing apart from those of the page's others."""
    width, height = WIDE if wide else NARROW
    written = io.BytesIO()
    with _drawing, matplotlib.style.context(["default", SETTINGS | {"svg.hashsalt": name}]):
        figure = Figure(figsize=(width / 72, height / 72), frameon=False)
        axes = figure.add_axes((0, 0, 1, 1))
        for series in plot.series:
            _draw_series(axes, series)
        _set_axis(axes, "x", plot.x, ticks=8 if wide else 5)
        _set_axis(axes, "y", plot.y, ticks=6)
        longest = max(len(plot.y.style.tick(tick)) for tick in axes.get_yticks())
        left = max(LEFT, 12 + DIGIT_WIDTH * longest)
        inner = (width - left - RIGHT) / width, (height - BOTTOM - TOP) / height
        axes.set_position((left / width, BOTTOM / height, *inner))
        if plot.x.steps:
            _name_steps(axes, plot.x.steps, width - left - RIGHT)
        label = {"color": SETTINGS["axes.labelcolor"]}
        figure.text(0, 1 - 12 / height, plot.y.label, label)
        figure.text(left / width + inner[0] / 2, 5 / height, plot.x.label, label, ha="center")
        figure.savefig(written, format="svg")
    return _for_page(written.getvalue())


def _draw_series(axes: Axes, series: Series) -> None:
    colour, shape = series.key.colour, series.key.shape
    y = np.array(series.y, dtype=np.float64)
    if series.form == "bars":
        axes.stairs(y, series.x, fill=True, color=colour, linewidth=0)
        return
    look = {
        "color": colour,
        "marker": MARKERS.get(shape, "o"),
        "markerfacecolor": "white" if shape == "ring" else colour,
        **LINES[series.form],
    }
    if series.form != "points" and len(y) > MAX_MARKED_POINTS:
        look["markevery"] = 2 * len(y) // MAX_MARKED_POINTS
    axes.plot(series.x, y, **look)
    if series.low:
        low, high = (np.array(ends, dtype=np.float64) for ends in (series.low, series.high))
        axes.vlines(series.x, low, high, color=colour, linewidth=1.2, alpha=0.7)
    if series.left:
        axes.hlines(y, series.left, series.right, color=colour, linewidth=1.2, alpha=0.7)


def _set_axis(axes: Axes, side: Literal["x", "y"], axis: Axis, *, ticks: int) -> None:
    drawn = axes.xaxis if side == "x" else axes.yaxis
    if axis.guide:
        line = axes.axvline if side == "x" else axes.axhline
        line(axis.guide.value, color=INK, linewidth=1, linestyle=(0, (4, 3)), zorder=1)
    axes.update_datalim([(v, v) for v in axis.include], updatex=side == "x", updatey=side == "y")
    if axis.scale == "dates":
        days = AutoDateLocator(minticks=3, maxticks=ticks + 3)  # type: ignore[no-untyped-call]
        drawn.set_major_locator(days)
        drawn.set_major_formatter(ConciseDateFormatter(days))  # type: ignore[no-untyped-call]
    else:
        locator: LogLocator | MaxNLocator = MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10])
        if axis.scale == "log":
            axes.set(**{f"{side}scale": "log"})
            low, high = drawn.get_data_interval()
            locator = LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5))
        drawn.set_major_locator(locator)
        drawn.set_minor_locator(NullLocator())
        drawn.set_major_formatter(FuncFormatter(lambda value, _: axis.style.tick(value)))
    axes.autoscale_view()


def _name_steps(axes: Axes, steps: Sequence[str], width: float) -> None:
    """As many as fit, at strides that keep months and hours in step with years and days."""
    low, high = axes.get_xlim()
    per_point, room = (high - low) / width, DIGIT_WIDTH * max(map(len, steps))
    least = (room + 24) * per_point
    stride = next((n for n in (1, 2, 3, 4, 6) if n >= least), 12 * math.ceil(least / 12))
    last = min(len(steps) - 1, math.floor(high + (RIGHT - room / 2) * per_point))
    places = range(0, last + 1, stride)
    axes.set_xticks(places, [steps[place] for place in places])


def _for_page(document: bytes) -> str:
    """Styles become attributes, as the page's policy allows none inline. The font is the page's."""
    root = ElementTree.fromstring(document)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
        for rule in element.attrib.pop("style", "").split(";"):
            name, _, value = (part.strip() for part in rule.partition(":"))
            if name and name != "font-family":
                element.set(name, value)
        if element.tag == "g":
            element.attrib.pop("id", None)
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in ("metadata", "style")]
    root.attrib = {"viewBox": root.attrib["viewBox"], "stroke-linejoin": "round"}
    return ElementTree.tostring(root, encoding="unicode")
