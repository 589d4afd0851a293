"""Drift against a baseline or a plan."""

import polars as pl
import pytest

from evenhand.client import Client, load_plan
from evenhand.errors import InvalidInput
from evenhand.files.parquet import save_frames
from evenhand.ids import new_id
from evenhand.store.datasets import add_dataset, arriving_dataset
from evenhand.tables import Notation
from tests.monitors.watching import SPEC, decisions
from tests.support.deployment import KEY, expect, problem


@pytest.fixture
def drifting(watch, service, caller, tmp_path, clock):
    rows = decisions([1] * 20, seed=9).with_row_index("serial")
    table, dataset = save_frames([rows], tmp_path / "rows.parquet", Notation()), new_id("data")
    with (
        arriving_dataset(
            service.storage, dataset, table, workspace=caller.workspace, name=""
        ) as new,
        service.database.write() as session,
    ):
        add_dataset(session, new)
    return lambda **fields: watch(baseline=dataset, **fields)


def during(rows, first, last, change):
    day = pl.int_range(pl.len()) // 400
    name = change.meta.output_name()
    return rows.with_columns(pl.when(day.is_between(first, last)).then(change).otherwise(name))


@pytest.mark.parametrize(
    ("change", "column"),
    [
        (pl.col("income") + 8, "income"),
        (pl.col("income") + pl.when(sex="F").then(9).otherwise(-6), "income"),
        (pl.lit(None, pl.Float64).alias("income"), "income"),
        (pl.col("race").replace("C", "D"), "race"),
        (pl.col("sex").replace("F", "X"), "sex"),
    ],
    ids=["a shift", "shifts that cancel", "blanks", "a new category", "the groups' shares"],
)
def test_drift_opens_an_alert_that_resolves_when_it_ends(drifting, change, column):
    monitor = drifting()
    assert monitor.now.spec.features == ["race", "income", "shortlisted"]
    monitor.send(during(decisions([1] * 28), 6, 9, change))
    [alert] = monitor.now.alerts
    assert (alert.type, alert.columns, alert.period) == (
        "drift",
        [column],
        monitor.series[6].period,
    )
    assert alert.resolved > monitor.series[10].period


def test_drift_is_the_same_when_groups_and_features_come_late(drifting):
    rows, whole, late = (
        during(decisions([1] * 9), 6, 9, pl.col("income") + 8),
        drifting(),
        drifting(),
    )
    whole.send(rows)
    late.send(rows.drop("sex", "income"))
    assert (
        "Drift is not watched in 'income' and 'sex', which no row has had."
        in late.now.findings.notes
    )
    late.send(rows.select("id", "income"))
    assert [alert.columns for alert in late.now.alerts] == [["income"]]
    late.send(rows.select("id", "sex"))
    assert late.everything() == whole.everything()


def test_rows_without_the_features_do_not_look_well(drifting):
    monitor = drifting(features=["income"])
    receipt = monitor.send(decisions([1] * 9).drop("income"))
    assert "'income'" in receipt.notes[0]
    assert (monitor.now.status, monitor.now.findings.blind[0][:9]) == ("unknown", "For drift")


def test_a_transform_feeds_a_monitor_whose_drift_is_of_the_plans_inputs(embedded, tmp_path):
    def unequal(seed, days):
        gap = pl.when(sex="F").then(-15).otherwise(0)
        return (
            decisions([1] * days, seed=seed)
            .with_columns(pl.col("income") + gap)
            .drop("shortlisted")
        )

    api, fit = embedded.api, {"kind": "repair", "name": "fed", "sensitive": ["sex"]}
    api.run(fit | {"dataset": api.upload(unequal(0, 5)), "features": ["income"]})
    spec = SPEC | {
        "name": "fed",
        "plan": "fed",
        "prediction": {"column": "income", "favorable_above": 44},
    }
    assert expect(api.post("/v1/monitors", json=spec), 201)["spec"]["plan"].startswith("plan_")

    def transform(body, monitor="fed"):
        return api.post("/v1/plans/fed/transform", content=body, params={"monitor": monitor})

    def alerts():
        return expect(api.get("/v1/monitors/fed", params={"wait": 120}), 200)["alerts"]

    rows = unequal(1, 5)
    transform(rows.head(1_000).write_csv()).raise_for_status()
    with Client(embedded.server.url, KEY) as client:
        client.plan("fed").transform(rows.tail(1_000), monitor="fed")
        client.plan("fed").export(tmp_path / "plan.json")
    with pytest.raises(InvalidInput, match="no server"):
        load_plan(tmp_path / "plan.json").transform(rows, monitor="fed")
    # Unrepaired decisions would fail the check, and repaired features would be drift.
    assert (alerts(), api.get("/v1/monitors/fed").json()["rows"]) == ([], 2_000)
    assert "no time" in problem(transform(unequal(2, 1).drop("decided").write_csv()), 422)
    assert "no monitor" in problem(transform(rows.write_csv(), "other"), 404)
    transform(rows.with_columns(pl.col("income") + 10).write_csv()).raise_for_status()
    assert [(alert["type"], alert["columns"]) for alert in alerts()] == [("drift", ["income"])]
    expect(api.delete("/v1/monitors/fed"), 204)
