"""Whether a feature is a group, or the outcome, under another name."""

import numpy as np

from evenhand.methods.arrays import Codes, Floats

MAX_ROWS = 20_000
MIN_ROWS = 20
# As a share of how often neighbours would differ by chance. A copy with a few slips is within it.
MIXING = 0.03
ROWS_PER_VALUE = 10


def gives_away(values: Floats, codes: Codes, *, unordered: bool) -> bool:
    """Whether the values (n,) set some code's rows apart from all others. NaN is a blank.

    They do by their order or, if `unordered`, by being few and shared with no other code. The rows
    must come in random order, which breaks ties, or a sorted file would make any feature telling.
    """
    if _by_order(codes[np.argsort(values, kind="stable")]):
        return True
    known = ~np.isnan(values)
    return unordered and _by_value(values[known], codes[known], len(values) / ROWS_PER_VALUE)


def _by_order(codes: Codes) -> bool:
    """Whether in this order some code's rows have next to no neighbours of other codes."""
    sizes, differ = np.bincount(codes), codes[1:] != codes[:-1]
    borders = np.bincount(np.r_[codes[1:][differ], codes[:-1][differ]], minlength=len(sizes))
    others = len(codes) - sizes
    # Even one unbroken run has two ends.
    apart = borders - 2 <= MIXING * 2 * sizes * others / len(codes)
    return bool((apart & (np.minimum(sizes, others) >= MIN_ROWS)).any())


def _by_value(values: Floats, codes: Codes, most: float) -> bool:
    _, first, places = np.unique(values, return_index=True, return_inverse=True)
    is_shared = np.bincount(places, codes != codes[first][places]) > 0
    sizes = np.bincount(codes)
    apart = np.bincount(codes, is_shared[places]) == 0
    is_large = np.minimum(sizes, len(codes) - sizes) >= MIN_ROWS
    return len(first) <= most and bool((apart & is_large).any())
