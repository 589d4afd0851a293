"""Whether a batch still looks like a plan's data, from counts in the same bins."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.binning import quantile_cuts

BINS = 20
TOLERANCE = 0.03
MIN_ROWS = 10


@dataclass(frozen=True)
class Shift:
    """Gaps between the share of research rows and of batch rows in a bin, or up to a bin."""

    distance: float
    """The largest gap over all rows, with the cells weighted alike in both."""
    at_least: float
    """The largest gap, there or in any one cell, that remains after allowing for chance."""
    cell: int | None
    """Where `at_least` was found; None for all rows."""
    before: Floats
    after: Floats
    """(bins,) the shares there."""

    @property
    def detected(self) -> bool:
        """A huge batch makes any gap significant, so it must also be large enough to matter."""
        return self.at_least > TOLERANCE


def private_edges(values: Floats) -> Floats:
    """Upper ends of up to `BINS` bins of about equal rows, none of which is a row's own value.

    Each quantile gives way to the roundest number before the next value. A heap at either end
    gets an edge beyond it too, so that it shows if later values pass it.
    """
    bins = min(BINS, len(values) // MIN_ROWS)
    if bins < 2:
        return np.empty(0)
    distinct, cuts = np.unique(values), quantile_cuts(values, bins)
    steps = np.diff(distinct) if len(distinct) > 1 else np.maximum(np.abs(distinct), 1)
    ladder = np.r_[distinct[0] - steps[0], distinct, distinct[-1] + steps[-1]]
    rungs = np.searchsorted(ladder, cuts).tolist()
    rungs = [0, *rungs] if rungs[0] == 1 else rungs
    return np.array([_roundest(ladder[rung], ladder[rung + 1]) for rung in rungs])


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits in the middle half of the way from `low` to `high`."""
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}e}") for digits in range(17))
    return next(edge for edge in rounded if abs(edge - middle) <= (high - low) / 4)


def without_blanks(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Counts (cells, bins) with none in the last bin, which is that of blanks."""
    given = counts.copy()
    given[:, -1] = 0
    return given


def shift(research: Codes, batch: Codes, *, alpha: float) -> Shift | None:
    """Compare counts (cells, bins). Chance puts `at_least` above 0 less often than `alpha`."""
    before, after = research.sum(axis=1), batch.sum(axis=1)
    cells = np.flatnonzero((before > 0) & (after > 0))
    rows = 1 / (1 / before[cells] + 1 / after[cells])
    if rows.sum() < MIN_ROWS:
        return None
    tested = rows >= MIN_ROWS

    def shares(counts: Codes) -> Floats:
        within = np.hstack([counts, counts.cumsum(axis=1)]) / counts.sum(axis=1, keepdims=True)
        return np.vstack([rows @ within / rows.sum(), within[tested]], dtype=float).clip(0, 1)

    old, new, both = (
        shares(research[cells]),
        shares(batch[cells]),
        shares((research + batch)[cells]),
    )
    gaps = np.abs(new - old)
    # Each of these two scores overstates the evidence in small counts where the other does not.
    pooled = gaps / np.sqrt(np.maximum(both * (1 - both), 1e-12))
    angular = 2 * np.abs(np.arcsin(np.sqrt(new)) - np.arcsin(np.sqrt(old)))
    scores = np.minimum(pooled, angular) * np.sqrt([rows.sum(), *rows[tested]])[:, None]
    critical = -NormalDist().inv_cdf(alpha / 2 / gaps.size)
    bounds = (gaps * (1 - critical / np.maximum(scores, critical))).max(axis=1)
    worst = int(bounds.argmax())
    cell = int(cells[tested][worst - 1]) if worst else None
    bins = research.shape[1]
    return Shift(
        float(gaps[0].max()), float(bounds[worst]), cell, old[worst, :bins], new[worst, :bins]
    )
