"""List, export, import and delete plans."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from evenhand.ids import new_id
from evenhand.model import Model
from evenhand.plans.document import PlanName
from evenhand.plans.serialised import check_export
from evenhand.reports.plan import PlanDescription, describe
from evenhand.resources import Page, PlanSummary
from evenhand.store import plans
from evenhand.store.keys import Caller
from evenhand_service.actions.jobs import catch_up_on
from evenhand_service.actions.transform import forget_plans
from evenhand_service.readers import PLAIN_BYTES
from evenhand_service.service import Service, record

T = TypeVar("T")


class ImportOptions(Model):
    name: PlanName | None = None
    """The name to store it under. By default the one in the file."""
    once: bool = False
    """If a version of that name is this very plan, give that version, and store no other."""


def get_plan(service: Service, caller: Caller, reference: str) -> PlanSummary:
    catch_up_on(service, caller)
    with service.database.read() as session:
        return plans.show_plan(plans.find_plan(session, caller.workspace, reference))


def list_plans(service: Service, caller: Caller, **query: Any) -> Page[PlanSummary]:
    catch_up_on(service, caller)
    with service.database.read() as session:
        return plans.list_plans(session, caller.workspace, **query)


def describe_plan(service: Service, caller: Caller, reference: str) -> PlanDescription:
    plan_id = get_plan(service, caller, reference).id
    content = plans.plan_content(service.storage, caller.workspace, plan_id)
    return _parsing(service, partial(describe, content), size=len(content))


def _parsing(service: Service, work: Callable[[], T], *, size: int) -> T:
    """To parse a large plan takes seconds, in which no other thread of this process would run."""
    return work() if size <= PLAIN_BYTES else service.readers.run(work, size=size)


def export_plan(service: Service, caller: Caller, reference: str) -> tuple[PlanSummary, str]:
    """The plan, and the text of its file."""
    caller.require_write()
    summary = get_plan(service, caller, reference)
    document = plans.export_plan(service.storage, caller.workspace, summary.id)
    record(caller, "plan exported", plan=summary.id)
    return summary, document


def import_plan(
    service: Service, caller: Caller, document: Path, options: ImportOptions
) -> tuple[PlanSummary, bool]:
    """The plan, and whether it is new. `document` is in a scratch folder of its own."""
    caller.require_write()
    check, size = partial(check_export, document), document.stat().st_size
    given, version, plan = _parsing(service, check, size=size)
    workspace, name = caller.workspace, options.name or given
    with (
        plans.arriving_plan(service.storage, workspace, plan) as arrived,
        service.database.write() as session,
    ):
        if options.once and (row := plans.find_repeat(session, workspace, name, plan.sha256)):
            return plans.show_plan(row), False
        origin = f"{given}@{version}"
        row = plans.add_plan(
            session, workspace, new_id("plan"), arrived, name=name, job=None, imported_as=origin
        )
        summary = plans.show_plan(row)
    record(caller, "plan imported", plan=row.id)
    return summary, True


def delete_plan(service: Service, caller: Caller, reference: str) -> None:
    caller.require_write()
    service.storage.require_reachable()
    with service.database.write() as session:
        row = plans.delete_plan(session, caller.workspace, reference)
    record(caller, "plan deleted", plan=row.id)
    forget_plans()
    service.storage.erase(caller.workspace, row.sha256)
