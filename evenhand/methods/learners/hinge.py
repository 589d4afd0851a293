"""Linear support vector machines in the primal, by Newton's method on a rounded hinge.

With slack s_i = 1 - y_i x_i'b, the problem is

    minimise  |b[1:]|^2 / 2  +  sum_i c_i h(s_i),     h'(s) = clip(s / width + 1/2, 0, 1).

h is the hinge max(0, s) with its corner rounded over a band of that width. The solution meets the
true hinge's optimality conditions to within width / 2, which is how libsvm states its tolerance.
Only the rows in the band enter the Hessian, and they are few (Chapelle, Training a support
vector machine in the primal, 2007).
"""

from copy import copy
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evenhand.methods.arrays import Floats
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.newton import NoConvergenceError, newton_step

MAX_STEPS = 1000
# Amending the Hessian must spare this many rows to be worth its second product.
FEW_ROWS = 300


class Hinge:
    """The coefficients b for (n,) signs y of +1 or -1, as they follow the costs c and the width.

    From one step to the next, and from one fit to a like one, few rows change their part in the
    gradient or the Hessian, so both are kept and amended. No array is changed in place, and so a
    shallow copy can go its own way.
    """

    def __init__(self, design: Design, signs: Floats) -> None:
        self.design, self.signs = design, signs
        self.coefficients, self.slack = np.zeros(design.width), np.ones(len(design))
        self._duals = self._curvatures = np.zeros(len(design))
        self._pull, self._hessian = np.zeros(design.width), np.zeros((design.width,) * 2)
        self._pull_of_others = self._pull

    def fit(self, costs: Floats, *, width: float, tolerance: float) -> None:
        """It stops when a step promises to lower the loss by less than `tolerance`."""
        for _ in range(MAX_STEPS):
            step, promised = self._step(*_derivatives(self.slack, costs, width))
            if promised <= tolerance:
                return
            fall = self.signs * self.design.times(step)
            offset, bend = float(self.coefficients[1:] @ step[1:]), float(step[1:] @ step[1:])
            offset -= float(self._pull_of_others @ step)
            length = _line_minimum(self.slack, fall, costs, width, offset, bend)
            self.coefficients = self.coefficients + length * step
            self.slack = self.slack - length * fall
        raise NoConvergenceError(f"The SVM did not converge in {MAX_STEPS} steps.")

    def narrowed(self, costs: Floats, widths: tuple[float, ...]) -> tuple[Floats, Floats]:
        """The coefficients and the slack at widths[-1], from this fit at widths[0].

        Only rows near the margin take part, until no other proves to have come to it.
        """
        reach = 1.5 * widths[0]
        near = (np.abs(self.slack) < reach) & (costs > 0)
        while True:
            part = self._of_rows(rows := np.flatnonzero(near))
            part._follow(costs[rows], widths, costs.sum())
            slack = 1 - self.signs * self.design.times(part.coefficients)
            strays = ~near & (costs > 0) & (slack * np.sign(self.slack) < widths[-1] / 2)
            if not strays.any():
                return part.coefficients, slack
            near |= strays | ((np.abs(slack) < reach) & (costs > 0))

    def _of_rows(self, rows: NDArray[np.intp]) -> "Hinge":
        """The others, which must be out of the band, keep the pull that they have."""
        part = copy(self)
        part.design, part.signs, part.slack = (
            self.design.take(rows),
            self.signs[rows],
            self.slack[rows],
        )
        part._duals, part._curvatures = self._duals[rows], self._curvatures[rows]
        part._pull_of_others = self._pull - part.design.transposed_times(part.signs * part._duals)
        return part

    def _follow(self, costs: Floats, widths: tuple[float, ...], total: float) -> None:
        for wide, narrow in pairwise(widths):
            # First guess that the band keeps its rows as it narrows: nearly all the rest stay put.
            inside = np.abs(self.slack) < wide / 2
            duals = costs * np.where(inside, self.slack / narrow + 0.5, self.slack > 0)
            step, _ = self._step(duals, costs * inside / narrow)
            self.coefficients = self.coefficients + step
            self.slack = self.slack - self.signs * self.design.times(step)
            self.fit(costs, width=narrow, tolerance=1e-5 * narrow * total)

    def _step(self, duals: Floats, curvatures: Floats) -> tuple[Floats, float]:
        """Newton's step, and what it promises, from each row's c h'(s) and c h''(s)."""
        design, rows = self.design, np.flatnonzero(duals != self._duals)
        change = self.signs[rows] * (duals[rows] - self._duals[rows])
        self._pull = self._pull + design.take(rows).transposed_times(change)

        rows, band = np.flatnonzero(curvatures != self._curvatures), np.flatnonzero(curvatures > 0)
        if len(band) < len(rows) + FEW_ROWS:
            self._hessian = design.take(band).gram(curvatures[band])
        else:
            change = curvatures[rows] - self._curvatures[rows]
            more, less = (design.take(rows[c > 0]).gram(c[c > 0]) for c in (change, -change))
            self._hessian = self._hessian + more - less
        self._duals, self._curvatures = duals, curvatures

        penalty, gradient = np.ones(design.width), self.coefficients - self._pull
        # The intercept has no penalty, but with an empty band nothing else would bound its step.
        penalty[0], gradient[0] = 1e-3, -self._pull[0]
        step = newton_step(self._hessian, penalty, gradient, diagonal_block=design.widest)
        return step, -float(gradient @ step)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"arcp"})
def _derivatives(slack: Floats, costs: Floats, width: float) -> tuple[Floats, Floats]:
    duals, curvatures = np.empty(len(slack)), np.empty(len(slack))
    for row in range(len(slack)):
        share = slack[row] / width + 0.5
        duals[row] = costs[row] * min(max(share, 0.0), 1.0)
        curvatures[row] = costs[row] / width * ((share > 0) & (share < 1))
    return duals, curvatures


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp"})
def _line_minimum(
    slack: Floats, fall: Floats, costs: Floats, width: float, offset: float, bend: float
) -> float:
    """The root of the rising function offset + t bend - sum_i c_i fall_i h'(s_i - t fall_i)."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(100):
        slope, curvature = offset + length * bend, bend
        for row in range(len(slack)):
            share = (slack[row] - length * fall[row]) / width + 0.5
            force = costs[row] * fall[row]
            slope -= force * min(max(share, 0.0), 1.0)
            curvature += force * fall[row] / width * ((share > 0) & (share < 1))
        if slope > 0:
            high = length
        else:
            low = length
        proposed = length - slope / max(curvature, 1e-300)
        if abs(proposed - length) <= 1e-3 * length:
            return proposed
        if not low < proposed < min(high, 4 * length):
            proposed = min((low + high) / 2, 4 * length)
        length = proposed
    return length
