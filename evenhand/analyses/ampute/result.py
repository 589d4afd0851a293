"""The result of holes that are made on purpose."""

from evenhand.analyses.result import Result
from evenhand.model import Model
from evenhand.tables import Group


class Achieved(Model):
    count: int
    """Rows."""
    missing: int
    """Those of them that got a hole."""
    rate: float


class ValueRate(Achieved):
    value: str
    """A category, or a range of numbers."""


class ColumnRate(Achieved):
    column: str


class HoledColumn(ColumnRate):
    values: list[ValueRate]
    """The rate by the value that was there: the commonest categories, or ranges of equal size."""


class GroupRate(Achieved):
    group: Group
    columns: list[ColumnRate]


class PatternRate(Achieved):
    columns: list[str]


class AmputeResult(Result):
    dataset: str
    """The id of the new dataset: the rows that were used, with holes."""
    rate: float
    """The share of rows that got a hole."""
    reference: Group
    groups: list[GroupRate]
    columns: list[HoledColumn]
    patterns: list[PatternRate]
