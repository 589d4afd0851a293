"""The service's answers as objects."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl
from pydantic import ConfigDict, Field, PrivateAttr

from evenhand import resources
from evenhand.analyses import KINDS
from evenhand.analyses.result import Result
from evenhand.client.finished import Finished
from evenhand.errors import Conflict

if TYPE_CHECKING:
    from evenhand.client.client import Client

R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class Origin:
    """Where a job came from. That is no part of its value, nor of its pickle."""

    client: "Client | None" = field(default=None, compare=False)
    pandas: Any = field(default=None, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, ()


class Job(resources.JobState, Finished):
    """A job on a service. Once it has succeeded, a notebook shows its report."""

    model_config = ConfigDict(serialize_by_alias=True)

    applied_plan: str | None = Field(alias="plan")
    """The id of the plan that the spec's `plan` named."""
    spec: dict[str, Any]
    """With its defaults filled in."""
    reading_notes: list[str] = Field(default_factory=list)
    """Whatever was skipped or interpreted in reading the data."""
    names: dict[str, str] = Field(default_factory=dict)
    """By id, what the datasets and plans that it used and made were called when it succeeded."""
    result: Any
    """The result model of the job's kind, such as `AuditResult`. None until the job succeeds."""
    _origin: Origin = PrivateAttr(default_factory=Origin)

    def __str__(self) -> str:
        return Finished.__str__(self)

    def __repr_args__(self) -> list[tuple[str, Any]]:
        # A study's result runs to megabytes.
        return [(name, getattr(self, name)) for name in ("id", "kind", "status", "dataset")]

    @property
    def plan(self) -> Any:
        """The `StoredPlan` that the job learned. For a transform, the id of the one it applied."""
        learned = getattr(self.result, "plan", None)
        return self._client.plan(learned) if learned else self.applied_plan

    def result_as(self, model: type[R]) -> R:
        """The result, for a type checker."""
        if not isinstance(self.result, model):
            raise Conflict(f"This {self.status} {self.kind} job has no {model.__name__}.")
        return self.result

    def record(self) -> resources.Job:
        fields = dict(self)
        return resources.Job.model_construct(plan=fields.pop("applied_plan"), **fields)

    @property
    def _client(self) -> "Client":
        if self._origin.client is None:
            raise Conflict("A copy of a job has no service. Fetch it again with `Client.job`.")
        return self._origin.client

    def _dataset(self, dataset_id: str) -> pl.DataFrame:
        return self._client.to_polars(dataset_id)

    def _given_pandas(self) -> Any:
        return self._origin.pandas


def read_result(kind: str, fields: dict[str, Any]) -> Any:
    """A later service may add kinds. One that is unknown here stays a dictionary."""
    return KINDS[kind].read_result(fields) if kind in KINDS else fields


def read_job(fields: dict[str, Any], client: "Client", given: Any = None) -> Job:
    """`given` is the data that the job was submitted with, or an earlier state of the job."""
    job = Job.model_validate(fields, extra="ignore")
    job.result = job.result and read_result(job.kind, job.result)
    if isinstance(given, Job):
        given = given._given_pandas()
    job._origin = Origin(client, given.copy(deep=False) if hasattr(given, "iloc") else None)
    return job
