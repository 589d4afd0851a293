"""A large dataset on an S3 server and Postgres, and a large plan beside other requests.

Everything runs on this machine. The dataset is 1 GB of random numbers, which do not compress.
"""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import psycopg

import evenhand
from benchmarks.harness import Figure, service
from evenhand.samples import hiring
from tests.support import specs
from tests.support.deployment import Deployment, expect
from tests.support.s3 import S3

DATASET_BYTES = 10**9
PLAN_BYTES = 30 * 10**6
COLUMNS = 10
DONORS = 50_000  # The most that a plan keeps.


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        s3 = S3(folder := Path(name))
        with s3, service("cluster", storage_url=s3.new_url()) as running:
            yield from _large_dataset(running, s3, folder / "noise.parquet")
            yield _large_plan(running, folder / "plan.json")


def _large_dataset(running: Deployment, s3: S3, path: Path) -> Iterator[Figure]:
    api, url = running.api, running.settings["storage_url"]
    numbers = np.random.default_rng(0).random((COLUMNS, DATASET_BYTES // 8 // COLUMNS))
    pl.DataFrame({f"x{n}": column for n, column in enumerate(numbers)}).write_parquet(
        path, compression="uncompressed"
    )
    del numbers

    def upload() -> str:
        with path.open("rb") as file:
            pieces = iter(lambda: file.read(1 << 20), b"")
            return expect(api.post("/v1/datasets", content=pieces), 201)["id"]

    with psycopg.connect(running.settings["database_url"], autocommit=True) as database:

        def wal() -> float:
            position = "SELECT pg_current_wal_insert_lsn() - '0/0'"
            return float(database.execute(position).fetchone()[0]) / 1e6

        before, started = wal(), time.perf_counter()
        first = upload()
        note = f"{path.stat().st_size / 1e9:.2f} GB in {time.perf_counter() - started:.0f} s"
        yield Figure("WAL of an upload to S3", wal() - before, "MB", at_most=10, note=note)

        stored = s3.chunks(url)
        second = upload()
        added = len(s3.chunks(url) - stored)
        yield Figure(
            "Objects that a second upload adds", added, at_most=0, note=f"to {len(stored)}"
        )

        started = time.perf_counter()
        running.command("storage", "check", check=True)
        yield Figure("`storage check`, which fetches it", time.perf_counter() - started, "s")

        before = wal()
        for dataset in (first, second):
            expect(api.delete(f"/v1/datasets/{dataset}"), 204)
        yield Figure("WAL of deleting both", wal() - before, "MB", at_most=10)
        yield Figure("Objects left", len(s3.chunks(url)), at_most=0)


def _large_plan(running: Deployment, path: Path) -> Figure:
    api, waits = running.api, []
    numbers = np.random.default_rng(0).random((PLAN_BYTES // 19 // DONORS + 1, DONORS))
    rows = pl.DataFrame({f"x{n}": column for n, column in enumerate(numbers)})
    spec = {"kind": "impute", "method": "knn", "sensitive": ["sex"], "features": rows.columns}
    evenhand.run(spec, rows.with_columns(sex=pl.int_range(pl.len()) % 2)).plan.export(path)
    audit = specs.example("audit", api.upload(hiring(500)))
    api.run(audit)
    with ThreadPoolExecutor(1) as pool:
        began = time.perf_counter()
        importing = pool.submit(api.post, "/v1/plans", content=path.read_bytes())
        while not importing.done():
            started = time.perf_counter()
            api.submit(audit)
            waits.append(time.perf_counter() - started)
            time.sleep(0.1)
    expect(importing.result(), 201)
    note = f"{path.stat().st_size / 1e6:.0f} MB in {time.perf_counter() - began:.1f} s"
    return Figure(
        "The slowest submit while a plan is imported", max(waits), "s", at_most=0.5, note=note
    )
