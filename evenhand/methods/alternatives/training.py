"""The rows of a search, encoded once for every candidate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from evenhand.methods.alternatives.rules import Figures, Rates
from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.encoding import Encoding, common_levels, fit_encoding
from evenhand.methods.learners.models import LinearModel, TreeModel
from evenhand.methods.learners.trees import Bins, make_bins

FOLDS = 3
MAX_DIRECTIONS = 9


class Candidate(NamedTuple):
    aim: float | None
    """The gap that it was fitted to, if any."""
    figures: Figures
    """Cross-validated: each row is decided by a fit to the other folds."""
    model: Callable[[], LinearModel | TreeModel]
    """Makes the model of all the rows. It selects those whose prediction is above one half."""


@dataclass(frozen=True)
class Training:
    """n rows. What a candidate learns from, and what it must keep to."""

    values: Floats
    categorical: Flags
    monotone: Codes
    """(d,): 1 or -1 for a number that may only raise or only lower the score, or else 0."""
    outcome: Flags
    groups: Codes
    rates: Rates
    folds: Codes
    selection_rate: float | None = None
    weights: Floats | None = None

    def without(self, columns: Flags) -> Self:
        """The same rows, less the columns that are marked (d,)."""
        values, categorical = self.values[:, ~columns], self.categorical[~columns]
        return replace(
            self, values=values, categorical=categorical, monotone=self.monotone[~columns]
        )

    @cached_property
    def encoding(self) -> Encoding:
        """A category's rare levels get no indicator, and so share one effect."""
        levels = tuple(common_levels(codes) for codes in self.values.T[self.categorical])
        return replace(fit_encoding(self.values, self.categorical), levels=levels)

    @cached_property
    def design(self) -> Design:
        return self.encoding.apply(self.values)

    @cached_property
    def bins(self) -> Bins:
        return make_bins(self.design)

    @cached_property
    def signs(self) -> Codes:
        """`monotone` for each column of the design."""
        signs, numbers = np.zeros(self.design.width, np.int64), self.monotone[~self.categorical]
        signs[1 : 1 + len(numbers)] = numbers
        return signs

    def fold_weights(self, fold: int) -> Floats:
        """(n,) the rows' weights, with 0 in this fold."""
        return np.where(self.folds == fold, 0.0, self.design.row_weights(self.weights))

    def figures(self, crossed: Flags, *, final: Flags) -> Figures:
        """Of a candidate, from its cross-fitted decisions and those of its `final` model.

        Where many rows tie, folds that decide them differently hide a gap that the final model
        has. So its gap counts too, less about two standard errors for having seen these rows.
        """
        usual, own = (self.rates.figures(each, self.outcome) for each in (crossed, final))
        gap = max(usual.gap, own.gap - float(self.rates.sizes.min()) ** -0.5)
        return Figures(usual.accuracy, gap, own.selection_rate)

    def contrasts(self) -> Floats:
        """(n, r) orthonormal columns that span what selecting a row adds to the rates' differences.

        Under demographic parity those are the 1[g] / pi_g - 1. Of more than `MAX_DIRECTIONS`,
        the combinations are kept that the features predict best.
        """
        rates = self.rates
        roots = np.sqrt(rates.sizes)
        overall = np.column_stack([roots * own for own in rates.comparisons])
        basis = np.linalg.qr(overall, mode="complete")[0][:, overall.shape[1] :] / roots[:, None]
        if basis.shape[1] > MAX_DIRECTIONS:
            design = self.design
            sums = [design.transposed_times(1.0 * (rates.cells == c)) for c in range(len(rates))]
            cross = np.column_stack(sums) @ basis
            gram = design.gram(np.ones(len(design))) + np.eye(design.width)
            explained = cross.T @ np.linalg.solve(gram, cross)
            basis = basis @ np.linalg.eigh(explained)[1][:, -MAX_DIRECTIONS:]
        by_cell = np.vstack([basis, np.zeros(basis.shape[1])]) * np.sqrt(len(self.outcome))
        return np.asarray(by_cell[rates.cells])
