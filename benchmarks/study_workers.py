"""A missing-data study of German credit on Celery workers, and with no engine at all."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.harness import Figure, public_data, seconds, service
from evenhand.analyses.kind import run_locally
from evenhand.analyses.missingness_study import KIND
from evenhand.analyses.outputs import Outputs
from evenhand.tables import Table
from tests.study.public import thesis_study
from tests.study.small import warm_up

REPETITIONS = 10


def measure() -> Iterator[Figure]:
    frame, spec = thesis_study(public_data(), "german")
    spec |= {"repetitions": REPETITIONS}
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        table, outputs = Table(frame), Outputs(Path(folder))
        run_locally(KIND, warm_up(spec), table, outputs)
        bare = seconds(lambda: run_locally(KIND, spec, table, outputs), repeats=1, warmups=0)

    def on_workers(workers: int) -> float:
        with service("cluster", workers=workers) as running:
            job = spec | {"dataset": running.api.upload(frame)}
            running.api.run(warm_up(job))
            return seconds(lambda: running.api.run(job), repeats=1, warmups=0)

    one, two = on_workers(1), on_workers(2)
    note = f"{REPETITIONS} repetitions: {two:.1f} s against {one:.1f} s"
    yield Figure("Speed-up of two workers over one", one / two, "x", at_least=1.8, note=note)
    note = f"{one:.1f} s on one worker, {bare:.1f} s as plain function calls"
    yield Figure(
        "The engine's share of the time", 100 * (1 - bare / one), "%", at_most=5, note=note
    )
