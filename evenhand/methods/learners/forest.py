"""A random forest, as scikit-learn's `RandomForestClassifier` on the one-hot design.

Trees grow to purity on bootstrap samples, by Gini gain among sqrt(p) features drawn at each node.
Under cross-validation none is kept: the queries go down each tree while it grows, without
affecting it.

A split on an indicator is lopsided, so a node hands its histogram to its larger child and only the
rows of the smaller one are counted again.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.learners.cross_validation import CrossValidation
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.models import LEAF, TreeModel
from evenhand.methods.learners.trees import Bins, make_bins
from evenhand.methods.learners.tuning import GridScores

OUT_OF_BAG = "A forest's threshold is tuned on its out-of-bag scores, in place of the folds."

# A tally packs two counts of rows, all (high bits) and favorable (low), so one addition does both.
SHIFT = 32
FAVORABLE = (1 << SHIFT) - 1
# The smaller child is grown first, so the nodes that wait at least halve in size.
MAX_WAITING = 34
URN_PLACES = 1 << 18

Tallies = NDArray[np.int64]
Positions = NDArray[np.uint32]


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
        bag = np.flatnonzero(draws).astype(np.uint32)
        grower.grow(draws * grower.one_copy, bag, bag[:0])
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
        self.bins = bins
        self.one_copy = (1 << SHIFT) + outcome.astype(np.int64)
        self.state = rng.integers(1 << 63, size=1, dtype=np.uint64)
        self.gains = np.zeros(len(bins.columns))
        self._histograms = np.zeros((MAX_WAITING, bins.size), np.int64)
        self._nodes = np.empty((2 * len(outcome), 2), np.int64)
        self._size = 0

    def grow(self, tallies: Tallies, bag: Positions, queries: Positions) -> Floats:
        """Grow a tree on the rows in the bag, and return the share in each query's leaf."""
        bins, work = self.bins, (self._histograms, self._nodes, self.gains, self.state)
        leaves, self._size = _grow_tree(
            bins.rows, bins.columns, bins.features, tallies, bag, queries, *work
        )
        return leaves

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
    for _ in range(trees):
        tallies, bag, queries, absent = _bootstrap(
            origin, urn, grower.one_copy, count, grower.state
        )
        sums += grower.grow(tallies, bag, queries) * absent
        votes += absent
    return sums, votes, grower.gains


@njit(cache=True, nogil=True)
def _advance(state: np.uint64) -> np.uint64:
    """Knuth's 64-bit linear congruential generator. Only its high bits are used."""
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


@njit(cache=True, nogil=True)
def _below(state: np.uint64, limit: int) -> np.uint32:
    return np.uint32((state >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))


@njit(cache=True, nogil=True)
def _bootstrap(
    origin: Positions, urn: Positions, one_copy: Tallies, count: int, state: NDArray[np.uint64]
) -> tuple[Tallies, Positions, Positions, Floats]:
    """Merged rows' tallies, those in the bag, those to score, and each one's copies out of bag."""
    draws, current = np.zeros(len(origin), np.int32), state[0]
    for _ in range(len(origin)):
        current = _advance(current)
        draws[urn[_below(current, len(urn))]] += 1
    state[0] = current

    tallies, absent = np.zeros(count, np.int64), np.zeros(count)
    absent[len(one_copy) :] = 1
    for row in range(len(origin)):
        tallies[origin[row]] += draws[row] * one_copy[origin[row]]
        absent[origin[row]] += draws[row] == 0
    bag, queries = np.empty(count, np.uint32), np.empty(count, np.uint32)
    bagged = asked = 0
    for row in range(count):
        bag[bagged] = queries[asked] = row
        bagged += tallies[row] > 0
        asked += absent[row] > 0
    return tallies, bag[:bagged], queries[:asked], absent


@njit(cache=True, nogil=True, error_model="numpy")
def _grow_tree(
    rows: NDArray[np.uint16],
    columns: NDArray[np.uint16],
    features: NDArray[np.int64],
    tallies: Tallies,
    bag: Positions,
    queries: Positions,
    histograms: Tallies,
    nodes: NDArray[np.int64],
    gains: Floats,
    state: NDArray[np.uint64],
) -> tuple[Floats, int]:
    """The favorable share in each query's leaf, and the number of nodes.

    `nodes` gets each one's split and left child, or `LEAF` and its tally. `histograms` is all zeros
    before and after.
    """
    leaves = np.zeros(len(rows))
    pool = np.arange(len(features))
    to_draw = max(1, int(np.sqrt(len(features))))
    current = state[0]

    # A node is a stretch of the bag, a stretch of the queries, its tally and its number.
    node = (0, len(bag), 0, len(queries), tallies.sum(), 0)
    waiting = [node] * MAX_WAITING
    level, size = 0, 1
    for row in bag:
        for column in range(rows.shape[1]):
            histograms[0, rows[row, column]] += tallies[row]

    while level >= 0:
        start, end, queries_start, queries_end, tally, number = node
        gain, feature, last, left_tally = -1.0, -1, 0, 0
        drawn = len(pool) if _is_pure(tally) else 0
        # As in scikit-learn, constant features count as drawn, until one that varies is found.
        while drawn < len(pool) and (drawn < to_draw or feature < 0):
            current = _advance(current)
            pick = np.uint32(drawn + _below(current, len(pool) - drawn))
            candidate = np.uint32(pool[pick])
            pool[pick] = pool[drawn]
            pool[drawn] = candidate
            drawn += 1

            first, span = features[candidate, 1], features[candidate, 2]
            left, previous = 0, first
            for index in range(first, first + span):
                here = histograms[level, np.uint32(index)]
                if here == 0:
                    continue
                # An indicator's one bin goes left. A number is cut midway between occupied bins.
                below = here if span == 1 else left
                if 0 < below < tally:
                    found = _gini_gain(below, tally)
                    if found > gain:
                        gain, feature, left_tally = found, int(np.int64(candidate)), below
                        last = (previous + index) // 2
                left += here
                previous = index
                if left == tally:
                    break

        if feature < 0:
            for place in range(start, end):
                row = bag[np.uint32(place)]
                for column in range(rows.shape[1]):
                    histograms[level, rows[row, column]] = 0
            nodes[number, 0], nodes[number, 1] = LEAF, tally
            share = (tally & FAVORABLE) / (tally >> SHIFT)
            for place in range(queries_start, queries_end):
                leaves[queries[np.uint32(place)]] = share
            level -= 1
            node = waiting[level]
            continue

        split, first = features[feature, 0], features[feature, 1]
        gains[split] += gain
        middle = _partition(bag, start, end, columns, split, first, last)
        queries_middle = _partition(
            queries, queries_start, queries_end, columns, split, first, last
        )
        node = (start, middle, queries_start, queries_middle, left_tally, size)
        larger = (middle, end, queries_middle, queries_end, tally - left_tally, size + 1)
        nodes[number, 0], nodes[number, 1] = last, size
        size += 2
        if middle - start > end - middle:
            node, larger = larger, node
        for place in range(node[0], node[1]):
            row = bag[np.uint32(place)]
            moved = tallies[row]
            for column in range(rows.shape[1]):
                histograms[level, rows[row, column]] -= moved
                histograms[level + 1, rows[row, column]] += moved
        waiting[level] = larger
        level += 1
    state[0] = current
    return leaves, size


@njit(cache=True, nogil=True)
def _is_pure(tally: int) -> bool:
    return tally & FAVORABLE == 0 or tally & FAVORABLE == tally >> SHIFT


@njit(cache=True, nogil=True, error_model="numpy")
def _gini_gain(left: int, tally: int) -> float:
    count, left_count = float(tally >> SHIFT), float(left >> SHIFT)
    excess = (left & FAVORABLE) * count - (tally & FAVORABLE) * left_count
    return excess * excess / (left_count * (count - left_count) * count)


@njit(cache=True, nogil=True)
def _partition(
    order: Positions,
    start: int,
    end: int,
    columns: NDArray[np.uint16],
    column: int,
    first: int,
    last: int,
) -> int:
    """Move the rows with a bin in first..last to the front of the stretch, without branching."""
    middle, span = np.uint64(start), np.uint64(last - first)
    for place in range(np.uint64(start), np.uint64(end)):
        row = order[place]
        order[place] = order[middle]
        order[middle] = row
        middle += np.uint64(np.uint64(columns[np.uint64(column), row] - first) <= span)
    return int(np.int64(middle))
