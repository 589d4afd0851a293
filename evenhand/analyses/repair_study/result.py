from evenhand.analyses.repair.spec import Supports
from evenhand.analyses.result import Estimate, Result
from evenhand.model import Model


class Change(Model):
    """Means over the repetitions."""

    before: Estimate
    after: Estimate
    difference: Estimate
    """After minus before, paired by repetition."""


class FeatureChange(Model):
    column: str
    kld: Change
    distance: Change
    damage: Estimate


class SetEvidence(Model):
    recoverability: Change
    features: list[FeatureChange]


class Setting(Model):
    research_size: int
    """In rows."""
    supports: Supports | None
    """Null for the method `quantile`."""


class RepairCell(Setting):
    research: SetEvidence
    """On the rows that the plan was fitted to, which flatters it."""
    archive: SetEvidence
    """On the other rows."""
    helps: bool
    """Whether the archive's recoverability falls by more than the repetitions' noise."""


class RepairTiming(Setting):
    """Medians of processor time."""

    fit_seconds: float
    transform_seconds: float
    """For a million rows."""


class RepairStudyResult(Result):
    repetitions: int
    """How many are summarised: in a preview, those that have finished."""
    cells: list[RepairCell]
    best: list[Setting]
    """For each research size, the supports that leave the archive least recoverable."""
    smallest_helpful_size: int | None
    """The least size at which some repair helps, as one does at each larger size."""
    reason: str | None = None
    """Why `smallest_helpful_size` is null."""
    timings: list[RepairTiming]
    runs: str | None
    """The id of a dataset with one row for each repetition and cell. Null in a preview."""
