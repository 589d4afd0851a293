"""Monitors through HTTP on loopback, with two attributes, two checks and one slot.

Batches are CSV with random ids of 32 characters and times to the second. Each is timed until it is
judged. Late outcomes are for rows from all over the monitor's history.
"""

import json
import statistics
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPConnection

import numpy as np
import polars as pl
import psutil

from benchmarks.harness import Figure, service
from tests.monitors.watching import IMPACT, OPPORTUNITY, SPEC
from tests.support.deployment import KEY, MODES, Deployment, expect

BATCH = 100_000
FILLER = 1_000_000
HISTORY = {"embedded": 30_000_000, "cluster": 0}
POSTS = 2_000
IDLE_MONITORS, IDLE_SECONDS = 1_000, 10
DAYS = 1_000
TIMED = 5
FIELDS = SPEC | {"sensitive": ["sex", "race"], "checks": [IMPACT, OPPORTUNITY]}


def measure() -> Iterator[Figure]:
    for mode in MODES:
        with service(mode) as running:
            yield from _batches(running)
            yield _posts(running)
            yield _idle(running)


def _ids(numbers: np.ndarray) -> pl.Series:
    halves = (
        pl.Series(numbers).hash(seed).cast(pl.String).str.zfill(20).str.tail(16) for seed in (1, 2)
    )
    return "a" + (next(halves) + next(halves)).str.tail(31)


def _rows(first: int, count: int, *, days_ago: tuple[int, int]) -> pl.DataFrame:
    random, now = (
        np.random.default_rng(first),
        np.datetime64(datetime.now(UTC).replace(tzinfo=None), "s"),
    )
    ago = random.integers(86_400 * days_ago[1], 86_400 * days_ago[0], count)

    def drawn(*values: str) -> pl.Series:
        return pl.Series(values).gather(random.integers(0, len(values), count))

    return pl.DataFrame(
        {
            "id": _ids(np.arange(first, first + count)),
            "decided": (now - ago).astype("datetime64[ms]"),
            "sex": drawn("female", "male"),
            "race": drawn("Asian", "Black", "Hispanic", "White"),
            "shortlisted": drawn("yes", "no"),
        }
    )


def _csv(rows: pl.DataFrame) -> bytes:
    return rows.write_csv(datetime_format="%Y-%m-%dT%H:%M:%SZ").encode()


def _post(running: Deployment, name: str, body: bytes) -> float:
    started = time.perf_counter()
    answer = running.api.post(f"/v1/monitors/{name}/rows", content=body, params={"wait": 300})
    if not expect(answer, 202)["judged"]:
        raise RuntimeError(running.api.get(f"/v1/monitors/{name}").json()["headline"])
    return time.perf_counter() - started


def _timed(running: Deployment, name: str, first: int) -> tuple[float, float]:
    """The median seconds of a batch of new rows, and of one of late outcomes for any so far."""
    starts = range(first, first + TIMED * BATCH, BATCH)
    new = [_post(running, name, _csv(_rows(at, BATCH, days_ago=(1, 0)))) for at in starts]
    chosen = np.random.default_rng(0).choice(starts.stop, (TIMED, BATCH), replace=False)
    outcomes = pl.Series(["yes", "no"] * (BATCH // 2))
    late = [
        _post(running, name, _csv(pl.DataFrame({"id": _ids(numbers), "hired": outcomes})))
        for numbers in chosen
    ]
    return statistics.median(new), statistics.median(late)


def _batches(running: Deployment) -> Iterator[Figure]:
    api, mode, history = running.api, running.mode, HISTORY[running.mode]
    for name in ("warm", "young", "old"):
        expect(api.post("/v1/monitors", json=FIELDS | {"name": name}), 201)
    _post(running, "warm", _csv(_rows(0, BATCH, days_ago=(1, 0))))
    new, late = _timed(running, "young", 0)
    yield Figure(f"New rows in batches of {BATCH:,}, {mode}", BATCH / new, "/s", at_least=100_000)
    yield Figure(f"Late outcomes in such batches, {mode}", BATCH / late, "/s", at_least=100_000)
    if not history:
        return
    for first in range(0, history, FILLER):
        days = DAYS - DAYS * first // history, DAYS - DAYS * (first + FILLER) // history
        _post(running, "old", _csv(_rows(first, FILLER, days_ago=days)))
    old_new, old_late = _timed(running, "old", history)
    server = psutil.Process(running.server.popen.pid).memory_info()
    yield Figure(
        f"A batch after {history:,} rows over {DAYS:,} days, to one at the start",
        old_new / new,
        "times",
        at_most=1.5,
        note=f"the server holds {(server.rss - server.shared) / 1e6:,.0f} MB",
    )
    yield Figure(
        "Late outcomes for all of those days, each of which is judged again",
        BATCH / old_late,
        "/s",
        note=f"{old_late / late:.1f} times the cost at the start",
    )
    running.server.stop()
    running.server.start()
    body = _csv(_rows(2 * history, 1, days_ago=(1, 0)))
    yield Figure("Its first batch after a restart", _post(running, "old", body), "s")


def _posts(running: Deployment) -> Figure:
    """One after another, by a client that costs less than the server."""
    expect(running.api.post("/v1/monitors", json=FIELDS | {"name": "single"}), 201)
    rows = _rows(0, POSTS + 1, days_ago=(1, 0)).with_columns(
        pl.col("decided").dt.to_string("%FT%TZ")
    )
    first, *bodies = (json.dumps([row]).encode() for row in rows.to_dicts())
    _post(running, "single", first)
    connection = HTTPConnection("127.0.0.1", running.api.base_url.port)
    started = time.perf_counter()
    for body in bodies:
        connection.request(
            "POST", "/v1/monitors/single/rows", body, {"Authorization": f"Bearer {KEY}"}
        )
        connection.getresponse().read()
    rate = POSTS / (time.perf_counter() - started)
    connection.close()
    if running.api.get("/v1/monitors/single", params={"wait": 60}).json()["rows"] != POSTS + 1:
        raise RuntimeError("Some of the posts were refused.")
    return Figure(f"One-row posts by one client, {running.mode}", rate, "/s", at_least=300)


def _idle(running: Deployment) -> Figure:
    """Of every process, the database's too. A tenth of the monitors have had rows."""
    before = _share_of_a_core(running)
    body = _csv(_rows(0, 10, days_ago=(1, 0)))
    for number in range(IDLE_MONITORS):
        expect(running.api.post("/v1/monitors", json=FIELDS | {"name": f"idle-{number}"}), 201)
        if number % 10 == 0:
            _post(running, f"idle-{number}", body)
    after = _share_of_a_core(running)
    return Figure(
        f"{IDLE_MONITORS:,} idle monitors, {running.mode}",
        max(after - before, 0),
        "% of a core",
        at_most=2,
        note=f"the whole service takes {after:.1f}% with them and {before:.1f}% without",
    )


def _share_of_a_core(running: Deployment) -> float:
    owners = filter(None, [running.server, *running.workers, running.postgres, running.redis])
    processes = [
        p for each in owners for p in (psutil.Process(each.popen.pid), *each.descendants())
    ]

    def used() -> dict[int, float]:
        seconds = {}
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                seconds[process.pid] = sum(process.cpu_times()[:2])
        return seconds

    time.sleep(1)
    before = used()
    time.sleep(IDLE_SECONDS)
    return 100 * sum(now - before[pid] for pid, now in used().items()) / IDLE_SECONDS
