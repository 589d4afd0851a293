"""`fairness` and `indicator` in a stored imputer."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency, ks_2samp

import evenhand
from evenhand.errors import InvalidInput
from evenhand.estimators import Imputer
from evenhand.plans.impute import ImputePlan
from tests.missing.copies import applicants, holed

FIELDS = {"features": ["test", "rating", "grade"], "sensitive": ["sex"], "method": "regression"}


def rows(count, seed):
    frame = (
        applicants(count, seed, bias=1.5).select("sex", *FIELDS["features"]).with_row_index("id")
    )
    return frame, holed(holed(frame, "rating", seed), "grade", seed + 1)


TRAINING = rows(10_000, 0)[1]
TRUTH, LATER = rows(3_000, 5)


def fitted(data=TRAINING, **fields):
    return evenhand.impute(data, **FIELDS | fields)


def p_values(filled, batch=LATER):
    numbers, categories = (
        [filled.filter(batch[column].is_null(), sex=sex)[column] for sex in "fm"]
        for column in ("rating", "grade")
    )
    table = [[(own == grade).sum() + 1 for grade in "abc"] for own in categories]
    return ks_2samp(*numbers).pvalue, chi2_contingency(table).pvalue


@pytest.fixture(scope="module")
def job():
    return fitted(fairness=1, id_column="id")


def test_at_zero_the_fills_are_the_ordinary_ones():
    assert fitted(fairness=0).plan.transform(LATER).equals(fitted().plan.transform(LATER))


@pytest.mark.parametrize("method", ["regression", "knn"])
def test_at_one_a_later_batch_is_filled_alike_and_observed_values_stay(method):
    plain, fair = (fitted(method=method, fairness=f).plan.transform(LATER, seed=0) for f in (0, 1))
    assert max(p_values(plain)) < 0.005
    assert min(p_values(fair)) > 0.01
    assert LATER.select(pl.coalesce(name, fair[name]) for name in fair.columns).equals(fair)


def test_a_plan_from_complete_rows_learns_from_hidden_values():
    lost = pl.int_range(pl.len()) % 2 == 0
    batch = TRUTH.head(600).with_columns(
        rating=pl.when(lost).then("rating"), grade=pl.when(~lost).then("grade")
    )
    plain, fair = (fitted(rows(2_000, 1)[0], fairness=f).plan for f in (0, 1))
    assert p_values(plain.transform(batch), batch)[0] < 0.001
    assert p_values(fair.transform(batch, seed=0), batch)[0] > 0.01


def test_each_steps_error_is_the_one_that_a_later_batch_meets():
    for step in (0.5, 1):
        job = fitted(fairness=step, features=["test", "rating"])
        errors = (job.plan.transform(LATER, seed=0)["rating"] - TRUTH["rating"]).to_numpy()
        (found,) = (each.columns[1] for each in job.result.steps if each.fairness == step)
        met = np.sqrt((errors[LATER["rating"].is_null().to_numpy()] ** 2).mean())
        assert found.error == pytest.approx(met, rel=0.06)


def test_the_report_shows_every_step(job):
    costs = [step.columns[1] for step in job.result.steps]
    assert costs[0].distance > 3 * costs[0].distance_floor
    assert costs[-1].distance < 2 * costs[-1].distance_floor
    assert job.tables()["2 Steps of fairness"].height == 15
    assert "What each step of fairness costs" in job._repr_html_()


def test_an_exported_plan_fills_a_row_alike_alone_and_in_a_batch(job, tmp_path):
    job.plan.export(path := tmp_path / "plan.json")
    plan, whole = evenhand.load_plan(path), job.plan.transform(LATER)
    assert pl.concat(plan.transform(LATER[row]) for row in range(20)).equals(whole.head(20))

    fields = json.loads(path.read_text())["plan"]
    fields["transports"]["rating"] = fields["transports"]["grade"]
    with pytest.raises(ValueError, match="does not fit"):
        ImputePlan.model_validate(fields)


def test_a_row_with_no_group_keeps_its_ordinary_fill(job):
    batch = LATER.head(50).with_columns(sex=pl.lit(None, pl.String))
    assert job.plan.transform(batch).equals(fitted().plan.transform(batch))


def test_fairness_needs_groups_and_leaves_a_constant_alone():
    with pytest.raises(InvalidInput, match="needs `sensitive`"):
        fitted(fairness=1, sensitive=[])
    assert "nothing to move" in fitted(fairness=1, method="mode").result.notes[-1]


def test_the_estimator_takes_fairness_and_names_its_flags():
    fair = Imputer(**FIELDS, fairness=1).fit(TRAINING).transform(LATER)
    assert min(p_values(fair)) > 0.01
    imputer = Imputer(FIELDS["features"], method="indicator").fit(TRAINING)
    flagged = imputer.transform(LATER)
    assert flagged.columns == list(imputer.get_feature_names_out())
    assert flagged.columns[-2:] == ["rating_missing", "grade_missing"]
    assert (flagged["grade_missing"] == LATER["grade"].is_null()).all()
    assert flagged[:, :-2].equals(fitted(method="mode").plan.transform(LATER))
    with pytest.raises(InvalidInput, match="Rename it"):
        imputer.fit(TRAINING.with_columns(grade_missing=0))
    with pytest.raises(InvalidInput, match="no plan"):
        Imputer(method="multiple").fit(TRAINING)


@pytest.mark.parametrize("men_lose", ["the same", "any"])
def test_a_group_with_few_holes_is_matched_where_holes_fall_on_special_rows(men_lose):
    def lose(frame):
        at_random = (pl.col("sex") == "m") & (pl.col("id") % 4 == 0)
        low = pl.col("test") < -0.7
        lost = low if men_lose == "the same" else at_random | (low & (pl.col("sex") == "f"))
        return frame.with_columns(rating=pl.when(~lost).then("rating"))

    training, batch = lose(rows(3_000, 1)[0]), lose(TRUTH)
    training = pl.concat([training.filter(sex="m"), training.filter(sex="f").head(100)])
    assert 15 < training.filter(sex="f")["rating"].null_count() < 30
    plan = fitted(training, fairness=1, features=["test", "rating"]).plan
    fills = plan.transform(batch, seed=0).filter(batch["rating"].is_null())
    assert ks_2samp(*(fills.filter(sex=sex)["rating"] for sex in "fm")).statistic < 0.3
