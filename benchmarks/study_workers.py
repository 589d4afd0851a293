"""A missing-data study of German credit on one Celery worker and on two."""

from collections.abc import Iterator

import psycopg

from benchmarks.harness import Figure, public_data, seconds, service
from tests.study.public import thesis_study
from tests.study.small import warm_up

REPETITIONS = 10


def measure() -> Iterator[Figure]:
    (one, computing), (two, _) = _on_workers(1), _on_workers(2)
    note = f"{REPETITIONS} repetitions: {two:.1f} s against {one:.1f} s"
    yield Figure("Speed-up of two workers over one", one / two, "x", at_least=1.8, note=note)
    note = f"On one worker, {computing:.1f} s of the {one:.1f} s went on the study's own functions"
    share = 100 * (1 - computing / one)
    yield Figure("The engine's share of the time", share, "%", at_most=5, note=note)


def _on_workers(workers: int) -> tuple[float, float]:
    """The seconds from submit to result, and those that the same run's units spent computing."""
    frame, spec = thesis_study(public_data(), "german")
    with service("cluster", workers=workers) as running:
        spec |= {"dataset": running.api.upload(frame), "repetitions": REPETITIONS}
        running.api.run(warm_up(spec))
        jobs = []
        wall = seconds(lambda: jobs.append(running.api.run(spec)["id"]), repeats=1, warmups=0)
        with psycopg.connect(running.settings["database_url"]) as database:
            query = "SELECT sum(seconds) FROM units WHERE job_id = %s"
            return wall, database.execute(query, jobs).fetchone()[0]
