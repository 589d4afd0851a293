"""An audit's tables."""

from collections.abc import Iterator

from evenhand.analyses.audit.findings import ERROR_CONCERNS, WORST_FIRST
from evenhand.analyses.audit.result import AttributeAudit, AuditResult, GroupAudit, Proxy
from evenhand.analyses.audit.spec import AuditSpec
from evenhand.reports.kinds.audit.concerns import MEANS, measure, style_of
from evenhand.reports.kinds.audit.publication import summary
from evenhand.reports.kinds.audit.strata import adverse_table, strata_tables
from evenhand.reports.kinds.audit.verdicts import (
    by,
    count_on,
    highest,
    impact_on,
    is_adverse_only_in_strata,
    judged_rates,
    too_small,
    unit,
)
from evenhand.reports.metrics import GAPS, METRICS
from evenhand.reports.numbers import amount, change, decimal, p_value, people, percent, ratio
from evenhand.reports.tables import Cell, Status, Table, yes_or_no
from evenhand.reports.wording import capital, level, quoted
from evenhand.tables import describe_group
from evenhand.words import counted, series

ERROR_RATES = ("base_rate", "tpr", "fpr", "ppv", "npv", "accuracy")
AGAINST = ("Under four fifths of", "Ratio to it", "Adjusted p")
SCORE_METRICS = ("mean_score", "smd", "auc", "calibration_error")
DIFFERENCES = {**dict.fromkeys(MEANS, amount), "auc": decimal}
SIZES = {
    **dict.fromkeys(
        ("selection_rate", "conditional_parity"),
        "5 points in selection rates, or 2 if an unfavorable result is 1.25 times as common",
    ),
    **dict.fromkeys(("tpr", "fpr"), "10 points in true or false positive rates"),
    **dict.fromkeys(MEANS, "0.2 standard deviations in mean scores"),
    **dict.fromkeys(ERROR_CONCERNS, "0.2 standard deviations in mean or absolute errors"),
    "accuracy": "10 points in accuracy",
    "scoring_rate": "8 points in scoring rates",
    "auc": "0.1 in AUCs",
    "missing_rate": "5 points in the share with no value",
}


def tables(spec: AuditSpec, result: AuditResult) -> Iterator[Table]:
    attributes, rates = result.attributes, judged_rates(spec, result)
    if spec.preset:
        yield from summary(spec, result)
        yield from (_local_law(spec, each, rate) for rate in rates for each in attributes)
    impacts = [
        _impact("Impact" if rate == result.impact_of else "Impact of the score", spec, each, rate)
        for rate in rates
        for each in attributes
    ]
    strata = [table for rate in rates for each in attributes for table in adverse_table(each, rate)]
    concerns = [concerns_table(spec, result)]
    # The tables that give the verdict come first.
    if result.verdict == "concern":
        yield from concerns + impacts
    elif is_adverse_only_in_strata(spec, result):
        yield from strata + impacts + concerns
    else:
        yield from impacts + strata + concerns
    yield gaps_table(spec, result)
    if spec.outcome and spec.prediction:
        caption = (
            "Positive means favorable. The base rate is the share with a favorable outcome; a "
            "predictive value is the share of decisions of that kind that proved right."
        )
        yield from (metrics_table("Errors", each, ERROR_RATES, caption) for each in attributes)
    if spec.score:
        caption = "The standardised difference is from the reference group, in standard deviations."
        yield from (metrics_table("Scores", each, SCORE_METRICS, caption) for each in attributes)
    for attribute in attributes:
        yield _unknown(spec, attribute)
        for rate in rates:
            yield from strata_tables(spec, attribute, rate)
        yield from _proxies(attribute)
    yield from _details(spec, result)


def _ordered(attribute: AttributeAudit, rate: str = "selection_rate") -> list[GroupAudit]:
    """The worst verdicts first. A table that is cut short also keeps the largest groups."""
    is_cut = len(attribute.groups) > Table.most
    return sorted(
        attribute.groups,
        key=lambda g: (WORST_FIRST.index(impact_on(g, rate).verdict), -g.count * is_cut),
    )


def _unknown_rows(spec: AuditSpec, attribute: AttributeAudit, rate: str) -> str:
    whose = f"{capital(unit(spec)[1])} whose {series(attribute.columns, last='or')} is unknown"
    return f"{whose}: {attribute.unknown_by_rate.get(rate, attribute.unknown):,}."


def _local_law(spec: AuditSpec, attribute: AttributeAudit, rate: str) -> Table:
    rows = []
    for group in attribute.groups:
        impact = impact_on(group, rate)
        row: dict[str, Cell] = {
            "Category": describe_group(group.group),
            "Applicants": count_on(group, rate),
        }
        if rate == "selection_rate":
            row["Selected"] = group.selected
        row[METRICS[rate].name] = percent(group.metrics[rate].value, group.metrics[rate].reason)
        row["Impact ratio"] = ratio(impact.ratio.value, impact.ratio.reason)
        if any(impact_on(each, rate).excluded for each in attribute.groups):
            row["Left out"] = (
                f"under {level(spec.min_share or 0)} of rows" if impact.excluded else ""
            )
        rows.append(row)
    unknown = _unknown_rows(spec, attribute, rate)
    caption = f"Impact ratios are against the category with the highest rate. {unknown}"
    if "Left out" in rows[0]:
        caption += (
            " A category that is left out does not set that rate, and shows the ratio that it "
            "would have had."
        )
    title = f"Local Law 144: {METRICS[rate].noun}s {by(attribute)}"
    return Table(title, rows, caption, most=len(rows))


def _impact(title: str, spec: AuditSpec, attribute: AttributeAudit, rate: str) -> Table:
    rates = {tuple(group.group): group.metrics[rate].value or 0 for group in attribute.groups}
    any_below = any(impact_on(group, rate).against for group in attribute.groups)
    rows = []
    for group in _ordered(attribute, rate):
        impact = impact_on(group, rate)
        row: dict[str, Cell] = {
            "Group": describe_group(group.group),
            "Verdict": Status(impact.verdict),
            "Impact ratio": ratio(impact.ratio),
            METRICS[rate].name: percent(group.metrics[rate]),
            capital(unit(spec)[1]): count_on(group, rate),
            "Shortfall": people(impact.shortfall, impact.ratio.reason),
            **dict.fromkeys(AGAINST if any_below else ()),
        }
        if impact.against:
            over = ratio(rates[tuple(group.group)] / rates[tuple(impact.against)])
            cells = describe_group(impact.against), over, p_value(impact.p_adjusted)
            row |= zip(AGAINST, cells, strict=True)
        rows.append(row)
    caption = (
        f"The impact ratio is a group’s rate over that of {quoted(highest(attribute, rate))}, and "
        "the shortfall is how many more of its people that rate would favor. Under each figure is "
        f"its {level(spec.confidence)} interval. The verdict is on the four-fifths rule alone"
        f"{', over all rows' * bool(spec.given)}."
    )
    if any(impact_on(group, rate).excluded for group in attribute.groups):
        caption += (
            f" Groups under {too_small(spec)} do not set that rate, and one that is above it shows "
            "a ratio of 1."
        )
    if any_below:
        caption += " The last columns give the pair that most surely fails it."
    if attribute.unknown:
        caption += f" {_unknown_rows(spec, attribute, rate)}"
    return Table(f"{title} {by(attribute)}", rows, caption)


def concerns_table(spec: AuditSpec, result: AuditResult) -> Table:
    return Table(
        "Concerns",
        [
            {
                "Measure": capital(measure(spec, concern)),
                "Group": describe_group(concern.group),
                "Its figure": style_of(concern)(concern.value),
                "Against": describe_group(concern.against),
                "That group’s": style_of(concern)(concern.against_value),
                "Difference": DIFFERENCES.get(concern.metric, change)(concern.difference),
                "Adjusted p": p_value(concern.p_adjusted),
                "By": " / ".join(concern.columns),
            }
            for concern in result.concerns
        ],
        "Gaps that are beyond chance and large enough to matter, which by convention is "
        f"{'; '.join(dict.fromkeys(SIZES[concern.metric] for concern in result.concerns))}.",
        most=20,
    )


def gaps_table(spec: AuditSpec, result: AuditResult) -> Table:
    def named(gap: str) -> str:
        metric = GAPS[gap]
        name = f"{metric.criterion}: the {metric.noun}" if metric.criterion else metric.name
        return name.replace(METRICS["selection_rate"].noun, METRICS[result.impact_of].noun)

    rows: list[dict[str, Cell]] = [
        {"Criterion": named(gap)}
        | {capital(by(each)): GAPS[gap].style(each.gaps[gap]) for each in result.attributes}
        for gap in GAPS
        if gap in result.attributes[0].gaps
    ]
    caption = (
        "A gap is the highest group’s figure minus the lowest’s, in percentage points (pts). If "
        f"its {level(spec.confidence)} interval starts at 0, chance could explain it. Every "
        "group counts, however small, unless its rate is undefined. Disparate impact is a ratio, "
        "so there 1 means no difference."
    )
    return Table("Gaps between groups", rows, caption)


def metrics_table(
    title: str, attribute: AttributeAudit, names: tuple[str, ...], caption: str
) -> Table:
    rows = []
    for group in _ordered(attribute):
        row: dict[str, Cell] = {"Group": describe_group(group.group)}
        for name in filter(group.metrics.__contains__, names):
            row[METRICS[name].name] = METRICS[name].style(group.metrics[name])
        rows.append(row)
    if names == SCORE_METRICS:
        caption += f" The reference is {quoted(attribute.reference)}."
    return Table(f"{title} {by(attribute)}", rows, caption)


def _unknown(spec: AuditSpec, attribute: AttributeAudit) -> Table:
    unknown = counted(attribute.unknown, *unit(spec))
    return Table(
        f"Unknown rows {by(attribute)}",
        [
            {
                "Group": describe_group(group.group),
                "Impact ratio": ratio(group.impact.ratio.value, group.impact.ratio.reason),
                "At worst": ratio(bounds.worst),
                "At best": ratio(bounds.best),
            }
            for group in _ordered(attribute)
            if (bounds := group.impact.bounds)
        ],
        f"The range over every way to assign the {unknown} in no group.",
    )


def _proxies(attribute: AttributeAudit) -> Iterator[Table]:
    if (proxies := attribute.proxies) is None:
        return
    has_blanks = any(proxy.blank_gap is not None for proxy in proxies.features)
    yield Table(
        f"Proxies {by(attribute)}",
        [_proxy(proxy, has_blanks) for proxy in proxies.features],
        f"On {counted(proxies.rows, 'row')}, the AUC of a model that tells the group from all the "
        f"features is {decimal(proxies.recoverability)}; 0.5 is guessing.",
    )


def _proxy(proxy: Proxy, has_blanks: bool) -> dict[str, Cell]:
    row: dict[str, Cell] = {
        "Feature": proxy.column,
        "Distance": decimal(proxy.distance, proxy.reason),
        "Distance by chance": decimal(proxy.distance_floor, proxy.reason),
        "Divergence": decimal(proxy.kld, proxy.reason),
        "Divergence by chance": decimal(proxy.kld_floor, proxy.reason),
    }
    if has_blanks:
        gaps = {"Gap in blanks": proxy.blank_gap, "Gap in blanks by chance": proxy.blank_gap_floor}
        row |= {name: None if gap is None else decimal(gap) for name, gap in gaps.items()}
    return row


def _details(spec: AuditSpec, result: AuditResult) -> Iterator[Table]:
    groups = [
        ({"Attribute": " / ".join(each.columns), "Group": describe_group(group.group)}, each, group)
        for each in result.attributes
        for group in each.groups
    ]
    yield Table(
        "Every metric",
        [
            {
                **named,
                "Metric": METRICS[name].name,
                "Value": decimal(metric),
                "Reference": describe_group(attribute.reference),
                "Difference": decimal(metric.difference),
                "Ratio": decimal(metric.ratio),
            }
            for named, attribute, group in groups
            for name, metric in sorted(group.metrics.items())
        ],
        "A difference is group minus reference, and a ratio group over reference.",
        most=0,
    )
    yield Table(
        "Counts and tests",
        [
            {
                **named,
                capital(unit(spec)[1]): group.count,
                "Favorable": group.selected,
                **{name.upper(): count for name, count in group.confusion or ()},
                **({"People": group.people} if spec.id_column else {}),
                "Effective size": group.effective_size,
                "Below four fifths": yes_or_no(group.impact.below_four_fifths),
                "z": group.impact.z,
                "Unadjusted p": group.impact.p_value,
                "Verdict": group.impact.verdict,
                "Why": group.impact.reason,
            }
            for named, _, group in groups
        ],
        "The test is against the group with the highest rate.",
        most=0,
    )
