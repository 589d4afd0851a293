"""A monitor's status, and the one sentence that many will read of it."""

from collections.abc import Sequence
from datetime import datetime

from evenhand.monitors.alerts import spoken
from evenhand.monitors.resources import Alert, Findings, MonitorStatus
from evenhand.monitors.spec import MonitorSpec
from evenhand.words import counted, series


def standing(
    spec: MonitorSpec, findings: Findings, alerts: Sequence[Alert], *, rows: int, judged: bool
) -> tuple[MonitorStatus, str]:
    """It names no group, so that it can be shown wherever a monitor's name can."""
    waiting = "" if judged else " The latest rows or changes are not judged yet."
    blind = f" Not all can be judged. {findings.blind[0]}" if findings.blind else ""
    if opened := [_cause(spec, alert) for alert in alerts if alert.resolved is None]:
        count = "An alert is" if len(opened) == 1 else f"{len(opened)} alerts are"
        return "alerting", f"{count} open: {series(opened)}.{blind}{waiting}"
    if not rows:
        return "unknown", "No rows have arrived, so nothing is judged."
    if blind:
        return "unknown", blind.strip() + waiting
    if findings.latest is None:
        return "unknown", "The first rows are not judged yet."
    sentence = "No alert is open"
    if unsure := [check for check in findings.checks if check.status != "pass"]:
        beyond = [
            check.metric
            for check in unsure
            if (value := check.estimate.value) is not None
            and (value > check.limit if check.min is None else value < check.limit)
        ]
        names = series(map(spoken, dict.fromkeys(beyond or (check.metric for check in unsure))))
        sentence += (
            f", but the estimate is outside the limit for {names}, which chance could still explain"
            if beyond
            else f", but the rows do not show that the limit is met for {names}"
        )
    elif findings.checks:
        checks = len(findings.checks)
        sentence += f", and {'the check passes' if checks == 1 else f'all {checks} checks pass'}"
        shortest, *others = sorted({check.window for check in findings.checks})
        span = counted(shortest, spec.period) + " or more" * bool(others)
        sentence += f" over {span} up to {_name(spec, findings.latest)}"
    else:
        sentence += " for drift. There are no checks of fairness"
    return "ok", " ".join([f"{sentence}.", *findings.uncovered[:2]]) + waiting


def _name(spec: MonitorSpec, start: datetime) -> str:
    return spec.calendar.name(spec.calendar.number(start.timestamp()))


def _cause(spec: MonitorSpec, alert: Alert) -> str:
    since = _name(spec, alert.period)
    if alert.check:
        by = " and ".join(alert.columns)
        return f"{spoken(alert.check.metric)} by {by} broke its limit ({since})"
    if alert.type == "drift":
        return f"{series(alert.columns)} drifted ({since})"
    return f"decisions stopped arriving ({since})"
