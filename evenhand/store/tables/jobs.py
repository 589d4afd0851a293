"""Jobs, their units, and the workers that run them."""

from typing import Literal

from sqlalchemy import (
    ColumnElement,
    ForeignKey,
    Index,
    UniqueConstraint,
)
from sqlalchemy.orm import Mapped, mapped_column

from evenhand.resources import Status
from evenhand.store.tables.base import Base, Owned

UnitState = Literal["waiting", "pending", "queued", "running", "finished"]
"""Only a job's last unit, which combines the parts, is ever `waiting`: for the others."""


class JobRow(Owned):
    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("workspace", "idempotency_key"),
        Index(None, "workspace", "created_at"),
    )
    noun = "job"

    kind: Mapped[str]
    status: Mapped[Status] = mapped_column(index=True)
    version: Mapped[str]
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
    error: Mapped[str | None]
    spec: Mapped[str] = mapped_column(deferred=True)
    reading_notes: Mapped[str] = mapped_column(deferred=True, server_default="[]")
    result: Mapped[str | None] = mapped_column(deferred=True)
    # Set on a job that only computes the preview of another, from so many of its units.
    preview_of: Mapped[str | None] = mapped_column(index=True, unique=True)
    previewed_units: Mapped[int | None]

    @classmethod
    def visible_in(cls, workspace: str) -> ColumnElement[bool]:
        return super().visible_in(workspace) & cls.preview_of.is_(None)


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


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    slots: Mapped[int]
    due_at: Mapped[float]
