"""Blobs, in the database or in an object store"""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_COLUMNS = "id, workspace, created_at, name, rows, sha256, parquet_sha256, composed, profile, notes"


def upgrade() -> None:
    # The old table becomes `blobs`, so that the chunks, which refer to it, need not be copied.
    for index in ("parquet_sha256", "workspace_created_at", "state"):
        op.drop_index(f"ix_datasets_{index}")
    op.rename_table("datasets", "blobs")
    op.execute("ALTER TABLE chunks RENAME COLUMN dataset_id TO blob_id")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE blobs RENAME CONSTRAINT pk_datasets TO pk_blobs")
        op.execute("ALTER TABLE chunks RENAME CONSTRAINT fk_chunks_dataset_id TO fk_chunks_blob_id")
    _make_datasets()
    _shape_blobs()
    _make_deployment()

    op.create_index(op.f("ix_plans_sha256"), "plans", ["sha256"])
    op.add_column(
        "plans", sa.Column("holds_data", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    # 0.1.0 did not count a repair's numbers as rows.
    holders = "holds_rows OR (type = 'repair' AND content LIKE :numeric)"
    marking = sa.text(f"UPDATE plans SET holds_data = TRUE WHERE {holders}")
    op.execute(marking.bindparams(numeric='%"categories":null%'))


def _make_datasets() -> None:
    op.create_table(
        "datasets",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("workspace", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("rows", sa.BigInteger(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("parquet_sha256", sa.Text(), nullable=False),
        sa.Column("composed", sa.Boolean(), nullable=False),
        sa.Column("profile", sa.Text(), nullable=False),
        sa.Column("notes", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_datasets")),
    )
    op.create_index(op.f("ix_datasets_parquet_sha256"), "datasets", ["parquet_sha256"])
    op.create_index(
        op.f("ix_datasets_workspace_created_at"), "datasets", ["workspace", "created_at"]
    )
    op.execute(
        f"INSERT INTO datasets ({_COLUMNS}) SELECT {_COLUMNS} FROM blobs WHERE state = 'stored'"
    )


def _make_deployment() -> None:
    table = op.create_table(
        "deployment",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("has_store", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deployment")),
    )
    op.bulk_insert(table, [{"id": secrets.token_hex(16), "has_store": False}])


def _shape_blobs() -> None:
    for column in ("name", "rows", "sha256", "composed", "profile", "notes"):
        op.drop_column("blobs", column)
    op.execute("ALTER TABLE blobs RENAME COLUMN parquet_sha256 TO sha256")
    op.add_column("blobs", sa.Column("place", sa.Text(), nullable=False, server_default="database"))
    for column in ("size", "chunks"):
        op.add_column(
            "blobs", sa.Column(column, sa.BigInteger(), nullable=False, server_default="0")
        )
    op.add_column("blobs", sa.Column("due_at", sa.Double(), nullable=True))
    op.execute(
        "UPDATE blobs SET chunks = (SELECT count(*) FROM chunks WHERE blob_id = blobs.id), "
        "size = (SELECT coalesce(sum(length(content)), 0) FROM chunks WHERE blob_id = blobs.id)"
    )
    op.execute("UPDATE blobs SET state = 'dropped', due_at = 0 WHERE state != 'stored'")
    op.create_index(op.f("ix_blobs_sha256"), "blobs", ["sha256"])
    op.create_index(op.f("ix_blobs_due_at"), "blobs", ["due_at"])
