"""A repair makes no one who cannot exist."""

import numpy as np
import polars as pl
import pytest

from evenhand.methods.transport.find_limits import find_limits
from evenhand.reports import evidence as wording
from tests.repair.made_up import apply

FEATURES = ["age", "experience", "grade", "title", "role", "status"]


def people(rows, seed):
    rng = np.random.default_rng(seed)
    is_a = rng.random(rows) < 0.4
    age = np.where(is_a, rng.integers(18, 50, rows), rng.integers(22, 75, rows))
    grade = rng.binomial(4, np.where(is_a, 0.35, 0.6))
    is_married = rng.random(rows) < np.where(is_a, 0.25, 0.65)
    single = np.where(age >= 60, "retired", rng.choice(["alone", "lodger"], rows))
    return pl.DataFrame(
        {
            "group": np.where(is_a, "a", "b"),
            "age": age,
            "experience": np.rint((age - 18) * rng.random(rows) ** np.where(is_a, 0.3, 1.5)),
            "grade": 10 * grade + 10,
            "title": np.array(["aide", "clerk", "officer", "manager", "head"])[grade],
            "role": np.where(is_married, np.where(is_a, "wife", "husband"), single),
            "status": np.where(is_married, "married", rng.choice(["single", "divorced"], rows)),
        }
    )


def impossible(rows):
    titles = {10: "aide", 20: "clerk", 30: "officer", 40: "manager", 50: "head"}
    return rows.select(
        spouse=pl.col("role").is_in(["wife", "husband"]) != (pl.col("status") == "married"),
        experience=pl.col("experience") > pl.col("age") - 18,
        retired=(pl.col("role") == "retired") & (pl.col("age") < 60),
        title=pl.col("grade").replace_strict(titles, default="none") != pl.col("title"),
    )


@pytest.mark.parametrize("spec", [{}, {"strength": 0.5}, {"smoothing": 3}, {"method": "grid"}])
def test_no_repaired_row_breaks_a_rule_that_every_research_row_keeps(fit, spec):
    plan, result = fit(people(3_000, 0), features=FEATURES, **spec)
    assert not impossible(apply(plan, people(6_000, 1))).to_numpy().any()
    found = result.evidence
    assert found.implausible.after <= found.implausible.before < 0.01
    if "strength" not in spec:
        assert found.recoverability.before > 0.9 and found.recoverability.after < 0.6


def test_the_evidence_counts_the_rows_that_a_separate_repair_makes_impossible(fit, transform_job):
    plan, _ = fit(people(3_000, 0), features=FEATURES, joint=False)
    result, repaired = transform_job(plan, people(4_000, 1))
    share = impossible(repaired).to_numpy().any(axis=1).mean()
    assert share > 0.2
    assert result.evidence.implausible.after == pytest.approx(share, abs=0.01)
    assert wording.headline(result.evidence).endswith("it makes implausible rows")
    assert "of rows are implausible" in " ".join(wording.finding(result.evidence))


def test_a_row_that_came_implausible_is_not_moved_for_it(fit):
    research = people(2_000, 0).with_columns(group=pl.Series(["a", "b"] * 1_000))
    odd = people(50, 1).with_columns(experience=pl.col("age") * 1.0, status=pl.lit("divorced"))
    assert apply(fit(research, features=FEATURES)[0], odd).equals(odd)


def test_missing_values_break_no_limit_and_stay_missing(fit):
    def holed(rows):
        holes = np.random.default_rng(0).random((len(FEATURES), len(rows))) < 0.1
        return rows.with_columns(
            pl.when(pl.Series(~hole)).then(name) for name, hole in zip(FEATURES, holes, strict=True)
        )

    batch = holed(people(3_000, 1))
    repaired = apply(fit(holed(people(3_000, 0)), features=FEATURES)[0], batch)
    assert repaired.select(pl.all().is_null()).equals(batch.select(pl.all().is_null()))
    assert not impossible(repaired.drop_nulls()).to_numpy().any()


@pytest.mark.parametrize("rows", [100, 3_000])
def test_chance_and_a_thinning_tail_are_not_limits(rows):
    found = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(2, rows))
        codes = [rng.integers(0, levels, rows) * 1.0 for levels in (3, 60)]
        found += len(find_limits([x, x + y, rng.random(rows), *codes], [None] * 3 + [3, 60]))
    assert found <= 1


def test_a_total_stays_the_multiple_of_its_part(fit):
    rng = np.random.default_rng(0)
    monthly = np.r_[rng.integers(1_000, 4_000, 1_000), rng.integers(2_000, 6_000, 1_000)]
    rows = pl.DataFrame({"group": np.repeat(["a", "b"], 1_000), "x": monthly, "y": 12 * monthly})
    repaired = apply(fit(rows, features=["x", "y"])[0], rows)
    assert (repaired["x"] != rows["x"]).mean() > 0.9
    assert (repaired["y"] == 12 * repaired["x"]).all()


def payroll(rows, seed):
    rng = np.random.default_rng(seed)
    is_a = rng.random(rows) < 0.4
    works, is_married = rng.random((2, rows)) < 0.4 + 0.35 * is_a
    base = rng.normal(3_000 + 500 * is_a, 500).round(2)
    overtime = works * rng.gamma(3, 100 + 30 * is_a).round(2)
    bonus = rng.integers(1, 200 + 200 * is_a)
    return pl.DataFrame(
        {
            "group": np.where(is_a, "a", "b"),
            "pay": (base + overtime + bonus).round(2),
            "base": base,
            "overtime": overtime,
            "bonus": bonus,
            "hours": works * rng.integers(5, 30, rows),
            "status": np.where(is_married, "married", rng.choice(["single", "divorced"], rows)),
            "spouse_age": np.where(is_married, rng.integers(20, 70, rows), np.nan),
            "spouse_job": np.where(is_married, rng.choice(["clerk", "nurse"], rows), None).tolist(),
        }
    ).fill_nan(None)


WRONG_SUM = (pl.col("pay") - pl.sum_horizontal("base", "overtime", "bonus")).abs() > 0.005
IS_MARRIED = pl.col("status") == "married"


@pytest.mark.parametrize(
    ("features", "is_broken"),
    [
        (["pay", "base", "overtime", "bonus"], WRONG_SUM),
        (["hours", "overtime"], (pl.col("hours") == 0) != (pl.col("overtime") == 0)),
        (["status", "spouse_age"], pl.col("spouse_age").is_null() == IS_MARRIED),
        (["status", "spouse_job"], pl.col("spouse_job").is_null() == IS_MARRIED),
    ],
)
def test_sums_zeros_and_blanks_are_kept_or_else_counted(fit, transform_job, features, is_broken):
    research, batch = payroll(1_500, 0), payroll(2_000, 1)
    plan, _ = fit(research, features=features)
    result, repaired = transform_job(type(plan).model_validate_json(plan.model_dump_json()), batch)
    assert repaired.select(is_broken).mean().item() < 0.005
    assert result.evidence.implausible.after < 0.01
    # Blanks stay, and so does what they reveal.
    assert (result.evidence.recoverability.after < 0.57) == ("status" not in features)

    result, repaired = transform_job(fit(research, features=features, joint=False)[0], batch)
    share = repaired.select(is_broken).mean().item()
    assert share > 0.05
    assert result.evidence.implausible.after == pytest.approx(share, abs=0.02)
