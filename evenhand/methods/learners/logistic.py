"""Logistic regression by Newton's method."""

from collections.abc import Sequence

import numpy as np

from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.learners.cross_validation import CrossValidation
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.encoding import fit_encoding
from evenhand.methods.learners.linear import LinearScore
from evenhand.methods.learners.models import LinearModel
from evenhand.methods.learners.newton import NoConvergenceError, line_search, newton_step
from evenhand.methods.learners.tuning import GridScores

RIDGE = 1e-3
MAX_STEPS = 200
MAX_ROWS = 100_000
ROWS_AT_ONCE = 1 << 16


def fit_logistic(
    design: Design,
    outcome: Flags | Floats,
    weights: Floats | None = None,
    *,
    ridge: float = RIDGE,
    start: Floats | None = None,
    tolerance: float = 1e-8,
) -> LinearModel:
    """The model of the log odds z = X b whose coefficients b minimise

        sum_i w_i (log(1 + exp(z_i)) - y_i z_i)  +  ridge / 2 * |b[1:]|^2.

    `outcome` is (n,): booleans, or the favorable share of rows that were merged into a weight.
    `ridge` is scikit-learn's 1 / C. The default barely moves a fit, yet keeps it unique and finite
    under collinear columns and separation. The last step is the one that promises to lower the
    loss by less than `tolerance` of it.
    """
    weights = design.row_weights(weights)
    penalty = np.full(design.width, ridge)
    penalty[0] = 0

    def evaluate(coefficients: Floats) -> tuple[float, Floats]:
        loss, fitted = penalty @ coefficients**2 / 2, np.empty(len(design))
        for rows, block in design.blocks(ROWS_AT_ONCE):
            logits = block.times(coefficients)
            tail = np.exp(-np.abs(logits))
            loss += weights[rows] @ (
                np.log1p(tail) + np.maximum(logits, 0) - outcome[rows] * logits
            )
            fitted[rows] = np.where(logits > 0, 1, tail) / (1 + tail)
        return float(loss), fitted

    coefficients = np.zeros(design.width) if start is None else start
    loss, fitted = evaluate(coefficients)
    for _ in range(MAX_STEPS):
        gradient, hessian = penalty * coefficients, np.zeros((design.width, design.width))
        for rows, block in design.blocks(ROWS_AT_ONCE):
            gradient += block.transposed_times(weights[rows] * (fitted[rows] - outcome[rows]))
            hessian += block.gram(weights[rows] * fitted[rows] * (1 - fitted[rows]))
        step = newton_step(hessian, penalty, gradient, diagonal_block=design.widest)
        promised = -(gradient @ step)
        if promised <= 2 * tolerance * (1 + loss):
            return LinearModel.of(coefficients + step, "logit")
        coefficients, loss, fitted, _ = line_search(
            evaluate, coefficients, step, loss=loss, promised=promised
        )
    raise NoConvergenceError(f"Logistic regression did not converge in {MAX_STEPS} steps.")


def fit_log_odds(
    values: Floats,
    levels: Sequence[int],
    favorable: Flags,
    random: np.random.Generator,
    weights: Floats | None = None,
) -> LinearScore:
    """`fit_logistic` in the own units of values (n, d), on at most `MAX_ROWS` random rows."""
    if len(values) > MAX_ROWS:
        rows = np.sort(random.choice(len(values), MAX_ROWS, replace=False, shuffle=False))
        values, favorable = values[rows], favorable[rows]
        weights = None if weights is None else weights[rows]
    encoding = fit_encoding(values, np.asarray(levels) > 0)
    model = fit_logistic(encoding.apply(values), favorable, weights)
    return LinearScore.of_design(model.coefficients, encoding, levels)


def grid_logistic(data: CrossValidation, *, ridge: float) -> GridScores:
    """The probabilities of `fit_logistic`. Each fold starts from the fit on all rows."""
    first = fit_logistic(data.design, data.outcome, data.weights(), ridge=ridge)

    def fit(_: int, weights: Floats, whole: bool) -> Floats:
        if whole:
            return first.predict(data.queries)
        model = fit_logistic(
            data.design,
            data.outcome,
            weights,
            ridge=ridge,
            start=first.coefficients,
            tolerance=1e-6,
        )
        return np.concatenate([model.predict(rows) for _, rows in data.design.blocks(ROWS_AT_ONCE)])

    return data.score_grid([{}], fit)
