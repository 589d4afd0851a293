"""The pieces that every result is made of."""

import math
from typing import Self, SupportsFloat

from pydantic import Field

from evenhand.model import Model
from evenhand.tables import Rows

RESULT_VERSION = 2


def finite(number: SupportsFloat | None) -> float | None:
    """Arrays say NaN for what is undefined, and results say null."""
    return float(number) if number is not None and math.isfinite(number) else None


class Estimate(Model):
    """A value and its interval. What is undefined is null, and `reason` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @classmethod
    def of(
        cls, value: SupportsFloat, low: SupportsFloat, high: SupportsFloat, *, otherwise: str
    ) -> Self:
        """`otherwise` becomes the reason if any of the three is NaN or infinite."""
        point, lower, upper = finite(value), finite(low), finite(high)
        reason = otherwise if None in (point, lower, upper) else None
        return cls(value=point, low=lower, high=upper, reason=reason)


def exactly(value: float) -> Estimate:
    """Of something compared with itself, which no sampling can move."""
    return Estimate(value=value, low=value, high=value)


class Result(Model):
    """Whatever varies from run to run, new ids apart, goes under a field named `timings`."""

    version: int = RESULT_VERSION
    """Of the result's fields and rules. One stored without it, by Evenhand 0.1.0, is version 1."""
    rows: Rows
    notes: list[str] = Field(default_factory=list)
    """What the user should know, in words."""
