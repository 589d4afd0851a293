"""What a monitor watches."""

import re
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from evenhand.analyses.checks import Check, Checks, require_attributes, require_auditable
from evenhand.analyses.spec import NoRepeats, Unambiguous, require_separate
from evenhand.errors import InvalidInput
from evenhand.model import Model
from evenhand.monitors.periods import Calendar, Period
from evenhand.plans.document import PlanName
from evenhand.tables import ColumnName, ColumnNames, Label, Score, Sensitive, require_references
from evenhand.tables.profile import name_key

MAX_ATTRIBUTES = 8


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InvalidInput(
            f"There is no time zone {name[:80]!r}. Write it as in Europe/Dublin or UTC."
        ) from None
    return name


def _unlike_an_id(name: str) -> str:
    if re.fullmatch("[a-z]+_[0-9a-f]{20}", name):
        raise InvalidInput(f"{name!r} would be taken for an id. Choose another.")
    return name


Name = Annotated[PlanName, AfterValidator(_unlike_an_id)]
Confidence = Annotated[float, Field(ge=0.5, le=0.9999)]
Days = Annotated[int, Field(ge=1, le=36_500)]
Periods = Annotated[int, Field(ge=1, le=10_000)]


class MonitorSpec(Unambiguous):
    name: Name
    """Unique in the workspace. It serves wherever the id does."""
    sensitive: Annotated[Sensitive, Field(max_length=MAX_ATTRIBUTES)]
    """Each attribute is checked alone and then, if there are several, their intersection."""
    id_column: ColumnName
    """Identifies one decision. A row whose id is known fills in or replaces what it carries."""
    time_column: ColumnName
    """When the decision was made. A time with no offset is in `time_zone`."""
    period: Period = "day"
    time_zone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    """Where days begin and end, such as America/Chicago."""
    prediction: Label | None = None
    """The decision to watch."""
    outcome: Label | None = None
    """What really happened, which may come later. With no `prediction`, it is itself watched."""
    score: Score | None = None
    """Its mean is kept for each group and period."""
    checks: Annotated[Checks, NoRepeats] = Field(default_factory=list)
    """Limits on the gaps, as in an audit."""
    baseline: str | None = None
    """The id of a dataset. Rows that no longer look like it are drift."""
    features: ColumnNames | None = None
    """With a `baseline`: the columns to watch for drift. By default all that can be compared."""
    categorical: ColumnNames = Field(default_factory=list)
    """With a `baseline`: columns whose numbers are only codes."""
    plan: str | None = None
    """In place of a `baseline`: a plan, whose inputs are compared with those it was fitted on."""
    confidence: Confidence = 0.95
    """The chance that a model exactly on its limits passes a year with no alert."""
    keep_days: Days | None = None
    """Rows are removed so many days after their period ends. Their counts stay."""
    stale_after: Periods | None = None
    """How many whole periods with no decision raise `stale`. By default 3 hours or days, more
    where nights or weekends have been silent before, and 2 weeks or months."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.prediction and (self.score or not self.outcome):
            raise InvalidInput(
                "Give the `prediction` to watch. To watch a score, cut it into one, as in "
                '{"column": "score", "favorable_at_least": 0.5}.'
            )
        if any(label and label.top for label in (self.prediction, self.outcome)):
            raise InvalidInput(
                "`top` ranks a whole dataset, and a monitor never has one. "
                "Give `favorable_at_least`."
            )
        if self.baseline and self.plan:
            raise InvalidInput("Give a `baseline` or a `plan` to judge drift by, and not both.")
        if (self.features is not None or self.categorical) and not self.baseline:
            raise InvalidInput("`features` and `categorical` are columns of a `baseline`.")
        if not (self.checks or self.baseline or self.plan):
            raise InvalidInput("Nothing would be watched. Give `checks`, a `baseline` or a `plan`.")
        if any(check.metric == "conditional_parity" for check in self.checks):
            raise InvalidInput("checks: a monitor has no strata, and so no conditional_parity.")
        merged = [attribute for attribute in self.sensitive if attribute.rest]
        require_references(merged, because="The largest group may change as rows arrive")
        sensitive = [attribute.column for attribute in self.sensitive]
        require_attributes(self.checks, sensitive)
        require_auditable(self.checks, has_errors=self.has_errors, has_strata=False)
        for role in ("prediction", "outcome", "score"):
            judged = getattr(self, role)
            require_separate(
                id_column=[name_key(self.id_column)],
                time_column=[name_key(self.time_column)],
                sensitive=[*map(name_key, sensitive)],
                **{role: [name_key(judged.column)] if judged else []},
            )
        return self

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.period, ZoneInfo(self.time_zone))

    @property
    def has_errors(self) -> bool:
        return bool(self.prediction and self.outcome)

    @property
    def labels(self) -> dict[str, Label]:
        """The `decision`, and the `outcome` where that is another column."""
        given = [label for label in (self.prediction, self.outcome) if label]
        return dict(zip(("decision", "outcome"), given, strict=False))

    @property
    def selections(self) -> list[tuple[int, ...]]:
        """Places in `sensitive`: each alone and then, if there are several, all of them."""
        places = tuple(range(len(self.sensitive)))
        return [(place,) for place in places] + [places] * (len(places) > 1)

    def columns(self, selection: tuple[int, ...]) -> list[str]:
        return [self.sensitive[place].column for place in selection]

    def covered_by(self, check: Check) -> list[tuple[int, ...]]:
        return [each for each in self.selections if check.covers(self.columns(each))]


class MonitorChanges(Model):
    """Only the fields that are given change. Every period is then judged again."""

    name: Name | None = None
    checks: Checks | None = None
    confidence: Confidence | None = None
    keep_days: Days | None = None
    stale_after: Periods | None = None
    prediction: Label | None = None
    """Only to list further values: those that have been sent keep their meaning."""
    outcome: Label | None = None
    """As `prediction`."""
