"""Whatever is done to an exported plan, it is refused, or it is safe to apply."""

import json
from contextlib import suppress

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from evenhand.analyses import KINDS
from evenhand.analyses.kind import run_locally
from evenhand.analyses.outputs import Outputs
from evenhand.errors import InvalidInput, TooLarge
from evenhand.plans import PLAN_TYPES
from evenhand.plans.apply import Transform
from evenhand.plans.document import read_document, serialise, write_document
from evenhand.samples import hiring
from evenhand.tables import Table
from tests.support.edits import edit

NUMBERS = ["experience", "hours"]
VARIANTS = {
    "quantile": ("repair", {}),
    "grid": ("repair", {"method": "grid", "features": NUMBERS, "supports": 6}),
    "subgroup": ("postprocess", {"sensitive": ["sex", {"column": "age", "cuts": [39]}]}),
    "logistic": ("alternatives", {"models": ["logistic"], "max_gap": 0.5}),
    "boosting": ("alternatives", {"models": ["boosting"], "max_gap": 0.5}),
    "mode": ("impute", {"method": "mode"}),
    "regression": ("impute", {"sensitive": ["sex"]}),
    "knn": ("impute", {"method": "knn", "sensitive": ["sex"]}),
}


@pytest.fixture(scope="module", params=VARIANTS)
def exported(request, tmp_path_factory):
    name, changes = VARIANTS[request.param]
    kind, outputs = KINDS[name], Outputs(tmp_path_factory.mktemp("plan"))
    result = run_locally(kind, {**kind.example, **changes}, Table(hiring(200)), outputs)
    return export(outputs.plans[result.plan])


@pytest.fixture(scope="module")
def batch():
    frame = hiring(40, seed=5)
    for row, column in enumerate(["salary", "experience", "department", "degree"]):
        frame[[row, 10 + row // 2], column] = None
    return Table(frame)


def export(plan):
    content, sha256 = serialise(plan)
    return write_document(content, name="a", version=1, sha256=sha256)


def test_every_type_of_plan_is_covered():
    assert {name for name, _ in VARIANTS.values()} == set(PLAN_TYPES)


@given(share=st.floats(0, 1), lost=st.sampled_from([0, 1, 9, 10**9]), noise=st.binary(max_size=2))
def test_a_damaged_file_is_refused_or_holds_the_same_plan(exported, share, lost, noise):
    sound, at = exported.encode(), int(share * len(exported))
    with suppress(InvalidInput):
        _, plan = read_document(sound[:at] + noise + sound[at + lost :])
        assert export(plan) == exported


@given(random=st.randoms(use_true_random=True))
def test_an_edited_plan_is_refused(exported, random):
    document = json.loads(exported)
    edit(document["plan"], random)
    assume(document != json.loads(exported))
    with pytest.raises(InvalidInput):
        read_document(json.dumps(document))


@settings(max_examples=200)
@given(random=st.randoms(use_true_random=True))
def test_an_edited_plan_with_a_new_checksum_is_refused_or_safe(exported, batch, random):
    fields = json.loads(exported)["plan"]
    plan_type = PLAN_TYPES[fields["type"]]
    edit(fields, random)
    try:
        forged = export(plan_type.model_validate(fields))
    except ValueError:
        forged = write_document(json.dumps(fields), name="a", version=1, sha256="")
    for on_unknown in ("fail", "keep"):
        with suppress(InvalidInput, TooLarge):
            _, plan = read_document(forged)
            done = plan.transform(batch, seed=1, on_unknown=on_unknown)
            assert done.onto(batch).height == batch.height
            for column in done.columns:
                assert not column.dtype.is_float() or column.is_finite().all()
            assert Transform(plan, batch, seed=1, on_unknown=on_unknown).whole().height == 40


@pytest.mark.parametrize("text", ["", "[]", "null", '{"plan": ' * 5_000, '{"name": "\\ud800"}'])
def test_what_is_no_plan_is_refused(text):
    with pytest.raises(InvalidInput, match="not a sound exported plan"):
        read_document(text)
