"""How columns of numbers and category codes become standardised numbers and indicators.

An `Encoding` makes the design of a learner, from complete rows. `Indicators` writes the terms out
and keeps their holes, for the methods that model a table with its missing values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.binning import commonest

if TYPE_CHECKING:
    from evenhand.methods.learners.design import Design

UNSEEN = -1
MAX_LEVELS = 50
"""An imputer's model tells apart this many of a category's commonest levels, and pools the rest."""


@dataclass(frozen=True)
class Encoding:
    """How a table of values becomes a `Design`, as learned from training rows."""

    categorical: NDArray[np.bool_]
    """(d,): which columns of the table hold category codes."""
    centre: Floats
    scale: Floats
    """One for each number column. A column that was constant has an infinite scale."""
    levels: tuple[NDArray[np.intp], ...]
    """For each category column, the codes that training saw, in ascending order."""

    @property
    def width(self) -> int:
        """The number of columns of a design, the intercept included."""
        return 1 + len(self.centre) + sum(map(len, self.levels))

    def apply(self, values: Floats, rows: Codes | slice = np.s_[:]) -> "Design":
        """Encode these rows of (n, d) values. A code that training never saw sets no indicator."""
        from evenhand.methods.learners.design import Design  # Numba is slow to import

        count = len(values[rows, :0])
        numbers = np.ones((count, 1 + len(self.centre)))
        for place, column in enumerate(np.flatnonzero(~self.categorical)):
            numbers[:, 1 + place] = values[rows, column]
        numbers[:, 1:] -= self.centre
        numbers[:, 1:] /= self.scale
        slots = np.empty((count, len(self.levels)), np.int32)
        first, widest = numbers.shape[1], range(0)
        for place, column in enumerate(np.flatnonzero(self.categorical)):
            seen = self.levels[place]
            # The spare last entry takes every code that is negative or past the known ones.
            lookup = np.full(seen[-1] + 2, UNSEEN, np.int32)
            lookup[seen] = first + np.arange(len(seen))
            slots[:, place] = lookup[values[rows, column].clip(-1, seen[-1] + 1).astype(np.intp)]
            widest = max(widest, range(first, first + len(seen)), key=len)
            first += len(seen)
        return Design(numbers, slots, first, widest)


def fit_encoding(values: Floats, categorical: ArrayLike) -> Encoding:
    """Learn an encoding from (n, d) values with no NaN, whose categories are codes 0, 1, 2, ..."""
    categorical = np.asarray(categorical, np.bool_)
    numbers = np.asfortranarray(values[:, ~categorical])
    scale = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), np.inf)
    levels = tuple(
        np.flatnonzero(np.bincount(values[:, column].astype(np.intp)))
        for column in np.flatnonzero(categorical)
    )
    return Encoding(categorical, numbers.mean(axis=0), scale, levels)


def common_levels(codes: Floats, *, least_share: float = 0.0) -> NDArray[np.intp]:
    """The `MAX_LEVELS` commonest codes that have `least_share` of the values, in ascending order.

    The very commonest is kept whatever its share.
    """
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    common = commonest(counts, MAX_LEVELS)
    return common[
        counts[common] >= min(max(1.0, least_share * counts.sum()), counts.max(initial=1))
    ]


@dataclass(frozen=True)
class Indicators:
    """Three arrays of shape (terms,) that say how each term is made."""

    columns: NDArray[np.intp]
    """The column that the term comes from."""
    centres: Floats
    """A number's mean, or the code that an indicator stands for."""
    scales: Floats
    """A number's standard deviation, or 0 for an indicator."""

    def expand(self, values: Floats) -> Floats:
        """(rows, terms), NaN in every term of a missing cell."""
        terms = values.take(self.columns, axis=1)
        terms -= self.centres
        numeric = self.scales > 0
        terms /= np.where(numeric, self.scales, 1)
        np.equal(terms, 0, out=terms, where=~numeric & ~np.isnan(terms))
        return terms


def fit_indicators(
    values: Floats, levels: Sequence[int], *, least_share: float = 0.0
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
