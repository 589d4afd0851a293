"""Selection rates compared within strata, after Mantel and Haenszel.

A sample here has the shape (strata, groups).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from evenhand.methods.metrics.counts import divide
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
    both results. With weights, the surplus is of the weights themselves and only its variance uses
    the effective sizes: those move with the rates, which would bias a surplus of effective counts.
    """
    size = sample.size
    rows, selected = size.sum(axis=1), (np.nan_to_num(sample.rate) * size).sum(axis=1)
    mixed = sample.hits.any(axis=1) & (sample.hits < sample.total).any(axis=1)
    telling = (np.count_nonzero(size, axis=1) > 1) & mixed
    if not telling.any():
        return ChiSquare(np.nan, 0, np.nan)
    cells, rows, selected = sample.at(telling), rows[telling], selected[telling]
    share = cells.total / cells.total.sum(axis=1, keepdims=True)
    surplus = cells.hits.sum(axis=0) - cells.hits.sum(axis=1) @ share
    spread = selected * (rows - selected) / (rows * (rows - 1))
    # The variance of each cell's hits, of which each group's surplus takes its share.
    noise = spread[:, None] * np.nan_to_num(divide(cells.total**2, cells.size))
    shared = share.T @ noise
    covariance = np.diag(noise.sum(axis=0)) - shared - shared.T
    covariance += (share.T * noise.sum(axis=1)) @ share
    # On a common scale, a group of light weights is not mistaken for one that tells nothing.
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))
    surplus, covariance = surplus / scale, covariance / np.outer(scale, scale)
    solution, _, rank, _ = np.linalg.lstsq(covariance, surplus, rcond=1e-9)
    statistic = max(float(surplus @ solution), 0)
    return ChiSquare(statistic, int(rank), float(chdtrc(rank, statistic)))
