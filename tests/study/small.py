"""A small study of the made-up applicants."""

import numpy as np
import polars as pl

from evenhand.analyses.kind import Task, run_locally
from evenhand.analyses.missingness_study import KIND
from evenhand.analyses.missingness_study.repetition import Repetition
from evenhand.analyses.missingness_study.sample import read_sample
from evenhand.samples import hiring
from evenhand.tables import Table

APPLICANTS = hiring(300)
SPEC = {
    **KIND.example,
    "columns": ["experience", "department"],
    "treatments": ["listwise", "mode"],
    "repetitions": 2,
}
EVERYTHING = {
    "treatments": ["listwise", "mode", "mean", "regression", "knn", "multiple"],
    "models": ["logistic", "forest", "boosting", "svm"],
    "imputations": 2,
    "folds": 3,
    "forest": {"trees": 20},
    "boosting": {"stumps": 20, "shrinkages": [0.1, 0.5]},
    "svm": {"class_weights": [1]},
}


def study(outputs, frame=APPLICANTS, **options):
    """The result, and the table of its runs."""
    result = run_locally(KIND, SPEC | options, Table(frame), outputs)
    return result, outputs.datasets[result.runs].table.frame()


def task_of(outputs, frame=APPLICANTS, **options):
    table = Table(frame)
    spec = KIND.parse({**SPEC, "dataset": "local", **options}).checked(table.profile)
    return Task(spec, table, outputs)


def first_repetition(task):
    return Repetition(task, read_sample(task), 0)


def replacing(rows, columns, frame=APPLICANTS):
    """The frame with other applicants' values in those cells."""
    inside = pl.Series(np.isin(np.arange(frame.height), rows))
    others = hiring(frame.height, seed=1).with_columns(pl.col("experience", "test_score") * 3)
    return frame.with_columns(others[name].zip_with(inside, frame[name]) for name in columns)


def biased(rows=6_000):
    """A feature stands in for the group, and the outcome favours the reference."""
    rng = np.random.default_rng(0)
    male, (skill, proxy, luck) = rng.random(rows) < 0.5, rng.normal(size=(3, rows))
    frame = pl.DataFrame(
        {
            "sex": np.where(male, "male", "female"),
            "skill": skill,
            "proxy": proxy + 2 * male,
            "hired": np.where(1.5 * skill + 1.5 * male + luck > 0.75, "yes", "no"),
        }
    )
    return frame, {"features": ["skill", "proxy"], "columns": ["proxy"], "mechanisms": ["mcar"]}


def warm_up(spec):
    """A short study that loads every compiled kernel, with units enough to reach each slot."""
    brief = {"forest": {"trees": 10}, "svm": {"exact_rows": 500, "class_weights": [1]}}
    return spec | brief | {"repetitions": 2, "mechanisms": ["mar"]}
