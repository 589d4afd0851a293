"""Submit jobs, watch them and steer them."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from evenhand.errors import Conflict, NotFound, Unavailable
from evenhand.jobs import control, headlines, previews
from evenhand.jobs.dispatch import dispatch
from evenhand.jobs.submit import submit
from evenhand.reports.names import file_name
from evenhand.reports.render import render_report, result_workbook
from evenhand.resources import ACTIVE, Job, JobSummary, Page
from evenhand.store import jobs
from evenhand.store.keys import Caller
from evenhand.store.lookup import ID, Row, find
from evenhand.store.plans import resolve_plan
from evenhand.store.tables import JobRow
from evenhand_service.service import Service, record

T = TypeVar("T")

PREVIEW_SECONDS = 120
# However many wait, they leave most threads and connections to other requests.
_LOOKING = asyncio.Semaphore(4)


def submit_job(
    service: Service, caller: Caller, spec: Any, *, idempotency_key: str | None = None
) -> str:
    caller.require_write()
    job_id = submit(service.database, caller.workspace, spec, idempotency_key=idempotency_key)
    record(caller, "job submitted", job=job_id)
    dispatch(service.database, service.broker)
    return job_id


def catch_up_on(service: Service, caller: Caller) -> None:
    """Just after an upgrade, a list must not wait for the upkeep to write its findings."""
    headlines.catch_up(service.database, JobRow.workspace == caller.workspace)


def get_job(service: Service, caller: Caller, job_id: str) -> Job:
    with service.database.read() as session:
        job = jobs.get_job(session, caller.workspace, job_id)
    if job.status == "succeeded" and job.headline is None:
        headlines.catch_up(service.database, JobRow.id == job.id)
        return job.model_copy(update=dict(get_job_summary(service, caller, job_id)))
    return job


def get_succeeded_job(service: Service, caller: Caller, job_id: str) -> Job:
    job = get_job(service, caller, job_id)
    if job.status != "succeeded":
        raise Conflict(f"Job {job.id} has no result: its status is {job.status}.")
    return job


def get_job_summary(service: Service, caller: Caller, job_id: str) -> JobSummary:
    with service.database.read() as session:
        return jobs.get_job_summary(session, caller.workspace, job_id)


def list_jobs(service: Service, caller: Caller, **query: Any) -> Page[JobSummary]:
    catch_up_on(service, caller)
    with service.database.read() as session:
        if (plan := query.get("plan")) and not ID.fullmatch(plan):
            query["plan"] = resolve_plan(session, caller.workspace, plan)
        return jobs.list_jobs(session, caller.workspace, **query)


def latest_findings(service: Service, caller: Caller, ids: list[str]) -> dict[str, JobSummary]:
    with service.database.read() as session:
        return jobs.latest_findings(session, caller.workspace, ids)


def surviving(
    service: Service, caller: Caller, table: type[Row], ids: Iterable[str]
) -> dict[str, Row]:
    """Those of the datasets or plans that jobs name which have not been deleted since."""
    rows = {}
    with service.database.read() as session:
        for row_id in ids:
            with suppress(NotFound):
                rows[row_id] = find(session, table, caller.workspace, row_id)
    return rows


async def watch_job(
    service: Service, caller: Caller, job_id: str, *, seconds: float
) -> AsyncIterator[JobSummary]:
    """The job again and again until it ends."""
    look = partial(get_job_summary, service, caller, job_id)
    async for job in looks(service, look, seconds=seconds):
        yield job
        if job.status not in ACTIVE:
            return


async def looks(service: Service, look: Callable[[], T], *, seconds: float) -> AsyncIterator[T]:
    """In between, no thread or connection is held. Like a job, it waits out the database."""
    started = time.monotonic()
    while True:
        with suppress(Unavailable):
            async with _LOOKING:
                seen = await run_in_threadpool(look)
            yield seen
        waited = time.monotonic() - started
        if waited >= seconds or service.stopping.is_set():
            return
        # Looking this often adds at most a tenth to a job's time.
        await asyncio.sleep(min(max(0.005, waited / 10), 0.25))


async def preview_job(service: Service, caller: Caller, job_id: str) -> str:
    """The JSON of a study's result so far, once a worker has computed it."""

    def request() -> str:
        with service.database.write() as session:
            preview_id = previews.request_preview(session, caller.workspace, job_id)
        dispatch(service.database, service.broker)
        return preview_id

    def look() -> str | None:
        with service.database.read() as session:
            return previews.finished_preview(session, preview_id)

    preview_id = await run_in_threadpool(request)
    async for result in looks(service, look, seconds=PREVIEW_SECONDS):
        if result is not None:
            return result
    raise Conflict("The preview is waiting for a free worker. Ask for it again.")


def cancel_job(service: Service, caller: Caller, job_id: str) -> Job:
    caller.require_write()
    with service.database.write() as session:
        control.cancel(session, caller.workspace, job_id)
    record(caller, "job cancelled", job=job_id)
    dispatch(service.database, service.broker)
    return get_job(service, caller, job_id)


def retry_job(service: Service, caller: Caller, job_id: str) -> None:
    caller.require_write()
    with service.database.write() as session:
        control.retry(session, caller.workspace, job_id)
    record(caller, "job retried", job=job_id)
    dispatch(service.database, service.broker)


def delete_job(service: Service, caller: Caller, job_id: str) -> None:
    caller.require_write()
    with service.database.write() as session:
        jobs.delete_job(session, caller.workspace, job_id)
    record(caller, "job deleted", job=job_id)
    service.database.empty_log()


def job_report(service: Service, caller: Caller, job_id: str) -> tuple[str, str]:
    """The page, and a name for its file."""
    job = get_succeeded_job(service, caller, job_id)
    report = render_report(job)
    record(caller, "report downloaded", job=job_id)
    return report, file_name(job, "html")


def job_workbook(service: Service, caller: Caller, job_id: str) -> tuple[bytes, str]:
    job = get_succeeded_job(service, caller, job_id)
    workbook = result_workbook(job)
    record(caller, "tables downloaded", job=job_id)
    return workbook, file_name(job, "xlsx")
