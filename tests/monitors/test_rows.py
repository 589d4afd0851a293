"""What a monitor takes in, what it refuses, and that the order makes no difference."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from sqlalchemy import func, select

from evenhand.errors import InvalidInput, NotFound, TooLarge
from evenhand.monitors import index
from evenhand.monitors.periods import DAY
from evenhand.store.monitors import OVERDUE_SECONDS
from evenhand.store.tables import AlertRow, MonitorChunkRow, MonitorPeriodRow
from evenhand_service.actions import monitor_rows
from evenhand_service.actions import monitors as actions
from tests.monitors.watching import IMPACT, OPPORTUNITY, decisions

pytestmark = pytest.mark.usefixtures("clock")

ROW = {"id": "a", "decided": "2025-12-09", "sex": "F", "shortlisted": "yes"}


def stored(watch, table=MonitorChunkRow, what=None):
    with watch.service.database.read() as session:
        query = select(func.count() if what is None else func.sum(what)).select_from(table)
        return session.scalar(query.filter_by(monitor_id=watch.id)) or 0


def after_restart(watch):
    """Another server has an index of its own."""
    watch.service = replace(watch.service)
    return watch


def test_the_same_rows_give_the_same_series_and_alerts_however_they_come(watch):
    rows = decisions([1] * 10 + [0.3] * 6 + [1] * 60 + [0.4] * 6, per_day=300)
    fields = {
        "sensitive": ["sex", "race"],
        "checks": [IMPACT, OPPORTUNITY],
        "score": {"column": "income", "favorable": "high"},
    }
    whole = watch(**fields)
    whole.send(rows)
    impact = [alert for alert in whole.now.alerts if alert.check.metric == "disparate_impact"]
    assert [alert.resolved is None for alert in impact] == [False, True]

    def in_order():
        return rows.iter_slices(5_000)

    def backwards():
        return rows.reverse().iter_slices(7_001)

    def shuffled_and_twice():
        return [*rows.sample(fraction=1, shuffle=True, seed=1).iter_slices(9_000)] * 2

    def with_outcomes_and_groups_late():
        first = rows.drop("race").with_columns(hired=None)
        return first, rows.select("id", "hired").reverse(), rows.select("id", "race"), first

    def outcomes_first():
        return rows.select("id", "decided", "hired"), rows.drop("hired")

    def corrected():
        wrong = rows.head(9_000).with_columns(
            decided=pl.col("decided") - timedelta(200), sex=pl.lit("f"), shortlisted=pl.lit("no")
        )
        return wrong, rows

    ways = in_order, backwards, shuffled_and_twice, with_outcomes_and_groups_late
    for way in (*ways, outcomes_first, corrected):
        other = watch(**fields)
        for place, batch in enumerate(way()):
            (after_restart(other) if place == 2 else other).send(batch)
        assert other.everything() == whole.everything(), way.__name__


def test_a_batch_sent_twice_stores_nothing_more(watch):
    monitor, rows = watch(), decisions([1] * 3)
    first, before = monitor.send(rows), stored(monitor)
    again = monitor.send(rows)
    assert (first.added, again.added, again.updated, again.rows) == (1_200, 0, 0, 1_200)
    assert stored(monitor) == before


def test_rows_sent_singly_are_merged_and_still_found(watch):
    monitor, whole, rows = watch(), watch(), decisions([1, 1], per_day=20)
    other_server = replace(monitor.service)
    for place, row in enumerate(rows.drop("hired").iter_slices(1)):
        monitor.service, other_server = other_server, monitor.service
        monitor.send(row, judged=place % 9 == 0)
    monitor.judge()
    assert stored(monitor) < 16
    assert after_restart(monitor).send(rows.select("id", "hired")).updated == 40
    whole.send(rows)
    assert monitor.everything() == whole.everything()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"decided": None}, "Row 2 has no time in 'decided'"),
        ({"decided": "2025-12-10T12:06:00"}, "row 2, which is in the future"),
        ({"decided": "2999-12-31"}, "in the future"),
        ({"decided": "1970-01-01"}, "before 1971"),
        ({"decided": "03/04/2025"}, "could be either of two"),
        ({"decided": "soon"}, "not a time"),
        ({"id": " B"}, "in row 1 and again in row 2"),
        ({"id": None}, "row 2 has no id"),
        ({"shortlisted": "maybe"}, "would hold 'no', 'maybe'"),
        ({"income": "high"}, "row 2"),
    ],
)
def test_a_faulty_batch_is_refused_whole(watch, fault, message):
    monitor = watch(score={"column": "income", "favorable": "high"})
    monitor.send([ROW | {"shortlisted": "no"}])
    before = monitor.everything()
    with pytest.raises(InvalidInput, match=message):
        monitor.send([ROW | {"id": "b", "sex": "X"}, ROW | {"id": "c"} | fault])
    monitor.judge()
    assert monitor.everything() == before
    assert monitor.send([ROW | {"id": "b", "sex": "X"}]).notes[0] == "'X' is a new group in 'sex'."


def test_single_rows_notice_what_has_changed_since_the_last(watch, service, monkeypatch):
    monitor, rows = watch(), decisions([1], per_day=40)
    monitor.send(rows.head(30), judged=False)
    single = rows.tail(10).iter_slices(1)
    monitor.send(next(single), judged=False)
    with monkeypatch.context() as patch:
        patch.setattr(monitor_rows, "row_store", monitor_rows.row_store.__wrapped__)
        by_another_server = [next(single), next(single)]
        monitor.send(by_another_server[0], judged=False)
    assert monitor.send(by_another_server[0], judged=False).added == 0
    monitor.send(by_another_server[1])
    monitor.send(next(single), judged=False)
    assert monitor.due_at <= time.time() + OVERDUE_SECONDS
    for row in single:
        monitor.send(row.with_columns(hired=pl.lit("no")), judged=False)
        monitor.send(row.select("id", "hired"), judged=False)
    monitor.judge()
    (whole := watch()).send(rows)
    assert monitor.everything() == whole.everything()


def test_a_batch_with_nothing_for_the_monitor_is_refused(watch):
    with pytest.raises(InvalidInput, match="none of the monitor's columns"):
        watch().send([{"id": "a", "hierd": "yes"}])


def test_ids_taken_for_groups_are_refused(watch):
    with pytest.raises(TooLarge, match="EVENHAND_MAX_MONITOR_GROUPS"):
        watch().send(decisions([1]).with_columns(sex="id"))


def test_a_label_can_come_to_explain_more_but_not_change_sides(watch):
    monitor = watch()
    monitor.send([ROW, ROW | {"id": "b", "shortlisted": "no"}])
    label = {"column": "shortlisted", "favorable": "yes", "unfavorable": ["no", "withdrew"]}
    monitor.change(prediction=label)
    assert monitor.send([ROW | {"id": "c", "shortlisted": "withdrew"}]).added == 1
    with pytest.raises(InvalidInput, match="only come to list more values"):
        monitor.change(prediction={"column": "shortlisted", "favorable": "no"})
    with pytest.raises(InvalidInput, match="`period` cannot change"):
        monitor.change(period="week")


def test_a_new_group_is_taken_in_and_reported(watch):
    monitor = watch()
    monitor.send(decisions([1] * 5))
    receipt = monitor.send([ROW | {"sex": "X"}, ROW | {"id": "b", "sex": "Prefer not to say"}])
    assert receipt.notes == ["'X' is a new group in 'sex'."]
    assert "'X' is new in 'sex' since 2025-12-09." in monitor.now.findings.notes
    assert [each.group for each in monitor.series[-1].groups] == [["F"], ["M"], ["X"], [None]]


def test_cuts_rest_and_blanks_mean_what_they_do_in_an_audit(watch):
    monitor = watch(
        sensitive=[
            {"column": "age", "cuts": [40]},
            {"column": "sex", "reference": "M", "rest": "O"},
        ],
        prediction={"column": "score", "favorable_at_least": 5},
        outcome={"column": "hired", "favorable": "yes", "unfavorable": [None]},
    )
    monitor.send([ROW | {"age": 40, "score": 5}, ROW | {"id": "b", "age": 41, "score": 4}])
    monitor.send([{"id": "a", "hired": "yes"}])
    found = [(g.group, g.selected, g.outcomes, g.tpr) for g in monitor.series[0].groups[:3]]
    assert found == [(["<=40"], 1, 1, 1), ([">40"], 0, 1, None), (["O"], 1, 2, 1)]


@pytest.mark.parametrize("every", [30, 200], ids=["long", "short"])
@pytest.mark.parametrize("form", ["utc", "offset", "local", "fraction"])
@pytest.mark.parametrize("day", [datetime(2025, 3, 9), datetime(2025, 11, 2)])
def test_days_follow_the_time_zone_across_a_change_of_clocks(watch, day, form, every):
    zone = ZoneInfo("America/New_York")
    first = (day - timedelta(2)).replace(tzinfo=zone).astimezone(UTC)
    times = [first + timedelta(minutes=minute) for minute in range(0, 6 * 24 * 60, every)]
    write = {
        "utc": lambda time: f"{time:%Y-%m-%dT%H:%M:%SZ}",
        "offset": lambda time: time.astimezone(ZoneInfo("Europe/Berlin")).isoformat(),
        "local": lambda time: f"{time.astimezone(zone):%Y-%m-%d %H:%M:%S}",
        "fraction": lambda time: f"{time:%Y-%m-%dT%H:%M:%S}.25+00:00",
    }[form]
    monitor = watch(time_zone=zone.key)
    monitor.send([ROW | {"id": n, "decided": write(time)} for n, time in enumerate(times)])
    days = [time.astimezone(zone).date() for time in times]
    expected = {
        datetime(each.year, each.month, each.day, tzinfo=zone).isoformat(): days.count(each)
        for each in days
    }
    assert {each.period.isoformat(): each.rows for each in monitor.series} == expected


@pytest.mark.parametrize(
    ("period", "zone", "time", "start"),
    [
        ("hour", "Asia/Kolkata", "2025-12-01T04:15:00Z", "2025-12-01T09:00:00+05:30"),
        ("hour", "America/New_York", "2025-11-02T06:30:00Z", "2025-11-02T01:00:00-05:00"),
        ("day", "America/Santiago", "2025-09-07", "2025-09-07T01:00:00-03:00"),
        ("day", "America/Chicago", "2025-12-01", "2025-12-01T00:00:00-06:00"),
        ("week", "UTC", "2025-12-07T23:59:59", "2025-12-01T00:00:00+00:00"),
        ("month", "Asia/Tokyo", "2025-11-30T15:00:00Z", "2025-12-01T00:00:00+09:00"),
    ],
)
def test_a_time_falls_in_its_period(watch, period, zone, time, start):
    monitor = watch(period=period, time_zone=zone)
    monitor.send([ROW | {"decided": time}])
    assert [each.period.isoformat() for each in monitor.series] == [start]


def test_keep_days_removes_rows_and_keeps_their_counts(watch, clock):
    monitor, rows = watch(keep_days=10), decisions([1] * 10 + [0.3] * 20, per_day=100)
    # One row's time is corrected, so that its earlier record is the one that would stay longer.
    monitor.send(rows.head(1).with_columns(decided=rows["decided"].max()))
    monitor.send(rows)
    _, *before = monitor.everything()
    clock.now = monitor.due_at
    now = monitor.judge()
    assert (now.rows, now.rows_kept, monitor.everything()[1:]) == (3_000, 1_000, tuple(before))
    assert stored(monitor, what=MonitorChunkRow.rows) == 1_000 + 2
    for _ in range(2):
        with pytest.raises(InvalidInput, match="Row 2 is too old"):
            monitor.send(rows[1:])
        with pytest.raises(InvalidInput, match="has removed the rows up to 2025-11-29"):
            monitor.send(rows[1:].select("id", "hired"))
        assert monitor.send(pl.concat([rows.head(1), rows.tail(1_000)])).updated == 0
        after_restart(monitor)
    clock.now += 11 * DAY
    assert (monitor.judge().rows_kept, stored(monitor), len(monitor.series)) == (0, 0, 30)


def test_deleting_a_monitor_removes_its_rows(watch):
    monitor = watch(name="gone")
    monitor.send(decisions([0.2] * 3))
    tables = MonitorChunkRow, MonitorPeriodRow, AlertRow
    assert all(stored(monitor, table) for table in tables)
    actions.delete_monitor(monitor.service, monitor.caller, "gone")
    assert not any(stored(monitor, table) for table in tables)
    with pytest.raises(NotFound):
        monitor.send([ROW])
    assert watch(name="gone").now.rows == 0


def test_the_index_agrees_with_a_dictionary(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "IN_MEMORY_BYTES", 20_000)
    dtype = np.dtype([("key", "<u8"), ("value", "<i4")])
    random, table, expected = np.random.default_rng(0), index.RowIndex(dtype, tmp_path), {}
    keys = random.integers(0, 2**64, 20_000, np.uint64)
    # Keys that differ only in bits which decide neither their slot nor their tag.
    keys[:300] = keys[0] - keys[0] % 8 + np.arange(300, dtype=np.uint64)
    for size in (1, 2, 70, 5_000, 3, 9_000, 19_000):
        batch = np.zeros(size, dtype)
        batch["key"] = random.choice(keys, size, replace=False)
        batch["value"] = random.integers(1, 1_000, size)
        table.put(batch, table.find(batch["key"]))
        expected |= dict(batch.tolist())
        found = table.at(table.find(keys))["value"]
        assert found.tolist() == [expected.get(key, 0) for key in keys.tolist()]
    assert table.memory < table.records.nbytes + table._slots.nbytes
