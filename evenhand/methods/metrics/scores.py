"""Metrics of a score in each group: its mean, its ranking and its calibration.

Rows (n,) come with group codes in range(groups) and optional weights. Undefined is NaN.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, expit, logit, stdtrit

from evenhand.methods.metrics.counts import Codes, Flags, Floats, divide
from evenhand.methods.metrics.intervals import (
    Interval,
    Proportion,
    critical_value,
    effective_size,
    wilson,
)

# The effective size of a lone weighted row can round to just over 1.
ONE_ROW = 1 + 1e-9
PIECE = 1 << 16

Terms = tuple[Codes, list[Floats]]


class Moments(NamedTuple):
    """The mean, unbiased variance and effective size of each group (groups,)."""

    mean: Floats
    variance: Floats
    size: Floats


class Distribution(NamedTuple):
    """Distinct scores in rising order, with the sums of their weights and squared weights."""

    values: Floats
    weights: Floats
    squares: Floats

    @classmethod
    def of(cls, score: Floats, weight: Floats | None) -> "Distribution":
        if weight is None:
            values, counts = np.unique(score, return_counts=True)
            rows = counts.astype(np.float64)
            return cls(values, rows, rows)
        order = np.argsort(score)
        score, weight = score[order], weight[order]
        starts = np.flatnonzero(np.diff(score, prepend=-np.inf))
        return cls(score[starts], *(np.add.reduceat(w, starts) for w in (weight, weight**2)))

    @property
    def rows(self) -> float:
        return float(effective_size(self.weights.sum(), self.squares.sum()))

    def share_below(self, values: Floats) -> Floats:
        """The share of the weight below each value, counting ties as half."""
        below = np.zeros(len(self.weights) + 1)
        np.cumsum(self.weights, out=below[1:])
        shares = np.empty_like(values)
        for start in range(0, len(values), PIECE):
            piece = values[start : start + PIECE]
            index = np.searchsorted(self.values, piece)
            tied = self.values.take(index, mode="clip") == piece
            shares[start : start + PIECE] = (below[index] + below[index + tied]) / (2 * below[-1])
        return shares


def median(score: Floats, weight: Floats | None) -> float:
    """The median; whole weights give what repeating the rows would."""
    if weight is None:
        return float(np.median(score))
    values, weights, _ = Distribution.of(score, weight)
    cumulative = np.cumsum(weights)
    # The margin lets a sum of fractional weights that should be exactly half count as half.
    middle = np.searchsorted(cumulative, cumulative[-1] * np.array([0.5 - 1e-10, 0.5 + 1e-10]))
    return float(values[middle].mean())


def _sums(
    terms: Callable[[slice, Floats], Terms], rows: int, weight: Floats | None, cells: int
) -> Floats:
    """Sums (terms, cells), taken over pieces of the rows that fit in the processor's cache.

    `terms` turns a piece and its weights into each row's cell and the values to add up.
    """
    sums = []
    for start in range(0, rows, PIECE):
        piece = slice(start, min(start + PIECE, rows))
        cell, values = terms(
            piece, np.ones(piece.stop - start) if weight is None else weight[piece]
        )
        sums.append([np.bincount(cell, value, cells) for value in values])
    return np.asarray(np.sum(sums, axis=0))


def moments(group: Codes, score: Floats, *, groups: int, weight: Floats | None) -> Moments:
    # Measuring from one of the group's own scores keeps the variance of a constant at exactly 0.
    origin = np.zeros(groups)
    weighed = np.s_[:] if weight is None else weight > 0
    origin[group[weighed]] = score[weighed]

    def terms(piece: slice, w: Floats) -> Terms:
        cell = group[piece].astype(np.intp)
        offset = score[piece] - origin[cell]
        return cell, [w, w**2, w * offset, w * offset**2]

    total, squares, first, second = _sums(terms, len(group), weight, groups)
    size, shift = effective_size(total, squares), divide(first, total)
    spread = np.maximum(divide(second, total) - shift**2, 0)
    return Moments(origin + shift, spread * size / np.where(size > ONE_ROW, size - 1, np.nan), size)


def mean_interval(sample: Moments, confidence: float) -> Interval:
    """Student's interval. A group whose scores do not vary gives no measure of its error."""
    return _student(sample.mean, sample.variance / sample.size, sample.size - 1, confidence)


def mean_difference(sample: Moments, reference: int, confidence: float) -> Interval:
    """Each mean minus the reference's, with Welch's interval."""
    error, freedom = _welch(sample, reference)
    return _student(sample.mean - sample.mean[reference], error, freedom, confidence)


def standardised_difference(sample: Moments, reference: int, confidence: float) -> Interval:
    """Cohen's d against the reference. Its interval does not assume equal variances."""
    own = np.where(np.isnan(sample.variance), 0, sample.size - 1)
    squares = np.nan_to_num(sample.variance) * own
    both = squares + squares[reference]
    pooled = divide(both, own + own[reference])
    value = divide(sample.mean - sample.mean[reference], np.sqrt(pooled))
    error, freedom = _welch(sample, reference)
    unsteadiness = squares * sample.variance
    from_scale = value**2 * divide(unsteadiness + unsteadiness[reference], 2 * both**2)
    return _student(value, divide(error, pooled) + from_scale, freedom, confidence)


def _welch(sample: Moments, reference: int) -> tuple[Floats, Floats]:
    """The variance of each difference of means, and its degrees of freedom."""
    error = sample.variance / sample.size
    part = error**2 / (sample.size - 1)
    both = error + error[reference]
    return both, divide(both**2, part + part[reference])


def _student(value: Floats, variance: Floats, freedom: Floats, confidence: float) -> Interval:
    error = np.sqrt(np.where(variance > 0, variance, np.nan))
    reach = stdtrit(freedom, (1 + confidence) / 2) * error
    return Interval(value, value - reach, value + reach)


def auc(
    group: Codes,
    score: Floats,
    outcome: Flags,
    *,
    groups: int,
    weight: Floats | None,
    confidence: float,
) -> Interval:
    """The chance that a true outcome outscores a false one of the same group.

    The interval is DeLong's on the logit scale, with Student's quantile for the rarer outcome.
    Where the ranking is perfect or a side has one row, DeLong's variance is of no use, and it is
    Wilson's for as many rows as the rarer outcome has: no area varies more than that.
    """
    cell = group.astype(np.min_scalar_type(2 * groups)) * 2 + outcome
    ends = np.cumsum(np.bincount(cell, minlength=2 * groups))
    members = np.split(np.argsort(cell, kind="stable"), ends[:-1])
    area, variance, fewer = np.full((3, groups), np.nan)
    for code in range(groups):
        sides = members[2 * code : 2 * code + 2]
        if all(len(rows) and (weight is None or weight[rows].any()) for rows in sides):
            area[code], variance[code], fewer[code] = _delong(
                *(Distribution.of(score[r], None if weight is None else weight[r]) for r in sides)
            )
    widest = wilson(Proportion(area, np.ones(groups), fewer), critical_value(confidence))
    usable = (variance > 1e-24) & (fewer >= 1.5)
    inner = np.where(usable, area, np.nan)
    logits = _student(logit(inner), variance / (inner * (1 - inner)) ** 2, fewer - 1, confidence)
    low = np.where(usable, expit(logits.low), widest.low)
    return Interval(area, low, np.where(usable, expit(logits.high), widest.high))


def _delong(low: Distribution, high: Distribution) -> tuple[float, float, float]:
    """The area, its variance, and the effective rows of the smaller side."""
    beaten = low.share_below(high.values)
    area = min(float(high.weights @ beaten / high.weights.sum()), 1)
    fewer = min(low.rows, high.rows)
    variance = 0.0
    if fewer > ONE_ROW:
        for side, errors in (
            (high, beaten - area),
            (low, 1 - area - high.share_below(low.values)),
        ):
            variance += side.squares @ errors**2 / side.weights.sum() ** 2 / (1 - 1 / side.rows)
    return area, variance, fewer


def calibration_error(
    group: Codes,
    probability: Floats,
    event: Flags,
    *,
    groups: int,
    bins: int,
    weight: Floats | None,
    confidence: float,
) -> Interval:
    """The mean distance between the stated probability and the observed rate, over equal bins.

    Noise in any bin can only add to the estimate, so the lower limit allows for noise in all of
    them at once (Scheffe) and can reach 0.
    """

    def terms(piece: slice, w: Floats) -> Terms:
        stated = probability[piece]
        # The nudge keeps a probability such as 0.29 on the edge of its bin in spite of rounding.
        place = np.minimum((stated * bins + 1e-12).astype(np.intp), bins - 1)
        residual = w * (event[piece] - stated)
        promised = w**2 * stated * (1 - stated)
        return group[piece] * bins + place, [w, w**2, residual, residual**2, promised]

    sums = _sums(terms, len(group), weight, groups * bins).reshape(-1, groups, bins)
    mass, squares, residuals, seen_noise, promised_noise = sums
    total = mass.sum(axis=1)
    value = divide(np.abs(residuals).sum(axis=1), total)
    # A few rows may happen to show less noise than their own probabilities promise.
    noise = np.maximum(seen_noise, promised_noise).sum(axis=1)
    size = effective_size(total, squares.sum(axis=1))
    error = np.sqrt(divide(noise, total**2) + divide(np.ones(groups), size**2))
    all_bins = np.sqrt(chdtri(np.count_nonzero(mass, axis=1), 1 - confidence))
    return Interval(
        value,
        np.maximum(value - all_bins * error, 0),
        np.minimum(value + critical_value(confidence) * error, 1),
    )
