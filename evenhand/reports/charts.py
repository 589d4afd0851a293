"""A report's charts, as data.

Names come from users, so the browser sets them all: as titles, legends and the labels of `Rows`.
It wraps them at any width and has every script's letters. A `Plot` has only numbers on its axes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from evenhand.reports.numbers import Number, Style, amount

Item = TypeVar("Item")
Shape = Literal[
    "circle", "square", "diamond", "triangle", "wedge", "ring", "line", "dashes", "band"
]

# Okabe and Ito's colours, which stay apart under every common kind of colour blindness.
BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
)
INK, GREY = "#1d2630", "#77818c"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
SHAPES: tuple[Shape, ...] = ("circle", "square", "diamond", "triangle", "wedge", "ring")

MAX_ROWS = 30
MAX_SERIES = len(COLOURS)


@dataclass(frozen=True)
class Key:
    """A look, and its entry in the legend if it has a label. Shape repeats what colour says."""

    label: str = ""
    colour: str = BLUE
    shape: Shape = "circle"

    @classmethod
    def numbered(cls, place: int, label: str) -> "Key":
        return cls(label, COLOURS[place], SHAPES[place])


PLAIN = Key()
BEFORE = Key("Before", GREY, "ring")
AFTER = Key("After")


@dataclass(frozen=True)
class Guide:
    """A dashed line to read the marks against."""

    value: float
    label: str = ""

    @property
    def key(self) -> Key:
        return Key(self.label, INK, "dashes")


@dataclass(frozen=True)
class Mark:
    """A point with its interval or, with `box`, a median with its range and quartiles."""

    number: Number
    key: Key = PLAIN
    box: tuple[float, float] | None = None
    base: float | None = None
    """Makes it a bar that starts here and is as long as the number: a step of a waterfall."""

    @property
    def places(self) -> tuple[float | None, ...]:
        """Where on the axis its value, low and high lie."""
        ends = self.number.value, self.number.low, self.number.high
        return tuple(None if end is None else end + (self.base or 0) for end in ends)


@dataclass(frozen=True)
class Row:
    label: str
    marks: Sequence[Mark]
    """With none, the row is a subheading."""
    layout: Literal["apart", "moving", "together"] = "apart"
    """Each mark on a line of its own with its value; a move from the first to the last, with the
    last one's value; or all on one line with no values."""

    @classmethod
    def of(cls, label: str, number: Number, key: Key = PLAIN) -> "Row":
        return cls(label, [Mark(number, key)])

    @classmethod
    def moving(
        cls, label: str, before: Number, after: Number, keys: tuple[Key, Key] = (BEFORE, AFTER)
    ) -> "Row":
        return cls(label, [Mark(before, keys[0]), Mark(after, keys[1])], "moving")


@dataclass(frozen=True)
class Rows:
    """Named rows along one axis of numbers."""

    title: str
    rows: Sequence[Row]
    guide: Guide | None = None
    band: tuple[float, float, Key] | None = None
    include: Sequence[float] = (0,)
    """Values that the axis must reach."""
    axis: str = ""

    @property
    def keys(self) -> list[Key]:
        marks = [mark for row in self.rows for mark in row.marks if mark.number.value is not None]
        keys = [mark.key for mark in marks]
        return (
            keys + ([self.guide.key] if self.guide else []) + ([self.band[2]] if self.band else [])
        )


@dataclass(frozen=True)
class Series:
    key: Key
    x: Sequence[float]
    """For `bars`, the edges: one more than `y`."""
    y: Sequence[float | None]
    form: Literal["curve", "line", "dashed", "faint", "points", "bars"] = "curve"
    """A curve is a line with its points marked."""
    low: Sequence[float | None] = ()
    high: Sequence[float | None] = ()
    left: Sequence[float] = ()
    right: Sequence[float] = ()
    """The ends of each point's interval along x."""


@dataclass(frozen=True)
class Axis:
    label: str
    style: Style = amount
    include: Sequence[float] = ()
    guide: Guide | None = None
    scale: Literal["linear", "log", "dates"] = "linear"
    """Dates are days since 1970."""
    steps: Sequence[str] = ()
    """What the places 0, 1, 2 and so on are called, if ticks may stand only at those."""

    @classmethod
    def spanning(cls, label: str, sizes: Sequence[float]) -> "Axis":
        return cls(label, scale="log" if max(sizes) > 10 * min(sizes) else "linear")


@dataclass(frozen=True)
class Plot:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]

    @property
    def keys(self) -> list[Key]:
        guides = [axis.guide.key for axis in (self.x, self.y) if axis.guide]
        return [series.key for series in self.series] + guides


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    panels: Sequence[Rows | Plot]
    stacked: bool = False
    """Whether each panel takes the whole width. Otherwise several stand two abreast."""
    shared: bool = False
    """Whether all its `Rows` have the same axis."""

    @property
    def legend(self) -> list[Key]:
        keys = dict.fromkeys(key for panel in self.panels for key in panel.keys if key.label)
        return sorted(keys, key=lambda key: key.shape in ("line", "dashes", "band"))


def foremost(
    items: Sequence[Item], rank: Callable[[Item], float], most: int = MAX_ROWS
) -> list[Item]:
    """The `most` items that rank highest, in the order in which they came."""
    places = sorted(range(len(items)), key=lambda place: -rank(items[place]))[:most]
    return [items[place] for place in sorted(places)]
