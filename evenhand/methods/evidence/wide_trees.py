"""Boosted trees for telling groups apart by many features, several times as fast as LightGBM.

The trees are of the same kind: grown leaf by leaf from histograms, with Newton's step in each leaf.
The time is saved by binning once for all fits, by adding a row's gradient and curvature to a
histogram as one integer, and by searching the same bin of all features at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.binning import quantile_starts

# Up to so many features, LightGBM's trees are quick enough.
FEW_FEATURES = 24
BINS = 128
# So many features' histograms fit in the fastest cache.
LANES = 16
# A gradient of 1 as an integer. Sums over 65,000 rows then fit in 32 bits.
UNIT = 1 << 15
RARE_LEVEL_ROWS = 10

Binned = NDArray[np.uint8]
Packed = NDArray[np.int64]
"""Sums of gradients in the upper 32 bits, and of curvatures in the lower."""


@dataclass(frozen=True)
class WideTrees:
    """For n rows, whose d features are binned."""

    bins: Binned
    """(blocks, n, LANES), where a missing number is 0."""
    categories: dict[int, Codes]
    """For each feature that is a category, (n,) its levels, which each fit bins anew."""

    @classmethod
    def of(cls, features: Floats, categorical: Sequence[bool]) -> "WideTrees":
        """From (n, d) numbers or category codes from 0, with NaN for missing."""
        # An odd number of blocks keeps a feature's bins from falling on the same cache lines.
        bins = np.zeros((-(-len(categorical) // LANES) | 1, LANES, len(features)), np.uint8)
        categories = {}
        for column, values in enumerate(features.T):
            if categorical[column]:
                categories[column] = np.nan_to_num(values + 1).astype(np.intp)
            else:
                known = ~np.isnan(values)
                _, levels, counts = np.unique(
                    values[known], return_inverse=True, return_counts=True
                )
                bins[divmod(column, LANES)][known] = 2 + _bin_of_level(counts, BINS - 2)[levels]
        return cls(np.ascontiguousarray(bins.swapaxes(1, 2)), categories)

    def at(self, rows: Codes) -> "WideTrees":
        categories = {column: levels[rows] for column, levels in self.categories.items()}
        return WideTrees(self.bins.take(rows, axis=1), categories)

    def scores(
        self,
        seen: Codes,
        labels: Codes,
        unseen: Codes,
        *,
        rounds: int,
        rate: float,
        leaves: int,
        leaf_rows: int,
    ) -> Floats:
        """The log odds of the rows `unseen`, as learned from the 0 or 1 `labels` of those `seen`.

        A leaf adds `rate` Σ (y - p) / Σ p (1 - p) (Friedman 2001). A category is split as a number,
        in the order of its levels' mean labels among the rows seen.
        """
        rows = self.at(np.r_[seen, unseen])
        for column, levels in rows.categories.items():
            of_level = _bin_by_label(levels[: len(seen)], labels, int(levels.max()) + 1)
            rows.bins[column // LANES, :, column % LANES] = of_level[levels]
        return _boost(rows.bins, labels.astype(np.float64), rounds, rate, leaves, leaf_rows)


def _bin_of_level(counts: Codes, bins: int) -> Codes:
    if len(counts) <= bins:
        # `_search` first looks only at every second bin.
        return np.arange(len(counts)) * min(bins // max(len(counts), 1), 2)
    # A heap of equal values, such as zeros, must not use up the bins of the others.
    starts = quantile_starts(np.minimum(counts, -(-counts.sum() // bins)), bins)
    return np.repeat(np.arange(len(starts)), np.diff(starts, append=len(counts)))


def _bin_by_label(levels: Codes, labels: Codes, size: int) -> Codes:
    """Rare levels share a bin, or the trees would learn their rows by heart."""
    counts = np.bincount(levels, minlength=size)
    excess = np.bincount(levels, labels - labels.mean(), size) / (counts + RARE_LEVEL_ROWS)
    excess[counts < min(RARE_LEVEL_ROWS, len(levels) // 20)] = 0
    squares = (excess * (counts + RARE_LEVEL_ROWS)) ** 2 / (np.maximum(counts, 1) * labels.var())
    # Of many levels that together differ no more than by chance, only those that stand out count.
    many = np.count_nonzero(excess)
    if many > BINS and squares.sum() < many + 3 * (2 * many) ** 0.5:
        excess[squares < 9] = 0
    rank = np.unique(excess, return_inverse=True)[1]
    return _bin_of_level(np.bincount(rank, counts).astype(np.intp), BINS)[rank]


@njit(cache=True, nogil=True, error_model="numpy")
def _boost(
    bins: Binned, labels: Floats, rounds: int, rate: float, leaves: int, leaf_rows: int
) -> Floats:
    """The first rows of `bins` (blocks, rows, LANES) have labels, and the others are scored."""
    seen, rows = len(labels), bins.shape[1]
    scores = np.full(rows, np.log(labels.sum() / (seen - labels.sum())))
    packed, spare = np.empty(seen, np.int64), np.empty(rows, np.uint32)
    histograms = np.empty((leaves, BINS * len(bins) * LANES), np.int64)
    # For each leaf: where its seen and its unseen rows start and end in `order`; its best split.
    spans, totals = np.empty((leaves, 2, 2), np.int64), np.empty(leaves, np.int64)
    gains, splits = np.empty(leaves), np.empty((leaves, 2), np.int64)
    for _ in range(rounds):
        for row in range(seen):
            p = 1 / (1 + np.exp(-scores[row]))
            packed[row] = (round((labels[row] - p) * UNIT) << 32) + int(p * (1 - p) * UNIT) + 1
        order = np.arange(rows).astype(np.uint32)
        spans[0, 0, 0], spans[0, 0, 1], spans[0, 1, 0], spans[0, 1, 1] = 0, seen, seen, rows
        # The leaf that was split last, and the new one that took its smaller part.
        old = new = 0
        while True:
            totals[new] = _fill(
                histograms[new], bins, packed, order[spans[new, 0, 0] : spans[new, 0, 1]]
            )
            if new:
                _subtract(histograms[old], histograms[new])
                totals[old] -= totals[new]
            for leaf in range(old, new + 1, max(new - old, 1)):
                share = leaf_rows / max(spans[leaf, 0, 1] - spans[leaf, 0, 0], 1)
                gains[leaf] = 0
                if share <= 0.5 and new + 1 < leaves:
                    gains[leaf] = _search(histograms[leaf], totals[leaf], share, splits[leaf])
            old = int(gains[: new + 1].argmax())
            if new + 1 == leaves or gains[old] <= 0:
                break
            new += 1
            _split(bins, splits[old], order, spare, spans[old], spans[new])
        for leaf in range(new + 1):
            step = rate * (totals[leaf] >> 32) / max(totals[leaf] & 0xFFFFFFFF, UNIT // 1000)
            for side in range(2):
                for place in range(spans[leaf, side, 0], spans[leaf, side, 1]):
                    scores[order[place]] += step
    return scores[seen:]


@njit(cache=True, nogil=True)
def _fill(histogram: Packed, bins: Binned, packed: Packed, rows: NDArray[np.uint32]) -> int:
    """Sum the rows by bin and feature, and return their total."""
    # Unsigned indices spare the check for negative ones.
    width, total = np.uint64(len(bins) * LANES), 0
    for place in range(len(histogram)):
        histogram[place] = 0
    for block in range(len(bins)):
        cells, sums = bins[block], histogram[block * LANES :]
        for row in rows:
            value = packed[row]
            for lane in range(LANES):
                sums[np.uint64(cells[row, lane]) * width + np.uint64(lane)] += value
    for row in rows:
        total += packed[row]
    return total


@njit(cache=True, nogil=True)
def _subtract(whole: Packed, part: Packed) -> None:
    for place in range(len(whole)):
        whole[place] -= part[place]


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _search(histogram: Packed, total: int, share: float, split: NDArray[np.int64]) -> float:
    """The largest G_l² / H_l + G_r² / H_r - G² / H with `share` of H on each side.

    `split` receives its feature, which is chosen by every second bin, and its last left bin.
    """
    width = len(histogram) // BINS
    curvature = np.float32(total & 0xFFFFFFFF)
    slope, least = np.float32((total >> 32) / curvature), np.float32(0.97 * share * curvature)
    # All in 32 bits, the gains too, which rise with their bits: only so is the loop vectorised.
    curvatures, gradients = np.zeros(width, np.int32), np.zeros(width, np.int32)
    best, halves = np.zeros(width, np.int32), histogram.view(np.int32).reshape(BINS, 2 * width)
    for level in range(0, BINS - 2, 2):
        one, two = halves[level], halves[level + 1]
        for at in range(width):
            curvatures[at] += one[2 * at] + two[2 * at]
            gradients[at] += one[2 * at + 1] + two[2 * at + 1]
            gain = _gain(gradients[at], curvatures[at], curvature, slope, least)
            best[at] = max(best[at], np.float32(gain).view(np.int32))
    split[0] = best.argmax()
    sums = histogram[split[0] :: width].cumsum()
    gains = np.array([_gain(s >> 32, s & 0xFFFFFFFF, curvature, slope, least) for s in sums])
    split[1] = gains.argmax()
    return float(gains[split[1]] * curvature)


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _gain(
    gradient: int, curvature: int, whole: np.float32, slope: np.float32, least: np.float32
) -> np.float32:
    left = np.float32(curvature)
    right, excess = whole - left, np.float32(gradient) - slope * left
    gain = excess * excess / (left * right + np.float32(1))
    return gain if (left >= least) & (right >= least) else np.float32(0)


@njit(cache=True, nogil=True)
def _split(
    bins: Binned,
    split: NDArray[np.int64],
    order: NDArray[np.uint32],
    spare: NDArray[np.uint32],
    old: NDArray[np.int64],
    new: NDArray[np.int64],
) -> None:
    """Part a leaf's rows in place, and give the side with fewer seen rows to the `new` leaf."""
    cells, lane, is_left_new = bins[split[0] // LANES], split[0] % LANES, False
    for side in range(2):
        start, end = old[side, 0], old[side, 1]
        middle, rights = start, 0
        for place in range(start, end):
            row = order[place]
            is_left = cells[row, lane] <= split[1]
            order[middle] = spare[rights] = row
            middle += is_left
            rights += not is_left
        for place in range(rights):
            order[middle + place] = spare[place]
        if side == 0:
            is_left_new = middle - start < rights
        left, right = (new, old) if is_left_new else (old, new)
        left[side, 0], left[side, 1], right[side, 0], right[side, 1] = start, middle, middle, end
