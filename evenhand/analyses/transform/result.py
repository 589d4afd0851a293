"""The result of a batch that goes through a stored plan."""

from pydantic import Field

from evenhand.analyses.repair.result import Evidence
from evenhand.analyses.result import Result
from evenhand.model import Model
from evenhand.plans.drift import Drift
from evenhand.tables import Group

BLANK, UNSEEN = "blank", "unseen"


class Decisions(Model):
    group: Group
    """Empty for all rows, where the batch does not have the groups."""
    count: int
    """Rows with a decision."""
    favorable: int
    rate: float | None
    undecided: int


class KeptRows(Model):
    column: str
    value: str | None
    reason: str
    """`blank`, `unseen`, or the plan's own words."""
    count: int


class TransformResult(Result):
    dataset: str
    """The id of the new dataset: the same rows in the same order."""
    plan_type: str
    seed: int | None = None
    """Of the draws: the spec's or, with an `id_column`, the plan's own."""
    columns: list[str]
    """The columns that were replaced or added."""
    changed: dict[str, int] | None = None
    """For each of `columns`, the cells that were changed, filled or added."""
    decisions: list[Decisions] | None = None
    """For a plan that makes any."""
    rows_kept: int
    """Rows that the plan could not handle, and passed through."""
    kept: list[KeptRows] = Field(default_factory=list)
    """Why: the 100 commonest causes. A row is counted under each that it has."""
    out_of_range: int
    """Values beyond the range that the plan was fitted on."""
    unknown_group: int = 0
    """Rows decided with no known group, which the plan's rule therefore does not cover."""
    evidence: Evidence | None = None
    """For a repair plan, measured on a sample of the rows that it repaired."""
    drift: Drift | None = None
    """Null only in version 1, for a plan other than a repair."""
    is_own_data: bool = False
    """Whether these are the rows that the plan was fitted to, as far as its counts can tell."""
