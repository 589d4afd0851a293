"""The combinations that no other beats in both the objective and the gap."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from evenhand.analyses.missingness_study.measures import Measures
from evenhand.analyses.missingness_study.result import CONSTANT_FILLS, FEW_TEST_ROWS, Combination
from evenhand.analyses.result import finite
from evenhand.analyses.study import (
    NO_PAIR,
    NO_SPREAD,
    RATES,
    SIGN_TEST_REPETITIONS,
    is_rare,
    mean_rates,
    spread,
)
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.metrics.counts import gaps, group_metrics

# A model that gives up a decision in more of the repetitions owes part of its mean gap to that.
MAX_LOPSIDED = 0.1


@dataclass(frozen=True)
class Figures:
    """What combinations are judged by. The arrays are (repetitions, conditions)."""

    measures: Measures
    judged: list[int]
    """The groups that the gaps are between."""
    has_enough_rows: bool
    overall: dict[str, Floats]
    gap: Floats
    other_gap: Floats

    @classmethod
    def of(cls, measures: Measures) -> Self:
        spec, sizes = measures.spec, measures.groups.counts
        large = np.flatnonzero(sizes * spec.test_share >= FEW_TEST_ROWS).tolist()
        judged = large if len(large) > 1 else list(range(len(sizes)))
        everyone = measures.counts.sum(axis=2)
        overall = group_metrics(everyone) | {"cost": spec.goal.cost(everyone)}
        overall["mcc"] = np.where(
            np.isnan(overall["accuracy"]), np.nan, np.nan_to_num(overall["mcc"])
        )
        found = gaps(group_metrics(measures.counts[:, :, judged]))
        return cls(
            measures, judged, len(large) > 1, overall, found[spec.rule], found[spec.other_rule]
        )

    @property
    def utility(self) -> Floats:
        """The objective, with the sign that makes higher better."""
        objective = self.measures.spec.objective
        return self.overall[objective] * (-1 if objective == "cost" else 1)

    @property
    def contenders(self) -> dict[int, dict[str, Any]]:
        """The conditions with holes, less those that a step of `fairness` only repeats."""
        least = min(self.measures.spec.fairness)
        return {
            place: names
            for place, names in enumerate(self.measures.names)
            if names["mechanism"]
            and (names["treatment"] not in CONSTANT_FILLS or names["fairness"] == least)
        }

    @property
    def sound(self) -> Flags:
        """(conditions,): always a model, and not one that is fair by deciding everyone alike."""
        selected, deserving = self.overall["selection_rate"], self.overall["base_rate"]
        lopsided = is_rare(selected, deserving) | is_rare(1 - selected, 1 - deserving)
        return np.asarray(~np.isnan(self.gap).any(axis=0) & (lopsided.mean(axis=0) <= MAX_LOPSIDED))

    def combination(self, places: Sequence[int]) -> Combination:
        """A condition, or the mean of several that differ only in their holes."""
        spec, names = self.measures.spec, self.measures.names[places[0]]
        if len(places) > 1:
            names = names | {"mechanism": None, "proportion": None}
        figures = {
            "accuracy": self.overall["accuracy"],
            "objective": self.overall[spec.objective],
            "gap": self.gap,
        }
        estimates = {
            name: spread(values[:, places].mean(axis=1), spec.confidence).estimate(
                (), undefined=NO_PAIR, least=0 if name == "gap" else -np.inf
            )
            for name, values in figures.items()
        }
        rates = group_metrics(np.concatenate(self.measures.counts[:, places][:, :, self.judged]))
        labels = [self.measures.groups.labels[group] for group in self.judged]
        return Combination(
            **names,
            **estimates,
            other_gap=finite(self.other_gap[:, places].mean()),
            selection_rate=self.overall["selection_rate"][:, places].mean(),
            groups=mean_rates(np.stack([rates[name] for name in RATES], axis=-1), labels),
        )


def best(figures: Figures) -> list[int]:
    """Conditions with holes. Each competes with those of the same holes and the same test rows."""
    rivals, sound, utility = defaultdict(list), figures.sound, figures.utility
    for place, names in figures.contenders.items():
        if sound[place]:
            rivals[names["mechanism"], names["proportion"], names["test_set"]].append(place)
    found = []
    for places in map(np.array, rivals.values()):
        gap = figures.gap[:, places]
        # Each rival is one more chance to be beaten by luck, hence Bonferroni's correction.
        risk = (1 - figures.measures.spec.confidence) / max(len(places) - 1, 1)
        kept = unbeaten(utility[:, places], gap, 1 - risk)
        found += places[kept][np.argsort(gap.mean(axis=0)[kept], kind="stable")].tolist()
    return found


def unbeaten(utility: Floats, gap: Floats, confidence: float) -> Flags:
    """For each column of (repetitions, k) arrays, whether no other is clearly better in both."""
    utilities, widths = utility.mean(axis=0), gap.mean(axis=0)
    kept = np.ones(len(utilities), np.bool_)
    for own in range(len(kept)):
        ahead = (utilities > utilities[own]) & (widths < widths[own])
        higher = clearly_positive(utility[:, ahead] - utility[:, [own]], confidence)
        kept[own] = not (higher & clearly_positive(gap[:, [own]] - gap[:, ahead], confidence)).any()
    return kept


def clearly_positive(changes: Floats, confidence: float, *, widen: float = 1) -> Flags:
    """Whether the mean of (repetitions, ...) has its interval, made so much wider, above 0."""
    found = spread(changes, confidence)
    steady = np.isnan(found.reach) & (found.count >= SIGN_TEST_REPETITIONS)
    return np.asarray(found.mean - np.where(steady, 0, found.reach * widen) > NO_SPREAD)
