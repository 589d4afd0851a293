"""Run a CVXPY problem on Clarabel or SDPA, and accept only an answer whose residuals are small."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np

from evenhand.errors import ComputationFailed
from evenhand.methods.minimax.solver_names import Solver

TOLERANCE = 1e-5

# One thread each, so that an answer does not depend on the machine's cores.
_OPTIONS: dict[Solver, dict[str, Any]] = {
    "clarabel": {"max_threads": 1},
    "sdpa": {"numThreads": 1, "epsilonStar": 1e-8, "epsilonDash": 1e-8},
}


class Unsolved(ComputationFailed):
    """A solver stopped short of the optimum."""


def solve(
    problem: cp.Problem, solver: Solver, *, whitened: bool = False, tolerance: float = TOLERANCE
) -> float:
    """Solve `problem`, leave the answer in its variables and return the objective's value.

    SDPA calls most good answers "inaccurate", and some bad ones too. So the status only says
    whether there is an answer: its infeasibility and its duality gap decide whether it stands.
    `tolerance` suits problems whose data are scaled to about 1. `whitened` data are kept from
    Clarabel's own rescaling, which only slows it there and sometimes breaks it down.

    SDPA takes each second-order cone as a matrix of that order, so keep cones short.
    """
    options = dict(_OPTIONS[solver])
    if whitened and solver == "clarabel":
        options["equilibrate_enable"] = False
    data, chain, inverse = problem.get_problem_data(solver.upper(), solver_opts=options)
    with _silence():
        raw = chain.solve_via_data(problem, data, solver_opts=options)
    solution = chain.invert(raw, inverse)
    if solution.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise _unsolved(solver, f"its status is '{solution.status}'")
    problem.unpack(solution)

    dual_residual, gap = _sdpa_duality(raw, data) if solver == "sdpa" else _clarabel_duality(raw)
    with np.errstate(divide="ignore", invalid="ignore"):  # CVXPY divides by a cone's length.
        violations = [np.max(constraint.violation()) for constraint in problem.constraints]
    residuals = {
        "constraint violation": float(np.max(violations, initial=0)),
        "dual residual": dual_residual,
        "duality gap": gap,
    }
    value = float(np.asarray(problem.objective.value))
    for name, residual in residuals.items():
        if not residual <= tolerance * max(1.0, abs(value)):
            raise _unsolved(solver, f"its {name} is {residual:.1e}")
    return value


def _clarabel_duality(raw: Any) -> tuple[float, float]:
    return raw.r_dual, abs(raw.obj_val - raw.obj_val_dual)


def _sdpa_duality(raw: Any, data: dict[str, Any]) -> tuple[float, float]:
    # min c'x with Ax + b in K has the dual max -b'y with A'y = c and y in K.
    dual = np.concatenate([raw["eq_dual"], raw["ineq_dual"]]).ravel()
    residual = np.abs(data["A"].T @ dual - data["c"]).max()
    return float(residual), abs(float(raw["value"] + data["b"] @ dual))


def _unsolved(solver: Solver, reason: str) -> Unsolved:
    return Unsolved(
        f"The solver '{solver}' did not finish: {reason}. "
        "Try the other solver, or look for extreme values in the columns."
    )


@contextmanager
def _silence() -> Iterator[None]:
    """Discard standard output. SDPA writes there from C++ and from Python, whatever it is told."""
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        standard_output = os.dup(1)
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(standard_output, 1)
            os.close(standard_output)
