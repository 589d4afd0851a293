"""Parquet files as chunks in the database, so that workers share no disk."""

from itertools import count
from pathlib import Path

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from evenhand.store.tables import ChunkRow

CHUNK_BYTES = 4 << 20


def write_chunks(session: Session, dataset_id: str, source: Path) -> None:
    with source.open("rb") as file:
        for number, content in enumerate(iter(lambda: file.read(CHUNK_BYTES), b"")):
            chunk = {"dataset_id": dataset_id, "number": number, "content": content}
            session.connection().execute(insert(ChunkRow), chunk)


def read_chunks(session: Session, dataset_id: str, destination: Path) -> None:
    with destination.open("wb") as file:
        for number in count():
            content = session.scalar(
                select(ChunkRow.content)
                .filter_by(dataset_id=dataset_id, number=number)
                .execution_options(binary=True)
            )
            if content is None:
                return
            file.write(content)
