"""A plan from outside is checked before any compiled loop reads it."""

import numpy as np
import pytest
from pydantic import ValidationError

from evenhand.methods.transport import kernels
from evenhand.plans.repair import RepairPlan
from tests.repair.made_up import MIXED, apply, mixed


@pytest.fixture
def fields(fit):
    research = mixed(1_200, seed=0)
    research = research.with_columns(
        y=research["x"] * (research["group"] == "a") + research["count"]
    )
    plan, _ = fit(research, given=["stratum"], features=[*MIXED["features"], "y"])
    assert any(step.type == "number" and step.copula and step.warp for step in plan.transport.steps)
    return plan.model_dump(mode="json"), research[:12]


def number_lists(node):
    if isinstance(node, list) and node and isinstance(node[0], int | float):
        yield node
    elif isinstance(node, list | dict):
        for child in node.values() if isinstance(node, dict) else node:
            yield from number_lists(child)


def test_an_array_of_the_wrong_length_is_refused(fields):
    plan, _ = fields
    for numbers in number_lists(plan):
        last = numbers.pop()
        with pytest.raises(ValidationError):
            RepairPlan.model_validate(plan)
        numbers.append(last)


def test_any_edit_is_refused_or_keeps_the_loops_within_their_arrays(fields, monkeypatch):
    plan, batch = fields
    # As plain Python, the loops raise on an index that compiled code would read past.
    for name, function in vars(kernels).items():
        if hasattr(function, "py_func"):
            monkeypatch.setattr(kernels, name, function.py_func)
    rng, outcomes = np.random.default_rng(0), []
    for numbers in number_lists(plan):
        for value in (-1, 0, 40, 2**31 - 1):
            place = rng.choice([0, len(numbers) - 1, rng.integers(len(numbers))])
            numbers[place], original = value, numbers[place]
            try:
                edited = RepairPlan.model_validate(plan)
            except ValidationError:
                outcomes.append("refused")
            else:
                assert apply(edited, batch, on_unknown="keep")["y"].is_finite().all()
                outcomes.append("applied")
            numbers[place] = original
    assert set(outcomes) == {"refused", "applied"}
