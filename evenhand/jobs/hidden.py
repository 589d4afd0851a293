"""Jobs that the service gives itself: one unit, no dataset, and one job for each subject."""

from collections.abc import Callable

from sqlalchemy import delete, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from evenhand.analyses.kind import deferred
from evenhand.ids import new_id
from evenhand.jobs.queues import Queue, open_lane
from evenhand.store.storage import Storage
from evenhand.store.tables import JobRow, UnitRow
from evenhand.version import VERSION

Store = Callable[[Session], None]
"""Runs in the finishing transaction, which is rolled back if the claim is gone."""

HANDLERS: dict[str, Callable[[Storage, str], Store]] = {
    "judge": deferred("evenhand.jobs.monitors:judge"),
    "preview": deferred("evenhand.jobs.previews:compute_preview"),
}
"""By kind. Each gets its subject's id, and reads and computes in a compute child."""


def request(
    session: Session, workspace: str, kind: str, subject: str, *, needs_sdpa: bool = False
) -> str:
    """The id of a job that will start after this transaction, and so see what it wrote."""
    dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
    unused = dict.fromkeys(("dataset_id", "dataset_sha256", "request_sha256", "spec"), "")
    new = dialect.insert(JobRow).values(
        id=new_id("job"),
        workspace=workspace,
        kind=kind,
        subject=subject,
        status="queued",
        version=VERSION,
        needs_sdpa=needs_sdpa,
        units_total=1,
        **unused,
    )
    # The update changes nothing, but locks the row, so that a claim waits for the commit.
    upsert = new.on_conflict_do_update(index_elements=["subject", "kind"], set_={"units_total": 1})
    job: JobRow = session.scalars(
        upsert.returning(JobRow), execution_options={"populate_existing": True}
    ).one()
    if session.get(UnitRow, (job.id, 0)) is None:
        session.add(UnitRow(job_id=job.id, number=0, state="pending"))
        open_lane(session, workspace, Queue(VERSION, needs_sdpa))
    elif job.status == "running":
        job.runs_again = True
    elif job.status != "queued":
        queue_again(session, job)
    return job.id


def queue_again(session: Session, job: JobRow) -> None:
    job.status, job.version, job.runs_again = "queued", VERSION, False
    # It goes behind the others, or a subject that always has news would keep the slot.
    job.units_done, job.served_at, job.error = 0, job.finished_at or 0, None
    session.execute(update(UnitRow).filter_by(job_id=job.id).values(state="pending", losses=0))
    open_lane(session, job.workspace, Queue(VERSION, job.needs_sdpa))


def find(session: Session, kind: str, subject: str) -> JobRow | None:
    return session.scalar(select(JobRow).filter_by(kind=kind, subject=subject))


def forget(session: Session, subject: str) -> None:
    """Delete the subject's hidden jobs. One that is running can no longer store anything."""
    session.execute(delete(JobRow).filter_by(subject=subject))
