"""A column as bins, and the conditions on it: a level, a range of bins, or "is missing"."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.scan.kernels import bin_numbers

BINS = (32, 16, 8, 4, 4)
"""About how many bins a number has in a conjunction of one, two, ... conditions."""
FEW_VALUES = (32, 16, 10, 4, 4)
"""A number with no more values than this keeps them all apart."""
# Cuts are chosen among so many order statistics.
LANDMARKS = 1 << 15
# How far a cut may move to reach a round number, in bins.
LEEWAY = 0.3
# A number that stands alone is also cut so many bins from each end, where rules often bite.
TAILS = 0.5 ** np.arange(1, 6)


class Condition(NamedTuple):
    """The rows whose bin of one feature lies from `low` to `high`."""

    feature: int
    low: int
    high: int


Conjunction = tuple[Condition, ...]
Rounder = Callable[[float, float], float]


@dataclass(frozen=True, eq=False)
class Binned:
    """Codes (n,) into k bins of values. Code k is for a blank, and k + 1 for a rare level."""

    codes: Codes
    size: int
    has_blanks: bool
    reach: tuple[int, ...] | None = None
    """Of a number, for each of the k - 1 cuts: the longest conjunction that may use it."""
    spans: Floats | None = None
    """Of a number: (k, 2), the least and the greatest value in each bin."""

    def holds(self, condition: Condition) -> Flags:
        if condition.low == condition.high:
            return np.asarray(self.codes == condition.low)
        return (self.codes >= condition.low) & (self.codes <= condition.high)

    def among(self, rows: Codes | slice) -> Self:
        return replace(self, codes=self.codes[rows])


def bin_levels(codes: Codes, kept: Flags) -> Binned:
    """From codes (n,) that are -1 for a blank. Only the `kept` levels can be conditions."""
    size = int(kept.sum())
    lookup = np.r_[np.where(kept, kept.cumsum() - 1, size + 1), size]
    binned = lookup.astype(np.min_scalar_type(size + 1)).take(codes)
    return Binned(binned, size, has_blanks=bool(codes.min() < 0))


def bin_quantities(values: Floats, roundest: Rounder) -> Binned:
    """Cut at round numbers near quantiles, so that each coarser grid is part of the finer ones.

    A heap of equal values counts for one bin at most, and gets a bin of its own.
    """
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    if not len(ordered):
        return bin_levels(np.full(len(values), -1), np.zeros(0, np.bool_))
    thinned = np.r_[ordered[:: len(ordered) // LANDMARKS + 1], ordered[-1]]
    distinct, counts = np.unique(thinned, return_counts=True)
    reach: dict[int, int] = {}
    for depth in range(len(BINS), 0, -1):
        cuts = distinct[1:].tolist()
        if len(distinct) > FEW_VALUES[depth - 1]:
            cuts = _round_quantiles(distinct, counts, depth, roundest)
        reach = dict.fromkeys(np.searchsorted(ordered, cuts).tolist(), depth) | reach
    starts = np.array([0, *sorted(reach), len(ordered)])
    spans = np.stack([ordered[starts[:-1]], ordered[starts[1:] - 1]], axis=1)
    codes = bin_numbers(values, spans[1:, 0].copy())
    reaches = tuple(reach[start] for start in sorted(reach))
    return Binned(codes, len(spans), len(ordered) < len(values), reaches, spans)


def _round_quantiles(distinct: Floats, counts: Codes, depth: int, roundest: Rounder) -> list[float]:
    """The cuts that this depth adds to the deeper ones'. Each is the least of what lies above."""
    bins = BINS[depth - 1]
    mass = np.minimum(counts, counts.sum() / BINS[-1] / 2).cumsum()
    steps = np.arange(1.0, bins, 1 if bins == BINS[-1] else 2)
    if depth == 1:
        steps = np.r_[TAILS, steps, bins - TAILS]
    leeway = LEEWAY * np.minimum(np.minimum(steps, bins - steps), 1)
    windows = np.searchsorted(mass, np.c_[steps - leeway, steps + leeway] * mass[-1] / bins)
    cuts = []
    for first, last in windows.tolist():
        if first < last:
            cuts.append(roundest(distinct[first], distinct[last]))
        else:
            cuts += distinct[max(first, 1) : first + 2].tolist()
    return cuts


def roundest_number(above: float, most: float) -> float:
    """The number x with the fewest digits for which `above` < x ≤ `most`."""
    top = math.floor(math.log10(max(abs(above), abs(most)))) + 1
    for power in range(top, top - 15, -1):
        for step in (10.0**power, 10.0**power / 2):
            candidate = round(math.floor(most / step + 1e-9) * step, 1 - power)
            if above < candidate <= most:
                return float(candidate)
    return float(most)


def roundest_day(above: float, most: float) -> float:
    """As `roundest_number` for days since 1970: the start of a year or a month, if one fits."""
    day = np.datetime64(int(most), "D")
    starts = (day.astype(f"M8[{unit}]").astype("M8[D]").astype(int) for unit in "YMD")
    return float(next(start for start in starts if start > above))


@dataclass(frozen=True, eq=False)
class Axis:
    """The c conditions that conjunctions of one length put on m features, usually one."""

    features: tuple[int, ...]
    codes: Codes
    """(n,) the bins of this grid."""
    bins: int
    low: Codes
    high: Codes
    """(c, m) in the features' own bins."""
    weights: Floats
    """(c,) such that the conditions that any row meets weigh 1 together, or less."""
    families: Codes
    """(c,) conditions of one family are variants of each other."""
    members: Floats | None = None
    """Of a number: (c + 1, bins), which bins each condition takes in, and then all."""

    @cached_property
    def terms(self) -> Floats:
        """(3, c + 1) each condition's weight, the log of it and its family; and 0 for "any"."""
        return np.pad([self.weights, np.log(self.weights), self.families], ((0, 0), (0, 1)))

    @cached_property
    def spans(self) -> Codes:
        """(c, 2) each condition's first bin, and the one past its last."""
        if self.members is None:
            return np.column_stack([np.arange(self.bins - 1), np.arange(1, self.bins)])
        return _spans(self.members)

    def conditions(self, place: int) -> list[Condition]:
        ends = zip(self.features, self.low[place].tolist(), self.high[place].tolist(), strict=True)
        return [Condition(*each) for each in ends]

    def weight_of(self, condition: Condition) -> float:
        is_it = (self.low[:, 0] == condition.low) & (self.high[:, 0] == condition.high)
        return float(self.weights[is_it].sum())


def axis_of(feature: int, column: Binned, depth: int) -> Axis:
    if column.reach is None:
        levels = np.arange(column.size + 1)[:, None]
        return _of_levels((feature,), column.codes, levels)
    cuts = [cut + 1 for cut, reach in enumerate(column.reach) if reach >= depth]
    edges = np.array([0, *cuts, column.size, column.size + 1])
    members, weights, families = _ranges(len(cuts) + 1, column.has_blanks)
    first, past = _spans(members).T
    lookup = (np.searchsorted(edges, np.arange(column.size + 1), "right") - 1).astype(np.uint8)
    low, high = edges[first, None], edges[past, None] - 1
    codes = lookup.take(column.codes)
    return Axis((feature,), codes, members.shape[1], low, high, weights, families, members)


def _spans(members: Floats) -> Codes:
    first = members[:-1].argmax(axis=1)
    return np.column_stack([first, first + members[:-1].sum(axis=1).astype(np.intp)])


def fuse(first: Axis, second: Axis, min_rows: int) -> Axis:
    """Two axes of levels as one, whose levels are the pairs that have enough rows."""
    pairs = first.codes.astype(np.int64) * second.bins + second.codes
    found, codes, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    left, right = np.divmod(found, second.bins)
    kept = (counts >= min_rows) & (left < first.bins - 1) & (right < second.bins - 1)
    lookup = np.where(kept, kept.cumsum() - 1, kept.sum()).astype(np.uint32)
    levels = np.hstack([first.low[left[kept]], second.low[right[kept]]])
    return _of_levels(first.features + second.features, lookup[codes], levels)


def _of_levels(features: tuple[int, ...], codes: Codes, levels: Codes) -> Axis:
    """The last bin is of the rows that meet no condition."""
    count = len(levels)
    return Axis(features, codes, count + 1, levels, levels, np.ones(count), np.arange(count))


@cache
def _ranges(bins: int, has_blanks: bool) -> tuple[Floats, Floats, Codes]:
    """An axis's members, weights and families. Open ranges weigh as much as the many closed."""
    first, last = np.triu_indices(bins)
    # The range of all bins is a condition only beside blanks: it then says "has a value".
    if not has_blanks:
        first, last = np.delete(first, bins - 1), np.delete(last, bins - 1)
    places = np.arange(bins + has_blanks)
    members = (first[:, None] <= places) & (places <= last[:, None])
    is_open = (first == 0) | (last == bins - 1)
    weights = np.zeros(len(first))
    for side in (sides := [side for side in (is_open, ~is_open) if side.any()]):
        weights[side] = 1 / (len(sides) * members[side].sum(axis=0).max())
    # A narrow range in the lowest, middle or highest third; or any wide one.
    families = np.where(2 * (last - first + 1) > bins, 3, 3 * (first + last + 1) // (2 * bins))
    if has_blanks:
        members = np.vstack([members, places == bins])
        weights, families = np.r_[weights, 1], np.r_[families, 4]
    return np.vstack([members, np.ones(len(places))]), weights, families
