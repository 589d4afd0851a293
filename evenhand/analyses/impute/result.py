"""The result of an imputer."""

from typing import Literal

from pydantic import Field

from evenhand.analyses.impute.spec import Method
from evenhand.analyses.result import Result
from evenhand.model import Model
from evenhand.tables import Group


class FilledColumn(Model):
    column: str
    categorical: bool
    dated: bool = False
    missing: int
    """Holes in all the rows, sampled or not."""
    value: float | str | None = None
    """With `auto`, `mode` and `mean`, what every hole is filled with."""
    statistic: Literal["mode", "median", "mean"] | None = None
    """What `value` is. Null in a version 1 result, and where there is no one value."""


class GroupCost(Model):
    group: Group
    error: float | None


class ColumnCost(Model):
    column: str
    error: float | None
    """Of a number the root mean squared error, in its own unit or in days; of a category the share
    that is wrong. It is estimated from observed values that were hidden."""
    distance: float | None
    """From 0 to 1: how far a group's fills lie from the others', in fills that the map did not
    learn from. Kolmogorov-Smirnov for a number and total variation for a category."""
    distance_floor: float | None
    """The same with the groups shuffled."""
    groups: list[GroupCost]


class FairnessStep(Model):
    fairness: float
    columns: list[ColumnCost]


class ImputeResult(Result):
    plan: str | None = None
    """The id of the stored plan. Null with `multiple`."""
    dataset: str | None = None
    """With `multiple`: the id of the completed copies."""
    method: Method
    holds_rows: bool
    """Whether the plan, and so any export of it, contains training rows."""
    columns: list[FilledColumn]
    flags: list[str] = Field(default_factory=list)
    """With `indicator`: the columns that the plan adds."""
    steps: list[FairnessStep] = Field(default_factory=list)
    """With `fairness` and a method that reads the group: at 0, 0.25, 0.5, 0.75, 1 and your own."""
