"""Choose a grid point and a threshold from held-out scores, and decide the queries with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.metrics.counts import FN, FP, group_metrics, tally

Setting = dict[str, float | str]


@dataclass(frozen=True)
class GridScores:
    """A learner's scores at each of k grid points. Higher is more favorable."""

    settings: Sequence[Setting]
    held_out: Floats
    """(k, n): each training row's score from a model that was fitted without it."""
    queries: Floats
    """(k, q): each query's score from the model that was fitted on all training rows."""
    approximations: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Objective:
    """What tuning seeks: the highest `accuracy` or `mcc`, or the lowest `cost` a row."""

    name: str
    false_favorable: float
    false_unfavorable: float

    def cost(self, counts: Floats) -> Floats:
        """The mean cost of a row, from confusion counts (..., 4)."""
        errors = self.false_favorable * counts[..., FP] + self.false_unfavorable * counts[..., FN]
        return np.asarray(errors / counts.sum(axis=-1))

    def score(self, counts: Floats) -> Floats:
        """Higher is better. Deciding every row alike has no correlation, so its MCC counts as 0."""
        if self.name == "cost":
            return -self.cost(counts)
        return np.nan_to_num(group_metrics(counts)[self.name])


@dataclass(frozen=True)
class Tuned:
    """What tuning chose, and the queries' decisions under it."""

    setting: Setting
    """The chosen grid point, with its `threshold`."""
    decisions: NDArray[np.bool_]
    """(q,)"""
    point: int
    """The grid point's place among the settings."""


def averaged(copies: Sequence[GridScores]) -> GridScores:
    """The mean scores of models that were fitted on several imputations of the same rows."""
    if len(copies) == 1:
        return copies[0]
    return GridScores(
        copies[0].settings,
        np.mean([scores.held_out for scores in copies], axis=0),
        np.mean([scores.queries for scores in copies], axis=0),
        frozenset().union(*(scores.approximations for scores in copies)),
    )


def tune(
    scores: GridScores,
    outcome: NDArray[np.bool_],
    folds: Codes,
    *,
    thresholds: Sequence[float],
    objective: Objective,
    weights: Floats | None = None,
) -> Tuned:
    """The grid point and threshold t with the best mean objective over the folds.

    A score above t is favorable, and the first wins a tie.
    """
    count = int(folds.max()) + 1
    counts = np.array(
        [
            [
                tally(folds, outcome, held_out > threshold, groups=count, weight=weights)
                for threshold in thresholds
            ]
            for held_out in scores.held_out
        ]
    )
    # Rounding lets the order of a sum decide no tie.
    means = objective.score(counts).mean(axis=-1).round(12)
    point, cut = divmod(int(means.argmax()), len(thresholds))
    return Tuned(
        {**scores.settings[point], "threshold": thresholds[cut]},
        scores.queries[point] > thresholds[cut],
        point,
    )
