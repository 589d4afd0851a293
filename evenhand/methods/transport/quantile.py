"""The exact Wasserstein barycentre of one numeric feature."""

import numpy as np

from evenhand.methods.transport.arrays import Codes, Curves, Floats
from evenhand.methods.transport.cells import Samples

MAX_KNOTS = 1_024
MAX_TARGET_KNOTS = 4_096

Curve = tuple[Floats, Floats]


def rank_curve(sample: Floats) -> Curve:
    """Values against ranks. A tied value spans its block, and a lone one sits at its middle."""
    values, counts = np.unique(sample, return_counts=True)
    ends = np.cumsum(counts)
    if len(values) > MAX_KNOTS:
        # Closer towards the ends, where neighbouring ranks lie far apart in value.
        wanted = (1 - np.cos(np.linspace(0, np.pi, MAX_KNOTS))) / 2 * (len(sample) - 1)
        kept = np.unique(np.searchsorted(ends, np.rint(wanted), side="right"))
        values, counts, ends = values[kept], counts[kept], ends[kept]
    tied = counts > 1
    ranks = np.column_stack([np.where(tied, ends - counts, ends - 0.5), ends])
    used = np.column_stack([np.ones_like(tied), tied])
    return np.repeat(values, 1 + tied), ranks[used] / len(sample)


def barycentre(curves: list[Curve], shares: Floats) -> Curve:
    """Ranks against values: the mean of the curves' quantile functions, weighted by `shares`."""
    ranks = np.unique(np.concatenate([y for _, y in curves]))
    if len(ranks) > MAX_TARGET_KNOTS:
        ranks = ranks[np.linspace(0, len(ranks) - 1, MAX_TARGET_KNOTS).astype(np.intp)]
    # At a jump `interp` takes the later point, so the mirrored curve gives the earlier one.
    below = shares @ [np.interp(-ranks, -y[::-1], x[::-1]) for x, y in curves]
    above = shares @ [np.interp(ranks, y, x) for x, y in curves]
    low, high = min(x[0] for x, _ in curves), max(x[-1] for x, _ in curves)
    jumps = above - below > 1e-12 * (high - low)
    values = np.column_stack([below, above])[np.column_stack([jumps, np.ones_like(jumps)])]
    return np.repeat(ranks, 1 + jumps), np.maximum.accumulate(np.clip(values, low, high))


def quantile_curves(samples: Samples) -> tuple[Codes, Curves, Curves]:
    """Each cell's curve, the source curves, and a target for each stratum."""
    sources = [rank_curve(sample) for sample in samples.values]
    targets = [
        barycentre([sources[curve] for curve in curves[shares > 0]], shares[shares > 0])
        for curves, shares in zip(samples.of_cell, samples.shares, strict=True)
    ]
    return samples.of_cell.ravel(), Curves.join(sources), Curves.join(targets)
