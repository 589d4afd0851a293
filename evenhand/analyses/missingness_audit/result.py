from typing import Literal

from pydantic import Field

from evenhand.analyses.result import Estimate, Result
from evenhand.model import Model
from evenhand.tables import Group


class GroupRate(Model):
    group: Group
    count: int
    """The group's rows."""
    rate: Estimate
    difference: Estimate | None
    """The rate minus the reference's. Null for the reference itself."""


class GroupMissing(GroupRate):
    missing: int
    p_value: float | None
    """Against the reference, by Fisher's exact test or, for large counts, the z test."""
    p_adjusted: float | None
    """By Holm's method, over every group and column tested."""
    significant: bool


class Missing(Model):
    missing: int
    """Rows."""
    rate: float
    groups: list[GroupMissing]


class ColumnMissing(Missing):
    column: str


class HolePattern(Model):
    columns: list[str]
    """What these rows lack. Empty for the complete rows."""
    count: int
    share: float
    group_counts: list[int]
    """In the order of the groups."""


class LittleResult(Model):
    """Little's test. A small p-value says that the holes are not completely at random."""

    statistic: float | None = None
    degrees_of_freedom: int | None = None
    p_value: float | None = None
    rejected: bool | None = None
    rows: int | None = None
    """The rows that were tested: a random sample of a large table."""
    columns: list[str] = Field(default_factory=list)
    """Those whose means were compared."""
    ranked: list[str] = Field(default_factory=list)
    """Those of them with tails so heavy that their ranks were compared."""
    reason: str | None = None


class OutcomeRates(Model):
    """Each group's rate of the favorable outcome."""

    subset: Literal["all", "complete", "incomplete"]
    count: int
    groups: list[GroupRate]


class GroupShare(Model):
    """What listwise deletion does to a group's share of the rows."""

    group: Group
    count: int
    complete: int
    before: float
    after: float | None
    reason: str | None = None


class MissingnessAuditResult(Result):
    reference: Group
    incomplete: Missing
    """Rows with a hole in any feature."""
    columns: list[ColumnMissing]
    """The features that have holes."""
    complete_columns: list[str]
    patterns: list[HolePattern]
    """The commonest, 30 at most."""
    pattern_count: int
    little: LittleResult
    outcome: list[OutcomeRates]
    """Empty if the spec has no outcome."""
    shares: list[GroupShare]
