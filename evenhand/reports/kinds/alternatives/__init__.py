"""The report of a search for alternatives."""

from evenhand.analyses.alternatives.result import AlternativesResult
from evenhand.analyses.alternatives.spec import AlternativesSpec
from evenhand.reports.kinds.alternatives.figures import charts, tables
from evenhand.reports.kinds.alternatives.finding import finding, headline
from evenhand.reports.metrics import METRICS
from evenhand.reports.report import Report
from evenhand.reports.wording import columns_of, favorable


def report(spec: AlternativesSpec, result: AlternativesResult) -> Report:
    line, tone = headline(spec, result)
    rule = METRICS[spec.rule]
    return Report(
        title="Search for alternatives",
        subject=(
            f"Models that predict whether {favorable(spec.outcome)}, and never read "
            f"{columns_of(spec.sensitive)}. The rule is {rule.criterion.lower()}: {rule.aim}."
        ),
        headline=line,
        tone=tone,
        finding=list(finding(spec, result)),
        charts=list(charts(spec, result)),
        tables=list(tables(spec, result)),
        made=[("Plan made", result.plan), ("Candidates tried", result.tried)],
    )
