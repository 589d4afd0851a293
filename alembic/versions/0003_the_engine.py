"""What the engine needs to share slots without a global lock"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # Previews are computed again when they are asked for.
    op.execute("DELETE FROM jobs WHERE preview_of IS NOT NULL")
    op.drop_index("ix_jobs_preview_of", "jobs")
    op.execute("ALTER TABLE jobs RENAME COLUMN preview_of TO subject")
    op.create_index(op.f("ix_jobs_subject_kind"), "jobs", ["subject", "kind"], unique=True)
    for flag in ("needs_sdpa", "runs_again"):
        op.add_column(
            "jobs", sa.Column(flag, sa.Boolean(), nullable=False, server_default=sa.false())
        )
    op.drop_index("ix_jobs_status", "jobs")
    active = sa.text("status IN ('queued', 'running')")
    op.create_index(
        "ix_jobs_turn",
        "jobs",
        ["workspace", "version", "needs_sdpa", "served_at", "created_at"],
        postgresql_where=active,
        sqlite_where=active,
    )

    op.create_table(
        "lanes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("workspace", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("needs_sdpa", sa.Boolean(), nullable=False),
        sa.Column("served_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_lanes")),
    )
    op.create_index(op.f("ix_lanes_workspace"), "lanes", ["workspace"])
    op.create_index(
        op.f("ix_lanes_version_needs_sdpa_served_at"),
        "lanes",
        ["version", "needs_sdpa", "served_at"],
    )

    # With no default for `version`, a worker of 0.1.0 that was left running cannot offer its slots.
    op.drop_table("workers")
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("slots", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("has_sdpa", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_workers")),
    )
    op.create_table(
        "election",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("worker_id", sa.Text(), nullable=True),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_election")),
    )
    op.execute("INSERT INTO election (id, due_at) VALUES (1, 0)")
