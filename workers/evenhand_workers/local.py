"""The embedded mode: a queue in memory, and slots that the server itself watches."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue

from evenhand.ids import new_id
from evenhand.jobs.queues import USUAL, Broker, Queue, UnitId, own_queues
from evenhand.jobs.timer import Timer
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand_workers.slot import Slot

# A slot that waits for a frozen database is left behind. Its child ends with this process.
STOP_SECONDS = 3


class LocalBroker:
    def __init__(self) -> None:
        self.messages: SimpleQueue[UnitId | None] = SimpleQueue()

    def publish(self, units: Sequence[UnitId], queue: Queue = USUAL) -> None:
        if queue in own_queues():
            for unit in units:
                self.messages.put(unit)

    def is_empty(self, queue: Queue = USUAL) -> bool:
        return self.messages.empty()


@contextmanager
def local_slots(settings: Settings, database: Database) -> Iterator[Broker]:
    broker, worker_id, stopping = LocalBroker(), new_id("worker"), threading.Event()

    def work() -> None:
        slot = Slot(settings, database, broker, worker_id, stopping)
        while unit := broker.messages.get():
            slot.run(*unit)
        slot.close()

    threads = [threading.Thread(target=work, daemon=True) for _ in range(settings.slots)]
    timer = Timer(settings, database, broker, worker_id)
    timer.start()
    for thread in threads:
        thread.start()
    try:
        yield broker
    finally:
        stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for _ in threads:
            broker.messages.put(None)
        for thread in threads:
            thread.join(deadline - time.monotonic())
        timer.stop()
