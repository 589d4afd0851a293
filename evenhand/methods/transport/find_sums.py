"""Finds the numbers that are a weighted sum of others in every research row."""

from collections.abc import Iterator, Sequence

import numpy as np

from evenhand.methods.arrays import LARGEST, Floats
from evenhand.methods.transport.limits import SumLimit

# The most that rounding may put a sum off by, in its mean absolute deviations.
MAX_ERROR = 0.02
# The rows, beyond one for each term, that must bear a sum out.
MIN_ROWS = 20
SCREENED_ROWS = 2_000


def find_sums(columns: Sequence[Floats]) -> Iterator[SumLimit]:
    """Those that earlier columns leave nothing of, as the diagonal of a QR decomposition shows."""
    if len(columns) < 3:
        return
    some = np.column_stack([values[:: len(values) // SCREENED_ROWS + 1] for values in columns])
    # A feature that is mostly blank would leave the others too few whole rows.
    usable = np.flatnonzero(np.isnan(some).mean(axis=0) < 0.5)
    some = some[:, usable][~np.isnan(some[:, usable]).any(axis=1)]
    if len(some) < len(usable) + MIN_ROWS:
        return
    some = _standardised(some)[0]
    left = np.abs(np.diagonal(np.linalg.qr(some, mode="r"))) / np.sqrt(len(some))
    for place in np.flatnonzero(left < MAX_ERROR):
        earlier = np.flatnonzero(left[:place] >= MAX_ERROR)
        slopes = np.linalg.lstsq(some[:, earlier], some[:, place])[0]
        # A term counts if the sum would be much worse without it.
        parents = usable[earlier[np.abs(slopes) > max(left[place], 1e-9)]].tolist()
        if len(parents) > 1 and (found := _sum(columns, parents, int(usable[place]))):
            yield found


def find_totals(columns: Sequence[Floats]) -> Iterator[int]:
    """Of each sum, the column that stands alone on one side when no weight is negative."""
    for found in find_sums(columns):
        is_added = found.slopes > 0
        yield int(found.parents[is_added.argmax()]) if is_added.sum() == 1 else found.step


def _sum(columns: Sequence[Floats], parents: list[int], step: int) -> SumLimit | None:
    table = np.column_stack([columns[at] for at in (*parents, step)])
    table = table[~np.isnan(table).any(axis=1)]
    scaled, means, scales = _standardised(table)
    x, y = scaled[:, :-1], scaled[:, -1]
    weights = np.linalg.lstsq(x, y)[0]
    error = np.abs(y - x @ weights).max()
    varied = np.count_nonzero(y != np.median(y))
    if error > MAX_ERROR * np.abs(y).mean() or varied < len(parents) + MIN_ROWS:
        return None
    slopes = weights * scales[-1] / scales[:-1]
    intercept = means[-1] - slopes @ means[:-1]
    if np.abs([*slopes, intercept]).max() > LARGEST:
        return None
    # A repaired total is rounded a second time.
    slack = 2.5 * error * scales[-1] + 1e-9 * np.abs(table[:, -1]).max()
    return SumLimit(
        step=step, parents=np.array(parents), slopes=slopes, intercept=intercept, slack=slack
    )


def _standardised(table: Floats) -> tuple[Floats, Floats, Floats]:
    """Its columns in standard deviations from their means, then those means and deviations."""
    means = table.mean(axis=0)
    # Scaled first, so that no square overflows.
    reach = np.abs(table - means).max(axis=0) + 1e-300
    scales = reach * ((table - means) / reach).std(axis=0) + 1e-300
    return (table - means) / scales, means, scales
