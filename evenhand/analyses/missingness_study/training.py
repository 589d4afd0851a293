"""All that a mitigation or a model may know: treated training rows, and queries with no outcome."""

from dataclasses import dataclass, replace

import numpy as np

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.learners.cross_validation import CrossValidation
from evenhand.methods.missing.treatments import UntreatableError
from evenhand.methods.splits import Positions


@dataclass(frozen=True)
class Training:
    """n training rows and q queries, in one completed copy or several."""

    copies: list[tuple[Floats, Floats]]
    """The features (n, d) and (q, d)."""
    levels: list[int]
    """(d,): each feature's number of categories, or 0 for a number."""
    outcome: Flags
    folds: Codes
    groups: Codes
    query_groups: Codes
    group_count: int
    rows: Positions
    query_rows: Positions
    """Places in the sample. They seed the draws, so a person has one luck in all cells."""
    weights: Floats | None = None

    def cross_validations(self) -> list[CrossValidation]:
        self.require_both_outcomes()
        categorical = np.array(self.levels) > 0
        return [
            replace(
                CrossValidation.of(
                    train, categorical, self.outcome, folds=self.folds, queries=queries
                ),
                row_weights=self.weights,
            )
            for train, queries in self.copies
        ]

    def require_both_outcomes(self) -> None:
        if self.outcome.all() or not self.outcome.any():
            raise UntreatableError("All training rows have the same outcome.")
        if any(np.ptp(self.folds[self.outcome == side]) == 0 for side in (False, True)):
            raise UntreatableError(
                "One outcome is so rare that it lies in a single fold, so no model can be tuned."
            )
