"""Which blobs a workspace keeps. Each function is a step of the caller's transaction.

A blob's row is written before its first chunk and removed after its last, so the database knows
of every byte. Whoever adds or removes a holder of a file first locks all the blobs of that file.
"""

from sqlalchemy import ColumnElement, exists, select, update
from sqlalchemy.orm import Session

from evenhand.errors import Unavailable
from evenhand.store.chunks import GIVEN_UP
from evenhand.store.database import Now
from evenhand.store.tables import BlobRow, DatasetRow, PlanRow


def of_file(workspace: str, sha256: str) -> ColumnElement[bool]:
    return (BlobRow.workspace == workspace) & (BlobRow.sha256 == sha256)


def find_stored(session: Session, workspace: str, sha256: str) -> BlobRow | None:
    query = select(BlobRow).where(of_file(workspace, sha256), BlobRow.state == "stored")
    return session.scalar(query.order_by(BlobRow.id).limit(1))


def keep(session: Session, blob: BlobRow) -> None:
    """Make a file that has arrived the workspace's one copy."""
    states = _lock(session, blob.workspace, blob.sha256)
    if states.get(blob.id) == "arriving":
        _drop(session, blob.workspace, blob.sha256)
        own = update(BlobRow).filter_by(id=blob.id)
        session.connection().execute(own.values(state="stored", due_at=None))
    elif "stored" not in states.values():
        raise Unavailable(GIVEN_UP)


def release(session: Session, workspace: str, sha256: str) -> None:
    """Drop the file if its last dataset or plan is gone. `Storage.erase` then removes the bytes."""
    session.flush()
    _lock(session, workspace, sha256)
    if not _is_held(session, workspace, sha256):
        _drop(session, workspace, sha256)


def _lock(session: Session, workspace: str, sha256: str) -> dict[str, str]:
    """The state of each of the file's blobs, by id."""
    twins = select(BlobRow.id, BlobRow.state).where(of_file(workspace, sha256))
    # A weaker lock than FOR UPDATE, which would wait for the chunks that are being written.
    rows = session.execute(twins.order_by(BlobRow.id).with_for_update(key_share=True))
    return {row.id: row.state for row in rows}


def _is_held(session: Session, workspace: str, sha256: str) -> bool:
    dataset = exists().where(DatasetRow.workspace == workspace, DatasetRow.parquet_sha256 == sha256)
    plan = exists().where(PlanRow.workspace == workspace, PlanRow.sha256 == sha256)
    return session.scalars(select(dataset | plan)).one()


def _drop(session: Session, workspace: str, sha256: str) -> None:
    stored = update(BlobRow).where(of_file(workspace, sha256), BlobRow.state == "stored")
    session.connection().execute(stored.values(state="dropped", due_at=Now()))
