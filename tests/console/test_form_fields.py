"""Every field of every kind can be set, and comes back."""

import json
from contextlib import suppress
from functools import cache
from itertools import chain, product
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
from fastapi import Request

from evenhand.analyses import KINDS
from evenhand.errors import EvenhandError
from evenhand.samples import SAMPLES
from evenhand.tables import ColumnProfile, Table
from evenhand_service.console.forms import fields as sorts
from evenhand_service.console.forms.form import Form, as_chosen, job_form
from evenhand_service.console.new_job import Draft
from evenhand_service.console.pages import page as render
from tests.console.visiting import entries_in

LABEL = {"column": "shortlisted", "favorable": "yes"}
NUMBERS = [0.3, 0.9, 2, 40, 1e6]
GROUPS = {
    "where": [{"department": ["sales"]}, {"age": {"min": 20}}, {"visits": {"min": 1}}],
    "sensitive": [[{"column": "sex", "reference": "female"}], [{"column": "clinic"}]],
    "given": [[{"column": "test_score", "cuts": [60.5]}]],
    "outcome": [LABEL, {"column": "hired", "favorable": "no"}],
    "prediction": [LABEL, {"column": "score", "top": 0.2}],
    "score": [{"column": "score", "favorable": "low"}],
    "stages": [[LABEL, {"column": "hired", "favorable": "yes"}]],
    "checks": [[{"metric": "demographic_parity", "max": 0.2}]],
    "models": [[{"name": name, "prediction": LABEL} for name in "ab"]],
    "monotone": [{"hours": "increasing"}],
    "patterns": [[{"columns": ["experience"], "frequency": 2, "weights": {"age": -1.5}}]],
    "columns": [{"related_to": "outcome"}, ["experience"]],
    "publication": [{"auditor": "A. N. Other"}],
    "costs": [{"false_favorable": 2}],
    "logistic": [{"ridge": 0.5}],
    "forest": [{"trees": 20}],
    "boosting": [{"shrinkages": [0.125]}],
    "svm": [{"kernels": ["linear"]}],
}
BANDED = {
    "features": None,
    "score": GROUPS["score"][0],
    "sensitive": GROUPS["sensitive"][0],
}
COMPANIONS = [
    {"features": None},
    BANDED | {"method": "reject_option"},
    BANDED | {"methods": ["reject_option"]},
    {"method": "multiple", "name": None, "sensitive": ["sex"]},
]
"""What some fields need beside them, where one change to the example is not enough."""


@cache
def profile_of(sample):
    return Table(SAMPLES[sample]()).profile


def values_of(field, held=()):
    if isinstance(field, sorts.Choices):
        return [[*kept, option] for kept in (held, ()) for option in field.options.values()]
    if isinstance(field, sorts.Choice):
        return list(field.options.values())
    if isinstance(field, sorts.Text):
        values = NUMBERS if field.numbers else ["other"]
        return [[value] for value in values] if field.several else values
    return GROUPS[field.key]


@pytest.mark.parametrize("name", KINDS)
def test_each_field_of_a_stored_spec_comes_back(name):
    kind, profile = KINDS[name], profile_of(KINDS[name].sample)
    form = job_form(kind, profile.columns, [])
    fields = [field for field in form.main + form.more if field.key != "plan"]

    def stored(chosen):
        chosen = {key: value for key, value in chosen.items() if value is not None}
        spec = kind.parse(chosen | {"plan": "p"} if name == "transform" else chosen)
        return json.loads(spec.checked(profile).model_dump_json())

    def variants(field):
        """The example with this field changed, and whatever else the change needs."""
        example = {**kind.example, "dataset": "any", "kind": name}
        beside = chain(
            [{}, *COMPANIONS],
            ({key: None} for key in kind.example),
            ({other.key: value} for other in fields for value in values_of(other)),
        )
        values = values_of(field, example.get(field.key, ()))
        for more, value in ((more, value) for more in beside for value in values):
            if value != example.get(field.key, field.default):
                with suppress(EvenhandError):
                    yield stored(example | more | {field.key: value})

    for field in fields:
        spec = next(variants(field), None)
        assert spec, f"No value was found for {field.key}."
        again = form.holding(entries_in(drawn(kind, form.showing(as_chosen(kind, spec))))).read()
        assert unordered(stored({"kind": name, "dataset": "any"} | again)) == unordered(spec)


def drawn(kind, form):
    draft = Draft(kind, SimpleNamespace(id="any", name=None, rows=1), form)
    return render(Request({"type": "http"}), "new_job.html", draft=draft, form=form).body.decode()


def unordered(value):
    """Ticked columns come in the dataset's order."""
    if isinstance(value, dict):
        return {key: unordered(inner) for key, inner in value.items()}
    if not isinstance(value, list):
        return value
    return sorted(value) if all(isinstance(v, str) for v in value) else [*map(unordered, value)]


def sample_of(field, turn):
    """A value that sets every part. `turn` picks among the shapes that exclude each other."""
    match field:
        case sorts.Text():
            value = 7.5 if field.numbers else "seven"
            return [value] if field.several else value
        case sorts.Choice():
            return next(value for value in values_of(field) if value != field.default)
        case sorts.Values():
            return ["7"] if field.takes_none else "7"
        case sorts.Group():
            return {part.key: sample_of(part, turn) for part in field.fields}
        case sorts.Either():
            return sample_of(field.group if turn else field.plain, turn)
        case sorts.ByColumn():
            return {"n": sample_of(field.row.fields[1], turn)}
        case sorts.ToColumn():
            return {"seven": "n"}
        case sorts.Rows():
            return [sample_of(field.other if turn and field.other else field.row, turn)]


# As a person would: a control that is not there yet must come of those already set.
FILL = """async (entries) => {
  const form = () => document.querySelector("form[data-kept]");
  const pause = () => new Promise((resolve) => setTimeout(resolve, 5));
  for (const [name, texts] of entries) {
    const find = () => [...form().querySelectorAll(`[name="${name}"]`)];
    const deadline = performance.now() + 30000;
    while (!find().length && performance.now() < deadline) await pause();
    for (const control of find()) {
      if (control.type === "checkbox") control.checked = texts.includes(control.value);
      else control.value = texts[0];
    }
    if (!find().length) return name;
    find()[0].dispatchEvent(new Event("change", { bubbles: true }));
  }
}"""
ENTERED = "String(new URLSearchParams(new FormData(document.querySelector('form[data-kept]'))))"


@pytest.mark.slow
def test_every_control_can_be_reached_and_is_drawn_again(page, api):
    dataset = api.upload(b"n\n7\n8\n")
    columns = [ColumnProfile(**c) for c in api.get(f"/v1/datasets/{dataset}").json()["columns"]]
    done = []
    for (name, kind), turn in product(KINDS.items(), (0, 1)):
        form = job_form(kind, columns, [])
        fields = [field for field in form.main + form.more if field.key != "plan"]
        values = {field.key: sample_of(field, turn) for field in fields}
        # Fields that several kinds share are drawn by the same code.
        values = {key: value for key, value in values.items() if (key, value) not in done}
        done += values.items()
        if not values:
            continue
        written = Form([field for field in fields if field.key in values], []).showing(values)
        entries = [(key, texts) for key, texts in written.entries.items() if texts]
        if turn:  # The empty row of the first shape stands before it.
            entries = [(key.replace("sensitive.0", "sensitive.1"), texts) for key, texts in entries]
        page.goto(f"/datasets/{dataset}/new/{name}?turn={turn}")  # The same address would reload.
        assert page.evaluate(FILL, entries) is None, name
        page.reload()
        page.locator("form[data-kept]:not([inert])").wait_for()
        shown = form.holding(parse_qs(page.evaluate(ENTERED))).changes()
        assert {key: shown.get(key) for key in values} == values, name
