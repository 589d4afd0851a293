"""A monitor's report: where things stand, and each check over time."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from evenhand.monitors.resources import Monitor, PeriodFigures, WindowCheck
from evenhand.reports.checks import TOLD, figure, limit, measure
from evenhand.reports.content import Content
from evenhand.reports.monitor.charts import charts
from evenhand.reports.monitor.tables import tables, when
from evenhand.reports.numbers import percent
from evenhand.reports.report import Tone
from evenhand.reports.wording import capital, columns_of, favorable, level, quoted
from evenhand.version import VERSION
from evenhand.words import counted

CHARTED_PERIODS = 400


def monitor_content(monitor: Monitor, periods: Sequence[PeriodFigures]) -> Content:
    spec, now = monitor.spec, datetime.now(UTC)
    decision = favorable(spec.labels["decision"])
    provenance = [
        ("Monitor", monitor.id),
        ("Written", f"{now:%Y-%m-%d %H:%M:%S} UTC"),
        ("Last judged", monitor.judged_at and f"{monitor.judged_at:%Y-%m-%d %H:%M:%S} UTC"),
        ("Confidence", level(spec.confidence)),
        ("Evenhand version", VERSION),
    ]
    return Content(
        title=f"Monitor {monitor.name}",
        subject=(
            f"Compares groups by {columns_of(spec.sensitive)} on whether {decision}, "
            f"each {spec.period} ({spec.time_zone})."
        ),
        rows=f"{counted(monitor.rows, 'row')} so far",
        headline=monitor.headline,
        tone=tone(monitor),
        finding=list(dict.fromkeys(_finding(monitor))),
        charts=[chart for chart in charts(monitor, periods) if chart.panels],
        tables=[table for table in tables(monitor) if table.rows],
        notes=[*monitor.findings.notes, _RULE.format(level(1 - spec.confidence))],
        date=f"{now.day} {now:%B %Y}",
        provenance=[(name, value) for name, value in provenance if value],
    )


_RULE = (
    "An alert opens only on strong evidence: a model exactly on its limits has at most a {} chance "
    "of one in a year. So a model can be past a limit for a while with no alert, the more so with "
    "few rows. Only a check that passes shows that it is within its limit."
)


def tone(monitor: Monitor) -> Tone:
    """The absence of an alert is not yet `clear`."""
    if opened := {alert.type for alert in monitor.alerts if not alert.resolved}:
        return "adverse" if "check" in opened else "concern"
    statuses = {check.status for check in monitor.findings.checks}
    is_current = monitor.judged and not monitor.findings.uncovered
    if monitor.status != "ok" or not is_current or statuses - {"pass"}:
        return "inconclusive"
    return "clear" if statuses else "neutral"


def _finding(monitor: Monitor) -> Iterator[str]:
    findings, period = monitor.findings, monitor.spec.period
    if not monitor.judged:
        yield "The latest rows or changes have not been judged yet, and are not in these figures."
    opened = [alert for alert in monitor.alerts if not alert.resolved]
    for alert in sorted(opened, key=lambda alert: alert.type != "check")[:TOLD]:
        yield f"As of {when(alert.period, period)}: {alert.message}"
    checks = sorted(findings.checks, key=lambda check: (not check.alerting, check.status == "pass"))
    if findings.latest:
        latest = when(findings.latest, period)
        for check in checks[:TOLD]:
            span = f"the {counted(check.window, period)} to {latest}"
            yield _standing(check, span if check.window > 1 else f"{latest} alone")
    if len(checks) > TOLD:
        yield f"The table has {counted(len(checks) - TOLD, 'more check')}."
    yield from findings.blind + findings.uncovered
    yield from _completeness(monitor)
    if resolved := [alert.resolved for alert in monitor.alerts if alert.resolved]:
        last = "the latest " * (len(resolved) > 1)
        yield (
            f"{counted(len(resolved), 'earlier alert has', 'earlier alerts have')} resolved, "
            f"{last}as of {when(max(resolved), period)}."
        )


def _standing(check: WindowCheck, span: str) -> str:
    subject = f"the {measure(check.metric, check.columns)}"
    if check.estimate.value is None:
        found = f"{capital(subject)} cannot be computed"
    else:
        found = f"Over {span}, {subject} is {figure(check, check)}"
    verdict = {
        "fail": "That is past the limit beyond chance.",
        "pass": "Taken as a whole, that span is within the limit beyond chance.",
        "inconclusive": check.reason or "That does not settle which side of the limit it is on.",
    }[check.status]
    if check.alerting and check.status != "fail":
        verdict = "That does not yet show a recovery, so its alert stays open."
    return f"{found}, and must be {limit(check)}. {verdict}"


def _completeness(monitor: Monitor) -> Iterator[str]:
    shares = [
        (group.completeness, quoted(group.group))
        for group in monitor.findings.recent
        if group.completeness is not None and len(group.columns) == 1 and None not in group.group
    ]
    if not shares or min(shares)[0] == 1:
        return
    (low, least), (high, most) = min(shares), max(shares)
    known = percent(low).text
    if percent(high).text == known:
        yield f"Outcomes are known for {known} of each group's recent decisions."
    else:
        yield (
            f"Outcomes are known for {known} of the recent decisions of {least}, and for "
            f"{percent(high).text} of those of {most}. Error rates rest on those alone."
        )
