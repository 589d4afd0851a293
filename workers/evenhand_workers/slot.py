"""One place where a unit runs: it claims the unit, and watches a child process compute it.

Native code can hold the GIL, so the computing is kept apart from the heartbeat. A child can also
be killed at a cancel or a time limit, and between units its imports and kernels stay warm.
"""

import json
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, cast

from evenhand.errors import EvenhandError, OutOfSpace, TooLarge, Unavailable
from evenhand.jobs import leases
from evenhand.jobs.dispatch import Broker, dispatch
from evenhand.jobs.leases import Claim
from evenhand.limits import limits
from evenhand.logs import log, log_fault
from evenhand.settings import Settings
from evenhand.store.database import Database, explained
from evenhand.store.disk import Disk

HEARTBEAT_SECONDS = 1
ANSWER_SECONDS = 0.3
# The kernel kills a process that has too much memory, and Rust aborts one that can get no more.
OUT_OF_MEMORY = (-signal.SIGKILL, -signal.SIGABRT)

# Slots are the parallelism. With one thread each, sums do not depend on the machine's cores.
THREADS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "RAYON_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "2",
}


class Child:
    def __init__(self, settings: Settings) -> None:
        url = settings.database_url
        store = {
            "EVENHAND_SLOTS": "1",
            "EVENHAND_DATA_DIR": str(settings.data_dir),
            "EVENHAND_DATABASE_URL": url.get_secret_value() if url else "",
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "evenhand_workers.child"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=sys.stderr,
            env=os.environ | THREADS | store,
            start_new_session=True,
        )
        self._orders = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def send(self, claim: Claim, scratch: Path) -> None:
        with suppress(BrokenPipeError):  # `wait` reports the death
            self._orders.write(json.dumps([asdict(claim), str(scratch)]).encode() + b"\n")

    def wait(self, seconds: float) -> bool:
        """Whether the child has answered or died."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._replies, selectors.EVENT_READ)
            if not selector.select(seconds):
                return False
        if not self._replies.read(1):
            self._process.wait()
        return True

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._orders.close()
        self._replies.close()


class Slot:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        broker: Broker,
        worker_id: str,
        stopping: threading.Event,
        start_child: Callable[[Settings], Child] = Child,
    ) -> None:
        """Once `stopping` is set, it hands back its unit and takes no other."""
        self._settings = settings
        self._database = database
        self._disk = Disk(settings.data_dir)
        self._broker = broker
        self._worker_id = worker_id
        self._stopping = stopping
        self._start_child = start_child
        self._child = start_child(settings)

    def run(self, job_id: str, number: int) -> None:
        """Never raises: a unit that is dropped here comes round again through the timer."""
        if self._stopping.is_set():
            return
        lease = self._settings.lease_seconds
        try:
            claim = leases.claim(
                self._database, job_id, number, worker_id=self._worker_id, lease_seconds=lease
            )
            if claim:
                self._attempt(claim)
                if self._stopping.is_set():
                    leases.hand_back(self._database, claim)
                else:
                    # One for this slot, and one in case another slot lost a race.
                    dispatch(self._database, self._broker, most=2)
        except Unavailable as error:
            log.warning("unit left to the timer", job=job_id, unit=number, reason=str(error))
        except Exception as error:
            log_fault("slot dropped a unit", error, job=job_id, unit=number)

    def close(self) -> None:
        self._child.kill()

    def _attempt(self, claim: Claim) -> None:
        try:
            with explained(), self._disk.scratch() as scratch:
                self._supervise(claim, scratch)
        except (OutOfSpace, TooLarge) as error:
            leases.fail(self._database, claim, error)

    def _supervise(self, claim: Claim, scratch: Path) -> None:
        if self._child.exit_code is not None:
            self._replace_child()
        self._child.send(claim, scratch)
        answered = False
        try:
            answered = self._heartbeat(claim)
        finally:
            if not answered:
                self._replace_child()
        if answered and (code := self._child.exit_code) is not None:
            self._replace_child()
            how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            failure = TooLarge if code in OUT_OF_MEMORY else EvenhandError
            leases.take_back(self._database, claim, cause=f"it {how}", failure=failure)

    def _heartbeat(self, claim: Claim) -> bool:
        """Renew the lease until the child answers or dies. False if it must be stopped instead."""
        allowed = limits().max_unit_seconds
        deadline = time.monotonic() + allowed
        pause = min(HEARTBEAT_SECONDS, self._settings.lease_seconds / 4)
        while not self._child.wait(pause):
            if self._stopping.is_set():
                return False
            if time.monotonic() > deadline:
                raise TooLarge(
                    f"Unit {claim.number} ran past the limit of {allowed:g} seconds "
                    "(EVENHAND_MAX_UNIT_SECONDS)."
                )
            if not self._renew(claim):
                # The child itself ends the claim, a moment before it answers.
                return self._child.wait(ANSWER_SECONDS)
        return True

    def _renew(self, claim: Claim) -> bool:
        try:
            return leases.renew(self._database, claim, self._settings.lease_seconds)
        except (Unavailable, OutOfSpace):
            return True

    def _replace_child(self) -> None:
        self._child.kill()
        if not self._stopping.is_set():
            self._child = self._start_child(self._settings)
