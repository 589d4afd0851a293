"""Celery on Redis, which carries unit ids and nothing else."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from celery import Celery
from redis import AuthenticationError, Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from evenhand.errors import InvalidInput, Unavailable
from evenhand.jobs.dispatch import Broker, UnitId
from evenhand.jobs.timer import Timer
from evenhand.logs import log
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
        self._sender = ThreadPoolExecutor(1)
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
        # On a thread of its own, so that a frozen Redis holds up no request and no slot.
        self._sender.submit(self._send, units)

    def _send(self, units: Sequence[UnitId]) -> None:
        try:
            for unit in units:
                self.app.send_task(TASK, unit, ignore_result=True)
        except Exception as error:
            log.warning("message lost", error=type(error).__name__)

    def is_empty(self) -> bool:
        try:
            return not self._redis.llen(QUEUE)
        except AuthenticationError:
            raise Unavailable("The broker refuses the password of EVENHAND_BROKER_URL.") from None
        except RedisError:
            raise Unavailable("The broker cannot be reached. Jobs will wait for it.") from None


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
