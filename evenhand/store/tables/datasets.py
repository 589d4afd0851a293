"""Datasets, and the blobs that hold their bytes and those of large plans."""

from typing import Literal

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from evenhand.store.tables.base import Base, Owned

Place = Literal["database", "objects"]

BlobState = Literal["arriving", "stored", "abandoned", "dropped"]
"""Its chunks are being written, are all there, have lost their writer, or are being removed."""


class DatasetRow(Owned):
    __tablename__ = "datasets"
    __table_args__ = (Index(None, "workspace", "created_at"),)
    noun = "dataset"

    name: Mapped[str | None]
    rows: Mapped[int]
    sha256: Mapped[str]
    parquet_sha256: Mapped[str] = mapped_column(index=True)
    composed: Mapped[bool]
    profile: Mapped[str] = mapped_column(deferred=True)
    notes: Mapped[str]
    job_id: Mapped[str | None]
    source_id: Mapped[str | None]
    searched: Mapped[str] = mapped_column(deferred=True, server_default="")


class BlobRow(Owned):
    """One file of a workspace. Datasets and plans refer to it by its SHA-256."""

    __tablename__ = "blobs"
    noun = "blob"

    sha256: Mapped[str] = mapped_column(index=True)
    state: Mapped[BlobState] = mapped_column(server_default="stored")
    place: Mapped[Place] = mapped_column(server_default="database")
    size: Mapped[int] = mapped_column(server_default="0")
    chunks: Mapped[int] = mapped_column(server_default="0")
    # When the upkeep may clear it away. Null while it is stored.
    due_at: Mapped[float | None] = mapped_column(index=True)


class ChunkRow(Base):
    __tablename__ = "chunks"

    blob_id: Mapped[str] = mapped_column(
        ForeignKey("blobs.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class DeploymentRow(Base):
    """One row, by which an object store knows its database."""

    __tablename__ = "deployment"

    id: Mapped[str] = mapped_column(primary_key=True)
    has_store: Mapped[bool]
