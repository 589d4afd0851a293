"""Training rows in folds and rows to score, prepared once for every learner and grid point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Flags, Floats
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
    origin: NDArray[np.intp]
    """(n,): the merged row that stands for each training row."""
    folds: NDArray[np.intp]
    """(n,)"""
    queries: Design
    query_origin: NDArray[np.intp]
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
        folds: NDArray[np.intp],
        queries: Floats,
    ) -> Self:
        """Encode and merge (n, d) training values and (q, d) queries, which affect no fit."""
        encoding = fit_encoding(values, categorical)
        distinct, origin = _distinct_rows(np.column_stack([values, outcome]))
        distinct_queries, query_origin = _distinct_rows(queries)
        design, to_score = (
            encoding.apply(values[distinct]),
            encoding.apply(queries[distinct_queries]),
        )
        return cls(design, outcome[distinct], origin, folds, to_score, query_origin)

    @cached_property
    def weights(self) -> Floats:
        """(1 + folds, u): each merged row's weight in all rows, then with each fold left out."""
        own = 1.0 if self.row_weights is None else self.row_weights
        weights = np.empty((self.folds.max() + 2, len(self.design)))
        for fold, sums in enumerate(weights, -1):
            sums[:] = np.bincount(self.origin, own * (self.folds != fold), len(self.design))
        return weights

    @cached_property
    def bins(self) -> Bins:
        """The merged training rows, then the merged queries, in bins that training chose."""
        return make_bins(self.design, self.queries)

    def score_grid(
        self,
        settings: Sequence[Setting],
        fit: Callable[[int, Floats], Floats],
        approximations: frozenset[str] = frozenset(),
    ) -> GridScores:
        """Call `fit(grid point, weights)` for each row of `weights`, in order, at each grid point.

        It returns (u + v,) scores: those of the merged training rows, then of the merged queries.
        """
        held_out = np.empty((len(settings), len(self.origin)))
        queries = np.empty((len(settings), len(self.query_origin)))
        for point in range(len(settings)):
            queries[point] = fit(point, self.weights[0])[len(self.design) + self.query_origin]
            for fold, weights in enumerate(self.weights[1:]):
                inside = self.folds == fold
                held_out[point, inside] = fit(point, weights)[self.origin[inside]]
        return GridScores(settings, held_out, queries, approximations)


def _distinct_rows(values: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """One position for each distinct row, in sorted order, and each row's index among those."""
    order = np.lexsort(values.T)
    ordered = values[order]
    first = np.ones(len(values), np.bool_)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    origin = np.empty(len(values), np.intp)
    origin[order] = np.cumsum(first) - 1
    return order[first], origin
