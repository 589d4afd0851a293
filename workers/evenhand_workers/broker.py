"""Celery on Redis, which carries unit ids and nothing else."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from celery import Celery
from kombu.exceptions import KombuError
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from evenhand.errors import InvalidInput, Unavailable
from evenhand.jobs.dispatch import Broker, UnitId
from evenhand.jobs.timer import Timer
from evenhand.settings import Settings
from evenhand.store.database import Database

QUEUE = "evenhand"
TASK = "evenhand.run_unit"
# Without a timeout, a frozen Redis blocks whoever publishes.
TIMEOUTS = {"socket_timeout": 2, "socket_connect_timeout": 2}


class CeleryBroker:
    def __init__(self, settings: Settings) -> None:
        if settings.broker_url is None:
            raise InvalidInput(
                "A worker needs EVENHAND_BROKER_URL and EVENHAND_DATABASE_URL. "
                "Without them, `evenhand serve` runs the jobs itself."
            )
        url = settings.broker_url.get_secret_value()
        self._redis = Redis.from_url(url, retry=Retry(NoBackoff(), 1), **TIMEOUTS)
        self.app = Celery("evenhand", broker=url)
        # Acks are early and results are ignored: the database says what is left to do.
        self.app.conf.update(
            task_default_queue=QUEUE,
            task_ignore_result=True,
            task_publish_retry=False,
            broker_transport_options={**TIMEOUTS, "max_retries": 0},
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            worker_prefetch_multiplier=1,
            worker_disable_prefetch=True,
            worker_pool_start_method="spawn",
            worker_enable_remote_control=False,
            worker_redirect_stdouts=False,
            worker_proc_alive_timeout=120,
        )

    def publish(self, units: Sequence[UnitId]) -> None:
        with _reaching_redis():
            for unit in units:
                self.app.send_task(TASK, unit, ignore_result=True)

    def is_empty(self) -> bool:
        with _reaching_redis():
            return not self._redis.llen(QUEUE)


@contextmanager
def _reaching_redis() -> Iterator[None]:
    try:
        yield
    except (KombuError, RedisError, OSError) as error:
        raise Unavailable("The broker cannot be reached. Jobs will wait for it.") from error


@contextmanager
def remote_slots(settings: Settings, database: Database) -> Iterator[Broker]:
    """The server's side of the cluster mode."""
    broker = CeleryBroker(settings)
    timer = Timer(settings, database, broker, worker_id=None)
    timer.start()
    try:
        yield broker
    finally:
        timer.stop()
