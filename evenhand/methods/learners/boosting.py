"""Gradient boosting of stumps, as scikit-learn's `GradientBoostingClassifier(max_depth=1)`.

A sum of stumps is additive, so a fit is one effect on the log odds for each bin.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.special import expit

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.learners.cross_validation import CrossValidation
from evenhand.methods.learners.design import Design
from evenhand.methods.learners.models import LEAF, TreeModel
from evenhand.methods.learners.trees import Bins, make_bins
from evenhand.methods.learners.tuning import GridScores, Setting

# Keeps the odds finite where a leaf holds rows that the model already gets right, or very wrong.
MAX_STEP = 30.0
MAX_ODDS = 1e100
MAX_CELLS, ROWS_PER_CELL = 1_024, 24

Crossed = tuple[NDArray[np.uint32], NDArray[np.uint32]]
"""Each row's cells (n, k), and the pairs (m, 2) of a cell and one of its bins, in order."""


def fit_boosting(
    design: Design,
    outcome: Flags,
    weights: Floats | None = None,
    *,
    stumps: int = 100,
    shrinkage: float = 0.1,
) -> TreeModel:
    """The log odds as a sum of stumps, which start from those of the base rate.

    Each stump is the least-squares split of the residuals y - p, and each of its leaves adds

        shrinkage * sum w (y - p) / sum w p (1 - p)

    (Friedman, Greedy function approximation, 2001, algorithm 5). Stumps at one cut are merged.
    """
    bins = make_bins(design)
    weights, crossed = design.row_weights(weights), _crossed(bins, len(design))
    intercept, _, steps = _fit(bins, crossed, outcome, weights, stumps, shrinkage)
    splits = np.flatnonzero(steps)
    columns, thresholds, flipped = bins.tests(splits)
    roots, leaves = 3 * np.arange(len(splits)), np.full(len(splits), LEAF)
    return TreeModel(
        width=design.width,
        link="logit",
        intercept=intercept,
        roots=roots,
        columns=np.column_stack([columns, leaves, leaves]),
        values=np.column_stack([thresholds, steps[splits] * ~flipped, steps[splits] * flipped]),
        children=np.outer(roots + 1, [1, 0, 0]),
    )


def grid_boosting(data: CrossValidation, *, stumps: int, shrinkages: Sequence[float]) -> GridScores:
    """The probabilities of `fit_boosting` at each shrinkage."""
    bins, crossed = data.bins, _crossed(data.bins, len(data.design))

    def fit(point: int, weights: Floats, whole: bool) -> Floats:
        intercept, effects, _ = _fit(
            bins, crossed, data.outcome, weights, stumps, shrinkages[point]
        )
        scored = np.s_[len(weights) :] if whole else np.s_[: len(weights)]
        return np.asarray(expit(intercept + effects.take(bins.columns[:, scored]).sum(axis=0)))

    settings: list[Setting] = [{"shrinkage": shrinkage} for shrinkage in shrinkages]
    return data.score_grid(settings, fit, bins.approximations)


def _crossed(bins: Bins, rows: int) -> Crossed:
    """Cross the columns whose bins occur in few combinations, so that one sum serves them all."""
    most = min(MAX_CELLS, rows // ROWS_PER_CELL)
    tables: list[tuple[Codes, Codes]] = []
    for column in bins.columns[:, :rows]:
        # A table is each row's cell, and the cells' bins. Only the last few are tried.
        for place in range(max(len(tables) - 3, 0), len(tables) + 1):
            if is_new := place == len(tables):
                tables.append((np.zeros(rows, np.int32), np.empty((1, 0), np.int32)))
            cells, members = tables[place]
            if len(members) > most and not is_new:
                continue
            pairs = cells * np.int32(bins.size) + column
            occurs = np.bincount(pairs) > 0
            if is_new or np.count_nonzero(occurs) <= most:
                earlier, own = np.divmod(np.flatnonzero(occurs), bins.size)
                numbers = np.cumsum(occurs, dtype=np.int32) - 1
                tables[place] = numbers[pairs], np.column_stack([members[earlier], own])
                break
    crossed, parts, first = np.empty((rows, len(tables)), np.uint32), [], 0
    for place, (cells, members) in enumerate(tables):
        crossed[:, place] = first + cells
        owners = first + np.arange(len(members)).repeat(members.shape[1])
        parts.append(np.column_stack([owners, members.ravel()]))
        first += len(members)
    return crossed, np.concatenate(parts).astype(np.uint32)


def _fit(
    bins: Bins, crossed: Crossed, outcome: Flags, weights: Floats, stumps: int, shrinkage: float
) -> tuple[float, Floats, Floats]:
    """The intercept, each bin's effect, and what the splits at each bin add on their left."""
    kept = np.flatnonzero(weights)
    return _boost(
        crossed[0].take(kept, axis=0),
        crossed[1],
        bins.columns.take(kept, axis=1),
        bins.features,
        bins.size,
        outcome[kept].astype(np.float64),
        weights[kept],
        stumps,
        float(shrinkage),
    )


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _boost(
    rows: NDArray[np.uint32],
    members: NDArray[np.uint32],
    columns: NDArray[np.uint16],
    features: NDArray[np.int64],
    size: int,
    outcome: Floats,
    weights: Floats,
    stumps: int,
    shrinkage: float,
) -> tuple[float, Floats, Floats]:
    count, total = len(rows), weights.sum()
    favorable = 0.0
    for row in range(count):
        favorable += weights[row] * outcome[row]
    start = min(max(favorable / abs(total - favorable), 1 / MAX_ODDS), MAX_ODDS)
    intercept, effects, steps = np.log(start), np.zeros(size), np.zeros(size)
    # Odds take a stump by one multiplication, where log odds would need an exponential a row.
    odds = np.full(count, start)
    residuals, curvatures = np.empty(count), np.empty(count)
    bin_weights, bin_residuals = np.empty(size), np.empty(size)
    _sum_by_bin(rows, members, weights, bin_weights)

    for _ in range(stumps):
        residual = curvature = 0.0
        for row in range(count):
            against = 1 / (1 + odds[row])
            fitted = odds[row] * against
            residuals[row] = weights[row] * (outcome[row] * against - (1 - outcome[row]) * fitted)
            curvatures[row] = weights[row] * fitted * against
            residual += residuals[row]
            curvature += curvatures[row]
        _sum_by_bin(rows, members, residuals, bin_residuals)
        feature, last, left_residual = _best_stump(
            features, bin_weights, bin_residuals, total, residual
        )
        if feature < 0:
            break

        bins, first = columns[features[feature, 0]], features[feature, 1]
        left_curvature = 0.0
        for row in range(count):
            left_curvature += curvatures[row] * ((bins[row] >= first) & (bins[row] <= last))
        left = _leaf(left_residual, left_curvature, shrinkage)
        right = _leaf(residual - left_residual, curvature - left_curvature, shrinkage)
        intercept += right
        steps[last] += left - right
        for index in range(first, last + 1):
            effects[index] += left - right
        left_factor, right_factor = np.exp(left), np.exp(right)
        for row in range(count):
            factor = left_factor if (bins[row] >= first) & (bins[row] <= last) else right_factor
            odds[row] = min(max(odds[row] * factor, 1 / MAX_ODDS), MAX_ODDS)
    return intercept, effects, steps


@njit(cache=True, nogil=True)
def _sum_by_bin(
    rows: NDArray[np.uint32], members: NDArray[np.uint32], values: Floats, sums: Floats
) -> None:
    cells = np.zeros(members[-1, 0] + 1)
    for row in range(len(rows)):
        value = values[row]
        for column in range(rows.shape[1]):
            cells[rows[row, column]] += value
    sums[:] = 0
    for pair in range(len(members)):
        sums[members[pair, 1]] += cells[members[pair, 0]]


@njit(cache=True, nogil=True, error_model="numpy")
def _best_stump(
    features: NDArray[np.int64], weights: Floats, residuals: Floats, total: float, residual: float
) -> tuple[int, int, float]:
    """The least-squares split: its feature (-1 if none), last left bin and left residual."""
    best, best_gain = (-1, 0, 0.0), -1.0
    for feature in range(len(features)):
        left_weight = left_residual = 0.0
        for index in range(features[feature, 1], features[feature, 1] + features[feature, 2]):
            left_weight += weights[index]
            left_residual += residuals[index]
            # Sums of fractional weights in another order can fall just short of the total.
            if 0 < left_weight < total * (1 - 1e-12):
                excess = left_residual * total - residual * left_weight
                gain = excess * excess / (left_weight * (total - left_weight))
                if gain > best_gain:
                    best, best_gain = (feature, index, left_residual), gain
    return best


@njit(cache=True, nogil=True)
def _leaf(residual: float, curvature: float, shrinkage: float) -> float:
    return min(max(shrinkage * residual / max(curvature, 1e-150), -MAX_STEP), MAX_STEP)
