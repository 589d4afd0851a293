"""Fit the forecast on standardised values, and report it in the user's own units."""

import re

import numpy as np

from evenhand.analyses.forecast.points import Points, read_points, trajectories_to_draw
from evenhand.analyses.forecast.result import (
    FittedDynamics,
    ForecastPoint,
    ForecastResult,
    GroupLoss,
    HeldOutPeriods,
)
from evenhand.analyses.forecast.spec import ForecastSpec
from evenhand.analyses.kind import Task
from evenhand.analyses.result import finite
from evenhand.errors import ComputationFailed, InvalidInput, listing
from evenhand.methods.arrays import Floats, require_moderate
from evenhand.methods.forecast.backtest import backtest, candidate_lags
from evenhand.methods.forecast.dynamics import Lags
from evenhand.methods.forecast.fit import MAX_STEPS, Forecast, best_without_dynamics, fit_forecast
from evenhand.methods.forecast.panel import Panel
from evenhand.tables import describe_group

MAX_CELLS = 500_000
MAX_SDPA_PERIODS = 60
MAX_SDPA_CELLS = 600
_ROUNDING = 1e-6
_PERCENTAGE = re.compile(r"%|per[ _]?cent|(?<![a-z])pct(?![a-z])", re.IGNORECASE)


def forecast(task: Task[ForecastSpec]) -> ForecastResult:
    spec = task.spec
    points = read_points(task.table, spec)
    _require_within_limits(points, spec)
    require_moderate(spec.value, points.values.min(), points.values.max())
    centre = float(points.values.mean())
    scale = float(points.values.std()) if np.ptp(points.values) else 1.0
    panel = Panel.of(
        points.groups.codes.astype(np.intp),
        points.trajectories,
        points.places,
        (points.values - centre) / scale,
    )
    lowest, highest = _possible_range(spec, points.values)
    limits = (lowest - centre) / scale, (highest - centre) / scale
    start, lower_bound = best_without_dynamics(panel, spec.objective, spec.solver)
    candidates = [Lags.up_to(spec.order)] if spec.order else candidate_lags(start)
    tried = backtest(start, candidates, horizon=spec.horizon, limits=limits)
    fit = fit_forecast(
        panel,
        spec.objective,
        start,
        lags=tried.lags if tried else candidates[0],
        weight=spec.dynamics_weight,
        solver=spec.solver,
        # Chosen lags were judged by their least-squares fit, which the last slow steps only leave.
        tolerance=1e-5 if spec.order else 1e-3,
    )
    dynamics, fitted = fit.dynamics, fit.values.clip(*limits)
    with np.errstate(over="ignore"):
        unbounded = centre + scale * np.r_[fit.values, dynamics.extend(fit.values, spec.horizon)]
    values = unbounded.clip(lowest, highest)
    if not np.isfinite(values).all():
        raise ComputationFailed(
            f"The dynamics grow {dynamics.growth:.3g}-fold each period, and overflow before the "
            "end of the `horizon`. Shorten it."
        )

    loss = panel.loss(spec.objective, fitted) * scale**2
    residual = float(np.mean(dynamics.residuals(fitted) ** 2)) * scale**2
    bounded = np.abs(unbounded - values) > _ROUNDING * scale
    periods = points.grid.label(np.arange(len(values)))
    result = ForecastResult(
        rows=points.table.rows,
        objective=spec.objective,
        forecast=[
            ForecastPoint(
                period=period, value=values[at], ahead=at >= len(fitted), bounded=bounded[at]
            )
            for at, period in enumerate(periods)
        ],
        losses=_losses(points, panel, fitted, scale),
        loss=loss,
        objective_value=loss + spec.dynamics_weight * residual,
        # Where the two are equal, rounding must not put the bound above the loss.
        lower_bound=min(lower_bound * scale**2, loss),
        dynamics=FittedDynamics(
            intercept=scale * dynamics.intercept + centre * (1 - dynamics.coefficients.sum()),
            coefficients=dynamics.coefficients.tolist(),
            residual=residual,
            growth=dynamics.growth,
        ),
        held_out=HeldOutPeriods(
            periods=tried.periods,
            error=finite(scale * tried.error),
            naive_error=scale * tried.naive_error,
        )
        if tried
        else None,
        lowest=finite(lowest),
        highest=finite(highest),
        spacing=points.grid.spacing,
        date_format=points.table.style(spec.period).date_format,
        trajectories=trajectories_to_draw(points, spec.trajectory),
    )
    result.notes = _notes(spec, points, fit, sum(len(t.values) for t in result.trajectories))
    return result


def _possible_range(spec: ForecastSpec, values: Floats) -> tuple[float, float]:
    """Counts and amounts keep their sign, and shares stay shares."""
    least, most = values.min(), values.max()
    lowest, highest = -np.inf, np.inf
    if least >= 0:
        whole = 100 if _PERCENTAGE.search(spec.value) and most > 1 else 1
        lowest, highest = 0, whole if most <= whole else np.inf
    lowest = lowest if spec.lowest is None else spec.lowest
    highest = highest if spec.highest is None else spec.highest
    if least < lowest or most > highest:
        raise InvalidInput(
            f"Column {spec.value!r} runs from {least:g} to {most:g}, which `lowest` and `highest` "
            "must allow."
        )
    return lowest, highest


def _require_within_limits(points: Points, spec: ForecastSpec) -> None:
    groups, periods = len(points.groups.labels), points.grid.length
    if groups * periods > MAX_CELLS:
        raise InvalidInput(
            f"{groups:,} groups by {periods:,} periods is over the limit of {MAX_CELLS:,} cells. "
            "Merge groups, or use longer periods."
        )
    if spec.solver == "sdpa" and (periods > MAX_SDPA_PERIODS or groups * periods > MAX_SDPA_CELLS):
        raise InvalidInput(
            f"The solver 'sdpa' takes {MAX_SDPA_PERIODS} periods and {MAX_SDPA_CELLS} cells of "
            f"group by period, and here are {periods:,} and {groups * periods:,}. Use 'clarabel'."
        )


def _losses(points: Points, panel: Panel, values: Floats, scale: float) -> list[GroupLoss]:
    means, worst = panel.by_group.losses(values), panel.worst_errors(values)
    trajectories, offsets = np.bincount(points.owners), panel.by_group.mean_errors(values)
    return [
        GroupLoss(
            group=label,
            trajectories=trajectories[code],
            count=points.groups.counts[code],
            loss=means[code] * scale**2,
            worst_error=worst[code] * scale**2,
            mean_error=offsets[code] * scale,
        )
        for code, label in enumerate(points.groups.labels)
    ]


def _notes(spec: ForecastSpec, points: Points, fit: Forecast, drawn: int) -> list[str]:
    grid, notes = points.grid, []
    if gaps := grid.length - len(grid.places):
        notes.append(
            f"With a spacing of {grid.spacing}, {gaps:,} of the {grid.length:,} periods have no "
            "point. The dynamics alone give the forecast there."
        )
    if spec.horizon and fit.dynamics.growth > 1.5 ** (1 / spec.horizon):
        notes.append(
            f"The fitted dynamics grow by {fit.dynamics.growth - 1:.1%} each period and never "
            "settle. Trust the horizon only if the value really grows so."
        )
    ended = np.bincount(points.groups.codes, points.places >= 0.75 * (grid.length - 1)) == 0
    if ended.any():
        names = (describe_group(points.groups.labels[code]) for code in np.flatnonzero(ended))
        notes.append(
            f"The last quarter of the periods has no point of {listing(names)}, so from there on "
            "the forecast follows the other groups alone."
        )
    if spec.horizon > grid.length / 2:
        notes.append("The horizon is over half as long as the data, so its far end is a guess.")
    if not fit.converged:
        notes.append(f"The fit was still improving slowly when it stopped at {MAX_STEPS} steps.")
    if drawn < len(points.values):
        notes.append(
            f"`trajectories` shows {drawn:,} of the {len(points.values):,} points. "
            "The fit used them all."
        )
    return notes
