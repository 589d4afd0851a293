"""Choose a grid point and a threshold from held-out scores, and decide the queries with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.learners.objective import Objective
from evenhand.methods.learners.problem import Scores, Setting
from evenhand.methods.metrics.counts import tally


@dataclass(frozen=True)
class Tuned:
    setting: Setting
    """The chosen grid point, with its `threshold`."""
    decisions: NDArray[np.bool_]
    """(q,)"""


def averaged(copies: Sequence[Scores]) -> Scores:
    """The mean scores of models that were fitted on several imputations of the same rows."""
    return Scores(
        copies[0].settings,
        np.mean([scores.held_out for scores in copies], axis=0),
        np.mean([scores.queries for scores in copies], axis=0),
        frozenset().union(*(scores.approximations for scores in copies)),
    )


def tune(
    scores: Scores,
    outcome: NDArray[np.bool_],
    folds: NDArray[np.intp],
    *,
    thresholds: Sequence[float],
    objective: Objective,
) -> Tuned:
    """The best mean over the folds wins, and the first on a tie. Above a threshold is favorable."""
    count = int(folds.max()) + 1
    counts = np.array(
        [
            [tally(folds, outcome, held_out > threshold, groups=count) for threshold in thresholds]
            for held_out in scores.held_out
        ]
    )
    # Rounding lets the order of a sum decide no tie.
    merit = objective.merit(counts).mean(axis=-1).round(12)
    point, cut = divmod(int(merit.argmax()), len(thresholds))
    return Tuned(
        {**scores.settings[point], "threshold": thresholds[cut]},
        scores.queries[point] > thresholds[cut],
    )
