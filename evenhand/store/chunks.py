"""Where a blob's bytes are kept: the interface, and the database as its first back end."""

from collections.abc import Iterator
from typing import Protocol

from sqlalchemy import delete, exc, insert, select

from evenhand.errors import Unavailable
from evenhand.store.database import Database
from evenhand.store.tables import BlobRow, ChunkRow

CHUNK_BYTES = 4 << 20
GIVEN_UP = "Storing the file was interrupted, and nothing was stored. Try again."


class Chunks(Protocol):
    at_once: int
    """How many chunks are best sent or fetched at a time."""

    def put(self, blob: BlobRow, number: int, content: bytes) -> None: ...

    def get(self, blob: BlobRow, number: int) -> bytes:
        """Empty if the chunk is gone."""

    def removals(self, blob: BlobRow) -> Iterator[None]:
        """Each step removes some of the blob's chunks, and the last leaves none."""


class DatabaseChunks:
    """Each chunk has its own transaction, so that a large file holds up no other writer."""

    at_once = 1

    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, blob: BlobRow, number: int, content: bytes) -> None:
        chunk = {"blob_id": blob.id, "number": number, "content": content}
        try:
            with self._database.write() as session:
                session.connection().execute(insert(ChunkRow), chunk)
        except exc.IntegrityError:
            raise Unavailable(GIVEN_UP) from None

    def get(self, blob: BlobRow, number: int) -> bytes:
        query = select(ChunkRow.content).filter_by(blob_id=blob.id, number=number)
        with self._database.read() as session:
            return session.scalar(query.execution_options(binary=True)) or b""

    def removals(self, blob: BlobRow) -> Iterator[None]:
        numbers = select(ChunkRow.number).filter_by(blob_id=blob.id)
        with self._database.read() as session:
            left = session.scalars(numbers.order_by(ChunkRow.number.desc())).all()
        for number in left:
            with self._database.write() as session:
                session.execute(delete(ChunkRow).filter_by(blob_id=blob.id, number=number))
            yield
