"""Parquet files as chunks in the database, so that workers share no disk.

Each chunk is written and removed in a transaction of its own: SQLite has one writer, and a large
file must not hold up heartbeats, cancels and submits. Nobody sees a dataset that is arriving or
dropped.
"""

import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from sqlalchemy import ColumnElement, delete, func, insert, or_, select, update
from sqlalchemy.orm import Session

from evenhand.errors import Unavailable
from evenhand.store.database import Database
from evenhand.store.tables import ChunkRow, DatasetRow
from evenhand.store.tables.datasets import DatasetState

CHUNK_BYTES = 4 << 20
# A dataset that has had no new chunk for this long has lost its writer.
ABANDONED_SECONDS = 120


def write_chunks(database: Database, dataset_id: str, source: Path) -> None:
    with source.open("rb") as file:
        for number, content in enumerate(iter(lambda: file.read(CHUNK_BYTES), b"")):
            chunk = {"dataset_id": dataset_id, "number": number, "content": content}
            with database.write(exclusive=False) as session:
                _advance(session, dataset_id, "arriving")
                session.connection().execute(insert(ChunkRow), chunk)


def reveal(session: Session, dataset_id: str) -> None:
    """Let its workspace see a dataset that has arrived. It dates from this moment."""
    _advance(session, dataset_id, "stored")


def _advance(session: Session, dataset_id: str, state: DatasetState) -> None:
    arriving = update(DatasetRow).filter_by(id=dataset_id, state="arriving")
    change = arriving.values(state=state, created_at=time.time())
    if session.connection().execute(change).rowcount == 0:
        raise Unavailable("Storing the dataset stalled, and was given up. Try again.")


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


def discard(database: Database, dataset_id: str) -> None:
    """Remove the dataset, unless it is stored."""
    unseen = DatasetRow.state != "stored"
    for _ in _removals(database, unseen & (DatasetRow.id == dataset_id)):
        pass


def discard_abandoned(database: Database, *, most_chunks: int) -> None:
    """Carry on where a process died while it stored or deleted a dataset."""
    stalled = (DatasetRow.state == "arriving") & (
        DatasetRow.created_at < time.time() - ABANDONED_SECONDS
    )
    removals = _removals(database, or_(stalled, DatasetRow.state == "dropped"))
    for _ in range(most_chunks):
        next(removals, None)


def _removals(database: Database, which: ColumnElement[bool]) -> Iterator[None]:
    """Each step removes one chunk of these datasets. A first chunk goes with its dataset's row."""
    while True:
        with database.read() as session:
            dataset_id = session.scalar(select(DatasetRow.id).where(which).limit(1))
        if dataset_id is None:
            return
        with database.write(exclusive=False) as session:
            connection = session.connection()
            doomed = update(DatasetRow).where(which, DatasetRow.id == dataset_id)
            if connection.execute(doomed.values(state="dropped")).rowcount:
                numbers = select(func.max(ChunkRow.number)).filter_by(dataset_id=dataset_id)
                if last := connection.scalar(numbers):
                    connection.execute(
                        delete(ChunkRow).filter_by(dataset_id=dataset_id, number=last)
                    )
                else:
                    connection.execute(delete(DatasetRow).filter_by(id=dataset_id))
        yield
