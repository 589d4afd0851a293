"""An audit's verdicts on one of its rates. A score beside a label is judged apart from it."""

from collections.abc import Iterable

from evenhand.analyses.audit.findings import WORST_FIRST, Concern, Impact, Verdict, worst_of
from evenhand.analyses.audit.individual import IndividualAttribute
from evenhand.analyses.audit.result import (
    AttributeAudit,
    AuditResult,
    ConditionalParity,
    GroupAudit,
    Loss,
)
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.reports.numbers import FOUR_FIFTHS
from evenhand.reports.wording import by_columns, level
from evenhand.tables import Group
from evenhand.words import counted, series

SCORING = "scoring_rate"


def by(part: AttributeAudit | Concern | Loss | IndividualAttribute) -> str:
    return by_columns(part.columns)


def judged_rates(spec: AuditSpec, result: AuditResult) -> list[str]:
    """The rate with the worse verdict comes first."""
    return sorted(
        spec.judged_rates, key=lambda rate: WORST_FIRST.index(worst(result.attributes, rate))
    )


def impact_on(group: GroupAudit, rate: str) -> Impact:
    return group.scoring_impact if rate == SCORING and group.scoring_impact else group.impact


def parity_on(attribute: AttributeAudit, rate: str) -> ConditionalParity | None:
    is_apart = rate == SCORING and attribute.groups[0].scoring_impact
    return attribute.scoring_parity if is_apart else attribute.conditional_parity


def count_on(group: GroupAudit, rate: str) -> int:
    """The rows behind the rate, which a result of version 1 did not tell from all the group's."""
    count = impact_on(group, rate).count
    return group.count if count is None else count


def worst(attributes: Iterable[AttributeAudit], rate: str) -> Verdict:
    """Over all rows, whatever the strata show."""
    return worst_of(impact_on(group, rate).verdict for each in attributes for group in each.groups)


def is_adverse_only_in_strata(spec: AuditSpec, result: AuditResult) -> bool:
    return result.verdict == "adverse" != worst(result.attributes, judged_rates(spec, result)[0])


def highest(attribute: AttributeAudit, rate: str) -> Group:
    """The group that the impact ratios on this rate divide by."""
    if rate != SCORING or attribute.groups[0].scoring_impact is None:
        return attribute.highest
    eligible = [group for group in attribute.groups if not impact_on(group, rate).excluded]
    return max(eligible, key=lambda g: (g.metrics[rate].value or 0, g.count)).group


def rates_of(attribute: AttributeAudit, rate: str) -> dict[tuple[str | None, ...], float]:
    """Of the groups that have one."""
    values = ((tuple(group.group), group.metrics[rate].value) for group in attribute.groups)
    return {group: value for group, value in values if value is not None}


def set_aside(attribute: AttributeAudit, rate: str) -> list[GroupAudit]:
    """The groups whose rate would have been the highest but for their size, the highest first."""
    rates = rates_of(attribute, rate)
    top = rates.get(tuple(highest(attribute, rate)), 1)
    above = [group for group in attribute.groups if rates.get(tuple(group.group), 0) > top]
    return sorted(above, key=lambda group: -rates[tuple(group.group)])


def hangs_on_small(attribute: AttributeAudit, rate: str) -> bool:
    """Whether some rate is under four fifths of one that is `set_aside`."""
    rates, aside = rates_of(attribute, rate), set_aside(attribute, rate)
    return bool(aside) and min(rates.values()) < FOUR_FIFTHS * rates[tuple(aside[0].group)]


def hangs_on_unknown(attribute: AttributeAudit, rate: str) -> bool:
    """Whether the rows in no group could put a ratio on either side of four fifths."""
    bounds = (impact_on(group, rate).bounds for group in attribute.groups)
    return any(b and (b.worst or 0) < FOUR_FIFTHS <= (b.best or 0) for b in bounds)


def without_error_rates(result: AuditResult) -> list[Group]:
    """The groups of single attributes that lack a true or a false positive rate."""
    alone = (each for each in result.attributes if len(each.columns) == 1)
    return [group for each in alone for group in each.left_out.get("equalized_odds", [])]


def too_small(spec: AuditSpec) -> str:
    """The size under which a group does not set the highest rate: `30 rows`."""
    sizes = [f"{level(spec.min_share or 0)} of the {unit(spec)[1]}"] * bool(spec.min_share)
    sizes += [counted(spec.min_rows or 0, *unit(spec))] * bool(spec.min_rows)
    return series(sizes, last="or")


def unit(spec: AuditSpec) -> tuple[str, str]:
    """What the audit counts, in the singular and the plural."""
    return ("person", "people") if spec.count else ("row", "rows")
