from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
import pytest

from evenhand.methods.minimax.scores import fit_scores, group_losses
from tests.minimax.plain import matrix, plain_minimax, plain_published, random_sample

# The oracle's own solves are sometimes called inaccurate; the comparisons bound their error.
pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate", "ignore:pnorm")

POWER = "group_eighth_power_mean_error"
SQUARED = ["group_mean_squared_error", "group_period_mean_squared_error", "absolute_error"]
SHAPES = [
    {"groups": 2},
    {"groups": 4, "numbers": 2, "levels": (3,)},
    {"groups": 3, "numbers": 0, "levels": (4, 2), "periods": 25},
]


def fitted(sample, objective, *, shared=False, solver="clarabel"):
    return fit_scores(sample, objective, shared=shared, solver=solver)(sample)


@pytest.mark.parametrize("seed", range(len(SHAPES)))
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("objective", [*SQUARED, POWER])
def test_both_solvers_agree_with_the_plain_problem(objective, shared, seed):
    sample = random_sample(seed, **SHAPES[seed], two_valued=objective == POWER)
    scores = fitted(sample, objective, shared=shared)
    plain = plain_minimax(sample, objective, shared=shared)[0].solve(solver="CLARABEL")
    assert group_losses(sample, scores, objective).max() == pytest.approx(plain, rel=1e-6)
    for solver in ("sdpa", None):
        others = fitted(sample, objective, shared=shared, solver=solver)
        assert others == pytest.approx(scores, abs=1e-5)


@pytest.mark.parametrize("objective", SQUARED)
@pytest.mark.parametrize("shared", [False, True])
def test_ties_go_to_the_least_squared_error(objective, shared):
    sample = random_sample(5, numbers=0, levels=(5,))
    scores = fitted(sample, objective, shared=shared)
    _, worst, errors = plain_minimax(sample, objective, shared=shared)
    reached = group_losses(sample, scores, objective).max()
    second = cp.Problem(cp.Minimize(cp.sum_squares(errors) / 240), [worst <= reached + 1e-7])
    least = second.solve(solver="CLARABEL")
    assert np.mean((sample.target - scores) ** 2) == pytest.approx(least, rel=1e-3)


def test_per_group_subgroup_is_least_squares_in_each_group():
    sample = random_sample(1, levels=(4,))
    scores = fitted(sample, "group_mean_squared_error", solver=None)
    design = np.column_stack([np.ones(len(sample)), matrix(sample)])
    for span in sample.spans:
        solution = np.linalg.lstsq(design[span], sample.target[span])[0]
        assert scores[span] == pytest.approx(design[span] @ solution, abs=1e-9)


def test_of_equally_good_coefficients_the_shortest_are_taken():
    sample = random_sample(8, groups=1, levels=(12, 3))
    first, _, _, wide, _ = sample.values.T
    values = np.column_stack([sample.values, wide // 4, wide**2, 2 * first])
    sample = replace(sample, values=values, levels=(*sample.levels, 3, 0, 0))
    score = fit_scores(sample, "group_mean_squared_error", shared=False, solver=None).scores[0]
    design = matrix(sample)
    is_number = np.repeat(np.equal(sample.levels, 0), np.maximum(sample.levels, 1))
    scale = np.where(is_number, design.std(axis=0), 1)
    shortest = np.linalg.lstsq((design - design.mean(axis=0)) / scale, sample.target, 1e-9)[0]
    assert np.hstack(score.terms) == pytest.approx(shortest / scale, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_copy_in_single_precision_does_not_stall_newtons_method(seed):
    sample = random_sample(seed, rows=600, groups=2, levels=(120,), two_valued=True)
    copy = (3.3 * sample.values[:, 0]).astype(np.float32)
    untidy = replace(
        sample, values=np.column_stack([sample.values, copy]), levels=(*sample.levels, 0)
    )
    scores = fitted(untidy, POWER, solver=None)
    assert scores == pytest.approx(fitted(sample, POWER, solver=None), abs=1e-3)


def test_rows_join_over_several_rounds_until_none_is_violated():
    sample = random_sample(2, rows=3_000, groups=2)
    skewed = np.exp(sample.target / 3)
    sample = replace(sample, target=skewed, values=sample.values**3)
    plain = plain_minimax(sample, "absolute_error", shared=True)[0].solve(solver="CLARABEL")
    scores = fitted(sample, "absolute_error", shared=True)
    assert np.abs(skewed - scores).max() == pytest.approx(plain, rel=1e-6)


@pytest.mark.parametrize("solver", ["clarabel", "sdpa"])
@pytest.mark.parametrize("shape", [{}, {"two_valued": True}, {"levels": (3,)}])
@pytest.mark.parametrize("objective", ["published_subgroup", "published_instantaneous"])
def test_published_problems_agree_with_their_plain_statement(objective, shape, solver):
    sample = random_sample(3, groups=2, **shape)
    plain = plain_published(sample, objective).solve(solver="CLARABEL")
    fit = fit_scores(sample, objective, shared=False, solver=solver)
    assert fit.published_value == pytest.approx(plain, rel=1e-5)


def test_the_published_score_adds_the_offset():
    sample = random_sample(3, groups=2, two_valued=True)
    problem = plain_published(sample, "published_subgroup")
    problem.solve(solver="CLARABEL")
    named = {variable.name(): variable.value for variable in problem.variables()}
    plain = (matrix(sample) * named["w"][sample.group]).sum(axis=1) + named["e"][sample.group]
    assert fitted(sample, "published_subgroup") == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("objective", [*SQUARED, POWER])
def test_units_copies_and_constants_change_no_score(objective, unit):
    sample = random_sample(4, two_valued=objective == POWER)
    first, second, _ = sample.values.T
    extra = np.column_stack([first - 2 * second, np.full(len(sample), 0.1), first])
    untidy = replace(
        sample,
        values=np.hstack([sample.values * [1e6, 1e-6, 1] + [0, 0, 1e4], extra]),
        levels=(0,) * 6,
        target=unit * (sample.target + 5),
    )
    scores = fitted(untidy, objective, shared=True) / unit - 5
    assert scores == pytest.approx(fitted(sample, objective, shared=True), abs=1e-6)


@pytest.mark.parametrize("shared", [False, True])
def test_starting_from_a_fit_to_more_rows_leaks_nothing_of_them(shared):
    whole = random_sample(7, levels=(30,), two_valued=True)
    part = whole.take(np.flatnonzero(np.arange(len(whole)) % 3))
    fit = partial(fit_scores, objective=POWER, shared=shared, solver="clarabel")
    assert fit(part, near=fit(whole))(whole) == pytest.approx(fit(part)(whole), abs=1e-4)


def test_a_target_that_the_features_give_exactly_is_met():
    sample = random_sample(6)
    exact = replace(sample, target=sample.values @ [1.0, 2.0, 3.0])
    assert fitted(exact, "absolute_error") == pytest.approx(exact.target, abs=1e-9)
