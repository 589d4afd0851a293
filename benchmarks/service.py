"""The service itself, through HTTP on loopback, with two slots.

Small jobs run on 500 made-up rows, and the times are medians once the slots are warm. The load
comes from 32 connections in one other process, which shares the two cores. It sends 1,000 different
rows, some with blanks and some beyond the range of the plan's data.
"""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Iterator

import psutil

from benchmarks.harness import Figure, seconds, service
from evenhand.samples import hiring
from evenhand.words import counted
from tests.support import specs
from tests.support.deployment import KEY, MODES, Deployment
from tests.support.servers import wait_until

ROW = json.dumps(hiring(20, seed=1).head(1).to_dicts())
TRANSFORM = "/v1/plans/repair/transform"


def measure() -> Iterator[Figure]:
    for mode in MODES:
        with service(mode, slots=2) as running:
            yield from _quiet(running)
            yield from _loaded(running)


def _quiet(running: Deployment) -> Iterator[Figure]:
    api, mode = running.api, running.mode

    def start_time() -> float:
        running.server.stop()
        return seconds(running.server.start, repeats=1, warmups=0)

    yield Figure(
        f"`serve` ready, {mode}", sorted(start_time() for _ in range(3))[1], "s", at_most=3
    )
    dataset = api.upload(hiring(500))
    for spec in (specs.repair(dataset), specs.example("audit", dataset)):
        taken = seconds(lambda spec=spec: api.run(spec), repeats=15, warmups=20)
        yield Figure(f"A small `{spec['kind']}`, submit to result, {mode}", taken, "s", at_most=0.3)

    def one_row() -> None:
        api.post(
            TRANSFORM, content=ROW, headers={"Content-Type": "application/json"}
        ).raise_for_status()

    taken = seconds(one_row, repeats=500, warmups=50)
    yield Figure(f"One row through the transform route, {mode}", taken * 1e3, "ms", at_most=5)
    yield from _one_row_rates(running)
    # Last, since the slots that it ends then load their libraries again, on the same cores.
    yield _cancel(running)


def _cancel(running: Deployment) -> Figure:
    api = running.api
    # So many rows that no unit can end by itself, which would leave its process alive.
    job = api.submit(specs.study(api.upload(hiring(10**6)), 50) | {"models": ["forest"]}, wait=4)
    children = running.compute_children()
    started = time.perf_counter()
    api.post(f"/v1/jobs/{job['id']}/cancel").raise_for_status()
    wait_until(lambda: not any(child.is_running() for child in children))
    taken = time.perf_counter() - started
    return Figure(f"Cancel to the end of the computing, {running.mode}", taken, "s", at_most=2)


def _one_row_rates(running: Deployment, duration: float = 5) -> Iterator[Figure]:
    """Only JSON rows that arrive together share a pass."""
    rows, server = hiring(1_000, seed=1).iter_slices(1), psutil.Process(running.server.popen.pid)
    in_json, in_csv = zip(*((row.write_json(), row.write_csv()) for row in rows), strict=True)
    loads = [("JSON", in_json, 32, 1_200), ("CSV", in_csv, 32, None), ("JSON", in_json, 1, None)]
    for name, bodies, clients, target in loads:
        requests = [_request("POST", TRANSFORM, body) for body in bodies]
        asyncio.run(_load(running, requests, duration / 8, clients))
        before = sum(server.cpu_times()[:2])
        statuses = asyncio.run(_load(running, requests, duration, clients))
        if (answered := statuses[200]) < statuses.total():
            raise RuntimeError(f"Some rows were refused: {statuses}")
        yield Figure(
            f"One-row transforms in {name}, {counted(clients, 'client')}, {running.mode}",
            answered / duration,
            "/s",
            at_least=target,
            note=f"{1e3 * (sum(server.cpu_times()[:2]) - before) / answered:.2f} ms of CPU each",
        )


def _loaded(running: Deployment) -> Iterator[Figure]:
    api, mode = running.api, running.mode
    dataset = api.upload(hiring(5_000))

    study = api.submit(specs.study(dataset, 1_000) | {"models": ["forest", "boosting", "svm"]})
    reads = ["/v1/jobs?limit=10", f"/v1/jobs/{study['id']}", f"/v1/datasets/{dataset}"]
    mixed = [_request("POST", TRANSFORM, ROW)] * 7 + [_request("GET", path) for path in reads]
    server = psutil.Process(running.server.popen.pid)
    statuses = asyncio.run(_load(running, mixed, 15))
    settled = server.memory_info().rss
    statuses += asyncio.run(_load(running, mixed, 45))
    growth = 100 * (server.memory_info().rss / settled - 1)
    if api.job(study["id"])["status"] != "running":
        raise RuntimeError("The study did not last through the load.")
    api.post(f"/v1/jobs/{study['id']}/cancel")
    yield Figure(
        f"Errors in a minute of 32 clients beside a study, {mode}",
        statuses.total() - statuses[200],
        at_most=0,
        note=f"{statuses.total():,} requests",
    )
    yield Figure(
        f"The server's growth in that minute's last 45 s, {mode}",
        growth,
        "%",
        at_most=5,
        note=f"from {settled / 1e6:.0f} MB",
    )


def _request(method: str, path: str, body: str = "") -> bytes:
    return (
        f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
        f"Content-Type: {'application/json' if body.startswith('[') else 'text/csv'}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


async def _load(
    running: Deployment, requests: list[bytes], duration: float, clients: int = 32
) -> Counter[int]:
    """Bare sockets, since an HTTP library would need as much of the machine as the server."""
    statuses: Counter[int] = Counter()
    deadline = time.monotonic() + duration

    async def client(turn: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", running.api.base_url.port)
        while time.monotonic() < deadline:
            turn += 1
            writer.write(requests[turn % len(requests)])
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            statuses[int(head.split()[1])] += 1
        writer.close()

    await asyncio.gather(*map(client, range(0, clients * 31, 31)))
    return statuses
