"""What a repair cost: how far it moved a feature."""

import numpy as np
from numpy.typing import NDArray


def damage(
    before: NDArray[np.float64], after: NDArray[np.float64], *, categorical: bool
) -> float | None:
    """The share of categories changed, or the root mean square move in standard deviations.

    Both arrays are (rows,), with NaN for missing. None if there is no value, or if numbers
    moved that had no spread to measure the move by.
    """
    known = ~np.isnan(before)
    before, after = before[known], after[known]
    if not len(before):
        return None
    if categorical or np.array_equal(before, after):
        return float(np.mean(before != after))
    span = np.ptp(before)
    if span == 0:
        return None
    # Dividing first keeps the squares of very large or small units in range.
    return float(np.sqrt(np.mean(((after - before) / span) ** 2)) / np.std(before / span))
