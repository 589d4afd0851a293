"""How much of a map to apply. A map carries its rows' sampling error, so it must earn its use."""

import numpy as np
from scipy.special import chdtrc, ndtri

from evenhand.methods.arrays import Floats
from evenhand.methods.transport.cells import MIN_CELL_ROWS, CellSamples

FALSE_ALARMS, FALSE_PER_FOUND, MAX_LEVEL = 0.02, 0.2, 0.1
# In standard deviations: how far past its threshold evidence must be for the whole of the map.
RAMP = 1.0
CELL_THRESHOLD = 0.75
# The shares of the level that go to the tests of location, of spread and of shape.
NUMBER_TESTS = (0.6, 0.15, 0.25)


def map_shares(
    samples: CellSamples, gains: Floats, *, ordered: bool, tests: int, found: int
) -> Floats:
    """(strata, groups) r(z - z0) r(z[cell] - z1), with r(t) = t cut off at 0 and 1.

    z is the normal score of the evidence that the groups differ within strata, and z[cell] that of
    one cell against the rest of its stratum. Among `tests` fair features, z passes z0 in 2% of
    fits. Each other feature that is `found` to differ lowers z0, since its gain outweighs the
    error of a needless map. z1 is 0.75 + sqrt(log(groups / 2)).

    `gains` (strata,) is what it gains, in held-out log-likelihood, to let the feature's relation to
    the earlier ones differ by group. A stratum that borrows rows borrows their evidence too.
    """
    overall, by_cell = p_values(samples.binned, ordered=ordered)
    # Where one group is the target, a cell can be like the rest together and yet far from it.
    has_one_target = (samples.weights == 1).any(axis=1, keepdims=True)
    by_cell = np.where(has_one_target, by_cell.min(axis=1, keepdims=True), by_cell)
    related = np.sqrt(2 * np.maximum(gains, 0))[:, None]
    among_all = np.sqrt(2 * max(gains.max() - np.log(int((gains > 0).sum()) or 1), 0))
    others = max(found - (overall < FALSE_ALARMS / tests), 0)
    level = min((FALSE_ALARMS + FALSE_PER_FOUND * others) / tests, MAX_LEVEL)
    evidence = max(-float(ndtri(overall)), float(among_all)) + ndtri(level)
    if not ordered:
        # No noise can make up for shares that rest on a handful of rows, as it does for ranks.
        second_largest = np.sort(samples.counts.sum(axis=0))[-2:].min()
        evidence -= 2 * max(1 - second_largest / MIN_CELL_ROWS, 0)
    threshold = CELL_THRESHOLD + np.sqrt(np.log(max(by_cell.shape[1] / 2, 1)))
    own = np.where(
        samples.borrows[:, None], np.inf, np.maximum(-ndtri(by_cell), related) - threshold
    )
    shares: Floats = np.clip(evidence / RAMP, 0, 1) * np.clip(own / RAMP, 0, 1)
    return shares


def differs(samples: CellSamples, *, ordered: bool, tests: int) -> bool:
    """Whether the groups differ in the feature alone, beyond chance among so many `tests`."""
    return p_values(samples.binned, ordered=ordered)[0] < FALSE_ALARMS / tests


def p_values(counts: Floats, *, ordered: bool) -> tuple[float, Floats]:
    """Of no difference between groups: anywhere, and (strata, groups) in each cell.

    `counts` is (strata, groups, bins).
    """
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
    found = np.array([_chi_squared(*test, unexplained[..., 0]) for test in tests]) / levels
    least = np.clip(found.min(axis=0), 1e-300, 1)
    return float(least[0]), least[1:].reshape(counts.shape[:2])


def _chi_squared(deviations: Floats, scales: Floats, variances: Floats, rest: Floats) -> Floats:
    """The p-values of sum d^2 / (scale + 1/2): over all the cells, and then in each.

    The half gives a sparse count's term the variance of a chi-squared with its mean. Groups may
    differ alike in all strata (as in Mantel-Haenszel), or in each its own way, or in one cell.
    `rest` (strata, groups) is the share of a cell's stratum that is in other cells.
    """

    def p(squares: Floats, means: Floats) -> Floats:
        return np.asarray(np.where(means > 1e-9, chdtrc(np.maximum(means, 1e-9), squares), 1))

    squares, means = ((part / (scales + 0.5)).sum(axis=2) for part in (deviations**2, variances))
    ways = [p(squares.sum(), means.sum())]
    if len(scales) > 1:
        pooled = scales.sum(axis=0) + 0.5
        common = deviations.sum(axis=0) ** 2 / pooled
        ways.append(p(common.sum(), (variances.sum(axis=0) / pooled).sum()))
    cells = p(squares / np.maximum(rest, 1e-9), means / np.maximum(rest, 1e-9))
    # Of two groups, each differs from the other just as much.
    is_pair = np.count_nonzero(means, axis=1, keepdims=True) <= 2
    cells = np.where(is_pair, p(squares.sum(axis=1), means.sum(axis=1))[:, None], cells)
    if cells.size > 2:
        ways.append(cells.min() * cells.size)
    return np.append(np.min(ways) * len(ways), cells)
