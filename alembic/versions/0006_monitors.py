"""Monitors, their rows, counts and alerts"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "monitors",
        *_required(sa.Text(), "id", "workspace"),
        *_required(sa.Double(), "created_at", "arrived_at", "expired_arrived_at"),
        *_required(sa.Boolean(), "dropped"),
        *_required(sa.BigInteger(), "revision", "rows", "last_chunk"),
        *_required(sa.BigInteger(), "removed_through", "rows_removed"),
        *_required(sa.BigInteger(), "judged_chunk", "judged_revision"),
        *(sa.Column(name, sa.Double()) for name in ("judged_at", "due_at", "waiting_since")),
        *_required(sa.Text(), "name", "spec", "vocabulary", "findings"),
        sa.Column("baseline", sa.Text()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_monitors")),
        sa.UniqueConstraint("workspace", "name", name=op.f("uq_monitors_workspace_name")),
    )
    op.create_index(
        op.f("ix_monitors_workspace_created_at"), "monitors", ["workspace", "created_at"]
    )
    op.create_index(op.f("ix_monitors_due_at"), "monitors", ["due_at"])
    _create_part(
        "monitor_chunks",
        *_required(sa.BigInteger(), "number", "rows", "oldest"),
        *_required(sa.Boolean(), "is_replaced"),
        *_required(sa.LargeBinary(), "content"),
    )
    op.create_index(
        op.f("ix_monitor_chunks_monitor_id_oldest"), "monitor_chunks", ["monitor_id", "oldest"]
    )
    _create_part(
        "monitor_periods",
        *_required(sa.BigInteger(), "number", "rows", "decided"),
        *_required(sa.Boolean(), "ended"),
        *_required(sa.Text(), "state", "figures"),
        *_required(sa.LargeBinary(), "cells", "bins"),
    )
    _create_part(
        "alerts",
        *_required(sa.Text(), "id", "subject", "columns", "message"),
        *_required(sa.BigInteger(), "opened", "events"),
        sa.Column("resolved", sa.BigInteger()),
        *_required(sa.Boolean(), "withdrawn"),
        *_required(sa.Double(), "changed_at"),
    )


def _required(kind: sa.types.TypeEngine, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _create_part(table: str, key: sa.Column, *columns: sa.Column) -> None:
    op.create_table(
        table,
        *_required(sa.Text(), "monitor_id"),
        key,
        *columns,
        sa.PrimaryKeyConstraint("monitor_id", key.name, name=op.f(f"pk_{table}")),
        sa.ForeignKeyConstraint(
            ["monitor_id"], ["monitors.id"], name=op.f(f"fk_{table}_monitor_id"), ondelete="CASCADE"
        ),
    )
