"""How numbers are written. Rounding makes neither a few into none nor 0.799 into four fifths."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from evenhand.analyses.result import Estimate

FOUR_FIFTHS = 0.8
USUAL_LEVELS = (0.01, 0.05, 0.1)
UNDEFINED = "undefined"


class Number(NamedTuple):
    """A value with its interval and the style in which it is written."""

    style: "Style"
    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @property
    def text(self) -> str:
        return UNDEFINED if self.value is None else self.style.write(self.value) + self.style.unit

    @property
    def interval(self) -> str:
        """Empty if there is none, or if the value is exact."""
        low, high, write = self.low, self.high, self.style.write
        if self.value is None or low == high:
            return ""
        if low is not None and high is not None:
            return f"{write(low)} to {write(high)}"
        return f"at least {write(low)}" if low is not None else f"at most {write(high or 0)}"

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text


@dataclass(frozen=True)
class Style:
    write: Callable[[float], str]
    tick: Callable[[float], str]
    """For the round numbers of an axis."""
    unit: str = ""

    def __call__(self, value: Estimate | float | None, reason: str | None = None) -> Number:
        if isinstance(value, Estimate):
            return Number(self, value.value, value.low, value.high, value.reason)
        return Number(self, value, reason=reason)

    def or_undefined(self, value: float | None, reason: str | None) -> Number:
        """With a reason that is shown only if there is no value."""
        return self(value, reason if value is None else None)


def _minus(text: str) -> str:
    return text.replace("-", "\N{MINUS SIGN}")


def _fixed(value: float, digits: int, *, sign: str = "") -> str:
    if abs(value) < 1e-9:
        return f"{0:.{digits}f}"
    if round(value, digits) == 0 and abs(value) >= 1e-4:
        return _minus(f"{value:{sign}.1g}")
    return _minus(f"{value:{sign}z,.{digits}f}")


def _percent(share: float) -> str:
    if 0.9995 <= share < 1 - 1e-12:
        return ">99.9%"
    return "<0.1%" if 1e-12 < share < 0.0005 else f"{_fixed(100 * share, 1)}%"


def _ratio(value: float) -> str:
    digits = 2
    while digits < 9 and round(value, digits) >= FOUR_FIFTHS > value + 1e-9:
        digits += 1
    return _fixed(value, digits)


def _amount(value: float) -> str:
    whole = value % 1 == 0 or abs(value) >= 999.95
    return _minus(f"{value:z,.0f}" if whole and abs(value) < 1e12 else f"{value:#.4g}")


def _tick(value: float) -> str:
    if 1e6 <= abs(value) < 1e12 and value % 1e4 == 0:
        return _minus(f"{value / 1e6:,g}M")
    return _minus(f"{value:z,.8g}")


def _p_value(p: float) -> str:
    if p < 0.001:
        return "<0.001"
    digits = 3
    while digits < 9 and round(p, digits) in USUAL_LEVELS and p not in USUAL_LEVELS:
        digits += 1
    return f"{p:.{digits}f}"


def _points_tick(value: float) -> str:
    return _tick(100 * value)


percent = Style(_percent, lambda share: f"{_points_tick(share)}%")
points = Style(lambda gap: _fixed(100 * gap, 1), _points_tick, "\N{NO-BREAK SPACE}pts")
"""A gap between two shares, in percentage points."""
change = Style(lambda gap: _fixed(100 * gap, 1, sign="+"), _points_tick, points.unit)
"""The same with its sign."""
ratio = Style(_ratio, _tick)
decimal = Style(lambda value: _fixed(value, 3), _tick)
signed = Style(lambda value: _fixed(value, 3, sign="+"), _tick)
amount = Style(_amount, _tick)
"""In the data's own units, whatever their size."""
people = Style(lambda count: _fixed(count, 1), _tick)
p_value = Style(_p_value, _tick)
