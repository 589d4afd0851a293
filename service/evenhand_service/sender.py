"""Post the outbox's events to their webhooks, signed as Standard Webhooks lays down.

Every server does so, on an event loop of its own, where a slow receiver holds only a socket.
"""

import asyncio
import base64
import hmac
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from queue import Empty, Queue

import httpx

from evenhand.client.connection import is_loopback
from evenhand.errors import InvalidInput, OutOfSpace, Unavailable
from evenhand.logs import log, log_fault
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.deliveries import TIMEOUT_SECONDS, Attempt, claim_due, record
from evenhand.version import VERSION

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
    loop = asyncio.new_event_loop()
    # Names are looked up in these threads, of which one slow host must not hold all.
    loop.set_default_executor(ThreadPoolExecutor(CROWD))
    threading.Thread(target=loop.run_forever, name="webhooks", daemon=True).start()
    sender = _Sender(settings, database, loop)
    thread = threading.Thread(target=sender.run, name="outbox", daemon=True)
    thread.start()
    try:
        yield
    finally:
        sender.outcomes.put(None)
        thread.join(2 * DRAIN_SECONDS)
        loop.call_soon_threadsafe(loop.stop)


class _Sender:
    """One thread claims and records, while the requests run on the event loop."""

    def __init__(self, settings: Settings, database: Database, loop: asyncio.AbstractEventLoop):
        self._settings, self._database, self._loop = settings, database, loop
        self._busy: Counter[str] = Counter()
        self._stop_at = math.inf
        # A SimpleQueue can miss a short timeout, and then waits without end.
        self.outcomes: Queue[tuple[Attempt, int | None, str | None] | None] = Queue()
        """Of the attempts that have ended. None asks for a stop."""

    def run(self) -> None:
        # With no host allowed, all that an attempt can do is to record why it was not made.
        pause = POLL_SECONDS if self._settings.webhook_hosts else 20 * POLL_SECONDS
        while self._stop_at == math.inf:
            self._record_ended(wait=0 if self._start_due() else pause)
        while self._busy and (left := self._stop_at - time.monotonic()) > 0:
            self._record_ended(wait=left)

    def _start_due(self) -> bool:
        attempts = []
        with _left_in_the_outbox():
            most = AT_ONCE if self._busy.total() < CROWD else 1
            attempts = claim_due(self._database, self._busy, most=most)
        for attempt in attempts:
            self._busy[attempt.webhook_id] += 1
            asyncio.run_coroutine_threadsafe(self._deliver(attempt), self._loop)
        return bool(attempts)

    def _record_ended(self, *, wait: float) -> None:
        with suppress(Empty):
            while outcome := self.outcomes.get(timeout=wait):
                self._busy -= Counter([outcome[0].webhook_id])
                with _left_in_the_outbox():
                    record(self._database, *outcome)
                wait = 0
            self._stop_at = time.monotonic() + DRAIN_SECONDS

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
        self.outcomes.put((attempt, status, error))


@contextmanager
def _left_in_the_outbox() -> Iterator[None]:
    """What could not be claimed or recorded falls due again. The timer reports an outage."""
    try:
        with suppress(Unavailable, OutOfSpace):
            yield
    except Exception as error:
        log_fault("outbox failed", error)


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
