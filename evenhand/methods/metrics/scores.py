"""Metrics of a score in each group: its mean, its ranking and its calibration.

Rows (n,) come with group codes in range(groups) and optional weights. A row that stands for c
people of weight w has the `weight` c w and the `squares` c w². Undefined is NaN.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri, expit, logit, stdtrit

from evenhand.methods.arrays import Codes, Flags, Floats
from evenhand.methods.metrics.counts import divide
from evenhand.methods.metrics.intervals import (
    Interval,
    Proportion,
    critical_value,
    effective_size,
    wilson,
)
from evenhand.methods.metrics.placements import placements

# The effective size of a lone weighted row can round to just over 1.
ONE_ROW = 1 + 1e-9
PIECE, SEARCHED = 1 << 16, 1 << 12
NO_AREA = np.nan, np.nan, np.nan

Piece = tuple[slice, Floats, Floats]
Terms = tuple[Codes, list[Floats]]
Sides = tuple[Floats, Floats]


class Moments(NamedTuple):
    """The mean, unbiased variance and effective size of each group (groups,)."""

    mean: Floats
    variance: Floats
    size: Floats

    def at(self, index: Any) -> "Moments":
        return Moments(self.mean[index], self.variance[index], self.size[index])


class Areas(NamedTuple):
    """Each group's (groups,) AUC, its variance, and the effective rows of its rarer outcome."""

    value: Floats
    variance: Floats
    fewer: Floats

    @classmethod
    def of(cls, sides: Iterable[Sides | None]) -> "Areas":
        """From each group's sorted scores of false and true outcomes. None if it lacks either."""
        return cls(*np.transpose([_unweighted(*both) if both else NO_AREA for both in sides]))


def quantiles(score: Floats, weight: Floats | None, shares: Sequence[float]) -> list[float]:
    """The score with each share of the weight below it, midway if that falls between two.

    Whole weights give what repeating the rows would.
    """
    # The margin lets a sum of fractional weights that should be exactly half count as half.
    sides = np.add.outer(shares, [-1e-10, 1e-10])
    if weight is None:
        places, values, settled = (sides * len(score)).astype(np.intp), score.copy(), 0
        # NumPy finds one order statistic far faster than several at once.
        for place in np.unique(places):
            rest = values[settled:]
            if place > settled:
                rest.partition(place - settled)
            else:
                least = int(rest.argmin())
                rest[[0, least]] = rest[[least, 0]]
            settled = place + 1
    else:
        order = np.argsort(score)
        below = np.cumsum(weight[order])
        places, values = np.searchsorted(below / below[-1], sides), score[order]
    return [float(pair.mean()) for pair in values[places]]


def _at(column: Floats | None, rows: Codes) -> Floats | None:
    return None if column is None else column[rows]


def _pieces(rows: int, weight: Floats | None, squares: Floats | None) -> Iterator[Piece]:
    """The rows, their weights and their squares, in pieces that fit in the processor's cache."""
    for start in range(0, rows, PIECE):
        piece = slice(start, min(start + PIECE, rows))
        if weight is None:
            ones = np.ones(piece.stop - start)
            yield piece, ones, ones if squares is None else squares[piece]
        else:
            yield piece, weight[piece], weight[piece] ** 2 if squares is None else squares[piece]


def _sums(
    terms: Callable[[slice, Floats, Floats], Terms], pieces: Iterator[Piece], cells: int
) -> Floats:
    """Sums (terms, cells). `terms` gives each row of a piece its cell and the values to add."""
    sums = np.zeros(())
    for cell, values in starmap(terms, pieces):
        sums = sums + np.array([np.bincount(cell, value, cells) for value in values])
    return sums


def moments(
    group: Codes,
    score: Floats,
    *,
    groups: int,
    weight: Floats | None,
    squares: Floats | None = None,
) -> Moments:
    """Each group's mean m = Σwx / Σw, and its variance Σw (x - m)² / Σw times n / (n - 1).

    n is Kish's size. The size that is returned is the smaller of that and the one which gives the
    mean its linearised variance Σw² (x - m)² / (Σw)² (Korn and Graubard, 1998).
    """
    # Measuring from one of the group's own scores keeps the variance of a constant at exactly 0.
    origin = np.zeros(groups)
    weighed = np.s_[:] if weight is None else weight > 0
    origin[group[weighed]] = score[weighed]

    def terms(piece: slice, w: Floats, w2: Floats) -> Terms:
        cell = group[piece].astype(np.intp)
        offset = score[piece] - origin[cell]
        if weight is None and squares is None:
            return cell, [w, offset, offset**2]
        return cell, [v * part for v in (w, w2) for part in (1, offset, offset**2)]

    sums = _sums(terms, _pieces(len(group), weight, squares), groups)
    (total, first, second), (squared, cross, heavy_second) = sums[:3], sums[-3:]
    size, shift = effective_size(total, squared), divide(first, total)
    spread = np.maximum(divide(second, total) - shift**2, 0)
    variance = spread * size / np.where(size > ONE_ROW, size - 1, np.nan)
    # Where the heavy rows lie far out, the mean varies more than Kish's size would have it.
    linearised = divide(heavy_second - 2 * shift * cross + shift**2 * squared, spread)
    return Moments(origin + shift, variance, effective_size(total, np.fmax(squared, linearised)))


def mean_interval(sample: Moments, confidence: float) -> Interval:
    """Student's interval, m ± t √(s² / n). Scores that do not vary give no measure of error."""
    return _student(sample.mean, sample.variance / sample.size, sample.size - 1, confidence)


def mean_difference(first: Moments, second: Moments, confidence: float) -> Interval:
    """m1 - m2, with Welch's interval."""
    return _student(first.mean - second.mean, *welch(first, second), confidence)


def standardised_difference(sample: Moments, reference: int, confidence: float) -> Interval:
    """Cohen's d against the reference: the difference of means over their pooled deviation.

    Its interval, by the delta method, does not assume equal variances.
    """
    own = np.where(np.isnan(sample.variance), 0, sample.size - 1)
    squares = np.nan_to_num(sample.variance) * own
    both = squares + squares[reference]
    pooled = divide(both, own + own[reference])
    value = divide(sample.mean - sample.mean[reference], np.sqrt(pooled))
    error, freedom = welch(sample, sample.at(reference))
    unsteadiness = squares * sample.variance
    from_scale = value**2 * divide(unsteadiness + unsteadiness[reference], 2 * both**2)
    return _student(value, divide(error, pooled) + from_scale, freedom, confidence)


def welch(first: Moments, second: Moments) -> tuple[Floats, Floats]:
    """The variance e1 + e2 of a difference of means, with e = s² / n, and its degrees of freedom.

    Those are (e1 + e2)² / (e1² / (n1 - 1) + e2² / (n2 - 1)) (Welch, 1947).
    """
    e1, e2 = first.variance / first.size, second.variance / second.size
    return e1 + e2, divide((e1 + e2) ** 2, e1**2 / (first.size - 1) + e2**2 / (second.size - 1))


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
    """The chance that a true outcome outscores a false one of the same group. A tie is half."""
    found = areas(group, score, outcome, groups=groups, weight=weight, squares=None)
    return auc_interval(*found, confidence)


def areas(
    group: Codes,
    score: Floats,
    outcome: Flags,
    *,
    groups: int,
    weight: Floats | None,
    squares: Floats | None,
) -> Areas:
    """`auc`, with what its interval needs."""
    members = _members(group, outcome, groups, weight)
    if weight is None and squares is None:
        return Areas.of(
            both and (np.sort(score[both[0]]), np.sort(score[both[1]])) for both in members
        )
    found = [_weighted(both, score, weight, squares) if both else NO_AREA for both in members]
    return Areas(*np.transpose(found))


def auc_influence(
    group: Codes, score: Floats, outcome: Flags, *, groups: int, weight: Floats | None
) -> Floats:
    """(n,) how far a unit of each row's weight moves its group's AUC: (placement - AUC) / Σw.

    The sum is over the row's own outcome. Added up by person, these give the variance of
    Obuchowski (1997).
    """
    influence = np.zeros(len(score))
    for both in filter(None, _members(group, outcome, groups, weight)):
        for rows, shares in _placed(both, score, weight):
            mean, total = np.average(shares, weights=_at(weight, rows), returned=True)
            influence[rows] = (shares - mean) / total
    return influence


def _members(
    group: Codes, outcome: Flags, groups: int, weight: Floats | None
) -> Iterator[tuple[Codes, Codes] | None]:
    """Each group's rows of a false and of a true outcome, or None if either have no weight."""
    cell = group.astype(np.min_scalar_type(2 * groups)) * 2 + outcome
    ends = np.cumsum(np.bincount(cell, minlength=2 * groups))
    members = np.split(np.argsort(cell, kind="stable"), ends[:-1])
    for both in zip(members[::2], members[1::2], strict=True):
        is_ranked = all(len(rows) and (weight is None or weight[rows].any()) for rows in both)
        yield both if is_ranked else None


def auc_interval(area: Floats, variance: Floats, fewer: Floats, confidence: float) -> Interval:
    """DeLong, DeLong and Clarke-Pearson's (1988), on the logit scale, with Student's quantile.

    Where the ranking is perfect or a side has one row, DeLong's variance is of no use, and it is
    Wilson's for as many rows as the rarer outcome has: no area varies more than that.
    """
    widest = wilson(Proportion(area, np.ones_like(area), fewer), critical_value(confidence))
    usable = (variance > 1e-24) & (fewer >= 1.5)
    inner = np.where(usable, area, np.nan)
    logits = _student(logit(inner), variance / (inner * (1 - inner)) ** 2, fewer - 1, confidence)
    low = np.where(usable, expit(logits.low), widest.low)
    return Interval(area, low, np.where(usable, expit(logits.high), widest.high))


def _placed(
    both: tuple[Codes, Codes], score: Floats, weight: Floats | None
) -> Iterator[tuple[Codes, Floats]]:
    """The rows of each outcome in one group, with their placements."""
    rows, first = np.concatenate(both), len(both[0])
    shares = placements(score[rows], np.arange(len(rows)) >= first, _at(weight, rows))
    return zip(both, np.split(shares, [first]), strict=True)


def _weighted(
    both: tuple[Codes, Codes], score: Floats, weight: Floats | None, squares: Floats | None
) -> tuple[float, float, float]:
    """The area, its variance, and the effective rows of the smaller side."""
    means, variances, sizes = np.transpose(
        [
            _mean_of(shares, _at(weight, rows), _at(squares, rows))
            for rows, shares in _placed(both, score, weight)
        ]
    )
    return means[1].clip(0, 1), variances.sum(), sizes.min()


def _mean_of(
    shares: Floats, weight: Floats | None, squares: Floats | None
) -> tuple[float, float, float]:
    """The mean of the shares (n,), that mean's variance, and the effective size."""
    # As in `moments`, measuring from one of the shares keeps a variance of 0 exact.
    origin = shares[0 if weight is None else weight.argmax()]
    sums = np.zeros(5)
    for piece, w, w2 in _pieces(len(shares), weight, squares):
        offset = shares[piece] - origin
        sums += w.sum(), w2.sum(), w @ offset, w2 @ offset, w2 @ offset**2
    total, squared, first, cross, second = sums
    shift, size = first / total, total**2 / squared
    spread = max(second - 2 * shift * cross + shift**2 * squared, 0) / total**2
    return origin + shift, spread * size / (size - 1) if size > ONE_ROW else np.nan, size


def _unweighted(low: Floats, high: Floats) -> tuple[float, float, float]:
    """As `_weighted`, from each outcome's sorted scores, with no pass over the larger side.

    A placement among the m `few` rises by 1 / 2m at each of the 2m places that `_places` finds. So
    with those in order as e_j, the squares of the n others' add up to Σ (2j + 1) (n - e_j) / 4m².
    """
    few, many = sorted((low, high), key=len)
    m, n = len(few), len(many)
    sums = np.zeros(3)
    for piece, first, beyond in _places(few, many):
        twice = (first + beyond).astype(np.float64)
        # Tied scores have all their first places before any of their last.
        start = np.arange(piece.start, piece.stop, dtype=np.float64)
        stop = start.copy()
        if len(tied := np.flatnonzero(beyond > first)):
            start[tied] = np.searchsorted(few, few[piece][tied])
            stop[tied] = np.searchsorted(few, few[piece][tied], side="right") - 1
        steps = (3 * start + stop + 1) @ (n - first) + (start + 3 * stop + 3) @ (n - beyond)
        sums += twice.sum(), twice @ twice, steps
    area = sums[0] / (2 * m * n)
    spreads = np.array(
        [sums[1] / (4 * m * n * n) - area**2, sums[2] / (4 * m * m * n) - (1 - area) ** 2]
    )
    # Rounding must not give a spread to placements that are all alike.
    variance = divide(np.where(spreads > 1e-14, spreads, 0), np.array([m, n]) - 1.0).sum()
    return area if few is high else 1 - area, variance, m


def _places(few: Floats, many: Floats) -> Iterator[tuple[slice, Codes, Codes]]:
    """For pieces of `few`, how many of `many` are below each score, and how many are not above."""
    for start in range(0, len(few), SEARCHED):
        values = few[piece := slice(start, min(start + SEARCHED, len(few)))]
        skipped = np.searchsorted(many, values[0])
        near = many[skipped : np.searchsorted(many, values[-1], side="right")]
        first = beyond = np.searchsorted(near, values) + skipped
        if (many.take(first, mode="clip") == values).any():
            beyond = np.searchsorted(near, values, side="right") + skipped
        yield piece, first, beyond


def bin_of(probability: Floats, bins: int) -> Codes:
    """Which of the equally wide bins of 0 to 1 holds each probability."""
    # The nudge keeps a probability such as 0.29 on the edge of its bin in spite of rounding.
    return np.minimum((probability * bins + 1e-12).astype(np.intp), bins - 1)


def calibration_error(
    group: Codes,
    probability: Floats,
    event: Flags,
    *,
    groups: int,
    bins: int,
    weight: Floats | None,
    confidence: float,
    squares: Floats | None = None,
) -> Interval:
    """The expected calibration error: Σ over equal bins of |Σ w (event - probability)| / Σw.

    Noise in any bin can only add to the estimate, so the lower limit allows for noise in all of
    them at once (Scheffe) and can reach 0.
    """

    def terms(piece: slice, w: Floats, w2: Floats) -> Terms:
        stated = probability[piece]
        residual, promised = event[piece] - stated, w2 * stated * (1 - stated)
        return group[piece] * bins + bin_of(stated, bins), [
            w,
            w2,
            w * residual,
            w2 * residual**2,
            promised,
        ]

    sums = _sums(terms, _pieces(len(group), weight, squares), groups * bins)
    mass, squared, residuals, seen_noise, promised_noise = sums.reshape(-1, groups, bins)
    total = mass.sum(axis=1)
    value = divide(np.abs(residuals).sum(axis=1), total)
    # A few rows may happen to show less noise than their own probabilities promise.
    noise = np.maximum(seen_noise, promised_noise).sum(axis=1)
    size = effective_size(total, squared.sum(axis=1))
    error = np.sqrt(divide(noise, total**2) + divide(np.ones(groups), size**2))
    all_bins = np.sqrt(chdtri(np.count_nonzero(mass, axis=1), 1 - confidence))
    return Interval(
        value,
        np.maximum(value - all_bins * error, 0),
        np.minimum(value + critical_value(confidence) * error, 1),
    )
