"""Finds the limits that a research set shows beyond chance."""

from collections.abc import Iterator, Sequence

import numpy as np

from evenhand.methods.arrays import LARGEST, Flags, Floats
from evenhand.methods.transport.find_sums import find_sums
from evenhand.methods.transport.limits import (
    BlankLimit,
    Limit,
    LineLimit,
    PairLimit,
    RangeLimit,
    ZeroLimit,
)

MAX_PAIRS = 4_000_000
# Were two features unrelated, so many rows would break a limit that none does.
MIN_EXPECTED = 12
# The Good-Turing estimate of the share of new rows with an unseen pair, up to which all are barred.
MAX_UNSEEN = 0.02
MIN_CROSSING = 0.01
MAX_LINES = 4
# Rows crowd a true limit: the nearest 2%, or 15, lie within this share of the median distance.
MAX_EDGE, MIN_NEAR = 0.25, 15
SCREENED_ROWS = 10_000
QUANTILES = 128


def find_limits(columns: Sequence[Floats], levels: Sequence[int | None]) -> list[Limit]:
    """For columns (rows,) in the order of repair, numbers first. A number has no `levels`."""
    numbers = sum(count is None for count in levels)
    found: list[Limit] = [
        limit for find in (_zeros, _lines, find_sums) for limit in find(columns[:numbers])
    ]
    found += _blanks(columns, levels)
    ordered = [np.sort(values[~np.isnan(values)]) for values in columns[:numbers] if any(levels)]
    for step, count in enumerate(levels):
        for parent in range(step) if count else ():
            x, codes = _complete(columns[parent], columns[step])
            if not (count and len(x)):
                continue
            if width := levels[parent]:
                found += _pairs(x, codes, (width, count), step=step, parent=parent)
            else:
                found += _ranges(x, codes, count, ordered[parent], step=step, parent=parent)
    return found


def _complete(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    known = ~np.isnan(x + y)
    return (x, y) if known.all() else (x[known], y[known])


def _pairs(
    x: Floats, y: Floats, shape: tuple[int, int], *, step: int, parent: int
) -> Iterator[PairLimit]:
    """The pairs that no row has. Where many are unseen, only those that chance would show."""
    if shape[0] * shape[1] > MAX_PAIRS:
        return
    counts, expected = _table(x, y, shape)
    impossible = counts == 0
    if np.count_nonzero(counts == 1) > MAX_UNSEEN * len(x):
        impossible &= expected >= MIN_EXPECTED / 2
    if impossible.any():
        bits, weight = np.packbits(impossible), max(expected[impossible].sum(), 1e-3) / len(x)
        yield PairLimit(step=step, parent=parent, weight=weight, levels=shape[1], impossible=bits)


def _blanks(columns: Sequence[Floats], levels: Sequence[int | None]) -> Iterator[BlankLimit]:
    """The levels that, beyond chance, never go with a feature's blanks, or with its values."""
    for parent, values in enumerate(columns if any(levels) else ()):
        is_blank = np.isnan(values)
        for step, count in enumerate(levels if is_blank.any() else ()):
            if count and step != parent:
                x, y = _complete(is_blank * 1.0, columns[step])
                table, expected = _table(x, y, (2, count))
                if (barred := (table == 0) & (expected >= MIN_EXPECTED)).any():
                    weight = expected[barred].sum() / len(x)
                    yield BlankLimit(step=step, parent=parent, weight=weight, impossible=1 * barred)


def _table(x: Floats, y: Floats, shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """Flat, the rows with each pair of codes, and those expected were x and y unrelated."""
    counts = np.bincount((x * shape[1] + y).astype(np.intp), minlength=shape[0] * shape[1])
    table = counts.reshape(shape)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)).ravel() / max(len(x), 1)
    return counts.astype(np.float64), expected


def _ranges(
    x: Floats, y: Floats, levels: int, ordered: Floats, *, step: int, parent: int
) -> Iterator[RangeLimit]:
    """A level's least and greatest x, where its n rows make (share within)^n too small a chance."""
    codes = y.astype(np.intp)
    low, high = np.full(levels, LARGEST), np.full(levels, -LARGEST)
    np.minimum.at(low, codes, x)
    np.maximum.at(high, codes, x)
    below = np.searchsorted(ordered, low) / len(ordered)
    above = 1 - np.searchsorted(ordered, high, "right") / len(ordered)
    rows, least = np.bincount(codes, minlength=levels), MIN_EXPECTED + np.log(levels)

    def is_shown(outside: Floats) -> Flags:
        return np.asarray(-rows * np.log(np.maximum(1 - outside, 1e-12)) >= least)

    # A narrow range, such as one code, is shown even by a few rows.
    both = is_shown(below + above) & (below + above > 0.5)
    low = np.where(is_shown(below) | (both & (below > 0)), low, -LARGEST)
    high = np.where(is_shown(above) | (both & (above > 0)), high, LARGEST)
    if (low > -LARGEST).any() or (high < LARGEST).any():
        outside = below * (low > -LARGEST) + above * (high < LARGEST)
        weight = min(rows @ outside / len(x), 1)
        yield RangeLimit(step=step, parent=parent, weight=weight, low=low, high=high)


def _zeros(columns: Sequence[Floats]) -> Iterator[ZeroLimit]:
    """The ways of being zero or not that, beyond chance, no row has in two numbers."""
    steps = [at for at, x in enumerate(columns) if np.count_nonzero(x == 0) >= MIN_EXPECTED]
    if len(steps) < 2:
        return
    some = np.array([columns[at][:: len(columns[at]) // SCREENED_ROWS + 1] for at in steps])
    sides = np.vstack([np.abs(some) > 0, some == 0], dtype=np.float32)
    has_gap = (sides @ sides.T == 0).reshape(2, len(steps), 2, len(steps)).any(axis=(0, 2))
    for place, step in enumerate(steps):
        found = []
        for parent in np.array(steps[:place])[has_gap[place, :place]].tolist():
            x, y = _complete(columns[parent], columns[step])
            table, expected = _table((x == 0) * 1.0, (y == 0) * 1.0, (2, 2))
            if (barred := (table == 0) & (expected >= MIN_EXPECTED)).any():
                found.append((expected[barred].sum(), parent, 1 * barred))
        values = columns[step][np.abs(columns[step]) > 0]
        for _, parent, barred in sorted(found)[-MAX_LINES:]:
            others = np.quantile(values, (np.arange(QUANTILES) + 0.5) / QUANTILES, method="nearest")
            yield ZeroLimit(step=step, parent=parent, impossible=barred, others=others)


def _lines(columns: Sequence[Floats]) -> Iterator[LineLimit]:
    """Each number's limits by the earlier ones that it is most correlated with."""
    if len(columns) < 2:
        return
    some = np.array([values[:: len(values) // SCREENED_ROWS + 1] for values in columns])
    known = ~np.isnan(some)
    some = np.nan_to_num(some)
    some /= np.abs(some).max(axis=1, keepdims=True) + 1e-300
    some = known * (some - (some.sum(axis=1) / np.maximum(known.sum(axis=1), 1))[:, None])
    some /= np.linalg.norm(some, axis=1, keepdims=True) + 1e-300
    related = np.abs(some @ some.T)
    for step, values in enumerate(columns):
        # The strongest last, since the last limit has the last word.
        for parent in np.argsort(related[step, :step], kind="stable")[-MAX_LINES:].tolist():
            if related[step, parent] > max(0.1, 3 / np.sqrt(some.shape[1])):
                x, y = _complete(columns[parent], values)
                for side in (-1, 1):
                    if line := _edge(x, side * y):
                        intercept, slope = line
                        yield LineLimit(
                            step=step, parent=parent, side=side, intercept=intercept, slope=slope
                        )


def _edge(x: Floats, y: Floats) -> tuple[float, float] | None:
    """The intercept and slope of the convex hull's upper edge at the mean x, if it is a limit.

    It is one if rows crowd it, as they do not a thinning tail, and if many would cross it were x
    and y unrelated.
    """
    is_left = x < x.mean()
    if is_left.all() or not is_left.any():
        return None
    # Taking by place is several times as quick as by a mask with no pattern.
    sides, slope = (np.flatnonzero(is_left), np.flatnonzero(~is_left)), 0.0
    (x1, y1), (x2, y2) = ((x.take(rows), y.take(rows)) for rows in sides)
    for _ in range(20):
        left, right = (y1 - slope * x1).argmax(), (y2 - slope * x2).argmax()
        last, slope = slope, float((y2[right] - y1[left]) / (x2[right] - x1[left]))
        if slope == last:
            break
    heights = y - slope * x
    # Rounding error must not put a row that is on the line beyond it.
    slack = 1e-12 * float(np.abs(y).max() + abs(slope) * np.abs(x).max())
    intercept = float(heights.max()) + slack
    if max(abs(intercept), abs(slope)) > LARGEST:
        return None
    stride = len(x) // SCREENED_ROWS + 1
    x, y, distances = x[::stride], y[::stride], np.sort(intercept - heights[::stride])
    near, median = distances[min(max(len(x) // 50, MIN_NEAR), len(x) - 1)], distances[len(x) // 2]
    if near > MAX_EDGE * median + 4 * slack:
        return None
    below = np.searchsorted(np.sort(y), np.sort(intercept + slope * x), "right").mean() / len(x)
    return (intercept, slope) if 1 - below >= max(MIN_CROSSING, MIN_EXPECTED / len(x)) else None
