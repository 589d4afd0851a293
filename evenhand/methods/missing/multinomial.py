"""Multinomial logistic regression by truncated Newton steps.

The Hessian has (classes x width)^2 entries and is never formed. Conjugate gradients solve each
step, with the Hessian's diagonal blocks, one for each class, as the preconditioner.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from evenhand.methods.learners.design import Design, Floats

_RIDGE = 1e-3
_MAX_STEPS = 60
_MAX_HALVINGS = 40
_MAX_DIRECTIONS = 25


def fit_multinomial(
    design: Design,
    counts: Floats,
    *,
    start: Floats | None = None,
    tolerance: float = 1e-6,
) -> Floats:
    """The (classes, width) coefficients B that minimise, with P = softmax(B X') over the classes,

        -sum counts * log P  +  ridge / 2 * |B|^2.

    `counts` is (classes, rows). The small ridge keeps the answer finite where a class is separable.
    """
    totals = counts.sum(axis=0)

    def evaluate(coefficients: Floats) -> tuple[float, Floats]:
        logits = _times(design, coefficients)
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        sums = odds.sum(axis=0)
        loss = totals @ np.log(sums) - np.vdot(counts, logits)
        return float(loss + _RIDGE / 2 * np.vdot(coefficients, coefficients)), odds / sums

    if start is None:
        start = np.zeros((len(counts), design.width))
        start[:, 0] = np.log(counts.sum(axis=1) + 0.5)
    coefficients = start - start.mean(axis=0)
    loss, fitted = evaluate(coefficients)
    # Undamped, the first steps throw the rare levels' coefficients far past their optimum.
    damping = totals.sum() / 300
    for _ in range(_MAX_STEPS):
        gradient = _transposed_times(design, totals * fitted - counts) + _RIDGE * coefficients
        step = _newton_step(design, totals, fitted, gradient, _RIDGE + damping)
        promised = -np.vdot(gradient, step)
        if promised <= tolerance * totals.sum():
            break
        for _ in range(_MAX_HALVINGS):
            new_loss, fitted = evaluate(coefficients + step)
            if new_loss <= loss - 1e-4 * promised:
                break
            step, promised, damping = step / 2, promised / 2, damping * 4
        coefficients, loss, damping = coefficients + step, new_loss, damping / 4
    return np.asarray(coefficients)


def _newton_step(
    design: Design, totals: Floats, fitted: Floats, gradient: Floats, ridge: float
) -> Floats:
    expected = totals * fitted
    diagonal = ridge * np.eye(design.width)
    blocks = [
        cho_factor(design.gram(weights) + diagonal, check_finite=False)
        for weights in expected * (1 - fitted)
    ]

    def precondition(residual: Floats) -> Floats:
        pairs = zip(blocks, residual, strict=True)
        solved = np.array([cho_solve(block, row, check_finite=False) for block, row in pairs])
        # Adding one vector to every class changes no probability; the optimum has none of it.
        return np.asarray(solved - solved.mean(axis=0))

    step, residual = np.zeros_like(gradient), -gradient
    direction = precondition(residual)
    size = first_size = np.vdot(residual, direction)
    for _ in range(_MAX_DIRECTIONS):
        if size <= 0.03 * first_size:
            break
        moves = _times(design, direction)
        moves -= np.einsum("kn,kn->n", fitted, moves)
        moves *= expected
        curved = _transposed_times(design, moves) + ridge * direction
        length = size / np.vdot(direction, curved)
        step, residual = step + length * direction, residual - length * curved
        solved = precondition(residual)
        size, previous = np.vdot(residual, solved), size
        direction = solved + size / previous * direction
    return step


def _times(design: Design, coefficients: Floats) -> Floats:
    return np.array([design.times(row) for row in coefficients])


def _transposed_times(design: Design, vectors: Floats) -> Floats:
    return np.array([design.transposed_times(row) for row in vectors])
