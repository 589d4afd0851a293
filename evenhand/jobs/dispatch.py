"""Keep as many units out as there are slots, shared fairly between the jobs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session

from evenhand.errors import OutOfSpace, Unavailable
from evenhand.resources import ACTIVE
from evenhand.store import load
from evenhand.store.database import Database, Now
from evenhand.store.tables import JobRow, UnitRow

UnitId = tuple[str, int]

# Long enough for a message that has left the broker's list to be claimed.
RESEND_SECONDS = 2


class Broker(Protocol):
    def publish(self, units: Sequence[UnitId]) -> None:
        """Returns at once. A message may be lost, and the timer then sends it again."""

    def is_empty(self) -> bool:
        """Raises Unavailable, soon, if the broker cannot be reached."""


def dispatch(database: Database, broker: Broker) -> None:
    """Whatever an outage stops here, the timer reports and makes good."""
    with suppress(Unavailable, OutOfSpace):
        with database.write() as session:
            units = _queue_units(session)
        if units:
            broker.publish(units)


def _queue_units(session: Session) -> list[UnitId]:
    slots = load.slots(session)
    active = Counter(
        session.scalars(select(UnitRow.job_id).where(UnitRow.state.in_(("queued", "running"))))
    )
    free = slots - active.total()
    if free <= 0:
        return []
    has_work = exists().where(UnitRow.state == "pending", UnitRow.job_id == JobRow.id)
    # Among jobs with equally few active units, the one served longest ago goes first.
    waiting = list(
        session.scalars(
            select(JobRow.id)
            .where(JobRow.status.in_(ACTIVE), has_work)
            .order_by(JobRow.served_at, JobRow.created_at)
            .limit(slots)
        )
    )
    queued: list[UnitId] = []
    while waiting and len(queued) < free:
        job_id = min(waiting, key=active.__getitem__)
        number = _queue_next_unit(session, job_id)
        if number is None:
            waiting.remove(job_id)
        else:
            active[job_id] += 1
            queued.append((job_id, number))
    return queued


def _queue_next_unit(session: Session, job_id: str) -> int | None:
    connection = session.connection()
    pending = select(UnitRow.number).filter_by(state="pending", job_id=job_id)
    number = connection.scalar(pending.order_by(UnitRow.number).limit(1))
    if number is not None:
        unit = update(UnitRow).filter_by(job_id=job_id, number=number)
        connection.execute(unit.values(state="queued", due_at=Now() + RESEND_SECONDS))
        connection.execute(update(JobRow).filter_by(id=job_id).values(served_at=Now()))
    return number
