import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import func, select, text, update

from evenhand.errors import Conflict
from evenhand.jobs import control, leases
from evenhand.jobs.dispatch import fill_slots
from evenhand.jobs.execute import execute
from evenhand.jobs.recovery import GRACE_TICKS
from evenhand.jobs.submit import submit
from evenhand.jobs.timer import Timer
from evenhand.store.datasets import get_dataset
from evenhand.store.jobs import get_job
from evenhand.store.storage import Storage
from evenhand.store.tables import DatasetRow, JobRow, PlanRow, UnitRow, WorkerRow
from evenhand.store.tables.jobs import ElectionRow
from evenhand.version import VERSION
from evenhand_workers.local import LocalBroker
from evenhand_workers.slot import Slot
from tests.support import specs


class Engine:
    """The steps that a slot takes, one at a time."""

    def __init__(self, database, settings):
        self.database, self.settings, self.broker = database, settings, LocalBroker()
        with database.write() as session:
            session.add(
                WorkerRow(id="worker", slots=2, version=VERSION, has_sdpa=True, due_at=1e12)
            )

    def submit(self, spec, **options):
        return submit(self.database, "w", spec, **options)

    def messages(self):
        fill_slots(self.database, self.broker)
        return [self.broker.messages.get() for _ in range(self.broker.messages.qsize())]

    def claim(self, unit):
        return leases.claim(self.database, *unit, worker_id="worker", lease_seconds=600)

    def finish(self, unit):
        leases.finish_unit(self.database, self.claim(unit), "{}", 0)

    def execute(self, claim):
        storage = Storage(self.settings, self.database)
        with storage.disk.scratch() as scratch:
            execute(storage, claim, scratch)

    def drain(self):
        ran = []
        while units := self.messages():
            ran += units
            for unit in units:
                self.execute(self.claim(unit))
        return ran

    def job(self, job_id):
        with self.database.read() as session:
            return get_job(session, "w", job_id)

    def do(self, action, *arguments, **options):
        with self.database.write() as session:
            return action(session, *arguments, **options)

    def count(self, table):
        with self.database.read() as session:
            return session.scalar(select(func.count()).select_from(table))

    def let_time_pass(self):
        with self.database.write() as session:
            session.execute(update(UnitRow).values(due_at=0))
            session.execute(update(ElectionRow).values(due_at=0))
        timer = Timer(self.settings, self.database, self.broker, worker_id=None)
        for _ in range(GRACE_TICKS + 1):
            timer.tick()


@pytest.fixture
def engine(database, settings):
    return Engine(database, settings)


def test_only_as_many_units_are_out_as_there_are_slots(engine, dataset):
    job = engine.submit(specs.study(dataset, 20))
    assert engine.messages() == [(job, 0), (job, 1)]
    assert engine.messages() == []
    assert engine.job(job).status == "queued"
    engine.claim((job, 0))
    assert engine.job(job).status == "running"


def test_of_many_deliveries_one_gets_the_claim(engine, dataset):
    engine.submit(specs.study(dataset, 2))
    unit = engine.messages()[0]
    with ThreadPoolExecutor(6) as pool:
        claims = list(pool.map(engine.claim, [unit] * 6))
    assert sum(claim is not None for claim in claims) == 1


def test_a_short_job_takes_the_next_free_slot_from_ten_thousand_units(engine, dataset):
    sweeps = []
    while engine.count(UnitRow) < 10_000 or len(sweeps) < 3:
        sweeps.append(engine.submit(specs.study(dataset, 1_000)))
    out, served = engine.messages(), set()
    for _ in sweeps:
        served.add(out[0][0])
        engine.finish(out.pop(0))
        out += engine.messages()
    assert served == set(sweeps)

    short = engine.submit(specs.example("audit", dataset))
    assert engine.messages() == []
    engine.finish(out[0])
    assert engine.messages() == [(short, 0)]


@pytest.mark.parametrize("kind", ["impute", "ampute"])
def test_an_attempt_that_was_taken_back_can_store_nothing(engine, dataset, kind):
    job = engine.submit(specs.example(kind, dataset))
    stale = engine.claim(*engine.messages())
    engine.let_time_pass()
    fresh = engine.claim(*engine.messages())

    assert not leases.renew(engine.database, stale, 600)
    engine.execute(stale)
    assert engine.job(job).status == "running"
    assert engine.count(PlanRow) + engine.count(DatasetRow) == 1
    engine.execute(fresh)
    assert engine.job(job).status == "succeeded"
    assert engine.count(PlanRow) + engine.count(DatasetRow) == 2


def test_after_a_stall_heartbeats_get_their_turn_before_leases_are_taken_back(engine, dataset):
    engine.submit(specs.example("audit", dataset))
    claim = engine.claim(*engine.messages())
    timer = Timer(engine.settings, engine.database, engine.broker, worker_id=None)
    for _ in range(GRACE_TICKS + 1):
        timer.tick()
    # As if the machine had slept for ten minutes.
    timer.recovery._ticked_at -= 601
    engine.do(lambda session: session.execute(update(UnitRow).values(due_at=0)))
    timer.tick()
    assert engine.do(leases.is_held, claim)
    for _ in range(GRACE_TICKS):
        timer.tick()
    assert not engine.do(leases.is_held, claim)


def test_a_damaged_database_fails_the_job_and_is_not_waited_for(engine, dataset):
    job = engine.submit(specs.example("audit", dataset))
    engine.do(lambda session: session.execute(text("DROP TABLE chunks")))
    engine.drain()
    assert engine.job(job).error.status == 500 and "chunks" in engine.job(job).error.detail


def test_an_output_is_named_after_its_input(engine, dataset):
    job = engine.submit(specs.example("ampute", dataset, mechanism="mcar"))
    engine.drain()
    made = engine.do(get_dataset, "w", engine.job(job).result["dataset"])
    assert made.name == "hiring-mcar-holes.csv"


def test_a_slot_gives_its_child_the_settings_that_it_was_given(engine, dataset):
    job = engine.submit(specs.example("audit", dataset))
    slot = Slot(engine.settings, engine.database, engine.broker, "worker", threading.Event())
    with closing(slot):
        slot.run(*engine.messages()[0])
    assert engine.job(job).status == "succeeded"


def test_a_unit_gets_three_attempts(engine, dataset):
    job = engine.submit(specs.example("audit", dataset))
    for expected in ("running", "running", "failed"):
        leases.take_back(engine.database, engine.claim(*engine.messages()), cause="it vanished")
        assert engine.job(job).status == expected
    assert "it vanished" in engine.job(job).error.detail
    assert engine.messages() == []


def test_a_message_is_sent_again_only_when_the_broker_has_none(engine, dataset):
    job = engine.submit(specs.study(dataset, 20))
    engine.let_time_pass()
    engine.let_time_pass()
    assert engine.messages() == [(job, 0), (job, 1)]
    engine.let_time_pass()
    assert engine.messages() == [(job, 0), (job, 1)]


def test_a_retry_keeps_finished_units_and_gives_the_same_result(engine, dataset):
    undisturbed = engine.submit(specs.study(dataset, 3))
    engine.drain()
    job = engine.submit(specs.study(dataset, 3))
    first, second = engine.messages()
    engine.execute(engine.claim(first))
    interrupted = engine.claim(second)
    engine.do(control.cancel, "w", job)
    engine.execute(interrupted)
    assert (engine.job(job).status, engine.job(job).progress.done) == ("cancelled", 1)
    assert engine.messages() == []

    engine.do(control.retry, "w", job)
    ran = engine.drain()
    assert first not in ran and second in ran
    assert engine.job(job).status == "succeeded"
    assert specs.comparable(engine.job(job).result) == specs.comparable(
        engine.job(undisturbed).result
    )


def test_racing_submits_with_one_key_make_one_job(engine, dataset):
    spec = specs.example("audit", dataset)
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda _: engine.submit(spec, idempotency_key="once"), range(6)))
    assert len(ids) == engine.count(JobRow) == 1
    with pytest.raises(Conflict, match="different spec"):
        engine.submit(spec | {"seed": 1}, idempotency_key="once")
