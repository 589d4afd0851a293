"""Rising polylines, which hold a repair's distribution and quantile functions."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import model_validator

from evenhand.methods.array_fields import ArrayModel, CodeArray, FloatArray, require, require_array
from evenhand.methods.arrays import LARGEST, Codes, Floats

BUCKETS_PER_POINT = 4


class Lookup(NamedTuple):
    """Curves as kernels read them. `guide` holds the first point of each equal slice of x."""

    starts: Codes
    x: Floats
    y: Floats
    scales: Floats
    guide: Codes


class Curves(ArrayModel):
    """Rising polylines, end to end: curve c has the points from `starts[c]` to `starts[c + 1]`.

    Two points with the same x are a jump, which is how a block of tied values is held.
    """

    starts: CodeArray
    x: FloatArray
    y: FloatArray

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(len(self.starts) > 0 and self.starts[0] == 0, "`starts` must begin with 0")
        require((self.starts[1:] > self.starts[:-1]).all(), "a curve has no points")
        for name, array in (("x", self.x), ("y", self.y)):
            require_array(name, array, int(self.starts[-1]), -LARGEST, LARGEST)
            falls = array[1:] < array[:-1]
            falls[self.starts[1:-1] - 1] = False
            require(not falls.any(), f"`{name}` must not fall along a curve")
        return self

    @classmethod
    def join(cls, curves: Sequence[tuple[Floats, Floats]]) -> Self:
        """From the (x, y) of each curve."""
        return cls(
            starts=np.cumsum([0, *(len(x) for x, _ in curves)]),
            x=np.concatenate([x for x, _ in curves]),
            y=np.concatenate([y for _, y in curves]),
        )

    @classmethod
    def stack(cls, x: Floats, y: Floats) -> Self:
        """From two arrays that broadcast to (curves, points)."""
        x, y = np.broadcast_arrays(x, y)
        return cls(starts=np.arange(len(x) + 1, dtype=np.int32) * x.shape[1], x=x, y=y)

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    def curve(self, number: int) -> tuple[Floats, Floats]:
        points = slice(self.starts[number], self.starts[number + 1])
        return self.x[points], self.y[points]

    @cached_property
    def lookup(self) -> Lookup:
        lengths = np.diff(self.starts)
        first, last = self.x[self.starts[:-1]], self.x[self.starts[1:] - 1]
        scales = (BUCKETS_PER_POINT * lengths - 1) / np.maximum(last - first, 1e-250)
        curve = np.repeat(np.arange(self.count), lengths)
        buckets = ((self.x - first[curve]) * scales[curve]).astype(np.int64)
        buckets += BUCKETS_PER_POINT * self.starts[curve]
        points = np.bincount(buckets + 1, minlength=BUCKETS_PER_POINT * len(self.x) + 1)
        return Lookup(self.starts, self.x, self.y, scales, np.cumsum(points, dtype=np.int32))


def cumulative(masses: Floats) -> Floats:
    """(rows, k + 1) running shares, from exactly 0 to exactly 1, of masses (rows, k)."""
    sums = np.pad(np.cumsum(masses, axis=1), ((0, 0), (1, 0)))
    shares: Floats = sums / sums[:, -1:]
    return shares
