"""Run a job in this process, by the service's own steps, with no server and no database."""

import hashlib
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import polars as pl

from evenhand import resources
from evenhand.analyses import find_kind
from evenhand.analyses.outputs import Outputs
from evenhand.analyses.result import Result
from evenhand.analyses.spec import Spec
from evenhand.client import files
from evenhand.client.conversion import read_options
from evenhand.client.exported import ExportedPlan, load_plan
from evenhand.client.files import FilePath, Reading
from evenhand.client.finished import Finished
from evenhand.client.frames import as_parquet, to_polars
from evenhand.client.progress import is_watched, tracked
from evenhand.client.specs import spec_json
from evenhand.errors import Conflict, InvalidInput
from evenhand.files.reading import read_file, read_frame
from evenhand.files.writing import Format, write_table
from evenhand.ids import file_sha256, new_id
from evenhand.tables import Table
from evenhand.version import VERSION

R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Source:
    """The rows that a job was given."""

    name: str
    table: Table
    notes: list[str]
    sha256: Callable[[], str]
    """As an upload of them would have. It is asked for only when needed: it takes a while."""
    pandas: Any = None


@dataclass(eq=False, repr=False)
class LocalJob(Finished, Generic[R]):
    """A job that has succeeded in this process. A notebook shows its report."""

    kind: str
    result: R
    _spec: Spec
    _source: Source
    _outputs: Outputs
    _started_at: datetime
    _finished_at: datetime = field(default_factory=partial(datetime.now, UTC))

    def __repr__(self) -> str:
        return f"<{self.kind}: {self.headline}>"

    @property
    def title(self) -> str | None:
        return self._spec.title

    @cached_property
    def headline(self) -> str:
        """What its report concludes."""
        from evenhand.reports.content import report_content

        return report_content(self._record).headline

    @property
    def verdict(self) -> resources.Verdict | None:
        """The result's, for the kinds that give one."""
        return getattr(self.result, "verdict", None)

    @property
    def spec(self) -> dict[str, Any]:
        """With its defaults filled in."""
        return self._spec.model_dump(mode="json")

    @cached_property
    def plan(self) -> ExportedPlan:
        """The plan that the job learned."""
        for plan in self._outputs.plans.values():
            return ExportedPlan.of(plan, self.spec["name"] or self.kind)
        if hasattr(self.result, "plan"):
            raise Conflict("The job found no model, so it has no plan. Its report says why.")
        raise Conflict(f"A job of kind {self.kind} learns no plan.")

    @property
    def reading_notes(self) -> list[str]:
        """Whatever was skipped or interpreted in reading the data."""
        return self._source.notes

    def save_data(self, path: FilePath) -> None:
        """Write the dataset that the job made, as .csv, .parquet, .json or .xlsx."""
        format = cast(Format, files.download_format(path))
        dataset = self._outputs.datasets[self._made_dataset]
        with files.replacing(path) as draft:
            write_table(dataset.table, format, draft, composed=dataset.composed)

    def record(self) -> resources.Job:
        return self._record

    @cached_property
    def _record(self) -> resources.Job:
        return resources.Job(
            id=new_id("job"),
            kind=self.kind,
            title=self.title,
            status="succeeded",
            verdict=self.verdict,
            progress=resources.Progress(done=1, total=1),
            error=None,
            dataset=self._source.name,
            dataset_sha256=self._source.sha256(),
            plan=self.spec.get("plan"),
            version=VERSION,
            created_at=self._started_at,
            started_at=self._started_at,
            finished_at=self._finished_at,
            spec=self.spec,
            reading_notes=self.reading_notes,
            names={name: name for name in (self._source.name, self.spec.get("plan")) if name},
            result=self.result.model_dump(mode="json"),
        )

    def _dataset(self, dataset_id: str) -> pl.DataFrame:
        return self._outputs.datasets[dataset_id].table.frame()

    def _given_pandas(self) -> Any:
        return self._source.pandas


def run_keywords(kind: str, data: Any, keywords: dict[str, Any]) -> LocalJob[Any]:
    """`columns` is a reading option only in a kind whose spec has no such field."""
    options = Reading.__annotations__.keys() - find_kind(kind).spec.model_fields.keys()
    reading = {name: keywords.pop(name) for name in options & keywords.keys()}
    progress = keywords.pop("progress", None)
    return run_job({**keywords, "kind": kind}, data, cast(Reading, reading), progress=progress)


def run_job(
    spec: Mapping[str, Any], data: Any, reading: Reading, *, progress: bool | None
) -> LocalJob[Any]:
    started = datetime.now(UTC)
    plan = _named_plan(spec)
    fields = json.loads(spec_json({**spec, "plan": plan.name} if plan else spec))
    kind = find_kind(fields.get("kind"))
    # A mistyped field should not have to wait for a large file.
    kind.parse(fields | {"dataset": ""})

    outputs = Outputs(Path(tempfile.mkdtemp(prefix="evenhand-")))
    remove_folder = weakref.finalize(outputs, shutil.rmtree, outputs.folder, ignore_errors=True)
    try:
        source = _read(data, reading, outputs.folder)
        shown = is_watched() if progress is None else progress
        checked, result = kind.run_here(
            fields | {"dataset": source.name},
            source.table,
            outputs,
            plan=plan.plan if plan else None,
            dataset_sha256=source.sha256,
            track=partial(tracked, label=f"Running: {kind.name}", shown=shown),
        )
    except BaseException:
        remove_folder()
        raise
    if not outputs.datasets:
        remove_folder()
    return LocalJob(kind.name, result, checked, source, outputs, started)


def _named_plan(spec: object) -> ExportedPlan | None:
    plan = spec.get("plan") if isinstance(spec, Mapping) else None
    if plan is None or isinstance(plan, ExportedPlan):
        return plan
    if isinstance(plan, str | os.PathLike) and Path(plan).expanduser().is_file():
        return load_plan(plan)
    raise InvalidInput(
        f"plan: {plan!r} is no file. With no service, give a plan that was learned here or the "
        "path of an exported one."
    )


def _read(data: Any, reading: Reading, folder: Path) -> Source:
    options = read_options(reading)
    if isinstance(data, str | os.PathLike):
        path = files.existing_file(data)
        read = read_file(
            path, folder / "source.parquet", name=path.name, content_type=None, options=options
        )
        # At once, since the file may have changed by the time that a report names it.
        sha256 = file_sha256(path)
        return Source(path.name, read.table, read.notes, lambda: sha256)
    frame = to_polars(data)
    return Source(
        "a frame",
        read_frame(frame, options),
        [],
        cache(lambda: hashlib.sha256(as_parquet(frame)).hexdigest()),
        None if isinstance(data, pl.DataFrame) else data.copy(deep=False),
    )
