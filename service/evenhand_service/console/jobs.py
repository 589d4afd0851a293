"""Pages for jobs: their progress, their reports and what they made."""

import json
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup
from starlette.concurrency import run_in_threadpool

from evenhand.analyses import KINDS
from evenhand.errors import EvenhandError
from evenhand.files.writing import MEDIA_TYPES
from evenhand.reports.render import CONTENT_SECURITY_POLICY, render_report
from evenhand.resources import Status, Verdict
from evenhand.store.keys import Caller
from evenhand.store.tables import DatasetRow, PlanRow
from evenhand_service.actions import jobs as actions
from evenhand_service.actions.datasets import get_dataset
from evenhand_service.api.bodies import attachment
from evenhand_service.api.dependencies import TheService
from evenhand_service.api.jobs import JobsQuery
from evenhand_service.console.access import Editor, Visitor
from evenhand_service.console.findings import audit_of, findings_of
from evenhand_service.console.imputers import imputers_of
from evenhand_service.console.pages import PageRoute, go_to, page
from evenhand_service.console.search import dataset_menu, menu_of, read_search
from evenhand_service.console.tasks.next_steps import steps_after
from evenhand_service.service import Service

router = APIRouter(prefix="/jobs", route_class=PageRoute)

# A job that ends this soon opens straight on its report.
QUICK_SECONDS = 1

Shown = Annotated[Literal["frame", "file"] | None, Query(alias="as")]
"""Only a report that is opened by itself needs a link back."""


async def go_to_job(service: Service, caller: Caller, job_id: str) -> Response:
    async for _ in actions.watch_job(service, caller, job_id, seconds=QUICK_SECONDS):
        pass
    return go_to(f"/jobs/{job_id}")


@router.get("")
def get_jobs_page(request: Request, service: TheService, caller: Visitor) -> Response:
    search = read_search(
        request,
        service,
        caller,
        JobsQuery,
        kind=menu_of(KINDS),
        dataset=dataset_menu(service, caller),
        verdict=menu_of(get_args(Verdict)),
        status=menu_of(get_args(Status)),
    )
    jobs = actions.list_jobs(service, caller, **search.query)
    datasets = actions.surviving(service, caller, DatasetRow, {job.dataset for job in jobs.items})
    return page(request, "jobs.html", jobs=jobs, datasets=datasets, search=search)


@router.get("/{id}")
def get_job_page(request: Request, service: TheService, caller: Visitor, id: str) -> Response:
    job = actions.get_job(service, caller, id)
    # A result names the plans and datasets that the job made by their ids.
    made = [value for value in (job.result or {}).values() if isinstance(value, str)]
    datasets = actions.surviving(service, caller, DatasetRow, [job.dataset, *made])
    plans = actions.surviving(service, caller, PlanRow, [job.plan or "", *made])
    surviving = set(datasets)
    dataset, units = datasets.pop(job.dataset, None), KINDS[job.kind].units
    return page(
        request,
        "job.html",
        job=job,
        spec=json.dumps(job.spec, indent=2, ensure_ascii=False),
        dataset=dataset,
        # Whoever applies a plan to a file comes straight here, and has not seen these yet.
        reading_notes=job.reading_notes if job.plan else [],
        plan=plans.pop(job.plan or "", None),
        made_datasets=datasets.values(),
        made_plans=plans.values(),
        has_preview=bool(units and units.preview),
        findings=findings_of(job),
        imputers=imputers_of(job),
        steps=[
            step
            for step in steps_after(job)
            if step.dataset in surviving
            and step.task.suits(get_dataset(service, caller, step.dataset))
        ],
    )


@router.get("/{id}/report")
def get_report_page(service: TheService, caller: Visitor, id: str, shown: Shown = None) -> Response:
    report, name = actions.job_report(service, caller, id)
    response = report_page(report if shown else with_way_back(report, f"/jobs/{id}", "job"))
    response.headers.update(attachment(name, inline=shown != "file"))
    return response


@router.get("/{id}/tables")
def download_tables_from_page(service: TheService, caller: Visitor, id: str) -> Response:
    workbook, name = actions.job_workbook(service, caller, id)
    return Response(workbook, headers=attachment(name), media_type=MEDIA_TYPES["xlsx"])


@router.get("/{id}/preview")
async def get_preview_page(
    request: Request, service: TheService, caller: Visitor, id: str
) -> Response:
    job = await run_in_threadpool(actions.get_job, service, caller, id)
    try:
        result = await actions.preview_job(service, caller, id)
    except EvenhandError as error:
        return page(request, "no_preview.html", reason=error)
    return await run_in_threadpool(
        lambda: report_page(render_report(job.model_copy(update={"result": json.loads(result)})))
    )


@router.post("/{id}/audit")
async def audit_finding_from_page(
    service: TheService, caller: Editor, id: str, finding: int = 1
) -> Response:
    """At once, unless only the visitor can say which groups to compare."""
    job = await run_in_threadpool(actions.get_job, service, caller, id)
    spec = audit_of(job, finding)
    if "sensitive" not in spec:
        return go_to(f"/datasets/{job.dataset}/new/audit?like={id}&finding={finding}")
    audit = await run_in_threadpool(actions.submit_job, service, caller, spec)
    return await go_to_job(service, caller, audit)


@router.post("/{id}/cancel")
def cancel_job_from_page(service: TheService, caller: Editor, id: str) -> Response:
    actions.cancel_job(service, caller, id)
    return go_to(f"/jobs/{id}")


@router.post("/{id}/retry")
def retry_job_from_page(service: TheService, caller: Editor, id: str) -> Response:
    actions.retry_job(service, caller, id)
    return go_to(f"/jobs/{id}")


@router.post("/{id}/delete")
def delete_job_from_page(service: TheService, caller: Editor, id: str) -> Response:
    actions.delete_job(service, caller, id)
    return go_to("/jobs")


def with_way_back(report: str, path: str, noun: str) -> str:
    link = Markup('<nav aria-label="Console"><a href="{}">← Back to the {}</a></nav>')
    return report.replace("<header>", f"<header>{link.format(path, noun)}", 1)


def report_page(html: str) -> Response:
    return HTMLResponse(html, headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY})
