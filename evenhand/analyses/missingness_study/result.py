"""What a missing-data study found."""

from typing import Any, Literal

from pydantic import Field

from evenhand.analyses.missingness_study.grids import ModelName
from evenhand.analyses.result import Estimate, Result
from evenhand.analyses.study import Effect, GroupRates, Summary
from evenhand.methods.missing import amputation
from evenhand.model import Model
from evenhand.tables import Group

Mechanism = Literal[amputation.Mechanism, "observed"]
# These two run from the plainest to the most involved.
Treatment = Literal["listwise", "mode", "mean", "indicator", "regression", "knn", "multiple"]
Mitigation = Literal["none", "reweigh", "massage", "alternatives", "thresholds", "repair"]
Obstacle = Literal[
    "leak",
    "few_repetitions",
    "few_rows",
    "no_useful_model",
    "nothing_to_compare",
    "too_costly",
    "no_clear_gain",
]
Evaluation = Literal["complete", "imputed"]

# These give every group the same fill, so they need no group and `fairness` moves nothing.
CONSTANT_FILLS = ("mode", "mean", "indicator")
# A group with fewer rows than this in a test set leads no finding while a larger one exists.
FEW_TEST_ROWS = 30
# Fewer say too little of their own spread to recommend anything.
MIN_REPETITIONS = 5


class Scenario(Model):
    """How a training set came about. All are null for a baseline that has no holes."""

    mechanism: Mechanism | None
    proportion: float | None
    """Null for `observed` holes."""
    treatment: Treatment | None
    fairness: float | None = None
    """Null where no training row is filled."""

    @property
    def is_baseline(self) -> bool:
        """Nobody knows what `observed` holes hide, so dropping their rows is their baseline."""
        return self.mechanism is None or (self.mechanism, self.treatment) == (
            "observed",
            "listwise",
        )


class Fit(Scenario):
    """How a model came about."""

    mitigation: Mitigation = "none"
    model: ModelName


class Cell(Fit):
    test_set: Evaluation
    group: Group
    metrics: dict[str, Summary]
    """`accuracy`, `mcc` and `cost` are of all test rows. The rest set the group against the
    reference: each `..._difference`, and `demographic_parity_ratio`."""
    selection_rate: float | None = None
    """The mean share of all test rows that got the favorable decision."""


class Shift(Fit):
    """A change from the baseline of the same mitigation that Monte Carlo error does not explain."""

    test_set: Evaluation
    group: Group | None
    """Null for a metric of all test rows."""
    metric: str
    baseline: float
    """The baseline's mean over the same repetitions."""
    shift: Estimate
    p_adjusted: float
    """By Holm's method, over all the study's `comparisons`."""
    effect: Effect | None = None
    """A gap's shift is `neither` if it is unclear that the gap ends wider or narrower, as when it
    changes sides. Null in a result of version 1."""


class GroupRows(Model):
    group: Group
    used: int
    left_out: int
    """Rows that lacked the outcome or a feature before any hole was made."""


class MissingRate(Model):
    mechanism: Mechanism
    proportion: float | None
    group: Group
    rate: Estimate
    """The share of the group's rows that got a hole."""


class ImputationError(Scenario):
    """How wrong a group's imputed values were, in training and test rows together."""

    group: Group
    msie: Estimate
    """The mean squared error: in standard deviations for a number, 0 or 1 for a category."""
    iapd: Estimate
    """`msie` minus the reference group's."""


class FairnessCost(Scenario):
    """What a step of `fairness` costs in imputation error, over all groups' fills."""

    msie: Estimate
    added: Estimate
    """`msie` minus that of the same fills before they were moved."""


class TreatedShares(Scenario):
    shares: list[float]


class Distribution(Model):
    """A holed column among the training rows, pooled over the repetitions that holed it."""

    column: str
    repetitions: int
    bins: list[str]
    """Categories, single numbers or ranges."""
    edges: list[float] | None
    """The ends of the ranges, if the bins are ranges."""
    dates: bool = False
    """Whether `edges` are dates, as days since 1970."""
    before: list[float]
    """Each bin's share of the rows before any hole was made."""
    after: list[TreatedShares]


class Undefined(Fit):
    """Runs that gave no model. They are in no summary."""

    reason: str
    repetitions: int


class Combination(Fit):
    """A treatment, fairness, mitigation and model, with its means over the repetitions."""

    test_set: Evaluation
    accuracy: Estimate
    objective: Estimate
    """The metric that the spec's `objective` names."""
    gap: Estimate
    """The `rule`'s gap between the highest group and the lowest, of those in `judged`."""
    other_gap: float | None
    """Under demographic parity the gap in true positive rates, and else that in selection rates."""
    selection_rate: float
    groups: list[GroupRates] = Field(default_factory=list)
    """Those in `judged`."""


class Recommendation(Model):
    """Its figures are means over all the study's mechanisms and proportions, which are null."""

    combination: Combination
    instead_of: Combination
    """The plainest treatment and mitigation in the study, with the same model."""
    gain: Literal["gap", "objective"]
    """What is clearly better."""
    as_good: list[Treatment]
    """The other treatments that did no worse, as far as the study can tell."""
    imputer: dict[str, Any] | None
    """The spec of `impute` that fills in this way, less `dataset`. Null if there is none."""


class MissingnessStudyResult(Result):
    repetitions: int
    """How many are summarised: in a preview, those that have finished."""
    reference: Group
    groups: list[GroupRows] = Field(default_factory=list)
    base_rate: float | None = None
    """The share of the used rows that have the favorable outcome."""
    leaks: list[str] = Field(default_factory=list)
    """The features from which the outcome can be read."""
    recommendation: Recommendation | None = None
    obstacle: Obstacle | None = None
    """Why there is no recommendation."""
    best: list[Combination] = Field(default_factory=list)
    """For each kind of holes and test set, the combinations that no other beats in both
    `objective` and `gap` beyond Monte Carlo error, the narrowest gap first."""
    judged: list[Group] = Field(default_factory=list)
    """The groups that `best` compares: those with enough test rows, if two have."""
    cells: list[Cell]
    shifts: list[Shift]
    """The clearest first. They hold for this dataset only."""
    comparisons: int
    """How many shifts were tested."""
    missing_rates: list[MissingRate]
    imputation_errors: list[ImputationError]
    fairness_costs: list[FairnessCost] = Field(default_factory=list)
    distributions: list[Distribution]
    undefined: list[Undefined]
    approximations: list[str]
    """Where a fast learner stood in for the exact one."""
    runs: str | None
    """The id of a dataset with one row for each repetition and cell. Null in a preview."""
