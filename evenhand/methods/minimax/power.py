"""Minimise the largest 8th-power mean error over cells, for a target with two values.

The largest absolute error itself is least for the constant halfway between the two values. The
8th power comes close to it and still ranks the rows.
"""

from itertools import pairwise

import numpy as np

from evenhand.methods.learners.design import Design
from evenhand.methods.minimax.linear import Codes, Floats
from evenhand.methods.minimax.regression import Regression, triangular_factor
from evenhand.methods.minimax.solver_names import Solver
from evenhand.methods.minimax.solvers import Unsolved
from evenhand.methods.minimax.worst_cell import TIE_WEIGHT, minimise_worst

POWER = 8
_MAX_STEPS = 100


def fit_power(regression: Regression, target: Floats, cell: Codes, solver: Solver) -> Floats:
    """The coordinates (k,), by Newton's method. `cell` (n,) is sorted.

    Around errors r, a move d gives (r - d)^8 the quadratic model 28 r^6 (r / 7 - d)^2 + 3/7 r^8.
    So each step is a weighted least-squares problem, or a min-max of several.
    """
    middle, half = (target.max() + target.min()) / 2, np.ptp(target) / 2
    if half == 0:
        return regression.least_squares(target)
    signs = (target - middle) / half
    anchor = regression.least_squares(signs)
    edges = [0, *(np.flatnonzero(np.diff(cell)) + 1), len(cell)]
    spans = [slice(start, stop) for start, stop in pairwise(edges)]
    whole = regression.design
    designs = [Design(whole.numbers[span], whole.slots[span], whole.width) for span in spans]

    def evaluate(point: Floats) -> tuple[float, Floats, Floats]:
        errors = signs - regression.fitted(point)
        second = errors * errors
        sixth = second * second * second
        worst = max(sixth[span] @ second[span] / len(second[span]) for span in spans)
        return worst + TIE_WEIGHT * np.square(point - anchor).sum(), errors, sixth

    # From the constant the first step is a seventh of least squares, and every loss stays below 1.
    point = np.zeros(regression.rank)
    value, errors, sixth = evaluate(point)
    for _ in range(_MAX_STEPS):
        models = [
            _model(regression.moments(design, sixth[span], errors[span]))
            for design, span in zip(designs, spans, strict=True)
        ]
        step = _step(models, anchor - point, solver)
        ending = np.append(-step, 1)
        tie = TIE_WEIGHT * np.square(point + step - anchor).sum()
        promised = value - max(ending @ model @ ending for model in models) - tie
        if promised <= 1e-11:
            coordinates = half * (point + step)
            coordinates[0] += middle
            return np.asarray(coordinates)
        while (trial := evaluate(point + step))[0] > value - 1e-4 * promised + 1e-14:
            step, promised = step / 2, promised / 2
        point, (value, errors, sixth) = point + step, trial
    raise Unsolved(
        f"Newton's method did not settle in {_MAX_STEPS} steps. "
        "Look for extreme values in the columns."
    )


def _model(moments: Floats) -> Floats:
    """M such that [-d 1] M [-d 1]' is the quadratic model, from moments weighted by r^6."""
    model = moments * (POWER * (POWER - 1) / 2)
    model[-1, :] = model[:, -1] = moments[-1] * (POWER / 2)
    model[-1, -1] = moments[-1, -1]
    return model


def _step(models: list[Floats], anchor: Floats, solver: Solver) -> Floats:
    if len(models) > 1:
        cells = np.array([triangular_factor(model) for model in models])
        return minimise_worst(cells, anchor, solver)
    curvature = models[0][:-1, :-1] + TIE_WEIGHT * np.eye(len(anchor))
    return np.asarray(np.linalg.solve(curvature, models[0][:-1, -1] + TIE_WEIGHT * anchor))
