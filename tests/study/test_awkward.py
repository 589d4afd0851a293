"""Data that breaks a naive study, and specs that must be refused."""

import re

import numpy as np
import polars as pl
import pytest

from evenhand.errors import ComputationFailed, InvalidInput, TooLarge
from evenhand.samples import hiring
from tests.study.small import APPLICANTS, EVERYTHING, SPEC, study, task_of

ROW = pl.int_range(pl.len())


def test_rows_that_were_incomplete_are_dropped_and_counted(outputs):
    frame = APPLICANTS.with_columns(
        sex=pl.when(ROW >= 3).then("sex"),
        hired=pl.when(ROW >= 5).then("hired"),
        age=pl.when(ROW >= 12).then("age"),
    )
    result, _ = study(outputs, frame)
    assert result.rows.excluded == {"unknown group": 3, "missing outcome": 2, "missing feature": 7}
    assert (result.rows.total, result.rows.used) == (300, 288)
    assert any(note.startswith("12 rows had missing values") for note in result.notes)


def test_categories_that_training_never_saw_do_no_harm(outputs):
    frame = APPLICANTS.with_columns(department=pl.when(ROW < 40).then("id").otherwise("department"))
    result, runs = study(outputs, frame, **EVERYTHING, mechanisms=["mcar"], repetitions=1)
    assert not result.undefined
    assert runs["accuracy"].min() > 0.55
    bins = result.distributions[0].bins
    assert (len(bins), bins[-1]) == (20, "(24 others)")


def test_a_training_set_with_no_rows_or_one_class_is_undefined_and_the_study_goes_on(outputs):
    options = {"mechanisms": ["mcar"], "proportions": [0.99], "columns": ["experience"]}
    result, runs = study(outputs, repetitions=20, **options)
    reasons = {entry.reason for entry in result.undefined if entry.treatment == "listwise"}
    assert {"No training row is complete.", "All training rows have the same outcome."} < reasons
    assert (runs["reason"].is_null() == runs["accuracy"].is_not_null()).all()
    failed = runs.filter(test_set="complete")["reason"].count()
    assert sum(entry.repetitions for entry in result.undefined) == failed
    assert any(note.startswith(f"{failed} runs gave no model") for note in result.notes)
    baseline, listwise = (cell.metrics["accuracy"] for cell in result.cells[:2])
    assert (baseline.repetitions, baseline.reason) == (20, None)
    assert listwise.repetitions < 10
    assert "there was no model" in listwise.reason


def test_a_study_with_no_model_at_all_fails_with_the_cause(outputs):
    frame = APPLICANTS.with_columns(
        hired=pl.when(ROW == 0).then(pl.lit("yes")).otherwise(pl.lit("no"))
    )
    with pytest.raises(ComputationFailed, match="No run gave a model"):
        study(outputs, frame)


def test_a_rate_that_a_group_lacks_is_null_with_its_reason(outputs):
    frame = APPLICANTS.filter((pl.col("race") != "Asian") | (pl.col("hired") == "no"))
    result, _ = study(outputs, frame, sensitive=["race"], mechanisms=["mcar"])
    cell = next(cell for cell in result.cells[3:] if cell.group == ["Asian"])
    found = cell.metrics["equal_opportunity_difference"]
    assert (found.mean, found.median, found.shift.value) == (None, None, None)
    assert "no test row with the favorable outcome" in found.reason
    assert cell.metrics["demographic_parity_difference"].mean is not None
    assert any("'Asian'" in note for note in result.notes)


def test_holes_with_a_constant_driver_are_said_to_be_random(outputs):
    result, _ = study(outputs, APPLICANTS.with_columns(experience=1), columns=["experience"])
    assert any("completely at random" in note for note in result.notes)


def test_a_feature_that_gives_away_the_group_or_the_outcome_is_named(outputs):
    frame = APPLICANTS.with_columns(
        status=pl.col("sex") + pl.col("degree"), badge=(pl.col("hired") == "yes").cast(int)
    )
    frame = frame.with_columns(rating=pl.col("badge") + pl.int_range(pl.len()) / pl.len())
    features = [*SPEC["features"], "status", "badge", "rating", "id"]
    result, _ = study(outputs, frame, features=features)
    assert result.leaks == ["badge", "rating"]
    assert [note.split(",")[0] for note in result.notes if "read straight" in note] == [
        "The group can be read straight from 'status'",
        "The outcome can be read straight from 'badge'",
    ]


def test_groups_are_the_intersection_and_where_applies(outputs):
    sensitive = [SPEC["sensitive"][0], {"column": "year", "cuts": [2023], "reference": "<=2023"}]
    result, runs = study(outputs, sensitive=sensitive, where={"race": "White"})
    assert result.reference == ["male", "<=2023"]
    assert runs["group"].n_unique() == 3
    assert result.rows.used == (APPLICANTS["race"] == "White").sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitive": ["sex"]}, "give a `reference` for 'sex'"),
        ({"columns": ["salary"]}, "'salary'. Add it to `features`"),
        ({"columns": ["experiense"]}, "Did you mean 'experience'"),
        ({"columns": {"related_to": "age"}}, "'sensitive', 'outcome' or 'both'"),
        ({"columns": {"related_to": "both", "count": 9}}, "over the 6 features"),
        ({"columns": {"related_to": "both"}, "patterns": [{"columns": ["age"]}]}, "must list them"),
        (
            {"columns": ["age"], "patterns": [{"columns": ["age"], "weights": {"hired": 1}}]},
            "neither",
        ),
        ({"features": [*SPEC["features"], "sex"]}, "both `features` and `sensitive`"),
        ({"features": [*SPEC["features"], "hired"]}, "both `features` and `outcome`"),
        ({"models": ["svm", "svm"]}, "'svm' is listed more than once"),
        ({"proportions": [1]}, r"proportions\[0\]"),
        ({"svm": {"costs": []}}, "svm.costs"),
    ],
)
def test_a_faulty_spec_is_refused_at_submit(outputs, options, message):
    with pytest.raises(InvalidInput, match=message):
        task_of(outputs, **options)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"sex": "male"}, "a study compares groups"),
        ({"hired": "yes"}, "nothing to predict"),
        ({"race": "Asian", "degree": "yes"}, "needs 30 complete rows"),
    ],
)
def test_rows_that_allow_no_study_are_refused(outputs, where, message):
    with pytest.raises(InvalidInput, match=message):
        study(outputs, where=where)


def test_a_study_past_a_limit_is_refused_at_submit(outputs):
    with pytest.raises(TooLarge, match="Leave out 'id'"):
        task_of(outputs, hiring(3_100), features=[*SPEC["features"], "id"], categorical=["id"])
    with pytest.raises(TooLarge, match="2,000,000"):
        task_of(outputs, proportions=np.linspace(0.1, 0.9, 50).tolist(), repetitions=10_000)
    task = task_of(outputs, models=["svm"])
    with pytest.raises(TooLarge, match="takes up to 2,000,000 rows"):
        task.spec.check(task.table.profile.model_copy(update={"rows": 2_000_001}))


def test_a_group_that_is_not_known_is_no_group(outputs):
    frame = APPLICANTS.with_columns(sex=pl.when(ROW < 40).then(pl.lit("Declined")).otherwise("sex"))
    result, _ = study(outputs, frame)
    assert result.rows.excluded == {"unknown group": 40}
    assert [each.group for each in result.groups] == [["female"], ["male"]]
    kept, _ = study(outputs, frame, sensitive=[SPEC["sensitive"][0] | {"unknown": []}])
    assert ["Declined"] in [cell.group for cell in kept.cells]


def test_a_date_is_a_number_and_its_bins_are_dates(outputs):
    days = (pl.col("experience") * 100).round().cast(pl.Int32)
    options = {"treatments": ["regression"], "mechanisms": ["mnar"]}
    _, expected = study(outputs, APPLICANTS.with_columns(experience=days), **options)
    for dates in (days.cast(pl.Date), days.cast(pl.Date).cast(pl.String)):
        result, runs = study(outputs, APPLICANTS.with_columns(experience=dates), **options)
        assert runs.equals(expected)
        column = next(each for each in result.distributions if each.column == "experience")
        assert column.dates
        assert re.fullmatch(r"1970-\d\d-\d\d to 197\d-\d\d-\d\d", column.bins[0])


def test_only_a_fit_that_does_not_converge_is_an_undefined_run(outputs, monkeypatch):
    monkeypatch.setattr("evenhand.methods.learners.logistic.MAX_STEPS", 0)
    options = {"mechanisms": ["mcar"], "models": ["logistic", "boosting"], "repetitions": 1}
    result, _ = study(outputs, **options)
    assert {(each.model, "converge" in each.reason) for each in result.undefined} == {
        ("logistic", True)
    }
    monkeypatch.setattr("evenhand.methods.learners.logistic.fit_logistic", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        study(outputs, **options)
