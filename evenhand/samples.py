"""Made-up data for the demo, the examples and the tests. Nobody in it is real."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl


def hiring(rows: int = 2_000, *, seed: int = 0) -> pl.DataFrame:
    """Applicants whose experience, hours and department depend on sex, and a biased screen.

    `hired` is the outcome, `shortlisted` a model's decision and `score` its probability.
    `salary` has real holes, more of them for women.
    """
    random = np.random.default_rng(seed)
    male = random.random(rows) < 0.58
    degree = random.random(rows) < 0.45
    race = random.choice(["White", "Black", "Hispanic", "Asian"], rows, p=[0.55, 0.18, 0.17, 0.1])
    age = np.clip(np.rint(20 + random.gamma(4, 4.5, rows)), 18, 70)
    experience = np.rint((age - 18) * random.beta(3 + 3 * male, 3, rows))
    hours = np.where(random.random(rows) < 0.4, 40, np.rint(random.normal(35 + 8 * male, 7)))
    test_score = np.round(random.normal(62 + 8 * degree + 4 * male, 11), 1)
    leaning = random.normal(0.8 * male, 1)
    department = np.array(["support", "sales", "engineering"])[np.digitize(leaning, [0, 0.9])]
    merit = 0.07 * (test_score - 68) + 0.07 * (experience - 11) + 0.03 * (hours - 40) + 0.5 * degree
    screen = merit + 0.3 * male - 0.45 * (race == "Black") - 0.6 + random.normal(0, 0.5, rows)
    salary = np.round(np.exp(random.normal(10.5 + 0.02 * experience + 0.25 * degree, 0.2)), -2)
    salary[random.random(rows) < np.where(male, 0.05, 0.15)] = np.nan
    return pl.DataFrame(
        {
            "id": pl.int_range(seed * rows, (seed + 1) * rows, eager=True)
            .cast(pl.String)
            .str.zfill(6),
            "sex": np.where(male, "male", "female"),
            "race": race,
            "age": age.astype(np.int64),
            "degree": np.where(degree, "yes", "no"),
            "department": department,
            "experience": experience.astype(np.int64),
            "hours": hours.astype(np.int64),
            "test_score": test_score,
            "salary": pl.Series(salary, nan_to_null=True).cast(pl.Int64),
            "year": random.integers(2021, 2026, rows),
            "score": np.round(1 / (1 + np.exp(-screen)), 3),
            "shortlisted": np.where(screen > 0, "yes", "no"),
            "hired": np.where(merit - 0.5 + random.logistic(0, 0.7, rows) > 0, "yes", "no"),
        }
    )


def lending(rows: int = 12_000, *, seed: int = 0) -> pl.DataFrame:
    """Loan applicants, and a model that holds their district against them.

    `district` goes with race and says nothing of `repaid`, which is known for everyone.
    """
    random = np.random.default_rng(seed)
    black = random.random(rows) < 0.3
    credit_score = np.rint(random.normal(690 - 8 * black, 55))
    debt_ratio = np.round(random.beta(5, 9, rows), 2)
    income = np.round(np.exp(random.normal(11 - 0.06 * black, 0.4)), -2)
    south = random.random(rows) < np.where(black, 0.75, 0.2)
    merit = 0.022 * (credit_score - 690) - 6 * (debt_ratio - 0.36) + np.log(income) - 11
    model = merit - 1.2 * south + 0.9
    return pl.DataFrame(
        {
            "race": np.where(black, "Black", "White"),
            "credit_score": credit_score.astype(np.int64),
            "debt_ratio": debt_ratio,
            "income": income.astype(np.int64),
            "district": np.where(south, "south", "north"),
            "score": np.round(1 / (1 + np.exp(-model)), 3),
            "approved": np.where(model > 0, "yes", "no"),
            "repaid": np.where(merit + random.logistic(0.6, 0.7, rows) > 0, "yes", "no"),
        }
    )


def payroll(rows: int = 1_500, *, seed: int = 0) -> pl.DataFrame:
    """Employees. Women are in lower grades, and are paid 3% less within a grade."""
    random = np.random.default_rng(seed)
    female = random.random(rows) < 0.45
    tenure = np.rint(random.gamma(2, 3.5, rows))
    grade = np.clip(np.rint(random.normal(2.2 + 0.1 * tenure - 0.5 * female, 1)), 1, 6)
    office = random.choice(["Leeds", "London"], rows)
    log_pay = 10.2 + 0.16 * grade + 0.008 * tenure + 0.12 * (office == "London") - 0.03 * female
    return pl.DataFrame(
        {
            "sex": np.where(female, "female", "male"),
            "grade": grade.astype(np.int64),
            "tenure": tenure.astype(np.int64),
            "office": office,
            "pay": np.round(np.exp(random.normal(log_pay, 0.07)), -2).astype(np.int64),
        }
    )


def demand(periods: int = 24, *, seed: int = 0) -> pl.DataFrame:
    """Monthly visits to clinics in two regions. The rural clinics often fail to report."""
    random = np.random.default_rng(seed)
    month = np.arange(1, periods + 1)
    trend = 100 + 40 * (1 - 0.9**month)
    clinics = [("urban", 6, 1.0)] * 4 + [("rural", -6, 0.6)] * 2
    return pl.concat(
        pl.DataFrame(
            {
                "region": region,
                "clinic": f"{region}-{number}",
                "month": month,
                "visits": np.round(trend + offset + random.normal(0, 2, periods), 1),
            }
        ).filter(random.random(periods) < reporting)
        for number, (region, offset, reporting) in enumerate(clinics, 1)
    )


def screening(rows: int = 18_000, *, seed: int = 0) -> pl.DataFrame:
    """A model's decisions over the 90 days up to today. For the last 25 it has done women harm.

    `hired` is the outcome, which is known after a week or two.
    """
    random = np.random.default_rng(seed)
    days_ago = 89 - np.arange(rows) * 90 // rows
    female = random.random(rows) < 0.45
    merit = random.normal(0, 1, rows)
    screen = merit + random.normal(-0.25, 0.6, rows) - 0.6 * (female & (days_ago < 25))
    hired = np.where(merit + random.normal(-0.5, 0.6, rows) > 0, "yes", "no")
    is_pending = days_ago < random.integers(7, 15, rows)
    return pl.DataFrame(
        {
            "id": np.arange(seed * rows, (seed + 1) * rows),
            "decided": np.datetime64(datetime.now(UTC).date()) - days_ago,
            "sex": np.where(female, "female", "male"),
            "score": np.round(1 / (1 + np.exp(-screen)), 3),
            "shortlisted": np.where(screen > 0, "yes", "no"),
            "hired": pl.Series(hired).set(pl.Series(is_pending), None),
        }
    )


SCREENING_MONITOR: dict[str, Any] = {
    "name": "screening",
    "sensitive": ["sex"],
    "id_column": "id",
    "time_column": "decided",
    "period": "day",
    "prediction": {"column": "shortlisted", "favorable": "yes"},
    "outcome": {"column": "hired", "favorable": "yes"},
    "checks": [
        {"metric": "disparate_impact", "min": 0.8},
        {"metric": "equal_opportunity", "max": 0.1},
    ],
}

SAMPLES: dict[str, Callable[[], pl.DataFrame]] = {
    "hiring": hiring,
    "demand": demand,
    "screening": screening,
}
