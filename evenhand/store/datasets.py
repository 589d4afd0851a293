"""Stored datasets, which never change."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, cast

from sqlalchemy import select
from sqlalchemy.orm import Session

from evenhand.errors import Conflict, listing
from evenhand.ids import file_sha256
from evenhand.resources import Dataset, DatasetOrigin, DatasetSummary, Page
from evenhand.store import blobs
from evenhand.store.jobs import require_unused
from evenhand.store.lookup import find, having, page
from evenhand.store.search import folded, found_in
from evenhand.store.storage import Storage
from evenhand.store.tables import BlobRow, DatasetRow, JobRow, PlanRow
from evenhand.tables import Profile, Table


class ArrivedDataset(NamedTuple):
    row: DatasetRow
    blob: BlobRow


@contextmanager
def arriving_dataset(
    storage: Storage,
    dataset_id: str,
    table: Table,
    *,
    workspace: str,
    name: str | None,
    notes: Sequence[str] = (),
    upload_sha256: str | None = None,
    composed: bool = False,
) -> Iterator[ArrivedDataset]:
    """Store a table that is a Parquet file. It stays only if the block commits `add_dataset`."""
    parquet = cast(Path, table.source)
    parquet_sha256 = file_sha256(parquet)
    row = DatasetRow(
        id=dataset_id,
        workspace=workspace,
        name=name,
        searched=folded(name),
        rows=table.profile.rows,
        sha256=upload_sha256 or parquet_sha256,
        parquet_sha256=parquet_sha256,
        composed=composed,
        profile=table.profile.model_dump_json(),
        notes=json.dumps(list(notes)),
    )
    with storage.arriving(workspace, parquet, parquet_sha256) as blob:
        yield ArrivedDataset(row, blob)


def add_dataset(session: Session, arrived: ArrivedDataset) -> DatasetRow:
    blobs.keep(session, arrived.blob)
    session.add(arrived.row)
    session.flush()
    return arrived.row


def profile_of(row: DatasetRow) -> Profile:
    return Profile.model_validate_json(row.profile)


def open_table(storage: Storage, workspace: str, dataset_id: str, scratch: Path) -> Table:
    """The dataset, for as long as the scratch folder lasts. Call it outside any session."""
    with storage.database.read() as session:
        row = find(session, DatasetRow, workspace, dataset_id)
        profile = profile_of(row)
    return Table.open(storage.fetch(workspace, row.parquet_sha256, scratch), profile)


def show_dataset(row: DatasetRow) -> Dataset:
    return Dataset(
        **dict(_summary(row)), columns=profile_of(row).columns, notes=json.loads(row.notes)
    )


def _summary(row: DatasetRow) -> DatasetSummary:
    return DatasetSummary(
        id=row.id,
        name=row.name,
        rows=row.rows,
        sha256=row.sha256,
        job=row.job_id,
        source=row.source_id,
        created_at=row.created_at,
    )


def get_dataset(session: Session, workspace: str, dataset_id: str) -> Dataset:
    return show_dataset(find(session, DatasetRow, workspace, dataset_id))


def list_datasets(
    session: Session,
    workspace: str,
    *,
    q: str | None = None,
    origin: DatasetOrigin | None = None,
    job: str | None = None,
    source: str | None = None,
    cursor: str | None = None,
    limit: int = 100,
) -> Page[DatasetSummary]:
    conditions = [
        DatasetRow.visible_in(workspace),
        found_in(q, DatasetRow.id, DatasetRow.searched),
        *having(DatasetRow, job_id=job, source_id=source),
        *([DatasetRow.job_id.is_(None) == (origin == "uploaded")] if origin else []),
    ]
    return page(session, DatasetRow, _summary, *conditions, cursor=cursor, limit=limit)


def delete_dataset(session: Session, workspace: str, dataset_id: str) -> str:
    """Returns the hash of its file, for `Storage.erase`."""
    row = find(session, DatasetRow, workspace, dataset_id, lock="update")
    require_unused(session, JobRow.dataset_id == row.id, f"Dataset {row.id}")
    # A repair holds single values, and must not force anyone to keep all of its research rows.
    holders = select(PlanRow).filter_by(dataset_id=row.id, holds_rows=True, type="impute")
    if names := [f"{plan.name}@{plan.version}" for plan in session.scalars(holders)]:
        raise Conflict(
            f"The plan {listing(names)} holds rows of dataset {row.id}. Delete the plan first."
        )
    session.delete(row)
    blobs.release(session, workspace, row.parquet_sha256)
    return row.parquet_sha256
