"""Apply, export, import and delete plans."""

from dataclasses import dataclass
from functools import lru_cache

from evenhand.ids import new_id
from evenhand.plans.document import read_document
from evenhand.plans.plan import OnUnknown, Plan
from evenhand.resources import PlanSummary
from evenhand.store import plans
from evenhand.store.database import Database
from evenhand.store.keys import Caller
from evenhand.store.lookup import find
from evenhand.store.tables import PlanRow
from evenhand.tables.batch import read_batch
from evenhand.tables.reading import ReadOptions
from evenhand_service.service import Service, record


@dataclass(frozen=True)
class TransformedBatch:
    body: bytes
    media_type: str
    plan_id: str
    seed: int
    rows_kept: int
    out_of_range: int


def get_plan(service: Service, caller: Caller, reference: str) -> PlanSummary:
    with service.database.read() as session:
        return plans.show_plan(plans.find_plan(session, caller.workspace, reference))


@lru_cache(maxsize=32)
def _loaded(database: Database, workspace: str, plan_id: str) -> Plan:
    with database.read() as session:
        return plans.load_plan(find(session, PlanRow, workspace, plan_id))


def transform_batch(
    service: Service,
    caller: Caller,
    reference: str,
    body: bytes,
    *,
    content_type: str | None,
    options: ReadOptions,
    on_unknown: OnUnknown,
    seed: int | None,
) -> TransformedBatch:
    with service.database.read() as session:
        plan_id = plans.resolve_plan(session, caller.workspace, reference)
    plan = _loaded(service.database, caller.workspace, plan_id)
    seed = plan.choose_seed(seed)
    batch = read_batch(body, content_type=content_type, options=options)
    done = plan.transform(batch.table, seed=seed, on_unknown=on_unknown)
    return TransformedBatch(
        batch.write(done.onto(batch.table)),
        batch.media_type,
        plan_id,
        seed,
        done.rows_kept,
        done.out_of_range,
    )


def export_plan(service: Service, caller: Caller, reference: str) -> tuple[str, str]:
    """A name for the file, and its text."""
    caller.require_write()
    with service.database.read() as session:
        row = plans.find_plan(session, caller.workspace, reference)
        document = plans.export_plan(row)
    record(caller, "plan exported", plan=row.id)
    return f"{row.name}-{row.version}.json", document


def import_plan(service: Service, caller: Caller, document: bytes) -> PlanSummary:
    caller.require_write()
    name, plan = read_document(document)
    with service.database.write() as session:
        row = plans.add_plan(session, caller.workspace, new_id("plan"), plan, name=name, job=None)
    record(caller, "plan imported", plan=row.id)
    return plans.show_plan(row)


def delete_plan(service: Service, caller: Caller, reference: str) -> None:
    caller.require_write()
    with service.database.write() as session:
        plan_id = plans.delete_plan(session, caller.workspace, reference)
    record(caller, "plan deleted", plan=plan_id)
    _loaded.cache_clear()
    service.database.empty_log()
