import numpy as np
import pytest

from tests.minimax.specs import ADULT, COMPAS, applied


@pytest.mark.parametrize("solver", ["clarabel", "sdpa"])
@pytest.mark.parametrize(("method", "value"), [("subgroup", 1.300421), ("instantaneous", 1.534444)])
def test_published_objectives(fit, compas, method, value, solver):
    result, _ = fit(
        compas, **COMPAS, method=method, formulation="published", solver=solver, folds=2
    )
    assert result.objective_value == pytest.approx(value, abs=1e-5)
    assert result.solver == solver


def test_subgroup_on_compas(fit, compas):
    result, _ = fit(compas, **COMPAS)
    assert result.rows.used == 6_150
    assert result.objective_value == pytest.approx(0.212387, abs=1e-5)
    assert [group.loss for group in result.groups] == pytest.approx([0.212387, 0.204650], abs=1e-5)
    after = result.held_out.after
    found = [after.demographic_parity, after.separation, after.sufficiency, after.inaccuracy]
    assert [each.value for each in found] == pytest.approx([0.11, 0.13, 0.18, 0.34], abs=0.04)


def test_shared_subgroup_levels_three_groups_with_either_solver(fit, compas):
    spec = {**COMPAS, "sensitive": ["age_cat"], "coefficients": "shared"}
    scores = []
    for solver in ("clarabel", "sdpa"):
        result, plan = fit(compas, **spec, solver=solver)
        assert [group.loss for group in result.groups] == pytest.approx([0.217977] * 3, abs=1e-5)
        scores.append(applied(plan, compas.frame())["adjusted_score"].to_numpy())
    assert np.abs(scores[0] - scores[1]).max() < 1e-6


@pytest.mark.parametrize("method", ["subgroup", "instantaneous"])
@pytest.mark.parametrize(("name", "spec"), [("compas", COMPAS), ("adult", ADULT)])
def test_ranking_is_kept_and_parity_is_reached(fit, request, name, spec, method):
    spec = {**spec, "method": method, "rule": "demographic_parity"}
    held_out = fit(request.getfixturevalue(name), **spec)[0].held_out
    assert held_out.before.source == "logistic_regression"
    assert held_out.after.auc.value >= held_out.before.auc.value - 0.02
    assert held_out.after.demographic_parity.value < 0.03 < held_out.before.demographic_parity.value


def test_on_adult_the_eighth_power_cuts_the_worst_error_and_base_rate_keeps_the_gap(fit, adult):
    rich = (adult.frame()["income"] == ">50K").to_numpy()
    worst = {}
    for method in ("subgroup", "instantaneous"):
        result, plan = fit(adult, **ADULT, method=method, coefficients="shared", folds=2)
        worst[method] = np.abs(applied(plan, adult.frame())["adjusted_score"] - rich).max()
    assert worst["instantaneous"] < 0.7 < 1.2 < worst["subgroup"]
    assert result.held_out.before.demographic_parity.value == pytest.approx(0.072, abs=0.003)
    assert result.held_out.after.demographic_parity.value == pytest.approx(0.195, abs=0.003)
