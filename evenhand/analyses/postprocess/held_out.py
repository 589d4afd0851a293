"""Decide rows with fits that have not seen them, and measure those decisions."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evenhand.analyses.postprocess.inputs import Inputs
from evenhand.analyses.postprocess.result import After, Before, GroupChange, GroupDecisions, HeldOut
from evenhand.analyses.result import Estimate
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.learners.logistic import fit_log_odds
from evenhand.methods.metrics.counts import RATES, tally
from evenhand.methods.metrics.gap_intervals import gap_intervals
from evenhand.methods.metrics.intervals import Interval, Proportion, critical_value, wilson
from evenhand.methods.metrics.scores import auc
from evenhand.methods.minimax.grouped_rows import GroupedRows
from evenhand.methods.minimax.postprocessor import Settings, fit_postprocessor
from evenhand.methods.minimax.scores import GroupScores
from evenhand.methods.mitigation.cutoffs import RULES, Rule
from evenhand.methods.splits import stratified_folds

_GAPS = {
    "demographic_parity": "Fewer than two groups have rows.",
    "equal_opportunity": "Fewer than two groups have favorable outcomes.",
    "equalized_odds": "Fewer than two groups have each outcome.",
    "separation": "Fewer than two groups have each outcome.",
    "sufficiency": "Fewer than two groups have each decision.",
}
_GROUP_RATES = {
    "selection_rate": "The group has no rows.",
    "accuracy": "The group has no rows.",
    "tpr": "The group has no favorable outcome.",
    "fpr": "The group has no unfavorable outcome.",
}


class _Confusion(NamedTuple):
    """(..., 4): the sums of the weights, and of their squares."""

    weights: Floats
    squares: Floats

    @classmethod
    def of(cls, rows: GroupedRows, decisions: Flags) -> Self:
        cells = rows.group, rows.favorable, decisions
        weights = tally(*cells, groups=rows.groups, weight=rows.weights)
        if rows.weights is None:
            return cls(weights, weights)
        return cls(weights, tally(*cells, groups=rows.groups, weight=rows.weights**2))

    def rate(self, name: str, confidence: float) -> Interval:
        return wilson(Proportion.of(RATES[name], *self), critical_value(confidence))


def decide_before(
    inputs: Inputs, training: GroupedRows, places: NDArray[np.intp], random: np.random.Generator
) -> tuple[Floats | None, Flags]:
    """The baseline's signed scores, if it has any, and its decisions, for these rows."""
    if inputs.prediction is not None:
        return None, inputs.prediction[places]
    values = inputs.rows.values.T.take(places, axis=1).T
    if inputs.baseline == "probability_above_half":
        scores = (values[:, 0] - 0.5) * inputs.score_sign
    else:
        scores = fit_log_odds(
            training.values, training.levels, training.favorable, random, training.weights
        )(values)
    return scores, scores > 0


def overall_auc(rows: GroupedRows, scores: Floats, confidence: float) -> Estimate:
    everyone = np.zeros(len(rows), np.int8)
    area = auc(
        everyone, scores, rows.favorable, groups=1, weight=rows.weights, confidence=confidence
    )
    return Estimate.of(*area.at(0), otherwise="The rows have only one outcome.")


def cross_fit(
    inputs: Inputs,
    rows: GroupedRows,
    settings: Settings,
    random: np.random.Generator,
    *,
    folds: int,
    near: GroupScores | None,
) -> HeldOut:
    folds, confidence = min(folds, len(rows)), inputs.spec.confidence
    fold = stratified_folds(2 * rows.group.astype(np.intp) + rows.favorable, folds, random)
    scores, old_scores = np.full((2, len(rows)), np.nan)
    old = np.empty(len(rows), np.bool_)
    new = {rule: np.empty_like(old) for rule in RULES}
    for number in range(folds):
        places = np.flatnonzero(fold == number)
        training, test = rows.take(np.flatnonzero(fold != number)), rows.take(places)
        fitted = fit_postprocessor(training, settings, RULES, near=near)
        scores[places] = tested = fitted.signed_scores(test)
        draws = random.random(len(places))
        for rule in RULES:
            new[rule][places] = draws < fitted.chances(test, tested, rule)
        old_scores[places], old[places] = decide_before(inputs, training, places, random)
        # Or else they would lie beside the next fold's copies.
        del training, test, fitted

    old_area = Estimate(value=None, reason="`prediction` holds decisions, not scores.")
    if inputs.prediction is None:
        old_area = overall_auc(rows, old_scores, confidence)
    overall, by_group = _measure(inputs, old)
    before = Before(
        source=inputs.baseline,
        auc=old_area,
        groups=[GroupDecisions(**fields) for fields in by_group],
        **overall,
    )
    area = overall_auc(rows, scores, confidence)
    rules = [_after(inputs, rule, new[rule], old, area) for rule in RULES]
    after = rules[RULES.index(inputs.spec.rule)]
    return HeldOut(folds=folds, before=before, after=after, rules=rules)


def _after(inputs: Inputs, rule: Rule, new: Flags, old: Flags, area: Estimate) -> After:
    rows, groups = inputs.rows, []
    overall, by_group = _measure(inputs, new)
    for fields, span in zip(by_group, rows.spans, strict=True):
        now, then, truth = new[span], old[span], rows.favorable[span]
        groups.append(
            GroupChange(
                gained=int(np.count_nonzero(now & ~then)),
                lost=int(np.count_nonzero(then & ~now)),
                selection_rate_change=rows.share(now, span) - rows.share(then, span),
                accuracy_change=rows.share(now == truth, span) - rows.share(then == truth, span),
                **fields,
            )
        )
    return After(rule=rule, auc=area, groups=groups, **overall)


def _measure(inputs: Inputs, decisions: Flags) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The fields of `Decisions`, and those of each group's `GroupDecisions`."""
    counts, confidence = _Confusion.of(inputs.rows, decisions), inputs.spec.confidence
    gaps = gap_intervals(counts.weights, confidence=confidence, squares=counts.squares)
    overall = {name: Estimate.of(*gaps[name], otherwise=reason) for name, reason in _GAPS.items()}
    total = _Confusion(*(part.sum(axis=0, keepdims=True) for part in counts))
    right = total.rate("accuracy", confidence)
    for name, rate in {
        "accuracy": right,
        "inaccuracy": Interval(1 - right.value, 1 - right.high, 1 - right.low),
        "selection_rate": total.rate("selection_rate", confidence),
    }.items():
        overall[name] = Estimate.of(*rate.at(0), otherwise="There are no rows.")

    rates = {name: counts.rate(name, confidence) for name in _GROUP_RATES}
    return overall, [
        {"group": label, "count": int(inputs.groups.counts[code])}
        | {
            name: Estimate.of(*rates[name].at(code), otherwise=reason)
            for name, reason in _GROUP_RATES.items()
        }
        for code, label in enumerate(inputs.groups.labels)
    ]
