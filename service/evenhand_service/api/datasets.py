"""Routes for datasets."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from evenhand.files.reading import ReadOptions
from evenhand.files.writing import MEDIA_TYPES, Format
from evenhand.model import Model
from evenhand.resources import Dataset, DatasetOrigin, DatasetSummary, Page
from evenhand_service.actions import datasets as actions
from evenhand_service.api import schema
from evenhand_service.api.bodies import DownloadResponse, save_upload
from evenhand_service.api.dependencies import NO_QUERY, Reader, Searching, TheService, Writer

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


class UploadQuery(ReadOptions):
    name: str | None = None
    """What to call the dataset. By default the name of the form's file."""


class DatasetsQuery(Searching):
    origin: DatasetOrigin | None = None
    job: str | None = None
    """The id of the job that made them."""
    source: str | None = None
    """The id of the dataset that a job made them from."""


class ContentQuery(Model):
    format: Format = "csv"


@router.post("", status_code=201, openapi_extra=schema.upload_body())
async def upload_dataset(
    request: Request, service: TheService, caller: Writer, query: Annotated[UploadQuery, Query()]
) -> Dataset:
    """Store a file, and profile its columns.

    It may be CSV, TSV, XLSX, XLS, ODS, Parquet, JSON, JSON Lines, SPSS, Stata or SAS, plain or in
    gzip or ZIP.
    """
    with service.disk.scratch() as folder:
        upload = await save_upload(request, folder, name=query.name)
        return await run_in_threadpool(actions.create_dataset, service, caller, upload, query)


@router.get("")
def list_datasets(
    service: TheService, caller: Reader, query: Annotated[DatasetsQuery, Query()]
) -> Page[DatasetSummary]:
    """Newest first, as in every list."""
    return actions.list_datasets(service, caller, **dict(query))


@router.get("/{id}", dependencies=NO_QUERY)
def get_dataset(service: TheService, caller: Reader, id: str) -> Dataset:
    """With the profile of its columns, and the notes from reading it."""
    return actions.get_dataset(service, caller, id)


@router.get("/{id}/content", response_class=Response, responses=schema.files(*MEDIA_TYPES.values()))
def download_dataset(
    service: TheService, caller: Reader, id: str, query: Annotated[ContentQuery, Query()]
) -> Response:
    """The dataset's rows, in the `format` that is asked for."""
    return DownloadResponse(actions.download_dataset(service, caller, id, query.format))


@router.delete("/{id}", status_code=204, dependencies=NO_QUERY)
def delete_dataset(service: TheService, caller: Writer, id: str) -> None:
    """Remove the dataset's bytes. Its jobs and plans stay."""
    actions.delete_dataset(service, caller, id)
