"""Fills that trade accuracy for fairness: each group's are moved towards those of all groups.

A column's fills are repaired as a feature is. Its observed values take no part, and never move.
"""

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.transport.apply import apply_transport
from evenhand.methods.transport.fit import Column, Settings, fit_transport
from evenhand.methods.transport.form import Transport

# Smoothing hides the group from a model of many features, and would only add to a fill's error.
_EXACT = Settings(joint=False, smoothing=0.0)


def fit_fill_transport(fills: Floats, groups: Codes, group_count: int, levels: int) -> Transport:
    """The map of each group's fills of one column to their barycentre, or a category's mixture.

    `fills` and `groups` are (holes,), and `levels` is 0 for a number.
    """
    column = Column("fills", fills, levels or None)
    strata = np.zeros(len(groups), np.int32)
    return fit_transport([column], groups, strata, (1, group_count), _EXACT, seed=0)[0]


def move_fills(
    transport: Transport,
    fills: Floats,
    groups: Codes,
    keys: NDArray[np.uint64],
    *,
    name: str,
    fairness: float,
) -> Floats:
    """x + fairness (Q(F_g(x)) - x) for a number; of categories, that share is repaired.

    The arrays are (holes,). A fill stays if its group is negative or had none in the fit. `keys`
    and the column's `name` seed the draws that break ties.
    """
    rows = np.flatnonzero((groups >= 0) & ~np.isin(groups, transport.steps[0].unlearned))
    moved = fills.copy()
    (moved[rows],), _ = apply_transport(
        transport,
        [fills[rows]],
        groups[rows].astype(np.int32),
        np.zeros(len(rows), np.int32),
        keys[rows],
        names=[name],
        strength=fairness,
    )
    return moved


def fill_distance(fills: Floats, groups: Codes, levels: int) -> float:
    """How far a group's fills lie from all the others', from 0 to 1, on average over the fills.

    It is Kolmogorov-Smirnov's distance for a number and total variation for a category, and NaN
    with only one group.
    """
    codes = np.unique(fills, return_inverse=True)[1]
    everyone, total = np.bincount(codes), 0.0
    if len(present := np.unique(groups)) < 2:
        return np.nan
    for group in present:
        own = np.bincount(codes[groups == group], minlength=len(everyone))
        gaps = own / own.sum() - (everyone - own) / (len(fills) - own.sum())
        total += own.sum() * (np.abs(gaps).sum() / 2 if levels else np.abs(gaps.cumsum()).max())
    return total / len(fills)
