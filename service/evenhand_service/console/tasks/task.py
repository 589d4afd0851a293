"""A task, and the questions that it asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evenhand.analyses import KINDS
from evenhand.model import Model
from evenhand.monitors.spec import MonitorSpec
from evenhand.resources import Dataset
from evenhand_service.console.tasks.roles import Role

MONITOR = "monitor"
"""In place of a kind, for a task that creates a monitor."""


@dataclass(frozen=True)
class Question:
    key: str
    """The field of the spec that it fills."""
    label: str
    hint: str
    suggests: Sequence[Role] = ()
    or_else: Role | None = None
    """Suggested where no column has one of those roles."""
    most: int | None = None
    """Of the columns that are suggested."""
    required: bool = True
    unless: str | None = None
    """The key of a field that will do in its place."""
    only_if_found: bool = False
    """Whether it is asked only of a dataset that seems to have such a column."""
    captions: Mapping[str, str] = field(default_factory=dict)
    """The options that it offers, in plain words."""


class GroupUse(NamedTuple):
    """Whether a remedy needs each person's group when deciding."""

    is_needed: bool
    why: str


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    summary: str
    kind: str
    questions: Sequence[Question]
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The values that make it this task."""
    start: Mapping[str, Any] = field(default_factory=dict)
    """The answers that its form begins with."""
    group_use: GroupUse | None = None
    needs: Sequence[Role] = ()
    """Without a column for each of these, it is offered as nobody's next step."""

    def suits(self, dataset: Dataset) -> bool:
        return all(role.candidates(dataset.columns, dataset.rows) for role in self.needs)

    @property
    def model(self) -> type[Model]:
        return MonitorSpec if self.kind == MONITOR else KINDS[self.kind].spec
