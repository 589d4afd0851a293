"""How much work and how many slots there are, over all workspaces."""

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from evenhand.store.tables import JobRow, UnitRow, WorkerRow
from evenhand.store.tables.jobs import JOB_IS_ACTIVE


def slots(session: Session) -> int:
    return int(session.scalar(select(func.sum(WorkerRow.slots))) or 0)


def jobs(session: Session) -> dict[str, int]:
    counts = select(JobRow.status, func.count()).filter_by(subject=None).group_by(JobRow.status)
    return {row[0]: row[1] for row in session.execute(counts)}


def unserved_jobs(session: Session) -> int:
    """Those for which no live worker has both the release and the solver."""
    able = exists().where(
        WorkerRow.slots > 0,
        WorkerRow.version == JobRow.version,
        WorkerRow.has_sdpa | ~JobRow.needs_sdpa,
    )
    return session.scalars(select(func.count(JobRow.id)).where(JOB_IS_ACTIVE, ~able)).one()


def units(session: Session) -> dict[str, int]:
    counts = select(UnitRow.state, func.count()).join(JobRow).where(JOB_IS_ACTIVE)
    return {row[0]: row[1] for row in session.execute(counts.group_by(UnitRow.state))}
