"""Each cell's summary, and the shifts that Monte Carlo error does not explain."""

import numpy as np

from evenhand.analyses.missingness_study.measures import OVERALL, Measures
from evenhand.analyses.missingness_study.result import Cell, Shift
from evenhand.analyses.result import finite
from evenhand.analyses.study import (
    NO_PAIR,
    NO_SPREAD,
    Place,
    Spread,
    Summary,
    effect_of,
    spread,
    summarise,
)
from evenhand.methods.arrays import Floats
from evenhand.methods.metrics.counts import group_metrics
from evenhand.methods.metrics.significance import holm

WHY_UNDEFINED = {
    "mcc": "all test rows had the same outcome or the same decision",
    "equal_opportunity_difference": "a group had no test row with the favorable outcome",
    "predictive_equality_difference": "a group had no test row with the unfavorable outcome",
    "predictive_parity_difference": "a group got no favorable decision",
    "npv_parity_difference": "a group got no unfavorable decision",
    "demographic_parity_ratio": "the reference got no favorable decision or a group was absent",
}


def summarise_cells(measures: Measures) -> list[Cell]:
    summaries = {metric: _summaries(measures, metric) for metric in measures.metrics}
    rates = group_metrics(measures.counts.sum(axis=2))["selection_rate"]
    selected = spread(rates, measures.spec.confidence).mean
    return [
        Cell(
            **names,
            group=measures.groups.labels[group],
            metrics={metric: found[condition, other] for metric, found in summaries.items()},
            selection_rate=finite(selected[condition]),
        )
        for condition, names in enumerate(measures.names)
        for other, group in enumerate(measures.others)
    ]


def _summaries(measures: Measures, metric: str) -> dict[Place, Summary]:
    repetitions = len(measures.trials)
    # Accuracy is defined whenever there is a model.
    fitted = (~np.isnan(measures.metrics["accuracy"])).sum(axis=0)

    def why_undefined(at: Place, defined: int) -> str:
        causes = []
        if fitted[at] < repetitions:
            causes.append(f"in {repetitions - fitted[at]} there was no model (see `undefined`)")
        if defined < fitted[at]:
            why = WHY_UNDEFINED.get(metric, "a group had no test row")
            causes.append(f"in {fitted[at] - defined} {why}")
        return f"Defined in {defined} of {repetitions} repetitions: {', and '.join(causes)}."

    return summarise(
        measures.metrics[metric],
        measures.baselines(metric),
        measures.spec.confidence,
        is_baseline=lambda at: measures.conditions[at[0]].scenario == 0,
        why_undefined=why_undefined,
    )


def clear_shifts(measures: Measures) -> tuple[list[Shift], int]:
    """The shifts that stand under Holm's correction, clearest first, and how many were tested."""
    metrics, confidence = list(measures.metrics), measures.spec.confidence
    shifts, baselines, harms = zip(*(_paired(measures, name) for name in metrics), strict=True)
    p_values = np.array([_p_values(shift) for shift in shifts])
    # A metric of all test rows is repeated in every group's cell, but is one test.
    p_values[[metric in OVERALL for metric in metrics], :, 1:] = np.nan
    tested = ~np.isnan(p_values)
    places, adjusted = np.argwhere(tested).tolist(), holm(p_values[tested])

    names, found = measures.names, []
    for test in np.argsort(p_values[tested], kind="stable"):
        if adjusted[test] > 1 - confidence:
            break
        metric, condition, other = places[test]
        at, group = (condition, other), measures.groups.labels[measures.others[other]]
        harm = harms[metric].estimate(at, undefined=NO_PAIR)
        found.append(
            Shift(
                **names[condition],
                group=None if metrics[metric] in OVERALL else group,
                metric=metrics[metric],
                baseline=baselines[metric].mean[at],
                shift=shifts[metric].estimate(at, undefined=NO_PAIR),
                p_adjusted=adjusted[test],
                effect=effect_of(harm, repetitions=int(harms[metric].count[at])),
            )
        )
    return found, len(places)


def _paired(measures: Measures, metric: str) -> tuple[Spread, Spread, Spread]:
    """The shift, the baseline in the same repetitions, and a figure that is positive for harm.

    A mean gap that goes from b to a widens if a^2 - b^2 = (a - b)(a + b) > 0. The shift's own test
    settles the sign of a - b, which leaves that of a + b, or for a ratio that of a b - 1.
    """
    after, confidence = measures.metrics[metric], measures.spec.confidence
    before = np.where(np.isnan(after), np.nan, measures.baselines(metric))
    shift = spread(after - before, confidence)
    if metric in OVERALL:
        harm = after - before if metric == "cost" else before - after
    else:
        side = after * before - 1 if metric.endswith("ratio") else after + before
        harm = np.sign(shift.mean) * side
    return shift, spread(before, confidence), spread(harm, confidence)


def _p_values(shift: Spread) -> Floats:
    """Student's, or the sign test's for a change that is the same in every repetition."""
    is_steady = np.isnan(shift.p_value) & (shift.count > 1) & (np.abs(shift.mean) > NO_SPREAD)
    return np.where(is_steady, 2 ** (1 - shift.count), shift.p_value)
