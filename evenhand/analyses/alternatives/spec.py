"""What a search for alternatives is asked to do."""

from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import Field, model_validator

from evenhand.analyses.checks import Check
from evenhand.analyses.features import FeatureSpec, encoded_widths
from evenhand.analyses.spec import NoRepeats, PlanSpec, require_separate
from evenhand.errors import InvalidInput, TooLarge
from evenhand.methods.alternatives.rules import Family, Rule
from evenhand.methods.learners.encoding import MAX_LEVELS
from evenhand.plans.alternatives import NewValues
from evenhand.tables import ColumnName, Label, Profile, Score, Sensitive

MAX_LOSS = 0.005
MAX_FEATURES, MAX_TERMS = 300, 2_500

Share = Annotated[float, Field(ge=0, lt=1)]


class AlternativesSpec(FeatureSpec, PlanSpec):
    judges_groups: ClassVar[bool] = True

    kind: Literal["alternatives"]
    sensitive: Sensitive
    """The groups are the intersection of these attributes. Only training reads them."""
    outcome: Label
    """What really happened. The models learn it, and are judged against it."""
    rule: Rule
    """Which gap to narrow. It has no default, because it decides what fair means."""
    prediction: Label | None = None
    """Today's decisions, as the baseline. By default the most accurate ordinary model stands in."""
    score: Score | None = None
    """Today's score, in place of `prediction`. It is cut at `selection_rate`, or else where it is
    most accurate."""
    max_gap: Share | None = None
    """Choose the most accurate model within this gap, such as 0.03 for three points."""
    max_loss: Share | None = None
    """Choose the fairest model within this much of the baseline's accuracy. With neither limit,
    it is 0.005."""
    selection_rate: Annotated[float, Field(gt=0, lt=1)] | Literal["free"] | None = None
    """The share of all rows that a model must select. By default today's share, if there is a
    model today, and otherwise `free`."""
    models: Annotated[list[Family], Field(min_length=1), NoRepeats] = Field(
        default_factory=lambda: list(get_args(Family))
    )
    """The families of model to search. By default all."""
    monotone: dict[ColumnName, Literal["increasing", "decreasing"]] = Field(default_factory=dict)
    """Numbers of which more may only help (`increasing`) or only hurt (`decreasing`)."""
    held_out: Annotated[float, Field(ge=0.1, le=0.5)] = 0.25
    """The share of rows that take no part in the search, and on which the choice is judged."""
    new_values: NewValues = "unknown"
    """What the plan does with a category's value that it has not seen: what a batch's
    `on_unknown` says, or decide it as a `rare` value."""
    id_column: ColumnName | None = None
    """Identifies a person, so that nobody is both among the searched and the held-out rows."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.max_gap is not None and self.max_loss is not None:
            raise InvalidInput("Give `max_gap` or `max_loss`, not both.")
        if self.prediction and self.score:
            raise InvalidInput("Give today's model as a `prediction` or as a `score`, not both.")
        return self

    @property
    def limit(self) -> Check:
        if self.max_gap is not None:
            return Check(metric=self.rule, max=self.max_gap)
        return Check(
            metric="accuracy", worse_by=MAX_LOSS if self.max_loss is None else self.max_loss
        )

    def check(self, profile: Profile) -> None:
        super().check(profile)
        roles = {
            "sensitive": [attribute.column for attribute in self.sensitive],
            "outcome": [self.outcome.column],
            "id_column": [self.id_column] if self.id_column else [],
        }
        require_separate(features=self.features, **roles)
        if today := self.prediction or self.score:
            require_separate(**roles, **{"score" if self.score else "prediction": [today.column]})
        columns = [profile.column(name) for name in self.features]
        numbers = {c.name for c in columns if c.is_quantity and c.name not in self.categorical}
        for name in self.monotone:
            if name not in numbers:
                what = "a category, with no order" if name in self.features else "not a feature"
                raise InvalidInput(f"`monotone` lists {name!r}, which is {what}.")
        widths = encoded_widths(profile, self.features, self.categorical).values()
        terms = sum(min(width, MAX_LEVELS) for width in widths)
        if len(columns) > MAX_FEATURES or terms > MAX_TERMS:
            raise TooLarge(
                f"`features` has {len(columns):,} columns with {terms:,} numbers and values of "
                f"categories. A search takes up to {MAX_FEATURES} and {MAX_TERMS:,}."
            )
