"""Start and stop a server, with its own slots or with a broker."""

import signal
import socket
import sys
import threading
from ipaddress import ip_address
from types import FrameType

import uvicorn

from evenhand.errors import Conflict
from evenhand.home import KEY_FILE
from evenhand.logs import configure_logs, mute_native_output
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.keys import ensure_first_key
from evenhand.store.maintenance import prepare_storage
from evenhand.store.migrate import prepare
from evenhand_service.app import create_app
from evenhand_service.console import sign_in_path
from evenhand_service.sender import sending_webhooks
from evenhand_service.service import Service
from evenhand_service.stalls import WatchedProtocol
from evenhand_workers.local import local_slots

# How long requests under way may take to end at shutdown.
DRAIN_SECONDS = 5


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._stopping.set()
        super().handle_exit(sig, frame)


def serve(settings: Settings, *, host: str, port: int) -> None:
    mute_native_output()
    configure_logs()
    # Uvicorn raises the signal again once it has stopped, and the slots must still be closed.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    listener = _listen(host, port)
    database = Database(settings)
    prepare(database)
    storage = prepare_storage(settings, database)
    with database.write() as session:
        first_key = ensure_first_key(session, settings)

    slots = local_slots
    if settings.broker_url:
        from evenhand_workers.broker import remote_slots  # Celery is slow to import

        slots = remote_slots
    app = create_app()
    with slots(settings, database) as broker, sending_webhooks(settings, database):
        service = Service(settings, database, storage, broker, threading.Event())
        app.state.service = service
        _greet(service, listener, first_key)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            http=WatchedProtocol,
            ws="none",
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        _Server(config, service.stopping).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise Conflict(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None


def _greet(service: Service, listener: socket.socket, first_key: str | None) -> None:
    host, port = listener.getsockname()[:2]
    # The link is as good as a key, so it stays out of the logs of a shared server.
    is_own = ip_address(host).is_loopback and service.settings.broker_url is None
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    lines = [f"Evenhand is at {url}", f"API reference: {url}/docs"]
    if first_key is None:
        lines.append("Make an API key with: evenhand keys create --workspace default")
    elif service.settings.api_key is None:
        lines.append(f"The API key is in {service.settings.data_dir / KEY_FILE}")
    if first_key and (is_own or sys.stdout.isatty()):
        link = url + sign_in_path(service, first_key)
        lines.append(f"Sign in to the console (once, within 15 minutes): {link}")
    print("\n".join(lines), flush=True)
