"""Run a claimed unit and store what comes of it. This is the compute child's work."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import Any, TypeVar

from polars.exceptions import PanicException
from sqlalchemy import select, update
from sqlalchemy.exc import StatementError
from sqlalchemy.orm import Session, undefer

from evenhand.analyses import KINDS
from evenhand.analyses.kind import Task
from evenhand.analyses.outputs import Outputs
from evenhand.errors import Conflict, EvenhandError, OutOfSpace, TooLarge, Unavailable
from evenhand.jobs.headlines import read_job, sum_up
from evenhand.jobs.hidden import HANDLERS
from evenhand.jobs.leases import Claim, fail, finish_job, finish_unit, is_held
from evenhand.logs import log, log_fault
from evenhand.plans.serialised import serialise_to
from evenhand.store.database import Database, explain
from evenhand.store.datasets import add_dataset, arriving_dataset, open_table
from evenhand.store.jobs import finished_parts
from evenhand.store.plans import add_plan, arriving_plan, load_plan
from evenhand.store.storage import Storage
from evenhand.store.tables import DatasetRow, JobRow, UnitRow
from evenhand.version import VERSION

T = TypeVar("T")


def execute(storage: Storage, claim: Claim, scratch: Path) -> None:
    try:
        _run(storage, claim, Outputs(scratch))
    except (Exception, PanicException) as error:
        problem = _problem(error, claim)
        # Half-written outputs may be what keeps the failure from being stored.
        for output in filter(Path.is_file, scratch.iterdir()):
            output.unlink()
        _patiently(fail, storage.database, claim, problem, through=(Unavailable, OutOfSpace))


def _problem(error: BaseException, claim: Claim) -> EvenhandError:
    # LightGBM passes on only the name of C++'s exception.
    if isinstance(error, MemoryError) or "std::bad_alloc" in str(error):
        log.warning("unit out of memory", job=claim.job_id, unit=claim.number)
        return TooLarge(
            f"Unit {claim.number} ran out of memory. Give the worker more, lower EVENHAND_SLOTS, "
            "or use fewer rows or columns. A retry keeps the finished units."
        )
    if known := explain(error):
        return known
    log_fault("unit failed", error, job=claim.job_id, unit=claim.number)
    cause = error.orig if isinstance(error, StatementError) else error  # Without its SQL
    first_line = str(cause).partition("\nLINE ")[0]
    return EvenhandError(f"Evenhand met a fault: {type(error).__name__}: {first_line}"[:500])


def open_task(storage: Storage, job: JobRow, outputs: Outputs) -> Task[Any]:
    if job.version != VERSION:
        raise Conflict(
            f"Evenhand {job.version} took this job, and this is {VERSION}. One result must not mix "
            "releases: run one release everywhere, and submit the spec again."
        )
    spec = KINDS[job.kind].spec.model_validate_json(job.spec)
    table = open_table(storage, job.workspace, job.dataset_id, outputs.folder)
    plan = load_plan(storage, job.workspace, job.plan_id) if job.plan_id else None
    return Task(spec, table.where(spec.where), outputs, plan)


def _run(storage: Storage, claim: Claim, outputs: Outputs) -> None:
    database = storage.database
    job, unit = _patiently(_find_unit, database, claim)
    if job.subject is not None:
        started = time.monotonic()
        store = _patiently(HANDLERS[job.kind], storage, job.subject)
        _patiently(finish_job, database, claim, store, time.monotonic() - started)
        return
    kind = KINDS[job.kind]
    task, parts = _patiently(_load, storage, job, unit, outputs)
    started = time.monotonic()
    if unit is not None:
        part = kind.run(task, unit)
        _patiently(finish_unit, database, claim, part, time.monotonic() - started)
    else:
        result = kind.finish(task, parts).model_dump_json()
        _patiently(_store_result, storage, claim, task, result, time.monotonic() - started)


def _find_unit(database: Database, claim: Claim) -> tuple[JobRow, str | None]:
    with database.read() as session:
        query = select(JobRow, UnitRow.content).join(UnitRow).options(undefer(JobRow.spec))
        row = session.execute(query.filter_by(job_id=claim.job_id, number=claim.number)).first()
    if row is None:
        raise Conflict("The job has been deleted.")
    return row[0], row[1]


def _load(
    storage: Storage, job: JobRow, unit: str | None, outputs: Outputs
) -> tuple[Task[Any], list[str]]:
    with storage.database.read() as session:
        parts = finished_parts(session, job.id) if unit is None else []
    return open_task(storage, job, outputs), parts


def _store_result(
    storage: Storage, claim: Claim, task: Task[Any], result: str, seconds: float
) -> None:
    """The result, its plan and its datasets appear together or not at all."""
    with storage.database.read() as session:
        if not is_held(session, claim):
            return
        source = session.get_one(DatasetRow, task.spec.dataset)
        running, worked = read_job(session, source.workspace, claim.job_id)
    store_finding = sum_up(
        running.model_copy(update={"result": json.loads(result)}), worked + seconds
    )
    with ExitStack() as stack:
        datasets, plans = [], {}
        for new_id, new in task.outputs.datasets.items():
            arriving = arriving_dataset(
                storage,
                new_id,
                new.table,
                workspace=source.workspace,
                name=_named_after(source.name, new.name),
                composed=new.composed,
            )
            datasets.append(stack.enter_context(arriving))
        for new_id, plan in task.outputs.plans.items():
            serialised = serialise_to(plan, task.outputs.folder / f"{new_id}.json")
            plans[new_id] = stack.enter_context(
                arriving_plan(storage, source.workspace, serialised)
            )

        def store(session: Session) -> None:
            job = session.get_one(JobRow, claim.job_id)
            for new_id, arrived in plans.items():
                name = task.spec.name or job.kind
                add_plan(session, job.workspace, new_id, arrived, name=name, job=job)
            for dataset in datasets:
                add_dataset(session, dataset)
            store_finding(session)
            session.execute(update(JobRow).filter_by(id=job.id).values(result=result))

        finish_job(storage.database, claim, store, seconds)


def _named_after(source: str | None, what: str) -> str:
    """Such as archive-transformed.csv."""
    path = PurePath(source or "")
    return "-".join([*filter(None, [path.stem[:200]]), *what.split()]) + path.suffix[:10]


def _patiently(
    step: Callable[..., T], *arguments: Any, through: tuple[type[Exception], ...] = (Unavailable,)
) -> T:
    """Wait out a database or a store that is down, so that finished work is not thrown away."""
    reported = False
    while True:
        try:
            return step(*arguments)
        except through as error:
            if not reported:
                log.warning("unit waiting", reason=str(error))
            reported = True
            time.sleep(0.25)
