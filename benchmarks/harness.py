"""What the benchmarks share. Each module has `measure()`, which yields figures or rows."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import psutil

from tests.support.deployment import Deployment, deploy


class Skipped(Exception):
    """The benchmark needs something that is not here."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None
    note: str = ""
    """Such as the peer's own time."""

    @property
    def missed(self) -> bool:
        above = self.at_most is not None and not self.value <= self.at_most
        below = self.at_least is not None and not self.value >= self.at_least
        return above or below

    def __str__(self) -> str:
        return _amount(self.value, self.unit) + " **missed**" * self.missed

    @property
    def cells(self) -> dict[str, object]:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        target = ", ".join(f"{s} {_amount(b, self.unit)}" for s, b in bounds if b is not None)
        return {"Figure": self.name, "Measured": self, "Target": target, "Note": self.note}


def _amount(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} {unit}".strip()


@dataclass(frozen=True)
class Row:
    """Of a table with columns of its own. A cell may be a `Figure`, or the error that it met."""

    cells: dict[str, object]

    @property
    def missed(self) -> bool:
        return any(
            isinstance(cell, Exception) or (isinstance(cell, Figure) and cell.missed)
            for cell in self.cells.values()
        )


def chosen(only: Collection[str], *choices: Collection[str]) -> list[list[str]]:
    """Of each choice, the names that are in `only`, or all of them if none is."""
    if unknown := set(only).difference(*choices):
        sys.exit(f"Cannot choose {', '.join(unknown)}: there are {', '.join(chain(*choices))}.")
    return [[name for name in names if name in only] or list(names) for names in choices]


def public_data() -> Path:
    if folder := os.environ.get("EVENHAND_PUBLIC_DATA"):
        return Path(folder).resolve()
    raise Skipped("EVENHAND_PUBLIC_DATA is unset")


@contextmanager
def installed_aside(requirements: str) -> Iterator[Path]:
    """Makes importable the peers that a file beside this one lists, without their dependencies.

    They go in a temporary folder at the end of the path, so that our own versions stay.
    """
    with tempfile.TemporaryDirectory() as folder:
        listed = Path(__file__).with_name(requirements)
        install = ["install", "--quiet", "--no-deps", "--target", folder, "-r", listed]
        done = subprocess.run(
            [sys.executable, "-m", "pip", *install], capture_output=True, text=True
        )
        if done.returncode:
            raise Skipped(f"pip could not install the peers: {done.stderr[-300:]}")
        sys.path.append(folder)
        try:
            yield Path(folder)
        finally:
            sys.path.remove(folder)


@contextmanager
def service(mode: str = "embedded", **settings: object) -> Iterator[Deployment]:
    """A fresh Evenhand with one slot. See `deploy` for the settings."""
    with tempfile.TemporaryDirectory() as folder, deploy(mode, Path(folder), **settings) as running:
        yield running


def seconds(action: Callable[[], object], *, repeats: int = 5, warmups: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(warmups + repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return statistics.median(times[warmups:])


@dataclass
class Peak:
    gigabytes: float = 0


@contextmanager
def peak_memory(processes: list[psutil.Process]) -> Iterator[Peak]:
    """The largest resident size of any one of the processes, such as `compute_children()`."""
    peak, done = Peak(), threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            for process in processes:
                with suppress(psutil.Error):
                    peak.gigabytes = max(peak.gigabytes, process.memory_info().rss / 1e9)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
