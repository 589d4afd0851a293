"""Routes for jobs."""

import math
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.sse import EventSourceResponse, format_sse_event
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from evenhand.errors import EvenhandError, Unavailable
from evenhand.files.writing import MEDIA_TYPES
from evenhand.model import Model
from evenhand.reports.render import CONTENT_SECURITY_POLICY
from evenhand.reports.written import Finding, write_finding
from evenhand.resources import ACTIVE, JobSummary, Page, Problem, Status, Verdict
from evenhand.store.keys import Caller
from evenhand_service.actions import jobs as actions
from evenhand_service.api import schema
from evenhand_service.api.bodies import attachment, json_response, read_json
from evenhand_service.api.dependencies import NO_QUERY, Reader, Searching, TheService, Writer
from evenhand_service.service import Service

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

# Proxies close a stream that stays silent for long.
REPEAT_SECONDS = 15
_EVENT = {
    "type": "object",
    "required": ["event", "data"],
    "properties": {
        "event": {"type": "string", "enum": ["progress", "end", "error"]},
        "data": {"type": "string"},
    },
}


class Waiting(Model):
    wait: Annotated[float, Field(ge=0, le=300)] = 0
    """Seconds to hold the answer back for the job to end."""


class JobsQuery(Searching):
    status: Status | None = None
    kind: str | None = None
    verdict: Verdict | None = None
    dataset: str | None = None
    """The id of the dataset that they ran on."""
    plan: str | None = None
    """The plan that they applied: an id, `name@version`, or `name` for its newest."""


WaitQuery = Annotated[Waiting, Query()]


async def _after_waiting(
    request: Request, service: Service, caller: Caller, job_id: str, seconds: float, *, status: int
) -> Response:
    if seconds:
        async for _ in actions.watch_job(service, caller, job_id, seconds=seconds):
            if await request.is_disconnected():
                raise ClientDisconnect

    def answer() -> Response:
        job = actions.get_job(service, caller, job_id)
        location = f"{router.prefix}/{job_id}" if status == 202 else None
        return json_response(job, status=status, location=location)

    return await run_in_threadpool(answer)


@router.post(
    "", status_code=202, responses=schema.answer("Job", 202), openapi_extra=schema.spec_body()
)
async def submit_job(
    request: Request,
    service: TheService,
    caller: Writer,
    query: WaitQuery,
    idempotency_key: Annotated[
        str | None,
        Header(
            min_length=1,
            max_length=255,
            description="The same key with the same spec gives the same job, and no second one.",
        ),
    ] = None,
) -> Response:
    """Check a spec against its dataset and queue it. Look at `status`: 202 says only accepted."""
    spec = await read_json(request)
    job_id = await run_in_threadpool(
        actions.submit_job, service, caller, spec, idempotency_key=idempotency_key
    )
    try:
        return await _after_waiting(request, service, caller, job_id, query.wait, status=202)
    except Unavailable as error:
        raise Unavailable(f"Job {job_id} was accepted: do not submit it again. {error}") from None


@router.get("")
def list_jobs(
    service: TheService, caller: Reader, query: Annotated[JobsQuery, Query()]
) -> Page[JobSummary]:
    """Each with its title and what it found. `q` also looks in the name of a job's dataset."""
    return actions.list_jobs(service, caller, **dict(query))


@router.get("/{id}", responses=schema.answer("Job"))
async def get_job(
    request: Request, service: TheService, caller: Reader, id: str, query: WaitQuery
) -> Response:
    """With its spec and, once it has succeeded, its result."""
    return await _after_waiting(request, service, caller, id, query.wait, status=200)


@router.get(
    "/{id}/events",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {"schema": _EVENT}}}},
    dependencies=NO_QUERY,
)
def watch_job(service: TheService, caller: Reader, id: str) -> Response:
    """Server-sent events, each with the job less its spec and result.

    `progress` comes at every change. The last event is `end`, or `error` with a problem.
    """
    actions.get_job_summary(service, caller, id)
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return EventSourceResponse(_events(service, caller, id), headers=headers)


async def _events(service: Service, caller: Caller, job_id: str) -> AsyncIterator[bytes]:
    sent, sent_at = None, 0.0
    try:
        async for job in actions.watch_job(service, caller, job_id, seconds=math.inf):
            state = (job.status, job.progress.done)
            if state != sent or time.monotonic() - sent_at > REPEAT_SECONDS:
                sent, sent_at = state, time.monotonic()
                event = "progress" if job.status in ACTIVE else "end"
                yield format_sse_event(data_str=job.model_dump_json(), event=event)
    except EvenhandError as error:
        yield format_sse_event(data_str=Problem(**error.problem()).model_dump_json(), event="error")


@router.get("/{id}/preview", responses=schema.answer("Preview"), dependencies=NO_QUERY)
async def preview_job(service: TheService, caller: Reader, id: str) -> Response:
    """A study's result for the repetitions that are finished so far."""
    return Response(await actions.preview_job(service, caller, id), media_type="application/json")


@router.get("/{id}/finding", dependencies=NO_QUERY)
def get_finding(service: TheService, caller: Reader, id: str) -> Finding:
    """What the report says, as text: the headline, the finding, the notes and the tables."""
    return write_finding(actions.get_succeeded_job(service, caller, id))


@router.get("/{id}/report", response_class=HTMLResponse, dependencies=NO_QUERY)
def download_report(service: TheService, caller: Reader, id: str) -> Response:
    """The result for people: one HTML file that needs nothing else."""
    report, name = actions.job_report(service, caller, id)
    headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY, **attachment(name, inline=True)}
    return HTMLResponse(report, headers=headers)


@router.get(
    "/{id}/tables",
    response_class=Response,
    responses=schema.files(MEDIA_TYPES["xlsx"]),
    dependencies=NO_QUERY,
)
def download_tables(service: TheService, caller: Reader, id: str) -> Response:
    """The report's tables as a workbook."""
    workbook, name = actions.job_workbook(service, caller, id)
    return Response(workbook, headers=attachment(name), media_type=MEDIA_TYPES["xlsx"])


@router.post("/{id}/cancel", responses=schema.answer("Job"), dependencies=NO_QUERY)
def cancel_job(service: TheService, caller: Writer, id: str) -> Response:
    """Stop a job. Its finished units are kept for a retry."""
    return json_response(actions.cancel_job(service, caller, id))


@router.post("/{id}/retry", responses=schema.answer("Job"))
async def retry_job(
    request: Request, service: TheService, caller: Writer, id: str, query: WaitQuery
) -> Response:
    """Take up a failed or cancelled job again. Its finished units are kept."""
    await run_in_threadpool(actions.retry_job, service, caller, id)
    return await _after_waiting(request, service, caller, id, query.wait, status=200)


@router.delete("/{id}", status_code=204, dependencies=NO_QUERY)
def delete_job(service: TheService, caller: Writer, id: str) -> None:
    """Remove an ended job and its result. The plans and datasets that it made stay."""
    actions.delete_job(service, caller, id)
