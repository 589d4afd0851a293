"""The result of a study of repairs."""

from typing import Any

from evenhand.analyses.repair.conclusion import GUESSING
from evenhand.analyses.repair.spec import Supports
from evenhand.analyses.result import Estimate, Result
from evenhand.analyses.study import Effect, effect_of
from evenhand.model import Model

# Features that hide the group read on either side of 0.5, and a change down there means nothing.
CHANCE = GUESSING + 0.01


class Change(Model):
    """Means over the repetitions."""

    before: Estimate
    after: Estimate
    difference: Estimate
    """After minus before, paired by repetition."""


def recoverability_effect(change: Change, repetitions: int) -> Effect:
    if max(change.before.value or 0, change.after.value or 0) <= CHANCE:
        return "neither"
    return effect_of(change.difference, repetitions=repetitions)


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
    effect: Effect
    """Whether the archive's recoverability falls or rises by more than the repetitions' noise."""
    helps: bool
    """Whether `effect` is a gain."""
    splits_worse: int | None = None
    """In how many repetitions the archive's recoverability rose, and ended above chance."""
    splits_worse_for_some: int | None = None
    """In how many it rose beyond chance for some group in some stratum, whatever the mean did."""
    splits_unchanged: int | None = None
    """In how many the research rows showed no difference beyond chance, so nothing was repaired."""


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


def upgrade_result(fields: dict[str, Any]) -> None:
    """Version 1 said only whether a cell helps, but its intervals show harm too."""
    for cell in fields["cells"]:
        change = Change.model_validate(cell["archive"]["recoverability"])
        harms = recoverability_effect(change, fields["repetitions"]) == "harm"
        cell["effect"] = "gain" if cell["helps"] else "harm" if harms else "neither"
