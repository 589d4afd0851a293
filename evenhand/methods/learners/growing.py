"""Grows one tree of a forest to purity, by Gini gain among sqrt(p) features drawn at each node.

A split on an indicator is lopsided, so a node hands its histogram to its larger child and only the
rows of the smaller one are counted again. Most nodes are small, and their time goes on branches
that the processor cannot foresee, so the loops here have as few as they can.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evenhand.methods.arrays import Floats
from evenhand.methods.learners.models import LEAF

# A tally packs two counts of rows, all (high bits) and favorable (low), so one addition does both.
SHIFT = 32
FAVORABLE = (1 << SHIFT) - 1
# The smaller child is grown first, so the nodes that wait at least halve in size.
MAX_WAITING = 34
# A pass over a whole histogram costs as much as one over this many times fewer scattered cells.
SWEEP_SPEED = 4

Tallies = NDArray[np.int64]
Positions = NDArray[np.uint32]
Rows = NDArray[np.uint16]
U = np.uint64
Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a view of an array costs no reference count, and nothing can be allocated.
_BARE: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}


def _kernel(function: Function) -> Function:
    return cast(Function, njit(**_BARE, forceinline=True)(function))


@njit(cache=True, nogil=True)
def advance(state: np.uint64) -> np.uint64:
    """Knuth's 64-bit linear congruential generator. Only its high bits are used."""
    return state * U(6364136223846793005) + U(1442695040888963407)


@njit(cache=True, nogil=True)
def below(state: np.uint64, limit: int) -> np.uint32:
    return np.uint32((state >> U(32)) * U(limit) >> U(32))


@_kernel
def grow_tree(
    rows: Rows,
    columns: NDArray[Any],
    features: NDArray[np.int64],
    tallies: Tallies,
    order: Positions,
    bagged: int,
    asked: int,
    leaves: Floats,
    work: tuple[Tallies, Tallies, Tallies, Tallies, Tallies, Floats, NDArray[np.uint64]],
) -> int:
    """Set each query's `leaves` to the favorable share in its leaf, and count the nodes.

    The first half of `order` starts with the rows in the bag and then the queries. A split moves a
    node's rows to the same places in the other half. `features` has one more column than in `Bins`:
    a feature's first bin as `columns` codes it. `nodes` gets each one's split and left child, or
    `LEAF` and its tally. `histograms` is all zeros before and after.
    """
    histograms, nodes, waiting, varying, lists, gains, state = work
    half, level, size = len(order) // 2, 0, 1
    _count(histograms[0], rows, tallies, order, 0, bagged, 1)
    # A node is a stretch of the bag, a stretch of the queries, its tally and its number.
    node = (0, bagged, bagged, bagged + asked, tallies.sum(), 0)
    is_counted, parent = True, 0
    for place in range(len(features)):
        varying[0, place + 1] = place
    varying[0, 0] = len(features)

    while True:
        start, end, queries_start, queries_end, tally, number = node
        histogram, gain, feature, last, left_tally = histograms[level], 0.0, -1, 0, 0
        if not _is_pure(tally):
            own = varying[level]
            _keep_varying(histogram, tally, rows[order[start]], features, varying[parent], own)
            if own[0]:
                gain, feature, last, left_tally = _best_split(
                    histogram, tally, features, own, lists, state
                )
        if feature < 0:
            if is_counted and SWEEP_SPEED * (end - start) * rows.shape[1] > len(histogram):
                for index in range(len(histogram)):
                    histogram[index] = 0
            elif is_counted:
                _count(histogram, rows, tallies, order, start, end, -1)
            nodes[number, 0], nodes[number, 1] = LEAF, tally
            share = (tally & FAVORABLE) / (tally >> SHIFT)
            for place in range(U(queries_start), U(queries_end)):
                leaves[order[place]] = share
            level -= 1
            if level < 0:
                return size
            at, is_counted, parent = waiting[level], True, level
            node = (at[0], at[1], at[2], at[3], at[4], at[5])
            continue

        split, first, _, code = features[feature]
        gains[split] += gain
        nodes[number, 0], nodes[number, 1] = last, size
        move, codes, span = half if start < half else -half, columns[split], last - first
        middle = _partition(order, start, end, move, codes, code, span)
        queries_middle = _partition(order, queries_start, queries_end, move, codes, code, span)
        node = (start + move, middle, queries_start + move, queries_middle, left_tally, size)
        larger = (
            middle,
            end + move,
            queries_middle,
            queries_end + move,
            tally - left_tally,
            size + 1,
        )
        size += 2
        if node[1] - node[0] > larger[1] - larger[0]:
            node, larger = larger, node
        for place in range(6):
            waiting[level, place] = larger[place]
        parent, level = level, level + 1

        smaller, is_counted = histograms[level], not _is_pure(node[4])
        if is_counted:
            _count(smaller, rows, tallies, order, node[0], node[1], 1)
        if is_counted and SWEEP_SPEED * (node[1] - node[0]) * rows.shape[1] > len(histogram):
            for index in range(len(histogram)):
                histogram[index] -= smaller[index]
        else:
            _count(histogram, rows, tallies, order, node[0], node[1], -1)


@_kernel
def _count(
    histogram: Tallies,
    rows: Rows,
    tallies: Tallies,
    order: Positions,
    start: int,
    end: int,
    sign: int,
) -> None:
    for place in range(U(start), U(end)):
        row = order[place]
        tally = sign * tallies[row]
        for column in range(rows.shape[1]):
            histogram[rows[row, column]] += tally


@_kernel
def _keep_varying(
    histogram: Tallies, tally: int, any_row: Rows, features: Tallies, old: Tallies, new: Tallies
) -> None:
    """Of the features that varied in the parent, those that still do. Entry 0 is their number."""
    kept = U(1)
    for place in range(U(1), U(old[0] + 1)):
        feature = U(old[place])
        first, own = features[feature, 1], np.int64(any_row[U(features[feature, 0])])
        here = histogram[U(own if features[feature, 2] > 1 else first)]
        new[kept] = feature
        kept += U((here != 0) & (here != tally))
    new[0] = kept - U(1)


@_kernel
def _best_split(
    histogram: Tallies,
    tally: int,
    features: Tallies,
    varying: Tallies,
    lists: Tallies,
    state: NDArray[np.uint64],
) -> tuple[float, int, int, int]:
    """Its gain, feature, last left bin and left tally.

    As in scikit-learn, constant features count as drawn, unless none that varies is. Selection
    sampling (Knuth's algorithm S) gives that draw without a look at the constant ones.
    """
    drawn, occupied, count, current = lists[0], lists[1], len(features), state[0]
    to_draw, found = int(np.sqrt(count)), 0
    for place in range(varying[0]):
        current = advance(current)
        drawn[U(found)] = varying[U(place + 1)]
        found += int(below(current, count - place) < to_draw - found)
    if found == 0:
        current = advance(current)
        drawn[0], found = varying[1 + below(current, varying[0])], 1

    gain, feature, last, left_tally = -1.0, -1, 0, 0
    for chosen in drawn[:found]:
        first, span = features[U(chosen), 1], features[U(chosen), 2]
        # An indicator's one bin goes left. A number is cut midway between occupied bins.
        occupied[1], places, seen, index = first, 0, 0, U(first)
        while seen != tally and index < U(first + span):
            occupied[U(places)] = index
            places += histogram[index] != 0
            seen += histogram[index]
            index += U(1)
        # Chance settles a tie between features.
        current = advance(current)
        left, luck = 0, 1 + 1e-20 * below(current, 1 << 31)
        for place in range(places - (span > 1)):
            left += histogram[U(occupied[place])]
            offered = (_gini_gain(left, tally) + 1e-100) * luck
            if offered > gain:
                gain, feature, left_tally = offered, chosen, left
                last = (occupied[place] + occupied[place + 1]) >> 1
    state[0] = current
    return gain, feature, last, left_tally


@njit(cache=True, nogil=True)
def _is_pure(tally: int) -> bool:
    return (tally & FAVORABLE == 0) | (tally & FAVORABLE == tally >> SHIFT)


@njit(cache=True, nogil=True, error_model="numpy")
def _gini_gain(left: int, tally: int) -> float:
    count, left_count = float(tally >> SHIFT), float(left >> SHIFT)
    excess = (left & FAVORABLE) * count - (tally & FAVORABLE) * left_count
    return excess * excess / (left_count * (count - left_count) * count)


@_kernel
def _partition(
    order: Positions, start: int, end: int, move: int, codes: NDArray[Any], first: int, span: int
) -> int:
    """Copy a stretch `move` places on, codes first..first + span first. Returns where they end."""
    front, back = U(start + move), U(end + move - 1)
    for place in range(U(start), U(end)):
        order[front] = order[back] = row = order[place]
        is_left = U(U(codes[row] - first) <= U(span))
        front += is_left
        back += is_left - U(1)
    return int(np.int64(front))
