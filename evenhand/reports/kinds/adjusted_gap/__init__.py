"""The report of adjusted gaps."""

from evenhand.analyses.adjusted_gap.result import AdjustedGapResult, AttributeGaps, GroupGap
from evenhand.analyses.adjusted_gap.spec import AdjustedGapSpec
from evenhand.reports.charts import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    SKY,
    Chart,
    Guide,
    Key,
    Mark,
    Row,
    Rows,
    foremost,
)
from evenhand.reports.kinds.adjusted_gap.finding import Case, Wording, cases_of
from evenhand.reports.numbers import Style, amount, p_value, percent, ratio
from evenhand.reports.report import Report
from evenhand.reports.tables import Cell, Status, Table
from evenhand.reports.wording import left_to_tables, level, quoted
from evenhand.tables import describe_group
from evenhand.words import series

KEYS = {
    "raw": Key("Raw", GREY, "ring"),
    "judged": Key("Adjusted"),
    "boosted": Key("With boosted controls", ORANGE, "diamond"),
}
MARGIN = Key("Too small to matter", "#e3f1ea", "band")
WHOLE = Key("A gap", BLUE, "band")
NARROWS, WIDENS = Key("Explains some", SKY, "band"), Key("Hides some", RED, "band")
MAX_GROUPS, MAX_WATERFALLS, MAX_STEPS = 12, 4, 10
BASES = {
    "beyond_chance": "Beyond chance, also with boosted controls",
    "within_margin": "Within the margin",
    "no_rows": "No row could be used",
    "no_overlap": "No overlap",
    "separation": "Separation",
    "fades_when_boosted": "Fades with boosted controls",
    "appears_when_boosted": "Appears with boosted controls",
    "little_overlap": "Little overlap",
    "uneven_loss": "Rows left out unevenly",
    "too_uncertain": "Too uncertain",
}


def report(spec: AdjustedGapSpec, result: AdjustedGapResult) -> Report:
    words, cases = Wording(spec), cases_of(result)
    charts = [
        _gaps_chart(spec, result, words.style, "Raw and adjusted gaps", "raw", "judged"),
        _waterfalls(spec, cases, words.style),
        _gaps_chart(spec, result, words.style, "With boosted controls", "judged", "boosted"),
    ]
    return Report(
        title="Adjusted gap",
        subject=words.subject(),
        headline=words.headline(cases),
        tone=result.verdict,
        finding=list(words.finding(cases)),
        charts=charts if spec.controls else charts[:1],
        tables=[t for each in result.attributes for t in _tables(spec, each, words.style)],
    )


def _gaps_chart(
    spec: AdjustedGapSpec, result: AdjustedGapResult, style: Style, title: str, *gaps: str
) -> Chart:
    panels, shown = [], 0
    for attribute in result.attributes:
        drawn = foremost(attribute.compared, _prominence, MAX_GROUPS)
        rows = [
            Row(describe_group(g.group), [Mark(style(getattr(g, gap)), KEYS[gap]) for gap in gaps])
            for g in drawn
        ]
        by = f"By {series(attribute.columns)}, against {quoted(attribute.reference)}"
        panels.append(Rows(by, rows, Guide(0), (-attribute.margin, attribute.margin, MARGIN)))
        shown += len(drawn)
    total = sum(len(attribute.compared) for attribute in result.attributes)
    caption = f"Each group less the reference, with {level(spec.confidence)} intervals."
    caption += left_to_tables(shown, total, "adverse or largest groups")
    return Chart(title, caption, panels, stacked=True)


def _prominence(group: GroupGap) -> float:
    return (group.verdict == "adverse") - 1 / (2 + group.count)


def _waterfalls(spec: AdjustedGapSpec, cases: list[Case], style: Style) -> Chart:
    known = [case for case in cases if case.drivers]
    caption = (
        "From the raw gap, each bar takes away what the groups' difference in one control "
        "accounts for, so its sign is the opposite of that contribution’s. No bar depends on the "
        "order. Thin lines are intervals."
    )
    if spec.outcome:
        caption += " All are from a linear probability model."
    caption += left_to_tables(MAX_WATERFALLS, len(known), "foremost groups")
    panels = [_waterfall(case, style) for case in known[:MAX_WATERFALLS]]
    return Chart("From the raw gap to the adjusted", caption, panels, stacked=True)


def _waterfall(case: Case, style: Style) -> Rows:
    group, drivers = case.group, case.drivers
    steps = [(driver.column, style(driver.contribution)) for driver in drivers]
    if len(rest := steps[MAX_STEPS - 1 :]) > 1:
        others = style(sum(number.value or 0 for _, number in rest))
        steps[MAX_STEPS - 1 :] = [(f"{len(rest):,} other controls", others)]
    rows, left = [Row("Raw gap", [Mark(style(group.raw), WHOLE, base=0)])], group.raw.value or 0
    for name, number in steps:
        share = number.value or 0
        key = NARROWS if share * (group.raw.value or 0) >= 0 else WIDENS
        low, high = (None if end is None else -end for end in (number.high, number.low))
        step = number._replace(value=-share, low=low, high=high)
        rows.append(Row(name, [Mark(step, key, base=left)]))
        left -= share
    last = "Adjusted gap" + ", linear model" * (group.odds_ratio is not None)
    rows.append(Row(last, [Mark(style(group.linear), WHOLE, base=0)]))
    return Rows(case.pair, rows, Guide(0))


def _tables(spec: AdjustedGapSpec, attribute: AttributeGaps, style: Style) -> list[Table]:
    by, reference = series(attribute.columns), quoted(attribute.reference)
    gaps: list[dict[str, Cell]] = []
    checks: list[dict[str, Cell]] = []
    drivers: list[dict[str, Cell]] = []
    for group in attribute.groups:
        name: dict[str, Cell] = {"Group": describe_group(group.group)}
        gap: dict[str, Cell] = {"Raw gap": style(group.raw), "Adjusted gap": style(group.adjusted)}
        check: dict[str, Cell] = {"With boosted controls": style(group.boosted)}
        if group.odds_ratio:
            gap["Odds ratio"] = ratio(group.odds_ratio)
            check["Linear probability model"] = style(group.linear)
        else:
            gap["Sum to close"] = amount(group.sum_to_close) if group.sum_to_close else None
        gap["Adjusted p"] = None if group.p_adjusted is None else p_value(group.p_adjusted)
        gap["Verdict"] = Status(group.verdict)
        check["Overlap"] = None if group.overlap is None else percent(group.overlap)
        check["Given away by"] = ", ".join(group.given_away_by) or None
        check["Basis of the verdict"] = BASES.get(group.basis)
        if group.basis == "reference":
            gap, check = dict.fromkeys(gap), dict.fromkeys(check)
        gaps.append(name | {"People": group.count} | gap)
        checks.append(name | {"People left out": group.lost} | check)
        drivers += [
            name | {"Control": driver.column, "Contribution": style(driver.contribution)}
            for driver in group.drivers
        ]
    closing = " The sum to close would go to whichever of the two is behind." * bool(spec.target)
    adding = "gap of the linear probability model" if spec.outcome else "adjusted gap"
    return [
        Table(f"Gaps by {by}", gaps, f"Each group less {reference}.{closing}"),
        Table(
            f"Checks by {by}",
            checks,
            f"Overlap is the share of the group, or of {reference} if that is smaller, who can be "
            "paired off with like people of the other.",
        ),
        Table(f"Drivers by {by}", drivers, f"They add up to the raw gap less the {adding}."),
    ]
