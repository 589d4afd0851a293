"""The frontier of the candidates, and the choice among them. Both go by the searched rows alone."""

from collections.abc import Iterator, Sequence
from math import sqrt

from evenhand.analyses.alternatives.result import Point
from evenhand.analyses.checks import Check
from evenhand.methods.alternatives.rules import RATE_TOLERANCE
from evenhand.methods.alternatives.training import Training

# Standard errors above guessing. There are some hundred candidates, so two would be too few.
BEYOND_CHANCE = 3.0


def screened(point: Point, training: Training) -> Point:
    """Rules out the easy ways to parity: selecting everybody or nobody, and selecting at random."""
    held, rate, base = training.selection_rate, point.selection_rate, float(training.outcome.mean())
    error = 2 * sqrt(rate * (1 - rate) * base * (1 - base) / len(training.outcome))
    guessing = rate * base + (1 - rate) * (1 - base) + BEYOND_CHANCE * error
    if held and abs(rate - held) > RATE_TOLERANCE:
        return point.model_copy(update={"ruled_out": "misses the selection rate"})
    if point.accuracy <= max(guessing, 0 if held else max(base, 1 - base)) + 1e-12:
        return point.model_copy(update={"ruled_out": "no better than guessing"})
    return point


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
