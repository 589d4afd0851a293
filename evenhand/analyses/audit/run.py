"""The audit of each attribute and of their intersection."""

import re

import numpy as np
import polars as pl

from evenhand.analyses.audit import metrics
from evenhand.analyses.audit.checks import judge_checks
from evenhand.analyses.audit.classes import audit_classes
from evenhand.analyses.audit.concerns import Gaps
from evenhand.analyses.audit.conditional import conditional_parity
from evenhand.analyses.audit.errors import Errors
from evenhand.analyses.audit.findings import ConcernMetric
from evenhand.analyses.audit.impact import Impacts, assess_impact
from evenhand.analyses.audit.notes import write_notes
from evenhand.analyses.audit.probable import estimate_attribute
from evenhand.analyses.audit.result import (
    AttributeAudit,
    AuditResult,
    ConditionalParity,
    Confusion,
    GroupAudit,
)
from evenhand.analyses.audit.sample import KNOWN, Sample, Tallies, read_sample
from evenhand.analyses.audit.scored import Scored, ScoreFigures
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.audit.stages import audit_stages
from evenhand.analyses.audit.stratified import Stratified
from evenhand.analyses.audit.stratum_tables import StratumTables
from evenhand.analyses.audit.verdict import audit_verdict
from evenhand.analyses.kind import Task
from evenhand.errors import TooLarge, listing
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.metrics.counts import RATES
from evenhand.tables import MISSING, Groups
from evenhand.tables.probabilities import certain, probable

COUNT_WORDS = re.compile(r"(?<![a-z])(n|num|number|counts?|freq|frequency|people|total)(?![a-z])")
ROWS_OF_A_COUNTED_CELL = 10
MAX_CELLS = 4_000_000

TablesByRate = list[tuple[str, StratumTables]]


def audit(task: Task[AuditSpec]) -> AuditResult:
    if task.spec.stages:
        return audit_stages(task, _audit_decision)
    if task.spec.has_classes:
        return audit_classes(task, _audit_decision)
    return _audit_decision(task)


def _audit_decision(task: Task[AuditSpec]) -> AuditResult:
    spec = task.spec
    sample = read_sample(spec, task.table)
    strata = sample.groups(spec.given, unknown_as_group=True) if spec.given else None
    features = None
    if spec.features:
        # Only proxies need the trees, which take longer to import than most audits take to run.
        from evenhand.analyses.audit.neighbours import compare_neighbours
        from evenhand.analyses.audit.proxies import FeatureSample

        features = FeatureSample.draw(spec, sample, task.random())

    attributes, gaps = [], Gaps(spec, sample)
    scored = None if sample.score is None else Scored(spec, sample, sample.score)
    errors = Errors.of(spec, sample)
    tables: TablesByRate = []
    examined = []
    for selection in spec.selections:
        groups = sample.groups(certain(selection))
        tallies = sample.tallies(groups.codes, len(groups.labels))
        if probable(selection):
            attributes.append(estimate_attribute(spec, sample, selection, groups, gaps))
            continue
        figures = scored.by(groups) if scored else None
        attributes.append(
            _audit_attribute(spec, sample, groups, tallies, figures, errors, strata, gaps, tables)
        )
        if features:
            attributes[-1].proxies = features.proxies(spec, groups, strata)
            examined.append((groups, tallies))

    overall = metrics.overall_metrics(spec, sample.overall(tallies))
    overall |= errors.overall() if errors else {}
    labels = {"selection_rate": spec.prediction, "base_rate": spec.outcome}
    concerns, doubts = gaps.settled()
    result = AuditResult(
        rows=sample.rows,
        imputations=sample.imputations,
        people=sample.different() if spec.count or spec.id_column else None,
        verdict="inconclusive",
        concerns=concerns,
        doubts=doubts,
        one_valued=[
            label.column
            for rate, label in labels.items()
            if label and overall[rate].value in (0, 1)
        ],
        weight_like_count=_weight_like_count(spec, sample, groups, strata),
        impact_of=spec.judged_rates[0],
        overall=overall,
        median_score=sample.median,
        attributes=attributes,
    )
    if any(each.is_cut for _, each in tables):
        frame = pl.concat(each.frame(rate) for rate, each in tables)
        result.strata = task.outputs.composed(frame, name="strata")
    result.checks = judge_checks(spec, result)
    if features:
        result.individual = compare_neighbours(
            spec, sample, features, examined, strata, task.random(1)
        )
    result.verdict = audit_verdict(result)
    result.notes = write_notes(spec, sample, result)
    return result


def _weight_like_count(
    spec: AuditSpec, sample: Sample, groups: Groups, strata: Groups | None
) -> bool:
    """Whole weights that are named like counts, or that stand in what looks like a cross-table."""
    weight = sample.weight
    if sample.count is not None or not spec.weight or weight is None or (weight[:1000] % 1).any():
        return False
    labels = [label for label in (sample.decision, sample.outcome) if label is not None]
    cells = len(groups.labels) * 2 ** (1 + bool(spec.prediction and spec.outcome))
    is_table = len(weight) <= ROWS_OF_A_COUNTED_CELL * cells
    if strata and not is_table and len(weight) <= cells * len(strata.labels):
        is_table = np.unique([groups.codes, strata.codes, *labels], axis=1).shape[1] == len(weight)
    is_named = bool(COUNT_WORDS.search(spec.weight.lower()))
    return (is_table or is_named) and bool(weight.max() > 1 and not (weight % 1).any())


def _audit_attribute(
    spec: AuditSpec,
    sample: Sample,
    groups: Groups,
    tallies: Tallies,
    scored: ScoreFigures | None,
    errors: Errors | None,
    strata: Groups | None,
    gaps: Gaps,
    tables: TablesByRate,
) -> AttributeAudit:
    """From counts (groups + 1, 4), the unknown rows first. It adds to `gaps` and `tables`."""
    known = tallies.at(KNOWN)
    impacts: dict[str, Impacts] = {
        rate: assess_impact(spec, tallies.behind(rate), groups.labels) for rate in spec.judged_rates
    }
    first, last = (impacts[spec.judged_rates[end]] for end in (0, -1))
    gaps.in_rates(groups, known, first.rivals.counted)
    gaps.in_missing_values(groups)
    if len(groups.columns) == 1:
        gaps.of_the_unknown(groups, tallies)
    measured = metrics.metrics_by_group(spec, groups, known, scored)
    if scored:
        gaps.in_scores(groups, scored.moments, known.scoring, last.rivals.counted)
    if scored and scored.areas:
        gaps.in_ranking(groups, scored.areas, last.rivals.counted)
    if errors:
        sizes_of_errors = errors.by_group(groups, gaps, last.rivals.counted)
        measured = [own | more for own, more in zip(measured, sizes_of_errors, strict=True)]

    estimates = metrics.gap_estimates(spec, known)
    left_out = metrics.left_out(list(estimates), known, groups.labels)
    parities: list[ConditionalParity | None] = [None, None]
    if strata:
        for place, (rate, found) in enumerate(impacts.items()):
            stratified = _within_strata(
                spec, sample, errors, groups, strata, rate, found.rivals.counted, gaps
            )
            parities[place], table = conditional_parity(
                stratified, known.proportion(rate), found.rivals
            )
            tables.append((rate, table))
    if parities[0]:
        estimates["conditional_parity"] = parities[0].gap

    selected, _ = RATES["selection_rate"].terms(known.decisions.rows)
    sizes, people = known.decisions.proportion().size, sample.among()
    unfavorable, odds = metrics.lenders_ratios(
        known.decisions.proportion(), groups.reference, spec.confidence
    )
    return AttributeAudit(
        columns=groups.columns,
        reference=groups.labels[groups.reference],
        highest=groups.labels[first.highest],
        unknown=sample.among(groups.codes == MISSING)
        if sample.imputations
        else people - int(groups.counts.sum()),
        unknown_by_rate={rate: round(tallies.behind(rate).rows[0].sum()) for rate in impacts},
        groups=[
            GroupAudit(
                group=groups.labels[code],
                count=int(groups.counts[code]),
                share=groups.counts[code] / people,
                selected=round(selected[code]),
                effective_size=sizes[code] if spec.weight or sample.is_dependent else None,
                people=int(known.decisions.people[code]) if spec.id_column else None,
                confusion=Confusion(tn=tn, fp=fp, fn=fn, tp=tp)
                if spec.outcome and spec.prediction
                else None,
                metrics=measured[code],
                unfavorable_ratio=unfavorable[code],
                odds_ratio=odds[code],
                impact=first.groups[code],
                scoring_impact=last.groups[code] if spec.judges_score_apart else None,
            )
            for code, (tn, fp, fn, tp) in enumerate(
                known.outcomes.rows.round().astype(int).tolist()
            )
        ],
        gaps=estimates,
        left_out=left_out,
        conditional_parity=parities[0],
        scoring_parity=parities[1],
        proxies=None,
    )


def _within_strata(
    spec: AuditSpec,
    sample: Sample,
    errors: Errors | None,
    groups: Groups,
    strata: Groups,
    rate: str,
    rivals: Flags,
    gaps: Gaps,
) -> Stratified:
    """One judged rate. It adds to `gaps`."""
    shape = len(strata.labels), len(groups.labels)
    if shape[0] * shape[1] > (most := MAX_CELLS // (sample.imputations or 1)):
        raise TooLarge(
            f"{shape[0]:,} strata times {shape[1]:,} groups of {listing(groups.columns)} is over "
            f"the limit of {most:,}. Merge values with `cuts` or `rest`, or audit fewer "
            "attributes at once."
        )
    cells = np.where(groups.codes == MISSING, MISSING, strata.codes * shape[1] + groups.codes)
    places = 1 + np.arange(shape[0] * shape[1]).reshape(shape)
    label = sample.scored_well if rate == "scoring_rate" else None
    label = sample.decision if label is None else label
    counts = sample.counts(cells, places.size, label).at(places)
    stratified = Stratified(spec, counts, groups, strata, sample.across_strata(cells, shape, label))
    if rate == "selection_rate":
        gaps.in_strata(stratified, rivals)
    elif sample.score is not None:
        means: dict[ConcernMetric, Floats] = {"conditional_mean": sample.score}
        if errors and errors.vary:
            means["conditional_error"] = errors.values
        for metric, values in means.items():
            moments = sample.moments_of(values, cells, places.size).at(places - 1)
            effects = sample.across_strata(cells, shape, values)
            gaps.in_means_within_strata(metric, groups, moments, effects, rivals)
    return stratified
