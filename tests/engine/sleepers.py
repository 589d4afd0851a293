"""`python -m tests.engine.sleepers WORKERS SECONDS`: workers whose units only sleep.

Each has the real timer, slots and connections, and sends through Celery. So that a hundred fit on
one machine they share a process, and their slots pop Celery's messages from Redis themselves.
"""

import base64
import json
import signal
import sys
import threading
import time

from redis import Redis
from sqlalchemy import bindparam, select, update

from evenhand.ids import new_id
from evenhand.jobs import leases
from evenhand.jobs.queues import USUAL
from evenhand.jobs.timer import Timer
from evenhand.logs import configure_logs
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.datasets import open_table
from evenhand.store.storage import Storage
from evenhand.store.tables import DatasetRow, JobRow, UnitRow
from evenhand_workers.app import CONNECTIONS
from evenhand_workers.broker import CeleryBroker
from evenhand_workers.slot import Slot

CONTENT = select(UnitRow.content).filter_by(job_id=bindparam("job"), number=bindparam("unit"))


class SleepingChild:
    exit_code = None

    def __init__(self, settings, seconds):
        self.database, self.seconds = Database(settings, connections=1), seconds
        self.database.require_reachable()

    def send(self, claim, scratch):
        (((self.content,),),) = self.database.at_once([(CONTENT, claim.key)])
        self.claim, self.ends = claim, time.monotonic() + self.seconds

    def wait(self, seconds):
        left = self.ends - time.monotonic()
        time.sleep(max(0, min(left, seconds)))
        if left > seconds:
            return False
        if self.content is None:
            summed_up = update(JobRow).filter_by(id=self.claim.job_id).values(headline="")
            leases.finish_job(
                self.database, self.claim, lambda session: session.execute(summed_up), self.seconds
            )
        else:
            leases.finish_unit(self.database, self.claim, "{}", self.seconds)
        return True

    def kill(self):
        self.database.close()


def cache_datasets(settings):
    """As any worker that has run a job has, whose timer then asks whether they still exist."""
    storage = Storage(settings, Database(settings))
    with storage.database.read() as session:
        datasets = session.execute(select(DatasetRow.workspace, DatasetRow.id)).all()
    for dataset in datasets:
        with storage.disk.scratch() as scratch:
            open_table(storage, *dataset, scratch)
    storage.database.close()


def main(workers, seconds):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    configure_logs()
    settings, stopping, timers = Settings(), threading.Event(), []
    broker = CeleryBroker(settings)
    cache_datasets(settings)
    redis = Redis.from_url(
        settings.broker_url.get_secret_value(), socket_timeout=None, max_connections=1_000
    )

    def consume(slot):
        while True:
            message = json.loads(redis.brpop(USUAL.name)[1])
            slot.run(*json.loads(base64.b64decode(message["body"]))[0])

    for _ in range(workers):
        database, worker_id = Database(settings, connections=CONNECTIONS), new_id("worker")
        for _ in range(settings.slots):
            slot = Slot(
                settings, database, broker, worker_id, stopping, lambda s: SleepingChild(s, seconds)
            )
            threading.Thread(target=consume, args=[slot], daemon=True).start()
        timers.append(Timer(settings, database, broker, worker_id))
        timers[-1].start()
    print("worker ready", flush=True)
    signal.sigwait([signal.SIGTERM])
    stopping.set()
    for timer in timers:
        timer.stop()


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
