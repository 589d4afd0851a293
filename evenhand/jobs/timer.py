"""The upkeep that every server and worker does once a second, and that mends every loss."""

import threading
from dataclasses import dataclass

from sqlalchemy import delete, select

from evenhand.errors import OutOfSpace, Unavailable
from evenhand.jobs.dispatch import Broker, dispatch
from evenhand.jobs.leases import release, take_back
from evenhand.logs import log, log_fault
from evenhand.settings import Settings
from evenhand.store.blobs import discard_abandoned
from evenhand.store.database import Database, Now, explained
from evenhand.store.disk import Disk
from evenhand.store.tables import UnitRow, WorkerRow

TICK_SECONDS = 1
# After an outage or a stall of the database, live slots get this long to renew their leases.
GRACE_TICKS = 2
CHUNKS_PER_TICK = 8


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
        self._ticked_at = 0.0
        self._trouble: set[str] = set()

    def start(self) -> None:
        self.tick()
        self._thread.start()

    def stop(self) -> bool:
        """Withdraw this worker's slots. False if their units could not be handed back."""
        self._stopping.set()
        self._thread.join()
        if self.worker_id:
            try:
                with self.database.write() as session:
                    session.execute(delete(WorkerRow).filter_by(id=self.worker_id))
                    release(session, UnitRow.worker_id == self.worker_id)
            except (Unavailable, OutOfSpace):
                log.warning("units left to their leases")
                return False
        return True

    def _run(self) -> None:
        while not self._stopping.wait(TICK_SECONDS):
            self.tick()

    def tick(self) -> None:
        """No step waits on another's success: with a full disk, the sweep is what frees it."""
        trouble = set()
        for step in (self._mend_leases, self._sweep, self._recall_lost_messages, self._dispatch):
            try:
                step()
            except (Unavailable, OutOfSpace) as error:
                trouble.add(str(error))
            except Exception as error:
                log_fault("upkeep failed", error)
        for reason in trouble - self._trouble:
            log.warning("upkeep put off", reason=reason)
        if self._trouble and not trouble:
            log.info("upkeep resumed")
        self._trouble = trouble

    def _mend_leases(self) -> None:
        sound_ticks, self._sound_ticks = self._sound_ticks, 0
        lease = max(self.settings.lease_seconds, 5 * TICK_SECONDS)
        with self.database.write() as session:
            now = session.scalars(select(Now())).one()
            if self.worker_id:
                session.merge(
                    WorkerRow(id=self.worker_id, slots=self.settings.slots, due_at=now + lease)
                )
            # Whatever held this timer up, such as a lock or a laptop's sleep, held heartbeats too.
            if now - self._ticked_at > lease / 2:
                sound_ticks = 0
            if sound_ticks >= GRACE_TICKS:
                session.execute(delete(WorkerRow).where(WorkerRow.due_at < now))
                take_back(session, UnitRow.due_at < now, cause="its worker went silent")
        self._sound_ticks, self._ticked_at = sound_ticks + 1, now
        # For health checks, since a worker has no port.
        with explained():
            (self.settings.data_dir / "alive").touch()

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

    def _sweep(self) -> None:
        with self.database.read() as session:
            Disk(self.settings.data_dir).sweep(session)
        discard_abandoned(self.database, most_chunks=CHUNKS_PER_TICK)
