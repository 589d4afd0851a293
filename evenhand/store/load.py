"""How much work and how many slots there are, over all workspaces."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evenhand.resources import ACTIVE
from evenhand.store.tables import JobRow, UnitRow, WorkerRow


def slots(session: Session) -> int:
    return int(session.scalar(select(func.sum(WorkerRow.slots))) or 0)


def jobs(session: Session) -> dict[str, int]:
    counts = select(JobRow.status, func.count()).filter_by(subject=None).group_by(JobRow.status)
    return {row[0]: row[1] for row in session.execute(counts)}


def units(session: Session) -> dict[str, int]:
    counts = select(UnitRow.state, func.count()).join(JobRow).where(JobRow.status.in_(ACTIVE))
    return {row[0]: row[1] for row in session.execute(counts.group_by(UnitRow.state))}
