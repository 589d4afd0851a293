"""The Celery worker. Its slots are threads, which share its few connections to the database."""

import socket
import threading
from contextlib import suppress
from queue import LifoQueue
from typing import Any

from celery import signals
from celery.concurrency.thread import TaskPool
from celery.worker import state
from celery.worker.consumer import Consumer

from evenhand.ids import new_id
from evenhand.jobs.queues import has_sdpa, own_queues
from evenhand.jobs.timer import Timer
from evenhand.logs import log
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.maintenance import prepare_storage
from evenhand.store.migrate import prepare
from evenhand.version import VERSION
from evenhand_workers.broker import TASK, CeleryBroker
from evenhand_workers.slot import Slot

CONNECTIONS = 2


class SteadyConsumer(Consumer):  # type: ignore[misc]
    """Tries Redis each second. Celery's own pauses grow to half a minute, and have no setting."""

    def ensure_connected(self, conn: Any) -> Any:
        def report(error: Exception, _: float) -> None:
            if not reported:
                reported.append(error)
                log.warning("waiting for the broker", reason=str(error))

        reported: list[Exception] = []
        return conn.ensure_connection(
            report, interval_start=1, interval_step=0, callback=state.maybe_shutdown
        )


class PromptPool(TaskPool):  # type: ignore[misc]
    """Wakes Celery's loop when a slot is free. It would wait seconds to ask for more."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._bell, self._ear = socket.socketpair()
        self._bell.setblocking(False)

    def register_with_event_loop(self, loop: Any) -> None:
        loop.add_reader(self._ear, self._ear.recv, 4096)

    def on_apply(self, *arguments: Any, **options: Any) -> Any:
        applied = super().on_apply(*arguments, **options)
        applied.f.add_done_callback(self._ring)
        return applied

    def _ring(self, _: object) -> None:
        with suppress(BlockingIOError):
            self._bell.send(b"!")


def work(settings: Settings) -> None:
    """Run units until SIGTERM or SIGINT, and then hand back those under way."""
    broker, database = CeleryBroker(settings), Database(settings, connections=CONNECTIONS)
    prepare(database)
    prepare_storage(settings, database)
    worker_id, stopping = new_id("worker"), threading.Event()
    timer = Timer(settings, database, broker, worker_id)
    # The slot that was busy last has the warmest child.
    free: LifoQueue[Slot] = LifoQueue()
    for _ in range(settings.slots):
        free.put(Slot(settings, database, broker, worker_id, stopping))

    def run_unit(job_id: str, number: int) -> None:
        slot = free.get()
        try:
            slot.run(job_id, number)
        finally:
            free.put(slot)

    def offer_slots(**_: object) -> None:
        timer.start()
        offer = {"slots": settings.slots, "version": VERSION, "sdpa": has_sdpa()}
        log.info("worker ready", worker=worker_id, **offer)

    broker.app.task(name=TASK)(run_unit)
    broker.app.conf.update(worker_consumer=SteadyConsumer, worker_pool=PromptPool)
    # With a receiver here, Celery leaves the logs alone.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(offer_slots)
    signals.worker_shutting_down.connect(lambda **_: stopping.set(), weak=False)
    try:
        broker.app.worker_main(
            [
                "--quiet",
                "worker",
                f"--concurrency={settings.slots}",
                f"--queues={','.join(queue.name for queue in own_queues())}",
                f"--hostname={worker_id}@%h",
                "--without-gossip",
                "--without-mingle",
                "--without-heartbeat",
            ]
        )
    finally:
        stopping.set()
        timer.stop()
