"""Routes for monitors."""

from contextlib import ExitStack, suppress
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from evenhand.errors import Unavailable
from evenhand.files.options import ReadOptions
from evenhand.model import Model
from evenhand.monitors.resources import (
    Alert,
    Monitor,
    MonitorStatus,
    MonitorSummary,
    Receipt,
    Series,
)
from evenhand.resources import Page
from evenhand.store.keys import Caller
from evenhand_service.actions import monitors as actions
from evenhand_service.actions.monitor_rows import Body, open_feed
from evenhand_service.api import schema
from evenhand_service.api.bodies import json_response, read_batch_body, read_json, save_upload
from evenhand_service.api.dependencies import (
    NO_QUERY,
    DirectRoute,
    Reader,
    Searching,
    Secret,
    TheService,
    Writer,
    describe_query,
    read_query,
)
from evenhand_service.api.lookups import shared
from evenhand_service.service import Service

router = APIRouter(prefix="/v1/monitors", tags=["monitors"])

Reference = Annotated[str, Path(description="An id or a name.")]


class MonitorsQuery(Searching):
    status: MonitorStatus | None = None
    baseline: str | None = None
    """The id of the dataset that they judge drift by."""
    plan: str | None = None
    """The id of the plan that they judge drift by."""


class Judged(Model):
    wait: Annotated[float, Field(ge=0, le=300)] = 0
    """Seconds to hold the answer back until all that has been sent is judged."""


class RowsQuery(ReadOptions, Judged):
    pass


class SeriesQuery(Model):
    last: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """Only so many of the latest periods that have rows."""


async def add_rows(
    request: Request, service: TheService, secret: Secret, monitor: Reference
) -> Response:
    """Store a batch, all of it or none. It is safe to send one again.

    A row whose id is known fills in or replaces the values that it carries.
    """
    feed = await shared(open_feed, service, secret, monitor)
    query = read_query(request, RowsQuery)
    content_type = request.headers.get("content-type")
    with ExitStack() as cleanup:
        body: Body
        if (content_type or "").lower().startswith("multipart/form-data"):
            folder = cleanup.enter_context(service.disk.scratch())
            upload = await save_upload(request, folder, name=None)
            body, content_type = upload.path, upload.content_type
        else:
            body = await read_batch_body(request, service, cleanup, encoding=query.encoding)
        receipt, chunk = await feed.add(body, content_type, query, urgent=query.wait > 0)
    caller = feed.caller
    with suppress(Unavailable):  # The batch is stored all the same.
        if query.wait and await actions.await_judging(
            service, caller, feed.id, seconds=query.wait, chunk=chunk
        ):
            found = await run_in_threadpool(actions.get_monitor, service, caller, feed.id)
            receipt.judged, receipt.status, receipt.alerts = True, found.status, found.alerts
    return json_response(receipt, status=202)


router.add_api_route(
    "/{monitor}/rows",
    add_rows,
    methods=["POST"],
    route_class_override=DirectRoute,
    status_code=202,
    response_model=Receipt,
    openapi_extra=schema.batch_body() | describe_query(RowsQuery),
)


@router.post(
    "", status_code=201, openapi_extra=schema.json_body("MonitorSpec"), dependencies=NO_QUERY
)
async def create_monitor(
    request: Request, response: Response, service: TheService, caller: Writer
) -> Monitor:
    """Make a monitor with no rows yet."""
    given = await read_json(request)
    monitor = await run_in_threadpool(actions.create_monitor, service, caller, given)
    response.headers["Location"] = f"{router.prefix}/{monitor.id}"
    return monitor


@router.get("")
def list_monitors(
    service: TheService, caller: Reader, query: Annotated[MonitorsQuery, Query()]
) -> Page[MonitorSummary]:
    """Each with its status and headline."""
    return actions.list_monitors(service, caller, **dict(query))


async def _after_waiting(service: Service, caller: Caller, reference: str, wait: float) -> Monitor:
    if wait:
        await actions.await_judging(service, caller, reference, seconds=wait)
    return await run_in_threadpool(actions.get_monitor, service, caller, reference)


@router.get("/{monitor}")
async def get_monitor(
    service: TheService, caller: Reader, monitor: Reference, query: Annotated[Judged, Query()]
) -> Monitor:
    """Where it stands: its status, its alerts and its latest findings."""
    return await _after_waiting(service, caller, monitor, query.wait)


@router.patch("/{monitor}", openapi_extra=schema.json_body("MonitorChanges"))
async def change_monitor(
    request: Request,
    service: TheService,
    caller: Writer,
    monitor: Reference,
    query: Annotated[Judged, Query()],
) -> Monitor:
    """Change the fields that are given, and judge every period again."""
    given = await read_json(request)
    changed = await run_in_threadpool(actions.change_monitor, service, caller, monitor, given)
    return await _after_waiting(service, caller, changed.id, query.wait)


@router.delete("/{monitor}", status_code=204, dependencies=NO_QUERY)
def delete_monitor(service: TheService, caller: Writer, monitor: Reference) -> None:
    """Remove the monitor with its rows, counts and alerts."""
    actions.delete_monitor(service, caller, monitor)


@router.get("/{monitor}/series")
def get_series(
    service: TheService, caller: Reader, monitor: Reference, query: Annotated[SeriesQuery, Query()]
) -> Series:
    """Each period's figures, as of the last judging."""
    return actions.get_series(service, caller, monitor, last=query.last)


@router.get("/{monitor}/alerts", dependencies=NO_QUERY)
def list_alerts(service: TheService, caller: Reader, monitor: Reference) -> Page[Alert]:
    """Every alert, with those that were withdrawn."""
    return actions.list_alerts(service, caller, monitor)
