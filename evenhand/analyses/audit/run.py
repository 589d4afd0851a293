"""The audit of each attribute and of their intersection."""

import numpy as np

from evenhand.analyses.audit import metrics
from evenhand.analyses.audit.conditional import conditional_parity
from evenhand.analyses.audit.impact import assess_impact
from evenhand.analyses.audit.notes import write_notes
from evenhand.analyses.audit.result import (
    AttributeAudit,
    AuditResult,
    Confusion,
    GroupAudit,
    Verdict,
)
from evenhand.analyses.audit.sample import Sample, Tallies, read_sample
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.kind import Task
from evenhand.methods.metrics.counts import RATES
from evenhand.tables import Groups, read_groups

KNOWN = np.s_[1:]
WORST_FIRST: tuple[Verdict, ...] = ("adverse", "inconclusive", "clear")


def audit(task: Task[AuditSpec]) -> AuditResult:
    spec = task.spec
    sample = read_sample(spec, task.table)
    strata = read_groups(sample.table, spec.given, unknown_as_group=True) if spec.given else None
    features = None
    if spec.features:
        # Only proxies need the trees, which take longer to import than most audits take to run.
        from evenhand.analyses.audit.proxies import FeatureSample

        features = FeatureSample.draw(spec, sample.table, task.random())

    attributes = []
    for selection in spec.selections:
        groups = read_groups(sample.table, selection)
        tallies = sample.tallies(groups.codes, len(groups.labels))
        found = _audit_groups(spec, sample, groups, tallies)
        if strata:
            found.conditional_parity = conditional_parity(sample, groups, strata, spec.confidence)
            found.gaps["conditional_parity"] = found.conditional_parity.gap
        if features:
            found.proxies = features.proxies(spec, groups, strata)
        attributes.append(found)

    verdicts = {
        impact.verdict
        for found in attributes
        for group in found.groups
        for impact in (group.impact, group.scoring_impact)
        if impact
    }
    result = AuditResult(
        rows=sample.table.rows,
        verdict=min(verdicts, key=WORST_FIRST.index),
        impact_of="selection_rate" if spec.prediction or spec.outcome else "scoring_rate",
        # With its unknown rows, any attribute's counts add up to those of all rows.
        overall=metrics.overall_metrics(spec, tallies.pooled()),
        median_score=sample.median,
        attributes=attributes,
    )
    result.notes = write_notes(spec, sample, result)
    return result


def _audit_groups(
    spec: AuditSpec, sample: Sample, groups: Groups, tallies: Tallies
) -> AttributeAudit:
    """The counts are (groups + 1, 4), with the unknown rows first."""
    labels, known = groups.labels, tallies.at(KNOWN)
    measured = metrics.metrics_by_group(spec, sample, groups, known)
    impacts = assess_impact(spec, tallies.decisions, labels)
    scoring_impacts = None
    if spec.judges_score_apart:
        scoring_impacts = assess_impact(spec, tallies.scoring, labels)
    selected, _ = RATES["selection_rate"].terms(known.decisions.rows)
    sizes = known.decisions.proportion().size
    gaps = metrics.gap_estimates(spec, known)
    return AttributeAudit(
        columns=groups.columns,
        reference=labels[groups.reference],
        highest=labels[impacts.highest],
        unknown=sample.table.height - int(groups.counts.sum()),
        groups=[
            GroupAudit(
                group=labels[code],
                count=int(groups.counts[code]),
                share=groups.counts[code] / sample.table.height,
                selected=int(selected[code]),
                effective_size=sizes[code] if spec.weight else None,
                confusion=Confusion(tn=tn, fp=fp, fn=fn, tp=tp)
                if spec.outcome and spec.prediction
                else None,
                metrics=measured[code],
                impact=impacts.groups[code],
                scoring_impact=scoring_impacts.groups[code] if scoring_impacts else None,
            )
            for code, (tn, fp, fn, tp) in enumerate(known.outcomes.rows.astype(int).tolist())
        ],
        gaps=gaps,
        left_out=metrics.left_out(list(gaps), known, labels),
        conditional_parity=None,
        proxies=None,
    )
