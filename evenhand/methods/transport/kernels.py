"""The loops of a transform. Arrays are (rows,) unless stated, and NaN passes through."""

from statistics import NormalDist

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evenhand.methods.transport.arrays import BUCKETS_PER_POINT, Codes, Floats, Lookup
from evenhand.methods.transport.form import NO_CONTEXT

Bins = NDArray[np.uint8]

# The normal distribution as two tables, which is five times as quick as computing it. The 8,192nd
# part at each end is cut short at 4.2 standard deviations.
_CELLS = 8192
_REACH = 4.2
_NORMAL = NormalDist()
_SCORES = np.array([-_REACH, *(_NORMAL.inv_cdf(i / _CELLS) for i in range(1, _CELLS)), _REACH])
_RANKS = np.interp(np.linspace(-_REACH, _REACH, _CELLS + 1), _SCORES, np.linspace(0, 1, _CELLS + 1))

kernel = njit(cache=True, nogil=True, error_model="numpy")
inlined = njit(cache=True, nogil=True, error_model="numpy", inline="always")


@inlined
def _tabulated(table: Floats, share: float) -> float:
    place = min(max(share, 0.0), 1 - 1e-16) * _CELLS
    cell = np.uint32(place)
    low = table[cell]
    return float(low + (place - cell) * (table[cell + np.uint32(1)] - low))


@inlined
def _score(rank: float) -> float:
    return _tabulated(_SCORES, rank)


@inlined
def _rank(score: float) -> float:
    return _tabulated(_RANKS, score * (0.5 / _REACH) + 0.5)


@kernel
def _locate(
    starts: Codes, x: Floats, scales: Floats, guide: Codes, curves: Codes, values: Floats
) -> NDArray[np.uint32]:
    """The last point at or below each value, or else the curve's first point."""
    points = np.empty(len(values), np.uint32)
    for row in range(len(values)):
        curve = np.uint32(curves[row])
        first, last = np.uint32(starts[curve]), np.uint32(starts[curve + np.uint32(1)] - 1)
        value = values[row]
        if not value >= x[first]:
            points[row] = first
            continue
        offset = (min(value, x[last]) - x[first]) * scales[curve]
        bucket = np.uint32(np.int64(offset) + BUCKETS_PER_POINT * np.int64(first))
        low, high = np.int64(guide[bucket]), np.int64(guide[bucket + np.uint32(1)])
        while low < high:
            middle = (low + high) >> 1
            if x[np.uint64(middle)] <= value:
                low = middle + 1
            else:
                high = middle
        points[row] = low - 1
    return points


def locate(lookup: Lookup, curves: Codes, values: Floats) -> NDArray[np.uint32]:
    return _locate(lookup.starts, lookup.x, lookup.scales, lookup.guide, curves, values)


@kernel
def _follow(
    starts: Codes,
    x: Floats,
    y: Floats,
    curves: Codes,
    points: NDArray[np.uint32],
    values: Floats,
    draws: Floats,
) -> Floats:
    heights = np.empty(len(values))
    for row in range(len(values)):
        curve, point, value = np.uint32(curves[row]), points[row], values[row]
        if value == x[point]:
            before = np.uint32(max(np.int64(point) - 1, starts[curve]))
            low = y[before] if x[before] == value else y[point]
            heights[row] = low + draws[row] * (y[point] - low)
        elif value > x[point] and point + 1 < starts[curve + np.uint32(1)]:
            after = point + np.uint32(1)
            share = (value - x[point]) / (x[after] - x[point])
            heights[row] = y[point] + share * (y[after] - y[point])
        else:
            heights[row] = np.nan if np.isnan(value) else y[point]
    return heights


def follow(lookup: Lookup, curves: Codes, values: Floats, draws: Floats) -> Floats:
    """Each value's height on its curve. At a jump its draw says how far up. Flat past the ends."""
    points = locate(lookup, curves, values)
    return _follow(lookup.starts, lookup.x, lookup.y, curves, points, values, draws)


def snap(lookup: Lookup, curves: Codes, values: Floats, draws: Floats) -> Floats:
    """One of the two points that enclose each value, the nearer the likelier."""
    points = locate(lookup, curves, values)
    below = lookup.x[points]
    above = lookup.x[np.minimum(points + 1, lookup.starts[curves + 1] - 1)]
    snapped = np.where(values - below > draws * (above - below), above, below)
    return np.where(np.isnan(values), np.nan, snapped)


@kernel
def normal_scores(ranks: Floats) -> Floats:
    """A missing rank scores 0."""
    scores = np.empty(len(ranks))
    for row in range(len(ranks)):
        scores[row] = 0.0 if np.isnan(ranks[row]) else _score(ranks[row])
    return scores


@kernel
def blur(ranks: Floats, cells: Codes, noise: Floats, draws: Floats) -> Floats:
    """z' = sqrt(1 - h^2) z + h e on the normal score, with h = `noise[cell]`."""
    blurred = np.empty(len(ranks))
    kept = np.sqrt(1 - noise * noise)
    for row in range(len(ranks)):
        cell, rank = np.uint32(cells[row]), ranks[row]
        if noise[cell] > 0 and not np.isnan(rank):
            rank = _rank(kept[cell] * _score(rank) + noise[cell] * _score(draws[row]))
        blurred[row] = rank
    return blurred


@kernel
def shear(
    ranks: Floats, cells: Codes, scales: Floats, slopes: Floats, parents: Codes, scores: Floats
) -> Floats:
    """The ranks after a `Copula`. `scores` is (steps, rows), and `slopes` (cells, parents)."""
    sheared = np.empty(len(ranks))
    for row in range(len(ranks)):
        cell, rank = np.uint32(cells[row]), ranks[row]
        if not np.isnan(rank):
            score = scales[cell] * _score(rank)
            for place in range(len(parents)):
                score += slopes[cell, place] * scores[np.uint32(parents[place]), row]
            rank = _rank(score)
        sheared[row] = rank
    return sheared


@kernel
def route(
    roots: Codes, steps: Codes, masks: Codes, links: Codes, strata: Codes, context: Bins
) -> Codes:
    """Each row's leaf in `Trees`. `context` is (steps, rows)."""
    leaves = np.empty(len(strata), np.int32)
    for row in range(len(strata)):
        link = roots[np.uint32(strata[row])]
        while link >= 0:
            node = np.uint32(link)
            side = (masks[node] >> context[np.uint32(steps[node]), row]) & 1
            link = links[np.uint32(2 * link + side)]
        leaves[row] = -1 - link
    return leaves


@kernel
def context_bins(numbers: Floats, scale: float) -> Bins:
    """`numbers * scale` rounded down, with all that is too large in the last bin before missing."""
    bins = np.empty(len(numbers), np.uint8)
    for row in range(len(numbers)):
        number = numbers[row] * scale
        bins[row] = NO_CONTEXT if np.isnan(number) else np.int32(min(number, NO_CONTEXT - 1))
    return bins


@kernel
def settle(
    values: Floats,
    moved: Floats,
    cells: Codes,
    ends: Floats,
    low: float,
    high: float,
    strength: float,
    whole: bool,
) -> int:
    """Make `moved` final, in place, and count the values outside [low, high].

    `ends` is (cells, 4): a cell's lowest and highest value, and the shift of each.
    """
    outside = 0
    for row in range(len(values)):
        value, cell, result = values[row], np.uint32(cells[row]), moved[row]
        if value < ends[cell, 0] or value > ends[cell, 1]:
            shift = ends[cell, 2] if value < ends[cell, 0] else ends[cell, 3]
            result = value + (np.rint(strength * shift) if whole else strength * shift)
        elif strength < 1:
            result = value + strength * (result - value)
        if value < low or value > high:
            outside += 1
        elif result < low or result > high:
            result = low if result < low else high
        # Adding zero turns -0 into 0.
        moved[row] = (np.rint(result) if whole else result) + 0.0
    return outside
