"""What the elected process does each second to make good every loss. It reads before it writes."""

import re

from sqlalchemy import delete, exists, select

from evenhand.errors import Conflict
from evenhand.jobs import leases
from evenhand.jobs.dispatch import fill_slots
from evenhand.jobs.leases import Claim
from evenhand.jobs.queues import Broker, Queue, open_lane
from evenhand.logs import log
from evenhand.store.database import Database, Now
from evenhand.store.tables.jobs import (
    JOB_IS_ACTIVE,
    JOB_STATUS,
    UNIT_IS_OUT,
    JobRow,
    LaneRow,
    UnitRow,
    WorkerRow,
)
from evenhand.version import VERSION

# After an outage or a stall of the database, live slots get this long to renew their leases.
# A process believes in a freeze for 2 s more, and its next heartbeat may be 1 s away.
GRACE_TICKS = 4
IDLE_LANE_SECONDS = 10

_JOB_IN_LANE = (
    (JobRow.workspace == LaneRow.workspace)
    & (JobRow.version == LaneRow.version)
    & (JobRow.needs_sdpa == LaneRow.needs_sdpa)
)
_LANE_IS_IDLE = (LaneRow.served_at < Now() - IDLE_LANE_SECONDS) & ~exists().where(
    JOB_IS_ACTIVE, _JOB_IN_LANE
)
# A unit that went out in the instant that its job ended. It can store nothing.
_STRAY = ~exists().where(
    JobRow.id == UnitRow.job_id, (JOB_STATUS == "queued") | (JOB_STATUS == "running")
)
_OVERDUE = (UnitRow.state == "queued") & (UnitRow.due_at < Now())
_QUEUE = JobRow.version, JobRow.needs_sdpa
_SURVEY = (
    select(Now()),
    select(WorkerRow.id).where(WorkerRow.due_at < Now()),
    select(UnitRow.job_id, UnitRow.number, UnitRow.attempt).where(
        UnitRow.state == "running", UnitRow.due_at < Now()
    ),
    select(UnitRow.job_id).where(UNIT_IS_OUT, _STRAY).limit(1),
    select(*_QUEUE).join(UnitRow).where(_OVERDUE).distinct(),
    # These two are compared here. With old statistics, Postgres would try every pair.
    select(LaneRow.served_at, LaneRow.workspace, LaneRow.version, LaneRow.needs_sdpa),
    select(JobRow.workspace, *_QUEUE).where(JOB_IS_ACTIVE).distinct(),
    select(WorkerRow.version, WorkerRow.has_sdpa, WorkerRow.slots > 0).distinct(),
)


class Recovery:
    def __init__(self, database: Database, broker: Broker, worker_id: str, lease: float) -> None:
        self._database, self._broker = database, broker
        self._worker_id, self._lease = worker_id, lease
        self._sound_ticks = 0
        self._ticked_at = 0.0
        self._unserved: set[Queue] = set()

    def rest(self) -> None:
        """This tick was missed, and heartbeats may have been too."""
        self._sound_ticks = 0

    def run(self) -> None:
        sound_ticks, self._sound_ticks = self._sound_ticks, 0
        survey = self._database.at_once([(statement, {}) for statement in _SURVEY])
        ((now,),), silent, expired, strays, overdue, lanes, busy, offers = survey
        wanted = {tuple(lane) for lane in busy}
        # Whatever held this timer up, such as a laptop's sleep, held heartbeats too.
        if now - self._ticked_at > self._lease / 2:
            sound_ticks = 0
        self._sound_ticks, self._ticked_at = sound_ticks + 1, now
        queues = {Queue(version, sdpa) for _, version, sdpa in wanted}
        versions = {queue.version for queue in queues}

        if sound_ticks >= GRACE_TICKS:
            if any(worker_id != self._worker_id for (worker_id,) in silent):
                self._drop_silent_workers()
            for unit in expired:
                cause = "its worker went silent"
                leases.take_back(self._database, Claim(*unit), cause=cause, if_expired=True)
            for version in versions - {version for version, *_ in offers}:
                if _numbers(version) < _numbers(VERSION):
                    self._fail_jobs_of(version)
            self._report_unserved(queues, offers)
        laneless = wanted - {lane[1:] for lane in lanes}
        unused = (lane[1:] for lane in lanes if lane[0] < now - IDLE_LANE_SECONDS)
        if strays or laneless or not wanted.issuperset(unused):
            with self._database.write() as session:
                leases.release(session, _STRAY)
                idle = select(LaneRow.id).where(_LANE_IS_IDLE).with_for_update(skip_locked=True)
                session.connection().execute(delete(LaneRow).where(LaneRow.id.in_(idle)))
                for workspace, version, sdpa in laneless:
                    open_lane(session, workspace, Queue(version, sdpa))
        try:
            for queue in overdue:
                self._recall_lost_messages(Queue(*queue))
        finally:
            for version in versions:
                fill_slots(self._database, self._broker, version)

    def _drop_silent_workers(self) -> None:
        silent = select(WorkerRow.id).where(
            WorkerRow.due_at < Now(), WorkerRow.id != self._worker_id
        )
        with self._database.write() as session:
            unlocked = silent.with_for_update(skip_locked=True)
            session.connection().execute(delete(WorkerRow).where(WorkerRow.id.in_(unlocked)))

    def _recall_lost_messages(self, queue: Queue) -> None:
        # Age alone proves nothing: behind busy slots a message waits, and resending floods them.
        if self._broker.is_empty(queue):
            of_queue = select(JobRow.id).filter_by(id=UnitRow.job_id, **queue._asdict())
            with self._database.write() as session:
                leases.release(session, _OVERDUE & exists(of_queue))

    def _fail_jobs_of(self, version: str) -> None:
        """They were left unfinished at an upgrade. Hidden ones start again under this release."""
        error = Conflict(
            f"Evenhand {version} took this job, and this is {VERSION}. One result must not mix "
            "releases: submit the spec again."
        )
        left = select(JobRow).where(JOB_IS_ACTIVE, JobRow.version == version).limit(100)
        with self._database.write() as session:
            for job in session.scalars(left.with_for_update(skip_locked=True)).all():
                job.runs_again = job.subject is not None
                leases.end_job(session, job, "failed", error)

    def _report_unserved(self, queues: set[Queue], offers: list[tuple[str, bool, bool]]) -> None:
        served = {
            Queue(version, needs_sdpa)
            for version, has_sdpa, has_slots in offers
            for needs_sdpa in (False, has_sdpa)
            if has_slots
        }
        for queue in queues - served - self._unserved:
            log.warning("jobs wait for a worker that can run them", **queue._asdict())
        self._unserved = queues - served


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
