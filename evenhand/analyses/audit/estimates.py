"""From arrays of intervals to the estimates of a result."""

import numpy as np

from evenhand.analyses.result import Estimate
from evenhand.methods.metrics.intervals import Interval

NO_ROWS = "Each of the group's rows lacks a value, or has a weight of 0."


def estimate(interval: Interval, otherwise: str) -> Estimate:
    return Estimate.of(*interval, otherwise=otherwise)


def estimates(interval: Interval, otherwise: str) -> list[Estimate]:
    """One for each entry of an interval (n,)."""
    return [Estimate.of(*row, otherwise=otherwise) for row in np.transpose(interval).tolist()]


def exactly(value: float) -> Estimate:
    """A group compared with itself, which no sampling can move."""
    return Estimate(value=value, low=value, high=value)
