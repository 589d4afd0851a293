"""How wrong the imputed values are in each group (Zhang and Long, 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ImputationError:
    """Mean squared imputation error (MSIE). It is NaN where a group has no hole."""

    by_column: NDArray[np.float64]
    """(groups, columns), in each column's own units squared; for a category, the share wrong."""
    msie: NDArray[np.float64]
    """(groups,), over all of a group's holes, with numbers in standard deviations."""

    def iapd(self, reference: int) -> NDArray[np.float64]:
        """The imputation accuracy parity difference: each group's MSIE minus the reference's."""
        return self.msie - float(self.msie[reference])


def imputation_error(
    truth: NDArray[np.float64],
    filled: NDArray[np.float64],
    holes: NDArray[np.bool_],
    levels: Sequence[int],
    groups: NDArray[np.integer],
    group_count: int,
) -> ImputationError:
    """Compare `filled` with `truth` at the `holes`; all three are (rows, columns)."""
    sums = np.zeros((group_count, len(levels)))
    counts = np.zeros_like(sums)
    variances = np.ones(len(levels))
    for column in np.flatnonzero(holes.any(axis=0)).tolist():
        rows = holes[:, column]
        errors = filled[rows, column] - truth[rows, column]
        if levels[column]:
            errors = np.sign(errors)
        else:
            variances[column] = truth[:, column].var() or 1.0
        sums[:, column] = np.bincount(groups[rows], weights=errors**2, minlength=group_count)
        counts[:, column] = np.bincount(groups[rows], minlength=group_count)
    with np.errstate(invalid="ignore"):
        return ImputationError(sums / counts, (sums / variances).sum(axis=1) / counts.sum(axis=1))
