"""The Celery worker. Each of its pool processes imports this module, and is one slot."""

import os
import threading
from functools import cache

from celery import signals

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
app.conf.include = [__name__]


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
        if started.is_set():
            timer.stop()

    signals.worker_ready.connect(offer_slots)
    signals.worker_shutting_down.connect(withdraw_slots)
    app.worker_main(
        [
            "--quiet",
            "worker",
            f"--concurrency={settings.slots}",
            f"--hostname={worker_id}@%h",
            "--loglevel=WARNING",
            "--without-gossip",
            "--without-mingle",
            "--without-heartbeat",
        ]
    )
