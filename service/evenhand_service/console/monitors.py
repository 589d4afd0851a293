"""Pages for monitors: the list, each one's report, and the form that creates one."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from evenhand.errors import EvenhandError
from evenhand.files.reading import ReadOptions
from evenhand.monitors.resources import Monitor, Receipt
from evenhand.monitors.spec import MonitorSpec
from evenhand.resources import Dataset
from evenhand.samples import SCREENING_MONITOR
from evenhand.store.keys import Caller
from evenhand_service.actions import monitors as actions
from evenhand_service.actions.datasets import Upload, download_dataset, get_dataset
from evenhand_service.actions.monitor_reports import monitor_report
from evenhand_service.actions.monitor_rows import open_feed
from evenhand_service.actions.plans import list_plans
from evenhand_service.api.bodies import save_form_file
from evenhand_service.api.dependencies import TheService
from evenhand_service.api.monitors import MonitorsQuery
from evenhand_service.console import change_monitor
from evenhand_service.console.access import Editor, Visitor
from evenhand_service.console.datasets import sample_name
from evenhand_service.console.forms.entries import entries_beside_file, read_entries, read_file_form
from evenhand_service.console.forms.fields import Choice
from evenhand_service.console.forms.form import Form, read_options, upload_form
from evenhand_service.console.forms.schema import fields_of
from evenhand_service.console.jobs import QUICK_SECONDS, Shown, report_page, with_way_back
from evenhand_service.console.lineage import monitor_lineage
from evenhand_service.console.new_job import MAX_PLANS
from evenhand_service.console.pages import PageRoute, go_to, page
from evenhand_service.console.search import read_search
from evenhand_service.console.wording import MONITOR_STATUSES
from evenhand_service.service import Service

router = APIRouter(route_class=PageRoute)
router.include_router(change_monitor.router)

_FIRST_ROWS = Choice(
    key="first_rows",
    description="The rows that the monitor starts with.",
    default=True,
    options={"this dataset's": True, "none": False},
)


@dataclass(frozen=True)
class Draft:
    dataset: Dataset
    form: Form


def get_draft(service: TheService, caller: Editor, id: str) -> Draft:
    dataset = get_dataset(service, caller, id)
    plans = list_plans(service, caller, cursor=None, limit=MAX_PLANS).items
    columns = {column.name: column for column in dataset.columns}
    fields = {field.key: field for field in fields_of(MonitorSpec, list(columns))}
    fields["baseline"] = Choice(
        key="baseline",
        description="Rows that no longer look like it are drift.",
        options={"this dataset": dataset.id},
    )
    fields["plan"] = Choice(
        key="plan",
        description=fields["plan"].description,
        options={f"{plan.name}@{plan.version}": plan.id for plan in plans},
    )
    main = [fields.pop(key) for key in (*SCREENING_MONITOR, "time_zone", "baseline")]
    return Draft(dataset, Form([*main, _FIRST_ROWS], list(fields.values()), columns))


TheDraft = Annotated[Draft, Depends(get_draft)]


@router.get("/datasets/{id}/monitor")
def get_monitor_form(request: Request, draft: TheDraft) -> Response:
    is_sample = draft.dataset.name == sample_name("screening")
    form = draft.form.showing(SCREENING_MONITOR if is_sample else {})
    return page(request, "new_monitor.html", dataset=draft.dataset, form=form)


@router.post("/datasets/{id}/monitor/form")
async def get_monitor_form_again(request: Request, draft: TheDraft) -> Response:
    form = draft.form.holding(await read_entries(request))
    return await run_in_threadpool(
        page, request, "new_monitor.html", dataset=draft.dataset, form=form
    )


@router.post("/datasets/{id}/monitor")
async def submit_monitor_form(
    request: Request, service: TheService, caller: Editor, draft: TheDraft
) -> Response:
    form = draft.form.holding(await read_entries(request))
    try:
        monitor = await create_monitor(service, caller, form.read(), draft.dataset)
    except EvenhandError as error:
        return await run_in_threadpool(
            page, request, "new_monitor.html", error=error, dataset=draft.dataset, form=form
        )
    return go_to(f"/monitors/{monitor.id}")


async def create_monitor(
    service: Service, caller: Caller, fields: dict[str, Any], dataset: Dataset
) -> Monitor:
    """If the dataset's rows are refused, no monitor stays to keep the form from a second try."""
    sends = fields.pop(_FIRST_ROWS.key, True)
    monitor = await run_in_threadpool(actions.create_monitor, service, caller, fields)
    if sends:
        try:
            rows = await run_in_threadpool(download_dataset, service, caller, dataset.id, "parquet")
            with rows.cleanup:
                await _send(
                    service, caller, monitor.id, Upload(rows.path, None, None), ReadOptions()
                )
        except EvenhandError:
            await run_in_threadpool(actions.delete_monitor, service, caller, monitor.id)
            raise
    return monitor


async def _send(
    service: Service, caller: Caller, reference: str, upload: Upload, options: ReadOptions
) -> Receipt:
    feed = await run_in_threadpool(open_feed, service, caller, reference)
    receipt, chunk = await feed.add(upload.path, upload.content_type, options, urgent=True)
    await actions.await_judging(service, caller, feed.id, seconds=QUICK_SECONDS, chunk=chunk)
    return receipt


@router.get("/monitors")
def get_monitors_page(request: Request, service: TheService, caller: Visitor) -> Response:
    search = read_search(request, service, caller, MonitorsQuery, status=MONITOR_STATUSES)
    monitors = actions.list_monitors(service, caller, **search.query)
    return page(request, "monitors.html", monitors=monitors, search=search)


@router.get("/monitors/{id}")
def get_monitor_page(request: Request, service: TheService, caller: Visitor, id: str) -> Response:
    return _monitor_page(request, service, caller, id, form=upload_form(), receipt=None)


def _monitor_page(
    request: Request, service: Service, caller: Caller, id: str, **context: Any
) -> Response:
    monitor = actions.get_monitor(service, caller, id)
    lineage = monitor_lineage(service, caller, monitor)
    return page(request, "monitor.html", monitor=monitor, lineage=lineage, **context)


@router.post("/monitors/{id}")
async def send_rows_from_page(
    request: Request, service: TheService, caller: Editor, id: str
) -> Response:
    """The answer shows the receipt. Should the browser send the file again, nothing changes."""
    form, receipt, refusal = upload_form(), None, None
    try:
        with service.disk.scratch() as folder:
            async with read_file_form(request) as sent:
                form = form.holding(entries_beside_file(sent))
                options, upload = read_options(form), await save_form_file(sent, folder)
            receipt = await _send(service, caller, id, upload, options)
    except EvenhandError as error:
        refusal = error
    return await run_in_threadpool(
        _monitor_page, request, service, caller, id, error=refusal, form=form, receipt=receipt
    )


@router.get("/monitors/{id}/report")
def get_monitor_report_page(
    service: TheService, caller: Visitor, id: str, shown: Shown = None
) -> Response:
    report = monitor_report(service, caller, id)
    return report_page(report if shown else with_way_back(report, f"/monitors/{id}", "monitor"))


@router.post("/monitors/{id}/delete")
def delete_monitor_from_page(service: TheService, caller: Editor, id: str) -> Response:
    actions.delete_monitor(service, caller, id)
    return go_to("/monitors")
