"""What a global lock once kept apart, now side by side on Postgres."""

import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from queue import Empty

import pytest
from sqlalchemy import func, select, text, update

from evenhand.errors import Conflict, EvenhandError, NotFound, TooManyJobs, Unauthorized
from evenhand.jobs import control, hidden, leases
from evenhand.jobs.dispatch import dispatch
from evenhand.jobs.submit import add_job
from evenhand.jobs.timer import Timer
from evenhand.limits import limits
from evenhand.store import datasets, jobs, keys, plans, sessions
from evenhand.store.database import Database, lock
from evenhand.store.migrate import is_current
from evenhand.store.tables import JobRow, KeyRow, PlanRow, UnitRow, WorkerRow
from tests.engine.fleet import bare_job
from tests.engine.test_engine import Engine
from tests.support import specs
from tests.support.deployment import clean_environment
from tests.support.servers import EVENHAND, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("settings", ["postgres"], indirect=True)]


@pytest.fixture
def engine(database, settings):
    return Engine(database, settings)


def together(*actions):
    """What each gave, or the error that refused it."""
    start = threading.Barrier(len(actions))

    def attempt(action):
        start.wait()
        try:
            return action()
        except EvenhandError as error:
            return error

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(attempt, actions))


def ask(engine, query):
    with engine.database.read() as session:
        return session.execute(text(query) if isinstance(query, str) else query).all()


def overtake(engine, first, second):
    """Runs `second` while the transaction of `first` is open. It must wait for the commit."""
    with ThreadPoolExecutor(1) as pool:
        with engine.database.write() as session:
            first(session)
            session.flush()
            later = pool.submit(second)
            waiting = "SELECT 1 FROM pg_locks WHERE NOT granted"
            wait_until(lambda: later.done() or ask(engine, waiting))
            assert not later.done()
        return later.result()


def test_a_job_cannot_take_up_a_dataset_that_is_being_deleted(engine, dataset):
    with pytest.raises(NotFound):
        overtake(
            engine,
            lambda session: datasets.delete_dataset(session, "w", dataset),
            lambda: engine.submit(specs.example("audit", dataset)),
        )
    assert engine.count(JobRow) == 0


def test_a_job_cannot_take_up_a_plan_that_is_being_deleted(engine, dataset):
    engine.submit(specs.example("impute", dataset, name="p"))
    engine.drain()
    with pytest.raises(NotFound):
        overtake(
            engine,
            lambda session: plans.delete_plan(session, "w", "p"),
            lambda: engine.submit({"kind": "transform", "dataset": dataset, "plan": "p"}),
        )


@pytest.mark.parametrize("doomed", ["dataset", "job"])
def test_nothing_is_deleted_under_a_retry(engine, dataset, doomed):
    job = engine.submit(specs.example("audit", dataset))
    engine.do(control.cancel, "w", job)
    delete = {
        "dataset": (datasets.delete_dataset, "w", dataset),
        "job": (jobs.delete_job, "w", job),
    }
    with pytest.raises(Conflict, match=job):
        overtake(
            engine,
            lambda session: control.retry(session, "w", job),
            lambda: engine.do(*delete[doomed]),
        )


def test_a_part_that_comes_during_a_cancel_is_not_counted(engine, dataset):
    job = engine.submit(specs.study(dataset, 20))
    claim = engine.claim(engine.messages()[0])
    overtake(
        engine,
        lambda session: control.cancel(session, "w", job),
        lambda: leases.finish_unit(engine.database, claim, "{}", 0),
    )
    assert (engine.job(job).status, engine.job(job).progress.done) == ("cancelled", 0)


def test_a_hidden_job_waits_to_see_what_its_latest_request_wrote(engine):
    engine.do(hidden.request, "w", "count", "mon_1")
    (unit,) = engine.messages()
    again = lambda session: hidden.request(session, "w", "count", "mon_1")  # noqa: E731
    assert overtake(engine, again, lambda: engine.claim(unit))


def test_racing_submits_keep_to_the_limit(engine, dataset, monkeypatch):
    monkeypatch.setattr(limits(), "max_queued_jobs", 3)
    ends = together(*[lambda: engine.submit(specs.example("audit", dataset))] * 8)
    assert sum(isinstance(end, TooManyJobs) for end in ends) == 5
    assert engine.count(JobRow) == 3


def test_plans_that_end_together_get_a_version_each(engine, dataset):
    engine.do(lambda session: session.execute(update(WorkerRow).values(slots=4)))
    for _ in range(4):
        engine.submit(specs.example("impute", dataset, name="p"))
    claims = map(engine.claim, engine.messages())
    together(*(lambda claim=claim: engine.execute(claim) for claim in claims))
    assert sorted(ask(engine, select(PlanRow.version))) == [(1,), (2,), (3,), (4,)]


def test_servers_that_start_together_make_one_first_key_whose_link_works_once(engine, settings):
    assert len(set(together(*[lambda: engine.do(keys.ensure_first_key, settings)] * 4))) == 1
    ((key_id,),) = ask(engine, select(KeyRow.id))
    link = engine.do(sessions.make_link, key_id)
    with pytest.raises(Unauthorized):
        overtake(
            engine,
            lambda session: sessions.redeem_link(session, link),
            lambda: engine.do(sessions.redeem_link, link),
        )


def test_a_migration_waits_for_another(settings):
    command = [*EVENHAND, "migrate"]
    url = settings.database_url.get_secret_value()
    environment = clean_environment(data_dir=settings.data_dir, database_url=url)
    with closing(Database(settings)) as database:
        with database.write() as session:
            lock(session, "migration")
            both = [subprocess.Popen(command, env=environment) for _ in range(2)]
            waiting = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
            wait_until(lambda: session.scalar(waiting) == 2)
        assert [one.wait() for one in both] == [0, 0] and is_current(database)


def test_a_storm_of_every_move_has_no_deadlock_and_loses_no_count(engine, dataset):
    engine.do(lambda session: session.execute(update(WorkerRow).values(slots=12)))
    timer = Timer(engine.settings, engine.database, engine.broker, worker_id=None)
    known = [add_job(engine.database, bare_job("w", dataset), ["{}"] * 40) for _ in range(3)]

    def work(rng):
        dispatch(engine.database, engine.broker)
        # With several readers, a SimpleQueue can miss its timeout and wait without end.
        time.sleep(0.01 * engine.broker.messages.empty())
        with suppress(Empty):
            unit = engine.broker.messages.get_nowait()
            if (claim := engine.claim(unit)) and leases.renew(engine.database, claim, 1e6):
                if rng.random() < 0.1:
                    leases.take_back(engine.database, claim, cause="it vanished")
                elif rng.random() < 0.03:
                    leases.fail(engine.database, claim, Conflict("No."))
                elif unit[1] == 40 or unit[0] not in known:
                    leases.finish_job(engine.database, claim, lambda _: None, 0)
                else:
                    leases.finish_unit(engine.database, claim, "{}", 0)

    def steer(rng):
        job = rng.choice(known[-4:])
        action = rng.choice([control.cancel, jobs.delete_job, *[control.retry] * 8, None, None])
        with suppress(Conflict, NotFound):
            if action:
                engine.do(action, "w", job)
            elif rng.random() < 0.3:
                known.append(add_job(engine.database, bare_job("w", dataset), ["{}"] * 40))
            else:
                engine.do(hidden.request, "w", "count", job)
        time.sleep(0.005)

    def repeat(step, seed):
        rng = random.Random(seed)
        for _ in range(60):
            step(rng)

    steps = [work] * 6 + [steer] * 2 + [lambda _: timer.recovery.run()]
    ends = together(*(partial(repeat, step, seed) for seed, step in enumerate(steps)))
    assert ends == [None] * len(steps)
    finished = select(func.count()).where(UnitRow.job_id == JobRow.id, UnitRow.state == "finished")
    counts = ask(engine, select(JobRow.units_done, finished.scalar_subquery()))
    assert all(counted == true for counted, true in counts) and any(done for done, _ in counts)
