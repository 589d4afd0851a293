"""Made-up applicants whose holes are missing at random, and audits of their completed copies."""

import numpy as np
import polars as pl
from scipy.special import expit

import evenhand

SENSITIVE = [{"column": "sex", "reference": "m"}]
HIRED = {"column": "hired", "favorable": 1}
CHOSEN = {"column": "chosen", "favorable": 1}


def applicants(rows, seed, *, bias=0.6):
    """A test score and the group shape the rest. The decision tells less about women."""
    rng = np.random.default_rng(seed)
    woman, test = rng.random(rows) < 0.4, rng.normal(size=rows)
    chosen = rng.random(rows) < expit(test)
    hired = rng.random(rows) < expit(test - bias * woman + (1 - bias * woman) * chosen)
    return pl.DataFrame(
        {
            "sex": np.where(woman, "f", "m"),
            "test": test.round(3),
            "chosen": chosen.astype(int),
            "hired": hired.astype(int),
            "rating": (test - bias * woman + rng.normal(size=rows)).round(3),
            "grade": np.array(["a", "b", "c"])[np.digitize(test + rng.normal(size=rows), [-1, 1])],
        }
    )


def holed(frame, column, seed):
    """About 40% of the rows lose the column: women with high scores most of all."""
    risk = expit(-0.6 + (frame["sex"] == "f").to_numpy() * (0.6 + frame["test"].to_numpy()))
    lost = np.random.default_rng([seed, 1]).random(frame.height) < risk
    return frame.with_columns(pl.when(~pl.Series(lost)).then(pl.col(column)).alias(column))


def copies(frame, features=("test", "chosen"), **fields):
    fields = {"sensitive": SENSITIVE, "outcome": HIRED, "method": "multiple"} | fields
    return evenhand.impute(frame, features=list(features), **fields)


def audit(data, **fields):
    return evenhand.audit(data, **{"sensitive": SENSITIVE, "outcome": HIRED} | fields).result


def women(result):
    return result.attributes[0].groups[0]
