"""k-nearest-neighbour imputation by Gower's distance.

The distance is the mean, over the columns that both rows have, of |x - y| / range for a number and
of 0 or 1 for a category. A category that differs costs as much as a number's whole range, so the
search groups the donors by their categories, starts with the groups that differ least, and skips
each group that its categories alone put out of reach. The answer is still exact.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

_ABSENT = -1
_BLOCK = 64


class Neighbours:
    """Fills a hole with the mean or the majority of the k nearest donors that have the column.

    Of donors equally far the earlier is taken, and a tied vote goes to the nearest donor.
    """

    def __init__(self, donors: NDArray[np.float64], levels: Sequence[int], *, k: int) -> None:
        self._k = min(k, len(donors))
        self._donors = np.ascontiguousarray(donors)
        self._categorical = np.asarray(levels) > 0
        numbers = donors[:, ~self._categorical]
        self._low = np.fmin.reduce(numbers, axis=0)
        span = np.fmax.reduce(numbers, axis=0) - self._low
        self._span = np.where(span > 0, span, np.inf)

        codes = self._codes(donors)
        self._order = np.lexsort([np.arange(len(donors)), *codes.T])
        codes = codes[self._order]
        firsts = np.flatnonzero(np.r_[True, (codes[1:] != codes[:-1]).any(axis=1)])
        self._starts = np.r_[firsts, len(donors)]
        self._group_codes = np.ascontiguousarray(codes[firsts].T)
        self._numbers = np.ascontiguousarray(self._scaled(donors)[self._order].T)

    def fill(
        self, values: NDArray[np.float64], *, targets: Sequence[int] | None = None
    ) -> NDArray[np.float64]:
        """A copy with `targets` (or all) filled. A hole with no donor stays NaN."""
        wanted = np.zeros(len(self._categorical), dtype=np.bool_)
        wanted[slice(None) if targets is None else list(targets)] = True
        filled = values.copy()
        rows = np.flatnonzero((np.isnan(values) & wanted).any(axis=1))
        wanting = np.ascontiguousarray(values[rows])
        _fill_rows(
            wanting,
            wanted,
            self._codes(wanting),
            self._scaled(wanting),
            self._donors,
            self._categorical,
            self._order,
            self._starts,
            self._group_codes,
            self._numbers,
            self._k,
        )
        filled[rows] = wanting
        return filled

    def _codes(self, values: NDArray[np.float64]) -> NDArray[np.int32]:
        codes = values[:, self._categorical]
        return np.ascontiguousarray(np.where(np.isnan(codes), _ABSENT, codes), dtype=np.int32)

    def _scaled(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.ascontiguousarray((values[:, ~self._categorical] - self._low) / self._span)


@njit(cache=True, nogil=True)
def _fill_rows(
    rows: NDArray[np.float64],  # (rows, columns), filled in place
    targets: NDArray[np.bool_],  # (columns,)
    row_codes: NDArray[np.int32],  # (rows, categorical columns)
    row_numbers: NDArray[np.float64],  # (rows, numeric columns)
    donors: NDArray[np.float64],  # (donors, columns)
    categorical: NDArray[np.bool_],  # (columns,)
    order: NDArray[np.intp],  # (donors,), sorted by group
    starts: NDArray[np.intp],  # (groups + 1,), into `order`
    group_codes: NDArray[np.int32],  # (categorical columns, groups)
    numbers: NDArray[np.float64],  # (numeric columns, donors), in `order`
    k: int,
) -> None:
    columns, groups = rows.shape[1], len(starts) - 1
    differing = np.empty(groups, np.int32)
    sums, counts = np.empty(_BLOCK), np.empty(_BLOCK)
    holes = np.empty(columns, np.intp)
    distances, nearest = np.empty((columns, k)), np.empty((columns, k), np.intp)
    for row in range(len(rows)):
        wanted = present = 0
        for column in range(columns):
            if not np.isnan(rows[row, column]):
                present += 1
            elif targets[column]:
                holes[wanted] = column
                for place in range(k):
                    distances[wanted, place], nearest[wanted, place] = np.inf, -1
                wanted += 1
        if present == 0:
            continue
        least = _count_differing(row_codes[row], group_codes, differing)
        reach = np.inf
        # The closest groups go first, so that the reach is short before the rest are looked at.
        for low, high in ((0, least), (least + 1, least + 1), (least + 2, columns)):
            group = 0
            while True:
                limit = min(float(high), reach * present + 1e-9)
                group = _next_between(differing, group, low, int(limit))
                if group == groups:
                    break
                shared = 0
                for column in range(len(group_codes)):
                    shared += min(row_codes[row, column], group_codes[column, group]) != _ABSENT
                for start in range(starts[group], starts[group + 1], _BLOCK):
                    size = min(_BLOCK, starts[group + 1] - start)
                    for place in range(size):
                        sums[place], counts[place] = differing[group], shared
                    _add_numbers(row_numbers[row], numbers, start, size, sums, counts)
                    for place in range(size):
                        if counts[place] and sums[place] <= (reach + 1e-12) * counts[place]:
                            distance, donor = (
                                sums[place] / counts[place],
                                order[start + place],
                            )
                            reach = 0.0
                            for hole in range(wanted):
                                if not np.isnan(donors[donor, holes[hole]]):
                                    _offer(distances, nearest, hole, distance, donor)
                                reach = max(reach, distances[hole, k - 1])
                group += 1
        for hole in range(wanted):
            column = holes[hole]
            rows[row, column] = _agree(donors, nearest[hole], column, categorical[column])


@njit(cache=True, nogil=True)
def _count_differing(
    codes: NDArray[np.int32],
    group_codes: NDArray[np.int32],
    differing: NDArray[np.int32],
) -> int:
    """Count each group's categories that differ from the row's, and return the least count."""
    for group in range(len(differing)):
        differing[group] = 0
    for column in range(len(codes)):
        code, theirs = codes[column], group_codes[column]
        if code != _ABSENT:
            for group in range(len(differing)):
                differing[group] += (theirs[group] != code) & (theirs[group] != _ABSENT)
    least = differing[0]
    for group in range(len(differing)):
        least = min(least, differing[group])
    return int(np.intp(least))


@njit(cache=True, nogil=True)
def _next_between(counts: NDArray[np.int32], start: int, low: int, high: int) -> int:
    """The first place from `start` whose count is in [low, high], or else the length."""
    if low <= high:
        rest = counts[start:]
        for place in range(len(rest)):
            if rest[place] <= high and rest[place] >= low:
                return start + place
    return len(counts)


@njit(cache=True, nogil=True, inline="always")
def _add_numbers(
    own: NDArray[np.float64],
    numbers: NDArray[np.float64],
    start: int,
    size: int,
    sums: NDArray[np.float64],
    counts: NDArray[np.float64],
) -> None:
    for column in range(len(own)):
        value = own[column]
        if not np.isnan(value):
            for place in range(size):
                # An unsigned index spares the check for negative ones, which blocks vectorising.
                gap = abs(numbers[column, np.uintp(start + place)] - value)
                known = gap >= 0
                sums[place] += gap if known else 0.0
                counts[place] += 1.0 if known else 0.0


@njit(cache=True, nogil=True, inline="always")
def _offer(
    distances: NDArray[np.float64],
    nearest: NDArray[np.intp],
    hole: int,
    distance: float,
    donor: int,
) -> None:
    """Insert a donor into a hole's sorted list, if it belongs there."""
    k = place = distances.shape[1]
    while place and (distance, donor) < (
        distances[hole, place - 1],
        nearest[hole, place - 1],
    ):
        place -= 1
        if place + 1 < k:
            distances[hole, place + 1] = distances[hole, place]
            nearest[hole, place + 1] = nearest[hole, place]
        distances[hole, place], nearest[hole, place] = distance, donor


@njit(cache=True, nogil=True)
def _agree(
    donors: NDArray[np.float64], nearest: NDArray[np.intp], column: int, vote: bool
) -> float:
    found = 0
    while found < len(nearest) and nearest[found] >= 0:
        found += 1
    total, winner, most = 0.0, np.nan, 0
    for place in range(found):
        value = donors[nearest[place], column]
        total += value
        votes = 0
        for other in range(found):
            votes += donors[nearest[other], column] == value
        if votes > most:
            winner, most = value, votes
    return winner if vote or not found else total / found
