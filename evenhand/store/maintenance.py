"""What an operator does to the stored files: start on a store, move them, and check them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import ColumnElement, func, select, update

from evenhand.errors import Conflict, EvenhandError, NotFound, OutOfSpace, Unavailable
from evenhand.ids import file_sha256
from evenhand.settings import Settings
from evenhand.store import blobs
from evenhand.store.database import Database
from evenhand.store.plans import INLINE_BYTES
from evenhand.store.storage import DUE, Storage
from evenhand.store.tables import BlobRow, DatasetRow, DeploymentRow, PlanRow
from evenhand.store.tables.datasets import Place

_ANOTHERS = (
    "The store of EVENHAND_STORAGE_URL belongs to another database, and each would delete the "
    "other's files. Give this one a prefix of its own. If it has taken the other's place, as after "
    "a restore, or the store is a copy made for it, run `evenhand storage adopt`."
)
_ELSEWHERE = (
    "The store of EVENHAND_STORAGE_URL is not the one that this database has used. Name that one, "
    "or copy all of it here. To go on without its files, run `evenhand storage adopt`."
)


@dataclass(frozen=True)
class Outcome:
    """Of moving or checking one file."""

    workspace: str
    holders: list[str]
    """The ids of its datasets or plans."""
    size: int
    is_sound: bool


def prepare_storage(settings: Settings, database: Database, *, adopt: bool = False) -> Storage:
    """Refuse to start on a store that cannot be used or, unless to `adopt` it, is not ours."""
    storage = Storage(settings, database)
    with database.read() as session:
        has_objects = session.scalar(select(BlobRow.id).filter_by(place="objects").limit(1))
        # Read before the mark and written after it, so that processes can start together.
        has_store = session.scalars(select(DeploymentRow.has_store)).one()
    if storage.objects is None:
        if has_objects:
            raise Conflict("This database has files in an object store. Set EVENHAND_STORAGE_URL.")
        return storage
    identity = storage.identity
    try:
        owners = storage.objects.owners()
        if adopt or not (owners or has_store):
            storage.objects.mark(identity)
            owners = [identity]
    except Unavailable:
        reason = storage.objects.trouble
        raise Unavailable(f"The store of EVENHAND_STORAGE_URL cannot be used: {reason}") from None
    if identity not in owners:
        raise Conflict(_ANOTHERS if owners else _ELSEWHERE)
    if not has_store:
        with database.write() as session:
            session.execute(update(DeploymentRow).values(has_store=True))
    return storage


def move(storage: Storage, place: Place) -> Iterator[Outcome]:
    """File by file. Each is in one place or the other, so this can stop at any moment."""
    storage.tidy()
    yield from _move_plans_out_of_rows(storage, place)
    for blob in _stored(storage, BlobRow.place != place):
        with storage.disk.scratch() as folder:
            is_sound = _read(storage, blob, path := folder / "file")
            if is_sound:
                with (
                    storage.arriving(blob.workspace, path, blob.sha256, place=place) as copy,
                    storage.database.write() as session,
                ):
                    blobs.keep(session, copy)
                    blobs.release(session, blob.workspace, blob.sha256)  # If deleted meanwhile
        if is_sound is not None:
            yield _outcome(storage, blob, is_sound)
    storage.database.empty_log()


def _move_plans_out_of_rows(storage: Storage, place: Place) -> Iterator[Outcome]:
    """0.1.0 kept a plan of any size in its row."""
    large = select(PlanRow).where(func.length(PlanRow.content) > INLINE_BYTES)
    with storage.database.read() as session:
        plans = session.scalars(large).all()
    for plan in plans:
        with storage.database.read() as session:
            content = session.scalar(select(PlanRow.content).filter_by(id=plan.id))
        if not content:
            continue
        with storage.disk.scratch() as folder:
            size = (path := folder / "file").write_text(content)
            if is_sound := file_sha256(path) == plan.sha256:
                with (
                    storage.arriving(plan.workspace, path, plan.sha256, place=place) as copy,
                    storage.database.write() as session,
                ):
                    session.execute(update(PlanRow).filter_by(id=plan.id).values(content=""))
                    blobs.keep(session, copy)
                    blobs.release(session, plan.workspace, plan.sha256)
        yield Outcome(plan.workspace, [plan.id], size, is_sound)


def check(storage: Storage) -> Iterator[Outcome]:
    """Read every file, past the cache, and compare it with its hash."""
    for blob in _stored(storage):
        with storage.disk.scratch() as folder:
            is_sound = _read(storage, blob, folder / "file")
        if is_sound is not None:
            yield _outcome(storage, blob, is_sound)


def strays(storage: Storage) -> list[str]:
    """The keys of chunks that this database does not know, as after a restore."""
    storage.require_reachable()
    # Listed first: a blob's row is older than its chunks, so one that is arriving is no stray.
    keys = storage.objects.keys_by_blob() if storage.objects else {}
    with storage.database.read() as session:
        known = set(session.scalars(select(BlobRow.id).filter_by(place="objects")))
    return [key for blob_id in keys.keys() - known for key in keys[blob_id]]


def tidy(settings: Settings, database: Database) -> None:
    """The elected process's upkeep."""
    with database.read() as session:
        is_due = session.scalar(select(BlobRow.id).where(DUE).limit(1)) is not None
    if is_due:
        Storage(settings, database).tidy()


def _stored(storage: Storage, *which: ColumnElement[bool]) -> Iterator[BlobRow]:
    query, after = select(BlobRow).where(BlobRow.state == "stored", *which), ""
    while True:
        with storage.database.read() as session:
            blob = session.scalar(query.where(BlobRow.id > after).order_by(BlobRow.id).limit(1))
        if blob is None:
            return
        yield blob
        after = blob.id


def _read(storage: Storage, blob: BlobRow, destination: Path) -> bool | None:
    """Whether the file is sound. None if it has been deleted meanwhile."""
    try:
        storage.download(blob.workspace, blob.sha256, destination)
    except NotFound:
        return None
    except (Unavailable, OutOfSpace):
        raise
    except EvenhandError:
        return False
    return True


def _outcome(storage: Storage, blob: BlobRow, is_sound: bool) -> Outcome:
    datasets = select(DatasetRow.id).filter_by(workspace=blob.workspace, parquet_sha256=blob.sha256)
    plans = select(PlanRow.id).filter_by(workspace=blob.workspace, sha256=blob.sha256)
    with storage.database.read() as session:
        holders = sorted(session.scalars(datasets.union_all(plans)))
    return Outcome(blob.workspace, holders, blob.size, is_sound)
