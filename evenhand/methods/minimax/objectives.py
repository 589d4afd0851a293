"""The names of the objectives that a score can be fitted to. Light to import."""

from typing import Literal

Objective = Literal[
    "group_mean_squared_error",
    "group_period_mean_squared_error",
    "absolute_error",
    "group_eighth_power_mean_error",
    "published_subgroup",
    "published_instantaneous",
]


def cells_compete(objective: Objective, *, shared: bool) -> bool:
    """A group that is one cell, with coefficients of its own, needs only linear algebra."""
    return shared or objective not in ("group_mean_squared_error", "group_eighth_power_mean_error")
