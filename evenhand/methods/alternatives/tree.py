"""A decision tree that is small enough to print, with its leaves relabelled.

Kamiran, Calders and Pechenizkiy (2010), as Bhatti (2023, section 2.5.2) gives it: a split is worth
IG_Y - IG_S, its information gain on the outcome less that on the group. Relabelling has more to
work with where leaves do tell groups apart, so IG_Y + IG_S is tried as well. With so few leaves
every labelling is tried, in place of a greedy choice.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from evenhand.methods.alternatives.rules import RATE_TOLERANCE
from evenhand.methods.alternatives.training import FOLDS, Candidate, Training
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.learners.models import LEAF, TreeModel

LEAVES = 12
MIN_LEAF, MIN_LEAF_SHARE = 20, 0.005


@dataclass
class _Node:
    rows: NDArray[np.intp]
    box: Floats
    """(2, width): the node holds the x with box[0] < x <= box[1]."""
    gain: float = 0
    feature: int = 0
    last_bin: int = 0
    test: tuple[int, float, int] = (LEAF, 0, 0)
    """Once it is split: the column, the threshold and the first child."""


class SmallTree:
    """One tree for each fold and one for all rows, grown by IG_Y + `group_gain` * IG_S."""

    def __init__(self, training: Training, group_gain: float) -> None:
        self.training, self._group_gain = training, group_gain
        *self._trees, self._whole = map(self._tree, range(FOLDS + 1))

    def plain(self) -> Candidate:
        return self._candidate(None)

    def narrowed(self, aims: list[float], limit: float | None) -> Iterator[Candidate]:
        return map(self._candidate, aims)

    def _candidate(self, aim: float | None) -> Candidate:
        decisions = np.empty(len(self.training.outcome), np.bool_)
        for fold, tree in enumerate(self._trees):
            held = self.training.folds == fold
            decisions[held] = tree.labels(aim)[tree.leaf_of[held]]
        labels = self._whole.labels(aim)
        figures = self.training.figures(decisions, final=labels[self._whole.leaf_of])
        return Candidate(aim, figures, partial(self._whole.model, labels))

    def _tree(self, fold: int) -> "_Tree":
        weights = self.training.fold_weights(fold)
        return _Tree(self.training, weights, _grow(self.training, weights, self._group_gain))


class _Tree:
    def __init__(self, training: Training, weights: Floats, nodes: list[_Node]) -> None:
        self._training, self._weights, self._nodes = training, weights, nodes
        self._leaves = [node for node in nodes if node.test[0] == LEAF]
        self.leaf_of = np.empty(len(weights), np.intp)
        for place, leaf in enumerate(self._leaves):
            self.leaf_of[leaf.rows] = place

    def labels(self, aim: float | None) -> Flags:
        """The most accurate labelling within the gap and the selection rate, or the nearest."""
        labellings, accuracy, gaps, off_rate = self._labellings
        misses = 10 * off_rate + (0 if aim is None else (gaps - aim).clip(0))
        return np.asarray(labellings[np.lexsort((-accuracy, misses))[0]])

    def model(self, labels: Flags) -> TreeModel:
        columns, values, children = np.array([node.test for node in self._nodes], float).T
        values[columns == LEAF] = labels
        return TreeModel(
            width=self._training.design.width,
            intercept=0,
            roots=np.zeros(1),
            columns=columns,
            values=values,
            children=children,
        )

    @cached_property
    def _labellings(self) -> tuple[Flags, Floats, Floats, Floats]:
        """Those that are monotone, each with its figures on the rows that grew the tree."""
        training, count, rates = self._training, len(self._leaves), self._training.rates
        labellings = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
        for lower, upper in self._ordered():
            labellings = labellings[labellings[:, lower] <= labellings[:, upper]]
        seen, width = self._weights > 0, len(rates) + 1
        cells = np.bincount(self.leaf_of * width + rates.cells, seen, count * width)
        shares = cells.reshape(count, width) / seen.sum()
        gaps = rates.gap(labellings @ (shares[:, :-1] / (shares[:, :-1].sum(axis=0) + 1e-12)))
        benefit = np.bincount(self.leaf_of, self._weights * (2 * training.outcome - 1), count)
        selected = labellings @ shares.sum(axis=1)
        off_rate = np.abs(selected - (training.selection_rate or selected)) - RATE_TOLERANCE / 2
        return labellings, labellings @ benefit, gaps, off_rate.clip(0)

    def _ordered(self) -> Iterator[tuple[int, int]]:
        """Pairs of leaves such that bettering one monotone feature leads from one to the other."""
        low, high = np.stack([leaf.box for leaf in self._leaves], axis=1)
        apart = high[:, None] <= low[None]
        alone = (apart | apart.swapaxes(0, 1)).sum(axis=2) == 1
        rises = (apart @ self._training.signs) * alone
        for first, second in np.argwhere(rises).tolist():
            yield (first, second) if rises[first, second] > 0 else (second, first)


def _grow(training: Training, weights: Floats, group_gain: float) -> list[_Node]:
    """Best leaf first. Rows of weight 0 choose nothing, and only find their leaves."""
    bins = training.bins
    counts = bins.features[:, 2]
    feature_of = np.repeat(np.arange(len(counts)), counts)
    firsts = bins.features[feature_of, 1]
    lasts = firsts + np.arange(len(firsts)) - np.repeat(counts.cumsum() - counts, counts)
    groups = training.groups if group_gain else np.zeros_like(training.groups)
    classes, width = 2 * groups.astype(np.intp) + training.outcome, 2 * int(groups.max()) + 2
    least = max(MIN_LEAF, MIN_LEAF_SHARE * weights.sum())

    def impurity(tallies: Floats) -> Floats:
        both = tallies.reshape(*tallies.shape[:-1], -1, 2)
        return _entropy(_summed(both.swapaxes(-1, -2))) + group_gain * _entropy(_summed(both))

    def node(rows: NDArray[np.intp], box: Floats) -> _Node:
        own, weight, sums = classes[rows], weights[rows], np.zeros((bins.size + 1) * width)
        for column in bins.columns:
            np.add.at(sums[width:], column.take(rows) * np.intp(width) + own, weight)
        running = sums.reshape(-1, width).cumsum(axis=0)
        total = running[-1] / len(bins.columns)  # Each row is in one bin of every column.
        left = running[lasts + 1] - running[firsts]
        gains = impurity(total) - impurity(left) - impurity(total - left)
        sizes = _summed(left)
        gains[np.minimum(sizes, total.sum() - sizes) < least] = 0
        best = gains.argmax()
        return _Node(rows, box, gains[best], feature_of[best], lasts[best])

    everywhere = np.outer([-np.inf, np.inf], np.ones(training.design.width))
    nodes = [node(np.arange(len(weights)), everywhere)]
    while len(nodes) < 2 * LEAVES - 1 and (best := max(nodes, key=lambda n: n.gain)).gain > 1e-6:
        (column,), (threshold,), (flipped,) = bins.tests(np.array([best.last_bin]))
        own = bins.columns[bins.features[best.feature, 0], best.rows]
        below = ((own >= bins.features[best.feature, 1]) & (own <= best.last_bin)) != flipped
        best.gain, best.test = 0, (column, threshold, len(nodes))
        lower, upper = best.box.copy(), best.box.copy()
        lower[1, column] = upper[0, column] = threshold
        nodes += [node(best.rows[below], lower), node(best.rows[~below], upper)]
    return nodes


def _entropy(counts: Floats) -> Floats:
    """n H, over the last axis."""
    counts = counts.clip(0)
    total = _summed(counts)
    return np.asarray(xlogy(total, total) - _summed(xlogy(counts, counts)))


def _summed(counts: Floats) -> Floats:
    """Over the last axis, which is so short that `sum` would take several times as long."""
    return np.asarray(np.einsum("...k->...", counts))
