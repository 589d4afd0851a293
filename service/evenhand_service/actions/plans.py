"""List, export, import and delete plans."""

from functools import partial
from pathlib import Path

from evenhand.ids import new_id
from evenhand.plans.serialised import check_export
from evenhand.resources import Page, PlanSummary
from evenhand.store import plans
from evenhand.store.keys import Caller
from evenhand_service.actions.transform import forget_plans
from evenhand_service.readers import PLAIN_BYTES
from evenhand_service.service import Service, record


def get_plan(service: Service, caller: Caller, reference: str) -> PlanSummary:
    with service.database.read() as session:
        return plans.show_plan(plans.find_plan(session, caller.workspace, reference))


def list_plans(
    service: Service, caller: Caller, *, cursor: str | None, limit: int
) -> Page[PlanSummary]:
    with service.database.read() as session:
        return plans.list_plans(session, caller.workspace, cursor=cursor, limit=limit)


def export_plan(service: Service, caller: Caller, reference: str) -> tuple[PlanSummary, str]:
    """The plan, and the text of its file."""
    caller.require_write()
    summary = get_plan(service, caller, reference)
    document = plans.export_plan(service.storage, caller.workspace, summary.id)
    record(caller, "plan exported", plan=summary.id)
    return summary, document


def import_plan(service: Service, caller: Caller, document: Path) -> PlanSummary:
    """`document` is in a scratch folder of its own."""
    caller.require_write()
    check, size = partial(check_export, document), document.stat().st_size
    # To parse a large plan takes seconds, in which no other thread of this process would run.
    name, plan = check() if size <= PLAIN_BYTES else service.readers.run(check, size=size)
    with (
        plans.arriving_plan(service.storage, caller.workspace, plan) as arrived,
        service.database.write() as session,
    ):
        plan_id = new_id("plan")
        row = plans.add_plan(session, caller.workspace, plan_id, arrived, name=name, job=None)
        summary = plans.show_plan(row)
    record(caller, "plan imported", plan=row.id)
    return summary


def delete_plan(service: Service, caller: Caller, reference: str) -> None:
    caller.require_write()
    service.storage.require_reachable()
    with service.database.write() as session:
        row = plans.delete_plan(session, caller.workspace, reference)
    record(caller, "plan deleted", plan=row.id)
    forget_plans()
    service.storage.erase(caller.workspace, row.sha256)
