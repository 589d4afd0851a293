"""Who gets a slot, hidden jobs, and the upkeep: step by step, on both databases."""

import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy import delete, select, update

from evenhand.jobs import control, hidden, leases
from evenhand.jobs.presence import Presence
from evenhand.jobs.queues import Queue, open_lane
from evenhand.jobs.submit import HEAD_START_SECONDS, add_job
from evenhand.jobs.timer import Timer
from evenhand.store.tables import JobRow, UnitRow, WorkerRow
from evenhand.store.tables.jobs import ElectionRow, LaneRow
from tests.engine.fleet import bare_job
from tests.engine.test_engine import Engine
from tests.support import specs


@pytest.fixture
def engine(database, settings):
    return Engine(database, settings)


def run(engine, statement):
    engine.do(lambda session: session.execute(statement) and None)


def queue(engine, dataset, workspace, *, parts=0, **changes):
    """A job of any workspace, release or need, whose units are never computed."""
    job = add_job(engine.database, bare_job("w", dataset), ["{}"] * parts)
    with engine.database.write() as session:
        session.execute(update(JobRow).filter_by(id=job).values(workspace=workspace, **changes))
        row = session.get_one(JobRow, job)
        open_lane(session, workspace, Queue(row.version, row.needs_sdpa))
    return job


def finish(engine, unit):
    leases.finish_job(engine.database, engine.claim(unit), lambda _: None, 0)


def test_workspaces_share_evenly_and_then_their_jobs(engine, dataset):
    run(engine, update(WorkerRow).values(slots=24))
    many = [queue(engine, dataset, "a", parts=9) for _ in range(30)]
    few = [queue(engine, dataset, "b", parts=20) for _ in range(2)]
    small = queue(engine, dataset, "c", parts=4)
    out = Counter(job for job, _ in engine.messages())
    assert [out[job] for job in (*few, small)] == [5, 5, 4]
    assert [out[job] for job in many] == [1] * 10 + [0] * 20


def test_more_workspaces_than_one_round_takes_share_evenly(engine, dataset):
    run(engine, update(WorkerRow).values(slots=22))
    jobs = [queue(engine, dataset, f"w{n}", parts=9) for n in range(11)]
    assert Counter(job for job, _ in engine.messages()) == dict.fromkeys(jobs, 2)


def test_with_one_slot_workspaces_take_turns(engine, dataset):
    run(engine, update(WorkerRow).values(slots=1))
    study = queue(engine, dataset, "b", parts=9)
    for _ in range(9):
        queue(engine, dataset, "a")
    turns = ""
    for _ in range(8):
        (unit,) = engine.messages()
        turns += "b" if unit[0] == study else "a"
        engine.finish(unit) if unit[0] == study else finish(engine, unit)
    assert turns in ("abababab", "babababa")


def test_a_stream_of_new_jobs_does_not_starve_one_that_has_begun(engine, dataset):
    run(engine, update(WorkerRow).values(slots=1))
    study = queue(engine, dataset, "w", parts=9)
    engine.finish(*engine.messages())
    short = queue(engine, dataset, "w")
    assert engine.messages() == [(short, 0)]
    finish(engine, (short, 0))
    run(engine, update(JobRow).values(served_at=JobRow.served_at - HEAD_START_SECONDS))
    queue(engine, dataset, "w")
    assert engine.messages() == [(study, 1)]


def test_a_job_that_no_worker_can_run_holds_up_no_other(engine, dataset):
    run(engine, update(WorkerRow).values(has_sdpa=False))
    needy = queue(engine, dataset, "w", parts=5, needs_sdpa=True)
    queue(engine, dataset, "w", version="9.0.0")
    usual = queue(engine, dataset, "w")
    assert engine.messages() == [(usual, 0)]
    run(engine, update(WorkerRow).values(has_sdpa=True))
    assert engine.messages() == [(needy, 0)]


def test_only_a_job_of_an_earlier_release_that_no_longer_runs_is_failed(engine, dataset):
    jobs = {v: queue(engine, dataset, "w", version=v) for v in ("0.0.9", "0.1.0", "0.10.0")}
    old = WorkerRow(id="old", slots=0, version="0.1.0", has_sdpa=False, due_at=1e12)
    engine.do(lambda session: session.add(old))
    engine.let_time_pass()
    assert [engine.job(job).status for job in jobs.values()] == ["failed", "queued", "queued"]
    assert "submit the spec again" in engine.job(jobs["0.0.9"]).error.detail


def test_a_unit_that_went_out_as_its_job_ended_stores_nothing_and_is_cleared(engine, dataset):
    job = engine.submit(specs.study(dataset, 20))
    first, second = engine.messages()
    claim = engine.claim(first)
    run(engine, update(JobRow).values(status="cancelled"))
    assert engine.claim(second) is None and not leases.renew(engine.database, claim, 600)
    leases.finish_unit(engine.database, claim, "{}", 0)
    assert engine.job(job).progress.done == 0
    engine.let_time_pass()
    states = engine.do(lambda session: set(session.execute(select(UnitRow.state, UnitRow.losses))))
    assert states == {("pending", 0), ("waiting", 0)}


def test_lanes_close_when_idle_and_open_when_missing(engine, dataset):
    job = engine.submit(specs.example("audit", dataset))
    run(engine, delete(LaneRow))
    engine.let_time_pass()
    assert engine.messages() == [(job, 0)]
    engine.do(control.cancel, "w", job)
    run(engine, update(LaneRow).values(served_at=0))
    engine.let_time_pass()
    assert engine.count(LaneRow) == 0


@pytest.fixture
def runs(monkeypatch):
    """What the hidden kind `count` has stored: a worker's row for each run."""

    def handler(*arguments):
        row = WorkerRow(id=f"run {len(stored)}", slots=0, version="", has_sdpa=False, due_at=1e12)
        stored.append(arguments[-1])
        return lambda session: session.add(row)

    stored = []
    monkeypatch.setitem(hidden.HANDLERS, "count", handler)
    return stored


def test_a_hidden_job_runs_once_for_all_requests_before_and_once_for_all_during(engine, runs):
    (job,) = {engine.do(hidden.request, "w", "count", "mon_1") for _ in range(3)}
    claim = engine.claim(*engine.messages())
    assert {engine.do(hidden.request, "w", "count", "mon_1") for _ in range(3)} == {job}
    assert engine.messages() == []
    engine.execute(claim)
    assert engine.do(hidden.find, "count", "mon_1").status == "queued"
    assert engine.drain() == [(job, 0)]
    assert runs == ["mon_1"] * 2 and engine.count(WorkerRow) == 3
    assert engine.do(hidden.find, "count", "mon_1").status == "succeeded"


def test_a_subject_that_always_has_news_takes_turns_with_others(engine, runs):
    run(engine, update(WorkerRow).values(slots=1))
    for _ in range(4):
        for subject in ("mon_1", "mon_2"):
            engine.do(hidden.request, "w", "count", subject)
        engine.execute(engine.claim(*engine.messages()))
    assert runs == ["mon_1", "mon_2"] * 2


def test_a_hidden_job_that_lost_its_claim_stores_nothing(engine, runs):
    engine.do(hidden.request, "w", "count", "mon_1")
    claim = engine.claim(*engine.messages())
    leases.take_back(engine.database, claim, cause="it stalled")
    engine.execute(claim)
    assert len(runs) == engine.count(WorkerRow) == 1
    claim = engine.claim(*engine.messages())
    engine.do(hidden.forget, "mon_1")
    engine.execute(claim)
    assert (engine.count(WorkerRow), engine.count(JobRow), engine.count(UnitRow)) == (1, 0, 0)


@pytest.mark.parametrize("settings", ["postgres"], indirect=True)
def test_one_process_is_elected_until_it_stops_or_falls_silent(database):
    def beat(*processes):
        return [process.beat() and process.is_elected for process in processes]

    a, b, c = (Presence(database, name, slots=1, lease=0) for name in "abc")
    assert beat(a, b, c, a) == [True, False, False, True]
    a.withdraw()
    assert beat(c, b) == [True, False]
    run_out = update(ElectionRow).values(due_at=0)
    with database.write() as session:
        session.execute(run_out)
    assert beat(b, c) == [True, False]


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_an_idle_sqlite_is_not_written_even_once_its_lease_is_over(engine, settings):
    timer = Timer(settings, engine.database, engine.broker, "idle")
    timer.tick()
    run(engine, update(WorkerRow).filter_by(id="idle").values(due_at=0))
    with closing(sqlite3.connect(settings.data_dir / "evenhand.sqlite3")) as watcher:
        before = watcher.execute("PRAGMA data_version").fetchone()
        for _ in range(5):
            timer.presence._beat_at -= 60
            timer.tick()
        assert watcher.execute("PRAGMA data_version").fetchone() == before
