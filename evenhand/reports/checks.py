"""The words, the table and the chart of a result's checks."""

from collections.abc import Iterator, Sequence

from evenhand.analyses.checks import HIGHER_IS_BETTER, Check, CheckPart, CheckResult, CheckStatus
from evenhand.reports.charts import BLUE, GREY, MAX_ROWS, RED, Chart, Guide, Key, Row, Rows
from evenhand.reports.metrics import METRICS
from evenhand.reports.numbers import Number, decimal, percent, points, ratio
from evenhand.reports.tables import Cell, Status, Table
from evenhand.reports.wording import by_columns, capital, quoted
from evenhand.words import counted

KEYS: dict[CheckStatus, Key] = {
    "fail": Key("Fails", RED, "diamond"),
    "inconclusive": Key("Inconclusive", GREY, "ring"),
    "pass": Key("Passes", BLUE),
}
TOLD, DRAWN = 4, 12
RULE = (
    "A check passes if its whole interval is within the limit, fails if it is wholly outside, and "
    "is otherwise inconclusive."
)


def having(checks: Sequence[CheckResult], status: CheckStatus) -> list[CheckResult]:
    return [check for check in checks if check.status == status]


def measure(metric: str, columns: Sequence[str], stage: str | None = None) -> str:
    """`gap in true positive rates by race and sex together`."""
    noun = "impact ratio" if metric == "disparate_impact" else METRICS[metric].noun
    by = f" {by_columns(columns)}" if columns else ""
    return noun + by + (f" at the stage {quoted(stage)}" if stage else "")


def figure(check: Check, part: CheckPart) -> Number:
    metric = METRICS[check.metric]
    # Two digits would show 0.896 as 0.90, beside a limit of 0.9.
    style = decimal if metric.style is ratio else metric.style
    return (style if check.worse_by is None else metric.shift)(part.estimate)


def limit(check: Check) -> str:
    """With the digits that the user gave: `at most 2.5 pts`."""
    style = METRICS[check.metric].style
    if check.worse_by is not None:
        style = points if style is percent else style
        return f"no more than {style.tick(check.limit)}{style.unit} worse"
    return f"at {'least' if check.max is None else 'most'} {style.tick(check.limit)}{style.unit}"


def clause(check: CheckResult, *, interval: bool = False) -> str:
    """`the accuracy is 71.0%, and must be at least 80%`."""
    number, subject = (
        figure(check, check),
        f"the {measure(check.metric, check.columns, check.stage)}",
    )
    shown = str(number) if interval else number.text
    if check.worse_by is None:
        return f"{subject} is {shown}, and must be {limit(check)}"
    moves = "has an undefined change" if number.value is None else f"changes by {shown}"
    return f"{subject} {moves}, and must be {limit(check)}"


def share_of(some: Sequence[CheckResult], checks: Sequence[CheckResult]) -> str:
    """`the check`, `1 of 3 checks` or `all 3 checks`."""
    if len(some) < len(checks):
        return f"{len(some)} of {len(checks)} checks"
    return {1: "the check", 2: "both checks"}.get(len(checks), f"all {len(checks)} checks")


def sentences(checks: Sequence[CheckResult]) -> Iterator[str]:
    """Those that fail come first."""
    unmet = [*having(checks, "fail"), *having(checks, "inconclusive")]
    for check in unmet[:TOLD]:
        whose = f" for {quoted(check.model)}" if check.model else ""
        verb = "fails" if check.status == "fail" else "is inconclusive"
        yield f"A check {verb}{whose}: {clause(check, interval=True)}."
    too_few = "Where an interval spans its limit, the rows are too few to tell."
    unsettled = having(unmet[:TOLD], "inconclusive")
    yield from dict.fromkeys(check.reason or too_few for check in unsettled)
    if len(unmet) > TOLD:
        yield f"The table has {counted(len(unmet) - TOLD, 'more check')} that did not pass."
    if passed := having(checks, "pass"):
        yield f"{capital(share_of(passed, checks))} passed."


def checks_table(checks: Sequence[CheckResult]) -> Table:
    def row(check: CheckResult, part: CheckPart) -> dict[str, Cell]:
        named = capital(measure(check.metric, part.columns, part.stage))
        return {
            **({"Model": check.model} if check.model else {}),
            "Check": named if check.worse_by is None else f"{named}: change",
            "Limit": limit(check),
            "Found": figure(check, part),
            "Status": Status(part.status),
            **({"Why": part.reason} if explained else {}),
        }

    parts = [(check, part) for check in checks for part in check.parts]
    explained = any(part.reason for _, part in parts)
    parts.sort(key=lambda pair: list(KEYS).index(pair[1].status))
    return Table("Checks", [row(*pair) for pair in parts], RULE)


def checks_chart(checks: Sequence[CheckResult]) -> Chart:
    """A panel for each of the spec's checks, with a row for each attribute and candidate."""
    panels: dict[tuple[str, float], list[Row]] = {}
    for check in sorted(checks, key=lambda check: list(KEYS).index(check.status)):
        falls = check.worse_by is not None and check.metric in HIGHER_IS_BETTER
        title = f"{capital(measure(check.metric, []))}: {limit(check)}"
        rows = panels.setdefault((title, -check.limit if falls else check.limit), [])
        for part in check.parts:
            label = ": ".join(filter(None, [check.model, part.stage, " and ".join(part.columns)]))
            rows.append(Row.of(label, figure(check, part), KEYS[part.status]))
    drawn = [
        Rows(title, rows[:MAX_ROWS], Guide(line, "Limit"), include=())
        for (title, line), rows in list(panels.items())[:DRAWN]
    ]
    is_cut = sum(len(panel.rows) for panel in drawn) < sum(map(len, panels.values()))
    return Chart("Checks", RULE + " The table has those that are not drawn." * is_cut, drawn)
