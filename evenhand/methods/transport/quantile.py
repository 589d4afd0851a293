"""The exact Wasserstein barycentre of one numeric feature."""

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.transport.cells import CellSamples
from evenhand.methods.transport.curves import Curves
from evenhand.methods.transport.kernels import kernel

MAX_KNOTS = 1_024
MAX_TARGET_KNOTS = 4_096
# Kolmogorov's limit: of m evenly spread values, chance puts one this many times sqrt(m) places
# off their line about one time in fifty.
KS_CRITICAL = 1.5

Curve = tuple[Floats, Floats]


def rank_curve(sample: Floats, *, exact: bool = True) -> Curve:
    """The empirical distribution function F, as the points (values, ranks) of a polyline.

    A tied value spans [F(x-), F(x)], and the i-th of n, if it is alone, sits at (i - 1/2) / n.
    Unless `exact`, the curve runs straight past lone values whose spacing is only chance. A map
    that followed them would bunch each group at places of its own, which gives the group away.
    """
    values, counts = np.unique(sample, return_counts=True)
    ends = np.cumsum(counts)
    if len(values) > MAX_KNOTS:
        wanted = _chebyshev_ranks(MAX_KNOTS) * (len(sample) - 1)
        kept = np.unique(np.searchsorted(ends, np.rint(wanted), side="right"))
        values, counts, ends = values[kept], counts[kept], ends[kept]
    if not exact:
        fixed = counts > 1
        fixed[np.searchsorted(ends, _fixed_ranks(len(sample)) * len(sample))] = True
        kept = np.flatnonzero(_with_bends(fixed, values, ends, counts))
        values, counts, ends = values[kept], counts[kept], ends[kept]
    tied = counts > 1
    ranks = np.column_stack([np.where(tied, ends - counts, ends - 0.5), ends])
    used = np.column_stack([np.ones_like(tied), tied])
    return np.repeat(values, 1 + tied), ranks[used] / len(sample)


def _chebyshev_ranks(count: int) -> Floats:
    """Ranks from 0 to 1, closer towards the ends, where neighbours lie far apart in value."""
    ranks: Floats = (1 - np.cos(np.linspace(0, np.pi, count))) / 2
    return ranks


def _fixed_ranks(rows: int) -> Floats:
    """About rows^(1/3) / 2 equal parts, the outer ones halved down to the last row.

    Halving gives the groups ranks in common, so that they share the error of a straight line.
    A long line into a heavy tail would raise the mean.
    """
    parts = 2 ** max(1, round(np.log2(np.cbrt(rows) / 2)))
    tail = 0.5 ** np.arange(1, np.log2(rows / parts) + 0.5) / parts
    return np.concatenate([np.linspace(0, 1, parts + 1), tail, 1 - tail])


@kernel
def _with_bends(
    kept: NDArray[np.bool_], values: Floats, ends: NDArray[np.intp], counts: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Also keep each point that a line between kept ones would miss by more than chance."""
    first = 0
    while first < len(values) - 1:
        last = first + 1
        while not kept[last]:
            last += 1
        rows = ends[last] - counts[last] + 1 - ends[first]
        farthest, miss = first, KS_CRITICAL * np.sqrt(rows)
        for point in range(first + 1, last):
            share = (values[point] - values[first]) / (values[last] - values[first])
            # The margin keeps rounding, and so the feature's unit, from settling a draw.
            if abs(ends[point] - ends[first] - share * rows) > miss + 1e-6:
                farthest, miss = point, abs(ends[point] - ends[first] - share * rows)
        kept[farthest] = True
        first = last if farthest == first else first
    return kept


def barycentre(curves: list[Curve], shares: Floats) -> Curve:
    """Q(u) = sum_g shares[g] F_g^-1(u), as the points (ranks, values) of a polyline.

    On a line this minimises sum_g shares[g] W_2(F_g, F)^2 over F (Agueh and Carlier 2011).
    """
    ranks = np.unique(np.concatenate([y for _, y in curves]))
    if len(ranks) > MAX_TARGET_KNOTS:
        # Both neighbours of each wanted rank, so that a block of ties keeps both its ends.
        after = np.searchsorted(ranks, _chebyshev_ranks(MAX_TARGET_KNOTS // 2))
        ranks = ranks[np.unique(np.clip([after - 1, after], 0, len(ranks) - 1))]
    # At a jump `interp` takes the later point, so the mirrored curve gives the earlier one.
    below = shares @ [np.interp(-ranks, -y[::-1], x[::-1]) for x, y in curves]
    above = shares @ [np.interp(ranks, y, x) for x, y in curves]
    low, high = min(x[0] for x, _ in curves), max(x[-1] for x, _ in curves)
    jumps = above - below > 1e-12 * (high - low)
    values = np.column_stack([below, above])[np.column_stack([jumps, np.ones_like(jumps)])]
    return np.repeat(ranks, 1 + jumps), np.maximum.accumulate(np.clip(values, low, high))


def quantile_curves(samples: CellSamples, *, exact: bool) -> tuple[Codes, Curves, Curves]:
    """The F and Q of the repair x' = Q[stratum](F[cell](x)) (Gordaliza et al. 2019).

    Returns each cell's place among the sources, the sources F, and each stratum's barycentre Q.
    """
    sources = [rank_curve(sample, exact=exact) for sample in samples.values]
    targets = [
        barycentre([sources[curve] for curve in curves[shares > 0]], shares[shares > 0])
        for curves, shares in zip(samples.of_cell, samples.weights, strict=True)
    ]
    return samples.of_cell.ravel(), Curves.join(sources), Curves.join(targets)
