"""The frontier of the candidates, and the choice among them. Both go by the searched rows alone."""

from collections.abc import Iterator, Sequence
from math import sqrt

from evenhand.analyses.alternatives.result import Doubt, Point
from evenhand.analyses.checks import Check
from evenhand.methods.alternatives.rules import MIN_ROWS, RATE_TOLERANCE, SHRUNK
from evenhand.methods.alternatives.training import Training

# Standard errors above guessing. There are some hundred candidates, so two would be too few.
BEYOND_CHANCE = 3.0
# A lead in accuracy that tuning alone hardly gives.
LARGE_LEAD = 0.02


def screened(point: Point, ordinary: Point, training: Training) -> Point:
    """Rules out the easy ways to parity: selecting everybody or nobody, and selecting at random."""
    held, rate, base = training.selection_rate, point.selection_rate, float(training.outcome.mean())
    rows = len(training.outcome)
    error = 2 * sqrt(rate * (1 - rate) * base * (1 - base) / rows)
    guessing = rate * base + (1 - rate) * (1 - base) + BEYOND_CHANCE * error
    rarer, usual = (min(each, 1 - each) for each in (rate, ordinary.selection_rate))
    # Any gap shrinks along with the rarer decision, with no gain in fairness.
    only_rarer = rarer < SHRUNK * usual and point.gap * usual > SHRUNK * ordinary.gap * rarer
    if held and abs(rate - held) > RATE_TOLERANCE:
        return point.model_copy(update={"ruled_out": "misses the selection rate"})
    if point.accuracy <= max(guessing, 0 if held else max(base, 1 - base)) + 1e-12:
        return point.model_copy(update={"ruled_out": "no better than guessing"})
    if not held and (only_rarer or rarer * rows < MIN_ROWS):
        return point.model_copy(update={"ruled_out": "only nearer to selecting all or none"})
    return point


def doubt(baseline: Point, ordinary: Point, rows: int) -> Doubt | None:
    """Whether today's model or the best ordinary one is too far ahead to be taken on trust."""
    lead = baseline.accuracy - ordinary.accuracy
    if abs(lead) < LARGE_LEAD + rows**-0.5:
        return None
    if lead > 0:
        return "baseline"
    return "features" if 1 - ordinary.accuracy < -lead and baseline.accuracy >= 0.5 else None


def frontier(points: Sequence[Point]) -> Iterator[Point]:
    best = 0.0
    for point in sorted(points, key=lambda point: (point.gap, -point.accuracy)):
        if point.accuracy > best and not point.ruled_out:
            best = point.accuracy
            yield point


def best_within(limit: Check, front: Sequence[Point], baseline: Point) -> Point | None:
    """The most accurate within a gap, or the fairest within a loss, if it beats the baseline's."""
    if limit.max is not None:
        return next((point for point in reversed(front) if point.gap <= limit.max), None)
    least = baseline.accuracy - limit.limit
    return next((p for p in front if p.accuracy >= least and p.gap < baseline.gap), None)
