"""The result of a fair forecast."""

from evenhand.analyses.result import Result
from evenhand.methods.forecast.panel import Objective
from evenhand.model import Model
from evenhand.tables import Group

Period = int | float | str
"""A number, or a date in ISO 8601."""


class ForecastPoint(Model):
    period: Period
    value: float
    ahead: bool
    """Whether the period is past the last one in the data."""
    bounded: bool = False
    """Whether the dynamics would have taken it past `lowest` or `highest`."""


class GroupLoss(Model):
    group: Group
    trajectories: int
    count: int
    """Points."""
    loss: float
    """The mean, over the group's trajectories, of their mean squared errors."""
    worst_error: float
    """The largest squared error of any of its points."""
    mean_error: float | None = None
    """The forecast minus the group's values, on average."""


class FittedDynamics(Model):
    """A period's value is the intercept plus the coefficients times the earlier values."""

    intercept: float
    coefficients: list[float]
    """The latest period first."""
    residual: float
    """The mean square of the forecast's departures from this rule."""
    growth: float
    """The factor by which the fastest mode grows each period. Below 1 the forecast settles."""


class HeldOutPeriods(Model):
    """The last periods, forecast from the earlier ones by least squares on the same lags.

    Errors are root mean squares, against the best forecast without dynamics.
    """

    periods: int
    error: float | None
    """Null if those forecasts overflow."""
    naive_error: float
    """Of repeating the last value."""


class Trajectory(Model):
    group: Group
    name: str | None
    periods: list[Period]
    values: list[float]


class ForecastResult(Result):
    """Every loss is in the value's own units, squared."""

    objective: Objective
    forecast: list[ForecastPoint]
    """Every period from the first to the end of the horizon, gaps included."""
    losses: list[GroupLoss]
    loss: float
    """The objective's loss."""
    objective_value: float
    """The loss plus `dynamics_weight` times the dynamics' residual."""
    lower_bound: float
    """The least loss of any forecast, whatever its dynamics."""
    dynamics: FittedDynamics
    held_out: HeldOutPeriods | None = None
    """Null where the periods are too few to hold any out."""
    lowest: float | None = None
    highest: float | None = None
    """With `lowest`, the range that the forecast is kept within. Null for no limit."""
    spacing: str
    """The time from one period to the next, such as `3 months`."""
    date_format: str | None = None
    """How the column writes its dates, as `strftime` takes it. Null for numbers."""
    trajectories: list[Trajectory]
    """For drawing: at most 60 trajectories and 12,000 points, taken evenly from the groups."""
