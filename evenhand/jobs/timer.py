"""The threads that keep a process known, its disk tidy and, if it is elected, the jobs moving."""

import threading
import time
from collections.abc import Callable
from functools import partial

from evenhand.errors import OutOfSpace, Unavailable
from evenhand.ids import new_id
from evenhand.jobs.presence import Presence
from evenhand.jobs.queues import Broker
from evenhand.jobs.recovery import Recovery
from evenhand.jobs.upkeep import UPKEEP, Upkeep
from evenhand.logs import log, log_fault
from evenhand.settings import Settings
from evenhand.store.database import Database, explained
from evenhand.store.disk import Disk

TICK_SECONDS = 1
# A thread that waits for a frozen server is left behind.
STOP_SECONDS = 2


class Timer:
    def __init__(
        self, settings: Settings, database: Database, broker: Broker, worker_id: str | None
    ) -> None:
        """`worker_id` is set if this process has slots to offer."""
        self._settings, self._database = settings, database
        own_id, slots = (worker_id, settings.slots) if worker_id else (new_id("worker"), 0)
        lease = max(settings.lease_seconds, 5 * TICK_SECONDS)
        self.presence = Presence(database, own_id, slots=slots, lease=lease)
        self.recovery = Recovery(database, broker, own_id, lease)
        self._stopping = threading.Event()
        self._trouble: dict[object, str] = {}
        # No step waits on another: with a full disk, the sweep is what frees it.
        steps = [(step, TICK_SECONDS) for step in (self._beat, self._recover, self._sweep)]
        upkeep = [(partial(self._keep_up, one), one.seconds) for one in UPKEEP]
        self._threads = [
            threading.Thread(target=self._repeat, args=step, name="timer", daemon=True)
            for step in (*steps, *upkeep)
        ]

    def start(self) -> None:
        self.tick()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Withdraw this process's slots, and make way for another to be elected."""
        self._stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(deadline - time.monotonic())
        self._attempt(self.presence.withdraw)

    def tick(self) -> None:
        for step in (self._beat, self._recover, self._sweep):
            self._attempt(step)

    def _repeat(self, step: Callable[[], object], seconds: float) -> None:
        while not self._stopping.wait(seconds):
            self._attempt(step)

    def _attempt(self, step: Callable[[], object]) -> None:
        try:
            with explained():
                step()
        except (Unavailable, OutOfSpace) as error:
            if str(error) not in list(self._trouble.values()):
                log.warning("upkeep put off", reason=str(error))
            self._trouble[step] = str(error)
        except Exception as error:
            log_fault("upkeep failed", error)
        else:
            if self._trouble.pop(step, None) and not self._trouble:
                log.info("upkeep resumed")

    def _beat(self) -> None:
        if self.presence.beat():
            # For health checks, since a worker has no port.
            (self._settings.data_dir / "alive").touch()

    def _recover(self) -> None:
        if self.presence.is_elected:
            self.recovery.run()
        else:
            self.recovery.rest()

    def _sweep(self) -> None:
        with self._database.read() as session:
            Disk(self._settings.data_dir).sweep(session)

    def _keep_up(self, upkeep: Upkeep) -> None:
        if self.presence.is_elected:
            upkeep.run(self._settings, self._database)
