"""Regression imputation: a hole is predicted from the columns that its row has.

The commonest patterns of holes get models of their own. No store of models can cover them all,
so any other is filled by least squares from one covariance matrix, a category by its indicators.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.learners.columns import ColumnModel, choose, fit_column
from evenhand.methods.learners.encoding import Indicators, fit_indicators
from evenhand.methods.missing.gaussian import Gaussian, fit_gaussian
from evenhand.methods.missing.patterns import find_patterns
from evenhand.methods.splits import random_split

MAX_MODELS = 64
_AMPLE_ROWS_PER_TERM = 10
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 4_000_000, 250_000


@dataclass(frozen=True)
class Regression:
    """Fills a hole x_m with E[x_m | x_o], where o are the columns that its row has.

    This is conditional mean imputation (Buck, 1960). A prediction is not bounded.
    """

    levels: tuple[int, ...]
    models: tuple[ColumnModel, ...]
    indicators: Indicators
    joint: Gaussian

    @cached_property
    def _by_predictors(self) -> dict[tuple[int, ...], list[ColumnModel]]:
        models = defaultdict(list)
        for model in self.models:
            models[model.predictors].append(model)
        return dict(models)

    def fill(
        self,
        values: Floats,
        *,
        targets: Sequence[int] | None = None,
        rng: np.random.Generator | None = None,
    ) -> Floats:
        """A copy with `targets` (or all) filled. A category is the likeliest, or `rng` draws it."""
        filled = values.copy()
        wanted = np.arange(len(self.levels)) if targets is None else np.asarray(targets)
        for start in range(0, len(values), _ROWS_AT_ONCE):
            rows = np.s_[start : start + _ROWS_AT_ONCE]
            self._fill(values[rows], filled[rows], wanted, rng)
        return filled

    def _fill(
        self,
        values: Floats,
        filled: Floats,
        wanted: NDArray[np.intp],
        rng: np.random.Generator | None,
    ) -> None:
        holes = np.isnan(values)
        wanting = np.flatnonzero(holes[:, wanted].any(axis=1))
        patterns = find_patterns(holes[wanting])
        for pattern, mask in enumerate(patterns.masks):
            for model in self._by_predictors.get(tuple(np.flatnonzero(~mask).tolist()), ()):
                rows = wanting[patterns.rows(pattern)]
                filled[rows, model.target] = model.predict(values[rows], self.levels, rng)
        left = wanting[np.isnan(filled[np.ix_(wanting, wanted)]).any(axis=1)]
        at_once = _CELLS_AT_ONCE // len(self.joint.mean)
        for start in range(0, len(left), at_once):
            rows = left[start : start + at_once]
            terms = self.joint.complete(self.indicators.expand(values[rows]))
            for column in wanted.tolist():
                unfilled = np.flatnonzero(np.isnan(filled[rows, column]))
                if unfilled.size and column in self.indicators.columns:
                    filled[rows[unfilled], column] = self._from_terms(terms, unfilled, column, rng)

    def _from_terms(
        self,
        terms: Floats,
        rows: NDArray[np.intp],
        column: int,
        rng: np.random.Generator | None,
    ) -> Floats:
        own = np.flatnonzero(self.indicators.columns == column)
        centres, expected = self.indicators.centres[own], terms[np.ix_(rows, own)]
        if self.levels[column]:
            return centres[choose(expected.clip(1e-12), rng)]
        return np.asarray(centres[0] + self.indicators.scales[own[0]] * expected[:, 0])


def fit_regression(values: Floats, levels: Sequence[int], *, targets: Sequence[int]) -> Regression:
    """Fit for holes in `targets`: in the patterns that `values` shows, and in each column alone.

    Each model regresses one column on those that the pattern has, in the rows that have them all:
    by least squares for a number, and by multinomial logistic regression for a category.
    """
    indicators = fit_indicators(values, levels)
    holes = np.isnan(values)
    terms_of = np.bincount(indicators.columns, minlength=len(levels))
    models = []
    for target, missing in _commonest_needs(holes, targets):
        predictors = np.flatnonzero(~missing)
        usable = ~holes[:, target] & ~holes[:, predictors].any(axis=1)
        rows, width = usable.sum(), 1 + terms_of[predictors].sum()
        # The covariance learns from every row, so it beats a model that is left with a few.
        ample = min(_AMPLE_ROWS_PER_TERM * width, (~holes[:, target]).sum() / 2)
        if rows >= max(width, ample):
            models.append(fit_column(values[usable], levels, target, predictors.tolist()))
    return Regression(tuple(levels), tuple(models), indicators, _fit_joint(values, indicators))


def _commonest_needs(holes: Flags, targets: Sequence[int]) -> list[tuple[int, Flags]]:
    """Pairs of a target and a pattern that it is missing in. Each is worth a model of its own."""
    patterns = find_patterns(holes)
    alone = np.eye(holes.shape[1], dtype=np.bool_)[list(targets)]
    masks = [
        *patterns.masks[np.argsort(-patterns.counts, kind="stable")[:MAX_MODELS]],
        *alone,
    ]
    needs = {(t, mask.tobytes()): (t, mask) for mask in masks for t in targets if mask[t]}
    return list(needs.values())[:MAX_MODELS]


def _fit_joint(values: Floats, indicators: Indicators) -> Gaussian:
    width = len(indicators.columns)
    rows = min(len(values), max(_CELLS_AT_ONCE // (4 * width), _AMPLE_ROWS_PER_TERM * width))
    sample = random_split(len(values), rows, np.random.default_rng(0))[0]
    # A column that is seldom filled in must not be absent from the sample.
    sample = np.union1d(sample, np.isnan(values).argmin(axis=0))
    joint, _ = fit_gaussian(indicators.expand(values[sample]), ridge=1, steps=20, tolerance=1e-3)
    return joint
