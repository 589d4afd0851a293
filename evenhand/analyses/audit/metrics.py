"""Each group's metrics, set against the reference's, and the gaps between all groups."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from evenhand.analyses.audit.estimates import NO_ROWS, estimate, estimates, fields_of
from evenhand.analyses.audit.findings import Metric
from evenhand.analyses.audit.sample import Counts, Tallies
from evenhand.analyses.audit.scored import ScoreFigures
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.result import Estimate, exactly
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.metrics import scores
from evenhand.methods.metrics.correlation import mcc_interval
from evenhand.methods.metrics.counts import COMBINED_GAPS, RATE_OF_GAP, RATES
from evenhand.methods.metrics.gap_intervals import error_gaps, selection_gaps
from evenhand.methods.metrics.intervals import (
    Interval,
    Proportion,
    critical_value,
    difference,
    odds_ratio,
    rate_ratio,
    ratio,
    wilson,
)
from evenhand.tables import Group, Groups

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
    "mean_error": "The errors are too few, or too alike, to show their spread.",
    "mae": "The errors are too few to show their spread, or all are 0.",
    "rmse": "The errors are too few to show their spread, or all are 0.",
    "smd": "The scores are too few, or too alike, to show their spread.",
}
TOO_FEW_GROUPS = "Fewer than two groups have the rates that this gap compares."
_METRICS = TypeAdapter(list[Metric])


class Comparison(NamedTuple):
    """One metric in every group (groups,)."""

    own: Interval
    difference: Interval
    ratio: Interval

    @classmethod
    def of_rates(cls, rates: list[Proportion], reference: int, z: Floats) -> list["Comparison"]:
        """All are computed at once, since the time goes on NumPy's calls and not on the groups."""
        sample = Proportion.stacked(rates)
        own, base = wilson(sample, z), np.s_[:, [reference]]
        parts = own, difference(own, own.at(base)), rate_ratio(sample, sample.at(base), z)
        return [cls(*(part.at(place) for part in parts)) for place in range(len(rates))]

    @classmethod
    def of_limits(cls, own: Interval, reference: int) -> "Comparison":
        return cls(own, difference(own, own.at(reference)), ratio(own, own.at(reference)))

    def metrics(self, name: str, reference: int, why: str = "") -> list[Metric]:
        why = why or WHY_UNDEFINED.get(name, NO_ROWS)
        base = self.own.value[reference]
        why_not_compared = f"It is undefined for the reference. {why}" if np.isnan(base) else why
        differences = fields_of(self.difference, why_not_compared)
        ratios = fields_of(self.ratio, why_not_compared)
        for minus, over in zip(differences, ratios, strict=True):
            if minus["value"] is not None and over["value"] is None:
                over["reason"] = (
                    "The reference's value is 0, and nothing can be divided by 0."
                    if base == 0
                    else "A ratio means nothing where a value is negative."
                )
            elif over["low"] is not None and over["high"] is None:
                over["reason"] = "The reference's interval reaches 0, so this has no end."
        for part, itself in ((differences, 0), (ratios, 1)):
            if part[reference]["value"] is not None:
                part[reference] = dict.fromkeys(("value", "low", "high"), itself)
        parts = zip(fields_of(self.own, why), differences, ratios, strict=True)
        return _METRICS.validate_python(
            [own | {"difference": minus, "ratio": over} for own, minus, over in parts]
        )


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
        found["mcc"] = _mcc(tallies.outcomes, z)
    return {name: estimate(found[name], WHY_UNDEFINED.get(name, NO_ROWS)) for name in found}


def _mcc(counts: Counts, z: Floats) -> Interval:
    squares = counts.squares
    if counts.effects is not None:
        squares = squares * counts.effects.max(axis=-1, keepdims=True)
    return mcc_interval(counts.weights, squares, z)


def lenders_ratios(rates: Proportion, reference: int, confidence: float) -> list[list[Estimate]]:
    """Each group's unfavorable rate, and then its odds, over the reference's."""
    z, refused = critical_value(confidence), rates.complement()
    found = [
        estimates(
            rate_ratio(refused, refused.at([reference]), z),
            "It needs rows of the group, and an unfavorable result in the reference.",
        ),
        estimates(
            odds_ratio(rates, rates.at([reference]), z),
            "It needs an unfavorable result in the group, and a favorable one in the reference.",
        ),
    ]
    for ratios in found:
        if ratios[reference].value is not None:
            ratios[reference] = exactly(1)
    return found


def metrics_by_group(
    spec: AuditSpec,
    groups: Groups,
    tallies: Tallies,
    scored: ScoreFigures | None,
) -> list[dict[str, Metric]]:
    """From the groups' counts (groups, 4)."""
    reference, names, z = groups.reference, rate_names(spec), critical_value(spec.confidence)
    rates = Comparison.of_rates([tallies.proportion(name) for name in names], reference, z)
    found = dict(zip(names, rates, strict=True))
    if spec.outcome and spec.prediction:
        found["mcc"] = Comparison.of_limits(_mcc(tallies.outcomes, z), reference)
    if scored:
        found |= _mean_comparisons(scored.moments, reference, spec.confidence)
        if scored.areas:
            auc = scores.auc_interval(*scored.areas, spec.confidence)
            found["auc"] = Comparison.of_limits(auc, reference)
        if scored.calibration:
            found["calibration_error"] = Comparison.of_limits(scored.calibration, reference)
    metrics = {name: comparison.metrics(name, reference) for name, comparison in found.items()}
    for smd in metrics.get("smd", []):
        smd.ratio.reason = "This metric is already a difference from the reference."
    return [dict(zip(metrics, row, strict=True)) for row in zip(*metrics.values(), strict=True)]


def _mean_comparisons(
    moments: scores.Moments, reference: int, confidence: float
) -> dict[str, Comparison]:
    smd = scores.standardised_difference(moments, reference, confidence)
    smd.low[reference] = smd.high[reference] = smd.value[reference]
    mean = Comparison.of_limits(scores.mean_interval(moments, confidence), reference)
    welch = scores.mean_difference(moments, moments.at(reference), confidence)
    return {
        "mean_score": mean._replace(difference=welch),
        "smd": Comparison(smd, smd, smd.where(False)),
    }


def gap_estimates(spec: AuditSpec, tallies: Tallies) -> dict[str, Estimate]:
    found = selection_gaps(tallies.decisions.proportion(), spec.gap_confidence)
    if spec.outcome and spec.prediction:
        counts = tallies.outcomes
        found |= error_gaps(counts.weights, counts.squares, spec.gap_confidence, counts.effects)
    gaps = {name: estimate(interval, TOO_FEW_GROUPS) for name, interval in found.items()}
    if gaps["disparate_impact"].value is None and gaps["demographic_parity"].value is not None:
        gaps["disparate_impact"].reason = "Nobody is selected in any group."
    return gaps


def left_out(gaps: list[str], tallies: Tallies, labels: list[Group]) -> dict[str, list[Group]]:
    """For each of the gaps that lacks some groups, those groups."""
    lacking = {gap: tallies.proportion(rate).total == 0 for gap, rate in RATE_OF_GAP.items()}
    return groups_lacking(gaps, lacking, labels)


def groups_lacking(
    gaps: Iterable[str], undefined: dict[str, Flags], labels: list[Group]
) -> dict[str, list[Group]]:
    """As `left_out`, from where (groups,) the rate behind each simple gap is `undefined`."""
    lacking = undefined | {"disparate_impact": undefined["demographic_parity"]}
    for gap, (_, first, second) in COMBINED_GAPS.items():
        if first in lacking:
            lacking[gap] = lacking[first] | lacking[second]
    return {
        gap: [labels[group] for group in np.flatnonzero(lacking[gap])]
        for gap in gaps
        if lacking[gap].any()
    }
