"""The tables of a monitor's report."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from evenhand.monitors.periods import Period
from evenhand.monitors.resources import Alert, GroupFigures, Monitor, WindowCheck
from evenhand.reports.checks import RULE, figure, limit, measure
from evenhand.reports.numbers import amount, percent, points
from evenhand.reports.tables import Cell, Status, Table, yes_or_no
from evenhand.reports.wording import capital
from evenhand.tables import describe_group
from evenhand.words import counted

MAX_ROWS = 100
_TOO_FEW = "There are too few rows with this column."


def when(start: datetime, period: Period) -> str:
    day = f"{start.day} {start:%b %Y}"
    names = {"hour": f"{start:%H:%M} on {day}", "week": f"the week of {day}", "day": day}
    return names.get(period, f"{start:%B %Y}")


def tables(monitor: Monitor) -> Iterator[Table]:
    findings, period = monitor.findings, monitor.spec.period
    alerts = sorted(monitor.alerts, key=lambda alert: (not alert.resolved, alert.period))[::-1]
    yield _table("Alerts", [_alert(alert, period) for alert in alerts], "Open ones come first.")
    if findings.latest is None:
        return
    latest = when(findings.latest, period)
    yield _table(f"Checks as of {latest}", [_check(c, period) for c in findings.checks], RULE)
    drift: list[dict[str, Cell]] = [
        {
            "Column": column.column,
            "Distance": points.or_undefined(column.distance, _TOO_FEW),
            "Beyond chance": points(column.at_least) if column.at_least is not None else None,
            "Over": counted(column.window, period),
            "Alert": yes_or_no(column.alerting),
        }
        for column in sorted(findings.drift, key=lambda c: (not c.alerting, -(c.at_least or 0)))
    ]
    yield _table(f"Drift as of {latest}", drift, DISTANCE)
    groups = [_group(group, monitor) for group in findings.recent]
    yield _table(
        "Groups",
        groups,
        f"Over at most 64 {period}s, up to {latest}. So long a span can hide a recent change.",
    )
    if monitor.spec.has_errors:
        yield _table("How complete the outcomes are", [*map(_outcomes, findings.recent)], BIAS)


DISTANCE = (
    "The distance is the largest gap between the reference's share of rows in some range of values "
    "and the recent rows' share."
)
BIAS = (
    "The share of decisions whose outcome has arrived. Where it differs between groups, or between "
    "the selected and the others, error rates may be biased."
)


def _table(title: str, rows: Sequence[dict[str, Cell]], caption: str) -> Table:
    if len(rows) > MAX_ROWS:
        caption += f" These are the first {MAX_ROWS} of {len(rows):,}; the API gives them all."
    return Table(title, rows[:MAX_ROWS], caption, most=MAX_ROWS)


def _alert(alert: Alert, period: Period) -> dict[str, Cell]:
    return {
        "Opened": capital(when(alert.period, period)),
        "Resolved": capital(when(alert.resolved, period)) if alert.resolved else "Still open",
        "Type": alert.type,
        "When it opened": alert.message,
    }


def _check(check: WindowCheck, period: Period) -> dict[str, Cell]:
    return {
        "Check": capital(measure(check.metric, check.columns)),
        "Limit": limit(check),
        "Found": figure(check, check),
        "Over": counted(check.window, period),
        "Status": Status(check.status),
        "Alert": yes_or_no(check.alerting),
    }


def _named(group: GroupFigures) -> str:
    return f"{' and '.join(group.columns)}: {describe_group(group.group)}"


def _group(group: GroupFigures, monitor: Monitor) -> dict[str, Cell]:
    row: dict[str, Cell] = {
        "Group": _named(group),
        "Decisions": group.decided,
        "Selection rate": percent(group.selection_rate),
    }
    if monitor.spec.has_errors:
        row |= {"True positive rate": percent(group.tpr), "False positive rate": percent(group.fpr)}
    return row | ({"Mean score": amount(group.mean_score)} if monitor.spec.score else {})


def _outcomes(group: GroupFigures) -> dict[str, Cell]:
    return {
        "Group": _named(group),
        "Outcomes": group.outcomes,
        "Of all": percent(group.completeness),
        "Of the selected": percent(group.completeness_selected),
        "Of the others": percent(group.completeness_rejected),
    }
