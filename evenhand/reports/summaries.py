"""What the studies share: the words for a gain or a harm, and a summary as a box or a curve."""

from collections.abc import Mapping, Sequence
from itertools import takewhile

from evenhand.analyses.study import Effect, Summary, is_rare
from evenhand.reports.charts import Key, Mark, Series
from evenhand.reports.numbers import Number, Style, decimal
from evenhand.reports.tables import Cell
from evenhand.words import series

EFFECT_NAMES: dict[Effect, str] = {"gain": "Gain", "harm": "Harm", "neither": "No clear change"}
EFFECT_CLAUSES: dict[Effect, str] = {
    "gain": "a gain beyond the luck of the splits",
    "harm": "harm beyond the luck of the splits",
    "neither": "no clear gain or harm",
}


def effects_by_size(effects: Mapping[int, Effect], unit: str) -> str | None:
    """`does harm at 25 and 50 research rows, and helps from 400`. None if no size shows either."""
    sizes = sorted(effects)
    harmed, helped = ([size for size in sizes if effects[size] == e] for e in ("harm", "gain"))
    largest = list(takewhile(helped.__contains__, reversed(sizes)))
    clauses = []
    if harmed:
        clauses.append(f"does harm at {series(f'{size:,}' for size in harmed)}")
    if len(helped) == len(largest) > 1:
        clauses.append(f"helps from {helped[0]:,}")
    elif helped:
        clauses.append(f"helps at {series(f'{size:,}' for size in helped)}")
    return ", and ".join([f"{clauses[0]} {unit}", *clauses[1:]]) if clauses else None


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
    return style.or_undefined(summary.mean, summary.reason)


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


def lopsided(selection_rate: float | None, base_rate: float | None) -> str | None:
    """`selects almost nobody`, if one decision is under a quarter as common as its outcome."""
    if selection_rate is None or base_rate is None:
        return None
    for verb, decided, deserved in (
        ("selects", selection_rate, base_rate),
        ("rejects", 1 - selection_rate, 1 - base_rate),
    ):
        if is_rare(decided, deserved):
            return f"{verb} {'very few' if decided >= 0.03 else 'almost nobody'}"
    return None
