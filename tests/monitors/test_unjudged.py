"""Nothing that a monitor cannot judge, or has not judged, looks well."""

from datetime import timedelta

import polars as pl
import pytest
from sqlalchemy import update

import evenhand
from evenhand.errors import ComputationFailed
from evenhand.jobs.monitor_upkeep import wake_monitors
from evenhand.reports.monitor import tone
from evenhand.store.tables import JobRow
from tests.monitors.watching import IMPACT, OPPORTUNITY, TODAY, decisions

pytestmark = pytest.mark.usefixtures("clock")


def test_outcomes_only_for_the_selected_cannot_look_well(watch):
    monitor = watch(checks=[OPPORTUNITY, {"metric": "predictive_parity", "max": 0.2}])
    monitor.send(decisions([1] * 9).with_columns(pl.when(shortlisted="yes").then("hired")))
    findings = monitor.now.findings
    assert (monitor.now.status, [each.status for each in findings.checks]) == (
        "unknown",
        ["inconclusive", "pass"],
    )
    assert findings.blind == ["For equal opportunity: Outcomes are known only for the selected."]
    assert {(g.completeness_selected, g.completeness_rejected) for g in findings.recent} == {(1, 0)}


def test_outcomes_that_come_sooner_for_one_group_pass_nothing(watch):
    monitor, has_come = watch(checks=[OPPORTUNITY]), pl.int_range(pl.len()) % 2 == 0
    rows = decisions([1] * 40)
    monitor.send(rows.with_columns(pl.when(has_come | (pl.col("sex") == "M")).then("hired")))
    [check] = monitor.now.findings.checks
    assert (check.status, check.estimate.high < 0.1) == ("inconclusive", True)
    assert check.reason in monitor.now.findings.notes
    assert "do not show that the limit is met" in monitor.now.headline
    monitor.send(rows)
    assert monitor.now.findings.checks[0].status == "pass"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (pl.lit("F").alias("sex"), "Fewer than two groups"),
        (pl.lit(None).alias("sex"), "Fewer than two groups"),
        (pl.lit("yes").alias("shortlisted"), "favorable in every row"),
        (pl.lit("Y").alias("shortlisted"), "disparate impact"),
    ],
)
def test_rows_that_could_not_fail_a_check_do_not_look_well(watch, change, why):
    monitor = watch()
    monitor.send(decisions([1] * 2).with_columns(change))
    assert monitor.now.status == "unknown"
    assert why in monitor.now.headline


@pytest.mark.parametrize(
    ("kept", "days", "status", "why"),
    [
        (pl.col("hired"), 50, "ok", "no decision after 2025-10-20 has an outcome"),
        (pl.col("sex"), 3, "ok", "no row after 2025-12-06 has a value for 'sex'"),
        (pl.col("sex"), 50, "unknown", "no row after 2025-10-20 has a value for 'sex'"),
    ],
)
def test_a_pass_on_old_rows_says_what_the_latest_lack(watch, kept, days, status, why):
    monitor = watch(checks=[IMPACT, OPPORTUNITY])
    is_sent = (pl.col("decided") < TODAY - timedelta(days)) | (pl.int_range(pl.len()) % 99 == 0)
    rows = decisions([1] * 64)
    monitor.send(rows.with_columns(pl.when(is_sent).then(kept)))
    assert (monitor.now.status, why in monitor.now.headline) == (status, True)
    assert tone(monitor.now) == "inconclusive"
    monitor.send(rows)
    assert tone(monitor.now) == "clear"
    assert monitor.now.headline.endswith("all 2 checks pass over 64 days up to 2025-12-09.")


@pytest.mark.parametrize(
    ("column", "group", "status"), [("sex", "F", "unknown"), ("race", "A", "ok")]
)
def test_a_group_that_leaves_the_feed_is_missed(watch, column, group, status):
    monitor, is_late = watch(sensitive=[column]), pl.col("decided") >= TODAY - timedelta(20)
    monitor.send(decisions([1] * 64).remove(is_late, pl.col(column) == group))
    assert (monitor.now.status, tone(monitor.now)) == (status, "inconclusive")
    assert f"A group of {column!r} has next to no rows after 2025-11-19" in monitor.now.headline


@pytest.mark.parametrize(
    ("column", "whose", "why"),
    [
        ("shortlisted", pl.col("sex") == "F", "has next to no decisions after 2025-12-06"),
        ("hired", pl.col("sex") == "F", "has next to no outcomes after 2025-12-06"),
        ("hired", pl.col("hired") == "yes", "after 2025-12-06 has a favorable outcome"),
    ],
)
def test_a_part_of_the_feed_that_stops_is_missed(watch, column, whose, why):
    monitor, is_late = (
        watch(checks=[IMPACT, OPPORTUNITY]),
        pl.col("decided") >= TODAY - timedelta(3),
    )
    monitor.send(decisions([1] * 64).with_columns(pl.when(~(is_late & whose)).then(column)))
    assert (monitor.now.status, tone(monitor.now)) == ("ok", "inconclusive")
    assert why in monitor.now.headline and len(monitor.now.findings.uncovered) == 1


def test_outcomes_that_only_lag_are_not_uneven(watch):
    """Women apply more of late, and half of the last month's outcomes have yet to come."""
    monitor, place = watch(checks=[OPPORTUNITY]), pl.int_range(pl.len())
    is_late = pl.col("decided") >= TODAY - timedelta(30)
    rows = decisions([1] * 60).filter(is_late | (pl.col("sex") == "M") | (place % 3 == 0))
    monitor.send(rows.with_columns(pl.when(~is_late | (place % 2 == 0)).then("hired")))
    women, men = (group.completeness for group in monitor.now.findings.recent)
    assert men - women > 0.1
    assert (monitor.now.findings.notes, monitor.now.findings.checks[0].status) == ([], "pass")


def test_a_monitor_that_is_not_being_judged_does_not_look_well(watch, clock, service):
    monitor = watch()
    assert monitor.now.status == "unknown"
    monitor.send(decisions([1] * 9), judged=False)
    assert (monitor.now.status, monitor.now.judged) == ("unknown", False)
    assert monitor.judge().status == "ok"
    monitor.send(decisions([1], seed=1), judged=False)
    assert "not judged yet" in monitor.now.headline
    clock.now += 61
    wake_monitors(service.settings, service.database)
    assert (monitor.now.status, "overdue" in monitor.now.headline) == ("unknown", True)
    assert monitor.judge().status == "ok"
    error = evenhand.resources.Problem(
        **ComputationFailed("No memory.").problem()
    ).model_dump_json()
    with service.database.write() as session:
        session.execute(
            update(JobRow).filter_by(subject=monitor.id).values(status="failed", error=error)
        )
    assert (monitor.now.status, "failed: No memory." in monitor.now.headline) == ("unknown", True)
