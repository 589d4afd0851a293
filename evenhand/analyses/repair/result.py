"""The result of a repair."""

from typing import Literal

from pydantic import Field

from evenhand.analyses.result import Result
from evenhand.model import Model
from evenhand.tables import Group


class Dependence(Model):
    """How far a feature differs between groups: the largest pair's figure, averaged over strata."""

    kld: float | None = None
    """The symmetric Kullback-Leibler divergence. Two unit Gaussians one apart have 0.5."""
    kld_floor: float | None = None
    """What `kld` reads when the groups are shuffled."""
    distance: float | None = None
    """Kolmogorov-Smirnov for numbers, total variation for categories."""
    distance_floor: float | None = None
    reason: str | None = None


class GroupDistribution(Model):
    group: Group
    rows: int
    before: list[float]
    """The share of the group in each bin, with its strata weighted as in all the rows."""
    after: list[float]


class Distribution(Model):
    """A feature in each of the largest groups. Either `edges` or `categories` names the bins."""

    edges: list[float] | None = None
    """One more than the bins. The first and last bin also hold whatever lies beyond them."""
    dates: bool = False
    """Whether the edges are days since 1970."""
    categories: list[str] | None = None
    groups: list[GroupDistribution]


class FeatureEvidence(Model):
    column: str
    type: Literal["number", "category"]
    before: Dependence
    after: Dependence
    damage: float | None
    """The root mean square move in standard deviations, or the share of categories changed."""
    reason: str | None = None
    """Why `damage` is null."""
    distribution: Distribution


class ExposedCell(Model):
    group: Group
    stratum: Group
    after: float
    """The AUC of telling this group from the others of its stratum."""
    before: float | None = None
    worse: bool = False
    """Whether the repair raised it beyond chance."""


class Recoverability(Model):
    """The held-out AUC of boosted trees that tell the group from the features. 0.5 is perfect."""

    before: float | None = None
    after: float | None = None
    margin: float | None = None
    """How far from the truth chance alone can put either figure, at the spec's `confidence`."""
    linear: float | None = None
    """The least AUC that a weighted sum of the repaired features has, at the spec's `confidence`.
    It finds many small differences that the trees miss. Null with too few rows."""
    exposed: list[ExposedCell] = Field(default_factory=list)
    """What a mean can hide: cells that are `worse`, or above 0.6 and beyond chance above 0.5."""
    unmeasured: float = 0
    """The share of rows in cells too thin to measure, of which these figures say nothing."""
    unmeasured_groups: list[Group] = Field(default_factory=list)
    """The groups that no stratum could measure."""
    reason: str | None = None


class Implausible(Model):
    """The share of rows that break a limit of the research set, such as a divorced husband."""

    before: float
    after: float


class ModelFigures(Model):
    accuracy: float
    auc: float
    disparate_impact: float | None
    """The lowest selection rate over the highest, among groups of 30 rows, whatever their strata.
    Null with under two such groups, or if nobody is selected."""


class ModelEvidence(Model):
    """Boosted trees that predict the `outcome`, trained and used without and with the repair."""

    before: ModelFigures
    after: ModelFigures
    redrawn: float
    """The share of its decisions that change when the same rows are repaired with another seed."""


class Evidence(Model):
    rows: int
    """How many rows it was measured on."""
    given: list[str] = Field(default_factory=list)
    """The columns within whose strata it was measured."""
    features: list[FeatureEvidence]
    recoverability: Recoverability
    implausible: Implausible | None = None
    """Null with no rows to measure, and for a plan of format 1."""
    model: ModelEvidence | None = None
    """Only in a fit with `outcome`, whose held-out rows have both outcomes."""


class TradeOff(Model):
    """What the held-out rows would show at another `strength`."""

    strength: float
    recoverability: float
    damage: float
    """The mean over the features."""


class FeatureSettings(Model):
    column: str
    smoothing: float
    supports: int | None
    share: float = 1
    """The share of the rows that its map is applied to. It falls to 0 as the evidence weakens."""


class Cell(Model):
    group: Group
    stratum: Group
    rows: int
    borrowed: bool
    """Whether the cell was too thin, to learn from its own rows alone."""


class RepairResult(Result):
    plan: str
    """The id of the stored plan."""
    holds_rows: bool = False
    """Whether the plan holds exact values of research rows. Not recorded in version 1."""
    evidence: Evidence
    """Measured on a third of the rows, repaired by a plan that was fitted to the others."""
    trade_off: list[TradeOff]
    settings: list[FeatureSettings]
    """What each feature was repaired with, in the order of repair."""
    cells: list[Cell]
