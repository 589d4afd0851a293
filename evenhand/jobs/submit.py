"""Accept a spec: check it against its dataset, and store it with its units."""

import hashlib
import json
from typing import Any

from sqlalchemy import JSON, ColumnElement, Insert, cast, func, insert, literal, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from evenhand.analyses import find_kind
from evenhand.analyses.kind import Kind
from evenhand.analyses.spec import PlanSpec, Spec
from evenhand.errors import Conflict, InvalidInput, TooManyJobs
from evenhand.ids import new_id
from evenhand.jobs.queues import Queue, open_lane
from evenhand.limits import limits
from evenhand.store.database import Database, Now, lock
from evenhand.store.datasets import profile_of
from evenhand.store.jobs import describe_job
from evenhand.store.lookup import find
from evenhand.store.plans import find_plan, require_name_free_for
from evenhand.store.tables import DatasetRow, JobRow, PlanRow, UnitRow
from evenhand.store.tables.jobs import JOB_IS_ACTIVE
from evenhand.version import VERSION

# A new job goes before those served this recently. Were it before all, a stream would starve them.
HEAD_START_SECONDS = 60


def submit(
    database: Database, workspace: str, request: Any, *, idempotency_key: str | None = None
) -> str:
    """The id of the new job, or of the one that the idempotency key has made already."""
    kind = _kind_of(request)
    spec = kind.parse(request)
    fingerprint = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
    with database.read() as session:
        if earlier := _earlier_job(session, workspace, idempotency_key, fingerprint):
            return earlier
        dataset = find(session, DatasetRow, workspace, spec.dataset)
        profile = profile_of(dataset)
    spec, units = kind.prepare(spec, profile, lambda: dataset.sha256)
    job = JobRow(
        id=new_id("job"),
        workspace=workspace,
        kind=kind.name,
        status="queued",
        version=VERSION,
        needs_sdpa=_needs_sdpa(spec),
        spec=spec.model_dump_json(),
        dataset_id=dataset.id,
        dataset_sha256=dataset.sha256,
        reading_notes=dataset.notes,
        idempotency_key=idempotency_key,
        request_sha256=fingerprint,
        **describe_job(spec.model_dump(mode="json")),
    )
    with database.read() as session:
        if isinstance(spec, PlanSpec):
            require_name_free_for(session, workspace, spec.name or kind.name, kind.name)
        if (reference := getattr(spec, "plan", None)) is not None:
            plan = find_plan(session, workspace, reference)
            job.plan_id = plan.id
            for column in json.loads(plan.inputs):
                profile.column(column)
    try:
        return add_job(database, job, units)
    except IntegrityError:
        with database.read() as session:
            if earlier := _earlier_job(session, workspace, idempotency_key, fingerprint):
                return earlier
        raise


def _needs_sdpa(spec: Spec) -> bool:
    return "sdpa" in (getattr(spec, "solver", None), *getattr(spec, "solvers", ()))


def add_job(database: Database, job: JobRow, units: list[str]) -> str:
    """New rows hold up nobody, so the locks are taken only once they are all written."""
    job.units_total, job.served_at = len(units) + 1, Now() - HEAD_START_SECONDS
    rows = _unit_rows(database, job.id, units)
    last = UnitRow(job_id=job.id, number=len(units), state="waiting" if units else "pending")
    with database.write() as session:
        session.add(job)
        session.flush()
        session.add(last)
        if units:
            session.execute(rows)
        open_lane(session, job.workspace, Queue(job.version, job.needs_sdpa))
        lock_queue(session, job.workspace)
        require_room(session, job.workspace, counted=1)
        find(session, DatasetRow, job.workspace, job.dataset_id, lock="share")
        if job.plan_id:
            find(session, PlanRow, job.workspace, job.plan_id, lock="share")
    return job.id


def _unit_rows(database: Database, job_id: str, units: list[str]) -> Insert:
    """One statement, as 100,000 of them would take seconds."""
    if database.is_sqlite:
        listed = func.json_each(json.dumps(units)).table_valued("value", "key")
        number: ColumnElement[int] = listed.c.key
    else:
        elements = func.json_array_elements_text(cast(literal(json.dumps(units)), JSON))
        listed = elements.table_valued("value", with_ordinality="key").render_derived()
        number = listed.c.key - 1
    rows = select(literal(job_id), number, literal("pending"), listed.c.value)
    return insert(UnitRow).from_select(["job_id", "number", "state", "content"], rows)


def _kind_of(request: Any) -> Kind:
    if not isinstance(request, dict):
        raise InvalidInput("A spec is a JSON object with `kind` and `dataset`.")
    return find_kind(request.get("kind"))


def _earlier_job(session: Session, workspace: str, key: str | None, fingerprint: str) -> str | None:
    if key is None:
        return None
    job = session.scalar(select(JobRow).filter_by(workspace=workspace, idempotency_key=key))
    if job and job.request_sha256 != fingerprint:
        raise Conflict(
            f"This Idempotency-Key made job {job.id} from a different spec. Send a new key."
        )
    return job.id if job else None


def lock_queue(session: Session, workspace: str) -> None:
    """So that two who add a job do not both count on the last place."""
    lock(session, "queue", workspace)


def require_room(session: Session, workspace: str, *, counted: int = 0) -> None:
    """For one more job, which the transaction may have `counted` among the unfinished already."""
    unfinished = select(func.count()).where(JobRow.visible_in(workspace), JOB_IS_ACTIVE)
    if session.scalars(unfinished).one() - counted >= (most := limits().max_queued_jobs):
        raise TooManyJobs(
            f"This workspace has {most:,} unfinished jobs, which is the limit "
            "(EVENHAND_MAX_QUEUED_JOBS). Wait for some, or cancel them."
        )
