"""Random ways to divide rows: samples, held-out sets and folds.

Each uses its generator in a fixed way, so a seed gives the same rows in every release.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Flags

Positions = NDArray[np.intp]
Item = TypeVar("Item", bound=np.generic)


def sample_rows(rows: int, most: int, rng: np.random.Generator) -> Positions:
    """A simple random sample of min(rows, most) positions, in random order."""
    return rng.choice(rows, min(rows, most), replace=False)


def random_split(rows: int, size: int, rng: np.random.Generator) -> tuple[Positions, Positions]:
    """`size` random positions and the rest, both in random order.

    For one seed, a larger size adds to a smaller one.
    """
    order = rng.permutation(rows)
    return order[:size], order[size:]


def stratified_folds(strata: Codes, folds: int, rng: np.random.Generator) -> NDArray[np.int8]:
    """Each row's fold (n,), dealt in turn along the shuffled strata.

    The folds' sizes differ by at most one, overall, in each stratum and in each run of neighbouring
    strata. So with strata 2 * group + outcome, a group of two rows has rows outside every fold.
    """
    fold = np.empty(len(strata), np.int8)
    fold[_shuffled_within(strata, rng)] = np.resize(np.arange(folds, dtype=np.int8), len(strata))
    return fold


def stratified_holdout(strata: Codes, every: int, rng: np.random.Generator) -> Flags:
    """Marks (n,) a random floor(n_s / every) of the n_s rows of each stratum.

    With `every` of two or more, no stratum is held out whole.
    """
    counts = np.bincount(strata)
    order = rng.permutation(len(strata))
    order = order[_by_stratum(strata[order])]
    places = np.arange(len(strata)) - np.repeat(counts.cumsum() - counts, counts)
    held_out = np.zeros(len(strata), np.bool_)
    held_out[order[places % every == every - 1]] = True
    return held_out


def stratified_sample(groups: Codes, outcome: Flags, size: int, rng: np.random.Generator) -> Flags:
    """Marks (n,) `size` rows in the proportions of group and outcome, at least one of each group.

    For one seed, a larger size adds to a smaller one. The shuffled strata take their turns at
    (u + i / phi) mod 1, with phi the golden ratio, which spreads any number of first turns evenly.
    """
    turn = np.empty(len(groups))
    turns = (rng.random() + np.arange(len(groups)) * 0.5 * (5**0.5 - 1)) % 1
    turn[_shuffled_within(2 * groups.astype(np.intp) + outcome, rng)] = turns
    for members in rows_by_code(groups):
        turn[members[np.argmin(turn[members])]] = -1
    chosen = np.zeros(len(groups), np.bool_)
    chosen[np.argpartition(turn, size - 1)[:size]] = True
    return chosen


def rows_by_code(codes: Codes) -> list[Positions]:
    """The positions of each code that occurs, in the order of the codes."""
    order = _by_stratum(codes)
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def split_by(items: NDArray[Item], codes: Codes, count: int) -> list[NDArray[Item]]:
    """The items of each code from 0 to `count` - 1, in their own order."""
    return np.split(items[_by_stratum(codes)], np.cumsum(np.bincount(codes, minlength=count))[:-1])


def _shuffled_within(strata: Codes, rng: np.random.Generator) -> Positions:
    return np.concatenate([rng.permutation(members) for members in rows_by_code(strata)])


def _by_stratum(codes: Codes) -> Positions:
    # NumPy sorts integers of up to 16 bits by radix, several times as fast.
    narrow = np.result_type(*map(np.min_scalar_type, (codes.min(initial=0), codes.max(initial=0))))
    return np.argsort(codes.astype(narrow, copy=False), kind="stable")
