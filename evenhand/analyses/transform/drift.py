"""Compares a batch with the counts that a repair plan keeps of its research set."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.transform.result import Drift, FeatureShift, Shift
from evenhand.errors import listing
from evenhand.methods.evidence import drift
from evenhand.plans.repair import RepairPlan, Sample

Counts = NDArray[np.int64]


def measure_drift(plan: RepairPlan, sample: Sample, *, unknown: float, confidence: float) -> Drift:
    groups = plan.transport.groups
    alpha = (1 - confidence) / (len(plan.features) + 1)
    features = []
    for feature, (research, batch) in zip(plan.features, _counts(plan, sample), strict=True):
        found = drift.shift(research, batch, alpha=alpha)
        entry = FeatureShift(column=feature.column, **_figures(found))
        if found and found.cell is not None:
            entry.group = plan.groups.groups[found.cell % groups]
            entry.stratum = plan.strata.groups[found.cell // groups]
        features.append(entry)
    # Any feature's counts add up to the cells' rows.
    sizes = research.sum(axis=1)[None], batch.sum(axis=1)[None]
    mix = Shift(**_figures(drift.shift(*sizes, alpha=alpha)))
    return Drift(
        detected=unknown > drift.TOLERANCE or any(entry.detected for entry in [*features, mix]),
        tolerance=drift.TOLERANCE,
        features=features,
        mix=mix,
        unknown=unknown,
    )


def is_research_set(plan: RepairPlan, sample: Sample) -> bool:
    return all(np.array_equal(*pair) for pair in _counts(plan, sample))


def _counts(plan: RepairPlan, sample: Sample) -> Iterator[tuple[Counts, Counts]]:
    """For each feature, the research set's rows and the batch's, both (cells, bins)."""
    groups = plan.transport.groups
    count, cells = groups * plan.transport.strata, sample.cells(groups)
    for feature, values in zip(plan.features, sample.columns, strict=True):
        research = feature.reference.counts.reshape(count, -1).astype(np.int64)
        yield research, drift.bin_counts(values, feature.reference.edges, cells, count)


def drift_notes(found: Drift) -> list[str]:
    notes = []
    if drifted := [feature.column for feature in found.features if feature.detected]:
        notes.append(
            f"The batch has drifted from the research set in {listing(drifted)}, so the plan may "
            "no longer hide the group. Fit a new plan on recent rows."
        )
    if found.mix.detected:
        notes.append(
            "The shares of the groups and strata differ from the research set's. That alone does "
            "not weaken the repair, but a new plan might move the rows less."
        )
    return notes


def _figures(found: drift.Shift | None) -> dict[str, Any]:
    if found is None:
        return {"detected": False, "reason": "There are too few rows to compare."}
    return {"detected": found.detected, "distance": found.distance, "at_least": found.at_least}
