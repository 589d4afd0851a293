"""What the tree learners share: a design as bins of one histogram, and the walk down a tree."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.binning import midpoint_cuts
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.encoding import UNSEEN
from evenhand.methods.learners.models import LEAF

MAX_BINS = 255
ALL_BINS = int(np.iinfo(np.uint16).max)


@dataclass(frozen=True)
class Bins:
    """Rows as one bin for each column of the table: the numbers first, then the categories.

    A feature is a column of the design: a number, with a run of bins, or an indicator, with one.
    A split sends left the rows whose bin lies in a run that starts at the feature's first bin, so
    the last bin of that run names the split.
    """

    rows: NDArray[np.uint16]
    """(n, d)"""
    columns: NDArray[np.uint16]
    """(d, n): the same, laid out for passes over one column."""
    features: NDArray[np.int64]
    """(p, 3): each feature's column, first bin and number of bins."""
    design_columns: Codes
    cuts: Floats
    """Both (size,): a bin's column of the design, and its upper end, or NaN for an indicator.
    The last bin takes the levels that training never saw."""
    approximations: frozenset[str]

    @property
    def size(self) -> int:
        """The number of bins."""
        return len(self.cuts)

    def tests(self, splits: Codes) -> tuple[Codes, Floats, NDArray[np.bool_]]:
        """Splits as tests x[column] <= threshold, and whether the left rows are those that fail."""
        is_indicator = np.isnan(self.cuts[splits])
        thresholds = np.where(is_indicator, 0.5, self.cuts[splits])
        return self.design_columns[splits], thresholds, is_indicator


def make_bins(training: Design, queries: Design | None = None) -> Bins:
    """Bin the training rows, then any queries, at cuts that come from training alone."""
    designs = [training] if queries is None else [training, queries]
    numbers = training.numbers.shape[1] - 1
    columns = np.empty((numbers + training.slots.shape[1], sum(map(len, designs))), np.uint16)
    most = min(MAX_BINS, (ALL_BINS - training.width) // max(numbers, 1))
    if most < 2:
        raise ValueError(f"A design of {training.width:,} columns is too wide for trees.")
    features, ends, first, coarse = [], [], 0, False
    for column in range(numbers):
        values = np.concatenate([design.numbers[:, column + 1] for design in designs])
        cuts, exact = midpoint_cuts(values[: len(training)].astype(np.float64), most)
        columns[column] = first + np.searchsorted(cuts, values)
        features.append((column, first, len(cuts) + 1))
        ends.append(np.append(cuts, np.inf))
        first += len(cuts) + 1
        coarse |= not exact

    shift = first - (numbers + 1)
    spare = training.width + shift
    slots = np.concatenate([design.slots for design in designs]).T
    columns[numbers:] = np.where(slots == UNSEEN, spare, slots + shift)
    for column in range(numbers, len(columns)):
        seen = np.flatnonzero(np.bincount(columns[column, : len(training)])[:spare])
        features += [(column, level, 1) for level in seen.tolist()]
    spans = [*map(len, ends), *[1] * (spare + 1 - first)]
    approximation = f"Trees cut a column of over {most} distinct numbers at {most} quantiles only."
    return Bins(
        np.ascontiguousarray(columns.T),
        columns,
        np.array(features, np.int64).reshape(-1, 3),
        np.repeat(np.arange(1, training.width + 1), spans),
        np.concatenate([*ends, np.full(spare + 1 - first, np.nan)]),
        frozenset([approximation] if coarse else []),
    )


@njit(cache=True, nogil=True)
def add_leaves(
    rows: Floats, roots: Codes, columns: Codes, values: Floats, children: Codes, sums: Floats
) -> None:
    """Add to `sums` (n,) the leaves that rows (n, width) reach in the trees of a `TreeModel`."""
    for root in roots:
        for row in range(len(rows)):
            node = root
            while columns[node] != LEAF:
                node = children[node] + (rows[row, columns[node]] > values[node])
            sums[row] += values[node]


@njit(cache=True, nogil=True)
def add_small_leaves(
    terms: Floats, roots: Codes, columns: Codes, values: Floats, children: Codes, sums: Floats
) -> None:
    """`add_leaves` for transposed rows (width, n). Each split is one pass with no branch."""
    reached = np.empty(len(sums), np.int64)
    for root in roots:
        reached[:] = node = last = root
        while node <= last:
            if columns[node] != LEAF:
                own, threshold, first = terms[columns[node]], values[node], children[node]
                for row in range(len(own)):
                    child = first + (own[row] > threshold)
                    reached[row] = child if reached[row] == node else reached[row]
                last = max(last, first + 1)
            node += 1
        for row in range(len(sums)):
            sums[row] += values[np.uint64(reached[row])]
