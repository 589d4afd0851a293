"""From entries to specs and back."""

import pytest

from evenhand.analyses import KINDS
from evenhand.errors import InvalidInput
from evenhand.tables import ColumnProfile
from evenhand_service.console.forms.form import as_chosen, job_form

COLUMNS = [ColumnProfile(name=name, type="text", missing=0, distinct=2) for name in "abcd"]


def form(kind):
    return job_form(KINDS[kind], COLUMNS, [])


def read(kind, entries):
    blank = form(kind).showing({})
    return blank.holding(blank.entries | entries).changes()


@pytest.mark.parametrize("kind", KINDS)
def test_a_form_has_every_field_and_an_untouched_one_sets_none(kind):
    keys = [field.key for field in form(kind).main + form(kind).more]
    assert sorted([*keys, "kind", "dataset"]) == sorted(KINDS[kind].spec.model_fields)
    assert not any(field.required for field in form(kind).more)
    assert read(kind, {}) == {}


def test_a_spec_with_every_shape_of_field_survives_the_form():
    spec = {
        "sensitive": [{"column": "a", "reference": "<=2.5", "cuts": [2.5, 40]}, {"column": "b"}],
        "outcome": {"column": "c", "favorable": ["x, y", "z"], "unfavorable": "0"},
        "features": ["b", "d"],
        "columns": {"related_to": "outcome", "count": 3},
        "patterns": [{"columns": ["d"], "weights": {"a": -1.5, "b": 0}}, {"columns": ["b"]}],
        "models": ["svm"],
        "svm": {"kernels": ["radial"], "exact_rows": 0},
        "where": {"a": ["1", "2"], "d": "no"},
        "seed": 2**63 - 1,
    }
    assert form("missingness_study").showing(spec).changes() == spec


def test_a_choice_against_the_default_is_sent():
    assert read("repair", {"joint": ["no"], "strength": ["0"]}) == {"joint": False, "strength": 0}
    assert read("missingness_study", {"models": []}) == {"models": []}


@pytest.mark.parametrize(
    ("typed", "cuts"),
    [
        ("25 40", [25, 40]),
        ("[25, 40.5]", [25, 40.5]),
        ("25;40", [25, 40]),
        ("50,100,200", [50, 100, 200]),
        ("25,40,60", [25, 40, 60]),
        ("0.1,0.25", [0.1, 0.25]),
        ("25,5; 40", [25.5, 40]),
        ("25,5 40,5", [25.5, 40.5]),
        ("0,05", [0.05]),
        ("1,000,000", [1_000_000]),
        ("2019-12-31,2020-12-31", ["2019-12-31", "2020-12-31"]),
        ("2019-12-31 2020-12-31", ["2019-12-31", "2020-12-31"]),
    ],
)
def test_several_numbers_or_dates_are_read_as_they_are_typed(typed, cuts):
    entries = {"sensitive.0.column": ["a"], "sensitive.0.cuts": [typed]}
    assert read("audit", entries) == {"sensitive": [{"column": "a", "cuts": cuts}]}


@pytest.mark.parametrize(
    ("typed", "number"),
    [("67,5", 67.5), ("0.125", 0.125), ("45.000,50", 45000.5), ("1,234,567", 1234567)],
)
def test_a_number_that_has_one_meaning_is_read(typed, number):
    entries = {"outcome.column": ["a"], "outcome.favorable_above": [typed]}
    assert read("audit", entries)["outcome"]["favorable_above"] == number


@pytest.mark.parametrize(
    ("name", "typed", "message"),
    [
        ("outcome.favorable_above", "45.000", "two ways. Write 45000 or 45."),
        ("sensitive.0.cuts", "10 1,234", "two ways. Write 1234 or 1.2340."),
        ("sensitive.0.cuts", "25,40", "one number or several"),
        ("sensitive.0.cuts", "25,40 60", "one number or several"),
        ("sensitive.0.cuts", "1,500,250", "one number or several"),
        ("sensitive.0.cuts", "10 000 20 000", "one number or several"),
        ("outcome.favorable_above", "5%", "could mean 5 or 0.05"),
        ("outcome.top", "100%", "could mean 100 or 1"),
        ("seed", "1.000", "two ways"),
    ],
)
def test_a_number_that_has_two_meanings_is_refused_beside_its_field(name, typed, message):
    with pytest.raises(InvalidInput, match=message) as refusal:
        read("audit", {"outcome.column": ["a"], "sensitive.0.column": ["b"], name: [typed]})
    assert [f.field.key for f in form("audit").faults(refusal.value)] == [name.partition(".")[0]]


@pytest.mark.parametrize(
    ("kind", "key", "typed", "value"),
    [
        ("repair_study", "research_sizes", "5%, 12,5 %; 7%", [0.05, 0.125, 0.07]),
        ("repair_study", "research_sizes", "5%,10%", [0.05, 0.1]),
        ("repair", "strength", "0%", 0),
        ("repair", "confidence", "99 %", 0.99),
        ("repair", "name", " Hiring 2024 - final ", "Hiring-2024-final"),
        ("impute", "fairness", "100%", 1),
    ],
)
def test_percentages_and_names_are_read(kind, key, typed, value):
    assert read(kind, {key: [typed]}) == {key: value}


def test_a_margin_in_the_targets_units_is_no_percentage():
    with pytest.raises(InvalidInput, match="could mean"):
        read("adjusted_gap", {"margin": ["5%"]})


def test_blanks_unknown_values_and_three_decimals_survive_the_form():
    spec = {
        "sensitive": [{"column": "a", "unknown": ["x"]}, {"column": "b", "unknown": []}],
        "outcome": {"column": "c", "favorable_above": 1.234, "unfavorable": [None]},
        "where": {"d": ["x", None]},
    }
    assert form("audit").showing(spec).changes() == spec


def test_a_row_without_its_column_is_dropped_and_the_others_keep_their_order():
    entries = {"given.10.column": ["b"], "given.2.column": ["c"], "given.0.rest": ["other"]}
    assert read("audit", entries) == {"given": [{"column": "c"}, {"column": "b"}]}


def test_typed_values_stand_one_on_a_line():
    entries = {"where.0.column": ["a"], "where.0.value:typed": ["Smith, J\r\n\r\nLee"]}
    assert read("audit", entries) == {"where": {"a": ["Smith, J", "Lee"]}}


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"where.0.column": ["a"]}, "give the value for column 'a'"),
        ({"where.0.column": ["a"], "where.0.value": ["1"], "where.1.column": ["a"]}, "than once"),
        ({"columns": ["a"], "columns.related_to": ["both"]}, "not both"),
    ],
)
def test_no_entry_is_silently_ignored(entries, message):
    with pytest.raises(InvalidInput, match=message):
        read("missingness_study", entries)


def test_running_again_with_a_preset_takes_the_presets_default():
    audit = KINDS["audit"]

    def again(**fields):
        spec = audit.parse({"kind": "audit", "dataset": "d", **audit.example, **fields})
        return as_chosen(audit, spec.model_dump(mode="json"))

    assert "min_share" not in again().keys() | again(preset="nyc_ll144").keys()
    assert again(preset="nyc_ll144", min_share=0)["min_share"] == 0
    assert again()["outcome"]["column"] == "hired"


def test_a_solver_is_sent_only_if_it_is_chosen():
    assert read("postprocess", {"solver": [""]}) == read("postprocess_study", {"solvers": []}) == {}
    assert read("postprocess", {"solver": ["clarabel"]}) == {"solver": "clarabel"}
    assert read("postprocess_study", {"solvers": ["clarabel"]}) == {"solvers": ["clarabel"]}


def test_ranges_survive_the_form():
    spec = {
        "where": {
            "a": {"min": 0, "max": 1.234},
            "b": {"max": "2024-01-31", "blank": True},
            "c": "x",
        }
    }
    assert form("audit").showing(spec).changes() == spec
    with pytest.raises(InvalidInput, match="not both"):
        read("audit", {"where.0.column": ["a"], "where.0.value": ["1"], "where.0.value.min": ["1"]})


def test_groups_as_probabilities_keep_their_place_among_the_attributes():
    race = {"name": "race", "probabilities": {"Black": "b", "White": "c"}, "reference": "White"}
    spec = {"sensitive": [{"column": "a"}, race, {"column": "d"}]}
    assert form("audit").showing(spec).changes() == spec
    entries = {"sensitive.1.name": ["race"], "sensitive.1.probabilities.0.column": ["b"]}
    assert read("audit", entries) == {"sensitive": [{"name": "race", "probabilities": {"b": "b"}}]}
    again = {
        "sensitive.1.probabilities.1.column": ["c"],
        "sensitive.1.probabilities.1.group": ["b"],
    }
    with pytest.raises(InvalidInput, match="more than once"):
        read("audit", entries | again)
