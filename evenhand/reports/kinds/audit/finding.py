"""An audit in a few sentences."""

from collections.abc import Iterator

from evenhand.analyses.audit.result import AttributeAudit, AuditResult, GroupAudit
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.reports.kinds.audit.names import by
from evenhand.reports.numbers import FOUR_FIFTHS, decimal, percent, points, ratio
from evenhand.reports.wording import capital, counted, favorable, quoted, series

MOST_ATTRIBUTES = 4
WORST_FIRST = ("adverse", "inconclusive", "clear")


def subject(spec: AuditSpec) -> str:
    roles = {"decision": spec.prediction, "outcome": spec.outcome, "score": spec.score}
    first, *others = [(role, favorable(label)) for role, label in roles.items() if label]
    clauses = [f"The {first[0]} is favorable where {first[1]}"]
    clauses += [f"the {role} where {clause}" for role, clause in others]
    weights = f" Rates are weighted by {spec.weight}." if spec.weight else ""
    return f"{series(clauses)}.{weights}"


def headline(result: AuditResult) -> str:
    if result.verdict == "adverse":
        return "Adverse impact found"
    if result.verdict == "clear":
        return "No adverse impact under the four-fifths rule"
    return "Inconclusive: adverse impact is neither shown nor ruled out"


def finding(spec: AuditSpec, result: AuditResult) -> Iterator[str]:
    ordered = sorted(result.attributes, key=lambda each: WORST_FIRST.index(_verdict(each)))
    for attribute in ordered[:MOST_ATTRIBUTES]:
        yield f"{capital(by(attribute))}, {_impact(spec, result, attribute)}"
    if rest := [_verdict(attribute) for attribute in ordered[MOST_ATTRIBUTES:]]:
        tallies = [f"{rest.count(verdict)} {verdict}" for verdict in WORST_FIRST if verdict in rest]
        yield f"The tables have {counted(len(rest), 'more comparison')}: {series(tallies)}."
    alone = [attribute for attribute in result.attributes if len(attribute.columns) == 1]
    for sentences in (
        _unknown(alone),
        _scores(result),
        _errors(alone),
        _strata(alone),
        _proxies(alone),
    ):
        if paragraph := " ".join(sentences):
            yield paragraph


def _verdict(attribute: AttributeAudit) -> str:
    return min((group.impact.verdict for group in attribute.groups), key=WORST_FIRST.index)


def _impact(spec: AuditSpec, result: AuditResult, attribute: AttributeAudit) -> str:
    gets = "score on the favorable side of the median"
    if spec.prediction or spec.outcome:
        gets = "get the favorable decision" if spec.prediction else "have the favorable outcome"
    rates = {
        tuple(group.group): rate
        for group in attribute.groups
        if (rate := group.metrics[result.impact_of].value) is not None
    }
    if len(rates) < 2:
        return "there is only one group to measure, so nothing can be compared."
    if max(rates.values()) == 0:
        return f"none in any group {gets}, so the ratio of their rates is undefined."

    def pair(low: tuple[str | None, ...], high: tuple[str | None, ...]) -> str:
        return (
            f"{percent(rates[low])} of {quoted(list(low))} {gets}, against {percent(rates[high])} "
            f"of {quoted(list(high))}: a ratio of {ratio(rates[low] / rates[high])}"
        )

    def against(group: GroupAudit) -> str:
        return pair(tuple(group.group), tuple(group.impact.against or []))

    # The surest comes first, since the lowest ratio is often that of a handful of people.
    below = sorted(
        (group for group in attribute.groups if group.impact.against),
        key=lambda group: (group.impact.p_adjusted, group.impact.z or 0),
    )
    if adverse := [group for group in below if group.impact.verdict == "adverse"]:
        text = f"{against(adverse[0])}. That is under four fifths, and the gap is more than chance explains."
        if others := [quoted(group.group) for group in adverse[1:]]:
            text += f" The verdict is also adverse for {series(others, most=3)}."
        return text
    if below:
        return (
            f"{against(below[0])}. That is under four fifths, but chance could explain the gap: "
            "it is inconclusive, which does not mean fair."
        )
    lowest, highest = min(rates, key=rates.__getitem__), max(rates, key=rates.__getitem__)
    widest = f"{pair(lowest, highest)}{', the lowest of any pair' * (len(rates) > 2)}"
    if rates[lowest] == rates[highest]:
        widest = f"{percent(rates[lowest])} of every group {gets}"
    if _verdict(attribute) == "clear":
        return f"{widest}. That meets the four-fifths rule, even allowing for chance."
    return (
        f"{widest}. The rows are too few to rule out a true ratio under four fifths: it is "
        "inconclusive, which does not mean fair."
    )


def _unknown(attributes: list[AttributeAudit]) -> Iterator[str]:
    for attribute in attributes:
        bounds = [group.impact.bounds for group in attribute.groups]
        if any(b and (b.worst or 0) < FOUR_FIFTHS <= (b.best or 0) for b in bounds):
            yield (
                f"The value of {attribute.columns[0]} is unknown in "
                f"{counted(attribute.unknown, 'row')}: enough to move a ratio across four fifths."
            )


def _scores(result: AuditResult) -> Iterator[str]:
    adverse = [
        f"{quoted(group.group)} ({series(attribute.columns)})"
        for attribute in result.attributes
        for group in attribute.groups
        if group.scoring_impact and group.scoring_impact.verdict == "adverse"
    ]
    if adverse:
        yield (
            "The score is judged apart, by who is on the favorable side of its median. It is "
            f"adverse for {series(adverse, most=3)}."
        )


def _errors(attributes: list[AttributeAudit]) -> Iterator[str]:
    """For each kind of mistake, the attribute whose gap is surest to be large."""
    for gap, metric, whose in (
        ("equal_opportunity", "tpr", "a favorable"),
        ("predictive_equality", "fpr", "an unfavorable"),
    ):
        sure = [(each.gaps[gap].low or 0, each) for each in attributes if gap in each.gaps]
        least, attribute = max(sure, key=lambda pair: pair[0], default=(0, None))
        if attribute is None or least <= 0:
            continue
        rated = [group for group in attribute.groups if group.metrics[metric].value is not None]
        low = min(rated, key=lambda group: group.metrics[metric].high or 0)
        high = max(rated, key=lambda group: group.metrics[metric].low or 0)
        if (low.metrics[metric].high or 0) < (high.metrics[metric].low or 0):
            yield (
                f"Among those with {whose} outcome, {percent(low.metrics[metric].value)} of "
                f"{quoted(low.group)} get the favorable decision, against "
                f"{percent(high.metrics[metric].value)} of {quoted(high.group)}."
            )


def _strata(attributes: list[AttributeAudit]) -> Iterator[str]:
    for attribute in attributes[:2]:
        parity = attribute.conditional_parity
        if parity and parity.gap.value is not None:
            gap = points(parity.gap)
            yield (
                f"Among people alike in {series(parity.columns)}, the widest gap {by(attribute)} "
                f"is {gap.text}{f' (interval {gap.interval})' if gap.interval else ''}; overall it "
                f"is {points(attribute.gaps['demographic_parity']).text}."
            )


def _proxies(attributes: list[AttributeAudit]) -> Iterator[str]:
    revealed = [
        f"{attribute.columns[0]} (AUC {decimal(attribute.proxies.recoverability).text})"
        for attribute in attributes
        if attribute.proxies and (attribute.proxies.recoverability.low or 0) > 0.5
    ]
    if revealed:
        yield (
            f"The features carry information about {series(revealed)}, where 0.5 would be none "
            "and 1 would give the group away."
        )
