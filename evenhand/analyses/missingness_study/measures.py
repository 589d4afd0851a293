"""Every run's metrics, as arrays over repetitions, conditions and groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from evenhand.analyses.missingness_study.result import Evaluation
from evenhand.analyses.missingness_study.spec import MissingnessStudySpec
from evenhand.analyses.missingness_study.units import Trial, evaluations, fits, scenarios
from evenhand.methods.arrays import Floats
from evenhand.methods.metrics.counts import RATE_OF_GAP, divide, group_metrics
from evenhand.tables import Groups

OVERALL = ("accuracy", "mcc", "cost")


class Condition(NamedTuple):
    """A cell but for its group. The baseline is scenario 0."""

    scenario: int
    fit: int
    """A position in `fits(spec)`."""
    test_set: Evaluation


@dataclass(frozen=True)
class Measures:
    spec: MissingnessStudySpec
    groups: Groups
    trials: list[list[Trial]]
    """(repetitions, scenarios)"""

    @cached_property
    def conditions(self) -> list[Condition]:
        return [
            Condition(position, fit, test_set)
            for position, scenario in enumerate(scenarios(self.spec))
            for fit in range(len(fits(self.spec)))
            for test_set in evaluations(scenario)
        ]

    @cached_property
    def names(self) -> list[dict[str, Any]]:
        """The fields that name each condition in a result."""
        named = [dict(scenario) for scenario in scenarios(self.spec)]
        fitted = [
            {"mitigation": mitigation, "model": model} for mitigation, model in fits(self.spec)
        ]
        return [
            {**named[scenario], **fitted[fit], "test_set": test_set}
            for scenario, fit, test_set in self.conditions
        ]

    @cached_property
    def others(self) -> list[int]:
        """The groups that are compared with the reference."""
        reference = self.groups.reference
        return [group for group in range(len(self.groups.labels)) if group != reference]

    @cached_property
    def counts(self) -> Floats:
        """Confusion counts (repetitions, conditions, groups, 4), NaN where there is no model."""
        counts = np.full(
            (len(self.trials), len(self.conditions), len(self.groups.labels), 4), np.nan
        )
        for repetition, trials in enumerate(self.trials):
            for place, (scenario, fit, test_set) in enumerate(self.conditions):
                if found := trials[scenario].runs[fit].counts.get(test_set):
                    counts[repetition, place] = found
        return counts

    @cached_property
    def metrics(self) -> dict[str, Floats]:
        """Each (repetitions, conditions, others), NaN where undefined."""
        everyone = self.counts.sum(axis=2, keepdims=True)
        overall = group_metrics(everyone) | {"cost": self.spec.goal.cost(everyone)}
        metrics = {name: overall[name].repeat(len(self.others), axis=2) for name in OVERALL}
        rates, reference = group_metrics(self.counts), [self.groups.reference]
        for gap, rate in RATE_OF_GAP.items():
            metrics[f"{gap}_difference"] = (
                rates[rate][..., self.others] - rates[rate][..., reference]
            )
        selected = rates["selection_rate"]
        metrics["demographic_parity_ratio"] = divide(
            selected[..., self.others], selected[..., reference]
        )
        return metrics

    def baselines(self, metric: str) -> Floats:
        """In the shape of `metrics`, the value that each run is paired with."""
        places = {condition: place for place, condition in enumerate(self.conditions)}
        paired = [
            places[Condition(0, fit, test_set if self.spec.observed else "complete")]
            for _, fit, test_set in self.conditions
        ]
        return self.metrics[metric][:, paired]

    def of_trials(self, field: str) -> Floats:
        """(repetitions, scenarios, groups): a trial's figure for each group, NaN if it has none."""
        absent = [None] * len(self.groups.labels)
        figures = [[getattr(trial, field) or absent for trial in row] for row in self.trials]
        return np.array(figures, np.float64)
