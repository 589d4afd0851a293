"""An audit in a few sentences."""

from collections.abc import Iterable, Iterator

from evenhand.analyses.audit.findings import WORST_FIRST, Verdict, worst_of
from evenhand.analyses.audit.result import AttributeAudit, AuditResult, GroupAudit
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.reports.kinds.audit.concerns import (
    concern_paragraph,
    doubt_paragraph,
    mistakes,
    told_apart,
)
from evenhand.reports.kinds.audit.proxies import proxy_sentences
from evenhand.reports.kinds.audit.strata import strata_paragraph
from evenhand.reports.kinds.audit.verdicts import (
    SCORING,
    by,
    count_on,
    hangs_on_small,
    hangs_on_unknown,
    impact_on,
    judged_rates,
    parity_on,
    rates_of,
    set_aside,
    too_small,
    unit,
    without_error_rates,
    worst,
)
from evenhand.reports.metrics import METRICS
from evenhand.reports.numbers import percent, ratio
from evenhand.reports.wording import capital, excludes_zero, favorable, quoted
from evenhand.tables import Group
from evenhand.words import counted, series

MAX_ATTRIBUTES = 4
APART = "The score is judged apart."
GAP_OF_RATE = {"tpr": "equal_opportunity", "fpr": "predictive_equality"}

Paragraph = tuple[Verdict, Iterable[str]]
"""Sentences, and the verdict that they give, by which they are put in order."""


def subject(spec: AuditSpec) -> str:
    roles = {"decision": spec.prediction, "outcome": spec.outcome, "score": spec.score}
    first, *others = [(role, favorable(label)) for role, label in roles.items() if label]
    clauses = [f"The {first[0]} is favorable where {first[1]}"]
    clauses += [f"the {role} where {clause}" for role, clause in others]
    return f"{series(clauses)}.{counting(spec)}"


def counting(spec: AuditSpec) -> str:
    weights = f" Rates are weighted by {spec.weight}." if spec.weight else ""
    people = f" Each row stands for as many people as {spec.count} says." if spec.count else ""
    return people + weights


def finding(spec: AuditSpec, result: AuditResult) -> Iterator[str]:
    """What gives the audit its verdict comes first."""
    alone = [each for each in _worst_first(result, result.impact_of) if len(each.columns) == 1]
    paragraphs: list[Paragraph] = [
        ("adverse", weight_paragraph(spec, result)),
        ("concern", concern_paragraph(spec, result)),
        *_over_all_rows(spec, result),
        *_within_strata(spec, result),
        ("inconclusive", doubt_paragraph(spec, result)),
        ("clear", _means(spec, result, alone)),
        ("clear", _set_aside(spec, result)),
        ("clear", _unknown(spec, alone)),
        ("clear", _errors(result, alone)),
        ("clear", _uncompared(result)),
        ("clear", proxy_sentences(spec, result)),
    ]
    for _, sentences in sorted(paragraphs, key=lambda each: WORST_FIRST.index(each[0])):
        if paragraph := " ".join(sentences):
            yield paragraph


def weight_paragraph(spec: AuditSpec, result: AuditResult) -> Iterator[str]:
    if result.weight_like_count:
        yield (
            f"The weights in {spec.weight} look like numbers of people. If they are, give that "
            "column as “count” and not as “weight”: here each row counts as one sampled person, "
            "which understates the evidence and the shortfall."
        )


def _worst_first(result: AuditResult, rate: str) -> list[AttributeAudit]:
    return sorted(result.attributes, key=lambda each: WORST_FIRST.index(worst([each], rate)))


def _opening(spec: AuditSpec, attribute: AttributeAudit) -> str:
    scope = "end to end " * bool(spec.stages) + "over all rows " * bool(spec.given)
    return capital(scope + by(attribute))


def _over_all_rows(spec: AuditSpec, result: AuditResult) -> Iterator[Paragraph]:
    for rate in judged_rates(spec, result):
        # Estimated groups have a section of their own.
        if not (attributes := [a for a in _worst_first(result, rate) if not a.estimated]):
            return
        verdicts = [worst([attribute], rate) for attribute in attributes]
        if rate != result.impact_of:
            first, *others = attributes
            text = f"{APART} {_opening(spec, first)}, {_impact(spec, first, rate)}"
            rest = [f"{worst([each], rate)} {by(each)}" for each in others]
            yield verdicts[0], [text + f" It is {series(rest)}." * bool(rest)]
            continue
        for place, attribute in enumerate(attributes[:MAX_ATTRIBUTES]):
            text = _impact(spec, attribute, rate, again=verdicts[place] in verdicts[:place])
            yield verdicts[place], [f"{_opening(spec, attribute)}, {text}"]
        if more := verdicts[MAX_ATTRIBUTES:]:
            tallies = [f"{more.count(each)} {each}" for each in WORST_FIRST if each in more]
            text = f"The tables have {counted(len(more), 'more comparison')}: {series(tallies)}."
            yield more[0], [text]


def _within_strata(spec: AuditSpec, result: AuditResult) -> Iterator[Paragraph]:
    """For each rate, the attribute that fares worst within strata, and any that fails overall."""
    for rate in spec.judged_rates:
        judged = [
            (parity.verdict or "clear", each)
            for each in _worst_first(result, rate)
            if (parity := parity_on(each, rate))
        ]
        judged.sort(key=lambda pair: (WORST_FIRST.index(pair[0]), len(pair[1].columns)))
        for place, (verdict, attribute) in enumerate(judged):
            if rate == result.impact_of:
                failed = _failed_overall(result, attribute)
                if place == 0 or failed:
                    yield worst_of([verdict, *failed]), strata_paragraph(spec, attribute, rate)
            elif place == 0 and verdict not in ("clear", worst(result.attributes, rate)):
                yield verdict, [APART, *strata_paragraph(spec, attribute, rate)]


def _failed_overall(result: AuditResult, attribute: AttributeAudit) -> list[Verdict]:
    """How a single attribute's main rate fails over all rows, if it does."""
    if len(attribute.columns) > 1:
        return []
    if worst([attribute], result.impact_of) == "adverse":
        return ["adverse"]
    gaps = [(concern.metric, concern.columns) for concern in result.concerns]
    return ["concern"] if (result.impact_of, attribute.columns) in gaps else []


def _impact(spec: AuditSpec, attribute: AttributeAudit, rate: str, *, again: bool = False) -> str:
    """`again` says that the sentence before has the same verdict, and has explained it."""
    gets = "get the favorable decision" if spec.prediction else "have the favorable outcome"
    if rate == SCORING:
        gets = "score on the favorable side of the median"
    rates = rates_of(attribute, rate)
    if len(rates) < 2:
        return "there is only one group to measure, so nothing can be compared."
    if max(rates.values()) == 0:
        return f"the share who {gets} is 0 in every group, so the ratio of rates is undefined."
    if min(rates.values()) == 1 and worst([attribute], rate) != "clear":
        return f"all {gets}, in every group. Check what the spec calls favorable."

    def compare(group: Group, other: Group, aside: str = "") -> str:
        own, base = rates[tuple(group)], rates[tuple(other)]
        text = (
            f"{percent(own)} of {quoted(group)} {gets}, against {percent(base)} of {quoted(other)}"
        )
        return f"{text}{aside}: a ratio of {ratio(own / base)}" if base else f"{text}{aside}"

    pair, verdict = _telling_pair(spec, attribute, rate, again=again)
    named = _named_reference(spec, attribute, rate)
    if pair is None:
        shared = percent(min(rates.values()))
        every = "every group" if len(set(rates.values())) == 1 else "every group that counts"
        every += " that has one" * (len(rates) < len(attribute.groups) and every == "every group")
        return f"the share who {gets} is {shared} in {every}. {verdict}"
    if named is None or named in pair:
        return f"{compare(*pair, ', the reference' * (named == pair[1]))}. {verdict}"
    return (
        f"{compare(pair[0], named, ', the reference')}. Against {quoted(pair[1])}, at "
        f"{percent(rates[tuple(pair[1])])}, the ratio is "
        f"{ratio(rates[tuple(pair[0])] / rates[tuple(pair[1])])}. {verdict}"
    )


def _named_reference(spec: AuditSpec, attribute: AttributeAudit, rate: str) -> Group | None:
    named = {each.column for each in spec.sensitive if each.reference is not None}
    has_rate = tuple(attribute.reference) in rates_of(attribute, rate)
    return attribute.reference if has_rate and named & set(attribute.columns) else None


def _telling_pair(
    spec: AuditSpec, attribute: AttributeAudit, rate: str, *, again: bool
) -> tuple[tuple[Group, Group] | None, str]:
    """The pair that the verdict rests on, unless all rates are equal, and the verdict in words."""
    impacts = [(group.group, impact_on(group, rate)) for group in attribute.groups]
    # The surest comes first, since the lowest ratio is often that of a handful of people.
    below = sorted(
        ((group, impact) for group, impact in impacts if impact.against),
        key=lambda each: (each[1].p_adjusted, each[1].z or 0),
    )
    if below:
        group, impact = below[0]
        adverse = [quoted(each) for each, found in below[1:] if found.verdict == "adverse"]
        others = series(adverse, most=3)
        if impact.verdict != "adverse":
            among = " among this many comparisons" * (spec.families > 1 or len(impacts) > 2)
            text = (
                f"That is under four fifths, but{among} chance could explain the gap: it is "
                "inconclusive, which does not mean fair."
            )
        elif again:
            text = f"That too is adverse{others and f', as is the verdict for {others}'}."
        else:
            text = "That is under four fifths, and the gap is more than chance explains."
            text += others and f" The verdict is also adverse for {others}."
        return (group, impact.against or []), text

    rates, aside = rates_of(attribute, rate), [g.group for g in set_aside(attribute, rate)]
    kept = [list(group) for group in rates if list(group) not in aside]
    if len(kept) < 2:
        kept = [list(group) for group in rates]
    lowest, highest = (end(kept, key=lambda group: rates[tuple(group)]) for end in (min, max))
    pair = None if rates[tuple(lowest)] == rates[tuple(highest)] else (lowest, highest)
    if worst([attribute], rate) == "clear":
        meets = (
            "No pair is further apart, and that" if pair and len(kept) > 2 and not aside else "That"
        )
        return pair, f"{meets} meets the four-fifths rule, even allowing for chance."
    why = "The rows are too few to rule out a true ratio under four fifths"
    if len(impacts) > 2:
        unsure = [g for g in attribute.groups if impact_on(g, rate).verdict == "inconclusive"]
        unsure.sort(key=lambda group: count_on(group, rate))
        sizes = (f"{quoted(g.group)} ({counted(count_on(g, rate), *unit(spec))})" for g in unsure)
        why += f" for {series(sizes, most=3)}"
    if blank := [quoted(group) for group, _ in impacts if tuple(group) not in rates]:
        why = f"But there is no rate for {series(blank, most=3)}"
    elif highest in aside:
        why = f"But {quoted(highest)} is too small to set the highest rate"
    elif hangs_on_small(attribute, rate):
        why = f"But the rate of {quoted(aside[0])}, a small group, is much higher"
    return pair, f"{why}: it is inconclusive, which does not mean fair."


def _means(spec: AuditSpec, result: AuditResult, alone: list[AttributeAudit]) -> Iterator[str]:
    """The median hides how far apart the scores are, so their means are always given."""
    if spec.score is None:
        return
    told = next((c.columns for c in result.concerns if c.metric == "mean_score"), None)
    for attribute in (each for each in alone[:MAX_ATTRIBUTES] if each.columns != told):
        groups = [g for g in attribute.groups if g.metrics["mean_score"].value is not None]
        large = [group for group in groups if not impact_on(group, SCORING).excluded]
        groups = sorted(large if len(large) > 1 else groups, key=_mean)
        if len(groups) > 1:
            low, high = told_apart(_mean(groups[0]), _mean(groups[-1]))
            yield (
                f"{_opening(spec, attribute)}, the mean {spec.score.column} is {low} for "
                f"{quoted(groups[0].group)} and {high} for {quoted(groups[-1].group)}."
            )


def _mean(group: GroupAudit) -> float:
    return group.metrics["mean_score"].value or 0


def _set_aside(spec: AuditSpec, result: AuditResult) -> Iterator[str]:
    """The first attribute in which a small group's rate is above the highest."""
    for rate in spec.judged_rates:
        telling = [each for each in result.attributes if spec.preset or hangs_on_small(each, rate)]
        found = [(each, aside) for each in telling if (aside := set_aside(each, rate))]
        for attribute, aside in found[:1]:
            named = series(
                (
                    f"{quoted(group.group)} ({percent(group.metrics[rate].value)} of "
                    f"{counted(count_on(group, rate), *unit(spec))})"
                    for group in aside
                ),
                most=3,
            )
            yield (
                f"{capital(by(attribute))}, the {METRICS[rate].noun} is higher for {named}, but a "
                f"group under {too_small(spec)} does not set the highest rate."
            )
            if not spec.preset:
                return


def _unknown(spec: AuditSpec, attributes: list[AttributeAudit]) -> Iterator[str]:
    for attribute in attributes:
        if any(hangs_on_unknown(attribute, rate) for rate in spec.judged_rates):
            yield (
                f"The value of {attribute.columns[0]} is unknown for "
                f"{counted(attribute.unknown, *unit(spec))}: enough to move a ratio across four "
                "fifths."
            )


def _errors(result: AuditResult, attributes: list[AttributeAudit]) -> Iterator[str]:
    """Where mistakes are no concern: for each kind, the group that most surely differs."""
    doubted = result.doubts[:1] if result.verdict == "inconclusive" else []
    if any(concern.metric in GAP_OF_RATE for concern in (*result.concerns, *doubted)):
        return
    opened = None
    for rate, gap in GAP_OF_RATE.items():
        found = [
            (abs(metric.difference.value or 0) / (high - low), attribute, group)
            for attribute in attributes
            if gap in attribute.gaps and excludes_zero(attribute.gaps[gap])
            for group in attribute.groups
            if excludes_zero((metric := group.metrics[rate]).difference)
            if (high := metric.difference.high or 0) > (low := metric.difference.low or 0)
        ]
        if not found:
            continue
        _, attribute, group = max(found, key=lambda each: each[0])
        reference = next(each for each in attribute.groups if each.group == attribute.reference)
        if attribute is not opened:
            mild = ", though not so as to raise a concern" * (result.version > 1)
            yield f"Mistakes {'also ' * bool(opened)}fall unevenly {by(attribute)}{mild}."
            opened = attribute
        own, other = (each.metrics[rate].value or 0 for each in (group, reference))
        yield capital(mistakes(rate, own, other, quoted(group.group), quoted(reference.group)))


def _uncompared(result: AuditResult) -> Iterator[str]:
    if groups := without_error_rates(result):
        yield (
            "Mistakes cannot be fully compared: there is no favorable outcome, or no unfavorable "
            f"one, for {series(map(quoted, groups), most=3)}."
        )
