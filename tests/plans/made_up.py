"""Small data in several notations, plans of every type on it, and each way to apply one."""

import csv
import io
import json
import tempfile
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import evenhand
from evenhand.client.transformer import Options
from evenhand.files.options import ReadOptions
from evenhand.plans.apply import apply_to_body

HIRED = {"column": "hired", "favorable": "yes"}
FEATURES = ["pay", "years", "team", "start"]
SPECS = {
    "repair": {"kind": "repair", "features": FEATURES},
    "subgroup": {
        "kind": "postprocess",
        "features": FEATURES,
        "outcome": HIRED,
        "folds": 2,
        "rule": "demographic_parity",
    },
    "thresholds": {
        "kind": "postprocess",
        "method": "thresholds",
        "rule": "equal_opportunity",
        "score": {"column": "pay", "favorable": "high"},
        "outcome": HIRED,
        "folds": 2,
    },
    "mean": {"kind": "impute", "method": "mean", "features": FEATURES},
    "regression": {"kind": "impute", "method": "regression", "features": FEATURES},
    "knn": {"kind": "impute", "method": "knn", "features": FEATURES},
}
# A blind plan reads no group, so tests of groups leave it out.
EVERY_TYPE = SPECS | {
    "alternatives": {
        "kind": "alternatives",
        "features": FEATURES,
        "outcome": HIRED,
        "rule": "demographic_parity",
        "models": ["logistic"],
        "max_gap": 0.5,
    }
}


def people(rows=400, *, seed=0):
    random = np.random.default_rng(seed)
    male = random.random(rows) < 0.5
    pay = np.round(random.normal(30 + 8 * male, 5), 2)
    days = random.integers(0, 700, rows) + 100 * male
    return pl.DataFrame(
        {
            "id": [f"p{seed}-{row}" for row in range(rows)],
            "sex": np.where(male, "M", "F"),
            "pay": pay,
            "years": random.poisson(5 + 3 * male),
            "team": random.choice(["sales", "support", "design"], rows),
            "start": [date(2023, 1, 1) + timedelta(int(day)) for day in days],
            "hired": np.where(pay + random.normal(0, 4, rows) > 34, "yes", "no"),
        }
    )


def _german(rows):
    return rows.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y"), {}


def _thousands(rows):
    pay = [f"{100 * pay:,.2f}" for pay in rows["pay"]]
    return rows.with_columns(pay=pl.Series(pay)).write_csv(date_format="%m/%d/%Y"), {}


def _marked(rows):
    pay = pl.when(pl.int_range(pl.len()) % 10 > 0).then("pay").otherwise(-999)
    return rows.with_columns(pay=pay).write_csv(), {"missing": ["-999"]}


NOTATIONS = {
    "plain": lambda rows: (rows.write_csv(), {}),
    "german": _german,
    "thousands": _thousands,
    "marked": _marked,
    "dollars": lambda rows: (rows.with_columns(pay=pl.format("${}", "pay")).write_csv(), {}),
}


def run(spec, text, **reading):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rows.csv")).write_text(text)
        return evenhand.run(spec, path, **reading)


@cache
def fitted(name, notation="plain"):
    text, reading = NOTATIONS[notation](people())
    return run({**EVERY_TYPE[name], "sensitive": ["sex"], "id_column": "id"}, text, **reading).plan


def as_text(rows, separator=","):
    written = io.StringIO()
    writer = csv.DictWriter(written, list(rows[0]), delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return written.getvalue()


def _by_body(plan, body, reading):
    options = ReadOptions(**reading)
    return apply_to_body(plan.plan, body, None, options, seed=0, on_unknown="keep")[0]


def _delimited(separator):
    def way(plan, rows, **reading):
        answer = _by_body(plan, as_text(rows, separator).encode(), reading)
        return list(csv.DictReader(io.StringIO(answer.decode()), delimiter=separator))

    return way


def _json(plan, rows, **reading):
    return json.loads(_by_body(plan, json.dumps(rows).encode(), reading))


def _frame(plan, rows, **reading):
    frame = pl.DataFrame(rows, dict.fromkeys(rows[0], pl.String))
    return plan.transform(frame, on_unknown="keep", **reading).to_dicts()


def _job(plan, rows, **reading):
    job = run({"kind": "transform", "plan": plan, "on_unknown": "keep"}, as_text(rows), **reading)
    with tempfile.TemporaryDirectory() as folder:
        job.save_data(path := Path(folder, "new.csv"))
        return list(csv.DictReader(io.StringIO(path.read_text())))


def _pieces(plan, rows, **reading):
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "rows.csv")).write_text(as_text(rows))
        plan._in_pieces(source, new := Path(folder, "new.parquet"), Options("keep", 0, reading))
        return pl.read_parquet(new).to_dicts()


WAYS = {
    "commas": _delimited(","),
    "semicolons": _delimited(";"),
    "tabs": _delimited("\t"),
    "json": _json,
    "frame": _frame,
    "job": _job,
    "pieces": _pieces,
}
"""Each takes a plan and rows of text, and gives the new rows."""


def row(id="a", sex="F", pay="30", years="4", team="sales", start="2023-05-20"):
    return {"id": id, "sex": sex, "pay": pay, "years": years, "team": team, "start": start}


def number(cell):
    """Of a cell that a plan wrote, with either decimal mark."""
    return float(str(cell).replace(",", "."))
