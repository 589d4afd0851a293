"""Pages for plans: import, export, and applying one to a new file."""

import re
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from evenhand.analyses.transform.spec import TransformSpec
from evenhand.errors import EvenhandError, InvalidInput
from evenhand.limits import enforce
from evenhand.plans import PLAN_TYPES
from evenhand.reports.plan import Fact
from evenhand.resources import PlanSummary
from evenhand.store.keys import Caller
from evenhand.store.tables import DatasetRow
from evenhand_service.actions import plans as actions
from evenhand_service.actions.datasets import Upload, delete_dataset
from evenhand_service.actions.jobs import submit_job, surviving
from evenhand_service.api.bodies import save_form_file
from evenhand_service.api.dependencies import TheService
from evenhand_service.api.plans import PlansQuery, plan_file
from evenhand_service.console.access import Editor, Visitor
from evenhand_service.console.datasets import store_file
from evenhand_service.console.forms.entries import entries_beside_file, first, read_file_form
from evenhand_service.console.forms.form import Form, upload_form
from evenhand_service.console.forms.schema import fields_of
from evenhand_service.console.jobs import go_to_job
from evenhand_service.console.lineage import SHOWN, plan_lineage
from evenhand_service.console.pages import PageRoute, go_to, page
from evenhand_service.console.search import dataset_menu, menu_of, read_search
from evenhand_service.service import Service

router = APIRouter(prefix="/plans", route_class=PageRoute)


@router.get("")
def get_plans_page(request: Request, service: TheService, caller: Visitor) -> Response:
    return _list_page(request, service, caller)


@router.post("")
async def import_plan_from_page(request: Request, service: TheService, caller: Editor) -> Response:
    name, again = "", False
    try:
        with service.disk.scratch() as folder:
            async with read_file_form(request) as sent:
                name, again = first(entries_beside_file(sent), "name").strip(), "again" in sent
                upload = await save_form_file(sent, folder)
            plan, is_new = await run_in_threadpool(_import, service, caller, upload, name, again)
    except EvenhandError as error:
        return await run_in_threadpool(_list_page, request, service, caller, error, name, again)
    return go_to(f"/plans/{plan.id}" + "?repeat=1" * (not is_new))


@router.get("/{id}")
def get_plan_page(request: Request, service: TheService, caller: Visitor, id: str) -> Response:
    plan = actions.get_plan(service, caller, id)
    return _plan_page(request, service, caller, plan, form=upload_form(), settings=_settings_form())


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
        return await run_in_threadpool(
            _plan_page, request, service, caller, plan, error=error, form=form, settings=settings
        )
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


def _import(
    service: Service, caller: Caller, upload: Upload, name: str, again: bool
) -> tuple[PlanSummary, bool]:
    enforce("max_plan_bytes", upload.path.stat().st_size, what="Bytes in the plan's file")
    try:
        options = actions.ImportOptions(name=re.sub(r"\s+", "-", name) or None, once=not again)
    except ValidationError:
        raise InvalidInput(
            "A name has up to 100 plain letters, digits, points, hyphens and underscores, and "
            "begins with a letter or a digit."
        ) from None
    return actions.import_plan(service, caller, upload.path, options)


def _plan_page(
    request: Request, service: Service, caller: Caller, plan: PlanSummary, **context: Any
) -> Response:
    try:
        facts = actions.describe_plan(service, caller, plan.id).facts
    except EvenhandError as error:  # The rest of the page needs no object store.
        facts = [Fact(name="It cannot be read now", text=str(error))]
    return page(
        request,
        "plan.html",
        plan=plan,
        facts=facts,
        lineage=plan_lineage(service, caller, plan),
        versions=actions.list_plans(service, caller, name=plan.name, limit=SHOWN).items,
        repeat="repeat" in request.query_params,
        **context,
    )


def _list_page(
    request: Request,
    service: Service,
    caller: Caller,
    error: EvenhandError | None = None,
    name: str = "",
    again: bool = False,
) -> Response:
    menus = {"type": menu_of(PLAN_TYPES), "dataset": dataset_menu(service, caller)}
    search = read_search(request, service, caller, PlansQuery, **menus)
    plans = actions.list_plans(service, caller, **search.query)
    return page(
        request,
        "plans.html",
        error=error,
        plans=plans,
        datasets=surviving(service, caller, DatasetRow, {p.dataset or "" for p in plans.items}),
        search=search,
        name=name,
        again=again,
    )
