"""Stored monitors, and how they stand."""

import json
import time
from collections.abc import Sequence
from functools import cache, lru_cache

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from evenhand.errors import Conflict, NotFound
from evenhand.monitors.baseline import Baseline
from evenhand.monitors.resources import (
    Alert,
    Findings,
    Monitor,
    MonitorStatus,
    MonitorSummary,
    PeriodFigures,
    Series,
)
from evenhand.monitors.spec import MonitorSpec
from evenhand.monitors.standing import standing
from evenhand.resources import Page
from evenhand.store.database import Database, lock
from evenhand.store.keys import LIVE_KEY, Caller, digest
from evenhand.store.lookup import ID, find, page
from evenhand.store.monitor_alerts import show_alert
from evenhand.store.search import folded, terms
from evenhand.store.tables import (
    AlertRow,
    JobRow,
    KeyRow,
    MonitorChunkRow,
    MonitorPeriodRow,
    MonitorRow,
)
from evenhand.tables.values import printable

JUDGE = "judge"
"""The kind of the hidden job."""
OVERDUE_SECONDS = 60
ROWS_REMOVED_AT_ONCE = 500_000

# Built once, since one of them runs for every batch.
_WRITABLE = {
    column.key: LIVE_KEY.add_columns(MonitorRow.id.label("monitor"), MonitorRow.spec)
    .join(MonitorRow, MonitorRow.workspace == KeyRow.workspace)
    .where(column == bindparam("reference"), ~MonitorRow.dropped, ~KeyRow.read_only)
    for column in (MonitorRow.id, MonitorRow.name)
}


@lru_cache(maxsize=1_024)
def parse_spec(stored: str) -> MonitorSpec:
    return MonitorSpec.model_validate_json(stored)


def find_monitor(
    session: Session, workspace: str, reference: str, *, to_change: bool = False
) -> MonitorRow:
    monitor_id, _ = resolve_monitor(session, workspace, reference)
    return find(session, MonitorRow, workspace, monitor_id, lock="update" if to_change else None)


def resolve_monitor(session: Session, workspace: str, reference: str) -> tuple[str, MonitorSpec]:
    query = select(MonitorRow.id, MonitorRow.spec).where(MonitorRow.visible_in(workspace))
    query = query.filter_by(**{_column(reference): printable(reference)})
    if (found := session.execute(query).first()) is None:
        raise no_monitor(reference)
    return found.id, parse_spec(found.spec)


def resolve_for_key(
    database: Database, secret: str, reference: str
) -> tuple[Caller, str, MonitorSpec] | None:
    """In one trip to the database. None unless the key may write to such a monitor."""
    values = {"sha256": digest(secret), "reference": printable(reference)}
    [found] = database.at_once([(_WRITABLE[_column(reference)], values)])
    for key_id, workspace, _, monitor_id, spec in found:
        return Caller(key_id, workspace, read_only=False), monitor_id, parse_spec(spec)
    return None


def _column(reference: str) -> str:
    return "id" if ID.fullmatch(reference) else "name"


def no_monitor(reference: str) -> NotFound:
    return NotFound(f"There is no monitor {reference[:120]!r} in this workspace.")


@lru_cache(maxsize=256)
def load_baseline(database: Database, monitor_id: str) -> Baseline | None:
    with database.read() as session:
        stored = session.execute(select(MonitorRow.baseline).filter_by(id=monitor_id)).first()
    if stored is None:
        raise no_monitor(monitor_id)
    return Baseline.model_validate_json(stored[0]) if stored[0] else None


def require_free(session: Session, workspace: str, name: str, *, own: str | None = None) -> None:
    lock(session, "monitor name", workspace, name)
    holder = session.scalar(select(MonitorRow.id).filter_by(workspace=workspace, name=name))
    if holder not in (None, own):
        raise Conflict(f"There is already a monitor {name!r}. Choose another `name`.")


def show_monitors(
    session: Session, rows: Sequence[MonitorRow], *, only_open: bool = False
) -> list[Monitor]:
    ids = [row.id for row in rows]
    query = select(AlertRow).where(AlertRow.monitor_id.in_(ids), ~AlertRow.withdrawn)
    query = query.where(AlertRow.resolved.is_(None)) if only_open else query
    alerts: dict[str, list[AlertRow]] = {}
    for alert in session.scalars(query):
        alerts.setdefault(alert.monitor_id, []).append(alert)
    failed = select(JobRow.subject, JobRow.error).filter_by(kind=JUDGE, status="failed")
    errors = dict(session.execute(failed.where(JobRow.subject.in_(ids))).all())
    return [_show(row, alerts.get(row.id, []), errors.get(row.id)) for row in rows]


def _show(row: MonitorRow, stored: Sequence[AlertRow], error: str | None) -> Monitor:
    spec, findings = parse_spec(row.spec), Findings.model_validate_json(row.findings)
    alerts, since = _in_order(spec, stored), row.waiting_since or row.due_at
    if error:
        findings.blind.insert(0, f"Judging failed: {json.loads(error)['detail']}")
    elif since and time.time() - since > OVERDUE_SECONDS:
        findings.blind.insert(0, "Judging is overdue. Workers may be down, or busy with long jobs.")
    status, headline = standing(spec, findings, alerts, rows=row.rows, judged=row.is_judged)
    return Monitor(
        id=row.id,
        name=row.name,
        status=status,
        headline=headline,
        rows=row.rows,
        rows_kept=row.rows - row.rows_removed,
        open_alerts=sum(alert.resolved is None for alert in alerts),
        judged=row.is_judged,
        judged_at=row.judged_at,
        created_at=row.created_at,
        spec=spec,
        alerts=alerts,
        findings=findings,
    )


def _in_order(spec: MonitorSpec, alerts: Sequence[AlertRow]) -> list[Alert]:
    return [show_alert(spec, each) for each in sorted(alerts, key=lambda a: (a.opened, a.subject))]


def list_monitors(
    session: Session,
    workspace: str,
    *,
    q: str | None = None,
    status: MonitorStatus | None = None,
    baseline: str | None = None,
    plan: str | None = None,
    cursor: str | None = None,
    limit: int = 100,
) -> Page[MonitorSummary]:
    """A monitor's status and headline depend on the time, so they are not stored."""

    @cache
    def summary(row: MonitorRow) -> MonitorSummary:
        [monitor] = show_monitors(session, [row], only_open=True)
        return MonitorSummary.model_validate(
            monitor.model_dump(include={*MonitorSummary.model_fields})
        )

    def is_wanted(row: MonitorRow) -> bool:
        spec = parse_spec(row.spec)
        if baseline not in (None, spec.baseline) or plan not in (None, spec.plan):
            return False
        searched = folded(row.name, summary(row).headline)
        is_found = all(term == row.id or term in searched for term in terms(q))
        return is_found and status in (None, summary(row).status)

    owned = MonitorRow.visible_in(workspace)
    return page(session, MonitorRow, summary, owned, cursor=cursor, limit=limit, keep=is_wanted)


def all_monitors(session: Session, workspace: str) -> list[Monitor]:
    query = select(MonitorRow).where(MonitorRow.visible_in(workspace)).order_by(MonitorRow.name)
    return show_monitors(session, session.scalars(query).all(), only_open=True)


def list_alerts(session: Session, row: MonitorRow) -> Page[Alert]:
    stored = session.scalars(select(AlertRow).filter_by(monitor_id=row.id)).all()
    return Page(items=_in_order(parse_spec(row.spec), stored)[::-1], next=None)


def get_series(session: Session, row: MonitorRow, *, last: int | None) -> Series:
    query = select(MonitorPeriodRow.figures).filter_by(monitor_id=row.id)
    stored = session.scalars(query.order_by(MonitorPeriodRow.number.desc()).limit(last)).all()
    spec, periods = parse_spec(row.spec), map(PeriodFigures.model_validate_json, reversed(stored))
    return Series(period=spec.period, time_zone=spec.time_zone, periods=list(periods))


def discard(database: Database, monitor_id: str) -> None:
    """Remove a dropped monitor, in pieces that hold up no other writer."""
    sizes = select(MonitorChunkRow.number, MonitorChunkRow.rows).filter_by(monitor_id=monitor_id)
    with database.read() as session:
        chunks = session.execute(sizes.order_by(MonitorChunkRow.number.desc())).all()
    waiting = 0
    # From the end, since SQLite would move every later page into the gap.
    for number, rows in chunks:
        if (waiting := waiting + rows) >= ROWS_REMOVED_AT_ONCE:
            later = delete(MonitorChunkRow).where(MonitorChunkRow.number >= number)
            with database.write() as session:
                session.execute(later.filter_by(monitor_id=monitor_id))
            waiting = 0
    with database.write() as session:
        session.execute(delete(MonitorRow).filter_by(id=monitor_id))
    load_baseline.cache_clear()
    database.empty_log()
