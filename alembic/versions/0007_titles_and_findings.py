"""Titles, findings and origins, and the text that a search looks through"""

import sqlalchemy as sa
from alembic import op

from evenhand.store.search import folded

revision = "0007"
down_revision = "0006"

_OPTIONAL = {
    "jobs": ("title", "topic", "headline", "verdict"),
    "datasets": ("job_id", "source_id"),
    "plans": ("title", "headline", "setting", "imported_as"),
}


def upgrade() -> None:
    for table, columns in _OPTIONAL.items():
        for column in columns:
            op.add_column(table, sa.Column(column, sa.Text(), nullable=True))
        op.add_column(table, sa.Column("searched", sa.Text(), nullable=False, server_default=""))
    op.add_column("plans", sa.Column("warnings", sa.Text(), nullable=False, server_default="[]"))
    op.add_column(
        "jobs", sa.Column("earlier_seconds", sa.Double(), nullable=False, server_default="0")
    )
    op.add_column("jobs", sa.Column("names", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("jobs", sa.Column("work_seconds", sa.Double(), nullable=True))

    op.create_index(op.f("ix_jobs_dataset_id_created_at"), "jobs", ["dataset_id", "created_at"])
    # The service writes these jobs' headlines, which takes too long to do here.
    lacking = sa.text("status = 'succeeded' AND headline IS NULL AND subject IS NULL")
    op.create_index(
        "ix_jobs_lacking_headline",
        "jobs",
        ["workspace", "created_at"],
        postgresql_where=lacking,
        sqlite_where=lacking,
    )

    op.execute("UPDATE jobs SET searched = replace(kind, '_', ' ') WHERE subject IS NULL")
    _fold("datasets", "name")
    _fold("plans", "name || '@' || version")


def _fold(table: str, name: str) -> None:
    """In Python, since neither database can be relied on for letters beyond ASCII."""
    connection = op.get_bind()
    named = connection.execute(sa.text(f"SELECT id, {name} FROM {table}"))
    if rows := [{"id": row_id, "searched": folded(text)} for row_id, text in named]:
        connection.execute(sa.text(f"UPDATE {table} SET searched = :searched WHERE id = :id"), rows)
