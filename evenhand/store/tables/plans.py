"""Plans and their names."""

from sqlalchemy import (
    Index,
    UniqueConstraint,
    false,
)
from sqlalchemy.orm import Mapped, mapped_column

from evenhand.store.tables.base import Base, Owned


class PlanNameRow(Base):
    """Outlives its plans, so that a version number is never used twice."""

    __tablename__ = "plan_names"

    workspace: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    type: Mapped[str]
    last_version: Mapped[int]


class PlanRow(Owned):
    __tablename__ = "plans"
    __table_args__ = (
        UniqueConstraint("workspace", "name", "version"),
        Index(None, "workspace", "created_at"),
    )
    noun = "plan"

    name: Mapped[str]
    version: Mapped[int]
    type: Mapped[str]
    sha256: Mapped[str] = mapped_column(index=True)
    inputs: Mapped[str]
    notes: Mapped[str]
    holds_rows: Mapped[bool]
    holds_data: Mapped[bool] = mapped_column(server_default=false())
    job_id: Mapped[str | None]
    dataset_id: Mapped[str | None] = mapped_column(index=True)
    title: Mapped[str | None]
    headline: Mapped[str | None]
    setting: Mapped[str | None]
    warnings: Mapped[str] = mapped_column(default="[]", server_default="[]")
    imported_as: Mapped[str | None]
    searched: Mapped[str] = mapped_column(deferred=True, server_default="")
    # Empty if the plan is large, and so in a blob.
    content: Mapped[str] = mapped_column(deferred=True)
