"""Upload, download and delete datasets."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from evenhand.errors import InvalidInput
from evenhand.files.reading import ReadFile, ReadOptions, read_file
from evenhand.files.writing import MEDIA_TYPES, Format, write_table
from evenhand.ids import file_sha256, new_id
from evenhand.resources import Dataset, DatasetSummary, Page
from evenhand.store import datasets
from evenhand.store.keys import Caller
from evenhand.store.lookup import find
from evenhand.store.tables import DatasetRow
from evenhand_service.actions.jobs import catch_up_on
from evenhand_service.readers import PLAIN_BYTES, is_plain
from evenhand_service.service import Service, record

LONGEST_NAME = 255


@dataclass(frozen=True)
class Upload:
    """A file in a scratch folder of its own."""

    path: Path
    name: str | None
    content_type: str | None


@dataclass(frozen=True)
class Download:
    path: Path
    name: str | None
    media_type: str
    cleanup: ExitStack
    """Closing it removes the file."""


def create_dataset(
    service: Service, caller: Caller, upload: Upload, options: ReadOptions
) -> Dataset:
    caller.require_write()
    if upload.name and (len(upload.name) > LONGEST_NAME or "\0" in upload.name):
        raise InvalidInput(f"name: give up to {LONGEST_NAME} characters, none of them NUL.")
    parquet = upload.path.with_name("stored.parquet")
    read = _read_upload(service, upload, parquet, options)
    dataset_id = new_id("data")
    with (
        datasets.arriving_dataset(
            service.storage,
            dataset_id,
            read.table,
            workspace=caller.workspace,
            name=upload.name,
            notes=read.notes,
            upload_sha256=file_sha256(upload.path),
        ) as arrived,
        service.database.write() as session,
    ):
        row = datasets.add_dataset(session, arrived)
        dataset = datasets.show_dataset(row)
    service.disk.keep(caller.workspace, row.parquet_sha256, parquet)
    record(caller, "dataset created", dataset=row.id)
    return dataset


def _read_upload(service: Service, upload: Upload, parquet: Path, options: ReadOptions) -> ReadFile:
    work = partial(
        read_file,
        upload.path,
        parquet,
        name=upload.name,
        content_type=upload.content_type,
        options=options.for_reader(),
    )
    size = upload.path.stat().st_size
    if size <= PLAIN_BYTES and is_plain(upload.path.read_bytes(), options.encoding):
        return work()
    return service.readers.run(work, size=size)


def get_dataset(service: Service, caller: Caller, dataset_id: str) -> Dataset:
    with service.database.read() as session:
        return datasets.get_dataset(session, caller.workspace, dataset_id)


def list_datasets(service: Service, caller: Caller, **query: Any) -> Page[DatasetSummary]:
    catch_up_on(service, caller)
    with service.database.read() as session:
        return datasets.list_datasets(session, caller.workspace, **query)


def download_dataset(service: Service, caller: Caller, dataset_id: str, format: Format) -> Download:
    with ExitStack() as cleanup:
        with service.database.read() as session:
            row = find(session, DatasetRow, caller.workspace, dataset_id)
        path = cleanup.enter_context(service.disk.scratch()) / "download"
        with service.disk.scratch() as folder:
            table = datasets.open_table(service.storage, caller.workspace, row.id, folder)
            write_table(table, format, path, composed=row.composed)
        record(caller, "dataset downloaded", dataset=row.id)
        name = f"{PurePath(row.name or row.id).stem}.{format}"
        return Download(path, name, MEDIA_TYPES[format], cleanup.pop_all())


def delete_dataset(service: Service, caller: Caller, dataset_id: str) -> None:
    """Workers clear their own caches at their next upkeep."""
    caller.require_write()
    service.storage.require_reachable()
    with service.database.write() as session:
        sha256 = datasets.delete_dataset(session, caller.workspace, dataset_id)
    record(caller, "dataset deleted", dataset=dataset_id)
    service.storage.erase(caller.workspace, sha256)
