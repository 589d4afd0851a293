"""The form that changes a monitor."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from evenhand.errors import EvenhandError
from evenhand.monitors.resources import Monitor
from evenhand.monitors.spec import MonitorChanges, MonitorSpec
from evenhand.tables import ColumnProfile
from evenhand.tables.values import as_list
from evenhand_service.actions import monitors as actions
from evenhand_service.api.dependencies import TheService
from evenhand_service.console.access import Editor
from evenhand_service.console.forms.entries import Entries, read_entries
from evenhand_service.console.forms.fields import Field, Values
from evenhand_service.console.forms.form import Form
from evenhand_service.console.forms.schema import fields_of
from evenhand_service.console.jobs import QUICK_SECONDS
from evenhand_service.console.pages import PageRoute, go_to, page
from evenhand_service.console.tasks.short_form import in_plain_words

router = APIRouter(route_class=PageRoute)

_ROLES, _SIDES = ("prediction", "outcome"), ("favorable", "unfavorable")
_SETTINGS = [key for key in MonitorChanges.model_fields if key not in _ROLES]


class _TypedValues(Values):
    """A monitor has no profile of its columns to pick from."""

    def offered(
        self, column: ColumnProfile, entries: Entries, name: str
    ) -> list[tuple[str, int, bool]]:
        return []


@dataclass(frozen=True)
class Draft:
    monitor: Monitor
    form: Form

    def page(self, request: Request, form: Form, error: EvenhandError | None = None) -> Response:
        return page(request, "change_monitor.html", error=error, monitor=self.monitor, form=form)


def _draft(service: TheService, caller: Editor, id: str) -> Draft:
    monitor = actions.get_monitor(service, caller, id)
    attributes = [each.column for each in monitor.spec.sensitive]
    fields = {field.key: field for field in fields_of(MonitorSpec, attributes)}
    fields["checks"] = in_plain_words(fields["checks"], left_out={"worse_by"})
    more: list[Field] = [
        _TypedValues(
            key=f"{role}_{side}",
            label=f"More {side} values of {label.column}",
            description="Values that have been sent must keep their meaning.",
            several=True,
        )
        for role in _ROLES
        if (label := getattr(monitor.spec, role)) and not label.is_cut
        for side in _SIDES
    ]
    return Draft(monitor, Form([fields[key] for key in _SETTINGS], more))


TheDraft = Annotated[Draft, Depends(_draft)]


def _changes(spec: MonitorSpec, entered: dict[str, Any]) -> dict[str, Any]:
    """A field that was emptied goes back to its default."""
    defaults = {
        "name": spec.name,
        "checks": [],
        "confidence": MonitorSpec.model_fields["confidence"].default,
    }
    changes: dict[str, Any] = {key: entered.get(key, defaults.get(key)) for key in _SETTINGS}
    for role in _ROLES:
        for side in _SIDES:
            if more := entered.get(f"{role}_{side}"):
                label = changes.setdefault(role, getattr(spec, role).model_dump())
                label[side] = [*as_list(label[side]), *as_list(more)]
    return changes


@router.get("/monitors/{id}/change")
def get_change_form(request: Request, draft: TheDraft) -> Response:
    return draft.page(request, draft.form.showing(draft.monitor.spec.model_dump(mode="json")))


@router.post("/monitors/{id}/change/form")
async def get_change_form_again(request: Request, draft: TheDraft) -> Response:
    form = draft.form.holding(await read_entries(request))
    return await run_in_threadpool(draft.page, request, form)


@router.post("/monitors/{id}/change")
async def submit_change_form(
    request: Request, service: TheService, caller: Editor, draft: TheDraft
) -> Response:
    monitor, form = draft.monitor, draft.form.holding(await read_entries(request))
    try:
        changes = _changes(monitor.spec, form.read())
        await run_in_threadpool(actions.change_monitor, service, caller, monitor.id, changes)
    except EvenhandError as error:
        return await run_in_threadpool(draft.page, request, form, error)
    await actions.await_judging(service, caller, monitor.id, seconds=QUICK_SECONDS)
    return go_to(f"/monitors/{monitor.id}")
