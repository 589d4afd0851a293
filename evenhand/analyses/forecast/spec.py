"""The spec of a fair forecast."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from evenhand.analyses.spec import Spec, require_separate
from evenhand.errors import InvalidInput
from evenhand.methods.forecast.panel import Objective
from evenhand.methods.minimax.solver_names import Solver, require_installed
from evenhand.tables import ColumnName, NumberColumn, Profile, Sensitive
from evenhand.tables.fields import require_numbers

MAX_PERIODS = 10_000


class ForecastSpec(Spec):
    """Forecast a value that is recorded, with gaps, along trajectories in each group."""

    judges_groups: ClassVar[bool] = True

    kind: Literal["forecast"]
    sensitive: Sensitive
    trajectory: ColumnName | None = None
    """Tells apart the series within a group. Without it, a group's rows all count alike."""
    period: ColumnName
    """Numbers or dates, evenly spaced apart from gaps."""
    value: NumberColumn
    objective: Objective = "subgroup"
    """The squared error to minimise: the worst group's mean, the worst point's, or the mean."""
    order: Annotated[int, Field(ge=1, le=60)] | None = None
    """How many earlier periods each period follows from. By default held-out periods choose."""
    lowest: float | None = None
    """The least that the value can be. By default 0, if no value is negative."""
    highest: float | None = None
    """The most that it can be. By default 1 for values from 0 to 1, and 100 for percentages."""
    horizon: Annotated[int, Field(ge=0, le=MAX_PERIODS)] = 1
    """How many periods to continue past the last."""
    dynamics_weight: Annotated[float, Field(ge=1e-4, le=1e4)] = 1
    """Lambda: the weight of the dynamics' mean squared residual. More gives a smoother forecast."""
    solver: Solver = "clarabel"

    def require_periods(self, count: int) -> None:
        """Refuse too few periods to leave the dynamics' fit a residual."""
        order = self.order or 1
        if count < (needed := 2 * order + 2):
            raise InvalidInput(
                f"Column {self.period!r} has {count} periods, and dynamics of `order` {order} "
                f"need at least {needed}.{' Lower the order.' * (count >= 4)}"
            )

    def check(self, profile: Profile) -> None:
        require_installed(self.solver)
        roles = {"period": [self.period], "value": [self.value]}
        require_separate(**roles, sensitive=[attribute.column for attribute in self.sensitive])
        require_separate(**roles, trajectory=[self.trajectory] if self.trajectory else [])
        period = profile.column(self.period)
        self.require_periods(period.distinct)
        if period.is_numeric:
            require_numbers(period, filtered=bool(self.where))
        elif period.doubt:
            raise InvalidInput(period.doubt)
