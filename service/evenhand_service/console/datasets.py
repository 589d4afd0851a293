"""Pages for datasets. The list, with its upload form, is the console's front page."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData

from evenhand.analyses import KINDS
from evenhand.errors import EvenhandError, NotFound, listing
from evenhand.files.reading import ReadOptions
from evenhand.files.writing import Format
from evenhand.resources import Dataset
from evenhand.samples import SAMPLES
from evenhand.store.keys import Caller
from evenhand_service.actions import datasets as actions
from evenhand_service.actions.jobs import latest_findings
from evenhand_service.api.bodies import DownloadResponse, save_form_file
from evenhand_service.api.datasets import DatasetsQuery
from evenhand_service.api.dependencies import TheService
from evenhand_service.console.access import Editor, Visitor
from evenhand_service.console.forms.entries import entries_beside_file, read_file_form
from evenhand_service.console.forms.form import Form, read_options, upload_form
from evenhand_service.console.lineage import dataset_lineage
from evenhand_service.console.pages import PageRoute, go_to, page
from evenhand_service.console.search import read_search
from evenhand_service.console.tasks.catalog import HEADINGS
from evenhand_service.service import Service

router = APIRouter(route_class=PageRoute)


def sample_name(sample: str) -> str:
    return f"made-up-{sample}.csv"


async def store_file(service: Service, caller: Caller, sent: FormData, form: Form) -> Dataset:
    options = read_options(form)
    with service.disk.scratch() as folder:
        upload = await save_form_file(sent, folder)
        return await run_in_threadpool(actions.create_dataset, service, caller, upload, options)


@router.get("/")
def get_datasets_page(request: Request, service: TheService, caller: Visitor) -> Response:
    return _front_page(request, service, caller, upload_form())


@router.post("/")
async def upload_from_page(request: Request, service: TheService, caller: Editor) -> Response:
    form = upload_form()
    try:
        async with read_file_form(request) as sent:
            form = form.holding(entries_beside_file(sent))
            dataset = await store_file(service, caller, sent, form)
    except EvenhandError as error:
        return await run_in_threadpool(_front_page, request, service, caller, form, error=error)
    return go_to(f"/datasets/{dataset.id}")


@router.post("/datasets/samples/{sample}")
def add_sample(service: TheService, caller: Editor, sample: str) -> Response:
    if sample not in SAMPLES:
        raise NotFound(f"The samples are {listing(SAMPLES)}.")
    with service.disk.scratch() as folder:
        upload = actions.Upload(folder / "upload", sample_name(sample), "text/csv")
        SAMPLES[sample]().write_csv(upload.path)
        dataset = actions.create_dataset(service, caller, upload, ReadOptions())
    return go_to(f"/datasets/{dataset.id}")


@router.get("/datasets/{id}")
def get_dataset_page(request: Request, service: TheService, caller: Visitor, id: str) -> Response:
    dataset = actions.get_dataset(service, caller, id)
    return page(
        request,
        "dataset.html",
        dataset=dataset,
        lineage=dataset_lineage(service, caller, dataset),
        headings=HEADINGS,
        kinds=KINDS,
    )


@router.get("/datasets/{id}/content")
def download_from_page(
    service: TheService, caller: Visitor, id: str, format: Format = "xlsx"
) -> Response:
    return DownloadResponse(actions.download_dataset(service, caller, id, format))


@router.post("/datasets/{id}/delete")
def delete_dataset_from_page(service: TheService, caller: Editor, id: str) -> Response:
    actions.delete_dataset(service, caller, id)
    return go_to("/")


def _front_page(
    request: Request,
    service: Service,
    caller: Caller,
    form: Form,
    *,
    error: EvenhandError | None = None,
) -> Response:
    origins = {"uploaded": "Uploaded", "made": "Made by a job"}
    search = read_search(request, service, caller, DatasetsQuery, origin=origins)
    datasets = actions.list_datasets(service, caller, **search.query)
    findings = latest_findings(service, caller, [dataset.id for dataset in datasets.items])
    return page(
        request,
        "datasets.html",
        error=error,
        datasets=datasets,
        findings=findings,
        search=search,
        form=form,
        samples=SAMPLES,
    )
