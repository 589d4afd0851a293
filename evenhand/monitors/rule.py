"""When a gap is beyond its limit beyond doubt, though it is looked at after every period.

The risk of a false alert in a year is shared among the checks, their attributes and the
windows. A window of w periods is looked at N times a year, but neighbouring looks overlap. Its sum
passes z at some look with a chance of about p (1 + (N - 1) θ), where p is that of one look and

    θ = (z² / w) nu(z √(2 / w))

is the share of passings that are the first of a run (Siegmund and Venkatraman, 1995).
"""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np

from evenhand.analyses.checks import HIGHER_IS_BETTER, Check
from evenhand.methods.arrays import Codes, Floats
from evenhand.methods.metrics.counts import COMBINED_GAPS, RATE_OF_GAP, RATES, divide
from evenhand.methods.metrics.gap_intervals import largest_difference, smallest_ratio
from evenhand.methods.metrics.intervals import Interval, Proportion, batches, critical_value
from evenhand.model import Model
from evenhand.monitors.periods import PER_YEAR
from evenhand.monitors.spec import MonitorSpec

WINDOWS = (1, 2, 4, 8, 16, 32, 64)
LONGEST = WINDOWS[-1]
SHARES = (0.04, 0.04, 0.06, 0.3, 0.22, 0.13, 0.11)
"""Of the risk. A gross change shows in a short window at any level, so those get little. A tenth
is left for looks at unfinished periods."""
DRIFT_SHARE = 0.1
HOURLY_SHARE = 0.6
"""Hours are judged so far out in the tail that a rare decision would take all of the risk."""
UNFINISHED = 1 / 500
"""A period that has not ended is looked at after every batch, with this share of a look's risk."""
# Past this, either group could be the one that is behind.
_ONE_SIDED_RATIO = 0.9
_NORMAL = NormalDist()
# An alert also resolves when a long window would not fail even at this confidence.
EVEN_ODDS = 0.5


def window_risks(spec: MonitorSpec, check: Check) -> Floats:
    """(windows,) one less the confidence of each window's two-sided interval."""
    parts = sum(len(spec.covered_by(each)) for each in spec.checks)
    risk = (1 - spec.confidence) * (1 - DRIFT_SHARE * bool(spec.baseline or spec.plan)) / parts
    risk *= HOURLY_SHARE if spec.period == "hour" else 1
    sides = 1 if (check.min or 1) <= _ONE_SIDED_RATIO else 2
    looks = PER_YEAR[spec.period]
    z = -_NORMAL.inv_cdf(risk / sides / len(WINDOWS) / looks)
    firsts = np.array([min(z**2 / w * _overshoot(z * (2 / w) ** 0.5), 1) for w in WINDOWS])
    return np.asarray(2 * risk / sides * np.array(SHARES) / (1 + (looks - 1) * firsts))


def _overshoot(x: float) -> float:
    """Siegmund's nu, in the closed form of Siegmund and Yakir (2007)."""
    below = _NORMAL.cdf(x / 2)
    return (2 / x) * (below - 0.5) / (x / 2 * below + _NORMAL.pdf(x / 2))


def window_sums(counts: Floats, periods: Codes) -> Floats:
    """(windows, t, ...) the sums of counts (t, ...) over the windows that end with each period."""
    running = np.concatenate([np.zeros_like(counts[:1]), counts.cumsum(axis=0)])
    starts = np.searchsorted(periods, periods - np.array(WINDOWS)[:, None], side="right")
    return np.asarray(running[1:] - running[starts])


def rates_of(metric: str) -> list[str]:
    gaps = COMBINED_GAPS[metric][1:] if metric in COMBINED_GAPS else [metric]
    return [RATE_OF_GAP.get(gap, "selection_rate") for gap in gaps]


def gap(metric: str, counts: Floats, risk: float, *, far: bool = True) -> Interval:
    """The audit's interval (n,) of one gap, from confusion counts (n, groups, 4).

    `far` out in the tail a score interval is too short, since a rare result's count is skewed:
    its quantile lies (z² - 1)(1 - 2p) / 6 rows higher (Cornish and Fisher). The interval then also
    covers that of the counts less those rows, and up to half a row more for their being whole.
    """
    if metric in COMBINED_GAPS:
        combine, *parts = COMBINED_GAPS[metric]
        return Interval(*map(combine, *(gap(part, counts, risk / 2, far=far) for part in parts)))

    def interval(sample: Proportion) -> Interval:
        if metric == "disparate_impact":
            return smallest_ratio(sample, 1 - risk)
        return largest_difference(*sample.pairs(), 1 - risk)

    def of(some: Floats) -> Interval:
        sample = Proportion.of(RATES[rates_of(metric)[0]], some, some)
        plain = interval(sample)
        if not far:
            return plain
        hits, total = (part.sum(axis=-1, keepdims=True) for part in (sample.hits, sample.total))
        skew = (critical_value(1 - risk) ** 2 + 2) * (1 - 2 * divide(hits, total)) / 6
        shifted = interval(sample.shifted(-skew))
        low, high = np.minimum(plain.low, shifted.low), np.maximum(plain.high, shifted.high)
        return Interval(plain.value, low, high)

    pieces = [of(counts[some]) for some in batches(*counts.shape[:2])]
    # The last digits depend on which other counts are computed along with these.
    return Interval(*np.concatenate(pieces, axis=1).round(10))


def excess(check: Check, found: Interval) -> tuple[Floats, Floats]:
    """How far beyond the limit the gap is at least, and at most. NaN where that is unknown."""
    if check.metric in HIGHER_IS_BETTER:
        return check.limit - found.high, check.limit - found.low
    return found.low - check.limit, found.high - check.limit


class Track(Model):
    """The standing of one check on one attribute, or of one column's drift."""

    since: int = 0
    """No window begins before this period, so that what has been mended opens no new alert."""
    is_open: bool = False
    failed: int = 0
    """The last period after which any window failed."""
    relapsed: int = 0
    """The last period that opened the alert, or failed by itself."""
    began: int = 0
    rows: float = 0
    """The first period, and the rows, of the shortest window that opened it."""
    proof: int = 1
    """The shortest window that may resolve it. It grows when an alert comes back soon."""

    def allowed(self, period: int, windows: Sequence[int]) -> list[int]:
        return [window for window in windows if period - window + 1 >= self.since]

    def fail(self, period: int, failing: Sequence[int], rows: Callable[[int], float]) -> None:
        """After a period in which these windows, shortest first, are wholly outside the limit."""
        if not self.is_open:
            is_back = period - self.since < LONGEST
            self.proof = min(4 * self.proof, LONGEST) if is_back else 1
            self.is_open, self.relapsed, self.rows = True, period, rows(failing[0])
            self.began = period - failing[0] + 1
        self.failed = period
        if failing[0] == 1:
            self.relapsed = period

    def proofs(self, period: int, windows: Sequence[int], failing: Sequence[int]) -> list[int]:
        """The windows that would resolve the alert if they were wholly within the limit."""
        longest = min([period - self.relapsed, *(window - 1 for window in failing)])
        return [window for window in windows if self.proof <= window <= longest]

    def resolve(self, period: int, window: int) -> None:
        self.is_open, self.since = False, period - window + 1
