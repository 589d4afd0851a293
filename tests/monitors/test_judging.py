"""When alerts open and resolve, and what receivers hear."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import evenhand
from evenhand.errors import InvalidInput
from evenhand.methods.metrics.counts import COMBINED_GAPS, RATE_OF_GAP
from evenhand.monitors import rule
from evenhand.monitors.periods import DAY, HOUR
from tests.monitors import simulation
from tests.monitors.watching import IMPACT, OPPORTUNITY, SPEC, TODAY, decisions

pytestmark = pytest.mark.usefixtures("clock")


def told(monitor):
    return [
        (each["type"].removeprefix("alert."), each["data"]["type"]) for each in monitor.events()
    ]


def test_a_periods_own_figures_are_an_audits(watch):
    rows = decisions([0.7])
    checks = [IMPACT, *({"metric": name, "max": 0.1} for name in (*RATE_OF_GAP, *COMBINED_GAPS))]
    checks = [check | {"attribute": "race"} for check in checks]
    score = {"column": "income", "favorable": "high"}
    monitor = watch(sensitive=["race"], checks=checks, score=score)
    monitor.send(rows)
    labels = {name: SPEC[name] for name in ("prediction", "outcome")}
    audit = evenhand.audit(rows, sensitive=["race"], checks=checks, score=score, **labels).result
    [period] = monitor.series
    for own, audited in zip((each.own for each in period.checks), audit.checks, strict=True):
        found = audited.estimate
        assert (own.value, own.low, own.high) == pytest.approx((found.value, found.low, found.high))
    for group, audited in zip(period.groups, audit.attributes[0].groups, strict=True):
        for name in ("selection_rate", "tpr", "fpr", "mean_score"):
            assert getattr(group, name) == pytest.approx(audited.metrics[name].value)


def test_alerts_open_just_where_the_simulations_say(watch):
    monitor = watch()
    monitor.send(decisions([0.9] * 20 + [0.6] * 30, per_day=200))
    counts = [
        [[g.decided - g.selected, 0, 0, g.selected] for g in p.groups] for p in monitor.series
    ]
    fails = simulation.failures(monitor.now.spec, np.array(counts, float)[:, None])[:, 0]
    assert [each.checks[0].status == "fail" for each in monitor.series] == fails.tolist()
    assert [alert.period for alert in monitor.now.alerts] == [monitor.series[fails.argmax()].period]


@pytest.mark.parametrize("world", ["TWO_GROUPS", "SEVERAL", "RARE", "NO_GAP"])
@pytest.mark.parametrize(("period", "rows"), [("hour", 1), ("month", 20), ("day", 2_000)])
def test_the_simulations_shortcut_hides_no_failure(world, period, rows):
    world = getattr(simulation, world)
    random, spec = np.random.default_rng(0), world.spec(period)
    counts = world.counts(random, rows, 64, 8) * random.integers(1, 4, (8, *world.cells.shape))
    expected = simulation.failures(spec, counts, screened=False)
    assert (simulation.failures(spec, counts) == expected).all()
    assert expected.any() or rows < 100


@pytest.mark.slow
@pytest.mark.parametrize("world", ["TWO_GROUPS", "RARE", "NO_GAP"])
@pytest.mark.parametrize(("period", "rows"), [("day", 200), ("week", 20), ("month", 20_000)])
def test_a_model_on_its_limit_seldom_raises_an_alert(world, period, rows):
    assert simulation.false_alerts(getattr(simulation, world), period, rows, 1_000) <= 0.05


def test_a_real_fall_is_found_soon():
    assert simulation.median_delay(0.6, 100) <= 15
    assert simulation.median_delay(0.7, 100) <= 54


def test_a_mended_model_resolves_its_alert_and_old_rows_do_not_reopen_it(watch):
    monitor = watch()
    monitor.send(decisions([1] * 5 + [0.1] * 30 + [1] * 25))
    [alert] = monitor.now.alerts
    assert alert.period == monitor.series[5].period
    assert monitor.series[35].period < alert.resolved < monitor.series[50].period
    assert "for 'F'" in alert.message
    assert monitor.now.status == "ok"
    assert monitor.now.headline.endswith("and the check passes over 16 days up to 2025-12-09.")
    assert alert.message.startswith("Disparate impact by sex was")
    assert told(monitor) == [("opened", "check"), ("resolved", "check")]
    assert "'F'" not in str(monitor.events())


def test_an_alert_names_the_groups_that_are_its_grounds(watch):
    rows, monitor = decisions([0.1], per_day=2_000), watch()
    refused = rows.filter(pl.col(SPEC["prediction"]["column"]) != SPEC["prediction"]["favorable"])
    is_lone = pl.col("id") == refused["id"][0]
    monitor.send(rows.with_columns(sex=pl.when(is_lone).then(pl.lit("X")).otherwise("sex")))
    [message] = [alert.message for alert in monitor.now.alerts if alert.type == "check"]
    assert "was 0.000" in message and "for 'F'" in message and "'X'" not in message
    assert "smaller groups" in message


@pytest.mark.parametrize(
    "ratios", [[0.74] * 300, [0.2, 1, 1] * 30], ids=["just outside", "on and off"]
)
def test_an_alert_does_not_flap(watch, ratios):
    monitor = watch()
    monitor.send(decisions(ratios, per_day=200 if ratios[0] > 0.5 else 2_000))
    alerts, statuses = monitor.now.alerts, [each.checks[0].status for each in monitor.series]
    assert len(alerts) == (1 if ratios[0] > 0.5 else 2)
    assert alerts[-1].resolved is None
    assert "fail" in statuses


def test_good_weeks_do_not_make_a_bad_one_pass(watch):
    monitor = watch()
    monitor.send(decisions([1] * 64 + [0.62] * 4 + [0.2] + [0.8] * 9, per_day=300))
    checks = [each.checks[0] for each in monitor.series]
    assert (checks[63].status, checks[63].window) == ("pass", 64)
    assert any("A single audit would fail it" in str(each.reason) for each in checks[64:68])
    assert all(each.alerting and each.status != "pass" for each in checks[68:])
    assert max(each.window for each in checks[68:]) <= 16


def test_a_young_monitor_speaks_only_of_the_days_that_it_has(watch):
    fair, unfair = watch(), watch(name="unfair")
    fair.send(decisions([1] * 3, per_day=2_000))
    assert "the check passes over 3 days up to" in fair.now.headline
    unfair.send(decisions([0.3] * 3))
    assert " over 1 day, below its minimum" in unfair.now.alerts[0].message


def test_a_small_group_does_not_keep_an_alert_open_for_ever(watch):
    monitor, rows = watch(), decisions([0.2] * 3 + [1] * 140, per_day=100)
    monitor.send(rows.with_columns(rows["sex"].scatter(range(0, len(rows), 700), "X")))
    assert [alert.resolved is None for alert in monitor.now.alerts] == [False]
    assert "pass" not in {each.checks[0].status for each in monitor.series}


@pytest.mark.parametrize(
    "hide",
    [
        pl.col("sex").replace("F", None),
        pl.when((pl.col("sex") == "M") | (pl.int_range(pl.len()) % 2 == 0)).then("shortlisted"),
    ],
    ids=["the group", "its decisions"],
)
def test_blanks_do_not_resolve_an_alert(watch, hide):
    monitor = watch()
    monitor.send(decisions([0.2] * 3, last=TODAY - timedelta(71), seed=1))
    monitor.send(decisions([1] * 70).with_columns(hide))
    assert [alert.resolved for alert in monitor.now.alerts if alert.check] == [None]


def test_late_outcomes_open_the_alert_where_it_belongs(watch):
    rows = decisions([1] * 100)
    is_denied = (pl.col("sex") == "F") & (pl.col("hired") == "yes")
    rows = rows.with_columns(
        shortlisted=pl.when(is_denied).then(pl.lit("no")).otherwise("shortlisted")
    )
    monitor = watch(checks=[OPPORTUNITY])
    monitor.send(rows.drop("hired"))
    assert monitor.now.status == "unknown"
    assert "No row has a value for 'hired' yet." in monitor.now.headline
    monitor.send(rows.head(4_000).select("id", "hired"))
    assert [(a.period, a.resolved) for a in monitor.now.alerts] == [
        (monitor.series[0].period, None)
    ]


def test_an_unfinished_period_needs_more_evidence_and_is_judged_when_it_ends(watch, clock):
    def rows(women_selected):
        made = decisions([1], per_day=2_000, last=TODAY)
        place = np.arange(2_000)
        selected = place % 1_000 < np.where(place < 1_000, women_selected, 500)
        sex, label = np.where(place < 1_000, "F", "M"), np.where(selected, "yes", "no")
        return made.with_columns(sex=sex, shortlisted=label)

    mild, gross = watch(), watch()
    mild.send(rows(310))
    gross.send(rows(200))
    gross.send(rows(310))
    assert (mild.now.status, gross.now.status) == ("ok", "alerting")
    assert "estimate is outside the limit" in mild.now.headline
    assert mild.due_at == datetime(2025, 12, 11, tzinfo=UTC).timestamp()
    clock.now = mild.due_at
    assert (mild.judge().status, gross.judge().status) == ("alerting", "alerting")
    assert mild.everything() == gross.everything()
    assert told(mild) == told(gross) == [("opened", "check")]


def test_an_alert_that_late_rows_move_is_the_same_alert(watch):
    monitor, rows = watch(), decisions([0.3] * 9)
    for batch in rows.reverse().iter_slices(1_200):
        monitor.send(batch)
    assert [alert.period for alert in monitor.now.alerts] == [monitor.series[0].period]
    assert told(monitor) == [("opened", "check")]


def test_corrections_withdraw_an_alert_and_receivers_are_spared_a_flurry(watch, clock):
    monitor, wrong, right = watch(), decisions([0.2] * 2), decisions([1] * 2)
    for rows in (wrong, right, wrong, right):
        monitor.send(rows)
    assert (monitor.now.alerts, told(monitor)) == ([], [("opened", "check")])
    clock.now = monitor.due_at
    monitor.judge()
    assert monitor.events()[-1]["data"]["withdrawn"]
    for rows in (wrong, right) * 3:
        clock.now += 60
        monitor.send(rows)
    assert [kind for kind, _ in told(monitor)] == ["opened", "resolved", "opened"]
    clock.now += HOUR
    monitor.judge()
    assert len(told(monitor)) == 4
    assert len({each["data"]["alert"] for each in monitor.events()}) == 1


def test_a_later_breach_is_not_a_withdrawn_alert_come_back(watch, clock):
    monitor = watch(stale_after=100)
    for ratio in (0.2, 1):
        monitor.send(decisions([ratio] * 2))
    clock.now += 30 * DAY
    monitor.judge()
    monitor.send(decisions([0.2] * 2, seed=1))
    first, withdrawal, second = (each["data"]["alert"] for each in monitor.events())
    assert first == withdrawal != second


@pytest.mark.parametrize("is_fed", [True, False])
def test_a_feed_that_stops_or_never_starts_is_stale(watch, clock, is_fed):
    monitor = watch()
    if is_fed:
        monitor.send(decisions([1] * 5, last=TODAY))
        clock.now = monitor.due_at
        assert monitor.judge().alerts == []
    clock.now = monitor.due_at
    [alert] = monitor.judge().alerts
    assert (alert.type, alert.period.date(), monitor.now.status) == (
        "stale",
        date(2025, 12, 14),
        "alerting",
    )
    assert (monitor.due_at, told(monitor)) == (None, [("opened", "stale")])
    clock.now += 2 * DAY
    monitor.send(decisions([1], seed=1))
    clock.now += 10
    assert monitor.judge().status == "ok"
    assert told(monitor) == [("opened", "stale"), ("resolved", "stale")]


def test_nights_and_weekends_are_stale_only_the_first_time(watch):
    days = [datetime(2025, 11, 3) + timedelta(day) for day in range(38) if day % 7 < 5]
    times = [day + timedelta(hours=hour) for day in days for hour in range(9, 12)]
    monitor = watch(period="hour")
    monitor.send(decisions([1], per_day=len(times)).with_columns(decided=pl.Series(times)))
    assert [alert.period.date().day for alert in monitor.now.alerts] == [3, 8]
    assert monitor.change(stale_after=96).alerts == monitor.events() == []


def test_checks_and_attributes_share_the_risk(watch):
    one, six = (
        watch().now.spec,
        watch(sensitive=["sex", "race"], checks=[IMPACT, OPPORTUNITY]).now.spec,
    )
    ratios = rule.window_risks(one, one.checks[0]) / rule.window_risks(six, six.checks[0])
    assert (ratios >= 6 - 1e-9).all()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"time_zone": "Mars/Olympus"}, "no time zone"),
        ({"time_zone": "../etc"}, "no time zone"),
        ({"checks": []}, "Nothing would be watched"),
        ({"checks": [IMPACT, IMPACT]}, "more than once"),
        ({"checks": [OPPORTUNITY], "outcome": None}, "needs both"),
        ({"checks": [IMPACT | {"attribute": "age"}]}, "not in `sensitive`"),
        ({"prediction": {"column": "score", "top": 0.1}}, "favorable_at_least"),
        ({"sensitive": [{"column": "race", "rest": "other"}]}, "give a `reference`"),
        ({"time_column": "ID"}, "in both"),
        ({"features": ["income"]}, "columns of a `baseline`"),
    ],
)
def test_a_monitor_that_could_not_work_is_refused(watch, fields, message):
    with pytest.raises(InvalidInput, match=message):
        watch(**fields)
