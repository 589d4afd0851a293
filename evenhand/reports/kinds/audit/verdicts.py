"""An audit's verdicts on one of its rates. A score beside a label is judged apart from it."""

from collections.abc import Iterable

from evenhand.analyses.audit.result import AttributeAudit, AuditResult, GroupAudit, Impact, Verdict
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.tables import Group

SCORING = "scoring_rate"
WORST_FIRST: tuple[Verdict, ...] = ("adverse", "inconclusive", "clear")


def judged_rates(spec: AuditSpec, result: AuditResult) -> list[str]:
    """The rate with the worse verdict comes first."""
    rates = [result.impact_of, *[SCORING] * spec.judges_score_apart]
    return sorted(rates, key=lambda rate: WORST_FIRST.index(worst(result.attributes, rate)))


def impact_on(group: GroupAudit, rate: str) -> Impact:
    return group.scoring_impact if rate == SCORING and group.scoring_impact else group.impact


def worst(attributes: Iterable[AttributeAudit], rate: str) -> Verdict:
    verdicts = (impact_on(group, rate).verdict for each in attributes for group in each.groups)
    return min(verdicts, key=WORST_FIRST.index)


def highest(attribute: AttributeAudit, rate: str) -> Group:
    """The group that the impact ratios on this rate divide by."""
    if rate != SCORING or attribute.groups[0].scoring_impact is None:
        return attribute.highest
    eligible = [group for group in attribute.groups if not impact_on(group, rate).excluded]
    return max(eligible, key=lambda g: (g.metrics[rate].value or 0, g.count)).group
