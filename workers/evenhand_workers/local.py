"""The embedded mode: a queue in memory, and slots that the server itself watches."""

import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from evenhand.ids import new_id
from evenhand.jobs.dispatch import Broker, UnitId
from evenhand.jobs.timer import Timer
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand_workers.slot import Slot

# A slot that cannot reach the database never learns that it should stop.
STOP_SECONDS = 3


class LocalBroker:
    def __init__(self) -> None:
        self.messages: queue.SimpleQueue[UnitId | None] = queue.SimpleQueue()

    def publish(self, units: Sequence[UnitId]) -> None:
        for unit in units:
            self.messages.put(unit)

    def is_empty(self) -> bool:
        return self.messages.empty()


@contextmanager
def local_slots(settings: Settings, database: Database) -> Iterator[Broker]:
    broker, worker_id = LocalBroker(), new_id("worker")

    def work() -> None:
        slot = Slot(settings, database, broker, worker_id)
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
        timer.stop()
        for _ in threads:
            broker.messages.put(None)
        for thread in threads:
            thread.join(STOP_SECONDS)
