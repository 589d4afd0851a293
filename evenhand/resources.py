"""Datasets, jobs and plans as the API shows them."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field

from evenhand.model import Model
from evenhand.tables import ColumnProfile

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE: tuple[Status, ...] = ("queued", "running")
Verdict = Literal["adverse", "concern", "inconclusive", "clear"]
DatasetOrigin = Literal["uploaded", "made"]

Item = TypeVar("Item", bound=Model)


class Page(Model, Generic[Item]):
    # For each `Page[X]`, Pydantic would spend 0.1 s looking for a source that it does not have.
    model_config = ConfigDict(use_attribute_docstrings=False)

    items: list[Item] = Field(description="Newest first.")
    next: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")


class Problem(Model):
    """An error, after RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    """What is at fault, and how to mend it."""


class DatasetSummary(Model):
    id: str
    name: str | None
    rows: int
    sha256: str
    """Of the file as it was uploaded. For a dataset that a job made, of its Parquet download."""
    job: str | None = None
    """The job that made it, which may since have been deleted. Null if uploaded."""
    source: str | None = None
    """The dataset that this job ran on."""
    created_at: datetime


class Dataset(DatasetSummary):
    columns: list[ColumnProfile]
    notes: list[str]
    """Whatever was skipped or interpreted in reading the file."""


class PlanSummary(Model):
    id: str
    name: str
    version: int
    type: str
    sha256: str
    """The checksum in the exported file."""
    inputs: list[str]
    """The columns that a batch must have."""
    holds_rows: bool
    """As `holds_data`, but false for every repair that Evenhand 0.1.0 stored."""
    holds_data: bool = False
    """Whether rows or exact values of the training data are part of the plan and its export."""
    notes: list[str]
    job: str | None
    """The job that made the plan, which may since have been deleted. Null if imported."""
    dataset: str | None
    title: str | None = None
    """That job's, as are the next three. They stay when the job is deleted."""
    headline: str | None = None
    setting: str | None = None
    """What was done to which rows, in the words of its report."""
    warnings: list[str] = Field(default_factory=list)
    """The notes of that job's report."""
    imported_as: str | None = None
    """The `name@version` in the file that it was imported from."""
    created_at: datetime


class Progress(Model):
    done: int
    total: int
    seconds_left: float | None = None
    """An estimate from the pace so far, once a unit has finished."""


class JobState(Model):
    id: str
    kind: str
    title: str | None = None
    """From the spec."""
    topic: str | None = None
    """What it judges, by which groups and in which rows, such as `hired by sex`."""
    status: Status
    headline: str | None = None
    """What its report concludes, once it has succeeded."""
    verdict: Verdict | None = None
    """The result's, for the kinds that give one."""
    progress: Progress
    error: Problem | None
    dataset: str
    dataset_sha256: str
    version: str
    """Of the Evenhand that took the job."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    seconds: float | None = None
    """How long it ran, once it has ended. Waiting in the queue or for a retry does not count."""


class JobSummary(JobState):
    plan: str | None
    """The id of the plan that the spec's `plan` named when the job was submitted."""


class Job(JobSummary):
    spec: dict[str, Any]
    """With its defaults filled in."""
    reading_notes: list[str] = Field(default_factory=list)
    """The dataset's `notes`, which a report needs when the dataset is gone."""
    names: dict[str, str] = Field(default_factory=dict)
    """By id, what the datasets and plans that it used and made were called when it succeeded."""
    result: dict[str, Any] | None
