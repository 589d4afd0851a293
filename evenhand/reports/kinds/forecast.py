"""The report of a forecast."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from evenhand.analyses.forecast.result import (
    ForecastPoint,
    ForecastResult,
    GroupLoss,
    HeldOutPeriods,
    Period,
)
from evenhand.analyses.forecast.spec import ForecastSpec
from evenhand.reports.charts import (
    GREY,
    INK,
    MAX_ROWS,
    MAX_SERIES,
    Axis,
    Chart,
    Key,
    Plot,
    Row,
    Rows,
    Series,
    foremost,
)
from evenhand.reports.numbers import amount
from evenhand.reports.report import Report
from evenhand.reports.tables import Table, yes_or_no
from evenhand.reports.wording import capital, columns_of, left_to_tables, quoted
from evenhand.tables import describe_group
from evenhand.words import counted, series

OBJECTIVES = {
    "subgroup": "so that the worst-served group’s error is as small as it can be",
    "instantaneous": "so that the largest single error is as small as it can be",
    "pooled": "to the mean error of all points, so groups with more points count for more",
}
# A group is far from the forecast if it runs apart by this share of the forecast's size.
_FAR = 0.2


def report(spec: ForecastSpec, result: ForecastResult) -> Report:
    each = f" per {spec.trajectory}" if spec.trajectory else ""
    return Report(
        title="Ordinary forecast" if result.objective == "pooled" else "Fair forecast",
        subject=(
            f"One forecast of {spec.value}{each} for all groups by {columns_of(spec.sensitive)}, "
            f"fitted {OBJECTIVES[result.objective]}."
        ),
        headline=_headline(spec, result),
        finding=list(_finding(spec, result)),
        charts=list(_charts(spec, result)),
        tables=list(_tables(result)),
    )


def _headline(spec: ForecastSpec, result: ForecastResult) -> str:
    last, tried = result.forecast[-1], result.held_out
    what = "forecast" if last.ahead else "fitted value"
    text = f"The {what} for {spec.period} {_as_given(result)[last.period]} is {amount(last.value)}"
    if last.bounded:
        is_low = last.value == result.lowest
        can = (
            "is assumed to reach" if (spec.lowest if is_low else spec.highest) is None else "can be"
        )
        text += f", the {'least' if is_low else 'most'} that it {can}"
    doubts = []
    if far := _farthest(result):
        side = "below" if (far.mean_error or 0) > 0 else "above"
        doubts.append(f"{quoted(far.group)} runs {amount(abs(far.mean_error or 0))} {side} it")
    if last.ahead and tried and (tried.error is None or tried.error > tried.naive_error > 0):
        doubts.append("repeating the last value did better on held-out periods")
    if result.version > 1 and 3 * spec.horizon > len(result.forecast):
        doubts.append("so far past the data it is a guess")
    return f"{text}, but {series(doubts)}" if doubts else text


def _farthest(result: ForecastResult) -> GroupLoss | None:
    """The group that the one forecast misses most, if it misses it widely and to one side."""
    size = np.mean([abs(point.value) for point in result.forecast if not point.ahead])
    group = max(result.losses, key=lambda group: abs(group.mean_error or 0))
    offset = abs(group.mean_error or 0)
    return group if offset > max(_FAR * size, math.sqrt(group.loss / 2)) else None


def _trial(spec: ForecastSpec, tried: HeldOutPeriods) -> str:
    missed = "without limit" if tried.error is None else f"by {amount(tried.error)}"
    chosen = "" if spec.order else " They were chosen on those periods, which flatters them."
    return (
        f"Fitted to earlier periods alone, such dynamics missed the last "
        f"{counted(tried.periods, 'period')} {missed} (root mean square), and repeating the last "
        f"value missed them by {amount(tried.naive_error)}.{chosen}"
    )


def _finding(spec: ForecastSpec, result: ForecastResult) -> Iterator[str]:
    written = _as_given(result)
    if spec.horizon:
        latest = [point for point in result.forecast if not point.ahead][-1]
        trial = "was not tried on held-out periods."
        if result.held_out:
            trial = f"is only as good as its dynamics. {_trial(spec, result.held_out)}"
        yield (
            f"That is {counted(spec.horizon, 'period')} past the data, which end at "
            f"{written[latest.period]} with a fitted value of {amount(latest.value)}. It has no "
            f"interval, and {trial}"
        )
    if first := next((point for point in result.forecast if point.bounded and point.ahead), None):
        side, field = ("below", "lowest") if first.value == result.lowest else ("above", "highest")
        yield (
            f"At {written[first.period]} the dynamics would go {side} {amount(first.value)}, so "
            f"the forecast is held there. If {spec.value} can be {side} that, set “{field}”."
        )
    ordered = sorted(result.losses, key=lambda group: group.loss)
    best, worst = (amount(math.sqrt(group.loss)).text for group in (ordered[0], ordered[-1]))
    errors = f"{worst} for {quoted(ordered[-1].group)} and {best} for {quoted(ordered[0].group)}"
    if best == worst:
        errors = f"{worst} in every group" if len(ordered) > 1 else worst
    elif len(ordered) > 2:
        errors += ", with the other groups in between"
    yield (
        f"On the data that it was fitted to, the typical error (root mean square) is {errors}. "
        "Errors on new data may be larger."
    )


def _as_given(result: ForecastResult) -> dict[Period, str]:
    """Every period, in order, as its column writes it."""
    periods = [point.period for point in result.forecast]
    written = [str(period) for period in periods]
    if result.date_format:
        moments = pl.Series(np.array(written, "datetime64[us]"))
        spelled = moments.dt.to_string(result.date_format)
        # A column's commonest spelling may lack a part that tells two of its periods apart.
        written = spelled.to_list() if spelled.is_unique().all() else written
    return dict(zip(periods, written, strict=True))


def _charts(spec: ForecastSpec, result: ForecastResult) -> Iterator[Chart]:
    largest = foremost(result.losses, lambda group: group.count, MAX_SERIES)
    keys = {
        tuple(g.group): Key.numbered(at, describe_group(g.group)) for at, g in enumerate(largest)
    }
    others = Key("Other groups", GREY)
    written = _as_given(result)
    place = {period: at for at, period in enumerate(written)}
    lines = [
        Series(
            keys.get(tuple(each.group), others),
            [place[p] for p in each.periods],
            each.values,
            "faint",
        )
        for each in sorted(result.trajectories, key=lambda each: tuple(each.group) in keys)
    ]

    def line(key: Key, points: list[ForecastPoint]) -> Series:
        x, y = [place[point.period] for point in points], [point.value for point in points]
        return Series(key, x, y, "dashed" if key.shape == "dashes" else "line")

    fitted = sum(not point.ahead for point in result.forecast)
    lines.append(line(Key("Fitted", INK, "line"), result.forecast[:fitted]))
    if spec.horizon:
        lines.append(line(Key("Forecast", INK, "dashes"), result.forecast[fitted - 1 :]))
    yield Chart(
        f"{capital(spec.value)} by {spec.period}: trajectories and forecast",
        "Each thin line is one trajectory, drawn straight across its gaps.",
        [Plot("", Axis("", steps=list(written.values())), Axis(""), lines)],
    )
    drawn = sorted(result.losses, key=lambda group: -group.loss)[:MAX_ROWS]
    yield Chart(
        "Each group’s typical error",
        f"The root mean square error, in the units of {spec.value}."
        + left_to_tables(len(drawn), len(result.losses), "worst-served groups"),
        [Rows("", [Row.of(describe_group(g.group), amount(math.sqrt(g.loss))) for g in drawn])],
    )


def _tables(result: ForecastResult) -> Iterator[Table]:
    written = _as_given(result)
    yield Table(
        "The forecast",
        [
            {"Period": written[point.period], "Forecast": point.value}
            for point in result.forecast
            if point.ahead
        ],
        f"The periods past the data, {result.spacing} apart.",
        most=24,
    )
    yield Table(
        "Errors by group",
        [
            {
                "Group": describe_group(group.group),
                "Trajectories": group.trajectories,
                "Points": group.count,
                "Mean squared error": group.loss,
                "Largest squared error": group.worst_error,
                "Forecast minus values": group.mean_error,
            }
            for group in result.losses
        ],
    )
    dynamics = result.dynamics
    figures = {
        "Loss under the objective": result.loss,
        "Least loss of any forecast": result.lower_bound,
        "Loss with the dynamics’ penalty": result.objective_value,
        "Intercept": dynamics.intercept,
        **{
            f"Weight of the value {counted(lag, 'period')} earlier": weight
            for lag, weight in enumerate(dynamics.coefficients, 1)
            if weight
        },
        "Growth factor (under 1, the forecast settles)": dynamics.growth,
    }
    yield Table(
        "The fit and its dynamics",
        [{"Figure": name, "Value": value} for name, value in figures.items()],
    )
    yield Table(
        "Every period",
        [
            {
                "Period": written[p.period] if result.date_format else p.period,
                "Value": p.value,
                "Ahead": yes_or_no(p.ahead),
            }
            for p in result.forecast
        ],
        most=0,
    )
