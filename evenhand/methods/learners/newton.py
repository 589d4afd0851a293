"""The parts of a damped Newton method: the step, and the search along it."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.linalg.lapack import dposv

from evenhand.methods.arrays import Floats

# Below this size, eliminating a block saves less than it costs.
LARGE_BLOCK = 100
MAX_HALVINGS = 60

State = TypeVar("State")


class NoConvergenceError(ArithmeticError):
    """A fit found no optimum. The message is a reason that users can read."""


def newton_step(
    hessian: Floats, penalty: Floats, gradient: Floats, *, diagonal_block: range = range(0)
) -> Floats:
    """Solve (H + diag(penalty)) step = -gradient, for a positive semi-definite H.

    Rounding can leave H indefinite where columns are collinear. The diagonal is then raised until
    Cholesky succeeds, which shortens the step and does not move the optimum. Where H is diagonal
    within a large block, as it is for a category's indicators, only the rest of H is factored.
    """
    if len(diagonal_block) >= LARGE_BLOCK:
        return _eliminating(
            slice(diagonal_block.start, diagonal_block.stop), hessian, penalty, gradient
        )
    diagonal = hessian.diagonal() + penalty
    for damping in (1e-12, 1e-9, 1e-6, 1e-3, 1.0):
        damped = hessian.copy()
        np.fill_diagonal(damped, diagonal + damping * (diagonal + 1))
        _, step, failed = dposv(damped.T, -gradient, lower=True, overwrite_a=True)
        if not failed:
            return np.asarray(step)
    raise NoConvergenceError("The Hessian is not finite.")


def line_search(
    evaluate: Callable[[Floats], tuple[float, State]],
    point: Floats,
    step: Floats,
    *,
    loss: float,
    promised: float,
) -> tuple[Floats, float, State, int]:
    """Halve a step until the loss falls by 1e-4 of what it `promised`, which is -gradient'step.

    `evaluate` gives the loss at a point, and whatever else the next step needs. Returns the new
    point, those two, and the number of halvings. This is Armijo's rule (Nocedal and Wright,
    Numerical Optimization, 2006, section 3.1).
    """
    halvings = 0
    while True:
        new_loss, state = evaluate(moved := point + step / 2**halvings)
        if new_loss <= loss - 1e-4 * promised / 2**halvings or halvings == MAX_HALVINGS:
            return moved, new_loss, state, halvings
        halvings += 1


def _eliminating(block: slice, hessian: Floats, penalty: Floats, gradient: Floats) -> Floats:
    """The step through the Schur complement of the diagonal block."""
    rest = np.delete(np.arange(len(gradient)), block)
    pivots = hessian.diagonal()[block] + penalty[block] + 1e-12
    rows = hessian[rest]
    coupling = rows[:, block]
    scaled = coupling / pivots
    step = np.empty(len(gradient))
    step[rest] = newton_step(
        rows[:, rest] - scaled @ coupling.T,
        penalty[rest],
        gradient[rest] - scaled @ gradient[block],
    )
    step[block] = -(gradient[block] + step[rest] @ coupling) / pivots
    return step
