"""One check on one attribute, period after period."""

from dataclasses import dataclass

import numpy as np

from evenhand.analyses.audit.metrics import TOO_FEW_GROUPS
from evenhand.analyses.checks import SELECTION_GAPS, Check, CheckPart, doubt_of_left_out
from evenhand.analyses.result import Estimate
from evenhand.methods.arrays import Flags, Floats
from evenhand.methods.metrics.counts import RATES, divide
from evenhand.methods.metrics.intervals import Interval, Proportion, wilson
from evenhand.monitors import rule
from evenhand.monitors.alerts import spoken
from evenhand.monitors.groups import Grouped, confusion
from evenhand.monitors.periods import PER_YEAR
from evenhand.monitors.records import FAVORABLE, UNFAVORABLE
from evenhand.monitors.rule import WINDOWS, Track
from evenhand.words import counted

# An alert names the two groups whose rates are furthest apart at this many standard errors.
SURE = np.array(2.0)
_DECISIONS_BEHIND = {"predictive_parity": (FAVORABLE,), "npv_parity": (UNFAVORABLE,)}


@dataclass(frozen=True)
class Judged:
    part: CheckPart
    window: int
    own: Estimate
    blind: str | None
    message: str | None
    """If the alert has just opened."""


class CheckJudge:
    """Periods are places in `grouped.periods`, from `first` on."""

    def __init__(self, check: Check, grouped: Grouped, first: int, unfinished: Flags) -> None:
        """`unfinished` (t,) marks the periods that are judged at the stricter level."""
        self.check, self.grouped, self.first = check, grouped, first
        self._of_errors = check.metric not in SELECTION_GAPS
        self._counts = confusion(grouped.windows, of_errors=self._of_errors)
        spec, counts = grouped.spec, self._counts[:, first:]
        found = np.empty((3, *counts.shape[:2]))
        for place, risk in enumerate(rule.window_risks(spec, check)):
            for some, share in ((~unfinished[first:], 1), (unfinished[first:], rule.UNFINISHED)):
                if some.any():
                    found[:, place, some] = rule.gap(
                        check.metric, counts[place, some], risk * share
                    )
        self._found = Interval(*found)
        self._least, self._most = rule.excess(check, self._found)
        self._own = rule.gap(check.metric, counts[0], 1 - spec.confidence, far=False)
        every = counts.reshape(-1, *counts.shape[2:])
        usual = rule.gap(check.metric, every, (1 - spec.confidence) / len(WINDOWS), far=False)
        self._is_suspect = rule.excess(check, usual)[0].reshape(counts.shape[:2]) > 0

    def advance(self, track: Track, at: int, *, ended: bool) -> Judged:
        period, was_open = int(self.grouped.periods[at]), track.is_open
        least = dict(zip(WINDOWS, self._least[:, at - self.first].tolist(), strict=True))
        failing = [window for window in track.allowed(period, WINDOWS) if least[window] > 0]
        if was_open and ended and (proof := self._proof(track, at, failing)):
            track.resolve(period, proof)
            failing = [window for window in failing if window <= proof]
        if failing:
            track.fail(period, failing, lambda window: self._rows(window, at))
        window, warning = self._shown(track, at)
        window = max(failing, key=least.__getitem__, default=window)
        blind = self._blindness(rule.LONGEST, at)
        estimate = _estimate(self._found.at((WINDOWS.index(window), at - self.first)))
        is_doubted = self._is_within(window, at)
        part = self.check.on(
            self.grouped.columns, estimate, self._doubt(window, at) if is_doubted else None
        )
        if (blind or warning) and part.status != "fail":
            part.status, part.reason = "inconclusive", blind or warning
        return Judged(
            part,
            self.grouped.length(window, at),
            _estimate(self._own.at(at - self.first)),
            blind if part.status != "fail" else None,
            self._message(estimate, window, at) if failing and not was_open else None,
        )

    def _shown(self, track: Track, at: int) -> tuple[int, str | None]:
        """Where none fails, the longest window in which good weeks do not hide bad ones."""
        period = int(self.grouped.periods[at])
        allowed = track.allowed(period, WINDOWS)
        if track.is_open:
            window = max(each for each in allowed if period - each + 1 >= track.began)
            return window, "No window fails now, but none shows that the breach is over."
        if suspect := [w for w in allowed if self._is_suspect[WINDOWS.index(w), at - self.first]]:
            return suspect[0], "A single audit would fail it, but an alert takes more evidence."
        return allowed[-1], None

    def _proof(self, track: Track, at: int, failing: list[int]) -> int | None:
        """The window that resolves the alert, if any does."""
        period = int(self.grouped.periods[at])
        for window in track.proofs(period, WINDOWS, failing):
            if self._is_within(window, at) and not self._doubt(window, at):
                return window
        # With a small group no window can ever pass, and the alert must not stay for that.
        long = max(w for w in WINDOWS if w <= PER_YEAR[self.grouped.spec.period])
        if failing or period - track.failed < long or self._rows(long, at) < track.rows:
            return None
        counts = self._counts[WINDOWS.index(long), at][None]
        least, _ = rule.excess(
            self.check, rule.gap(self.check.metric, counts, rule.EVEN_ODDS, far=False)
        )
        is_sound = not (self._blindness(long, at) or self._unevenness(long, at))
        return long if least[0] <= 0 and is_sound else None

    def _is_within(self, window: int, at: int) -> bool:
        return bool(self._most[WINDOWS.index(window), at - self.first] <= 0)

    def _rows(self, window: int, at: int) -> float:
        return float(self._counts[WINDOWS.index(window), at].sum())

    def _rates(self, window: int, at: int) -> Floats:
        """(rates, groups) those that the gap compares."""
        counts = self._counts[WINDOWS.index(window), at]
        return np.array([divide(*RATES[r].terms(counts)) for r in rule.rates_of(self.check.metric)])

    def _doubt(self, window: int, at: int) -> str | None:
        """As in an audit, what keeps an interval within the limit from being a pass."""
        is_present = self.grouped.windows[-1, at].any(axis=(1, 2))
        lacking = np.flatnonzero(is_present & np.isnan(self._rates(window, at)).any(axis=0))
        return (
            self._blindness(window, at)
            or self._unevenness(window, at)
            or doubt_of_left_out([self.grouped.labels[group] for group in lacking])
        )

    def _unevenness(self, window: int, at: int) -> str | None:
        periods = self.grouped.span(window, at)
        decisions = _DECISIONS_BEHIND.get(self.check.metric, (UNFAVORABLE, FAVORABLE))
        return self.grouped.uneven_decisions(periods) or (
            self.grouped.uneven_outcomes(periods, decisions) if self._of_errors else None
        )

    def _blindness(self, window: int, at: int) -> str | None:
        """Why the check could not fail, however unfair the model."""
        spec, table = self.grouped.spec, self.grouped.windows[WINDOWS.index(window), at]
        tn, fp, fn, tp = self._counts[WINDOWS.index(window), at].sum(axis=0).tolist()
        rates = self._rates(window, at)
        column = spec.labels["decision"].column
        if np.count_nonzero(table.any(axis=(1, 2))) < 2:
            return f"Fewer than two groups of {' / '.join(self.grouped.columns)!r} have rows."
        if not table[:, 1:].any():
            return f"No row has a value for {column!r}."
        if self._of_errors and not tn + fp + fn + tp:
            return f"No row has a value for {spec.labels['outcome'].column!r} yet."
        if (np.count_nonzero(~np.isnan(rates), axis=1) < 2).any():
            return TOO_FEW_GROUPS
        if not (table[:, FAVORABLE].any() and table[:, UNFAVORABLE].any()):
            return f"Column {column!r} is favorable in every row, or in none."
        if self._of_errors and not (tn + fp and fn + tp):
            return (
                f"Column {spec.labels['outcome'].column!r} is favorable in every row, or in none."
            )
        if self.check.metric not in _DECISIONS_BEHIND and not (tn + fn and fp + tp):
            return f"Outcomes are known only for the {'rejected' if tn + fn else 'selected'}."
        return None

    def _message(self, estimate: Estimate, window: int, at: int) -> str:
        spec, check, rates = self.grouped.spec, self.check, self._rates(window, at)
        counts, names = self._counts[WINDOWS.index(window), at], rule.rates_of(check.metric)
        # The extreme rates may be those of a row or two, which are no grounds for the alert.
        sure = wilson(Proportion.of_each([RATES[name] for name in names], counts, counts), SURE)
        widest = int(np.argmax(np.nanmax(sure.low, axis=1) - np.nanmin(sure.high, axis=1)))
        pair = [int(np.nanargmin(sure.high[widest])), int(np.nanargmax(sure.low[widest]))]
        low, high = (f"{rates[widest, group]:.1%} for {self.grouped.name(group)}" for group in pair)
        spread = np.nanmax(rates[widest]) - np.nanmin(rates[widest])
        rest = "; smaller groups lie further apart" if spread > np.ptp(rates[widest, pair]) else ""
        side = "below its minimum" if check.min is not None else "above its maximum"
        subject = f"{spoken(check.metric).capitalize()} by {' and '.join(self.grouped.columns)}"
        span = counted(self.grouped.length(window, at), spec.period)
        return (
            f"{subject} was {estimate.value:.3f} over {span}, {side} of {check.limit:g} beyond "
            f"chance. The {spoken(names[widest])} was {low} and {high}{rest}. "
            f"{self._unevenness(window, at) or ''}"
        ).rstrip()


def _estimate(found: Interval) -> Estimate:
    is_defined = not np.isnan(found.value)
    return Estimate.of(*found, otherwise="The rows are too few." if is_defined else TOO_FEW_GROUPS)
