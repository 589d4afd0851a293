"""Boosted trees whose leaves hold a vector: the outcome's log odds, and the groups' contrasts.

All outputs share the splits, so any weighted sum of them is one ordinary model with one number
in each leaf, from which no estimate of a group can be read back.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.methods.alternatives.growing import NODES, Grower
from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.learners.models import LEAF, TreeModel
from evenhand.methods.learners.trees import Bins

MAX_TREES = 200
PATIENCE = 10
# How much all the contrasts count in choosing a split, beside the outcome.
CONTRAST_SHARE = 0.3


@dataclass(frozen=True)
class VectorTrees:
    """t trees in a `TreeModel`'s layout, each of `NODES` places. Unused places are leaves."""

    bins: Bins
    signs: Codes
    """(width,): 1 or -1 for a column of the design that may only raise or lower the score."""
    intercept: float
    splits: Codes
    """(t, NODES): the last bin that goes to the first child, or `LEAF`."""
    children: Codes
    values: Floats
    """(t, NODES, outputs)"""

    def collapsed(self, direction: Floats) -> TreeModel:
        """The model of outputs @ direction, with each tree made monotone where it must be."""
        values, is_leaf = self.values @ direction, self.splits == LEAF
        columns, thresholds, flipped = self.bins.tests(self.splits)
        if self.signs.any():
            values = _clamped(values, self.children, self.signs[np.where(is_leaf, 0, columns)])
        # The rows that have an indicator are the first child here, and the second in the model.
        places = np.tile(np.arange(NODES), (len(values), 1))
        trees, nodes = np.nonzero(flipped & ~is_leaf)
        first = self.children[trees, nodes]
        places[trees, first], places[trees, first + 1] = first + 1, first
        roots = NODES * np.arange(len(values))
        order = (places + roots[:, None]).ravel()
        return TreeModel(
            width=len(self.signs),
            link="logit",
            intercept=self.intercept,
            roots=roots,
            columns=np.where(is_leaf, LEAF, columns).ravel()[order],
            values=np.where(is_leaf, values, thresholds).ravel()[order],
            children=np.where(is_leaf, 0, self.children + roots[:, None]).ravel()[order],
        )


def fit_vector_trees(
    bins: Bins, outcome: Flags, contrasts: Floats, weights: Floats, signs: Codes
) -> tuple[VectorTrees, Floats]:
    """Newton boosting of the outcome's log loss plus the squared error of contrasts (n, r).

    Trees grow leaf by leaf. The rows of weight 0, if any, end the boosting once their loss has not
    fallen for `PATIENCE` trees. Also returns all rows' outputs (n, 1 + r).
    """
    base = (weights @ outcome + 0.5) / (weights.sum() + 1)
    intercept, width = float(np.log(base / (1 - base))), 1 + contrasts.shape[1]
    targets, outputs = np.empty((len(outcome), width)), np.zeros((len(outcome), width))
    targets[:, 0], targets[:, 1:], outputs[:, 0] = outcome, contrasts, intercept
    by_bin = signs[bins.design_columns.clip(max=len(signs) - 1)].astype(np.int64)
    share = CONTRAST_SHARE / np.sqrt(max(width - 1, 1))
    grower = Grower(bins, by_bin, targets, weights, share)
    splits, children = np.full((MAX_TREES, NODES), LEAF), np.zeros((MAX_TREES, NODES), np.int64)
    values = np.zeros((MAX_TREES, NODES, width))
    least, best, kept = np.inf, 0, outputs.copy()
    for tree in range(MAX_TREES):
        leaves = grower.grow(outputs, splits[tree], children[tree], values[tree])
        if signs.any():
            values[tree, :, 0] = _clamped(values[tree, :, 0], children[tree], by_bin[splits[tree]])
        loss = grower.step(outputs, values[tree], leaves)
        if loss <= least:
            least, best, kept[:] = loss, tree + 1, outputs
        elif tree + 1 - best == PATIENCE:
            break
    return VectorTrees(bins, signs, intercept, splits[:best], children[:best], values[:best]), kept


def mean_of_trees(models: Sequence[TreeModel], shift: float) -> TreeModel:
    """The mean of the models' log odds, plus `shift`."""
    starts = np.cumsum([0, *(len(model.columns) for model in models[:-1])])
    columns = np.concatenate([model.columns for model in models])
    values = np.concatenate([model.values for model in models])
    children = np.concatenate([m.children + start for m, start in zip(models, starts, strict=True)])
    return TreeModel(
        width=models[0].width,
        link="logit",
        intercept=float(np.mean([model.intercept for model in models])) + shift,
        roots=np.concatenate([m.roots + start for m, start in zip(models, starts, strict=True)]),
        columns=columns,
        values=np.where(columns == LEAF, values / len(models), values),
        children=np.where(columns == LEAF, 0, children),
    )


def _clamped(values: Floats, children: Codes, signs: Codes) -> Floats:
    """Trees' values (..., NODES), made monotone where a node's split has a sign.

    Such a node's own value becomes the ceiling of one side, and the floor of the other.
    """
    shape = values.shape
    values = values.reshape(-1, NODES)
    children, signs = children.reshape(-1, NODES), signs.reshape(-1, NODES)
    low, high = np.full(values.shape, -np.inf), np.full(values.shape, np.inf)
    for node in np.flatnonzero(children.any(axis=0)):
        trees = np.flatnonzero(children[:, node])
        floor, ceiling, sign = low[trees, node], high[trees, node], signs[trees, node]
        own = values[trees, node].clip(floor, ceiling)
        for side, child in ((-1, children[trees, node]), (1, children[trees, node] + 1)):
            low[trees, child] = np.where(sign == side, own, floor)
            high[trees, child] = np.where(sign == -side, own, ceiling)
    return values.clip(low, high).reshape(shape)
