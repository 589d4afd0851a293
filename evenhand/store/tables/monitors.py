"""Monitors, the log of their rows, their periods and their alerts."""

from sqlalchemy import ColumnElement, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from evenhand.store.tables.base import Base, Owned


class MonitorRow(Owned):
    __tablename__ = "monitors"
    __table_args__ = (UniqueConstraint("workspace", "name"), Index(None, "workspace", "created_at"))
    noun = "monitor"

    name: Mapped[str]
    spec: Mapped[str]
    baseline: Mapped[str | None] = mapped_column(deferred=True)
    vocabulary: Mapped[str] = mapped_column(default="{}")
    dropped: Mapped[bool] = mapped_column(default=False)
    """Hidden, while its rows are being removed."""
    revision: Mapped[int] = mapped_column(default=0)
    """Rises with any change after which all periods must be judged again."""

    rows: Mapped[int] = mapped_column(default=0)
    last_chunk: Mapped[int] = mapped_column(default=0)
    arrived_at: Mapped[float] = mapped_column(default=0)
    expired_arrived_at: Mapped[float] = mapped_column(default=0)
    """When rows last came that were already older than `keep_days`."""
    removed_through: Mapped[int] = mapped_column(default=-1)
    """The last period whose rows `keep_days` has removed."""
    rows_removed: Mapped[int] = mapped_column(default=0)

    judged_chunk: Mapped[int] = mapped_column(default=0)
    judged_revision: Mapped[int] = mapped_column(default=0)
    judged_at: Mapped[float | None]
    findings: Mapped[str] = mapped_column(default="{}")
    due_at: Mapped[float | None] = mapped_column(index=True)
    """When to ask for the next judging. Null if only new rows can change anything."""
    waiting_since: Mapped[float | None]
    """When a judging that has not ended was first needed."""

    @classmethod
    def visible_in(cls, workspace: str) -> ColumnElement[bool]:
        return (cls.workspace == workspace) & ~cls.dropped

    @property
    def is_judged(self) -> bool:
        return (self.judged_chunk, self.judged_revision) == (self.last_chunk, self.revision)


class _OfMonitor(Base):
    __abstract__ = True

    monitor_id: Mapped[str] = mapped_column(
        ForeignKey("monitors.id", ondelete="CASCADE"), primary_key=True, sort_order=-1
    )


class MonitorChunkRow(_OfMonitor):
    """Records of rows. A record takes the place of one with its key in any earlier chunk."""

    __tablename__ = "monitor_chunks"
    __table_args__ = (Index(None, "monitor_id", "oldest"),)

    number: Mapped[int] = mapped_column(primary_key=True)
    is_replaced: Mapped[bool]
    """Whether it holds instead the records that gave way, until they are taken off the counts."""
    rows: Mapped[int]
    oldest: Mapped[int]
    """The first period with whose end `keep_days` begins to run for one of the records."""
    content: Mapped[bytes]


class MonitorPeriodRow(_OfMonitor):
    __tablename__ = "monitor_periods"

    number: Mapped[int] = mapped_column(primary_key=True)
    rows: Mapped[int]
    decided: Mapped[int]
    ended: Mapped[bool]
    """Whether it had ended when it was judged."""
    state: Mapped[str]
    """What judging the next period starts from."""
    figures: Mapped[str]
    cells: Mapped[bytes]
    bins: Mapped[bytes]


class AlertRow(_OfMonitor):
    __tablename__ = "alerts"

    id: Mapped[str] = mapped_column(primary_key=True)
    subject: Mapped[str]
    """`drift`, `stale`, or a check as JSON."""
    opened: Mapped[int]
    resolved: Mapped[int | None]
    columns: Mapped[str]
    message: Mapped[str]
    withdrawn: Mapped[bool]
    changed_at: Mapped[float]
    events: Mapped[int]
    """How many were sent for it. They alternate, so an odd number leaves it open for receivers."""

    @property
    def is_open(self) -> bool:
        return self.resolved is None and not self.withdrawn
