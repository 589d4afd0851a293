import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from evenhand.errors import InvalidInput
from evenhand.plans.postprocess import PostprocessPlan
from evenhand.samples import hiring
from evenhand.tables import Table
from tests.minimax.specs import HIRING, SCORED, applied

DATA = hiring(1_200)
LATER = hiring(200, seed=1).drop("hired", "shortlisted")
ADDED = ["adjusted_score", "adjusted_decision"]


@pytest.mark.parametrize(
    "spec",
    [
        {**HIRING, "rule": "equalized_odds"},
        {**HIRING, "features": ["degree", "department"], "method": "instantaneous"},
        {**SCORED, "method": "reject_option"},
    ],
)
def test_with_an_id_a_row_gets_the_same_result_alone_and_in_any_batch(fit, spec):
    _, plan = fit(DATA, **spec, id_column="id")
    together = applied(plan, LATER)
    assert together.columns == [*LATER.columns, *ADDED]
    assert together.drop(ADDED).equals(LATER)
    assert applied(plan, LATER.reverse(), seed=7).reverse().equals(together)
    alone = pl.concat(applied(plan, LATER.slice(row, 1), seed=row) for row in range(80))
    assert alone.equals(together.head(80))
    as_text = applied(plan, LATER.cast(pl.String))
    assert as_text.select(ADDED).equals(together.select(ADDED))


def test_ties_at_a_threshold_are_split_by_draws(fit):
    data = hiring(20_000)
    _, plan = fit(data, **{**HIRING, "features": ["degree"], "rule": "base_rate"})
    decided = applied(plan, data)
    rates = decided.group_by("sex").agg(
        pl.col("adjusted_decision").mean(), (pl.col("hired") == "yes").mean()
    )
    assert rates["adjusted_decision"].to_numpy() == pytest.approx(
        rates["hired"].to_numpy(), abs=0.01
    )
    assert not applied(plan, data, seed=1).equals(decided)


def test_an_unseen_group_or_category_is_never_a_no(fit):
    _, plan = fit(DATA, **HIRING)
    for column in ("sex", "degree"):
        batch = LATER.head(3).with_columns(LATER[column].head(3).scatter(1, "new"))
        with pytest.raises(InvalidInput, match=r"'new' \(1 row\)"):
            applied(plan, batch)
        assert plan.transform(Table(batch), seed=0, on_unknown="keep").rows_kept == 1
        kept = applied(plan, batch, on_unknown="keep").select(ADDED)
        assert kept.row(1) == (None, None)
        assert kept[[0, 2]].equals(applied(plan, LATER.head(3)).select(ADDED)[[0, 2]])


def test_a_missing_input_gives_no_decision_and_a_far_one_is_counted(fit):
    _, plan = fit(DATA, **HIRING)
    batch = LATER.head(3).with_columns(test_score=pl.Series([None, 500.0, 600.0]))
    done = plan.transform(Table(batch), seed=0, on_unknown="fail")
    assert (done.rows_kept, done.out_of_range) == (1, 2)
    assert done.columns[1].to_list() == [None, True, True]


def test_a_score_that_overflows_is_refused(fit):
    data = DATA.with_columns(pl.col("test_score") / 1e6)
    with pytest.raises(InvalidInput, match="Row 1 has a value too large"):
        applied(fit(data, **HIRING)[1], LATER.head(1).with_columns(test_score=1e308))


def test_an_empty_batch_gets_the_two_columns(fit):
    decided = applied(fit(DATA, **HIRING, id_column="id")[1], LATER.head(0))
    assert decided.select(ADDED).dtypes == [pl.Float64, pl.Boolean]


def test_shared_coefficients_and_one_threshold_need_no_group(fit):
    result, plan = fit(DATA, **{**HIRING, "rule": "single"}, coefficients="shared")
    assert (plan.inputs, plan.notes) == (HIRING["features"], [])
    decided = applied(plan, LATER.drop("sex"))
    threshold = result.groups[0].thresholds[0].score
    assert np.array_equal(decided["adjusted_decision"], decided["adjusted_score"] > threshold)
    _, needy = fit(DATA, **HIRING, coefficients="shared")
    assert "sex" in needy.inputs
    assert "decision time" in needy.notes[0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda plan: plan["scorers"].append(plan["scorers"][0]), "one entry for each group"),
        (lambda plan: plan["deciders"].clear(), "one entry for each group"),
        (lambda plan: plan.update(partition=None), "one entry for each group"),
        (lambda plan: plan["scorers"][0]["terms"].pop(), "a slope for each number"),
        (lambda plan: plan["scorers"][0]["terms"][2].pop(), "a slope for each number"),
        (lambda plan: plan["ranges"].pop(), "`ranges`"),
        (lambda plan: plan["deciders"][0].update(outright=0.5), "more than 1"),
        (lambda plan: plan["deciders"][0]["thresholds"][0].update(tie_chance=2), "tie_chance"),
        (lambda plan: plan["scorers"][0].update(intercept=float("nan")), "finite"),
    ],
)
def test_a_damaged_plan_is_refused(fit, damage, message):
    document = fit(DATA.head(200), **HIRING, folds=2)[1].model_dump()
    damage(document)
    with pytest.raises(ValidationError, match=message):
        PostprocessPlan.model_validate(document)
