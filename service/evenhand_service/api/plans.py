"""Routes for plans."""

from contextlib import ExitStack
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from evenhand.plans.apply import Tally
from evenhand.reports.plan import PlanDescription
from evenhand.resources import Page, PlanSummary
from evenhand_service.actions import plans as actions
from evenhand_service.actions.datasets import Download
from evenhand_service.actions.monitor_rows import open_feed
from evenhand_service.actions.transform import TransformQuery, open_plan
from evenhand_service.api import schema
from evenhand_service.api.bodies import DownloadResponse, attachment, read_batch_body, save_body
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

router = APIRouter(prefix="/v1/plans", tags=["plans"])

Reference = Annotated[str, Path(description="An id, `name@version`, or `name` for its newest.")]


class PlansQuery(Searching):
    type: str | None = None
    name: str | None = None
    """Every version of this name."""
    dataset: str | None = None
    """The id of the dataset that they were learned from."""
    job: str | None = None
    """The id of the job that learned them."""


async def transform_batch(
    request: Request, service: TheService, secret: Secret, plan: Reference
) -> Response:
    """Apply a plan to a batch. The same rows come back in the same format.

    Nothing is stored, unless a `monitor` is named.
    """
    opened = await shared(open_plan, service, secret, plan)
    query = read_query(request, TransformQuery)
    content_type = request.headers.get("content-type")
    feed = (
        None if query.monitor is None else await shared(open_feed, service, secret, query.monitor)
    )
    with ExitStack() as cleanup:
        body = await read_batch_body(request, service, cleanup, encoding=query.encoding)
        inputs = await feed.inputs(body, content_type, query) if feed else None
        if isinstance(body, bytes):
            written, media_type, tally = await opened.transform(body, content_type, query)
            if feed:
                await feed.add_transformed(written, media_type, query, inputs)
            return Response(written, headers=_headers(opened.id, tally), media_type=media_type)
        media_type, tally = await opened.transform_file(service, body, content_type, query)
        if feed:
            await feed.add_transformed(body, media_type, query, inputs)
        response = DownloadResponse(Download(body, None, media_type, cleanup.pop_all()))
    response.headers.update(_headers(opened.id, tally))
    return response


def _headers(plan_id: str, tally: Tally) -> dict[str, str]:
    headers = {
        "Evenhand-Plan": plan_id,
        "Evenhand-Seed": str(tally.seed),
        "Evenhand-Rows": str(tally.rows),
        "Evenhand-Rows-Kept": str(tally.rows_kept),
        "Evenhand-Out-Of-Range": str(tally.out_of_range),
        "Evenhand-Unknown-Group": str(tally.unknown_group),
        "Evenhand-Drift": tally.drift,
    }
    if tally.drifted:
        headers["Evenhand-Drifted"] = ",".join(map(quote, tally.drifted))
    return headers


router.add_api_route(
    "/{plan}/transform",
    transform_batch,
    methods=["POST"],
    route_class_override=DirectRoute,
    response_class=Response,
    responses=schema.batch_answer(),
    openapi_extra=schema.batch_body() | describe_query(TransformQuery),
)


@router.post(
    "",
    status_code=201,
    responses={200: {"model": PlanSummary, "description": "With `once`: it was there already."}},
    openapi_extra=schema.json_body("PlanDocument"),
)
async def import_plan(
    request: Request,
    response: Response,
    service: TheService,
    caller: Writer,
    query: Annotated[actions.ImportOptions, Query()],
) -> PlanSummary:
    """Store an exported plan as the next version of its name."""
    with service.disk.scratch() as folder:
        document = await save_body(request, folder / "upload", "max_plan_bytes")
        plan, is_new = await run_in_threadpool(
            actions.import_plan, service, caller, document, query
        )
    response.status_code = 201 if is_new else 200
    return plan


@router.get("")
def list_plans(
    service: TheService, caller: Reader, query: Annotated[PlansQuery, Query()]
) -> Page[PlanSummary]:
    """Every version of each name."""
    return actions.list_plans(service, caller, **dict(query))


@router.get("/{plan}", dependencies=NO_QUERY)
def get_plan(service: TheService, caller: Reader, plan: Reference) -> PlanSummary:
    """Where it came from, the columns that it needs, and what its job found."""
    return actions.get_plan(service, caller, plan)


@router.get("/{plan}/description", dependencies=NO_QUERY)
def get_plan_description(service: TheService, caller: Reader, plan: Reference) -> PlanDescription:
    """What the plan does, in words: its method, its rule, and its thresholds or fills."""
    return actions.describe_plan(service, caller, plan)


@router.get("/{plan}/export", responses=schema.answer("PlanDocument"), dependencies=NO_QUERY)
def export_plan(service: TheService, caller: Writer, plan: Reference) -> Response:
    """The plan as one JSON file. It may hold training rows, so it needs a key that may write.

    The header `Evenhand-Holds-Data` says whether it does.
    """
    return plan_file(*actions.export_plan(service, caller, plan))


def plan_file(plan: PlanSummary, document: str) -> Response:
    """A file of format 1 has no field for what it holds, so a header says it."""
    headers = attachment(f"{plan.name}-{plan.version}.json")
    headers["Evenhand-Holds-Data"] = str(plan.holds_data).lower()
    return Response(document, headers=headers, media_type="application/json")


@router.delete("/{plan}", status_code=204, dependencies=NO_QUERY)
def delete_plan(service: TheService, caller: Writer, plan: Reference) -> None:
    """Remove one version. Its number is never used again."""
    actions.delete_plan(service, caller, plan)
