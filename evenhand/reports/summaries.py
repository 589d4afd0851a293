"""What the studies share: a figure's summary over repetitions, as a box, a curve or cells."""

from collections.abc import Sequence

from evenhand.analyses.summary import Summary
from evenhand.reports.charts import Key, Mark, Series
from evenhand.reports.numbers import Number, Style, decimal
from evenhand.reports.tables import Cell


def box(summary: Summary, style: Style, key: Key) -> Mark:
    median = Number(style, summary.median, summary.min, summary.max, summary.reason)
    if summary.q1 is None or summary.q3 is None:
        return Mark(median, key)
    return Mark(median, key, (summary.q1, summary.q3))


def curve(key: Key, x: Sequence[float], summaries: Sequence[Summary]) -> Series:
    """The means, with lines between the quartiles."""
    return Series(
        key,
        x,
        [summary.mean for summary in summaries],
        low=[summary.q1 for summary in summaries],
        high=[summary.q3 for summary in summaries],
    )


def mean(summary: Summary, style: Style) -> Number:
    return style(summary.mean, summary.reason if summary.mean is None else None)


def in_full(summary: Summary) -> dict[str, Cell]:
    return {
        "Repetitions": summary.repetitions,
        "Mean": summary.mean,
        "SD": summary.sd,
        "Minimum": summary.min,
        "Lower quartile": summary.q1,
        "Median": summary.median,
        "Upper quartile": summary.q3,
        "Maximum": summary.max,
        "Shift": decimal(summary.shift),
        "Reason": summary.reason,
    }
