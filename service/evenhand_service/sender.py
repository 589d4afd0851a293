"""Post the outbox's events to their webhooks, signed as Standard Webhooks lays down.

Every server does so, on an event loop of its own, where a slow receiver holds only a socket.
"""

import asyncio
import base64
import hmac
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import TypeVar

import httpx

from evenhand.client.connection import is_loopback
from evenhand.errors import InvalidInput, OutOfSpace, Unavailable
from evenhand.logs import log, log_fault
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.deliveries import TIMEOUT_SECONDS, Attempt, claim_due, record
from evenhand.version import VERSION

T = TypeVar("T")

POLL_SECONDS = 0.25
# Requests under way to one webhook. With a crowd of them in all, each webhook gets only one.
AT_ONCE, CROWD = 8, 128
# At shutdown, a quick receiver's answer is still recorded, which spares it a repeat.
DRAIN_SECONDS = 1

_certificates = cache(httpx.create_ssl_context)


def allowed_url(url: str, settings: Settings) -> httpx.URL:
    """What is checked is what is sent to: no second parser can read another host into it."""
    try:
        address = httpx.URL(url)
        usual_port = {"http": 80, "https": 443}[address.scheme]
        port = usual_port if address.port is None else address.port
        host = address.raw_host.decode().lower()
    except (httpx.InvalidURL, KeyError, UnicodeError):
        host, port = "", 0
    if not host or not 0 < port < 65_536:
        raise InvalidInput("url: it must look like https://HOST/PATH.")
    if address.userinfo:
        raise InvalidInput("url: it may hold no user or password. The signature shows who sent it.")
    host = f"[{host}]" if ":" in host else host
    if not settings.webhook_hosts:
        raise InvalidInput(
            "Webhooks are off. They go only to the hosts that the operator lists in "
            "EVENHAND_WEBHOOK_HOSTS, which is unset."
        )
    if not {host, f"{host}:{port}"} & set(settings.webhook_hosts):
        raise InvalidInput(
            f"url: {host}:{port} is not among the hosts that the operator lists in "
            "EVENHAND_WEBHOOK_HOSTS."
        )
    return address


@contextmanager
def sending_webhooks(settings: Settings, database: Database) -> Iterator[None]:
    sender = _Sender(settings, database)
    thread = threading.Thread(target=asyncio.run, args=[sender.run()], name="webhooks", daemon=True)
    thread.start()
    try:
        yield
    finally:
        sender.stopping.set()
        thread.join(POLL_SECONDS + 2 * DRAIN_SECONDS)


class _Sender:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database
        self.stopping = threading.Event()
        self._under_way: dict[asyncio.Task[None], str] = {}
        self._has_room = asyncio.Event()
        # One connection at most, and not the threads that a slow name server may be holding.
        self._store = ThreadPoolExecutor(1, "outbox")

    async def run(self) -> None:
        while not self.stopping.is_set():
            self._has_room.clear()
            busy = Counter(self._under_way.values())
            most = AT_ONCE if busy.total() < CROWD else 1
            attempts = await self._stored(partial(claim_due, self._database, busy, most=most))
            for attempt in attempts or ():
                task = asyncio.create_task(self._deliver(attempt))
                self._under_way[task] = attempt.webhook_id
                task.add_done_callback(self._forget)
            if not attempts:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._has_room.wait(), POLL_SECONDS)
        if self._under_way:
            await asyncio.wait(self._under_way, timeout=DRAIN_SECONDS)

    def _forget(self, task: asyncio.Task[None]) -> None:
        del self._under_way[task]
        self._has_room.set()

    async def _stored(self, step: Callable[[], T]) -> T | None:
        """Whatever could not be claimed or recorded stays in the outbox, and falls due again."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._store, step)
        except (Unavailable, OutOfSpace):
            pass  # The timer reports these.
        except Exception as error:
            log_fault("outbox failed", error)
        return None

    async def _deliver(self, attempt: Attempt) -> None:
        status, error = None, None
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                status = await _post(allowed_url(attempt.url, self._settings), attempt)
            if not 200 <= status < 300:
                error = f"The receiver answered {status}."
                error += " Redirects are not followed." * (300 <= status < 400)
        except InvalidInput as refusal:
            error = f"Not sent. {refusal}"
        except TimeoutError:
            error = f"The receiver gave no answer in {TIMEOUT_SECONDS} seconds."
        except httpx.ConnectError as fault:
            error = f"The receiver could not be reached: {str(fault).rstrip('.')}."
        except Exception as fault:
            # Its message may quote what the receiver sent, which is not for the caller to read.
            error = f"The request broke off ({type(fault).__name__})."
        if error:
            log.warning("delivery failed", delivery=attempt.id, attempt=attempt.number, why=error)
        await self._stored(partial(record, self._database, attempt, status, error))


async def _post(url: httpx.URL, attempt: Attempt) -> int:
    """The answer's status. Its body is never read, and a new client keeps no cookie."""
    timestamp = str(int(time.time()))
    key = base64.b64decode(attempt.secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{attempt.id}.{timestamp}.{attempt.body}".encode(), "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"Evenhand/{VERSION}",
        "webhook-id": attempt.id,
        "webhook-timestamp": timestamp,
        "webhook-signature": "v1," + base64.b64encode(digest).decode(),
    }
    async with (
        httpx.AsyncClient(
            verify=_certificates(),
            trust_env=not is_loopback(url.host),
            follow_redirects=False,
            timeout=None,
        ) as client,
        client.stream("POST", url, content=attempt.body, headers=headers) as response,
    ):
        return response.status_code
