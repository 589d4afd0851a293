"""One round of `boosting`: a tree grown leaf by leaf, on histograms of the rows' gradients."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.learners.trees import Bins

LEAVES = 15
# On little data, small trees predict better.
FEWEST_LEAVES, ROWS_A_LEAF = 6, 1000
NODES = 2 * LEAVES - 1
SHRINKAGE = 0.15
MIN_LEAF = 10.0
# Each leaf also holds this much curvature with no gradient: for the log odds, and for a contrast.
PRIOR, CONTRAST_PRIOR = 1.0, 20.0
# A row's statistics: these, then the gradients of the contrasts, padded to a multiple of four.
WEIGHT, CURVATURE, GRADIENT = 0, 1, 2

Binned = NDArray[np.uint16]
Members = NDArray[np.uint32]
Leaves = NDArray[np.uint8]


class Grower(NamedTuple):
    """What all rounds share, scratch space included."""

    rows: Binned
    columns: Binned
    features: Codes
    signs: Codes
    """For each bin, the way in which the log odds must go across a split there, or 0."""
    share: float
    """The weight of the contrasts' squared error."""
    leaves: int
    training: Members
    stats: Floats
    histograms: Floats

    @classmethod
    def of(cls, bins: Bins, signs: Codes, weights: Floats, outputs: int, share: float) -> Self:
        stats = np.zeros((len(weights), (GRADIENT + outputs + 3) // 4 * 4))
        stats[:, WEIGHT] = weights
        training = np.flatnonzero(weights).astype(np.uint32)
        leaves = min(max(len(training) // ROWS_A_LEAF, FEWEST_LEAVES), LEAVES)
        histograms = np.empty((NODES, bins.size, stats.shape[1]))
        return cls(
            bins.rows,
            bins.columns,
            bins.features,
            signs,
            share,
            leaves,
            training,
            stats,
            histograms,
        )

    def grow(
        self, targets: Floats, outputs: Floats, splits: Codes, children: Codes, values: Floats
    ) -> Leaves:
        """Fills in the tree's `NODES` splits, children and values. Returns each row's leaf."""
        _set_gradients(self.stats, targets, outputs, 0.5 + 0.5 * np.tanh(outputs[:, 0] / 2))
        leaves, orders = np.zeros(len(targets), np.uint8), np.stack([self.training] * 2)
        nodes, sums = np.zeros((NODES, 4), np.int64), np.zeros((2, self.stats.shape[1]))
        _grow(self, orders, leaves, nodes, np.zeros(NODES), sums, splits, children, values)
        return leaves


def add_steps(
    targets: Floats, outputs: Floats, steps: Floats, leaves: Leaves, held: Codes, share: float
) -> float:
    """Add the leaves' steps to the outputs (n, 1 + r). Returns the loss of the `held` rows."""
    outputs += steps.take(leaves, axis=0)
    own, wanted = outputs.take(held, axis=0), targets.take(held, axis=0)
    deviance = 2 * np.log(1 + np.exp(own[:, 0] * (1 - 2 * wanted[:, 0]))).sum()
    return float(deviance + share * np.square(wanted[:, 1:] - own[:, 1:]).sum())


@njit(cache=True, nogil=True)
def _set_gradients(stats: Floats, targets: Floats, outputs: Floats, chances: Floats) -> None:
    for row in range(len(stats)):
        weight, chance = stats[row, WEIGHT], chances[row]
        stats[row, CURVATURE] = weight * chance * (1 - chance)
        stats[row, GRADIENT] = weight * (targets[row, 0] - chance)
        for output in range(1, targets.shape[1]):
            stats[row, GRADIENT + output] = weight * (targets[row, output] - outputs[row, output])


@njit(cache=True, nogil=True, error_model="numpy")
def _grow(
    grower: Grower,
    orders: Members,
    leaves: Leaves,
    nodes: Codes,
    gains: Floats,
    sums: Floats,
    splits: Codes,
    children: Codes,
    values: Floats,
) -> None:
    """`nodes` has each node's span of `orders[0]`, and the feature and bin of its best split."""
    histograms, features, order, total = grower.histograms, grower.features, orders[0], sums[0]
    nodes[0, 1] = len(order)
    _histogram(grower.rows, grower.stats, order, histograms[0])
    for count in range(1, NODES + 1, 2):
        for node in range(max(count - 2, 0), count):
            gains[node], nodes[node, 2], nodes[node, 3] = _best_split(
                grower, histograms[node], sums
            )
            values[node, 0] = SHRINKAGE * total[GRADIENT] / (total[CURVATURE] + PRIOR)
            for output in range(1, values.shape[1]):
                step = total[GRADIENT + output] / (total[WEIGHT] + CONTRAST_PRIOR)
                values[node, output] = SHRINKAGE * step
        node = 0
        for other in range(count):
            node = other if gains[other] > gains[node] else node
        if count == 2 * grower.leaves - 1 or gains[node] <= 0:
            return
        start, stop, feature = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        splits[node], children[node], gains[node] = nodes[node, 3], count, 0
        bins, first = grower.columns[features[feature, 0]], np.uint16(features[feature, 1])
        last, parent, child = np.uint16(splits[node]), np.uint8(node), np.uint8(count)
        for row in range(len(leaves)):
            goes = np.uint8(child + np.uint8((bins[row] < first) | (bins[row] > last)))
            leaves[row] = goes if leaves[row] == parent else leaves[row]
        middle = start + _partition(order[start:stop], orders[1], leaves, child)
        nodes[count, 0], nodes[count, 1] = start, middle
        nodes[count + 1, 0], nodes[count + 1, 1] = middle, stop
        small, large = (count, count + 1) if 2 * middle < start + stop else (count + 1, count)
        members = order[nodes[small, 0] : nodes[small, 1]]
        _histogram(grower.rows, grower.stats, members, histograms[small])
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


@njit(cache=True, nogil=True, error_model="numpy")
def _best_split(grower: Grower, histogram: Floats, sums: Floats) -> tuple[float, int, int]:
    """The largest fall in the loss, its feature and last left bin. `sums[0]` gets the totals."""
    features, share, total, left = grower.features, grower.share, sums[0], sums[1]
    sums[:] = 0
    for place in range(len(histogram)):
        for stat in range(len(total)):
            total[stat] += histogram[place, stat]
    for stat in range(len(total)):
        total[stat] /= len(grower.columns)  # Each row is in one bin of every column.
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
                if gain - whole > best[0] and rise * grower.signs[place] >= 0:
                    best = gain - whole, feature, place
    return best


@njit(cache=True, nogil=True, error_model="numpy")
def _explained(left: Floats, total: Floats, right: float, share: float) -> float:
    """The sum of G^2 / H over the outputs, on the left of a split or, if `right` is 1, beyond."""
    squares = 0.0
    for stat in range(GRADIENT + 1, len(left)):
        squares += (left[stat] - right * total[stat]) ** 2
    weight = abs(left[WEIGHT] - right * total[WEIGHT]) + CONTRAST_PRIOR
    curvature = abs(left[CURVATURE] - right * total[CURVATURE]) + PRIOR
    gradient = left[GRADIENT] - right * total[GRADIENT]
    return float(gradient**2 / curvature + share * squares / weight)
