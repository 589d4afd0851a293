"""Keep as many units out as there are slots, shared evenly between workspaces and then their jobs.

Any process may dispatch at any time, and never waits for a lock. Two that act in the same instant
may send a few units too many, which then wait in the broker for a slot.
"""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, bindparam, case, exists, func, select, update
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from evenhand.errors import OutOfSpace, Unavailable
from evenhand.jobs.queues import Broker, Queue
from evenhand.store.database import Database, Now
from evenhand.store.postgres import Step
from evenhand.store.tables.jobs import (
    JOB_IS_ACTIVE,
    UNIT_IS_OUT,
    JobRow,
    LaneRow,
    UnitRow,
    WorkerRow,
)
from evenhand.version import VERSION

__all__ = ["Broker", "dispatch"]

# Long enough for a message that has left the broker's list to be claimed.
RESEND_SECONDS = 2
# One round starts at most this many jobs, which bounds the work that racing rounds repeat.
JOBS_PER_ROUND = 8


class _Among(FunctionElement[Any]):
    """`column IN (subquery)`, where Postgres must run the subquery first, and only once."""

    inherit_cache = True


@compiles(_Among)
def _among(element: _Among, compiler: Any, **options: Any) -> str:
    column, subquery = (compiler.process(clause, **options) for clause in element.clauses)
    is_sqlite = compiler.dialect.name == "sqlite"
    return f"{column} IN {subquery}" if is_sqlite else f"{column} = ANY(ARRAY{subquery})"


def _in_lane(table: type[JobRow | LaneRow]) -> ColumnElement[bool]:
    return (
        (table.workspace == bindparam("space"))
        & (table.version == bindparam("release"))
        & (table.needs_sdpa == bindparam("sdpa"))
    )


_PENDING = select(UnitRow.number).filter_by(state="pending").order_by(UnitRow.number)
_HAS_PENDING = (
    _PENDING.where(UnitRow.job_id == JobRow.id).limit(1).correlate(JobRow).scalar_subquery()
).is_not(None)
_WAITING = (
    select(JobRow.id)
    .where(JOB_IS_ACTIVE, _HAS_PENDING)
    .order_by(JobRow.served_at, JobRow.created_at)
)
_UNITS_OUT = select(func.count()).where(UNIT_IS_OUT).correlate(None).scalar_subquery()

_SLOTS = (
    select(WorkerRow.has_sdpa, func.sum(WorkerRow.slots))
    .filter_by(version=bindparam("release"))
    .group_by(WorkerRow.has_sdpa)
)
_out = select(UnitRow.job_id, func.count().label("units")).where(UNIT_IS_OUT).group_by("job_id")
_OUT = _out.subquery()
_JOBS_OUT = (
    select(JobRow.id, JobRow.workspace, JobRow.version, JobRow.needs_sdpa, _OUT.c.units)
    .add_columns(JOB_IS_ACTIVE & _HAS_PENDING)
    .join_from(_OUT, JobRow, JobRow.id == _OUT.c.job_id)
    .order_by(JobRow.served_at)
)
_first_waiting = _WAITING.filter_by(
    workspace=LaneRow.workspace, version=LaneRow.version, needs_sdpa=LaneRow.needs_sdpa
)
_LANES = (
    select(LaneRow.served_at, LaneRow.workspace, LaneRow.needs_sdpa)
    .filter_by(version=bindparam("release"), needs_sdpa=bindparam("sdpa"))
    .where(_first_waiting.limit(1).correlate(LaneRow).scalar_subquery().is_not(None))
    .order_by(LaneRow.served_at)
    # Enough to reach past every workspace that has a unit out.
    .limit(select(_UNITS_OUT + JOBS_PER_ROUND).scalar_subquery())
)
_IDLE_JOBS = _WAITING.where(
    _in_lane(JobRow), ~exists().where(UnitRow.job_id == JobRow.id, UNIT_IS_OUT)
).limit(bindparam("most", type_=BigInteger))

_room = select((bindparam("ceiling", type_=BigInteger) - _UNITS_OUT).label("units")).subquery()
_most = bindparam("most", type_=BigInteger)
_allowed = case((_room.c.units < 0, 0), (_room.c.units < _most, _room.c.units), else_=_most)
_next_units = (
    _PENDING.filter_by(job_id=bindparam("job"))
    .limit(select(_allowed).scalar_subquery())
    .with_for_update(skip_locked=True)
    .correlate(None)
)
_QUEUE_UNITS = (
    update(UnitRow)
    .filter_by(job_id=bindparam("job"))
    .where(_Among(UnitRow.number, _next_units.scalar_subquery()))
    .values(state="queued", due_at=Now() + RESEND_SECONDS)
    .returning(UnitRow.number)
)


def _stamp(table: type[JobRow | LaneRow], which: ColumnElement[bool]) -> Any:
    """The time only breaks ties, so a row that is locked goes without."""
    unlocked = select(table.id).where(which).with_for_update(skip_locked=True).correlate(None)
    return update(table).where(_Among(table.id, unlocked.scalar_subquery())).values(served_at=Now())


_STAMP_JOB = _stamp(JobRow, JobRow.id == bindparam("job"))
_STAMP_LANE = _stamp(LaneRow, _in_lane(LaneRow))


@dataclass(eq=False)
class _Lane:
    workspace: str
    queue: Queue
    share: int = 0
    """The free slots that it gets in this round."""
    jobs: dict[str, int] = field(default_factory=dict)
    """The units out of each job that has more to send, the job served longest ago first."""

    @property
    def key(self) -> dict[str, Any]:
        version, sdpa = self.queue
        return {"space": self.workspace, "release": version, "sdpa": sdpa}


@dataclass(frozen=True)
class _Room:
    out: int
    """Units of all releases."""
    free: int


def dispatch(database: Database, broker: Broker, version: str = VERSION) -> None:
    """Whatever an outage stops here, the timer reports and makes good."""
    with suppress(Unavailable, OutOfSpace):
        barren_rounds = 0
        while barren_rounds < 2:
            lanes, room = _share_free_slots(database, version)
            if not lanes or (sent := _send(database, broker, lanes, room)) == room.free:
                return
            barren_rounds = 0 if sent else barren_rounds + 1


def _share_free_slots(database: Database, version: str) -> tuple[list[_Lane], _Room]:
    """Each goes to the workspace with the fewest units out, or else to that served longest ago."""
    release = {"release": version}
    offered, jobs_out, usual, with_sdpa = database.at_once(
        [(_SLOTS, release), (_JOBS_OUT, {})]
        + [(_LANES, release | {"sdpa": sdpa}) for sdpa in (False, True)]
    )
    slots = {has_sdpa: int(count) for has_sdpa, count in offered}
    free, free_for_sdpa = sum(slots.values()), slots.get(True, 0)
    lanes = {
        (workspace, sdpa): _Lane(workspace, Queue(version, sdpa))
        for _, workspace, sdpa in sorted(map(tuple, usual + with_sdpa))
    }
    out: Counter[str] = Counter()
    for job_id, workspace, job_version, sdpa, units, has_more in jobs_out:
        out[workspace] += units
        if job_version == version:
            free -= units
            free_for_sdpa -= units * sdpa
            if has_more and (lane := lanes.get((workspace, sdpa))):
                lane.jobs[job_id] = units
    room = _Room(out.total(), free)

    served: list[_Lane] = []
    for _ in range(free):
        candidates = lanes.values() if len(served) < JOBS_PER_ROUND else served
        runnable = [one for one in candidates if free_for_sdpa > 0 or not one.queue.needs_sdpa]
        if not runnable:
            break
        lane = min(runnable, key=lambda one: out[one.workspace])
        if not lane.share:
            served.append(lane)
        elif len(served) == JOBS_PER_ROUND:
            break  # Others may be owed a turn first.
        lane.share += 1
        out[lane.workspace] += 1
        free_for_sdpa -= lane.queue.needs_sdpa
    return served, room


def _share_among_jobs(lane: _Lane, idle_jobs: list[str]) -> Counter[str]:
    """Each slot goes to the job with the fewest units out."""
    if len(idle_jobs) == JOBS_PER_ROUND:
        return Counter(idle_jobs)  # More may be waiting, and are owed a turn first.
    out = dict.fromkeys(idle_jobs, 0) | lane.jobs
    shares: Counter[str] = Counter()
    for _ in range(lane.share if out else 0):
        job_id = min(out, key=out.__getitem__)
        shares[job_id] += 1
        out[job_id] += 1
    return shares


def _send(database: Database, broker: Broker, lanes: list[_Lane], room: _Room) -> int:
    """How many units were sent."""
    idle = database.at_once(
        [(_IDLE_JOBS, lane.key | {"most": min(lane.share, JOBS_PER_ROUND)}) for lane in lanes]
    )
    shares = [
        (lane, job_id, units)
        for lane, rows in zip(lanes, idle, strict=True)
        for job_id, units in _share_among_jobs(lane, [job_id for (job_id,) in rows]).items()
    ]
    if not shares:
        return 0
    ceiling = room.out + room.free
    steps: list[Step] = [
        *(
            (_QUEUE_UNITS, {"job": job, "most": most, "ceiling": ceiling})
            for _, job, most in shares
        ),
        *((_STAMP_JOB, {"job": job}) for _, job, _ in shares),
        *((_STAMP_LANE, lane.key) for lane in lanes),
    ]
    messages = defaultdict(list)
    for (lane, job_id, _), rows in zip(
        shares, database.at_once(steps, durable=False), strict=False
    ):
        messages[lane.queue] += sorted((job_id, number) for (number,) in rows)
    for queue, units in messages.items():
        broker.publish(units, queue)
    return sum(map(len, messages.values()))
