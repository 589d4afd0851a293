"""What no real row does: limits between two features, which a repair keeps and evidence counts.

Each limits a `step` by an earlier `parent`. Its `excess` is how far values break it: 0 where they
do not, or where either is missing. A row may keep an excess that it came with.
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


class _Limit(ArrayModel):
    step: int
    parent: int
    weight: Annotated[float, Field(gt=0, le=1)] = 1
    """The share of rows that would break it, were the features unrelated. For a category only."""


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

    def check(self, parent_levels: int, levels: int) -> None:
        require(parent_levels and levels == self.levels, "a limit does not fit its categories")
        require_array("impossible", self.impossible, -(-parent_levels * levels // 8), 0, 255)


class RangeLimit(_Limit):
    """The range of a number within each level of a category, such as the age of the retired."""

    type: Literal["ranges"] = "ranges"
    low: FloatArray  # (levels,)
    high: FloatArray

    def excess(self, parents: Floats, values: Floats) -> Floats:
        levels = np.fmax(values, 0).astype(np.intp)
        beyond = np.maximum(self.low[levels] - parents, parents - self.high[levels])
        return np.asarray(np.fmax(beyond + 0 * values, 0))

    def check(self, parent_levels: int, levels: int) -> None:
        require(levels and not parent_levels, "a limit does not fit its features")
        require_array("low", self.low, levels, -LARGEST, LARGEST)
        require_array("high", self.high, levels, -LARGEST, LARGEST)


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

    def check(self, parent_levels: int, levels: int) -> None:
        require(not (parent_levels or levels), "a limit does not fit its numbers")


Limit = Annotated[PairLimit | RangeLimit | LineLimit, Field(discriminator="type")]
Columns = Sequence[Floats]
"""(rows,) for each step."""


def implausible(limits: Sequence[Limit], columns: Columns) -> Flags:
    """(rows,) whether a row breaks any limit."""
    found = np.zeros(len(columns[0]), np.bool_)
    for limit in limits:
        found |= limit.excess(columns[limit.parent], columns[limit.step]) > 0
    return found


def nearest_possible(
    limits: Sequence[Limit], before: Columns, after: Columns, moved: Floats, ticks: float
) -> Floats:
    """Numbers brought back to the lines that they crossed, in multiples of 1 / `ticks` if not 0."""
    for limit in limits:
        assert limit.type == "line"
        had = limit.excess(before[limit.parent], before[limit.step])
        bound = limit.bound(after[limit.parent]) + had
        crossed = limit.excess(after[limit.parent], moved) > had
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
            excess = limit.excess(after[limit.parent][rows, None], values)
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
