"""People with like features, in words, a chart and tables."""

from collections.abc import Iterator

from evenhand.analyses.audit.individual import Individual, IndividualAttribute, IndividualGroup
from evenhand.analyses.audit.result import AuditResult
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.reports.charts import BLUE, ORANGE, Chart, Key, Mark, Row, Rows, foremost
from evenhand.reports.kinds.audit.section import Section
from evenhand.reports.kinds.audit.verdicts import by
from evenhand.reports.numbers import change, decimal, percent, points
from evenhand.reports.tables import Table
from evenhand.reports.wording import capital, columns_of, quoted
from evenhand.tables import describe_group
from evenhand.words import counted, series

BETTER, WORSE = Key("The match did better", ORANGE, "square"), Key("The match did worse", BLUE)
UNMATCHED = "None of the measured people has such neighbours."
MAX_GROUPS = 12


def section(spec: AuditSpec, result: AuditResult) -> Section | None:
    if (found := result.individual) is None:
        return None
    cases = [
        (each, group) for each in found.attributes for group in each.groups if group.stands_out
    ]
    cases.sort(key=lambda case: (len(case[0].columns), _surely(case[1])))
    alone = [each for each in found.attributes if len(each.columns) == 1]
    return Section(
        verdict="clear",
        leaves_aside=f"a gap {by(cases[0][0])} among people with like features" if cases else "",
        finding=[text] if (text := " ".join(_sentences(spec, found, cases))) else [],
        charts=[
            Chart(
                "Against the nearest match in the reference group",
                "How often only one of a person and their match got the favorable result. If like "
                "is treated alike, each is as common as the other. The reference’s own people are "
                "matched with each other.",
                [_panel(attribute) for attribute in alone],
                shared=True,
            )
        ],
        tables=[_table(found, attribute) for attribute in found.attributes],
    )


def _surely(group: IndividualGroup) -> float:
    """Negative for a group that is behind its matches, and the more so the surer."""
    value, low, high = (
        x or 0 for x in (group.difference.value, group.difference.low, group.difference.high)
    )
    return value / (high - low)


def _sentences(
    spec: AuditSpec, found: Individual, cases: list[tuple[IndividualAttribute, IndividualGroup]]
) -> Iterator[str]:
    alike = series(spec.matched_on, most=3)
    alike += f", and the same in {columns_of(spec.given)}," * bool(spec.given)
    if found.consistency is not None:
        yield (
            f"Among people alike in {alike} the consistency of results is "
            f"{decimal(found.consistency)}, where chance gives {decimal(found.consistency_floor)} "
            "and full agreement 1."
        )
    for attribute, group in cases[:1]:
        gap = group.difference.value or 0
        yield (
            f"For {percent(group.match_better)} of {quoted(group.group)}, the nearest match in "
            f"{quoted(attribute.reference)} did better, and for {percent(group.match_worse)} "
            f"worse: {points(abs(gap))} {'behind' if gap < 0 else 'ahead'}, which is more than "
            "chance explains. Matches are near and not the same, so what still differs between "
            "them may account for that, and it is no part of the verdict."
        )
    groups = [group for each in found.attributes for group in each.groups]
    if not cases and any(group.difference.value is not None for group in groups):
        yield "No group is shown to be 5 points from its nearest matches in the reference group."


def _panel(attribute: IndividualAttribute) -> Rows:
    drawn = foremost(attribute.groups, lambda g: g.people * (1 + 1e6 * g.stands_out), MAX_GROUPS)
    partial = f" ({len(drawn)} of the groups)" * (len(drawn) < len(attribute.groups))
    return Rows(
        f"{capital(by(attribute))}, against {quoted(attribute.reference)}{partial}",
        [
            Row(
                describe_group(g.group),
                [Mark(percent(g.match_better), BETTER), Mark(percent(g.match_worse), WORSE)],
            )
            for g in drawn
        ],
    )


def _table(found: Individual, attribute: IndividualAttribute) -> Table:
    caption = (
        f"Of {counted(found.people, 'person', 'people')}, each with their nearest among "
        f"{found.among:,}. A match is in {quoted(attribute.reference)}, and the difference is a "
        "group’s rate minus its matches’."
    )
    if attribute.theil is not None:
        caption += (
            f" The Theil index, which is 0 when there are no mistakes, is "
            f"{decimal(attribute.theil)}; {decimal(attribute.theil_between)} of it lies between "
            "these groups."
        )
    return Table(
        f"People with like features {by(attribute)}",
        [
            {
                "Group": describe_group(group.group),
                "Measured": group.people,
                "Consistency": decimal.or_undefined(group.consistency, UNMATCHED),
                "Match did better": percent.or_undefined(group.match_better, UNMATCHED),
                "Match did worse": percent.or_undefined(group.match_worse, UNMATCHED),
                "Difference": None
                if group.group == attribute.reference
                else change(group.difference),
            }
            for group in attribute.groups
        ],
        caption,
    )
