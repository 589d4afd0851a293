"""A plan that the service keeps and applies."""

from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import httpx

from evenhand.client.connection import route
from evenhand.client.files import FilePath, chunks, file_headers, reading_query
from evenhand.client.transformer import Applied, Options, Transformer
from evenhand.errors import Conflict, InvalidInput, TooLarge

if TYPE_CHECKING:
    import polars as pl

    from evenhand.client.client import Client
    from evenhand.resources import PlanSummary


class StoredPlan(Transformer):
    """One version of a plan: a newer one of the same name does not take its place."""

    def __init__(self, client: "Client", fields: dict[str, Any]) -> None:
        self._client, self._fields = client, fields
        self.id: str = fields["id"]
        self.reference = f"{fields['name']}@{fields['version']}"

    def __repr__(self) -> str:
        rows = ", holds_rows=True" * self.holds_rows
        return f"StoredPlan({self.reference!r}, type={self._fields['type']!r}{rows})"

    @property
    def summary(self) -> "PlanSummary":
        """Where it came from, and what its job found and warned of."""
        from evenhand.resources import PlanSummary

        return PlanSummary.model_validate(self._fields, extra="ignore")

    @property
    def inputs(self) -> list[str]:
        return list(self._fields["inputs"])

    @property
    def notes(self) -> list[str]:
        return list(self._fields["notes"])

    @property
    def holds_rows(self) -> bool:
        return bool(self._fields["holds_rows"] or self._fields.get("holds_data"))

    def describe(self) -> list[tuple[str, str]]:
        """What it does, in words: its method, its rule, and its thresholds or fills."""
        facts = self._client.connection.get(route("plans", self.id, "description"))["facts"]
        return [(fact["name"], fact["text"]) for fact in facts]

    def export(self, path: FilePath) -> None:
        self._client.connection.send("GET", route("plans", self.id, "export"), save_as=path)

    def _on_frame(self, frame: "pl.DataFrame", options: Options) -> "tuple[pl.DataFrame, Applied]":
        import polars as pl

        from evenhand.client.frames import as_parquet

        content = as_parquet(frame)
        with suppress(TooLarge):
            response = self._post(options, body=lambda: content)
            return pl.read_parquet(response.content), _applied(response)
        with TemporaryDirectory() as folder:
            source, result = Path(folder, "batch.parquet"), Path(folder, "transformed.parquet")
            source.write_bytes(content)
            applied = self._in_pieces(source, result, options)
            return pl.read_parquet(result.read_bytes()), applied

    def _at_once(self, source: Path, destination: Path, options: Options) -> Applied:
        response = self._post(
            options,
            body=lambda: chunks(source, progress=self._client.connection.progress),
            headers=file_headers(source),
            save_as=destination,
        )
        return _applied(response)

    def _in_pieces(self, source: Path, parquet: Path, options: Options) -> Applied:
        """Through a `transform` job. Like the direct route, it leaves nothing on the service."""
        if options.monitor is not None:
            raise InvalidInput(
                "With `monitor`, the rows must keep their format and be within the limits of one "
                "request. Transform them with no `monitor`, and send the result to it."
            )
        client = self._client
        spec = {"kind": "transform", "on_unknown": options.on_unknown, "seed": options.seed}
        with ExitStack() as cleanup:
            dataset = client.upload(source, **options.reading)
            cleanup.callback(client.delete_dataset, dataset)
            job = client.submit(spec | {"plan": self.id}, dataset)
            cleanup.callback(self._discard, job.id)
            result = client.wait(job).result
            cleanup.callback(client.delete_dataset, result.dataset)
            client.download(result.dataset, parquet)
        drifted = _drifted(result)
        is_checked = not any(each.reason for each in (result.drift, *result.drift.features))
        return Applied(
            seed=result.seed,
            rows=result.rows.used,
            rows_kept=result.rows_kept,
            out_of_range=result.out_of_range,
            unknown_group=result.unknown_group,
            drift="detected" if drifted else "none" if is_checked else "unchecked",
            drifted=drifted,
            notes=tuple(dataset.notes),
        )

    def _discard(self, job_id: str) -> None:
        with suppress(Conflict):  # It has usually ended.
            self._client.cancel(job_id)
        self._client.delete_job(job_id)

    def _post(self, options: Options, **request: Any) -> httpx.Response:
        query = {"on_unknown": options.on_unknown, "seed": options.seed, "monitor": options.monitor}
        return self._client.connection.send(
            "POST",
            route("plans", self.id, "transform"),
            query=reading_query(options.reading) | query,
            repeatable=True,
            **request,
        )


def _drifted(result: Any) -> tuple[str, ...]:
    """Of a job's result, what the route would have said."""
    from evenhand.analyses.transform.result import UNSEEN
    from evenhand.plans.apply import MAX_DRIFTED

    drift = result.drift
    gaps = {shift.column: shift.at_least for shift in drift.features if shift.detected}
    if drift.unknown > drift.tolerance:
        gaps |= {kept.column: drift.unknown for kept in result.kept if kept.reason == UNSEEN}
    return tuple(sorted(gaps, key=lambda column: -gaps[column])[:MAX_DRIFTED])


def _applied(response: httpx.Response) -> Applied:
    drifted = response.headers.get("Evenhand-Drifted")
    return Applied(
        seed=int(response.headers["Evenhand-Seed"]),
        rows=int(response.headers.get("Evenhand-Rows", 0)),
        rows_kept=int(response.headers["Evenhand-Rows-Kept"]),
        out_of_range=int(response.headers["Evenhand-Out-Of-Range"]),
        unknown_group=int(response.headers.get("Evenhand-Unknown-Group", 0)),
        drift=response.headers.get("Evenhand-Drift", "unchecked"),
        drifted=tuple(map(unquote, drifted.split(","))) if drifted else (),
    )
