"""The audit of an attribute whose groups are known only as probabilities."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from evenhand.analyses.audit.concerns import Figures, Gaps
from evenhand.analyses.audit.estimates import estimate, estimates
from evenhand.analyses.audit.findings import ConcernMetric, Metric
from evenhand.analyses.audit.metrics import TOO_FEW_GROUPS, Comparison, groups_lacking, rate_names
from evenhand.analyses.audit.probable_impact import UNDEFINED, estimate_impact
from evenhand.analyses.audit.result import AttributeAudit, Confusion, GroupAudit
from evenhand.analyses.audit.sample import Counts, Sample, Tallies
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.result import Estimate
from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.metrics import concerns
from evenhand.methods.metrics.concerns import Evidence, Rule, behind_by
from evenhand.methods.metrics.counts import COMBINED_GAPS, RATE_OF_GAP, RATES
from evenhand.methods.metrics.intervals import Interval, Proportion, critical_value
from evenhand.methods.metrics.probable import Both, Estimator, Joint
from evenhand.tables import MISSING, Attribute, Group, Groups
from evenhand.tables.probabilities import AnyAttribute, read_memberships

COMPLEMENTS = {"fnr": "tpr", "tnr": "fpr"}
RULES: dict[ConcernMetric, Rule] = {
    "selection_rate": concerns.selection_gap_matters,
    "tpr": behind_by(concerns.ERROR_GAP),
    "fpr": behind_by(concerns.ERROR_GAP),
    "scoring_rate": behind_by(concerns.SCORING_GAP),
}


def estimate_attribute(
    spec: AuditSpec, sample: Sample, selection: list[AnyAttribute], others: Groups, gaps: Gaps
) -> AttributeAudit:
    """`others` are the groups by the attributes that are known. It adds to `gaps`."""
    settled = iter(others.attributes)
    attributes = [next(settled) if isinstance(each, Attribute) else each for each in selection]
    members = read_memberships(sample.table, attributes, sample.count)
    estimator = Estimator(members.matrix(), sample.weight, sample.covariance)
    found = _measure(spec, sample, estimator)
    # Of each judged rate: the counts of the rows in no group, and then of the others.
    split = sample.tallies(np.where(members.known, 0, MISSING), 1)
    impacts = {
        rate: estimate_impact(spec, members, found[rate], split.behind(rate))
        for rate in spec.judged_rates
    }
    first, last = (impacts[spec.judged_rates[end]] for end in (0, -1))
    judged = found[spec.judged_rates[0]].regression

    _search(spec, sample, members.groups, estimator, found, first.rivals.counted, gaps)
    _search_missing_values(spec, sample, attributes, gaps)
    if len(attributes) == 1:
        gaps.of_the_unknown(members.groups, _as_tallies(split.behind(spec.judged_rates[0]), judged))

    measured = _metrics(spec, found, members.reference)
    unfavorable, odds = _lenders_ratios(spec, judged, members.reference)
    cells = _confusion(found) * members.counts[:, None] if "tpr" in found else None
    rates = {gap: found[rate].regression for gap, rate in RATE_OF_GAP.items() if rate in found}
    between, left_out = _gaps(spec, rates | {"demographic_parity": judged}, members.labels)
    return AttributeAudit(
        columns=members.groups.columns,
        estimated=True,
        reference=members.labels[members.reference],
        highest=members.labels[first.highest],
        unknown=sample.among(~members.known),
        unknown_by_rate={rate: int(split.behind(rate).rows[0].sum()) for rate in impacts},
        groups=[
            GroupAudit(
                group=members.labels[code],
                count=round(people),
                share=people / sample.among(),
                selected=round(np.nan_to_num(judged.value[code]) * people),
                effective_size=judged.size[code],
                confusion=None
                if cells is None
                else Confusion(
                    **dict(zip(Confusion.model_fields, map(round, cells[code]), strict=True))
                ),
                metrics={name: metrics[code] for name, metrics in measured.items()},
                unfavorable_ratio=unfavorable[code],
                odds_ratio=odds[code],
                impact=first.groups[code],
                scoring_impact=last.groups[code] if spec.judges_score_apart else None,
            )
            for code, people in enumerate(members.counts.tolist())
        ],
        gaps={name: estimate(gap, TOO_FEW_GROUPS) for name, gap in between.items()},
        left_out=left_out,
        conditional_parity=None,
        proxies=None,
    )


def _measure(spec: AuditSpec, sample: Sample, estimator: Estimator) -> dict[str, Both]:
    found: dict[str, Both] = {}
    labels = {"selection_rate": sample.decision, "scoring_rate": sample.scored_well}
    for name in rate_names(spec):
        if name in COMPLEMENTS:
            found[name] = Both(*(joint.complement() for joint in found[COMPLEMENTS[name]]))
        elif (label := labels.get(name)) is not None:
            found[name] = estimator.rate(label == 1, label != MISSING)
        elif name in RATES and sample.outcome is not None:
            cell = np.where(
                sample.outcome == MISSING, MISSING, 2 * sample.outcome + sample.decision
            )
            hits, misses = (np.isin(cell, cells) for cells in RATES[name])
            found[name] = estimator.rate(hits, hits | misses)
    if sample.score is not None:
        found["mean_score"] = estimator.mean(sample.score)
    return found


def _metrics(spec: AuditSpec, found: dict[str, Both], reference: int) -> dict[str, list[Metric]]:
    z, column = critical_value(spec.confidence), np.s_[:, reference]

    def compare(joint: Joint) -> Comparison:
        return Comparison(joint.own(z), joint.differences(z).at(column), joint.ratios(z).at(column))

    measured = {}
    for name, both in found.items():
        measured[name], weighted = (compare(j).metrics(name, reference, UNDEFINED) for j in both)
        for metric, other in zip(measured[name], weighted, strict=True):
            metric.weighted = other
    return measured


def _lenders_ratios(spec: AuditSpec, rates: Joint, reference: int) -> list[list[Estimate]]:
    """Each group's unfavorable rate, and then its odds, over the reference's."""
    z, why = critical_value(spec.confidence), f"A rate is or may be 0 or 1. Or else: {UNDEFINED}"
    found = rates.complement().ratios(z), rates.odds_ratios(z)
    return [estimates(ratios.at(np.s_[:, reference]), why) for ratios in found]


def _confusion(found: dict[str, Both]) -> Floats:
    """(groups, 4) the shares of TN, FP, FN and TP."""
    base, tpr, fpr = (found[name].regression.value for name in ("base_rate", "tpr", "fpr"))
    cells = (1 - base) * (1 - fpr), (1 - base) * fpr, base * (1 - tpr), base * tpr
    return np.nan_to_num(np.column_stack(cells))


def _gaps(
    spec: AuditSpec, rates: dict[str, Joint], labels: list[Group]
) -> tuple[dict[str, Interval], dict[str, list[Group]]]:
    """From the rate behind each gap: all gaps, and the groups that each leaves out."""
    found = {gap: rate.largest_difference(spec.confidence) for gap, rate in rates.items()}
    lacking = {gap: np.isnan(rate.value) for gap, rate in rates.items()}
    found["disparate_impact"] = rates["demographic_parity"].smallest_ratio(spec.confidence)
    for gap, (combine, *parts) in COMBINED_GAPS.items():
        if parts[0] in rates:
            strict = (rates[part].largest_difference((1 + spec.confidence) / 2) for part in parts)
            found[gap] = Interval(*map(combine, *strict))
    return found, groups_lacking(found, lacking, labels)


def _search(
    spec: AuditSpec,
    sample: Sample,
    groups: Groups,
    estimator: Estimator,
    found: dict[str, Both],
    rivals: Flags,
    gaps: Gaps,
) -> None:
    add = partial(_add_gaps, spec, gaps, groups, rivals)
    for metric, rule in RULES.items():
        if metric in found:
            add(metric, found[metric], partial(_by_rule, rule))
    if spec.score and sample.score is not None:
        sign = spec.score.sign
        scores: dict[ConcernMetric, Floats] = {"mean_score": sample.score}
        if sample.caps:
            scores["winsorized_mean"] = sample.score.clip(*sample.caps)
        for metric, values in scores.items():
            spread = sample.moments_of(values, np.zeros(len(values), np.int32), 1).variance ** 0.5
            both = found.get(metric) or estimator.mean(values)
            add(metric, both, partial(_by_size, sign, concerns.STANDARD_DEVIATIONS * spread))


def _search_missing_values(
    spec: AuditSpec, sample: Sample, attributes: list[AnyAttribute], gaps: Gaps
) -> None:
    if not sample.gaps:
        return
    everyone, count = sample.everyone, sample.everyone.count
    members = read_memberships(everyone.table, attributes, count)
    unweighted = replace(sample, weight=count, squares=count, persons=everyone.persons)
    estimator = Estimator(members.matrix(), count, unweighted.covariance)
    matters = partial(_by_size, -1, concerns.MISSING_GAP)
    for column, lacking in sample.gaps.items():
        both = estimator.rate(lacking, members.known)
        _add_gaps(
            spec, gaps, members.groups, members.counts > 0, "missing_rate", both, matters, column
        )


def _by_rule(rule: Rule, rates: Floats) -> Flags:
    return rule(*Proportion.unweighted(rates, np.ones_like(rates)).pairs())


def _by_size(sign: int, least: Floats | float, values: Floats) -> Flags:
    return np.asarray(sign * (values - values[:, None]) > least)


def _add_gaps(
    spec: AuditSpec,
    gaps: Gaps,
    groups: Groups,
    rivals: Flags,
    metric: ConcernMetric,
    both: Both,
    matters: Callable[[Floats], Flags],
    column: str | None = None,
) -> None:
    """By regression or, for a group that this does not show to be behind, when weighted."""
    tests, told = max(len(rivals) * (len(rivals) - 1) / 2, 1), np.zeros_like(rivals)
    for name, joint in both._asdict().items():
        z, p = joint.tests()
        p = np.where(matters(joint.value) & ~joint.faint & ~told[:, None], tests * p, np.nan)
        told |= (rivals & (p <= 1 - spec.confidence)).any(axis=1)
        figures = partial(_figures, joint, critical_value(spec.confidence))
        evidence = Evidence(p, -np.abs(z))
        gaps.add(metric, groups, evidence, rivals, figures, column=column, estimate=name)


def _figures(joint: Joint, z: Floats, group: Codes, against: Codes) -> Figures:
    return joint.value[group], joint.value[against], joint.differences(z).at((group, against))


def _as_tallies(split: Counts, rates: Joint) -> Tallies:
    """The rows in no group, and then each group as so many known people that it is as precise."""
    unknown = split.at([0]).proportion()
    rate, size = np.nan_to_num(np.r_[unknown.rate, rates.value]), np.r_[unknown.size, rates.size]
    cells = np.outer(size * (1 - rate), [1, 0, 0, 0]) + np.outer(size * rate, [0, 0, 0, 1])
    return Tallies(*[Counts(cells, cells, cells)] * 3)
