"""How far one feature's distribution differs between the groups of each stratum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.binning import quantile_starts
from evenhand.methods.splits import rows_by_code

MIN_GROUP_ROWS = 10
SHUFFLES = 5
MAX_BINS = 64


@dataclass(frozen=True)
class Dependence:
    """Means over strata, by their rows, of the figure for the two groups that differ most.

    A floor is what the figure reads when the groups are shuffled: its sampling noise.
    """

    kld: float
    kld_floor: float
    distance: float
    distance_floor: float


def dependences(
    features: Floats, groups: Codes, strata: Codes, *, categorical: Sequence[bool], seed: int = 0
) -> list[Dependence | None]:
    """How far each feature's distributions f and g differ, for the worst pair of a stratum.

        kld = (KL(f | g) + KL(g | f)) / 2, on about 2 n^(1/3) bins of equal rows (Johnson 2024)
        distance = max |F - G| (Kolmogorov-Smirnov), or for a category sum |f - g| / 2

    `features` (rows, columns) holds numbers or category codes, with NaN for missing. Only the order
    of numbers is used, so neither figure depends on the unit. None if no stratum has two groups of
    `MIN_GROUP_ROWS`. The columns with no missing value share their shuffles.
    """
    everyone = cache(lambda: list(_shuffles(groups, strata, seed)))
    found: list[Dependence | None] = []
    for column, is_category in zip(features.T, categorical, strict=True):
        known = ~np.isnan(column)
        parts = everyone() if known.all() else list(_shuffles(groups[known], strata[known], seed))
        values, compare = column[known], _compare_categories if is_category else _compare_numbers
        figures = []
        for rows, members in parts:
            klds, distances = compare(values[rows], members)
            figures.append((klds[0], np.mean(klds[1:]), distances[0], np.mean(distances[1:])))
        sizes = [len(rows) for rows, _ in parts]
        found.append(
            Dependence(*np.average(np.array(figures), 0, sizes).tolist()) if parts else None
        )
    return found


def _shuffles(groups: Codes, strata: Codes, seed: int) -> Iterator[tuple[Codes, Codes]]:
    """Each stratum's m rows in large groups, and (1 + SHUFFLES, m) their true and random groups."""
    rng = np.random.default_rng(seed)
    for rows in rows_by_code(strata):
        is_large = np.bincount(groups[rows]) >= MIN_GROUP_ROWS
        if np.count_nonzero(is_large) > 1:
            rows = rows[is_large[groups[rows]]]
            members = (is_large.cumsum() - 1)[groups[rows]]
            shuffled = [rng.permutation(members) for _ in range(SHUFFLES)]
            yield rows, np.array([members, *shuffled], np.int32)


def _compare_categories(values: Floats, members: Codes) -> tuple[list[float], list[float]]:
    levels = np.unique(values, return_inverse=True)[1]
    shape = int(members.max()) + 1, int(levels.max()) + 1
    klds, distances = [], []
    for groups in members:
        counts = np.bincount(groups * shape[1] + levels, None, shape[0] * shape[1]).reshape(shape)
        shares = counts / counts.sum(axis=1, keepdims=True)
        klds.append(_largest_divergences(counts[None])[0])
        distances.append(max(np.abs(shares - row).sum(axis=1).max() for row in shares) / 2)
    return klds, distances


def _compare_numbers(values: Floats, members: Codes) -> tuple[list[float], list[float]]:
    order, sizes = np.argsort(values), np.bincount(members[0])
    ordered = values[order]
    is_last = np.r_[ordered[1:] != ordered[:-1], True]
    edges = np.r_[0, np.flatnonzero(is_last) + 1]
    # Bins of about equal rows, in which ties stay together.
    bins = min(MAX_BINS, round(2 * np.sort(sizes)[-2] ** (1 / 3)))
    bounds = np.r_[edges[quantile_starts(np.diff(edges), bins)], len(values)]
    walks = [_walk(groups.take(order), sizes, is_last, bounds) for groups in members]
    counts = np.diff(np.array([passed for passed, _ in walks]), prepend=0).astype(np.int64)
    return _largest_divergences(counts).tolist(), [gap for _, gap in walks]


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _walk(groups: Codes, sizes: Codes, is_last: Flags, bounds: Codes) -> tuple[Codes, float]:
    """Along rows in rising order: the counts up to each bin's end, and the CDFs' largest gap."""
    counts = np.zeros((len(sizes), len(bounds) - 1), np.int64)
    passed, steps = np.zeros(len(sizes), np.int64), 1 / sizes
    highest = lowest = gap = 0.0
    for place in range(len(bounds) - 1):
        for row in range(np.uint64(bounds[place]), np.uint64(bounds[place + 1])):
            group = np.uint64(groups[row])
            passed[group] += 1
            highest = max(highest, passed[group] * steps[group])
            # The lowest share only rises, so it is sought anew only if it could matter.
            if highest - lowest > gap and is_last[row]:
                lowest = 1.0
                for other in range(len(sizes)):
                    lowest = min(lowest, passed[other] * steps[other])
                gap = max(gap, highest - lowest)
        for other in range(len(sizes)):
            counts[other, place] = passed[other]
    return counts, gap


def _largest_divergences(counts: Codes) -> Floats:
    """The largest (KL(f|g) + KL(g|f)) / 2 over pairs of groups, from (draws, groups, bins)."""
    # Half a row a bin, spread like the pooled rows, keeps an empty bin from making it infinite.
    pooled = counts[0].sum(axis=0) / counts[0].sum()
    padded = counts + pooled * len(pooled) / 2
    shares = padded / padded.sum(axis=2, keepdims=True)
    cross = shares @ np.log(shares).swapaxes(1, 2)
    divergences = cross.diagonal(axis1=1, axis2=2)[..., None] - cross
    return np.asarray((divergences + divergences.swapaxes(1, 2)).max(axis=(1, 2)) / 2)
