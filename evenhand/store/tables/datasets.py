"""Datasets and their bytes."""

from typing import Literal

from sqlalchemy import (
    ColumnElement,
    ForeignKey,
    Index,
)
from sqlalchemy.orm import Mapped, mapped_column

from evenhand.store.tables.base import Base, Owned

DatasetState = Literal["arriving", "stored", "dropped"]
"""Its chunks are being written, are all there, or are being removed."""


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
    state: Mapped[DatasetState] = mapped_column(server_default="stored", index=True)

    @classmethod
    def visible_in(cls, workspace: str) -> ColumnElement[bool]:
        return super().visible_in(workspace) & (cls.state == "stored")


class ChunkRow(Base):
    __tablename__ = "chunks"

    dataset_id: Mapped[str] = mapped_column(
        ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]
