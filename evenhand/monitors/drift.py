"""Drift of each column, period after period, by the comparison that a transform makes."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from evenhand.methods.evidence.drift import TOLERANCE, shift, without_blanks
from evenhand.monitors import rule
from evenhand.monitors.baseline import Baseline
from evenhand.monitors.counts import Counts, Matrix
from evenhand.monitors.periods import PER_YEAR
from evenhand.monitors.records import NOT_GIVEN
from evenhand.monitors.resources import ColumnDrift
from evenhand.monitors.rule import Track
from evenhand.monitors.spec import MonitorSpec

WINDOWS = (1, 4, 16, 64)

Pair = tuple[Matrix, Matrix]
"""The reference's counts and a window's, both (cells, bins)."""


class DriftJudge:
    def __init__(self, spec: MonitorSpec, baseline: Baseline) -> None:
        self.baseline = baseline
        self.columns = [feature.column for feature in baseline.features]
        if baseline.attributes:
            self.columns.append(" / ".join(each.column for each in baseline.attributes))
        cells = len(baseline.reference.cells) + 1
        self._before = [np.reshape(b.counts, (cells, -1)) for b in baseline.reference.features]
        looks = len(self.columns) * len(WINDOWS) * PER_YEAR[spec.period]
        self._risk = (1 - spec.confidence) * (rule.DRIFT_SHARE if spec.checks else 1) / looks

    def advance(
        self, tracks: dict[int, Track], counts: Counts, period: int, *, ended: bool, strict: bool
    ) -> Iterator[ColumnDrift]:
        """A column gets a track when it first has a value. From then on, its blanks are drift."""
        own = counts.between(period, period).bins
        given = set(own[own[:, 3] != NOT_GIVEN, 2].tolist())
        if self.baseline.attributes and (own[:, 1] <= len(self.baseline.reference.cells)).any():
            given.add(len(self._before))
        for place in given - set(tracks):
            tracks[place] = Track(since=period)

        @cache
        def pairs(window: int) -> list[Pair]:
            return self._pairs(counts.between(period - window + 1, period).bins)

        risk = self._risk * (rule.UNFINISHED if strict else 1)
        for place, column in enumerate(self.columns):
            track = tracks.get(place, Track(since=period + 1))
            allowed = track.allowed(period, WINDOWS)
            found = {w: each for w in allowed if (each := shift(*pairs(w)[place], alpha=risk))}
            failing = [window for window in found if found[window].detected]
            for window in track.proofs(period, WINDOWS, failing) if track.is_open and ended else []:
                loose = shift(*pairs(window)[place], alpha=rule.EVEN_ODDS)
                # Too few rows show no drift either, so it takes more than showed it.
                is_enough = pairs(window)[place][1].sum() >= track.rows * (
                    3 if window < rule.LONGEST else 0.9
                )
                if loose and loose.at_least <= TOLERANCE / 2 and is_enough:
                    track.resolve(period, window)
                    found, failing = {w: found[w] for w in found if w <= window}, []
                    break
            if failing:
                track.fail(
                    period, failing, {w: pairs(w)[place][1].sum() for w in failing}.__getitem__
                )
            window = max(failing, key=lambda w: found[w].at_least, default=max(found, default=1))
            yield ColumnDrift(
                column=column,
                window=window,
                distance=found[window].distance if found else None,
                at_least=found[window].at_least if found else None,
                alerting=track.is_open,
            )

    def _pairs(self, lines: Matrix) -> list[Pair]:
        """Cell by cell if most rows have their groups, and otherwise all rows as one."""
        cells, widest = len(self._before[0]), max(each.shape[1] for each in self._before)
        tally = np.zeros((len(self._before), cells + 1, widest), np.int64)
        np.add.at(tally, (lines[:, 2], lines[:, 1], lines[:, 3]), lines[:, 4])
        rows = tally[0].sum(axis=1)
        pairs = []
        for before, counted in zip(self._before, tally, strict=True):
            # The reference has its blanks last.
            after = np.roll(counted[:, : before.shape[1]], -1, axis=1)
            if self.baseline.expects_holes:
                before, after = without_blanks(before), without_blanks(after)
            if 2 * rows[:-2][self._before[0][:-1].any(axis=1)].sum() >= rows.sum():
                pairs.append((before, after[:-1]))
            else:
                pairs.append((before.sum(axis=0)[None], after.sum(axis=0)[None]))
        mix = self._before[0].sum(axis=1) * self.baseline.has_all_attributes
        return [*pairs, (mix[None], rows[None, :-1])]
