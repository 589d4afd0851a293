"""What the latest rows lack. A long window can pass on old rows, and say nothing of those."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from evenhand.analyses.checks import SELECTION_GAPS
from evenhand.methods.arrays import Floats
from evenhand.methods.metrics.counts import divide
from evenhand.monitors.groups import Grouped
from evenhand.monitors.records import FAVORABLE, UNFAVORABLE

# A count has stopped if it is a tenth of what was to be expected, of at least so many rows.
ENOUGH_ROWS, TRICKLE = 20, 0.1
GROUPS_OVERDUE = {"hour": 48, "day": 14, "week": 4, "month": 2}
"""Groups may come late, but after so many periods without them the monitor is blind."""


class Uncovered(NamedTuple):
    sentence: str
    """It names no group."""
    is_blind: bool = False


def uncovered(attributes: Sequence[Grouped], recent: slice) -> Iterator[Uncovered]:
    spec = attributes[0].spec
    of_errors = [check for check in spec.checks if check.metric not in SELECTION_GAPS]
    checked, needs_outcomes = (
        {at for check in checks for each in spec.covered_by(check) for at in each}
        for checks in (spec.checks, of_errors)
    )
    for at in sorted(checked):
        yield from islice(_of_groups(attributes[at], recent, at in needs_outcomes), 1)
    if of_errors:
        yield from islice(_of_outcomes(attributes[0], recent), 1)


def _of_groups(grouped: Grouped, recent: slice, needs_outcomes: bool) -> Iterator[Uncovered]:
    """Each lack would cause those after it."""
    spec, column = grouped.spec, grouped.columns[0]
    periods, tables = grouped.periods[recent], grouped.tables[recent]
    parts = {"rows": tables, "decisions": tables[:, :, 1:]}
    if needs_outcomes:
        parts["outcomes"] = tables[:, :, 1:, 1:]
    for noun, part in parts.items():
        rows = part.sum(axis=(2, 3))
        lasts = [_last(each, rows.sum(axis=1)) for each in rows.T[:-1] if each.any()]
        if stopped := [int(periods[last]) for last in lasts if last is not None]:
            going_on, since = lasts.count(None), spec.calendar.name(max(stopped))
            is_overdue = periods[-1] - max(stopped) >= GROUPS_OVERDUE[spec.period]
            yield Uncovered(
                f"A group of {column!r} has next to no {noun} after {since}, so the checks "
                f"{'of error rates ' * (noun == 'outcomes')}say nothing of it since."
                if going_on
                else f"Next to no row after {since} has a value for {column!r} yet, so the checks "
                "say nothing of those.",
                noun == "rows" and going_on < 2 and is_overdue,
            )


def _of_outcomes(grouped: Grouped, recent: slice) -> Iterator[Uncovered]:
    decided = grouped.tables[recent, :, 1:].sum(axis=(1, 2))
    known = decided[:, 1:].sum(axis=1)
    for outcome, part, whole in (
        ("an outcome", known, decided.sum(axis=1)),
        ("a favorable outcome", decided[:, FAVORABLE], known),
        ("an unfavorable outcome", decided[:, UNFAVORABLE], known),
    ):
        if (last := _last(part, whole)) is not None:
            since = grouped.spec.calendar.name(int(grouped.periods[recent][last]))
            yield Uncovered(
                f"Next to no decision after {since} has {outcome} yet, so the checks of error "
                "rates say nothing of those."
            )


def _last(part: Floats, whole: Floats) -> int | None:
    """Of counts (t,), the place after which the part has stopped while the whole went on."""
    before, all_before = part.cumsum(), whole.cumsum()
    after, expected = before[-1] - before, divide(before, all_before) * (whole.sum() - all_before)
    has_stopped = (np.minimum(before, expected) >= ENOUGH_ROWS) & (after <= TRICKLE * expected)
    lack = np.where(has_stopped, expected - 2 * after, 0)
    return int(lack.argmax()) if has_stopped.any() else None
