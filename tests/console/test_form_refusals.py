"""A refusal stands beside its field, in the screen's words."""

import re
from functools import cache

import polars as pl
import pytest

from evenhand.analyses import KINDS
from evenhand.errors import InvalidInput
from evenhand.samples import SAMPLES
from evenhand.tables import Table
from evenhand_service.console.forms.advice import advice
from evenhand_service.console.forms.fields import Text
from evenhand_service.console.forms.form import job_form


@cache
def example(name):
    kind = KINDS[name]
    profile = Table(SAMPLES[kind.sample]()).profile
    return kind, profile, job_form(kind, profile.columns, []).showing(kind.example)


def faults(name, entries):
    kind, profile, form = example(name)
    form = form.holding(form.entries | {key: [text] for key, text in entries.items()})
    try:
        kind.parse({"kind": name, "dataset": "any", **form.read()}).checked(profile)
    except InvalidInput as error:
        return [(fault.field and fault.field.key, fault.text) for fault in form.faults(error)]
    return []


@pytest.mark.parametrize(
    ("kind", "entries", "key", "text"),
    [
        ("repair", {"smoothing": "-1"}, "smoothing", "It must be 'auto', or at least 0."),
        ("repair", {"supports": "50"}, "supports", "“Supports” applies only to the “Method”"),
        ("repair", {"name": "Löhne"}, "name", "Use up to 100 digits, letters from a to z"),
        ("repair", {"seed": "1,5"}, "seed", "It must be a whole number."),
        ("repair", {"sensitive.0.column": ""}, "sensitive", "Fill this in."),
        ("audit", {"sensitive.1.cuts": "old"}, "sensitive", "Cuts: 'old' is not a number."),
        ("audit", {"score.column": "score"}, "score", "Favorable: Fill this in."),
        ("audit", {"outcome.top": "3"}, "outcome", "Give exactly one of “Favorable”, “Fav"),
        (
            "audit",
            {"where.0.column": "age", "where.0.value.min": "9", "where.0.value.max": "1"},
            "where",
            "",
        ),
    ],
)
def test_a_fault_has_its_field_and_plain_words(kind, entries, key, text):
    [(found, said)] = faults(kind, entries)
    assert found == key
    assert said.startswith(text)
    assert "valid" not in said


@pytest.mark.parametrize("name", sorted(KINDS.keys() - {"transform"}))
def test_no_box_is_refused_in_a_programmers_words(name):
    form = example(name)[2]
    for box in (field for field in form.main + form.more if isinstance(field, Text)):
        for typed in ("-1", "0", "2.5", "?", "3 3", "x" * 300):
            for key, text in faults(name, {box.key: typed}):
                assert key, (box.key, typed, text)
                assert not re.search(r"Input|String|constrained|pattern|[`\[^]", text), text


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("Pass them with on_unknown=keep.", "Pass them with “On unknown” set to “keep”."),
        (
            "If so, give decimal=comma.",
            "If so, set “Decimal” to “comma”. "
            "To set “Decimal”, upload the file again and open “How to read the file”.",
        ),
        ("List null (a blank) in `unfavorable`.", "List “(blank)” in “Unfavorable”."),
        ("Lower `svm.landmarks`.", "Lower “Landmarks” under “Svm”."),
        ("`adjusted_score` is no `score`.", "“adjusted_score” is no “Score”."),
        ("Read with skip_rows=2.", "Read with skip_rows=2."),
        ('Give rows, such as [{"age": 31}].', 'Give rows, such as [{"age": 31}].'),
        ('Name it in `where`: {"copy": 1}.', "Name it in “Where”: “Copy” set to 1."),
        ("Row 2 has 'a=b `c` null'.", "Row 2 has 'a=b `c` null'."),
    ],
)
def test_advice_names_what_the_screen_shows(message, words):
    assert advice(message) == words


def test_only_a_feature_is_advised_to_be_categorical():
    frame = pl.DataFrame({"sex": ["f", "m"] * 10, "x": [*map(str, range(19)), "n.v.t."]})
    score = {"column": "x", "favorable": "high"}
    for kind, fields, advised in [
        ("audit", {"score": score}, False),
        ("repair", {"features": ["x"]}, True),
    ]:
        spec = KINDS[kind].parse({"kind": kind, "dataset": "d", "sensitive": ["sex"], **fields})
        with pytest.raises(InvalidInput, match="must hold numbers") as refusal:
            spec.checked(Table(frame).profile)
        assert ("`categorical`" in str(refusal.value)) == advised
