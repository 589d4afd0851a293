"""An audit in a few sentences."""

from collections.abc import Iterator

from evenhand.analyses.audit.result import AttributeAudit, AuditResult, GroupAudit
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.reports.kinds.audit.names import by
from evenhand.reports.numbers import FOUR_FIFTHS, change, percent, ratio
from evenhand.reports.wording import capital, counted, excludes_zero, favorable, quoted, series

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
    text = "Inconclusive: adverse impact is neither shown nor ruled out"
    if result.verdict == "clear":
        text = "No adverse impact under the four-fifths rule"
    return text + ", but the score, judged apart, is adverse" * any(_scores(result))


def finding(spec: AuditSpec, result: AuditResult) -> Iterator[str]:
    ordered = sorted(result.attributes, key=lambda each: WORST_FIRST.index(_verdict(each)))
    for place, attribute in enumerate(ordered[:MOST_ATTRIBUTES]):
        again = place > 0 and _verdict(ordered[place - 1]) == _verdict(attribute)
        yield f"{capital(by(attribute))}, {_impact(spec, result, attribute, again=again)}"
    if rest := [_verdict(attribute) for attribute in ordered[MOST_ATTRIBUTES:]]:
        tallies = [f"{rest.count(verdict)} {verdict}" for verdict in WORST_FIRST if verdict in rest]
        yield f"The tables have {counted(len(rest), 'more comparison')}: {series(tallies)}."
    alone = [attribute for attribute in ordered if len(attribute.columns) == 1]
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


def _impact(spec: AuditSpec, result: AuditResult, attribute: AttributeAudit, *, again: bool) -> str:
    """`again` says that the sentence before has the same verdict, and has explained it."""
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
        others = series((quoted(group.group) for group in adverse[1:]), most=3)
        text = f"{against(adverse[0])}. "
        if again:
            return text + f"That too is adverse{others and f', as is the verdict for {others}'}."
        text += "That is under four fifths, and the gap is more than chance explains."
        return text + (others and f" The verdict is also adverse for {others}.")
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
    """The group that most surely misses out more, or less, often than the reference."""
    found = [
        (abs(metric.difference.value or 0) / (high - low), attribute, group)
        for attribute in attributes
        if "equal_opportunity" in attribute.gaps
        and excludes_zero(attribute.gaps["equal_opportunity"])
        for group in attribute.groups
        if excludes_zero((metric := group.metrics["fnr"]).difference)
        if (high := metric.difference.high or 0) > (low := metric.difference.low or 0)
    ]
    if found:
        _, attribute, group = max(found, key=lambda each: each[0])
        reference = next(each for each in attribute.groups if each.group == attribute.reference)
        yield (
            f"Mistakes fall unevenly {by(attribute)}. Among those whose outcome was favorable, the "
            f"decision went against {percent(group.metrics['fnr'].value)} of "
            f"{quoted(group.group)} and "
            f"{percent(reference.metrics['fnr'].value)} of {quoted(reference.group)}."
        )


def _strata(attributes: list[AttributeAudit]) -> Iterator[str]:
    """For the first attribute, the group that most surely differs from the reference."""
    parity = attributes[0].conditional_parity
    if parity is None:
        return
    others = [g for g in parity.groups if g.group != attributes[0].reference]
    tested = [group for group in others if group.p_value is not None]
    if group := min(tested, key=lambda group: group.p_value or 0, default=None):
        yield (
            f"{capital(by(attributes[0]))}, the rate of {quoted(group.group)} minus that of "
            f"{quoted(attributes[0].reference)} is "
            f"{change.write(group.overall.value or 0)} percentage points overall, and "
            f"{change.write(group.within.value or 0)} among people alike in "
            f"{series(parity.columns)}"
            f"{'' if excludes_zero(group.within) else ', which chance could explain'}."
        )


def _proxies(attributes: list[AttributeAudit]) -> Iterator[str]:
    revealed = [
        f"{attribute.columns[0]} (scoring {ratio(attribute.proxies.recoverability).text})"
        for attribute in attributes
        if attribute.proxies and (attribute.proxies.recoverability.low or 0) > 0.5
    ]
    if revealed:
        yield (
            f"A model can guess {series(revealed)} from the features better than by chance, "
            "which scores 0.5; certainty scores 1."
        )
