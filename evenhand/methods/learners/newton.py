"""The linear solve inside a Newton step."""

import numpy as np
from scipy.linalg.lapack import dposv

from evenhand.methods.learners.design import Floats


def newton_step(hessian: Floats, penalty: Floats, gradient: Floats) -> Floats:
    """Solve (H + diag(penalty)) step = -gradient, for a positive semi-definite H.

    Rounding can leave H indefinite where columns are collinear. The diagonal is then raised until
    Cholesky succeeds, which shortens the step and does not move the optimum.
    """
    diagonal = hessian.diagonal() + penalty
    for damping in (1e-12, 1e-9, 1e-6, 1e-3, 1.0):
        damped = hessian.copy()
        np.fill_diagonal(damped, diagonal + damping * (diagonal + 1))
        _, step, failed = dposv(damped.T, -gradient, lower=True, overwrite_a=True)
        if not failed:
            return np.asarray(step)
    raise ArithmeticError("The Hessian is not finite.")
