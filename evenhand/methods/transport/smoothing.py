"""How much noise the ranks of a numeric feature get."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from evenhand.methods.arrays import Floats
from evenhand.methods.transport.cells import CellSamples
from evenhand.methods.transport.curves import Curves

CANDIDATES = np.array([0.0, 0.35, 0.7, 1.0, 1.2, 1.4, 1.6, 1.8, 2.0, 2.4, 2.8, 3.4])
MAX_NOISE = 0.7
BINS = 128
SPLITS = 8
MAX_ROWS = 50_000
LEAKAGE_WEIGHT = 1.1
MAX_LEAKAGE_WEIGHT = 4.0
# In standard deviations: the most that noise may add, and a move that doubles leakage's weight.
MAX_ADDED_SD = 0.25
DOUBLING_MOVE = 0.075
FEW_ROWS, FEW_ROWS_SMOOTHING = (40, 400), 3.0
FAR_APART = (0.7, 0.9)


def weigh_leakage(features: int) -> float:
    """w = min(1.1 sqrt(features), 4): the variance that a unit less of total variation is worth.

    Among several features, noise in one also hides the errors in its relation to the others. The
    constants are empirical; `benchmarks/repair_smoothing.py` checks them.
    """
    return min(LEAKAGE_WEIGHT * float(np.sqrt(features)), MAX_LEAKAGE_WEIGHT)


def noise_levels(smoothing: float | Floats, sizes: NDArray[np.int64]) -> Floats:
    """h = min(smoothing n^(-1/3), 0.7) for cells of n rows, as a histogram's best width falls."""
    return np.minimum(smoothing / np.cbrt(np.maximum(sizes, 1)), MAX_NOISE)


def least_smoothing(samples: CellSamples) -> float:
    """3 for cells of up to 40 rows, falling with log n to 0 at 400, whatever the damage.

    With less noise, a map from so few rows tells more of the group than the feature did, unless
    the groups hardly overlapped. n and the Kolmogorov-Smirnov distance are of each stratum's two
    largest cells, as means over the strata by their rows.
    """
    largest = np.arange(len(samples.counts))[:, None], np.argsort(samples.counts)[:, -2:]
    sums, weights = samples.binned[largest].cumsum(axis=2), samples.counts.sum(axis=1)
    gaps = np.ptp(sums / np.maximum(sums[..., -1:], 1), axis=1).max(axis=1)
    distance = np.average(gaps * sums[:, 0, -1].astype(bool), weights=weights)
    rows = max(np.average(samples.sizes[largest].min(axis=1), weights=weights), 1)
    needed = np.interp(np.log(rows), np.log(FEW_ROWS), [FEW_ROWS_SMOOTHING, 0])
    return float(needed * np.interp(distance, FAR_APART, [1, 0]))


def choose_smoothing(
    samples: CellSamples, targets: Curves, rng: np.random.Generator, *, leakage_weight: float
) -> float:
    """The candidate s that minimises w (1 + D / 0.075) L(s) + V(s), subject to V(s) <= 0.25^2.

    L is the leakage: the total variation between the target and held-out rows after noise. V is
    the mean squared move that the noise adds, and D the root mean square move of the repair
    itself, both in the feature's standard deviations. So noise is cheaper in a feature that moves
    far anyway. w is the `leakage_weight`. All are means over the cells, by their rows.
    """
    middles = (np.arange(BINS) + 0.5) / BINS
    drawn = [rng.choice(s, min(len(s), MAX_ROWS), replace=False) for s in samples.values]
    quantiles = [np.sort(sample)[(middles * len(sample)).astype(np.intp)] for sample in drawn]
    # Without the extremes, or one stray value would make all noise look cheap.
    pooled = np.sort(np.concatenate(samples.values))
    variance = pooled[(middles * len(pooled)).astype(np.intp)].var()
    if variance == 0:
        return 0.0
    errors = [_held_out_errors(sample, rng) for sample in drawn]
    weights, sizes = samples.counts / samples.counts.sum(), samples.sizes
    leaks, added, moved = np.zeros(len(CANDIDATES)), np.zeros(len(CANDIDATES)), 0.0
    for stratum in range(targets.count):
        values = np.interp(middles, *targets.curve(stratum))
        moves = (values[:, None] - values) ** 2 / variance / BINS
        # Ranks that end at the same value cannot be told apart.
        distinct = np.flatnonzero(np.diff(values, prepend=-np.inf) > 1e-9 * np.sqrt(variance))
        for group in np.flatnonzero(weights[stratum]):
            weight, sample = weights[stratum, group], samples.of_cell[stratum, group]
            moved += weight * np.mean((values - quantiles[sample]) ** 2) / variance
            for place, noise in enumerate(noise_levels(CANDIDATES, sizes[stratum, group])):
                mixing = _mixing(round(noise * 200) / 200)
                left = np.add.reduceat(errors[sample] @ mixing, distinct, axis=1)
                leaks[place] += weight * np.abs(left).sum(axis=1).mean() / 2
                added[place] += weight * np.vdot(mixing, moves)
    costs = leakage_weight * (1 + np.sqrt(moved) / DOUBLING_MOVE) * leaks + added
    affordable = added * variance <= MAX_ADDED_SD**2 * pooled.var()
    return float(CANDIDATES[np.where(affordable, costs, np.inf).argmin()])


def _held_out_errors(sample: Floats, rng: np.random.Generator) -> Floats:
    """(splits, BINS) how far from uniform one half's ranks are, when taken from the other half."""
    errors = np.zeros((SPLITS, BINS))
    if len(sample) < 2:
        return errors
    levels = np.unique(sample, return_inverse=True)[1]
    counts = np.bincount(levels)
    edges = np.concatenate([[0], counts.cumsum()]) / len(sample)
    for error in errors:
        half = rng.permutation(levels)[: len(sample) // 2]
        # Half against whole has the variance of whole against the truth.
        shares = np.bincount(half + 1, minlength=len(edges)).cumsum() / len(half)
        error[:] = np.diff(np.interp(np.linspace(0, 1, BINS + 1), edges, shares - edges))
    return errors


@cache
def _mixing(noise: float) -> Floats:
    """(BINS, BINS) the chance that noise takes a rank from one bin to another."""
    if noise == 0:
        return np.eye(BINS)
    starts = np.sqrt(1 - noise**2) * ndtri((np.arange(4 * BINS) + 0.5) / (4 * BINS))
    below = ndtr((ndtri(np.linspace(0, 1, BINS + 1)) - starts[:, None]) / noise)
    mixing: Floats = np.diff(below, axis=1).reshape(BINS, 4, BINS).mean(axis=1)
    return mixing
