"""What a user can do to a job under way: cancel it, and take it up again."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from evenhand.errors import Conflict
from evenhand.jobs.leases import end_job, release_job
from evenhand.jobs.queues import Queue, open_lane
from evenhand.jobs.submit import lock_queue, require_room
from evenhand.resources import ACTIVE
from evenhand.store.lookup import find
from evenhand.store.tables import DatasetRow, JobRow, PlanRow, UnitRow
from evenhand.version import VERSION


def cancel(session: Session, workspace: str, job_id: str) -> None:
    job = find(session, JobRow, workspace, job_id, lock="update")
    if job.status in ACTIVE:
        end_job(session, job, "cancelled")
    elif job.status != "cancelled":
        raise Conflict(f"Job {job.id} has already {job.status}.")


def retry(session: Session, workspace: str, job_id: str) -> None:
    """Queue the units that did not finish. The others keep their parts."""
    job = find(session, JobRow, workspace, job_id)
    _require_retriable(job)
    lock_queue(session, workspace)
    require_inputs(session, job)
    job = find(session, JobRow, workspace, job_id, lock="update")
    _require_retriable(job)
    require_room(session, workspace)
    job.status, job.earlier_seconds = "queued", job.seconds or 0
    job.error = job.finished_at = job.resumed_at = None
    job.units_done_at_resume = job.units_done
    release_job(session, job)
    lost = update(UnitRow).where(UnitRow.job_id == job.id, UnitRow.losses > 0)
    session.execute(lost.values(losses=0))
    open_lane(session, workspace, Queue(job.version, job.needs_sdpa))


def _require_retriable(job: JobRow) -> None:
    if job.status not in ("failed", "cancelled"):
        raise Conflict(f"Only a failed or cancelled job can be retried, and this is {job.status}.")
    if job.version != VERSION:
        raise Conflict(f"Evenhand {job.version} began this job. Submit its spec again.")


def require_inputs(session: Session, job: JobRow) -> None:
    """They then stay until the transaction ends."""
    for table, row_id in ((DatasetRow, job.dataset_id), (PlanRow, job.plan_id)):
        stored = select(table.id).where(table.id == row_id, table.visible_in(job.workspace))
        if row_id and session.scalar(stored.with_for_update(read=True)) is None:
            raise Conflict(f"The job's {table.noun}, {row_id}, has been deleted.")
