"""The report of a scan."""

from collections.abc import Iterator

from evenhand.analyses.scan.result import MANY_ROWS, GroupFigure, ScanFinding, ScanResult, Search
from evenhand.analyses.scan.sentences import misjudges, noun
from evenhand.analyses.scan.spec import ScanSpec
from evenhand.reports.charts import GREY, Chart, Guide, Key, Mark, Row, Rows
from evenhand.reports.numbers import Style, change, p_value, percent, points
from evenhand.reports.report import Report
from evenhand.reports.tables import Cell, Table
from evenhand.reports.wording import capital, columns_of, favorable, left_to_tables, level, quoted
from evenhand.words import counted, series

IN_WORDS, DRAWN = 5, 12
INSIDE, REST = Key("There"), Key("Elsewhere", GREY, "ring")
CASES = {
    "fnr": " Its cases are the rows with a favorable outcome; an error is an unfavorable decision.",
    "fpr": " Its cases are the rows with an unfavorable outcome; an error is a favorable decision.",
}


def report(spec: ScanSpec, result: ScanResult) -> Report:
    findings, largest = result.findings, max(result.searches, key=lambda each: each.cases)
    return Report(
        title="Subgroup scan",
        subject=_subject(spec),
        headline=_found(spec, result) if findings else _nothing_found(spec, result),
        tone="concern" if findings else "inconclusive",
        finding=[*_paragraphs(spec, result), *([] if findings else [_could_hide(largest)])],
        charts=[_findings_chart(spec, findings) if findings else _hidden_chart(largest)],
        tables=[
            Table(
                "Findings",
                [_row(spec, finding) for finding in findings],
                "Strongest first. The intervals and p-values allow for the whole search.",
                most=spec.max_findings,
            ),
            Table("Each group over all rows", _group_rows(spec, result.searches)),
            Table(
                "What could have hidden",
                [row for each in result.searches for row in _hidden_rows(each)],
                "The least difference from the other rows that the scan finds four times in five, "
                "in any subgroup of that size that it searches. A smaller one may well be missed.",
            ),
        ],
    )


def _subject(spec: ScanSpec) -> str:
    roles = [f"the {r} is favorable where {favorable(c)}" for r, c in spec.needed.items() if c]
    sought = f"the {noun(spec)} is worse than elsewhere"
    if spec.sensitive:
        gap = f"the gap in {noun(spec)} by {columns_of(spec.sensitive)}"
        sought = f"{gap} is wider than elsewhere or runs the other way"
    return (
        f"A search for where {sought}, by up to "
        f"{counted(spec.longest, 'condition')} on {series(spec.features, most=12)}."
        f"{CASES.get(spec.metric, '')} {capital(', and '.join(roles))}."
    )


def _found(spec: ScanSpec, result: ScanResult) -> str:
    first, count = result.findings[0].sentence.removesuffix("."), len(result.findings)
    if count == 1 and not result.more:
        return first
    return f"{first}. That is the strongest of {'more than ' * result.more}{count:,} findings"


def _nothing_found(spec: ScanSpec, result: ScanResult) -> str:
    """What could hide is given for the search in which it is greatest."""
    tenths = [each.hidden[1].difference for each in result.searches]
    most = None if None in tenths else max(filter(None, tenths))
    hidden = f"a difference of {_up_to(most)} could hide in a tenth of the cases"
    if spec.sensitive and most is not None:
        hidden += ", and more where one group is scarce"
    hidden += _left_aside(result)
    surest = max(result.searches, key=lambda each: each.overall.low or 0)
    if spec.sensitive and (surest.overall.low or 0) > 0:
        return (
            f"The gap in {noun(spec)} between {_names(surest.groups)} is "
            f"{points(surest.overall).text} overall. No context was found to widen a gap, though "
            f"{hidden}"
        )
    overall = surest.overall
    if _is_signed(spec) and (overall.low or 0) * (overall.high or 0) > 0:
        return (
            f"The score {misjudges(overall.value or 0)} overall. No subgroup was found to be "
            f"further off, though {hidden}"
        )
    return f"No {_place(spec)} stands out beyond chance, though {hidden}"


def _left_aside(result: ScanResult) -> str:
    share = result.rows.unusable / (result.rows.unusable + result.rows.used)
    parts = [f"{counted(result.unsearched, 'group')} with too few cases"] * bool(result.unsearched)
    parts += [f"the {percent(share)} of rows that lack a label or score"] * (share >= MANY_ROWS)
    if result.partly_searched:
        parts.append(f"many values of {series(map(quoted, result.partly_searched))}")
    return f". The scan leaves aside {series(parts)}" if parts else ""


def _paragraphs(spec: ScanSpec, result: ScanResult) -> Iterator[str]:
    for place, finding in enumerate(result.findings[:IN_WORDS], 1):
        yield (
            f"{place}. {finding.sentence} The difference is {change(finding.difference)}, and "
            f"these are {finding.count:,} rows, or {percent(finding.count / result.rows.used)}."
        )
    in_table = len(result.findings) - IN_WORDS
    rest = [f"The table lists {in_table:,} more."] * (in_table > 0)
    if (
        rest := rest
        + ["There are further findings: raise max_findings to list them."] * result.more
    ):
        yield " ".join(rest)
    yield _overall(spec, result.searches)
    yield (
        f"The scan tested {counted(result.tested, _place(spec))}. If none differed, it would list "
        f"any in at most {level(1 - spec.confidence)} of such scans."
        + bool(result.findings)
        * (
            " Those that overlap a finding and add nothing to it are merged into it. A finding "
            "says where the difference is, and not what causes it or whether it is justified."
        )
    )


def _overall(spec: ScanSpec, searches: list[Search]) -> str:
    if spec.sensitive:
        surest = sorted(searches, key=lambda each: -(each.overall.low or 0))
        gaps = (f"{points(each.overall)} between {_names(each.groups)}" for each in surest)
        return (
            f"Over all rows the gap is {series(gaps)}. A gap that is the same everywhere is no "
            "finding of a scan: an audit judges it."
        )
    if spec.metric == "calibration":
        return f"Over all rows the score {misjudges(searches[0].overall.value or 0)}."
    return f"Over all rows the {noun(spec)} is {percent(searches[0].overall)}."


def _could_hide(search: Search) -> str:
    sizes = (f"{_up_to(h.difference)} among {counted(h.cases, 'case')}" for h in search.hidden)
    which = f"Between {_names(search.groups)}, a" if search.groups else "A"
    return (
        f"This does not show that all are treated alike. {which} difference could well have gone "
        f"unseen if it was of {series(sizes, last='or')}. Even at those sizes, one in five is "
        "missed. So is any that these columns do not describe."
    )


def _findings_chart(spec: ScanSpec, findings: list[ScanFinding]) -> Chart:
    style, pairs = _style(spec), {_names(each.groups) for each in findings}
    rows = [
        Row(
            f"{place}. {each.description}" + f": {_names(each.groups)}" * (len(pairs) > 1),
            [Mark(style(each.value), INSIDE), Mark(style(each.rest), REST)],
        )
        for place, each in enumerate(findings[:DRAWN], 1)
    ]
    gap = "gap in " * bool(spec.sensitive)
    return Chart(
        f"The {gap}{noun(spec)}, in each {_place(spec)} and elsewhere",
        f"The gap is between {min(pairs)}. " * (bool(spec.sensitive) and len(pairs) == 1)
        + "The intervals allow for the search."
        + " Above 0, the score understates the chance of a favorable outcome." * _is_signed(spec)
        + left_to_tables(len(rows), len(findings), "strongest"),
        [Rows("", rows, guide=None if style is percent else Guide(0))],
    )


def _hidden_chart(search: Search) -> Chart:
    rows = [Row.of(counted(h.cases, "case"), points(h.difference)) for h in search.hidden]
    shown = [row for row, each in zip(rows, search.hidden, strict=True) if each.difference]
    return Chart(
        "What could have hidden",
        "The least difference that the scan finds four times in five, by the size of the subgroup"
        + (f", between {_names(search.groups)}." if search.groups else "."),
        [Rows("", shown)] if shown else [],
    )


def _row(spec: ScanSpec, finding: ScanFinding) -> dict[str, Cell]:
    row: dict[str, Cell] = {"Where": finding.description, "Rows": finding.count}
    if spec.sensitive or spec.metric in CASES:
        row["Cases"] = finding.cases
    return {
        **row,
        **_pair(finding.groups),
        "Gap" if spec.sensitive else capital(noun(spec)): _style(spec)(finding.value),
        "Elsewhere": _style(spec)(finding.rest),
        "Difference": change(finding.difference),
        "Adjusted p": p_value(finding.p_adjusted),
    }


def _group_rows(spec: ScanSpec, searches: list[Search]) -> list[dict[str, Cell]]:
    style = change if spec.metric == "calibration" else percent
    groups = {(each.attribute, g.group): g for each in searches for g in each.groups}
    return [
        {"Group": name, "Attribute": by, "Cases": g.cases, capital(noun(spec)): style(g.value)}
        for (by, name), g in groups.items()
    ]


def _hidden_rows(search: Search) -> Iterator[dict[str, Cell]]:
    for each in search.hidden:
        reason = None if each.difference else "A difference of any size could have gone unseen."
        least = points(each.difference, reason)
        yield _pair(search.groups) | {"Cases in the subgroup": each.cases, "Difference": least}


def _pair(groups: list[GroupFigure]) -> dict[str, Cell]:
    return dict(zip(("Group", "Against"), (each.group for each in groups), strict=False))


def _names(groups: list[GroupFigure]) -> str:
    return series(quoted(each.group) for each in groups)


def _up_to(difference: float | None) -> str:
    return "any size" if difference is None else f"up to {points(difference).text}"


def _place(spec: ScanSpec) -> str:
    return "context" if spec.sensitive else "subgroup"


def _is_signed(spec: ScanSpec) -> bool:
    return spec.metric == "calibration" and not spec.sensitive


def _style(spec: ScanSpec) -> Style:
    return points if spec.sensitive else change if _is_signed(spec) else percent
