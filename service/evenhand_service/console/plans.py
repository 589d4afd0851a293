"""Pages for plans: import, export, and applying one to a new file."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from evenhand.analyses.transform.spec import TransformSpec
from evenhand.errors import EvenhandError
from evenhand.limits import enforce
from evenhand.resources import PlanSummary
from evenhand.store.keys import Caller
from evenhand_service.actions import plans as actions
from evenhand_service.actions.datasets import Upload, delete_dataset
from evenhand_service.actions.jobs import submit_job
from evenhand_service.api.bodies import save_form_file
from evenhand_service.api.dependencies import TheService
from evenhand_service.api.plans import plan_file
from evenhand_service.console.access import Editor, Visitor
from evenhand_service.console.datasets import store_file
from evenhand_service.console.forms.entries import entries_beside_file, read_file_form
from evenhand_service.console.forms.form import Form, upload_form
from evenhand_service.console.forms.schema import fields_of
from evenhand_service.console.jobs import go_to_job
from evenhand_service.console.pages import PAGE_SIZE, PageRoute, go_to, page
from evenhand_service.service import Service

router = APIRouter(prefix="/plans", route_class=PageRoute)


@router.get("")
def get_plans_page(
    request: Request, service: TheService, caller: Visitor, cursor: str | None = None
) -> Response:
    return _list_page(request, service, caller, cursor=cursor)


@router.post("")
async def import_plan_from_page(request: Request, service: TheService, caller: Editor) -> Response:
    try:
        with service.disk.scratch() as folder:
            async with read_file_form(request) as sent:
                upload = await save_form_file(sent, folder)
            plan = await run_in_threadpool(_import, service, caller, upload)
    except EvenhandError as error:
        return await run_in_threadpool(_list_page, request, service, caller, error=error)
    return go_to(f"/plans/{plan.id}")


@router.get("/{id}")
def get_plan_page(request: Request, service: TheService, caller: Visitor, id: str) -> Response:
    plan = actions.get_plan(service, caller, id)
    return page(request, "plan.html", plan=plan, form=upload_form(), settings=_settings_form())


@router.post("/{id}")
async def apply_plan_from_page(
    request: Request, service: TheService, caller: Editor, id: str
) -> Response:
    """By a `transform` job, which takes a file of any size and reports on drift."""
    plan = await run_in_threadpool(actions.get_plan, service, caller, id)
    form, settings, dataset = upload_form(), _settings_form(), None
    try:
        async with read_file_form(request) as sent:
            entries = entries_beside_file(sent)
            form, settings = form.holding(entries), settings.holding(entries)
            dataset = await store_file(service, caller, sent, form)
        named = f"{plan.name}@{plan.version}"
        spec = {"kind": "transform", "dataset": dataset.id, "plan": named, **settings.read()}
        job_id = await run_in_threadpool(submit_job, service, caller, spec)
    except EvenhandError as error:
        if dataset:
            await run_in_threadpool(delete_dataset, service, caller, dataset.id)
        return page(request, "plan.html", error=error, plan=plan, form=form, settings=settings)
    return await go_to_job(service, caller, job_id)


@router.get("/{id}/export")
def export_plan_from_page(service: TheService, caller: Editor, id: str) -> Response:
    return plan_file(*actions.export_plan(service, caller, id))


@router.post("/{id}/delete")
def delete_plan_from_page(service: TheService, caller: Editor, id: str) -> Response:
    actions.delete_plan(service, caller, id)
    return go_to("/plans")


def _settings_form() -> Form:
    fields = [field for field in fields_of(TransformSpec) if field.key == "on_unknown"]
    return Form(fields, []).showing({})


def _import(service: Service, caller: Caller, upload: Upload) -> PlanSummary:
    enforce("max_plan_bytes", upload.path.stat().st_size, what="Bytes in the plan's file")
    return actions.import_plan(service, caller, upload.path, actions.ImportOptions())[0]


def _list_page(
    request: Request,
    service: Service,
    caller: Caller,
    *,
    cursor: str | None = None,
    error: EvenhandError | None = None,
) -> Response:
    plans = actions.list_plans(service, caller, cursor=cursor, limit=PAGE_SIZE)
    return page(request, "plans.html", error=error, plans=plans)
