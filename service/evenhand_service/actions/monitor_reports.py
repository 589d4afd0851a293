"""A monitor as a page, and the workspace's monitors as gauges."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from evenhand.monitors.resources import AlertType, Monitor, MonitorStatus
from evenhand.reports.monitor import CHARTED_PERIODS, monitor_content
from evenhand.reports.render import render_content
from evenhand.reports.written import Finding, write_content
from evenhand.store.keys import Caller
from evenhand_service.actions.monitors import all_monitors, get_monitor, get_series
from evenhand_service.service import Service

_CHECK = ["metric", "attribute", "limit"]
_GAUGES = {
    "status": ("1 for the monitor's status, and 0 for the others.", ["status"]),
    "open_alerts": ("Alerts that are open.", ["type"]),
    "rows": ("Rows taken so far.", []),
    "judged": ("1 if every row and change has been judged.", []),
    "judged_timestamp_seconds": ("When it was last judged.", []),
    "period_timestamp_seconds": ("The start of the latest period that has rows.", []),
    "check_alerting": ("1 while the check's alert is open.", _CHECK),
    "check_value": ("The metric over recent periods, for the worst attribute.", _CHECK),
    "check_low": ("The lower end of its interval.", _CHECK),
    "check_high": ("The upper end of its interval.", _CHECK),
    "drift_distance": ("The distance of a column's recent values from the reference.", ["column"]),
}


def monitor_report(service: Service, caller: Caller, reference: str) -> str:
    monitor = get_monitor(service, caller, reference)
    series = get_series(service, caller, monitor.id, last=CHARTED_PERIODS)
    spec = monitor.spec.model_dump(mode="json", exclude_none=True)
    return render_content(monitor_content(monitor, series.periods), spec)


def monitor_finding(service: Service, caller: Caller, reference: str) -> Finding:
    return write_content(monitor_content(get_monitor(service, caller, reference), []))


def monitor_metrics(service: Service, caller: Caller) -> bytes:
    """No label holds a cell's value, and what is undefined has no sample."""
    registry = CollectorRegistry()
    gauges = {
        name: Gauge(f"evenhand_monitor_{name}", text, ["monitor", *labels], registry=registry)
        for name, (text, labels) in _GAUGES.items()
    }
    for monitor in all_monitors(service, caller):
        for name, labels, value in _samples(monitor):
            if value is not None:
                gauges[name].labels(monitor.name, *labels).set(value)
    return generate_latest(registry)


def _samples(monitor: Monitor) -> Iterator[tuple[str, list[str], float | None]]:
    findings = monitor.findings
    for status in get_args(MonitorStatus):
        yield "status", [status], monitor.status == status
    opened = [alert.type for alert in monitor.alerts if not alert.resolved]
    for type in get_args(AlertType):
        yield "open_alerts", [type], opened.count(type)
    yield "rows", [], monitor.rows
    yield "judged", [], monitor.judged
    for name, moment in (("judged", monitor.judged_at), ("period", findings.latest)):
        yield f"{name}_timestamp_seconds", [], moment.timestamp() if moment else None
    for check in findings.checks:
        labels = [check.metric, check.attribute or "", str(check.limit)]
        yield "check_alerting", labels, check.alerting
        for end in ("value", "low", "high"):
            yield f"check_{end}", labels, getattr(check.estimate, end)
    for column in findings.drift:
        yield "drift_distance", [column.column], column.distance
