"""Mixed columns as plain numbers: standardised values and 0/1 indicators, with the holes kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MAX_LEVELS = 50
"""A model tells apart this many of a category's commonest levels, and pools the others."""


def common_levels(codes: NDArray[np.float64], *, least_share: float = 0.0) -> NDArray[np.intp]:
    """The commonest codes, in ascending order. The very commonest is kept whatever its share."""
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    ranked = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    enough = min(max(1.0, least_share * counts.sum()), counts.max(initial=1))
    return np.sort(ranked[counts[ranked] >= enough])


@dataclass(frozen=True)
class Indicators:
    """Three arrays of shape (terms,) that say how each term is made."""

    columns: NDArray[np.intp]
    """The column that the term comes from."""
    centres: NDArray[np.float64]
    """A number's mean, or the code that an indicator stands for."""
    scales: NDArray[np.float64]
    """A number's standard deviation, or 0 for an indicator."""

    def expand(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """(rows, terms), NaN in every term of a missing cell."""
        terms = values.take(self.columns, axis=1)
        terms -= self.centres
        numeric = self.scales > 0
        terms /= np.where(numeric, self.scales, 1)
        np.equal(terms, 0, out=terms, where=~numeric & ~np.isnan(terms))
        return terms


def fit_indicators(
    values: NDArray[np.float64], levels: Sequence[int], *, least_share: float = 0.0
) -> Indicators:
    """A term for each number and for each common level. An empty column gets none."""
    terms: list[tuple[int, float, float]] = []
    for column, count in enumerate(levels):
        observed = values[~np.isnan(values[:, column]), column]
        if count:
            terms += [
                (column, code, 0) for code in common_levels(observed, least_share=least_share)
            ]
        elif observed.size:
            terms.append((column, observed.mean(), observed.std() if np.ptp(observed) else 1))
    columns, centres, scales = np.array(terms, dtype=np.float64).reshape(-1, 3).T
    return Indicators(columns.astype(np.intp), centres, scales)
