"""The real dispatch, claim, finish and timer code with units that only sleep, 1 ms from Postgres.

Workers have two slots. They share this one machine with Postgres, Redis, the server and the proxy
that adds the delay. A rate is the steady one: when all slots start at once, their units end in a
wave that this machine takes some rounds to spread.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Figure
from tests.engine.fleet import Fleet, fleet
from tests.support import specs
from tests.support.servers import wait_until

WORKERS = 100
FEWER_WORKERS = 28
WARM_ROUNDS = 5
ROUNDS = 10
COSTED_UNITS = 500
SUBMITS = 100


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, fleet(Path(folder)) as running:
        running.api("a")
        for part in (_rates, _costs, _idle_workers, _second_workspace):
            yield from part(running)


def _rates(running: Fleet) -> Iterator[Figure]:
    units = 2 * WORKERS * (WARM_ROUNDS + ROUNDS + 2)
    with running.workers(WORKERS, seconds=2):
        running.add_job("a", parts=units)
        yield _rate(running, "2 s units of one job", WORKERS, 2, ROUNDS, at_least=90)
        running.clear()
        running.copy_job(running.add_job("a", parts=0), units, workspaces=20)
        yield _rate(running, "2 s jobs of 20 workspaces", WORKERS, 2, ROUNDS // 3)
    running.clear()
    with running.workers(FEWER_WORKERS, seconds=0.2):
        running.add_job("a", parts=units)
        yield _rate(running, "0.2 s units of one job", FEWER_WORKERS, 0.2, 2 * ROUNDS)
    running.clear()


def _rate(
    running: Fleet,
    what: str,
    workers: int,
    seconds: float,
    rounds: int,
    at_least: float | None = None,
) -> Figure:
    """Over whole rounds, so that what is left of a wave counts neither for it nor against it."""

    def reading(rounds: int) -> list[float]:
        wait_until(lambda: time.sleep(0.03) or running.units_done() >= 2 * workers * rounds)
        return [running.units_done(), time.monotonic(), *running.cpu_seconds()]

    before, after = reading(WARM_ROUNDS), reading(WARM_ROUNDS + rounds)
    since_first_claim = running.one(
        "SELECT sum(units_done) / (%s - min(started_at)) FROM jobs", time.time()
    )
    units, elapsed, *cpu = (b - a for a, b in zip(before, after, strict=True))
    worker, postgres, _ = (1_000 * used / units for used in cpu)
    rate, ideal = units / elapsed, 2 * workers / seconds
    name = f"{workers} workers, {what}"
    note = (
        f"{rate:.0f} units a second of {ideal:.0f}, and {since_first_claim:.0f} with the start; "
        f"CPU a unit, with its heartbeats: worker {worker:.1f}, Postgres {postgres:.1f} ms"
    )
    return Figure(f"{name}: share of the ideal rate", 100 * rate / ideal, "%", None, at_least, note)


class Cost(NamedTuple):
    """Milliseconds a unit."""

    slot: float
    worker: float
    postgres: float
    redis: float

    @property
    def cpu(self) -> float:
        return self.worker + self.postgres + self.redis

    def __str__(self) -> str:
        return (
            f"{self.slot:.1f} ms of a slot; CPU: worker {self.worker:.2f}, "
            f"Postgres {self.postgres:.2f}, Redis {self.redis:.2f} ms"
        )


def _costs(running: Fleet) -> Iterator[Figure]:
    running.add_job("a", parts=10 * COSTED_UNITS)
    alone = _cost(running)
    yield Figure("CPU for a unit, with one job", alone.cpu, "ms", note=str(alone))
    running.copy_job(running.add_job("a", parts=0), 100_000, status="succeeded")
    for workspaces in (1, 1_000):
        running.sql("DELETE FROM jobs WHERE status <> 'succeeded' OR started_at IS NOT NULL")
        running.copy_job(running.add_job("a", parts=10), 999, workspaces=workspaces)
        crowded = _cost(running)
        yield Figure(
            f"A unit's cost with 100,000 finished jobs and 1,000 queued in {workspaces:,} "
            f"workspace{'s' * (workspaces > 1)}, against one job",
            max(crowded.cpu / alone.cpu, crowded.slot / alone.slot),
            "x",
            at_most=1.5,
            note=f"The worse of time and CPU. {crowded}",
        )
    running.clear()


def _cost(running: Fleet) -> Cost:
    def reading() -> list[float]:
        return [running.units_done(), 2 * time.monotonic(), *running.cpu_seconds()]

    with running.workers(1, seconds=0):
        time.sleep(2)
        first, *before = reading()
        while True:  # Seldom, so that looking costs Postgres little.
            time.sleep(COSTED_UNITS / 100)
            last, *after = reading()
            if last - first >= COSTED_UNITS:
                break
    return Cost(*(1_000 * (b - a) / (last - first) for a, b in zip(before, after, strict=True)))


def _idle_workers(running: Fleet) -> Iterator[Figure]:
    before, many, after = (_submit_seconds(running, workers) for workers in (1, WORKERS, 1))
    one = (before + after) / 2
    yield Figure(
        f"Time that {WORKERS} idle workers add to a submit",
        100 * (many / one - 1),
        "%",
        at_most=10,
        note=f"{1_000 * many:.1f} ms, against {1_000 * one:.1f} ms with one worker",
    )


def _submit_seconds(running: Fleet, workers: int) -> float:
    api, times = running.api("a"), []
    spec = specs.example("audit", running.datasets["a"])
    with running.workers(workers, seconds=0):
        # The first job of each slot makes Postgres load its catalogues, on the cores of the submit.
        running.copy_job(running.add_job("a", parts=0), 5 * workers)
        wait_until(lambda: running.units_done() > 5 * workers)
        running.clear()
        for _ in range(SUBMITS):
            started = time.perf_counter()
            job = api.submit(spec)["id"]
            times.append(time.perf_counter() - started)
            wait_until(
                lambda job=job: running.one("SELECT finished_at FROM jobs WHERE id = %s", job)
            )
    running.clear()
    return statistics.median(times[SUBMITS // 5 :])


def _second_workspace(running: Fleet) -> Iterator[Figure]:
    seconds, api, waits = 0.5, running.api("b"), []
    running.copy_job(running.add_job("a", parts=10), 999)
    with running.workers(2, seconds=seconds):
        wait_until(running.units_done)
        for _ in range(5):
            job = api.submit(specs.example("audit", running.datasets["b"]), wait=30)["id"]
            waits.append(running.one("SELECT started_at - created_at FROM jobs WHERE id = %s", job))
    yield Figure(
        "A second workspace's wait behind 1,000 queued jobs",
        max(waits) / seconds,
        "units",
        at_most=2,
        note=f"The longest of {len(waits)}, with {seconds} s units on 2 workers",
    )
