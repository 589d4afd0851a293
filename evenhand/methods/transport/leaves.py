"""Small trees on the features already repaired, and each group's distribution in their leaves.

The feature in hand is an *outcome*: a category, or a bin of ranks. A split is modelled by the
chance that a row of group g and outcome k takes its second side. That chance is shrunk towards
logit = a[g] + b[k], under which the groups differ in both halves just as they did before the
split. So a leaf repairs only those differences that held-out rows confirm.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.transport.form import CONTEXT_BINS, MAX_LEAVES, Trees
from evenhand.methods.transport.kernels import Bins, kernel

FOLDS = 4
MIN_LEAF_ROWS = 50
# With many groups and categories the trees get fewer leaves, to keep the plan small.
TABLE_ENTRIES = 300_000
MAX_PARENTS = 8
MIN_GAIN = 2.0  # in held-out log-likelihood
SEARCHED_OUTCOMES = 32
SEARCHED_COUNTS = 50_000  # at once, which fits the processor's cache
SCREENED_ROWS = 10_000
# The level of a screen of many parents, each of whose cuts are worth some ten independent tests.
BY_CHANCE = 0.1 / 10
PRIOR_ROWS = np.array([1.0, 4, 16, 64, 256, 1024, 1e9])
BANDWIDTHS = (0.5, 1.0, 2.0)  # in bins of ranks

Rows = NDArray[np.intp]
_ALL_BINS = np.ones(CONTEXT_BINS, np.bool_)


@dataclass(frozen=True)
class TreeData:
    """The rows that the trees learn from. A research row may appear `copies` times."""

    context: Bins  # (earlier steps, rows)
    ordered: list[bool]  # for each earlier step, whether its bins are ranks
    groups: Codes
    outcomes: Codes
    folds: Codes
    copies: int
    shape: tuple[int, int]  # (groups, outcomes)
    ordered_outcomes: bool


@dataclass(frozen=True)
class Split:
    gain: float
    group_gain: float  # the part of `gain` that comes of letting the groups differ
    step: int
    sides: NDArray[np.bool_]  # (CONTEXT_BINS,) true for the second side
    chances: Floats  # (groups, outcomes) of the second side


@dataclass(frozen=True)
class Leaf:
    rows: Rows
    masses: Floats  # (groups, outcomes)
    bins: dict[int, NDArray[np.bool_]]  # for each step on its path, the bins that lead here
    split: Split | None  # the best way to split it
    group_gain: float = 0.0  # the largest on its path


def grow_trees(
    data: TreeData, strata: list[Rows], masses: Floats, *, max_leaves: int
) -> tuple[Trees, Floats, Floats]:
    """A best-first tree for each stratum's rows, and P(outcome, leaf | group) in its leaves.

    A split is chosen by chi-squared within groups, and kept if it gains `MIN_GAIN` in held-out
    log-likelihood. Its sides get masses (1 - c) m and c m, where c[g, k] is the shrunk chance of
    the second side. `masses` is (strata, groups, outcomes), and comes back (leaves, groups,
    outcomes). Last comes each tree's largest `group_gain`, less the log of the splits that it
    was chosen from.
    """
    max_leaves = min(max_leaves, MAX_LEAVES, TABLE_ENTRIES // masses.size)
    trees = [_grow_one(data, *root, max_leaves) for root in zip(strata, masses, strict=True)]
    read = [sorted({step for leaf in tree for step in leaf.bins}) for tree in trees]
    steps = np.zeros((len(trees), max(map(len, read))), np.int32)
    masks = np.zeros((*steps.shape, CONTEXT_BINS), np.int32)
    for stratum, tree in enumerate(trees):
        steps[stratum, : len(read[stratum])] = read[stratum]
        for (place, step), (bit, leaf) in product(enumerate(steps[stratum]), enumerate(tree)):
            masks[stratum, place] |= leaf.bins.get(step, _ALL_BINS) * np.int32(1 << bit)
    stored = Trees(starts=np.cumsum([0, *map(len, trees)]), steps=steps, masks=masks)
    tried = max(len(data.ordered), 1) * CONTEXT_BINS
    gains = [max(leaf.group_gain for leaf in tree) - np.log(len(tree) * tried) for tree in trees]
    return stored, np.array([leaf.masses for tree in trees for leaf in tree]), np.array(gains)


def _grow_one(data: TreeData, rows: Rows, masses: Floats, max_leaves: int) -> list[Leaf]:
    """The best split first, until none helps or there are `max_leaves` leaves."""
    if max_leaves < 2 or not data.ordered or len(rows) < 2 * MIN_LEAF_ROWS * data.copies:
        return [Leaf(rows, masses, {}, None)]
    parents = _strongest_parents(data, rows)
    leaves = [Leaf(rows, masses, {}, _best_split(data, parents, rows))]
    while len(leaves) < max_leaves:
        leaves.sort(key=lambda leaf: leaf.split.gain if leaf.split else 0)
        if (split := leaves[-1].split) is None:
            break
        is_last, leaf = len(leaves) + 1 == max_leaves, leaves.pop()
        for sides, chances in (~split.sides, 1 - split.chances), (split.sides, split.chances):
            half = leaf.rows[sides[data.context[split.step, leaf.rows]]]
            bins = leaf.bins | {split.step: leaf.bins.get(split.step, _ALL_BINS) & sides}
            further = None if is_last else _best_split(data, parents, half)
            gain = max(leaf.group_gain, split.group_gain)
            leaves.append(Leaf(half, leaf.masses * chances, bins, further, gain))
    return leaves


def _strongest_parents(data: TreeData, rows: Rows) -> Rows:
    steps = np.arange(len(data.context))
    if len(steps) <= MAX_PARENTS:
        return steps
    # This is the one search of every pair of features, so it takes one copy of fewer rows.
    fewer = rows[:: data.copies * -(-len(rows) // (data.copies * SCREENED_ROWS))]
    strengths, _ = _best_sides(data, steps, fewer, copies=1)
    depth = min(data.shape[1], SEARCHED_OUTCOMES)
    counts = np.bincount(data.groups[fewer] * depth + np.minimum(data.outcomes[fewer], depth - 1))
    freedom = max((counts / (counts + 1)).sum() - len(np.unique(data.groups[fewer])), 1)
    is_related = strengths.max() > chdtri(freedom, BY_CHANCE / len(steps))
    return np.argsort(-strengths, kind="stable")[: MAX_PARENTS * is_related]


def _best_split(data: TreeData, parents: Rows, rows: Rows) -> Split | None:
    if len(rows) < 2 * MIN_LEAF_ROWS * data.copies or not len(parents):
        return None
    strengths, cuts = _best_sides(data, parents, rows, copies=data.copies)
    if strengths.max() <= 0:
        return None
    step, sides = int(parents[strengths.argmax()]), cuts[strengths.argmax()]
    groups, outcomes = data.shape
    slots = sides[data.context[step, rows]] * FOLDS + data.folds[rows]
    slots = (slots * groups + data.groups[rows]) * outcomes + data.outcomes[rows]
    counts = np.bincount(slots, minlength=2 * FOLDS * groups * outcomes) / data.copies
    first, second = counts.reshape(2, FOLDS, groups, outcomes)
    gain, alike, chances = _shrunk_chances(second, first + second, ordered=data.ordered_outcomes)
    return Split(gain, gain - alike, step, sides, chances) if gain > MIN_GAIN else None


@kernel
def _tabulate(
    context: Bins, steps: Rows, rows: Rows, slots: Codes, size: int, weight: float
) -> Floats:
    counts = np.zeros((len(steps), CONTEXT_BINS, size))
    for place, step in enumerate(steps):
        bins, table = context[step], counts[place]
        for at, row in enumerate(rows):
            table[bins[np.uint64(row)], np.uint32(slots[at])] += weight
    return counts


def _best_sides(
    data: TreeData, steps: Rows, rows: Rows, *, copies: int
) -> tuple[Floats, NDArray[np.bool_]]:
    """For each step, the strength of its best cut, and that cut's sides (steps, CONTEXT_BINS)."""
    width, depth = data.shape[0], min(data.shape[1], SEARCHED_OUTCOMES)
    slots = data.groups[rows] * np.int32(depth) + np.minimum(data.outcomes[rows], depth - 1)
    together = max(1, SEARCHED_COUNTS // (CONTEXT_BINS * width * depth))
    found = []
    for start in range(0, len(steps), together):
        some = steps[start : start + together]
        counts = _tabulate(data.context, some, rows, slots, width * depth, 1 / copies)
        shape = (len(some), CONTEXT_BINS, width, depth)
        found.append(_best_cuts(counts.reshape(shape), np.take(data.ordered, some)))
    strengths, sides = map(np.concatenate, zip(*found, strict=True))
    return strengths, sides


def _best_cuts(counts: Floats, ordered: NDArray[np.bool_]) -> tuple[Floats, NDArray[np.bool_]]:
    """The cuts that say most of the outcome within groups, by chi-squared.

    `counts` is (steps, bins, groups, outcomes), and every step counts the same rows.
    """
    total = counts[0].sum(axis=0)
    group_sizes = np.maximum(total.sum(axis=1), 1e-9)
    usual, spreads = total / group_sizes[:, None], np.sqrt(total + 1)
    order = np.tile(np.arange(CONTEXT_BINS), (len(counts), 1))
    for step in np.flatnonzero(~ordered):
        # Categories are cut along the direction in which their outcomes differ most.
        sizes = counts[step].sum(axis=2)
        residuals = (counts[step] - sizes[..., None] * usual) / spreads
        weights = 1 / np.sqrt(sizes.sum(axis=1) + 1)
        flat = residuals.reshape(CONTEXT_BINS, -1) * weights[:, None]
        order[step] = np.argsort(np.linalg.eigh(flat @ flat.T)[1][:, -1] * weights, kind="stable")
    strengths = _cut_strengths(counts, order, group_sizes, usual, 1 / spreads)
    return strengths.max(axis=1), order.argsort(axis=1) > strengths.argmax(axis=1)[:, None]


@kernel
def _cut_strengths(
    counts: Floats, order: Rows, group_sizes: Floats, usual: Floats, scales: Floats
) -> Floats:
    """(steps, bins) for a cut after each bin of the `order`, or 0 if it leaves a side too small."""
    strengths, (groups, outcomes) = np.zeros(order.shape), usual.shape
    for step in range(len(counts)):
        passed, before = np.zeros(usual.shape), np.zeros(CONTEXT_BINS)
        for place in range(CONTEXT_BINS):
            for group in range(groups):
                own, more = passed[group], counts[step, order[step, place], group]
                size = squares = 0.0
                for outcome in range(outcomes):
                    own[outcome] += more[outcome]
                    size += own[outcome]
                for outcome in range(outcomes):
                    excess = own[outcome] - size * usual[group, outcome]
                    squares += (excess * scales[group, outcome]) ** 2
                share = size / group_sizes[group]
                strengths[step, place] += squares / max(share * (1 - share), 1e-9)
                before[place] += size
        for place in range(CONTEXT_BINS):
            if min(before[place], before[-1] - before[place]) < MIN_LEAF_ROWS:
                strengths[step, place] = 0
    return strengths


def _shrunk_chances(second: Floats, total: Floats, *, ordered: bool) -> tuple[float, float, Floats]:
    """A split's held-out gain, its gain if wholly shrunk, and its chances.

    The counts are (folds, groups, outcomes).
    """
    # One fit that leaves out each fold, and a last one on all of them.
    hits = second.sum(axis=0) - np.pad(second, ((0, 1), (0, 0), (0, 0)))
    trials = total.sum(axis=0) - np.pad(total, ((0, 1), (0, 0), (0, 0)))
    overall = hits.sum(axis=(1, 2), keepdims=True) / trials.sum(axis=(1, 2), keepdims=True)
    overall = np.clip(overall, 1e-3, 1 - 1e-3)
    by_group = (hits.sum(axis=2, keepdims=True) + overall) / (trials.sum(axis=2, keepdims=True) + 1)
    prior = _additive_chances(hits, trials, by_group)

    places = np.arange(total.shape[2])
    residuals, support = [hits - trials * prior], [trials]
    for bandwidth in BANDWIDTHS if ordered else ():
        nearness = np.exp(-0.5 * ((places[:, None] - places) / bandwidth) ** 2)
        residuals.append(residuals[0] @ nearness)
        support.append(trials @ nearness)
    # (prior rows, bandwidths, fits, groups, outcomes)
    chances = prior + np.array(residuals) / (support + PRIOR_ROWS.reshape(-1, 1, 1, 1, 1))
    chances = np.clip(chances, 1e-4, 1 - 1e-4).reshape(-1, *prior.shape)

    def held_out(fits: Floats) -> Floats:
        terms = second * np.log(fits) + (total - second) * np.log1p(-fits)
        return np.asarray(terms.sum(axis=(-3, -2, -1)))

    gains = held_out(chances[:, :FOLDS]) - held_out(by_group[:FOLDS])
    return float(gains.max()), float(gains[-1]), chances[gains.argmax(), FOLDS]


def _additive_chances(hits: Floats, trials: Floats, start: Floats) -> Floats:
    """Fit logit = a[g] + b[k] to counts (fits, groups, outcomes) by matching margins in turn."""
    # A row's worth of prior for each outcome keeps the odds finite.
    padding = 1 / trials.shape[1]
    hits, trials = hits + padding * start, trials + padding
    odds = np.broadcast_to(start / (1 - start), trials.shape)
    for axis in (1, 2) * 6:
        expected = (trials * odds / (1 + odds)).sum(axis=axis, keepdims=True)
        seen, rows = hits.sum(axis=axis, keepdims=True), trials.sum(axis=axis, keepdims=True)
        odds = odds * (seen / (rows - seen)) / (expected / (rows - expected))
    chances: Floats = odds / (1 + odds)
    return chances
