"""A unit's life between its claim and its end. Every write is fenced on the attempt number.

Whoever locks both locks the job before its units. Whoever locks units without their job takes one,
or skips those that are locked.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Double,
    bindparam,
    event,
    exists,
    func,
    select,
    true,
    tuple_,
    update,
)
from sqlalchemy.orm import Session

from evenhand.errors import EvenhandError
from evenhand.jobs import hidden
from evenhand.logs import log
from evenhand.resources import Status
from evenhand.store.database import Database, Now
from evenhand.store.outbox import emit_job_ended
from evenhand.store.tables.jobs import JOB_STATUS, UNIT_IS_OUT, JobRow, UnitRow, WorkerRow

ATTEMPTS = 3
# A lease is renewed once it has no more than this share left.
RENEW_AT = 0.75
# So brief a unit does not hold its job's row while the disk flushes. The next claim flushes the
# log, and should Postgres crash before that, the unit only runs again.
BRIEF_SECONDS = 5


@dataclass(frozen=True)
class Claim:
    job_id: str
    number: int
    attempt: int

    @property
    def key(self) -> dict[str, Any]:
        return {"job": self.job_id, "unit": self.number, "fence": self.attempt}


_THE_JOB = JobRow.id == bindparam("job")
_THE_UNIT = (UnitRow.job_id == bindparam("job")) & (UnitRow.number == bindparam("unit"))
_JOB_RUNS = exists().where(_THE_JOB, JOB_STATUS == "running").correlate(None)
_CLAIMABLE = (
    _THE_UNIT & (UnitRow.state == "queued") & exists().where(WorkerRow.id == bindparam("worker"))
)
_CLAIMED = _THE_UNIT & (UnitRow.attempt == bindparam("fence")) & (UnitRow.state == "running")
_HELD = _CLAIMED & _JOB_RUNS
_LEASE_END = Now() + bindparam("lease", type_=Double)
_PENDING = {"state": "pending", "worker_id": None}

_CLAIM = (
    update(JobRow)
    .where(_THE_JOB, JOB_STATUS == "queued", exists().where(_CLAIMABLE))
    .values(status="running", resumed_at=Now(), started_at=func.coalesce(JobRow.started_at, Now())),
    update(UnitRow)
    .where(_CLAIMABLE, _JOB_RUNS)
    .values(
        state="running",
        attempt=UnitRow.attempt + 1,
        worker_id=bindparam("worker"),
        due_at=_LEASE_END,
    )
    .returning(UnitRow.attempt),
)
_LEASE_LEFT = select(UnitRow.due_at - Now()).where(_HELD)
_RENEW = update(UnitRow).where(_HELD).values(due_at=_LEASE_END).returning(UnitRow.number)
_HAND_BACK = update(UnitRow).where(_CLAIMED).values(_PENDING)
_LOCK_HELD_UNIT = select(UnitRow.job_id).where(_HELD).with_for_update()
_LOCK_JOB = {
    skips: select(JobRow)
    .where(_THE_JOB)
    .with_for_update(skip_locked=skips)
    .execution_options(populate_existing=True)
    for skips in (False, True)
}
_FINISH_LAST = update(UnitRow).where(_CLAIMED).values(state="finished", seconds=bindparam("took"))
_NOW = select(Now())
_last_if_due = select(JobRow.units_done).where(
    _THE_JOB, JobRow.units_done == JobRow.units_total - 1
)
_FINISH_UNIT = (
    select(JobRow.id).where(_THE_JOB).with_for_update(),
    update(JobRow)
    .where(JobRow.id == _LOCK_HELD_UNIT.scalar_subquery())
    .values(units_done=JobRow.units_done + 1, served_at=Now()),
    update(UnitRow)
    .where(_HELD)
    .values(state="finished", part=bindparam("output"), seconds=bindparam("took")),
    update(UnitRow)
    .filter_by(job_id=bindparam("job"), number=_last_if_due.scalar_subquery(), state="waiting")
    .values(state="pending"),
)


def claim(
    database: Database, job_id: str, number: int, *, worker_id: str, lease_seconds: float
) -> Claim | None:
    """None if the message was stale or a duplicate, or if the worker is shutting down."""
    values = {"job": job_id, "unit": number, "worker": worker_id, "lease": lease_seconds}
    _, claimed = database.at_once([(statement, values) for statement in _CLAIM])
    return Claim(job_id, number, claimed[0][0]) if claimed else None


def is_held(session: Session, claim: Claim) -> bool:
    return session.connection().scalar(_LEASE_LEFT, claim.key) is not None


def renew(database: Database, claim: Claim, lease_seconds: float) -> bool:
    """False once the claim is gone: finished, cancelled or taken back. Most calls only read."""
    (held,) = database.at_once([(_LEASE_LEFT, claim.key)])
    if held and held[0][0] <= RENEW_AT * lease_seconds:
        (held,) = database.at_once([(_RENEW, claim.key | {"lease": lease_seconds})], durable=False)
    return bool(held)


def hand_back(database: Database, claim: Claim) -> None:
    """Put the unit back with no attempt counted against it."""
    database.at_once([(_HAND_BACK, claim.key)])


def finish_unit(database: Database, claim: Claim, part: str, seconds: float) -> None:
    """Store a part, unless the claim is gone. The last part frees the unit that combines."""
    values = claim.key | {"output": part, "took": seconds}
    steps = [(statement, values) for statement in _FINISH_UNIT]
    database.at_once(steps, durable=seconds > BRIEF_SECONDS)


def finish_job(
    database: Database, claim: Claim, store: Callable[[Session], None], seconds: float
) -> None:
    """What `store` writes appears with the job's success, or not at all if the claim is gone."""
    with database.write() as session:
        store(session)
        if job := _lock_if_held(session, claim):
            session.connection().execute(_FINISH_LAST, claim.key | {"took": seconds})
            job.units_done += 1
            end_job(session, job, "succeeded")
        else:
            session.rollback()


def fail(database: Database, claim: Claim, error: EvenhandError) -> None:
    with database.write() as session:
        if job := _lock_if_held(session, claim):
            end_job(session, job, "failed", error)


def take_back(
    database: Database,
    claim: Claim,
    *,
    cause: str,
    failure: type[EvenhandError] = EvenhandError,
    if_expired: bool = False,
) -> None:
    """Offer a unit again after it lost its process, up to ATTEMPTS in all."""
    with database.write() as session:
        if not (job := _lock_if_held(session, claim, skip_locked=if_expired)):
            return
        lost = _HAND_BACK.where(UnitRow.due_at < Now() if if_expired else true())
        counted = lost.values(losses=UnitRow.losses + 1).returning(UnitRow.losses)
        if (losses := session.connection().scalar(counted, claim.key)) is None:
            return
        log.warning("unit lost", job=job.id, unit=claim.number, cause=cause)
        if losses >= ATTEMPTS:
            error = failure(
                f"Unit {claim.number} lost its process {ATTEMPTS} times; the last time, {cause}. "
                "It may need more memory than the worker has: give it more, or lower "
                "EVENHAND_SLOTS. A retry keeps the finished units."
            )
            end_job(session, job, "failed", error)


def _lock_if_held(session: Session, claim: Claim, *, skip_locked: bool = False) -> JobRow | None:
    job = session.scalar(_LOCK_JOB[skip_locked], claim.key)
    return job if job and session.connection().scalar(_LOCK_HELD_UNIT, claim.key) else None


def release(session: Session, which: ColumnElement[bool]) -> None:
    """Put back units of any jobs, with no attempt counted. One that is locked is left out."""
    key = UnitRow.job_id, UnitRow.number
    unlocked = select(*key).where(UNIT_IS_OUT, which).with_for_update(skip_locked=True)
    freed = update(UnitRow).where(UNIT_IS_OUT, tuple_(*key).in_(unlocked.correlate(None)))
    session.connection().execute(freed.values(_PENDING))


def release_job(session: Session, job: JobRow) -> None:
    """Put back the units of a job that is locked. Their slots see it and stop."""
    out = update(UnitRow).where(UNIT_IS_OUT, UnitRow.job_id == job.id)
    session.connection().execute(out.values(_PENDING))


def end_job(
    session: Session, job: JobRow, status: Status, error: EvenhandError | None = None
) -> None:
    """The job must be locked."""
    job.finished_at = session.connection().scalar(_NOW)
    job.status = status
    job.error = json.dumps(error.problem()) if error else None
    if status != "succeeded":
        release_job(session, job)
    if job.subject is None:
        emit_job_ended(session, job)
    ended = partial(log.info, "job ended", job=job.id, kind=job.kind, status=status)
    event.listen(session, "after_commit", lambda _: ended())
    if job.runs_again:
        hidden.queue_again(session, job)
