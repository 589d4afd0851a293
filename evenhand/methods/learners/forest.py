"""A random forest, as scikit-learn's `RandomForestClassifier` on the one-hot design.

Under cross-validation no tree is kept: the queries go down each while it grows on its bootstrap
sample, without affecting it.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.learners.cross_validation import CrossValidation
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.growing import (
    FAVORABLE,
    MAX_WAITING,
    SHIFT,
    Positions,
    Tallies,
    advance,
    below,
    grow_tree,
)
from evenhand.methods.learners.models import LEAF, TreeModel
from evenhand.methods.learners.trees import Bins, make_bins
from evenhand.methods.learners.tuning import GridScores

OUT_OF_BAG = "A forest's threshold is tuned on its out-of-bag scores, in place of the folds."
URN_PLACES = 1 << 18


def fit_forest(
    design: Design,
    outcome: Flags,
    weights: Floats | None = None,
    *,
    trees: int = 500,
    rng: np.random.Generator,
) -> TreeModel:
    """The mean over the trees of the favorable share in a row's leaf (Breiman, 2001).

    Each tree draws as many rows as have a weight, with chances in proportion to the weights.
    """
    weights = design.row_weights(weights)
    grower = _Grower(make_bins(design), outcome, rng)
    roots, parts = [0], []
    for _ in range(trees):
        draws = rng.multinomial(np.count_nonzero(weights), weights / weights.sum())
        bag = np.flatnonzero(draws)
        grower.order[: len(bag)] = bag
        grower.grow(draws * grower.one_copy, len(bag), 0)
        columns, values, children = grower.last_tree()
        is_leaf = columns == LEAF
        values[is_leaf] /= trees
        parts.append((columns, values, np.where(is_leaf, 0, children + roots[-1])))
        roots.append(roots[-1] + len(columns))
    columns, values, children = map(np.concatenate, zip(*parts, strict=True))
    return TreeModel(
        width=design.width,
        intercept=0,
        roots=np.array(roots[:-1]),
        columns=columns,
        values=values,
        children=children,
    )


def grid_forest(data: CrossValidation, *, trees: int, rng: np.random.Generator) -> GridScores:
    """The scores of a forest like that of `fit_forest`, out of bag for the training rows."""
    sums, votes, _ = _score(data, trees, rng)
    # With few trees a row can be in every bag. It then gets the base rate.
    scores = np.full(len(sums), data.outcome[data.origin].mean())
    np.divide(sums, votes, out=scores, where=votes > 0)
    return GridScores(
        [{}],
        scores[None, data.origin],
        scores[None, len(data.design) + data.query_origin],
        data.bins.approximations | {OUT_OF_BAG},
    )


def forest_importance(
    data: CrossValidation, categorical: Flags, *, trees: int, rng: np.random.Generator
) -> Floats:
    """(d,): each table column's share of the Gini gain, or zeros if no tree could split."""
    *_, gains = _score(data, trees, rng)
    importance = np.empty(len(categorical))
    importance[np.argsort(categorical, kind="stable")] = gains / (gains.sum() or 1)
    return importance


class _Grower:
    """What the trees of one forest share: the bins, the random state and the work arrays."""

    def __init__(self, bins: Bins, outcome: Flags, rng: np.random.Generator) -> None:
        self.bins, count = bins, len(bins.rows)
        self.one_copy = (1 << SHIFT) + outcome.astype(np.int64)
        self.state = rng.integers(1 << 63, size=1, dtype=np.uint64)
        self.gains = np.zeros(len(bins.columns))
        self.order, self.leaves = np.empty(4 * count, np.uint32), np.zeros(count)
        # Counted from each column's first bin, codes mostly fit a byte, and so the cache.
        column, first, span = bins.features.T
        lowest, highest = np.zeros((2, len(bins.columns)), np.uint16)
        lowest[column[::-1]], highest[column] = first[::-1], first + span
        codes = np.minimum(bins.columns, highest[:, None]) - lowest[:, None]
        self._codes = codes.astype(np.uint8) if codes.max(initial=0) < 256 else codes
        self._features = np.column_stack([bins.features, first - lowest[column]])
        self._nodes = np.empty((2 * len(outcome), 2), np.int64)
        self._work = (
            np.zeros((MAX_WAITING, bins.size), np.int64),
            self._nodes,
            np.empty((MAX_WAITING, 6), np.int64),
            np.empty((MAX_WAITING, len(first) + 2), np.int64),
            np.empty((2, bins.size + 1), np.int64),
            self.gains,
            self.state,
        )
        self._size = 0

    def grow(self, tallies: Tallies, bagged: int, asked: int) -> None:
        """Grow a tree on the first rows of `order`, and set the `leaves` of those that follow."""
        data = self.bins.rows, self._codes, self._features, tallies
        self._size = grow_tree(*data, self.order, bagged, asked, self.leaves, self._work)

    def last_tree(self) -> tuple[Codes, Floats, Codes]:
        """Its `columns`, `values` and `children`, as a `TreeModel` has them."""
        splits, contents = self._nodes[: self._size].T
        is_leaf = splits == LEAF
        columns, values, flipped = self.bins.tests(splits)
        columns[is_leaf] = LEAF
        values[is_leaf] = (contents[is_leaf] & FAVORABLE) / (contents[is_leaf] >> SHIFT)
        order, lefts = np.arange(self._size), contents[flipped & ~is_leaf]
        order[lefts], order[lefts + 1] = lefts + 1, lefts
        return columns[order].astype(np.int32), values[order], contents[order]


def _score(
    data: CrossValidation, trees: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """The merged rows' and queries' sums of leaves and numbers of votes, and the Gini gains."""
    grower, count = _Grower(data.bins, data.outcome, rng), len(data.bins.rows)
    sums, votes, origin = np.zeros(count), np.zeros(count), data.origin.astype(np.uint32)
    # Each row fills a share of the urn that is in proportion to its weight.
    urn = np.arange(len(origin), dtype=np.uint32)
    if data.row_weights is not None:
        ends = np.cumsum(data.row_weights)
        places = np.rint(ends / ends[-1] * max(URN_PLACES, 4 * len(origin))).astype(np.intp)
        urn = urn.repeat(np.diff(places, prepend=0))
    tallies, absent = np.empty_like(grower.one_copy), np.ones(count)
    for _ in range(trees):
        sizes = _bootstrap(
            origin, urn, grower.one_copy, tallies, absent, grower.order, grower.state
        )
        grower.grow(tallies, *sizes)
        sums += grower.leaves * absent
        votes += absent
    return sums, votes, grower.gains


@njit(cache=True, nogil=True)
def _bootstrap(
    origin: Positions,
    urn: Positions,
    one_copy: Tallies,
    tallies: Tallies,
    absent: Floats,
    order: Positions,
    state: NDArray[np.uint64],
) -> tuple[int, int]:
    """Set the merged rows' `tallies` and their copies out of bag, which are `absent`.

    `order` gets the rows in the bag and then those to score. Returns how many each are.
    """
    draws, current = np.zeros(len(origin), np.uint8), state[0]
    tallies[:] = absent[: len(tallies)] = 0
    for _ in range(len(origin)):
        current = advance(current)
        row = urn[below(current, len(urn))]
        draws[row] = 1
        tallies[origin[row]] += 1
    state[0] = current
    for row in range(len(origin)):
        absent[origin[row]] += 1 - draws[row]
    tallies *= one_copy

    place = np.uint64(0)
    for row in range(len(tallies)):
        order[place] = row
        place += np.uint64(tallies[row] > 0)
    bagged = np.int64(place)
    for row in range(len(absent)):
        order[place] = row
        place += np.uint64(absent[row] > 0)
    return int(bagged), int(np.int64(place) - bagged)
