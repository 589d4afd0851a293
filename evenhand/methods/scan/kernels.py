"""The loops of a scan.

The `Sums` of some rows are n, Σy and Σy² of the first group and then of the second, which has
zeros unless two groups are `paired`. y is 0 or 1, or a residual if it is `graded`. The effect is
the mean of y or, if paired, the first group's mean less the second's.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Flags, Floats

Sums = tuple[float, float, float, float, float, float]

LARGE_SHARE = 0.05
"""A subgroup's weight grows with its share of the rows up to this."""
DISTINCT = 3.0
"""The z at which a subgroup is told from a simpler one, beyond the luck of having been chosen."""
_LOG_LARGE = math.log(LARGE_SHARE)

kernel = njit(cache=True, nogil=True, error_model="numpy")
inline = njit(cache=True, nogil=True, error_model="numpy", inline="always")


@kernel
def bin_numbers(values: Floats, cuts: Floats) -> NDArray[np.uint8]:
    """(n,) how many cuts are at or below each value, and for NaN one more than there are."""
    codes = np.empty(len(values), np.uint8)
    for row in range(len(values)):
        passed = 0
        for cut in range(len(cuts)):
            passed += cuts[cut] <= values[row]
        codes[row] = len(cuts) + 1 if math.isnan(values[row]) else passed
    return codes


@kernel
def count_cells(prefix: Codes, codes: Codes, bins: int, cells: int) -> NDArray[np.uint32]:
    """(cells,) the rows in each cell `prefix * bins + code`."""
    counts = np.zeros(cells, np.uint32)
    for row in range(len(codes)):
        counts[np.uint64(prefix[row]) * np.uint64(bins) + np.uint64(codes[row])] += np.uint32(1)
    return counts


@kernel
def sum_cells(prefix: Codes, codes: Codes, bins: int, cells: int, y: Floats) -> Floats:
    """(cells, 3) n, Σy and Σy² in each cell `prefix * bins + code`."""
    sums = np.zeros((cells, 3))
    for row in range(len(codes)):
        cell = np.uint64(prefix[row]) * np.uint64(bins) + np.uint64(codes[row])
        sums[cell, 0] += 1
        sums[cell, 1] += y[row]
        sums[cell, 2] += y[row] * y[row]
    return sums


@kernel
def sum_rows(rows: Codes, parts: Codes, count: int, groups: Codes, y: Floats) -> Floats:
    """(count, 2, 3) n, Σy and Σy² of some rows, by part and by group."""
    sums = np.zeros((count, 2, 3))
    for row in rows:
        part, group = parts[row], groups[row]
        sums[part, group, 0] += 1
        sums[part, group, 1] += y[row]
        sums[part, group, 2] += y[row] * y[row]
    return sums


@inline
def _less(a: Sums, b: Sums) -> Sums:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3], a[4] - b[4], a[5] - b[5]


@inline
def _has_rows(sums: Sums, least: float, paired: bool) -> bool:
    return (sums[0] >= least) & ((sums[3] >= least) | (not paired))


@inline
def _effect(sums: Sums, paired: bool) -> tuple[float, float]:
    """With its variance, to which one squared unit is added so that it is never 0."""
    each = 1 / sums[0]
    mean, variance = sums[1] * each, (sums[2] - sums[1] ** 2 * each + 1) * each**2
    if paired:
        each = 1 / sums[3]
        mean -= sums[4] * each
        variance += (sums[5] - sums[4] ** 2 * each + 1) * each**2
    return mean, variance


@inline
def _divergence(rows: float, hits: float, rate: float) -> float:
    misses = rows - hits
    of_hits = hits * math.log(hits / (rows * rate)) if hits > 0 else 0.0
    return of_hits + (misses * math.log(misses / (rows * (1 - rate))) if misses > 0 else 0.0)


@kernel
def evidence(inside: Sums, outside: Sums, sign: float, paired: bool, graded: bool) -> float:
    """A z for "the effect times `sign` is greater inside than outside", or 0 if it is not.

    For a plain rate it is the root of the likelihood ratio statistic. Otherwise the effect must
    also be above 0, and it is the lesser of the two Wald statistics.
    """
    if not (_has_rows(inside, 1, paired) and _has_rows(outside, 1, paired)):
        return 0.0
    if paired or graded:
        mean, variance = _effect(inside, paired)
        other, more = _effect(outside, paired)
        own, excess = max(sign * mean, 0), max(sign * (mean - other), 0)
        return math.sqrt(min(own**2 / variance, excess**2 / (variance + more)))
    if inside[1] * outside[0] <= outside[1] * inside[0]:
        return 0.0
    rate = (inside[1] + outside[1]) / (inside[0] + outside[0])
    both = _divergence(inside[0], inside[1], rate) + _divergence(outside[0], outside[1], rate)
    return math.sqrt(max(2 * both, 0))


@inline
def _could_reach(inside: Sums, outside: Sums, square: float, paired: bool, graded: bool) -> bool:
    """False only if `evidence` squared is below `square`. It has no branch on the sums."""
    if paired or graded:
        mean, variance = _effect(inside, paired)
        other, more = _effect(outside, paired)
        return ((mean - other) ** 2 >= square * (variance + more)) & (mean**2 >= square * variance)
    n, m = inside[0], outside[0]
    excess, hits = inside[1] * m - outside[1] * n, inside[1] + outside[1]
    # The likelihood ratio statistic is at most twice Pearson's,
    pearson = excess * abs(excess) * (n + m)
    could = 2 * pearson >= square * n * m * hits * (n + m - hits)
    # and at most Pearson's with the lesser of the two sides' variances.
    least = min(inside[1] * (n - inside[1]) * m * m, outside[1] * (m - outside[1]) * n * n)
    return could & (pearson * n * m >= square * least * (n + m) ** 2)


@inline
def _sums(table: Floats, cell: int, paired: bool, graded: bool) -> Sums:
    step = 3 if graded else 2
    n, total, squares = table[0, cell], table[1, cell], table[step - 1, cell]
    if paired:
        return (
            n,
            total,
            squares,
            table[step, cell],
            table[step + 1, cell],
            table[2 * step - 1, cell],
        )
    return n, total, squares, 0.0, 0.0, 0.0


@kernel
def _echoes(
    table: Floats, cell: int, shape: Codes, z: float, sign: float, paired: bool, graded: bool
) -> bool:
    """Whether a cell less one condition is as strong, and the cell no worse than the rest of it."""
    inside, total = _sums(table, cell, paired, graded), _sums(table, -1, paired, graded)
    stride = 1
    for size in shape[::-1]:
        parent = _sums(table, cell + (size - 1 - cell // stride % size) * stride, paired, graded)
        stride *= size
        if evidence(parent, _less(total, parent), sign, paired, graded) >= z * (1 - 1e-9) and (
            evidence(inside, _less(parent, inside), sign, paired, graded) < DISTINCT
        ):
            return True
    return False


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "nsz"})
def _screen(
    slab: Floats,
    total: Sums,
    weights: Floats,
    log_weights: Floats,
    bar: float,
    min_rows: int,
    paired: bool,
    graded: bool,
    could: Flags,
) -> tuple[float, int]:
    """The weight and the number of the cells that are tested. `could` marks any that may pass."""
    if paired or graded:
        return _screened(slab, total, weights, log_weights, bar, min_rows, paired, graded, could)
    # Compiled apart, a plain rate takes less than half the time.
    return _screened(slab, total, weights, log_weights, bar, min_rows, False, False, could)


@inline
def _screened(
    slab: Floats,
    total: Sums,
    weights: Floats,
    log_weights: Floats,
    bar: float,
    min_rows: int,
    paired: bool,
    graded: bool,
    could: Flags,
) -> tuple[float, int]:
    per_row, bar = 1 / (total[0] + total[3]), bar - _LOG_LARGE
    mass, tested = 0.0, 0
    for cell in range(len(weights)):
        inside = _sums(slab, cell, paired, graded)
        outside = _less(total, inside)
        is_tested = _has_rows(inside, min_rows, paired) & _has_rows(outside, min_rows, paired)
        is_tested &= weights[cell] > 0
        mass += is_tested * weights[cell] * min((inside[0] + inside[3]) * per_row, LARGE_SHARE)
        tested += is_tested
        square = max(2 * (bar - log_weights[cell]), 1.0)
        could[cell] = is_tested & _could_reach(inside, outside, square, paired, graded)
    return mass, tested


@kernel
def _conjoin(terms: Floats, sizes: Codes) -> tuple[Floats, Floats, Codes, int]:
    """For each cell of these axes: its weight, the log of it, and its family of so many."""
    cells = sizes.prod()
    weights, logs, families = np.ones(cells), np.zeros(cells), np.zeros(cells, np.int64)
    end, done, count = terms.shape[1], 1, 1
    for size in sizes[::-1]:
        start = end - size
        # Downwards, since the first cells are read until the last step.
        for place in range(size - 1, -1, -1):
            weight, log, family = (
                terms[0, start + place],
                terms[1, start + place],
                terms[2, start + place],
            )
            for cell in range(done):
                weights[place * done + cell] = weights[cell] * weight
                logs[place * done + cell] = logs[cell] + log
                families[place * done + cell] = families[cell] + int(family) * count
        count *= int(terms[2, start:end].max()) + 1
        end, done = start, done * size
    return weights, logs, families, count


@kernel
def sift(
    table: Floats,
    spans: Codes,
    terms: Floats,
    sizes: Codes,
    min_rows: int,
    bar: float,
    paired: bool,
    graded: bool,
) -> tuple[float, int, Floats]:
    """The total weight and the number of the conjunctions in a table that have enough rows.

    `table` is (sums, bins and then "any" of a first axis, cells). That axis's conditions each sum
    a span of the bins, here and one at a time, so that their cells stay in the fastest cache. The
    cells are a grid of the other axes' conditions, each of which ends with "any". `terms` holds
    those of all the axes, with so many `sizes` for each.

    Last comes the best of each family that is above `bar`: its score z²/2 + log weight, its z, and
    its place in the grid of all the axes.
    """
    weights, logs, families, count = _conjoin(terms[:, sizes[0] :], sizes[1:])
    cells, own = len(weights), terms[2, : sizes[0]] - terms[2, : sizes[0]].min()
    best = np.full(((int(own.max()) + 1) * count, 3), -1.0)
    best[:, 0] = bar
    # One condition's cells, and then those of "any".
    slab, shape = np.empty((len(table), 2 * cells)), sizes.copy()
    for part in range(len(table)):
        for cell in range(cells):
            slab[part, cells + cell] = table[part, -1, cell]
    shape[0], total, could = 2, _sums(slab, -1, paired, graded), np.empty(cells, np.bool_)
    mass, tested = 0.0, 0
    for condition in range(sizes[0]):
        _sum_span(table, spans, condition, slab)
        log_weight = terms[1, condition]
        found = _screen(
            slab, total, weights, logs, bar - log_weight, min_rows, paired, graded, could
        )
        mass, tested = mass + terms[0, condition] * found[0], tested + found[1]
        for cell in range(cells):
            if not could[cell]:
                continue
            inside = _sums(slab, cell, paired, graded)
            outside, family = _less(total, inside), int(own[condition]) * count + families[cell]
            size = (inside[0] + inside[3]) / (total[0] + total[3])
            prior = log_weight + logs[cell] + (math.log(size) if size < LARGE_SHARE else _LOG_LARGE)
            if not _could_reach(inside, outside, 2 * (best[family, 0] - prior), paired, graded):
                continue
            sign = math.copysign(1, _effect(inside, paired)[0])
            z = evidence(inside, outside, sign, paired, graded)
            score = z * z / 2 + prior
            if score > best[family, 0] and not _echoes(slab, cell, shape, z, sign, paired, graded):
                best[family, 0], best[family, 1] = score, z
                best[family, 2] = condition * cells + cell
    return mass, tested, best[best[:, 2] >= 0]


@kernel
def _sum_span(table: Floats, spans: Codes, condition: int, slab: Floats) -> None:
    """Most spans are the one before, which `slab` still holds, and one more bin."""
    first, past = spans[condition, 0], spans[condition, 1]
    goes_on = condition > 0 and spans[condition - 1, 0] == first
    for part in range(len(table)):
        sums = slab[part, : table.shape[2]]
        if not goes_on:
            sums[:] = 0
        for place in range(spans[condition - 1, 1] if goes_on else first, past):
            more = table[part, place]
            for cell in range(len(more)):
                sums[cell] += more[cell]
