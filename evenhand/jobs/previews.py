"""A study's result so far. A hidden job computes it, so that the API does not."""

import json

from sqlalchemy import select, update
from sqlalchemy.orm import Session, undefer

from evenhand.analyses import KINDS
from evenhand.analyses.outputs import Outputs
from evenhand.errors import Conflict, EvenhandError
from evenhand.jobs import hidden
from evenhand.jobs.control import require_inputs
from evenhand.jobs.execute import open_task
from evenhand.resources import ACTIVE
from evenhand.store.jobs import finished_parts
from evenhand.store.lookup import find
from evenhand.store.storage import Storage
from evenhand.store.tables import JobRow

KIND = "preview"


def request_preview(session: Session, workspace: str, job_id: str) -> str:
    """The id of a job whose result is the preview. It is queued, unless it is up to date."""
    job = find(session, JobRow, workspace, job_id)
    units = KINDS[job.kind].units
    if units is None or units.preview is None:
        raise Conflict(f"A job of kind {job.kind} has no result until it ends.")
    if job.status == "succeeded":
        return job.id
    if not job.units_done:
        raise Conflict("No repetition has finished yet.")
    require_inputs(session, job)

    if (preview := hidden.find(session, KIND, job.id)) and (
        preview.status in ACTIVE
        or (preview.status == "succeeded" and preview.previewed_units == job.units_done)
    ):
        return preview.id
    if job.status not in ACTIVE:  # It could be deleted, and leave its preview behind.
        find(session, JobRow, workspace, job_id, lock="share")
    return hidden.request(session, workspace, KIND, job.id, needs_sdpa=job.needs_sdpa)


def compute_preview(storage: Storage, job_id: str) -> hidden.Store:
    with storage.disk.scratch() as scratch:
        with storage.database.read() as session:
            job = session.get_one(JobRow, job_id, options=[undefer(JobRow.spec)])
            parts = finished_parts(session, job_id)
        task = open_task(storage, job, Outputs(scratch))
        result = KINDS[job.kind].preview(task, parts).model_dump_json()

    def store(session: Session) -> None:
        preview = update(JobRow).filter_by(kind=KIND, subject=job_id)
        session.execute(preview.values(result=result, previewed_units=len(parts)))

    return store


def finished_preview(session: Session, preview_id: str) -> str | None:
    """The result's JSON, or None while it is being computed."""
    columns = select(JobRow.status, JobRow.error, JobRow.result).filter_by(id=preview_id)
    row = session.execute(columns.where(JobRow.status.not_in(ACTIVE))).first()
    if row and row.error:
        raise EvenhandError.from_problem(json.loads(row.error))
    return row.result if row else None
