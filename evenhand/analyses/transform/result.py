from evenhand.analyses.repair.result import Evidence
from evenhand.analyses.result import Result
from evenhand.model import Model
from evenhand.tables import Group


class Shift(Model):
    """Gaps between the share of research rows and of batch rows in some range of values."""

    detected: bool
    distance: float | None = None
    """The largest gap over all rows."""
    at_least: float | None = None
    """The largest gap, over all rows or in one cell, that chance cannot explain."""
    reason: str | None = None


class FeatureShift(Shift):
    column: str
    group: Group | None = None
    """With `stratum`, the cell of `at_least`. Null if that is the gap over all rows."""
    stratum: Group | None = None


class Drift(Model):
    """Whether the batch still looks like the research set."""

    detected: bool
    tolerance: float
    """Drift is detected where `at_least`, or `unknown`, is above this."""
    features: list[FeatureShift]
    mix: Shift
    """The shares of the groups and strata."""
    unknown: float
    """The share of rows with a group, stratum or category that the plan has not seen."""


class TransformResult(Result):
    dataset: str
    """The id of the new dataset: the same rows in the same order."""
    plan_type: str
    columns: list[str]
    """The columns that were replaced or added."""
    rows_kept: int
    """Rows passed through unchanged, as `on_unknown: "keep"` allows."""
    out_of_range: int
    """Values beyond the range that the plan was fitted on."""
    evidence: Evidence | None = None
    """For a repair plan, measured on a sample of the rows that it repaired."""
    drift: Drift | None = None
