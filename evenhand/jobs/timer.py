"""The upkeep that every server and worker does once a second, and that mends every loss."""

import threading
from dataclasses import dataclass

from sqlalchemy import delete, select

from evenhand.errors import Unavailable
from evenhand.jobs.dispatch import Broker, dispatch
from evenhand.jobs.leases import release, take_back
from evenhand.logs import log, log_fault
from evenhand.settings import Settings
from evenhand.store.database import Database, Now
from evenhand.store.disk import Disk
from evenhand.store.tables import UnitRow, WorkerRow

TICK_SECONDS = 1
# After an outage of the database, live slots get this long to renew their leases.
GRACE_TICKS = 2


@dataclass
class Timer:
    settings: Settings
    database: Database
    broker: Broker
    worker_id: str | None
    """Set if this process has slots to offer."""

    def __post_init__(self) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="timer", daemon=True)
        self._sound_ticks = 0

    def start(self) -> None:
        self.tick()
        self._thread.start()

    def stop(self) -> None:
        """Withdraw this worker's slots and hand back their units."""
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(TICK_SECONDS):
            self.tick()
        if self.worker_id:
            try:
                with self.database.write() as session:
                    session.execute(delete(WorkerRow).filter_by(id=self.worker_id))
                    release(session, UnitRow.worker_id == self.worker_id)
            except Unavailable:
                log.warning("units left to their leases")

    def tick(self) -> None:
        try:
            self._mend_leases()
            self._sound_ticks += 1
        except Exception as error:
            self._sound_ticks = 0
            _report(error)
            return
        for step in (self._show_life, self._sweep, self._recall_lost_messages, self._dispatch):
            try:
                step()
            except Exception as error:
                _report(error)

    def _mend_leases(self) -> None:
        with self.database.write() as session:
            if self.worker_id:
                due_at = Now() + max(self.settings.lease_seconds, 5 * TICK_SECONDS)
                session.merge(
                    WorkerRow(id=self.worker_id, slots=self.settings.slots, due_at=due_at)
                )
            if self._sound_ticks >= GRACE_TICKS:
                session.execute(delete(WorkerRow).where(WorkerRow.due_at < Now()))
                take_back(session, UnitRow.due_at < Now(), cause="its worker went silent")

    def _recall_lost_messages(self) -> None:
        overdue = (UnitRow.state == "queued") & (UnitRow.due_at < Now())
        with self.database.read() as session:
            any_overdue = session.scalar(select(UnitRow.number).where(overdue).limit(1)) is not None
        # Age alone proves nothing: behind busy slots a message waits, and resending floods them.
        if any_overdue and self.broker.is_empty():
            with self.database.write() as session:
                release(session, overdue)

    def _dispatch(self) -> None:
        dispatch(self.database, self.broker)

    def _show_life(self) -> None:
        """For health checks, since a worker has no port."""
        (self.settings.data_dir / "alive").touch()

    def _sweep(self) -> None:
        with self.database.read() as session:
            Disk(self.settings.data_dir).sweep(session)


def _report(error: Exception) -> None:
    if isinstance(error, Unavailable):
        log.warning("upkeep put off", reason=str(error))
    else:
        log_fault("upkeep failed", error)
