"""The result of an audit of missing values."""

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


class Pair(Model):
    """The two groups, the reference apart, whose rates differ most clearly."""

    higher: Group
    lower: Group
    p_adjusted: float
    """Allowing for every pair that could have been chosen, then by Holm's method."""
    significant: bool


class Missing(Model):
    missing: int
    """Rows, with those that are in no group."""
    rate: float
    groups: list[GroupMissing]
    pair: Pair | None = None
    """Null with under three groups."""


class ColumnMissing(Missing):
    """The `groups` of a sensitive column are those of the other sensitive columns, if any."""

    column: str
    role: Literal["feature", "outcome", "sensitive"] = "feature"


class Suspect(Model):
    """A value that may stand for a missing one, and was not counted as a hole."""

    column: str
    value: str
    count: int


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
    """From the chi-squared law, widened where patterns have few rows."""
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


class GapShift(Model):
    """What listwise deletion does to a group's gap in favorable outcomes from the reference."""

    group: Group
    change: Estimate
    """The gap in the complete rows minus that in all rows. The groups' intervals hold at once."""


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
    """Rows with a hole in any feature, in the outcome or in a sensitive column."""
    columns: list[ColumnMissing]
    """Those that have holes."""
    complete_columns: list[str]
    """The features that have none."""
    suspects: list[Suspect] = Field(default_factory=list)
    patterns: list[HolePattern]
    """The commonest, 30 at most."""
    pattern_count: int
    little: LittleResult
    outcome: list[OutcomeRates]
    """Empty if the spec has no outcome."""
    gap_shifts: list[GapShift] = Field(default_factory=list)
    shares: list[GroupShare]
