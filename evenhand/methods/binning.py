"""Ways to cut a column into bins. No function takes NaN, and equal values always share a bin."""

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Flags, Floats

SHARE_BINS = 20


def quantile_cuts(values: Floats, bins: int) -> Floats:
    """The distinct order statistics x_(floor(k n / bins)) for 0 < k < bins, counted from 0.

    They are the upper ends of all bins but the last: `np.searchsorted(cuts, x)` is the bin of x.
    """
    cuts: Floats = np.unique(np.sort(values)[np.arange(1, bins) * len(values) // bins])
    return cuts


def shares_by_bin(known: Floats, marked: Flags, queries: Floats, *, categorical: bool) -> Floats:
    """For each query, the share of marked rows among the known ones of its category or bin."""
    cuts = np.arange(known.max() + 1) if categorical else quantile_cuts(known, SHARE_BINS)
    bins, size = np.searchsorted(cuts, known), len(cuts) + 1
    shares = (np.bincount(bins, marked, size) + marked.mean()) / (np.bincount(bins, None, size) + 1)
    return np.asarray(shares[np.searchsorted(cuts, queries)])


def quantile_ranges(values: Floats, bins: int) -> tuple[Floats, Floats]:
    """The least and the greatest value in each of at most `bins` bins of about equal rows.

    No bin is empty, and `np.searchsorted(greatest, x)` is the bin of x.
    """
    ordered = np.sort(values)
    greatest = np.unique(ordered[np.arange(1, bins + 1) * (len(values) - 1) // bins])
    return ordered[np.r_[0, np.searchsorted(ordered, greatest[:-1], side="right")]], greatest


def quantile_starts(counts: Codes, bins: int) -> NDArray[np.intp]:
    """For ordered levels with these counts, the first level of each bin of about equal rows.

    A level goes to bin floor(bins * r), where r is its midrank as a share of all rows.
    """
    midranks = (counts.cumsum() - counts / 2) / counts.sum()
    return np.unique((midranks * bins).astype(np.intp), return_index=True)[1]


def midpoint_cuts(values: Floats, bins: int) -> tuple[Floats, bool]:
    """Where a tree may split: midway between neighbouring values, and whether these are all.

    Past `bins` distinct values, the midpoints at that many quantiles are kept.
    """
    distinct, counts = np.unique(values, return_counts=True)
    cuts = (distinct[1:] + distinct[:-1]) / 2
    if len(distinct) <= bins:
        return cuts, True
    # A heap of equal values, such as zeros, must not use up the bins of the others.
    mass = np.cumsum(np.minimum(counts, len(values) / bins))
    quantile = (mass * (bins - 1) / mass[-1]).astype(np.intp)
    return cuts[np.diff(quantile) > 0], False


def equal_width_edges(
    low: float, high: float, bins: int, *, whole: bool, centred: bool = False
) -> Floats:
    """The edges of at most `bins` equally wide bins that cover low to high.

    For `whole` numbers the width is whole too, since bins that hold unequal numbers of possible
    values would draw a comb. Their edges start at `low`, or if `centred` half a unit below it.
    """
    if not whole:
        return np.linspace(low, high, bins + 1)
    width = np.ceil((high - low + 1) / bins)
    return np.asarray(low - 0.5 * centred + width * np.arange((high - low) // width + 2))


def commonest(counts: Codes, most: int) -> NDArray[np.intp]:
    """The codes of the `most` largest counts, in ascending order. The lower code wins a tie."""
    return np.sort(np.argsort(-counts, kind="stable")[:most])
