"""Training rows in folds and rows to score, prepared once for every learner and grid point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.encoding import fit_encoding
from evenhand.methods.learners.trees import Bins, make_bins
from evenhand.methods.learners.tuning import GridScores, Setting


@dataclass(frozen=True)
class CrossValidation:
    """n training rows in folds and q rows to score, with equal rows merged (to u and v rows)."""

    design: Design
    outcome: Flags
    """(u,)"""
    origin: Codes
    """(n,): the merged row that stands for each training row."""
    folds: Codes
    """(n,)"""
    queries: Design
    query_origin: Codes
    """(q,)"""
    row_weights: Floats | None = None
    """(n,): what each training row weighs, if not 1."""

    @classmethod
    def of(
        cls,
        values: Floats,
        categorical: Flags,
        outcome: Flags,
        *,
        folds: Codes,
        queries: Floats,
    ) -> Self:
        """Encode and merge (n, d) training values and (q, d) queries, which affect no fit."""
        encoding = fit_encoding(values, categorical)
        distinct, origin = _distinct_rows([*values.T, outcome])
        distinct_queries, query_origin = _distinct_rows([*queries.T])
        design, to_score = (
            encoding.apply(values, distinct),
            encoding.apply(queries, distinct_queries),
        )
        return cls(design, outcome[distinct], origin, folds, to_score, query_origin)

    def weights(self, without: int = -1) -> Floats:
        """(u,): each merged row's weight in all rows, or `without` those of one fold."""
        own = 1.0 if self.row_weights is None else self.row_weights
        sums = np.bincount(self.origin, own * (self.folds != without), len(self.design))
        return np.asarray(sums, np.float64)

    @cached_property
    def bins(self) -> Bins:
        """The merged training rows, then the merged queries, in bins that training chose."""
        return make_bins(self.design, self.queries)

    def score_grid(
        self,
        settings: Sequence[Setting],
        fit: Callable[[int, Floats, bool], Floats],
        approximations: frozenset[str] = frozenset(),
    ) -> GridScores:
        """Call `fit(grid point, weights, whole)` at each point, on all rows and less each fold.

        The fit on the `whole` comes first, and scores the merged queries (v,). Each fold's then
        scores the merged training rows (u,).
        """
        held_out = np.empty((len(settings), len(self.origin)))
        queries = np.empty((len(settings), len(self.query_origin)))
        for point in range(len(settings)):
            queries[point] = fit(point, self.weights(), True)[self.query_origin]
            for fold in range(int(self.folds.max()) + 1):
                inside = self.folds == fold
                held_out[point, inside] = fit(point, self.weights(fold), False)[self.origin[inside]]
        return GridScores(settings, held_out, queries, approximations)


def _distinct_rows(columns: Sequence[NDArray[Any]]) -> tuple[Codes, Codes]:
    """One position for each distinct row, in sorted order, and each row's index among those."""
    order = np.lexsort(columns)
    first = np.zeros(len(order), np.bool_)
    first[:1] = True
    for column in columns:
        ordered = column[order]
        first[1:] |= ordered[1:] != ordered[:-1]
    origin = np.empty(len(order), np.int32)
    origin[order] = np.cumsum(first, dtype=np.int32) - 1
    return order[first], origin
