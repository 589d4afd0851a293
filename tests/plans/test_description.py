"""What a plan says that it does is what it does."""

import re

import polars as pl
import pytest

import evenhand
from evenhand.plans.document import serialise
from evenhand.reports.plan import describe
from evenhand.samples import hiring


def facts(job):
    return {fact.name: fact.text for fact in describe(serialise(job.plan.plan)[0]).facts}


@pytest.mark.parametrize("favorable", ["high", "low"])
def test_the_thresholds_give_the_decisions(favorable):
    frame = hiring(1_000).drop_nulls("test_score")
    if favorable == "low":
        frame = frame.with_columns(-pl.col("test_score"))
    job = evenhand.postprocess(
        frame,
        sensitive=["sex"],
        outcome={"column": "hired", "favorable": "yes"},
        score={"column": "test_score", "favorable": favorable},
        method="thresholds",
        rule="demographic_parity",
    )
    decided = job.plan.transform(frame)
    for (sex,), rows in decided.group_by("sex"):
        stated = facts(job)[f"Threshold for {sex}"]
        side, cut = (re.search(part, stated)[0] for part in ("above|below", r"-?\d+(\.\d+)?"))
        rows = rows.filter(pl.col("test_score") != float(cut))
        assert ((rows["test_score"] > float(cut)) == (side == "above")).equals(
            rows["adjusted_decision"], check_names=False
        )


@pytest.mark.parametrize(
    ("method", "says"),
    [("knn", "nearest 5 of 20"), ("regression", "Regression"), ("indicator", "One value")],
)
def test_an_imputer_names_its_method_and_its_fills(method, says):
    frame = pl.DataFrame({"town": ["b", "b", "a", None] * 5, "pay": [None, 2.5, 2.5, 7] * 5})
    job = evenhand.impute(frame, features=["town", "pay"], method=method)
    said = facts(job)
    assert says in said["Method"]
    if method == "indicator":
        filled = job.plan.transform(frame)
        assert said["Fill for town"] == filled["town"][3]
        assert float(said["Fill for pay"]) == filled["pay"][0]
