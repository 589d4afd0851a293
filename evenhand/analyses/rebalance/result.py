"""What rebalancing did to each group."""

from typing import Literal

from evenhand.analyses.result import Result
from evenhand.model import Model
from evenhand.tables import Group


class Weights(Model):
    favorable: float
    unfavorable: float


class RebalancedGroup(Model):
    group: Group
    count: int
    rate_before: float
    """The share of favorable outcomes."""
    rate_after: float
    """The same in the new dataset; weighted, for `reweigh`."""
    weights: Weights | None
    """The weight of a row with each outcome. Null for `massage`."""
    promoted: int
    """Labels changed to favorable."""
    demoted: int
    """Labels changed to unfavorable."""


class RebalanceResult(Result):
    dataset: str
    """The id of the new dataset."""
    method: Literal["reweigh", "massage"]
    reference: Group
    groups: list[RebalancedGroup]
    gap_before: float
    """The largest group's rate minus the smallest's."""
    gap_after: float
    changed: int
    """How many labels were changed."""
    effective_rows: float
    """How many unweighted rows would carry as much evidence (Kish)."""
