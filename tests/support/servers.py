"""Real servers on spare loopback ports, for the tests and the benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import redis


class MissingProgram(Exception):
    pass


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: int(p.parent.name))
    path = os.pathsep.join([*map(str, reversed(debian)), os.environ["PATH"]])
    if found := shutil.which(name, path=path):
        return found
    raise MissingProgram(f"{name} is not installed")


def spare_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, *, seconds=120, what="a condition"):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.02)
    return value


class Process:
    """A program that can be stopped and started again, with its output in `log`."""

    stop_signal = signal.SIGTERM

    def __init__(self, command, log, **options):
        self.command, self.log, self.options = [str(part) for part in command], log, options
        self.popen = None

    def launch(self):
        with self.log.open("ab") as output:
            self.popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **self.options
            )
        return self

    def start(self):
        try:
            return self.launch().wait_ready()
        except TimeoutError:
            self.stop(signal.SIGKILL)
            raise

    def wait_ready(self):
        def ready():
            if self.popen.poll() is not None:
                raise RuntimeError(f"{self.command} ended:\n{self.log.read_text()[-3000:]}")
            return self.is_ready()

        wait_until(ready, what=" ".join(self.command))
        return self

    def is_ready(self):
        raise NotImplementedError

    def descendants(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.popen.pid).children(recursive=True)
        return []

    def stop(self, how=None):
        """Returns the exit code."""
        if self.popen.poll() is None:
            self.popen.send_signal(signal.SIGCONT)
            self.popen.send_signal(how or self.stop_signal)
            try:
                self.popen.wait(30)
            except subprocess.TimeoutExpired:
                self.popen.kill()
                raise
        return self.popen.returncode

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Postgres(Process):
    stop_signal = signal.SIGINT

    def __init__(self):
        initdb, postgres = find_program("initdb"), find_program("postgres")
        # Postgres refuses to run as root, and another user cannot enter pytest's folders.
        user = "nobody" if os.geteuid() == 0 else None
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="evenhand-postgres-")), spare_port()
        if user:
            shutil.chown(self.folder, user)
        data, options = self.folder / "data", {"user": user, "cwd": self.folder}
        subprocess.run(
            [
                initdb,
                "-D",
                data,
                "-U",
                "evenhand",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--no-locale",
                "-N",
            ],
            check=True,
            capture_output=True,
            **options,
        )
        command = [postgres, "-D", data, "-p", self.port, "-h", "127.0.0.1", "-k", ""]
        super().__init__(command, self.folder / "log", **options)
        self._databases = 0

    def url(self, database="postgres"):
        return f"postgresql://evenhand@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False

    def new_database(self):
        self._databases += 1
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE test_{self._databases}")
        return self.url(f"test_{self._databases}")

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)  # With no last checkpoint, which can take long.
        shutil.rmtree(self.folder)


class Redis(Process):
    def __init__(self, folder):
        port = spare_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        command = [
            find_program("redis-server"),
            "--bind",
            "127.0.0.1",
            "--port",
            port,
            "--save",
            "",
        ]
        super().__init__(command, folder / "redis.log", cwd=folder)

    def is_ready(self):
        with suppress(redis.RedisError), redis.Redis.from_url(self.url, retry=None) as client:
            return client.ping()
        return False


EVENHAND = [sys.executable, "-m", "evenhand_service"]
