"""What a post-processor study found."""

from pydantic import Field

from evenhand.analyses.postprocess.result import Baseline
from evenhand.analyses.postprocess_study.spec import TrainSize
from evenhand.analyses.result import Result
from evenhand.analyses.study import GroupRates, Summary
from evenhand.methods.minimax.solver_names import Solver
from evenhand.methods.mitigation.cutoffs import Rule
from evenhand.model import Model
from evenhand.plans.postprocess import Method


class Setting(Model):
    train_size: TrainSize
    """As the spec gives it."""
    train_rows: int
    test_rows: int
    method: Method | None
    """Null for the baseline."""
    solver: Solver | None
    """The solver that ran, if any did."""


class PostprocessCell(Setting):
    metrics: dict[str, Summary]
    """On the test rows: `demographic_parity` (IND), `separation` (SP), `sufficiency` (SF),
    `inaccuracy` (INA), `equal_opportunity`, `equalized_odds`, `auc` and `selection_rate`."""
    failures: dict[str, int]
    """Repetitions that gave no sound fit, by reason. They are in no summary."""
    groups: list[GroupRates] = Field(default_factory=list)


class PostprocessTiming(Setting):
    """Medians of processor time over the repetitions that gave a fit."""

    fit_seconds: float
    transform_seconds: float


class PostprocessStudyResult(Result):
    rule: Rule
    baseline: Baseline
    base_rate: float | None = None
    """The share of rows with the favorable outcome. Null in version 1."""
    repetitions: int
    """How many are summarised: in a preview, those that have finished."""
    cells: list[PostprocessCell]
    timings: list[PostprocessTiming]
    runs: str | None
    """The id of a dataset with one row for each repetition and cell. Null in a preview."""
