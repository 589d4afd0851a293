"""The even grid that a column's numbers or dates lie on, and its continuation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.forecast.result import Period
from evenhand.analyses.forecast.spec import MAX_PERIODS
from evenhand.errors import InvalidInput
from evenhand.words import counted

_LEAST_FILLED = 0.25
_LEAST_WEEKDAYS = 10
_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Grid:
    places: NDArray[np.intp]
    """Where each distinct period lies, from 0 up."""
    label: Callable[[NDArray[np.intp]], list[Period]]
    """The periods at any places, those past the last included."""
    spacing: str

    @property
    def length(self) -> int:
        return int(self.places[-1]) + 1


class _Calendar(NamedTuple):
    places: NDArray[np.intp]
    day_at: Callable[[NDArray[np.intp]], NDArray[np.datetime64]]
    spacing: str


def find_grid(distinct: NDArray[Any], column: str) -> Grid:
    """The widest grid that holds the periods, which are sorted numbers or datetime64."""
    if distinct.dtype.kind != "M" and _are_calendar_codes(distinct):
        raise InvalidInput(
            f"The periods in {column!r}, such as {distinct[0]:.0f}, look like dates written as "
            "numbers, which are not evenly spaced. Write them as in 2024-01 or 2024-01-31, or "
            "number them 1, 2, 3."
        )
    grid = _date_grid(distinct) if distinct.dtype.kind == "M" else _number_grid(distinct)
    if grid is None or len(distinct) < _LEAST_FILLED * grid.length:
        raise InvalidInput(
            f"The periods in {column!r} are not evenly spaced: on the grid that holds them all, "
            "over three periods in four would be empty. Round them to days or months, or number "
            "them 1, 2, 3."
        )
    if grid.length > MAX_PERIODS:
        raise InvalidInput(
            f"Column {column!r} spans {grid.length:,} periods, and the limit is {MAX_PERIODS:,}. "
            "Use longer periods."
        )
    return grid


def _are_calendar_codes(numbers: NDArray[np.float64]) -> bool:
    """Whether all read as a year and a month or week (202401), or as a whole date (20240131)."""

    def within(parts: NDArray[np.float64], low: int, high: int) -> bool:
        return bool(np.isin(parts, np.arange(low, high + 1)).all())

    front, last = np.divmod(numbers, 100)
    years, months = np.divmod(front, 100)
    return (within(front, 1900, 2100) and within(last, 1, 53)) or (
        within(years, 1900, 2100) and within(months, 1, 12) and within(last, 1, 31)
    )


def _number_grid(numbers: NDArray[np.float64]) -> Grid | None:
    first, span = numbers[0], numbers[-1] - numbers[0]
    if (numbers % 1 == 0).all() and np.abs(numbers).max() < 2**53:
        places, step = _common_step(numbers.astype(np.int64))
        return Grid(places, lambda at: (int(first) + step * at).tolist(), str(step))
    # Fractions such as twelfths of a year are written rounded, so they need only lie near the grid.
    gaps = np.diff(numbers)
    if span / gaps.min() > len(numbers) / _LEAST_FILLED + 1:
        return None
    for parts in (1, 2, 3):
        smallest = gaps[gaps < 1.2 * gaps.min()].mean() / parts
        places = np.r_[0, np.cumsum(np.rint(gaps / smallest))].astype(np.intp)
        width = span / places[-1]
        if np.abs((numbers - first) / width - places).max() < 0.1:
            break
    else:
        return None
    written = dict(zip(places.tolist(), numbers.tolist(), strict=True))
    return Grid(
        places,
        lambda at: [written.get(p, float(f"{first + width * p:.12g}")) for p in at.tolist()],
        f"{width:.6g}",
    )


def _date_grid(moments: NDArray[np.datetime64]) -> Grid | None:
    seconds = moments.astype("datetime64[s]")
    if (seconds != moments).any():
        return None
    days = seconds.astype("datetime64[D]")
    times = np.unique(seconds - days)
    shown = "datetime64[s]" if times.any() else "datetime64[D]"

    def label(moments: NDArray[np.datetime64]) -> list[Period]:
        return list(np.datetime_as_string(moments.astype(shown)).tolist())

    if len(times) == 1 and (calendar := _month_grid(days) or _weekday_grid(days)):
        places, day_at, spacing = calendar
        return Grid(places, lambda at: label(day_at(at) + times[0]), spacing)
    places, step = _common_step(seconds.astype(np.int64))
    unit, size = next((unit, size) for unit, size in _SECONDS.items() if step % size == 0)
    return Grid(
        places,
        lambda at: label(seconds[0] + at * np.timedelta64(step, "s")),
        counted(step // size, unit),
    )


def _month_grid(days: NDArray[np.datetime64]) -> _Calendar | None:
    """For dates on one day of the month, or on the last where a month has no such day."""
    months = days.astype("datetime64[M]")

    def on_day(months: NDArray[np.datetime64], day: int) -> NDArray[np.datetime64]:
        last = (months + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
        wanted = months.astype("datetime64[D]") + np.timedelta64(day, "D")
        return np.asarray(np.minimum(wanted, last))

    latest = int((days - months).astype(np.int64).max())
    day = next((day for day in (30, latest) if (on_day(months, day) == days).all()), None)
    if day is None:
        return None
    places, step = _common_step(months.astype(np.int64))
    return _Calendar(
        places,
        lambda at: on_day(months[0] + at * np.timedelta64(step, "M"), day),
        counted(step // 12, "year") if step % 12 == 0 else counted(step, "month"),
    )


def _weekday_grid(days: NDArray[np.datetime64]) -> _Calendar | None:
    """For daily dates that never fall on a weekend, which is then no gap."""
    if len(days) < _LEAST_WEEKDAYS or not np.is_busday(days).all():
        return None
    places, step = _common_step(np.busday_count(days[0], days))
    if step > 1:
        return None
    return _Calendar(places, lambda at: np.busday_offset(days[0], at), "1 weekday")


def _common_step(ticks: NDArray[np.int64]) -> tuple[NDArray[np.intp], int]:
    step = int(np.gcd.reduce(np.diff(ticks)))
    return (ticks - ticks[0]) // step, step
