"""Many workers and long queues, on real processes. The benchmark `engine` has the speeds."""

import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sqlalchemy import select

import evenhand
from evenhand.jobs import submit
from evenhand.store.tables import JobRow
from tests.engine.fleet import fleet
from tests.engine.servers import altered, frozen, with_variables
from tests.support import specs
from tests.support.deployment import Worker, clean_environment, expect
from tests.support.servers import find_program, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with fleet(tmp_path_factory.mktemp("fleet")) as running:
        running.sql("ALTER SYSTEM SET log_lock_waits = on")
        running.sql("SELECT pg_reload_conf()")
        yield running
        log = running.postgres.log.read_text()
        assert "deadlock" not in log and "still waiting" not in log


@pytest.fixture
def running(shared):
    yield shared
    shared.clear()


def audit(running, workspace, **options):
    api = running.api(workspace)
    return api.submit(specs.example("audit", running.datasets[workspace]), **options)


def test_many_workers_run_each_unit_once_and_workspaces_share_them(running):
    with running.workers(25, seconds=0.2):
        running.copy_job(running.add_job("a", parts=3), 149)
        study = running.add_job("b", parts=300)
        wait_until(lambda: not running.one("SELECT count(*) FROM jobs WHERE finished_at IS NULL"))
    assert running.sql("SELECT DISTINCT state, losses FROM units").fetchall() == [("finished", 0)]
    assert running.one("SELECT max(attempt) FROM units") == 1
    assert running.one("SELECT count(DISTINCT worker_id) FROM units") == 25
    # A unit's `due_at` follows from the time of its claim.
    beside_the_study = running.one(
        "WITH study AS (SELECT min(due_at), max(due_at) FROM units"
        " WHERE job_id = %s AND number < 300)"
        " SELECT count(*) FROM units, study WHERE job_id <> %s AND due_at BETWEEN min AND max",
        study,
        study,
    )
    assert 200 < beside_the_study < 400


def test_a_unit_reads_few_rows_of_a_long_queue_or_a_large_job(running):
    def tally(columns):
        running.sql("SELECT pg_stat_force_next_flush()")  # Other backends report when they end.
        tables = "pg_stat_user_tables WHERE relname IN ('jobs', 'units')"
        return running.one(f"SELECT sum({columns})::float FROM {tables}")

    def rows_read_by_a_unit():
        began, queued = time.monotonic(), running.one("SELECT count(*) FROM jobs")
        read, written = tally("seq_tup_read + idx_tup_fetch"), tally("n_tup_upd")
        with running.workers(1, seconds=0):
            # About 300 units. Watching the tables themselves would read them.
            wait_until(lambda: time.sleep(0.2) or tally("n_tup_upd") > written + 1_200)
        read = tally("seq_tup_read + idx_tup_fetch") - read
        # The timer looks at each unfinished job once a second, however many units run.
        return (read - queued * (time.monotonic() - began)) / running.units_done()

    running.copy_job(running.add_job("a", parts=10), 999)
    assert rows_read_by_a_unit() < 200
    running.sql("ANALYZE units")  # From now on, the planner takes every job to be small.
    running.clear()
    running.add_job("a", parts=5_000)
    assert rows_read_by_a_unit() < 200


def test_a_paused_worker_holds_up_nobody(running):
    study = running.add_job("a", parts=5_000)
    with running.workers(2, seconds=0) as (paused,), running.workers(1, seconds=0):
        wait_until(running.units_done)
        for _ in range(20):
            time.sleep(0.01)
            with frozen(paused):  # Wherever it is, it holds no lock on the job.
                running.sql("SET lock_timeout = '900ms'")
                running.sql("SELECT 1 FROM jobs WHERE id = %s FOR UPDATE", [study])
        with frozen(paused), running.database.write() as session:
            # As if it had been storing a result.
            idle = running.add_job("a", parts=0)
            session.execute(select(JobRow.id).filter_by(id=idle).with_for_update())
            audit(running, "a")
            done = running.units_done()
            wait_until(lambda: running.units_done() > done + 10, seconds=8)


def test_a_job_of_a_hundred_thousand_units_holds_up_nobody(running, monkeypatch):
    written, go_on, open_lane = threading.Event(), threading.Event(), submit.open_lane

    def pause(*arguments):
        open_lane(*arguments)
        written.set()
        go_on.wait()

    monkeypatch.setattr(submit, "open_lane", pause)
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(running.add_job, "a", parts=100_000)
        try:
            assert written.wait(60)
            assert audit(running, "a")["status"] == "queued"
        finally:
            go_on.set()
    assert running.api("a").job(large.result())["progress"]["total"] == 100_001


def test_a_plan_of_thirty_megabytes_holds_up_nobody(running, tmp_path):
    rows = np.random.default_rng(0).random((50_000, 36))
    frame = pl.DataFrame(rows)
    evenhand.impute(frame, features=frame.columns, method="knn").plan.export(tmp_path / "plan.json")
    document = (tmp_path / "plan.json").read_bytes()
    assert len(document) > 30e6
    with ThreadPoolExecutor(1) as pool:
        importing, submits = pool.submit(running.api("a").post, "/v1/plans", content=document), 0
        while not importing.done():
            audit(running, "a")
            submits += 1
            time.sleep(0.05)
    expect(importing.result(), 201)
    assert submits > 3 and "still waiting" not in running.postgres.log.read_text()


def test_a_worker_takes_only_what_it_can_run_and_says_so(running):
    def worker(name, prelude):
        return altered(Worker(running.folder, name, running.settings | {"slots": 1}), prelude)

    def unserved():
        return float(re.search(r"\nevenhand_unserved_jobs (.*)", api.get("/metrics").text)[1])

    api = running.api("a")
    newer = worker("newer", "import evenhand.version as v; v.VERSION = '9.0.0'")
    plain = worker("plain", "import sys; sys.modules['sdpap'] = None")
    needy = running.add_job("a", parts=0)
    running.sql("UPDATE jobs SET needs_sdpa = true")
    with ExitStack() as stack:
        stack.enter_context(newer)
        job = audit(running, "a")["id"]
        assert unserved() == 2 and '"version": "9.0.0"' in newer.log.read_text()
        stack.enter_context(plain)
        assert api.job(job, wait=300)["status"] == "succeeded"
        assert unserved() == 1 and '"sdpa": false' in plain.log.read_text()
        assert api.job(needy)["status"] == "queued"
        assert running.one("SELECT max(attempt) FROM units") == 1
        logs = [program.log for program in (running.server, newer, plain)]
        wait_until(lambda: any("jobs wait for a worker" in log.read_text() for log in logs))


GREEDY = """
import numpy
from evenhand.analyses.kind import Kind
Kind.finish = lambda *_: numpy.empty(2**59, dtype="u1")
"""


def test_a_unit_that_runs_out_of_memory_says_so_and_what_to_do(running, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(GREEDY)
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    worker = Worker(tmp_path, "greedy", running.settings | {"slots": 1})
    with with_variables(worker, PYTHONPATH=path):
        error = audit(running, "a", wait=300)["error"]
        (child,) = worker.descendants()
        assert Path(f"/proc/{child.pid}/oom_score_adj").read_text() == "1000\n"
    assert error["status"] == 413
    assert "ran out of memory" in error["detail"] and "EVENHAND_SLOTS" in error["detail"]


def test_an_idle_cluster_writes_only_its_heartbeats(running):
    with running.workers(10, seconds=0):
        before = running.one("SELECT txid_current()")
        time.sleep(2.5)
        assert running.one("SELECT txid_current()") - before <= 11 + 3


def test_slots_follow_a_cpu_quota():
    unshare = [find_program("unshare"), "--user", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this kernel allows no private mounts")
    # What a container with half a core sees, in a mount of this one process.
    quota = "mount -t tmpfs tmpfs /sys/fs/cgroup && echo 50000 100000 >/sys/fs/cgroup/cpu.max"
    slots = "from evenhand.settings import Settings; print(Settings().slots)"
    command = [*unshare, "sh", "-c", f'{quota} && exec "$@"', "sh", sys.executable, "-c", slots]
    assert subprocess.check_output(command, env=clean_environment()) == b"1\n"
