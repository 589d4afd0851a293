"""The page of a task, on a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

from fastapi import APIRouter, Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from evenhand.errors import EvenhandError, NotFound, listing
from evenhand.resources import Dataset, Job
from evenhand_service.actions import jobs as actions
from evenhand_service.api.dependencies import TheService
from evenhand_service.console import monitors, new_job
from evenhand_service.console.access import Editor
from evenhand_service.console.forms.entries import Entries, read_entries
from evenhand_service.console.forms.form import Form
from evenhand_service.console.jobs import go_to_job
from evenhand_service.console.pages import PageRoute, go_to, page
from evenhand_service.console.tasks.catalog import TASKS
from evenhand_service.console.tasks.next_steps import steps_after
from evenhand_service.console.tasks.short_form import answers, short_form, unseen
from evenhand_service.console.tasks.suggestions import with_suggestions
from evenhand_service.console.tasks.task import MONITOR, Task

router = APIRouter(prefix="/datasets/{id}/tasks/{name}", route_class=PageRoute)


@dataclass(frozen=True)
class Draft:
    task: Task
    dataset: Dataset
    full: Form

    def holding(self, entries: Entries) -> Self:
        return replace(self, full=self.full.holding(entries))

    def page(
        self, request: Request, *, after: Job | None = None, error: EvenhandError | None = None
    ) -> Response:
        task, form = self.task, short_form(self.task, self.full)
        return page(
            request,
            "task.html",
            error=error,
            task=task,
            dataset=self.dataset,
            form=form,
            unseen=unseen(task, self.full, form),
            after=after,
            is_monitor=task.kind == MONITOR,
        )


def _draft(service: TheService, caller: Editor, id: str, name: str) -> Draft:
    if name not in TASKS:
        raise NotFound(f"The tasks are {listing(TASKS, most=len(TASKS))}.")
    task = TASKS[name]
    whole = (
        monitors.get_draft(service, caller, id)
        if task.kind == MONITOR
        else new_job.get_draft(service, caller, id, task.kind)
    )
    return Draft(task, whole.dataset, whole.form)


TheDraft = Annotated[Draft, Depends(_draft)]


@router.get("")
def get_task_form(
    request: Request, service: TheService, caller: Editor, draft: TheDraft, after: str | None = None
) -> Response:
    """With likely columns and, as the next step `after` a job, with that job's answers."""
    job = actions.get_job(service, caller, after) if after else None
    given = {**draft.task.start, **(_carried(job, draft) if job else {})}
    full = with_suggestions(draft.task, draft.full, draft.dataset, given)
    return draft.holding(full.entries).page(request, after=job)


@router.post("/form")
async def get_task_form_again(request: Request, draft: TheDraft) -> Response:
    return await run_in_threadpool(draft.holding(await read_entries(request)).page, request)


@router.post("")
async def submit_task_form(
    request: Request, service: TheService, caller: Editor, draft: TheDraft
) -> Response:
    draft = draft.holding(await read_entries(request))
    task, dataset = draft.task, draft.dataset
    try:
        values = answers(task, short_form(task, draft.full))
        if task.kind == MONITOR:
            monitor = await monitors.create_monitor(service, caller, values, dataset)
            return go_to(f"/monitors/{monitor.id}")
        spec = {"kind": task.kind, "dataset": dataset.id, **values}
        job_id = await run_in_threadpool(actions.submit_job, service, caller, spec)
    except EvenhandError as error:
        return await run_in_threadpool(draft.page, request, error=error)
    return await go_to_job(service, caller, job_id)


def _carried(job: Job, draft: Draft) -> Mapping[str, Any]:
    for step in steps_after(job):
        if (step.name, step.dataset) == (draft.task.name, draft.dataset.id):
            return step.values
    raise NotFound(f"Job {job.id} does not lead to this task on this dataset.")
