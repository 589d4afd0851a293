"""Selection rates compared within strata, after Mantel and Haenszel.

A sample here has the shape (strata, groups).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from evenhand.methods.metrics.intervals import Proportion, effective_size


class ChiSquare(NamedTuple):
    statistic: float
    degrees_of_freedom: int
    p_value: float


def standardised_pairs(sample: Proportion) -> tuple[Proportion, Proportion]:
    """For each ordered pair (groups, groups), both rates averaged over the strata that they share.

    A stratum weighs n1 n2 / (n1 + n2), so that first minus second is the Mantel-Haenszel risk
    difference. The sizes take no credit for the variance that the strata explain, which errs on
    the wide side and holds however thin the strata are.
    """
    groups = sample.total.shape[1]
    hits, total, squares = np.zeros((3, groups, groups))
    for stratum in np.flatnonzero(np.count_nonzero(sample.total, axis=1) > 1):
        present = np.flatnonzero(sample.total[stratum])
        cell = sample.at((stratum, present))
        block = np.s_[:, :] if len(present) == groups else np.ix_(present, present)
        weight = 1 / np.add.outer(1 / cell.total, 1 / cell.total)
        hits[block] += weight * cell.rate[:, None]
        total[block] += weight
        squares[block] += weight**2 / cell.size[:, None]
    size = effective_size(total, squares)
    return Proportion(hits, total, size), Proportion(hits.T, total.T, size.T)


def mantel_haenszel(sample: Proportion) -> ChiSquare:
    """The Cochran-Mantel-Haenszel test that no group's rate differs within the strata.

    It has no continuity correction, and is NaN where no stratum holds both several groups and
    both results.
    """
    size = sample.size
    hits = np.nan_to_num(sample.rate) * size
    rows, selected = size.sum(axis=1), hits.sum(axis=1)
    telling = (np.count_nonzero(size, axis=1) > 1) & (selected > 0) & (selected < rows)
    if not telling.any():
        return ChiSquare(np.nan, 0, np.nan)
    rows, selected = rows[telling], selected[telling]
    share = size[telling] / rows[:, None]
    surplus = hits[telling].sum(axis=0) - selected @ share
    spread = selected * (rows - selected) / (rows - 1)
    covariance = np.diag(spread @ share) - (share.T * spread) @ share
    solution, _, rank, _ = np.linalg.lstsq(covariance, surplus, rcond=1e-9)
    statistic = max(float(surplus @ solution), 0)
    return ChiSquare(statistic, int(rank), float(chdtrc(rank, statistic)))
