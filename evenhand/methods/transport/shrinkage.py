"""How much of a map to apply. A map carries its rows' sampling error, so it must earn its use."""

import numpy as np
from scipy.special import chdtrc, ndtri

from evenhand.methods.arrays import Flags, Floats

FALSE_ALARMS, FALSE_PER_FOUND, MAX_LEVEL = 0.02, 0.2, 0.1
# In standard deviations: how far past its threshold evidence must be for the whole of the map.
RAMP = 1.0
STRATUM_THRESHOLD = 0.75
# The shares of the level that go to the tests of location, of spread and of shape.
NUMBER_TESTS = (0.6, 0.15, 0.25)


def map_shares(
    counts: Floats, gains: Floats, borrows: Flags, *, ordered: bool, tests: int, found: float
) -> Floats:
    """(strata,) r(z - z0) r(z[u] - 0.75), with r(t) = t cut off at 0 and 1: a firm threshold.

    z is the normal score of the evidence that the groups differ within strata, and z[u] that of
    stratum u alone. Among `tests` fair features, z passes z0 in 2% of fits. Each feature
    already `found` to differ lowers z0, since its gain outweighs the error of a needless map.

    `counts` is (strata, groups, bins). `gains` (strata,) is what it gains, in held-out
    log-likelihood, to let the feature's relation to the earlier ones differ by group. A stratum
    that `borrows` the others' rows also borrows their evidence.
    """
    overall, by_stratum = p_values(counts, ordered=ordered)
    related = np.sqrt(2 * np.maximum(gains, 0))
    among_all = np.sqrt(2 * max(gains.max() - np.log(max(np.count_nonzero(gains), 1)), 0))
    level = min((FALSE_ALARMS + FALSE_PER_FOUND * found) / tests, MAX_LEVEL)
    evidence = max(-ndtri(overall), among_all) + ndtri(level)
    own = np.where(borrows, np.inf, np.maximum(-ndtri(by_stratum), related) - STRATUM_THRESHOLD)
    shares: Floats = np.clip(evidence / RAMP, 0, 1) * np.clip(own / RAMP, 0, 1)
    return shares


def p_values(counts: Floats, *, ordered: bool) -> tuple[float, Floats]:
    """Of no difference between groups: in any stratum, and (strata,) in each."""
    sizes, bins = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    rows = np.maximum(sizes.sum(axis=1, keepdims=True), 1)
    shares, unexplained = bins / rows, (rows - sizes) / np.maximum(rows - 1, 1)
    expected = sizes * shares
    tests = [(counts - expected, expected, expected * unexplained * (1 - shares))]
    if ordered:
        ranks = shares.cumsum(axis=2) - shares / 2 - 0.5
        for scores in (ranks**2, ranks):
            centred = scores - (scores * shares).sum(axis=2, keepdims=True)
            variance = (centred**2 * shares).sum(axis=2, keepdims=True)
            sums = (counts * centred).sum(axis=2, keepdims=True) / np.sqrt(variance + 1e-12)
            varied = sizes * (variance > 1e-12)
            tests.insert(0, (sums, varied, varied * unexplained))
    levels = np.array(NUMBER_TESTS if ordered else [1.0])[:, None]
    found = np.array([_chi_squared(*test) for test in tests]) / levels
    least = np.clip(found.min(axis=0), 1e-300, 1)
    return float(least[0]), least[1:]


def _chi_squared(deviations: Floats, scales: Floats, variances: Floats) -> Floats:
    """The p-values of sum d^2 / (scale + 1/2): over all the strata, and then in each.

    The half gives a sparse count's term the variance of a chi-squared with its mean. Groups may
    differ alike in all strata (as in Mantel-Haenszel), or in each its own way, or in one cell.
    """

    def p(squares: Floats, means: Floats) -> Floats:
        return np.asarray(np.where(means > 1e-9, chdtrc(np.maximum(means, 1e-9), squares), 1))

    squares, means = ((part / (scales + 0.5)).sum(axis=2) for part in (deviations**2, variances))
    ways = [p(squares.sum(), means.sum())]
    if len(scales) > 1:
        pooled = scales.sum(axis=0) + 0.5
        common = deviations.sum(axis=0) ** 2 / pooled
        ways.append(p(common.sum(), (variances.sum(axis=0) / pooled).sum()))
    if squares.size > 2:
        ways.append(p(squares, means).min() * squares.size)
    return np.r_[np.min(ways) * len(ways), p(squares.sum(axis=1), means.sum(axis=1))]
