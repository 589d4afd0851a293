"""Repair on a grid (Johnson 2024, algorithms 14 to 19), in units of the feature's own range.

Each group gets a kernel density on the grid, and each stratum their Bregman barycentre. On a
line the exact plan between two such distributions pairs equal ranks, so their running sums hold
it whole: to draw from a row of the plan is to draw a rank from that grid point's block.
"""

from itertools import product

import numpy as np
from ot.bregman import barycenter_debiased
from scipy.ndimage import gaussian_filter1d

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.transport.cells import CellSamples
from evenhand.methods.transport.curves import Curves, cumulative
from evenhand.methods.transport.quantile import Curve

SUPPORTS = (10, 25, 50, 100, 250, 500)
# In multiples of Silverman's rule. A value is repaired as it is, not as a kernel would spread it,
# so a feature with many ties needs 0, which leaves only the sharing between two grid points.
BANDWIDTHS = (0.0, 0.5, 1.0)
# The least at which exp(-cost / regularisation) cannot underflow on a range of 1.
REGULARISATION = 1 / 400
ITERATIONS = 400
RANK_BINS = 32
SPIKE_SHARE, SPIKE_ROWS = 0.05, 5


def density(sample: Floats, grid: Floats, bandwidth: float) -> Floats:
    """A Gaussian kernel density on the grid, as (supports,) shares, from linearly binned values.

    The kernel's width is `bandwidth` times 1.06 sd n^(-1/5), Silverman's rule. It is reflected at
    the two grid points that enclose the sample, so that no mass lies beyond them.
    """
    masses = _binned(sample, grid)
    width = bandwidth * 1.06 * (sample / (grid[1] - grid[0] or 1)).std() * len(sample) ** -0.2
    if width > 0.1:
        span = _span(masses)
        masses[span] = gaussian_filter1d(masses[span], width, mode="reflect")
    shares: Floats = masses / masses.sum()
    return shares


def bregman_barycentre(densities: Floats, shares: Floats) -> Floats:
    """argmin over q of sum_g shares[g] S(densities[g], q), as (supports,) from (groups, supports).

    S is the Sinkhorn divergence under squared distance, which unlike plain entropic transport
    does not widen the result (Janati, Cuturi and Gramfort 2020).
    """
    places = np.linspace(0, 1, densities.shape[1])
    centre = barycenter_debiased(
        np.maximum(densities.T, 1e-30),
        (places[:, None] - places) ** 2,
        REGULARISATION,
        weights=shares,
        numItermax=ITERATIONS,
        stopThr=1e-9,
        warn=False,
    )
    # The exact barycentre has nothing beyond the mean of the groups' ends.
    ends = shares @ [(span.start, span.stop) for span in map(_span, densities)]
    start, stop = int(ends[0] + 1e-9), int(np.ceil(ends[1] - 1e-9))
    masses = np.zeros(len(places))
    masses[start:stop] = centre[start:stop]
    masses[start] += centre[:start].sum()
    masses[stop - 1] += centre[stop:].sum()
    normalised: Floats = masses / masses.sum()
    return normalised


def grid_curves(
    samples: CellSamples, supports: int, bandwidth: float
) -> tuple[Codes, Curves, Curves]:
    """As `quantile_curves`, for the staircases of each cell's `density` and their barycentre.

    A spike, such as the zeros of an amount, is a support of its own, which neither the kernel nor
    the barycentre spreads. The target has it in the share that the groups together had.
    """
    sources: list[Curve] = []
    targets: list[Curve] = []
    for numbers, shares in zip(samples.of_cell, samples.weights, strict=True):
        members = [samples.values[number] for number in numbers[numbers >= 0]]
        grid, spikes = _grid(members, supports), _spikes(members)
        points = np.union1d(grid, spikes) if len(spikes) else grid
        on_grid = np.searchsorted(points, grid) if len(spikes) else np.arange(len(grid))
        target, densities, weights = np.zeros(len(points)), [], []
        for sample, share in zip(members, shares[numbers >= 0], strict=True):
            is_spike = np.isin(sample, spikes)
            rest, masses = sample[~is_spike], _binned(sample, points)
            target += share * is_spike.mean() * _binned(sample[is_spike], points)
            if len(rest):
                densities.append(density(rest, grid, bandwidth))
                weights.append(share * len(rest) / len(sample))
                masses[on_grid] += (densities[-1] - _binned(rest, grid)) * len(rest) / len(sample)
            sources.append(_staircase(points, np.where(masses > 1e-15, masses, 0)))
        if total := sum(weights):
            used = np.flatnonzero(weights)
            centre = bregman_barycentre(np.array(densities)[used], np.take(weights, used) / total)
            target[on_grid] += total * centre
        values, ranks = _staircase(points, target)
        targets.append((ranks, values))
    learned = samples.of_cell.ravel() >= 0
    curves = np.where(learned, np.cumsum(learned) - 1, -1).astype(np.int32)
    return curves, Curves.join(sources), Curves.join(targets)


def choose_grid(
    samples: CellSamples, supports: int | None, rng: np.random.Generator, *, leakage_weight: float
) -> tuple[int, float]:
    """The supports, unless given, and bandwidth that minimise sum_cells n (w L + step^2 / var x).

    L is the total variation from uniform of one half's ranks under the other half's density, and
    w the `leakage_weight`. A coarse grid is learned from fewer rows, but moves values further.
    """
    candidates = list(product([supports] if supports else SUPPORTS, BANDWIDTHS))
    costs = np.zeros(len(candidates))
    pooled = np.concatenate(samples.values)
    ends, variance = np.array([pooled.min(), pooled.max()]), pooled.var()
    for sample in samples.values:
        if len(sample) < 2 or variance == 0:
            continue
        drawn = rng.choice(sample, min(len(sample), 20_000), replace=False)
        for place, (points, bandwidth) in enumerate(candidates):
            grid = _grid([ends], points)
            fitted, unseen = density(drawn[::2], grid, bandwidth), density(drawn[1::2], grid, 0)
            ranks, reached = cumulative(np.array([fitted, unseen]))
            errors = np.interp(np.linspace(0, 1, RANK_BINS + 1), ranks, reached - ranks)
            # Half against half has twice the error of the whole against the truth.
            leak = np.abs(np.diff(errors)).sum() / 4
            moved = (grid[1] - grid[0]) ** 2 / variance
            costs[place] += len(sample) * (leakage_weight * leak + moved)
    # The coarsest of those that are about as good, since time grows with the square of the grid.
    return candidates[int(np.argmax(costs <= 1.02 * costs.min()))]


def _grid(samples: list[Floats], supports: int) -> Floats:
    return np.linspace(min(map(np.min, samples)), max(map(np.max, samples)), supports)


def _spikes(samples: list[Floats]) -> Floats:
    """The values that hold `SPIKE_SHARE` of a group's rows, and that two groups are tied at."""
    tallies = [np.unique(sample, return_counts=True) for sample in samples]
    tied, groups = np.unique(np.concatenate([x[n > 1] for x, n in tallies]), return_counts=True)
    heaps = [x[n >= max(SPIKE_SHARE * n.sum(), SPIKE_ROWS)] for x, n in tallies]
    return np.intersect1d(tied[groups > 1], np.concatenate(heaps))


def _binned(sample: Floats, points: Floats) -> Floats:
    """(points,) shares, where each value is shared between its two neighbours by nearness."""
    places = np.interp(sample, points, np.arange(len(points))).round(9)
    below = np.minimum(places.astype(np.intp), max(len(points) - 2, 0))
    masses = np.bincount(below, 1 - (places - below), len(points) + 1)
    masses += np.bincount(below + 1, places - below, len(points) + 1)
    return masses[:-1] / max(len(sample), 1)


def _span(masses: Floats) -> slice:
    held = np.flatnonzero(masses)
    return slice(held[0], held[-1] + 1)


def _staircase(grid: Floats, masses: Floats) -> Curve:
    """Values against ranks, each grid point a block as tall as its mass."""
    span = _span(masses)
    return np.repeat(grid[span], 2), np.repeat(cumulative(masses[None, span])[0], 2)[1:-1]
