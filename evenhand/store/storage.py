"""Store, fetch and remove a workspace's files, in the database or in an object store.

Nothing here runs inside a caller's transaction, so a slow store holds no lock and no connection.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from sqlalchemy import ColumnElement, delete, select, text, update

from evenhand.errors import EvenhandError, NotFound, OutOfSpace, Unavailable
from evenhand.ids import new_id
from evenhand.settings import Settings
from evenhand.store import blobs
from evenhand.store.chunks import CHUNK_BYTES, GIVEN_UP, Chunks, DatabaseChunks
from evenhand.store.database import Database, Now
from evenhand.store.disk import Disk
from evenhand.store.tables import BlobRow, DeploymentRow
from evenhand.store.tables.datasets import Place

if TYPE_CHECKING:
    from evenhand.store.objects import ObjectChunks

# A blob whose writer has been silent for this long has lost it.
ABANDONED_SECONDS = 120
RENEW_SECONDS = 5
# A store that thaws may still carry out a write that its sender has given up.
LATE_WRITE_SECONDS = 30
TIDY_SECONDS = 0.5

# A clock that is read for each row would keep Postgres from using the index.
DUE = BlobRow.due_at <= select(Now()).scalar_subquery()

_POSTGRES_DATABASE = text(
    "SELECT system_identifier || '/' || oid FROM pg_control_system(), pg_database "
    "WHERE datname = current_database()"
)


class Storage:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.database, self.disk = database, Disk(settings.data_dir)
        self.objects: ObjectChunks | None = None
        if settings.storage_url:
            from evenhand.store.objects import open_objects

            self.objects = open_objects(settings.storage_url)
        self.place: Place = "objects" if self.objects else "database"
        """Where new files go."""

    @cached_property
    def identity(self) -> str:
        """Differs in a restored copy, whose deletions would take the original's files."""
        with self.database.read() as session:
            deployment = session.scalars(select(DeploymentRow.id)).one()
            if self.database.is_sqlite:
                where = str(Path(self.database.engine.url.database or "").resolve())
            else:
                where = session.scalars(_POSTGRES_DATABASE).one()
        return hashlib.sha256(f"{deployment} {where}".encode()).hexdigest()[:32]

    def require_reachable(self) -> None:
        """Comes before each write to the object store, and each removal."""
        if self.objects and not self.objects.is_owned_by(self.identity):
            raise Unavailable(
                "The object store is not this database's: it is empty, is not mounted, or has been "
                "adopted by another."
            )

    @contextmanager
    def arriving(
        self, workspace: str, source: Path, sha256: str, *, place: Place | None = None
    ) -> Iterator[BlobRow]:
        """Store a file, unless the workspace has a sound copy: anywhere, or in the `place` given.

        It stays only if the block commits `blobs.keep`.
        """
        with self.database.read() as session:
            twin = blobs.find_stored(session, workspace, sha256)
        self.require_reachable()
        if twin and place in (None, twin.place) and self._is_sound(twin):
            yield twin
            return
        blob, is_sent = self._announce(workspace, source, sha256, place or self.place), False
        try:
            self._send(blob, source)
            is_sent = True
            yield blob
        finally:
            # What cannot be removed now, or may yet get a late write, is left to `tidy`.
            if is_sent or blob.place == "database":
                with suppress(Unavailable, OutOfSpace):
                    self._discard(blob)

    def fetch(self, workspace: str, sha256: str, folder: Path) -> Path:
        """The file, in a scratch folder, where neither a deletion nor a full cache takes it."""
        path = folder / sha256
        if not path.exists() and not self.disk.lend(workspace, sha256, path):
            self.download(workspace, sha256, partial := path.with_suffix(".part"))
            self.disk.keep(workspace, sha256, partial.rename(path))
        return path

    def download(self, workspace: str, sha256: str, destination: Path) -> None:
        """The stored bytes, checked against their hash."""
        tried = None
        while True:
            with self.database.read() as session:
                blob = blobs.find_stored(session, workspace, sha256)
            if blob is None:
                raise NotFound("It was deleted while it was being read.")
            if blob.id == tried:
                raise self._damaged(blob)
            with destination.open("wb") as file:
                if self._is_sound(blob, file):
                    return
            tried = blob.id  # It may have been moved meanwhile.

    def erase(self, workspace: str, sha256: str) -> None:
        """After a deletion: leave no trace of a file that nothing holds any more."""
        self._purge(workspace, sha256)
        self.database.empty_log()
        with self.database.read() as session:
            self.disk.sweep(session)

    def tidy(self) -> None:
        """Carry on, for a moment, where a process died while it stored or deleted a file."""
        deadline = time.monotonic() + TIDY_SECONDS
        for _ in self._removals(DUE):
            if time.monotonic() > deadline:
                return

    def _chunks(self, place: Place) -> Chunks:
        if place == "database":
            return DatabaseChunks(self.database)
        if self.objects is None:
            raise Unavailable(
                "The file is in an object store, and this process has no EVENHAND_STORAGE_URL."
            )
        return self.objects

    def _announce(self, workspace: str, source: Path, sha256: str, place: Place) -> BlobRow:
        size = source.stat().st_size
        blob = BlobRow(
            id=new_id("blob"),
            workspace=workspace,
            sha256=sha256,
            state="arriving",
            place=place,
            size=size,
            chunks=-(-size // CHUNK_BYTES),
            due_at=Now() + ABANDONED_SECONDS,
        )
        with self.database.write() as session:
            session.add(blob)
        return blob

    def _send(self, blob: BlobRow, source: Path) -> None:
        chunks, renewed_at = self._chunks(blob.place), time.monotonic()

        def send(number: int) -> bytes:
            with source.open("rb") as file:
                file.seek(number * CHUNK_BYTES)
                chunks.put(blob, number, file.read(CHUNK_BYTES))
            return b""

        for _ in _each_chunk(send, blob.chunks, chunks.at_once):
            if time.monotonic() > renewed_at + RENEW_SECONDS:
                renewed_at = time.monotonic()
                if not self._change(blob, "arriving", due_at=Now() + ABANDONED_SECONDS):
                    raise Unavailable(GIVEN_UP)

    def _receive(self, blob: BlobRow) -> Iterator[bytes]:
        chunks = self._chunks(blob.place)
        return _each_chunk(lambda number: chunks.get(blob, number), blob.chunks, chunks.at_once)

    def _is_sound(self, blob: BlobRow, copy: BinaryIO | None = None) -> bool:
        digest = hashlib.sha256()
        for chunk in self._receive(blob):
            digest.update(chunk)
            if copy:
                copy.write(chunk)
        return digest.hexdigest() == blob.sha256

    def _damaged(self, blob: BlobRow) -> EvenhandError:
        self.require_reachable()
        where = "database" if blob.place == "database" else "store of EVENHAND_STORAGE_URL"
        return EvenhandError(
            f"The stored file does not match its checksum: it is damaged or missing in the {where}."
            " `evenhand storage check` tells an operator more."
        )

    def _discard(self, blob: BlobRow) -> None:
        """Remove a blob that was not kept, or else the copies whose place it took."""
        self._change(blob, "arriving", state="dropped", due_at=Now())
        self._purge(blob.workspace, blob.sha256)

    def _purge(self, workspace: str, sha256: str) -> None:
        with suppress(Unavailable):  # `tidy` makes it good.
            for _ in self._removals(blobs.of_file(workspace, sha256), BlobRow.state == "dropped"):
                pass

    def _removals(self, *which: ColumnElement[bool]) -> Iterator[None]:
        # The database's go first, since the object store may be away.
        first = select(BlobRow).where(*which).order_by(BlobRow.place).limit(1)
        while True:
            with self.database.read() as session:
                blob = session.scalar(first)
            if blob is None:
                return
            if blob.state == "arriving":
                state = "dropped" if blob.place == "database" else "abandoned"
                self._change(blob, "arriving", *which, state=state)
                continue
            if blob.place == "objects":
                self.require_reachable()
            yield from self._chunks(blob.place).removals(blob)
            if blob.state == "abandoned":
                self._change(blob, "abandoned", state="dropped", due_at=Now() + LATE_WRITE_SECONDS)
            else:
                with self.database.write() as session:
                    session.execute(delete(BlobRow).filter_by(id=blob.id))

    def _change(self, blob: BlobRow, was: str, *which: ColumnElement[bool], **values: Any) -> bool:
        change = update(BlobRow).where(BlobRow.id == blob.id, BlobRow.state == was, *which)
        with self.database.write() as session:
            return bool(session.connection().execute(change.values(values)).rowcount)


def _each_chunk(step: Callable[[int], bytes], chunks: int, at_once: int) -> Iterator[bytes]:
    """In order, and in rounds, so that little is held and a failure ends it soon."""
    if min(chunks, at_once) <= 1:
        yield from map(step, range(chunks))
        return
    with ThreadPoolExecutor(at_once) as pool:
        for start in range(0, chunks, at_once):
            yield from pool.map(step, range(start, min(start + at_once, chunks)))
