"""Gives every group of a stratum the same linear dependence between normal scores.

With z a feature's score and p the scores of the features already repaired, group g has
z = b[g] . p + s[g] e. All groups are moved to z' = b . p + s e, where b is the fit that they share.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.transport.form import MAX_SLOPE, Copula

MAX_PARENTS = 24
MIN_ROWS = 50
BY_CHANCE = 0.05
MIN_GAIN = 4.0  # in held-out log-likelihood
SHRINKAGES = (0.0, 0.5, 0.75, 1.0)

Blocks = list[list[list[NDArray[np.intp]]]]


def fit_copula(
    own: Floats,
    scores: Floats,
    parents: list[int],
    blocks: Blocks,
    *,
    copies: int,
) -> tuple[Copula | None, Floats]:
    """The Gaussian copula's map z' = (s / s[g]) z + (b - (s / s[g]) b[g]) . p for each cell.

    b[g] and s[g] are a group's ridge regression, shrunk towards the shared b and s by as much as
    is best on held-out folds. None unless that gains `MIN_GAIN` in log-likelihood over b and s.
    Also returns each stratum's gain.

    `own` z is (rows,) and `scores` p (steps, rows), of which `parents` are used.
    `blocks[stratum][group][fold]` lists rows, each of which appears `copies` times.
    """
    width = len(parents)
    table = np.vstack([scores[parents], own])
    table[np.isnan(table)] = 0
    scales, slopes = np.ones((len(blocks), len(blocks[0]))), []
    gains = np.zeros(len(blocks))
    for stratum, groups in enumerate(blocks):
        grams = np.array([[_gram(table, rows) for rows in folds] for folds in groups]) / copies
        sizes = np.array([[len(rows) for rows in folds] for folds in groups]) / copies
        slopes.append(np.zeros((len(groups), width)))
        large = sizes.sum(axis=1) >= MIN_ROWS + width
        if large.sum() < 2:
            continue
        grams, sizes = grams[large], sizes[large]
        whole, rows = grams.sum(axis=1, keepdims=True), sizes.sum(axis=1, keepdims=True)
        fits = [_regress(whole - grams, rows - sizes, shrinkage) for shrinkage in SHRINKAGES]
        losses = [(sizes * np.log(v) + _squares(grams, b) / v).sum() / 2 for b, v in fits]
        if losses[0] - min(losses) > MIN_GAIN:
            gains[stratum] = losses[0] - min(losses)
            apart, variances = _regress(whole, rows, SHRINKAGES[int(np.argmin(losses))])
            shared, variance = _regress(whole, rows, 0.0)
            ratios = np.sqrt(variance / variances)
            scales[stratum, large] = ratios[:, 0]
            slopes[-1][large] = (shared - ratios[..., None] * apart)[:, 0]
    if not np.any(slopes):
        return None, gains
    limited = np.clip(slopes, -MAX_SLOPE, MAX_SLOPE)
    return Copula(parents=np.array(parents), scales=scales, slopes=limited), gains


def _gram(table: Floats, rows: NDArray[np.intp]) -> Floats:
    some = table.take(rows, axis=1)
    return some @ some.T


def related_steps(own: Floats, scores: Floats, cells: Codes, *, copies: int) -> list[int]:
    """All the steps of `scores` (steps, rows), or of many the most related to `own` beyond chance.

    The measure is the sum over cells of n r^2, which chance makes chi-squared. `cells` must rise.
    """
    if len(scores) <= MAX_PARENTS:
        return list(range(len(scores)))
    own, relation = np.nan_to_num(own), np.zeros(len(scores))
    edges = np.r_[0, np.flatnonzero(np.diff(cells)) + 1, len(cells)]
    large = [slice(*ends) for ends in pairwise(edges) if ends[1] - ends[0] >= MIN_ROWS * copies]
    for rows in large:
        relation += (scores[:, rows] @ own[rows]) ** 2 / (own[rows] @ own[rows] + 1) / copies
    best = np.argsort(-relation, kind="stable")[:MAX_PARENTS]
    return list(best[relation[best] > chdtri(max(len(large), 1), BY_CHANCE / len(scores))])


def _regress(grams: Floats, sizes: Floats, apart: float) -> tuple[Floats, Floats]:
    """Slopes (groups, fits, parents) and variances (groups, fits); shared if `apart` is 0."""
    ridge = np.eye(grams.shape[-1] - 1)

    def solve(gram: Floats) -> Floats:
        return np.asarray(np.linalg.solve(gram[..., :-1, :-1] + ridge, gram[..., :-1, -1:])[..., 0])

    slopes = apart * solve(grams) + (1 - apart) * solve(grams.sum(axis=0))
    squares = _squares(grams, slopes)
    pooled = squares.sum(axis=0) / sizes.sum(axis=0)
    variances = apart * squares / np.maximum(sizes, 1) + (1 - apart) * pooled
    return slopes, np.maximum(variances, 1e-4)


def _squares(grams: Floats, slopes: Floats) -> Floats:
    """The sums of squared residuals."""
    weights = np.concatenate([-slopes, np.ones((*slopes.shape[:-1], 1))], axis=-1)
    return np.asarray(np.einsum("...i,...ij,...j->...", weights, grams, weights))
