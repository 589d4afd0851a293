"""A unit's life between its claim and its end. Every write is fenced on the attempt number.

All but `is_held` and `renew` need an exclusive transaction.
"""

import json
from dataclasses import dataclass
from functools import partial

from sqlalchemy import ColumnElement, and_, event, exists, select, update
from sqlalchemy.orm import Session

from evenhand.errors import EvenhandError
from evenhand.logs import log
from evenhand.resources import Status
from evenhand.store.database import Now
from evenhand.store.tables import JobRow, UnitRow, WorkerRow

ATTEMPTS = 3


@dataclass(frozen=True)
class Claim:
    job_id: str
    number: int
    attempt: int

    @property
    def holds(self) -> ColumnElement[bool]:
        return and_(
            UnitRow.job_id == self.job_id,
            UnitRow.number == self.number,
            UnitRow.attempt == self.attempt,
            UnitRow.state == "running",
        )


def claim(
    session: Session, job_id: str, number: int, *, worker_id: str, lease_seconds: float
) -> Claim | None:
    """None if the message was stale or a duplicate, or if the worker is shutting down."""
    attempt = session.connection().scalar(
        update(UnitRow)
        .filter_by(job_id=job_id, number=number, state="queued")
        .where(exists().where(WorkerRow.id == worker_id))
        .values(
            state="running",
            attempt=UnitRow.attempt + 1,
            worker_id=worker_id,
            due_at=Now() + lease_seconds,
        )
        .returning(UnitRow.attempt)
    )
    if attempt is None:
        return None
    job = session.get_one(JobRow, job_id)
    if job.status == "queued":
        job.status = "running"
        job.resumed_at = session.scalar(select(Now()))
        job.started_at = job.started_at or job.resumed_at
    return Claim(job_id, number, attempt)


def is_held(session: Session, claim: Claim) -> bool:
    return session.scalar(select(UnitRow.number).where(claim.holds)) is not None


def renew(session: Session, claim: Claim, lease_seconds: float) -> bool:
    """False once the claim is gone: finished, cancelled or taken back."""
    renewal = update(UnitRow).where(claim.holds).values(due_at=Now() + lease_seconds)
    return session.connection().execute(renewal).rowcount == 1


def finish_unit(
    session: Session, claim: Claim, *, part: str | None, seconds: float
) -> JobRow | None:
    """The job, or None if the claim is gone and nothing was written."""
    ending = update(UnitRow).where(claim.holds).values(state="finished", part=part, seconds=seconds)
    if session.connection().execute(ending).rowcount == 0:
        return None
    job = session.get_one(JobRow, claim.job_id)
    job.units_done += 1
    if job.units_done == job.units_total - 1:
        last = update(UnitRow).filter_by(job_id=job.id, number=job.units_done)
        session.connection().execute(last.values(state="pending"))
    return job


def fail(session: Session, claim: Claim, error: EvenhandError) -> None:
    if is_held(session, claim):
        end_job(session, session.get_one(JobRow, claim.job_id), "failed", error)


def take_back(session: Session, lost: ColumnElement[bool], *, cause: str) -> None:
    """Offer running units again after they lost their process, up to ATTEMPTS in all."""
    for unit in session.scalars(select(UnitRow).where(UnitRow.state == "running", lost)).all():
        log.warning("unit lost", job=unit.job_id, unit=unit.number, cause=cause)
        unit.state = "pending"
        unit.losses += 1
        if unit.losses >= ATTEMPTS:
            error = EvenhandError(
                f"Unit {unit.number} lost its process {ATTEMPTS} times; the last time, {cause}. "
                "It may need more memory than the worker has. A retry keeps the finished units."
            )
            end_job(session, session.get_one(JobRow, unit.job_id), "failed", error)


def release(session: Session, which: ColumnElement[bool]) -> None:
    """Put units back with no attempt counted against them. Their slots see it and stop."""
    out = UnitRow.state.in_(("queued", "running"))
    session.execute(update(UnitRow).where(out, which).values(state="pending", worker_id=None))


def end_job(
    session: Session, job: JobRow, status: Status, error: EvenhandError | None = None
) -> None:
    job.status = status
    job.error = json.dumps(error.problem()) if error else None
    job.finished_at = session.scalar(select(Now()))
    release(session, UnitRow.job_id == job.id)
    ended = partial(log.info, "job ended", job=job.id, kind=job.kind, status=status)
    event.listen(session, "after_commit", lambda _: ended())
