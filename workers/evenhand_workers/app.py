"""The Celery worker. Each of its pool processes imports this module, and is one slot."""

import os
import threading
from functools import cache
from typing import Any

from celery import signals
from celery.worker import state
from celery.worker.consumer import Consumer

from evenhand.ids import new_id
from evenhand.jobs.timer import Timer
from evenhand.logs import configure_logs, log
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand_workers.broker import TASK, CeleryBroker
from evenhand_workers.slot import Slot

# How the pool's processes learn which worker they belong to.
WORKER_ID = "EVENHAND_INTERNAL_WORKER_ID"

settings = Settings()
broker = CeleryBroker(settings)
app = broker.app
app.conf.update(include=[__name__], worker_consumer=f"{__name__}:SteadyConsumer")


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


@cache
def _slot() -> Slot:
    configure_logs()
    return Slot(settings, Database(settings), broker, os.environ[WORKER_ID])


def _start_slot(**_: object) -> None:
    _slot()


def run_unit(job_id: str, number: int) -> None:
    _slot().run(job_id, number)


app.task(name=TASK)(run_unit)
signals.worker_process_init.connect(_start_slot)
# With a receiver here, Celery leaves the logs alone.
signals.setup_logging.connect(lambda **_: None, weak=False)


def work(database: Database) -> None:
    """Run units until SIGTERM or SIGINT, and then hand back those under way."""
    os.environ[WORKER_ID] = worker_id = new_id("worker")
    timer = Timer(settings, database, broker, worker_id)
    started = threading.Event()

    def offer_slots(**_: object) -> None:
        timer.start()
        started.set()
        log.info("worker ready", worker=worker_id, slots=settings.slots)

    def withdraw_slots(**_: object) -> None:
        # With the database away the slots cannot learn that they should stop.
        if started.is_set() and not timer.stop():
            state.should_terminate = 0

    signals.worker_ready.connect(offer_slots)
    signals.worker_shutting_down.connect(withdraw_slots)
    app.worker_main(
        [
            "--quiet",
            "worker",
            f"--concurrency={settings.slots}",
            f"--hostname={worker_id}@%h",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
        ]
    )
