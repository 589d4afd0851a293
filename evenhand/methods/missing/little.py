"""Little's (1988) test that values are missing completely at random.

Under MCAR the rows of every pattern share one mean. With it and the covariance S fitted by maximum
likelihood, and d the distance of a pattern's means from it on the columns that the pattern has,

    sum over patterns of  rows * d' inv(S) d

is chi-squared. Its degrees of freedom are the patterns' observed terms, less the terms.

That law fails for heavy tails, where one outlier in a small pattern decides the sum. Such a column
enters by its ranks, whose means are as equal under MCAR as its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from evenhand.methods.missing.gaussian import fit_gaussian
from evenhand.methods.missing.indicators import fit_indicators
from evenhand.methods.missing.patterns import find_patterns

LEAST_SHARE = 0.05
"""Rarer levels are pooled: the chi-squared law is far off for an indicator that is nearly all 0."""
_HEAVY_KURTOSIS = 6
_RARE_KURTOSIS = 1 / (LEAST_SHARE * (1 - LEAST_SHARE)) - 3
_MAX_TERMS = 300
_LEAST_ROWS_PER_TERM = 5


class UntestableError(ValueError):
    """The test is undefined on these rows. The message is a reason that users can read."""


@dataclass(frozen=True)
class LittleTest:
    statistic: float
    degrees_of_freedom: int
    p_value: float
    columns: list[int]
    """The columns whose means were compared."""
    ranked: list[int]
    """Those of them that entered by their ranks."""


def little_test(values: NDArray[np.float64], levels: Sequence[int]) -> LittleTest:
    """Test (rows, columns) values. A category enters as indicators of its common levels."""
    values, ranked = _without_heavy_tails(values, levels)
    terms, columns = _informative_terms(values, levels)
    patterns = find_patterns(np.isnan(values))
    freedom = int((~patterns.masks[:, columns]).sum()) - len(columns)
    if len(patterns.masks) < 2 or freedom < 1:
        raise UntestableError("No two patterns of missing values share a column that varies.")
    if len(columns) > _MAX_TERMS:
        raise UntestableError(
            f"The columns make {len(columns)} terms, and the test takes {_MAX_TERMS}. "
            "Name fewer features."
        )
    if len(values) < _LEAST_ROWS_PER_TERM * len(columns):
        raise UntestableError(
            f"{len(values)} rows are too few to compare {len(columns)} means. Name fewer features."
        )
    fit, converged = fit_gaussian(terms, ridge=1e-9 * len(terms), steps=500, tolerance=1e-5)
    if not converged:
        raise UntestableError("The covariance did not settle: some columns are nearly all holes.")
    # With the holes at their expectations, the whole precision matrix gives the same d' inv(S) d.
    deviations, _ = fit.expect(terms, patterns)
    sums = np.add.reduceat(deviations[patterns.order], patterns.starts[:-1], axis=0)
    statistic = float(((sums @ fit.precision * sums).sum(axis=1) / patterns.counts).sum())
    p_value = float(chdtrc(freedom, max(statistic, 0)))
    return LittleTest(
        statistic, freedom, p_value, sorted(set(columns)), sorted(ranked & set(columns))
    )


def _without_heavy_tails(
    values: NDArray[np.float64], levels: Sequence[int]
) -> tuple[NDArray[np.float64], set[int]]:
    """A copy with ranks in the heavy-tailed columns, and which those are."""
    values, ranked = values.copy(), set()
    for column, count in enumerate(levels):
        known = ~np.isnan(values[:, column])
        if not count and _kurtosis(values[known, column]) > _HEAVY_KURTOSIS:
            _, places, ties = np.unique(
                values[known, column], return_inverse=True, return_counts=True
            )
            ranks = (ties.cumsum() - ties / 2)[places]
            # A column that is nearly all one value is dropped, as a rare level is.
            values[known, column] = ranks if _kurtosis(ranks) <= _RARE_KURTOSIS else 0
            ranked.add(column)
    return values, ranked


def _kurtosis(numbers: NDArray[np.float64]) -> float:
    """3 for a normal law, and 0 for a constant."""
    if not numbers.size or not np.ptp(numbers):
        return 0
    squares = ((numbers - numbers.mean()) / np.ptp(numbers)) ** 2
    return float((squares**2).mean() / squares.mean() ** 2)


def _informative_terms(
    values: NDArray[np.float64], levels: Sequence[int]
) -> tuple[NDArray[np.float64], list[int]]:
    """The terms that are neither rare, constant nor implied by earlier ones, and their columns."""
    indicators = fit_indicators(values, levels, least_share=LEAST_SHARE)
    terms = indicators.expand(values)
    means = np.nanmean(terms, axis=0)
    centred = np.nan_to_num(terms - means, copy=False)
    residual = centred.T @ centred
    sizes = residual.diagonal().copy()
    unnamed = np.ones(len(levels))
    kept = []
    for term, column in enumerate(indicators.columns):
        if levels[column]:
            # The levels without a term of their own form the baseline, which must not be rare.
            if min(means[term], unnamed[column] - means[term]) < LEAST_SHARE - 1e-12:
                continue
            unnamed[column] -= means[term]
        if residual[term, term] > 1e-8 * sizes[term] + 1e-12:
            kept.append(term)
            residual -= np.outer(residual[term], residual[term] / residual[term, term])
    return terms[:, kept], indicators.columns[kept].tolist()
