"""The charts of a monitor's report. Each has time along its x axis."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from evenhand.analyses.checks import Check
from evenhand.analyses.result import exactly
from evenhand.monitors.periods import DAY
from evenhand.monitors.resources import ColumnDrift, Monitor, PeriodFigures, WindowCheck
from evenhand.reports.charts import (
    BLUE,
    GREY,
    MAX_SERIES,
    ORANGE,
    RED,
    SKY,
    Axis,
    Chart,
    Guide,
    Key,
    Plot,
    Series,
)
from evenhand.reports.checks import DRAWN, limit, measure
from evenhand.reports.metrics import METRICS
from evenhand.reports.monitor.tables import BIAS, DISTANCE
from evenhand.reports.numbers import percent, points
from evenhand.reports.wording import capital, left_to_tables
from evenhand.tables import describe_group

QUIET, ALERTING = Key("No alert", BLUE), Key("Alert open", RED, "diamond")
# Joined to the quiet line, a return to the longest window would look like a recovery.
PAST = Key("Past the limit, but no alert", ORANGE, "square")


@dataclass(frozen=True)
class _Timeline:
    x: list[float]
    periods: list[PeriodFigures | None]
    """None where periods have no rows, which breaks a line there."""
    axis: Axis

    @classmethod
    def of(cls, monitor: Monitor, periods: Sequence[PeriodFigures]) -> "_Timeline":
        calendar = monitor.spec.calendar
        by_number = {calendar.number(each.period.timestamp()): each for each in periods}
        numbers = sorted({*by_number, *(number + 1 for number in by_number)})
        x = [_days(calendar.start(number)) for number in numbers]
        # A feed that has stopped shows as empty space up to now.
        now = _days(datetime.now(calendar.zone))
        is_stale = any(alert.type == "stale" and not alert.resolved for alert in monitor.alerts)
        ends = [_days(calendar.start(numbers[0] - 1)), now if is_stale else x[-1]]
        axis = Axis(capital(calendar.period), include=ends, scale="dates")
        return cls(x, [by_number.get(number) for number in numbers], axis)

    def read(self, figure: Callable[[PeriodFigures], float | None]) -> list[float | None]:
        return [figure(period) if period else None for period in self.periods]


def _days(moment: datetime) -> float:
    """By the monitor's wall clock."""
    return moment.replace(tzinfo=UTC).timestamp() / DAY


def charts(monitor: Monitor, periods: Sequence[PeriodFigures]) -> Iterator[Chart]:
    if not periods:
        return
    spec, time = monitor.spec, _Timeline.of(monitor, periods)
    # Until changed checks have been judged, the figures are of the old ones and not the spec's.
    for place, check in enumerate(periods[-1].checks[:DRAWN]):
        yield _check(time, place, check, spec.period)
    yield _drift(time, monitor.findings.drift)
    for attribute in spec.sensitive:
        yield _by_group(time, attribute.column, "selection_rate")
    for attribute in spec.sensitive if spec.has_errors else ():
        yield _by_group(time, attribute.column, "completeness")
    rows = [period.rows if period else 0 for period in time.periods[:-1]]
    bars = Series(Key(colour=SKY), time.x, rows, "bars")
    plot = Plot("", time.axis, Axis("Rows", include=[0]), [bars])
    yield Chart(f"Rows each {spec.period}", "By the time of the decision.", [plot])


def _key(check: WindowCheck) -> Key:
    if check.alerting:
        return ALERTING
    value = check.estimate.value
    return PAST if value is not None and check.status_of(exactly(value)) == "fail" else QUIET


def _check(time: _Timeline, place: int, check: Check, period: str) -> Chart:
    def judged(key: Key) -> Series:
        checks = [each.checks[place] if each else None for each in time.periods]
        ours = [c.estimate if c and _key(c) is key else None for c in checks]
        value, low, high = (
            [getattr(e, end, None) for e in ours] for end in ("value", "low", "high")
        )
        return Series(key, time.x, value, low=low, high=high)

    alone = time.read(lambda each: each.checks[place].own.value)
    series = [
        Series(Key(f"The {period} alone", GREY, "ring"), time.x, alone, "faint"),
        *map(judged, (QUIET, PAST, ALERTING)),
    ]
    name, style = capital(measure(check.metric, [])), METRICS[check.metric].style
    y = Axis(name + f",{style.unit}" * bool(style.unit), style, guide=Guide(check.limit, "Limit"))
    return Chart(
        f"{capital(measure(check.metric, [check.attribute] if check.attribute else []))}: "
        f"{limit(check)}",
        f"After each {period}, the worst attribute's figure and interval over the last 1 to 64 "
        f"{period}s. A jump may be only a change in how many. One {period} alone varies by chance.",
        [Plot("", time.axis, y, _with_values(series))],
    )


def _drift(time: _Timeline, latest: Sequence[ColumnDrift]) -> Chart:
    worst = sorted(latest, key=lambda each: (not each.alerting, -(each.distance or 0)))[:MAX_SERIES]

    def distances(column: str) -> list[float | None]:
        return time.read(lambda p: next((d.distance for d in p.drift if d.column == column), None))

    series = _with_values(
        [
            Series(Key.numbered(place, each.column), time.x, distances(each.column))
            for place, each in enumerate(worst)
        ]
    )
    plot = Plot("", time.axis, Axis("Distance, pts", points, include=[0]), series)
    caption = DISTANCE + left_to_tables(len(worst), len(latest), "columns that drift most")
    return Chart("Drift", caption, [plot] if series else [])


def _by_group(
    time: _Timeline, column: str, figure: Literal["selection_rate", "completeness"]
) -> Chart:
    sizes: Counter[str] = Counter()
    found: list[dict[str, float | None]] = []
    for period in time.periods:
        groups = [group for group in period.groups if group.columns == [column]] if period else []
        sizes.update({describe_group(group.group): group.rows for group in groups})
        found.append({describe_group(group.group): getattr(group, figure) for group in groups})
    series = _with_values(
        [
            Series(Key.numbered(place, name), time.x, [each.get(name) for each in found])
            for place, (name, _) in enumerate(sizes.most_common(MAX_SERIES))
        ]
    )
    name, caption = {
        "selection_rate": ("Selection rate", "Of each period's own rows."),
        "completeness": ("Outcomes known", BIAS),
    }[figure]
    y = Axis(name, percent, include=[0, 1] if figure == "completeness" else [0])
    caption += left_to_tables(MAX_SERIES, len(sizes), "largest groups")
    return Chart(f"{name} by {column}", caption, [Plot("", time.axis, y, series)] if series else [])


def _with_values(series: Sequence[Series]) -> list[Series]:
    return [each for each in series if any(y is not None for y in each.y)]
