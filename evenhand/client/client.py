"""One method for each thing that the service can do."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, Unpack

import httpx

from evenhand.client import files, jobs
from evenhand.client.calls import Reference, id_of, read
from evenhand.client.connection import ACTIVE, JSON, Connection, JobFailed, route
from evenhand.client.files import FilePath, Reading
from evenhand.client.monitors import MonitorCalls
from evenhand.client.progress import is_watched
from evenhand.client.stored import StoredPlan
from evenhand.client.webhooks import WebhookCalls

if TYPE_CHECKING:
    import polars as pl

    from evenhand.client.results import Job
    from evenhand.resources import (
        Dataset,
        DatasetOrigin,
        DatasetSummary,
        JobSummary,
        PlanSummary,
        Status,
        Verdict,
    )


class Client(MonitorCalls, WebhookCalls):
    """`url` and `key` default to EVENHAND_URL and EVENHAND_API_KEY, and then to a local service.

    A service that stops answering is waited for, for `patience` seconds. Progress bars show at a
    terminal and in a notebook, unless `progress` says otherwise.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        patience: float = 120,
        progress: bool | None = None,
    ) -> None:
        shown = is_watched() if progress is None else progress
        self.connection = Connection(url, key, patience=patience, progress=shown)

    def __repr__(self) -> str:
        return f"Client({self.connection.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the connections. A `with` block does this at its end."""
        self.connection.http.close()

    def upload(
        self, data: FilePath | Any, *, name: str | None = None, **reading: Unpack[Reading]
    ) -> Dataset:
        """Store a file, which is streamed, or a pandas or Polars frame."""
        from evenhand.resources import Dataset

        return read(Dataset, self.connection.upload(data, name=name, reading=reading))

    def dataset(self, dataset: Reference) -> Dataset:
        """A stored dataset, with the profile of its columns and the notes from reading it."""
        from evenhand.resources import Dataset

        return read(Dataset, self.connection.get(route("datasets", id_of(dataset))))

    def datasets(
        self,
        *,
        q: str | None = None,
        origin: DatasetOrigin | None = None,
        job: Reference | None = None,
        source: Reference | None = None,
    ) -> Iterator[DatasetSummary]:
        """Newest first, as are `jobs` and `plans`. Pages are fetched as they are needed.

        `q` is words that must all occur in a name, a title or a headline.
        """
        from evenhand.resources import DatasetSummary

        return self._list("datasets", DatasetSummary, q=q, origin=origin, job=job, source=source)

    def download(self, dataset: Reference, path: FilePath) -> None:
        """In the format that the path ends in: .csv, .parquet, .json or .xlsx."""
        query = {"format": files.download_format(path)}
        content = route("datasets", id_of(dataset), "content")
        self.connection.send("GET", content, query=query, save_as=files.writable_file(path))

    def to_polars(self, dataset: Reference) -> pl.DataFrame:
        """A stored dataset's rows, all in memory."""
        import polars as pl

        content = route("datasets", id_of(dataset), "content")
        response = self.connection.send("GET", content, query={"format": "parquet"})
        return pl.read_parquet(response.content)

    def to_pandas(self, dataset: Reference) -> Any:
        """A stored dataset's rows, all in memory."""
        from evenhand.client.frames import to_pandas

        return to_pandas(self.to_polars(dataset))

    def delete_dataset(self, dataset: Reference) -> None:
        """Remove its rows. Its jobs and plans stay."""
        self.connection.send("DELETE", route("datasets", id_of(dataset)))

    def run(self, spec: Mapping[str, Any], data: Any = None, **reading: Unpack[Reading]) -> Job:
        """`submit` and `wait`. An interrupt cancels the job."""
        job_id = jobs.submit(self.connection, spec, data, reading)["id"]
        with jobs.cancelled_on_interrupt(self.connection, job_id):
            return self._succeeded(job_id, math.inf, data)

    def submit(
        self,
        spec: Mapping[str, Any],
        data: Any = None,
        *,
        idempotency_key: str | None = None,
        **reading: Unpack[Reading],
    ) -> Job:
        """Queue a job on `data`: a dataset or its id, or a path or frame to upload."""
        return self._job(jobs.submit(self.connection, spec, data, reading, idempotency_key), data)

    def wait(self, job: Reference, *, timeout: float = math.inf) -> Job:
        """The job once it has succeeded. Raises JobFailed, or TimeoutError while it runs on."""
        return self._succeeded(id_of(job), timeout, job)

    def job(self, job: Reference) -> Job:
        """The job as it stands, with its `result` if it has succeeded."""
        return self._job(self.connection.get(route("jobs", id_of(job))), job)

    def jobs(
        self,
        *,
        q: str | None = None,
        status: Status | None = None,
        kind: str | None = None,
        verdict: Verdict | None = None,
        dataset: Reference | None = None,
        plan: Reference | None = None,
    ) -> Iterator[JobSummary]:
        """Each with its headline, and without its spec and result."""
        from evenhand.resources import JobSummary

        wanted = {"status": status, "kind": kind, "verdict": verdict}
        return self._list("jobs", JobSummary, q=q, dataset=dataset, plan=plan, **wanted)

    def events(self, job: Reference) -> Iterator[JobSummary]:
        """The job at each change, until it ends."""
        from evenhand.resources import JobSummary

        path = route("jobs", id_of(job))

        def states() -> Iterator[Any]:
            while True:
                yield from self.connection.events(f"{path}/events")
                # The stream broke. This waits for the service, or raises what is wrong.
                yield self.connection.get(path, wait=1)

        for fields in states():
            yield read(JobSummary, fields)
            if fields["status"] not in ACTIVE:
                return

    def preview(self, job: Reference) -> Any:
        """A study's result for the repetitions that are finished so far."""
        from evenhand.client.results import read_result

        return read_result(
            self.job(job).kind, self.connection.get(route("jobs", id_of(job), "preview"))
        )

    def save_report(self, job: Reference, path: FilePath) -> None:
        """The report as one HTML file or, if the path ends in .xlsx, its tables as a workbook."""
        self.connection.send(
            "GET", route("jobs", id_of(job), files.report_part(path)), save_as=path
        )

    def cancel(self, job: Reference) -> Job:
        """Stop a job. Its finished units are kept for a `retry`."""
        return self._job(jobs.cancel(self.connection, id_of(job)), job)

    def retry(self, job: Reference) -> Job:
        """Queue a failed or cancelled job again. Its finished units are kept."""
        return self._job(
            self.connection.send("POST", route("jobs", id_of(job), "retry")).json(), job
        )

    def delete_job(self, job: Reference) -> None:
        """Remove an ended job and its result. The plans and datasets that it made stay."""
        self.connection.send("DELETE", route("jobs", id_of(job)))

    def plan(self, plan: Reference) -> StoredPlan:
        """By id, by `name@version`, or by `name` for the version that is newest now."""
        return StoredPlan(self, self.connection.get(route("plans", id_of(plan))))

    def plans(
        self,
        *,
        q: str | None = None,
        type: str | None = None,
        name: str | None = None,
        dataset: Reference | None = None,
        job: Reference | None = None,
    ) -> Iterator[PlanSummary]:
        """Every version of each. `plan` gives one that can be applied."""
        from evenhand.resources import PlanSummary

        return self._list("plans", PlanSummary, q=q, type=type, name=name, dataset=dataset, job=job)

    def import_plan(
        self, path: FilePath, *, name: str | None = None, once: bool = False
    ) -> StoredPlan:
        """Store an exported plan as the next version of its name, or of `name`.

        With `once`, a version that is this very plan is given instead, if there is one.
        """
        body = files.existing_file(path).read_bytes
        query = {"name": name, "once": once or None}
        response = self.connection.send("POST", "/v1/plans", query=query, body=body, headers=JSON)
        return StoredPlan(self, response.json())

    def delete_plan(self, plan: Reference) -> None:
        """Remove one version. A bare name means its newest."""
        self.connection.send("DELETE", route("plans", id_of(plan)))

    def version(self) -> str:
        """The service's version."""
        return str(self.connection.send("GET", "/healthz", keyed=False).json()["version"])

    def is_ready(self) -> bool:
        """Whether the service can work now. Unlike other calls, it does not wait."""
        with suppress(httpx.TransportError):
            return self.connection.http.get("/readyz", timeout=10).is_success
        return False

    def metrics(self) -> str:
        """In the text format of Prometheus."""
        return self.connection.send("GET", "/metrics").text

    def _succeeded(self, job_id: str, timeout: float, given: Any) -> Job:
        # Loading the result models now lets the service work in the meantime.
        from evenhand.client.results import read_job

        job = read_job(jobs.wait(self.connection, job_id, timeout=timeout), self, given)
        if job.status != "succeeded":
            raise JobFailed(job)
        return job

    def _job(self, fields: Any, given: Any) -> Job:
        from evenhand.client.results import read_job

        return read_job(fields, self, given)
