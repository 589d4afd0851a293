"""Count every conjunction of some sets of features, and keep the few that could be findings."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evenhand.methods.arrays import Floats
from evenhand.methods.scan import kernels
from evenhand.methods.scan.cases import Cases
from evenhand.methods.scan.conditions import Axis, Condition, Conjunction, fuse

POOL = 1_500
"""The most candidates that are weighed against each other."""
POOL_OF_A_SET = 32
# Past so many combinations of levels, only those that occur are counted.
DENSE_LEVELS = 1 << 14
CELLS_AT_ONCE = 1 << 18
# A normal tail is about exp(-z²/2) / (z √2π), and this is more than the log of that divisor.
SLACK = 3.5


class Candidate(NamedTuple):
    score: float
    """z²/2 + log weight, which is about minus the log of the adjusted p-value."""
    z: float
    conjunction: Conjunction


@dataclass
class Searched:
    mass: float = 0
    """The total weight of the tests."""
    tested: int = 0
    candidates: list[Candidate] = field(default_factory=list)


def search(cases: Cases, sets: Iterable[Sequence[int]], risk: float) -> Searched:
    """Each conjunction that has one condition on each feature of one of the sets.

    One pass over the rows gives a set's table of bins, and sums of bins give its ranges. A
    conjunction that could not pass at `risk`, even if the search ended there, is dropped.
    """
    found, counter, weakest = Searched(), _Counter(cases), -math.inf
    for features in sets:
        axes = _axes(cases, features)
        if not all(len(axis.weights) for axis in axes):
            continue
        share, best = cases.share(len(features)), list[Candidate]()
        bar = max(math.log(max(found.mass, 1e-300) / risk) - SLACK, weakest) - math.log(share)
        order = sorted(range(len(axes)), key=lambda place: -axes[place].bins)
        table = counter.table(axes).transpose(0, *(place + 1 for place in order))
        axes = [axes[place] for place in order]
        for some, piece in _pieces(table, axes):
            mass, tested, winners = _sift(cases, piece, axes, some, bar)
            found.mass += cases.signs * share * mass
            found.tested += tested
            best += [each._replace(score=each.score + math.log(share)) for each in winners]
        found.candidates += heapq.nlargest(POOL_OF_A_SET, best)
        if len(found.candidates) > 2 * POOL:
            found.candidates = heapq.nlargest(POOL, found.candidates)
            weakest = found.candidates[-1].score
    found.candidates = heapq.nlargest(POOL, found.candidates)
    return found


def _axes(cases: Cases, features: Sequence[int]) -> list[Axis]:
    axes = [cases.axis(feature, len(features)) for feature in features]
    while True:
        levels = sorted((axis for axis in axes if axis.members is None), key=lambda a: -a.bins)
        if len(levels) < 2 or math.prod(axis.bins for axis in levels) <= DENSE_LEVELS:
            return axes
        others = [axis for axis in axes if axis not in levels[:2]]
        axes = [fuse(levels[0], levels[1], cases.min_rows), *others]


class _Counter:
    """Sets come in an order in which most share all but their last feature with the one before."""

    def __init__(self, cases: Cases) -> None:
        self._cases, self._leading = cases, list[Axis]()
        classes = cases.groups if cases.graded else 2 * cases.groups + cases.events
        self._classes = self._prefix = classes.astype(np.uint32)

    def table(self, axes: list[Axis]) -> Floats:
        """(sums, *bins): for each group n and Σy, and Σy² unless that is the same."""
        cases, (*leading, last) = self._cases, axes
        if leading != self._leading:
            self._leading, self._prefix = leading, self._classes.copy()
            for axis in leading:
                self._prefix *= np.uint32(axis.bins)
                self._prefix += axis.codes
        shape, groups = [axis.bins for axis in axes], 1 + cases.paired
        cells = groups * math.prod(shape)
        if cases.graded:
            sums = kernels.sum_cells(self._prefix, last.codes, last.bins, cells, cases.y)
            table = sums.reshape(groups, -1, 3).swapaxes(1, 2)
        else:
            counts = kernels.count_cells(self._prefix, last.codes, last.bins, 2 * cells)
            table = counts.reshape(groups, 2, -1).astype(np.float64)
            table[:, 0] += table[:, 1]
        return np.asarray(table).reshape(-1, *shape)


def _pieces(table: Floats, axes: list[Axis]) -> Iterator[tuple[slice, Floats]]:
    """Some conditions of the first axis, and the table that `kernels.sift` takes for them."""
    spans, whole = axes[0].spans, table.sum(axis=1, keepdims=True)
    step = max(CELLS_AT_ONCE // math.prod(len(axis.weights) + 1 for axis in axes[1:]), 1)
    for first in range(0, len(spans), step):
        some = slice(first, min(first + step, len(spans)))
        piece = np.concatenate([table[:, spans[first, 0] : spans[some, 1].max()], whole], axis=1)
        for place in range(len(axes), 1, -1):
            piece = _spread(piece, axes[place - 1], place)
        yield some, piece.reshape(*piece.shape[:2], -1)


def _spread(table: Floats, axis: Axis, place: int) -> Floats:
    """Along one dimension, from bins to the axis's conditions and then "any"."""
    before, after = table.shape[:place], table.shape[place + 1 :]
    flat = table.reshape(math.prod(before), axis.bins, -1)
    if axis.members is None:
        flat[:, -1] = flat.sum(axis=1)
    else:
        flat = axis.members @ flat if after else flat[..., 0] @ axis.members.T
    return flat.reshape(*before, -1, *after)


def _sift(
    cases: Cases, table: Floats, axes: list[Axis], some: slice, bar: float
) -> tuple[float, int, list[Candidate]]:
    terms = [axes[0].terms[:, some], *(axis.terms for axis in axes[1:])]
    sizes, spans = np.array([each.shape[1] for each in terms]), axes[0].spans[some]
    rules = cases.min_rows, bar, cases.paired, cases.graded
    mass, tested, best = kernels.sift(
        table, spans - spans[0, 0], np.concatenate(terms, axis=1), sizes, *rules
    )
    if not len(best):
        return mass, tested, []
    best = best[np.argsort(-best[:, 0], kind="stable")[:POOL_OF_A_SET]]
    places = np.array(np.unravel_index(best[:, 2].astype(np.intp), sizes)).T
    places[:, 0] += some.start
    winners = []
    for (score, z, _), cell in zip(best.tolist(), places.tolist(), strict=True):
        conditions: list[Condition] = []
        for axis, place in zip(axes, cell, strict=True):
            conditions += axis.conditions(place)
        winners.append(Candidate(score, z, tuple(sorted(conditions))))
    return mass, tested, winners
