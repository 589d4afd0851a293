"""The simplest imputers: one value for each column."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def commonest(observed: NDArray[np.float64]) -> float:
    """The mode; of several, the middle one, so that numbers which all differ give their median."""
    distinct, counts = np.unique(observed, return_counts=True)
    tied = distinct[counts == counts.max()]
    return float(tied[(len(tied) - 1) // 2])


def fit_constants(
    values: NDArray[np.float64], levels: Sequence[int], *, average: bool
) -> NDArray[np.float64]:
    """Each column's mode, or with `average` the mean of each numeric one; NaN if it is empty."""
    constants = np.full(len(levels), np.nan)
    for column, count in enumerate(levels):
        observed = values[~np.isnan(values[:, column]), column]
        if observed.size:
            constants[column] = observed.mean() if average and not count else commonest(observed)
    return constants
