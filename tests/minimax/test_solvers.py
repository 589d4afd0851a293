import sys

import cvxpy as cp
import numpy as np
import pytest

from evenhand.errors import InvalidInput
from evenhand.methods.minimax.solver_names import require_installed
from evenhand.methods.minimax.solvers import Unsolved, solve

both_solvers = pytest.mark.parametrize("solver", ["clarabel", "sdpa"])


def smallest_circle():
    corners = np.array([[0.0, 0.0], [4.0, 0.0], [0.0, 3.0]])
    centre, radius = cp.Variable(2), cp.Variable()
    inside = [cp.norm(corner - centre) <= radius for corner in corners]
    return cp.Problem(cp.Minimize(radius), inside), centre


@both_solvers
def test_solves_quietly(solver, capfd):
    problem, centre = smallest_circle()
    assert solve(problem, solver) == pytest.approx(2.5, abs=1e-6)
    assert centre.value == pytest.approx([2, 1.5], abs=2e-3)
    assert capfd.readouterr().out == ""


@both_solvers
def test_an_infeasible_problem_fails_with_the_solver_named(solver):
    x = cp.Variable()
    with pytest.raises(Unsolved, match=f"'{solver}' did not finish"):
        solve(cp.Problem(cp.Minimize(x), [x >= 1, x <= 0]), solver)


@both_solvers
def test_residuals_decide_whatever_the_status(solver):
    with pytest.raises(Unsolved, match=r"its (constraint violation|dual residual|duality gap) is"):
        solve(smallest_circle()[0], solver, tolerance=1e-18)


def test_a_missing_sdpa_is_refused_with_the_way_to_install_it(monkeypatch):
    require_installed("sdpa")
    monkeypatch.setitem(sys.modules, "sdpap", None)
    require_installed("clarabel")
    with pytest.raises(InvalidInput, match=r"pip install '\.\[sdpa\]'"):
        require_installed("sdpa")
