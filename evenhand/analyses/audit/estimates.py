"""From arrays of intervals to the estimates of a result."""

from math import isfinite
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from evenhand.analyses.result import Estimate
from evenhand.methods.metrics.intervals import Interval

NO_ROWS = "Each of the group's rows lacks a value, or has a weight of 0."
_ESTIMATES = TypeAdapter(list[Estimate])


def estimate(interval: Interval, otherwise: str) -> Estimate:
    return Estimate.of(*interval, otherwise=otherwise)


def estimates(interval: Interval, otherwise: str) -> list[Estimate]:
    """One for each entry of an interval (n,)."""
    return _ESTIMATES.validate_python(fields_of(interval, otherwise))


def fields_of(interval: Interval, otherwise: str) -> list[dict[str, Any]]:
    """The fields of `estimates`, which are far quicker to validate all at once than one by one."""
    return [
        {"value": value, "low": low, "high": high}
        if isfinite(value + low + high)
        else dict(Estimate.of(value, low, high, otherwise=otherwise))
        for value, low, high in zip(*(part.tolist() for part in interval), strict=True)
    ]


def interval_of(found: Estimate) -> Interval:
    return Interval(*np.array([found.value, found.low, found.high], dtype=np.float64))
