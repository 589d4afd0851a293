"""Figures that others have published, reproduced through HTTP."""

import polars as pl
import pytest
from pytest import approx

from tests.audit.running import HIRED, decisions
from tests.support.deployment import problem


def first_attribute(api, data, **spec):
    job = api.run({"kind": "audit", "dataset": api.upload(data), **spec})
    return {group["group"][0]: group for group in job["result"]["attributes"][0]["groups"]}


def rounded(group, metric):
    return round(group["metrics"][metric]["value"], 4)


def test_propublicas_error_rates(api, public_data):
    groups = first_attribute(
        api,
        public_data / "data/compas.csv",
        sensitive=[{"column": "race", "reference": "Caucasian"}, "sex"],
        outcome={"column": "two_year_recid", "favorable": 0},
        prediction={"column": "score_text", "favorable": "Low", "unfavorable": ["Medium", "High"]},
    )
    black, white = groups["African-American"], groups["Caucasian"]
    counts = [group["confusion"] for group in (black, white)]
    assert [(c["fn"], c["fn"] + c["tp"]) for c in counts] == [(805, 1795), (349, 1488)]
    assert (rounded(black, "fnr"), rounded(white, "fnr")) == (0.4485, 0.2345)
    assert (rounded(black, "fpr"), rounded(white, "fpr")) == (0.2799, 0.4772)
    assert (black["impact"]["verdict"], black["impact"]["against"]) == ("adverse", ["Caucasian"])


def test_bhattis_income_rates(embedded, public_data):
    adult = pl.read_csv(public_data / "data/adult.csv")
    adult = adult.with_columns(incomplete=pl.any_horizontal(pl.all().is_null()))
    spec = {
        "sensitive": [{"column": "race", "reference": "White", "rest": "other"}],
        "outcome": {"column": "income", "favorable": ">50K"},
    }
    everyone = first_attribute(embedded.api, adult, **spec)
    assert [rounded(everyone[name], "selection_rate") for name in ("White", "other")] == [
        0.2540,
        0.1525,
    ]
    incomplete = first_attribute(embedded.api, adult, **spec, where={"incomplete": True})
    assert sum(group["count"] for group in incomplete.values()) == 3620
    assert [rounded(incomplete[name], "selection_rate") for name in ("White", "other")] == [
        0.1399,
        0.1038,
    ]


def test_new_york_citys_example(embedded):
    frame = decisions(female=(555, 1181), male=(667, 1390))
    groups = first_attribute(
        embedded.api,
        frame.with_columns(race=pl.int_range(pl.len()) % 3),
        sensitive=["group", "race"],
        prediction=HIRED,
        preset="nyc_ll144",
    )
    assert [round(g["impact"]["ratio"]["value"], 3) for g in groups.values()] == [0.979, 1]


def test_the_eeocs_example(embedded):
    frame = decisions(black=(12, 40), white=(48, 80))
    groups = first_attribute(embedded.api, frame, sensitive=["group"], prediction=HIRED)
    impact = groups["black"]["impact"]
    assert (impact["ratio"]["value"], impact["shortfall"]) == (0.5, approx(12))
    assert (round(impact["z"], 3), round(impact["p_value"], 5)) == (-3.098, 0.00341)
    assert impact["verdict"] == "adverse"


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"prediction": {"column": "stage", "favorable": 0}}, "`unfavorable`"),
        ({"sensitive": ["id"]}, "too many to be groups"),
        ({"weight": "signed"}, "cannot be negative"),
        ({"score": {"column": "id", "favorable": "high", "probability": True}}, "from 0 to 1"),
    ],
)
def test_bad_input_is_refused_at_submit(embedded, spec, words):
    row = pl.int_range(pl.len())
    frame = decisions(a=(9, 30), b=(9, 30)).with_columns(id=row, stage=row % 3, signed=row - 1)
    base = {"kind": "audit", "sensitive": ["group"], "prediction": HIRED}
    body = {**base, "dataset": embedded.api.upload(frame), **spec}
    assert words in problem(embedded.api.post("/v1/jobs", json=body), 422)
