"""Keep as many units out as there are slots, shared evenly between workspaces and then their jobs.

Any process may dispatch at any time. Two that act in the same instant skip each other's rows, and
may send a few units too many, which then wait in the broker for a slot. Only the elected process
tries again when it sent too few: if all did, a busy database would get ever busier.
"""

import math
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from sqlalchemy import (
    BigInteger,
    bindparam,
    case,
    false,
    func,
    literal_column,
    select,
    tuple_,
    update,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from evenhand.errors import OutOfSpace, Unavailable
from evenhand.jobs.queues import Broker, Queue, UnitId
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

__all__ = ["Broker", "dispatch", "fill_slots"]

# Long enough for a message that has left the broker's list to be claimed.
RESEND_SECONDS = 2
# One round serves at most this many workspaces, and starts this many jobs of each.
JOBS_PER_ROUND = 8
FILLING_SECONDS = 1


class _Among(FunctionElement[Any]):
    """`column IN (subquery)`, where Postgres must run the subquery first, and only once."""

    inherit_cache = True


@compiles(_Among)
def _among(element: _Among, compiler: Any, **options: Any) -> str:
    column, subquery = (compiler.process(clause, **options) for clause in element.clauses)
    is_sqlite = compiler.dialect.name == "sqlite"
    return f"{column} IN {subquery}" if is_sqlite else f"{column} = ANY(ARRAY{subquery})"


# Said twice, the state is no constant, and only its own index gives this order. Otherwise the
# planner may take the primary key, and walk past every finished unit of the job.
_PENDING = (
    select(UnitRow.number)
    .where(UnitRow.state.in_([literal_column("'pending'")] * 2))
    .order_by(UnitRow.state, UnitRow.number)
)
_NEXT_UNIT = (
    _PENDING.where(UnitRow.job_id == JobRow.id).limit(1).correlate(JobRow).scalar_subquery()
)
_UNFINISHED = select(JobRow.id).where(JOB_IS_ACTIVE).order_by(JobRow.served_at, JobRow.created_at)
_IS_IDLE = JobRow.id.not_in(select(UnitRow.job_id).where(UNIT_IS_OUT).correlate(None))
_UNITS_OUT = select(func.count()).where(UNIT_IS_OUT).correlate(None).scalar_subquery()

_SLOTS = (
    select(WorkerRow.has_sdpa, func.sum(WorkerRow.slots))
    .filter_by(version=bindparam("release"))
    .group_by(WorkerRow.has_sdpa)
)
_out = select(UnitRow.job_id, func.count().label("units")).where(UNIT_IS_OUT).group_by("job_id")
_OUT = _out.subquery()
_has_more = (JobRow.units_total > 1) & JOB_IS_ACTIVE & _NEXT_UNIT.is_not(None)
_each = (
    select(JobRow.workspace, JobRow.version, JobRow.needs_sdpa)
    .add_columns(case((_has_more, JobRow.id)).label("job"), JobRow.served_at, _OUT.c.units)
    .join_from(_OUT, JobRow, JobRow.id == _OUT.c.job_id)
    .subquery()
)
# A row for each job that has more to send, and one for the rest of each lane.
_group = _each.c.workspace, _each.c.version, _each.c.needs_sdpa, _each.c.job
_JOBS_OUT = select(*_group, func.sum(_each.c.units), func.min(_each.c.served_at)).group_by(*_group)
_of_lane = _UNFINISHED.filter_by(
    workspace=LaneRow.workspace, version=LaneRow.version, needs_sdpa=LaneRow.needs_sdpa
)
_first_of_lane = _of_lane.limit(1).correlate(LaneRow)
_LANES = (
    select(LaneRow.served_at, LaneRow.workspace, LaneRow.needs_sdpa)
    .add_columns(_first_of_lane.where(_IS_IDLE).scalar_subquery())
    .filter_by(version=bindparam("release"), needs_sdpa=bindparam("sdpa"))
    .where(_first_of_lane.scalar_subquery().is_not(None))
    .order_by(LaneRow.served_at)
    # Enough to reach past every workspace that has a unit out.
    .limit(select(_UNITS_OUT + JOBS_PER_ROUND).scalar_subquery())
)
# Seldom is there such a lane, and this is far quicker to plan.
_SDPA = select(LaneRow.id).filter_by(version=bindparam("release"), needs_sdpa=True).limit(1)
_most = bindparam("most", type_=BigInteger)
_idle_in_lane = _UNFINISHED.where(_IS_IDLE).filter_by(
    workspace=bindparam("space"), version=bindparam("release"), needs_sdpa=bindparam("sdpa")
)
_IDLE_JOBS = _idle_in_lane.limit(_most)

_ROOM = bindparam("ceiling", type_=BigInteger) - _UNITS_OUT
_room = select(_ROOM.label("units")).subquery()
_allowed = case((_room.c.units < 0, 0), (_room.c.units < _most, _room.c.units), else_=_most)
# It runs once, and hides the job: shown a job that seems small, the planner would walk its units.
_next_units = (
    _PENDING.add_columns(UnitRow.job_id)
    .filter_by(job_id=bindparam("job"))
    .limit(select(_allowed).scalar_subquery())
    .with_for_update(skip_locked=True)
    .correlate(None)
    .cte("next_units", nesting=True)
)
_QUEUE = (
    update(UnitRow)
    .values(state="queued", due_at=Now() + RESEND_SECONDS)
    .returning(UnitRow.job_id, UnitRow.number)
)
_QUEUE_UNITS = _QUEUE.where(tuple_(UnitRow.number, UnitRow.job_id).in_(select(_next_units)))
# The database picks the job, so that those who ask at once each get another.
_next_job = _idle_in_lane.add_columns(_NEXT_UNIT).limit(1).with_for_update(skip_locked=True)
_START_JOB = _QUEUE.where(
    tuple_(UnitRow.job_id, UnitRow.number) == _next_job.correlate(None).scalar_subquery(),
    func.coalesce(UnitRow.state, "") == "pending",
    _ROOM > 0,
)
# The time only breaks ties, so a lane that is locked goes without.
_unlocked = (
    select(LaneRow.id)
    .filter_by(workspace=bindparam("space"))
    # Shown these columns, the planner might walk the lanes of all workspaces.
    .where(func.coalesce(LaneRow.version, "") == bindparam("release"))
    .where(func.coalesce(LaneRow.needs_sdpa, false()) == bindparam("sdpa"))
    .with_for_update(skip_locked=True)
)
_STAMP_LANE = (
    update(LaneRow)
    .where(_Among(LaneRow.id, _unlocked.correlate(None).scalar_subquery()))
    .values(served_at=Now())
)


@dataclass(eq=False)
class _Lane:
    workspace: str
    queue: Queue
    idle_jobs: list[str]
    """The first in turn of those with no unit out."""
    share: int = 0
    """The free slots that it gets in this round."""
    jobs: dict[str, int] = field(default_factory=dict)
    """The units out of each job that has more to send, the job served longest ago first."""

    @property
    def key(self) -> dict[str, Any]:
        version, sdpa = self.queue
        return {"space": self.workspace, "release": version, "sdpa": sdpa}


def dispatch(
    database: Database, broker: Broker, *, most: float = math.inf, version: str = VERSION
) -> int:
    """One round: how many units it sent. What an outage stops, the timer reports and makes good."""
    with suppress(Unavailable, OutOfSpace):
        lanes, ceiling = _share_free_slots(database, version, most)
        return _send(database, broker, lanes, ceiling) if lanes else 0
    return 0


def fill_slots(database: Database, broker: Broker, version: str = VERSION) -> None:
    deadline = time.monotonic() + FILLING_SECONDS
    while dispatch(database, broker, version=version) and time.monotonic() < deadline:
        pass


def _share_free_slots(database: Database, version: str, most: float) -> tuple[list[_Lane], int]:
    """Each goes to the workspace with the fewest units out, or else to that served longest ago.

    Also gives the number of units, of all releases, that are out when the slots are full.
    """
    release = {"release": version}
    offered, jobs_out, usual, with_sdpa = database.at_once(
        [(_SLOTS, release), (_JOBS_OUT, {}), (_LANES, release | {"sdpa": False}), (_SDPA, release)]
    )
    if with_sdpa:
        (with_sdpa,) = database.at_once([(_LANES, release | {"sdpa": True})])
    slots = {has_sdpa: int(count) for has_sdpa, count in offered}
    free, free_for_sdpa = sum(slots.values()), slots.get(True, 0)
    lanes = {
        (workspace, sdpa): _Lane(workspace, Queue(version, sdpa), [idle] if idle else [])
        for _, workspace, sdpa, idle in sorted(usual + with_sdpa, key=itemgetter(0))
    }
    out: Counter[str] = Counter()
    for workspace, its_version, sdpa, job_id, count, _ in sorted(jobs_out, key=itemgetter(-1)):
        out[workspace] += (units := int(count))
        if its_version == version:
            free -= units
            free_for_sdpa -= units * sdpa
            if job_id and (lane := lanes.get((workspace, sdpa))):
                lane.jobs[job_id] = units
    ceiling = out.total() + free

    waiting = [lane for lane in lanes.values() if lane.idle_jobs or lane.jobs]
    served: list[_Lane] = []
    for _ in range(int(min(free, most))):
        runnable = [one for one in waiting if free_for_sdpa > 0 or not one.queue.needs_sdpa]
        if not runnable or len(served) == JOBS_PER_ROUND:
            break
        lane = min(runnable, key=lambda one: out[one.workspace])
        if not lane.share:
            served.append(lane)
        lane.share += 1
        out[lane.workspace] += 1
        free_for_sdpa -= lane.queue.needs_sdpa
    return served, ceiling


def _share_among_jobs(lane: _Lane) -> Counter[str]:
    """Each slot goes to the job with the fewest units out."""
    out = dict.fromkeys(lane.idle_jobs, 0) | lane.jobs
    shares: Counter[str] = Counter()
    for _ in range(lane.share if out else 0):
        job_id = min(out, key=out.__getitem__)
        shares[job_id] += 1
        out[job_id] += 1
    return shares


def _send(database: Database, broker: Broker, lanes: list[_Lane], ceiling: int) -> int:
    """How many units were sent."""
    if wide := [lane for lane in lanes if lane.share > 1 and lane.idle_jobs]:
        asked = [(_IDLE_JOBS, one.key | {"most": min(one.share, JOBS_PER_ROUND)}) for one in wide]
        for lane, rows in zip(wide, database.at_once(asked), strict=True):
            lane.idle_jobs = [job_id for (job_id,) in rows]
    starts: list[tuple[Queue, Step]] = []
    more_units: list[tuple[Queue, Step]] = []
    for lane in lanes:
        values = lane.key | {"ceiling": ceiling}
        if len(lane.idle_jobs) >= min(lane.share, JOBS_PER_ROUND):
            starts += [(lane.queue, (_START_JOB, values))] * len(lane.idle_jobs)
        else:
            more_units += [
                (lane.queue, (_QUEUE_UNITS, values | {"job": job_id, "most": units}))
                for job_id, units in _share_among_jobs(lane).items()
            ]
    # A start locks its job and then its unit, so it comes before any unit is locked without one.
    sends = starts + more_units
    steps = [step for _, step in sends] + [(_STAMP_LANE, lane.key) for lane in lanes]
    messages: dict[Queue, list[UnitId]] = defaultdict(list)
    for (queue, _), rows in zip(sends, database.at_once(steps, durable=False), strict=False):
        messages[queue] += sorted((job_id, number) for job_id, number in rows)
    for queue, units_sent in messages.items():
        broker.publish(units_sent, queue)
    return sum(map(len, messages.values()))
