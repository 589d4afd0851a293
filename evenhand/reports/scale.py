"""The axis of a `Rows` panel, from whose places the page draws the marks."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evenhand.reports.charts import Rows
from evenhand.reports.numbers import Style, amount

STEPS = (1, 2, 2.5, 5, 10)


class Scale(NamedTuple):
    ticks: list[float]
    style: Style

    @classmethod
    def of(cls, panels: Sequence[Rows], *, most_steps: int) -> "Scale":
        """Round ticks that reach past everything in the panels."""
        values = [value for panel in panels for value in _values(panel)] or [0]
        low, high = min(values), max(values)
        if high - low <= 1e-9 * max(abs(high), 1e-3):
            high = low + (abs(low) / 10 if abs(low) > 1e-9 else 1)
        power = 10.0 ** math.floor(math.log10((high - low) / most_steps))
        for step in (power * factor * size for factor in (1, 10) for size in STEPS):
            first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
            if last - first <= most_steps:
                break
        styles = (mark.number.style for panel in panels for row in panel.rows for mark in row.marks)
        return cls([step * place for place in range(first, last + 1)], next(styles, amount))

    def at(self, value: float) -> str:
        return self.width(self.ticks[0], value)

    def width(self, start: float, end: float) -> str:
        return f"{100 * (end - start) / (self.ticks[-1] - self.ticks[0]):z.2f}%"


def _values(panel: Rows) -> Iterator[float]:
    yield from panel.include
    if panel.guide:
        yield panel.guide.value
    if panel.band:
        yield from panel.band[:2]
    for row in panel.rows:
        for _, value, low, high, _ in (mark.number for mark in row.marks):
            if value is not None:
                yield from (end for end in (value, low, high) if end is not None)
