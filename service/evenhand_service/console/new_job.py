"""The form that starts a job of any kind on a dataset."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from evenhand.analyses import KINDS
from evenhand.analyses.kind import Kind
from evenhand.errors import EvenhandError, NotFound, listing
from evenhand.resources import Dataset
from evenhand_service.actions import jobs as actions
from evenhand_service.actions.datasets import get_dataset
from evenhand_service.actions.plans import list_plans
from evenhand_service.api.dependencies import TheService
from evenhand_service.console.access import Editor
from evenhand_service.console.datasets import sample_name
from evenhand_service.console.failures import cause_of, needs_change
from evenhand_service.console.findings import audit_of
from evenhand_service.console.forms.entries import read_entries
from evenhand_service.console.forms.form import Form, as_chosen, job_form
from evenhand_service.console.imputers import imputer_of
from evenhand_service.console.jobs import go_to_job
from evenhand_service.console.pages import PageRoute, page

router = APIRouter(prefix="/datasets/{id}/new/{kind}", route_class=PageRoute)

MAX_PLANS = 1_000


@dataclass(frozen=True)
class Draft:
    kind: Kind
    dataset: Dataset
    form: Form


def get_draft(service: TheService, caller: Editor, id: str, kind: str) -> Draft:
    if kind not in KINDS:
        raise NotFound(f"The kinds of job are {listing(KINDS, most=len(KINDS))}.")
    dataset = get_dataset(service, caller, id)
    plans = list_plans(service, caller, limit=MAX_PLANS).items
    return Draft(KINDS[kind], dataset, job_form(KINDS[kind], dataset.columns, plans))


TheDraft = Annotated[Draft, Depends(get_draft)]


@router.get("")
def get_job_form(
    request: Request,
    service: TheService,
    caller: Editor,
    draft: TheDraft,
    like: str | None = None,
    finding: int | None = None,
    imputer: int | None = None,
) -> Response:
    """Filled in from an earlier job or what it found, or with the kind's example on its data."""
    values, cause = {}, None
    if like:
        job = actions.get_job(service, caller, like)
        if finding is not None:
            values = audit_of(job, finding)
        elif imputer is not None:
            values = imputer_of(job, imputer)
        elif job.kind == draft.kind.name:
            values = as_chosen(draft.kind, job.spec) | {"plan": job.plan}
            cause = cause_of(job) if needs_change(job) else None
    elif draft.dataset.name == sample_name(draft.kind.sample):
        values = dict(draft.kind.example)
    return page(request, "new_job.html", draft=draft, form=draft.form.showing(values), cause=cause)


@router.post("/form")
async def get_job_form_again(request: Request, draft: TheDraft) -> Response:
    """The form as it stands, now with the values of the columns that have been chosen."""
    form = draft.form.holding(await read_entries(request))
    return await run_in_threadpool(page, request, "new_job.html", draft=draft, form=form)


@router.post("")
async def submit_job_form(
    request: Request, service: TheService, caller: Editor, draft: TheDraft
) -> Response:
    form = draft.form.holding(await read_entries(request))
    try:
        spec = {"kind": draft.kind.name, "dataset": draft.dataset.id, **form.read()}
        job_id = await run_in_threadpool(actions.submit_job, service, caller, spec)
    except EvenhandError as error:
        return await run_in_threadpool(
            page, request, "new_job.html", error=error, draft=draft, form=form
        )
    return await go_to_job(service, caller, job_id)
