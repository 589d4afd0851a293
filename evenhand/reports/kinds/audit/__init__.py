"""The report of an audit."""

from collections.abc import Callable

from evenhand.analyses.audit.findings import WORST_FIRST
from evenhand.analyses.audit.result import AuditResult
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.audit.verdict import own_verdict
from evenhand.reports.kinds.audit import (
    classes,
    errors,
    individual,
    persons,
    pooled,
    probable,
    publication,
    stages,
    unfavorable,
)
from evenhand.reports.kinds.audit.charts import charts
from evenhand.reports.kinds.audit.checks import checks_section, with_checks
from evenhand.reports.kinds.audit.finding import finding, subject
from evenhand.reports.kinds.audit.headline import headline
from evenhand.reports.kinds.audit.proxies import with_proxies
from evenhand.reports.kinds.audit.section import Section
from evenhand.reports.kinds.audit.tables import tables
from evenhand.reports.report import Report

SECTIONS: list[Callable[[AuditSpec, AuditResult], Section | None]] = [
    checks_section,
    unfavorable.section,
    persons.section,
    pooled.section,
    stages.section,
    errors.section,
    probable.section,
    individual.section,
    publication.section,
]


def report(spec: AuditSpec, result: AuditResult) -> Report:
    if spec.stages:
        spec, result = stages.end_to_end(spec, result)
    parts = [part for section in SECTIONS if (part := section(spec, result))]
    sections = [
        classes.section(spec, result) if result.classes else _main(spec, result, parts),
        *parts,
    ]
    ordered = sorted(sections, key=lambda each: (WORST_FIRST.index(each.verdict), not each.leads))
    leading = next(each.headline for each in ordered if each.headline)
    return Report(
        title="Bias audit: Local Law 144 tables" if spec.preset else "Fairness audit",
        subject=" ".join(each.subject for each in sections if each.subject),
        headline=with_proxies(with_checks(leading, result), spec, result) + pooled.proviso(result),
        tone=result.verdict,
        finding=[paragraph for each in ordered for paragraph in each.finding],
        charts=[chart for each in ordered for chart in each.charts],
        tables=[table for each in ordered for table in each.tables],
        made=[("Dataset of strata", result.strata)]
        + [
            (f"Dataset of strata for {part.name}", part.strata)
            for part in (*result.stages, *result.classes)
        ],
    )


def _main(spec: AuditSpec, result: AuditResult, parts: list[Section]) -> Section:
    if parts:
        result = result.model_copy(update={"verdict": own_verdict(result)})
    return Section(
        verdict=result.verdict,
        headline=headline(spec, result, [part.leaves_aside for part in parts if part.leaves_aside]),
        subject=subject(spec),
        finding=list(finding(spec, result)),
        charts=list(charts(spec, result)),
        tables=list(tables(spec, result)),
    )
