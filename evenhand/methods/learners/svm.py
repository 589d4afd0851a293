"""Support vector machines with a linear or a radial kernel."""

from collections.abc import Callable, Sequence
from copy import copy
from itertools import product
from typing import Literal

import numpy as np
from sklearn.svm import SVC

from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.learners.cross_validation import CrossValidation
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.hinge import Hinge
from evenhand.methods.learners.models import KernelModel, LinearModel
from evenhand.methods.learners.radial import fit_nystroem, kernel_features, radial_kernel
from evenhand.methods.learners.tuning import GridScores, Setting

ROUNDED_WIDTH = 0.25
# The last width gives libsvm's default tolerance.
EXACT_WIDTHS = (ROUNDED_WIDTH, 0.05, 0.01, 0.002)

Kernel = Literal["linear", "radial"]
Solver = Callable[[Floats, bool], tuple[Floats, Floats]]
"""From the rows' costs, and whether they are of the whole and not of a fold, to the intercept and
then the coefficients of a machine's features, and to the rows' decision values."""


def fit_svm(
    design: Design,
    outcome: Flags,
    weights: Floats | None = None,
    *,
    kernel: Kernel = "radial",
    cost: float = 1.0,
    gamma: float | None = None,
    exact_rows: int = 2_000,
    landmarks: int = 256,
    rng: np.random.Generator,
) -> LinearModel | KernelModel:
    """The decision function f = b + g, to be cut at 0, that minimises with y = +1 or -1

        |g|^2 / 2  +  cost * sum_i w_i max(0, 1 - y_i f(x_i))

    (Cortes and Vapnik, 1995). `gamma` defaults to one over the number of encoded columns. Past
    `exact_rows` rows, a radial g is sought among the kernels of `landmarks` rows only.
    """
    weights = design.row_weights(weights)
    if kernel == "linear":
        found, _ = _primal(design, outcome, exact=True)(cost * weights, True)
        return LinearModel.of(found, "identity")
    gamma = gamma or _default_gamma(design)
    if len(design) <= exact_rows:
        found, _ = _dual(radial_kernel(design, design, gamma), outcome)(cost * weights, True)
        support = np.flatnonzero(found[1:])
        rows, duals = design.take(support), found[1:][support]
    else:
        features = fit_nystroem(design, weights, gamma=gamma, landmarks=landmarks, rng=rng)
        found, _ = _primal(features.apply(design), outcome, exact=False)(cost * weights, True)
        rows, duals = features.landmarks, features.whitening @ found[1:]
    return KernelModel(
        width=design.width,
        intercept=found[0],
        gamma=gamma,
        duals=duals,
        numbers=rows.numbers,
        slots=rows.slots,
    )


def grid_svm(
    data: CrossValidation,
    *,
    kernels: Sequence[Kernel],
    costs: Sequence[float],
    gammas: Sequence[float] | None,
    class_weights: Sequence[float],
    exact_rows: int,
    landmarks: int,
    rng: np.random.Generator,
) -> GridScores:
    """The decision values of `fit_svm`. A class weight multiplies the unfavorable rows' cost.

    One kernel matrix, or one set of landmarks, serves every fold, cost and class weight.
    """
    exact, grid = len(data.design) <= exact_rows, list(product(costs, class_weights))

    def sweep(shared: Setting, solve: Solver, queries: Design) -> GridScores:
        def fit(point: int, weights: Floats, whole: bool) -> Floats:
            cost, class_weight = grid[point]
            found, fitted = solve(cost * weights * np.where(data.outcome, 1, class_weight), whole)
            return queries.times(found) if whole else fitted

        return data.score_grid([{**shared, "cost": c, "class_weight": w} for c, w in grid], fit)

    def radial(gamma: float) -> tuple[Solver, Design]:
        if exact:
            queries = kernel_features(data.queries, data.design, gamma)
            return _dual(radial_kernel(data.design, data.design, gamma), data.outcome), queries
        features = fit_nystroem(
            data.design, data.weights(), gamma=gamma, landmarks=landmarks, rng=rng
        )
        rows = features.apply(data.design)
        return _primal(rows, data.outcome, exact=False), features.apply(data.queries)

    parts = []
    for kernel in kernels:
        if kernel == "linear":
            solve = _primal(data.design, data.outcome, exact=True)
            parts.append(sweep({"kernel": kernel}, solve, data.queries))
            continue
        for gamma in gammas or [_default_gamma(data.design)]:
            parts.append(sweep({"kernel": kernel, "gamma": gamma}, *radial(gamma)))

    approximation = (
        f"Past {exact_rows:,} distinct training rows, the radial SVM uses {landmarks} Nystroem "
        f"landmarks and a hinge whose corner is rounded over a width of {ROUNDED_WIDTH}."
    )
    return GridScores(
        [setting for part in parts for setting in part.settings],
        np.concatenate([part.held_out for part in parts]),
        np.concatenate([part.queries for part in parts]),
        frozenset([approximation] if "radial" in kernels and not exact else []),
    )


def _default_gamma(design: Design) -> float:
    return 1 / (design.width - 1)


def _primal(rows: Design, outcome: Flags, *, exact: bool) -> Solver:
    """A linear machine on these columns. Each fit starts from the last one on the whole."""
    last = Hinge(rows, np.where(outcome, 1.0, -1.0))

    def solve(costs: Floats, whole: bool) -> tuple[Floats, Floats]:
        machine = last if whole else copy(last)
        machine.fit(costs, width=ROUNDED_WIDTH, tolerance=1e-6 * costs.sum())
        found, slack = machine.coefficients, machine.slack
        if exact:
            found, slack = machine.narrowed(costs, EXACT_WIDTHS)
        return found, machine.signs * (1 - slack)

    return solve


def _dual(kernel: Floats, outcome: Flags) -> Solver:
    """libsvm, whose features are the columns of the kernel matrix."""

    def solve(costs: Floats, _: bool) -> tuple[Floats, Floats]:
        kept = np.flatnonzero(costs)
        fitted = SVC(kernel="precomputed").fit(
            kernel[kept].take(kept, axis=1), outcome[kept], costs[kept]
        )
        found = np.zeros(1 + len(costs))
        found[0], found[1 + kept[fitted.support_]] = fitted.intercept_[0], fitted.dual_coef_[0]
        return found, found[0] + kernel @ found[1:]

    return solve
