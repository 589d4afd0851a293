"""What it costs an audit that some values were drawn."""

from evenhand.analyses.audit.result import AuditResult
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.analyses.copies import ONE_COPY
from evenhand.reports.kinds.audit.section import Section


def proviso(result: AuditResult) -> str:
    """For the end of any headline. No concern about blanks is left to warn of the draws."""
    if result.imputations:
        return " (assuming that the imputed values were missing at random)"
    return " (in one imputed copy, which takes guesses for facts)" * (ONE_COPY in result.notes)


def section(spec: AuditSpec, result: AuditResult) -> Section | None:
    if not result.imputations:
        return None
    return Section(
        verdict="clear",
        subject=f"It pools {result.imputations} completed copies of the rows.",
        finding=[
            "Missing values were drawn afresh for each copy. Every interval and test is widened by "
            "how much the copies disagree, and each person counts once. The findings assume that "
            "those with a hole are like those without who are alike in the other columns."
        ],
    )
