"""Stored alerts follow what judging finds, and receivers are told of each change once."""

import json
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from evenhand.analyses.checks import Check
from evenhand.ids import new_id
from evenhand.monitors.alerts import DRIFT, STALE, Episode, spoken
from evenhand.monitors.resources import Alert
from evenhand.monitors.spec import MonitorSpec
from evenhand.store.outbox import emit, literal
from evenhand.store.tables import AlertRow, MonitorRow
from evenhand.words import series

SETTLE_SECONDS = 10
"""History that comes in several batches looks stale, or takes an alert away, only for a moment."""
CALM_SECONDS = 3_600
"""An alert that has come back stays open for receivers until it has been gone for this long."""


def show_alert(spec: MonitorSpec, row: AlertRow) -> Alert:
    is_check = row.subject not in (DRIFT, STALE)
    return Alert(
        id=row.id,
        type="check" if is_check else row.subject,
        check=Check.model_validate_json(row.subject) if is_check else None,
        columns=json.loads(row.columns),
        period=spec.calendar.start(row.opened),
        resolved=None if row.resolved is None else spec.calendar.start(row.resolved),
        withdrawn=row.withdrawn,
        message=row.message,
    )


def update_alerts(
    session: Session,
    monitor: MonitorRow,
    spec: MonitorSpec,
    episodes: Sequence[Episode],
    *,
    start: int,
    now: float,
) -> float | None:
    """`episodes` are all that are stale, or open in some period from `start` on.

    An episode that late rows have only moved is the same alert. Returns when to call again.
    """
    stored = list(session.scalars(select(AlertRow).filter_by(monitor_id=monitor.id)))
    unmatched = [
        row
        for row in stored
        if row.subject == STALE or row.resolved is None or row.resolved >= start
    ]
    # The latest first, so that an open alert stays with the episode that is open.
    for episode in sorted(episodes, key=lambda each: -each.opened):
        alike = [
            row
            for row in unmatched
            if row.subject == episode.subject and episode.overlaps(row.opened, _end(spec, row))
        ]
        if row := max(alike, key=lambda r: (r.events % 2, not r.withdrawn, r.opened), default=None):
            unmatched.remove(row)
        else:
            row = AlertRow(monitor_id=monitor.id, id=new_id("alert"), events=0, changed_at=now)
            stored.append(row)
            session.add(row)
        if row.is_open != (episode.resolved is None):
            row.changed_at = now
        row.subject, row.opened, row.resolved = episode.subject, episode.opened, episode.resolved
        row.columns, row.message, row.withdrawn = (
            json.dumps(episode.columns),
            episode.message,
            False,
        )
    for row in unmatched:
        if not row.events:
            stored.remove(row)
            session.delete(row)
        elif not row.withdrawn:
            row.changed_at, row.withdrawn = now, True
    later = []
    for row in sorted(stored, key=lambda each: each.opened):
        while (due := _next_event(monitor, row)) is not None and due <= now:
            row.events += 1
            _announce(session, monitor, show_alert(spec, row), opened=bool(row.events % 2))
        later += [due] if due else []
    return min(later, default=None)


def _end(spec: MonitorSpec, row: AlertRow) -> int | None:
    """A breach that begins after an alert was withdrawn is not that alert come back."""
    if row.withdrawn and row.resolved is None:
        return spec.calendar.number(row.changed_at)
    return row.resolved


def _next_event(monitor: MonitorRow, row: AlertRow) -> float | None:
    if row.events % 2:
        if row.is_open:
            return None
        return row.changed_at + (CALM_SECONDS if row.events > 1 else SETTLE_SECONDS * row.withdrawn)
    if row.subject == STALE:
        # A silence that was over before anyone was told of it is only a gap in the history.
        return monitor.arrived_at + SETTLE_SECONDS if row.is_open else None
    return 0 if row.is_open or not row.events else None


def _announce(session: Session, monitor: MonitorRow, alert: Alert, *, opened: bool) -> None:
    """The message names groups, which are cell values, so it stays out."""
    if alert.check:
        side = "minimum" if alert.check.min is not None else "maximum"
        what = f"{spoken(alert.check.metric)} by {literal(' / '.join(alert.columns))}"
        what += f" is beyond its {side} of {alert.check.limit:g}"
    elif alert.type == "drift":
        what = f"drift in {series(map(literal, alert.columns))}"
    else:
        what = "decisions have stopped arriving"
    how = "opened" if opened else "was withdrawn" if alert.withdrawn else "resolved"
    when = alert.resolved if how == "resolved" and alert.resolved else alert.period
    text = (
        f"Monitor {literal(monitor.name)}: the alert \u201c{what}\u201d {how} "
        f"(period of {when:%Y-%m-%d %H:%M})."
    )
    data = {"monitor": monitor.id, "monitor_name": monitor.name, "alert": alert.id}
    data |= alert.model_dump(mode="json", exclude={"id", "message"})
    emit(session, monitor.workspace, "alert.opened" if opened else "alert.resolved", data, text)
