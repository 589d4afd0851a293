"""One forecast for all groups, which under-represented groups shape as much as the others."""

from evenhand.analyses.forecast.result import ForecastResult
from evenhand.analyses.forecast.spec import ForecastSpec
from evenhand.analyses.kind import Kind, deferred

KIND = Kind(
    summary="Make one forecast from the trajectories of all groups that serves the worst off best.",
    spec=ForecastSpec,
    result=ForecastResult,
    example={
        "kind": "forecast",
        "sensitive": ["region"],
        "trajectory": "clinic",
        "period": "month",
        "value": "visits",
        "horizon": 6,
    },
    sample="demand",
    combine=deferred("evenhand.analyses.forecast.run:forecast"),
)
