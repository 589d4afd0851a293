"""Asks for the judging of monitors whose time has come. Idle ones cost one look at an index."""

import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from evenhand.jobs import hidden
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.monitors import JUDGE, OVERDUE_SECONDS, discard
from evenhand.store.tables import MonitorRow

AT_ONCE = 100


def request_judging(session: Session, monitor: MonitorRow) -> None:
    """Should the job fail or vanish, the monitor comes due again."""
    now = time.time()
    monitor.waiting_since, monitor.due_at = monitor.waiting_since or now, now + OVERDUE_SECONDS
    session.flush()
    hidden.request(session, monitor.workspace, JUDGE, monitor.id)


def wake_monitors(_: Settings, database: Database) -> None:
    is_due = MonitorRow.due_at <= time.time()
    due = select(MonitorRow.id, MonitorRow.dropped).where(is_due).order_by(MonitorRow.due_at)
    with database.read() as session:
        found = session.execute(due.limit(AT_ONCE)).all()
    for monitor_id, dropped in found:
        if dropped:
            discard(database, monitor_id)
            continue
        one = select(MonitorRow).filter_by(id=monitor_id, dropped=False).where(is_due)
        with database.write() as session:
            if monitor := session.scalar(one.with_for_update(key_share=True)):
                request_judging(session, monitor)
