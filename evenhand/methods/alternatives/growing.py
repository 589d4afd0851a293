"""One round of `boosting`: a tree grown leaf by leaf, on histograms of the rows' gradients."""

from itertools import cycle

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.learners.trees import Bins

LEAVES = 15
# On little data, small trees predict better.
FEWEST_LEAVES, ROWS_A_LEAF = 6, 1000
NODES = 2 * LEAVES - 1
# On much data, each tree sees one of some random samples of the rows.
SAMPLED_ROWS, SAMPLES = 30_000, 13
SHRINKAGE = 0.2
MIN_LEAF = 10.0
# Each leaf also holds this much curvature with no gradient: for the log odds, and for a contrast.
PRIOR, CONTRAST_PRIOR = 1.0, 20.0
# A row's statistics: these, then the gradients of the contrasts, padded to a multiple of four.
WEIGHT, CURVATURE, GRADIENT = 0, 1, 2

Binned = NDArray[np.uint16]
Members = NDArray[np.uint32]
Leaves = NDArray[np.uint8]


class Grower:
    """What all rounds share. The rows of weight 0 are held out."""

    def __init__(
        self, bins: Bins, signs: Codes, targets: Floats, weights: Floats, share: float
    ) -> None:
        """`signs` has, for each bin, the way that the log odds must go across a split, or 0.

        `targets` (n, 1 + r) are the outcome and the contrasts, whose error weighs `share`.
        """
        self._bins, self._signs, self._targets, self._share = bins, signs, targets, share
        training, self._held = np.flatnonzero(weights), np.flatnonzero(weights == 0)
        self._leaves = min(max(len(training) // ROWS_A_LEAF, FEWEST_LEAVES), LEAVES)
        share_seen = SAMPLED_ROWS / len(training)
        draws = np.random.default_rng(0).random((SAMPLES, len(training)))
        self._samples = cycle([training[own < share_seen].astype(np.uint32) for own in draws])
        self._stats = np.zeros((len(weights), (GRADIENT + targets.shape[1] + 3) // 4 * 4))
        self._stats[:, WEIGHT] = weights
        self._histograms = np.empty((NODES, bins.size, self._stats.shape[1]))
        self._orders = np.empty((2, len(training)), np.uint32)

    def grow(self, outputs: Floats, splits: Codes, children: Codes, values: Floats) -> Leaves:
        """Fills in a tree's `NODES` splits, children and values. Returns each row's leaf."""
        bins, sample, stats = self._bins, next(self._samples), self._stats
        _set_gradients(stats, sample, self._targets, outputs)
        self._orders[0, : len(sample)] = sample
        nodes, leaves = np.zeros((NODES, 4), np.int64), np.zeros(len(stats), np.uint8)
        nodes[0, 1] = len(sample)
        _grow(
            (bins.rows, bins.columns, bins.features, self._signs),
            (self._orders, nodes, np.zeros(NODES), self._histograms, np.zeros((2, stats.shape[1]))),
            (splits, children, values, leaves),
            stats,
            self._share,
            2 * self._leaves - 1,
        )
        return leaves

    def step(self, outputs: Floats, values: Floats, leaves: Leaves) -> float:
        """Add the leaves' values to the outputs (n, 1 + r). Returns the held-out rows' loss."""
        _add(outputs, values, leaves)
        return _loss(self._held, self._targets, outputs, self._share)


@njit(cache=True, nogil=True)
def _loss(members: Codes, targets: Floats, outputs: Floats, share: float) -> float:
    """The deviance, plus the contrasts' squared error. A running product spares most logarithms."""
    loss, product = 0.0, 1.0
    for row in members:
        product *= 1 + np.exp(outputs[row, 0] * (1 - 2 * targets[row, 0]))
        if product > 1e100:
            loss, product = loss + 2 * np.log(product), 1.0
        for output in range(1, targets.shape[1]):
            loss += share * (targets[row, output] - outputs[row, output]) ** 2
    return float(loss + 2 * np.log(product))


@njit(cache=True, nogil=True)
def _add(outputs: Floats, values: Floats, leaves: Leaves) -> None:
    for output in range(outputs.shape[1]):
        for row in range(len(outputs)):
            outputs[row, output] += values[leaves[row], output]


@njit(cache=True, nogil=True, error_model="numpy")
def _set_gradients(stats: Floats, members: Members, targets: Floats, outputs: Floats) -> None:
    for row in members:
        weight, chance = stats[row, WEIGHT], 1 / (1 + np.exp(-outputs[row, 0]))
        stats[row, CURVATURE] = weight * chance * (1 - chance)
        stats[row, GRADIENT] = weight * (targets[row, 0] - chance)
        for output in range(1, targets.shape[1]):
            stats[row, GRADIENT + output] = weight * (targets[row, output] - outputs[row, output])


@njit(cache=True, nogil=True, error_model="numpy")
def _grow(
    data: tuple[Binned, Binned, Codes, Codes],
    scratch: tuple[Members, Codes, Floats, Floats, Floats],
    tree: tuple[Codes, Codes, Floats, Leaves],
    stats: Floats,
    share: float,
    most: int,
) -> None:
    """`nodes` has each node's span of `orders[0]`, and the feature and bin of its best split."""
    rows, columns, features, signs = data
    orders, nodes, gains, histograms, sums = scratch
    splits, children, values, leaves = tree
    order, total = orders[0], sums[0]
    _histogram(rows, stats, order[: nodes[0, 1]], histograms[0])
    for count in range(1, most + 1, 2):
        for node in range(max(count - 2, 0), count):
            _total(histograms[node], len(columns), total)
            if count < most:
                found = _best_split(histograms[node], features, signs, sums, share)
                gains[node], nodes[node, 2], nodes[node, 3] = found
            values[node, 0] = SHRINKAGE * total[GRADIENT] / (total[CURVATURE] + PRIOR)
            for output in range(1, values.shape[1]):
                step = total[GRADIENT + output] / (total[WEIGHT] + CONTRAST_PRIOR)
                values[node, output] = SHRINKAGE * step
        node = 0
        for other in range(count):
            node = other if gains[other] > gains[node] else node
        if count == most or gains[node] <= 0:
            return
        start, stop, feature = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        splits[node], children[node], gains[node] = nodes[node, 3], count, 0
        bins, first = columns[features[feature, 0]], np.uint16(features[feature, 1])
        last, parent, child = np.uint16(splits[node]), np.uint8(node), np.uint8(count)
        for row in range(len(leaves)):
            goes = np.uint8(child + np.uint8((bins[row] < first) | (bins[row] > last)))
            leaves[row] = goes if leaves[row] == parent else leaves[row]
        middle = start + _partition(order[start:stop], orders[1], leaves, child)
        nodes[count, 0], nodes[count, 1] = start, middle
        nodes[count + 1, 0], nodes[count + 1, 1] = middle, stop
        small, large = (count, count + 1) if 2 * middle < start + stop else (count + 1, count)
        members = order[nodes[small, 0] : nodes[small, 1]]
        _histogram(rows, stats, members, histograms[small])
        for place in range(histograms.shape[1]):
            for stat in range(histograms.shape[2]):
                rest = histograms[node, place, stat] - histograms[small, place, stat]
                histograms[large, place, stat] = rest


@njit(cache=True, nogil=True)
def _partition(members: Members, spare: Members, leaves: Leaves, child: np.uint8) -> int:
    """Moves the child's rows to the front, without a branch, and counts them."""
    left = right = 0
    for row in members:
        members[np.uint32(left)] = spare[np.uint32(right)] = row
        is_left = leaves[row] == child
        left, right = left + is_left, right + 1 - is_left
    for place in range(right):
        members[left + place] = spare[place]
    return left


@njit(cache=True, nogil=True)
def _histogram(rows: Binned, stats: Floats, members: Members, sums: Floats) -> None:
    sums[:] = 0
    for block in range(stats.shape[1] // 4):
        at = np.uint32(4 * block)
        for row in members:
            a, b, c, d = stats[row, at], stats[row, at + 1], stats[row, at + 2], stats[row, at + 3]
            for column in range(rows.shape[1]):
                place = rows[row, column]
                sums[place, at] += a
                sums[place, at + 1] += b
                sums[place, at + 2] += c
                sums[place, at + 3] += d


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _total(histogram: Floats, columns: int, total: Floats) -> None:
    """Each row is in one bin of every column."""
    for stat in range(len(total)):
        summed = 0.0
        for place in range(len(histogram)):
            summed += histogram[place, stat]
        total[stat] = summed / columns


@njit(cache=True, nogil=True, error_model="numpy")
def _best_split(
    histogram: Floats, features: Codes, signs: Codes, sums: Floats, share: float
) -> tuple[float, int, int]:
    """The largest fall in the loss, its feature and last left bin. `sums[0]` has the totals."""
    total, left = sums[0], sums[1]
    best, whole = (0.0, 0, 0), _explained(total, total, 0.0, share)
    for feature in range(len(features)):
        left[:] = 0
        for place in range(features[feature, 1], features[feature, 1] + features[feature, 2]):
            if histogram[place, WEIGHT] < 1e-9:
                continue
            for stat in range(len(left)):
                left[stat] += histogram[place, stat]
            if MIN_LEAF <= left[WEIGHT] <= total[WEIGHT] - MIN_LEAF:
                rise = total[GRADIENT] * left[CURVATURE] - left[GRADIENT] * total[CURVATURE]
                gain = _explained(left, total, 0.0, share) + _explained(left, total, 1.0, share)
                if gain - whole > best[0] and rise * signs[place] >= 0:
                    best = gain - whole, feature, place
    return best


@njit(nogil=True, error_model="numpy", inline="always")
def _explained(left: Floats, total: Floats, right: float, share: float) -> float:
    """The sum of G^2 / H over the outputs, on the left of a split or, if `right` is 1, beyond."""
    squares = 0.0
    for stat in range(GRADIENT + 1, len(left)):
        squares += (left[stat] - right * total[stat]) ** 2
    weight = abs(left[WEIGHT] - right * total[WEIGHT]) + CONTRAST_PRIOR
    curvature = abs(left[CURVATURE] - right * total[CURVATURE]) + PRIOR
    gradient = left[GRADIENT] - right * total[GRADIENT]
    return float(gradient**2 / curvature + share * squares / weight)
