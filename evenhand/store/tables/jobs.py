"""Jobs, their units, the lanes that they wait in, and the workers that run them."""

from typing import Literal

from sqlalchemy import (
    ColumnElement,
    ForeignKey,
    Index,
    UniqueConstraint,
    and_,
    false,
    func,
    literal_column,
)
from sqlalchemy.orm import Mapped, mapped_column

from evenhand.resources import ACTIVE, Status, Verdict
from evenhand.store.tables.base import Base, Owned

UnitState = Literal["waiting", "pending", "queued", "running", "finished"]
"""Only a job's last unit, which combines the parts, is ever `waiting`: for the others."""


class JobRow(Owned):
    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("workspace", "idempotency_key"),
        Index(None, "workspace", "created_at"),
        Index(None, "dataset_id", "created_at"),
        Index(None, "subject", "kind", unique=True),
    )
    noun = "job"

    kind: Mapped[str]
    status: Mapped[Status]
    version: Mapped[str]
    needs_sdpa: Mapped[bool] = mapped_column(server_default=false())
    dataset_id: Mapped[str]
    dataset_sha256: Mapped[str]
    plan_id: Mapped[str | None]
    idempotency_key: Mapped[str | None]
    request_sha256: Mapped[str]
    units_total: Mapped[int]
    units_done: Mapped[int] = mapped_column(default=0)
    served_at: Mapped[float] = mapped_column(default=0)
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]
    # The pace is measured from the latest start or retry.
    resumed_at: Mapped[float | None]
    units_done_at_resume: Mapped[int] = mapped_column(default=0)
    # How long it ran before the latest retry.
    earlier_seconds: Mapped[float] = mapped_column(server_default="0")
    # What its units took together, once it has succeeded.
    work_seconds: Mapped[float | None]
    error: Mapped[str | None]
    title: Mapped[str | None]
    topic: Mapped[str | None]
    headline: Mapped[str | None]
    verdict: Mapped[Verdict | None]
    searched: Mapped[str] = mapped_column(deferred=True, server_default="")
    spec: Mapped[str] = mapped_column(deferred=True)
    reading_notes: Mapped[str] = mapped_column(deferred=True, server_default="[]")
    names: Mapped[str] = mapped_column(deferred=True, server_default="{}")
    result: Mapped[str | None] = mapped_column(deferred=True)
    # Set on a hidden job: the id of what it works on.
    subject: Mapped[str | None]
    # A hidden job was asked for while it ran.
    runs_again: Mapped[bool] = mapped_column(server_default=false())
    # How many units of its subject a preview covers.
    previewed_units: Mapped[int | None]

    @classmethod
    def visible_in(cls, workspace: str) -> ColumnElement[bool]:
        return super().visible_in(workspace) & cls.subject.is_(None)

    @property
    def seconds(self) -> float | None:
        """How long it ran. Its units' own time bounds that, if it waited for slots or a restart."""
        if self.finished_at is None:
            return None
        ran = self.earlier_seconds + max(
            0, self.finished_at - (self.resumed_at or self.finished_at)
        )
        return min(ran, self.work_seconds or ran)


class UnitRow(Base):
    __tablename__ = "units"
    __table_args__ = (Index(None, "state", "job_id", "number"),)

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[UnitState]
    attempt: Mapped[int] = mapped_column(default=0)
    losses: Mapped[int] = mapped_column(default=0)
    worker_id: Mapped[str | None]
    # When a running unit's lease ends, or when a queued one may be sent again.
    due_at: Mapped[float | None]
    seconds: Mapped[float | None]
    # Null for the unit that combines.
    content: Mapped[str | None]
    part: Mapped[str | None] = mapped_column(deferred=True)


class LaneRow(Base):
    """A workspace with unfinished jobs of one queue. It may stand twice, so adding never waits."""

    __tablename__ = "lanes"
    __table_args__ = (Index(None, "version", "needs_sdpa", "served_at"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    workspace: Mapped[str] = mapped_column(index=True)
    version: Mapped[str]
    needs_sdpa: Mapped[bool]
    served_at: Mapped[float]


class WorkerRow(Base):
    """A live process. A server that leaves the jobs to workers has no slots."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    slots: Mapped[int]
    version: Mapped[str]
    has_sdpa: Mapped[bool]
    due_at: Mapped[float]


class ElectionRow(Base):
    """The one row that says which process does the upkeep, and until when."""

    __tablename__ = "election"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    worker_id: Mapped[str | None]
    due_at: Mapped[float]


# Written out, since a partial index serves only a query that repeats its condition.
JOB_IS_ACTIVE = JobRow.status.in_([literal_column(f"'{status}'") for status in sorted(ACTIVE)])
UNIT_IS_OUT = UnitRow.state.in_([literal_column("'queued'"), literal_column("'running'")])
LACKS_HEADLINE = and_(
    JobRow.status == literal_column("'succeeded'"),
    JobRow.headline.is_(None),
    JobRow.subject.is_(None),
)
# For a job that is found by its id. Shown the column, the planner might walk the index below.
JOB_STATUS = func.coalesce(JobRow.status, "")

Index(
    "ix_jobs_turn",
    JobRow.workspace,
    JobRow.version,
    JobRow.needs_sdpa,
    JobRow.served_at,
    JobRow.created_at,
    postgresql_where=JOB_IS_ACTIVE,
    sqlite_where=JOB_IS_ACTIVE,
)
Index(
    "ix_jobs_lacking_headline",
    JobRow.workspace,
    JobRow.created_at,
    postgresql_where=LACKS_HEADLINE,
    sqlite_where=LACKS_HEADLINE,
)
