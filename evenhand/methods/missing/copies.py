"""Completed copies whose groups keep their differences.

A draw brings into the data only the relations that its model has. So each group that is large
enough gets chained equations of its own, which keeps every interaction with the group. The others
share one set, in which each has its own level, also at each value of a few two-valued columns.
"""

from collections.abc import Sequence

import numpy as np

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.binning import commonest
from evenhand.methods.learners.encoding import MAX_LEVELS
from evenhand.methods.missing.chained import fit_chain

MIN_OBSERVED = 5
ROWS_PER_TERM, MIN_ROWS_APART = 10, 50
MAX_CROSSED = 3


class GroupedImputer:
    def __init__(self, values: Floats, levels: Sequence[int], groups: Codes) -> None:
        """`groups` is (rows,). Of the two-valued columns, the last ones are crossed with it."""
        self._groups, self._values, self._levels = groups, values.copy(), list(levels)
        # A number with two values is drawn as a category, which can be sure of neither.
        self._pairs = {}
        for column in np.flatnonzero(np.array(levels) == 0).tolist():
            known = ~np.isnan(values[:, column])
            distinct, codes = np.unique(values[known, column], return_inverse=True)
            if len(distinct) == 2:
                self._pairs[column], self._levels[column] = distinct, 2
                self._values[known, column] = codes

        sizes = np.bincount(groups)
        observed = np.column_stack([np.bincount(groups, ~np.isnan(c)) for c in values.T])
        terms = 1 + sum(min(count, MAX_LEVELS) - 1 if count else 1 for count in self._levels)
        self.apart = observed.min(axis=1) >= max(ROWS_PER_TERM * terms, MIN_ROWS_APART)
        """(groups,) which have a model of their own."""
        told_apart = self.apart | np.isin(np.arange(len(sizes)), commonest(sizes, MAX_LEVELS))
        self.undrawn = (observed < sizes[:, None]) & (
            (observed < MIN_OBSERVED) | ~told_apart[:, None]
        )
        """(groups, columns) whose holes stay, as nothing of the group's own could shape a draw."""

    def draw(self, rng: np.random.Generator) -> Floats:
        """One completed copy (rows, columns)."""
        values, groups = self._values, self._groups
        drawn = values.copy() if self.apart.all() else self._draw_together(rng)
        for group in np.flatnonzero(self.apart):
            rows = np.flatnonzero(groups == group)
            chain = fit_chain(values[rows], self._levels, rng, prior_by=np.zeros_like(rows))
            drawn[rows] = chain.training
        for column, distinct in self._pairs.items():
            drawn[:, column] = distinct[drawn[:, column].astype(np.intp)]
        return np.where(self.undrawn[groups] & np.isnan(values), np.nan, drawn)

    def _draw_together(self, rng: np.random.Generator) -> Floats:
        values, groups, count = self._values, self._groups, len(self.apart)
        pairs = np.flatnonzero((np.array(self._levels) == 2) & ~np.isnan(values).any(axis=0))
        crossed = [2 * groups + values[:, column] for column in pairs[-MAX_CROSSED:]]
        widened = np.column_stack([values, groups, *crossed])
        levels = [*self._levels, count, *[2 * count] * len(crossed)]
        return fit_chain(widened, levels, rng, prior_by=groups).training[:, : values.shape[1]]
