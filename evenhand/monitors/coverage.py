"""What the latest rows lack. A long window can pass on old rows, and say nothing of those."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from evenhand.analyses.checks import SELECTION_GAPS
from evenhand.methods.arrays import Floats
from evenhand.methods.metrics.counts import divide
from evenhand.monitors.groups import Grouped

# A count has stopped if it is a tenth of what was to be expected, of at least so many rows.
ENOUGH_ROWS, TRICKLE = 20, 0.1
GROUPS_OVERDUE = {"hour": 48, "day": 14, "week": 4, "month": 2}
"""Groups may come late, but after so many periods without them the monitor is blind."""


class Uncovered(NamedTuple):
    sentence: str
    """It names no group."""
    is_blind: bool = False


def uncovered(attributes: Sequence[Grouped], recent: slice) -> Iterator[Uncovered]:
    spec, periods = attributes[0].spec, attributes[0].periods[recent]
    checked = {at for check in spec.checks for each in spec.covered_by(check) for at in each}
    for grouped in (attributes[at] for at in sorted(checked)):
        rows, column = grouped.tables[recent].sum(axis=(2, 3)), grouped.columns[0]
        lasts = [_last(each, rows.sum(axis=1)) for each in rows.T[:-1] if each.any()]
        if stopped := [int(periods[last]) for last in lasts if last is not None]:
            going_on, since = lasts.count(None), spec.calendar.name(max(stopped))
            yield Uncovered(
                f"A group of {column!r} has next to no rows after {since}, so the checks say "
                "nothing of it since."
                if going_on
                else f"Next to no row after {since} has a value for {column!r} yet, so the checks "
                "say nothing of those.",
                going_on < 2 and periods[-1] - max(stopped) >= GROUPS_OVERDUE[spec.period],
            )
    if any(check.metric not in SELECTION_GAPS for check in spec.checks):
        decided = attributes[0].tables[recent, :, 1:].sum(axis=(1, 2))
        if (last := _last(decided[:, 1:].sum(axis=1), decided.sum(axis=1))) is not None:
            yield Uncovered(
                f"Next to no decision after {spec.calendar.name(int(periods[last]))} has an "
                "outcome yet, so the checks of error rates say nothing of those."
            )


def _last(part: Floats, whole: Floats) -> int | None:
    """Of counts (t,), the place after which the part has stopped while the whole went on."""
    before, all_before = part.cumsum(), whole.cumsum()
    after, expected = before[-1] - before, divide(before, all_before) * (whole.sum() - all_before)
    has_stopped = (np.minimum(before, expected) >= ENOUGH_ROWS) & (after <= TRICKLE * expected)
    lack = np.where(has_stopped, expected - 2 * after, 0)
    return int(lack.argmax()) if has_stopped.any() else None
