"""The contract that every kind keeps."""

import json
import subprocess
import sys
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.analyses import KINDS
from evenhand.analyses.kind import Task, run_locally
from evenhand.analyses.outputs import Outputs
from evenhand.analyses.spec import PlanSpec
from evenhand.analyses.topic import topic
from evenhand.errors import InvalidInput, TooLarge
from evenhand.plans.document import read_document, serialise, write_document
from evenhand.samples import SAMPLES
from evenhand.tables import Table
from tests.support.edits import edit
from tests.support.specs import comparable, example


@cache
def sample(name):
    return Table(SAMPLES[name]())


@pytest.fixture(scope="module", params=KINDS.values(), ids=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def stored_plan(tmp_path_factory):
    outputs, repair = Outputs(tmp_path_factory.mktemp("plan")), KINDS["repair"]
    return outputs.plans[run_locally(repair, repair.example, sample(repair.sample), outputs).plan]


@pytest.fixture(scope="module")
def first_run(kind, stored_plan, tmp_path_factory):
    outputs = Outputs(tmp_path_factory.mktemp(kind.name))
    return run_locally(kind, kind.example, sample(kind.sample), outputs, plan=stored_plan), outputs


def test_the_rows_add_up_and_the_result_survives_json(kind, first_run):
    result, _ = first_run
    assert type(result) is kind.result
    assert result.rows.used + sum(result.rows.excluded.values()) == result.rows.total
    assert result.rows.total == sample(kind.sample).height
    assert kind.result.model_validate_json(result.model_dump_json()) == result


def test_a_titled_run_with_its_units_reversed_gives_the_same(kind, first_run, stored_plan, outputs):
    table = sample(kind.sample)
    spec = kind.parse({"kind": kind.name, "dataset": "local", **kind.example}).checked(
        table.profile
    )
    # As a user would resubmit it, with every default filled in.
    spec = kind.parse(json.loads(spec.model_dump_json()) | {"title": "Again"}).checked(
        table.profile
    )
    task = Task(spec, table.where(spec.where), outputs, stored_plan)
    parts = [kind.run(task, unit) for unit in reversed(kind.split(spec, table.profile))]
    again, (result, first_outputs) = kind.finish(task, parts[::-1]), first_run
    assert comparable(again.model_dump()) == comparable(result.model_dump())
    assert [*map(serialise, outputs.plans.values())] == [
        *map(serialise, first_outputs.plans.values())
    ]


def test_a_topic_names_only_the_specs_columns(kind):
    table = sample(kind.sample)
    spec = kind.parse(example(kind.name, "local")).checked(table.profile).model_dump(mode="json")
    words = (topic(spec) or "").replace(",", "").split()
    assert {*words} - {"by", "and"} <= {column.name for column in table.profile.columns}


def test_a_learned_plan_has_the_kinds_type_and_survives_export(kind, first_run):
    result, outputs = first_run
    assert bool(outputs.plans) == issubclass(kind.spec, PlanSpec)
    for plan_id, plan in outputs.plans.items():
        assert (result.plan, plan.type) == (plan_id, kind.name)
        content, sha256 = serialise(plan)
        _, imported = read_document(write_document(content, name="a", version=1, sha256=sha256))
        batch = sample(kind.sample)
        ours, theirs = (p.transform(batch, seed=1, on_unknown="fail") for p in (plan, imported))
        assert ours.onto(batch).equals(theirs.onto(batch))


@settings(max_examples=150)
@given(random=st.randoms(use_true_random=True))
def test_a_garbled_spec_is_refused_or_can_be_stored(kind, random):
    profile = sample(kind.sample).profile
    fields = kind.parse(example(kind.name, "local")).checked(profile).model_dump(mode="json")
    edit(fields, random)
    try:
        spec = kind.parse(fields).checked(profile)
        kind.split(spec, profile)
    except (InvalidInput, TooLarge):
        return
    assert kind.spec.model_validate_json(spec.model_dump_json()) == spec


def test_the_server_starts_without_the_slow_libraries():
    script = "import sys, evenhand_service.server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    slow = {
        "scipy",
        "sklearn",
        "numba",
        "lightgbm",
        "cvxpy",
        "ot",
        "pandas",
        "matplotlib",
        "celery",
    }
    assert not slow & set(loaded)
