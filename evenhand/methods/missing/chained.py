"""Multiple imputation by chained equations (van Buuren and Groothuis-Oudshoorn, 2011).

Each holed column in turn is redrawn from a model of all the others. The models are fitted with
random weights (the Bayesian bootstrap), so that chains differ by the doubt about the model too. A
category is drawn from its probabilities. A number is that of an observed row with a near prediction
(predictive mean matching), so it is always a value that occurs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.learners.columns import ColumnModel, fit_column

_SWEEPS = 5
_MATCHES_EACH_SIDE = 3


@dataclass(frozen=True)
class _Step:
    model: ColumnModel
    predictions: Floats
    """For a number, the observed rows' predictions in ascending order."""
    observed: Floats
    """The observed values, in the same order."""
    weights: Floats
    """The running sum of their weights, from 0. With a donor's chance in proportion to its weight,
    chains differ even where the predictions only sort the rows into the same cells."""

    def redraw(
        self,
        filled: Floats,
        holes: Flags,
        levels: Sequence[int],
        rng: np.random.Generator,
    ) -> None:
        column = self.model.target
        drawn = self.model.predict(filled[holes[:, column]], levels, rng)
        if not levels[column]:
            # Rows with the very same prediction must all be in the draw, not just the first few.
            low = np.searchsorted(self.predictions, drawn, side="left") - _MATCHES_EACH_SIDE
            high = np.searchsorted(self.predictions, drawn, side="right") + _MATCHES_EACH_SIDE
            places = rng.uniform(*self.weights.take([low, high], mode="clip"))
            drawn = self.observed[np.searchsorted(self.weights[1:-1], places, side="right")]
        filled[holes[:, column], column] = drawn


@dataclass(frozen=True)
class Chain:
    """One imputation of the training rows, and the last models, which impute other rows."""

    training: Floats
    levels: tuple[int, ...]
    steps: tuple[_Step, ...]

    def fill(self, values: Floats, rng: np.random.Generator) -> Floats:
        """A copy of other rows, with their holes redrawn in turn from the chain's last models."""
        holes = np.isnan(values)
        filled = _random_fill(values, self.training, rng)
        for _ in range(_sweeps(holes)):
            for step in self.steps:
                step.redraw(filled, holes, self.levels, rng)
        return filled


def fit_chain(
    values: Floats,
    levels: Sequence[int],
    rng: np.random.Generator,
    *,
    prior_by: Codes | None = None,
) -> Chain:
    """Run one chain: from random observed values, draw x_j ~ P(x_j | x_-j) for each holed j.

    There are five sweeps, or one if only one column has holes (van Buuren and Groothuis-Oudshoorn,
    2011). Each fit has weights w_i ~ Exp(1) (Rubin, 1981). Every column needs an observed value.
    With the rows' groups (rows,) as `prior_by`, no group's category is ever certain.
    """
    holes = np.isnan(values)
    filled = _random_fill(values, values, rng)
    steps = {}
    for _ in range(_sweeps(holes)):
        for column in np.flatnonzero(holes.any(axis=0)).tolist():
            rows = filled[known := ~holes[:, column]]
            weights = rng.exponential(size=len(rows))
            if levels[column] and prior_by is not None:
                made_up, prior = _prior_rows(rows, column, levels[column], prior_by[known], rng)
                rows, weights = np.vstack([rows, made_up]), np.concatenate([weights, prior])
            steps[column] = _fit_step(rows, weights, levels, column, rng)
            steps[column].redraw(filled, holes, levels, rng)
    return Chain(filled, tuple(levels), tuple(steps.values()))


def _sweeps(holes: Flags) -> int:
    return _SWEEPS if holes.any(axis=0).sum() > 1 else 1


def _random_fill(values: Floats, source: Floats, rng: np.random.Generator) -> Floats:
    filled = values.copy()
    for column in np.flatnonzero(np.isnan(values).any(axis=0)):
        holes = np.isnan(values[:, column])
        observed = source[~np.isnan(source[:, column]), column]
        filled[holes, column] = rng.choice(observed, holes.sum())
    return filled


def _prior_rows(
    rows: Floats, column: int, classes: int, groups: Codes, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each group and class a random row of the group, given that class, and its weight.

    No weights on the real rows can give a chance to a class that a group lacks, so a few rows that
    agree would settle all its holes. The weights are Gamma(1 / classes): for two classes and no
    predictor the draws are those of Jeffreys' prior.
    """
    order = rng.permutation(len(rows))
    chosen = order[np.unique(groups[order], return_index=True)[1]]
    made_up = rows[chosen].repeat(classes, axis=0)
    made_up[:, column] = np.arange(len(made_up)) % classes
    return made_up, rng.gamma(1 / classes, size=len(made_up))


def _fit_step(
    rows: Floats,
    weights: Floats,
    levels: Sequence[int],
    column: int,
    rng: np.random.Generator,
) -> _Step:
    others = [other for other in range(len(levels)) if other != column]
    # The weights move the fit by far more than a loose tolerance does.
    model = fit_column(rows, levels, column, others, weights=weights, tolerance=1e-3)
    if levels[column]:
        return _Step(model, np.empty(0), np.empty(0), np.empty(0))
    predictions = model.predict(rows, levels, None)
    order = np.lexsort([rng.random(len(rows)), predictions])
    return _Step(
        model, predictions[order], rows[order, column], np.append(0, weights[order].cumsum())
    )
