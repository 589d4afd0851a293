"""Celery on Redis, which carries unit ids and nothing else."""

import os
import ssl
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from celery import Celery
from redis import AuthenticationError, Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from evenhand.errors import InvalidInput, Unavailable, listing
from evenhand.jobs.queues import USUAL, Broker, Queue, UnitId
from evenhand.jobs.timer import Timer
from evenhand.logs import log
from evenhand.settings import Settings
from evenhand.store.database import Database

TASK = "evenhand.run_unit"
# Without a timeout, a frozen Redis blocks whoever publishes.
TIMEOUTS = {"socket_timeout": 2, "socket_connect_timeout": 2}
TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


def _tls_options(scheme: str, query: str) -> dict[str, Any]:
    """Celery and the Redis client read a URL's options differently, so neither is shown them."""
    options = dict(parse_qsl(query, keep_blank_values=True))
    if options.get("ssl_cert_reqs") in ("required", "CERT_REQUIRED"):
        del options["ssl_cert_reqs"]
    if stray := [name for name in options if scheme != "rediss" or name not in TLS_FILES]:
        raise InvalidInput(
            f"EVENHAND_BROKER_URL cannot have the option {listing(stray)}. Only rediss:// takes "
            f"options, {listing(TLS_FILES)}, and it always verifies the server's certificate."
        )
    for name, path in options.items():
        if not (Path(path).is_file() and os.access(path, os.R_OK)):
            raise InvalidInput(f"EVENHAND_BROKER_URL: {name} names no file that can be read.")
    verified = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    return options | verified if scheme == "rediss" else {}


class CeleryBroker:
    def __init__(self, settings: Settings) -> None:
        if settings.broker_url is None:
            raise InvalidInput(
                "A worker needs EVENHAND_BROKER_URL and EVENHAND_DATABASE_URL. "
                "Without them, `evenhand serve` runs the jobs itself."
            )
        url = urlsplit(settings.broker_url.get_secret_value())
        tls, address = _tls_options(url.scheme, url.query), f"//{url.netloc}{url.path}"
        self._redis = Redis.from_url(
            f"{url.scheme}:{address}", retry=Retry(NoBackoff(), 1), **TIMEOUTS, **tls
        )
        self._sender = ThreadPoolExecutor(1)
        # They are meant for some other program, and Celery would put them before these settings.
        for name in [name for name in os.environ if name.startswith("CELERY_")]:
            del os.environ[name]
        # Given rediss://, Celery would turn the verifying off.
        self.app = Celery("evenhand", broker=f"redis:{address}")
        # Acks are early and results are ignored: the database says what is left to do.
        self.app.conf.update(
            task_default_queue=USUAL.name,
            broker_use_ssl=tls,
            task_ignore_result=True,
            task_publish_retry=False,
            broker_transport_options={**TIMEOUTS, "max_retries": 0},
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            worker_prefetch_multiplier=1,
            worker_disable_prefetch=True,
            worker_enable_remote_control=False,
            worker_redirect_stdouts=False,
        )

    def publish(self, units: Sequence[UnitId], queue: Queue = USUAL) -> None:
        # On a thread of its own, so that a frozen Redis holds up no request and no slot.
        self._sender.submit(self._send, units, queue)

    def _send(self, units: Sequence[UnitId], queue: Queue) -> None:
        try:
            for unit in units:
                # A Redis list needs no declaring.
                self.app.send_task(TASK, unit, queue=queue.name, ignore_result=True, declare=[])
        except Exception as error:
            log.warning("message lost", error=type(error).__name__)

    def is_empty(self, queue: Queue = USUAL) -> bool:
        try:
            return not self._redis.llen(queue.name)
        except AuthenticationError:
            raise Unavailable("The broker refuses the password of EVENHAND_BROKER_URL.") from None
        except RedisError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise Unavailable(
                    "The broker's certificate is not trusted, or not for the host of "
                    "EVENHAND_BROKER_URL. Name its authority there with ?ssl_ca_certs=FILE."
                ) from None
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
