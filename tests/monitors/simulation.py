"""Years of counts, judged by the monitor's own levels, windows and intervals."""

from dataclasses import dataclass
from itertools import pairwise, permutations

import numpy as np

from evenhand.analyses.checks import SELECTION_GAPS
from evenhand.methods.metrics.counts import RATES, gaps, group_metrics
from evenhand.methods.metrics.intervals import critical_value
from evenhand.monitors import rule
from evenhand.monitors.periods import PER_YEAR
from evenhand.monitors.spec import MonitorSpec
from tests.monitors.watching import IMPACT, SPEC

PERIODS_AT_ONCE = 40_000


@dataclass(frozen=True)
class World:
    """Each group's share, and its chance of selection: one, or its `fpr` and `tpr`."""

    shares: list[float]
    rates: list[float | tuple[float, float]]
    checks: tuple[dict, ...] = (IMPACT,)

    @property
    def cells(self):
        """(groups, 4) the chances of TN, FP, FN and TP, with half of the outcomes favorable."""
        fpr, tpr = np.array([np.broadcast_to(rate, 2) for rate in self.rates]).T
        return np.array(self.shares)[:, None] * np.c_[1 - fpr, fpr, 1 - tpr, tpr] / 2

    def spec(self, period):
        return MonitorSpec(**SPEC | {"period": period, "checks": list(self.checks)})

    def is_on_its_limits(self):
        found = gaps(group_metrics(self.cells))
        return all(np.isclose(found[c.metric], c.limit) for c in self.spec("day").checks)

    def counts(self, random, rows, periods, runs):
        """(periods, runs, groups, 4), with `rows` in a period on average."""
        return random.poisson(rows * self.cells, (periods, runs, *self.cells.shape)).astype(float)


TWO_GROUPS = World([0.3, 0.7], [0.32, 0.4])
SEVERAL = World(
    [0.1, 0.2, 0.3, 0.4],
    [(0.16, 0.48), (0.16, 0.48), (0.2, 0.6), (0.2, 0.6)],
    (
        IMPACT,
        {"metric": "demographic_parity", "max": 0.08},
        {"metric": "equal_opportunity", "max": 0.12},
    ),
)
RARE = World([0.9, 0.1], [0.016, 0.02])
"""The smaller group is ahead, and seldom selected, which skews its count the most."""
NO_GAP = World([0.2, 0.8], [0.1, 0.1], ({"metric": "demographic_parity", "max": 0},))


def failures(spec, counts, *, screened=True):
    """(periods, runs) whether any window of any check is wholly outside its limit."""
    fails = np.zeros(counts.shape[:2], bool)
    windows = rule.window_sums(counts, np.arange(len(counts)))
    for check in spec.checks:
        for sums, risk in zip(windows, rule.window_risks(spec, check), strict=True):
            near = _could_fail(check, sums, risk) if screened else np.ones_like(fails)
            if near.any():
                fails[near] |= rule.excess(check, rule.gap(check.metric, sums[near], risk))[0] > 0
    return fails


def _could_fail(check, sums, risk):
    """Only to save time: some pair has come over half of the way to failing."""
    rate = RATES["selection_rate" if check.metric in SELECTION_GAPS else "tpr"]
    cells = np.ascontiguousarray(sums.transpose(3, 2, 0, 1), np.float32)
    hits = sum(cells[cell] for cell in rate.hits)
    rows = hits + sum(cells[cell] for cell in rate.misses) + 1e-9
    rates = hits / rows
    variances = rates * (1 - rates) / rows
    scale, margin = (check.min, 0) if check.min else (1, check.max)
    near, z = np.zeros(sums.shape[:2], bool), 0.6 * float(critical_value(1 - risk))
    for low, high in permutations(range(sums.shape[2]), 2):
        past = scale * rates[high] - rates[low] - margin
        pooled = (hits[high] + hits[low]) / (rows[high] + rows[low])
        if_equal = pooled * (1 - pooled) * (1 / rows[high] + 1 / rows[low])
        spread = np.minimum(scale**2 * variances[high] + variances[low], if_equal)
        differ = (rates[high] - rates[low]) ** 2 > z**2 * if_equal
        near |= differ & (past > 0) & (past**2 > z**2 * spread) & (rows[low] >= 1)
    return near


def false_alerts(world, period, rows_a_day, years, seed=0):
    """The share of years with an alert, each after a window's length of history."""
    assert world.is_on_its_limits()
    random, looks, spec = np.random.default_rng(seed), PER_YEAR[period], world.spec(period)
    step, alerted = max(PERIODS_AT_ONCE // looks, 1), []
    for first, last in pairwise([*range(0, years, step), years]):
        counts = world.counts(random, rows_a_day * 366 / looks, looks + rule.LONGEST, last - first)
        fails = failures(spec, counts)
        # Half are a monitor's first year, and half a later one.
        alerted += [*fails[:looks, ::2].any(axis=0), *fails[rule.LONGEST :, 1::2].any(axis=0)]
    return float(np.mean(alerted))


def median_delay(ratio, runs, seed=0):
    """Days from a fall of the ratio from 0.9 to the alert, at 200 rows a day."""
    random = np.random.default_rng(seed)
    before, after = (World([0.3, 0.7], [0.4 * each, 0.4]) for each in (0.9, ratio))
    counts = np.r_[before.counts(random, 200, 64, runs), after.counts(random, 200, 60, runs)]
    fails = failures(before.spec("day"), counts)[64:]
    return float(np.median(np.where(fails.any(axis=0), fails.argmax(axis=0) + 1, np.inf)))
