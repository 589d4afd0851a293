"""Which rows each cell learns from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, softmax

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.binning import quantile_starts
from evenhand.methods.splits import split_by

MIN_CELL_ROWS = 20
# For the counts by which groups are compared.
COUNTED_ROWS, ROWS_PER_BIN, MAX_BINS, MAX_COUNTS = 20_000, 20, 256, 500_000
COARSE_BINS = 8
# A thin cell is like its GROUP in the other strata, like its STRATUM, or only like its OWN rows.
GROUP, STRATUM, OWN = range(3)
PRIOR_CELLS = np.array([2.0, 1.0, 0.25])


@dataclass(frozen=True)
class CellSamples:
    """One feature's known values. A thin cell may use those of other cells too."""

    values: list[Floats]  # the distinct samples
    of_cell: Codes  # (strata, groups) into `values`; -1 where a group has no value at all
    counts: NDArray[np.int64]  # (strata, groups) a cell's own values
    binned: Floats  # (strata, groups, bins) those values, or some of many, by level or quantile
    borrows: Flags  # (strata,) whether it has thin cells, which all use their group's values
    weights: Floats  # (strata, groups) each group's share in its stratum's target

    @property
    def sizes(self) -> NDArray[np.int64]:
        """(strata, groups) the number of values that each cell learns from."""
        return np.array([*map(len, self.values), 0])[self.of_cell]


def cell_samples(
    values: Floats,
    cells: Codes,
    shape: tuple[int, int],
    *,
    defines_strata: bool,
    levels: int | None = None,
    towards: int | None = None,
) -> CellSamples:
    """The values that each cell learns from: its own, or under `MIN_CELL_ROWS` the likeliest.

    `values` and `cells` are (rows,), and `shape` is (strata, groups). Where the feature defines
    the strata, another stratum's values say nothing of this one's. So no cell borrows them, and an
    empty cell takes its stratum's values, which moves it least.

    Groups weigh in the target by their rows, but group `towards` alone does where it has enough.
    """
    known = ~np.isnan(values)
    own = split_by(values[known], cells[known], shape[0] * shape[1])
    counts = np.reshape([len(part) for part in own], shape)
    binned = _binned(own, levels).reshape(*shape, -1)
    thin = (counts < (1 if defines_strata else MIN_CELL_ROWS)) & (counts < counts.sum(axis=0))
    likeness = np.full(shape, OWN)
    if defines_strata:
        likeness[thin] = STRATUM
    elif thin.any():
        likeness[thin] = _likeness(binned if levels else _coarse(binned), thin)
    likeness[~counts.any(axis=1)] = GROUP

    places: dict[tuple[int, int, int], int] = {}
    of_cell = np.full(shape, -1, np.int32)
    for group, stratum in np.argwhere(np.broadcast_to(counts.any(axis=0), shape).T).tolist():
        first = stratum * shape[1]
        sources = (
            (group, len(own), shape[1]),
            (first, first + shape[1], 1),
            (first + group, first + group + 1, 1),
        )
        of_cell[stratum, group] = places.setdefault(sources[likeness[stratum, group]], len(places))
    samples = [np.concatenate(own[slice(*source)]) for source in places]
    borrows = thin.any(axis=1) & ~(thin & (likeness != GROUP)).any(axis=1)

    weights = np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0))
    if towards is not None:
        weights[counts[:, towards] >= MIN_CELL_ROWS] = np.arange(shape[1]) == towards
    shares = weights / weights.sum(axis=1, keepdims=True)
    return CellSamples(samples, of_cell, counts, binned, borrows, shares)


def _binned(own: list[Floats], levels: int | None) -> Floats:
    parts = [part[:: len(part) // COUNTED_ROWS + 1] for part in own]
    if levels:
        return np.array([np.bincount(p.astype(np.intp), minlength=levels) for p in parts], float)
    lows, counts = np.unique(np.concatenate(parts), return_counts=True)
    most = min(max(counts.sum() // ROWS_PER_BIN, COARSE_BINS), MAX_BINS, MAX_COUNTS // len(own))
    if len(lows) > most:
        lows = lows[quantile_starts(counts, most)]
    edges = np.append(lows, np.inf)
    return np.diff(np.array([np.sort(part).searchsorted(edges) for part in parts], float))


def _coarse(binned: Floats) -> Floats:
    starts = quantile_starts(binned.sum(axis=(0, 1)).astype(np.intp), COARSE_BINS)
    return np.add.reduceat(binned, starts, axis=2)


def _likeness(counts: Floats, thin: Flags) -> Codes:
    """For each thin cell, which of GROUP, STRATUM and OWN is likeliest, given its own counts.

    Each predicts the counts by a Dirichlet-multinomial. Their prior chances are learned from all
    the thin cells together (empirical Bayes), so that a cell of three rows follows the others.
    """
    elsewhere, beside = counts.sum(axis=0) - counts, counts.sum(axis=1, keepdims=True) - counts
    prior = 2 * (counts.sum(axis=(0, 1)) + 1e-6) / counts.sum()
    own = counts[thin]
    alphas = np.array([elsewhere[thin], beside[thin], np.zeros_like(own)]) + prior
    logs = (gammaln(alphas + own) - gammaln(alphas)).sum(axis=2)
    logs += gammaln(alphas.sum(axis=2)) - gammaln((alphas + own).sum(axis=2))
    chances = PRIOR_CELLS
    for _ in range(30):
        posterior = softmax(logs.T + np.log(chances), axis=1)
        chances = PRIOR_CELLS + posterior[own.any(axis=1)].sum(axis=0)
    posterior[~beside[thin].any(axis=1), STRATUM] = 0
    posterior[~own.any(axis=1), OWN] = 0
    likeliest = posterior.argmax(axis=1)

    # An empty cell borrows only if groups differ more than its stratum does from the others.
    others = (counts.sum(axis=(0, 1)) - counts - elsewhere - beside)[thin]
    misleads = _distance(beside[thin], others) > _distance(elsewhere[thin], others)
    is_measured = beside[thin].sum(axis=1) >= MIN_CELL_ROWS
    return np.where(~own.any(axis=1) & is_measured & misleads, STRATUM, likeliest)


def _distance(first: Floats, second: Floats) -> Floats:
    p, q = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) for counts in (first, second))
    return np.asarray(np.abs(p - q).sum(axis=1))
