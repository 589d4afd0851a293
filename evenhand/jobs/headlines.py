"""What a job found, stored beside it and its plan, so that no list has to open a result."""

import json
import time
from contextlib import suppress

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from evenhand.analyses import KINDS
from evenhand.errors import NotFound, OutOfSpace
from evenhand.jobs.hidden import Store
from evenhand.logs import log_fault
from evenhand.reports.content import report_content
from evenhand.resources import Job
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.jobs import describe_job, get_job
from evenhand.store.plans import searched_plan
from evenhand.store.tables import DatasetRow, JobRow, PlanRow, UnitRow
from evenhand.store.tables.jobs import LACKS_HEADLINE
from evenhand.tables.values import printable


def read_job(session: Session, workspace: str, job_id: str) -> tuple[Job, float]:
    """The job, and the seconds that its finished units took together."""
    worked = session.scalar(select(func.sum(UnitRow.seconds)).filter_by(job_id=job_id))
    return get_job(session, workspace, job_id), worked or 0


def sum_up(job: Job, work_seconds: float) -> Store:
    """Call it outside any transaction, and store once the job's plans and datasets are added."""
    result = job.result or {}
    try:
        report = report_content(job)
        headline, warnings = printable(report.headline), report.notes
        setting = printable(f"{report.subject} {report.rows}.")
    except Exception as error:  # A fault in the wording must not lose the result.
        log_fault("headline failed", error, job=job.id)
        headline, warnings, setting = "", result.get("notes", []), None
    made = result.get(KINDS[job.kind].made_dataset or "")
    found = {
        **describe_job(job.spec, headline),
        "verdict": result.get("verdict"),
        "work_seconds": work_seconds,
    }

    def store(session: Session) -> None:
        if made:
            origin = {"job_id": job.id, "source_id": job.dataset}
            session.execute(update(DatasetRow).filter_by(id=made).values(origin))
        if learned := result.get("plan"):
            query = select(PlanRow).filter_by(id=learned, job_id=job.id).with_for_update()
            for plan in session.scalars(query):
                plan.title, plan.headline, plan.setting = job.title, headline, setting
                plan.warnings, plan.searched = json.dumps(warnings), searched_plan(plan)
        found["names"] = json.dumps(_names(session, [job.dataset, made], [job.plan, learned]))
        session.execute(update(JobRow).filter_by(id=job.id).values(found))

    return store


def _names(session: Session, datasets: list[str | None], plans: list[str | None]) -> dict[str, str]:
    """A report needs them when the datasets and plans are gone."""
    files = session.execute(
        select(DatasetRow.id, DatasetRow.name).where(DatasetRow.id.in_(datasets))
    )
    versions = session.execute(
        select(PlanRow.id, PlanRow.name, PlanRow.version).where(PlanRow.id.in_(plans))
    )
    return {key: name for key, name in files if name} | {
        key: f"{name}@{version}" for key, name, version in versions
    }


def catch_up(database: Database, *which: ColumnElement[bool], seconds: float = 5) -> None:
    """Sum up the jobs that an earlier release stored, newest first, for at most so long."""
    deadline = time.monotonic() + seconds
    lacking = select(JobRow.workspace, JobRow.id).where(LACKS_HEADLINE, *which)
    with database.read() as session:
        jobs = session.execute(lacking.order_by(JobRow.created_at.desc()).limit(1_000)).all()
    for workspace, job_id in jobs:
        if time.monotonic() > deadline:
            return
        with suppress(NotFound, OutOfSpace):
            with database.read() as session:
                job, worked = read_job(session, workspace, job_id)
            if job.headline is None:
                store = sum_up(job, worked)
                with database.write() as session:
                    store(session)


def keep_up(settings: Settings, database: Database) -> None:
    catch_up(database, seconds=1)
