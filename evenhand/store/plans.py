"""Stored plans, which never change, under names with versions."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from evenhand.errors import Conflict, InvalidInput, NotFound, listing
from evenhand.plans import PLAN_TYPES
from evenhand.plans.document import parse_plan, write_document
from evenhand.plans.plan import Plan
from evenhand.plans.serialised import SerialisedPlan
from evenhand.resources import Page, PlanSummary
from evenhand.store import blobs
from evenhand.store.database import lock
from evenhand.store.jobs import require_unused
from evenhand.store.lookup import ID, find, having, page
from evenhand.store.search import folded, found_in
from evenhand.store.storage import Storage
from evenhand.store.tables import BlobRow, JobRow, PlanNameRow, PlanRow

# A larger plan is kept in a blob, and not in its row.
INLINE_BYTES = 256 * 1024

_NAME_AT_VERSION = re.compile(r"([A-Za-z0-9._-]{1,100})(?:@([0-9]{1,15}))?")

# Built once, since one of them runs for every batch.
_OWNED = select(PlanRow.id).where(PlanRow.workspace == bindparam("workspace"))
_NAMED = _OWNED.where(PlanRow.name == bindparam("name"))
_BY_ID = _OWNED.where(PlanRow.id == bindparam("name"))
_BY_VERSION = _NAMED.where(PlanRow.version == bindparam("version"))
_NEWEST = _NAMED.order_by(PlanRow.version.desc()).limit(1)


class ArrivedPlan(NamedTuple):
    plan: SerialisedPlan
    content: str
    blob: BlobRow | None


def require_name_free_for(
    session: Session, workspace: str, name: str, plan_type: str
) -> PlanNameRow | None:
    if ID.fullmatch(name):
        raise Conflict(f"The name {name!r} would be taken for an id. Choose another `name`.")
    known = session.get(PlanNameRow, (workspace, name))
    if known and known.type != plan_type:
        raise Conflict(
            f"The name {name!r} holds {known.type} plans, and this is a {plan_type} plan. "
            "Choose another `name`."
        )
    return known


@contextmanager
def arriving_plan(storage: Storage, workspace: str, plan: SerialisedPlan) -> Iterator[ArrivedPlan]:
    """Do the slow part of storing a plan. It stays only if the block commits `add_plan`."""
    if plan.path.stat().st_size <= INLINE_BYTES:
        yield ArrivedPlan(plan, plan.path.read_text(), None)
    else:
        with storage.arriving(workspace, plan.path, plan.sha256) as blob:
            yield ArrivedPlan(plan, "", blob)


def add_plan(
    session: Session,
    workspace: str,
    plan_id: str,
    arrived: ArrivedPlan,
    *,
    name: str,
    job: JobRow | None,
    imported_as: str | None = None,
) -> PlanRow:
    """Store the plan as the next version of its name."""
    plan = arrived.plan
    lock(session, "plan name", workspace, name)
    known = require_name_free_for(session, workspace, name, plan.type) or PlanNameRow(
        workspace=workspace, name=name, type=plan.type, last_version=0
    )
    known.last_version += 1
    if arrived.blob:
        blobs.keep(session, arrived.blob)
    row = PlanRow(
        id=plan_id,
        workspace=workspace,
        name=name,
        version=known.last_version,
        type=plan.type,
        sha256=plan.sha256,
        inputs=json.dumps(plan.inputs),
        notes=json.dumps(plan.notes),
        holds_rows=plan.holds_rows,
        holds_data=plan.holds_rows,
        job_id=job.id if job else None,
        dataset_id=job.dataset_id if job else None,
        imported_as=imported_as,
        content=arrived.content,
    )
    row.searched = searched_plan(row)
    session.add_all([known, row])
    session.flush()
    return row


def searched_plan(row: PlanRow) -> str:
    return folded(f"{row.name}@{row.version}", row.imported_as, row.title, row.headline)


def find_repeat(session: Session, workspace: str, name: str, sha256: str) -> PlanRow | None:
    """The newest version of the name that is this very plan. Nobody can add one meanwhile."""
    lock(session, "plan name", workspace, name)
    same = select(PlanRow).filter_by(workspace=workspace, name=name, sha256=sha256)
    return session.scalar(same.order_by(PlanRow.version.desc()).limit(1))


def resolve_plan(session: Session, workspace: str, reference: str) -> str:
    """The id of a plan given by id, by `name@version`, or by `name` for the newest version."""
    plan_id = None
    if match := _NAME_AT_VERSION.fullmatch(reference):
        query = _BY_ID if ID.fullmatch(reference) else _BY_VERSION if match[2] else _NEWEST
        values = {"workspace": workspace, "name": match[1], "version": int(match[2] or 0)}
        plan_id = session.connection().scalar(query, values)
    if plan_id is None:
        raise NotFound(f"There is no plan {reference[:120]!r} in this workspace.")
    return plan_id


def find_plan(session: Session, workspace: str, reference: str) -> PlanRow:
    return find(session, PlanRow, workspace, resolve_plan(session, workspace, reference))


def load_plan(storage: Storage, workspace: str, plan_id: str) -> Plan:
    """Call it outside any session."""
    return parse_plan(json.loads(plan_content(storage, workspace, plan_id)))


def plan_content(storage: Storage, workspace: str, plan_id: str) -> str:
    return _with_content(storage, workspace, plan_id)[1]


def _with_content(storage: Storage, workspace: str, plan_id: str) -> tuple[PlanRow, str]:
    with storage.database.read() as session:
        row = find(session, PlanRow, workspace, plan_id)
        if row.content:
            return row, row.content
    with storage.disk.scratch() as folder:
        return row, storage.fetch(workspace, row.sha256, folder).read_text()


def export_plan(storage: Storage, workspace: str, plan_id: str) -> str:
    row, content = _with_content(storage, workspace, plan_id)
    return write_document(
        content,
        name=row.name,
        version=row.version,
        sha256=row.sha256,
        holds_rows=row.holds_rows,
    )


def show_plan(row: PlanRow) -> PlanSummary:
    return PlanSummary(
        id=row.id,
        name=row.name,
        version=row.version,
        type=row.type,
        sha256=row.sha256,
        inputs=json.loads(row.inputs),
        holds_rows=row.holds_rows,
        holds_data=row.holds_data,
        notes=json.loads(row.notes),
        job=row.job_id,
        dataset=row.dataset_id,
        title=row.title,
        headline=row.headline or None,
        setting=row.setting,
        warnings=json.loads(row.warnings),
        imported_as=row.imported_as,
        created_at=row.created_at,
    )


def list_plans(
    session: Session,
    workspace: str,
    *,
    q: str | None = None,
    type: str | None = None,
    name: str | None = None,
    dataset: str | None = None,
    job: str | None = None,
    cursor: str | None = None,
    limit: int = 100,
) -> Page[PlanSummary]:
    if type not in (None, *PLAN_TYPES):
        raise InvalidInput(f"type: must be one of {listing(PLAN_TYPES)}.")
    conditions = [
        PlanRow.visible_in(workspace),
        found_in(q, PlanRow.id, PlanRow.searched),
        *having(PlanRow, type=type, name=name, dataset_id=dataset, job_id=job),
    ]
    return page(session, PlanRow, show_plan, *conditions, cursor=cursor, limit=limit)


def delete_plan(session: Session, workspace: str, reference: str) -> PlanRow:
    """Afterwards, give its hash to `Storage.erase`."""
    plan_id = resolve_plan(session, workspace, reference)
    row = find(session, PlanRow, workspace, plan_id, lock="update")
    require_unused(session, JobRow.plan_id == row.id, f"Plan {row.id}")
    session.delete(row)
    blobs.release(session, workspace, row.sha256)
    return row
