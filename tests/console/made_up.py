"""Files named as an employer or a lender might name them."""

import numpy as np
import polars as pl


def staff(rows=600):
    random = np.random.default_rng(0)
    woman, level = random.random(rows) < 0.5, random.integers(1, 5, rows)
    return pl.DataFrame(
        {
            "Employee No": np.arange(rows),
            "Full Name": [f"Person {number}" for number in range(rows)],
            "Gender": np.where(woman, "F", "M"),
            "EEO Category": random.choice(["White", "Black", "Asian"], rows),
            "Hire Date": np.datetime64("2015-01-01") + random.integers(0, 3_000, rows),
            "Pay Grade": level,
            "Department": random.choice(["Sales", "Finance"], rows),
            "TenureYears": random.integers(0, 20, rows),
            "Office Snack": random.choice(["nuts", "fruit"], rows),
            "Previous Salary": random.integers(30, 60, rows) * 1_000,
            "Base Salary": np.round(
                np.exp(10.5 + 0.2 * level - 0.1 * woman + random.normal(0, 0.05, rows))
            ),
            "Promoted": np.where(random.random(rows) < 0.3, "Yes", "No"),
        }
    )


def loans(rows=800):
    random = np.random.default_rng(0)
    woman, credit = random.random(rows) < 0.5, random.integers(500, 850, rows)
    old, new = (credit / 900 + random.normal(0, 0.03, rows) - bias * woman for bias in (0.15, 0))
    return pl.DataFrame(
        {
            "application_id": np.arange(rows),
            "decision_date": np.datetime64("2025-01-01") + np.arange(rows) // 20,
            "applicant_sex": np.where(woman, "Female", "Male"),
            "credit_score": credit,
            "income": pl.Series(random.integers(20, 150, rows)).scatter(range(0, rows, 9), None),
            "prior_default": random.integers(0, 2, rows),
            "apr": np.round(20 - credit / 60 + woman, 2),
            "score_v1": np.round(old, 3),
            "score_v2": np.round(new, 3),
            "approved": np.where(old > 0.7, "Y", "N"),
            "defaulted": (random.random(rows) > (credit - 400) / 450).astype(int),
        }
    )


def funnel(rows=400):
    merit = np.random.default_rng(0).random(rows)
    stages = {"Offered": 0.8, "Passed Screen": 0.3, "Interviewed": 0.6}
    passed = {name: np.where(merit > bar, "yes", "no") for name, bar in stages.items()}
    return pl.DataFrame({"Sex": ["F", "M"] * (rows // 2), "Interview Score": merit, **passed})


def counts():
    return pl.DataFrame(
        {"sex": ["f", "f", "m", "m"], "hired": ["yes", "no"] * 2, "n": [100, 400, 300, 200]}
    )
