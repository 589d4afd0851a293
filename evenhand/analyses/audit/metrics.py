"""Each group's metrics, set against the reference's, and the gaps between all groups."""

from typing import NamedTuple

import numpy as np

from evenhand.analyses.audit.estimates import NO_ROWS, estimate, estimates, exactly
from evenhand.analyses.audit.result import Metric
from evenhand.analyses.audit.sample import Sample, Tallies, narrowed
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.result import Estimate
from evenhand.methods.metrics import scores
from evenhand.methods.metrics.correlation import mcc_interval
from evenhand.methods.metrics.counts import COMBINED_GAPS, RATE_OF_GAP, RATES
from evenhand.methods.metrics.gap_intervals import error_gaps, selection_gaps
from evenhand.methods.metrics.intervals import (
    Interval,
    Proportion,
    critical_value,
    difference,
    rate_ratio,
    ratio,
    wilson,
)
from evenhand.tables import MISSING, Group, Groups

WHY_UNDEFINED = {
    "tpr": "No row has a favorable outcome.",
    "fnr": "No row has a favorable outcome.",
    "fpr": "No row has an unfavorable outcome.",
    "tnr": "No row has an unfavorable outcome.",
    "ppv": "No row has a favorable prediction.",
    "npv": "No row has an unfavorable prediction.",
    "mcc": "The outcome or the prediction is the same in every row.",
    "auc": "It needs scores for both a favorable and an unfavorable outcome.",
    "mean_score": "The scores are too few, or too alike, to show their spread.",
    "smd": "The scores are too few, or too alike, to show their spread.",
}
TOO_FEW_GROUPS = "Fewer than two groups have the rates that this gap compares."


class Comparison(NamedTuple):
    """One metric in every group (groups,)."""

    own: Interval
    difference: Interval
    ratio: Interval

    @classmethod
    def of_rate(cls, sample: Proportion, reference: int, confidence: float) -> "Comparison":
        z = critical_value(confidence)
        own = wilson(sample, z)
        return cls(
            own, difference(own, own.at(reference)), rate_ratio(sample, sample.at(reference), z)
        )

    @classmethod
    def of_limits(cls, own: Interval, reference: int) -> "Comparison":
        return cls(own, difference(own, own.at(reference)), ratio(own, own.at(reference)))

    def metrics(self, name: str, reference: int) -> list[Metric]:
        why = WHY_UNDEFINED.get(name, NO_ROWS)
        base = self.own.value[reference]
        why_not_compared = f"It is undefined for the reference. {why}" if np.isnan(base) else why
        differences = estimates(self.difference, why_not_compared)
        ratios = estimates(self.ratio, why_not_compared)
        for group in np.flatnonzero(~np.isnan(self.difference.value)):
            if ratios[group].value is None:
                ratios[group].reason = (
                    "The reference's value is 0, and nothing can be divided by 0."
                    if base == 0
                    else "A ratio means nothing where a value is negative."
                )
            elif ratios[group].low is not None and ratios[group].high is None:
                ratios[group].reason = "The reference's interval reaches 0, so this has no end."
        if differences[reference].value is not None:
            differences[reference] = exactly(0)
        if ratios[reference].value is not None:
            ratios[reference] = exactly(1)
        return [
            Metric(**vars(own), difference=minus, ratio=over)
            for own, minus, over in zip(estimates(self.own, why), differences, ratios, strict=True)
        ]


def rate_names(spec: AuditSpec) -> list[str]:
    """The rates that the spec's columns define."""
    names = ["selection_rate"] if spec.prediction else []
    if spec.outcome:
        names = list(RATES) if spec.prediction else ["selection_rate", "base_rate"]
    return [*names, "scoring_rate"] if spec.score else names


def overall_metrics(spec: AuditSpec, tallies: Tallies) -> dict[str, Estimate]:
    """From the counts (4,) of all rows."""
    z = critical_value(spec.confidence)
    found = {name: wilson(tallies.proportion(name), z) for name in rate_names(spec)}
    if spec.outcome and spec.prediction:
        found["mcc"] = mcc_interval(tallies.outcomes.weights, tallies.outcomes.squares, z)
    return {name: estimate(found[name], WHY_UNDEFINED.get(name, NO_ROWS)) for name in found}


def metrics_by_group(
    spec: AuditSpec, sample: Sample, groups: Groups, tallies: Tallies
) -> list[dict[str, Metric]]:
    """From the groups' counts (groups, 4)."""
    reference = groups.reference
    found = {
        name: Comparison.of_rate(tallies.proportion(name), reference, spec.confidence)
        for name in rate_names(spec)
    }
    if spec.outcome and spec.prediction:
        counts = tallies.outcomes
        mcc = mcc_interval(counts.weights, counts.squares, critical_value(spec.confidence))
        found["mcc"] = Comparison.of_limits(mcc, reference)
    found |= _score_comparisons(spec, sample, groups)
    metrics = {name: comparison.metrics(name, reference) for name, comparison in found.items()}
    for smd in metrics.get("smd", []):
        smd.ratio.reason = "This metric is already a difference from the reference."
    return [dict(zip(metrics, row, strict=True)) for row in zip(*metrics.values(), strict=True)]


def _score_comparisons(spec: AuditSpec, sample: Sample, groups: Groups) -> dict[str, Comparison]:
    if spec.score is None or sample.score is None:
        return {}
    # Unknown rows are measured as a first group and then dropped, which saves copying the rest.
    slots, known = len(groups.labels) + 1, np.s_[1:]
    codes, score, weight, outcome = narrowed(
        ~np.isnan(sample.score), groups.codes + 1, sample.score, sample.weight, sample.outcome
    )
    reference, confidence = groups.reference, spec.confidence

    moments = scores.Moments(
        *(m[known] for m in scores.moments(codes, score, groups=slots, weight=weight))
    )
    smd = scores.standardised_difference(moments, reference, confidence)
    smd.low[reference] = smd.high[reference] = smd.value[reference]
    mean = Comparison.of_limits(scores.mean_interval(moments, confidence), reference)
    found = {
        "mean_score": mean._replace(
            difference=scores.mean_difference(moments, reference, confidence)
        ),
        "smd": Comparison(smd, smd, smd.where(False)),
    }
    if outcome is not None:
        codes, score, weight, outcome = narrowed(outcome != MISSING, codes, score, weight, outcome)
        # The event that a high score stands for.
        event = outcome == (spec.score.favorable == "high")
        auc = scores.auc(codes, score, event, groups=slots, weight=weight, confidence=confidence)
        found["auc"] = Comparison.of_limits(auc.at(known), reference)
        if spec.score.probability:
            error = scores.calibration_error(
                codes,
                score,
                event,
                groups=slots,
                bins=spec.calibration_bins,
                weight=weight,
                confidence=confidence,
            )
            found["calibration_error"] = Comparison.of_limits(error.at(known), reference)
    return found


def gap_estimates(spec: AuditSpec, tallies: Tallies) -> dict[str, Estimate]:
    found = selection_gaps(tallies.decisions.proportion(), spec.confidence)
    if spec.outcome and spec.prediction:
        counts = tallies.outcomes
        found |= error_gaps(counts.weights, counts.squares, spec.confidence)
    gaps = {name: estimate(interval, TOO_FEW_GROUPS) for name, interval in found.items()}
    if gaps["disparate_impact"].value is None and gaps["demographic_parity"].value is not None:
        gaps["disparate_impact"].reason = "Nobody is selected in any group."
    return gaps


def left_out(gaps: list[str], tallies: Tallies, labels: list[Group]) -> dict[str, list[Group]]:
    """For each of the gaps that lacks some groups, those groups."""
    lacking = {gap: tallies.proportion(rate).total == 0 for gap, rate in RATE_OF_GAP.items()}
    lacking["disparate_impact"] = lacking["demographic_parity"]
    for gap, (_, first, second) in COMBINED_GAPS.items():
        lacking[gap] = lacking[first] | lacking[second]
    return {
        gap: [labels[group] for group in np.flatnonzero(lacking[gap])]
        for gap in gaps
        if lacking[gap].any()
    }
