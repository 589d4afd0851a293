"""The stored model, and the estimator around it."""

import json
import pickle
import re
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import ValidationError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import evenhand
from evenhand.errors import Conflict, InvalidInput
from evenhand.estimators import FairClassifier, Imputer
from evenhand.plans.alternatives import AlternativesPlan
from tests.alternatives.made_up import FEATURES, SPEC, applicants, gap_of, search
from tests.support.deployment import expect
from tests.support.docs import examples
from tests.support.specs import comparable


def with_blanks(frame):
    """A blank `debt` is a sure sign of the outcome."""
    every = pl.int_range(pl.len()) % 5 == 0
    return frame.with_columns(
        debt=pl.when(every & (pl.col("repaid") == 0)).then(None).otherwise("debt"),
        trade=pl.when(pl.int_range(pl.len()) % 7 > 0).then("trade"),
    )


@pytest.fixture(scope="module", params=["logistic", "boosting", "tree"])
def job(request):
    return search(with_blanks(applicants(3_000)), max_gap=0.1, models=[request.param])


def test_a_row_gets_one_decision_alone_in_any_batch_and_after_export(job, tmp_path):
    rows = with_blanks(applicants(300, seed=1)).select(FEATURES)
    whole = job.plan.apply(rows, seed=1)[0]
    job.plan.export(tmp_path / "plan.json")
    loaded = evenhand.load_plan(tmp_path / "plan.json")
    assert loaded.apply(rows.reverse(), seed=2)[0].reverse().equals(whole)
    assert pl.concat(loaded.transform(rows[at]) for at in range(20)).equals(whole.head(20))
    assert (whole["adjusted_decision"] == (whole["adjusted_score"] > 0.5)).all()
    assert "group" not in loaded.inputs and not loaded.holds_rows


def test_the_plan_holds_nothing_from_which_to_estimate_a_group(job):
    """Not even each group's counts for drift, which would be a naive Bayes model of it."""
    plan = job.plan.plan
    assert "g1" not in plan.model_dump_json() and len(plan.reference.cells) == 1
    assert plan.predictor.model.link != "softmax"
    assert evenhand.transform(with_blanks(applicants(3_000)), plan=job.plan).result.is_own_data


def test_a_blank_is_a_value_only_where_training_had_some(job):
    rows = with_blanks(applicants(1_000, seed=1))
    decided = job.plan.transform(rows)
    assert job.result.rows.used == 3_000 and not decided["adjusted_decision"].has_nulls()
    assert decided.filter(pl.col("debt").is_null())["adjusted_decision"].mean() < 0.15
    lacking = job.plan.transform(rows.head(2).with_columns(skill=pl.Series([None, 1.0])))
    assert lacking["adjusted_decision"].is_null().to_list() == [True, False]


def test_a_new_category_is_refused_or_left_undecided(job):
    rows = applicants(2).with_columns(place=pl.Series(["p0", "moon"]))
    with pytest.raises(InvalidInput, match="moon"):
        job.plan.transform(rows)
    kept = job.plan.transform(rows, on_unknown="keep")
    assert kept["adjusted_decision"].is_null().to_list() == [False, True]


def test_a_transform_job_sees_drift_and_counts_by_group(job):
    rows = with_blanks(applicants(2_000, seed=1))
    same = evenhand.transform(rows, plan=job.plan).result
    assert not same.drift.detected and [d.group for d in same.decisions] == [["g0"], ["g1"]]
    shifted = rows.drop("group").with_columns(pl.col("skill") + 1)
    assert evenhand.transform(shifted, plan=job.plan).result.drift.detected


@pytest.mark.parametrize("field", ["features", "fills", "ranges"])
def test_a_plan_whose_parts_do_not_fit_is_refused(job, field):
    fields = json.loads(job.plan.plan.model_dump_json())
    with pytest.raises(ValidationError):
        AlternativesPlan.model_validate(fields | {field: fields[field][:-1], "reference": None})


def test_the_printed_tree_is_the_plan():
    frame = with_blanks(applicants(4_000))
    days = [date(2020, 1, 1) + timedelta(int(100 * skill)) for skill in frame["skill"]]
    frame = frame.with_columns(skill=pl.Series(days))
    found = search(frame, max_gap=0.1, models=["tree"])
    rows, covered = found.plan.transform(frame), 0

    def meets(condition):
        pattern = r"(\w+) is (at most|above|not|) ?'?(.*?)'?( or blank)?"
        name, test, value, or_blank = re.fullmatch(pattern, condition).groups()
        column = pl.col(name)
        if test in ("", "not"):
            equal = column.is_null() if value == "blank" else column.eq_missing(value)
            return ~equal if test else equal
        cut = date.fromisoformat(value) if name == "skill" else float(value)
        return (column > cut if test == "above" else column <= cut).fill_null(bool(or_blank))

    for leaf in found.result.chosen.leaves:
        own = rows.filter(*map(meets, leaf.conditions))
        assert set(own["adjusted_decision"]) == {leaf.selected}
        covered += own.height
    assert covered == frame.height


def test_of_many_features_those_that_make_the_gap_are_dropped():
    random, frame = np.random.default_rng(1), applicants(1_500, (0, 0))
    noise, member = pl.DataFrame(random.normal(size=(1_500, 30))), pl.col("group") == "g1"
    frame = frame.hstack(noise).with_columns(club=member + random.normal(0, 0.5, 1_500))
    frame = frame.with_columns(repaid=pl.col("repaid") * (pl.col("club") > 0))
    found = search(frame, features=[*noise.columns, "club"], models=["logistic"]).result
    dropped = [each.dropped for each in found.candidates if each.dropped]
    assert dropped[0] == "club" and len(set(dropped)) == 10
    assert any("only the 10" in note for note in found.notes)


def test_a_dropped_feature_is_no_input_of_the_plan():
    frame = applicants(4_000, (0, 0))
    noise = np.random.default_rng(1).normal(0, 0.3, 4_000)
    member = pl.col("group") == "g1"
    frame = frame.with_columns(
        club=member + noise, repaid=pl.col("repaid") * (member | (noise > 0))
    )
    fields = {"features": ["club", "skill"], "models": ["logistic"]}
    candidates = search(frame, **fields).result.candidates
    (without,) = [each for each in candidates if each.dropped == "club"]
    assert without.gap < 0.05 < candidates[0].gap
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evenhand.analyses.alternatives.run.best_within", lambda *_: without)
        found = search(frame, **fields)
    assert found.plan.inputs == ["skill"]
    assert gap_of(found.plan.transform(frame.drop("club"))) < 0.05


@pytest.mark.slow
def test_the_service_gives_the_librarys_result_and_decides_one_row(embedded):
    api, frame = embedded.api, applicants(1_500)
    fields = {"max_gap": 0.1, "models": ["logistic"], "features": ["skill", "place"]}
    spec = SPEC | fields | {"kind": "alternatives", "dataset": api.upload(frame)}
    result, local = api.run(spec)["result"], search(frame, **fields)
    assert comparable(result) == comparable(local.record().result)
    assert api.download(result["tried"]).equals(local.data)
    row = frame.head(1).select("skill", "place")
    answer = expect(api.post(f"/v1/plans/{result['plan']}/transform", json=row.to_dicts()), 200)
    assert answer == local.plan.transform(row).to_dicts()


def classifier(**fields):
    usual = {"rule": "demographic_parity", "max_gap": 0.05, "models": ["logistic"]}
    return FairClassifier(["group"], **usual | fields)


def test_the_classifier_works_in_a_pipeline_under_cross_validation():
    frame = with_blanks(applicants(6_000))
    rows = pd.DataFrame(frame.select("group", *FEATURES).to_dict(as_series=False))
    steps = make_pipeline(Imputer(method="mode", sensitive=["group"]), classifier())
    scores = cross_val_score(steps, rows, frame["repaid"].to_numpy(), cv=2)
    assert scores.min() > 0.68


def test_the_classifier_predicts_the_users_classes_without_the_group():
    frame, new = applicants(6_000), applicants(10_000, seed=1)
    labels = np.where(frame["repaid"], "good", "poor")
    with pytest.raises(InvalidInput, match="`favorable`"):
        classifier().fit(frame.select("group", *FEATURES), labels)
    fitted = classifier(favorable="good").fit(frame.select("group", *FEATURES), labels)
    fitted = pickle.loads(pickle.dumps(fitted))
    good = fitted.predict(new.select(FEATURES)) == "good"
    assert gap_of(new.with_columns(adjusted_decision=good)) < 0.09
    assert (good == new["repaid"].to_numpy()).mean() > 0.7
    assert (fitted.predict_proba(new).argmax(axis=1) == ~good).all()
    assert len(fitted.predict(new.head(3).with_columns(trade=pl.lit("mining")))) == 3
    with pytest.raises(InvalidInput, match="Row 1 has a blank"):
        fitted.predict(new.head(1).with_columns(skill=None))


def test_the_classifier_fails_where_none_is_found():
    frame = applicants(2_000, (0, 8))
    with pytest.raises(Conflict, match="None was found"):
        classifier().fit(frame.select("group", "place"), frame["repaid"])


@pytest.mark.slow
def test_the_manuals_example_runs(capsys):
    exec(*examples("docs/alternatives.md", "python"), {})
    assert re.search("yes|no", capsys.readouterr().out)
