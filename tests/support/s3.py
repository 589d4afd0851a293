"""A real S3 server, SeaweedFS, on spare loopback ports."""

import json
import os
import signal
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from socket import create_server

import httpx
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.servers import Process, find_program

BUCKET, ACCESS_KEY, SECRET_KEY = "evenhand", "tests", "a-secret-for-the-tests"


class S3(Process):
    stop_signal = signal.SIGKILL

    def __init__(self, folder):
        with ExitStack() as stack:
            ports = {
                f"{part}.port{grpc}": stack.enter_context(
                    create_server(("127.0.0.1", 0))
                ).getsockname()[1]
                for part in ("master", "volume", "filer", "s3")
                for grpc in ("", ".grpc")
            }
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 1_024,
            "volume.max": 32,
            "volume.minFreeSpace": "100MiB",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
        }
        command = [find_program("weed"), "server", *(f"-{k}={v}" for k, v in options.items())]
        # Soon after its start, it waits many seconds before it makes a second volume.
        environment = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        super().__init__(command, folder / "s3.log", cwd=folder, env=environment)
        self._filer = f"http://127.0.0.1:{ports['filer.port']}"
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": "us-east-1",
        }
        """With these in its environment, obstore asks no other host for anything."""
        self._ports, self._prefixes = ports.values(), 0

    def store(self, url=f"s3://{BUCKET}"):
        config = {k.lower(): v for k, v in self.variables.items() if k != "AWS_ALLOW_HTTP"}
        options = {"allow_http": True, "timeout": timedelta(seconds=20)}
        return S3Store.from_url(
            url, config=config, client_options=options, retry_config={"max_retries": 0}
        )

    def is_ready(self):
        with suppress(BaseError, OSError, httpx.TransportError):
            httpx.post(f"{self._filer}/buckets/{BUCKET}/", trust_env=False, verify=False)
            self.store().put("ready", b"yes")
            return True
        return False

    def new_url(self):
        self._prefixes += 1
        return f"s3://{BUCKET}/test-{self._prefixes}"

    def chunks(self, url):
        """The sizes of the objects that hold data, by key."""
        return {it["path"]: it["size"] for it in self.store(url).list().collect() if it["size"]}

    def __exit__(self, *_):
        self.stop()
        for port in self._ports:
            for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                left.unlink()

    @contextmanager
    def frozen(self):
        self.popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.popen.send_signal(signal.SIGCONT)
