"""A real S3 server, SeaweedFS, on spare loopback ports."""

import os
import signal
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from socket import create_server
from unittest import mock

import httpx
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.servers import Process, find_program, wait_until

BUCKET = "evenhand"
KEYS = {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": "a-secret-for-the-tests"}


class _Weed(Process):
    stop_signal = signal.SIGKILL

    def __init__(self, role, folder, options, port):
        flags = [f"-{name}={value}" for name, value in (options | {"ip.bind": "127.0.0.1"}).items()]
        # Soon after its start, it waits many seconds before it makes a second volume.
        environment = os.environ | KEYS | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        command = [find_program("weed"), role, *flags]
        super().__init__(command, folder / f"{role}.log", cwd=folder, env=environment)
        self.url = f"http://127.0.0.1:{port}"

    def is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/healthz", trust_env=False, verify=False).is_success
        return False


class S3(_Weed):
    """The gateway, which starts again quickly. What holds the bytes runs beside it.

    While it is entered, this process and its children have its address and keys and no other
    AWS variable, so obstore asks no other host for anything.
    """

    def __init__(self, folder):
        with ExitStack() as stack:
            self._ports = ports = {
                f"{part}port{grpc}": stack.enter_context(
                    create_server(("127.0.0.1", 0))
                ).getsockname()[1]
                for part in ("master.", "volume.", "filer.", "")
                for grpc in ("", ".grpc")
            }
        own = {name: ports[name] for name in ("port", "port.grpc")}
        backing = {name: port for name, port in ports.items() if name not in own} | {
            "dir": folder,
            "ip": "127.0.0.1",
            "filer": "true",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 8_192,
            "volume.minFreeSpace": "100MiB",
        }
        self._backing = _Weed("server", folder, backing, ports["filer.port"])
        filer = f"127.0.0.1:{ports['filer.port']}.{ports['filer.port.grpc']}"
        super().__init__("s3", folder, own | {"filer": filer, "port.iceberg": 0}, own["port"])
        self._prefixes = 0

    def __enter__(self):
        variables = {name: value for name, value in os.environ.items() if "AWS_" not in name}
        variables |= KEYS | {"AWS_ENDPOINT_URL": self.url, "AWS_ALLOW_HTTP": "true"}
        with ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, variables, clear=True))
            stack.callback(self._remove_sockets)
            stack.enter_context(self._backing)
            stack.callback(self.launch().stop)
            wait_until(self.wait_ready()._stores, what="the S3 server's first object")
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _stores(self):
        """The first write makes the bucket. The second waits out the server's first 15 seconds."""
        with suppress(BaseError, OSError):
            return all(self.store().put("ready", b"yes") for _ in range(2))

    def _remove_sockets(self):
        for port in self._ports.values():
            for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                left.unlink()

    def store(self, url=f"s3://{BUCKET}"):
        config = {name.lower(): value for name, value in KEYS.items()} | {"endpoint": self.url}
        return S3Store.from_url(url, config=config, client_options={"allow_http": True})

    def new_url(self):
        self._prefixes += 1
        return f"s3://{BUCKET}/test-{self._prefixes}"

    def chunks(self, url):
        """The keys of the objects that hold data."""
        return {found["path"] for found in self.store(url).list().collect() if found["size"]}

    @contextmanager
    def frozen(self):
        self.popen.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, self.popen.pid, os.WSTOPPED)  # Its threads go on for a moment.
            yield
        finally:
            self.popen.send_signal(signal.SIGCONT)

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()
