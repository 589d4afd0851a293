"""Reading and deleting jobs. What moves a job along is in `evenhand.jobs`."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from evenhand.analyses import find_kind
from evenhand.analyses.topic import topic
from evenhand.errors import Conflict, listing
from evenhand.resources import ACTIVE, Job, JobSummary, Page, Problem, Progress, Status, Verdict
from evenhand.store.lookup import find, having, page
from evenhand.store.search import folded, found_in
from evenhand.store.tables import DatasetRow, JobRow, UnitRow
from evenhand.store.tables.jobs import JOB_IS_ACTIVE, JOB_STATUS
from evenhand.tables.values import printable


def _progress(row: JobRow) -> Progress:
    seconds_left = None
    paced = row.units_done - row.units_done_at_resume
    if row.status == "running" and row.resumed_at and paced:
        pace = max(0.0, time.time() - row.resumed_at) / paced
        seconds_left = round(pace * (row.units_total - 1 - row.units_done), 1)
    return Progress(done=row.units_done, total=row.units_total, seconds_left=seconds_left)


def summarise_job(row: JobRow) -> JobSummary:
    return JobSummary(
        id=row.id,
        kind=row.kind,
        title=row.title,
        topic=row.topic,
        status=row.status,
        headline=row.headline or None,
        verdict=row.verdict,
        progress=_progress(row),
        error=Problem.model_validate_json(row.error) if row.error else None,
        dataset=row.dataset_id,
        dataset_sha256=row.dataset_sha256,
        plan=row.plan_id,
        version=row.version,
        created_at=row.created_at,
        started_at=row.started_at,
        finished_at=row.finished_at,
        seconds=row.seconds and round(row.seconds, 3),
    )


def describe_job(spec: Mapping[str, Any], headline: str | None = None) -> dict[str, str | None]:
    """The columns of its row that lists show and search."""
    title, about = spec.get("title"), printable(topic(spec) or "") or None
    named = title or f"{spec['kind'].replace('_', ' ')} {about or ''}"
    return {
        "title": title,
        "topic": about,
        "headline": headline,
        "searched": folded(named, headline),
    }


def get_job_summary(session: Session, workspace: str, job_id: str) -> JobSummary:
    return summarise_job(find(session, JobRow, workspace, job_id))


def get_job(session: Session, workspace: str, job_id: str) -> Job:
    row = find(session, JobRow, workspace, job_id)
    # The result is read later than the status, and must not run ahead of it.
    result = json.loads(row.result or "null") if row.status == "succeeded" else None
    spec, notes, names = map(json.loads, (row.spec, row.reading_notes, row.names))
    return Job(
        **dict(summarise_job(row)), spec=spec, reading_notes=notes, names=names, result=result
    )


def list_jobs(
    session: Session,
    workspace: str,
    *,
    q: str | None = None,
    status: Status | None = None,
    kind: str | None = None,
    verdict: Verdict | None = None,
    dataset: str | None = None,
    plan: str | None = None,
    cursor: str | None = None,
    limit: int = 100,
) -> Page[JobSummary]:
    if kind is not None:
        find_kind(kind)
    its_dataset = select(DatasetRow.searched).where(DatasetRow.id == JobRow.dataset_id)
    conditions = [
        JobRow.visible_in(workspace),
        found_in(q, JobRow.id, JobRow.searched, its_dataset.scalar_subquery()),
        *having(JobRow, status=status, kind=kind, verdict=verdict),
        *having(JobRow, dataset_id=dataset, plan_id=plan),
    ]
    return page(session, JobRow, summarise_job, *conditions, cursor=cursor, limit=limit)


def latest_findings(
    session: Session, workspace: str, dataset_ids: Sequence[str]
) -> dict[str, JobSummary]:
    """For each of these datasets that has one, its newest job that succeeded."""
    newest = (
        select(JobRow.id)
        .where(JobRow.dataset_id == DatasetRow.id, JOB_STATUS == "succeeded")
        .order_by(JobRow.created_at.desc())
        .limit(1)
        .correlate(DatasetRow)
    )
    listed = DatasetRow.visible_in(workspace) & DatasetRow.id.in_(dataset_ids)
    ids = session.scalars(select(newest.scalar_subquery()).where(listed)).all()
    rows = session.scalars(select(JobRow).where(JobRow.id.in_(ids)))
    return {row.dataset_id: summarise_job(row) for row in rows}


def finished_parts(session: Session, job_id: str) -> list[str]:
    query = select(UnitRow.part).filter_by(job_id=job_id, state="finished")
    return [part for part in session.scalars(query.order_by(UnitRow.number)) if part is not None]


def require_unused(session: Session, uses: ColumnElement[bool], what: str) -> None:
    """Lock the dataset or plan first, so that no job can take it up meanwhile."""
    active = select(JobRow.id).where(uses, JOB_IS_ACTIVE, JobRow.subject.is_(None))
    if users := session.scalars(active).all():
        raise Conflict(
            f"{what} is in use by the job {listing(users, most=3)}. Wait for it, or cancel it."
        )


def delete_job(session: Session, workspace: str, job_id: str) -> None:
    row = find(session, JobRow, workspace, job_id, lock="update")
    if row.status in ACTIVE:
        raise Conflict(f"Job {row.id} is {row.status}. Cancel it first.")
    session.execute(delete(JobRow).filter_by(subject=row.id))
    session.delete(row)
