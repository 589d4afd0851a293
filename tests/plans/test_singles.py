"""One-row requests that are transformed together get the very bytes that each would alone."""

import json
from collections import defaultdict

import numpy as np
import pytest

from evenhand.errors import EvenhandError
from evenhand.files.options import ReadOptions
from evenhand.plans import PLAN_TYPES, singles
from evenhand.plans.apply import apply_to_body
from evenhand.plans.singles import Single, apply_to_singles, row_shape
from tests.plans.made_up import EVERY_TYPE, NOTATIONS, SPECS, fitted, people, run

PLANS = EVERY_TYPE | {
    "ids": SPECS["repair"] | {"id_column": "id"},
    "fair": SPECS["regression"] | {"fairness": 1},
    "indicator": SPECS["mean"] | {"method": "indicator"},
    "tree": EVERY_TYPE["alternatives"] | {"models": ["tree"]},
}

ODD = {
    "sex": ["X", None, " m "],
    "pay": [None, 30, 1e6, -999.0, "31", "NA", "1,234", "30,5", "a word", float("nan"), True],
    "years": [None, 4.5, -999, 2**53 + 1, 2**70, "4"],
    "team": ["new", "", "SALES", None, 7, ["sales"]],
    "Team": ["sales", "design"],
    "start": ["2023-13-45", "20.05.2023", None],
    "hired": ["1.5", "é\ud800", {"a": 1}],
}


def requests():
    random = np.random.default_rng(0)
    rows = json.loads(people(120, seed=1).write_json())
    odd = [(name, value) for name, values in ODD.items() for value in values]
    for row, (name, value) in zip(rows, 2 * odd, strict=False):
        row[name] = value
    for place in random.permutation(len(rows)):
        text = json.dumps(rows[place])
        body = [f"[{text}]", text, f" [\n{text} ]\n"][place % 3]
        yield Single(body.encode(), int(random.integers(2**63)))


def comparable(outcome):
    return str(outcome) if isinstance(outcome, EvenhandError) else outcome


def alone(plan, single, on_unknown):
    try:
        return apply_to_body(
            plan, single.body, None, ReadOptions(), seed=single.seed, on_unknown=on_unknown
        )
    except EvenhandError as error:
        return error


@pytest.mark.parametrize(
    ("name", "notation"),
    [*((name, "plain") for name in PLANS), ("repair", "german"), ("repair", "marked")],
)
def test_each_answer_is_that_of_a_request_alone(name, notation, monkeypatch):
    text, reading = NOTATIONS[notation](people())
    plan = run({**PLANS[name], "sensitive": ["sex"]}, text, **reading).plan.plan
    pools = defaultdict(list)
    for single in requests():
        pools[row_shape(plan, single.body)].append(single)
    assert pools.pop(None)
    went_alone = []
    monkeypatch.setattr(
        singles, "apply_to_body", lambda *a, **k: went_alone.append(a) or apply_to_body(*a, **k)
    )
    for on_unknown in ("fail", "keep"):
        for pool in pools.values():
            together = apply_to_singles(plan, pool, on_unknown)
            expected = [alone(plan, single, on_unknown) for single in pool]
            assert [*map(comparable, together)] == [*map(comparable, expected)]
    assert len(went_alone) < 1.5 * sum(map(len, pools.values()))


def test_every_type_of_plan_is_among_those():
    assert {spec["kind"] for spec in PLANS.values()} == PLAN_TYPES.keys()


def test_a_fault_in_one_row_fails_no_other_request(monkeypatch):
    plan, read = fitted("mean").plan, singles.read_batch

    def faulty(body, **options):
        if b"p0-2" in body:
            raise ZeroDivisionError
        return read(body, **options)

    for module in ("singles", "apply"):
        monkeypatch.setattr(f"evenhand.plans.{module}.read_batch", faulty)
    pool = [Single(row.write_json().encode(), 0) for row in people(5).iter_slices(1)]
    outcomes = apply_to_singles(plan, pool, "fail")
    assert [*map(type, outcomes)] == [tuple, tuple, ZeroDivisionError, tuple, tuple]
