"""What many small differences add up to, which trees need far more rows to find."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq
from scipy.special import fdtrc, ncfdtr, ndtr

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.evidence.dependence import MIN_GROUP_ROWS
from evenhand.methods.evidence.recoverability import as_ranks
from evenhand.methods.metrics.placements import area_under_curve
from evenhand.methods.splits import rows_by_code

COMMONEST_LEVELS = 4
MAX_EXPLAINED = 0.9


def linear_recoverability(
    features: Floats, groups: Codes, strata: Codes, *, categorical: Sequence[bool], level: float
) -> float | None:
    """A lower bound, wrong with the chance `level`, on the AUC of the best weighted sum.

    For a group of m against the other n - m of its stratum, Hotelling's F on k columns has the
    noncentrality D^2 m (n - m) / n, where D is the Mahalanobis distance. Its lower limit gives
    AUC = Phi(D / sqrt(2)), as for normal scores. The result is the mean over the groups, by rows.

    The columns are numbers' ranks and categories' commonest levels. `features` is (rows, columns),
    with codes from commonest to rarest. None if no stratum has the rows.
    """
    aucs, weights = [], []
    level /= len(np.unique(strata)) or 1
    for rows in rows_by_code(strata):
        sizes = np.bincount(groups[rows])
        measurable = np.flatnonzero(sizes >= MIN_GROUP_ROWS)
        if len(measurable) < 2:
            continue
        basis = _basis(features[rows], categorical)
        if not 0 < basis.shape[1] < len(rows) - MIN_GROUP_ROWS:
            continue
        is_pair = np.count_nonzero(sizes) == 2
        tested = measurable[:1] if is_pair else measurable
        for group in tested:
            aucs.append(_least_auc(basis, groups[rows] == group, level / len(tested)))
            weights.append(len(rows) if is_pair else sizes[group])
    return float(np.average(aucs, weights=weights)) if aucs else None


def _least_auc(basis: Floats, is_member: Flags, level: float) -> float:
    (n, k), sums = basis.shape, basis[is_member].sum(axis=0)
    scale = n * is_member.var()
    explained = min(sums @ sums / scale, MAX_EXPLAINED)
    f = explained / (1 - explained) * (n - k - 1) / k

    def surplus(noncentrality: float) -> float:
        return float(ncfdtr(k, n - k - 1, noncentrality, f) - (1 - level))

    if fdtrc(k, n - k - 1, f) >= level:
        return 0.5
    least = brentq(surplus, 0, k * f) if surplus(k * f) < 0 else k * f
    # Scores that are far from normal, as those of a rare level are, tell less than D suggests.
    scores = basis @ sums
    fitted = area_under_curve(scores[is_member], scores[~is_member])
    return max(min(float(ndtr(np.sqrt(least / scale / 2))), fitted), 0.5)


def _basis(features: Floats, categorical: Sequence[bool]) -> Floats:
    """(rows, k) orthonormal columns of mean 0. A missing number reads as the mean."""
    is_category = np.array(categorical)
    numbers = features[:, ~is_category]
    ranks = as_ranks(numbers, [False] * numbers.shape[1])
    ranks -= np.nansum(ranks, axis=0) / np.maximum((~np.isnan(ranks)).sum(axis=0), 1)
    levels = [features[:, is_category] == code for code in range(COMMONEST_LEVELS)]
    table = np.hstack([np.nan_to_num(ranks), *levels], dtype=np.float64)
    table -= table.mean(axis=0)
    table /= np.linalg.norm(table, axis=0) + 1e-12
    variances, directions = np.linalg.eigh(table.T @ table)
    kept = variances > 1e-8
    return np.asarray(table @ (directions[:, kept] / np.sqrt(variances[kept])))
