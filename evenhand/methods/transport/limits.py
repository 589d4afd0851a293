"""What no real row does: limits between features, which a repair keeps and evidence counts.

Each limits a `step` by others. Its `excess` is how far values break it: 0 where they do not, or
where one is missing. A row may keep an excess that it came with.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from evenhand.methods.array_fields import ArrayModel, CodeArray, FloatArray, require, require_array
from evenhand.methods.arrays import LARGEST, Flags, Floats

WEIGHTS_AT_ONCE = 2**20

Columns = Sequence[Floats]
"""(rows,) for each step."""


class _Limit(ArrayModel):
    step: int
    parent: int
    weight: Annotated[float, Field(gt=0, le=1)] = 1
    """The share of rows that would break it, were the features unrelated. For a category only."""

    def _levels(self, levels: list[int]) -> tuple[int, int]:
        """Of the parent, which must be an earlier step, and of the step. A number has 0."""
        require(0 <= self.parent < self.step, "a limit has no parent")
        return levels[self.parent], levels[self.step]


class PairLimit(_Limit):
    """Pairs of values of two categories that cannot occur, such as a divorced husband."""

    type: Literal["pairs"] = "pairs"
    levels: Annotated[int, Field(ge=1)]
    impossible: CodeArray  # (parent's levels, levels) bits, eight to a number

    @cached_property
    def _bits(self) -> NDArray[np.uint8]:
        return np.unpackbits(self.impossible.astype(np.uint8))

    def excess(self, parents: Floats, values: Floats) -> Floats:
        pairs = parents * self.levels + values
        return np.where(pairs >= 0, self._bits[np.fmax(pairs, 0).astype(np.intp)], 0.0)

    def check(self, levels: list[int]) -> None:
        theirs, own = self._levels(levels)
        require(theirs and own == self.levels, "a limit does not fit its categories")
        require_array("impossible", self.impossible, -(-theirs * own // 8), 0, 255)


class BlankLimit(_Limit):
    """Levels that need a feature to be blank, or not to be, such as a spouse's income if single.

    No repair fills or empties a cell, so the parent may be a later step.
    """

    type: Literal["blanks"] = "blanks"
    impossible: CodeArray  # (2, levels) 1 or 0, where the parent has a value and where it has none

    def excess(self, parents: Floats, values: Floats) -> Floats:
        barred = self.impossible.reshape(2, -1)[
            1 * np.isnan(parents), np.fmax(values, 0).astype(np.intp)
        ]
        return np.where(values >= 0, barred, 0.0)

    def check(self, levels: list[int]) -> None:
        fits = levels[self.step] and 0 <= self.parent < len(levels)
        require(fits, "a limit does not fit its features")
        require_array("impossible", self.impossible, 2 * levels[self.step], 0, 1)


class RangeLimit(_Limit):
    """The range of a number within each level of a category, such as the age of the retired."""

    type: Literal["ranges"] = "ranges"
    low: FloatArray  # (levels,)
    high: FloatArray

    def excess(self, parents: Floats, values: Floats) -> Floats:
        levels = np.fmax(values, 0).astype(np.intp)
        beyond = np.maximum(self.low[levels] - parents, parents - self.high[levels])
        return np.asarray(np.fmax(beyond + 0 * values, 0))

    def check(self, levels: list[int]) -> None:
        theirs, own = self._levels(levels)
        require(own and not theirs, "a limit does not fit its features")
        require_array("low", self.low, own, -LARGEST, LARGEST)
        require_array("high", self.high, own, -LARGEST, LARGEST)


class LineLimit(_Limit):
    """`side` * value <= `intercept` + `slope` * parent, such as experience <= age - 16."""

    type: Literal["line"] = "line"
    side: Literal[-1, 1]
    intercept: Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
    slope: Annotated[float, Field(ge=-LARGEST, le=LARGEST)]

    def bound(self, parents: Floats) -> Floats:
        return self.intercept + self.slope * parents

    def excess(self, parents: Floats, values: Floats) -> Floats:
        return np.asarray(np.fmax(self.side * values - self.bound(parents), 0))

    def check(self, levels: list[int]) -> None:
        require(not any(self._levels(levels)), "a limit does not fit its numbers")


class ZeroLimit(_Limit):
    """Two numbers that are zero together, or never both, such as no hours and no wage."""

    type: Literal["zeros"] = "zeros"
    impossible: CodeArray  # (2, 2) 1 or 0, by whether the parent is zero and whether the value is
    others: FloatArray  # quantiles of the values that are not zero

    def excess(self, parents: Floats, values: Floats) -> Floats:
        barred = self.impossible[2 * (parents == 0) + (values == 0)]
        return np.where(np.isnan(parents + values), 0.0, barred)

    def check(self, levels: list[int]) -> None:
        require(not any(self._levels(levels)), "a limit does not fit its numbers")
        require_array("impossible", self.impossible, 4, 0, 1)
        require_array("others", self.others, max(len(self.others), 1), -LARGEST, LARGEST)


class SumLimit(ArrayModel):
    """value = `intercept` + `slopes` . parents, within `slack`, such as pay = base + bonus."""

    type: Literal["sum"] = "sum"
    step: int
    parents: CodeArray  # earlier numeric steps
    slopes: FloatArray  # (parents,)
    intercept: Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
    slack: Annotated[float, Field(ge=0, le=LARGEST)]

    def total(self, columns: Columns) -> Floats:
        # Term by term, since a matrix product rounds a row differently in each size of batch.
        terms = (slope * columns[at] for slope, at in zip(self.slopes, self.parents, strict=True))
        return np.asarray(sum(terms, self.intercept))

    def check(self, levels: list[int]) -> None:
        require_array("parents", self.parents, max(len(self.parents), 2), 0, self.step - 1)
        require_array("slopes", self.slopes, len(self.parents), -LARGEST, LARGEST)
        are_numbers = not any(levels[at] for at in (*self.parents, self.step))
        require(are_numbers, "a limit does not fit its numbers")


Limit = Annotated[
    PairLimit | BlankLimit | RangeLimit | LineLimit | ZeroLimit | SumLimit,
    Field(discriminator="type"),
]


def implausible(limits: Sequence[Limit], columns: Columns) -> Flags:
    """(rows,) whether a row breaks any limit."""
    found = np.zeros(len(columns[0]), np.bool_)
    for limit in limits:
        if limit.type == "sum":
            found |= np.abs(columns[limit.step] - limit.total(columns)) > limit.slack
        else:
            found |= limit.excess(columns[limit.parent], columns[limit.step]) > 0
    return found


def nearest_possible(
    limits: Sequence[Limit],
    before: Columns,
    after: Columns,
    moved: Floats,
    ticks: float,
    draws: Floats,
) -> Floats:
    """Numbers brought back within their limits, in multiples of 1 / `ticks` if not 0.

    One that may not be zero stays as it came, or if it came as zero is drawn from the others.
    """
    for limit in limits:
        if limit.type == "sum":
            total = before[limit.step] + (limit.total(after) - limit.total(before))
            total = np.rint(total * ticks) / ticks + 0.0 if ticks else total
            moved = np.where(np.isnan(total), moved, total)
            continue
        assert limit.type in ("line", "zeros")
        own = before[limit.step]
        had = limit.excess(before[limit.parent], own)
        crossed = limit.excess(after[limit.parent], moved) > had
        if limit.type == "zeros":
            drawn = limit.others[(draws * (len(limit.others) - 1e-6)).astype(np.intp)]
            moved = np.where(crossed, np.where(moved != 0, 0, np.where(own, own, drawn)), moved)
            continue
        bound = limit.bound(after[limit.parent]) + had
        if ticks:
            bound = np.floor(bound * ticks + 1e-6) / ticks
        moved = np.where(crossed, limit.side * bound + 0.0, moved)
    return moved


def redraw_impossible(
    limits: Sequence[Limit],
    before: Columns,
    after: Columns,
    moved: Floats,
    *,
    chances: Floats,
    choices: NDArray[np.integer],
    draws: Floats,
) -> Floats:
    """Categories that break a limit, drawn again from `chances[choice]` among those that do not.

    Where every level breaks some limit, the draw is among those that break the least weight.
    """
    own, levels = before[limits[0].step], np.arange(chances.shape[1], dtype=np.float64)

    def breach(rows: NDArray[np.intp] | slice, values: Floats) -> Floats:
        total = np.zeros(np.broadcast_shapes(own[rows, None].shape, values.shape))
        for limit in limits:
            assert limit.type != "sum"
            parents = (before if limit.type == "blanks" else after)[limit.parent]
            excess = limit.excess(parents[rows, None], values)
            had = limit.excess(before[limit.parent][rows], own[rows])[:, None]
            excess = np.where((values == own[rows, None]) & (excess <= had), 0, excess)
            # In the row's own terms, so that a number's unit has no say.
            relative = excess / (excess.max(axis=1, keepdims=True) + 1e-300)
            total += limit.weight * ((excess > 0) + relative / 64)
        return total

    broken = np.flatnonzero(breach(slice(None), moved[:, None]))
    moved, together = moved.copy(), WEIGHTS_AT_ONCE // len(levels) + 1
    for start in range(0, len(broken), together):
        rows = broken[start : start + together]
        breaches = breach(rows, levels)
        weights = (chances[choices[rows]] + 1e-9) * (breaches == breaches.min(axis=1)[:, None])
        # Where no chance is left for another level, the row's own is the least change.
        weights *= 1 + 1e3 * ((levels == own[rows, None]) & (weights < 2e-9))
        sums = weights.cumsum(axis=1)
        moved[rows] = (sums < draws[rows, None] * sums[:, -1:]).sum(axis=1)
    return moved
